"""The sums of products of a convolution, in numpy. Floating-point sums are float32, and integer sums are exact."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rkdiff.execute.software.cubes import Cube, as_floats, with_channels
from rkdiff.execute.software.memory import check_size
from rkdiff.execute.software.native import SMALL_WORK
from rkdiff.execute.software.weights import Weights

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_EXACT_IN_FLOAT32 = 2**24
_PATCH_ELEMENTS = 1 << 18  # Of one band of windows, so that it is still in the cache when it is multiplied.
_SHORTEST_BAND = 256
_SHORTEST_RUN = 64


class KernelWalk(NamedTuple):
    """How the kernel moves along one axis. Padding at the far end follows from the number of outputs."""

    outputs: int
    taps: int
    stride: int
    dilation: int
    padding: int

    @property
    def extent(self) -> int:
        return (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1


class PendingSums(NamedTuple):
    """Sums that are still to be computed. c/binding.c reads these members by position."""

    pixels: Cube
    fill: Cube | float
    """What padding holds."""
    offsets: Cube | int
    """A number for each kernel, or in depthwise mode for each channel, which is added to its weights. 0 for none."""
    weights: Weights
    rows: KernelWalk
    columns: KernelWalk
    channels: int
    """How many of the input's channels take part."""
    depthwise: bool

    @property
    def depth(self) -> int:
        """The products in one sum."""
        return self.rows.taps * self.columns.taps * (1 if self.depthwise else self.channels)

    def sums(self, outputs: int) -> Cube:
        """By row, column and kernel, filled with zeros to `outputs` channels."""
        count = self.channels if self.depthwise else min(self.weights.number, outputs)
        offsets = as_floats(self.offsets, count, _FLOAT32) if isinstance(self.offsets, np.ndarray) else np.zeros(1)
        run = self._exact_run(int(np.abs(offsets).max()))
        kind: np.dtype[Any]
        if run >= (self.depth if self.depthwise else min(self.depth, _SHORTEST_RUN)):
            kind = _FLOAT32
        else:
            kind, run = _FLOAT64, self.depth
        stored = self.weights.unblocked()[:count, ..., : self.channels]
        weights = as_floats(stored.reshape(-1, 1, self.channels), self.channels, kind)
        matrix = weights.reshape(self.depth, count) if self.depthwise else weights.reshape(count, self.depth).T
        if offsets.any():
            matrix += offsets
        padded = self._padded(kind)
        if self.depthwise:
            return with_channels(_depthwise(self._patches(padded), matrix), outputs)
        small = self.rows.outputs * self.columns.outputs * outputs * self.depth <= SMALL_WORK
        multiply = _in_order if small and self.pixels.dtype.kind != "i" else _by_bands
        sums = multiply(self._patches(padded), matrix, run)
        if np.isnan(sums[..., 0]).any():
            # The vendor's streams read leftover memory, which may spell NaN, and give it weights of zero.
            padded[..., ~weights.any(axis=(0, 1))] = 0
            sums = multiply(self._patches(padded), matrix, run)
        return with_channels(sums, outputs)

    def _exact_run(self, largest_offset: int) -> int:
        """How many products may be summed in float32. For integers, that is as many as stay exact."""
        if self.pixels.dtype.kind != "i":
            return self.depth
        largest = 1 << 8 * self.pixels.itemsize - 1
        return min(_EXACT_IN_FLOAT32 // (largest * (largest + largest_offset)), self.depth)

    def _padded(self, kind: np.dtype[Any]) -> Cube:
        """Exactly the pixels that the windows cover."""
        top, left, height, width = self.rows.padding, self.columns.padding, self.rows.extent, self.columns.extent
        inside = as_floats(self.pixels[: max(height - top, 0), : max(width - left, 0)], self.channels, kind)
        if inside.shape[:2] == (height, width):
            return inside
        padded = np.empty((height, width, self.channels), kind)
        bottom, right = top + inside.shape[0], left + inside.shape[1]
        padded[top:bottom, left:right] = inside
        padded[:top] = padded[bottom:] = padded[:, :left] = padded[:, right:] = self.fill
        return padded

    def _patches(self, padded: Cube) -> Cube:
        """A view by output row, output column, kernel row, kernel column and channel."""
        (row, column, channel), rows, columns = padded.strides, self.rows, self.columns
        return np.lib.stride_tricks.as_strided(
            padded,
            (rows.outputs, columns.outputs, rows.taps, columns.taps, self.channels),
            (row * rows.stride, column * columns.stride, row * rows.dilation, column * columns.dilation, channel),
        )


def _by_bands(patches: Cube, matrix: Cube, run: int) -> Cube:
    """With numpy's matrix product, for `run` rows of the matrix at a time."""
    (height, width), (depth, kernels) = patches.shape[:2], matrix.shape
    sums = np.empty((height, width, kernels), _FLOAT64 if run < depth else matrix.dtype)
    band = -(-max(_PATCH_ELEMENTS // depth, _SHORTEST_BAND) // width)
    check_size(patches[:band].nbytes, "CNA_DATA_SIZE3.DATAOUT_ATOMICS")
    for top in range(0, height, band):
        flat, target = patches[top : top + band].reshape(-1, depth), sums[top : top + band].reshape(-1, kernels)
        target[:] = flat[:, :run] @ matrix[:run]
        for start in range(run, depth, run):
            target += flat[:, start : start + run] @ matrix[start : start + run]
    return sums


def _in_order(patches: Cube, matrix: Cube, depth: int) -> Cube:
    """One product after another, as the loops in C add them."""
    # numpy keeps that order only along an axis that is not the innermost, so there are two kernels at least.
    kernels = with_channels(matrix, max(matrix.shape[1], 2))
    products = np.multiply(patches.reshape(-1, depth).T[:, :, None], kernels[:, None], order="C")
    sums: Cube = np.add.reduce(products, initial=0)
    return sums.reshape(*patches.shape[:2], -1)[..., : matrix.shape[1]]


def _depthwise(patches: Cube, matrix: Cube) -> Cube:
    height, width, _, columns, channels = patches.shape
    sums = np.zeros((height, width, channels), matrix.dtype)
    for tap, weights in enumerate(matrix):
        sums += patches[:, :, tap // columns, tap % columns] * weights
    return sums
