"""A convolution's weights, in the order in which memory holds them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Weights(NamedTuple):
    """Outermost first: groups of kernels, groups of channels, rows, columns, kernels, channels.

    A short last group is stored short. c/binding.c reads these members by position.
    """

    values: NDArray[Any]
    """Along one axis."""
    number: int
    height: int
    width: int
    channels: int
    kernel_group: int
    channel_group: int

    def unblocked(self) -> NDArray[Any]:
        """By kernel, row, column and channel."""
        taps, source = self.height * self.width, self.values.reshape(self.number, -1)
        result = np.empty((self.number, taps, self.channels), source.dtype)
        for first, blocks, size in _groups(self.number, self.kernel_group):
            kept = slice(first, first + blocks * size)
            rows = source[kept].reshape(blocks, -1)
            for start, count, depth in _groups(self.channels, self.channel_group):
                end, run = start + count * depth, f"V{depth * source.itemsize}"
                part = rows[:, start * taps * size : end * taps * size].view(run).reshape(blocks, count, taps, size)
                result[kept, :, start:end].view(run).reshape(blocks, size, taps, count)[:] = part.transpose(0, 3, 2, 1)
        return result.reshape(self.number, self.height, self.width, self.channels)


def _groups(total: int, size: int) -> list[tuple[int, int, int]]:
    """The start, number and size of the whole groups, and of the short one."""
    whole, rest = divmod(total, size)
    return [part for part in ((0, whole, size), (whole * size, 1, rest)) if part[1] and part[2]]
