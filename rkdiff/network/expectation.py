"""onnxruntime as the reference for a model in `run`, `diff` and `blame`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.source_model import open_model
from rkdiff.compare.expectation import Expectation, saturated, slack_of
from rkdiff.errors import RkdiffError
from rkdiff.execute import values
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
    return Expectation(arrays, expected, "onnxruntime", slack_of(trace))
