"""From the name of a convolution or of another op to its Workload."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.hardware.dtype import FLOAT16, INT8
from rkdiff.trace import Origin
from rkdiff.workload import operands
from rkdiff.workload.model import Constant, Operation, Sizes, Workload
from rkdiff.workload.named_op import BINARY, OP_NAME, POOLS, NamedOp
from rkdiff.workload.shape import Shape, looks_like_shape

Name = Shape | NamedOp
"""A parsed name. Both kinds are hashable, have `int8`, and give the canonical name as their `str()`."""

_ONE_NODE = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "hardswish": "HardSwish"}
_FIRST_OPSET_WITH_HARDSWISH = 14


def looks_like_name(text: str) -> bool:
    """Whether text is meant as the name of a convolution or of another op, even a faulty one."""
    return looks_like_shape(text) or bool(OP_NAME.fullmatch(text.strip().lower()))


def parse_name(text: str) -> Name:
    """A name that parses as a convolution with a label in front is one, even if the label is `add` or `relu`."""
    cleaned = text.strip().lower()
    if not OP_NAME.fullmatch(cleaned) or "_oc" in cleaned:
        return Shape.parse(text)
    return NamedOp.parse(text)


def workload_named(name: str | Name, seed: int = 0) -> Workload:
    parsed = parse_name(name) if isinstance(name, str) else name
    shape = parsed if isinstance(parsed, Shape) else parsed.shape
    if isinstance(parsed, Shape) or parsed.kind == "matmul":
        inputs, operations, constants = ["input"], _convolution(shape), _weights_and_bias(shape, seed)
    else:
        inputs = ["input", "input2"] if parsed.kind in BINARY else ["input"]
        operations, constants = _without_weights(parsed, inputs)
    shapes: dict[str, Sizes] = dict.fromkeys(inputs, shape.input_shape)
    shapes |= {operation.outputs[0]: shape.output_shape for operation in operations}
    return Workload(
        str(parsed), tuple(inputs), ("output",), tuple(operations), shapes,
        {constant.name: constant for constant in constants}, INT8 if shape.int8 else FLOAT16, seed,
        _FIRST_OPSET_WITH_HARDSWISH if operations[0].kind == "HardSwish" else Workload.opset,
    )  # fmt: skip


def workload_of(origin: Origin) -> Workload | None:
    """What a trace computes, if its origin has a name that this version knows and the seed of its constants."""
    if origin.shape and origin.seed is not None:
        with suppress(RkdiffError):
            return workload_named(origin.shape, origin.seed)
    return None


def _window(shape: Shape) -> dict[str, Any]:
    return {"kernel_shape": shape.weight_shape[2:], "pads": shape.pads, "strides": (shape.stride,) * 2}


def _convolution(shape: Shape) -> list[Operation]:
    attributes = {**_window(shape), "group": shape.groups, "dilations": (shape.dilation,) * 2}
    inputs = ("input", "weights", "bias") if shape.bias else ("input", "weights")
    if not shape.relu:
        return [Operation("Conv", "conv", inputs, ("output",), attributes)]
    return [
        Operation("Conv", "conv", inputs, ("convolved",), attributes),
        Operation("Relu", "relu", ("convolved",), ("output",)),
    ]


def _weights_and_bias(shape: Shape, seed: int) -> list[Constant]:
    constants = [Constant("weights", shape.weight_shape, cache(partial(operands.seeded_weights, shape, seed)))]
    if (bias := operands.seeded_bias(shape, seed)) is not None:
        constants.append(Constant.of("bias", bias))
    return constants


def _without_weights(op: NamedOp, inputs: list[str]) -> tuple[list[Operation], list[Constant]]:
    """SiLU and GELU are written as PyTorch exports them."""
    if op.kind in POOLS:
        padding_counts = {"count_include_pad": 1} if op.kind == "avgpool" else {}
        kind = "MaxPool" if op.kind == "maxpool" else "AveragePool"
        return [Operation(kind, op.kind, ("input",), ("output",), {**_window(op.shape), **padding_counts})], []
    if op.kind == "silu":
        return [
            Operation("Sigmoid", "sigmoid", ("input",), ("gate",)),
            Operation("Mul", "silu", ("input", "gate"), ("output",)),
        ], []
    if op.kind == "gelu":
        numbers = {"root_two": math.sqrt(2), "one": 1, "half": 0.5}
        return [
            Operation("Div", "scale", ("input", "root_two"), ("scaled",)),
            Operation("Erf", "erf", ("scaled",), ("error_function",)),
            Operation("Add", "shift", ("error_function", "one"), ("twice_gate",)),
            Operation("Mul", "gate", ("input", "twice_gate"), ("twice_output",)),
            Operation("Mul", "gelu", ("twice_output", "half"), ("output",)),
        ], [Constant.of(name, np.array(number, np.float32)) for name, number in numbers.items()]
    return [Operation(_ONE_NODE.get(op.kind, op.kind.capitalize()), op.kind, tuple(inputs), ("output",))], []
