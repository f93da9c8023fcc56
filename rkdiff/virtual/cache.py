"""The CPU's cache in front of a buffer, so that a missing sync gives stale bytes as it can on a board."""

from __future__ import annotations

import mmap

import numpy as np

LINE_BYTES = 64


class CpuCache:
    """A cache that holds every line of one buffer and never evicts one.

    The program maps `cached`, and the NPU works on `memory`. A line counts as written by the CPU when it differs from
    what the last sync left in it.
    """

    def __init__(self, cached: mmap.mmap) -> None:
        self.cached = cached
        self.memory = mmap.mmap(-1, len(cached), mmap.MAP_PRIVATE)
        self._cached = np.frombuffer(cached, np.uint64).reshape(-1, LINE_BYTES // 8)
        self._memory = np.frombuffer(self.memory, np.uint64).reshape(self._cached.shape)
        self._memory[:] = self._synced = self._cached.copy()
        self._stale = np.zeros(len(self._cached), bool)
        self.results_are_used = False
        """The CPU has synced from the device, or a task has read the buffer."""

    @property
    def has_stale_lines(self) -> bool:
        return bool(self._stale.any())

    def unsynced_offsets(self) -> list[int]:
        """Of the lines that the CPU has written and the NPU cannot see."""
        return [line * LINE_BYTES for line in np.flatnonzero((self._cached != self._synced).any(axis=1)).tolist()]

    def sync_to_device(self, offset: int = 0, size: int | None = None) -> None:
        """Write back the lines that the CPU has written."""
        lines = _lines(offset, size)
        written = (self._cached[lines] != self._synced[lines]).any(axis=1)
        self._memory[lines][written] = self._synced[lines][written] = self._cached[lines][written]
        self._stale[lines][written] = False

    def sync_to_cpu(self, offset: int = 0, size: int | None = None) -> None:
        """Invalidate lines. What the CPU wrote in them and did not sync is lost."""
        lines = _lines(offset, size)
        # Only lines that differ are stored to, because another thread of the program may be using the rest.
        outdated = (self._cached[lines] != self._memory[lines]).any(axis=1)
        self._cached[lines][outdated] = self._memory[lines][outdated]
        self._synced[lines] = self._memory[lines]
        self._stale[lines] = False
        self.results_are_used = True

    def note_device_writes(self) -> None:
        """Call after a job. The lowest bit of each line that has become stale is flipped in the CPU's copy.

        Without that, a program that writes the line's old content again would not be seen to have written it.
        """
        fresh = np.flatnonzero((self._memory != self._synced).any(axis=1) & ~self._stale)
        self._stale[fresh] = True
        self._cached[fresh, 0] ^= np.uint64(1)
        self._synced[fresh, 0] ^= np.uint64(1)


def _lines(offset: int, size: int | None) -> slice:
    return slice(offset // LINE_BYTES, None if size is None else -(-(offset + size) // LINE_BYTES))
