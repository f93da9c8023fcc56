"""Convolutions whose weights are an input or another op's result. The host packs them before the op runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.layout.weights import pack_weights
from rkdiff.trace import Op, Tensor


class UnknownPackingError(Exception):
    """What the vendor's runtime does with such weights is not known."""


class VariableWeights(NamedTuple):
    features: Tensor
    source: Tensor
    packed: Tensor
    """The scratch tensor that the tasks read, and that no task writes."""
    bias: Tensor | None
    """Only an integer one, which depends on the weights."""

    def kernels(self, stored: NDArray[Any]) -> bytes:
        zero_points = np.full(len(stored), self.source.zero_points[0]) if self.source.zero_points else None
        return pack_weights(stored, depthwise=self.packed.shape != self.source.shape, zero_points=zero_points)

    def corrected_bias(self, stored: NDArray[Any], compiled: bytes) -> bytes:
        """An integer bias with the input's zero point folded in, as the compiler does for constant weights."""
        sums = (stored.astype(np.int64) - self.source.zero_points[0]).reshape(len(stored), -1).sum(axis=1)
        return (
            (np.frombuffer(compiled, "<i4", len(stored)) - self.features.zero_points[0] * sums).astype("<i4").tobytes()
        )


def has_variable_weights(op: Op, tensors: Mapping[str, Tensor]) -> bool:
    weights = tensors.get(op.inputs[1]) if op.type.startswith("Conv") and len(op.inputs) > 1 else None
    return weights is not None and weights.role in ("input", "intermediate", "output")


def variable_weights(op: Op, tensors: Mapping[str, Tensor]) -> VariableWeights:
    operands = [tensors[name] for name in op.inputs if name in tensors]
    packed = next((tensor for tensor in operands[2:] if tensor.layout == "kernels"), None)
    if packed is None or len(operands[1].shape) != 4:
        raise UnknownPackingError("its weights are not constant, and the model has no room to pack them")
    features, source, third = operands[:3]
    if third is not packed and third.role != "bias":
        raise UnknownPackingError("neither its weights nor its bias is constant")
    quantised = third is not packed and source.zero_points and features.zero_points
    return VariableWeights(features, source, packed, third if quantised else None)
