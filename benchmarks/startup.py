"""The README's first command against starting Python with numpy."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Options

SHAPE = "conv2d_cc_b1_c3_h224_w224_oc32_wic3_k3x3_g1"
GOAL = 3


def measure(options: Options) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        diff = [str(Path(sys.executable).with_name("rkdiff")), "diff", SHAPE, "--html", f"{folder}/report.html"]
        commands = [[sys.executable, "-c", "import numpy"], [*diff, "--no-run"], diff]
        # In turns, so that a busy moment slows all alike. The first turn warms the caches.
        turns = [[_seconds(command) for command in commands] for _ in range(3 if options.quick else 22)][1:]
    numpy, decoded, executed = map(statistics.median, zip(*turns, strict=True))
    for name, seconds in (("with --no-run", decoded), ("executing both streams", executed)):
        value = f"{seconds * 1000:.0f} ms, {seconds / numpy:.1f} times"
        baseline = f"`import numpy`: {numpy * 1000:.0f} ms"
        yield Figure(f"`diff SHAPE --html`, {name}", value, baseline, f"at most {GOAL} times", seconds <= GOAL * numpy)


def _seconds(command: list[str]) -> float:
    """CPU time on one thread. Idle BLAS threads would add the same spinning to both sides, and flatter the ratio."""
    start = _children_seconds()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
    return _children_seconds() - start


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
