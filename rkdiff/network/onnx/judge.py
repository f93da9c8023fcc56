"""Verdicts on the tensors of a compiled ONNX model.

The reference works in float32 and the NPU does not, so the two never agree exactly. To tell a defect from that, the
reference is run again on the operands as the NPU holds them; how far this moves its result is what rounding explains.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from rkdiff.network.onnx.matching import TensorMatch
from rkdiff.network.onnx.tables import TableActivation
from rkdiff.numerics.deviation import Deviation, measure
from rkdiff.numerics.slices import Slice
from rkdiff.numerics.tolerance import FP16_LIMIT, Allowance, absolute_errors, fp16_step, past_fp16, peak, rms
from rkdiff.numerics.verdicts import Judgement, find_clipping, find_defect, find_poor_scale, rounding
from rkdiff.util.halves import narrow, widen
from rkdiff.workload.input_spec import Array

_SPREAD = 4
"""The compiler folds and rounds weights in its own way, so its noise may be a few times ours."""
_WITHIN_OPS = 0.01
"""The relative error of values that are rounded inside an op or between ops, for each step of tolerance."""
_ROUNDED_ONCE = 2.0**-10
"""The same for a convolution and its activation, where a table's error is told from rounding."""
_SMALL = np.array([1.0])
"""Errors below fp16's spacing at this size never count, so that values near zero are not held to their own size."""


@dataclass(frozen=True)
class Evidence:
    """All arrays have the source tensor's shape. The two functions run the reference, and are called only if needed."""

    match: TensorMatch
    actual: Array
    expected: Array
    from_stored_inputs: Callable[[], Array]
    """The reference on the inputs as the NPU holds them."""
    from_stored_operands: Callable[[], Array]
    """The same, with the weights rounded too."""
    coarseness: float = 0
    """Step over rms of the quantised tensors between the layer's ops."""
    parts: Sequence[Slice] = ()
    table: TableActivation | None = None
    with_errors_inside: Callable[[], Array] | None = None
    """As `from_stored_inputs`, with the rounding or the tables that a fused op is known to have inside it."""

    def ignoring(self, mask: Array) -> Evidence:
        inside = self.with_errors_inside
        return replace(
            self,
            expected=np.where(mask, self.actual, self.expected),
            from_stored_inputs=cache(lambda: np.where(mask, self.actual, self.from_stored_inputs())),
            from_stored_operands=cache(lambda: np.where(mask, self.actual, self.from_stored_operands())),
            with_errors_inside=inside and (lambda: np.where(mask, self.actual, inside())),
        )

    @cached_property
    def noise(self) -> Array:
        """How far rounding the weights moves each value."""
        return _finite(absolute_errors(self.from_stored_operands(), self.from_stored_inputs()))

    @cached_property
    def noise_inside(self) -> Array:
        """The same with the errors inside a fused op added."""
        if not self.with_errors_inside:
            return self.noise
        return np.asarray(self.noise + _finite(absolute_errors(self.with_errors_inside(), self.from_stored_inputs())))


def bounds_of(match: TensorMatch) -> tuple[float, float]:
    """The least and the most that a compiled tensor can hold."""
    if not match.scale:
        return (-FP16_LIMIT, FP16_LIMIT) if match.tensor.dtype == "float16" else (-np.inf, np.inf)
    limits, zero_point = np.iinfo(match.tensor.dtype), next(iter(match.tensor.zero_points), 0)
    return (limits.min - zero_point) * match.scale, (limits.max - zero_point) * match.scale


def judge(evidence: Evidence, tolerance: float) -> tuple[Judgement, Deviation]:
    scale = evidence.match.scale
    added = measure(evidence.actual, evidence.expected, scale or (1 if _holds_steps(evidence.match) else None))
    with np.errstate(over="ignore", invalid="ignore"):
        if scale:
            return _quantised(evidence, added, tolerance, scale), added
        if _holds_steps(evidence.match):
            return _arithmetic(evidence, evidence.from_stored_inputs(), added, 1, tolerance) or rounding(added), added
        return _floating(evidence, added, tolerance), added


def _holds_steps(match: TensorMatch) -> bool:
    return match.holds_codes and bool(match.tensor.scales) and match.dtype.itemsize <= 2


def _quantised(evidence: Evidence, added: Deviation, tolerance: float, scale: float) -> Judgement:
    bounds = bounds_of(evidence.match)
    # The reference's own result on a tensor that the NPU would clip says nothing, so it is clipped likewise.
    ideal = np.clip(evidence.from_stored_inputs(), *bounds)
    found = _arithmetic(evidence, ideal, added, max(scale, _floor_of_wide_integers(ideal, scale)), tolerance)
    if found and found.verdict == "defect":
        return found
    return (
        find_poor_scale(evidence.actual, evidence.expected, scale, bounds, evidence.parts)
        or find_clipping(evidence.expected, bounds, max(tolerance, 1) * scale)
        or found
        or rounding(added)
    )


def _floor_of_wide_integers(ideal: Array, scale: float) -> float:
    """An int16 build computes some ops in fp16, whose spacing is then coarser than a step."""
    return fp16_step(ideal) if peak(ideal) > 1024 * scale else 0.0


def _floating(evidence: Evidence, added: Deviation, tolerance: float) -> Judgement:
    if not added.max and not added.non_finite:
        return rounding(added)
    ideal = evidence.from_stored_operands()
    if evidence.match.tensor.dtype == "float16" and not np.abs(ideal).max(initial=0) <= FP16_LIMIT:
        past = np.isfinite(evidence.expected) & (past_fp16(ideal) | ~np.isfinite(ideal))
        if past.any():
            largest = peak(evidence.expected[past])
            reason = (
                f"{past.sum():,} values, up to {largest:.6g}, or their operands pass fp16's limit of {FP16_LIMIT:g}"
            )
            return Judgement("poor scale", reason, ruined=True)
    if _equal_in(evidence.match.tensor.dtype, evidence.actual, ideal):
        return Judgement("rounding", "no defect: exact once the operands are rounded to fp16")
    return _arithmetic(evidence, ideal, added, min(added.step, fp16_step(_SMALL)), tolerance) or rounding(added)


def _equal_in(dtype: str, actual: Array, ideal: Array) -> bool:
    """Rounding to fp16 is slow, so a sample of the values is tried first."""

    def equal(stride: int) -> bool:
        ours, theirs = actual.ravel()[::stride], ideal.ravel()[::stride]
        rounded = widen(narrow(theirs)) if dtype == "float16" else theirs.astype(ours.dtype)
        return not absolute_errors(ours, rounded).any()

    return equal(actual.size // 1024 + 1) and equal(1)


def _arithmetic(evidence: Evidence, ideal: Array, added: Deviation, floor: float, tolerance: float) -> Judgement | None:
    """A defect, an approximation, or None for rounding. `floor` is the error that any value may have, however small."""
    actual, table, step = evidence.actual, evidence.table, max(added.step, floor)
    size = _finite(np.abs(ideal))
    relative = tolerance * (_ROUNDED_ONCE if table else _WITHIN_OPS) + evidence.coarseness

    def beyond(relative: float, noise: Array | None = None, absolute: float = 0) -> Judgement | None:
        typical = relative * size
        typical += tolerance * floor + absolute + (evidence.coarseness and evidence.coarseness * rms(size))
        largest = 2 * tolerance * step + absolute + relative * float(size.max(initial=0))
        if noise is not None:
            typical += _SPREAD * noise
            largest += _SPREAD * float(noise.max(initial=0))
        return find_defect(actual, ideal, Allowance(added.step, added.unit, largest, typical))

    found = beyond(relative) and beyond(relative, evidence.noise)
    if not found or not table:
        return beyond(relative, evidence.noise_inside) if found and evidence.with_errors_inside else found
    loose = tolerance * _WITHIN_OPS + evidence.coarseness + table.relative
    if found := beyond(loose, evidence.noise_inside, table.absolute):
        return found
    errors = absolute_errors(actual, ideal)
    if not table.recurrent and table.absolute + table.relative * rms(size) < rms(errors):
        return None
    return Judgement("approximation", f"{table}; here the result is off by up to {errors.max():.2g}, rounding included")


def _finite(values: Array) -> Array:
    return values if np.isfinite(values.max(initial=0)) else np.nan_to_num(values, posinf=0, neginf=0)
