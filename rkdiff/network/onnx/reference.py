"""onnxruntime on a model or a part of it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from rkdiff.errors import RkdiffError
from rkdiff.network.onnx.model import OnnxModel, Rewrite
from rkdiff.workload.inputs import Array, Arrays

_SILENT = 4
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_ARITHMETIC = (*_WEIGHTED, "Add", "Sub", "Mul", "Div", "PRelu")
_INT8_STEPS = 255


class OnnxReference:
    """Every tensor of a model for one set of inputs, and any of them again from others."""

    def __init__(self, model: OnnxModel, inputs: Arrays) -> None:
        self.model = model
        self.values = {**inputs, **all_tensors(model, [inputs])[0]}

    def compute(self, outputs: Sequence[str], inputs: Arrays, rewrite: Rewrite | None = None) -> tuple[Arrays, float]:
        """Also gives the time that it takes. What `inputs` does not cut off comes from the reference's own values."""
        graph = self.model.graph
        part = graph.between(inputs, outputs)
        session = _session(self.model.cut(part, self.values, outputs, rewrite))
        fed = {name: inputs.get(name, self.values[name]) for name in graph.inputs_of(part)}
        start = time.perf_counter()
        results = _run(session, {name: value.astype(self.values[name].dtype) for name, value in fed.items()})
        return results, time.perf_counter() - start


def all_tensors(model: OnnxModel, samples: Sequence[Arrays], kept: Sequence[str] | None = None) -> list[Arrays]:
    session = _session(model.showing_everything().SerializeToString())
    results = (_run(session, sample) for sample in samples)
    return [{name: value for name, value in each.items() if kept is None or name in kept} for each in results]


def fp16_constants(node: onnx.NodeProto, values: Array) -> Array:
    is_bias = node.op_type in _WEIGHTED and values.ndim < 2
    with np.errstate(over="ignore"):
        return values.astype(np.float16) if node.op_type in _ARITHMETIC and not is_bias else values


def int8_constants(node: onnx.NodeProto, values: Array) -> Array:
    """One scale for each kernel of a convolution, and one for the whole of any other operand."""
    if node.op_type not in _ARITHMETIC or values.size < 2 or (node.op_type in _WEIGHTED and values.ndim < 2):
        return values
    axes = tuple(range(1, values.ndim)) if node.op_type == "Conv" else None
    span = values.max(axes, keepdims=True, initial=0) - values.min(axes, keepdims=True, initial=0)
    step = np.where(span > 0, span / _INT8_STEPS, 1)
    return np.asarray(np.rint(values / step) * step)


def _session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = _SILENT
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # Its errors share no other base class.
        raise _refusal(error) from None


def _run(session: Any, inputs: Arrays) -> Arrays:
    try:
        results = session.run(None, inputs)
    except Exception as error:
        raise _refusal(error) from None
    named = zip((entry.name for entry in session.get_outputs()), results, strict=True)
    return {name: value for name, value in named if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"}


def _refusal(error: Exception) -> RkdiffError:
    return RkdiffError(f"onnxruntime cannot run the model: {' '.join(str(error).split())[:400]}")
