"""A .tflite model that can be cut into smaller ones."""

from __future__ import annotations

import copy
import struct
from collections.abc import Collection
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from rkdiff.capture.flatbuffer import DamagedError
from rkdiff.capture.tflite import TfliteTensor, read_tflite
from rkdiff.errors import RkdiffError
from rkdiff.network.graph import SourceGraph, SourceNode, unique_names
from rkdiff.util import limits
from rkdiff.workload.input_spec import Array, Arrays, InputSpec

_LEFT_OUT = -1


class LitertModel:
    """Ops have no names in a .tflite, so a node is called after its first output."""

    suffix = ".tflite"

    def __init__(self, data: bytes) -> None:
        self.data = data
        main = read_tflite(data).subgraphs[0]
        self._names = unique_names(tensor.name or f"tensor{index}" for index, tensor in enumerate(main.tensors))
        self.tensors: dict[str, TfliteTensor] = dict(zip(self._names, main.tensors, strict=True))
        self._indices = {name: index for index, name in enumerate(self._names)}
        # Ops that read only constants, such as DEQUANTIZE of fp16 weights, go with whichever op needs them.
        self._constant_makers: dict[int, int] = {}
        self._operators: list[int] = []
        varying, nodes = set(main.inputs), []
        for index, op in enumerate(main.ops):
            inputs = tuple(self._names[tensor] for tensor in op.inputs if tensor in varying)
            outputs = tuple(self._names[tensor] for tensor in op.outputs if tensor != _LEFT_OUT)
            if inputs and outputs:
                varying.update(tensor for tensor in op.outputs if tensor != _LEFT_OUT)
                self._operators.append(index)
                nodes.append(SourceNode(outputs[0], op.type, inputs, outputs))
            else:
                self._constant_makers.update(dict.fromkeys(op.outputs, index))
        if not nodes:
            raise RkdiffError("the model has no op that reads its input")
        for tensor in varying:
            size = abs(np.prod(main.tensors[tensor].shape, dtype=object))
            limits.check(size, limits.TENSOR_BYTES, f"the number of values in {self._names[tensor]!r}")
        self.custom_types = sorted({op.type for op in main.ops if op.custom})
        outputs = tuple(self._names[tensor] for tensor in main.outputs)
        self.graph = SourceGraph(
            tuple(nodes), tuple(self._spec(self._names[tensor]) for tensor in main.inputs), outputs
        )
        self._source = _unpack(data)

    def scale(self, name: str) -> float | None:
        """The step of a quantised tensor. Plain integers count in ones; floats have none."""
        tensor = self.tensors[name]
        if "float" in tensor.dtype:
            return None
        return tensor.scales[0] if tensor.scales and 0 < tensor.scales[0] < np.inf else 1.0

    def real(self, name: str, stored: Array) -> Array:
        """The numbers that a tensor's stored values stand for."""
        scale, zero_points = self.scale(name), self.tensors[name].zero_points
        values = stored.astype(np.float64)
        return values if scale is None else (values - (zero_points[0] if zero_points else 0)) * scale

    def axis_of(self, node: int) -> int:
        """Of a CONCATENATION."""
        return int(getattr(self._source.subgraphs[0].operators[self._operators[node]].builtinOptions, "axis", 0))

    def cut(self, part: Collection[int], values: Arrays, outputs: Collection[str] = ()) -> bytes:
        """The part's inputs and outputs are those of `graph.inputs_of` and `graph.outputs_of`, in that order."""
        source = self._source.subgraphs[0]
        inputs = self.graph.inputs_of(part)
        main = copy.copy(source)
        main.operators = [copy.copy(source.operators[index]) for index in self._with_constant_makers(part)]
        main.inputs = [self._indices[name] for name in inputs]
        main.outputs = [self._indices[name] for name in outputs or self.graph.outputs_of(part)]
        lists = [(main, "inputs"), (main, "outputs")]
        lists += [(op, kind) for op in main.operators for kind in ("inputs", "outputs", "intermediates")]
        lists = [(owner, kind) for owner, kind in lists if getattr(owner, kind) is not None]
        # Delegates survey every tensor of a graph, so those that the part does not use must go.
        used = sorted({int(index) for owner, kind in lists for index in getattr(owner, kind)} - {_LEFT_OUT})
        if used and not 0 <= used[0] <= used[-1] < len(source.tensors):
            raise DamagedError("it names a tensor that it does not hold")
        renumbered = {_LEFT_OUT: _LEFT_OUT, **{old: new for new, old in enumerate(used)}}
        for owner, kind in lists:
            setattr(owner, kind, [renumbered[index] for index in getattr(owner, kind)])
        main.tensors = [copy.copy(source.tensors[index]) for index in used]
        for index, tensor in zip(used, main.tensors, strict=True):
            tensor.name = self._names[index]
            if tensor.name in inputs:
                tensor.shape, tensor.shapeSignature = list(values[tensor.name].shape), None
        return self._packed(main)

    def _with_constant_makers(self, part: Collection[int]) -> list[int]:
        chosen: set[int] = set()
        waiting = [self._operators[node] for node in part]
        while waiting:
            index = waiting.pop()
            if index not in chosen:
                chosen.add(index)
                inputs = self._source.subgraphs[0].operators[index].inputs
                read = () if inputs is None else inputs
                waiting += [self._constant_makers[tensor] for tensor in read if tensor in self._constant_makers]
        return sorted(chosen)

    def _packed(self, main: Any) -> bytes:
        model = schema.ModelT()
        model.version, model.description = self._source.version, self._source.description
        model.subgraphs = [main]
        if any(_calls_a_subgraph(operator) for operator in main.operators):
            model.subgraphs += copy.deepcopy(self._source.subgraphs[1:])
        model.buffers, model.operatorCodes = [schema.BufferT()], []
        buffers: dict[int, int] = {}
        codes: dict[int, int] = {}
        for graph in model.subgraphs:
            for tensor in graph.tensors or ():
                if self._source.buffers:
                    tensor.buffer = _adopted(tensor.buffer, buffers, self._source.buffers, model.buffers)
            for op in graph.operators or ():
                op.opcodeIndex = _adopted(op.opcodeIndex, codes, self._source.operatorCodes, model.operatorCodes)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _spec(self, name: str) -> InputSpec:
        tensor = self.tensors[name]
        if not tensor.dtype.endswith(("8", "16", "32", "64", "bool")) or tensor.dtype.startswith(("complex", "bfloat")):
            raise RkdiffError(f"the input {name!r} is of type {tensor.dtype}, which cannot be fed")
        if any(side < 0 for side in tensor.shape):
            raise DamagedError(f"the input {name!r} has the shape {tensor.shape}")
        scale = (self.scale(name) or 0.0) if tensor.scales else 0.0
        return InputSpec(name, tensor.shape, tensor.dtype, True, scale, next(iter(tensor.zero_points), 0))


def _unpack(data: bytes) -> Any:
    try:
        model = schema.ModelT.InitFromPackedBuf(data, 0)
    except (struct.error, TypeError, ValueError, IndexError, OverflowError):
        raise DamagedError from None
    for buffer in model.buffers or ():
        if buffer.offset > 1:
            buffer.data, buffer.offset, buffer.size = np.frombuffer(data, np.uint8, buffer.size, buffer.offset), 0, 0
    return model


def _calls_a_subgraph(operator: Any) -> bool:
    options = (operator.builtinOptions, getattr(operator, "builtinOptions2", None))
    return any("subgraph" in field.lower() for each in options if each for field in vars(each))


def _adopted(index: int, places: dict[int, int], source: list[Any], target: list[Any]) -> int:
    """The place in `target` of an item of `source`, which is added on first use."""
    if index not in places:
        places[index] = len(target)
        target.append(source[index])
    return places[index]
