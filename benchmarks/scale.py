"""How CPU time and memory grow with ten times the tasks, and with ten times the pixels."""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import statistics
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import rkdiff
from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.cli.main import run

GROWTH = 12
_COLUMNS = 200


def measure(options: Options) -> Iterator[Figure]:
    counts = (100, 1000) if options.quick else (1000, 10_000)
    with tempfile.TemporaryDirectory() as name:
        yield from _growths("tasks", counts, [_commands(Path(name), count) for count in counts])
        rows = (20, 200) if options.quick else (100, 1000)
        yield from _growths("pixels", [count * _COLUMNS for count in rows], list(map(_image_commands, rows)))
        pages = [Path(name, f"{count}.html") for count in counts]
        sizes, waits = [page.stat().st_size / 1e6 for page in pages], _opening_seconds(pages)
    yield Figure(
        f"HTML report, {counts[1]:,} tasks",
        f"{sizes[1]:.2f} MB, opens in {waits[1]:.2f} s",
        f"{counts[0]:,} tasks: {sizes[0]:.2f} MB, {waits[0]:.2f} s",
        "under 10 MB and 2 s",
        sizes[1] < 10 and waits[1] < 2,
    )


def _growths(unit: str, counts: Sequence[int], sizes: list[dict[str, Callable[[], None]]]) -> Iterator[Figure]:
    for job in sizes[0]:
        times = [_cpu_seconds(commands[job]) for commands in sizes]
        peaks = [_peak_bytes(commands[job]) for commands in sizes]
        growths = times[1] / times[0], peaks[1] / peaks[0]
        yield Figure(
            f"{job}, {counts[1]:,} {unit}",
            f"{times[1]:.2f} s ({growths[0]:.1f}-fold), {peaks[1] / 1e6:.0f} MB ({growths[1]:.1f}-fold)",
            f"{counts[0]:,} {unit}: {times[0]:.3f} s, {peaks[0] / 1e6:.1f} MB",
            f"at most {GROWTH}-fold",
            max(growths) <= GROWTH,
        )


def _cpu_seconds(work: Callable[[], None]) -> float:
    """The median of three runs."""
    return statistics.median(timeit.repeat(work, gc.enable, time.process_time, repeat=3, number=1))


def _image_commands(rows: int) -> dict[str, Callable[[], None]]:
    names = {dtype: f"open:c32_h{rows}_w{_COLUMNS}_oc32_k3_p1_{dtype}" for dtype in ("fp16", "int8")}
    lines = {f"run in {dtype}": ["run", name] for dtype, name in names.items()}
    lines["diff"] = ["diff", names["fp16"], names["fp16"]]
    return {job: _quiet(line) for job, line in lines.items()}


def _commands(folder: Path, count: int) -> dict[str, Callable[[], None]]:
    """A has one task a batch. B differs in a field of every task and lacks a task, so tasks are paired by region."""
    good = rkdiff.load(f"open:b{count}_c16_h6_w6_oc16_k3")
    bad = rkdiff.set_field(good, "CNA_CONV_CON2.FEATURE_GRAINS", 3)
    bad = replace(bad, jobs=(replace(bad.jobs[0], tasks=bad.tasks[:-1]),))
    a, b, page = (str(folder / f"{count}{ending}") for ending in ("a.rktrace", "b.rktrace", ".html"))
    rkdiff.save(good, a)
    rkdiff.save(bad, b)
    lines = {"decode": ["decode", a], "lint": ["lint", b], "diff": ["diff", a, b]}
    lines["diff with report"] = ["diff", a, b, "--html", page]
    return {job: _quiet(line) for job, line in lines.items()}


def _quiet(arguments: list[str]) -> Callable[[], None]:
    def command() -> None:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            if run(arguments) > 1:
                raise Unavailable(f"`rkdiff {arguments[0]}` failed")

    return command


def _peak_bytes(work: Callable[[], None]) -> int:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _opening_seconds(pages: list[Path]) -> list[float]:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise Unavailable("chromium is not installed")
    waits = []
    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
        for page in pages:
            start = time.perf_counter()
            tab.goto(page.as_uri())
            tab.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
            waits.append(time.perf_counter() - start)
    return waits
