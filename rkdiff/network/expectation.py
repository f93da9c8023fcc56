"""onnxruntime as the reference for a model in `run`, `diff` and `blame`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.source_model import SourceModel, open_model
from rkdiff.compare.expectation import Expectation, LayerVerdict, saturated, slack_of
from rkdiff.errors import RkdiffError
from rkdiff.execute import values
from rkdiff.execute.device import Device
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.chip import chip_named
from rkdiff.network.onnx.model import OnnxModel
from rkdiff.network.onnx.reference import OnnxReference, fp16_constants
from rkdiff.trace import Trace
from rkdiff.util.files import read_bytes


def model_expectation(path: Path, trace: Trace, options: ModelOptions, seed: int) -> Expectation:
    """`trace` is a build of the model. Inputs and weights are rounded as the chip holds them."""
    source = open_model(read_bytes(path), path.parent, options, seed)
    if len(source.samples) > 1:
        raise RkdiffError("--input takes one sample here; `rkdiff layers` takes a folder of them")
    (sample,) = source.samples.values()
    inputs, outputs = trace.tensors_of("input"), trace.tensors_of("output")
    arrays = [np.asarray(sample[tensor.name]).reshape(tensor.shape) for tensor in inputs]
    fed = dict(sample)
    for tensor, array in zip(inputs, arrays, strict=True):
        given = sample[tensor.name]
        if given.dtype.kind == "f":
            fed[tensor.name] = (
                values.decode(values.encode(array, tensor), tensor).astype(given.dtype).reshape(given.shape)
            )
    rounding = None if any(tensor.scales and "int" in tensor.dtype for tensor in inputs) else fp16_constants
    reference = OnnxReference(OnnxModel(source.proto, source.specs), fed)
    results, _ = reference.compute([tensor.name for tensor in outputs], fed, rounding)
    expected = [saturated(results[tensor.name], tensor) for tensor in outputs]
    return Expectation(arrays, expected, "onnxruntime", slack_of(trace), by_layer=partial(_by_layer, source))


def _by_layer(source: SourceModel, trace: Trace, device: Device | None) -> LayerVerdict:
    from rkdiff.network.onnx.layers import VendorComparison

    (sample,) = source.samples.values()
    report = VendorComparison(
        OnnxModel(source.proto, source.specs), sample, device or SoftwareNpu(chip_named(trace.origin.chip)),
        source.calibration, stream=trace,
    ).layers()  # fmt: skip
    if layer := report.failure:
        causes = [clue.message.rstrip(".") for clue in layer.clues if clue.source in ("known fault", "model")]
        return LayerVerdict(fault=f"in {layer.type} {layer.name!r}, {next(iter(causes), layer.judgement.reason)}")
    if layer := report.first("unchecked"):
        return LayerVerdict(unchecked=f"{layer.type} {layer.name!r} could not be checked alone")
    if layer := next(iter(report.findings), None):
        return LayerVerdict(remark=f"`rkdiff layers` has more on {layer.type} {layer.name!r}: {layer.verdict}.")
    return LayerVerdict()
