"""Runs the shapes of a sweep in a pool of processes. A process that dies costs one shape."""

from __future__ import annotations

import atexit
import os
import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from itertools import islice
from multiprocessing.context import SpawnContext
from multiprocessing.synchronize import RLock
from multiprocessing.util import Finalize

from pebble import ProcessExpired, ProcessPool

from rkdiff.sweep.rows import Row, SweepPlan, failed_row, sweep_row
from rkdiff.util.signals import exit_on_termination
from rkdiff.workload.names import Name

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class _LockKeepingContext(SpawnContext):
    """Pebble drops its locks before it stops its workers. One that is still starting would fail to open them."""

    def __init__(self) -> None:
        self._locks: list[RLock] = []

    def RLock(self) -> RLock:
        self._locks.append(super().RLock())
        return self._locks[-1]


def rows_of(shapes: Mapping[Name, str], plan: SweepPlan, jobs: int) -> Iterator[Row]:
    """Yield each shape's row as soon as it is finished."""
    jobs, waiting = min(jobs, len(shapes)), iter(shapes.items())
    running: dict[Future[Row], Name] = {}
    with _pool(jobs) as pool:
        while True:
            for shape, name in islice(waiting, 2 * jobs - len(running)):
                running[pool.schedule(_work, (shape, name, plan))] = shape
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                shape = running.pop(future)
                try:
                    row = future.result()
                except ProcessExpired as error:
                    row = failed_row(shape, f"its worker died (status {error.exitcode})")
                yield row


@contextmanager
def _pool(jobs: int) -> Iterator[ProcessPool]:
    # numpy reads these when a worker imports it, which is before the worker runs any code of ours.
    added = _ONE_THREAD.keys() - os.environ.keys()
    os.environ.update({name: _ONE_THREAD[name] for name in added})
    pool = ProcessPool(jobs, initializer=_start_worker, context=_LockKeepingContext())
    try:
        yield pool
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        pool.join()
        for name in added:
            del os.environ[name]


def _start_worker() -> None:
    # Pebble ignores SIGINT, and the user's program would inherit that. A handler is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    # Pebble's own handler would leave the compiler running and its temporary folder in place.
    exit_on_termination()
    # The pool sends SIGTERM to a worker that is already leaving, too. This runs before the functions of `atexit`.
    Finalize(None, _ignore_termination, exitpriority=0)


def _ignore_termination() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _work(shape: Name, name: str, plan: SweepPlan) -> Row:
    try:
        return sweep_row(shape, name, plan)
    except (MemoryError, OSError) as error:
        return failed_row(shape, str(error) or "there is not enough memory")
    except SystemExit:
        # The pool is stopping. Pebble would take the exception for a result and start on the next shape.
        _ignore_termination()
        atexit._run_exitfuncs()
        os._exit(0)
