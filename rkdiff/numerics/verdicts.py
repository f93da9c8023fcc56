"""The verdict on one tensor of a network: rounding, clipping, a poor scale or a defect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.patterns import whole_tensor_pattern
from rkdiff.numerics.slices import Array, Slice, axes_of, marked_slices, narrowest_holding, profile
from rkdiff.numerics.tolerance import Allowance, absolute_errors, rms

DEFAULT_TOLERANCE = 2.0
"""In steps: one for a rounded multiplier and one for the rounded result."""
_FEWEST_VALUES = 16
RUINED = 0.3
"""Error over signal, both rms, past which a slice has lost its content. The cosine is then about 0.95."""
_RUINED_SHARE_OF_AXIS = 0.25


Verdict = Literal["exact", "rounding", "approximation", "clipped", "poor scale", "defect", "unchecked"]
_SEVERITY: tuple[Verdict, ...] = ("unchecked", "exact", "rounding", "approximation", "clipped", "poor scale", "defect")


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    where: Slice | None = None
    """The part of the tensor that is wrong, when the rest is right."""
    ruined: bool = False
    """A poor scale or clipping has cost the tensor, or a part of it, its content."""
    remark: str = ""
    """A fact that the report should state even though it is no finding."""

    @property
    def severity(self) -> int:
        return _SEVERITY.index(self.verdict)


def rounding(added: Deviation) -> Judgement:
    """For a layer with neither a defect nor a poor scale."""
    if not added.max:
        return Judgement("exact", "every value equals the reference's")
    return Judgement("rounding", f"no defect: off by {added.rms:.2f} {added.unit} rms and {added.max:.3g} at most")


def find_defect(actual: Array, ideal: Array, allowance: Allowance) -> Judgement | None:
    """`ideal` is what a faultless device would give."""
    errors = absolute_errors(actual, ideal)
    most = errors.max(initial=0)
    if np.isinf(most):
        broken = np.isinf(errors)
        reason = f"{broken.sum():,} of {actual.size:,} values are NaN or infinite on one side only"
        return Judgement("defect", reason, narrowest_holding(broken))
    # Both sides are rounded to float32, so an error of exactly the allowance may come out a little over.
    slack = allowance.step / 100
    if most > np.min(allowance.largest) + slack and (wrong := errors > allowance.largest + slack).any():
        if ideal.min() != ideal.max() and (pattern := whole_tensor_pattern(actual, ideal, wrong)):
            return Judgement("defect", pattern)
        worst = f"{errors.max() / allowance.step:,.0f} {allowance.unit}"
        reason = f"{wrong.sum():,} of {actual.size:,} values are further off than rounding explains, by up to {worst}"
        return Judgement("defect", reason, narrowest_holding(wrong))
    typical = np.broadcast_to(allowance.typical + slack, errors.shape)
    if not (errors > typical).any():
        return None
    for where in _slices_above(errors, typical):
        error = rms(where.of(errors) if where else errors) / allowance.step
        return Judgement("defect", f"values are off throughout, by {error:.1f} {allowance.unit} rms", where)
    return None


def find_poor_scale(
    actual: Array, expected: Array, scale: float, bounds: tuple[float, float], parts: Sequence[Slice] = ()
) -> Judgement | None:
    """For a quantised tensor without a defect. `bounds` are the least and most that it can hold."""
    if not np.isfinite(expected).all():
        return None
    errors = actual - expected
    for where in _ruined_slices(errors, expected, parts):
        ours, theirs = (where.of(actual), where.of(expected)) if where else (actual, expected)
        reach = f"[{theirs.min():.4g}, {theirs.max():.4g}]"
        clipped = np.clip(theirs, *bounds) - theirs
        if rms(clipped) > rms(ours - theirs) / 2:
            return Judgement("clipped", _clipping(theirs, bounds), where, ruined=True)
        if scale > rms(ours - theirs):
            left = (
                f"all become {ours.flat[0]:.4g}" if ours.min() == ours.max() else f"keep {len(np.unique(ours))} levels"
            )
            reason = f"one step is {scale:.4g}, so values in {reach} {left}"
            if where and np.abs(expected).max() > 2 * np.abs(theirs).max():
                reason += f"; the same scale serves values up to {np.abs(expected).max():.4g}"
        else:
            lost = rms(ours - theirs) / rms(theirs)
            reason = f"quantising the operands puts the result off by {lost:.0%}: their scales do not suit this input"
        return Judgement("poor scale", reason, where, ruined=True)
    return None


def find_clipping(
    expected: Array, bounds: tuple[float, float], margin: float, subject: str = "values"
) -> Judgement | None:
    """For values that pass the bounds of their scale by more than `margin`."""
    least, most = expected.min(initial=bounds[1]), expected.max(initial=bounds[0])
    if not (least < bounds[0] - margin or most > bounds[1] + margin):
        return None
    return Judgement("clipped", _clipping(expected, bounds, subject))


def _clipping(values: Array, bounds: tuple[float, float], subject: str = "values") -> str:
    count = np.count_nonzero((values < bounds[0]) | (values > bounds[1]))
    return (
        f"{subject} span [{values.min():.3g}, {values.max():.3g}], but the calibration gave a scale that holds only "
        f"[{bounds[0]:.3g}, {bounds[1]:.3g}]: {count:,} of {values.size:,} are clipped"
    )


def _slices_above(errors: Array, allowed: Array) -> Iterator[Slice | None]:
    """None stands for the whole tensor."""
    if errors.size >= _FEWEST_VALUES and rms(errors) > rms(allowed):
        yield None
    for axis in axes_of(errors, _FEWEST_VALUES):
        yield from marked_slices(profile(errors, axis) > profile(allowed, axis), axis)


def _ruined_slices(errors: Array, signal: Array, parts: Sequence[Slice]) -> Iterator[Slice | None]:
    # Every trained network has a few near-silent channels, so only named parts and long runs count.
    if rms(errors) > RUINED * rms(signal) > 0:
        yield None
    yield from (part for part in parts if rms(part.of(errors)) > RUINED * rms(part.of(signal)) > 0)
    for axis in axes_of(errors, _FEWEST_VALUES):
        strength = profile(signal, axis)
        ruined = (profile(errors, axis) > RUINED * strength) & (strength > 0)
        shortest = max(2.0, _RUINED_SHARE_OF_AXIS * len(ruined))
        yield from (run for run in marked_slices(ruined, axis) if run.stop - run.start >= shortest)
