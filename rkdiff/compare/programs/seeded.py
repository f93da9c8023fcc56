"""Tells whether a program computes on the seeded operands, however it has packed them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_ORDERS = ((0, 1, 2, 3), (0, 2, 3, 1), (2, 3, 0, 1), (0, 1, 3, 2), (3, 2, 0, 1), (2, 3, 1, 0))
"""Of the axes of NCHW or OIHW. Every packing, right or wrong, keeps short runs of values in one of these orders."""
_SAMPLES = 6
_SPARE_BITS = 24
"""A run must be so long that chance finds it in the operand only once in 2 to this power."""


def holds_operand(memory: Iterable[bytes], operand: Array) -> bool:
    """Whether a run of the operand's values, in its own type, lies in any of these pieces of memory."""
    words = np.ascontiguousarray(operand).view(f"u{operand.itemsize}")
    # A seeded value is one of 2,048, or of 256 once it is quantised.
    length = math.ceil((math.log2(max(words.size, 1)) + _SPARE_BITS) / min(11, 8 * words.itemsize))
    runs = {run for content in memory for run in _runs(content, words.dtype, min(length, words.size))}
    for order in _ORDERS if words.ndim == 4 else (tuple(range(words.ndim)),):
        ordered = words.transpose(order).ravel()
        text = ordered[ordered != 0].tobytes()
        if any(run in text for run in runs):
            return True
    return False


def _runs(content: bytes, dtype: np.dtype[Any], length: int) -> Iterator[bytes]:
    """A few runs of different values, without the zeros that pad them."""
    values = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    values = values[values != 0]
    if len(values) < length and len(values) * dtype.itemsize >= 4:
        # The tile of a tiny op may hold only two or three values.
        length = len(values)
    for start in (
        np.linspace(0, len(values) - length, _SAMPLES if 1 < length <= len(values) else 0).astype(int).tolist()
    ):
        run = values[start : start + length]
        if len(set(run.tolist())) > length // 2:
            yield run.tobytes()
