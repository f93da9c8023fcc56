"""The ops of a transformer that have no weights: MatMul of two feature maps, Softmax and LayerNorm.

Each becomes several fp16 ops. A sum over the channels is a convolution with one kernel, and a convolution with one
input channel copies that sum back to all channels.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rkdiff.emit.activation import Activation
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.convert import Dequantising, Quantising
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.elementwise import Elementwise
from rkdiff.emit.ops.largest_channel import LargestChannel
from rkdiff.emit.passes.builder import ConvLayer, GraphBuilder, filled
from rkdiff.emit.passes.operands import arranged, map_of, placement_of
from rkdiff.emit.passes.placement import AxisOrder
from rkdiff.emit.passes.pointwise import activate
from rkdiff.emit.passes.rearrange import multiply_maps
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.emit.tables import ROOT_OF_EXP
from rkdiff.hardware.dtype import FLOAT16
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Operation, Sizes

_MAXIMA_A_ROW = 1024
_LARGEST_RATIO = 128
"""Of a deviation to its pixel's divisor. Its square must stay within fp16."""
_SMALLEST_DIVISOR = 2.0**-13
_ROOT_ERROR = 1e-4


def lower_matmul(graph: GraphBuilder, operation: Operation) -> None:
    """The second operand's columns become the kernels of a convolution over the first one's rows."""
    workload, (first, second), result = graph.workload, operation.inputs, operation.outputs[0]
    shape, rank = workload.shapes[result], len(workload.shapes[result])
    left, right = ((1,) * (rank - len(workload.shapes[name])) + workload.shapes[name] for name in (first, second))
    if min(len(workload.shapes[name]) for name in (first, second)) < 2:
        raise BeyondHardwareError("an operand is a vector")
    if any(sizes[:-2] != shape[:-2] and math.prod(sizes[:-2]) > 1 for sizes in (left, right)):
        raise BeyondHardwareError("an operand is repeated along only some of the batch axes")
    batch = tuple(range(rank - 2))
    by_rows, by_columns = AxisOrder(batch, (rank - 1,), (rank - 2,)), AxisOrder(batch, (rank - 2,), (rank - 1,))
    input, kernels = _factor(graph, first, left, by_rows), _factor(graph, second, right, by_columns)
    if kernels.shape[1] % kernels.atom_channels:
        # The padding channels of both operands may hold anything. A copy writes them as zeros.
        source, kernels = kernels, graph.feature_like(kernels, f"{kernels.name}_cleared")
        graph.add("Reshape", kernels.name, Copy(source, kernels))
    output = graph.result(result, by_rows, suffix="_mm")
    if input.shape[0] < output.shape[0]:
        input = input.view((output.shape[0], *input.shape[1:]), 0, input.strides._replace(image=0))
    product = _result_in_halves(graph, output)
    multiply_maps(graph, "MatMul", input, kernels, product)
    _finish(graph, product, output)


def _factor(graph: GraphBuilder, name: str, shape: Sizes, wanted: AxisOrder) -> FeatureMap:
    placement = placement_of(graph, name, wanted if graph.workload.shapes[name] == shape else None)
    return _in_halves(graph, graph.relaid(arranged(graph, placement.reshaped(shape), wanted)))


def lower_softmax(graph: GraphBuilder, operation: Operation) -> None:
    name = operation.name
    input, output = _along_axis(graph, operation)
    images, channels, _, _ = input.shape
    width = min(round_up(input.pixels, input.atom_channels), _MAXIMA_A_ROW)
    maxima = graph.feature_like(input, f"{name}_max", (images, 1, ceil_div(input.pixels, width), width))
    maxima = graph.declare(replace(maxima, packed=True))
    graph.add("ReduceMax", maxima.name, LargestChannel(input, maxima))
    spread = _weighted(graph, f"{name}_maxima", maxima, channels, 1)
    spread = spread.view(input.shape, 0, spread.strides._replace(row=input.shape[3]))
    shifted, roots = (
        _combined(graph, "Sub", f"{name}_shifted", input, spread),
        graph.feature_like(input, f"{name}_roots"),
    )
    activate(graph, Activation(ROOT_OF_EXP.name, roots.name, table=ROOT_OF_EXP), shifted, roots)
    powers = _combined(graph, "Mul", f"{name}_powers", roots, roots)
    sums = _weighted(graph, f"{name}_sums", _weighted(graph, f"{name}_sum", powers, 1, 1), channels, 1)
    result = _result_in_halves(graph, output)
    graph.add("Div", name, Elementwise("Div", powers, sums, result))
    _finish(graph, result, output)


def lower_layer_norm(graph: GraphBuilder, operation: Operation) -> None:
    """Squares of large features would pass fp16's range, so each pixel is first divided by its mean deviation."""
    workload, name = graph.workload, operation.name
    epsilon, (gain, bias) = operation.attributes["epsilon"], (*operation.inputs[1:], "")[:2]
    input, output = _along_axis(graph, operation)
    channels = input.shape[1]
    margin = max(channels / 2 / _LARGEST_RATIO, 1)
    means = _weighted(graph, f"{name}_means", _weighted(graph, f"{name}_mean", input, 1, 1 / channels), channels, 1)
    deviations, sizes = (
        _combined(graph, "Sub", f"{name}_centred", input, means),
        graph.feature_like(input, f"{name}_abs"),
    )
    activate(graph, Activation("LeakyRelu", sizes.name, slopes=filled("", (1,), -1)), deviations, sizes)
    floor = max(math.sqrt(epsilon), _SMALLEST_DIVISOR)
    divisor = _weighted(graph, f"{name}_divisor", sizes, 1, margin / channels, bias=margin * floor)
    ratios = _combined(
        graph, "Div", f"{name}_ratios", deviations, _weighted(graph, f"{name}_divisors", divisor, channels, 1)
    )
    # Half of (variance + epsilon) * (margin / divisor)^2, which lies between 1/4 and channels/8.
    small = _combined(
        graph,
        "Div",
        f"{name}_small",
        _pixels(graph, f"{name}_epsilon", divisor, margin * math.sqrt(epsilon / 2)),
        divisor,
    )
    squares = _combined(graph, "Mul", f"{name}_squares", ratios, ratios)
    tail = _combined(graph, "Mul", f"{name}_tail", small, small)
    half = _weighted(graph, f"{name}_variance", squares, 1, margin**2 / channels / 2, addend=tail)
    roots = _weighted(
        graph, f"{name}_roots", _root_of_twice(graph, name, half, 0.5, max(channels / 4, 2)), channels, 1 / margin
    )
    normal = _combined(graph, "Div", f"{name}_normal", ratios, roots)
    affine = ConvGeometry(channels, *normal.shape[2:], channels, batch=normal.shape[0], groups=channels)
    layer = ConvLayer(affine, workload.constants[gain].reshaped(affine.weight_shape), workload.constants.get(bias))
    result = _result_in_halves(graph, output)
    graph.convolve(name, layer, normal, result)
    _finish(graph, result, output)


def _root_of_twice(graph: GraphBuilder, name: str, half: FeatureMap, low: float, high: float) -> FeatureMap:
    """Heron's method, y = y/2 + (v/2)/y, with as many steps as the ends of v's range need."""
    root, ratio = _pixels(graph, f"{name}_guess", half, (low * high) ** 0.25), (high / low) ** 0.25
    while ratio > 1 + _ROOT_ERROR:
        quotient = _combined(graph, "Div", f"{name}_quotient", half, root)
        root, ratio = _weighted(graph, f"{name}_root", root, 1, 0.5, addend=quotient), (ratio + 1 / ratio) / 2
    return root


def _along_axis(graph: GraphBuilder, operation: Operation) -> tuple[FeatureMap, FeatureMap]:
    """The input in fp16 and the output, with the op's axis in the channels."""
    name, rank = operation.inputs[0], len(graph.workload.shapes[operation.inputs[0]])
    axis = operation.attributes.get("axis", -1) % rank
    arrangement = placement_of(graph, name, AxisOrder.along(rank, axis)).arrangement_along(axis)
    input = _in_halves(graph, graph.relaid(map_of(graph, name, arrangement)))
    return input, graph.result(operation.outputs[0], arrangement)


def _in_halves(graph: GraphBuilder, map: FeatureMap) -> FeatureMap:
    converted = _result_in_halves(graph, map)
    _finish(graph, map, converted)
    return converted


def _result_in_halves(graph: GraphBuilder, map: FeatureMap) -> FeatureMap:
    if map.dtype is FLOAT16:
        return map
    return graph.declare(FeatureMap(graph.helper_name(f"{map.name}_fp16"), map.shape, graph.chip, FLOAT16))


def _finish(graph: GraphBuilder, source: FeatureMap, target: FeatureMap) -> None:
    """Converts between int8 and fp16, if the two maps are not one."""
    if source is not target:
        graph.add("exDataConvert", target.name, (Dequantising if source.quantisation else Quantising)(source, target))


def _pixels(graph: GraphBuilder, name: str, like: FeatureMap, value: float) -> FeatureMap:
    return graph.constant_map(name, np.full(like.shape, value, np.float32), FLOAT16)


def _combined(graph: GraphBuilder, operator: str, name: str, input: FeatureMap, operand: FeatureMap) -> FeatureMap:
    output = graph.feature_like(input, name)
    graph.add(operator, output.name, Elementwise(operator, input, operand, output))
    return output


def _weighted(
    graph: GraphBuilder,
    name: str,
    input: FeatureMap,
    kernels: int,
    weight: float,
    bias: float = 0,
    addend: FeatureMap | None = None,
) -> FeatureMap:
    """A 1x1 convolution whose weights are all the same."""
    batch, channels, height, width = input.shape
    shape = ConvGeometry(channels, height, width, kernels, batch=batch)
    output = graph.feature_like(input, name, shape.output_shape)
    layer = ConvLayer(
        shape,
        filled(f"{output.name}_i1", shape.weight_shape, weight),
        filled(f"{output.name}_i2", (kernels,), bias) if bias or addend else None,
    )
    graph.convolve(output.name, layer, input, output, addend)
    return output
