"""The checks, from the safest to those that submit wrong streams on purpose."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.kernel import rocket
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace.storage import save_trace
from rkdiff.util import paths

_CONVOLUTIONS = (
    "open:c16_h15_w15_oc32_k3_s2_p1", "open:c16_h15_w15_oc16_k3_d2", "open:c32_h14_w14_oc48_k3_p1_bias_relu",
    "open:c32_h14_w14_oc32_k3_g32_p1_bias", "open:c32_h14_w14_oc64_k3_p1_bias_int8",
    "open:c64_h14_w14_oc64_k3_g64_p1_int8",
)  # fmt: skip
_PACKED = (
    "open:c3_h30_w32_oc16_k3", "open:c3_h9_w9_oc8_k3_p1", "open:c3_h21_w21_oc8_k3_p1_int8", "open:c1_h13_w11_oc8_k3_p1",
    "open:c4_h13_w19_oc8_k3_p1_int8",
)  # fmt: skip
_TABLES = ("open:sigmoid_c32_h8_w8", "open:tanh_c32_h8_w8", "open:silu_c32_h8_w8_int8")
_POOLING = ("open:maxpool_c32_h16_w16_k3_s2_p1", "open:avgpool_c32_h16_w16_k2_s2")
_SHARED = ("open:c32_h112_w112_oc64_k1", "open:c512_h14_w14_oc512_k1", "open:c3_h45_w45_oc16_k3_p1")
_TO_EDIT = "open:c16_h8_w8_oc48_k1"


class CheckFailed(Exception):
    """The message says what went wrong."""


class CheckSkipped(Exception):
    """The message says why the check cannot be made here."""


@dataclass
class BoardUnderTest:
    host: str | None
    chip: Chip
    driver: str
    cores: int
    folder: Path
    """Commands run here, and all that they leave goes into the report."""
    log: list[str] = field(default_factory=list)

    @property
    def options(self) -> list[str]:
        return ["--on-npu", *(["--host", self.host] if self.host else [])]

    def rkdiff(self, *arguments: str, statuses: Sequence[int] = (0,)) -> str:
        """Runs a command in a process of its own, logs it, and returns what it printed."""
        done = subprocess.run(
            [sys.executable, "-m", "rkdiff", *arguments],
            cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
        )  # fmt: skip
        self.log.append(f"$ rkdiff {shlex.join(arguments)}\n{done.stdout}{done.stderr}exit {done.returncode}\n")
        if done.returncode not in statuses or (done.returncode and not done.stdout):
            said = " ".join(done.stderr.strip().splitlines()[-1:] or done.stdout.strip().splitlines()[-1:])
            raise CheckFailed(f"`rkdiff {arguments[0]}` ended with status {done.returncode}: {said}")
        return done.stdout

    def runs(self, *arguments: str) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(
            self.rkdiff("run", "--json", f"--chip={self.chip}", *arguments, statuses=(0, 1))
        )
        return report


Check = Callable[[BoardUnderTest], str]
"""Returns what it found if it passes."""


def checks(most_cores: int, model: Path | None) -> Iterator[tuple[str, Check]]:
    yield "this machine", _machine
    yield "vendor's convolutions", _shipped
    yield "open convolutions", partial(_all_right, _CONVOLUTIONS)
    yield "packed inputs", partial(_all_right, _PACKED)
    yield "tables", partial(_all_right, _TABLES)
    yield "pooling", _pooling
    yield "repeated runs", partial(_all_right, (*_CONVOLUTIONS[-2:], *_PACKED[1:3], *_TABLES, "--repeat=3"))
    for cores in range(2, most_cores + 1):
        yield f"{cores} cores", partial(_several_cores, cores)
    yield "capture of a program", _program_capture
    yield "capture of the runtime", partial(_runtime_capture, model)
    yield "wrong LINE_STRIDE", partial(_as_predicted, "CNA_DMA_CON1.LINE_STRIDE", True)
    # Which of two planes that overlap is written last is not known, so only the unwritten values are compared.
    yield "wrong SURF_ADD", partial(_as_predicted, "DPU_SURFACE_ADD.SURF_ADD", False)


def _machine(board: BoardUnderTest) -> str:
    _require_local(board)
    (board.folder / "doctor.json").write_text(board.rkdiff("doctor", "--json"), encoding="utf-8")
    return "doctor finds no misfit"


def _all_right(arguments: Sequence[str], board: BoardUnderTest) -> str:
    report = board.runs(*board.options, *arguments)
    if others := [f"{run['source']} is {run['status']}" for run in report["runs"] if run["status"] != "right"]:
        raise CheckFailed("; ".join(dict.fromkeys(others)))
    if not report["repeatable"]:
        raise CheckFailed("the results depend on what ran before")
    return f"{len(report['runs'])} runs give the CPU's result"


def _shipped(board: BoardUnderTest) -> str:
    if board.chip is not DEFAULT_CHIP:
        raise CheckSkipped(f"the vendor's streams that come with rkdiff are for the {DEFAULT_CHIP}")
    return _all_right([f"vendor:{path.stem}" for path in sorted(paths.shipped("traces").glob("b1_*.rktrace"))], board)


def _pooling(board: BoardUnderTest) -> str:
    if board.driver == rocket.NAME:
        raise CheckSkipped("rocket cannot wait for the PPU")
    return _all_right(_POOLING, board)


def _several_cores(cores: int, board: BoardUnderTest) -> str:
    if cores > board.cores:
        raise CheckSkipped(f"this NPU has {board.cores} cores")
    try:
        open_source(_SHARED[0], SourceOptions(cores=cores, chip=board.chip.name))
    except RkdiffError:
        raise CheckSkipped(f"the generator cannot share work between the {board.chip}'s cores") from None
    return _all_right((*_SHARED, f"--cores={cores}"), board)


def _program_capture(board: BoardUnderTest) -> str:
    _require_gdb(board)
    source = _CONVOLUTIONS[0], f"--chip={board.chip}"
    board.rkdiff("capture", "-o", "program.rktrace", "--", sys.executable, "-m", "rkdiff", "run", "--on-npu", *source)
    board.rkdiff("diff", *source, "program.rktrace")
    return "the capture is identical to the stream that was run"


def _runtime_capture(model: Path | None, board: BoardUnderTest) -> str:
    _require_gdb(board)
    if model is None:
        raise CheckSkipped("no .rknn was given")
    board.rkdiff("capture", "--live", str(model), "-o", "runtime.rktrace")
    try:
        board.rkdiff("diff", str(model), "runtime.rktrace")
    finally:
        # It holds the model's weights, which its owner may not want to publish.
        (board.folder / "runtime.rktrace").unlink()
    return "the runtime submits what rkdiff would"


def _as_predicted(name: str, compare_values: bool, board: BoardUnderTest) -> str:
    """The stride is halved, so that every access stays inside its buffer."""
    if not schema_of(board.chip).has_field(name):
        raise CheckSkipped(f"the {board.chip} has no such field")
    right, file = open_source(_TO_EDIT, SourceOptions(chip=board.chip.name)), f"wrong-{name.partition('.')[2]}"
    halved = Edit(0, schema_of(right.origin.chip).field(name), int(register_state(right).field(name)[0]) // 2)
    save_trace(with_edits(right, [halved]), board.folder / f"{file}.rktrace")
    results = {"software": [], "board": [*board.options, "--force"]}
    predicted, seen = (
        board.runs(f"{file}.rktrace", "-o", f"{file}-{side}.npy", *options)["runs"][0]
        for side, options in results.items()
    )
    for key in ("status", "unwritten_values"):
        if seen[key] != predicted[key]:
            raise CheckFailed(f"{key} is {seen[key]}, and {predicted[key]} on the software NPU")
    values = [np.load(board.folder / f"{file}-{side}.npy") for side in results]
    if compare_values and not np.allclose(values[0], values[1], atol=0.01):
        raise CheckFailed("the values are not those of the software NPU")
    return "it goes wrong as the software NPU predicts"


def _require_local(board: BoardUnderTest) -> None:
    if board.host:
        raise CheckSkipped("it needs rkdiff on the board itself")


def _require_gdb(board: BoardUnderTest) -> None:
    _require_local(board)
    if not shutil.which("gdb"):
        raise CheckSkipped("gdb is not installed")
