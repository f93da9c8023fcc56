"""The first stage of a diff, and the only one that looks at what kind of thing made a trace."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rkdiff.compare import attach
from rkdiff.compare.align import Alignment, align
from rkdiff.compare.assembly import extent_of
from rkdiff.compare.buffers import OWN_DATA, OWN_LAYOUT, compare_buffers, compare_inputs
from rkdiff.compare.expectation import Expectation, ends_of, expectation_of
from rkdiff.compare.plan import DiffPlan, SidePlan
from rkdiff.compare.replay import holds_data
from rkdiff.compare.results import BufferComparison
from rkdiff.compare.side import Side, first_line_stride
from rkdiff.compare.trial import why_not_executable
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.execute.loader import loaded_trace, submitted_like
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted

Given = tuple[Expectation | None, Expectation | None]
"""For each side, its inputs and reference, where the user or a model supplies them."""
NOTHING_GIVEN: Given = (None, None)

_ON_OTHER_DATA = "Its words ran on the other side's data, which takes its own to be packed in the same way."
_NOT_SEEDED = (
    "it does not compute on the seeded operands, so how it packs its {} was not checked; "
    "have it read them from $RKDIFF_OPERANDS"
)


def prepare(
    a: Trace,
    b: Trace,
    schema: Schema | None = None,
    seed: int = 0,
    given: Given = NOTHING_GIVEN,
    *,
    execute: bool = True,
    insist: bool = False,
) -> DiffPlan:
    """Without `execute`, nothing is planned to run. With `insist`, a side without data always gets the other's."""
    chips = a.origin.chip, b.origin.chip
    if not chip_named(chips[0]).has_registers_of(chip_named(chips[1])):
        raise RkdiffError(
            f"{a.origin.label} is for the {chips[0]} and {b.origin.label} for the {chips[1]}, "
            "whose registers differ; --chip names the chip of shapes and dumps"
        )
    traces = _first_round(a, b), _first_round(b, a)
    alignment = align(_side(*traces, schema), _side(*traces[::-1], schema))
    buffers = tuple(compare_buffers(alignment))
    plans = [SidePlan(trace, None if why_not_executable(trace) else trace) for trace in traces]
    lacking = [index for index, plan in enumerate(plans) if plan.executable is None]
    if len(lacking) == 1 and alignment.pairs and all(side.chip.modelled for side in alignment.sides):
        (index,) = lacking
        if _is_program(traces[index]) and holds_data(traces[index]):
            expectation = given[1 - index] or expectation_of(traces[1 - index], seed)
            plans[index], buffers = _program_plan(alignment, index, buffers, expectation, insist)
            plans[1 - index] = replace(plans[1 - index], expectation=expectation)
        elif execute:
            plans[index] = _dump_plan(alignment, index, buffers, insist)
    if execute:
        plans = _with_expectations(plans, buffers, seed, given)
    explained = [
        index
        for index, side in enumerate(alignment.sides)
        if (side.trace.origin.shape or side.trace.origin.kind == "open") and side.chip.modelled and side.tasks
    ]
    explained.sort(key=lambda index: traces[index].origin.kind != "open")
    return DiffPlan(alignment, buffers, (plans[0], plans[1]), tuple(explained))


def _is_program(trace: Trace) -> bool:
    return trace.origin.kind == "program"


def _first_round(trace: Trace, other: Trace) -> Trace:
    """Programs often run all their work several times, to warm up or to time it. The first round stands for all."""
    if not _is_program(trace) or _is_program(other):
        return trace
    jobs = [job.tasks for job in trace.jobs]
    count = len(jobs)
    period = next((size for size in range(1, count) if not count % size and jobs[size:] == jobs[:-size]), count)
    if period == count:
        return trace
    note = f"It submits the same work {count // period:,} times; the first {counted(period, 'submit')} stood for all."
    once = replace(trace, jobs=trace.jobs[:period], notes=(*trace.notes, note))
    # Equal submits may also be equal tiles, which the program moves through the same buffers.
    roles = {buffer.name: buffer.role for buffer in trace.buffers}
    new_operands = any(
        roles.get(patch.buffer) in ("input", "weights", "bias") for job in trace.jobs[period:] for patch in job.writes
    )
    written = int(Side(once).regions.boxes[:, 2::2].prod(axis=1).sum())
    return once if not new_operands and written >= math.prod(extent_of(Side(other).regions.boxes)) else trace


def _side(trace: Trace, other: Trace, schema: Schema | None) -> Side:
    by_runtime = trace.loaded and trace.origin.kind == "dump"
    return Side(_in_the_form_of(trace, other), schema, has_all_submits=_is_program(trace), by_runtime=by_runtime)


def _in_the_form_of(trace: Trace, other: Trace) -> Trace:
    """A compiled stream as it would be submitted, when it is to be compared with one that was."""
    if trace.loaded or not other.loaded or not chip_named(trace.origin.chip).modelled:
        return trace
    # A dump may be of the file's words as well as of a submit's.
    if other.origin.kind == "dump" and first_line_stride(register_state(trace)) == first_line_stride(
        register_state(other)
    ):
        return trace
    if _is_program(other) and trace.jobs:
        from rkdiff.capture.rknn_attributes import normalisation_of

        submitted = submitted_like(trace, other, normalisation_of(trace.origin))
        sizes = [[len(job.tasks) for job in each.jobs] for each in (submitted, other, trace)]
        # Any program may cut a stream into jobs as the vendor's runtime does, and none has to.
        if other.origin.runtime or sizes[0] == sizes[1] != sizes[2]:
            return submitted
    return replace(loaded_trace(trace), loaded=False)


def _dump_plan(alignment: Alignment, index: int, buffers: tuple[BufferComparison, ...], insist: bool) -> SidePlan:
    """For a stream that does not say how its tensors lie, and whose input is not to be judged."""
    side, other = alignment.sides[index], alignment.sides[1 - index]
    weights = {buffer.status for buffer in buffers if buffer.role == "weights"}
    if (
        weights
        and weights <= {"equal", "repacked"}
        and not side.host_rewrites
        and (trace := attach.with_other_tensors(alignment, index))
    ):
        return SidePlan(side.trace, trace, remark="It ran with its own weights on the other side's input.")
    # The offsets and scales in an integer stream's words belong with its own data.
    tied = "unknown" not in weights and any(tensor.scales for tensor in other.trace.tensors)
    if not attach.can_use_other_buffers(alignment, index, insist) or (tied and not insist):
        return SidePlan(side.trace)
    # A dump of a compiler's words has yet to be loaded.
    as_compiled = (
        side.trace.origin.kind == "dump"
        and len(side.trace.jobs) == 1
        and not other.trace.loaded
        and first_line_stride(side.own_state) == first_line_stride(other.own_state)
    )
    trace = attach.with_other_buffers(alignment, index, free_layout=_is_program(side.trace))
    return SidePlan(side.trace, replace(trace, loaded=trace.loaded and not as_compiled), remark=_ON_OTHER_DATA)


def _program_plan(
    alignment: Alignment, index: int, buffers: tuple[BufferComparison, ...], expectation: Expectation, insist: bool
) -> tuple[SidePlan, tuple[BufferComparison, ...]]:
    """Once any of a program's operands is the seeded one, the others are held to theirs."""
    from rkdiff.compare.programs.reference import program_reference

    side, other = alignment.sides[index], alignment.sides[1 - index]
    weights = {buffer.status for buffer in buffers if buffer.role == "weights"}
    same_weights = bool(weights) and weights <= {"equal", "repacked"}
    seeded = program_reference(side, other.trace, expectation, same_weights) if expectation.outputs else None
    if seeded is None:
        if not same_weights:
            own = {"status": "own_data", "message": OWN_DATA}
            buffers = tuple(each._replace(**own) if each.status == "different" else each for each in buffers)
        plan = _dump_plan(alignment, index, buffers, insist)
        return replace(
            plan, layout_is_inferred=True, caveat=_NOT_SEEDED.format("input" if same_weights else "data")
        ), buffers

    executable = None if seeded.own_scales else attach.with_other_tensors(alignment, index)
    # Kernels that only pad a group change how the last group is packed.
    own_packing = attach.expects_other_bytes(alignment, "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS")
    if seeded.own_scales or not alignment.same_tiling or own_packing:
        roles = dict.fromkeys(buffer.role for buffer in buffers if buffer.status != "equal")
        buffers = (
            *(buffer for buffer in buffers if buffer.role not in roles),
            *(BufferComparison(role, role, "own_layout", OWN_LAYOUT) for role in roles),
        )
    if executable and not side.host_rewrites:
        buffers += tuple(compare_inputs(executable, expectation.inputs))
    return SidePlan(side.trace, executable, expectation, seeded=seeded, layout_is_inferred=True), buffers


def _with_expectations(
    plans: list[SidePlan], buffers: tuple[BufferComparison, ...], seed: int, given: Given
) -> list[SidePlan]:
    """Two streams of one computation share an expectation, even if only one of them knows what it is."""
    ready = [(index, plan.executable) for index, plan in enumerate(plans) if plan.executable]
    if not ready or any(plan.seeded for plan in plans):
        return plans
    ready.sort(key=lambda entry: entry[1].origin.seed is None and not ((known := given[entry[0]]) and known.outputs))
    (leader, first), (follower, last) = ready[0], ready[-1]
    expectation = (
        plans[leader].expectation if plans[leader].expectation.inputs else given[leader] or expectation_of(first, seed)
    )
    if leader == follower or _share_a_reference(first, last, expectation, given[follower], buffers):
        expectations = {leader: expectation, follower: expectation}
    else:
        own = given[follower] or expectation_of(last, seed if first.origin.seed is None else first.origin.seed)
        expectations = {leader: expectation, follower: own}
    held_to_a = leader != follower and not expectations[1].outputs and ends_of(first) == ends_of(last)
    return [
        replace(plan, expectation=expectations[index], held_to_a=held_to_a and index == 1)
        if index in expectations
        else plan
        for index, plan in enumerate(plans)
    ]


def _share_a_reference(
    first: Trace, last: Trace, expectation: Expectation, own: Expectation | None, buffers: tuple[BufferComparison, ...]
) -> bool:
    """`expectation` is the first's, and `own` what was given for the last."""
    if ends_of(first) != ends_of(last):
        return False
    if own and own.outputs:
        return len(expectation.outputs) > 0 and all(map(np.array_equal, expectation.outputs, own.outputs))
    scales = [
        [(tensor.scales, tensor.zero_points) for tensor in trace.tensors if tensor.role in ("input", "output")]
        for trace in (first, last)
    ]
    if scales[0] != scales[1]:
        return False
    if last.origin.seed is not None:
        return (first.origin.shape, first.origin.seed) == (last.origin.shape, last.origin.seed)
    # A stream that is compared with a model is taken for a build of it.
    is_model = bool(expectation.outputs) and expectation.workload is None
    return is_model or all(buffer.status in ("equal", "repacked") for buffer in buffers if buffer.role == "weights")
