"""Valid inputs to start from, made at run time. Those that need an extra or the vendor's compiler come last."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rkdiff.capture.vendor.environment import is_installed
from rkdiff.emit.generate import generate
from rkdiff.trace import Trace
from rkdiff.trace.storage import encode_trace
from rkdiff.workload.shape import Shape

SHAPES = (
    "c16_h5_w5_oc16_k3", "c3_h6_w7_oc8_k3_s2_p1_bias_relu", "c32_h4_w4_oc32_wic1_k3_psame", "b2_c8_h4_w4_oc4_k1",
    "c16_h5_w5_oc16_k1_bias_int8", "c6_h5_w5_oc12_wic2_k2_d2", "c1_h5_w5_oc4_k2_int8",
)  # fmt: skip
_SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(*patterns: str) -> list[Path]:
    """Real inputs, where they lie beside the checkout."""
    return [path for pattern in patterns for path in sorted(_SHARED.glob(pattern))]


def generated() -> Iterator[Trace]:
    yield from (generate(Shape.parse(name)) for name in SHAPES)
    yield generate(Shape.parse("c16_h12_w8_oc32_k1"), cores=3)


@cache
def plain_trace() -> bytes:
    """The other side of a comparison."""
    return encode_trace(next(generated()))


def compiled_ops(*names: str) -> Iterator[bytes]:
    """One-op models as `.rknn`, where the vendor's compiler is installed."""
    if is_installed():
        from rkdiff.capture.vendor.compile import build_model
        from tests.support.op_models import OPS

        yield from (build_model(OPS[name]()).rknn for name in names)
