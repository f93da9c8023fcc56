"""Parts of a tensor along one axis. A whole tensor can look right while one of them is ruined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Slice:
    axis: int
    start: int
    stop: int
    label: str = ""
    """The tensor that was concatenated into this place."""

    def of(self, array: Array) -> Array:
        return array[(slice(None),) * self.axis + (slice(self.start, self.stop),)]

    def __str__(self) -> str:
        place = f"[{':, ' * self.axis}{self.start}:{self.stop}]"
        return f"{place} (from {self.label})" if self.label else place


def concatenated(axis: int, parts: Sequence[tuple[str, tuple[int, ...]]]) -> tuple[Slice, ...]:
    """Where each named shape lands in their concatenation."""
    axis %= len(parts[0][1])
    stops = np.cumsum([shape[axis] for _, shape in parts]).tolist()
    return tuple(Slice(axis, stop - shape[axis], stop, name) for (name, shape), stop in zip(parts, stops, strict=True))


def profile(values: Array, axis: int) -> Array:
    """The rms at each index of an axis."""
    axes = list(range(values.ndim))
    with np.errstate(over="ignore"):
        totals = np.einsum(values, axes, values, axes, [axis])
        if not np.isfinite(totals).all():
            totals = np.einsum(values, axes, values, axes, [axis], dtype=np.float64)
    return np.asarray(np.sqrt(totals / max(values.size // values.shape[axis], 1)))


def touched(marked: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    """For each index of an axis, whether any value there is marked."""
    return np.asarray(marked.any(axis=tuple(other for other in range(marked.ndim) if other != axis)))


def axes_of(values: Array, fewest_values: int) -> list[int]:
    """The axes that have several slices, each with enough values to judge."""
    return [axis for axis, side in enumerate(values.shape) if side > 1 and values.size >= fewest_values * side]


def marked_slices(flags: Array, axis: int) -> Iterator[Slice]:
    """One slice for each unbroken run of flagged indices."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return (Slice(axis, start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True))


def narrowest_holding(wrong: Array) -> Slice | None:
    """The smallest slice outside which nothing is wrong, if it leaves out a fair part of the tensor."""
    best, best_share = None, 0.8
    for axis in axes_of(wrong, 1):
        indices = np.flatnonzero(touched(wrong, axis)).tolist()
        if indices and (share := (indices[-1] + 1 - indices[0]) / wrong.shape[axis]) < best_share:
            best, best_share = Slice(axis, indices[0], indices[-1] + 1), share
    return best
