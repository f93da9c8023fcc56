"""Kernels in the order in which the multiplier array reads them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.util.integers import ceil_div, round_up
from rkdiff.workload.operands import seeded_weights
from rkdiff.workload.shape import Shape

ATOM_BYTES = 16
"""The unit of feature memory: one pixel of 8 fp16 or 16 int8 channels."""
ENTRY_BYTES = 64
"""The unit of the convolution buffer: four atoms."""
_DIRECT_CHANNELS = 32
"""Channels that the multiplier array takes from each kernel at a time."""
_RESULT_BYTES = 32
"""The array gives two atoms of results at a time."""


def kernel_group(element_bytes: int, depthwise: bool) -> int:
    """Output channels that are computed together."""
    return (ENTRY_BYTES if depthwise else _RESULT_BYTES) // element_bytes


def group_channels(element_bytes: int, depthwise: bool) -> int:
    """Input channels that are taken together."""
    return kernel_group(element_bytes, depthwise) if depthwise else _DIRECT_CHANNELS


def stored_channels(channels: int, element_bytes: int, depthwise: bool) -> int:
    """Channels with their padding: a short last group has one, two or four atoms, never three."""
    atoms = ceil_div(channels * element_bytes, ATOM_BYTES)
    atoms += atoms % (group_channels(element_bytes, depthwise) * element_bytes // ATOM_BYTES) == 3
    return atoms * ATOM_BYTES // element_bytes


def stored_kernels(kernels: int, element_bytes: int) -> int:
    """An fp16 multiplier works as two int8 ones, so int8 kernels come in pairs."""
    return round_up(kernels, 2 // element_bytes)


def pack_weights(
    weights: NDArray[Any], depthwise: bool = False, group: int | None = None, zero_points: NDArray[Any] | None = None
) -> bytes:
    """OIHW weights as kernel groups, channel groups, rows, columns, kernels, channels. Last groups are short.

    Padding channels hold their kernel's zero point, so that they add nothing.
    """
    if depthwise:
        weights = weights.swapaxes(0, 1)
    kernels, channels, height, width = weights.shape
    stored = kernels if depthwise else stored_kernels(kernels, weights.itemsize)
    padded = np.zeros((stored, stored_channels(channels, weights.itemsize, depthwise), height * width), weights.dtype)
    padded[:kernels, :channels] = weights.reshape(kernels, channels, -1)
    if zero_points is not None:
        padded[:kernels, channels:] = zero_points[:kernels, None, None]
    kernel_runs, channel_runs = _runs(weights.shape, weights.itemsize, depthwise, group)
    pieces = []
    for first_kernel, kernel_groups, size in kernel_runs:
        block = padded[first_kernel : first_kernel + kernel_groups * size]
        parts = [
            block[:, first : first + groups * depth]
            .reshape(kernel_groups, size, groups, depth, -1)
            .transpose(0, 2, 4, 1, 3)
            .reshape(kernel_groups, -1)
            for first, groups, depth in channel_runs
        ]
        pieces.append(np.concatenate(parts, axis=1).tobytes())
    return b"".join(pieces)


def packed_seeded_weights(shape: Shape, seed: int = 0) -> bytes:
    """The weight buffer of an fp16 dense or depthwise shape that runs as one op."""
    return pack_weights(seeded_weights(shape, seed).astype(np.float16), shape.depthwise)


def native_shape(
    shape: tuple[int, ...], element_bytes: int, depthwise: bool = False, group: int | None = None
) -> tuple[int, ...]:
    """Six numbers for each run of equal groups. A depthwise shape is (1, channels, height, width)."""
    kernel_runs, channel_runs = _runs(shape, element_bytes, depthwise, group)
    return tuple(
        number
        for _, kernel_groups, size in kernel_runs
        for _, groups, depth in channel_runs
        for number in (kernel_groups, groups, *shape[2:], size, depth)
    )


_Run = tuple[int, int, int]


def _runs(
    shape: tuple[int, ...], element_bytes: int, depthwise: bool, group: int | None
) -> tuple[list[_Run], list[_Run]]:
    depth = group_channels(element_bytes, depthwise)
    return (
        list(
            _whole_then_short(
                1 if depthwise else stored_kernels(shape[0], element_bytes), group or kernel_group(element_bytes, False)
            )
        ),
        list(_whole_then_short(stored_channels(shape[1], element_bytes, depthwise), depth)),
    )


def _whole_then_short(count: int, size: int) -> Iterator[_Run]:
    """First item, number of groups and their size."""
    whole, rest = divmod(count, size)
    if whole:
        yield 0, whole, size
    if rest:
        yield whole * size, 1, rest
