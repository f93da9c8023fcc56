"""How well rkdiff reads and runs what the compilers of the other chips write."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.vendor.compile import Target, compile_model
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from tests.support.rockchip_sweep import CHIPS, FULLY_NAMED, fields_in_effect, image_shapes, random_shapes, readings

_LEAST_COSINE = {"fp16": 0.999, "int8": 0.99}
_OP_TOLERANCE = {"fp16": 0.004, "int8": 0.03}
"""Of the largest value in the output."""


def measure(options: Options) -> Iterator[Figure]:
    if not (find_spec("ethosu") and find_spec("ai_edge_litert") and is_installed()):
        raise Unavailable("it needs the vela and litert extras and the vendor's compiler")
    yield _against_vela(options)
    for chip in CHIPS:
        yield from _against_formulas(chip, options)
    for chip in FULLY_NAMED:
        yield from _networks(chip, options)
        yield from _ops(chip, options)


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


def _against_formulas(chip: str, options: Options) -> Iterator[Figure]:
    own: list[bool] = []
    borrowed: list[bool] = []
    seen: dict[str, set[int]] = defaultdict(set)
    explained: set[str] = set()
    # The tests use seed 0, and the formulas were derived from yet other shapes.
    count, seed = 4 if options.quick else 240, options.seed + 1
    for shape in [*random_shapes(count, seed), *image_shapes(count // 4 * (chip in FULLY_NAMED), seed)]:
        try:
            results = readings(shape, chip), readings(shape, chip, schema_of("rk3588"))
        except CompilerError:
            continue
        for verdicts, fields in zip((own, borrowed), results, strict=True):
            if fields:
                verdicts.append(all(held == expected for held, expected in fields.values()))
        explained.update(results[0])
        for name, held in fields_in_effect(shape, chip).items():
            seen[name].add(held)
    yield Figure(
        f"{chip}: one-task convolutions whose named fields all follow their formulas",
        f"{sum(own)} of {len(own)}",
        f"{sum(borrowed)} of {len(borrowed)} under the RK3588's schema",
        "all",
        all(own),
    )
    varying = {name for name, values in seen.items() if len(values) > 1}
    yield Figure(
        f"{chip}: named fields that vary in those and have a formula",
        f"{len(varying & explained)} of {len(varying)}",
        goal="all",
        met=varying <= explained,
    )


def _outcomes(chip: str, model: bytes, number_type: str, seed: int) -> tuple[list[list[Any]], list[Any], int]:
    """A vendor build's results for each number of cores, onnxruntime's, and lint's errors."""
    from tests.support import networks
    from tests.support.linting import errors_in

    inputs = networks.noise_for(model, seed)
    trace = compile_model(model, [list(inputs.values())] * (number_type == "int8"), Target(chip))
    schedules: list[int | None] = [job.cores for job in trace.jobs]
    results = [networks.results(trace, model, inputs, cores) for cores in schedules or [None]]
    return results, networks.cpu_session(model).run(None, inputs), len(errors_in(trace))


def _networks(chip: str, options: Options) -> Iterator[Figure]:
    from tests.support import networks

    for name in ("ResNet-18", "MobileNetV2", "YOLO-style head")[: 1 if options.quick else None]:
        model = networks.NETWORKS[name](small=options.quick)
        for number_type, least in _LEAST_COSINE.items():
            results, expected, errors = _outcomes(chip, model, number_type, options.seed)
            cosine = min(networks.least_cosine(result, expected) for result in results)
            yield Figure(
                f"{chip}: the vendor's {name} in {number_type} on the software NPU",
                f"cosine {cosine:.5f}, {errors} lint errors",
                "onnxruntime",
                f"{least}, none",
                cosine >= least and not errors,
            )


def _ops(chip: str, options: Options) -> Iterator[Figure]:
    from tests.support.op_models import OPS, SEQUENCE_OPS

    for kind, models in ("ops", OPS), ("norms, attention and recurrent ops", SEQUENCE_OPS):
        builds = list(product(list(models)[: 1 if options.quick else None], _OP_TOLERANCE))
        failed = [f"{name} in {type_}" for name, type_ in builds if not _is_right(chip, models[name](), type_, options)]
        yield Figure(
            f"{chip}: vendor builds of {kind} that are right on every number of cores, with no lint error",
            f"{len(builds) - len(failed)} of {len(builds)}" + (f"; not {', '.join(failed)}" if failed else ""),
            "onnxruntime",
        )


def _is_right(chip: str, model: bytes, number_type: str, options: Options) -> bool:
    try:
        results, expected, errors = _outcomes(chip, model, number_type, options.seed)
    except RkdiffError:
        return False
    return not errors and all(
        np.abs(ours - theirs).max() <= _OP_TOLERANCE[number_type] * np.abs(theirs).max()
        for result in results
        for ours, theirs in zip(result, expected, strict=True)
    )
