"""Telling rounding from a poor scale and from a defect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rkdiff.network.results import Judgement
from rkdiff.numerics.deviation import Deviation, rms, unmatched_non_finite
from rkdiff.numerics.slices import Slice, axes_of, narrowest_holding, profile, runs
from rkdiff.workload.inputs import Array

DEFAULT_TOLERANCE = 2.0
"""In steps: one for a rounded multiplier and one for the rounded result."""
_FEWEST_VALUES = 16
_RUINED = 0.3
"""Error over signal, both rms, past which a slice has lost its content. The cosine is then about 0.95."""
_RUINED_SHARE_OF_AXIS = 0.25


@dataclass(frozen=True)
class Allowance:
    """The error that rounding explains, in real numbers. Each is one number or an array that broadcasts."""

    step: float
    unit: str
    largest: Array | float
    """For any one value."""
    typical: Array | float
    """For the rms of the tensor and of each slice."""


def rounding(added: Deviation) -> Judgement:
    """For a layer with neither a defect nor a poor scale."""
    if not added.max:
        return Judgement("exact", "every value equals the reference's")
    return Judgement("rounding", f"no defect: off by {added.rms:.2f} {added.unit} rms and {added.max:.3g} at most")


def find_defect(actual: Array, ideal: Array, allowance: Allowance) -> Judgement | None:
    """`ideal` is what a faultless device would give."""
    broken = unmatched_non_finite(actual, ideal)
    if broken.any():
        reason = f"{broken.sum():,} of {actual.size:,} values are NaN or infinite on one side only"
        return Judgement("defect", reason, narrowest_holding(broken))
    with np.errstate(invalid="ignore"):
        errors = np.abs(np.where(np.isfinite(ideal), actual - ideal, 0))
    # Both sides are rounded to float32, so an error of exactly the allowance may come out a little over.
    slack = allowance.step / 100
    wrong = errors > allowance.largest + slack
    if wrong.any():
        if actual.size > 1 and actual.min() == actual.max() and ideal.min() != ideal.max():
            return Judgement("defect", f"the output is constant: every value is {actual.flat[0]:.6g}")
        worst = f"{errors.max() / allowance.step:,.0f} {allowance.unit}"
        reason = f"{wrong.sum():,} of {actual.size:,} values are further off than rounding explains, by up to {worst}"
        return Judgement("defect", reason, narrowest_holding(wrong))
    typical = np.broadcast_to(allowance.typical, errors.shape) + slack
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
            share = np.count_nonzero(clipped) / clipped.size
            holds = f"[{bounds[0]:.4g}, {bounds[1]:.4g}]"
            reason = f"values span {reach} but the scale holds only {holds}: {share:.0%} of them are clipped"
        elif scale > rms(ours - theirs):
            left = (
                f"all become {ours.flat[0]:.4g}" if ours.min() == ours.max() else f"keep {len(np.unique(ours))} levels"
            )
            reason = f"one step is {scale:.4g}, so values in {reach} {left}"
            if where and np.abs(expected).max() > 2 * np.abs(theirs).max():
                reason += f"; the same scale serves values up to {np.abs(expected).max():.4g}"
        else:
            lost = rms(ours - theirs) / rms(theirs)
            reason = f"quantising the operands puts the result off by {lost:.0%}: their scales do not suit this input"
        return Judgement("poor scale", reason, where)
    return None


def _slices_above(errors: Array, allowed: Array) -> Iterator[Slice | None]:
    """None stands for the whole tensor."""
    if errors.size >= _FEWEST_VALUES and rms(errors) > rms(allowed):
        yield None
    for axis in axes_of(errors, _FEWEST_VALUES):
        yield from runs(profile(errors, axis) > profile(allowed, axis), axis)


def _ruined_slices(errors: Array, signal: Array, parts: Sequence[Slice]) -> Iterator[Slice | None]:
    # Every trained network has a few near-silent channels, so only named parts and long runs count.
    if rms(errors) > _RUINED * rms(signal) > 0:
        yield None
    yield from (part for part in parts if rms(part.of(errors)) > _RUINED * rms(part.of(signal)) > 0)
    for axis in axes_of(errors, _FEWEST_VALUES):
        strength = profile(signal, axis)
        ruined = (profile(errors, axis) > _RUINED * strength) & (strength > 0)
        shortest = max(2.0, _RUINED_SHARE_OF_AXIS * len(ruined))
        yield from (run for run in runs(ruined, axis) if run.stop - run.start >= shortest)
