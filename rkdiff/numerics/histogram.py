"""Counts errors in bins: by size for a stream's result, and with their sign for a layer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FLOAT_BINS = {"≤1e-4": 1e-4, "≤1e-3": 1e-3, "≤0.01": 1e-2, "≤0.1": 0.1, "≤1": 1.0, "≤10": 10.0}
_STEP_BINS = {"0": 0.5, "1": 1.5, "2": 2.5, "3-4": 4.5, "5-16": 16.5, "17-64": 64.5}
_BINS_EACH_SIDE = 8


@dataclass(frozen=True)
class Histogram:
    """Signed errors. Bins are `width` steps wide and centred on its multiples; the middle one is centred on 0."""

    width: int
    counts: tuple[int, ...]


def by_size(errors: NDArray[Any], scale: float | None) -> dict[str, int]:
    """Absolute errors under the labels that reports show. With a quantisation step, the bins count steps."""
    bins = {label: edge * scale for label, edge in _STEP_BINS.items()} if scale else _FLOAT_BINS
    return dict(zip([*bins, ">64" if scale else ">10"], _counts(errors, list(bins.values())), strict=True))


def by_sign(errors: NDArray[Any], step: float, largest: float) -> Histogram:
    """`largest` is the largest error in steps. The bins are wide enough to reach it."""
    least = largest / (_BINS_EACH_SIDE + 0.5)
    decade = 10 ** math.floor(math.log10(max(least, 1)))
    # Narrow bins are odd, so that each holds as many whole steps as the next.
    width = int(next(decade * factor for factor in (1, 3, 5, 10) if decade * factor >= least))
    edges = [(place + 0.5) * width * step for place in range(-_BINS_EACH_SIDE, _BINS_EACH_SIDE)]
    return Histogram(width, tuple(_counts(errors, edges)))


def _counts(errors: NDArray[Any], edges: Sequence[float]) -> list[int]:
    """The errors up to each edge and above the one before, and then those above the last edge."""
    least, most = float(errors.min(initial=0)), float(errors.max(initial=0))
    above = [0 if edge >= most else errors.size if edge < least else np.count_nonzero(errors > edge) for edge in edges]
    return [int(first - second) for first, second in pairwise([errors.size, *above, 0])]
