"""onnxruntime on a model or a part of it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from rkdiff.network.comparison import UnrunnableModelError
from rkdiff.network.onnx.model import OnnxModel, Rewrite
from rkdiff.workload.input_spec import Array, Arrays

_SILENT = 4
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_ARITHMETIC = (*_WEIGHTED, "Add", "Sub", "Mul", "Div", "PRelu")
_INT8_STEPS = 255


class OnnxReference:
    """Every tensor of a model for one set of inputs, and any of them again from others."""

    def __init__(self, model: OnnxModel, inputs: Arrays) -> None:
        self.model = model
        session = _session(model.showing_everything())
        start = time.perf_counter()
        self.values = {**inputs, **_run(session, inputs)}
        self.whole_seconds = time.perf_counter() - start
        self.boundaries: set[str] = set()
        """Tensors behind which `compute` need not go back, because their own values will do."""
        self._sessions: dict[tuple[tuple[int, ...], tuple[str, ...]], Any] = {}

    def part(self, inputs: Collection[str], outputs: Sequence[str]) -> tuple[int, ...]:
        """The nodes that compute the outputs from these inputs and, where they need more, from boundaries."""
        graph = self.model.graph
        reached = set(inputs)
        for node in graph.nodes[min((graph.producers.get(name, 0) for name in inputs), default=0) :]:
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
            if reached.issuperset(outputs):
                break
        return graph.between({*inputs, *(self.boundaries - reached)}, outputs)

    def compute(self, outputs: Sequence[str], inputs: Arrays, rewrite: Rewrite | None = None) -> tuple[Arrays, float]:
        """Also gives the time that it takes. What `inputs` does not cut off comes from the reference's own values."""
        part = self.part(inputs, outputs)
        key = part, tuple(outputs)
        if rewrite and self.model.reads_constants(part):
            session = _session(self.model.cut(part, self.values, outputs, rewrite))
        else:
            session = self._sessions[key] = self._sessions.get(key) or _session(
                self.model.cut(part, self.values, outputs)
            )
        fed = self._fed(part, inputs)
        start = time.perf_counter()
        return _run(session, fed), time.perf_counter() - start

    def compute_altered(self, output: str, inputs: Arrays, alter: Callable[[onnx.NodeProto], None]) -> Array:
        """As `compute`, after `alter` has been given a copy of each node to change."""
        part = self.part(inputs, [output])
        model = onnx.load_model_from_string(self.model.cut(part, self.values, [output]))
        for node in model.graph.node:
            alter(node)
        return _run(_session(model.SerializeToString()), self._fed(part, inputs))[output]

    def _fed(self, part: Collection[int], inputs: Arrays) -> Arrays:
        with np.errstate(invalid="ignore", over="ignore"):
            return {name: self._typed(name, inputs.get(name)) for name in self.model.graph.inputs_of(part)}

    def _typed(self, name: str, given: Array | None) -> Array:
        own = self.values[name]
        if given is None:
            return own
        return np.asarray(given if own.dtype.kind == "f" or given.dtype.kind != "f" else np.rint(given), own.dtype)


def all_tensors(model: OnnxModel, samples: Sequence[Arrays]) -> Iterator[Arrays]:
    session = _session(model.showing_everything()) if samples else None
    return ({**sample, **_run(session, sample)} for sample in samples)


def ranges_of(model: OnnxModel, samples: Sequence[Arrays]) -> dict[str, tuple[float, float]]:
    """The least and the most of each float tensor, over all the samples."""
    ranges: dict[str, tuple[float, float]] = {}
    for tensors in all_tensors(model, samples):
        for name, values in tensors.items():
            if values.dtype.kind == "f" and values.size:
                low, high = ranges.get(name, (math.inf, -math.inf))
                ranges[name] = min(low, float(values.min())), max(high, float(values.max()))
    return ranges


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


def _refusal(error: Exception) -> UnrunnableModelError:
    return UnrunnableModelError(f"onnxruntime cannot run the model: {' '.join(str(error).split())[:400]}")
