"""Ops that run on the host, which reads and writes tensors in their logical shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import CompiledOp, plain_constant
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.placement import AxisOrder, Factor, TensorPlacement
from rkdiff.trace import Tensor
from rkdiff.workload.model import Operation, Sizes

_PLANAR_RANKS = range(2, 5)


def run_on_host(graph: GraphBuilder, operation: Operation, reason: str) -> None:
    inputs = [name and readable(graph, name) for name in operation.inputs]
    for name in filter(None, operation.outputs):
        plain_tensor(graph, graph.unique(name), graph.workload.shapes[name])
    _add(graph, operation.kind, operation.name, inputs, operation.outputs, operation.attributes)
    graph.notes.append(f"The {operation.kind} {operation.name!r} runs on the host: {reason}.")


def plain_tensor(graph: GraphBuilder, name: str, shape: Sizes) -> str:
    """Row major, in a buffer of its own, in the source graph's type."""
    workload = graph.workload
    role = "input" if name in workload.inputs else "output" if name in workload.outputs else "intermediate"
    graph.tensors[name] = Tensor(name, role, workload.type_of(name), shape, name, layout="plain", native_shape=shape)
    return name


def readable(graph: GraphBuilder, name: str) -> str:
    """The name of a described tensor that has the logical shape and the values of one of the source graph."""
    if name in graph.workload.constants:
        stored = graph.helper_name(name)
        graph.constants[stored] = plain_constant(stored, graph.workload.constants[name].values())
        return stored
    if name in graph.tensors:
        return name
    return in_logical_order(graph, graph.placements[name], name)


def in_logical_order(graph: GraphBuilder, placement: TensorPlacement, stem: str) -> str:
    source, shape = graph.maps[placement.map.name], placement.shape
    described = graph.tensors[source.name].shape if source.name in graph.tensors else source.shape
    if placement.has(AxisOrder.usual(len(shape))) and described == shape:
        return source.name
    order = _memory_order(placement.factors)
    name = _transposed(graph, source.name, [placement.factors[i].size for i in order], np.argsort(order).tolist(), stem)
    return reshaped(graph, name, plain_tensor(graph, graph.helper_name(f"{stem}_plain"), shape))


def into_map(graph: GraphBuilder, name: str, factors: Sequence[Factor], target: FeatureMap) -> None:
    """Writes a tensor that is in logical order into a map in which it has these factors."""
    sizes = [factor.size for factor in factors]
    reshaped(graph, _transposed(graph, name, sizes, _memory_order(factors), target.name), target.name)


def reshaped(graph: GraphBuilder, source: str, target: str) -> str:
    _add(graph, "Reshape", target, [source], [target], {})
    return target


def describe_as(graph: GraphBuilder, map: FeatureMap, shape: Sizes, plain: bool) -> None:
    """Lets the host see a map in a logical shape: as rows of whole atoms if it is plain, else as NCHW."""
    tensor = replace(map.tensor(), shape=shape)
    graph.tensors[map.name] = replace(tensor, layout="plain", native_shape=shape, plane_stride=0) if plain else tensor


def can_be_planar(shape: Sizes) -> bool:
    return len(shape) in _PLANAR_RANKS


def _memory_order(factors: Sequence[Factor]) -> list[int]:
    """The factors in the order in which a map's own NCHW shape has them."""
    return sorted(range(len(factors)), key=lambda index: (factors[index].place, -factors[index].step))


def _transposed(graph: GraphBuilder, name: str, sizes: list[int], order: list[int], stem: str) -> str:
    if order == sorted(order):
        return name
    cut = reshaped(graph, name, plain_tensor(graph, graph.helper_name(f"{stem}_cut"), tuple(sizes)))
    result = plain_tensor(graph, graph.helper_name(f"{stem}_tp"), tuple(sizes[index] for index in order))
    _add(graph, "Transpose", result, [cut], [result], {"perm": order})
    return result


def _add(
    graph: GraphBuilder, kind: str, name: str, inputs: Sequence[str], outputs: Sequence[str], given: Mapping[str, Any]
) -> None:
    attributes = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in given.items()}
    graph.append(CompiledOp(f"{kind}:{name}", kind, tuple(inputs), tuple(outputs), (), attributes))
