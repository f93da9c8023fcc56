"""The RK3576 and RK3568 on unseen layers and named ops: the generator's words, and both sides' results."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.harness import Figure, Options
from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.emit.generate import generate
from rkdiff.hardware.chip import RK3568, RK3576, Chip
from rkdiff.layout.quantise import scales_of
from rkdiff.trace import Trace
from rkdiff.workload.named_op import KINDS
from rkdiff.workload.names import Name
from rkdiff.workload.random_shapes import named_ops, network_layers
from tests.support.emitting import faults_of, same_weights
from tests.support.other_chips import same_words


def measure(options: Options) -> Iterator[Figure]:
    layers = network_layers(10 if options.quick else 1000, options.seed)
    each = 1 if options.quick else 10
    ops = [op for kind in KINDS for int8 in (False, True) for op in named_ops(kind, each, options.seed, int8)]
    for chip in RK3576, RK3568:
        yield from figures(chip, "network layers, fp16", layers, 0.95)
        yield from figures(chip, "network layers, int8", [replace(layer, int8=True) for layer in layers], 0.9)
        yield from figures(chip, "named ops", ops)


def figures(chip: Chip, title: str, names: Sequence[Name], goal: float = 0) -> Iterator[Figure]:
    tally: Counter[str] = Counter()
    for name in names:
        try:
            theirs = compile_shape(name, target=Target(chip.name, cached=False)).schedule()
        except CompilerError as error:
            print(chip, error, file=sys.stderr)
            tally["ours"] += _is_sound(generate(name, chip=chip))
            continue
        ours = generate(name, scales=scales_of(theirs), chip=chip)
        same, sound = same_words(ours, theirs), _is_sound(theirs)
        # Equal words with equal weights are the same stream, and are run once.
        ours_sound = sound if same and same_weights(ours, theirs) else _is_sound(ours)
        tally.update(built=1, same=same, theirs=sound, ours=ours_sound)
        if not same:
            print(chip, name, "differs", file=sys.stderr)
    total, built = len(names), tally["built"]
    yield Figure(
        f"{chip}: the generator equals the vendor word for word: {title}", f"{tally['same']} of {total}",
        f"toolkit 2.3.2, which failed on {total - built} (counted as misses)",
        f"{goal:.0%}" if goal else "", tally["same"] >= goal * total if goal else None,
    )  # fmt: skip
    for side, key, count in ("the generator's", "ours", total), ("the vendor's", "theirs", built):
        name = f"{chip}: {side} streams that are right on the software NPU, with no lint error: {title}"
        yield Figure(name, f"{tally[key]} of {count}", "the CPU's result", "all", tally[key] == count)


def _is_sound(trace: Trace) -> bool:
    errors, wrong = faults_of(trace)
    for problem in filter(None, (*errors[:1], wrong)):
        print(trace.origin.chip, trace.origin.label, problem, file=sys.stderr)
    return not errors and not wrong
