"""Convolutions whose weights are an input or another op's result. The host packs them before the op runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import dtype_named
from rkdiff.layout.weights import KernelLayout
from rkdiff.trace import Op, Tensor


class VariableWeights(NamedTuple):
    features: Tensor
    source: Tensor
    packed: Tensor
    """The scratch tensor that the tasks read, and that no task writes."""
    bias: Tensor | None
    """Only an integer one, which depends on the weights."""

    def kernels(self, stored: NDArray[Any], chip: Chip) -> bytes:
        zero_points = np.full(len(stored), self.source.zero_points[0]) if self.source.zero_points else None
        layout = KernelLayout(chip, dtype_named(stored.dtype.name), self.packed.shape != self.source.shape)
        return layout.pack(stored, None, zero_points)

    def corrected_bias(self, stored: NDArray[Any], compiled: bytes) -> bytes:
        """An integer bias with the input's zero point folded in, as the compiler does for constant weights."""
        sums = (stored.astype(np.int64) - self.source.zero_points[0]).reshape(len(stored), -1).sum(axis=1)
        bias = np.frombuffer(compiled, "<i4", len(stored)) - self.features.zero_points[0] * sums
        return bytes(bias.astype("<i4"))


def has_variable_weights(op: Op, tensors: Mapping[str, Tensor]) -> bool:
    """The model gives the host room to pack them. Without that, as in a ConvTranspose, the runtime does nothing."""
    operands = [tensors[name] for name in op.inputs if name in tensors] if op.type.startswith("Conv") else []
    variable = len(operands) > 2 and operands[1].role in ("input", "intermediate", "output")
    return variable and len(operands[1].shape) == 4 and any(tensor.layout == "kernels" for tensor in operands[2:])


def variable_weights(op: Op, tensors: Mapping[str, Tensor]) -> VariableWeights:
    """The runtime leaves a bias that is not constant as it is."""
    operands = [tensors[name] for name in op.inputs if name in tensors]
    features, source, third = operands[:3]
    packed = next(tensor for tensor in operands[2:] if tensor.layout == "kernels")
    quantised = third is not packed and third.role == "bias" and source.zero_points and features.zero_points
    return VariableWeights(features, source, packed, third if quantised else None)
