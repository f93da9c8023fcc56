"""How well the decoders of the other chips agree with the chips' own compilers."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.hardware.shipped_schemas import schema_of
from tests.support.rockchip_sweep import CHIPS, random_shapes, readings


def measure(options: Options) -> Iterator[Figure]:
    if not (find_spec("ethosu") and find_spec("ai_edge_litert") and is_installed()):
        raise Unavailable("it needs the vela and litert extras and the vendor's compiler")
    yield _against_vela(options)
    for chip in CHIPS:
        yield _against_formulas(chip, options)


def _against_vela(options: Options) -> Figure:
    from tests.support import vela

    wanted = dict(list(vela.varied_builds().items())[:: 12 if options.quick else 1])
    with tempfile.TemporaryDirectory() as folder:
        builds = vela.compile_all(Path(folder), wanted).values()
        wrong = sum(len(vela.disagreements(build)) for build in builds)
    total = sum(len(build.listing) for build in builds)
    return Figure(
        f"Ethos-U commands read as Vela reads them, in {len(builds)} builds",
        f"{total - wrong:,} of {total:,}",
        "Vela's own listing",
        "all",
        not wrong,
    )


def _against_formulas(chip: str, options: Options) -> Figure:
    own: list[bool] = []
    borrowed: list[bool] = []
    # The tests use seed 0, and the formulas were derived from yet other shapes.
    for shape in random_shapes(4 if options.quick else 300, options.seed + 1):
        try:
            results = readings(shape, chip), readings(shape, chip, schema_of("rk3588"))
        except CompilerError:
            continue
        for verdicts, fields in zip((own, borrowed), results, strict=True):
            if fields:
                verdicts.append(all(held == expected for held, expected in fields.values()))
    return Figure(
        f"{chip}: one-task convolutions whose named fields all follow their formulas",
        f"{sum(own)} of {len(own)}",
        f"{sum(borrowed)} of {len(borrowed)} under the RK3588's schema",
        "all",
        all(own),
    )
