"""An ONNX model that can be cut into smaller ones."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.source_model import Shapes, open_model, read_by
from rkdiff.errors import RkdiffError
from rkdiff.network.graph import SourceGraph, SourceNode, unique_names
from rkdiff.workload.input_spec import Array, Arrays, InputSpec

Rewrite = Callable[[onnx.NodeProto, Array], Array]
"""Gives new values for a float constant that a node reads."""

_MEASURING = ("Shape", "Size")
"""Input sizes are fixed, so what these give is constant."""
_FIRST_IR_WITH_PLAIN_CONSTANTS = 4


def parse_onnx(data: bytes, folder: Path | None = None, shapes: Shapes | None = None) -> OnnxModel:
    """`folder` holds any external weights. `shapes` sets the sizes of inputs; a free batch size is otherwise 1."""
    source = open_model(data, folder, ModelOptions(shapes=shapes or {}))
    return OnnxModel(source.proto, source.specs)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {attribute.name: plain(helper.get_attribute_value(attribute)) for attribute in node.attribute}


class OnnxModel:
    """A node without a name is called after its first output, as the vendor's compiler calls it."""

    suffix = ".onnx"

    def __init__(self, proto: onnx.ModelProto, specs: tuple[InputSpec, ...]) -> None:
        self.proto = proto
        main = proto.graph
        self._constants = {constant.name: constant for constant in main.initializer}
        # Paddle's exporter keeps weights in Constant nodes.
        self._constant_nodes = {
            node.output[0]: node.attribute[0].t
            for node in main.node
            if node.op_type == "Constant" and node.output and node.attribute and node.attribute[0].HasField("t")
        }
        names = unique_names(node.name or next(iter(node.output), node.op_type) for node in main.node)
        varying = {spec.name for spec in specs}
        self._makers = {name: index for index, node in enumerate(main.node) for name in node.output if name}
        self._indices: list[int] = []
        nodes = []
        for index, node in enumerate(main.node):
            node.name = names[index]
            if late := [name for name in read_by(node) if self._makers.get(name, -1) >= index]:
                raise RkdiffError(f"the node {node.name!r} reads {late[0]!r} before it is made")
            inputs = tuple(name for name in read_by(node) if name in varying)
            outputs = tuple(filter(None, node.output))
            if inputs and outputs and node.op_type not in _MEASURING:
                varying.update(outputs)
                self._indices.append(index)
                nodes.append(SourceNode(node.name, node.op_type, inputs, outputs))
        if not nodes:
            raise RkdiffError("the model has no node that reads its input")
        self.graph = SourceGraph(tuple(nodes), specs, tuple(entry.name for entry in main.output))

    @property
    def opset(self) -> int:
        return next((entry.version for entry in self.proto.opset_import if entry.domain in ("", "ai.onnx")), 1)

    def constant(self, name: str) -> Array | None:
        stored = self._constants.get(name) or self._constant_nodes.get(name)
        return None if stored is None else numpy_helper.to_array(stored)

    def node_proto(self, node: int) -> onnx.NodeProto:
        proto: onnx.NodeProto = self.proto.graph.node[self._indices[node]]
        return proto

    def showing_everything(self) -> bytes:
        """The model with every tensor that `cut` may need as an output."""
        sizes = [name for node in self.proto.graph.node if node.op_type in _MEASURING for name in node.output]
        names = [name for name in (*self.graph.producers, *sizes) if name not in self.graph.outputs]
        more = onnx.ModelProto(graph=onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in names]))
        # Protobuf merges messages that follow each other, which spares a copy of the weights.
        return bytes(self.proto.SerializeToString() + more.SerializeToString())

    def reads_constants(self, part: Collection[int]) -> bool:
        """Whether a node of the part reads anything that does not depend on the model's inputs."""
        return any(len(self.graph.nodes[node].inputs) < len(self.node_proto(node).input) for node in part)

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
            for name in read_by(source[waiting.pop()]):
                maker = self._makers.get(name)
                if name in self._constants:
                    constants[name] = self._constants[name]
                elif name in self._constant_nodes:
                    constants[name] = numpy_helper.from_array(numpy_helper.to_array(self._constant_nodes[name]), name)
                elif maker is None or maker in chosen or name in self.graph.producers:
                    continue
                elif source[maker].op_type in _MEASURING:
                    constants[name] = numpy_helper.from_array(values[name], name)
                else:
                    chosen.add(maker)
                    waiting.append(maker)
        return [source[index] for index in sorted(chosen)], constants


def _described(name: str, value: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
