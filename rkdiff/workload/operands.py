"""The seeded input, weights and bias of a shape, so that both sides of a diff get the same data."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from rkdiff.util import limits
from rkdiff.workload.shape import Shape

Floats = NDArray[np.float32]

_INPUT, _WEIGHTS, _BIAS = range(3)
# Eleven significant bits, so that every value is exact in fp16.
_STEPS = 1024


def noise(dimensions: tuple[int, ...], seed: int, stream: int = _INPUT) -> Floats:
    """Uniform in [-1, 1). Taken from the raw generator, whose output numpy keeps the same in every version."""
    count = math.prod(dimensions)
    limits.check(count * 4, limits.TENSOR_BYTES, f"the size in bytes of a {'x'.join(map(str, dimensions))} tensor")
    raw = np.random.PCG64([seed, stream]).random_raw(-(-count // 4)).astype("<u8", copy=False).view("<i2")[:count]
    values: Floats = (raw >> 5).astype(np.float32)
    values /= _STEPS
    return values.reshape(dimensions)


def seeded_input(shape: Shape, seed: int = 0) -> Floats:
    """NCHW. It is also the int8 calibration sample."""
    return noise(shape.input_shape, seed, _INPUT)


def seeded_weights(shape: Shape, seed: int = 0) -> Floats:
    """OIHW, scaled by a power of two that keeps outputs near 1."""
    exponent = min(math.prod(shape.weight_shape[1:]).bit_length() // 2 - 1, 4)
    return noise(shape.weight_shape, seed, _WEIGHTS) / np.float32(2 ** max(exponent, 0))


def seeded_bias(shape: Shape, seed: int = 0) -> Floats | None:
    return noise((shape.out_channels,), seed, _BIAS) if shape.bias else None
