"""The README's first command against starting Python with numpy, and against `--peer release=CHECKOUT`."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import CHECKOUT, Figure, Options

SHAPE = "conv2d_cc_b1_c3_h224_w224_oc32_wic3_k3x3_g1"
GOAL = 3


def measure(options: Options) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        diff = ["-m", "rkdiff", "diff", SHAPE, "--html", f"{folder}/report.html"]
        commands = {
            "numpy": (["-c", "import numpy"], CHECKOUT),
            "with --no-run": ([*diff, "--no-run"], CHECKOUT),
            "executing both streams": (diff, CHECKOUT),
        }
        if "release" in options.peers:
            commands["release"] = diff, options.peers["release"]
        for method, seconds in ("wall time", _wall_seconds), ("CPU time on one thread", _cpu_seconds):
            # In turns, so that a busy moment slows all alike. The first turn warms the caches.
            turns = [[seconds(*each) for each in commands.values()] for _ in range(3 if options.quick else 22)][1:]
            times = dict(zip(commands, map(statistics.median, zip(*turns, strict=True)), strict=True))
            numpy = times.pop("numpy")
            baseline = f"`import numpy`: {numpy * 1000:.0f} ms"
            for name, taken in times.items():
                value = f"{taken * 1000:.0f} ms, {taken / numpy:.1f} times"
                goal, met = ("", None) if name == "release" else (f"at most {GOAL} times", taken <= GOAL * numpy)
                yield Figure(f"`diff SHAPE --html`, {name}: {method}", value, baseline, goal, met)


def _run(arguments: list[str], folder: Path, **variables: str) -> None:
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, env=os.environ | variables)


def _wall_seconds(arguments: list[str], folder: Path) -> float:
    start = time.perf_counter()
    _run(arguments, folder)
    return time.perf_counter() - start


def _cpu_seconds(arguments: list[str], folder: Path) -> float:
    """Idle BLAS threads would add the same spinning to both sides, and flatter the ratio."""
    start = _children_seconds()
    _run(arguments, folder, OPENBLAS_NUM_THREADS="1")
    return _children_seconds() - start


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
