"""Convolutions that become several ops, each over some of the input channels."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from rkdiff.emit.graph import Dimensions, Graph, Layer, Source
from rkdiff.emit.hardware import BANK_BYTES, BANKS
from rkdiff.emit.operations import Constant, Copy, Feature
from rkdiff.emit.windows import cut
from rkdiff.layout.weights import kernel_group
from rkdiff.util import limits
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape

_SLICE_ALIGNMENT = 16
"""Channels. A slice then starts on an atom in either type."""
_TASKS_A_GROUP = 3
"""At least: a copy out, a convolution and a copy back."""


def by_slices(graph: Graph, name: str, layer: Layer, input: Feature, values: Source, output: Feature) -> None:
    """One op, or a sum over slices of the channels: the second slice first, and each other added to the sum so far."""
    slices = _slices(layer.shape, input)
    if len(slices) == 1:
        graph.convolve(name, layer, input, output)
        return
    names = [f"{input.name}_split" + (f"_o{number}" if number else "") for number in range(len(slices))]
    parts = [
        graph.feature(part, _with_channels(input, len(run)), _channels(values, run))
        for part, run in zip(names, slices, strict=True)
    ]
    _split(graph, names[0], input, parts, slices)
    stem = "convolved" if layer.shape.relu else output.name
    order = [1, 0, *range(2, len(slices))]
    total: Feature | None = None
    sums: Source | None = None
    for number in order:
        last, tile = number == order[-1], f"{name}_tile{number}"
        piece = layer.of_channels(slices[number], f"{tile}_i1", bias=number == 0, relu=last)
        sums = cache(partial(_plus, sums, partial(piece.apply, _channels(values, slices[number]))))
        partial_sum = f"{stem}_tile{number}_conv{'_add' if total else ''}"
        result = output if last else graph.feature(partial_sum, output.shape, sums)
        graph.convolve(tile, piece, parts[number], result, addend=total)
        total = result


def by_groups(graph: Graph, layer: Layer, input: Feature, values: Source, output: Feature) -> None:
    """Split, a convolution for each group, and Concat. A ReLU is then an op of its own."""
    shape, kernels = layer.shape, layer.shape.out_channels // layer.shape.groups
    limits.check(_TASKS_A_GROUP * shape.groups * shape.batch, limits.TASKS, "the number of tasks")
    if kernels % input.atom_channels:
        joining = shape.out_channels * round_up(kernels, input.atom_channels) * shape.groups
        limits.check(4 * joining, limits.TENSOR_BYTES, "the size in bytes of the weights that join the groups")
    runs = cut(range(shape.in_channels), shape.weight_channels)
    dimensions = _with_channels(input, shape.weight_channels)
    parts = [graph.feature_like(input, f"input_branch{group}", dimensions) for group in range(shape.groups)]
    _split(graph, "conv", input, parts, runs)
    joined = graph.feature_like(output, "convolved", output.shape) if shape.relu else output
    dimensions, branches = _with_channels(output, kernels), []
    for group, (part, run) in enumerate(zip(parts, runs, strict=True)):
        branches.append(graph.feature_like(output, f"{joined.name}_branch{group}", dimensions))
        by_slices(graph, f"conv_group_{group}", layer.of_group(group), part, _channels(values, run), branches[-1])
    _concatenate(graph, branches, joined)
    if shape.relu:
        graph.add("Relu", "relu", Copy(joined, output, shape.out_channels, relu=True))


def _slices(shape: Shape, input: Feature) -> list[range]:
    """Runs of channels whose kernel group, dilation included, leaves a bank for the input. Equal runs if they align."""
    channel_bytes = kernel_group(input.element_bytes, depthwise=False) * input.element_bytes
    span, channels = shape.span_height * shape.span_width, shape.in_channels
    room = (BANKS - 1) * BANK_BYTES // (channel_bytes * span)
    if room < _SLICE_ALIGNMENT:
        # No slice passes that test. The real kernels and the pixels under one of them get half of the banks each.
        widest = max(channel_bytes * shape.kernel_height * shape.kernel_width, input.element_bytes * span)
        room = (BANKS // 2 - 1) * BANK_BYTES // widest
    most = max(room // _SLICE_ALIGNMENT * _SLICE_ALIGNMENT, input.atom_channels)
    count = ceil_div(channels, most)
    limits.check(count * shape.batch, limits.TASKS, "the number of tasks")
    return cut(range(channels), channels // count if channels % (count * _SLICE_ALIGNMENT) == 0 else most)


def _split(graph: Graph, name: str, input: Feature, parts: list[Feature], runs: list[range]) -> None:
    source = graph.relaid(input)
    graph.add("Split", name, *(Copy(source, part, len(run), run.start) for part, run in zip(parts, runs, strict=True)))


def _concatenate(graph: Graph, branches: list[Feature], joined: Feature) -> None:
    """Copies move whole atoms. Where that leaves gaps between the branches, a convolution closes them."""
    batch, kernels, height, width = branches[0].shape
    room = round_up(kernels, joined.atom_channels)
    target, closing = joined, []
    if room > kernels:
        shape = Shape(room * len(branches), height, width, joined.shape[1], batch=batch)
        target = graph.feature_like(joined, f"{branches[0].name}_exSecondary", shape.input_shape)

        def picks() -> Floats:
            wanted = np.arange(shape.out_channels)
            chosen = (wanted // kernels * room + wanted % kernels)[:, None] == np.arange(shape.in_channels)
            return np.asarray(chosen[:, :, None, None], np.float32)

        weights = Constant(f"{joined.name}_conv_weight", picks)
        closing.append(graph.rearrangement(shape, target, joined, weights, f"{weights.name}_bias"))
    copies = (Copy(branch, target, room, to_channel=number * room) for number, branch in enumerate(branches))
    graph.add("Concat", "conv", *copies, *closing)


def _with_channels(feature: Feature, channels: int) -> Dimensions:
    return feature.shape[0], channels, *feature.shape[2:]


def _channels(values: Source, run: range) -> Source:
    return lambda: values()[:, run.start : run.stop]


def _plus(first: Source | None, second: Source) -> Floats:
    return first() + second() if first else second()
