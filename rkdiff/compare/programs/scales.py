"""Works out the int8 scales that a program chose, from the integers that it stored for known real values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.programs.search import Volume
from rkdiff.layout.quantise import Quantisation

Array = NDArray[Any]
_LEAST_CORRELATION = 0.99
_FEWEST_VALUES = 6
"""A line through fewer points than this may fit by chance."""
_MOST_STEPS = 0.75
"""Half a step of rounding, and room for the error of the fitted line."""


class FittedKernels(NamedTuple):
    numbers: Array
    """For each stored kernel, the reference's kernel that it is a quantisation of; -1 if there is none."""
    values: Array
    """The stored kernels as real numbers; NaN where there is none."""


def fitted_scale(block: Array, volume: Volume) -> Quantisation | None:
    """The quantisation under which a block of integers is a part of the volume, if there is one."""
    if min(block.size, volume.values.size) < _FEWEST_VALUES:
        return None
    corner, correlation = volume.correlate(block)
    if correlation < _LEAST_CORRELATION:
        return None
    match = volume.at(corner, block)
    stored, real = match.values.ravel().astype(np.float64), volume.values[match.window].ravel().astype(np.float64)
    # The smallest and largest integers may stand for values beyond the type's range.
    inner = (stored > stored.min()) & (stored < stored.max())
    if np.count_nonzero(inner) >= _FEWEST_VALUES and np.ptp(real[inner]):
        stored, real = stored[inner], real[inner]
    slope, offset = np.polyfit(real, stored, 1)
    if block.dtype.kind != "f":
        offset = round(offset)
        slope = float(real @ (stored - offset) / (real @ real))
    return Quantisation(float(1 / slope), round(offset)) if slope > 0 else None


def fitted_kernels(stored: Array, weights: Array) -> FittedKernels:
    """Both arrays are OIHW. Each kernel may have a scale and zero point of its own."""
    stored = stored[:, : weights.shape[1]]
    numbers, values = np.full(len(stored), -1), np.full(stored.shape, np.nan, np.float32)
    if stored.shape[1:] != weights.shape[1:] or weights[0].size < _FEWEST_VALUES:
        return FittedKernels(numbers, values)
    codes, real = (array.reshape(len(array), -1).astype(np.float32) for array in (stored, weights))
    means = real.mean(axis=1, keepdims=True)
    codes, real = codes - codes.mean(axis=1, keepdims=True), real - means
    with np.errstate(all="ignore"):
        nearest = (codes @ (real / np.linalg.norm(real, axis=1, keepdims=True)).T).argmax(axis=1)
        partners = real[nearest]
        scales = ((partners * partners).sum(axis=1) / (codes * partners).sum(axis=1))[:, None]
        errors = np.abs(codes * scales - partners)
        fits = (errors <= _MOST_STEPS * scales).all(axis=1) & (np.ptp(codes, axis=1) >= 2**4)
    numbers[fits] = nearest[fits]
    values[fits] = (codes[fits] * scales[fits] + means[nearest[fits]]).reshape(-1, *stored.shape[1:])
    return FittedKernels(numbers, values)
