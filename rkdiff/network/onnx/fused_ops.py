"""The reference again, with what the NPU is known to do inside one compiled op, where no tensor shows it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from rkdiff.network.onnx.model import attributes_of
from rkdiff.network.onnx.reference import OnnxReference
from rkdiff.workload.input_spec import Array, Arrays

LEAST_EXP = 2.0**-14
"""The smallest entry of the table from which a softmax reads exp(x - max)."""
_INT8_STEPS = 255
_SYMMETRIC_STEPS = 127
_LEAST_MASK = -1e4
"""The compiler calibrates an attention mask's minus infinity as this."""
_SIGMOID_END = 6.3
_TANH_END = 0.996
"""Sigmoid's table ends at the first as an argument, and Tanh's at the second as a result."""
_FIRST_OPSET_WITH_ONE_AXIS = 13


@dataclass(frozen=True)
class SoftmaxLayer:
    """A layer that holds a Softmax, alone or as part of attention."""

    reference: OnnxReference
    node: onnx.NodeProto
    result: str
    arriving: Arrays

    @classmethod
    def of(cls, reference: OnnxReference, part: Sequence[int], result: str, arriving: Arrays) -> SoftmaxLayer | None:
        nodes = (reference.model.node_proto(index) for index in part)
        return next((cls(reference, node, result, arriving) for node in nodes if node.op_type == "Softmax"), None)

    @property
    def axes(self) -> tuple[int, ...]:
        rank = self.reference.values[self.node.output[0]].ndim
        if self.reference.model.opset >= _FIRST_OPSET_WITH_ONE_AXIS:
            return (attributes_of(self.node).get("axis", -1) % rank,)
        return tuple(range(attributes_of(self.node).get("axis", 1) % rank, rank))

    @property
    def width(self) -> int:
        """The number of values that share one sum."""
        return int(np.prod(np.take(self.reference.values[self.node.output[0]].shape, self.axes)))

    def with_floored_exp(self) -> Array:
        return self._through(lambda scores: self._softmax(scores, LEAST_EXP))

    def score_step(self, calibrated: Mapping[str, tuple[float, float]]) -> float:
        """The step of an int8 attention's scores, from their range: the file has no tensor for them."""
        scores = self._tensor(self.node.input[0], self.arriving)
        low, high = calibrated.get(self.node.input[0], (float(scores.min()), float(scores.max())))
        return (max(high, 0) - min(max(low, _LEAST_MASK), 0)) / _INT8_STEPS or 1

    def with_int8_inside(self, step: float) -> Array:
        def rounded(scores: Array) -> Array:
            odds = self._softmax(np.rint(np.maximum(scores, _LEAST_MASK) / step) * step, LEAST_EXP)
            return np.asarray(np.rint(odds * _SYMMETRIC_STEPS) / _SYMMETRIC_STEPS)

        return self._through(rounded)

    def _softmax(self, scores: Array, floor: float) -> Array:
        with np.errstate(all="ignore"):
            powers = np.maximum(np.exp(scores - scores.max(self.axes, keepdims=True)), floor)
            return np.asarray(powers / powers.sum(self.axes, keepdims=True))

    def _through(self, softmax: Callable[[Array], Array]) -> Array:
        odds = softmax(self._tensor(self.node.input[0], self.arriving))
        return self._tensor(self.result, {**self.arriving, self.node.output[0]: odds})

    def _tensor(self, name: str, known: Arrays) -> Array:
        return known[name] if name in known else self.reference.compute([name], known)[0][name]


def without_zero_point(values: Array, bounds: tuple[float, float]) -> Array:
    """The second operand of an int8 MatMul, which the input converter rounds again to a symmetric scale."""
    step = max(map(abs, bounds)) / _SYMMETRIC_STEPS
    return np.asarray(np.rint(values / step) * step)


def saturate_gates(node: onnx.NodeProto) -> None:
    """Makes the activations of an LSTM or a GRU stop short of 0 and 1, as the NPU's tables do."""
    stated = attributes_of(node)
    if node.op_type not in ("LSTM", "GRU") or stated.keys() & {"clip", "activation_alpha", "activation_beta"}:
        return
    directions = 2 if stated.get("direction") == "bidirectional" else 1
    usual = ["Sigmoid", "Tanh", "Tanh"][: 3 if node.op_type == "LSTM" else 2] * directions
    names = ["ScaledTanh" if name == "Tanh" else name for name in stated.get("activations", usual)]
    count = names.count("ScaledTanh")
    changes = {"activations": names, "clip": _SIGMOID_END}
    if count:
        changes |= {"activation_alpha": [_TANH_END] * count, "activation_beta": [1.0] * count}
    kept = [attribute for attribute in node.attribute if attribute.name not in changes]
    del node.attribute[:]
    node.attribute.extend([*kept, *(helper.make_attribute(name, value) for name, value in changes.items())])
