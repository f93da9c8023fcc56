"""Rewrites a shape into ops that the hardware has. Tensors and ops have the names that the vendor gives them."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from rkdiff.emit import channel_splits
from rkdiff.emit.graph import Graph, Layer, Source
from rkdiff.emit.hardware import PIXEL_CHANNELS, BeyondHardwareError
from rkdiff.emit.operations import Constant, Convolution, Copy, Feature, Node, RowClearing
from rkdiff.emit.settings import largest
from rkdiff.emit.tiling import keeps_rows_whole
from rkdiff.layout.quantise import Scales
from rkdiff.util import limits
from rkdiff.workload import operands
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape

_SELECTING_STRIDE = 4
"""The largest power of two that the stride fields hold."""


def lower(shape: Shape, seed: int = 0, scales: Scales | None = None) -> list[Node]:
    """The ops in the order in which they run, from the input op to the output op."""
    _check_limits(shape)
    graph = Graph(shape.int8, scales)
    weights, bias = cache(partial(operands.seeded_weights, shape, seed)), operands.seeded_bias(shape, seed)
    layer = Layer(shape, Constant("weights", weights), None if bias is None else Constant("bias", lambda: bias))
    values: Source = cache(partial(operands.seeded_input, shape, seed))
    input = graph.feature("input", shape.input_shape, values, role="input", packed=shape.in_channels in PIXEL_CHANNELS)
    padded_bytes = shape.int8 and input.packed and input.row_pitch > shape.width
    graph.add("InputOperator", "input", *[RowClearing(input)] * padded_bytes)
    output = graph.feature("output", shape.output_shape, partial(layer.apply, values), role="output")

    if max(shape.pads) > largest("CNA_PAD_CON0", "PAD_TOP"):
        layer, input, values = _padded_in_memory(graph, layer, input, values)
    if shape.stride > largest("CNA_CONV_CON3", "CONV_X_STRIDE"):
        _in_shorter_strides(graph, layer, input, values, output)
    else:
        _convolve(graph, "conv", layer, input, values, output)
    graph.add("OutputOperator", "output")
    return graph.finish()


def _check_limits(shape: Shape) -> None:
    """Those that no rewrite gets round."""
    for what, amount, register, field in (
        ("kernel height", shape.kernel_height, "CNA_WEIGHT_SIZE2", "WEIGHT_HEIGHT"),
        ("kernel width", shape.kernel_width, "CNA_WEIGHT_SIZE2", "WEIGHT_WIDTH"),
        ("dilation", shape.dilation, "CNA_CONV_CON3", "ATROUS_X_DILATION"),
    ):
        if amount > (most := largest(register, field)):
            raise BeyondHardwareError(
                f"a {what} of {amount} does not fit {register}.{field}, which holds at most {most}"
            )


def _convolve(graph: Graph, name: str, layer: Layer, input: Feature, values: Source, output: Feature) -> None:
    shape = layer.shape
    if shape.groups > 1 and not shape.depthwise:
        if shape.weight_channels % input.atom_channels == 0:
            channel_splits.by_groups(graph, layer, input, values, output)
            return
        name, layer = f"{name}#1", _ungrouped(layer, f"{name}#1_i1")
    if input.packed and not _reads_pixels(Convolution(layer.shape, input, output, layer.weights)):
        input = graph.relaid(input)
    if shape.depthwise:
        graph.convolve(name, layer, input, output)
    else:
        channel_splits.by_slices(graph, name, layer, input, values, output)


def _reads_pixels(conv: Convolution) -> bool:
    """Depthwise tasks need planes. So do strips of columns, which would start in the middle of a packed atom."""
    return not conv.depthwise and keeps_rows_whole(conv, conv.shape.out_channels)


def _ungrouped(layer: Layer, name: str) -> Layer:
    """Groups that are not whole atoms cannot be addressed apart, so each kernel gets zeros for the other groups."""
    groups, dense = layer.shape.groups, replace(layer.shape, groups=1)
    limits.check(4 * math.prod(dense.weight_shape), limits.TENSOR_BYTES, "the size in bytes of the ungrouped weights")

    def weights() -> Floats:
        blocks = layer.weights.values().reshape(groups, dense.out_channels // groups, -1)
        spread = np.zeros((groups, blocks.shape[1], groups, blocks.shape[2]), np.float32)
        spread[range(groups), :, range(groups)] = blocks
        return spread.reshape(dense.weight_shape)

    return Layer(dense, Constant(name, cache(weights)), layer.bias)


def _padded_in_memory(graph: Graph, layer: Layer, input: Feature, values: Source) -> tuple[Layer, Feature, Source]:
    """For more padding than the fields hold, the input is copied into the middle of a map that starts as zeros."""
    shape = layer.shape
    top, left, bottom, right = shape.pads
    shape = replace(shape, height=top + shape.height + bottom, width=left + shape.width + right, pads=(0, 0, 0, 0))
    padded = replace(graph.feature_like(input, "input_padded", shape.input_shape), starts_as_zeros=True)
    graph.add("Pad", "pad", Copy(graph.relaid(input), padded, shape.in_channels, corner=(top, left)))
    return layer._replace(shape=shape), padded, lambda: np.pad(values(), ((0, 0), (0, 0), (top, bottom), (left, right)))


def _in_shorter_strides(graph: Graph, layer: Layer, input: Feature, values: Source, output: Feature) -> None:
    """The stride is halved until it fits. Depthwise ones then select every fourth or second pixel of the result."""
    shape, most = layer.shape, largest("CNA_CONV_CON3", "CONV_X_STRIDE")
    left = 1 << ((shape.stride - 1) // most).bit_length()
    if shape.stride % left:
        raise BeyondHardwareError(
            f"a stride of {shape.stride} does not fit CNA_CONV_CON3.CONV_X_STRIDE, which holds at most {most}, "
            "and is not a stride that fits times a power of two"
        )
    layer = layer._replace(shape=_to_last_output(shape, shape.stride // left))
    pixels: Source = cache(partial(layer.apply, values))
    result, stem = graph.feature("input_conv", layer.shape.output_shape, pixels), "conv"
    _convolve(graph, "conv_split", layer, input, values, result)
    while left > 1:
        batch, channels, height, width = result.shape
        stride, stem = min(left, _SELECTING_STRIDE), f"{stem}_select"
        left //= stride
        selection = Shape(channels, height, width, channels, batch=batch, groups=channels, stride=stride)
        if left == 1:
            selection, name, selected = replace(selection, relu=shape.relu), stem, output
        else:
            name, pixels = f"{stem}_split", partial(_selected, pixels, stride)
            selected = graph.feature(f"{result.name}_conv", selection.output_shape, pixels)
        ones = Constant(f"{stem}_i1", partial(_ones, selection))
        graph.convolve(name, Layer(selection, ones, None), result, selected)
        result = selected


def _selected(pixels: Source, stride: int) -> Floats:
    return pixels()[:, :, ::stride, ::stride]


def _ones(shape: Shape) -> Floats:
    return np.ones(shape.weight_shape, np.float32)


def _to_last_output(shape: Shape, stride: int) -> Shape:
    """With that stride, no ReLU, and no more padding at the end than the shape's own last output needs."""
    top, left, _, _ = shape.pads
    bottom = (shape.out_height - 1) * shape.stride + shape.span_height - top - shape.height
    right = (shape.out_width - 1) * shape.stride + shape.span_width - left - shape.width
    return replace(shape, stride=stride, pads=(top, left, max(bottom, 0), max(right, 0)), relu=False)
