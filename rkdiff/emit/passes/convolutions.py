"""Rewrites a convolution into ops that the hardware has. Tensors and ops have the names that the vendor gives them."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from rkdiff.emit.activation import ADDITION
from rkdiff.emit.ops.convolution import Convolution
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.passes import channel_splits
from rkdiff.emit.passes.builder import ConvLayer, GraphBuilder, filled
from rkdiff.emit.passes.channel_splits import Ends
from rkdiff.emit.passes.operands import arranged, map_of, placement_of
from rkdiff.emit.passes.placement import AxisOrder
from rkdiff.emit.passes.quantiser import Source
from rkdiff.emit.registers.settings import BeyondHardwareError, Limit, check_fits, largest
from rkdiff.emit.tiling.tiles import keeps_rows_whole
from rkdiff.util import limits
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant, Operation
from rkdiff.workload.operands import Floats

_SELECTING_STRIDE = 4
"""The largest power of two that the stride fields hold."""


def lower_conv(graph: GraphBuilder, operation: Operation) -> None:
    shapes, (weights, bias) = graph.workload.shapes, _constants(graph, operation)
    shape = ConvGeometry.of(operation, shapes[operation.inputs[0]], weights.shape)
    layer = _layer(operation, shape, weights, bias)
    convolve(graph, operation.name, layer, spatial_ends(graph, operation, shape))


def lower_transposed(graph: GraphBuilder, operation: Operation) -> None:
    """An ordinary convolution, with mirrored kernels, of the input spread out by the strides."""
    shapes, (weights, bias) = graph.workload.shapes, _constants(graph, operation)
    given, target = ConvGeometry.of(operation, shapes[operation.inputs[0]], weights.shape), shapes[operation.outputs[0]]
    if "output_shape" in operation.attributes or operation.attributes.get("auto_pad", "NOTSET").startswith("SAME"):
        raise BeyondHardwareError("its padding is not stated")
    if any(stride.bit_count() > 1 for stride in given.strides):
        raise BeyondHardwareError("the NPU spreads its input only by powers of two")
    check_fits(graph.chip, "stride", max(given.strides), Limit.SPREAD)
    top, left = given.span_height - 1 - given.pads[0], given.span_width - 1 - given.pads[1]
    if min(top, left) < 0:
        raise BeyondHardwareError("its padding is larger than its kernel")
    check_fits(graph.chip, "padding", max(top, left), Limit.PADDING)
    height, width = (1, *target[2:])[-2:]
    bottom, right = (
        height + given.span_height - 1 - top - given.height,
        width + given.span_width - 1 - left - given.width,
    )
    shape = replace(given, out_channels=target[1], strides=(1, 1), pads=(top, left, bottom, right))

    def mirrored() -> Floats:
        grouped = weights.values().reshape(shape.groups, shape.weight_channels, -1, *shape.weight_shape[2:])
        return np.ascontiguousarray(grouped.swapaxes(1, 2)[..., ::-1, ::-1], np.float32).reshape(shape.weight_shape)

    turned = Constant(f"{weights.name}_mirrored", shape.weight_shape, cache(mirrored))
    layer = _layer(operation, shape, turned, bias)._replace(spread=given.strides)
    if shape.groups > 1 and not shape.depthwise:
        layer = _ungrouped(layer, turned.name)
    ends = spatial_ends(graph, operation, shape)
    graph.convolve(operation.name, layer, graph.relaid(ends.input), ends.output, ends.addend)


def lower_dense(graph: GraphBuilder, operation: Operation) -> None:
    """A Gemm or MatMul with constant weights. After a Flatten it is a convolution whose kernel covers the map."""
    (weights, bias), name, result = _constants(graph, operation), operation.inputs[0], operation.outputs[0]
    rank, kernels = len(graph.workload.shapes[name]), weights.shape[0]
    placement = placement_of(graph, name, AxisOrder.along(rank, rank - 1))
    input, arrangement = placement.map, placement.arrangement_along(rank - 1)
    flattened = rank == 2 and input.pixels > 1 and placement.reshaped(input.shape).has(AxisOrder.usual(4))
    window = 1, 1
    if (
        flattened
        and placement.shape[0] == input.shape[0]
        and max(input.shape[2:]) <= largest(graph.chip, Limit.KERNEL_WIDTH)
    ):
        arrangement, window = AxisOrder.usual(rank), input.shape[2:]
    else:
        input = arranged(graph, placement, arrangement)
    batch, channels, height, width = input.shape
    shape = ConvGeometry(channels, height, width, kernels, *window, batch=batch)
    addend = operation.attributes.get("addend")
    addend = addend and graph.relaid(map_of(graph, addend, arrangement))
    output = graph.result(result, arrangement, suffix="_mm")

    def values() -> Floats:
        samples = graph.quantiser.values(name)
        return samples if flattened else samples.reshape(-1, height * width, channels).swapaxes(1, 2)

    layer = _layer(operation, shape, weights, bias)
    convolve(graph, f"{operation.name}#2", layer, Ends(input, values, output, addend, result))


def spatial_ends(graph: GraphBuilder, operation: Operation, shape: ConvGeometry) -> Ends:
    """The maps of an op with a window. A one-dimensional one has a single row."""
    name, result = operation.inputs[0], operation.outputs[0]
    usual = AxisOrder.usual(len(graph.workload.shapes[name]))
    input = map_of(graph, name, usual).with_rows(shape.height, shape.width)
    addend, rows = operation.attributes.get("addend"), (shape.out_height, shape.out_width)
    addend = addend and graph.relaid(map_of(graph, addend, usual)).with_rows(*rows)
    output = graph.result(result, AxisOrder.usual(len(graph.workload.shapes[result]))).with_rows(*rows)
    stem = operation.attributes.get("unfused", result)
    return Ends(input, cache(lambda: graph.quantiser.values(name).reshape(-1, *input.shape[1:])), output, addend, stem)


def _layer(operation: Operation, shape: ConvGeometry, weights: Constant, bias: Constant | None) -> ConvLayer:
    activation, joining = operation.attributes.get("activation"), operation.attributes.get("joining", ADDITION)
    return ConvLayer(shape, weights.reshaped(shape.weight_shape), bias, activation, joining=joining)


def _constants(graph: GraphBuilder, operation: Operation) -> tuple[Constant, Constant | None]:
    weights, bias = (*operation.inputs[1:], "")[:2]
    constants = graph.workload.constants
    if weights not in constants or (bias and bias not in constants):
        raise BeyondHardwareError("its weights are not constant")
    if (axes := len(constants[weights].shape) - 2) > 2:
        raise BeyondHardwareError(f"it has {axes} spatial axes")
    return constants[weights], constants.get(bias)


def convolve(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    """Any two-dimensional convolution whose kernel and dilation fit their fields."""
    shape, chip = layer.shape, graph.chip
    check_fits(chip, "kernel height", shape.kernel_height, Limit.KERNEL_HEIGHT)
    check_fits(chip, "kernel width", shape.kernel_width, Limit.KERNEL_WIDTH)
    check_fits(chip, "dilation", max(shape.dilations), Limit.DILATION)
    if max(shape.pads) > largest(chip, Limit.PADDING):
        layer, ends = _padded_in_memory(graph, layer, ends)
    if max(shape.strides) > largest(chip, Limit.STRIDE):
        _in_shorter_strides(graph, name, layer, ends)
    else:
        _in_channel_pieces(graph, name, layer, ends)


def _in_channel_pieces(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    shape, input = layer.shape, ends.input
    if shape.groups > 1 and not shape.depthwise:
        if shape.weight_channels % input.atom_channels == 0:
            channel_splits.by_groups(graph, name, layer, ends)
            return
        name, layer = f"{name}#1", _ungrouped(layer, f"{name}#1_i1")
    if input.packed and not _reads_pixels(Convolution(layer.shape, input, ends.output, layer.weights)):
        ends = ends._replace(input=graph.relaid(input))
    if shape.depthwise:
        graph.convolve(name, layer, ends.input, ends.output, ends.addend)
    else:
        channel_splits.by_slices(graph, name, layer, ends)


def _reads_pixels(conv: Convolution) -> bool:
    """Depthwise tasks need planes. So do strips of columns, which would start in the middle of a packed atom."""
    return not conv.depthwise and keeps_rows_whole(conv, conv.shape.out_channels)


def _ungrouped(layer: ConvLayer, name: str) -> ConvLayer:
    """Groups that are not whole atoms cannot be addressed apart, so each kernel gets zeros for the other groups."""
    groups, dense = layer.shape.groups, replace(layer.shape, groups=1)
    limits.check(4 * math.prod(dense.weight_shape), limits.TENSOR_BYTES, "the size in bytes of the ungrouped weights")

    def weights() -> Floats:
        blocks = layer.weights.values().reshape(groups, dense.out_channels // groups, -1)
        spread = np.zeros((groups, blocks.shape[1], groups, blocks.shape[2]), np.float32)
        spread[range(groups), :, range(groups)] = blocks
        return spread.reshape(dense.weight_shape)

    return layer._replace(shape=dense, weights=Constant(name, dense.weight_shape, cache(weights)))


def _padded_in_memory(graph: GraphBuilder, layer: ConvLayer, ends: Ends) -> tuple[ConvLayer, Ends]:
    """For more padding than the fields hold, the input is copied into the middle of a map that starts as zeros."""
    shape, input = layer.shape, ends.input
    top, left, bottom, right = shape.pads
    shape = replace(shape, height=top + shape.height + bottom, width=left + shape.width + right, pads=(0, 0, 0, 0))
    padded = graph.feature_like(input, f"{input.name}_padded", shape.input_shape)
    padded = graph.declare(replace(padded, starts_as_zeros=True))
    graph.add("Pad", "pad", Copy(graph.relaid(input), padded, corner=(top, left)))
    margins = (0, 0), (0, 0), (top, bottom), (left, right)
    return layer._replace(shape=shape), ends._replace(input=padded, values=lambda: np.pad(ends.values(), margins))


def _in_shorter_strides(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    """The stride is halved until it fits. Depthwise ones then select every fourth or second pixel of the result."""
    shape, most = layer.shape, largest(graph.chip, Limit.STRIDE)
    left = 1 << ((max(shape.strides) - 1) // most).bit_length()
    if shape.strides[0] != shape.strides[1] or shape.strides[0] % left:
        _with_selection(graph, name, layer, ends)
        return
    first = layer._replace(shape=_to_last_output(shape, (shape.strides[0] // left,) * 2), activation=None)
    pixels: Source = cache(partial(first.apply, ends.values))
    scale = ends.output.quantisation
    result, stem = (
        graph.feature(f"{ends.input.name.removesuffix('_padded')}_conv", first.shape.output_shape, pixels, scale),
        name,
    )
    _in_channel_pieces(graph, f"{name}_split", first, Ends(ends.input, ends.values, result, None, result.name))
    while left > 1:
        batch, channels, height, width = result.shape
        stride, stem = min(left, _SELECTING_STRIDE), f"{stem}_select"
        left //= stride
        picks = ConvGeometry(channels, height, width, channels, batch=batch, groups=channels, strides=(stride, stride))
        selection = ConvLayer(picks, filled(f"{stem}_i1", picks.weight_shape, 1))
        if left == 1:
            selection = selection._replace(activation=layer.activation, joining=layer.joining)
            graph.convolve(stem, selection, result, ends.output, ends.addend)
        else:
            pixels = partial(selection.apply, pixels)
            selected = graph.feature(f"{result.name}_conv", picks.output_shape, pixels, scale)
            graph.convolve(f"{stem}_split", selection, result, selected)
            result = selected


def _with_selection(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    """Each stride's largest divisor that fits, and then copies of the wanted pixels."""
    from rkdiff.emit.passes.slicing import select_pixels

    if ends.addend:
        raise BeyondHardwareError("a convolution with such a stride cannot also add")
    shape, most = layer.shape, largest(graph.chip, Limit.STRIDE)
    down, across = (max(n for n in range(1, most + 1) if stride % n == 0) for stride in shape.strides)
    first = layer._replace(shape=_to_last_output(shape, (down, across)))
    result = graph.feature_like(ends.output, f"{ends.output.name}_dense", first.shape.output_shape)
    _in_channel_pieces(graph, f"{name}_split", first, ends._replace(output=result))
    select_pixels(graph, f"{name}_select", result, ends.output, (shape.strides[0] // down, shape.strides[1] // across))


def _to_last_output(shape: ConvGeometry, strides: tuple[int, int]) -> ConvGeometry:
    """With those strides, and no more padding at the end than the shape's own last output needs."""
    top, left, _, _ = shape.pads
    bottom = (shape.out_height - 1) * shape.strides[0] + shape.span_height - top - shape.height
    right = (shape.out_width - 1) * shape.strides[1] + shape.span_width - left - shape.width
    return replace(shape, strides=strides, pads=(top, left, max(bottom, 0), max(right, 0)))
