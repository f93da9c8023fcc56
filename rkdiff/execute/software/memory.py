"""The memory that the NPU can reach."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rkdiff.decode.view import Loop, Walk
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import AccessError, Memory, UnsupportedModeError
from rkdiff.execute.software.cubes import Cube, raw
from rkdiff.execute.software.registers import RunningTask
from rkdiff.util import limits

_PAGE = 4096
_END = 2**32
_FIRST_ADDRESS = 0x1000_0000
_GUARD = 16 * _PAGE
_COUNT_AND_STEP = attrgetter("count", "step")


class NpuMemory:
    """Buffers at the addresses where the NPU sees them."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._regions: dict[int, tuple[Memory, NDArray[np.uint8]]] = {}
        self._taken_below = _FIRST_ADDRESS
        """The search for room starts here."""

    def allocate(self, size: int, name: str, written_by_device: bool) -> Memory:
        """At the lowest address that leaves a gap on both sides, so that an overrun meets no other buffer."""
        limits.check(size, limits.FILE_BYTES, f"the size in bytes of buffer {name!r}")
        address = self._taken_below
        for start in self._starts[max(bisect_right(self._starts, address) - 1, 0) :]:
            if address + size + _GUARD <= start:
                break
            address = max(address, _after(start + self._regions[start][0].size))
        memory = self.map(Memory(address, size, name, written_by_device), np.zeros(size, np.uint8))
        if address == self._taken_below:
            self._taken_below = _after(address + size)
        return memory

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
            self._taken_below = _FIRST_ADDRESS

    def clear(self) -> None:
        self._starts.clear()
        self._regions.clear()
        self._taken_below = _FIRST_ADDRESS

    def span(self, memory: Memory, offset: int, size: int) -> NDArray[np.uint8]:
        """What the host sees."""
        if memory.address not in self._regions or not 0 <= offset <= offset + size <= memory.size:
            raise RkdiffError(f"{size:,} bytes at {offset:,} are not inside buffer {memory.name!r}")
        return self._regions[memory.address][1][offset : offset + size]

    def view(self, task: RunningTask, walk: Walk[int], dtype: DTypeLike | None = None) -> NDArray[Any]:
        """What a DMA engine sees. Without a type, an element is as many raw bytes as the innermost loop's step."""
        kind = raw(walk.loops[-1].step) if dtype is None else np.dtype(dtype)
        return self._array(task[walk.address], walk, kind, *zip(*map(_COUNT_AND_STEP, walk.loops), strict=True))

    def run(self, address: int, count: int, size: int, fields: tuple[str, str, str]) -> NDArray[np.uint8]:
        """The bytes of `count` items of that size, which lie end to end. The three numbers come from `fields`."""
        memory, content = self._region_at(address, fields[0])
        offset = address - memory.address
        if offset + count * size > memory.size:
            raise _overrun(memory, offset, Walk(fields[0], (Loop(count, size, fields[1]), Loop(size, 1, fields[2]))), 1)
        return content[offset : offset + count * size]

    def cube(self, task: RunningTask, walk: Walk[int], kind: np.dtype[Any]) -> Cube:
        """A walk over planes, rows and pixels as a view by row, column, plane and lane."""
        planes, rows, pixels = walk.loops
        shape = rows.count, pixels.count, planes.count, pixels.step // kind.itemsize
        return self._array(task[walk.address], walk, kind, shape, (rows.step, pixels.step, planes.step, kind.itemsize))

    def _array(
        self, address: int, walk: Walk[int], kind: np.dtype[Any], shape: Sequence[int], steps: Sequence[int]
    ) -> NDArray[Any]:
        size = math.prod(shape) * kind.itemsize
        if not size:
            return np.empty(shape, kind)
        if size > limits.TENSOR_BYTES:
            check_size(size, max(walk.loops, key=lambda loop: loop.count).field)
        memory, content = self._region_at(address, walk.address)
        offset = address - memory.address
        try:
            return np.ndarray(shape, kind, content, offset, steps)
        except (ValueError, TypeError):  # numpy has checked the bounds.
            raise _overrun(memory, offset, walk, math.prod(shape[len(walk.loops) :]) * kind.itemsize) from None

    def _region_at(self, address: int, field: str) -> tuple[Memory, NDArray[np.uint8]]:
        index = bisect_right(self._starts, address) - 1
        if index >= 0:
            memory, content = self._regions[self._starts[index]]
            if address < memory.address + memory.size:
                return memory, content
        raise AccessError(f"address {address:#x} is in no buffer", field=field)


def _after(end: int) -> int:
    """The first address that may follow a buffer."""
    return -(-end // _PAGE) * _PAGE + _GUARD


def _overrun(memory: Memory, offset: int, walk: Walk[int], element: int) -> AccessError:
    reaches = [loop.reach for loop in walk.loops]
    before = -offset - sum(reach for reach in reaches if reach < 0)
    beyond = offset + sum(reach for reach in reaches if reach > 0) + element - memory.size
    longest: Loop[int] = max(walk.loops, key=lambda loop: abs(loop.reach))
    place = f"{before:,} bytes before the start" if before > 0 else f"{beyond:,} bytes past the end"
    # An access that would fit from the buffer's start has the wrong address. In any other, blame the longest loop.
    return AccessError(
        f"the access reaches {place} of {memory.name or 'its buffer'} ({memory.size:,} bytes)",
        field=walk.address if before <= 0 and beyond <= offset and offset > max(reaches) else longest.field,
    )


def check_size(size: int, field: str) -> None:
    if size > limits.TENSOR_BYTES:
        raise UnsupportedModeError(
            f"the task needs an array of {size:,} bytes; the limit is {limits.TENSOR_BYTES:,}", field=field
        )
