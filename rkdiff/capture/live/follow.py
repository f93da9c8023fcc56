"""Runs a program under gdb, stopping it at its driver calls, until it and its children have ended."""

from __future__ import annotations

import mmap
import os
import re
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from rkdiff.capture.live.backtrace import backtrace, callers
from rkdiff.capture.live.calls import SYNCS, Calls, Ioctl, OnReturn
from rkdiff.capture.live.gdb import NOT_OUR_CALL, GdbError, GdbEvent, GdbLostError, quoted
from rkdiff.capture.live.launch import Launched
from rkdiff.capture.live.machines import convention_of
from rkdiff.capture.live.process import Process
from rkdiff.trace import Failure

_TICK_SECONDS = 0.05
_HALT_SECONDS = 2.0
_FATAL = "SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS"
_WATCHED = re.compile(r"(__GI_)?_*(ioctl|mmap(64)?)")
_INT = 0xFFFFFFFF

OnEntry = Callable[[Process, str], OnReturn | None]


class _Pending(NamedTuple):
    """A call that a thread is inside of."""

    on_return: OnReturn
    breakpoint: str | None
    """At the return address; None where gdb's `finish` does the waiting."""


class Follower:
    def __init__(self, launched: Launched, calls: Calls, ioctl: str, hooks: Sequence[str]) -> None:
        self._launched, self._gdb, self._calls = launched, launched.gdb, calls
        self._registers = convention_of(launched.machine)
        self._processes: dict[str, Process] = {}
        self._threads: dict[str, Process] = {}
        self._pending: dict[str, _Pending] = {}
        self._entries: dict[str, OnEntry] = {}
        self._crashes: dict[Process, Failure] = {}
        self._failures: list[Failure] = []
        self._root: Process | None = None
        self._ended: Process | None = None
        self._root_failure: Failure | None = None
        self._last_crash: Failure | None = None
        self._last_caller = ""
        self._watches_mappings = self._watches_syncs = self._over = False
        self.reached: set[str] = set()

        for handling in ("all SIGINT nostop noprint pass", f"{_FATAL} stop print pass"):
            self._gdb.console(f"handle {handling}")
        self._gdb.set("breakpoint always-inserted on", "unwindonsignal on")
        self._gdb.set("variable $syncs = 0")
        wanted = " || ".join(f"$request == {code:#x}" + " && $syncs" * (code in SYNCS) for code in calls.handlers)
        self._break(ioctl, self._ioctl, f"($request = (unsigned){self._registers.arguments[1]}, {wanted})")
        self._hooks = [self._break(symbol, partial(self._hook, symbol)) for symbol in dict.fromkeys(hooks)]

    def run(self, check: Callable[[], str | None]) -> Failure | None:
        """`check` is asked often, and gives a cause to end the program early."""
        self._launched.start()
        try:
            while not self._over:
                if cause := check():
                    return Failure(cause, self._halt())
                if event := self._gdb.event(_TICK_SECONDS):
                    self._handle(event)
        except GdbLostError as error:
            self._calls.recording.notes[str(error)] += 1
            return Failure("the loss of gdb")
        return self._failures[0] if self._failures else self._root_failure

    def _break(self, symbol: str, on_entry: OnEntry, condition: str = "") -> str:
        options = f"-c {quoted(condition)} " if condition else ""
        made = self._gdb.run(f"-break-insert -f --qualified {options}--function {quoted(symbol)}")
        number: str = made["bkpt"]["number"]
        self._entries[number] = on_entry
        return number

    def _handle(self, event: GdbEvent) -> None:
        name, details = event
        if name == "thread-group-started":
            process = Process(self._launched.emulator_pid or int(details["pid"]), self._gdb, self._launched.guest_base)
            self._processes[details["id"]] = process
            self._root = self._root or process
        elif name == "thread-created":
            self._threads[details["id"]] = self._processes[details["group-id"]]
        elif name == "thread-exited":
            self._threads.pop(details["id"], None)
            self._pending.pop(details["id"], None)
        elif name == "thread-group-exited":
            self._ended = self._processes.pop(details["id"], None)
        elif details.get("reason", "").startswith("exited"):
            self._exited(details)
        elif details.get("thread-id") in self._threads:
            # A thread can be killed by another at any moment, and gdb then refuses to look at it.
            with suppress(GdbError):
                self._stopped(details)

    def _exited(self, details: dict[str, Any]) -> None:
        process, failure = self._ended, None
        crash = self._crashes.pop(process, None) if process else None
        if name := details.get("signal-name"):
            failure = crash if crash and crash.cause == name else Failure(name)
            self._last_crash = crash or self._last_crash
            # A wrapper may hide the crash of the program that it runs.
            if process and process.pid in self._calls.users:
                self._failures.append(failure)
        elif status := int(details.get("exit-code", "0"), 8):
            failure = Failure(f"exit {status}")
        if process is self._root and failure:
            self._root_failure = failure if name else self._last_crash or failure
        self._over = not self._processes

    def _stopped(self, details: dict[str, Any]) -> None:
        thread = details["thread-id"]
        process, pending = self._threads[thread], self._pending.get(thread)
        process.thread, resume = thread, f"-exec-continue --thread {thread}"
        try:
            if details.get("reason") == "signal-received":
                self._crashes[process] = Failure(details["signal-name"], backtrace(self._gdb, thread))
            elif pending and details.get("bkptno") == pending.breakpoint:
                del self._pending[thread]
                pending.on_return(*self._gdb.numbers(thread, self._registers.result))
            elif pending:
                # A library that stands in front of ioctl has called the real one.
                if pending.breakpoint is None:
                    depth = max(
                        level for level, name in enumerate(callers(self._gdb, thread)) if _is_watched(level, name)
                    )
                    resume = f"-exec-finish --thread {thread} --frame {depth}"
            elif (on_entry := self._entries.get(details.get("bkptno", ""))) and (then := on_entry(process, thread)):
                resume = self._await_return(thread, then) or resume
            self._adjust_breakpoints()
        finally:
            process.thread = None
            self._gdb.run(resume)

    def _await_return(self, thread: str, on_return: OnReturn) -> str | None:
        if self._launched.emulator_pid is None:
            self._pending[thread] = _Pending(on_return, None)
            return f"-exec-finish --thread {thread} --frame 0"
        # qemu stops all threads at once, and gdb then forgets a `finish` in any other.
        caller = self._gdb.run(f"-stack-list-frames --thread {thread} 1 1")["stack"][0]["addr"]
        made = self._gdb.run(f"-break-insert -t -p {thread} *{caller}")
        self._pending[thread] = _Pending(on_return, made["bkpt"]["number"])
        return None

    def _adjust_breakpoints(self) -> None:
        """Each stop costs a millisecond or two, so calls are watched only while they matter."""
        if self._calls.recording.awaits_sync != self._watches_syncs:
            self._watches_syncs = not self._watches_syncs
            self._gdb.set(f"variable $syncs = {self._watches_syncs:d}")
        if self._calls.needs_mappings and not self._watches_mappings:
            self._watches_mappings = True
            self._break("mmap", self._mmap, f"{self._registers.arguments[3]} & {mmap.MAP_SHARED}")
            self._break("mmap64", self._mmap, f"{self._registers.arguments[3]} & {mmap.MAP_SHARED}")
            self._break("munmap", self._munmap, NOT_OUR_CALL)

    def _ioctl(self, process: Process, thread: str) -> OnReturn | None:
        if self._launched.emulator_pid and self._hooks and self._last_caller not in ("", thread):
            self._gdb.run(f"-break-delete {' '.join(self._hooks)}")
            self._hooks = []
            self._calls.recording.notes["Hooks were given up: qemu cannot stop two threads at once."] += 1
        self._last_caller = thread
        descriptor, request, pointer = self._arguments(thread, 3)
        return self._calls.ioctl(Ioctl(process, descriptor & _INT, request & _INT, pointer))

    def _mmap(self, process: Process, thread: str) -> OnReturn | None:
        _, size, _, _, descriptor, offset = self._arguments(thread, 6)
        return self._calls.map_memory(process, size, descriptor & _INT, offset)

    def _munmap(self, process: Process, thread: str) -> None:
        self._calls.unmap_memory(process, *self._arguments(thread, 2))

    def _arguments(self, thread: str, count: int) -> list[int]:
        return self._gdb.numbers(thread, *self._registers.arguments[:count])

    def _hook(self, symbol: str, _process: Process, _thread: str) -> None:
        self.reached.add(symbol)
        self._calls.recording.mark(symbol)

    def _halt(self) -> tuple[str, ...]:
        """Where the program is: the thread that last called the driver, or else the newest process."""
        newest = next(reversed(self._processes.values()), None)
        threads = [thread for thread, process in self._threads.items() if process is newest]
        thread = self._last_caller if self._last_caller in self._threads else next(iter(threads), None)
        if thread is None:
            return ()
        deadline = time.monotonic() + _HALT_SECONDS
        with suppress(GdbError, GdbLostError, ProcessLookupError):
            if self._launched.emulator_pid is None:
                self._gdb.run(f"-exec-interrupt --thread {thread}")
            else:
                # qemu does not listen to gdb while the program runs, but it reports a signal.
                os.kill(self._launched.emulator_pid, signal.SIGABRT)
            while event := self._gdb.event(deadline - time.monotonic()):
                if event.details.get("thread-id") == thread or event.details.get("stopped-threads") == "all":
                    return backtrace(self._gdb, thread)
        return ()


def _is_watched(level: int, function: str) -> bool:
    return level == 0 or bool(_WATCHED.fullmatch(function))
