"""Values that the compiler gives up on purpose, because no output depends on them."""

from __future__ import annotations

import numpy as np

from rkdiff.network.onnx.reference import OnnxReference
from rkdiff.numerics.tolerance import rms
from rkdiff.workload.inputs import Array

_UNNOTICED = 1e-3
"""A relative change of an output, far below int8's own."""


def pruned_channels(reference: OnnxReference, name: str, actual: Array) -> Array | None:
    """A mask of the channels that are constant only in `actual`: the compiler drops those that feed dead ones."""
    expected = reference.values[name]
    if actual.ndim < 3:
        return None
    others = (0, *range(2, actual.ndim))
    with np.errstate(invalid="ignore"):
        mask = (np.ptp(actual, others, keepdims=True) == 0) & (np.ptp(expected, others, keepdims=True) > 0)
    return mask if not mask.all() and _goes_unnoticed(reference, name, mask, actual, 0) else None


def clipped_in_advance(reference: OnnxReference, name: str, actual: Array) -> Array | None:
    """A mask of the values that the scale cuts off and that a later Relu or Clip would cut off anyway."""
    expected = reference.values[name]
    below = expected < actual.min()
    masks = below | (expected > actual.max()), below
    return next((mask for mask in masks if _goes_unnoticed(reference, name, mask, actual, _UNNOTICED)), None)


def _goes_unnoticed(reference: OnnxReference, name: str, mask: Array, actual: Array, tolerance: float) -> bool:
    graph, values = reference.model.graph, reference.values
    if name in graph.outputs or not mask.any():
        return False
    outputs = [output for output in graph.outputs if output in graph.producers and output in values]
    results = reference.compute(outputs, {name: np.where(mask, actual, values[name])})[0]
    return all(
        results[each].shape == values[each].shape
        and rms(np.subtract(results[each], values[each], dtype=np.float64)) <= tolerance * rms(values[each])
        for each in outputs
    )
