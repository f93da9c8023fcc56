"""What `rkdiff virtual` adds to a program's start and to a small submit."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.harness import Figure, Options, Unavailable, median_seconds
from rkdiff.execute.session import Session
from rkdiff.virtual.device import VirtualNpu
from tests.support import plans

SHAPE = "b1_c16_h8_w8_oc16_k3"
_VIRTUAL = [sys.executable, "-m", "rkdiff", "virtual", "--"]


def measure(options: Options) -> Iterator[Figure]:
    if not shutil.which("cc"):
        raise Unavailable("it needs a C compiler")
    runs, submits = (1, 5) if options.quick else (5, 500)
    with tempfile.TemporaryDirectory() as folder:
        plan = plans.write_plan(Path(folder, "plan"), SHAPE)

        def client(driver: str, *more: str) -> list[str]:
            return [str(plans.c_client()), driver, str(plan.path), os.devnull, *more]

        yield _start("a C program with one submit", client("rknpu"), runs)
        yield _start("Python importing numpy", [sys.executable, "-c", "import numpy"], runs, needs_npu=False)
        with closing(Session(plan.trace)) as session:
            direct = median_seconds(session.run, submits) * 1000
        cases = {"the same words": [], "words that lint has not seen": ["vary", "room=1"]}
        for driver in ("rknpu", "rocket"):
            for case, more in cases.items():
                few, many = (
                    _seconds([*_VIRTUAL, *client(driver, *more, f"submits={n}")], runs) for n in (1, submits + 1)
                )
                added = (many - few) / submits * 1000 - direct
                name = f"`rkdiff virtual` adds to a small submit: {driver}, {case}"
                yield Figure(name, f"{added:.2f} ms", f"{direct:.2f} ms on the software NPU itself", "2 ms", added <= 2)


def _seconds(command: list[str], runs: int, environment: dict[str, str] | None = None) -> float:
    return median_seconds(lambda: subprocess.run(command, env=environment, capture_output=True, check=True), runs)


def _start(kind: str, command: list[str], runs: int, needs_npu: bool = True) -> Figure:
    """A program that needs an NPU is compared with itself on a virtual one that is already running."""
    with VirtualNpu() as npu:
        alone = _seconds(command, runs, os.environ | npu.environment() if needs_npu else None)
    added = _seconds([*_VIRTUAL, *command], runs) - alone
    name = f"`rkdiff virtual` adds to a start: {kind}"
    return Figure(name, f"{added:.2f} s", f"{alone:.2f} s alone", "0.5 s", added <= 0.5)
