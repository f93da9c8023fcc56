"""Where the bytes of a device buffer are read from, and what changed in them."""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rkdiff.capture.live.coherence import Sync
from rkdiff.capture.live.process import Process, SharedFile

_BLOCK_BYTES = 128 * 1024
_UNIT = np.dtype("u8")
_GAP_UNITS = 64
"""Changes that lie closer than this make one patch."""


class Contents(Protocol):
    def view(self, offset: int, size: int) -> memoryview:
        """The bytes as they are now, or UnreadableError. The view may show later changes too."""


@dataclass(frozen=True)
class OwnMapping:
    """Memory that rkdiff has mapped itself, or a last copy."""

    memory: mmap.mmap | bytes
    file: SharedFile | None = None
    """What `memory` is a mapping of, where that can be synced."""
    sync: Sync | None = None

    @property
    def is_copy(self) -> bool:
        return isinstance(self.memory, bytes)

    def view(self, offset: int, size: int) -> memoryview:
        return memoryview(self.memory)[offset : offset + size]


@dataclass(frozen=True)
class ProgramMapping:
    """The program's own mapping, which may be shorter than the buffer."""

    process: Process
    address: int
    size: int

    def view(self, offset: int, size: int) -> memoryview:
        target = np.empty(max(0, min(size, self.size - offset)), np.uint8).data
        self.process.read_into(self.address + offset, target)
        return target


class Snapshot:
    """A buffer as it was last seen."""

    def __init__(self, content: memoryview, size: int) -> None:
        self._bytes = bytearray(content)
        self._bytes += bytes(size - len(content))

    def trimmed(self) -> bytes:
        """Without the zeros at the end."""
        zeros, end = bytes(_BLOCK_BYTES), len(self._bytes)
        while end >= _BLOCK_BYTES and self._bytes.startswith(zeros, end - _BLOCK_BYTES):
            end -= _BLOCK_BYTES
        start = max(0, end - _BLOCK_BYTES)
        return bytes(memoryview(self._bytes)[: start + len(self._bytes[start:end].rstrip(b"\0"))])

    def update(self, offset: int, content: memoryview) -> list[tuple[int, bytes]]:
        """Takes in what now lies at an offset and returns the runs that changed. It works in whole 8-byte units."""
        runs: list[list[int]] = []
        content = content[: len(content) - len(content) % _UNIT.itemsize]
        for start in range(0, len(content), _BLOCK_BYTES):
            block, place = content[start : start + _BLOCK_BYTES], offset + start
            # startswith is memcmp without a copy.
            if self._bytes.startswith(block, place):
                continue
            for low, high in self._take(place, block):
                if runs and low - runs[-1][1] <= _GAP_UNITS * _UNIT.itemsize:
                    runs[-1][1] = high
                else:
                    runs.append([low, high])
        return [(low, bytes(memoryview(self._bytes)[low:high])) for low, high in runs]

    def _take(self, place: int, block: memoryview) -> Iterator[tuple[int, int]]:
        new = np.frombuffer(block, _UNIT).copy()
        old = np.frombuffer(self._bytes, _UNIT, len(new), place)
        changed = np.flatnonzero(new != old)
        old[:] = new
        if len(changed):
            breaks = np.flatnonzero(np.diff(changed) > _GAP_UNITS)
            firsts, lasts = changed[np.append(0, breaks + 1)], changed[np.append(breaks, -1)]
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
                yield place + first * _UNIT.itemsize, place + (last + 1) * _UNIT.itemsize
