"""A Workload on the CPU, in float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.workload.convolve import convolve_maps, windows_of
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Operation, Workload

Array = NDArray[Any]


def evaluate(
    workload: Workload, inputs: Sequence[Array], constants: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """Every tensor of a named workload's graph, by name. `constants` stand in for its own, such as rounded weights."""
    for shape, array in zip(workload.input_shapes, inputs, strict=True):
        if array.shape != shape:
            raise RkdiffError(f"{workload} takes an input of {shape}, not {array.shape}")
    known: dict[str, Array] = {**dict(zip(workload.inputs, inputs, strict=True)), **(constants or {})}
    for operation in workload.operations:
        operands = [known[name] if name in known else workload.constants[name].values() for name in operation.inputs]
        with np.errstate(all="ignore"):
            known[operation.outputs[0]] = np.asarray(_apply(operation, operands), np.float32)
    return known


def sigmoid(x: Array) -> Array:
    result: Array = (1 + np.tanh(x / 2)) / 2
    return result


def erf(x: Array) -> Array:
    """numpy has no error function, so the standard library's is applied to each different value."""
    distinct, places = np.unique(x, return_inverse=True)
    return np.array([math.erf(value) for value in distinct.tolist()])[places].reshape(x.shape)


_POINTWISE: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": sigmoid,
    "Tanh": np.tanh,
    "Erf": erf,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}


def _apply(operation: Operation, operands: list[Array]) -> Array:
    if operation.kind in _POINTWISE:
        return _POINTWISE[operation.kind](*operands)
    if operation.kind == "Conv":
        return convolve_maps(ConvGeometry.of(operation, operands[0].shape, operands[1].shape), *operands)
    geometry = ConvGeometry.of(operation, operands[0].shape)
    if operation.kind == "MaxPool":
        return np.asarray(windows_of(geometry, operands[0], -np.inf).max(axis=(4, 5)))
    return np.asarray(windows_of(geometry, operands[0]).mean(axis=(4, 5)))
