"""How far a tensor is from its reference, in figures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rkdiff.numerics.histogram import Histogram, by_sign
from rkdiff.numerics.tolerance import absolute_errors, fp16_step, peak, rms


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


def measure(actual: NDArray[Any], expected: NDArray[Any], scale: float | None) -> Deviation:
    """Both hold real numbers. `scale` is the quantisation step, where there is one."""
    kind = np.result_type(actual, expected, np.float32)
    non_finite = 0
    with np.errstate(all="ignore"):
        errors = np.asarray(np.subtract(actual, expected, dtype=kind))
        if not np.isfinite(errors.sum()):
            finite = np.isfinite(errors)
            non_finite = int(np.count_nonzero(absolute_errors(actual[~finite], expected[~finite])))
            # Finite values may also have overflowed the sum, as those of an attention mask do.
            actual, expected, errors = (each[finite].astype(np.float64) for each in (actual, expected, errors))
    step = scale or fp16_step(expected)
    # Rounded, so that one step does not come out as 1.0000001.
    largest = round(peak(errors) / step, 4)
    error, signal = rms(errors), rms(expected)
    return Deviation(
        unit="steps" if scale else "ulps",
        step=step,
        max=largest,
        rms=error / step,
        bias=float(errors.mean()) / step if errors.size else 0.0,
        relative=error / signal if signal else float(error > 0),
        cosine=_cosine(actual, rms(actual), expected, signal),
        non_finite=non_finite,
        histogram=by_sign(errors, step, largest),
    )


def _cosine(actual: NDArray[Any], own: float, expected: NDArray[Any], signal: float) -> float:
    """From the distance between the normalised tensors, which stays accurate in float32 when the cosine is near 1."""
    if not own or not signal:
        return float(own == signal)
    return max(1 - (rms(np.asarray(actual * (signal / own) - expected)) / signal) ** 2 / 2, -1.0)
