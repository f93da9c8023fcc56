"""onnxruntime as the reference for `rkdiff run MODEL.onnx`."""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rkdiff.compare.expectation import Expectation, saturated, slack_of
from rkdiff.execute import values
from rkdiff.trace import Trace
from rkdiff.util.files import read_bytes


def with_model_reference(expectation: Expectation, path: Path, trace: Trace) -> Expectation:
    """Unchanged without the onnx extra. Inputs and weights are rounded as the chip holds them."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return expectation
    from rkdiff.network.onnx.model import parse_onnx
    from rkdiff.network.onnx.reference import OnnxReference, fp16_constants

    model = parse_onnx(read_bytes(path), path.parent)
    inputs, outputs = trace.tensors_of("input"), trace.tensors_of("output")
    fed = {
        tensor.name: values.decode(values.encode(np.asarray(array), tensor), tensor).astype(spec.dtype)
        for tensor, array in zip(inputs, expectation.inputs, strict=True)
        for spec in model.graph.inputs
        if spec.name == tensor.name
    }
    rounding = fp16_constants if all(tensor.dtype == "float16" for tensor in inputs) else None
    results, _ = OnnxReference(model, fed).compute([tensor.name for tensor in outputs], fed, rounding)
    expected = [saturated(results[tensor.name], tensor) for tensor in outputs]
    return replace(expectation, outputs=expected, name="onnxruntime", slack=slack_of(trace))
