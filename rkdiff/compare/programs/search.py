"""Finds where a block of values lies in a larger array."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Corner = tuple[int, ...]
_PROBES = 24
"""The values of a block by which candidate positions are ranked, before the best one is compared in full."""
_MOST_CANDIDATES = 20_000
_FEWEST_INSIDE = 8
_CHANCE_SHARE = 0.04
"""Fewer agreeing values than this share of a block may be chance."""


@dataclass(frozen=True, eq=False)
class Match:
    """A block laid over an array. What hangs over the array's edge is padding, and is left out."""

    corner: Corner
    window: tuple[slice, ...]
    """The part of the array that the block covers."""
    values: Array
    agrees: Mask

    @property
    def is_whole(self) -> bool:
        return bool(self.agrees.size and self.agrees.all())


class Volume:
    """An array with three axes, and the error that each of its values allows."""

    def __init__(self, values: Array, tolerance: Array | float = 0.0) -> None:
        self.values = np.ascontiguousarray(values, np.float32)
        self._tolerance = np.broadcast_to(np.asarray(tolerance, np.float32), values.shape)
        self._widest = float(np.max(tolerance))

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self.values, axis=None)
        return order, self.values.ravel()[order]

    @cached_property
    def _median(self) -> float:
        """After a ReLU half of the values are this one, so it says nothing of a block's place."""
        return float(self._sorted[1][self.values.size // 2])

    def at(self, corner: Corner, block: Array) -> Match:
        starts = [max(start, 0) for start in corner]
        ends = [
            max(min(start + size, limit), 0)
            for start, size, limit in zip(corner, block.shape, self.values.shape, strict=True)
        ]
        window = tuple(slice(start, max(start, end)) for start, end in zip(starts, ends, strict=True))
        inside = block[
            tuple(slice(part.start - start, part.stop - start) for part, start in zip(window, corner, strict=True))
        ]
        with np.errstate(invalid="ignore"):
            return Match(corner, window, inside, np.abs(inside - self.values[window]) <= self._tolerance[window])

    def find(self, block: Array, taken: Mask | None = None) -> Match | None:
        """The place where the whole block agrees, or else where more of it does than chance explains.

        Of equally good positions, one that is not `taken` is preferred.
        """
        block = np.asarray(block, np.float32)
        best, most = None, max(_FEWEST_INSIDE - 1, int(_CHANCE_SHARE * min(block.size, self.values.size)))
        for anchor in self._anchors(block):
            corner = self._best_corner(block, anchor, taken)
            if corner is None:
                continue
            match = self.at(corner, block)
            is_new = taken is not None and not taken[match.window].any()
            if match.is_whole and (is_new or match.values.size >= min(block.size, self.values.size, _FEWEST_INSIDE)):
                return match
            agreeing = int(np.count_nonzero(match.agrees & (match.values != self._median)))
            if agreeing > most:
                best, most = match, agreeing
        return best

    def correlate(self, block: Array) -> tuple[Corner, float]:
        """The place where the block's first values fit best under some scale and offset, and the correlation there."""
        size = [min(ours, theirs) for ours, theirs in zip(block.shape, self.values.shape, strict=True)]
        probes = _probes(tuple(size))
        sample = block[probes].astype(np.float32)
        sample -= sample.mean()
        room = [limit - extent + 1 for limit, extent in zip(self.values.shape, size, strict=True)]
        products, sums, squares = np.zeros((3, *room), np.float32)
        for weight, *place in zip(sample, *probes, strict=True):
            part = self.values[tuple(slice(start, start + count) for start, count in zip(place, room, strict=True))]
            products += weight * part
            sums += part
            squares += part * part
        with np.errstate(all="ignore"):
            scores = np.nan_to_num(
                products / np.sqrt((squares - sums * sums / len(sample)) * (sample @ sample)), posinf=0
            )
        return tuple(map(int, np.unravel_index(scores.argmax(), scores.shape))), float(scores.max())

    def _anchors(self, block: Array) -> list[Corner]:
        """Rare values have few candidates. The first row and the first value serve where the rest is wrong."""
        rarity = np.abs(block - np.float32(self._median))
        rarity[~(rarity <= np.abs(self._sorted[1][[0, -1]] - self._median).max() + self._widest)] = -1
        rarest = tuple(map(int, np.unravel_index(rarity.argmax(), block.shape)))
        return list(dict.fromkeys([rarest, (0, 0, int(rarity[0, 0].argmax())), (0, 0, 0)]))

    def _best_corner(self, block: Array, anchor: Corner, taken: Mask | None) -> Corner | None:
        order, ordered = self._sorted
        low = int(np.searchsorted(ordered, np.float32(block[anchor] - self._widest)))
        high = int(np.searchsorted(ordered, np.float32(block[anchor] + self._widest), "right"))
        if low >= high:
            return None
        nearest = int(np.searchsorted(ordered, block[anchor]))
        candidates = order[max(low, nearest - _MOST_CANDIDATES // 2) : min(high, nearest + _MOST_CANDIDATES // 2)]
        corners = np.stack(np.unravel_index(candidates, self.values.shape)) - np.array(anchor)[:, None]
        probes = _probes(tuple(min(ours, theirs) for ours, theirs in zip(block.shape, self.values.shape, strict=True)))
        indices = corners[:, :, None] + np.stack(probes)[:, None]
        limits = np.array(self.values.shape)[:, None, None]
        inside = ((indices >= 0) & (indices < limits)).all(axis=0)
        index = tuple(np.clip(indices, 0, limits - 1))
        with np.errstate(invalid="ignore"):
            errors = np.abs(self.values[index] - block[probes])
            agrees = inside & (errors <= self._tolerance[index])
        score = agrees @ np.where(block[probes] == self._median, 0.1, 1.0)
        is_taken = np.zeros(len(candidates), bool) if taken is None else taken.ravel()[candidates]
        best = np.lexsort((np.where(agrees, errors, 0).sum(axis=1), is_taken, -score.round(3)))[0]
        return tuple(corners[:, best].tolist())


def _probes(shape: tuple[int, ...]) -> tuple[Array, ...]:
    """The first few indices of a block, and others that the golden ratio spreads over its rows and columns."""
    size = int(np.prod(shape))
    if size <= _PROBES:
        return np.unravel_index(np.arange(size), shape)
    spread = (np.arange(1, _PROBES - 3) * 0.6180339887 % 1 * size).astype(np.int64)
    return np.unravel_index(np.concatenate([np.arange(4), spread]), shape)
