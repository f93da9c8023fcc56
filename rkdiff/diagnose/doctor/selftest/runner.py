"""Makes the checks, and keeps one file up to date with all that they found."""

from __future__ import annotations

import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from rkdiff.diagnose.doctor.selftest.checks import BoardUnderTest, CheckFailed, CheckSkipped, checks
from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers.board import Board
from rkdiff.util.files import atomic_writer


class CheckResult(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped", "started"]
    detail: str

    def __str__(self) -> str:
        return f"{self.status:<8} {self.name}: {self.detail}"


class SelfTest:
    """Raises at once if there is no NPU to test."""

    def __init__(self, host: str | None, model: Path | None) -> None:
        self._host, self._model = host, model and model.absolute()
        with closing(Board(host, timeout=1)) as self._device:
            self.device = self._device.name
            self.heading = (
                f"rkdiff {version('rkdiff')} on the {self.device}: {self._device.description} ({self._device.chip})"
            )

    def run(self, report: Path) -> Iterator[CheckResult]:
        """The report is on disk before each check starts, so it names the check even if that hangs the board."""
        results: list[CheckResult] = []
        with tempfile.TemporaryDirectory(prefix="rkdiff-") as folder:
            device = self._device
            board = BoardUnderTest(self._host, device.chip, device.driver, device.cores, Path(folder))
            for name, check in checks(device.chip.cores, self._model):
                self._write(report, [*results, CheckResult(name, "started", "it never ended")], board)
                try:
                    results.append(CheckResult(name, "passed", check(board)))
                except (CheckFailed, RkdiffError) as failure:
                    results.append(CheckResult(name, "failed", str(failure)))
                except CheckSkipped as reason:
                    results.append(CheckResult(name, "skipped", str(reason)))
                yield results[-1]
            self._write(report, results, board)

    def _write(self, report: Path, results: Sequence[CheckResult], board: BoardUnderTest) -> None:
        with atomic_writer(report) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, lines in (("summary.txt", [self.heading, *map(str, results)]), ("commands.txt", board.log)):
                archive.writestr(name, "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
            for path in sorted(board.folder.iterdir()):
                archive.write(path, path.name)
        if report.is_file():
            _flush_to_disk(report, report.resolve().parent)


def _flush_to_disk(*paths: Path) -> None:
    for path in paths:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
