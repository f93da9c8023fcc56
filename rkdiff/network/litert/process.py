"""LiteRT and a delegate, in a child process. A crash or a hang there is a result."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.network.litert.backtrace import readable_frames
from rkdiff.network.results import Clue, Fault
from rkdiff.util.child_process import ChildFailed, ChildProcess, ending
from rkdiff.virtual.device import VirtualNpu
from rkdiff.workload.input_spec import Array

_LOG_LINES = 40
_LOG_BYTES = 64 * 1024


@dataclass(frozen=True)
class DelegateLibrary:
    library: str
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Invocation:
    outputs: list[Array]
    delegated: list[bool]
    """For each output, whether the delegate made it."""
    seconds: float


class LitertRuntime:
    """Runs models on the reference kernels, with or without a delegate in front of them."""

    def __init__(self, worker: ChildProcess, seconds: float, virtual: VirtualNpu | None) -> None:
        self._worker, self._seconds, self.virtual = worker, seconds, virtual
        self._counts: dict[int, int] = {}

    def new_problems(self) -> tuple[Clue, ...]:
        """The problems that the virtual NPU has found in the delegate's jobs since the last call."""
        problems = self.virtual.problems if self.virtual else []
        new = [problem for problem in problems if problem.count > self._counts.get(id(problem), 0)]
        self._counts = {id(problem): problem.count for problem in problems}
        return tuple(Clue("device", problem.field, (), f"{problem.severity}: {problem.message}") for problem in new)

    def run(
        self, model: bytes, inputs: Sequence[Array], delegate: DelegateLibrary | None = None, *, timed: bool = False
    ) -> Invocation | Fault:
        request = {"library": delegate and delegate.library, "options": delegate and delegate.options, "timed": timed}
        with self._worker.job_folder() as folder:
            (folder / "model.tflite").write_bytes(model)
            (folder / "request.json").write_text(json.dumps(request))
            np.savez(folder / "inputs.npz", *inputs)
            status = self._ask(folder)
            result = json.loads(_tail(folder / "result.json") or "{}")
            if status != 0 or "seconds" not in result:
                return self._fault(folder, status, result.get("error", ""))
            with np.load(folder / "outputs.npz") as stored:
                try:
                    outputs = [stored[f"arr_{number}"] for number in range(len(stored))]
                except ValueError:
                    raise RkdiffError("the model has a tensor that does not hold numbers") from None
            return Invocation(outputs, result["delegated"], result["seconds"])

    def _ask(self, folder: Path) -> int | None:
        """The exit code of the fork that ran the model, or None if it took too long."""
        try:
            status: int | None = self._worker.ask(str(folder))
        except ChildFailed as failed:
            raise RkdiffError(f"the process that holds LiteRT failed: {failed}") from None
        return status

    def _fault(self, folder: Path, status: int | None, error: str) -> Fault:
        if status is None:
            cause, error = "timeout", f"no answer in {self._seconds:g} s"
        else:
            cause = "error" if error else ending(status)
        return Fault(
            cause,
            _tail(folder / "stage.txt") or "load",
            " ".join(error.split()),
            tuple(_tail(folder / "log.txt").splitlines()[-_LOG_LINES:]),
            readable_frames(_tail(folder / "backtrace.txt").splitlines()),
        )


@contextlib.contextmanager
def open_runtime(seconds: float, virtual: VirtualNpu | None = None) -> Iterator[LitertRuntime]:
    """`seconds` is the time that one run may take."""
    # LiteRT warns about old Pythons as it is imported, and the worker shares our stderr.
    command = [sys.executable, "-W", "ignore", str(Path(__file__).with_name("worker.py")), str(seconds)]
    # The worker forks, which is safe only while it has one thread.
    variables = {**os.environ, **(virtual.environment() if virtual else {}), "OPENBLAS_NUM_THREADS": "1"}
    with contextlib.closing(ChildProcess(command, variables)) as worker:
        yield LitertRuntime(worker, seconds, virtual)


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with open(path, "rb") as file:
        file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
        return file.read().decode(errors="replace")
