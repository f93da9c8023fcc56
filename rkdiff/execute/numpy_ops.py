"""The commonest CPU ops in numpy, so that a saved network runs on a board that has no onnxruntime."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.trace import Op
from rkdiff.workload.evaluate import erf, sigmoid

Array = NDArray[Any]
Integers = Sequence[int] | Array


def evaluate_with_numpy(op: Op, operands: Sequence[Array | None]) -> list[Array] | None:
    """None for an op, an attribute or operands that are not provided for here."""
    if op.type not in _OPS:
        return None
    try:
        attributes = {name: json.loads(text) for name, text in op.attributes.items()}
        with np.errstate(all="ignore"):
            return [np.asarray(_OPS[op.type](*operands, **attributes))]
    except (TypeError, ValueError, IndexError, AttributeError):
        return None


def _softmax(x: Array, axis: int = -1) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _slice(
    x: Array, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Array:
    cuts = [slice(None)] * x.ndim
    for index, axis in enumerate(range(len(starts)) if axes is None else axes):
        cuts[axis] = slice(starts[index], ends[index], None if steps is None else steps[index])
    return x[tuple(cuts)]


def _reduce(function: Callable[..., Any], x: Array, axes: Integers | None = None, keepdims: int = 1) -> Any:
    chosen = tuple(np.ravel([] if axes is None else axes).tolist())
    return function(x, axis=chosen or None, keepdims=bool(keepdims))


def _binary(function: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Any]:
    """numpy would take a third operand for the place to write to."""
    return lambda a, b: function(a, b)


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


_UNARY: dict[str, Callable[[Array], Any]] = {
    "Abs": np.abs, "Ceil": np.ceil, "Cos": np.cos, "Erf": erf, "Exp": np.exp, "Floor": np.floor, "Log": np.log,
    "Neg": np.negative, "Reciprocal": np.reciprocal, "Sigmoid": sigmoid, "Sin": np.sin, "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}  # fmt: skip
_BINARY: dict[str, Callable[[Array, Array], Any]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": _divide, "Pow": np.power, "Max": np.maximum,
    "Min": np.minimum, "MatMul": np.matmul,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[..., Any]] = {"Max": np.max, "Min": np.min, "Mean": np.mean, "Sum": np.sum}
_OPS: dict[str, Callable[..., Any]] = {
    **_UNARY,
    **{name: _binary(function) for name, function in _BINARY.items()},
    **{f"Reduce{name}": partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Gather": lambda x, indices, axis=0: x.take(indices.astype(np.intp), axis),
    "Slice": _slice,
    "Softmax": _softmax,
    "exSoftmax13": _softmax,
    "Transpose": lambda x, perm=None: x.transpose(perm),
}
