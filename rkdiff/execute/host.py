"""The ops that the vendor's compiler leaves to the CPU. Most keep ONNX's form, so onnxruntime can run them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.trace import Op

Operand = NDArray[Any] | None

SCRATCH_SUFFIX = "_exSecondary"
ABSENT_PREFIX = "empty_placeholder"
_KEEPS_ORDER = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "exDataConvert")
_ONNX_NAMES = {"exSoftmax13": "Softmax", "exMatMul": "MatMul", "exHardSwish": "HardSwish", "exMish": "Mish"}
_OPSETS = (19, 13, 12)
"""The compiler keeps some ops in their older forms, with attributes in place of inputs."""


class UnknownOpError(Exception):
    """The message says what is missing."""


def evaluate(op: Op, operands: Sequence[Operand], shapes: Sequence[tuple[int, ...]]) -> list[NDArray[Any]]:
    """The op's outputs in those shapes. An operand that the op goes without is None."""
    if op.type in _KEEPS_ORDER and operands and operands[0] is not None:
        results = [operands[0]]
    elif op.type == "exConvTransposePad" and operands and operands[0] is not None:
        results = [_spread(op, operands[0], shapes[0])]
    else:
        results = _with_onnxruntime(op, operands)
    if [result.size for result in results] != [math.prod(shape) for shape in shapes]:
        raise UnknownOpError("as an ONNX op it gives results of another size than the model states")
    return [result.reshape(shape) for result, shape in zip(results, shapes, strict=True)]


def _spread(op: Op, features: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The input of a ConvTranspose with zeros between and round its pixels, so that a plain convolution can follow."""
    try:
        stated = (json.loads(op.attributes[name]) for name in ("strides", "dilations", "kernel_shape", "pads"))
        axes = list(zip(features.shape[2:], shape[2:], *stated, strict=False))
    except KeyError as error:
        raise UnknownOpError(f"its attribute {error} cannot be read") from None
    for axis, (size, wanted, stride, dilation, kernel, pad) in enumerate(axes, 2):
        source, between = np.divmod(np.arange(wanted) - (dilation * (kernel - 1) - pad), stride)
        present = (between == 0) & (source >= 0) & (source < size)
        features = np.where(
            present.reshape(-1, *[1] * (features.ndim - axis - 1)), features.take(source, axis, mode="clip"), 0
        )
    return features


def _with_onnxruntime(op: Op, operands: Sequence[Operand]) -> list[NDArray[Any]]:
    try:
        import onnx
        import onnxruntime
    except ImportError:
        raise UnknownOpError("CPU ops need onnxruntime: in the rkdiff checkout, run: pip install '.[onnx]'") from None
    kind = _ONNX_NAMES.get(op.type, op.type)
    if not onnx.defs.has(kind):
        raise UnknownOpError("it is a CPU op of the vendor's own, which ONNX does not define")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if unread := op.attributes.keys() - {name for opset in _OPSETS for name in _schema(kind, opset).attributes}:
        raise UnknownOpError(f"the file gives it attributes that rkdiff cannot read: {', '.join(sorted(unread))}")
    operands = _with_onnx_types(kind, operands)
    feeds = {f"operand{index}": array for index, array in enumerate(operands) if array is not None}
    causes = []
    for opset in _OPSETS:
        try:
            model = _one_node_model(op, kind, operands, opset)
            return list(onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, feeds))
        except Exception as error:  # onnxruntime's errors share no narrower base.
            causes.append(" ".join(str(error).split()))
    raise UnknownOpError(f"onnxruntime declines it: {causes[0][:300]}")


def _schema(kind: str, opset: int) -> Any:
    """An op that is newer than the opset has its latest form."""
    from onnx import defs

    return defs.get_schema(kind, opset) if defs.has(kind, opset) else defs.get_schema(kind)


def _with_onnx_types(kind: str, operands: Sequence[Operand]) -> list[Operand]:
    """The file keeps booleans as int8 with a scale of 1, and widens integer constants to int64."""
    formals = _schema(kind, _OPSETS[0]).inputs
    chosen: dict[str, Any] = {}
    typed = list(operands)
    for index, array in enumerate(operands if formals else ()):
        formal = formals[min(index, len(formals) - 1)]
        if array is not None:
            dtype = bool if formal.types == {"tensor(bool)"} else array.dtype
            typed[index] = array.astype(chosen.setdefault(formal.type_str, dtype), copy=False)
    return typed


def _one_node_model(op: Op, kind: str, operands: Sequence[Operand], opset: int) -> bytes:
    from onnx import defs, helper

    names = ["" if array is None else f"operand{index}" for index, array in enumerate(operands)]
    results = [f"result{index}" for index in range(len(op.outputs))]
    node = helper.make_node(kind, names, results)
    known = defs.get_schema(kind, opset).attributes
    for name, text in op.attributes.items():
        if name not in known:
            raise UnknownOpError(f"ONNX's {kind} has no attribute {name}")
        node.attribute.append(helper.make_attribute(name, _typed(json.loads(text), known[name].type)))
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in zip(names, operands, strict=True)
        if array is not None
    ]
    graph = helper.make_graph([node], "op", inputs, [helper.make_empty_tensor_value_info(name) for name in results])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    return bytes(model.SerializeToString())


def _typed(value: Any, attribute_type: Any) -> Any:
    """JSON does not tell 1 from 1.0."""
    from onnx import AttributeProto

    kind = AttributeProto.AttributeType.Name(int(attribute_type))
    if kind in ("FLOAT", "FLOATS", "INT", "INTS"):
        numbers = np.array(value, float if kind.startswith("FLOAT") else int).ravel().tolist()
        return numbers if kind.endswith("S") else numbers[0]
    return value
