"""Whether `diff` ever calls a mutant identical or right although its result changed, or an unchanged stream different.

Whether a mutant changes the result is found without `diff`: it is run, and its output is compared with the unchanged
stream's. As a program, a mutant is what a capture of it would hold: words and memory, but no tensors, ops or names.
"""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Figure, Options
from benchmarks.mutants import MUTATIONS, mispack_input, mispacked
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.compare.diff import diff_traces
from rkdiff.compare.expectation import Expectation, expectation_of
from rkdiff.compare.programs.folder import with_left_outputs
from rkdiff.errors import RkdiffError
from rkdiff.execute import values
from rkdiff.execute.loader import submitted_trace
from rkdiff.execute.runner import Output, attempt_trace
from rkdiff.layout import features
from rkdiff.layout.quantise import Scales, scales_of
from rkdiff.numerics.tolerance import absolute_errors
from rkdiff.sources import SourceOptions, expectation_for, open_source
from rkdiff.trace import Origin, Relocation, Tensor, Trace

SINGLE_OPS = (
    ("c16_h9_w9_oc48_k3_p1_bias_relu", 1), ("c3_h9_w9_oc16_k3_bias", 1), ("b3_c24_h6_w7_oc20_k1", 1),
    ("c32_h8_w8_oc32_k3_g32_s2_p1_bias", 1), ("c32_h6_w6_oc32_k3_g4", 1), ("c32_h16_w16_oc64_k3_bias", 2),
    ("b3_c16_h8_w8_oc96_k3", 3), ("matmul_m12_k64_n48", 1), ("add_c32_h6_w6", 1), ("maxpool_c32_h9_w9_k3_s2_p1", 1),
)  # fmt: skip
"""Names, each taken in fp16 and in int8, and their cores."""
TRACE, PROGRAM, WITH_OUTPUT = FORMS = ("as a trace", "as a program", "as a program that leaves its output")
TILED, TILED_WITH_OUTPUT = TILED_FORMS = ("tiled on the host", "tiled on the host, leaving its output")
HOST_TILED = (("c16_h11_w9_oc64_k3_bias", 4, 32), ("c40_h10_w6_oc64_k1_bias_int8", 4, 32))
"""Names, with the rows and the kernels of a tile."""
GREEN = ("identical", "right")
_STEPS, _SHARE_OF_RMS = 4, 1 / 20
"""A result has changed if a value moves by more than this, in int8 and in fp16. Less is counted as rounding."""


class Subject(NamedTuple):
    name: str
    trace: Trace
    expectation: Expectation
    outputs: dict[str, Output]


class Judged(NamedTuple):
    subject: str
    form: str
    kind: str
    effect: str
    """`changed`, `rounding` or `none`."""
    status: str
    mutant: Trace


def measure(options: Options) -> Iterator[Figure]:
    subjects = [*single_ops(), *networks()]
    controls = [status == "identical" for subject in subjects for status in unchanged_statuses(subject)]
    controls += [each.status == "right" for each in judged_tiled_mutants(0, options.seed)]
    name, missed = (
        "Unchanged streams that are not called identical, or right if tiled on the host",
        controls.count(False),
    )
    yield Figure(name, f"{missed} of {len(controls)}", goal="none", met=not missed)
    whole, tiled = (120, 30) if options.quick else (2700, 600)
    mutants = chain(judged_mutants(subjects, whole, options.seed), judged_tiled_mutants(tiled, options.seed))
    counts = Counter((each.form, each.kind, each.effect, each.status) for each in mutants)

    def total(*wanted: str) -> int:
        return sum(count for key, count in counts.items() if set(wanted) <= set(key))

    for group in (*FORMS, *TILED_FORMS, *MUTATIONS):
        green = sum(total(group, "changed", status) for status in GREEN)
        name = f"Mutants that change the result and are called identical or right: {group}"
        value = f"{green} of {total(group, 'changed'):,}; {total(group, 'changed', 'wrong'):,} are called wrong"
        yield Figure(name, value, f"{total(group):,} mutants", "none", not green)
    yield Figure("Mutants that are called identical", f"{total('identical')} of {total():,}")
    value = f"{total('rounding', 'right')} of {total('rounding')}"
    yield Figure("Mutants that change the result by little, and are called right", value)
    value = f"{total('none', 'wrong')} of {total('none'):,}"
    yield Figure("Mutants that leave the result as it is, and are called wrong", value)


def single_ops() -> Iterator[Subject]:
    for name, cores in SINGLE_OPS:
        for ending in ("", "_int8"):
            trace = open_source(f"open:{name}{ending}", SourceOptions(cores=cores))
            yield _subject(name + ending, trace, expectation_of(trace))


def networks() -> Iterator[Subject]:
    """The vendor's builds of a residual block with pooling and a table, on one core and on three."""
    from tests.support.networks import Graph

    graph = Graph(input=(1, 16, 12, 12))
    stem = graph.node("Relu", graph.conv("input", 16, 32, 3))
    block = graph.conv(graph.relu6(graph.conv(stem, 32, 32, 3, groups=32)), 32, 32)
    pooled = graph.node("MaxPool", graph.node("Add", stem, block), kernel_shape=[2, 2], strides=[2, 2])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        path.write_bytes(graph.finish(graph.node("Sigmoid", graph.conv(pooled, 32, 24))))
        for int8, cores in ((False, 1), (True, 1), (False, 3), (True, 3)):
            chosen = SourceOptions(cores=cores, model=ModelOptions(int8=int8))
            trace = open_source(str(path), chosen)
            expectation = expectation_for(str(path), trace, chosen)
            assert expectation
            yield _subject(f"network, {'int8' if int8 else 'fp16'}, {cores} cores", trace, expectation)


def unchanged_statuses(subject: Subject) -> list[str]:
    return [_status(subject, _in_form(subject, subject.trace, form, None)[0]) for form in FORMS]


def judged_mutants(subjects: Sequence[Subject], count: int, seed: int) -> Iterator[Judged]:
    random, made, unchanged = Random(seed), 0, dict[tuple[str, str], Trace]()
    while made < count:
        subject, form = random.choice(subjects), FORMS[made % len(FORMS)]
        kind = _drawn_kind(random)
        mispacks = kind == "input packing" and form != TRACE and random.random() < 0.7
        mutant = subject.trace if mispacks else MUTATIONS[kind][0](subject.trace, random)
        if mutant is None or (mutant == subject.trace and not mispacks):
            continue
        mutant, effect = _in_form(subject, mutant, form, random if mispacks else None)
        # A change may be lost on the way to a submit, as in a task that the runtime skips.
        if (subject.name, form) not in unchanged:
            unchanged[subject.name, form] = _in_form(subject, subject.trace, form, None)[0]
        if mutant == unchanged[subject.name, form]:
            continue
        made += 1
        yield Judged(subject.name, form, kind, effect, _status(subject, mutant), mutant)


def judged_tiled_mutants(count: int, seed: int) -> Iterator[Judged]:
    """One tile of a program that tiles on the host is changed. With no mutants, gives the unchanged programs."""
    from tests.support.host_tiling import capture_of, host_result, host_tiles

    random, programs, made = Random(seed), [], 0
    for name, rows, kernels in HOST_TILED:
        trace = open_source(f"open:{name}")
        tiles = host_tiles(name, rows, kernels, _ends_scales(trace))
        programs.append((_subject(name, trace, expectation_of(trace)), tiles, host_result(name, tiles)))
    for subject, tiles, result in () if count else programs:
        for form, program in zip(
            TILED_FORMS, (capture_of(tiles), _leaving(capture_of(tiles), subject, result)), strict=True
        ):
            yield Judged(subject.name, form, "", "none", _status(subject, program), program)
    while made < count:
        (subject, tiles, right), form = random.choice(programs), TILED_FORMS[made % 2]
        kind, number = _drawn_kind(random), random.randrange(len(tiles))
        stream = (mispack_input if kind == "input packing" else MUTATIONS[kind][0])(tiles[number].stream, random)
        if stream is None or stream == tiles[number].stream:
            continue
        changed = [tile._replace(stream=stream) if index == number else tile for index, tile in enumerate(tiles)]
        program, ((_, output),) = capture_of(changed), subject.outputs.items()
        try:
            result = host_result(subject.name, changed, tiles)
        except RkdiffError:
            effect = "changed"
        else:
            effect = _effect(result, right, output.tensor)
            program = _leaving(program, subject, result) if form == TILED_WITH_OUTPUT else program
        made += 1
        yield Judged(subject.name, form, kind, effect, _status(subject, program), program)


def _ends_scales(trace: Trace) -> Scales:
    """All tiles share the scales of the input and the output."""
    return Scales({name: scales for name, scales in scales_of(trace).tensors.items() if name in ("input", "output")})


def _drawn_kind(random: Random) -> str:
    return random.choices(list(MUTATIONS), [often for _, often in MUTATIONS.values()])[0]


def _subject(name: str, trace: Trace, expectation: Expectation) -> Subject:
    return Subject(name, trace, expectation, attempt_trace(trace, inputs=expectation.inputs).outputs)


def _status(subject: Subject, mutant: Trace) -> str:
    try:
        return diff_traces(subject.trace, mutant, explain=False, given=(subject.expectation, None)).status
    except RkdiffError:
        return "refused"


def _in_form(subject: Subject, mutant: Trace, form: str, mispack: Random | None) -> tuple[Trace, str]:
    """The mutant as `diff` gets it, and its effect on the result."""
    if form == TRACE:
        return mutant, _run(subject, mutant, subject.expectation.inputs)[0]
    contents = {}
    for tensor, array in zip(mutant.tensors_of("input"), subject.expectation.inputs, strict=True):
        content = features.pack(values.encode(array, tensor), tensor)[: mutant.buffer(tensor.buffer).size]
        contents[tensor.buffer] = mispacked(content, mispack) if mispack else content
    buffers = (replace(each, data=contents.get(each.name, each.data)) for each in mutant.buffers)
    program = replace(submitted_trace(replace(mutant, tensors=subject.trace.tensors)), buffers=tuple(buffers))
    effect, outputs = _run(subject, program, ())
    names = {buffer.name: f"{buffer.role} {number}" for number, buffer in enumerate(program.buffers)}

    def renamed(relocations: tuple[Relocation, ...]) -> tuple[Relocation, ...]:
        return tuple(Relocation(at, names[name]) for at, name in relocations)

    jobs = tuple(
        replace(job, tasks=tuple(replace(task, op=None, relocations=renamed(task.relocations)) for task in job.tasks))
        for job in program.jobs
    )
    buffers = (replace(each, name=names[each.name], relocations=renamed(each.relocations)) for each in program.buffers)
    program = Trace(Origin(kind="program"), jobs, tuple(buffers), loaded=True)
    if form == WITH_OUTPUT and outputs:
        program = _leaving(program, subject, next(iter(outputs.values())).values)
    return program, effect


def _leaving(program: Trace, subject: Subject, result: np.ndarray) -> Trace:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "output.npy"), result)
        return with_left_outputs(program, Path(folder), subject.expectation, subject.trace.tensors_of("output"))


def _run(subject: Subject, mutant: Trace, inputs: Sequence[np.ndarray]) -> tuple[str, dict[str, Output]]:
    """A job that fails, or that the software NPU cannot run, counts as a changed result."""
    try:
        outputs, error = attempt_trace(mutant, inputs=inputs)
    except RkdiffError:
        return "changed", {}
    ((ours, theirs),) = zip(outputs.values(), subject.outputs.values(), strict=True)
    return "changed" if error else _effect(ours.values, theirs.values, theirs.tensor), outputs


def _effect(result: np.ndarray, unchanged: np.ndarray, tensor: Tensor) -> str:
    if np.array_equal(result, unchanged):
        return "none"
    limit = _STEPS * tensor.scales[0] if "int" in tensor.dtype else _SHARE_OF_RMS * np.sqrt(np.mean(unchanged**2))
    return "rounding" if (absolute_errors(result, unchanged) <= limit).all() else "changed"
