"""The device buffers that a program holds."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rkdiff.capture.live.coherence import Span
from rkdiff.capture.live.contents import Contents, OwnMapping, Piece, VirtualBuffer
from rkdiff.capture.live.process import UnreadableError


class Client(NamedTuple):
    """One descriptor of one process. Handles, and rocket's addresses, mean something only within one."""

    pid: int
    descriptor: int


@dataclass(eq=False)
class Allocation:
    name: str
    client: Client
    handle: int
    address: int
    size: int
    kernel_object: int | None = None
    """rknpu's `obj_addr`."""
    cached: bool = False
    """The CPU may see stale bytes until the program syncs."""
    domain: int | None = 0
    """rknpu's IOMMU domain. None for an imported buffer, for which the program names none."""
    map_offset: int | None = None
    shared_as: Client | None = None
    """Its dma-buf."""
    contents: Contents | None = None
    virtual: VirtualBuffer | None = None

    @property
    def can_sync(self) -> bool:
        return self.cached and isinstance(self.contents, OwnMapping) and self.contents.sync is not None

    def sync(self, spans: Sequence[Span]) -> None:
        """Make the CPU see what is in memory, if rkdiff can."""
        mapping = self.contents
        if self.cached and isinstance(mapping, OwnMapping) and mapping.file and mapping.sync:
            for span in spans:
                mapping.sync(mapping.file.descriptor, span)

    def view(self, offset: int, size: int) -> memoryview:
        if self.contents is None:
            raise UnreadableError(f"the buffer at {self.address:#x} is not mapped in the program")
        return self.contents.view(offset, size)

    def pieces(self, offset: int, size: int) -> list[Piece]:
        """The parts of that range that may hold anything but zeros."""
        ranges = self.virtual.used_ranges() if self.virtual else [(0, self.size)]
        within = ((max(start, offset), min(end, offset + size)) for start, end in ranges)
        return [(start, self.view(start, end - start)) for start, end in within if start < end]

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.view(offset, size)).ljust(size, b"\0")

    def overlaps(self, other: Allocation) -> bool:
        return self.address < other.address + other.size and other.address < self.address + self.size


class Allocations:
    """Closes, dups and forks are not watched: look-ups prefer the client's own, then its process's, then the newest."""

    def __init__(self) -> None:
        self._by_client: dict[Client, dict[int, Allocation]] = {}
        self._made: dict[Allocation, int] = {}
        self._count = 0
        self._spaces: dict[tuple[Client, int], list[Allocation]] = {}

    def __iter__(self) -> Iterator[Allocation]:
        return iter(self._made)

    def next_name(self) -> str:
        return f"buffer {self._count + 1}"

    def add(self, allocation: Allocation) -> list[Allocation]:
        """Returns the buffers that must have gone with a closed descriptor, as their handle or address is back."""
        own = self._by_client.setdefault(allocation.client, {})
        stale = [old for old in own.values() if old.handle == allocation.handle or _replaces(allocation, old)]
        for old in stale:
            self.remove(old)
        self._count += 1
        own[allocation.handle] = allocation
        self._made[allocation] = self._count
        self._spaces.clear()
        return stale

    def remove(self, allocation: Allocation) -> None:
        del self._by_client[allocation.client][allocation.handle], self._made[allocation]
        self._spaces.clear()

    def own(self, client: Client, handle: int) -> Allocation | None:
        return self._by_client.get(client, {}).get(handle)

    def by_handle(self, client: Client, handle: int) -> Allocation | None:
        """A descriptor that made no buffer is taken to be a copy of one that did."""
        if client in self._by_client:
            return self.own(client, handle)
        return self.find(client, lambda allocation: allocation.handle == handle)

    def find(self, client: Client, matches: Callable[[Allocation], bool]) -> Allocation | None:
        return max(filter(matches, self._made), key=self._nearness(client), default=None)

    def address_space(self, client: Client, domain: int = 0) -> list[Allocation]:
        """The buffers that a job of this client can point into. No two overlap."""
        if (client, domain) not in self._spaces:
            # Programs for drivers without domains pass something else in that field.
            known = domain if any(allocation.domain == domain for allocation in self._made) else 0
            nearness, space = self._nearness(client), list[Allocation]()
            reachable = [allocation for allocation in self._made if allocation.domain in (known, None)]
            for other in sorted(
                reachable, key=lambda each: (each.client == client, each.domain == known, nearness(each)), reverse=True
            ):
                index = bisect(space, other.address, key=lambda each: each.address)
                if not any(map(other.overlaps, space[max(0, index - 1) : index + 1])):
                    space.insert(index, other)
            self._spaces[client, domain] = space
        return self._spaces[client, domain]

    def _nearness(self, client: Client) -> Callable[[Allocation], tuple[bool, bool, bool, int]]:
        return lambda allocation: (
            allocation.client == client,
            allocation.client.pid == client.pid,
            allocation.client.descriptor == client.descriptor,
            self._made[allocation],
        )


def _replaces(new: Allocation, old: Allocation) -> bool:
    return new.domain is not None and new.domain == old.domain and new.overlaps(old)
