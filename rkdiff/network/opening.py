"""From a model file and the user's choices to a comparison that is ready to run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rkdiff.capture.formats import is_onnx
from rkdiff.capture.tflite import is_tflite
from rkdiff.capture.vendor.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.network.comparison import ModelComparison
from rkdiff.numerics.verdicts import DEFAULT_TOLERANCE
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.input_spec import Arrays
from rkdiff.workload.inputs import read_samples

DEFAULT_SECONDS = 120.0
Samples = Mapping[str, Arrays]


@dataclass(frozen=True)
class Choices:
    """Named as the options of `rkdiff layers` are."""

    model: ModelOptions = DEFAULT_MODEL_OPTIONS
    seed: int = 0
    tolerance: float = DEFAULT_TOLERANCE
    timeout: float = DEFAULT_SECONDS
    rknn: Path | None = None
    vendor: str | None = None
    chip: str | None = None
    cores: int | None = None
    on_npu: bool = False
    host: str | None = None
    force: bool = False
    job_timeout: float = 6.0
    delegate: str | None = None
    delegate_option: Mapping[str, str] = field(default_factory=dict)
    virtual: str | None = None
    reference: Path | None = None

    def given(self, *names: str) -> str | None:
        """The first of these options that the user gave, spelt as on the command line."""
        model = self.model
        values = {**vars(model), "shape": model.shapes, "compiler_log": model.log_file, **vars(self)}
        return next((f"--{name.replace('_', '-')}" for name in names if values[name]), None)


_COMPILING = ("int8", "config", "vendor", "compiler_log", "outputs")
_ONNX_ONLY = (*_COMPILING, "calibration", "shape", "rknn", "chip", "cores", "on_npu", "host", "force")
_LITERT_ONLY = ("delegate", "delegate_option", "virtual", "reference")


@contextmanager
def open_comparison(path: Path, choices: Choices) -> Iterator[ModelComparison]:
    with open_with_samples(path, choices) as (comparison, _):
        yield comparison


@contextmanager
def open_with_samples(path: Path, choices: Choices) -> Iterator[tuple[ModelComparison, Samples]]:
    """The comparison is set up for the first of the samples."""
    data = read_bytes(path)
    with naming(path):
        reject_failed_download(data)
        if not is_tflite(data) and not is_onnx(data):
            hint = "name the ONNX model that it was built from, and give this file with --rknn"
            raise RkdiffError(
                f"this needs an ONNX or a .tflite model: {hint if data[:4] == b'RKNN' else 'it is neither'}"
            )
        if option := choices.given(*(_ONNX_ONLY if is_tflite(data) else _LITERT_ONLY)):
            raise RkdiffError(f"{option} is only for {'ONNX' if is_tflite(data) else '.tflite'} models")
    with ExitStack() as stack:
        yield (_on_a_delegate if is_tflite(data) else _on_the_npu)(path, data, choices, stack)


def _on_the_npu(path: Path, data: bytes, choices: Choices, stack: ExitStack) -> tuple[ModelComparison, Samples]:
    from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target
    from rkdiff.capture.vendor.source_model import open_model
    from rkdiff.execute.drivers import open_board
    from rkdiff.execute.software import SoftwareNpu
    from rkdiff.network.onnx.layers import VendorComparison
    from rkdiff.network.onnx.model import OnnxModel
    from rkdiff.network.onnx.their_build import open_with_build

    target = Target(choices.chip or DEFAULT_TARGET.chip, choices.vendor or DEFAULT_TARGET.version)
    target, build = target.with_options(choices.model), None
    if choices.rknn:
        source, build = open_with_build(path, data, choices.rknn, choices.model, choices.seed)
        if choices.chip and chip_named(choices.chip).schema_file != chip_named(build.origin.chip).schema_file:
            raise RkdiffError(f"{choices.rknn}: it is built for the {build.origin.chip}, not the {choices.chip}")
        target = replace(target, chip=build.origin.chip, config={**source.normalising_settings(), **target.config})
    else:
        with naming(path):
            source = open_model(data, path.parent, choices.model, choices.seed)
    chip = chip_named(target.chip)
    if not chip.modelled:
        raise RkdiffError(f"streams for the {chip} cannot be executed; those for the {MODELLED_CHIPS} can")
    if (choices.cores or 1) > chip.cores:
        raise RkdiffError(f"--cores is {choices.cores}, and the {chip} has {chip.cores}")
    with naming(path):
        model = OnnxModel(source.proto, source.specs)
    samples, calibration = source.samples, source.calibration
    on_a_board = choices.on_npu or bool(choices.host)
    device = stack.enter_context(
        closing(open_board(choices.host, choices.job_timeout) if on_a_board else SoftwareNpu(chip))
    )
    guarded = on_a_board and not choices.force
    first = next(iter(samples.values()))
    return VendorComparison(
        model, first, device, calibration, target, choices.tolerance, guarded, build, choices.cores
    ), samples


def _on_a_delegate(path: Path, data: bytes, choices: Choices, stack: ExitStack) -> tuple[ModelComparison, Samples]:
    from rkdiff.network.litert.layers import DelegateComparison
    from rkdiff.network.litert.model import LitertModel
    from rkdiff.network.litert.process import DelegateLibrary, open_runtime
    from rkdiff.network.litert.reference import LitertReference
    from rkdiff.virtual.device import VirtualNpu

    with naming(path):
        model = original = LitertModel(data)
    if choices.reference:
        with naming(choices.reference):
            original = LitertModel(read_bytes(choices.reference))
            if original.graph.inputs != model.graph.inputs:
                raise RkdiffError(f"its inputs differ from those of {path} in name, shape, type or scale")
    samples = read_samples(model.graph.inputs, choices.model.inputs, choices.seed, choices.model.pixels)
    delegate = None
    if choices.delegate:
        # A bare name is for the loader to find, unless the file is right here.
        library = os.path.abspath(choices.delegate) if os.path.exists(choices.delegate) else choices.delegate
        delegate = DelegateLibrary(library, dict(choices.delegate_option))
    virtual = stack.enter_context(VirtualNpu([choices.virtual])) if choices.virtual else None
    reference = LitertReference(original, stack.enter_context(open_runtime(choices.timeout, virtual)))
    return DelegateComparison(model, next(iter(samples.values())), reference, delegate, choices.tolerance), samples
