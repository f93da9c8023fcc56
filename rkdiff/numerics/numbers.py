"""Checks the result of a stream against its reference, for `diff` and `run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.numerics.histogram import by_size
from rkdiff.numerics.patterns import as_nchw, describe
from rkdiff.numerics.tolerance import STEPS_ALLOWED as STEPS_ALLOWED
from rkdiff.numerics.tolerance import absolute_errors, result_allowance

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
    values, expected = as_nchw(values), as_nchw(expected)
    missing = as_nchw(unwritten) if unwritten is not None and unwritten.any() else None
    errors = absolute_errors(values, expected)
    written = errors if missing is None else errors[~missing]
    largest, histogram = float(written.max(initial=0)), by_size(written, step)
    with np.errstate(over="ignore"):
        excess = np.divide(errors, result_allowance(expected, step, slack).largest, out=errors)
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


def _heat(excess: NDArray[np.float32]) -> NDArray[np.float32]:
    heat: NDArray[np.float32] = excess.max(axis=3, initial=0).max(axis=0, initial=0)
    for axis, size in enumerate(heat.shape):
        if size > _HEAT_CELLS:
            heat = np.maximum.reduceat(heat, np.arange(_HEAT_CELLS) * size // _HEAT_CELLS, axis)
    return heat
