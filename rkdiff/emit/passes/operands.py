"""The maps of an op's operands, in the arrangement that it needs."""

from __future__ import annotations

import numpy as np

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.passes import host
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.placement import AxisOrder, TensorPlacement
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.workload.operands import Floats


def placement_of(graph: GraphBuilder, name: str, wanted: AxisOrder | None = None) -> TensorPlacement:
    """Of a tensor of the source graph. A constant, or a result of the host, is first put in a map."""
    if name not in graph.placements:
        workload = graph.workload
        if "float" not in workload.type_of(name):
            raise BeyondHardwareError(f"{name!r} is {workload.type_of(name)}")
        shape = workload.shapes[name]
        wanted = wanted or AxisOrder.usual(len(shape))
        scale = graph.quantiser.of_tensor(name) if workload.dtype.is_integer and name in graph.tensors else None
        made = FeatureMap(name, wanted.dimensions(shape), graph.chip, workload.dtype, quantisation=scale)
        if name in workload.constants:
            values = arranged_values(workload.constants[name].values(), wanted)
            return TensorPlacement.of(graph.constant_map(name, values, workload.dtype), shape, wanted)
        graph.placements[name] = TensorPlacement.of(graph.feature_like(made, f"{name}_npu"), shape, wanted)
        host.into_map(graph, name, graph.placements[name].factors, graph.placements[name].map)
    return graph.placements[name]


def arranged_values(values: Floats, arrangement: AxisOrder) -> Floats:
    order = [axis for axes in arrangement for axis in axes]
    return np.asarray(values, np.float32).transpose(order).reshape(arrangement.dimensions(values.shape))


def map_of(graph: GraphBuilder, name: str, wanted: AxisOrder) -> FeatureMap:
    return arranged(graph, placement_of(graph, name, wanted), wanted)


def arranged(graph: GraphBuilder, placement: TensorPlacement, wanted: AxisOrder) -> FeatureMap:
    dimensions = wanted.dimensions(placement.shape)
    if placement.has(wanted):
        return placement.map if placement.map.shape == dimensions else _in_planes(graph, placement.map, dimensions[2:])
    from rkdiff.emit.passes.rearrange import rearrange

    target = graph.feature_like(placement.map, f"{placement.map.name}_tp", dimensions)
    rearrange(graph, placement, TensorPlacement.of(target, placement.shape, wanted))
    return target


def _in_planes(graph: GraphBuilder, map: FeatureMap, rows: tuple[int, int]) -> FeatureMap:
    return (graph.relaid(map) if map.packed else map).with_rows(*rows)
