"""The size of an error, and how much of it rounding explains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

STEPS_ALLOWED = 1.25
"""For an integer result: one step, and room for the error of dequantising in float32."""
FP16_LIMIT = float(np.finfo(np.float16).max)
# For an fp16 result: two units in its last place, and a share of the tensor's rms for sums that cancel.
_OF_VALUE, _OF_RMS = 2.0**-9, 2.0**-8
_FP16_FRACTION_BITS = 10
_FP16_LEAST_EXPONENT = -14


@dataclass(frozen=True)
class Allowance:
    """The error that rounding explains, in real numbers. Each bound is one number or an array that broadcasts."""

    step: float
    """The size of the unit in which messages count errors."""
    unit: str
    largest: NDArray[Any] | float
    """The bound on the error of any one value."""
    typical: NDArray[Any] | float = math.inf
    """The bound on the rms error of the tensor and of each slice of it."""


def result_allowance(expected: NDArray[Any], scale: float | None, slack: float = 1) -> Allowance:
    """For a result that was rounded once: to steps of `scale`, or without one to fp16. `slack` multiplies it."""
    if scale:
        return Allowance(scale, "steps", scale * STEPS_ALLOWED * slack)
    size: NDArray[np.float32] = np.abs(expected, dtype=np.float32)
    if not np.isfinite(size.max(initial=0)):
        size = np.nan_to_num(size, nan=0, posinf=0)
    step = fp16_step(size)
    floor = max(rms(size) * _OF_RMS * slack, float(np.finfo(np.float16).smallest_subnormal))
    size *= np.float32(_OF_VALUE * slack)
    size += np.float32(floor)
    return Allowance(step, "ulps", size)


def absolute_errors(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float32]:
    """The error is infinite where only one side is NaN or infinite, and 0 where both are in the same way."""
    with np.errstate(all="ignore"):
        errors: NDArray[np.float32] = np.asarray(np.subtract(actual, expected, dtype=np.float32))
    np.abs(errors, out=errors)
    if not np.isfinite(errors.max(initial=0)):
        alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        errors = np.where(alike, np.float32(0), np.where(np.isnan(errors), np.float32(np.inf), errors))
    return errors


def rms(values: NDArray[Any]) -> float:
    if not values.size:
        return 0.0
    flat = values.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(np.dot(flat, flat)) if flat.dtype == np.float32 else math.nan
        # float32 is several times faster, but its squares overflow and underflow sooner.
        if not 1e-25 < total < math.inf:
            total = float(np.square(flat, dtype=np.float64).sum())
    return math.sqrt(total / flat.size)


def peak(values: NDArray[Any]) -> float:
    """The largest finite magnitude."""
    most = max(abs(float(values.min(initial=0))), float(values.max(initial=0)))
    return most if math.isfinite(most) else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def fp16_step(values: NDArray[Any]) -> float:
    """The spacing of fp16 at the largest of the values."""
    most = peak(values)
    exponent = max(math.frexp(most)[1] - 1, _FP16_LEAST_EXPONENT) if most else _FP16_LEAST_EXPONENT
    return math.ldexp(1, exponent - _FP16_FRACTION_BITS)


def past_fp16(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks the finite values that become infinite when they are rounded to fp16."""
    return np.asarray(np.isfinite(values) & (np.abs(values) >= FP16_LIMIT + fp16_step(np.array(FP16_LIMIT)) / 2))
