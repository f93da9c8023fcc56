"""The memory that the NPU can reach."""

from __future__ import annotations

import math
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import AccessError, Memory, UnsupportedModeError
from rkdiff.hardware.words import ATOM_BYTES
from rkdiff.util import limits

ATOM = np.dtype(f"V{ATOM_BYTES}")
"""The channels of one pixel in one plane."""
_PAGE = 4096
_END = 2**32
_FIRST_ADDRESS = 0x1000_0000
_GUARD = 16 * _PAGE


class Axis(NamedTuple):
    """One loop of a DMA engine."""

    size: int
    step: int
    """In bytes."""
    field: str
    """What to blame when this loop carries an access out of its buffer."""


class AddressSpace:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._regions: dict[int, tuple[Memory, NDArray[np.uint8]]] = {}

    def allocate(self, size: int, name: str, written_by_device: bool) -> Memory:
        """At the lowest address that leaves a gap on both sides, so that an overrun meets no other buffer."""
        limits.check(size, limits.FILE_BYTES, f"the size in bytes of buffer {name!r}")
        address = _FIRST_ADDRESS
        for start in self._starts:
            if address + size + _GUARD <= start:
                break
            address = max(address, -(-(start + self._regions[start][0].size) // _PAGE) * _PAGE + _GUARD)
        return self.map(Memory(address, size, name, written_by_device), np.zeros(size, np.uint8))

    def map(self, memory: Memory, content: NDArray[np.uint8]) -> Memory:
        if not 0 <= memory.address <= _END - memory.size:
            raise RkdiffError(f"buffer {memory.name!r} does not fit the 4 GiB that the NPU can address")
        index = bisect_right(self._starts, memory.address)
        for start in self._starts[max(index - 1, 0) : index + 1]:
            other = self._regions[start][0]
            if start == memory.address or memory.address - other.size < start < memory.address + memory.size:
                raise RkdiffError(f"buffers {other.name!r} and {memory.name!r} overlap")
        self._starts.insert(index, memory.address)
        self._regions[memory.address] = memory, content
        return memory

    def unmap(self, memory: Memory) -> None:
        if self._regions.pop(memory.address, None):
            self._starts.remove(memory.address)

    def clear(self) -> None:
        self._starts.clear()
        self._regions.clear()

    def span(self, memory: Memory, offset: int, size: int) -> NDArray[np.uint8]:
        """What the host sees."""
        if memory.address not in self._regions or not 0 <= offset <= offset + size <= memory.size:
            raise RkdiffError(f"{size:,} bytes at {offset:,} are not inside buffer {memory.name!r}")
        return self._regions[memory.address][1][offset : offset + size]

    def view(self, address: int, field: str, dtype: DTypeLike, *axes: Axis) -> NDArray[Any]:
        """What a DMA engine sees when it starts at the address in `field` and runs those loops, outermost first."""
        kind = np.dtype(dtype)
        shape = [axis.size for axis in axes]
        check_size(math.prod(shape) * kind.itemsize, max(axes).field)
        if 0 in shape:
            return np.empty(shape, kind)
        memory, content = self._region_at(address, field)
        reaches = [(axis.size - 1) * axis.step for axis in axes]
        offset = address - memory.address
        before = -offset - sum(reach for reach in reaches if reach < 0)
        beyond = offset + sum(reach for reach in reaches if reach > 0) + kind.itemsize - memory.size
        if before > 0 or beyond > 0:
            # An access that would fit from the buffer's start has the wrong address; any other, the longest loop.
            culprit = max(axes, key=lambda axis: abs((axis.size - 1) * axis.step)).field
            place = f"{before:,} bytes before the start" if before > 0 else f"{beyond:,} bytes past the end"
            raise AccessError(
                f"the access reaches {place} of {memory.name or 'its buffer'} ({memory.size:,} bytes)",
                field=field if before <= 0 and beyond <= offset and offset > max(reaches) else culprit,
            )
        return np.ndarray(shape, kind, content, offset, [axis.step for axis in axes])

    def _region_at(self, address: int, field: str) -> tuple[Memory, NDArray[np.uint8]]:
        index = bisect_right(self._starts, address) - 1
        if index >= 0:
            memory, content = self._regions[self._starts[index]]
            if address < memory.address + memory.size:
                return memory, content
        raise AccessError(f"address {address:#x} is in no buffer", field=field)


def check_size(size: int, field: str) -> None:
    if size > limits.TENSOR_BYTES:
        raise UnsupportedModeError(
            f"the task needs an array of {size:,} bytes; the limit is {limits.TENSOR_BYTES:,}", field=field
        )


def pixels_of(planes: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Atoms by plane, row and column as a new array by row, column and channel."""
    return planes.transpose(1, 2, 0).copy().view(dtype)


def planes_of(pixels: NDArray[Any]) -> NDArray[Any]:
    """The reverse of `pixels_of`, with zeros to fill the last atom."""
    per_atom = ATOM_BYTES // pixels.itemsize
    whole = with_channels(pixels, -(-pixels.shape[-1] // per_atom) * per_atom)
    return np.ascontiguousarray(whole).view(ATOM).transpose(2, 0, 1)


def with_channels(pixels: NDArray[Any], channels: int) -> NDArray[Any]:
    """The last axis cut, or filled with zeros, to that length."""
    if pixels.shape[-1] >= channels:
        return pixels[..., :channels]
    filled = np.zeros((*pixels.shape[:-1], channels), pixels.dtype)
    filled[..., : pixels.shape[-1]] = pixels
    return filled
