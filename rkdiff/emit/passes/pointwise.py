"""Activations, and element-wise ops with their broadcasts."""

from __future__ import annotations

from math import prod

import numpy as np

from rkdiff.emit.activation import Activation
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.affine import Affine
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.elementwise import Elementwise
from rkdiff.emit.ops.lookup import with_tables
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.operands import arranged_values, map_of, placement_of
from rkdiff.emit.passes.placement import AxisOrder
from rkdiff.emit.passes.slicing import expanded
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.workload.model import Constant, Operation, Sizes


def lower_activation(graph: GraphBuilder, operation: Operation) -> None:
    activation, source = operation.attributes["activation"], placement_of(graph, operation.inputs[0])
    arrangement = source.arrangement_along(1) if activation.slope_buffer else source.nearest_arrangement()
    input = graph.relaid(map_of(graph, operation.inputs[0], arrangement))
    fallback = input.quantisation if activation.table is None else None
    activate(graph, activation, input, graph.result(operation.outputs[0], arrangement, fallback=fallback))


def activate(graph: GraphBuilder, activation: Activation, input: FeatureMap, output: FeatureMap) -> None:
    own = graph.own_slopes(activation)
    work = with_tables(own, output, lambda to: Copy(input, to, activation=own), padded=True)
    graph.add(activation.type, activation.name, *work)


def lower_elementwise(graph: GraphBuilder, operation: Operation) -> None:
    """The result has the arrangement of its first operand of full size."""
    workload, kind, result = graph.workload, operation.kind, operation.outputs[0]
    (first, second), shape = operation.inputs, workload.shapes[result]
    if "float" not in workload.type_of(result) or (kind == "Div" and workload.dtype.is_integer):
        raise BeyondHardwareError("the NPU does not do that on integers")
    full = [name for name in (first, second) if name not in workload.constants and workload.shapes[name] == shape]
    if kind in ("Add", "Mul") and full:
        first, second = (first, second) if full[0] == first else (second, first)
    arrangement = placement_of(graph, full[0]).nearest_arrangement() if full else AxisOrder.usual(len(shape))
    input, relu = _operand(graph, first, shape, arrangement), "activation" in operation.attributes
    narrowest = _narrowest(workload.shapes[second], shape, arrangement)
    one_pixel = prod(narrowest) == arrangement.dimensions(narrowest)[1]
    if second in workload.constants and one_pixel and kind in ("Add", "Mul"):
        values = workload.constants[second].values()
        values = values if values.size == 1 else arranged_values(np.broadcast_to(values, narrowest), arrangement)
        constant = graph.own_copy(Constant.of(second, values))
        gain, offset = (constant, None) if kind == "Mul" else (None, constant)
        output = graph.result(result, arrangement)
        graph.add(kind + "Relu" * relu, operation.name, Affine(input, output, gain, offset, relu))
        return
    operand = _operand(graph, second, narrowest, arrangement)
    work = Elementwise(kind, input, operand, graph.result(result, arrangement), relu)
    graph.add(kind + "Relu" * relu, operation.name, work)


def lower_batch_norm(graph: GraphBuilder, operation: Operation) -> None:
    name, relu = operation.inputs[0], "activation" in operation.attributes
    arrangement = placement_of(graph, name).arrangement_along(1)
    input = graph.relaid(map_of(graph, name, arrangement))
    gain, offset = (graph.own_copy(graph.workload.constants[constant]) for constant in operation.inputs[1:])
    work = Affine(input, graph.result(operation.outputs[0], arrangement), gain, offset, relu)
    graph.add("BatchNormalization" + "Relu" * relu, operation.name, work)


def _narrowest(have: Sizes, shape: Sizes, arrangement: AxisOrder) -> Sizes:
    """The hardware itself repeats an operand that has one pixel, or one image. Any other must be expanded."""
    have, sizes = (1,) * (len(shape) - len(have)) + have, list(shape)
    for axes in arrangement.images, arrangement.pixels:
        if prod(have[axis] for axis in axes) == 1:
            for axis in axes:
                sizes[axis] = 1
    return tuple(sizes)


def _operand(graph: GraphBuilder, name: str, shape: Sizes, arrangement: AxisOrder) -> FeatureMap:
    workload = graph.workload
    if name in workload.constants:
        values = arranged_values(np.broadcast_to(workload.constants[name].values(), shape), arrangement)
        return graph.constant_map(name, values, workload.dtype)
    if workload.shapes[name] == shape:
        return graph.relaid(map_of(graph, name, arrangement))
    return expanded(graph, name, shape, arrangement)
