"""Runs rkdiff's commands on an input. Whatever they raise, other than an RkdiffError, is a finding."""

from __future__ import annotations

import os
import shutil
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import typer.main

from fuzz.folders import files_of
from rkdiff.capture.formats import is_onnx
from rkdiff.cli.main import build_app
from rkdiff.errors import RkdiffError
from rkdiff.util import limits

STREAM_COMMANDS = (
    "decode {input}", "decode {input} --state", "decode {input} --emit", "decode {input} --json",
    "decode {input} --state --json --html {page}", "lint {input}", "lint {input} --json --html {page}",
    "diff {input} {input}", "diff {input} {input} --no-run --json", "diff {other} {input} --json",
    "diff {input} {other} --html {page}", "inspect {input} --constants", "inspect {input} --json --html {page}",
    "inspect {other} {input} --markdown", "run {input}", "run {input} --json --html {page}",
)  # fmt: skip
_SMALL_LIMITS = {
    "TENSOR_BYTES": 4 * limits.MIB, "FILE_BYTES": 64 * limits.MIB, "UNPACKED_BYTES": 64 * limits.MIB, "TASKS": 5_000,
}  # fmt: skip
"""Large work that the real limits allow would pass for a hang. With these, only what no limit guards can be large."""


class CommandRunner:
    def __init__(self, folder: Path, every_command: bool = False) -> None:
        self.folder = folder
        self._every_command = every_command
        self._command = typer.main.get_command(build_app(("decode", "lint", "diff", "inspect", "run", "explain")))

    def save(self, content: bytes, name: str = "input") -> Path:
        """As a file, or as the folder that it stands for."""
        files = files_of(content)
        if files is None:
            (self.folder / name).write_bytes(content)
            return self.folder / name
        path = self.folder / f"{name}-folder"
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        for file, data in files.items():
            (path / file).write_bytes(data)
        return path

    def run(self, commands: Sequence[str], content: bytes, other: bytes = b"") -> None:
        """One of the commands, chosen by the content: all of them on each input would cost most of the executions."""
        if is_onnx(content):
            return
        names = {"input": self.save(content), "other": self.save(other, "other"), "page": self.folder / "page.html"}
        for command in commands if self._every_command else [commands[zlib.crc32(content) % len(commands)]]:
            with suppress(RkdiffError):
                self._command.main([word.format(**names) for word in command.split()], "rkdiff", standalone_mode=False)


@contextmanager
def fuzzing() -> Iterator[None]:
    """Small limits, no output, and numpy's warnings as errors, since a user would see them."""
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        mock.patch.multiple(limits, **_SMALL_LIMITS),
        mock.patch("rkdiff.hardware.rules_ng._MOST_PARTS", 10_000),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error", RuntimeWarning)
        yield
