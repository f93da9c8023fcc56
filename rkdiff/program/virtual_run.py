"""Runs a command on the virtual NPU, without gdb."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from rkdiff.capture.live.invocation import find_invocation
from rkdiff.util.files import naming
from rkdiff.util.signals import status_after
from rkdiff.virtual.device import VirtualNpu
from rkdiff.virtual.problems import Problem

_TIMEOUT_STATUS = 124
"""As for timeout(1)."""


@dataclass(frozen=True)
class VirtualRun:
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


def run_on_virtual_npu(command: Sequence[str], npu: VirtualNpu, timeout: float | None = None) -> VirtualRun:
    """`npu` must not have been entered yet. The program keeps rkdiff's streams and terminal."""
    invocation = find_invocation(command)
    with npu:
        variables = npu.environment(invocation.machine)
        environment = dict(os.environ) if invocation.emulator else os.environ | variables
        with naming(command[0]):
            program = subprocess.Popen(invocation.arguments(variables), env=environment, close_fds=False)
        try:
            code = program.wait(timeout)
        except subprocess.TimeoutExpired:
            status, ending = _TIMEOUT_STATUS, "timeout"
        else:
            status = code if code >= 0 else status_after(signal.Signals(-code))
            ending = signal.Signals(-code).name if code < 0 else f"exit {code}" if code else ""
        finally:
            program.kill()
            program.wait()
    return VirtualRun(status, ending, npu.jobs, npu.failed_jobs, npu.problems)
