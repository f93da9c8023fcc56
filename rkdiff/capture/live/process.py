"""Ways into the memory and the open files of a traced process."""

from __future__ import annotations

import ctypes
import mmap
import os
import resource
import stat
import weakref
from contextlib import suppress

from rkdiff.capture.live.gdb import Gdb, GdbError
from rkdiff.errors import RkdiffError
from rkdiff.kernel.ioctl import PAGE_BYTES, whole_pages

_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
"""The same on all architectures. Pythons built against an old glibc have no function for either."""
_MEMORY_DEVICES = 1
"""The major number of /dev/zero and /dev/null, which map but hold no buffer."""
_SCRATCH_BYTES = 16 << 20


class UnreadableError(RkdiffError):
    """Memory of the program could not be read."""


class SharedFile:
    """A file of the program's that rkdiff has open and mapped too, for as long as this object lives."""

    def __init__(self, descriptor: int, memory: mmap.mmap) -> None:
        self.descriptor, self.memory = os.dup(descriptor), memory
        weakref.finalize(self, os.close, self.descriptor)


class Process:
    def __init__(self, pid: int, gdb: Gdb, guest_base: int = 0) -> None:
        """`guest_base` is what an emulator adds to the program's addresses."""
        self.pid = pid
        self.thread: str | None = None
        """A thread that is stopped, while there is one."""
        self._gdb = gdb
        self._guest_base = guest_base

    def read(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        self.read_into(address, memoryview(data))
        return bytes(data)

    def read_into(self, address: int, target: memoryview) -> None:
        if not self._read_directly(address, target):
            self._read_by_copy(address, target)

    def map_file(self, descriptor: int, offset: int, size: int | None) -> SharedFile | None:
        """rkdiff's own view of what the process would get from mmap, if the kernel lets it copy the descriptor.

        Drivers map buffers so that neither ptrace nor /proc can read them, and a view outlasts the process.
        """
        # Each view keeps a descriptor open, and a large model has thousands of buffers.
        with suppress(ValueError, OSError):
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        syscall = ctypes.CDLL(None).syscall
        if (pidfd := syscall(_PIDFD_OPEN, self.pid, 0)) < 0:
            return None
        copy = syscall(_PIDFD_GETFD, pidfd, descriptor, 0)
        os.close(pidfd)
        if copy < 0:
            return None
        try:
            if os.major(os.fstat(copy).st_rdev) == _MEMORY_DEVICES:
                return None
            # Without a size, the whole of a dma-buf, which tells its size only to lseek.
            size = size or whole_pages(os.lseek(copy, 0, os.SEEK_END))
            return SharedFile(copy, mmap.mmap(copy, size, mmap.MAP_SHARED, mmap.PROT_READ, offset=offset))
        except (OSError, ValueError, OverflowError):
            return None
        finally:
            os.close(copy)

    def is_device(self, descriptor: int) -> bool:
        """Whether a kernel driver is behind a descriptor, and not a library that pretends to be one."""
        with suppress(OSError):
            status = os.stat(f"/proc/{self.pid}/fd/{descriptor}")
            return stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) != _MEMORY_DEVICES
        return False

    def _read_directly(self, address: int, target: memoryview) -> bool:
        address += self._guest_base
        try:
            with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
                done = 0
                while done < len(target) and (count := os.preadv(memory.fileno(), [target[done:]], address + done)):
                    done += count
                return done == len(target)
        except (OSError, OverflowError):
            return False

    def _read_by_copy(self, address: int, target: memoryview) -> None:
        """Has the process copy the bytes to ordinary memory."""
        failure = UnreadableError(f"{len(target):,} bytes at {address:#x} in the program cannot be read")
        if self.thread is None or not self._is_mapped(address, len(target)):
            raise failure
        size = min(len(target), _SCRATCH_BYTES)
        access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        try:
            scratch = self._call(f"mmap(0L,{size}L,{access},{kind},-1,0L)")
            if scratch % PAGE_BYTES:  # MAP_FAILED is -1.
                raise failure
            for start in range(0, len(target), size):
                piece = target[start : start + size]
                # Not memcpy, which glibc picks at run time: without debug files gdb may call the picker instead.
                self._call(f"bcopy({address + start}L,{scratch}L,{len(piece)}L)")
                if not self._read_directly(scratch, piece):
                    raise failure
            self._call(f"munmap({scratch}L,{size}L)")
        except GdbError as error:
            raise UnreadableError(f"{failure}: {error}") from None

    def _call(self, call: str) -> int:
        assert self.thread is not None
        return self._gdb.call(self.thread, call)

    def _is_mapped(self, address: int, size: int) -> bool:
        """A copy from a wild pointer would crash a program that the kernel would only have refused."""
        address += self._guest_base
        end = address + size
        with suppress(OSError), open(f"/proc/{self.pid}/maps", "rb") as maps:
            for line in maps:
                span, access = line.split()[:2]
                low, high = (int(number, 16) for number in span.split(b"-"))
                if low <= address < high and not access.startswith(b"--"):
                    address = high
                if address >= end:
                    return True
        return False
