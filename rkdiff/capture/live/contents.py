"""Where the bytes of a device buffer are read from, and what changed in them."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rkdiff.capture.live.coherence import Sync
from rkdiff.capture.live.process import Process, SharedFile

_BLOCK_BYTES = 128 * 1024
_ZEROS = bytearray(_BLOCK_BYTES)
_UNIT = np.dtype("u8")
_GAP_UNITS = 64
"""Changes that lie closer than this make one patch."""

Piece = tuple[int, memoryview]
"""An offset in a buffer, and the bytes from there on."""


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


class VirtualBuffer(Protocol):
    """A buffer of a device that lives in this process. It is read as the NPU sees it, which touches no cache."""

    @property
    def data(self) -> mmap.mmap: ...

    @property
    def cpu_data(self) -> mmap.mmap: ...

    def used_ranges(self) -> Iterable[tuple[int, int]]:
        """Starts and ends. All the rest has never been touched, and is zero."""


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
    """A buffer as it was last seen. Blocks that have only ever held zeros take no memory."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self._blocks: dict[int, bytearray] = {}
        for number, start, content in self._changed_blocks(pieces):
            self._blocks[number][start : start + len(content)] = content

    def trimmed(self) -> bytes:
        """Without the zeros at the end."""
        for number in sorted(self._blocks, reverse=True):
            if length := len(self._blocks[number].rstrip(b"\0")):
                return self._read(0, number * _BLOCK_BYTES + length)
        return b""

    def update(self, pieces: Iterable[Piece]) -> list[tuple[int, bytes]]:
        """Takes in what now lies there and returns the runs that changed. It works in whole 8-byte units."""
        runs: list[list[int]] = []
        for number, start, content in self._changed_blocks(pieces):
            for low, high in self._take(number, start, content[: len(content) - len(content) % _UNIT.itemsize]):
                if runs and low - runs[-1][1] <= _GAP_UNITS * _UNIT.itemsize:
                    runs[-1][1] = high
                else:
                    runs.append([low, high])
        return [(low, self._read(low, high)) for low, high in runs]

    def _changed_blocks(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, int, memoryview]]:
        """The number of each block that differs from the new content, and the part of that content that lies in it."""
        for offset, content in pieces:
            while content:
                number, start = divmod(offset, _BLOCK_BYTES)
                part, content = content[: _BLOCK_BYTES - start], content[_BLOCK_BYTES - start :]
                offset += len(part)
                # startswith is memcmp without a copy.
                if not self._blocks.get(number, _ZEROS).startswith(part, start):
                    if number not in self._blocks:
                        self._blocks[number] = bytearray(_BLOCK_BYTES)
                    yield number, start, part

    def _read(self, low: int, high: int) -> bytes:
        return b"".join(
            memoryview(self._blocks.get(number, _ZEROS))[
                max(0, low - number * _BLOCK_BYTES) : high - number * _BLOCK_BYTES
            ]
            for number in range(low // _BLOCK_BYTES, -(-high // _BLOCK_BYTES))
        )

    def _take(self, number: int, start: int, content: memoryview) -> Iterator[tuple[int, int]]:
        new = np.frombuffer(content, _UNIT).copy()
        old = np.frombuffer(self._blocks[number], _UNIT, len(new), start)
        changed = np.flatnonzero(new != old)
        old[:] = new
        if len(changed):
            breaks = np.flatnonzero(np.diff(changed) > _GAP_UNITS)
            firsts, lasts = changed[np.append(0, breaks + 1)], changed[np.append(breaks, -1)]
            offset = number * _BLOCK_BYTES + start
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
                yield offset + first * _UNIT.itemsize, offset + (last + 1) * _UNIT.itemsize
