"""Buffers that the program and the software NPU share, and the device addresses that they get."""

from __future__ import annotations

import ctypes
import errno
import itertools
import mmap
import os
import resource
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from rkdiff.kernel.ioctl import PAGE_BYTES, whole_pages
from rkdiff.util import limits
from rkdiff.virtual.cache import CpuCache
from rkdiff.virtual.channel import Refusal
from rkdiff.virtual.problems import Problems

_LIBC = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1
_ADDRESS_END = 1 << 32
_FIRST_MAP_OFFSET = 1 << 32
_FIRST_OBJECT = 0xFFFFFF81_00000000
_OBJECT_BYTES = 0x400


@dataclass(eq=False)
class BufferObject:
    """One buffer object. It is a Region for `capture.submitted`."""

    number: int
    fd: int
    """Of the memory that the program maps."""
    data: mmap.mmap
    """What the NPU sees."""
    size: int
    address: int
    map_offset: int
    flags: int
    space: IommuDomain
    cache: CpuCache | None
    handles: int = 0
    flink_name: int = 0
    busy_until: float = 0.0
    """When the job that hangs while writing it will be given up."""

    def __post_init__(self) -> None:
        # A capture may still read the buffer after the program has freed it.
        weakref.finalize(self, os.close, self.fd)

    @property
    def name(self) -> str:
        return f"buffer{self.number}"

    @property
    def cpu_data(self) -> mmap.mmap:
        return self.cache.cached if self.cache else self.data

    @property
    def description(self) -> str:
        return f"{self.name} ({self.size:,} bytes at {self.address:#x})"

    @property
    def obj_addr(self) -> int:
        """What rknpu gives out in place of a name: the address of its own record of the buffer."""
        return _FIRST_OBJECT + self.number * _OBJECT_BYTES

    def read(self, offset: int, size: int) -> bytes:
        return self.data[offset : offset + size]

    def used_ranges(self) -> Iterator[tuple[int, int]]:
        """The pages that anyone has touched. Reading the others would make the kernel allocate and clear them."""
        if self.cache:
            yield 0, self.size
            return
        end = 0
        while end < self.size:
            try:
                start = os.lseek(self.fd, end, os.SEEK_DATA)
                end = os.lseek(self.fd, start, os.SEEK_HOLE)
            except OSError as error:
                if error.errno != errno.ENXIO:  # A real dma-buf cannot tell.
                    yield end, self.size
                return
            yield start, end


class IommuDomain:
    """An IOMMU domain: rknpu's fills from the top, and rocket's from address 0."""

    def __init__(self, from_top: bool) -> None:
        self._from_top = from_top
        self.allocations: list[BufferObject] = []

    def find_room(self, size: int) -> int:
        """An unmapped page follows each buffer, so that an overrun is a fault and not a write to its neighbour."""
        size += PAGE_BYTES
        taken = sorted((item.address, item.address + item.size + PAGE_BYTES) for item in self.allocations)
        edges = [0, *itertools.chain.from_iterable(taken), _ADDRESS_END]
        gaps = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end - start >= size]
        if not gaps:
            raise Refusal(errno.ENOMEM, f"the 4 GiB of device addresses have no room for {size:,} bytes")
        return gaps[-1][1] - size if self._from_top else gaps[0][0]


class Heap:
    """All buffers of the device, by their mmap offsets and by their `obj_addr`."""

    def __init__(self, problems: Problems, failing: Collection[int], strict_sync: bool) -> None:
        self._problems, self._strict_sync = problems, strict_sync
        self.by_offset: dict[int, BufferObject] = {}
        self.by_object: dict[int, BufferObject] = {}
        self._failing = failing
        self._numbers = itertools.count()
        self._next_offset = _FIRST_MAP_OFFSET

    def allocate(
        self, space: IommuDomain, size: int, flags: int = 0, imported: int | None = None, *, cacheable: bool
    ) -> BufferObject:
        """New zeroed memory, or with `imported` the memory behind that descriptor."""
        number, size = next(self._numbers), whole_pages(size)
        if number in self._failing:
            raise Refusal(errno.ENOMEM, f"allocation {number} fails, as was asked for")
        if size == 0:
            raise Refusal(errno.EINVAL, "a buffer's size is zero")
        if size > limits.UNPACKED_BYTES:
            raise Refusal(errno.ENOMEM, f"{size:,} bytes do not fit the 4 GiB of device addresses")
        address = space.find_room(size)
        _allow_open_files(2 * len(self.by_offset))
        try:
            fd, data = _shared_memory(size, imported)
        except (OSError, ValueError) as error:
            raise Refusal(errno.ENOMEM, f"{size:,} bytes cannot be mapped: {error}") from error
        cache = None
        if imported is not None and (same := self.behind(imported)):
            cache = same.cache
        elif cacheable and self._strict_sync:
            cache = CpuCache(data)
        allocation = BufferObject(
            number, fd, cache.memory if cache else data, size, address, self._next_offset, flags, space, cache
        )
        self._next_offset += size
        self.by_offset[allocation.map_offset] = self.by_object[allocation.obj_addr] = allocation
        space.allocations.append(allocation)
        return allocation

    def behind(self, fd: int) -> BufferObject | None:
        """A buffer whose memory is that of a dma-buf."""
        return next((item for item in self.by_offset.values() if os.path.sameopenfile(item.fd, fd)), None)

    def release(self, allocation: BufferObject) -> None:
        """The pages stay for as long as anyone has them mapped."""
        del self.by_offset[allocation.map_offset], self.by_object[allocation.obj_addr]
        allocation.space.allocations.remove(allocation)
        if (cache := allocation.cache) and cache.has_stale_lines and not cache.results_are_used:
            message = f"the NPU wrote to {allocation.description}, which the program never synced from the device"
            self._problems.add("warning", message)


def _shared_memory(size: int, imported: int | None) -> tuple[int, mmap.mmap]:
    fd = _memory_file() if imported is None else os.dup(imported)
    try:
        if imported is None:
            os.ftruncate(fd, size)
        return fd, mmap.mmap(fd, size)
    except BaseException:
        os.close(fd)
        raise


def _memory_file() -> int:
    """From the C library, because Pythons built against an old glibc, such as conda's, lack `os.memfd_create`."""
    fd: int = _LIBC.memfd_create(b"rkdiff-npu", _CLOSE_ON_EXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


def _allow_open_files(count: int) -> None:
    """Each buffer takes two descriptors, and a network can have more buffers than the usual limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 2 * count:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
