"""From a model file and the user's choices to a comparison that is ready to run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rkdiff.capture.formats import is_onnx
from rkdiff.capture.tflite import is_tflite
from rkdiff.capture.vendor.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions
from rkdiff.errors import RkdiffError
from rkdiff.network.comparison import ModelComparison
from rkdiff.numerics.verdicts import DEFAULT_TOLERANCE
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.inputs import read_calibration, read_inputs

DEFAULT_SECONDS = 120.0
_ONNX_ONLY = ("int8", "calibration", "vendor", "shapes", "on_npu", "host", "force")
_LITERT_ONLY = ("delegate", "delegate_option", "virtual", "reference")


@dataclass(frozen=True)
class Choices:
    """Named as the options of `rkdiff layers` are."""

    model: ModelOptions = DEFAULT_MODEL_OPTIONS
    seed: int = 0
    tolerance: float = DEFAULT_TOLERANCE
    timeout: float = DEFAULT_SECONDS
    vendor: str | None = None
    on_npu: bool = False
    host: str | None = None
    force: bool = False
    job_timeout: float = 6.0
    delegate: str | None = None
    delegate_option: Mapping[str, str] = field(default_factory=dict)
    virtual: str | None = None
    reference: Path | None = None


@contextmanager
def open_comparison(path: Path, choices: Choices) -> Iterator[ModelComparison]:
    data = read_bytes(path)
    with naming(path):
        reject_failed_download(data)
        if not is_tflite(data) and not is_onnx(data):
            hint = "name the ONNX model that it was built from" if data.startswith(b"RKNN") else "it is neither"
            raise RkdiffError(f"this needs an ONNX or a .tflite model: {hint}")
        for option in _ONNX_ONLY if is_tflite(data) else _LITERT_ONLY:
            if getattr(choices, option, None) or getattr(choices.model, option, None):
                kind = "ONNX" if is_tflite(data) else ".tflite"
                raise RkdiffError(f"--{option.replace('_', '-').replace('shapes', 'shape')} is only for {kind} models")
    with ExitStack() as stack:
        yield (_on_a_delegate if is_tflite(data) else _through_the_compiler)(path, data, choices, stack)


def _through_the_compiler(path: Path, data: bytes, choices: Choices, stack: ExitStack) -> ModelComparison:
    from rkdiff.capture.vendor.compile import Target
    from rkdiff.execute.drivers import open_board
    from rkdiff.execute.software import SoftwareNpu
    from rkdiff.network.onnx.layers import VendorComparison
    from rkdiff.network.onnx.model import parse_onnx

    with naming(path):
        model = parse_onnx(data, path.parent, choices.model.shapes)
    inputs = read_inputs(model.graph.inputs, choices.model.inputs, choices.seed, choices.model.pixels)
    calibration = read_calibration(choices.model.calibration, model.graph.inputs, choices.model.pixels)
    if choices.model.int8 and not calibration:
        calibration = [inputs]
    on_a_board = choices.on_npu or bool(choices.host)
    device = stack.enter_context(
        closing(open_board(choices.host, choices.job_timeout) if on_a_board else SoftwareNpu())
    )
    target = Target(version=choices.vendor) if choices.vendor else Target()
    return VendorComparison(
        model, inputs, device, calibration, target, choices.tolerance, on_a_board and not choices.force
    )


def _on_a_delegate(path: Path, data: bytes, choices: Choices, stack: ExitStack) -> ModelComparison:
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
    inputs = read_inputs(model.graph.inputs, choices.model.inputs, choices.seed, choices.model.pixels)
    delegate = None
    if choices.delegate:
        # A bare name is for the loader to find, unless the file is right here.
        library = os.path.abspath(choices.delegate) if os.path.exists(choices.delegate) else choices.delegate
        delegate = DelegateLibrary(library, dict(choices.delegate_option))
    virtual = stack.enter_context(VirtualNpu([choices.virtual])) if choices.virtual else None
    runtime = stack.enter_context(open_runtime(choices.timeout, virtual))
    return DelegateComparison(model, inputs, LitertReference(original, runtime), delegate, choices.tolerance)
