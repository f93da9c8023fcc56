"""The verdict on a program that was given the seeded operands, from the values that its tasks compute."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rkdiff.compare.expectation import saturated
from rkdiff.compare.programs.arrangements import BOXES, PIXEL_RUNS, TensorSearch
from rkdiff.compare.programs.diagnosis import diagnosis, repeats_remark, swapped_operands
from rkdiff.compare.programs.folder import VARIABLE
from rkdiff.compare.programs.operands import without_padding
from rkdiff.compare.programs.output_layouts import odd_layout
from rkdiff.compare.programs.reference import ProgramReference
from rkdiff.compare.programs.regions import FEATURES
from rkdiff.compare.programs.scales import fitted_scale
from rkdiff.compare.programs.task_data import TaskResult, run_for_results
from rkdiff.compare.programs.tiles import NO_TASK, Assembly, Mosaic, PlacedTile
from rkdiff.compare.trial import Executor, FoundTile, Outcome
from rkdiff.decode.view import TraceView
from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.execute.runner import Output
from rkdiff.execute.session import Session
from rkdiff.layout.quantise import Quantisation
from rkdiff.numerics.numbers import Numbers, check_numbers
from rkdiff.numerics.patterns import as_nchw
from rkdiff.numerics.tolerance import rms
from rkdiff.trace import Tensor, Trace
from rkdiff.util.phrases import numbered
from rkdiff.workload.model import Workload

LEAVE_OUTPUT = f"have it leave its result as ${VARIABLE}/output.npy"
_MOST_CLIPPED = 0.05
"""The share of an output that may lie beyond the range of a scale which the program chose."""
_WIDE_STEPS = 64
"""An int8 op with a wider output is held to steps of its rms over this, which is what fitted scales allow."""


def judge_by_values(trace: Trace, executor: Executor, reference: ProgramReference, lints: bool = True) -> Outcome:
    outcome = replace(executor.admit(trace, lints), reference=reference.expectation.name)
    if outcome.refused:
        return outcome
    view, results = TraceView(trace), list[TaskResult]()
    try:
        with Session(trace, executor.device) as session:
            results.extend(run_for_results(view, session))
    except UnsupportedModeError as lack:
        return replace(outcome, remark=str(lack))
    except ExecutionError as error:
        task, workload = error.task, reference.workload
        swapped = swapped_operands(view, task, workload) if workload and task is not None else ""
        return replace(outcome, error=error, outputs={}, diagnosis=swapped)
    tensors, first = reference.outputs, next((result.values for result in results if result.values is not None), None)
    given = [_mosaic(reference, number, tensor) for number, tensor in enumerate(tensors)]
    if first is None or not (reference.workload and reference.workload.dtype.is_integer):
        return _judged(outcome, Assembly(view, results, given, reference), reference)

    same_scales = not reference.own_scales and first.dtype.name == tensors[0].dtype
    judged = _judged(outcome, Assembly(view, results, given, reference), reference)
    scale = None if judged.matches else _output_scale(results, reference)
    if scale is None:
        return judged
    own = replace(tensors[0], dtype=first.dtype.name, scales=(scale.scale,), zero_points=(scale.zero_point,))
    rescaled = _judged(outcome, Assembly(view, results, [_mosaic(reference, 0, own)], reference), reference)
    words = f"a scale of {scale.scale:.4g} and a zero point of {scale.zero_point}"
    if not same_scales:
        return replace(
            rescaled, remark=f"It is judged by its own scales: its output has {words}. {rescaled.remark}".strip()
        )
    if not rescaled.matches:
        return judged
    wanted = f"{tensors[0].scales[0]:.4g} and {tensors[0].zero_points[0]}"
    caveat = (
        f"its operands have the other side's scales, but its output has {words}, not {wanted}; "
        f"if that is meant, give them with --scales or {LEAVE_OUTPUT}"
    )
    return replace(rescaled, caveat=caveat)


def may_be_right(trace: Trace, task: int | None, reference: ProgramReference) -> bool:
    """A quick test on the software NPU. False only where it is sure that the task gives no part of the result."""
    workload = reference.workload
    if task is None or workload is None or workload.dtype.is_integer:
        return True
    view = TraceView(trace)
    try:
        with Session(trace) as session:
            result = next((each for each in run_for_results(view, session) if each.task == task), None)
    except (ExecutionError, UnsupportedModeError):
        return False
    if result is None or result.values is None or _sums_a_part(view, task, workload):
        return True
    # The last channels may be padding.
    cube = without_padding(result.values[None])[0] if result.values.any() else result.values
    found = _mosaic(reference, 0, reference.outputs[0]).search.find(cube)
    return bool(found and found.match.is_whole)


def _sums_a_part(view: TraceView, task: int, workload: Workload) -> bool:
    weights = workload.constants.get("weights")
    return bool(weights and view.convolves[task] and view["CNA_DATA_SIZE1.DATAIN_CHANNEL"][task] < weights.shape[1])


def with_left_output(outcome: Outcome, reference: ProgramReference) -> Outcome:
    """What the program itself took for its result has the last word, since it covers the host's share of the work."""
    expectation, judged = reference.expectation, {}
    for tensor, left, expected in zip(reference.outputs, reference.left, expectation.outputs, strict=True):
        step = tensor.scales[0] if tensor.scales and "int" in tensor.dtype else None
        if step and reference.own_scales and outcome.numbers and outcome.matches:
            step = max(outcome.numbers.step or 0, step)
        judged[tensor.name] = check_numbers(left, expected.reshape(left.shape), step, slack=expectation.slack)
    name, numbers = _worst(judged)
    if outcome.error or (outcome.matches and numbers.correct):
        remark = "The output that it left is right too." if numbers.correct else ""
        return replace(outcome, caveat="", odd_layout="", remark=remark or outcome.remark, tasks_only=False)
    outputs = {
        tensor.name: Output(tensor, left, left, np.zeros(left.shape, bool))
        for tensor, left in zip(reference.outputs, reference.left, strict=True)
    }
    by_output = replace(
        outcome,
        numbers=numbers,
        output=name,
        outputs=outputs,
        reference=expectation.name,
        caveat="",
        tasks_only=False,
        remark="It is judged by the output that it left.",
    )
    if numbers.correct:
        return replace(by_output, diagnosis="")
    if outcome.matches and outcome.odd_layout:
        fault = f"{outcome.odd_layout}, and in the output that it left {_as_clause(numbers)}"
        return replace(by_output, diagnosis=fault, on_host=True)
    if outcome.matches:
        fault = (
            f"its tasks compute every value, but in the output that it left {_as_clause(numbers)}, "
            "so the fault is in how the host unpacks or assembles them"
        )
        return replace(by_output, diagnosis=fault, on_host=True)
    return by_output


def _as_clause(numbers: Numbers) -> str:
    return (
        numbers.pattern
        if " is " in numbers.pattern or " are " in numbers.pattern
        else f"the values are {numbers.pattern}"
    )


def _mosaic(reference: ProgramReference, number: int, tensor: Tensor) -> Mosaic:
    """`tensor` gives the type and the scale in which the program stores that output."""
    expected = reference.expectation.outputs[number].reshape(tensor.shape)
    if not tensor.scales or (tensor.dtype == "float16" and tensor.scales == (1.0,)):
        return Mosaic.of(expected, None, None, reference)
    coding = Quantisation(tensor.scales[0], tensor.zero_points[0] if tensor.zero_points else 0)
    if not tensor.dtype.endswith("int8"):
        return Mosaic.of(
            expected, coding, max(coding.scale * ("int" in tensor.dtype), rms(expected) / _WIDE_STEPS), reference
        )
    clipped = saturated(expected, tensor)
    is_fair = np.mean(np.abs(clipped - expected) > coding.scale) <= _MOST_CLIPPED
    return Mosaic.of(clipped if is_fair else expected, coding, coding.scale, reference)


def _output_scale(results: list[TaskResult], reference: ProgramReference) -> Quantisation | None:
    """Under which the largest of the first results is a part of the reference."""
    cube = max((result.values for result in results[:8] if result.values is not None), key=np.size, default=None)
    if cube is None:
        return None
    search = TensorSearch(as_nchw(reference.expectation.outputs[0]), 0.0, reference.arrangements)
    scales = (fitted_scale(each.of_block(cube), search.volume(each)) for each in search.arrangements)
    return next(filter(None, scales), None)


def _worst(judged: dict[str, Numbers]) -> tuple[str, Numbers]:
    return max(judged.items(), key=lambda item: (item[1].wrong, item[1].max_error))


def _judged(outcome: Outcome, assembly: Assembly, reference: ProgramReference) -> Outcome:
    judged, outputs, mosaics = (
        {},
        {},
        dict(zip((tensor.name for tensor in reference.outputs), assembly.mosaics, strict=True)),
    )
    tiles = {
        name: sorted(_found(tile, mosaic) for tile in (*mosaic.right, *mosaic.wrong) if tile.found.indices.size)
        for name, mosaic in mosaics.items()
    }
    for tensor, mosaic in zip(reference.outputs, assembly.mosaics, strict=True):
        values, missing = (array.reshape(mosaic.expected.shape) for array in (mosaic.values, mosaic.owners == NO_TASK))
        boxes = [tile.box for tile in tiles[tensor.name]]
        judged[tensor.name] = check_numbers(
            values, mosaic.expected, mosaic.step, missing, boxes, reference.expectation.slack
        )
        outputs[tensor.name] = Output(tensor, values.reshape(tensor.shape), values, missing)
    name, numbers = _worst(judged)
    in_boxes = all(tile.found.arrangement in (BOXES, PIXEL_RUNS) for tile in mosaics[name].right)
    outcome = replace(
        outcome, outputs=outputs, numbers=numbers, output=name, tiles=tuple(tiles[name]) if in_boxes else ()
    )
    if numbers.correct:
        nouns = assembly.check.nouns if assembly.check else FEATURES
        remark = (
            f"Its tasks' results were placed by their values; to check how the host assembles them, {LEAVE_OUTPUT}."
        )
        remark = f"{remark} {repeats_remark(mosaics[name], nouns)}".strip()
        rows, columns = assembly.mosaics[0].expected.shape[2:]
        caveat = _other_results(assembly)
        odd = odd_layout(assembly.view, assembly.results, rows, columns) if assembly.workload and not caveat else ""
        if odd:
            caveat = f"{odd}; if the host expects that, {LEAVE_OUTPUT}"
        return replace(outcome, caveat=caveat, odd_layout=odd, remark=remark, tasks_only=True)
    if reference.ends_on_host:
        return replace(outcome, numbers=None, tiles=(), caveat=f"the host computes the model's output; {LEAVE_OUTPUT}")
    if assembly.unreadable:
        reason = f"rkdiff cannot read back the output layout of {numbered('task', assembly.unreadable)}; {LEAVE_OUTPUT}"
        return replace(outcome, numbers=None, tiles=(), caveat=reason)
    return replace(outcome, diagnosis=diagnosis(assembly, mosaics[name]))


def _other_results(assembly: Assembly) -> str:
    """Every value is there. Tasks that give something else may still be what the host takes for the result."""
    others = [*assembly.strays, *assembly.unreadable]
    if assembly.workload is None:
        # The host reads what a network's earlier ops give, for the ops that it runs itself.
        last = max(tile.task for mosaic in assembly.mosaics for tile in mosaic.right)
        others = [task for task in others if task > last]
    if not others:
        return ""
    return (
        f"it computes every value of the reference, and in {numbered('task', others)} something else; "
        f"pick one case with --submit, or {LEAVE_OUTPUT}"
    )


def _found(tile: PlacedTile, mosaic: Mosaic) -> FoundTile:
    indices = tile.found.indices
    first, last = (np.unravel_index(place, mosaic.expected.shape) for place in (indices.flat[0], indices.flat[-1]))
    (batch, channel, row, column), (_, rows, width) = map(int, first), mosaic.expected.shape[1:]
    height = int(last[2]) - row + 1 if last[0] == batch else rows - row
    column, columns = (
        (column, int(last[3]) - column + 1) if tile.found.arrangement is BOXES or height == 1 else (0, width)
    )
    return FoundTile(
        tile.task, (batch, channel, int(last[1]) - channel + 1, row, height, column, columns), tile.found.match.is_whole
    )
