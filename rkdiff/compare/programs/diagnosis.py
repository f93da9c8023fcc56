"""Says in one clause why a program's tasks do not add up to the reference."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rkdiff.compare.programs.arrangements import BOXES
from rkdiff.compare.programs.operands import OperandCheck, is_all_of
from rkdiff.compare.programs.regions import FEATURES, is_or_are, region
from rkdiff.compare.programs.search import Array, Mask
from rkdiff.compare.programs.seeded import holds_operand
from rkdiff.compare.programs.task_data import read_operands
from rkdiff.compare.programs.tiles import NO_TASK, Assembly, Misfit, Mosaic, PlacedTile
from rkdiff.decode.view import TraceView
from rkdiff.util.phrases import counted, numbered
from rkdiff.workload.model import Workload

_WINDOW_FIELDS = {
    "kernel_shape": ("CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT", "CNA_WEIGHT_SIZE2.WEIGHT_WIDTH"),
    "strides": ("CNA_CONV_CON3.CONV_Y_STRIDE", "CNA_CONV_CON3.CONV_X_STRIDE"),
    "dilations": ("CNA_CONV_CON3.ATROUS_Y_DILATION", "CNA_CONV_CON3.ATROUS_X_DILATION"),
}
_POOL_FIELDS = {
    "kernel_shape": ("PPU_POOLING_KERNEL_CFG.KERNEL_HEIGHT", "PPU_POOLING_KERNEL_CFG.KERNEL_WIDTH"),
    "strides": ("PPU_POOLING_KERNEL_CFG.KERNEL_STRIDE_HEIGHT", "PPU_POOLING_KERNEL_CFG.KERNEL_STRIDE_WIDTH"),
}
_NOTCH, _POOL_NOTCH = "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0", "PPU_OPERATION_MODE_CFG.NOTCH_ADDR"
_NOUNS = {"kernel_shape": "kernel", "strides": "stride", "dilations": "dilation"}
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "the sum of its inputs": np.add,
    "the first input minus the second": np.subtract,
    "the second input minus the first": lambda first, second: second - first,
    "the product of its inputs": np.multiply,
    "the larger of its inputs": np.maximum,
    "the smaller of its inputs": np.minimum,
}


def diagnosis(assembly: Assembly, mosaic: Mosaic) -> str:
    """Empty if nothing is known beyond the pattern of the wrong values."""
    nouns = assembly.check.nouns if assembly.check else FEATURES
    missing = (mosaic.owners == NO_TASK).reshape(mosaic.expected.shape)
    # The ops of a network use the same memory one after another.
    if assembly.workload and (overwritten := _overwritten(assembly)):
        return overwritten
    tile = next((tile for tile in mosaic.wrong if tile.task in assembly.misfits), None)
    if tile and assembly.check and assembly.workload:
        if swapped := swapped_operands(assembly.view, tile.task, assembly.workload):
            return swapped
        tasks = [each.task for each in mosaic.wrong]
        place = _place(tile, mosaic, nouns)
        who = f"task {tile.task}" + (f" ({place})" if place else "")
        others = (
            f"; {counted(len(tasks) - 1, 'more task')} {'is' if len(tasks) == 2 else 'are'} wrong too"
            if len(tasks) > 1
            else ""
        )
        fault = _fault(assembly, assembly.misfits[tile.task], tile, mosaic, assembly.check, assembly.workload)
        return f"in {who}, {fault}{others}" if fault else ""
    return _gap(assembly, mosaic, missing, nouns) if missing.any() and mosaic.right else ""


def repeats_remark(mosaic: Mosaic, nouns: tuple[str, ...]) -> str:
    """For a right result, the work that is done twice."""
    if not mosaic.repeats:
        return ""
    twice = np.zeros(mosaic.expected.size, bool)
    for tile, _ in mosaic.repeats:
        twice[tile.found.indices] |= mosaic.owners[tile.found.indices] != tile.task
    part = region(twice.reshape(mosaic.expected.shape), nouns) or "values throughout the output"
    return f"It computes {part} more than once, in {numbered('task', [tile.task for tile, _ in mosaic.repeats])}."


def _marked(tile: PlacedTile, mosaic: Mosaic) -> Mask:
    marked = np.zeros(mosaic.expected.size, bool)
    marked[tile.found.indices] = True
    return marked.reshape(mosaic.expected.shape)


def _place(tile: PlacedTile, mosaic: Mosaic, nouns: tuple[str, ...]) -> str:
    return region(_marked(tile, mosaic), nouns)


def _overwritten(assembly: Assembly) -> str:
    first: dict[tuple[int, tuple[str, int]], int] = {}
    for result in assembly.results:
        earlier = first.setdefault((result.job, result.address), result.task)
        if earlier != result.task:
            return (
                f"task {result.task} writes to the same output address as task {earlier} of the same submit, "
                "and overwrites its result"
            )
    view = assembly.view
    for before, after in pairwise(sorted(assembly.results, key=lambda result: (result.job, result.address))):
        task, notch = before.task, _POOL_NOTCH if view.runs("PPU")[before.task] else _NOTCH
        if before.values is None or task not in assembly.misfits or view[notch][task]:
            continue
        size, step = before.values[0].size * view.chip.atom_bytes, after.address[1] - before.address[1]
        if (before.job, before.address[0]) == (after.job, after.address[0]) and step < size:
            return (
                f"the output address of task {after.task} is only {step:,} bytes after that of task {task}, "
                f"whose planes take {size:,} each, so their results overlap"
            )
    return ""


def swapped_operands(view: TraceView, task: int, workload: Workload) -> str:
    """A clause if the task takes the weights for its input. It may then fail before it gives any result."""
    weights, inputs = workload.constant("weights"), read_operands(view, [task])[task].inputs
    if weights is None or not inputs or inputs[0].memory.dtype.kind != "f":
        return ""
    is_swapped = holds_operand([inputs[0].memory.tobytes()], weights.astype(inputs[0].memory.dtype))
    return f"the input address of task {task} points at the weights (CNA_FEATURE_DATA_ADDR)" if is_swapped else ""


def _gap(assembly: Assembly, mosaic: Mosaic, missing: Mask, nouns: tuple[str, ...]) -> str:
    """Every task gives a part of the reference, and some of it is left."""
    part = region(missing, nouns) or f"{np.count_nonzero(missing):,} values"
    gap = f"{part} {'are' if part[0].isdigit() else is_or_are(part)} never computed"
    if mosaic.repeats:
        tile, earlier = mosaic.repeats[0]
        marked = _marked(tile, mosaic)
        twice = marked & (mosaic.owners != tile.task).reshape(marked.shape)
        again = region(twice, nouns) or "the output"
        if not np.array_equal(twice, marked):
            return f"task {tile.task} starts too early: it computes {again} again, as task {earlier} did, and {gap}"
        has_weights = assembly.check is not None and assembly.check.weights is not None
        lacks_channels = not (missing.any(axis=(0, 2, 3)) & marked.any(axis=(0, 2, 3))).any()
        operand = "weights" if has_weights and lacks_channels else "input"
        return f"task {tile.task} reads the same {operand} as task {earlier} and so computes {again} again, and {gap}"
    before, after = _neighbours(mosaic, missing)
    if before in assembly.zero_kernels and not missing.all(axis=1).any():
        return f"{gap}: the weights of task {before} are zero there"
    if before is not None and after is not None:
        short = "is too short, as when its input lacks the halo" if _lacks_halo(assembly, missing) else ""
        return (
            f"{gap}: task {before} ends before them and task {after} starts after them, "
            f"so a tile {short or 'is too short or is skipped'}"
        )
    if before is not None:
        return f"{gap}: task {before} ends before them, so the last tile is missing or too short"
    return f"{gap}: the first tile is missing or starts too late"


def _lacks_halo(assembly: Assembly, missing: Mask) -> bool:
    """Whether whole rows are missing, in runs that are shorter than the kernel is high."""
    rows = np.flatnonzero(missing.all(axis=(0, 1, 3))).tolist()
    attributes = assembly.workload.operations[0].attributes if assembly.workload else {}
    height = attributes.get("kernel_shape", (1,))[0]
    return bool(rows) and not any(set(range(row, row + height)) <= set(rows) for row in rows)


def _neighbours(mosaic: Mosaic, missing: Mask) -> tuple[int | None, int | None]:
    """The tasks on both sides of the first missing value, along the innermost axis on which there is one."""
    first, owners = np.unravel_index(missing.argmax(), missing.shape), mosaic.owners.reshape(missing.shape)
    for axis in (3, 2, 1, 0):
        line = owners[tuple(slice(None) if other == axis else at for other, at in enumerate(first))]
        before, after = (side[side != NO_TASK].tolist() for side in (line[: first[axis]], line[first[axis] :]))
        if before or after:
            return before[-1] if before else None, after[0] if after else None
    return None, None


def _fault(
    assembly: Assembly, misfit: Misfit, tile: PlacedTile, mosaic: Mosaic, check: OperandCheck, workload: Workload
) -> str:
    view, task, weights = assembly.view, misfit.result.task, misfit.operands.weights
    if check.weights is not None and weights and weights.values.shape[2:] == (1, 1) != check.weights.shape[2:]:
        # The host has unrolled the windows, so the operands have another shape than the seeded ones.
        return _in_values(misfit, tile, mosaic, check, workload)
    if window := _in_window(assembly, task, workload):
        return window
    if check.weights is not None and weights and misfit.kernels is None:
        dtype, depthwise = view.dtype("CNA_CONV_CON1.IN_PRECISION", task), bool(view.depthwise[task])
        # Groups may be run as one dense convolution, whose weights are then mostly zero.
        if workload.operations[0].attributes["group"] > 1 and weights.values[:, check.weights.shape[1] :].any():
            return _in_values(misfit, tile, mosaic, check, workload)
        return check.weights_fault(
            weights, 1 if depthwise else view.chip.kernel_group(dtype), view.chip.channel_group(dtype, depthwise)
        )
    for number, (operand, cube, found) in enumerate(
        zip(misfit.operands.inputs, misfit.input_cubes, misfit.inputs, strict=False)
    ):
        if found is None or not is_all_of(found, cube):
            lanes = view.chip.atom_bytes // cube.itemsize
            return check.input_fault(number, operand, cube, found, lanes, bool(view.packed[task]))
    return _in_pairing(assembly, misfit, check, workload) or _in_values(misfit, tile, mosaic, check, workload)


def _in_window(assembly: Assembly, task: int, workload: Workload) -> str:
    view, attributes = assembly.view, workload.operations[0].attributes
    fields = _WINDOW_FIELDS if view.convolves[task] else _POOL_FIELDS if view.runs("PPU")[task] else {}
    for key, names in fields.items():
        has = tuple(int(view[name][task]) for name in names)
        if key in attributes and has != tuple(attributes[key]):
            name = next(name for name, ours, theirs in zip(names, has, attributes[key], strict=True) if ours != theirs)
            return (
                f"its {_NOUNS[key]} is {has[0]}x{has[1]} and the op's is {'x'.join(map(str, attributes[key]))} ({name})"
            )
    return ""


def _in_pairing(assembly: Assembly, misfit: Misfit, check: OperandCheck, workload: Workload) -> str:
    """Each operand is a part of the seeded one. These are the ways in which the parts may not go together."""
    found = [each for each in misfit.inputs if each]
    if len(found) == 2 and found[0].indices.flat[0] != found[1].indices.flat[0]:
        return (
            f"it reads its first input from element {found[0].indices.flat[0]} on and its second from element "
            f"{found[1].indices.flat[0]}"
        )
    kernels = misfit.kernels
    if not found or kernels is None or check.weights is None:
        return ""
    channel, per_kernel = found[0].match.corner[0], check.weights.shape[1]
    attributes, nouns = workload.operations[0].attributes, check.nouns
    wanted = kernels.first // (len(check.weights) // attributes["group"]) * per_kernel + kernels.first_channel
    if channel != wanted:
        return (
            f"its input starts at {nouns[1]} {channel}, but its weights, from kernel {kernels.first} on, "
            f"belong to {nouns[1]} {wanted}"
        )
    if kernels.channels < per_kernel:
        summed = {
            each for other in assembly.misfits.values() if other.kernels and other.kernels.first == kernels.first
            for each in range(other.kernels.first_channel, other.kernels.first_channel + other.kernels.channels)
        }  # fmt: skip
        if lacking := set(range(per_kernel)) - summed:
            return f"its sum leaves out {numbered('input ' + nouns[1], lacking)}, whose weights are zero or never read"
    return _in_rows(assembly, misfit, workload) if found[0].arrangement is BOXES else ""


def _in_rows(assembly: Assembly, misfit: Misfit, workload: Workload) -> str:
    """The padding and the halo of a tile, along its rows and then its columns."""
    view, task, attributes, found = (
        assembly.view,
        misfit.result.task,
        workload.operations[0].attributes,
        misfit.inputs[0],
    )
    assert found
    for axis, noun, side, letter in ((1, "row", "TOP", "Y"), (2, "column", "LEFT", "X")):
        size, stride, wanted = (
            workload.input_shapes[0][axis + 1],
            attributes["strides"][axis - 1],
            attributes["pads"][axis - 1],
        )
        start, pad = found.match.corner[axis], int(view[f"CNA_PAD_CON0.PAD_{side}"][task])
        start = start % size if start > 0 else start
        if pad and start > 0:
            return f"PAD_{side} is {pad} although its input starts at {noun} {start}, inside the image"
        if start <= 0 and pad - start != wanted:
            return f"it pads {counted(pad - start, noun)} at the {side.lower()} (PAD_{side}), and the op pads {wanted}"
        if (start - pad + wanted) % stride:
            return f"its input starts at {noun} {start}, where no window of stride {stride} starts"
        needed = (misfit.cube.shape[axis] - 1) * stride + int(view.span(letter)[task]) - pad
        if (held := misfit.input_cubes[0].shape[axis]) < needed and start + held < size:
            return (
                f"the halo is too short: its {counted(misfit.cube.shape[axis], 'output ' + noun)} need "
                f"{counted(needed, 'input ' + noun)}, and it reads {held}"
            )
    return ""


def _in_values(misfit: Misfit, tile: PlacedTile, mosaic: Mosaic, check: OperandCheck, workload: Workload) -> str:
    """What the result is, if it is something simple other than the reference."""
    ours, theirs = tile.found.match.values, mosaic.expected.ravel()[tile.found.indices]
    noise = 2 * mosaic.step if mosaic.step else float(np.abs(theirs).max(initial=0)) / 100
    if len(misfit.input_cubes) == 2 and misfit.input_cubes[0].shape == misfit.input_cubes[1].shape == misfit.cube.shape:
        first, second = (check.real(*each) for each in enumerate(misfit.input_cubes))
        for name, function in _BINARY.items():
            if np.allclose(mosaic.decode(misfit.cube), function(first, second), rtol=0, atol=noise):
                return f"it computes {name}"
    if len(misfit.input_cubes) < len(workload.inputs):
        return "it does not read its second input from memory" if misfit.input_cubes else ""
    if not np.isfinite(ours).all() or ours.size < 8 or ours.min() == ours.max():
        return ""
    # Where either side is clipped by a ReLU, the difference says nothing.
    live = (ours != 0) & (theirs != 0)
    gain = float(ours[live] @ theirs[live] / (theirs[live] @ theirs[live])) if live.any() else 1
    if abs(gain - 1) > 0.01 and np.abs(ours - gain * theirs).max() <= noise * max(abs(gain), 1):
        return f"every value is {gain:.3g} times the reference"
    return _offset(np.where(live, ours - theirs, np.nan), tile, mosaic, workload, noise)


def _offset(errors: Array, tile: PlacedTile, mosaic: Mosaic, workload: Workload, noise: float) -> str:
    rows = errors.reshape(len(errors), -1)
    usable = np.count_nonzero(~np.isnan(rows), axis=1) > 1
    if not usable.any():
        return ""
    offsets = np.nanmedian(rows[usable], axis=1)
    if np.abs(offsets).max() <= noise or np.nanquantile(np.abs(rows[usable] - offsets[:, None]), 0.9) > noise:
        return ""
    bias = workload.constant("bias")
    if bias is None:
        return "each channel is off by a constant, as if a bias or a zero point were added"
    channels = np.unravel_index(tile.found.indices.reshape(len(rows), -1)[usable, 0], mosaic.expected.shape)[1]
    if np.abs(offsets + bias[channels]).max() <= noise:
        return "the bias is missing or all zero"
    wrong = channels[np.abs(offsets) > noise].tolist()
    return f"the bias is wrong in {numbered('channel', wrong)}, each of which is off by a constant"
