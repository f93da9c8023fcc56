"""The functions that the DPU looks up in tables, with the ranges over which the vendor's compiler samples them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.workload.evaluate import erf, sigmoid

Curve = Callable[[NDArray[Any]], NDArray[Any]]

SEGMENTS = 512
"""Of each of the two tables, which lie end to end."""
SEGMENT_BITS = 5
"""A segment is 2^5 units of the table's input wide."""
HALF_RANGE = SEGMENTS << SEGMENT_BITS
FULL_SCALE = 2**15 - 1


@dataclass(frozen=True, eq=False)
class TableFunction:
    name: str
    """The vendor's name for the op."""
    curve: Curve
    reach: float
    """The tables cover this much to each side of the centre."""
    bounded: bool
    """Its values lie within -1 and 1. Any other function rises with a slope of one beyond the tables."""
    centre: float = 0
    tail: float = 0
    """Where set, a task without a convolution follows a straight line from the first entry to one unit at this x."""
    settles: bool = False
    """The first entry, which also stands for all that lies below the tables, is -1 unit instead of f(x)."""

    @property
    def input_factor(self) -> float:
        """Units of the table's input for one unit of x."""
        return HALF_RANGE / self.reach

    @cached_property
    def output_factor(self) -> float:
        """Units of an entry for one unit of the result."""
        return FULL_SCALE / self._peak

    @property
    def slope_above(self) -> float:
        """In entries' units for each unit of the table's input, like `slope_below`."""
        return 0 if self.bounded else (FULL_SCALE + 1) / self._peak / self.input_factor

    @property
    def slope_below(self) -> float:
        first = float(self._samples[0]) * (FULL_SCALE + 1) / self._peak
        return (first - 1) / ((self.centre - self.reach - self.tail) * self.input_factor) if self.tail else 0

    @cached_property
    def _samples(self) -> NDArray[np.float32]:
        """Each x is its table's start plus so many segments, in float32, which decides how a few entries round."""
        along = np.arange(SEGMENTS + 1, dtype=np.float32) * np.float32(self.reach / SEGMENTS)
        places = np.concatenate([np.float32(self.centre - self.reach) + along[:-1], np.float32(self.centre) + along])
        return np.asarray(self.curve(places.astype(np.float64)), np.float32)

    @cached_property
    def _peak(self) -> float:
        return 1 if self.bounded else max(float(np.abs(self._samples).max()), 1)

    @cached_property
    def entries(self) -> NDArray[np.int32]:
        """A row for the lower table and one for the upper. Both hold the centre."""
        rounded = np.rint(self._samples / np.float32(self._peak / FULL_SCALE)).astype(np.int32)
        if self.settles:
            rounded[0] = -1
        return np.stack([rounded[: SEGMENTS + 1], rounded[SEGMENTS:]])


def _softplus(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.logaddexp(x, 0))


def _tanh(x: NDArray[Any]) -> NDArray[Any]:
    """From e^2x - 1, with every step rounded to float32 as in a C library's `tanhf`."""
    down, up = (np.expm1(sign * 2 * np.abs(x)).astype(np.float32) for sign in (-1, 1))
    return np.asarray(np.sign(x) * np.where(np.abs(x) < 1, -down / (down + 2), 1 - 2 / (up + 2)))


SIGMOID = TableFunction("Sigmoid", sigmoid, 6.31, True, tail=-math.log(FULL_SCALE))
TANH = TableFunction("Tanh", _tanh, 3.02, True)
SWISH = TableFunction("exSwish", lambda x: x * sigmoid(x), 5.8, False)
GELU = TableFunction("exGelu", lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, 2 * math.sqrt(2), False, settles=True)
HARD_SWISH = TableFunction("HardSwish", lambda x: x * np.clip(x * 0.1666667 + 0.5, 0, 1), 3, False)
SOFTPLUS = TableFunction("Softplus", _softplus, 8, False)
MISH = TableFunction("exMish", lambda x: x * np.tanh(_softplus(x)), 5, False, centre=-1)
ERF = TableFunction("Erf", erf, 3, True)
ROOT_OF_EXP = TableFunction("exRootOfExp", lambda x: np.exp(x / 2), 16, True, centre=-16)
"""For a softmax, whose largest input has been taken off. Squared, it resolves tails far below one unit of an entry."""


@cache
def hard_sigmoid(alpha: float, beta: float) -> TableFunction:
    reach = max(abs(beta), abs(1 - beta)) / abs(alpha)
    return TableFunction("HardSigmoid", lambda x: np.clip(alpha * x + beta, 0, 1), reach, True)


@cache
def elu(alpha: float) -> TableFunction:
    return TableFunction("Elu", lambda x: np.where(x > 0, x, alpha * np.expm1(x)), 5, False, centre=-5)
