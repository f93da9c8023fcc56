"""Records a program on the board's NPU or on the virtual one."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rkdiff.capture.live.calls import Calls
from rkdiff.capture.live.children import Streams
from rkdiff.capture.live.invocation import find_invocation
from rkdiff.capture.live.session import CaptureSession, record
from rkdiff.execute.device import BOARD, SOFTWARE
from rkdiff.execute.drivers import find_npu
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip, chip_named, chip_of_die
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Origin, Trace
from rkdiff.util.c_compiler import build_c
from rkdiff.util.phrases import numbered
from rkdiff.virtual.device import DEFAULT_DRIVERS, VirtualNpu
from rkdiff.virtual.hardware import JobEvent
from rkdiff.virtual.problems import folded_lines
from rkdiff.virtual.sandbox import start_confined

AUTO = "auto"
VIRTUAL_ERRORS = "virtual_errors"
"""In `origin.details`: how many kinds of error the virtual NPU found. Absent when it found none."""
Stdout = Literal["pass", "stderr", "drop"]

_IOCTL_LOCK = Path(__file__).with_name("ioctl_lock.c")
_STDERR = 2
_STREAMS = {"pass": Streams(), "stderr": Streams(stdout=_STDERR), "drop": Streams(stdout=subprocess.DEVNULL)}


def capture_program(
    command: Sequence[str],
    *,
    virtual: str | None = AUTO,
    chip: str | None = None,
    timeout: float | None = None,
    hooks: Sequence[str] = (),
    stdout: Stdout = "pass",
    variables: Mapping[str, str] | None = None,
    keep_going: bool = False,
    strict_sync: bool = False,
    model: Trace | None = None,
    tell: Callable[[str], None] | None = None,
    checkpoint: Callable[[Trace], None] | None = None,
) -> Trace:
    """Run a command under gdb and return what it submitted, one job for each submit.

    `virtual` is a driver for the virtual NPU to offer, None for the machine's own NPU, or `auto` for the machine's if
    there is one and else a virtual one with both drivers. A program that fails gives its trace so far, with `failure`.
    `chip` is what the virtual NPU is; a board is what it is.
    `variables` are added to its environment.
    With `keep_going`, the virtual NPU tells the program that a job finished even if it could not execute it.
    With `strict_sync`, it gives stale bytes where a cache sync is missing.
    `model` is the compiled model that the program runs, whose tensors and ops the trace then has.
    `tell` is told which NPU is used and what the virtual one found; `checkpoint` gets the trace so far now and then.
    """
    tell = tell or (lambda _: None)
    program = find_invocation(command)
    board = find_npu() if virtual in (None, AUTO) else None
    npu_chip = (chip_of_die(board.chip) if board else None) or chip_named(chip or DEFAULT_CHIP.name)
    session = CaptureSession(
        program,
        _with_address_roles(npu_chip),
        _STREAMS[stdout],
        variables or {},
        hooks=hooks,
        timeout=timeout,
        model=model,
    )
    drivers = [] if virtual is None or board else list(DEFAULT_DRIVERS) if virtual == AUTO else [virtual]

    def origin(calls: Calls) -> Origin:
        driver = " and ".join(sorted(calls.drivers))
        if drivers:
            device, driver = SOFTWARE, f"{driver} (virtual)" if driver else ""
        elif board:
            device = SOFTWARE if board.virtual else BOARD if calls.on_device else ""
            driver = f"{driver} {board.version}".strip() if driver == board.driver else driver
        else:
            device = ""
        label = os.fsencode(shlex.join(command)).decode(errors="replace")
        details = {"command": label, "machine": session.program.machine}
        runtime = calls.runtime.release if calls.runtime else ""
        return Origin(npu_chip.name, "program", label, runtime=runtime, driver=driver, device=device, details=details)

    unfinished: list[int] = []

    def after(job: JobEvent) -> None:
        if job.error:
            unfinished.append(job.number)

    with ExitStack() as stack:
        npu = None
        if drivers:
            npu = VirtualNpu(drivers, after=after, keep_going=keep_going, chip=npu_chip, strict_sync=strict_sync)
            session = _served_by(stack.enter_context(npu), session)
            reason = "There is no NPU here: running" if virtual == AUTO else "Running"
            tell(f"{reason} on the virtual NPU ({' or '.join(drivers)}).")
        elif board:
            tell(f"Running on the {'virtual NPU' if board.virtual else 'board'} ({board.driver} on {board.node}).")
        sys.stdout.flush()
        trace = record(session, origin, checkpoint)
    for line in folded_lines(npu.problems if npu else [], "`rkdiff lint` on the trace lists them"):
        tell(line)
    if errors := sum(problem.severity == "error" for problem in (npu.problems if npu else [])):
        details = trace.origin.details | {VIRTUAL_ERRORS: str(errors)}
        trace = replace(trace, origin=replace(trace.origin, details=details))
    if unfinished:
        note = f"The software NPU did not finish {numbered('submit', unfinished)}: the results are incomplete."
        trace = replace(trace, notes=(*trace.notes, note))
    return trace


def _with_address_roles(chip: Chip) -> Chip:
    """Where a chip's schema does not say which registers hold addresses, the default chip's is the best guess."""
    return chip if schema_of(chip).roles else replace(DEFAULT_CHIP, cores=chip.cores)


def _served_by(npu: VirtualNpu, session: CaptureSession) -> CaptureSession:
    variables = npu.environment(session.program.machine)
    if session.program.emulator:
        # Beside the device's library, where the path has nothing that LD_PRELOAD cannot hold.
        link = Path(variables["LD_PRELOAD"].rpartition(":")[2]).with_name("ioctl_lock.so")
        link.symlink_to(build_c(_IOCTL_LOCK, session.program.machine, ("-shared", "-fPIC", "-pthread", "-ldl")))
        variables["LD_PRELOAD"] = f"{link}:{variables['LD_PRELOAD']}"
        session = replace(session, ioctl="rkdiff_locked_ioctl")
    return replace(
        session, variables={**session.variables, **variables}, device_memory=npu.buffer_at, starter=start_confined
    )
