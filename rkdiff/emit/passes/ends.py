"""The inputs and outputs of a graph, in layouts that a trace's tensors can describe to the host."""

from __future__ import annotations

from dataclasses import replace
from math import isqrt

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.clearing import RowClearing
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.work import CompiledOp
from rkdiff.emit.passes import host
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.operands import arranged
from rkdiff.emit.passes.placement import AxisOrder, TensorPlacement
from rkdiff.util.integers import ceil_div
from rkdiff.workload.model import Sizes

_READ_CHANNELS_FIRST = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")


def add_input(graph: GraphBuilder, name: str) -> None:
    """NCHW in planes or as packed pixels. Rows of tokens, and tensors that no map can hold, are row major."""
    workload, shape = graph.workload, graph.workload.shapes[graph.unique(name)]
    readers = {node.kind for node in workload.operations if name in node.inputs}
    rows = len(shape) != 4 and _in_whole_atoms(graph, shape) and readers.isdisjoint(_READ_CHANNELS_FIRST)
    work = []
    if "float" not in workload.type_of(name) or not (rows or host.can_be_planar(shape)):
        host.plain_tensor(graph, name, shape)
    else:
        arrangement = _row_major(shape) if rows else AxisOrder.usual(len(shape))
        scale = graph.quantiser.of_tensor(name) if workload.dtype.is_integer else None
        packed = len(shape) == 4 and shape[1] in graph.chip.pixel_channels
        packed = packed and workload.dtype.size(shape[1]) < graph.chip.atom_bytes
        made = FeatureMap(name, arrangement.dimensions(shape), graph.chip, workload.dtype, "input", packed, scale)
        graph.placements[name] = TensorPlacement.of(graph.declare(made), shape, arrangement)
        if len(shape) != 4:
            host.describe_as(graph, made, shape, plain=rows)
        if scale and packed and made.row_pitch > shape[3] and graph.chip.line_stride_in_pixels:
            work.append(RowClearing(made))
    constants = tuple(buffer.name for piece in work for buffer, _ in piece.constants(with_data=False))
    graph.append(CompiledOp(f"InputOperator:{name}", "InputOperator", constants, (name,), work))
    if rows and name in graph.placements and any(node.kind != "Dense" for node in workload.operations):
        # Only a dense layer can take many one-pixel images in one task.
        along = AxisOrder.along(len(shape), len(shape) - 1)
        graph.placements[name] = TensorPlacement.of(arranged(graph, graph.placements[name], along), shape, along)


def add_output(graph: GraphBuilder, name: str) -> None:
    source = graph.placements.get(name)
    if name not in graph.tensors and source and source.map.name != name:
        _copy_out(graph, name, source)
    graph.append(CompiledOp(f"OutputOperator:{name}", "OutputOperator", (name,), ()))


def _copy_out(graph: GraphBuilder, name: str, source: TensorPlacement) -> None:
    """From a map that has another name, and mostly another shape."""
    shape, usual = source.shape, AxisOrder.usual(len(source.shape))
    vector = source.map.is_one_pixel and len(source.factors) == 1
    rows = _in_whole_atoms(graph, shape) and (vector or not source.has(usual))
    if not (rows or (host.can_be_planar(shape) and not vector)):
        readable = source.map.name if vector else host.in_logical_order(graph, source, name)
        host.reshaped(graph, readable, host.plain_tensor(graph, graph.unique(name), shape))
        return
    arrangement = _row_major(shape) if rows else usual
    made = FeatureMap(graph.unique(name), arrangement.dimensions(shape), graph.chip, source.map.dtype, "output")
    made = graph.declare(replace(made, quantisation=source.map.quantisation))
    host.describe_as(graph, made, shape, plain=rows)
    if vector:
        cube = _compact_cube(source.map)
        graph.add(
            "Reshape", f"{source.map.name}_tp_rs", Copy(replace(source.map, shape=cube), replace(made, shape=cube))
        )
    else:
        from rkdiff.emit.passes.rearrange import rearrange

        rearrange(graph, source, TensorPlacement.of(made, shape, arrangement))


def _in_whole_atoms(graph: GraphBuilder, shape: Sizes) -> bool:
    return bool(shape) and shape[-1] % graph.chip.atom_channels(graph.workload.dtype) == 0


def _row_major(shape: Sizes) -> AxisOrder:
    """Each row is a one-pixel image, whose planes are one atom apart."""
    return AxisOrder(tuple(range(len(shape) - 1)), (len(shape) - 1,), ())


def _compact_cube(vector: FeatureMap) -> tuple[int, int, int, int]:
    """The atoms of a vector as aligned planes, with planes, rows and columns as even as their divisors allow."""
    alignment = vector.chip.plane_alignment
    units = ceil_div(vector.planes, alignment)
    pixels = _divisor_near_root(units) * alignment
    height = _divisor_near_root(pixels)
    return 1, units * alignment // pixels * vector.atom_channels, height, pixels // height


def _divisor_near_root(number: int) -> int:
    return max(divisor for divisor in range(1, isqrt(number) + 1) if number % divisor == 0)
