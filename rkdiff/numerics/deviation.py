"""How far a tensor is from its reference."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rkdiff.workload.inputs import Array

_BINS_EACH_SIDE = 8
_FP16_FRACTION_BITS = 10
_FP16_LEAST_EXPONENT = -14


@dataclass(frozen=True)
class Histogram:
    """Signed errors. Bins are `width` steps wide and centred on its multiples; the middle one is centred on 0."""

    width: int
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Deviation:
    unit: Literal["steps", "ulps"]
    """Quantisation steps; for floats, the spacing of fp16 at the reference's largest value."""
    step: float
    """One unit as a real number."""
    max: float
    rms: float
    bias: float
    """The mean of the signed error. These three are in units."""
    relative: float
    """The error's rms over the reference's."""
    cosine: float
    non_finite: int
    """Values that are NaN or infinite on one side only. The other figures leave them out."""
    histogram: Histogram


def rms(values: Array) -> float:
    return math.sqrt(np.mean(np.square(values, dtype=np.float64))) if values.size else 0.0


def fp16_step(values: Array) -> float:
    peak = float(np.abs(values[np.isfinite(values)]).max(initial=0))
    exponent = max(math.frexp(peak)[1] - 1, _FP16_LEAST_EXPONENT) if peak else _FP16_LEAST_EXPONENT
    return math.ldexp(1, exponent - _FP16_FRACTION_BITS)


def unmatched_non_finite(actual: Array, expected: Array) -> Array:
    alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.asarray(~(np.isfinite(actual) & np.isfinite(expected)) & ~alike)


def _bin_width(largest: float) -> int:
    """Narrow bins are odd, so that each holds as many whole steps as the next."""
    least = largest / (_BINS_EACH_SIDE + 0.5)
    decade = 10 ** math.floor(math.log10(max(least, 1)))
    return int(next(decade * factor for factor in (1, 3, 5, 10) if decade * factor >= least))


def measure(actual: Array, expected: Array, scale: float | None) -> Deviation:
    """Both hold real numbers. `scale` is the quantisation step, where there is one."""
    finite = np.isfinite(actual) & np.isfinite(expected)
    ours, theirs = actual[finite].astype(np.float64), expected[finite].astype(np.float64)
    step = scale or fp16_step(theirs)
    # Rounded, so that one step does not come out as 1.0000001.
    errors = np.round((ours - theirs) / step, 4)
    error, signal, own = rms(ours - theirs), rms(theirs), rms(ours)
    largest = float(np.abs(errors).max(initial=0))
    width = _bin_width(largest)
    bins = np.clip(np.floor(errors / width + 0.5), -_BINS_EACH_SIDE, _BINS_EACH_SIDE).astype(np.intp) + _BINS_EACH_SIDE
    return Deviation(
        unit="steps" if scale else "ulps",
        step=step,
        max=largest,
        rms=rms(errors),
        bias=float(errors.mean()) if errors.size else 0.0,
        relative=error / signal if signal else float(error > 0),
        cosine=min(float(np.mean(ours * theirs)) / (own * signal), 1.0) if own and signal else float(own == signal),
        non_finite=int(unmatched_non_finite(actual, expected).sum()),
        histogram=Histogram(width, tuple(np.bincount(bins, minlength=2 * _BINS_EACH_SIDE + 1).tolist())),
    )
