"""What an error in one tensor does to the rest of the model, worked out by the reference alone."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.network.onnx.reference import OnnxReference
from rkdiff.numerics.slices import Slice, concatenated
from rkdiff.numerics.tolerance import absolute_errors, fp16_step, peak, rms
from rkdiff.workload.input_spec import Array, Arrays

RUINOUS = 1e6
"""The cost of an error that makes an output NaN or infinite, or that the reference cannot run on at all."""
_MOVING = (
    "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "Pad", "ReduceMax", "Reshape",
    "Resize", "Slice", "SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze",
)  # fmt: skip
"""Nodes that pass values on as they are."""
_SATURATING = ("Clip", "HardSigmoid", "HardSwish", "Relu", "Sigmoid", "Softmax", "Tanh")
_SHIFTING = ("Add", "BatchNormalization", "Div", "Mul", "Sub")
_MOST_NODES = 12
_UNNOTICED = 2.0**-8
"""A change of one int8 step, as a share of a tensor's range."""


def output_cost(reference: OnnxReference, changed: Arrays, layers: Mapping[str, Collection[str]]) -> float:
    """The error over the signal (rms) that the changed tensors cause in the output that suffers most.

    `layers` gives, in running order, each tensor and those that it is computed from.
    """
    running, outputs = dict(changed), reference.model.graph.outputs
    last_use = {read: name for name, reads in layers.items() for read in reads}
    try:
        for name, reads in layers.items():
            if name not in changed and running.keys() & reads:
                arriving = {read: running.get(read, reference.values[read]) for read in reads}
                running[name] = reference.compute([name], arriving)[0][name]
                for read in reads:
                    if last_use[read] == name and read not in outputs:
                        running.pop(read, None)
    except RkdiffError:
        return RUINOUS
    return max((relative_error(reference, name, running[name]) for name in outputs if name in running), default=0.0)


def relative_error(reference: OnnxReference, name: str, actual: Array) -> float:
    """Of a concatenation, that of its worst part: large boxes must not hide the loss of small scores."""
    expected = reference.values[name]
    if actual.shape != expected.shape:
        return RUINOUS
    errors = absolute_errors(actual, expected)
    pairs = [(errors, expected), *((part.of(errors), part.of(expected)) for part in parts_of(reference, name))]
    shares = (rms(error) / (rms(np.nan_to_num(signal, posinf=0, neginf=0)) or 1) for error, signal in pairs)
    return min(max(shares), RUINOUS)


def parts_of(reference: OnnxReference, name: str) -> tuple[Slice, ...]:
    """Where its inputs lie in a tensor that a Concat makes."""
    index, values = reference.model.graph.producers.get(name), reference.values
    node = None if index is None else reference.model.node_proto(index)
    if node is None or node.op_type != "Concat" or not all(each in values for each in node.input):
        return ()
    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
    return concatenated(axis, [(each, values[each].shape) for each in node.input])


def pruned_channels(reference: OnnxReference, name: str, actual: Array) -> Array | None:
    """A mask of the channels that are constant only in `actual`: the compiler drops those that feed dead ones."""
    graph, expected = reference.model.graph, reference.values[name]
    if actual.ndim < 3 or name in graph.outputs:
        return None
    others = (0, *range(2, actual.ndim))
    with np.errstate(invalid="ignore"):
        mask = (np.ptp(actual, others, keepdims=True) == 0) & (np.ptp(expected, others, keepdims=True) > 0)
    if mask.all() or not mask.any():
        return None
    outputs = {output: [name] for output in graph.outputs if output in graph.producers and output in reference.values}
    return None if output_cost(reference, {name: np.where(mask, actual, expected)}, outputs) else mask


def harmless_clipping(reference: OnnxReference, name: str, held: Array, bounds: tuple[float, float]) -> Array | None:
    """A mask of the values past the bounds, if an activation just after them saturates there anyway.

    The compiler narrows a scale on purpose before a Relu, a Clip or a Sigmoid, and an attention mask may overflow.
    """
    expected = reference.values[name]
    ends = _saturating_readers(reference, name)
    if not ends:
        return None
    below = expected < bounds[0]
    for mask in (below | (expected > bounds[1]), below):
        if mask.any():
            results = reference.compute(ends, {name: np.where(mask, held, expected)})[0]
            if all(_is_unchanged(results[end], reference.values[end]) for end in ends):
                return np.asarray(mask)
    return None


def _is_unchanged(result: Array, expected: Array) -> bool:
    return bool(absolute_errors(result, expected).max(initial=0) <= _UNNOTICED * peak(expected) + fp16_step(expected))


def _saturating_readers(reference: OnnxReference, name: str) -> list[str]:
    """The results of the activations that every use of a tensor soon passes through. Empty if some use does not."""
    graph = reference.model.graph
    ends: list[str] = []
    waiting = [(name, 0)]
    while waiting:
        current, depth = waiting.pop()
        if current in graph.outputs or depth > _MOST_NODES:
            return []
        for node in graph.readers.get(current, ()):
            if node.type in _SATURATING:
                ends += node.outputs
            elif node.type in (*_MOVING, *_SHIFTING):
                waiting += [(output, depth + 1) for output in node.outputs]
            else:
                return []
    return list(dict.fromkeys(ends))
