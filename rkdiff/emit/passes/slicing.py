"""Reshape, Transpose, Concat, Split, Slice and Pad: the ops that only move elements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.moves import CopyLoop, moves
from rkdiff.emit.ops.work import Work
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.operands import arranged, map_of, placement_of
from rkdiff.emit.passes.placement import CHANNELS, AxisOrder, TensorPlacement, atoms_of
from rkdiff.emit.passes.simplify import spatial_zero_pads
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.layout.quantise import covering
from rkdiff.util.integers import round_up
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Operation, Sizes
from rkdiff.workload.operands import Floats


def lower_reshape(graph: GraphBuilder, operation: Operation) -> None:
    result = operation.outputs[0]
    graph.placements[result] = _on_npu(graph, operation).reshaped(graph.workload.shapes[result])


def lower_transpose(graph: GraphBuilder, operation: Operation) -> None:
    source = _on_npu(graph, operation)
    order = operation.attributes.get("perm") or range(len(source.shape))[::-1]
    if (result := source.transposed(order)) is None:
        raise BeyondHardwareError("an earlier Reshape cuts across its axes")
    graph.placements[operation.outputs[0]] = result


def _on_npu(graph: GraphBuilder, operation: Operation) -> TensorPlacement:
    if operation.inputs[0] not in graph.placements:
        raise BeyondHardwareError("its input is already there")
    return graph.placements[operation.inputs[0]]


def lower_concat(graph: GraphBuilder, operation: Operation) -> None:
    workload, result = graph.workload, operation.outputs[0]
    axis = operation.attributes["axis"] % len(workload.shapes[result])
    names = [name for name in operation.inputs if prod(workload.shapes[name])]
    widest = max(
        (name for name in names if name not in workload.constants), key=lambda name: workload.shapes[name][axis]
    )
    arrangement = _with_axis_apart(placement_of(graph, widest), axis)
    parts = [graph.relaid(map_of(graph, name, arrangement)) for name in names]
    output = graph.result(result, arrangement, fallback=covering([part.quantisation for part in parts]))
    if axis in arrangement.channels:
        join_channels(graph, operation.name, parts, output)
        return
    copies: list[Work] = []
    start = 0
    for name, part in zip(names, parts, strict=True):
        shape, whole = workload.shapes[name], workload.shapes[result]
        if _along_rows_or_columns(arrangement, axis):
            corner = (start, 0) if axis == 2 else (0, start)
            copies.append(Copy(part, output, part.planes * part.atom_channels, corner=corner))
        else:
            target = atoms_of(arrangement.factors(whole)[axis], output) * start
            copies += moves(part, output, _loops(arrangement, shape, shape, part, whole, output), (0, target))
        start += shape[axis]
    graph.add("Concat", operation.name, *copies, attributes={"axis": axis})


def _along_rows_or_columns(arrangement: AxisOrder, axis: int) -> bool:
    return arrangement == AxisOrder.usual(4) and axis > 1


def join_channels(graph: GraphBuilder, name: str, parts: Sequence[FeatureMap], joined: FeatureMap) -> None:
    """Copies move whole atoms. Unless each part is whole atoms, a convolution then closes the gaps."""
    batch, channels, height, width = joined.shape
    rooms = [round_up(part.shape[1], joined.atom_channels) for part in parts]
    starts = list(accumulate(rooms, initial=0))
    target, closing = joined, []
    if starts[-1] > channels:
        shape = ConvGeometry(starts[-1], height, width, channels, batch=batch)
        target = graph.feature_like(joined, f"{parts[0].name}_exSecondary", shape.input_shape)
        wanted = np.concatenate([start + np.arange(part.shape[1]) for part, start in zip(parts, starts, strict=False)])
        closing.append(
            graph.rearrangement(shape, target, joined, f"{joined.name}_conv_weight", lambda: _picks(wanted, shape))
        )
    copies = (Copy(part, target, room, to_channel=at) for part, room, at in zip(parts, rooms, starts, strict=False))
    graph.add("Concat", name, *copies, *closing, attributes={"axis": 1})


def _picks(wanted: ArrayLike, shape: ConvGeometry) -> Floats:
    return np.asarray(np.asarray(wanted)[:, None] == np.arange(shape.in_channels), np.float32)


def lower_split(graph: GraphBuilder, operation: Operation) -> None:
    source = placement_of(graph, operation.inputs[0])
    axis = operation.attributes.get("axis", 0) % len(source.shape)
    sizes = [graph.workload.shapes[name][axis] for name in operation.outputs]
    arrangement = _with_axis_apart(source, axis)
    input = graph.relaid(arranged(graph, source, arrangement))
    work: list[Work] = []
    for name, size, start in zip(operation.outputs, sizes, accumulate(sizes, initial=0), strict=False):
        output = graph.result(name, arrangement, fallback=input.quantisation)
        work += _sliced(graph, arrangement, source.shape, input, axis, range(start, start + size), output)
    graph.add("Split", operation.name, *work, attributes={"axis": axis})


def lower_slice(graph: GraphBuilder, operation: Operation) -> None:
    """One axis at a time."""
    source, result = placement_of(graph, operation.inputs[0]), operation.outputs[0]
    runs = [(axis, run) for axis, run in _runs(graph, operation, source.shape) if run != range(source.shape[axis])]
    for number, (axis, run) in enumerate(runs):
        arrangement = _with_axis_apart(source, axis)
        input = graph.relaid(arranged(graph, source, arrangement))
        shape = (*source.shape[:axis], len(run), *source.shape[axis + 1 :])
        if number + 1 == len(runs) and shape == graph.workload.shapes[result]:
            output = graph.result(result, arrangement, fallback=input.quantisation)
        else:
            output = graph.feature_like(input, f"{result}_axis{axis}", arrangement.dimensions(shape))
        graph.add("Slice", operation.name, *_sliced(graph, arrangement, source.shape, input, axis, run, output))
        source = TensorPlacement.of(output, shape, arrangement)
    graph.placements[result] = source.reshaped(graph.workload.shapes[result])


def _runs(graph: GraphBuilder, operation: Operation, shape: Sizes) -> Iterator[tuple[int, range]]:
    """The axes of a Slice, or the one of a Gather with a single index, and what is kept of each."""
    given = [graph.workload.constant(name) for name in operation.inputs[1:]]
    if any(name and values is None for name, values in zip(operation.inputs[1:], given, strict=True)):
        raise BeyondHardwareError("its bounds are not constant")
    lists: list[list[int]] = [[] if values is None else values.ravel().tolist() for values in given]
    starts, ends, axes, steps = [*lists, [], [], []][:4]
    if operation.kind == "Gather":
        if len(starts) != 1:
            raise BeyondHardwareError("it gathers more than one index")
        axes = [operation.attributes.get("axis", 0)]
        ends = [starts[0] % shape[axes[0]] + 1]
    for start, end, axis, step in zip(
        starts, ends, axes or range(len(starts)), steps or [1] * len(starts), strict=True
    ):
        if step < 0:
            raise BeyondHardwareError("it runs backwards")
        yield axis % len(shape), range(shape[axis])[start:end:step]


def _with_axis_apart(placement: TensorPlacement, axis: int) -> AxisOrder:
    """An arrangement in which the axis is either all of the channels, or outside them."""
    nearest = placement.nearest_arrangement()
    return placement.arrangement_along(axis) if axis in nearest.channels else nearest


def _sliced(
    graph: GraphBuilder,
    arrangement: AxisOrder,
    shape: Sizes,
    input: FeatureMap,
    axis: int,
    run: range,
    output: FeatureMap,
) -> Sequence[Work]:
    if _along_rows_or_columns(arrangement, axis) and run.step == 1:
        part = input.view(output.shape, run.start * (input.strides.row if axis == 2 else 1), input.strides)
        return [Copy(part, output, part.planes * part.atom_channels)]
    if axis not in arrangement.channels:
        kept, factor = (*shape[:axis], len(run), *shape[axis + 1 :]), arrangement.factors(shape)[axis]
        loops = _loops(arrangement, kept, shape, input, kept, output, {axis: run.step})
        return moves(input, output, loops, (atoms_of(factor, input) * run.start, 0))
    if run.start % input.atom_channels == 0 and run.step == 1:
        return [Copy(input, output, round_up(len(run), input.atom_channels), run.start)]
    batch, channels, _, _ = input.shape
    copies = []
    if run.step == 1 and batch == 1:
        # The planes that hold the channels are copied into the output's buffer, and closed up there.
        first = run.start - run.start % input.atom_channels
        channels, run = round_up(run.stop - first, input.atom_channels), range(run.start - first, run.stop - first)
        copies.append(Copy(input, output, channels, first))
        channels = round_up(channels, graph.chip.kernel_group(input.dtype))
        input = replace(output, shape=(batch, channels, *output.shape[2:]))
    picking = ConvGeometry(channels, *input.shape[2:], len(run), batch=batch)
    name = f"{output.name}_conv_weight"
    return [*copies, graph.rearrangement(picking, input, output, name, lambda: _picks(run, picking))]


def _loops(
    arrangement: AxisOrder,
    sizes: Sizes,
    source_shape: Sizes,
    source: FeatureMap,
    target_shape: Sizes,
    target: FeatureMap,
    steps: dict[int, int] | None = None,
) -> list[CopyLoop]:
    """Over a box of these sizes in two tensors that have one arrangement, with these steps in the source."""
    pairs = zip(arrangement.factors(source_shape), arrangement.factors(target_shape), strict=True)
    return [CopyLoop(target.planes, source.plane_stride, target.plane_stride)] + [
        CopyLoop(sizes[axis], atoms_of(a, source) * (steps or {}).get(axis, 1), atoms_of(b, target))
        for axis, (a, b) in enumerate(pairs)
        if a.place != CHANNELS
    ]


def select_pixels(
    graph: GraphBuilder, name: str, input: FeatureMap, output: FeatureMap, steps: tuple[int, int]
) -> None:
    """Every so many rows and columns, from the first."""
    loops = _loops(
        AxisOrder.usual(4), output.shape, input.shape, input, output.shape, output, {2: steps[0], 3: steps[1]}
    )
    graph.add("Slice", name, *moves(input, output, loops))


def expanded(graph: GraphBuilder, name: str, shape: Sizes, arrangement: AxisOrder) -> FeatureMap:
    """A tensor of the source graph, repeated along its axes of size one until it has that shape."""
    source = placement_of(graph, name)
    source = source.reshaped((1,) * (len(shape) - len(source.shape)) + source.shape)
    made = graph.relaid(arranged(graph, source, arrangement))
    batch, channels, height, width = made.shape
    if channels < (wanted := arrangement.dimensions(shape)[1]):
        have, need = ([sizes[axis] for axis in arrangement.channels] for sizes in (source.shape, shape))
        order = np.broadcast_to(np.arange(channels).reshape(have), need).ravel()
        picking = ConvGeometry(channels, height, width, wanted, batch=batch)
        input, made = made, graph.feature_like(made, f"{name}_channels", picking.output_shape)
        graph.add(
            "Expand",
            made.name,
            graph.rearrangement(picking, input, made, f"{made.name}_weight", lambda: _picks(order, picking)),
        )
    if made.shape != arrangement.dimensions(shape):
        input, made = made, graph.feature_like(made, f"{name}_pixels", arrangement.dimensions(shape))
        still = {axis: 0 for axis, size in enumerate(source.shape) if size == 1}
        graph.add(
            "Expand",
            made.name,
            *moves(input, made, _loops(arrangement, shape, source.shape, input, shape, made, still)),
        )
    return made


def lower_pad(graph: GraphBuilder, operation: Operation) -> None:
    if (pads := spatial_zero_pads(graph.workload, operation)) is None:
        raise BeyondHardwareError("only rows and columns can be padded on the NPU, and only with zeros")
    usual = AxisOrder.usual(4)
    input = graph.relaid(map_of(graph, operation.inputs[0], usual))
    output = graph.result(operation.outputs[0], usual, like=input)
    # The memory of a model's output is the user's, and may hold anything before a run.
    padded = graph.feature_like(output, f"{output.name}_padded") if output.role == "output" else output
    padded = graph.declare(replace(padded, starts_as_zeros=True))
    further = [Copy(padded, output)] if output.role == "output" else []
    graph.add("Pad", operation.name, Copy(input, padded, corner=pads[:2]), *further)
