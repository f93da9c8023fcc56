"""Kernels in the order in which the multiplier array reads them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.chip import DEFAULT_CHIP, Chip
from rkdiff.hardware.dtype import FLOAT16, DType, dtype_named
from rkdiff.util.halves import narrow
from rkdiff.util.integers import ceil_div, round_up


class GroupRun(NamedTuple):
    """Successive groups of kernels, or of channels, that have the same size."""

    first: int
    groups: int
    size: int


class KernelLayout(NamedTuple):
    chip: Chip
    dtype: DType
    depthwise: bool = False
    for_pixels: bool = False
    """The input is packed pixels."""
    symmetric: bool = False
    """All kernels have one scale and a zero point of 0."""
    folded: bool = False
    """The lanes of all of a kernel row's pixels are the channels of one column."""

    def folded_channels(self, columns: int) -> int:
        return round_up(columns * self.chip.pixel_lanes, self.chip.atom_channels(self.dtype))

    @property
    def paired(self) -> bool:
        """Whether each weight is stored beside its negated zero point, and the hardware adds the two."""
        return self.depthwise and self.dtype.is_integer and self.chip.paired_depthwise_weights and not self.symmetric

    def stored_channels(self, channels: int) -> int:
        """Channels with their padding: a short last group has one, two or four atoms, never three."""
        if self.for_pixels and self.chip.pixel_lanes:
            return self.chip.pixel_lanes
        atom = self.chip.atom_channels(self.dtype)
        atoms = ceil_div(channels, atom)
        if self.chip.padded_depthwise_weights or not self.depthwise:
            atoms += atoms % (self.chip.channel_group(self.dtype, self.depthwise) // atom) == 3
        return atoms * atom

    def stored_kernels(self, kernels: int) -> int:
        if self.for_pixels and self.chip.pixel_lanes:
            return round_up(kernels, self.chip.atom_channels(self.dtype))
        return round_up(kernels, max(FLOAT16.bits // self.dtype.bits, 1) if self.chip.paired_int8_kernels else 1)

    def pack(self, weights: NDArray[Any], group: int | None = None, zero_points: NDArray[Any] | None = None) -> bytes:
        """OIHW weights as kernel groups, channel groups, rows, columns, kernels, channels. Last groups are short.

        Real weights are rounded to fp16. Padding channels hold their kernel's zero point, so that they add nothing.
        """
        weights = narrow(weights) if self.dtype is FLOAT16 else weights.astype(self.dtype.numpy, copy=False)
        if self.folded:
            return self._pack_folded(weights, zero_points)
        if self.paired:
            return self._pack_pairs(weights, zero_points)
        return self._pack(weights, group, zero_points).tobytes()

    def _pack_folded(self, weights: NDArray[Any], zero_points: NDArray[Any] | None) -> bytes:
        kernels, channels, height, width = weights.shape
        lanes = self.chip.pixel_lanes
        rows = np.zeros(
            (self.stored_kernels(kernels), self.folded_channels(width) // lanes, lanes, height), weights.dtype
        )
        if zero_points is not None:
            rows[:kernels, :width] = zero_points[:, None, None, None]
        rows[:kernels, :width, :channels] = weights.transpose(0, 3, 1, 2)
        return KernelLayout(self.chip, self.dtype).pack(rows.reshape(len(rows), -1, height, 1))

    def _pack_pairs(self, weights: NDArray[Any], zero_points: NDArray[Any] | None) -> bytes:
        """Each two channels' weights, then their negated zero points.

        The vendor stores an offset of 128 as 0x80, which no board is known to have read. Here the weight takes 1.
        """
        most = np.iinfo(weights.dtype).max
        wanted = np.zeros(weights.shape, int) - (0 if zero_points is None else zero_points[:, None, None, None])
        offsets = np.minimum(wanted, most).astype(weights.dtype)
        weights = np.minimum(weights + wanted - offsets, most).astype(weights.dtype)
        return np.stack([self._pack(half, None, None).reshape(-1, 2) for half in (weights, offsets)], axis=1).tobytes()

    def _pack(self, weights: NDArray[Any], group: int | None, zero_points: NDArray[Any] | None) -> NDArray[Any]:
        if self.depthwise:
            weights = weights.swapaxes(0, 1)
        kernels, channels, height, width = weights.shape
        stored = kernels if self.depthwise else self.stored_kernels(kernels), self.stored_channels(channels)
        padded = weights.reshape(kernels, channels, -1)
        if stored != (kernels, channels):
            padded = np.zeros((*stored, height * width), weights.dtype)
            padded[:kernels, :channels] = weights.reshape(kernels, channels, -1)
            if zero_points is not None:
                padded[:kernels, channels:] = zero_points[:kernels, None, None]
        kernel_runs, channel_runs = self.runs(weights.shape, group)
        packed, done = np.empty(padded.size, weights.dtype), 0
        for first_kernel, kernel_groups, size in kernel_runs:
            block = padded[first_kernel : first_kernel + kernel_groups * size]
            target = packed[done : done + block.size].reshape(kernel_groups, -1)
            for first, groups, depth in channel_runs:
                part = block[:, first : first + groups * depth].reshape(kernel_groups, size, groups, depth, -1)
                room = target[:, first * size * height * width :][:, : part[0].size]
                room.reshape(kernel_groups, groups, -1, size, depth)[...] = part.transpose(0, 2, 4, 1, 3)
            done += block.size
        return packed

    def native_shape(self, shape: tuple[int, ...], group: int | None = None) -> tuple[int, ...]:
        """Six numbers for each run of equal groups. A depthwise shape is (1, channels, height, width)."""
        kernel_runs, channel_runs = self.runs(shape, group)
        return tuple(
            number
            for _, kernel_groups, size in kernel_runs
            for _, groups, depth in channel_runs
            for number in (kernel_groups, groups, *shape[2:], size, depth)
        )

    def runs(self, shape: tuple[int, ...], group: int | None = None) -> tuple[list[GroupRun], list[GroupRun]]:
        """Those of the kernels, and those of the channels."""
        kernels = 1 if self.depthwise else self.stored_kernels(shape[0])
        depth = self.chip.channel_group(self.dtype, self.depthwise)
        return (
            list(_whole_then_short(kernels, group or self.chip.kernel_group(self.dtype))),
            list(_whole_then_short(self.stored_channels(shape[1]), depth)),
        )


def _whole_then_short(count: int, size: int) -> Iterator[GroupRun]:
    whole, rest = divmod(count, size)
    if whole:
        yield GroupRun(0, whole, size)
    if rest:
        yield GroupRun(whole * size, 1, rest)


def pack_weights(weights: NDArray[Any], depthwise: bool = False, zero_points: NDArray[Any] | None = None) -> bytes:
    """For the default chip, in the array's own type."""
    return KernelLayout(DEFAULT_CHIP, dtype_named(weights.dtype.name), depthwise).pack(weights, None, zero_points)
