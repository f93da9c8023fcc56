"""Where the elements of a logical tensor lie in a feature map.

A tensor's flat index is cut into factors, each of which runs along the map's images, channels or pixels. A Reshape or a
Transpose then changes only this description, and data moves only when an op needs other axes in the channels.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod
from operator import mul
from typing import NamedTuple

from rkdiff.emit.maps import Dimensions, FeatureMap
from rkdiff.workload.model import Sizes

IMAGES, CHANNELS, PIXELS = range(3)


class Factor(NamedTuple):
    size: int
    place: int
    """IMAGES, CHANNELS or PIXELS."""
    step: int
    """In images, channels or pixels."""


class AxisOrder(NamedTuple):
    """The logical axes that run along each part of a map, outermost first."""

    images: tuple[int, ...]
    channels: tuple[int, ...]
    pixels: tuple[int, ...]

    @classmethod
    def usual(cls, rank: int) -> AxisOrder:
        """NCHW."""
        return cls((0,), (1,), tuple(range(2, rank))) if rank > 1 else cls((), tuple(range(rank)), ())

    @classmethod
    def along(cls, rank: int, *channels: int) -> AxisOrder:
        """Every other axis among the pixels."""
        return cls((), channels, tuple(axis for axis in range(rank) if axis not in channels))

    def dimensions(self, shape: Sizes) -> Dimensions:
        images, channels, pixels = (prod(shape[axis] for axis in axes) for axes in self)
        width = shape[self.pixels[-1]] if len(self.pixels) > 1 else 1
        return images, channels, pixels // width, width

    def factors(self, shape: Sizes) -> list[Factor]:
        """One for each axis."""
        found = {
            axis: Factor(shape[axis], place, prod(shape[inner] for inner in axes[number + 1 :]))
            for place, axes in enumerate(self)
            for number, axis in enumerate(axes)
        }
        return [found[axis] for axis in range(len(shape))]


@dataclass(frozen=True)
class TensorPlacement:
    map: FeatureMap
    shape: Sizes
    factors: tuple[Factor, ...]
    """Outermost first, and as few as can be."""

    @classmethod
    def of(cls, map: FeatureMap, shape: Sizes, arrangement: AxisOrder) -> TensorPlacement:
        return cls(map, shape, merged(arrangement.factors(shape)))

    def has(self, arrangement: AxisOrder) -> bool:
        return self.factors == merged(arrangement.factors(self.shape))

    def reshaped(self, shape: Sizes) -> TensorPlacement:
        return TensorPlacement(self.map, shape, self.factors)

    def transposed(self, order: Sequence[int]) -> TensorPlacement | None:
        """None where an axis ends within a factor that it does not divide."""
        if (axes := self._by_axis()) is None:
            return None
        shape = tuple(self.shape[axis] for axis in order)
        return TensorPlacement(self.map, shape, merged(factor for axis in order for factor in axes[axis]))

    def nearest_arrangement(self) -> AxisOrder:
        """Its own if it has one. Otherwise one that keeps the channels of an atom together, if that can be."""
        rank, axes = len(self.shape), self._by_axis()
        if axes is None or self.has(AxisOrder.usual(rank)):
            return AxisOrder.usual(rank)
        if max(map(len, axes)) > 1:
            lanes = (axis for axis, factors in enumerate(axes) if any(f[1:] == (CHANNELS, 1) for f in factors))
            return AxisOrder.along(rank, *lanes)
        spots = [factors[0] if factors else Factor(1, PIXELS, self.map.pixels) for factors in axes]
        ordered = sorted(range(rank), key=lambda axis: -spots[axis].step)
        return AxisOrder(*(tuple(axis for axis in ordered if spots[axis].place == place) for place in range(3)))

    def arrangement_along(self, axis: int) -> AxisOrder:
        """One that has just that axis in the channels: the present one, if it does."""
        nearest = self.nearest_arrangement()
        others = tuple(other for other in nearest.channels if other != axis)
        if axis in nearest.channels and prod(self.shape[other] for other in others) == 1:
            return AxisOrder(others + nearest.images, (axis,), nearest.pixels)
        return AxisOrder.along(len(self.shape), axis)

    def _by_axis(self) -> list[list[Factor]] | None:
        if (pieces := cut_at(self.factors, {*_edges(self.shape), *_edges(f.size for f in self.factors)})) is None:
            return None
        axes: list[list[Factor]] = [[] for _ in self.shape]
        for size, factors in zip(self.shape, axes, strict=True):
            while prod(factor.size for factor in factors) < size:
                factors.append(pieces.pop(0))
        return axes


def merged(factors: Iterable[Factor]) -> tuple[Factor, ...]:
    result: list[Factor] = []
    for factor in factors:
        if factor.size == 1:
            continue
        if result and result[-1][1:] == (factor.place, factor.step * factor.size):
            factor = factor._replace(size=factor.size * result.pop().size)
        result.append(factor)
    return tuple(result)


def cut_at(factors: Sequence[Factor], edges: set[int]) -> list[Factor] | None:
    """The factors cut wherever the flat index passes one of these counts, which include their own edges."""
    ordered = sorted(edges | {1})
    if any(outer % inner for inner, outer in pairwise(ordered)):
        return None
    pieces, below = [], 1
    for size, place, step in reversed(factors):
        inside = [edge for edge in ordered if below <= edge <= below * size]
        pieces += [Factor(outer // inner, place, step * inner // below) for inner, outer in pairwise(inside)]
        below *= size
    return pieces[::-1]


def paired(first: Sequence[Factor], second: Sequence[Factor], atom: int = 0) -> list[tuple[Factor, Factor]] | None:
    """Two placements of one tensor cut into the same factors, and with `atom` also where a plane ends."""
    edges: set[int] = set()
    for factors in first, second:
        for factor, top in zip(reversed(factors), _edges(f.size for f in factors), strict=True):
            edges.add(top)
            if factor.place == CHANNELS and factor.step < atom < factor.step * factor.size:
                if atom % factor.step or factor.step * factor.size % atom:
                    return None
                edges.add(top // factor.size * atom // factor.step)
    ours, theirs = cut_at(first, edges), cut_at(second, edges)
    return None if ours is None or theirs is None else list(zip(ours, theirs, strict=True))


def atoms_of(factor: Factor, map: FeatureMap) -> int:
    """The step of a factor that is not within an atom."""
    if factor.place == CHANNELS:
        return factor.step // map.atom_channels * map.plane_stride
    return factor.step * (map.strides.image if factor.place == IMAGES else 1)


def _edges(sizes: Iterable[int]) -> list[int]:
    """From the innermost factor outwards, the elements up to the end of each."""
    return list(accumulate(reversed(list(sizes)), mul))
