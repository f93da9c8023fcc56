"""Arrays of pixels and channels.

Values for each pixel have the axes row, column and channel, and values that all pixels share have only the last. In
both, the channel may be split into two axes, plane and lane, so that the array can be a view of the NPU's memory.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.chip import Chip
from rkdiff.util.halves import widen

Cube = NDArray[Any]


@cache
def raw(size: int) -> np.dtype[Any]:
    """The type of an element that is this many bytes, with no meaning."""
    return np.dtype(f"V{size}")


def shape_of(cube: Cube) -> tuple[int, ...]:
    """With one axis for the channel."""
    shape = cube.shape
    return shape if len(shape) % 2 else (*shape[:-2], shape[-2] * shape[-1])


def joined(cube: Cube) -> Cube:
    """With one axis for the channel. It is a new array if the channel was split."""
    if cube.ndim % 2:
        return cube
    return cube.view(raw(cube.shape[-1] * cube.itemsize))[..., 0].copy().view(cube.dtype)


def with_channels(pixels: Cube, channels: int) -> Cube:
    """The last axis cut, or filled with zeros, to that length."""
    if pixels.shape[-1] >= channels:
        return pixels[..., :channels]
    filled = np.zeros((*pixels.shape[:-1], channels), pixels.dtype)
    filled[..., : pixels.shape[-1]] = pixels
    return filled


def as_floats(cube: Cube, channels: int, dtype: np.dtype[Any]) -> Cube:
    """A new array with one axis for that many channels."""
    values = with_channels(joined(cube), channels)
    if values.dtype == np.float16 and dtype == np.float32:
        return widen(values)
    return values.astype(dtype, order="C")


def atoms_of(pixels: Cube, chip: Chip) -> NDArray[Any]:
    """Values by row, column and channel as atoms by row, column and plane, with zeros to fill the last atom."""
    size = chip.pixel_bytes(pixels.itemsize)
    per_atom = size // pixels.itemsize
    whole = with_channels(pixels, -(-pixels.shape[-1] // per_atom) * per_atom)
    return np.ascontiguousarray(whole).view(raw(size))
