"""Runs a compiled model through the vendor's runtime under gdb, with a built-in runner."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rkdiff.capture.live.invocation import find_invocation
from rkdiff.capture.live.launch import find_gdb
from rkdiff.capture.live.roles import addresses_in
from rkdiff.capture.live.runtime import LIBRARY, Runtime, find_runtime
from rkdiff.capture.rknn import read_rknn
from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers import find_npu
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.kernel import rknpu
from rkdiff.program.capture import capture_program
from rkdiff.program.subject import Subject, input_specs
from rkdiff.trace import Tensor, Trace
from rkdiff.util.c_compiler import build_c
from rkdiff.util.files import naming, write_atomically
from rkdiff.workload.inputs import read_inputs

_RUNNER = Path(__file__).with_name("runner.c")


@dataclass(frozen=True)
class ModelRun:
    """How to run a model."""

    runtime: Path | None = None
    insist: bool = False
    """Fail instead of reading the file."""
    virtual: str | None = None
    cores: int | None = None
    inputs: Sequence[str] = ()
    """As `arrays.read_inputs` takes them."""
    timeout: float | None = None
    hooks: Sequence[str] = ()


def capture_model(
    subject: Subject, run: ModelRun, tell: Callable[[str], None], checkpoint: Callable[[Trace], None]
) -> Trace:
    """What the runtime submits for one inference or, where it cannot be run, the compiled file's stream."""
    runtime = find_runtime(run.runtime)
    try:
        return subject.name_in(_through_runtime(subject, run, _usable(runtime, run.virtual), tell, checkpoint))
    except _NotLiveError as error:
        if run.insist:
            raise RkdiffError(f"--live cannot be met: {error}") from None
        reason = str(error)
    trace = subject.read()
    with naming(subject.text):
        trace = trace.schedule(run.cores) if run.cores else trace
    return replace(trace, notes=(*trace.notes, f"Read from the compiled file, not from a running runtime: {reason}."))


class _NotLiveError(RkdiffError):
    """The runtime cannot be used for this model here."""


def _usable(runtime: Runtime | None, virtual: str | None) -> Runtime:
    if runtime is None:
        raise _NotLiveError(f"{LIBRARY} is not installed (--runtime PATH names a copy)")
    if virtual is None and (npu := find_npu()):
        virtual = npu.driver
    if virtual is None:
        raise _NotLiveError("there is no NPU here (--virtual rknpu supplies one)")
    if not virtual.startswith(rknpu.NAME):
        raise _NotLiveError(f"the vendor's runtime needs the rknpu driver, not {virtual}")
    return runtime


def _through_runtime(
    subject: Subject, run: ModelRun, runtime: Runtime, tell: Callable[[str], None], checkpoint: Callable[[Trace], None]
) -> Trace:
    try:
        model = subject.compiled()
        runner = str(build_c(_RUNNER, runtime.machine, ("-ldl",)))
        find_gdb(find_invocation([runner]))
    except RkdiffError as error:
        raise _NotLiveError(str(error)) from None
    stored = None
    # A runtime runs older formats than rkdiff reads.
    with suppress(RkdiffError):
        stored = read_rknn(model)
    if stored and stored.origin.chip != DEFAULT_CHIP.name:
        raise _NotLiveError(
            f"live capture is for the {DEFAULT_CHIP.name}, and the model is for the {stored.origin.chip}"
        )
    with tempfile.TemporaryDirectory(prefix="rkdiff-") as name:
        path = Path(name, "model.rknn")
        write_atomically(path, model)
        core_mask = (1 << run.cores) - 1 if run.cores else 0
        inputs = _input_files(stored, run.inputs, subject.seed, path.parent)
        command = [runner, *map(str, (runtime.path.absolute(), path, core_mask, subject.seed, *inputs))]
        trace = capture_program(
            command, virtual=run.virtual, timeout=run.timeout, hooks=run.hooks, stdout="stderr", tell=tell,
            keep_going=True, checkpoint=checkpoint,
        )  # fmt: skip
    if not trace.jobs and not (trace.failure and trace.failure.backtrace):
        for note in trace.notes:
            tell(note)
        raise _NotLiveError(f"{runtime.path} (version {runtime.version or 'unknown'}) submitted no job for the model")
    toolkit = stored.origin.toolkit if stored else ""
    details = {name: text for name, text in trace.origin.details.items() if name != "command"}
    origin = replace(trace.origin, toolkit=toolkit, runtime=runtime.release, details=details)
    return replace(trace, origin=origin, tensors=_placed_tensors(stored, trace) if stored else ())


def _input_files(stored: Trace | None, given: Sequence[str], seed: int, folder: Path) -> list[Path]:
    if stored is None:
        if given:
            raise RkdiffError("--input needs a model whose inputs rkdiff can read: toolkit 1.6 or later")
        return []
    paths: list[Path] = []
    for array in read_inputs(input_specs(stored), given, seed).values():
        paths.append(folder / f"input-{len(paths)}")
        channels_last = array.transpose(0, 2, 3, 1) if array.ndim == 4 else array
        write_atomically(paths[-1], channels_last.astype(np.float32).tobytes())
    return paths


def _placed_tensors(compiled: Trace, captured: Trace) -> tuple[Tensor, ...]:
    """The model's tensors, at the places where the runtime put them, if it submitted the file's own tasks."""
    schema = schema_of(captured.origin.chip)
    sizes = [len(task.commands) for task in captured.tasks]
    stored = next((job.tasks for job in compiled.jobs if [len(task.commands) for task in job.tasks] == sizes), ())
    places: dict[str, tuple[str, int]] = {}
    for in_file, submitted in zip(stored, captured.tasks, strict=False):
        addresses = {address.position: address for address in addresses_in(submitted, schema)}
        for address in addresses_in(in_file, schema):
            if (seen := addresses.get(address.position)) and seen.offset >= address.offset:
                places.setdefault(address.buffer, (seen.buffer, seen.offset - address.offset))
    return tuple(
        replace(tensor, buffer=places[tensor.buffer][0], offset=places[tensor.buffer][1] + tensor.offset)
        for tensor in compiled.tensors
        if tensor.buffer in places
    )
