"""An ONNX model that can be cut into smaller ones."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import external_data_helper, helper, numpy_helper

from rkdiff.errors import RkdiffError
from rkdiff.network.graph import SourceGraph, SourceNode, unique_names
from rkdiff.util import limits
from rkdiff.workload.inputs import Array, Arrays, InputSpec

Shapes = Mapping[str, tuple[int, ...]]
Rewrite = Callable[[onnx.NodeProto, Array], Array]
"""Gives new values for a float constant that a node reads."""

_MEASURING = ("Shape", "Size")
"""Input sizes are fixed, so what these give is constant."""
_FIRST_IR_WITH_PLAIN_CONSTANTS = 4


def parse_onnx(data: bytes, folder: Path | None = None, shapes: Shapes | None = None) -> OnnxModel:
    """`folder` holds any external weights. `shapes` sets the sizes of inputs; a free batch size is otherwise 1."""
    try:
        proto = onnx.load_model_from_string(data)
        if folder:
            external_data_helper.load_external_data_for_model(proto, str(folder))
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise RkdiffError(f"the ONNX model cannot be read: {error}") from None
    return OnnxModel(proto, shapes or {})


class OnnxModel:
    """A node without a name is called after its first output, as the vendor's compiler calls it."""

    suffix = ".onnx"

    def __init__(self, proto: onnx.ModelProto, shapes: Shapes) -> None:
        self.proto = proto
        main = proto.graph
        self._constants = {constant.name: constant for constant in main.initializer}
        entries = [entry for entry in main.input if entry.name not in self._constants]
        if unknown := shapes.keys() - {entry.name for entry in entries} - {""}:
            raise RkdiffError(f"there is no input {min(unknown)!r}; there is {', '.join(e.name for e in entries)}")
        specs = tuple(_fixed(entry, shapes.get(entry.name, shapes.get(""))) for entry in entries)
        _check_names(main)
        names = unique_names(node.name or next(iter(node.output), node.op_type) for node in main.node)
        varying = {spec.name for spec in specs}
        self._makers = {name: index for index, node in enumerate(main.node) for name in node.output if name}
        self._indices: list[int] = []
        nodes = []
        for index, node in enumerate(main.node):
            node.name = names[index]
            if late := [name for name in _read_by(node) if self._makers.get(name, -1) >= index]:
                raise RkdiffError(f"the node {node.name!r} reads {late[0]!r} before it is made")
            inputs = tuple(name for name in _read_by(node) if name in varying)
            outputs = tuple(filter(None, node.output))
            if inputs and outputs and node.op_type not in _MEASURING:
                varying.update(outputs)
                self._indices.append(index)
                nodes.append(SourceNode(node.name, node.op_type, inputs, outputs))
        if not nodes:
            raise RkdiffError("the model has no node that reads its input")
        self.graph = SourceGraph(tuple(nodes), specs, tuple(entry.name for entry in main.output))

    def node_proto(self, node: int) -> onnx.NodeProto:
        proto: onnx.NodeProto = self.proto.graph.node[self._indices[node]]
        return proto

    def showing_everything(self) -> onnx.ModelProto:
        """The model with every tensor that `cut` may need as an output."""
        model = onnx.ModelProto()
        model.CopyFrom(self.proto)
        sizes = [name for node in model.graph.node if node.op_type in _MEASURING for name in node.output]
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (*self.graph.producers, *sizes))
        return model

    def cut(
        self, part: Collection[int], values: Arrays, outputs: Sequence[str] = (), rewrite: Rewrite | None = None
    ) -> bytes:
        """`values` holds every tensor of the model."""
        nodes, constants = self._closure(part, values)
        if rewrite:
            readers = {name: node for node in nodes for name in node.input}
            for name in readers.keys() & constants.keys():
                if constants[name].data_type == onnx.TensorProto.FLOAT:
                    changed = rewrite(readers[name], numpy_helper.to_array(constants[name]))
                    constants[name] = numpy_helper.from_array(np.asarray(changed, np.float32), name)
        inputs = [_described(name, values[name]) for name in self.graph.inputs_of(part)]
        results = [_described(name, values[name]) for name in outputs or self.graph.outputs_of(part) if name in values]
        main = helper.make_graph(nodes, "part", inputs, results, list(constants.values()))
        version = max(self.proto.ir_version, _FIRST_IR_WITH_PLAIN_CONSTANTS)
        model = helper.make_model(main, opset_imports=self.proto.opset_import, ir_version=version)
        model.functions.extend(self.proto.functions)
        return bytes(model.SerializeToString())

    def _closure(
        self, part: Collection[int], values: Arrays
    ) -> tuple[list[onnx.NodeProto], dict[str, onnx.TensorProto]]:
        """The part's nodes with those that make its constants, and the stored constants of all of them."""
        source = self.proto.graph.node
        chosen = {self._indices[node] for node in part}
        waiting = sorted(chosen)
        constants: dict[str, onnx.TensorProto] = {}
        while waiting:
            for name in _read_by(source[waiting.pop()]):
                maker = self._makers.get(name)
                if name in self._constants:
                    constants[name] = self._constants[name]
                elif maker is None or maker in chosen or name in self.graph.producers:
                    continue
                elif source[maker].op_type in _MEASURING:
                    constants[name] = numpy_helper.from_array(values[name], name)
                else:
                    chosen.add(maker)
                    waiting.append(maker)
        return [source[index] for index in sorted(chosen)], constants


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    """The bodies of If and Loop read tensors of the outer graph without listing them."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)


def _check_names(main: onnx.GraphProto) -> None:
    # Protobuf hands over bytes where a string is not UTF-8.
    names = [name for node in main.node for name in (node.name, node.op_type, *node.input, *node.output)]
    if not all(isinstance(name, str) for name in (*names, *(entry.name for entry in (*main.input, *main.output)))):
        raise RkdiffError("the ONNX model is damaged: a name is not text")


def _fixed(entry: onnx.ValueInfoProto, given: tuple[int, ...] | None) -> InputSpec:
    """Write the input's sizes into the model: the compiler takes no free ones."""
    kind = entry.type.tensor_type
    try:
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
    except KeyError:
        dtype = np.dtype(object)
    if dtype.kind not in "biuf":
        raise RkdiffError(f"the input {entry.name!r} is not a tensor of plain numbers")
    stated = [max(side.dim_value, 0) for side in kind.shape.dim]
    if given is None and (0 in stated[1:] or not kind.HasField("shape")):
        sides = ",".join(str(side or "N") for side in stated) or "N,N"
        raise RkdiffError(f"the input {entry.name!r} has free sizes: set them with --shape {entry.name}={sides}")
    shape = given or tuple(side or 1 for side in stated)
    if stated and (len(stated) != len(shape) or any(a and a != b for a, b in zip(stated, shape, strict=True))):
        raise RkdiffError(f"the input {entry.name!r} is {tuple(side or 'free' for side in stated)}, not {shape}")
    limits.check(np.prod(shape, dtype=object) * dtype.itemsize, limits.TENSOR_BYTES, f"the size of {entry.name!r}")
    entry.type.CopyFrom(helper.make_tensor_type_proto(kind.elem_type, shape))
    return InputSpec(entry.name, shape, dtype.name)


def _described(name: str, value: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
