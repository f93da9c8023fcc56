"""An open device: its buffer handles, and the calls that the DRM core answers for every driver."""

from __future__ import annotations

import errno
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from ctypes import Structure, sizeof
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rkdiff.kernel import drm
from rkdiff.kernel.ioctl import FROM_KERNEL, Request, parse, whole_pages
from rkdiff.virtual.channel import Caller, Refusal
from rkdiff.virtual.hardware import Hardware
from rkdiff.virtual.memory import BufferObject, Heap, IommuDomain
from rkdiff.virtual.problems import Problems

_PRIME_IMPORT_AND_EXPORT = 3


@dataclass
class KernelState:
    """What all open devices share."""

    hardware: Hardware
    heap: Heap
    problems: Problems
    rknpu_version: int
    rocket_batches: bool
    keep_going: bool
    interrupts: Collection[int]
    refused_jobs: int = 0
    aborted_submit: bytes = b""
    """The argument of the last submit, if a signal aborted it."""
    rknpu_domain: int = 0
    """The one that the IOMMU was last switched to."""
    rknpu_domains: dict[int, IommuDomain] = field(default_factory=dict)
    flink_names: Iterator[int] = field(default_factory=lambda: itertools.count(1))


class Handler(NamedTuple):
    name: str
    argument: type[Structure]
    run: Callable[[Any, Caller], None]


class OpenFile:
    """Subclasses add a driver's calls. Without them it is the board's display, which programs probe for the NPU."""

    name = "rockchip"
    version = (3, 0, 0)

    def __init__(self, kernel: KernelState, render_node: bool = False) -> None:
        self.kernel = kernel
        self.space = IommuDomain(from_top=False)
        self.handles: dict[int, BufferObject] = {}
        self._handlers: dict[int, Handler] = {}
        self.answer(drm.VERSION, "VERSION", drm.Version, self._version)
        self.answer(drm.GET_CAP, "GET_CAP", drm.GetCap, self._get_cap)
        self.answer(drm.GEM_CLOSE, "GEM_CLOSE", drm.GemClose, lambda argument, _: self.drop(argument.handle))
        self.answer(drm.PRIME_HANDLE_TO_FD, "PRIME_HANDLE_TO_FD", drm.PrimeHandle, self._export)
        self.answer(drm.PRIME_FD_TO_HANDLE, "PRIME_FD_TO_HANDLE", drm.PrimeHandle, self._import)
        self.answer(drm.GET_UNIQUE, "GET_UNIQUE", drm.Unique, _forbidden if render_node else self._unique)
        self.answer(drm.GEM_FLINK, "GEM_FLINK", drm.GemFlink, _forbidden if render_node else self._flink)
        self.answer(drm.GEM_OPEN, "GEM_OPEN", drm.GemOpen, _forbidden if render_node else self._open_by_name)

    def answer(self, code: int, name: str, argument: type[Structure], run: Callable[[Any, Caller], None]) -> None:
        self._handlers[Request.of(code).number] = Handler(name, argument, run)

    def handler_for(self, request: Request) -> Handler:
        if request.kind != drm.KIND:
            raise Refusal(errno.ENOTTY)
        if request.number not in self._handlers:
            raise Refusal(errno.EINVAL)
        return self._handlers[request.number]

    def ioctl(self, caller: Caller) -> None:
        """Like the DRM core, this takes any struct size and copies the argument back even when the call fails."""
        request = Request.of(caller.first)
        handler = self.handler_for(request)
        narrow = drm.FOR_32_BITS.get(handler.argument, handler.argument)
        argument = parse(narrow if request.size == sizeof(narrow) else handler.argument, caller.argument)
        try:
            handler.run(argument, caller)
        except Refusal as refusal:
            raise Refusal(refusal.number, refusal.reason and f"{handler.name}: {refusal.reason}") from None
        finally:
            if request.direction & FROM_KERNEL:
                caller.write(caller.second, bytes(argument)[: request.size])

    def mappable(self, offset: int, length: int) -> BufferObject:
        allocation = self.kernel.heap.by_offset.get(offset)
        if allocation is None:
            raise Refusal(errno.EINVAL, f"mmap: {offset:#x} is not the offset of a buffer")
        if allocation not in self.handles.values():
            raise Refusal(errno.EACCES, "mmap: the buffer belongs to another open device")
        if whole_pages(length) > allocation.size:
            raise Refusal(errno.EINVAL, f"mmap: {length:,} bytes of a buffer of {allocation.size:,}")
        return allocation

    def close(self) -> None:
        for handle in list(self.handles):
            self.drop(handle)

    def hold(self, allocation: BufferObject) -> int:
        handle = next(number for number in itertools.count(1) if number not in self.handles)
        self.handles[handle] = allocation
        allocation.handles += 1
        return handle

    def held(self, handle: int, error: int = errno.ENOENT) -> BufferObject:
        if handle not in self.handles:
            raise Refusal(error, f"there is no handle {handle}")
        return self.handles[handle]

    def drop(self, handle: int) -> None:
        allocation = self.held(handle, errno.EINVAL)
        del self.handles[handle]
        allocation.handles -= 1
        if not allocation.handles:
            self.kernel.heap.release(allocation)

    def importable(self) -> Iterable[BufferObject]:
        """The buffers that an import finds again, instead of mapping their memory a second time."""
        return self.space.allocations

    def imported(self, fd: int, flags: int = 0) -> BufferObject:
        """A dma-buf from elsewhere is taken to be cacheable, as those of the system's heap are."""
        return self.kernel.heap.allocate(self.space, os.fstat(fd).st_size, flags, fd, cacheable=True)

    def _version(self, argument: drm.Version, caller: Caller) -> None:
        argument.version_major, argument.version_minor, argument.version_patchlevel = self.version
        for name, text in (("name", self.name), ("date", "0"), ("desc", "rkdiff's virtual NPU")):
            # Fill as much as the program has room for, and tell it the whole length.
            if address := getattr(argument, name):
                caller.write(address, text.encode()[: getattr(argument, f"{name}_len")])
            setattr(argument, f"{name}_len", len(text))

    def _unique(self, argument: drm.Unique, caller: Caller) -> None:
        # Empty, as it is for every program that has not called SET_VERSION.
        argument.unique_len = 0

    def _get_cap(self, argument: drm.GetCap, caller: Caller) -> None:
        if argument.capability != drm.CAP_PRIME:
            raise Refusal(errno.EOPNOTSUPP)
        argument.value = _PRIME_IMPORT_AND_EXPORT

    def _flink(self, argument: drm.GemFlink, caller: Caller) -> None:
        allocation = self.held(argument.handle)
        argument.name = allocation.flink_name = allocation.flink_name or next(self.kernel.flink_names)

    def _open_by_name(self, argument: drm.GemOpen, caller: Caller) -> None:
        for allocation in self.kernel.heap.by_offset.values():
            if argument.name and allocation.flink_name == argument.name:
                argument.handle, argument.size = self.hold(allocation), allocation.size
                return
        raise Refusal(errno.ENOENT)

    def _export(self, argument: drm.PrimeHandle, caller: Caller) -> None:
        if argument.flags & ~(os.O_CLOEXEC | os.O_RDWR):
            raise Refusal(errno.EINVAL, "only DRM_CLOEXEC and DRM_RDWR are allowed as flags")
        argument.fd = caller.give_fd(self.held(argument.handle).fd, argument.flags)

    def _import(self, argument: drm.PrimeHandle, caller: Caller) -> None:
        with descriptor_copy(caller, argument.fd) as fd:
            same = (item for item in self.importable() if os.path.sameopenfile(item.fd, fd))
            allocation = next(same, None) or self.imported(fd)
        known = (handle for handle, held in self.handles.items() if held is allocation)
        argument.handle = next(known, 0) or self.hold(allocation)


class DmaBufFile(OpenFile):
    """Takes the syncs that a program makes on the descriptors of dma-bufs."""

    def ioctl(self, caller: Caller) -> None:
        flags = parse(drm.DmaBufSync, caller.argument).flags
        with descriptor_copy(caller, caller.first) as fd:
            allocation = self.kernel.heap.behind(fd)
        if not flags & (drm.DMA_BUF_READ | drm.DMA_BUF_WRITE):
            raise Refusal(errno.EINVAL, "DMA_BUF_IOCTL_SYNC: the flags have neither READ nor WRITE")
        if allocation and allocation.cache and flags & drm.DMA_BUF_END:
            allocation.cache.sync_to_device()
        elif allocation and allocation.cache and flags & drm.DMA_BUF_READ:
            allocation.cache.sync_to_cpu()


@contextmanager
def descriptor_copy(caller: Caller, number: int) -> Iterator[int]:
    fd = caller.take_fd(number)
    try:
        yield fd
    finally:
        os.close(fd)


def _forbidden(argument: Structure, caller: Caller) -> None:
    raise Refusal(errno.EACCES)
