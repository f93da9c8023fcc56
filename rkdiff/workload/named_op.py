"""The ops other than convolution that have a name, such as `matmul_m64_k256_n128` or `add_c32_h8_w8`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.workload.shape import Shape

BINARY = ("add", "sub", "mul")
POOLS = ("maxpool", "avgpool")
ACTIVATIONS = ("sigmoid", "tanh", "silu", "gelu", "hardswish", "relu")
KINDS = ("matmul", *BINARY, *POOLS, *ACTIVATIONS)
OP_NAME = re.compile(rf"({'|'.join(KINDS)})((?:_[a-z]+\d[\dx]*)(?:_\w+)?)")
_MATRIX = re.compile(r"([mkn])(\d{1,9})")


@dataclass(frozen=True)
class NamedOp:
    """One op with seeded operands. `str()` gives its canonical name."""

    kind: str
    shape: Shape
    """Its sizes as those of a convolution: a matmul's rows are pixels, and a pool's window is the kernel."""

    @classmethod
    def parse(cls, text: str) -> NamedOp:
        match = OP_NAME.fullmatch(text.strip().lower())
        try:
            if match is None:
                raise RkdiffError(f"this is not the name of an op; there are {', '.join(KINDS)}")
            kind, parts = match[1], match[2].split("_")[1:]
            return cls(kind, _matrix_shape(parts) if kind == "matmul" else _map_shape(kind, parts))
        except RkdiffError as error:
            raise RkdiffError(f"{text}: {error}") from None

    @property
    def int8(self) -> bool:
        return self.shape.int8

    def __str__(self) -> str:
        shape = self.shape
        if self.kind == "matmul":
            sizes = f"m{shape.height}_k{shape.in_channels}_n{shape.out_channels}"
        else:
            sizes = f"c{shape.in_channels}_h{shape.height}_w{shape.width}"
            sizes = sizes if shape.batch == 1 else f"b{shape.batch}_{sizes}"
        if self.kind in POOLS:
            rows, columns = shape.kernel_height, shape.kernel_width
            sizes += f"_k{rows}" if rows == columns else f"_k{rows}x{columns}"
            sizes += (f"_s{shape.stride}" if shape.stride > 1 else "") + shape.padding_name
        return f"{self.kind}_{sizes}{'_int8' if shape.int8 else ''}"


def example_of(kind: str) -> str:
    if kind == "matmul":
        return "matmul_m64_k256_n128"
    return f"{kind}_c32_h16_w16_k3_s2_p1" if kind in POOLS else f"{kind}_c32_h8_w8"


def _check_parts(kind: str, parts: list[str], allowed: str, required: str) -> None:
    for part in parts:
        if not re.fullmatch(rf"{allowed}|int8|fp16", part):
            raise RkdiffError(f"{part!r} is not part of this op's name; one looks like {example_of(kind)}, then _int8")
    if missing := [key for key in required if not any(re.match(rf"{key}\d", part) for part in parts)]:
        raise RkdiffError(f"the name lacks {', '.join(missing)}; one looks like {example_of(kind)}")


def _matrix_shape(parts: list[str]) -> Shape:
    _check_parts("matmul", parts, _MATRIX.pattern, "mkn")
    sizes: dict[str, int] = {}
    for match in filter(None, map(_MATRIX.fullmatch, parts)):
        if sizes.setdefault(match[1], int(match[2])) != int(match[2]):
            raise RkdiffError(f"{match[1]} is given twice")
    if min(sizes.values()) < 1:
        raise RkdiffError("m, k and n must be at least 1")
    types = [part for part in parts if part in ("int8", "fp16")]
    return Shape.of_parts([f"c{sizes['k']}", f"h{sizes['m']}", "w1", f"oc{sizes['n']}", "k1", *types])


def _map_shape(kind: str, parts: list[str]) -> Shape:
    pool = kind in POOLS
    _check_parts(kind, parts, r"[bchw]\d{1,9}" + (r"|s\d{1,9}|[kp]\w+" if pool else ""), "chwk" if pool else "chw")
    channels = next(part[1:] for part in parts if part[0] == "c")
    shape = Shape.of_parts([*parts, f"oc{channels}", f"g{channels}", *([] if pool else ["k1"])])
    top, left, bottom, right = shape.pads
    if max(top, bottom) >= shape.kernel_height or max(left, right) >= shape.kernel_width:
        raise RkdiffError("a pool's padding must be smaller than its kernel")
    limits.check(4 * math.prod(shape.input_shape), limits.TENSOR_BYTES, "the size in bytes of its input")
    return shape
