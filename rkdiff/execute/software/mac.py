"""The sums of products of a convolution. Floating-point sums are float32, and integer sums are exact."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software import native
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.memory import check_size, with_channels

Array = NDArray[Any]

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_EXACT_IN_FLOAT32 = 2**24
_PATCH_ELEMENTS = 1 << 18  # Of one band of windows, so that it is still in the cache when it is multiplied.
_SHORTEST_BAND = 256
_SHORTEST_RUN = 64
_RUNS_IN_INT32 = 2**31 // _EXACT_IN_FLOAT32 - 1


class Window(NamedTuple):
    """How the kernel moves along one axis."""

    outputs: int
    taps: int
    stride: int
    dilation: int
    padding: int

    @property
    def extent(self) -> int:
        return (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1


def direct(padded: Array, weights: Array, offsets: Array | None, rows: Window, columns: Window, outputs: int) -> Array:
    """Sums by row, column and kernel, filled with zeros to `outputs` channels.

    `offsets` has a number for each kernel, which is added to all its weights.
    """
    depth = weights[0].size
    run = _exact_run(padded, offsets, depth)
    kind = _FLOAT32 if run >= min(depth, _SHORTEST_RUN) else _FLOAT64
    run = run if kind == _FLOAT32 else depth
    loops = native.loops()
    if loops and kind == _FLOAT32 and depth // run < _RUNS_IN_INT32:
        return loops.direct(_floats(padded, kind), weights, offsets, rows, columns, outputs, run if run < depth else 0)
    matrix = _floats(weights, kind).reshape(len(weights), depth).T
    if offsets is not None:
        matrix += offsets
    patches = _patches(_floats(padded, kind), rows, columns)
    sums = np.empty((rows.outputs, columns.outputs, len(weights)), _FLOAT64 if run < depth else kind)
    band = -(-max(_PATCH_ELEMENTS // depth, _SHORTEST_BAND) // columns.outputs)
    check_size(patches[:band].nbytes, "CNA_DATA_SIZE3.DATAOUT_ATOMICS")
    for top in range(0, rows.outputs, band):
        flat, target = patches[top : top + band].reshape(-1, depth), sums[top : top + band].reshape(-1, len(weights))
        target[:] = flat[:, :run] @ matrix[:run]
        for start in range(run, depth, run):
            target += flat[:, start : start + run] @ matrix[start : start + run]
    return with_channels(sums, outputs)


def depthwise(padded: Array, weights: Array, offsets: Array | None, rows: Window, columns: Window) -> Array:
    """Sums by row, column and channel. `offsets` has a number for each channel, which is added to its weights."""
    taps = rows.taps * columns.taps
    kind = _FLOAT32 if _exact_run(padded, offsets, taps) == taps else _FLOAT64
    padded, weights = _floats(padded, kind), _floats(weights, kind)
    if offsets is not None:
        weights += offsets
    loops = native.loops()
    if loops and kind == _FLOAT32:
        return loops.depthwise(padded, weights, rows, columns)
    patches = _patches(padded, rows, columns)
    if columns.stride != 1:
        return np.einsum("yxijc,ijc->yxc", patches, weights)  # type: ignore[no-any-return]
    # With a whole row as the inner loop, numpy spends its time multiplying.
    lines = patches.transpose(0, 2, 3, 1, 4).reshape(rows.outputs, rows.taps, columns.taps, -1)
    sums: Array = np.einsum("yijn,ijn->yn", lines, np.tile(weights, columns.outputs))
    return sums.reshape(rows.outputs, columns.outputs, -1)


def _floats(values: Array, kind: np.dtype[Any]) -> Array:
    return Calculation(values, integer=kind == _FLOAT64).result()


def _exact_run(pixels: Array, offsets: Array | None, depth: int) -> int:
    """How many of `depth` products may be summed in float32. For integers, that is as many as stay exact."""
    if pixels.dtype.kind != "i":
        return depth
    largest = 1 << 8 * pixels.itemsize - 1
    largest_weight = largest + (0 if offsets is None else int(np.abs(offsets).max()))
    return min(_EXACT_IN_FLOAT32 // (largest * largest_weight), depth)


def _patches(padded: Array, rows: Window, columns: Window) -> Array:
    """A view by output row, output column, kernel row, kernel column and channel."""
    row, column, channel = padded.strides
    return np.lib.stride_tricks.as_strided(
        padded,
        (rows.outputs, columns.outputs, rows.taps, columns.taps, padded.shape[-1]),
        (row * rows.stride, column * columns.stride, row * rows.dilation, column * columns.dilation, channel),
    )
