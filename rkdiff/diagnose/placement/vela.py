"""Runs Arm's Vela on a .tflite, in a child process, to learn where it puts each op and why."""

from __future__ import annotations

import re
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from importlib import metadata

from rkdiff.capture.tflite import read_tflite
from rkdiff.diagnose.placement.from_tflite import PLAIN, VELA, tflite_placement
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, Placement
from rkdiff.errors import RkdiffError
from rkdiff.util.child_process import Workspace, ending
from rkdiff.util.files import read_bytes

DEFAULT_ACCELERATOR = "ethos-u55-128"
_SECONDS = 1800
_REFUSAL = re.compile(
    r"^Warning \([a-z ]+\) operator: \w+, ofm: '(?P<name>.*)'\n"
    r"(?:Reason: )?(?P<reason>.+(?:\n(?!Warning|Info|Network summary).+)?)"
    r"|^Warning: (?:\w+ '(?P<old_name>.*)' is not supported on the NPU|Unsupported TensorFlow Lite semantics for "
    r"\w+ '(?P<invalid_name>.*)')\. Placing on CPU instead\n - (?P<old_reason>.+(?:\n   .+)*)"
    r"|^Info: \w+ '(?P<cpu_name>.*)' is (?P<cpu_only>a CPU only op)",
    re.MULTILINE,
)


def vela_placement(content: bytes, accelerator: str) -> Placement:
    """The model's own ops, each on the device that Vela gave it."""
    source = tflite_placement(read_tflite(content))
    if source.toolchain != PLAIN:
        raise RkdiffError(f"Vela needs the model from before it was compiled, and this one is from {source.toolchain}")
    try:
        version = metadata.version("ethos-u-vela")
    except metadata.PackageNotFoundError:
        raise RkdiffError("this needs Vela: in the rkdiff checkout, run: pip install '.[vela]'") from None
    result, log = compile_with_vela(content, accelerator)
    compiled = tflite_placement(read_tflite(result))
    reasons = reasons_in(log)
    left = Counter(_identity(op) for op in compiled.ops if op.device == CPU)
    ops = []
    for op in source.ops:
        if left[_identity(op)] > 0:
            left[_identity(op)] -= 1
            ops.append(replace(op, reason=reasons.get(_identity(op)[1], "")))
        else:
            ops.append(replace(op, device=NPU))
    added = [op for op in compiled.ops if op.device == CPU and left[_identity(op)] > 0]
    notes = ["Ops that Vela removed or fused count as being on the NPU."]
    if {_identity(op) for op in ops if op.device == CPU} & {_identity(op) for op in ops if op.device == NPU}:
        notes.append("Some ops of one type share a name, so only how many of them are on each device is certain.")
    return replace(
        source,
        toolchain=VELA,
        ops=(*ops, *added),
        crossings=compiled.crossings,
        versions={"chip": accelerator, "Vela": version, **source.versions},
        memory=compiled.memory,
        notes=tuple(notes),
    )


def reasons_in(log: str) -> dict[str, str]:
    """Why ops stayed on the CPU, by the name of their output. Vela's older compiler core words them otherwise."""
    reasons = {}
    for found in _REFUSAL.finditer(log):
        name, reason = (group for group in found.groups() if group is not None)
        reasons[name] = ". ".join(line.strip().rstrip(".") for line in reason.split("\n"))
    return reasons


def _identity(op: PlacedOp) -> tuple[str, str]:
    # A tensor without a name is called after its index, which Vela changes.
    return op.type, "" if re.fullmatch(r"tensor \d+", op.name) else op.name


def compile_with_vela(content: bytes, accelerator: str) -> tuple[bytes, str]:
    """The compiled model, and what Vela printed."""
    with closing(Workspace()) as workspace:
        (workspace.folder / "model.tflite").write_bytes(content)
        command = [sys.executable, "-m", "ethosu.vela", "model.tflite", f"--accelerator-config={accelerator}"]
        vela = workspace.start(
            [*command, "--output-dir=."], cwd=workspace.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )  # fmt: skip
        try:
            printed, errors = (output.decode(errors="replace") for output in vela.communicate(timeout=_SECONDS))
        except subprocess.TimeoutExpired:
            raise RkdiffError(f"Vela gave no answer in {_SECONDS} s") from None
        result = workspace.folder / "model_vela.tflite"
        if vela.returncode < 0:
            raise RkdiffError(f"Vela crashed ({ending(vela.returncode)})")
        if vela.returncode or not result.exists():
            last = (errors.strip() or printed.strip()).rpartition("\n")[2]
            raise RkdiffError(f"Vela failed: {last[:600]}")
        return read_bytes(result), printed
