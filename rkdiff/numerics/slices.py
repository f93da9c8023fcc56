"""Parts of a tensor along one axis. A whole tensor can look right while one of them is ruined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rkdiff.workload.inputs import Array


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
    others = tuple(other for other in range(values.ndim) if other != axis)
    return np.asarray(np.sqrt(np.mean(np.square(values, dtype=np.float64), others)))


def axes_of(values: Array, fewest_values: int) -> list[int]:
    """The axes that have several slices, each with enough values to judge."""
    return [axis for axis, side in enumerate(values.shape) if side > 1 and values.size >= fewest_values * side]


def runs(flags: Array, axis: int) -> Iterator[Slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return (Slice(axis, start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True))


def narrowest_holding(wrong: Array) -> Slice | None:
    """The smallest slice outside which nothing is wrong, if it leaves out a fair part of the tensor."""
    best, best_share = None, 0.8
    for axis in axes_of(wrong, 1):
        indices = np.flatnonzero(profile(wrong, axis)).tolist()
        if indices and (share := (indices[-1] + 1 - indices[0]) / wrong.shape[axis]) < best_share:
            best, best_share = Slice(axis, indices[0], indices[-1] + 1), share
    return best
