"""An ONNX model as a Workload: sizes inferred, and all that does not depend on the inputs folded into constants."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray
from onnx import defs, helper, numpy_helper, shape_inference, version_converter

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.workload.model import Constant, Operation, Sizes, Workload

_OLDEST_OPSET = 13
"""Older models are converted to this, in which sizes and bounds are inputs and Softmax has one axis."""
_SHAPE_OPERAND_ELEMENTS = 64
"""Larger constants cannot decide the size of a result, so shape inference does not get to see them."""
_IR_VERSION = 10
_ONNX_ERRORS = (
    shape_inference.InferenceError,
    onnx.checker.ValidationError,
    defs.SchemaError,
    RuntimeError,
    ValueError,
)


def read_onnx(content: bytes, name: str) -> Workload:
    """The weights must be in `content`. A free batch size is 1."""
    try:
        model = onnx.load_model_from_string(content)
        opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), _OLDEST_OPSET)
        if opset < _OLDEST_OPSET:
            model, opset = version_converter.convert_version(model, _OLDEST_OPSET), _OLDEST_OPSET
    except (DecodeError, *_ONNX_ERRORS) as error:
        raise RkdiffError(f"the ONNX model cannot be read: {_one_line(error)}") from None
    reader = _GraphReader(model.graph, opset)
    operations = [operation for node in model.graph.node for operation in reader.read(node)]
    outputs = tuple(dict.fromkeys(entry.name for entry in model.graph.output))
    if not (outputs and reader.inputs):
        raise RkdiffError("the ONNX model has no inputs or no outputs")
    if fixed := [output for output in outputs if output in reader.constants or output not in reader.shapes]:
        raise RkdiffError(f"the output {fixed[0]!r} does not depend on the inputs")
    types = {
        tensor: helper.tensor_dtype_to_np_dtype(kind).name
        for tensor, kind in reader.types.items()
        if kind != onnx.TensorProto.FLOAT
    }
    return Workload(
        name, reader.inputs, outputs, tuple(operations), reader.shapes, reader.constants, opset=opset, types=types
    )


class OnnxEvaluator:
    """Some tensors of a Workload that was read from ONNX, as onnxruntime computes them."""

    def __init__(self, workload: Workload, wanted: Sequence[str]) -> None:
        import onnxruntime

        self._workload, self._wanted = workload, list(wanted)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(_model_of(workload, wanted), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise RkdiffError(f"onnxruntime declines the model: {_one_line(error)}") from None

    def __call__(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        workload = self._workload
        feeds = {name: np.asarray(x, workload.type_of(name)) for name, x in zip(workload.inputs, inputs, strict=True)}
        try:
            return list(self._session.run(self._wanted, feeds))
        except Exception as error:
            raise RkdiffError(f"onnxruntime cannot run the model: {_one_line(error)}") from None


def _model_of(workload: Workload, wanted: Sequence[str]) -> bytes:
    used = {name for operation in workload.operations for name in operation.inputs}
    nodes = [
        helper.make_node(kind, inputs, outputs, name, **{key: _attribute(value) for key, value in attributes.items()})
        for kind, name, inputs, outputs, attributes in workload.operations
    ]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(workload.type_of(name))), shape)
        for name, shape in zip(workload.inputs, workload.input_shapes, strict=True)
    ]
    stored = [numpy_helper.from_array(workload.constants[name].values(), name) for name in used & {*workload.constants}]
    graph = helper.make_graph(nodes, "graph", inputs, list(map(helper.make_empty_tensor_value_info, wanted)), stored)
    opsets = [helper.make_opsetid("", workload.opset)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())


def _attribute(value: Any) -> Any:
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


class _GraphReader:
    def __init__(self, graph: onnx.GraphProto, opset: int) -> None:
        self._opset = opset
        self.shapes: dict[str, Sizes] = {}
        self.types: dict[str, int] = {}
        self.constants: dict[str, Constant] = {}
        self._small: dict[str, onnx.TensorProto] = {}
        for stored in graph.initializer:
            self._store(stored.name, stored)
        entries = [entry for entry in graph.input if entry.name not in self.constants]
        self.inputs = tuple(entry.name for entry in entries)
        for entry in entries:
            dimensions = entry.type.tensor_type.shape.dim
            if dimensions and dimensions[0].dim_value < 1:
                dimensions[0].dim_value = 1
            self._describe(entry.name, entry.type, f"the input {entry.name!r} has a free size; give it with --shape")

    def read(self, node: onnx.NodeProto) -> Iterator[Operation]:
        """The node as an operation, unless it is folded. A folded DequantizeLinear is kept, for its scales."""
        name = node.name or next(iter(node.output), node.op_type)
        if missing := [input for input in node.input if input and input not in self.shapes]:
            raise RkdiffError(f"the node {name!r} reads {missing[0]!r} before it is made")
        if node.domain not in ("", "ai.onnx") or not defs.has(node.op_type):
            raise RkdiffError(f"the node {name!r} is a {node.op_type}, which is not one of ONNX's own ops")
        attributes = {entry.name: _value_of(entry, name) for entry in node.attribute}
        operation = Operation(node.op_type, name, tuple(node.input), tuple(node.output), attributes)
        if node.op_type == "Constant" and "value" in attributes:
            self._store(node.output[0], node.attribute[0].t)
        elif node.op_type == "Shape":
            sizes = self.shapes[node.input[0]][attributes.get("start") : attributes.get("end")]
            self._store(node.output[0], numpy_helper.from_array(np.array(sizes, np.int64)))
        elif all(input in self.constants for input in node.input if input):
            self._fold(operation)
            if node.op_type == "DequantizeLinear":
                yield operation
        else:
            self._infer(node, name)
            if fault := self._fault(operation):
                raise RkdiffError(f"the node {name!r} is not valid: {fault}")
            yield operation

    def _fold(self, operation: Operation) -> None:
        if operation.kind == "Identity":
            (source,), (result,) = operation.inputs, operation.outputs
            self.constants[result] = self.constants[source]._replace(name=result)
            self.shapes[result], self.types[result] = self.shapes[source], self.types[source]
            if source in self._small:
                self._small[result] = self._small[source]
            return
        alone = replace(Workload("", (), (), (operation,), {}, self.constants), opset=self._opset)
        for name, values in zip(operation.outputs, OnnxEvaluator(alone, operation.outputs)([]), strict=True):
            self._store(name, numpy_helper.from_array(values))

    def _infer(self, node: onnx.NodeProto, name: str) -> None:
        types = {x: helper.make_tensor_type_proto(self.types[x], self.shapes[x]) for x in node.input if x}
        data: Mapping[str, onnx.TensorProto] = {x: self._small[x] for x in node.input if x in self._small}
        try:
            found = shape_inference.infer_node_outputs(
                defs.get_schema(node.op_type, self._opset), node, types, dict(data),
                opset_imports=[helper.make_opsetid("", self._opset)],
            )  # fmt: skip
        except _ONNX_ERRORS as error:
            raise RkdiffError(f"the node {name!r} is not valid: {_one_line(error)}") from None
        for output in filter(None, node.output):
            unknown = f"the size of {output!r}, which the {node.op_type} {name!r} makes, is not known until it runs"
            self._describe(output, found.get(output, onnx.TypeProto()), unknown)

    def _fault(self, operation: Operation) -> str:
        """What is wrong with the sizes of a node that shape inference lets pass."""
        kind, groups = operation.kind, operation.attributes.get("group", 1)
        first, *others = [self.shapes[name] for name in operation.inputs if name] or [()]
        if kind == "Reshape" and math.prod(first) != math.prod(self.shapes[operation.outputs[0]]):
            return f"it cannot turn {first} into {self.shapes[operation.outputs[0]]}"
        if kind in ("Conv", "ConvTranspose"):
            weights, kernels = others[0], self.shapes[operation.outputs[0]][1]
            taken = weights[1] * groups if kind == "Conv" else weights[0]
            if len(weights) != len(first) or groups < 1 or taken != first[1] or weights[0] % groups:
                return f"weights of {weights} in {groups} groups do not suit an input of {first}"
            if tuple(operation.attributes.get("kernel_shape", weights[2:])) != weights[2:]:
                return f"its kernel_shape is not that of its weights, {weights[2:]}"
            if others[1:] not in ([], [(kernels,)]):
                return f"its bias is {others[1]}, not one for each of its {kernels} kernels"
        if (kind == "Gemm" and len(others) > 1) or kind == "PRelu":
            result, sizes = self.shapes[operation.outputs[0]], others[-1]
            if len(sizes) > len(result) or any(
                a not in (1, b) for a, b in zip(sizes[::-1], result[::-1], strict=False)
            ):
                return f"{sizes} cannot be broadcast to {result}"
        if kind == "BatchNormalization" and set(others) != {first[1:2]}:
            return "it needs one value of each constant for each channel"
        return ""

    def _describe(self, name: str, kind: onnx.TypeProto, unknown: str) -> None:
        dimensions = kind.tensor_type.shape.dim
        shape = tuple(dimension.dim_value for dimension in dimensions)
        if not kind.tensor_type.HasField("shape") or min(shape, default=1) < 1:
            raise RkdiffError(unknown)
        limits.check(4 * math.prod(shape), limits.TENSOR_BYTES, f"the size in bytes of {name!r}")
        self.shapes[name], self.types[name] = shape, _known_type(name, kind.tensor_type.elem_type)

    def _store(self, name: str, stored: onnx.TensorProto) -> None:
        if stored.data_location == onnx.TensorProto.EXTERNAL:
            raise RkdiffError(f"the weights {name!r} are in a separate file, which was not loaded")
        shape = tuple(stored.dims)
        self.constants[name] = Constant(name, shape, cache(partial(_array_of, name, stored)))
        self.shapes[name], self.types[name] = shape, _known_type(name, stored.data_type)
        if math.prod(shape) <= _SHAPE_OPERAND_ELEMENTS:
            self._small[name] = stored


def _known_type(name: str, code: int) -> int:
    if code not in helper.get_all_tensor_dtypes():
        raise RkdiffError(f"{name!r} has the element type {code}, which ONNX does not have")
    return code


def _array_of(name: str, stored: onnx.TensorProto) -> NDArray[Any]:
    try:
        return numpy_helper.to_array(stored)
    except (ValueError, TypeError, KeyError) as error:
        raise RkdiffError(f"the constant {name!r} cannot be read: {_one_line(error)}") from None


def _value_of(attribute: onnx.AttributeProto, node: str) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.GraphProto):
        raise RkdiffError(f"the node {node!r} has a graph of its own, and control flow cannot be compiled")
    if isinstance(value, onnx.TensorProto):
        return _array_of(node, value)
    if isinstance(value, list):
        return [item.decode(errors="replace") if isinstance(item, bytes) else item for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value
