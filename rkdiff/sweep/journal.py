"""The finished rows of a sweep that has not ended yet, so that the same command carries on where it stopped."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from rkdiff.capture.vendor.cache import key_of
from rkdiff.sweep.rows import ERROR, Row, SweepPlan
from rkdiff.util import paths
from rkdiff.workload.names import Name

_PACKAGE = Path(__file__).resolve().parents[1]


class Journal:
    def __init__(self, shapes: Iterable[Name], plan: SweepPlan) -> None:
        """Rows are taken up again only if the shapes, the plan and the code on both sides are all unchanged."""
        files = [*_PACKAGE.rglob("*.py"), *filter(None, [plan.options.scales])]
        if plan.program:
            from rkdiff.program.watch import watched_files

            files += watched_files(plan.program)
        stamps = sorted((str(path.resolve()), path.stat().st_mtime_ns) for path in files if path.exists())
        self._key = key_of(list(map(str, shapes)), plan, stamps)

    @property
    def _path(self) -> Path:
        return paths.cache_dir("sweeps") / self._key

    def finished(self) -> dict[str, Row]:
        """Shapes that ended in an error are tried again: the interruption may have been its cause."""
        try:
            lines = self._path.read_bytes().splitlines()
        except OSError:
            return {}
        rows = {}
        for line in lines:
            # A kill or a full disk can cut the last line short.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                if row["status"] != ERROR:
                    rows[row["shape"]] = row
        return rows

    def add(self, row: Row) -> None:
        """On a full disk or in a read-only home the sweep goes on, and only the chance to resume is lost."""
        with contextlib.suppress(OSError), open(self._path, "ab", buffering=0) as file:
            file.write(b"\n" + json.dumps(row).encode())

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
