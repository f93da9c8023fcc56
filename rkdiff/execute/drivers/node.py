"""What the back ends of both kernel drivers share: mapped buffers, cache syncs, and a lock around each job."""

from __future__ import annotations

import ctypes
import fcntl
import mmap
import os
import resource
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor
from rkdiff.execute.drivers.detect import Npu, ioctl
from rkdiff.kernel.ioctl import whole_pages

LOCK_SECONDS = 120.0
_ADDRESS_END = 1 << 32
_ZEROS = bytes(1 << 20)


@dataclass(eq=False)
class MappedBuffer:
    handle: int
    address: int
    size: int
    reference: int
    """What the driver wants to be told besides the handle: rknpu's obj_addr, rocket's mmap offset."""
    written_by_device: bool = False
    data: mmap.mmap | None = None
    changed: bool = True
    """The CPU has written to it since the last job, so its cache needs a flush."""
    with_device: bool = False
    """A job has run since the CPU last used it, so the cache may be stale."""


class DeviceNode(ABC):
    """An open device node. Its callers have checked addresses and ranges."""

    def __init__(self, npu: Npu, timeout: float) -> None:
        self.npu = npu
        self.timeout = timeout
        self.buffers: dict[int, MappedBuffer] = {}
        # Every mapped buffer holds a file descriptor, and a large network has more than the usual limit of 1,024.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with explained(f"opening {npu.node}"):
            self.fd = os.open(npu.node, os.O_RDWR)

    @abstractmethod
    def create(self, size: int, for_driver: bool) -> MappedBuffer:
        """`for_driver` asks for memory that the kernel itself can read."""

    @abstractmethod
    def map(self, buffer: MappedBuffer) -> mmap.mmap: ...

    @abstractmethod
    def destroy(self, buffer: MappedBuffer) -> None: ...

    @abstractmethod
    def sync(self, buffer: MappedBuffer, to_device: bool) -> None: ...

    @abstractmethod
    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None) -> None: ...

    def call(self, request: int, argument: ctypes.Structure) -> None:
        ioctl(self.fd, request, argument)

    def allocate(self, size: int, written_by_device: bool = False, for_driver: bool = False) -> int:
        with explained(f"allocating {size:,} bytes of NPU memory"), signals_deferred():
            buffer = self.create(whole_pages(max(size, 1)), for_driver)
            buffer.written_by_device = written_by_device
            try:
                if buffer.address + buffer.size > _ADDRESS_END:
                    raise RkdiffError(f"the driver put a buffer at {buffer.address:#x}, out of the NPU's reach")
                buffer.data = self.map(buffer)
            except BaseException:
                self.destroy(buffer)
                raise
            self.buffers[buffer.address] = buffer
        # rknpu does not promise zeroed pages.
        for start in range(0, buffer.size, len(_ZEROS)):
            self.write(buffer.address, start, memoryview(_ZEROS)[: buffer.size - start])
        return buffer.address

    def free(self, address: int) -> None:
        with explained("freeing NPU memory"), signals_deferred():
            buffer = self.buffers.pop(address)
            assert buffer.data is not None
            buffer.data.close()
            self.destroy(buffer)

    def write(self, address: int, offset: int, data: bytes | memoryview) -> None:
        self._for_cpu(address)[offset : offset + len(data)] = data
        self.buffers[address].changed = True

    def read(self, address: int, offset: int, size: int) -> bytes:
        return self._for_cpu(address)[offset : offset + size]

    def close(self) -> None:
        with signals_deferred():
            for address in list(self.buffers):
                # Closing the node frees whatever this could not.
                with suppress(RkdiffError):
                    self.free(address)
            os.close(self.fd)

    @contextmanager
    def job(self) -> Iterator[None]:
        """Around a submit and the wait for it."""
        with explained("submitting the job"), _locked(os.path.dirname(self.npu.node)), signals_deferred():
            for buffer in self.buffers.values():
                if buffer.changed:
                    self.sync(buffer, to_device=True)
                buffer.changed, buffer.with_device = False, True
            yield

    def _for_cpu(self, address: int) -> mmap.mmap:
        buffer = self.buffers[address]
        if buffer.with_device:
            with explained("reading NPU memory"):
                self.sync(buffer, to_device=False)
            buffer.with_device = False
        assert buffer.data is not None
        return buffer.data


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RkdiffError(f"{doing} failed: {error.strerror or error}") from error


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and the like: memory must not be freed under a job that is still writing it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    numbers = [
        number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) is not None
    ]
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for received in caught:
            signal.raise_signal(received)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """The node's folder is the lock: all users and both of rknpu's nodes share it, and it cannot be left behind."""
    fd = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise RkdiffError(f"the NPU is busy: another program has kept {folder} locked for {LOCK_SECONDS:g} s")
            time.sleep(0.002)
        yield
    finally:
        os.close(fd)
