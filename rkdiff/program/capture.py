"""Records a program on the board's NPU or on the virtual one."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rkdiff.capture.live.calls import Calls
from rkdiff.capture.live.children import Streams
from rkdiff.capture.live.launch import find_program
from rkdiff.capture.live.session import Session, record
from rkdiff.execute.device import BOARD, SOFTWARE
from rkdiff.execute.drivers import find_npu
from rkdiff.hardware.chip import CHIPS
from rkdiff.trace import Origin, Trace
from rkdiff.util.phrases import numbered
from rkdiff.virtual.compiler import build_c
from rkdiff.virtual.device import VirtualNpu
from rkdiff.virtual.hardware import Event
from rkdiff.virtual.problems import Problem

AUTO = "auto"
Stdout = Literal["pass", "stderr", "drop"]

_TURNSTILE = Path(__file__).with_name("turnstile.c")
_STDERR = 2
_STREAMS = {"pass": Streams(), "stderr": Streams(stdout=_STDERR), "drop": Streams(stdout=subprocess.DEVNULL)}
_MOST_PROBLEMS = 12
_WIDTH = 80
_PARTICULARS = re.compile(r"0x[0-9a-f]+|\d[\d,]*|[A-Z]+_[A-Z0-9_.]+")


def capture_program(
    command: Sequence[str],
    *,
    virtual: str | None = AUTO,
    timeout: float | None = None,
    hooks: Sequence[str] = (),
    stdout: Stdout = "pass",
    keep_going: bool = False,
    tell: Callable[[str], None] | None = None,
    checkpoint: Callable[[Trace], None] | None = None,
) -> Trace:
    """Run a command under gdb and return what it submitted, one job for each submit.

    `virtual` is a driver for the virtual NPU to offer, None for the machine's own NPU, or `auto` for the machine's if
    there is one and else a virtual one with both drivers. A program that fails gives its trace so far, with `failure`.
    With `keep_going`, the virtual NPU tells the program that a job finished even if it could not execute it.
    `tell` is told which NPU is used and what the virtual one found; `checkpoint` gets the trace so far now and then.
    """
    tell = tell or (lambda _: None)
    session = Session(find_program(command), _STREAMS[stdout], hooks=hooks, timeout=timeout)
    board = find_npu() if virtual in (None, AUTO) else None
    drivers = [] if virtual is None or board else ["rknpu", "rocket"] if virtual == AUTO else [virtual]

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
        found = Origin(kind="program", label=label, runtime=runtime, driver=driver, device=device, details=details)
        return replace(found, chip=board.chip) if board and board.chip in CHIPS else found

    unfinished: list[int] = []

    def after(job: Event) -> None:
        if job.error:
            unfinished.append(job.number)

    with ExitStack() as stack:
        npu = stack.enter_context(VirtualNpu(drivers, after=after, keep_going=keep_going)) if drivers else None
        if npu:
            session = _served_by(npu, session)
            reason = "There is no NPU here: running" if virtual == AUTO else "Running"
            tell(f"{reason} on the virtual NPU ({' or '.join(drivers)}).")
        elif board:
            tell(f"Running on the {'virtual NPU' if board.virtual else 'board'} ({board.driver} on {board.node}).")
        sys.stdout.flush()
        trace = record(session, origin, checkpoint)
    for line in _folded(npu.problems if npu else []):
        tell(textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False))
    if unfinished:
        note = f"The software NPU did not finish {numbered('submit', unfinished)}: the results are incomplete."
        trace = replace(trace, notes=(*trace.notes, note))
    return trace


def _served_by(npu: VirtualNpu, session: Session) -> Session:
    variables = npu.environment(session.program.machine)
    if session.program.emulator:
        # Beside the device's library, where the path has nothing that LD_PRELOAD cannot hold.
        link = Path(variables["LD_PRELOAD"].rpartition(":")[2]).with_name("turnstile.so")
        link.symlink_to(build_c(_TURNSTILE, session.program.machine, ("-shared", "-fPIC", "-pthread", "-ldl")))
        variables["LD_PRELOAD"] = f"{link}:{variables['LD_PRELOAD']}"
        session = replace(session, ioctl="rkdiff_ioctl_in_turn")
    return replace(session, variables=variables, device_memory=npu.memory_at)


def _folded(problems: Sequence[Problem]) -> list[str]:
    """Problems that differ only in their register are told once."""
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.severity, _PARTICULARS.sub("", problem.message)), []).append(problem)
    lines = []
    for first, *alike in kinds.values():
        fields = ", ".join(dict.fromkeys(problem.field for problem in alike if problem.field != first.field))
        lines.append(f"{first} Likewise {fields}." if fields else str(first))
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"And {len(lines) - _MOST_PROBLEMS} more; `rkdiff lint` on the trace lists them."]
    return lines
