"""How a result departs from its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.numerics.patterns import describe

# Two units in fp16's last place, and an allowance for sums that cancel or that are rounded between ops.
_RELATIVE, _OF_TYPICAL = 2.0**-9, 2.0**-8
STEPS_ALLOWED = 1.25
"""One step, and room for the error of dequantising in float32."""
_FLOAT_BINS = {"≤1e-4": 1e-4, "≤1e-3": 1e-3, "≤0.01": 1e-2, "≤0.1": 0.1, "≤1": 1.0, "≤10": 10.0}
_STEP_BINS = {"0": 0.5, "1": 1.5, "2": 2.5, "3-4": 4.5, "5-16": 16.5, "17-64": 64.5}
_HEAT_CELLS = 64


@dataclass(frozen=True, eq=False)
class Numbers:
    correct: bool
    pattern: str
    """In words, such as `only channels 0-15 are right`."""
    max_error: float
    """Over the values that were written."""
    step: float | None
    """The size of a quantisation step, for an integer result. The histogram then counts in steps."""
    wrong: int
    unwritten: int
    total: int
    histogram: dict[str, int]
    heat: NDArray[np.float32] = field(repr=False)
    """By channel and row, in at most 64 bands each: the largest error over the error allowed. Above 1 is wrong."""
    extent: tuple[int, int]
    """The channels and rows that the heat map covers."""
    wrong_mask: NDArray[np.bool_] = field(repr=False)

    def without_mask(self) -> Numbers:
        """Small enough to keep for thousands of runs."""
        return replace(self, wrong_mask=np.zeros((0,) * 4, bool))


def check_numbers(
    values: NDArray[Any],
    expected: NDArray[Any],
    step: float | None = None,
    unwritten: NDArray[np.bool_] | None = None,
    tiles: Sequence[Sequence[int]] = (),
    slack: float = 1,
) -> Numbers:
    """`tiles` are the boxes of the tasks that write the result, in the order in which they run.

    `slack` widens the allowance, for a result that was rounded many times on its way.
    """
    values, expected = _as_nchw(values), _as_nchw(expected)
    missing = _as_nchw(unwritten) if unwritten is not None and unwritten.any() else None
    with np.errstate(all="ignore"):
        error = np.subtract(values, expected, dtype=np.float32)
        np.abs(error, out=error)
        if not np.isfinite(error.max(initial=0)):
            alike = (values == expected) | (np.isnan(values) & np.isnan(expected))
            error = np.where(alike, np.float32(0), np.where(np.isnan(error), np.float32(np.inf), error))
        if missing is not None:
            error[missing] = 0
        largest = float(error.max(initial=0))
        histogram = _histogram(error, largest, step, 0 if missing is None else int(missing.sum()))
        excess = np.divide(error, step * STEPS_ALLOWED * slack if step else _allowance(expected, slack), out=error)
    if missing is not None:
        excess[missing] = np.inf
    wrong = excess > 1
    count = int(np.count_nonzero(wrong))
    pattern = describe(values, expected, wrong, missing, tiles) if count else "rounding only" if largest else "exact"
    unwritten_count = 0 if missing is None else int(missing.sum())
    extent = values.shape[1], values.shape[2]
    return Numbers(
        not count, pattern, largest, step, count, unwritten_count, values.size, histogram, _heat(excess), extent, wrong
    )


def _as_nchw(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 4:
        return array
    leading = (*array.shape, 1, 1)[:2] if array.ndim > 1 else (1, array.size)
    return array.reshape(*leading, -1, array.shape[-1] if array.ndim > 2 else 1)


def _allowance(expected: NDArray[Any], slack: float) -> NDArray[np.float32]:
    size: NDArray[np.float32] = np.abs(expected, dtype=np.float32)
    if not np.isfinite(size.max(initial=0)):
        size = np.nan_to_num(size, nan=0, posinf=0)
    typical = float(np.sqrt(np.vdot(size, size) / max(size.size, 1)))
    size *= np.float32(_RELATIVE * slack)
    size += np.float32(max(typical * _OF_TYPICAL * slack, float(np.finfo(np.float16).smallest_subnormal)))
    return size


def _histogram(error: NDArray[np.float32], largest: float, step: float | None, unwritten: int) -> dict[str, int]:
    bins = {label: edge * step for label, edge in _STEP_BINS.items()} if step else _FLOAT_BINS
    above = [error.size - unwritten]
    above += [int(np.count_nonzero(error > edge)) if largest > edge else 0 for edge in bins.values()]
    counts = {label: above[index] - above[index + 1] for index, label in enumerate(bins)}
    return {**counts, ">64" if step else ">10": above[-1]}


def _heat(excess: NDArray[np.float32]) -> NDArray[np.float32]:
    heat: NDArray[np.float32] = excess.max(axis=3, initial=0).max(axis=0, initial=0)
    for axis, size in enumerate(heat.shape):
        if size > _HEAT_CELLS:
            heat = np.maximum.reduceat(heat, np.arange(_HEAT_CELLS) * size // _HEAT_CELLS, axis)
    return heat
