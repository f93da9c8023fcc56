"""The faults of toolkit 2.3.2 whose cause is known. Each explains a layer that has already come out wrong."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from rkdiff.network.onnx.fused_ops import LEAST_EXP, SoftmaxLayer
from rkdiff.network.onnx.layer_judge import LayerRun
from rkdiff.network.onnx.model import attributes_of
from rkdiff.network.onnx.reference import OnnxReference
from rkdiff.network.onnx.tables import activation_in
from rkdiff.numerics.tolerance import FP16_LIMIT, rms
from rkdiff.trace import Op, Tensor, Trace
from rkdiff.workload.input_spec import Array

_EXPLAINS = 3
"""A supposed cause has to make the error this many times smaller."""
_WIDEST_INT8_SOFTMAX = 8176
_MAX_TILE, _GATE_GROUP, _BATCH_GROUP, _RESIZE_GROUP = 128, 16, 4, 64
"""The sizes in which the compiler splits or pads an attention, a GRU, an LSTM and a Resize."""
_UNPAIRED_PLANE = (
    "the conversion of {} channels to int8 reads fp16 planes in pairs, "
    "and the last plane of the last pair lies past the op's scratch memory"
)
_REPEATING_MODES = (("asymmetric", "floor"), ("half_pixel", "round_prefer_floor"))


@dataclass(frozen=True)
class CompiledNode:
    """A source node, and the op that it became. Where it became several, that is the last."""

    node: onnx.NodeProto
    op: Op
    tensors: dict[str, Tensor]
    reference: OnnxReference
    finished: bool

    @property
    def attributes(self) -> dict[str, Any]:
        return attributes_of(self.node)

    @property
    def on_npu(self) -> bool:
        return self.op.device == "npu"

    def operand(self, index: int) -> Array | None:
        name = self.node.input[index] if index < len(self.node.input) else ""
        return self.reference.values[name] if name in self.reference.values else self.reference.model.constant(name)

    def sides(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Of the source node's first input and output."""
        before, after = self.operand(0), self.reference.values[self.node.output[0]]
        return () if before is None else before.shape, after.shape


def known_causes(
    trace: Trace, ops: Sequence[Op], part: Sequence[int], reference: OnnxReference, run: LayerRun | None = None
) -> list[str]:
    """For a layer that is wrong or does not run. `run` is None in the second case."""
    tensors = {tensor.name: tensor for tensor in trace.tensors}
    causes = list(_wide_softmax(reference, run)) if run else []
    causes += (cause for op in ops for cause in _in_int16(op, tensors))
    for node in map(reference.model.node_proto, part):
        op = next((op for op in ops if node.op_type in op.type), ops[-1])
        compiled = CompiledNode(node, op, tensors, reference, finished=run is not None)
        causes += _lost_in_the_file(compiled) if op.type == node.op_type else ()
        causes += _CAUSES[node.op_type](compiled) if node.op_type in _CAUSES else ()
    return causes


def _wide_softmax(reference: OnnxReference, run: LayerRun) -> Iterator[str]:
    layer = SoftmaxLayer.of(reference, run.part, run.match.source, run.arriving)
    if layer and _EXPLAINS * rms(run.actual - layer.with_floored_exp()) < rms(
        run.actual - reference.values[layer.result]
    ):
        lost = 1 - 1 / (1 + layer.width * LEAST_EXP)
        yield (
            f"the table for exp never gives less than 2^-14, so each of the softmax's {layer.width:,} values adds that "
            f"to the sum, and a probability comes out up to {lost:.0%} too low; computing it so gives this result"
        )


def _lost_in_the_file(compiled: CompiledNode) -> Iterator[str]:
    """What a CPU op would need, and the `.rknn` does not hold."""
    node, op, stated = compiled.node, compiled.op, compiled.attributes
    if compiled.on_npu:
        return
    operands = (compiled.reference.model.constant(name) for name in node.input if name not in op.inputs)
    if len(op.inputs) < len(node.input) and any(each is not None and each.dtype == np.uint8 for each in operands):
        yield f"the compiler leaves uint8 constants out of the file, so its {op.type} lacks operands"
    for name, value in stated.items():
        held = json.loads(op.attributes.get(name, "null"))
        if isinstance(value, onnx.GraphProto) and held is None:
            yield f"the file does not hold the {name} of this {op.type}; the runtime wants a custom op in its place"
        elif name == "equation" and "..." in value and held == value.replace("...", ""):
            yield f"the compiler drops the ellipsis, so the file holds the equation {held!r} and not {value!r}"


def _pooling(compiled: CompiledNode) -> Iterator[str]:
    stated, (before, _) = compiled.attributes, compiled.sides()
    if compiled.on_npu and any(each != 1 for each in stated.get("dilations", ())):
        yield f"the compiler ignores the dilations {stated['dilations']}, and pools neighbouring pixels"
    whole = compiled.tensors[compiled.op.outputs[0]].shape[2:] == (1, 1) != compiled.sides()[1][2:]
    if whole and all(kernel >= side for kernel, side in zip(stated.get("kernel_shape", ()), before[2:], strict=False)):
        yield "the compiler takes a kernel as large as the map for a global pooling, though the padding moves it"


def _clip(compiled: CompiledNode) -> Iterator[str]:
    least = compiled.attributes.get("min", compiled.operand(1))
    if compiled.on_npu and (least is None or np.min(least) < -FP16_LIMIT):
        yield "with no lower bound, the stream adds 3.4e38 to each value and takes it away again, which leaves 0"


def _cumulative_sum(compiled: CompiledNode) -> Iterator[str]:
    axis = compiled.operand(1)
    if axis is not None and axis.min() < 0 and compiled.op.type != "CumSum":
        yield "for a negative axis the compiler's rewrite sums along the wrong one; give the axis as a positive number"


def _elu(compiled: CompiledNode) -> Iterator[str]:
    alpha = compiled.attributes.get("alpha", 1)
    if compiled.on_npu and alpha != 1:
        yield f"the stream's offset suits only an alpha of 1: below 0 it gives {alpha:g} * exp(x) - 1, at most 0"


def _power(compiled: CompiledNode) -> Iterator[str]:
    exponents = compiled.operand(1)
    if compiled.on_npu and exponents is not None and np.ptp(exponents):
        yield f"the stream raises every value to the first of the exponents, {exponents.flat[0]:g}"


def _prelu(compiled: CompiledNode) -> Iterator[str]:
    source = compiled.tensors.get(compiled.op.inputs[0])
    if compiled.on_npu and compiled.op.type == "PRelu" and source and source.layout == "plain":
        yield "on a tensor of three axes the tasks read the plain array as planes, so values get the wrong slopes"


def _broadcast(compiled: CompiledNode) -> Iterator[str]:
    if not compiled.on_npu or compiled.op.type != compiled.node.op_type:
        return
    operands = [compiled.tensors[name] for name in compiled.op.inputs[:2] if name in compiled.tensors]
    layouts = {each.layout for each in operands if each.role == "intermediate" and len(each.shape) == 4}
    if layouts == {"plain", "planar"}:
        yield "a CPU op leaves one operand as a plain array, and the tasks read it as planes"


def _thresholded_relu(compiled: CompiledNode) -> Iterator[str]:
    if compiled.on_npu:
        yield f"the stream clips to [0, {compiled.attributes.get('alpha', 1):g}], as if the threshold were a ceiling"


def _resize(compiled: CompiledNode) -> Iterator[str]:
    stated, (before, after) = compiled.attributes, compiled.sides()
    if stated.get("antialias") and any(new < old for old, new in zip(before, after, strict=True)):
        yield "the file has no place for antialias, so the map is shrunk without it"
    if "axes" in stated and not compiled.on_npu and len(stated["axes"]) < len(before):
        yield "the file has no place for axes, but keeps operands that cover only those axes"
    if not compiled.on_npu:
        return
    modes = stated.get("coordinate_transformation_mode", "half_pixel"), stated.get("nearest_mode", "round_prefer_floor")
    if stated.get("mode", "nearest") == "nearest" and modes not in _REPEATING_MODES:
        yield f"on the NPU a nearest Resize only repeats pixels, and ignores the modes {modes[0]} and {modes[1]}"
    result = compiled.tensors[compiled.op.outputs[0]]
    if stated.get("mode") == "linear" and result.dtype == "int8" and before[1] % _RESIZE_GROUP == 1 < before[1]:
        yield f"the last of the {before[1]} channels runs as a direct convolution, and reads past its depthwise weights"
    scales = compiled.operand(2)
    if scales is not None and scales.size == len(before) and not np.allclose(scales * before, after):
        yield "the compiler scales by the ratio of the rounded sizes, and not by the node's scales"


def _transposed_convolution(compiled: CompiledNode) -> Iterator[str]:
    source = compiled.tensors.get(compiled.op.inputs[0])
    if (
        compiled.op.type == "ConvTranspose"
        and source
        and source.layout == "packed"
        and source.row_pitch > source.shape[3]
    ):
        yield (
            f"the input's rows are padded from {source.shape[3]} to {source.row_pitch} pixels, "
            "and the compiler then stores a negative notch between the rows of the output"
        )


def _gru(compiled: CompiledNode) -> Iterator[str]:
    if not compiled.on_npu:
        return
    _, batch, _ = compiled.sides()[0]
    if batch > 1:
        yield f"the tasks compute only the first of the GRU's {batch} sequences"
    if (hidden := compiled.attributes.get("hidden_size", 0)) % _GATE_GROUP:
        yield f"each gate's {hidden} values are padded to a multiple of {_GATE_GROUP}, but read at unpadded offsets"
    if not compiled.attributes.get("linear_before_reset"):
        yield "without linear_before_reset, the first time step reads past the end of the initial state"


def _lstm(compiled: CompiledNode) -> Iterator[str]:
    _, batch, _ = compiled.sides()[0]
    if compiled.on_npu and batch > 1 and batch % _BATCH_GROUP:
        yield f"the batch of {batch} is padded, and the Slice that undoes this reads the plain result as planes"


def _in_int16(op: Op, tensors: dict[str, Tensor]) -> Iterator[str]:
    if not op.type.startswith("Conv") or not any(tensors[name].dtype == "int16" for name in op.outputs):
        return
    if table := activation_in([op]):
        yield f"in an int16 build the fused {table.name} turns the lookup table on, but no task loads one"
    if op.type.endswith("Clip"):
        yield "in an int16 build the fused Clip has its ceiling stored as a float, and compares integers with it"


def _softmax(compiled: CompiledNode) -> Iterator[str]:
    result = compiled.tensors[compiled.op.outputs[0]]
    if "Attention" in compiled.op.type and (tokens := compiled.sides()[0][-2]) % _MAX_TILE == 1 < tokens:
        yield (
            f"the largest score of each query is found in tiles of {_MAX_TILE} queries, and the tile for the last of "
            f"{tokens} has no gap between its planes, so that query's scores are shifted by a wrong maximum"
        )
    if compiled.on_npu and compiled.attributes.get("axis") == 2 and compiled.sides()[0][2:-1] == (1,):
        yield "the compiler takes a softmax over a height of 1 for one over the width"
    if "Attention" in compiled.op.type and result.dtype == "int8" and not compiled.finished:
        keys, atom = compiled.sides()[0][-1], result.native_shape[-1]
        if 0 < keys % atom <= atom // 2:
            yield _UNPAIRED_PLANE.format(keys)
    if not compiled.on_npu or "Softmax" not in compiled.op.type or result.dtype != "int8" or result.layout != "planar":
        return
    channels, atom = result.shape[1], result.native_shape[-1]
    if result.shape[3] > _WIDEST_INT8_SOFTMAX:
        yield (
            f"the map is {result.shape[3]:,} wide, so the conversion to int8 is split, "
            "and its parts read every second fp16 plane without the gap between rows"
        )
    if 0 < channels % atom <= atom // 2 and not compiled.finished:
        yield _UNPAIRED_PLANE.format(channels)


_CAUSES: dict[str, Callable[[CompiledNode], Iterator[str]]] = {
    **dict.fromkeys(("Add", "Div", "Mul", "Sub"), _broadcast),
    "AveragePool": _pooling,
    "Clip": _clip,
    "ConvTranspose": _transposed_convolution,
    "CumSum": _cumulative_sum,
    "Elu": _elu,
    "GRU": _gru,
    "LSTM": _lstm,
    "MaxPool": _pooling,
    "PRelu": _prelu,
    "Pow": _power,
    "Resize": _resize,
    "Softmax": _softmax,
    "ThresholdedRelu": _thresholded_relu,
}
