"""Verdicts on the tensors of a .tflite model."""

from __future__ import annotations

import numpy as np

from rkdiff.network.litert.model import LitertModel
from rkdiff.numerics.deviation import Deviation, measure
from rkdiff.numerics.slices import Slice, concatenated
from rkdiff.numerics.tolerance import Allowance, fp16_step, rms
from rkdiff.numerics.verdicts import Judgement, find_defect, find_poor_scale, rounding
from rkdiff.workload.input_spec import Array, Arrays

# Delegates may run a float model in fp16, where the rounding of every operand adds up.
_ULPS_PER_STEP = 8


def deviation(model: LitertModel, name: str, actual: Array, expected: Array) -> Deviation | None:
    if actual.shape != expected.shape:
        return None
    return measure(model.real(name, actual), model.real(name, expected), model.scale(name))


def judge(
    model: LitertModel, name: str, actual: Array, expected: Array, tolerance: float, perturbed: Array | None = None
) -> Judgement:
    """`perturbed` is the reference's result on slightly different inputs: that much more is put down to rounding."""
    if actual.shape != expected.shape:
        return Judgement("defect", f"the shape is {actual.shape}, not {expected.shape}")
    ours, theirs, scale = model.real(name, actual), model.real(name, expected), model.scale(name)
    step = scale or fp16_step(theirs)
    largest = tolerance * step * (1 if scale else _ULPS_PER_STEP)
    moved = np.nan_to_num(np.abs(model.real(name, expected if perturbed is None else perturbed) - theirs))
    allowance = Allowance(step, "steps" if scale else "ulps", largest + moved.max(initial=0), largest / 2 + rms(moved))
    return find_defect(ours, theirs, allowance) or rounding(measure(ours, theirs, scale))


def perturbed(model: LitertModel, inputs: Arrays) -> Arrays:
    """Each quantised value moved one step up or down."""
    random = np.random.default_rng(0)
    result = dict(inputs)
    for name, values in inputs.items():
        if model.tensors[name].scales and values.dtype.kind in "iu":
            bounds = np.iinfo(values.dtype)
            moved = values + random.choice([-1, 1], values.shape)
            result[name] = np.clip(moved, bounds.min, bounds.max).astype(values.dtype)
    return result


def poor_scale(model: LitertModel, index: int, values: Arrays) -> Judgement | None:
    """Both sides share the model's scales, so a poor one shows only in ops whose exact result is their input."""
    node = model.graph.nodes[index]
    name, scale = node.outputs[0], model.scale(node.outputs[0])
    if node.type not in ("QUANTIZE", "CONCATENATION") or not scale or not {name, *node.inputs} <= values.keys():
        return None
    sources = [_before_requantising(model, source, values) for source in node.inputs]
    exact = [model.real(source, values[source]) for source in sources]
    parts: tuple[Slice, ...] = ()
    if node.type == "CONCATENATION":
        parts = concatenated(model.axis_of(index), [(source, values[source].shape) for source in sources])
        exact = [np.concatenate(exact, parts[0].axis)]
    if exact[0].shape != values[name].shape:
        return None
    bounds = np.iinfo(values[name].dtype)
    low, high = model.real(name, np.array([bounds.min, bounds.max]))
    return find_poor_scale(model.real(name, values[name]), exact[0], scale, (low, high), parts)


def _before_requantising(model: LitertModel, name: str, values: Arrays) -> str:
    """The converter brings the parts of a concatenation to one scale with QUANTIZE ops."""
    index = model.graph.producers.get(name)
    if index is None or model.graph.nodes[index].type != "QUANTIZE":
        return name
    source = model.graph.nodes[index].inputs[0]
    return source if source in values else name
