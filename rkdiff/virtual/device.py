"""The virtual NPU: a server for the calls of any program that is started with its environment."""

from __future__ import annotations

import errno
import mmap
import os
import platform
import re
import selectors
import socket
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, Chip, chip_named
from rkdiff.kernel import rocket
from rkdiff.util.c_compiler import build_c
from rkdiff.util.files import naming
from rkdiff.util.phrases import counted
from rkdiff.virtual.channel import Caller, MessageKind, Refusal
from rkdiff.virtual.hardware import Hardware, Hook
from rkdiff.virtual.memory import BufferObject, Heap
from rkdiff.virtual.nodes import DRIVERS, write_tree
from rkdiff.virtual.open_file import DmaBufFile, KernelState, OpenFile
from rkdiff.virtual.problems import Problem, Problems

DEFAULT_DRIVERS = ("rknpu", "rocket")

LIBRARY = Path(__file__).with_name("preload")
LIBRARY_FLAGS = ("-shared", "-fPIC", "-ldl")
# LD_PRELOAD and qemu's -E cannot quote a space, colon or comma, and a socket's whole path must fit 107 bytes.
_USABLE_FOLDER = re.compile(r"/[\w./-]{0,60}", re.ASCII)


class ReceivedCall(NamedTuple):
    """An ioctl as it came in, and its error number or 0."""

    request: int
    argument: bytes
    error: int


class VirtualNpu:
    """A context manager that serves from a thread.

    `before` and `after` run in that thread around each job; what they raise is raised again on leaving.
    `timeouts` and `failed_allocations` name the jobs and allocations, counted from 0, that are made to fail.
    With `keep_going`, a job that cannot be executed is still a problem, but the program is told that it finished.
    With `strict_sync`, the CPU and the NPU see each other's writes to cacheable memory only after a sync.
    `interrupts` names the jobs during which a signal arrives, which only old versions of rknpu act on.
    `cores` and `rocket_clock_hz` default to the chip's own.
    With `rocket_batches`, and on chips that need a patched rocket anyway, it takes batched jobs.
    """

    def __init__(
        self,
        drivers: Sequence[str] = DEFAULT_DRIVERS,
        before: Hook | None = None,
        after: Hook | None = None,
        *,
        timeouts: Collection[int] = (),
        failed_allocations: Collection[int] = (),
        rknpu_version: int = 908,
        keep_going: bool = False,
        chip: Chip | str = DEFAULT_CHIP,
        cores: int | None = None,
        strict_sync: bool = False,
        interrupts: Collection[int] = (),
        rocket_clock_hz: float | None = None,
        rocket_batches: bool = False,
    ) -> None:
        if sys.platform != "linux":
            raise RkdiffError("the virtual NPU needs Linux")
        if unknown := [name for name in drivers if name not in DRIVERS]:
            raise RkdiffError(f"there is no virtual driver {unknown[0]!r}; there are {', '.join(DRIVERS)}")
        chip = chip_named(chip) if isinstance(chip, str) else chip
        if not chip.modelled:
            raise RkdiffError(f"there is no virtual {chip}; the virtual NPU can be the {MODELLED_CHIPS}")
        if cores is not None and not 1 <= cores <= chip.cores:
            raise RkdiffError(f"the {chip} has {counted(chip.cores, 'core')}, so the virtual one cannot have {cores}")
        self.chip = chip
        self.recent_calls: deque[ReceivedCall] = deque(maxlen=1000)
        self._nodes = [node for name in dict.fromkeys(drivers) for node in DRIVERS[name]]
        problems = Problems()
        clock = rocket_clock_hz or chip.stock_clock_hz
        hardware = Hardware(chip, cores or chip.cores, problems, before, after, timeouts, clock)
        heap = Heap(problems, failed_allocations, strict_sync)
        rocket_batches |= chip.name not in rocket.MAINLINE_CHIPS
        self._kernel = KernelState(hardware, heap, problems, rknpu_version, rocket_batches, keep_going, interrupts)
        self._strict_sync = strict_sync
        self._caller: Caller | None = None
        self._failure: Exception | None = None
        self._stopping = False

    @property
    def problems(self) -> list[Problem]:
        """Lint findings, refused calls and jobs that did not finish."""
        self._kernel.hardware.linter.finish()
        return self._kernel.problems.listed()

    @property
    def submits(self) -> int:
        return self._kernel.hardware.submits

    @property
    def jobs(self) -> int:
        """Those that reached the NPU, and those that a driver refused."""
        return self.submits + self._kernel.refused_jobs

    @property
    def failed_jobs(self) -> int:
        """Those that were refused or did not finish."""
        return self._kernel.hardware.unfinished + self._kernel.refused_jobs

    @property
    def seconds(self) -> float:
        """Spent on linting and executing."""
        return self._kernel.hardware.seconds

    def buffer_at(self, key: int) -> BufferObject | None:
        """The live buffer that has this mmap offset, or on rknpu this `obj_addr`."""
        return self._kernel.heap.by_offset.get(key) or self._kernel.heap.by_object.get(key)

    def memory_at(self, key: int) -> mmap.mmap | None:
        """What the NPU sees of that buffer."""
        buffer = self.buffer_at(key)
        return buffer.data if buffer else None

    def environment(self, machine: str | None = None) -> dict[str, str]:
        """The variables to add for a program. For another machine's, they are for the guest (qemu's -E)."""
        machine = machine or platform.machine()
        link = self._root / f"preload-{machine}.so"
        if not link.exists():
            link.symlink_to(build_c(LIBRARY, machine, LIBRARY_FLAGS))
        # AddressSanitizer would refuse to start behind a preloaded library.
        added = {"LD_PRELOAD": str(link), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        if machine == platform.machine():
            added = {name: f"{os.environ.get(name, '')}:{value}".lstrip(":") for name, value in added.items()}
        return {"RKDIFF_VIRTUAL_NPU": str(self._root), **added}

    def __enter__(self) -> VirtualNpu:
        with ExitStack() as stack, naming("the virtual NPU's folder"):
            usual = os.path.realpath(tempfile.gettempdir())
            parent = usual if _USABLE_FOLDER.fullmatch(usual) else os.path.realpath("/tmp")
            self._root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rkdiff-npu-", dir=parent)))
            write_tree(self._root, self._nodes, self.chip, self._kernel.hardware.cores)
            self._selector = stack.enter_context(selectors.DefaultSelector())
            self._waker, woken = map(stack.enter_context, socket.socketpair())
            self._selector.register(woken, selectors.EVENT_READ)
            openers: dict[str, Callable[[], OpenFile]] = {
                f"dev/{node.path}": partial(node.file, self._kernel, node.render) for node in self._nodes
            }
            if self._strict_sync:
                openers["dma-buf"] = partial(DmaBufFile, self._kernel)
            for path, opener in openers.items():
                listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
                listener.bind(str(self._root / path))
                listener.listen()
                self._selector.register(listener, selectors.EVENT_READ, opener)
            self._thread = threading.Thread(target=self._serve, name="virtual NPU", daemon=True)
            self._thread.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            self._stopping = True
            self._waker.close()
            if caller := self._caller:
                # The program may be stopped in the middle of a call.
                with suppress(OSError):
                    caller.channel.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        if self._failure and error is None:
            raise self._failure

    def _serve(self) -> None:
        try:
            while not self._stopping:
                for key, _ in self._selector.select():
                    self._attend(key)
        except OSError as error:
            self._failure = RkdiffError(f"the virtual NPU stopped: {error.strerror}")
        finally:
            for key in list(self._selector.get_map().values()):
                self._hang_up(key)

    def _attend(self, key: selectors.SelectorKey) -> None:
        assert isinstance(key.fileobj, socket.socket)
        if callable(key.data):
            self._selector.register(key.fileobj.accept()[0], selectors.EVENT_READ, key.data())
        elif isinstance(key.data, OpenFile):
            try:
                self._caller = Caller.accept(key.fileobj)
            except (EOFError, ConnectionError):
                self._hang_up(key)
                return
            if self._caller:
                # A program that is killed in the middle of a call needs no answer.
                with self._caller.channel, suppress(ConnectionError):
                    if not self._stopping:
                        self._answer(key.data, self._caller)

    def _hang_up(self, key: selectors.SelectorKey) -> None:
        assert isinstance(key.fileobj, socket.socket)
        self._selector.unregister(key.fileobj)
        key.fileobj.close()
        if isinstance(key.data, OpenFile):
            key.data.close()

    def _answer(self, file: OpenFile, caller: Caller) -> None:
        error, fd = 0, None
        try:
            if caller.kind == MessageKind.MMAP:
                fd = file.mappable(caller.first, caller.second).fd
            else:
                file.ioctl(caller)
        except Refusal as refusal:
            error = refusal.number
            if refusal.reason:
                is_submit = refusal.reason.startswith("SUBMIT")
                self._kernel.refused_jobs += is_submit
                message = f"{refusal.reason} ({errno.errorcode[error]})"
                self._kernel.problems.add("error" if is_submit else "warning", message)
        except ConnectionError:
            raise
        except Exception as failure:
            error = errno.EIO
            self._failure = self._failure or failure
        if caller.kind == MessageKind.IOCTL:
            self.recent_calls.append(ReceivedCall(caller.first, caller.argument, error))
        caller.finish(error, fd)
