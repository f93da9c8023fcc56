"""Decode and lint: speed beside the community's dump.py (`--peer dump=PATH`), and errors on healthy streams."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.harness import Figure, Options
from rkdiff.capture.shipped import shipped_shapes
from rkdiff.capture.vendor.compile import compile_model, compile_shape
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.decode.family import register_state
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES
from rkdiff.report.listing import Listing
from rkdiff.sources import open_source
from rkdiff.trace import Trace
from rkdiff.workload.random_shapes import log_uniform, network_layers
from rkdiff.workload.shape import Shape
from tests.support import linting, networks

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
_RUNS = 5


def measure(options: Options) -> Iterator[Figure]:
    peer = options.peers.get("dump")
    yield from _speeds("the shipped convolutions", [open_source(str(shape)) for shape in shipped_shapes()], peer)
    if is_installed():
        traces = [compile_model(build(options.quick)).schedule() for build in networks.NETWORKS.values()]
        yield from _speeds("three networks", traces, peer)
    yield from _healthy(options)


def _speeds(name: str, traces: list[Trace], peer: Path | None) -> Iterator[Figure]:
    """Each trace is decoded by itself, as a command would. Both programs are timed by the median of as many runs."""
    words = b"".join(task.commands for trace in traces for task in trace.tasks)
    total = len(words) // WORD_BYTES
    theirs = total / median(_peer_seconds(peer, words) for _ in range(_RUNS)) if peer else None
    for view, work in (
        ("Register state", register_state),
        ("Listing", lambda trace: "".join(_listing(trace).words())),
        ("EMIT listing", lambda trace: "".join(_listing(trace).emit_form())),
    ):
        ours = total / median(_cpu_seconds(work, traces) for _ in range(_RUNS))
        yield Figure(
            f"{view} of {name} ({total:,} words), words a CPU second",
            f"{ours:,.0f}" + (f", {ours / theirs:.1f} times" if theirs else ""),
            f"dump.py: {theirs:,.0f}" if theirs else "give --peer dump=PATH",
        )


def _listing(trace: Trace) -> Listing:
    return Listing(trace, schema_of(trace.origin.chip), range(len(trace.tasks)))


def _cpu_seconds(work: Callable[[Trace], object], traces: list[Trace]) -> float:
    start = time.process_time()
    for trace in traces:
        work(trace)
    return time.process_time() - start


def _peer_seconds(program: Path, words: bytes) -> float:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "words.bin").write_bytes(words)
        Path(name, "registers.xml").write_bytes(program.with_name("registers.xml").read_bytes())
        command = [sys.executable, "-c", _PEER_DRIVER, str(program.resolve())]
        return float(subprocess.run(command, cwd=name, stdout=subprocess.PIPE, check=True).stdout)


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
