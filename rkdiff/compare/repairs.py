"""What is inconsistent in a stream whose tiling is its own, as changes that would mend it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rkdiff.compare import assembly
from rkdiff.compare.changes import Change, changes_between
from rkdiff.compare.fields import Numbers
from rkdiff.compare.side import Side
from rkdiff.compare.streams import Comparison
from rkdiff.compare.trial import Outcome
from rkdiff.decode.edit import Edit
from rkdiff.decode.state import State
from rkdiff.numerics.patterns import window

_OUTPUT = "DPU_DST_BASE_ADDR.DST_BASE_ADDR"
_PLANE_STRIDE = "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"
_WEIGHTS = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0"


def first_wrong_task(side: Side, outcome: Outcome) -> int | None:
    """None when the wrong values lie where no task writes."""
    faulted = outcome.error.task if outcome.error else None
    if outcome.tiles:
        return next((tile.task for tile in outcome.tiles if not tile.is_right), faulted)
    if outcome.numbers is None or not outcome.outputs:
        return faulted
    wrong, buffer = outcome.numbers.wrong_mask, outcome.outputs[outcome.output].tensor.buffer
    tiles = enumerate(zip(side.regions.outputs, side.regions.boxes.tolist(), strict=True))
    return next((task for task, (output, box) in tiles if output == buffer and wrong[window(box)].any()), faulted)


def repairs_for(comparison: Comparison, outcome: Outcome) -> list[Change]:
    """For B, likeliest first: lint's values, those that its tiles' positions imply, A's, and strides without gaps."""
    tiled = {difference.field for difference in comparison.differences if difference.from_tiling}
    good, bad = comparison.a, comparison.b
    undone = [
        change
        for change in changes_between(comparison, undo=True)
        # Writing a zero where nothing was written changes nothing.
        if change.name not in tiled and (not change.edits or change.bad is not None or change.good)
    ]
    return [*_from_lint(bad, outcome), *_from_order(good, bad), *_from_positions(good, bad), *undone, *_from_sizes(bad)]


def _from_lint(bad: Side, outcome: Outcome) -> Iterator[Change]:
    state = bad.own_state
    for finding in sorted(outcome.findings, key=lambda finding: not finding.is_error):
        field = state.schema.fields.get(finding.field)
        if field and finding.expected is not None and 0 <= finding.expected <= field.limit:
            alike = tuple(task for task in finding.tasks if state.field(field)[task] == finding.value)
            edits = tuple(Edit(task, field, finding.expected) for task in alike)
            if edits:
                yield Change(
                    finding.field, edits, good=finding.expected, bad=finding.value, tasks=alike, reason=finding.problem
                )


def _from_sizes(bad: Side) -> Iterator[Change]:
    """A tile that the host packs on its own has no gaps between rows or planes, so its sizes give its strides."""
    view, state, pools = bad.view, bad.own_state, bad.view.runs("PPU_RDMA")
    rows, columns = (view[f"CNA_DATA_SIZE0.DATAIN_{size}"] for size in ("HEIGHT", "WIDTH"))
    pooled_rows, pooled_columns = (view[f"PPU_RDMA_RDMA_CUBE_IN_{size}.CUBE_IN_{size}"] for size in ("HEIGHT", "WIDTH"))
    written = view["DPU_DATA_CUBE_HEIGHT.HEIGHT"] * view["DPU_DATA_CUBE_WIDTH.WIDTH"]
    implied = {
        "CNA_DMA_CON1.LINE_STRIDE": (view.convolves, columns * view.line_rows),
        "CNA_DMA_CON2.SURF_STRIDE": (view.planar, rows * columns - view.surf_stride_base),
        _PLANE_STRIDE: (view.writes_planes & (view[_PLANE_STRIDE] < written), written),
        "DPU_SURFACE_ADD.SURF_ADD": (view.writes_planes, view[_PLANE_STRIDE] * view.output_group),
        "PPU_RDMA_RDMA_SRC_LINE_STRIDE.SRC_LINE_STRIDE": (pools, pooled_columns),
        "PPU_RDMA_RDMA_SRC_SURF_STRIDE.SRC_SURF_STRIDE": (pools, pooled_rows * pooled_columns),
    }
    for name, (applies, value) in implied.items():
        # Another chip may hold the same distance less a constant, in a field of another name.
        field = state.schema.field(view.own_name(name))
        actual = state.field(field)
        wanted = (actual + value - view[name]) & field.limit
        if tasks := tuple(np.flatnonzero(applies & (actual != wanted)).tolist()):
            good, has = int(wanted[tasks[0]]), int(actual[tasks[0]])
            reason = f"Without gaps in memory, the sizes of task {tasks[0]} call for {field.quantity(good)}."
            edits = tuple(Edit(task, field, int(wanted[task])) for task in tasks)
            yield Change(field.full_name, edits, good=good, bad=has, tasks=tasks, reason=reason)


def _from_order(good: Side, bad: Side) -> Iterator[Change]:
    """Tiles whose sizes fill the output when they are laid one after another are meant to lie so."""
    outputs, state = bad.trace.tensors_of("output"), bad.own_state
    if len(outputs) != 1 or outputs[0].layout != "planar" or len(outputs[0].shape) != 4:
        return
    # A tile's box is cut to the tensor from where the tile lies, which is what is in doubt.
    sizes = bad.regions.boxes.copy()
    sizes[:, 2] = state.quantity("DPU_DATA_CUBE_CHANNEL.CHANNEL")
    tensor, boxes = outputs[0], assembly.assembled(sizes, assembly.extent_of(good.regions.boxes))
    if boxes is None or set(bad.regions.outputs) != {tensor.buffer}:
        return
    (_, channels, _, width), (batch, channel, _, row, _, column, _) = tensor.shape, boxes.T
    per_atom = bad.chip.atom_bytes // np.dtype(tensor.dtype).itemsize
    plane = batch * -(-channels // per_atom) + channel // per_atom
    wanted = tensor.offset + (plane * tensor.plane_stride + row * width + column) * bad.chip.atom_bytes
    yield from _setting(state, _OUTPUT, wanted, boxes, "comes in its turn to")


def _setting(state: State, name: str, wanted: Numbers, boxes: Numbers, verb: str) -> Iterator[Change]:
    field, actual = state.schema.field(name), state.field(name)
    differs = state.in_effect("CNA_FEATURE_DATA_ADDR") & (actual != wanted) & (wanted <= field.limit)
    if tasks := tuple(np.flatnonzero(differs).tolist()):
        first = tasks[0]
        _, channel, _, row, _, column, _ = boxes[first]
        reason = (
            f"Task {first} {verb} channel {channel}, row {row}, column {column}, "
            f"for which it needs {wanted[first]:#x}, but it has {actual[first]:#x}."
        )
        edits = tuple(Edit(task, field, int(wanted[task])) for task in tasks)
        yield Change(name, edits, good=int(wanted[first]), bad=int(actual[first]), tasks=tasks, reason=reason)


def _from_positions(good: Side, bad: Side) -> Iterator[Change]:
    """Where a convolution's tile lies in the output fixes where it must read, and how much padding it needs."""
    inputs, state = bad.trace.tensors_of("input"), bad.own_state
    convolves = state.in_effect("CNA_FEATURE_DATA_ADDR")
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or len(set(good.regions.outputs)) != 1 or not convolves.any():
        return
    tensor = inputs[0]
    batch, channel, _, row, _, column, _ = bad.regions.boxes.T
    top = row * state.field("CNA_CONV_CON3.CONV_Y_STRIDE") - good.own_state.field("CNA_PAD_CON0.PAD_TOP").max()
    left = column * state.field("CNA_CONV_CON3.CONV_X_STRIDE") - good.own_state.field("CNA_PAD_CON0.PAD_LEFT").max()
    _, channels, height, width = tensor.shape
    item_bytes, depthwise = np.dtype(tensor.dtype).itemsize, state.field("CNA_CONV_CON1.CONV_MODE") != 0
    if tensor.layout == "packed":
        start = ((batch * height + top.clip(0)) * tensor.row_pitch + left.clip(0)) * channels * item_bytes
    else:
        per_atom = bad.chip.atom_bytes // item_bytes
        plane = batch * -(-channels // per_atom) + np.where(depthwise, channel // per_atom, 0)
        start = (plane * tensor.plane_stride + top.clip(0) * width + left.clip(0)) * bad.chip.atom_bytes
    taps = state.field("CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT") * state.field("CNA_WEIGHT_SIZE2.WEIGHT_WIDTH")
    per_channel = np.where(depthwise, taps * item_bytes, state.field("CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"))
    implied = {
        "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR": start + tensor.offset,
        _WEIGHTS: channel * per_channel + state.field(_WEIGHTS).min(),
        "CNA_PAD_CON0.PAD_TOP": (-top).clip(0),
        "CNA_PAD_CON0.PAD_LEFT": (-left).clip(0),
    }
    for name, wanted in implied.items():
        yield from _setting(state, name, wanted, bad.regions.boxes, "writes from")
