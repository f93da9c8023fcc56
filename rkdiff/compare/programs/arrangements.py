"""The ways in which a program may map a tensor onto the channels, rows and columns of its tasks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from rkdiff.compare.programs.search import Array, Corner, Mask, Match, Volume


class Arrangement(NamedTuple):
    of_tensor: Callable[[Array], Array]
    """From an NCHW tensor to the volume in which blocks are looked for."""
    of_block: Callable[[Array], Array]
    """From a task's channels, rows and columns to a block of that volume."""


def _stacked(tensor: Array) -> Array:
    return tensor.transpose(1, 0, 2, 3).reshape(tensor.shape[1], -1, tensor.shape[3])


def _one_row(cube: Array) -> Array:
    return cube.reshape(len(cube), 1, -1)


def _atoms(cube: Array) -> Array:
    return cube.transpose(1, 2, 0).reshape(1, 1, -1)


BOXES = Arrangement(_stacked, lambda cube: cube)
"""A task takes some channels, rows and columns. The rows of each image follow those of the one before."""
PIXEL_RUNS = Arrangement(lambda tensor: _one_row(_stacked(tensor)), _one_row)
"""A task takes consecutive pixels, as when a convolution is run as a matrix product."""
TRANSPOSED = Arrangement(lambda tensor: _one_row(_stacked(tensor)).T, _one_row)
"""A matrix product with its operands exchanged, whose channels are the tensor's pixels."""


@cache
def element_runs(atom_bytes: int) -> tuple[Arrangement, ...]:
    """An element-wise op may take the tensor as one long array, in NCHW or NHWC order."""
    return (
        Arrangement(lambda tensor: tensor.reshape(1, 1, -1), _atoms),
        Arrangement(lambda tensor: tensor.transpose(0, 2, 3, 1).reshape(1, 1, -1), _atoms),
        Arrangement(lambda tensor: tensor.reshape(1, 1, -1), lambda cube: _atoms(_in_planes(cube, atom_bytes))),
    )


def _in_planes(cube: Array, atom_bytes: int) -> Array:
    """With the planes one below the other, as they lie in memory."""
    lanes = min(atom_bytes // cube.itemsize, len(cube))
    whole = cube[: len(cube) // lanes * lanes]
    return whole.reshape(-1, lanes, *cube.shape[1:]).swapaxes(0, 1).reshape(lanes, -1, cube.shape[2])


class Found(NamedTuple):
    arrangement: Arrangement
    match: Match
    indices: Array
    """For each value of the match, its index in the flattened tensor."""


class _Arranged:
    def __init__(self, arrangement: Arrangement, tensor: Array, tolerance: Array | float) -> None:
        self._arrangement, self._tensor, self._tolerance = arrangement, tensor, tolerance

    @cached_property
    def volume(self) -> Volume:
        arrange, tolerance = self._arrangement.of_tensor, self._tolerance
        return Volume(arrange(self._tensor), arrange(tolerance) if isinstance(tolerance, np.ndarray) else tolerance)

    @cached_property
    def indices(self) -> Array:
        return self._arrangement.of_tensor(np.arange(self._tensor.size, dtype=np.int32).reshape(self._tensor.shape))

    @cached_property
    def taken(self) -> Mask:
        return np.zeros(self.volume.values.shape, bool)


class TensorSearch:
    """Looks for tasks' cubes in one NCHW tensor, first in the arrangement that fitted last."""

    def __init__(self, tensor: Array, tolerance: Array | float, arrangements: list[Arrangement]) -> None:
        self.arrangements = list(arrangements)
        self._arranged = {each: _Arranged(each, tensor, tolerance) for each in arrangements}

    def volume(self, arrangement: Arrangement) -> Volume:
        return self._arranged[arrangement].volume

    def find(self, cube: Array, decode: Callable[[Array], Array] = np.asarray) -> Found | None:
        """`decode` turns stored values into the tensor's. Unless most of the cube agrees, it gives the best match.

        A corner of the cube may agree with the tensor's edge in a wrong arrangement too.
        """
        best = None
        for arrangement in self.arrangements:
            arranged = self._arranged[arrangement]
            match = arranged.volume.find(decode(arrangement.of_block(cube)), arranged.taken)
            if match is None:
                continue
            found = Found(arrangement, match, arranged.indices[match.window])
            if match.is_whole and 2 * match.values.size > min(cube.size, arranged.volume.values.size):
                self.arrangements.sort(key=lambda each: each is not arrangement)
                return found
            if best is None or match.agrees.sum() > best.match.agrees.sum():
                best = found
        return best

    def at(self, arrangement: Arrangement, corner: Corner, cube: Array) -> Found:
        arranged = self._arranged[arrangement]
        match = arranged.volume.at(corner, arrangement.of_block(cube))
        return Found(arrangement, match, arranged.indices[match.window])

    def take(self, found: Found) -> None:
        """Marks a place as filled, so that a cube which fits several goes to another."""
        self._arranged[found.arrangement].taken[found.match.window] = True
