"""The open generator against the vendor's compiler on unseen shapes: same words, right results, and time."""

from __future__ import annotations

import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.vendor.compile import Target, build_shape, trace_of
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.compare.expectation import expectation_of
from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import scales_of
from rkdiff.trace import Trace
from rkdiff.workload.random_shapes import log_uniform, network_layers
from rkdiff.workload.shape import Shape
from tests.support import emitting, executing

_TIMES_FASTER = 20


def measure(options: Options) -> Iterator[Figure]:
    count = 10 if options.quick else 1000
    layers = network_layers(count, options.seed)
    yield from figures("network layers, fp16", layers, {1: 0.95, 2: 0.9, 3: 0.9})
    yield from figures("log-uniform shapes, fp16", log_uniform(count, options.seed), {1: 0.9})
    yield from figures("network layers, int8", [replace(layer, int8=True) for layer in layers], {1: 0.9})
    if options.shared is None:
        raise Unavailable("the community's shapes need --shared")
    yield from figures(
        "community shapes", executing.listed_shapes(options.shared / "shapes/community.txt")[:count], {1: 1}
    )


def figures(name: str, shapes: Sequence[Shape], goals: dict[int, float]) -> Iterator[Figure]:
    """`goals` has the share of matches that is wanted for each number of cores."""
    tally: Counter[object] = Counter()
    emit_seconds, compile_seconds = [], []
    for shape in shapes:
        try:
            build = build_shape(shape, target=Target(cached=False))
        except CompilerError as error:
            _tell(shape, str(error))
            tally["vendor failed"] += 1
            _judge(shape, None, goals, tally)
            continue
        vendor = trace_of(build)
        if _judge(shape, vendor, goals, tally):
            start = time.perf_counter()
            generate(shape, scales=scales_of(vendor), with_data=False)
            emit_seconds.append(time.perf_counter() - start)
            compile_seconds.append(build.seconds)

    total, streams = len(shapes), len(shapes) * len(goals)
    baseline = f"toolkit 2.3.2, which failed on {tally['vendor failed']} (counted as misses)"
    for cores, share in goals.items():
        same = tally[cores]
        title = f"Generator equals the vendor, words and weights: {name}, {cores}-core schedule"
        yield Figure(title, f"{same} of {total}", baseline, f"{share:.0%}", same >= share * total)
    for key, title in (("clean", "pass lint"), ("right", "are right on the software NPU")):
        yield Figure(f"Its streams {title}: {name}", f"{tally[key]} of {streams}", "", "all", tally[key] == streams)
    if emit_seconds:
        ours, theirs = statistics.median(emit_seconds), statistics.median(compile_seconds)
        yield Figure(
            f"Emitting the words, median: {name}", f"{ours * 1000:.2f} ms, 1/{theirs / ours:.0f}",
            f"the toolkit's own calls: {theirs * 1000:.0f} ms", f"1/{_TIMES_FASTER}", ours * _TIMES_FASTER <= theirs,
        )  # fmt: skip


def _judge(shape: Shape, vendor: Trace | None, goals: dict[int, float], tally: Counter[object]) -> bool:
    """Counts what holds for each schedule of a shape. False if the generator refuses it."""
    expectation = None
    for cores in goals:
        try:
            ours = generate(shape, cores=cores, scales=scales_of(vendor) if vendor else None)
        except RkdiffError as error:
            _tell(shape, str(error))
            return False
        expectation = expectation or expectation_of(ours)
        errors, wrong = emitting.faults_of(ours, expectation)
        same = vendor is not None and ours.tasks == vendor.schedule(cores).tasks and emitting.same_weights(ours, vendor)
        tally.update({cores: same, "clean": not errors, "right": not wrong})
        for problem in filter(None, (*errors, wrong, "" if same else "differs")):
            _tell(shape, f"{cores}-core: {problem}")
    return True


def _tell(shape: Shape, message: str) -> None:
    print(f"{shape}: {message}", file=sys.stderr)
