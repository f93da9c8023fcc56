"""Opens the executor that the options ask for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager

from rkdiff.compare.trial import Executor
from rkdiff.report.console import tell


@contextmanager
def open_executor(on_npu: bool, host: str | None, force: bool, job_timeout: float) -> Iterator[Executor]:
    """A board if one is asked for, and never anything else in its place."""
    if not on_npu and host is None:
        yield Executor()
        return
    from rkdiff.execute.drivers import open_board

    with closing(open_board(host, job_timeout)) as device:
        tell(f"Executing on the {device.name}: {device.description}")
        yield Executor(device, guarded=not force)
