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
from rkdiff.capture.live.runtime import LIBRARY, Runtime, find_runtime
from rkdiff.capture.rknn import read_rknn
from rkdiff.capture.vendor.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions
from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers import find_npu
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.kernel import rknpu
from rkdiff.program.capture import capture_program
from rkdiff.trace import Trace
from rkdiff.util.c_compiler import build_c
from rkdiff.util.files import write_atomically
from rkdiff.workload.input_spec import InputSpec
from rkdiff.workload.inputs import read_inputs

_RUNNER = Path(__file__).with_name("runner.c")


@dataclass(frozen=True)
class ModelRun:
    """How to run a model."""

    runtime: Path | None = None
    virtual: str | None = None
    strict_sync: bool = False
    cores: int | None = None
    options: ModelOptions = DEFAULT_MODEL_OPTIONS
    """Only the inputs matter here."""
    seed: int = 0
    timeout: float | None = None
    hooks: Sequence[str] = ()


class NotLiveError(RkdiffError):
    """The runtime cannot be used for this model here."""


def capture_model(
    compiled: Callable[[], bytes],
    run: ModelRun,
    tell: Callable[[str], None],
    checkpoint: Callable[[Trace], None] | None = None,
) -> Trace:
    """What the runtime submits for one inference. `compiled` gives the `.rknn`, once a runtime has been found."""
    runtime = _usable(find_runtime(run.runtime), run.virtual)
    try:
        model = compiled()
        runner = str(build_c(_RUNNER, runtime.machine, ("-ldl",)))
        find_gdb(find_invocation([runner]))
    except RkdiffError as error:
        raise NotLiveError(str(error)) from None
    stored = None
    # A runtime runs older formats than rkdiff reads.
    with suppress(RkdiffError):
        stored = read_rknn(model)
    chip = stored.origin.chip if stored else None
    if chip and not chip_named(chip).modelled:
        raise NotLiveError(f"live capture is for the {MODELLED_CHIPS}, and the model is for the {chip}")
    with tempfile.TemporaryDirectory(prefix="rkdiff-") as name:
        path = Path(name, "model.rknn")
        write_atomically(path, model)
        # The runtime takes no mask on a chip with one core.
        core_mask = (1 << run.cores) - 1 if run.cores and (not chip or chip_named(chip).cores > 1) else 0
        inputs = _input_files(stored, run, path.parent)
        command = [runner, *map(str, (runtime.path.absolute(), path, core_mask, run.seed, *inputs))]
        trace = capture_program(
            command, virtual=run.virtual, chip=chip, timeout=run.timeout, hooks=run.hooks, stdout="stderr", tell=tell,
            keep_going=True, strict_sync=run.strict_sync, model=stored, checkpoint=checkpoint,
        )  # fmt: skip
    if not trace.jobs and not (trace.failure and trace.failure.backtrace):
        for note in trace.notes:
            tell(note)
        raise NotLiveError(f"{runtime.path} (version {runtime.version or 'unknown'}) submitted no job for the model")
    toolkit = stored.origin.toolkit if stored else ""
    details = {name: text for name, text in trace.origin.details.items() if name != "command"}
    return replace(trace, origin=replace(trace.origin, toolkit=toolkit, runtime=runtime.release, details=details))


def _usable(runtime: Runtime | None, virtual: str | None) -> Runtime:
    if runtime is None:
        raise NotLiveError(f"{LIBRARY} is not installed (--runtime PATH names a copy)")
    if virtual is None and (npu := find_npu()):
        virtual = npu.driver
    if virtual is None:
        raise NotLiveError("there is no NPU here (--virtual rknpu supplies one)")
    if not virtual.startswith(rknpu.NAME):
        raise NotLiveError(f"the vendor's runtime needs the rknpu driver, not {virtual}")
    return runtime


def _input_files(stored: Trace | None, run: ModelRun, folder: Path) -> list[Path]:
    if stored is None:
        if run.options.inputs:
            raise RkdiffError("--input needs a model whose inputs rkdiff can read: toolkit 1.6 or later")
        return []
    paths: list[Path] = []
    specs = [InputSpec(tensor.name, tensor.shape) for tensor in stored.tensors_of("input")]
    for array in read_inputs(specs, run.options.inputs, run.seed, run.options.pixels).values():
        paths.append(folder / f"input-{len(paths)}")
        channels_last = array.transpose(0, 2, 3, 1) if array.ndim == 4 else array
        write_atomically(paths[-1], channels_last.astype(np.float32).tobytes())
    return paths
