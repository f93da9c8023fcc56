"""Runs a command on the virtual NPU, without gdb."""

from __future__ import annotations

import math
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rkdiff.capture.live.children import received_signals
from rkdiff.capture.live.invocation import default_sysroot, find_invocation
from rkdiff.util.files import naming
from rkdiff.util.signals import status_after
from rkdiff.virtual.device import VirtualNpu
from rkdiff.virtual.problems import Problem
from rkdiff.virtual.sandbox import start_confined

_POLL_SECONDS = 0.01
_TIMEOUT_STATUS = 124
"""As for timeout(1)."""


@dataclass(frozen=True)
class VirtualRun:
    chip: str
    program_status: int
    """As a shell would give it."""
    ending: str
    """Such as `exit 1`, `SIGSEGV` or `timeout`; empty if the program exited with 0."""
    jobs: int
    failed_jobs: int
    problems: list[Problem]

    @property
    def status(self) -> int:
        return self.program_status or int(any(problem.severity == "error" for problem in self.problems))


def run_on_virtual_npu(
    command: Sequence[str], npu: VirtualNpu, timeout: float | None = None, guest: str | None = None
) -> VirtualRun:
    """`npu` must not have been entered yet. The program keeps rkdiff's streams and terminal.

    `guest` is the processor of programs that the command itself starts under qemu.
    """
    invocation = find_invocation(command)
    with npu:
        variables = npu.environment(invocation.machine)
        environment = dict(os.environ) if invocation.emulator else os.environ | variables
        if guest:
            settings = [os.environ.get("QEMU_SET_ENV", ""), *map("=".join, npu.environment(guest).items())]
            environment |= {"QEMU_SET_ENV": ",".join(filter(None, settings)), "QEMU_LD_PREFIX": default_sysroot(guest)}
        arguments = invocation.arguments(variables)
        with received_signals() as received:
            with naming(command[0]):
                program = start_confined(lambda: subprocess.Popen(arguments, env=environment, close_fds=False))
            try:
                status, ending = _wait(program, timeout, received)
            finally:
                if program.returncode is None:
                    _kill_with_descendants(program.pid)
                    program.wait()
    return VirtualRun(npu.chip.name, status, ending, npu.jobs, npu.failed_jobs, npu.problems)


def _wait(program: subprocess.Popen[bytes], timeout: float | None, received: list[int]) -> tuple[int, str]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while (code := program.poll()) is None:
        while received:
            if (number := received.pop()) != signal.SIGINT:
                return _ended_by(number)
            # Ctrl-C is the program's to handle, and the NPU stays while it does.
            if not _is_in_foreground():
                program.send_signal(number)
        if time.monotonic() > deadline:
            return _TIMEOUT_STATUS, "timeout"
        time.sleep(_POLL_SECONDS)
    return _ended_by(-code) if code < 0 else (code, f"exit {code}" if code else "")


def _ended_by(number: int) -> tuple[int, str]:
    return status_after(number), signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def _is_in_foreground() -> bool:
    """Whether the terminal sends its Ctrl-C to rkdiff and the program alike."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _kill_with_descendants(pid: int) -> None:
    """The program shares rkdiff's process group, for the terminal's sake, so the group cannot be killed."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGSTOP)
        for status in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(status.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                    _kill_with_descendants(int(status.parent.name))
        os.kill(pid, signal.SIGKILL)
