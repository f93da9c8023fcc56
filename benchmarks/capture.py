"""What capture adds to a program's running time, and how fast it reads buffers."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Figure, Options, Unavailable, median_seconds
from rkdiff.capture.live.children import NO_STREAMS
from rkdiff.capture.live.gdb import open_gdb
from rkdiff.capture.live.machines import convention_of, host_machine
from rkdiff.capture.live.recording import Recording
from rkdiff.program.capture import capture_program
from rkdiff.util.limits import MIB
from rkdiff.virtual.device import VirtualNpu
from tests.support import plans

SHAPE = "b1_c16_h8_w8_oc16_k3"
PEER_SHAPES = "b1_c16_h8_w8_oc16_wic16_k1x1_g1", "b1_c512_h14_w14_oc512_wic1_k3x3_g512"
"""One submit and 512."""


def measure(options: Options) -> Iterator[Figure]:
    if not (shutil.which("gdb") and shutil.which("cc")):
        raise Unavailable("it needs gdb and a C compiler")
    runs, submits = (1, 20) if options.quick else (5, 500)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plan = plans.write_plan(folder / "plan", SHAPE).path
        in_c = [str(plans.c_client()), "rknpu", str(plan), os.devnull]
        in_python = [
            sys.executable,
            "-c",
            "import numpy, runpy, sys; runpy.run_path(sys.argv.pop(1), None, '__main__')",
        ]
        yield _start("C program", in_c, folder, runs)
        yield _start("Python program with numpy", [*in_python, str(plans.PYTHON_CLIENT), *in_c[1:]], folder, runs)
        for driver in ("rknpu", "rocket"):
            command = [in_c[0], driver, *in_c[2:]]
            yield _each_submit(driver, [*command, "submits=1"], [*command, f"submits={submits}"], runs)
            for buffers, room in (("small buffers", 0), ("12 MiB of buffers", 4)):
                fresh = [*command, "fresh", f"room={room}"]
                few, many = [*fresh, "submits=1"], [*fresh, f"submits={submits // 5}"]
                yield _each_submit(f"{driver}, {buffers} that are new each time", few, many, runs, goal_ms=25)
        if "conv" in options.peers:
            command = [sys.executable, str(options.peers["conv"])]
            yield _each_submit("conv.py, 12 MB of buffers", *([*command, shape] for shape in PEER_SHAPES), runs)
        yield from _reading(folder, (4 if options.quick else 128) * MIB, runs)


def _alone(command: list[str]) -> None:
    with VirtualNpu() as npu:
        subprocess.run(command, env=os.environ | npu.environment(), stdout=subprocess.DEVNULL, check=True)


def _start(kind: str, command: list[str], folder: Path, runs: int) -> Figure:
    """The whole `rkdiff capture` command, its own imports and the trace file included."""
    whole = [sys.executable, "-m", "rkdiff", "capture", "--virtual", "rknpu", "-o", str(folder / "trace"), "--"]
    captured = median_seconds(lambda: subprocess.run([*whole, *command], capture_output=True, check=True), runs)
    alone = median_seconds(lambda: _alone(command), runs)
    added = captured - alone
    return Figure(f"Capture adds to a start: {kind}", f"{added:.2f} s", f"{alone:.2f} s alone", "1 s", added <= 1)


def _each_submit(kind: str, few: list[str], many: list[str], runs: int, goal_ms: int = 10) -> Figure:
    counts = [len(capture_program(command, stdout="drop").jobs) for command in (few, many)]

    def slope(run: Callable[[list[str]], object]) -> float:
        extra = median_seconds(lambda: run(many), runs) - median_seconds(lambda: run(few), runs)
        return extra / (counts[1] - counts[0]) * 1000

    alone = slope(_alone)
    added = slope(lambda command: capture_program(command, stdout="drop")) - alone
    return Figure(
        f"Capture adds to a submit: {kind}",
        f"{added:.1f} ms",
        f"{alone:.1f} ms alone",
        f"{goal_ms} ms",
        added <= goal_ms,
    )


def _reading(folder: Path, size: int, runs: int) -> Iterator[Figure]:
    """By the ways that a board offers, with the time of the submit's whole snapshot."""
    plan = plans.write_plan(folder / "large", SHAPE, spare_bytes=size).path
    peer = size / _dump_seconds(folder, size, runs) / 1e6
    for way, driver in (("own mapping", "misc"), ("/proc/PID/mem", "rknpu")):
        speed = size / _snapshot_seconds([str(plans.c_client()), driver, str(plan), os.devnull], runs) / 1e6
        baseline = f"gdb's dump binary memory {peer:,.0f} MB/s"
        yield Figure(f"Capture reads buffers: {way}", f"{speed:,.0f} MB/s", baseline, "a third", speed * 3 >= peer)


def _snapshot_seconds(command: list[str], runs: int) -> float:
    times, submit = [], Recording.submit

    def timed(*arguments: Any) -> object:
        start = time.perf_counter()
        job = submit(*arguments)
        times.append(time.perf_counter() - start)
        return job

    with (
        VirtualNpu(["rknpu", "rknpu-misc"]) as npu,
        mock.patch.dict(os.environ, npu.environment()),
        mock.patch.object(Recording, "submit", timed),
    ):
        for _ in range(runs):
            capture_program(command, virtual=None)
    return statistics.median(times)


def _dump_seconds(folder: Path, size: int, runs: int) -> float:
    holder = f"import os; os.write(os.open(os.devnull, os.O_WRONLY), b'x' * {size})"
    data, length = convention_of(host_machine()).arguments[1:3]
    with open_gdb("gdb", NO_STREAMS, os.environ | {"SHELL": "/bin/sh", "CODE": holder}) as gdb:
        gdb.console(f"file {sys.executable}")
        gdb.console("catch syscall write")
        gdb.console(f"condition 1 {length} == {size}")
        gdb.set("mi-async off")
        gdb.console('run -S -c "$CODE"')
        while (event := gdb.event(60)) and event.name != "stopped":
            pass
        return median_seconds(lambda: gdb.console(f"dump binary memory {folder}/dump {data} {data}+{size}"), runs)
