"""Decode and lint: speed beside the community's dump.py (`--peer dump=PATH`), growth, and errors on healthy streams."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.harness import Figure, Options
from rkdiff.capture.shipped import shipped_shapes
from rkdiff.capture.vendor.compile import compile_shape
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.cli.main import run
from rkdiff.decode.family import register_state
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, words_of
from rkdiff.report.listing import Listing
from rkdiff.sources import open_source
from rkdiff.trace import Job, Task, Trace
from rkdiff.trace.storage import save_trace
from rkdiff.workload.random_shapes import log_uniform, network_layers
from rkdiff.workload.shape import Shape
from tests.support import linting

# dump.py reads its words from the NPU's device. This gives it a file instead, and skips its first pass, a hex dump.
_PEER_DRIVER = """
import contextlib, os, runpy, sys, time, types
peer = runpy.run_path(sys.argv[1])["dump_gem"].__globals__
words, calls = open("words.bin", "r+b"), []
def ioctl(fd, request, argument):
    calls.append(request)
    if len(calls) == 1:
        raise OSError
    argument.size = os.path.getsize("words.bin")
peer.update(fcntl=types.SimpleNamespace(ioctl=ioctl), lookup_dma_addr_from_logs=lambda flink: None)
os.mkdir("dump")
with open("listing.txt", "w") as out, contextlib.redirect_stdout(out):
    start = time.process_time()
    peer["dump_gem"](words.fileno(), 2)
    seconds = time.process_time() - start
assert "Dumped" in open("listing.txt").read()[-999:], "dump.py listed nothing"
print(seconds)
"""


def measure(options: Options) -> Iterator[Figure]:
    small, large = (_long_trace(tasks // (10 if options.quick else 1)) for tasks in (1_000, 10_000))
    yield from _speeds(small, options.peers.get("dump"))
    yield from _growth(small, large)
    yield from _healthy(options)


def _long_trace(tasks: int) -> Trace:
    """The shipped vendor streams over and over, each time at other addresses."""
    sources = [open_source(str(shape)) for shape in shipped_shapes()]
    jobs: list[Job] = []
    for number in count():
        own = sources[number % len(sources)].tasks[:tasks]
        jobs.append(Job(tuple(_moved(task, number * 64) for task in own)))
        if (tasks := tasks - len(own)) == 0:
            break
    buffers = tuple(replace(buffer, size=0, data=None, digest="", arena="") for buffer in sources[0].buffers)
    return Trace(replace(sources[0].origin, shape="", seed=None), tuple(jobs), buffers, ops=sources[0].ops, loaded=True)


def _moved(task: Task, distance: int) -> Task:
    words = words_of(task.commands).copy()
    words["value"][[position // WORD_BYTES for position, _ in task.relocations]] += distance
    return replace(task, commands=words.tobytes())


def _cpu_seconds(work: Callable[[], object]) -> float:
    """The least of five runs, with the output thrown away."""
    times = []
    with open(os.devnull, "w") as out, contextlib.redirect_stdout(out):
        for _ in range(5):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def _peak_bytes(work: Callable[[], object]) -> int:
    with open(os.devnull, "w") as out, contextlib.redirect_stdout(out):
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def _peer_seconds(program: Path, words: bytes) -> float:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "words.bin").write_bytes(words)
        Path(name, "registers.xml").write_bytes(program.with_name("registers.xml").read_bytes())
        command = [sys.executable, "-c", _PEER_DRIVER, str(program.resolve())]
        return float(subprocess.run(command, cwd=name, stdout=subprocess.PIPE, check=True).stdout)


def _speeds(trace: Trace, peer: Path | None) -> Iterator[Figure]:
    words = b"".join(task.commands for task in trace.tasks)
    total = len(words) // WORD_BYTES
    theirs = total / _peer_seconds(peer, words) if peer else None
    listing = Listing(trace, schema_of(), range(len(trace.tasks)))
    for name, work, goal in (
        ("Register state", lambda: register_state(trace), 100),
        ("Listing", lambda: sys.stdout.writelines(listing.words()), 10),
        ("EMIT listing", lambda: sys.stdout.writelines(listing.emit_form()), 10),
    ):
        ours = total / _cpu_seconds(work)
        yield Figure(
            f"{name}, words a CPU second", f"{ours:,.0f}" + (f", {ours / theirs:.0f} times" if theirs else ""),
            f"dump.py: {theirs:,.0f}" if theirs else "give --peer dump=PATH", f"{goal} times",
            ours >= goal * theirs if theirs else None,
        )  # fmt: skip


def _growth(small: Trace, large: Trace) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name, "small.rktrace"), Path(name, "large.rktrace")]
        for trace, path in zip((small, large), paths, strict=True):
            save_trace(trace, path)
        for command in ("decode", "lint"):
            works = [partial(run, [command, str(path)]) for path in paths]
            seconds, peaks = [_cpu_seconds(work) for work in works], [_peak_bytes(work) / 1e6 for work in works]
            yield Figure(
                f"`rkdiff {command}` of {len(large.tasks):,} tasks, without start-up",
                f"{seconds[1]:.2f} s ({seconds[1] / seconds[0]:.1f}-fold), "
                f"{peaks[1]:.0f} MB ({peaks[1] / peaks[0]:.1f}-fold)",
                f"{len(small.tasks):,} tasks: {seconds[0]:.3f} s, {peaks[0]:.1f} MB", "at most 12-fold",
                seconds[1] <= 12 * seconds[0] and peaks[1] <= 12 * peaks[0],
            )  # fmt: skip


def _healthy(options: Options) -> Iterator[Figure]:
    def figure(name: str, traces: Iterator[Trace]) -> Figure:
        flagged = [bool(linting.errors_in(trace)) for trace in traces]
        return Figure(f"Lint errors: {name}", f"{sum(flagged)} of {len(flagged)}", "", "none", not any(flagged))

    step = 25 if options.quick else 1
    if options.shared:
        cases = sorted((options.shared / "proven").glob("*.npz"))
        yield figure("open streams reported to pass on a board", map(linting.proven_trace, cases))
    if is_installed():
        lists = sorted((options.shared / "shapes").glob("*.txt")) if options.shared else []
        listed = dict.fromkeys(
            [*shipped_shapes(), *(Shape.parse(n) for path in lists for n in path.read_text().split())]
        )
        yield figure("vendor streams of the listed shapes, 1 to 3 cores", map(compile_shape, list(listed)[::step]))
        drawn = [*network_layers(250, options.seed), *log_uniform(250, options.seed)]
        mixed = [replace(shape, int8=number % 2 == 1) for number, shape in enumerate(drawn)]
        yield figure("vendor streams of random fp16 and int8 shapes, 1 to 3 cores", map(compile_shape, mixed[::step]))
