"""What a convolution should give, worked out on the CPU from operands rounded as the chip holds them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute import values
from rkdiff.execute.halves import narrow, widen
from rkdiff.layout.quantise import KernelScales, calibrate, fit
from rkdiff.trace import Tensor
from rkdiff.workload import operands
from rkdiff.workload.convolve import convolve
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape


def reference(
    shape: Shape,
    seed: int = 0,
    input: NDArray[Any] | None = None,
    input_tensor: Tensor | None = None,
    weight_tensor: Tensor | None = None,
    slices: Sequence[int] = (),
) -> Floats:
    """The real-valued NCHW result for the seeded weights, before it is rounded to the output's type.

    The input is the seeded one unless given. For int8 the tensors have the operands' scales; where they are absent,
    the scales are those that the compiler fits to the seeded operands. `slices` are the input channels of the
    ops that the sum is split between, each of which has weight scales of its own.
    """
    given = operands.seeded_input(shape, seed) if input is None else np.asarray(input, np.float32)
    if given.shape != shape.input_shape:
        raise RkdiffError(f"{shape} takes an input of {shape.input_shape}, not {given.shape}")
    weights = operands.seeded_weights(shape, seed)
    if shape.int8:
        weights = _in_slices(shape, weights, slices) if slices else _in_int8(weights, weight_tensor)
        if input_tensor is None:
            scale, zero_point = calibrate(operands.seeded_input(shape, seed))
            input_tensor = Tensor("input", "input", "int8", given.shape, scales=(scale,), zero_points=(zero_point,))
        given = values.decode(values.encode(given, input_tensor), input_tensor)
    elif input is not None:  # Seeded operands are exact in fp16.
        given = widen(narrow(given))
    return convolve(shape, given, weights, operands.seeded_bias(shape, seed))


def _in_slices(shape: Shape, weights: Floats, slices: Sequence[int]) -> Floats:
    """The slices cut either each group's channels or, where groups became one dense convolution, all of them."""
    channels, edges = shape.weight_channels, np.cumsum(slices)
    groups = []
    for number, kernels in enumerate(np.split(weights, shape.groups)):
        cuts = edges - number * channels % edges[-1]
        pieces = np.split(kernels, cuts[(cuts > 0) & (cuts < channels)], axis=1)
        groups.append(np.concatenate([_in_int8(piece, None) for piece in pieces], axis=1))
    return np.concatenate(groups)


def _in_int8(weights: Floats, tensor: Tensor | None) -> Floats:
    if tensor and len(tensor.scales) == len(tensor.zero_points) and len(tensor.scales) in (1, len(weights)):
        kernels = KernelScales(np.array(tensor.scales, np.float32), np.array(tensor.zero_points, np.int32))
    else:
        kernels = KernelScales(*fit(weights.reshape(len(weights), -1)))
    steps = kernels.quantise(weights) - kernels.zero_points[:, None, None, None]
    return np.asarray(steps * kernels.scales[:, None, None, None], np.float32)
