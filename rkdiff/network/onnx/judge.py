"""Verdicts on the tensors of a compiled ONNX model.

The reference works in float32 and the NPU does not, so the two never agree exactly. To tell a defect from that, the
reference is run again on the operands as the NPU holds them; how far this moves its result is what rounding explains.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rkdiff.numerics.deviation import Deviation, measure
from rkdiff.numerics.slices import Slice
from rkdiff.numerics.tolerance import Allowance, fp16_step, rms
from rkdiff.numerics.verdicts import Judgement, find_defect, find_poor_scale, rounding
from rkdiff.trace import Tensor
from rkdiff.workload.inputs import Array

_SPREAD = 4
"""The compiler folds and rounds weights in its own way, so its noise may be a few times ours."""
_APPROXIMATION = 0.01
"""The relative error of lookup tables and of fp16 between the ops of a layer, for each step of tolerance."""
_SMALL = np.array([1.0])
"""Errors below fp16's spacing at this size never count, so that values near zero are not held to their own size."""
_FP16_MOST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Evidence:
    """All arrays have the source tensor's shape."""

    tensor: Tensor
    actual: Array
    expected: Array
    from_stored_inputs: Array
    """The reference on the inputs as the NPU holds them."""
    from_stored_operands: Array
    """The same, with the weights rounded too."""
    coarseness: float = 0
    """Step over rms of the quantised tensors between the layer's ops."""
    parts: Sequence[Slice] = ()

    def ignoring(self, mask: Array) -> Evidence:
        return replace(
            self,
            expected=np.where(mask, self.actual, self.expected),
            from_stored_inputs=np.where(mask, self.actual, self.from_stored_inputs),
            from_stored_operands=np.where(mask, self.actual, self.from_stored_operands),
        )


def scale_of(tensor: Tensor) -> float | None:
    return tensor.scales[0] if tensor.scales and np.dtype(tensor.dtype).kind in "iu" else None


def judge(evidence: Evidence, tolerance: float) -> tuple[Judgement, Deviation]:
    scale = scale_of(evidence.tensor)
    added = measure(evidence.actual, evidence.expected, scale)
    with np.errstate(over="ignore", invalid="ignore"):
        return _quantised(evidence, added, tolerance, scale) if scale else _floating(evidence, added, tolerance), added


def _quantised(evidence: Evidence, added: Deviation, tolerance: float, scale: float) -> Judgement:
    limits, zero_point = np.iinfo(evidence.tensor.dtype), next(iter(evidence.tensor.zero_points), 0)
    bounds = (limits.min - zero_point) * scale, (limits.max - zero_point) * scale
    ideal = np.clip(evidence.from_stored_inputs, *bounds)
    return (
        find_defect(evidence.actual, ideal, _allowance(evidence, tolerance, scale, scale, "steps"))
        or find_poor_scale(evidence.actual, evidence.expected, scale, bounds, evidence.parts)
        or rounding(added)
    )


def _floating(evidence: Evidence, added: Deviation, tolerance: float) -> Judgement:
    is_half = evidence.tensor.dtype == "float16"
    ideal = evidence.from_stored_operands.astype(np.float16 if is_half else np.float32).astype(np.float32)
    if is_half and (past := np.isfinite(evidence.expected) & ~np.isfinite(ideal)).any():
        largest = np.abs(evidence.expected[past]).max()
        reason = f"{past.sum():,} values, up to {largest:.6g}, or their operands pass fp16's limit of {_FP16_MOST:g}"
        return Judgement("poor scale", reason)
    if added.max and np.array_equal(evidence.actual, ideal, equal_nan=True):
        return Judgement("rounding", "no defect: exact once the operands are rounded to fp16")
    floor = min(added.step, fp16_step(_SMALL))
    allowance = _allowance(evidence, tolerance, added.step, floor, "ulps")
    return find_defect(evidence.actual, ideal, allowance) or rounding(added)


def _allowance(evidence: Evidence, tolerance: float, step: float, floor: float, unit: str) -> Allowance:
    size = np.abs(np.nan_to_num(evidence.from_stored_inputs, posinf=0, neginf=0))
    noise = np.abs(np.nan_to_num(evidence.from_stored_operands - evidence.from_stored_inputs, posinf=0, neginf=0))
    relative = tolerance * _APPROXIMATION + evidence.coarseness
    typical = tolerance * floor + _SPREAD * noise + relative * size + evidence.coarseness * rms(size)
    largest = 2 * tolerance * step + _SPREAD * noise.max(initial=0) + relative * size.max(initial=0)
    return Allowance(step, unit, largest, typical)
