"""Real numbers to and from the type and quantisation of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.layout.features import dtype_of
from rkdiff.trace import Tensor
from rkdiff.util.halves import narrow, widen


def encode(values: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """Rounded to the nearest value that the tensor can hold."""
    dtype = dtype_of(tensor)
    if dtype == np.float16:
        return narrow(values)
    if dtype.kind not in "iu" or (not tensor.scales and np.can_cast(values.dtype, dtype)):
        return values.astype(dtype)
    scale, zero_point = _quantisation(tensor)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.rint(values / scale) + zero_point)
        return np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)  # type: ignore[no-any-return]


def decode(stored: NDArray[Any], tensor: Tensor) -> NDArray[np.float32]:
    if stored.dtype == np.float16:
        return widen(stored)
    values = stored.astype(np.float32)
    if stored.dtype.kind in "iu" and tensor.scales:
        scale, zero_point = _quantisation(tensor)
        with np.errstate(all="ignore"):
            values -= zero_point
            values *= scale
    return values


def _quantisation(tensor: Tensor) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For the whole tensor, or for each channel."""

    def spread(numbers: tuple[float, ...]) -> NDArray[np.float32]:
        if len(numbers) == 1:
            return np.array(numbers[0], np.float32)
        if tensor.shape[1:2] != (len(numbers),):
            raise RkdiffError(f"the {len(numbers)} scales of tensor {tensor.name!r} do not match its channels")
        return np.array(numbers, np.float32).reshape(-1, *[1] * (len(tensor.shape) - 2))

    return spread(tensor.scales or (1.0,)), spread(tensor.zero_points or (0,))
