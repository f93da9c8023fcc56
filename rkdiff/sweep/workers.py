"""Runs the shapes of a sweep in several processes. A process that dies costs one shape, and none outlives the sweep."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from rkdiff.sweep.rows import Plan, Row, failed_row, sweep_row
from rkdiff.workload.shape import Shape

_INTERRUPTED = 130
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def rows_of(shapes: Mapping[Shape, str], plan: Plan, jobs: int) -> Iterator[Row]:
    """In the order in which they finish."""
    waiting = list(shapes.items())[::-1]
    busy: dict[Connection, tuple[BaseProcess, Shape]] = {}

    def assign(line: Connection, process: BaseProcess) -> None:
        shape, name = waiting.pop()
        busy[line] = process, shape
        with contextlib.suppress(OSError):
            line.send((shape, name))

    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                assign(*_start(plan))
            ready = wait(list(busy))
            for line in [line for line in busy if line in ready]:
                process, shape = busy.pop(line)
                try:
                    row = line.recv()
                except (EOFError, OSError):
                    process.join()
                    if process.exitcode == _INTERRUPTED:
                        raise KeyboardInterrupt from None
                    row = failed_row(shape, f"its worker died (status {process.exitcode})")
                if waiting and process.is_alive():
                    assign(line, process)
                else:
                    line.close()
                yield row
    finally:
        for line, (process, _) in busy.items():
            line.close()
            process.terminate()


def _start(plan: Plan) -> tuple[Connection, BaseProcess]:
    # Spawned, not forked: a forked worker would hold its siblings' pipes open, and they would never see them close.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, plan), daemon=True)
    added = _ONE_THREAD.keys() - os.environ.keys()
    os.environ.update({name: _ONE_THREAD[name] for name in added})
    try:
        process.start()
    finally:
        for name in added:
            del os.environ[name]
    theirs.close()
    return ours, process


def _serve(line: Connection, plan: Plan) -> None:
    try:
        while True:
            shape, name = line.recv()
            try:
                row = sweep_row(shape, name, plan)
            except (MemoryError, OSError) as error:
                row = failed_row(shape, str(error) or "there is not enough memory")
            line.send(row)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (EOFError, ConnectionError):
        return
