"""Ways for tests to reach the virtual NPU: from a child process, or from this one."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from rkdiff.virtual.device import VirtualNpu

ROOT = Path(__file__).resolve().parents[2]
RKDIFF = [sys.executable, "-m", "rkdiff"]


def run_on(npu, *command):
    environment = {**os.environ, **npu.environment()}
    return subprocess.run(
        list(map(str, command)), env=environment, cwd=ROOT, capture_output=True, text=True, timeout=300
    )


def python_on(npu, code, *arguments):
    """What the code prints. It has to succeed."""
    done = run_on(npu, sys.executable, "-c", code, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def messages(npu):
    return "\n".join(map(str, npu.problems))


class Program:
    """Calls the preloaded library's functions directly, as a program's calls would reach them."""

    def __init__(self, npu, library):
        self.npu = npu
        self.libc = library
        self.libc.mmap.restype = ctypes.c_ssize_t
        self.libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
        self.opened = []

    def open(self, path):
        self.opened.append(self.libc.open(path.encode(), os.O_RDWR | os.O_CLOEXEC))
        assert self.opened[-1] >= 0, os.strerror(ctypes.get_errno())
        return self.opened[-1]

    def close(self, fd):
        self.opened.remove(fd)
        os.close(fd)

    def attempt(self, fd, request, argument):
        """The error number, or 0."""
        pointer = ctypes.c_void_p(argument) if isinstance(argument, int) else ctypes.byref(argument)
        return ctypes.get_errno() if self.libc.ioctl(fd, ctypes.c_ulong(request), pointer) else 0

    def call(self, fd, request, argument):
        assert self.attempt(fd, request, argument) == 0, messages(self.npu)
        return argument

    def map(self, fd, offset, size):
        address = self.libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd, offset)
        if address == -1:
            raise OSError(ctypes.get_errno(), "mmap")
        return memoryview((ctypes.c_uint8 * size).from_address(address)).cast("B")


@contextmanager
def program_on(*drivers, **options):
    with VirtualNpu(drivers, **options) as npu, tempfile.TemporaryDirectory() as folder:
        environment = npu.environment()
        # The library reads its variable once, so each device needs a copy of its own.
        copy = shutil.copy(environment.pop("LD_PRELOAD").split(":")[-1], folder)
        with mock.patch.dict(os.environ, environment):
            program = Program(npu, ctypes.CDLL(copy, use_errno=True))
        try:
            yield program
        finally:
            for fd in program.opened:
                os.close(fd)
