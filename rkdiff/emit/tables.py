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

    @property
    def input_factor(self) -> float:
        """Units of the table's input for one unit of x."""
        return HALF_RANGE / self.reach

    @cached_property
    def output_factor(self) -> float:
        """Units of an entry for one unit of the result."""
        return FULL_SCALE if self.bounded else FULL_SCALE / float(np.abs(self._samples).max())

    @property
    def slope_above(self) -> float:
        """In entries' units for each unit of the table's input, like `slope_below`."""
        return 0 if self.bounded else self.output_factor / self.input_factor

    @property
    def slope_below(self) -> float:
        first = float(self._samples[0]) * self.output_factor
        return (first - 1) / ((self.centre - self.reach - self.tail) * self.input_factor) if self.tail else 0

    @cached_property
    def _samples(self) -> NDArray[np.float64]:
        return np.asarray(self.curve(self.centre + np.linspace(-self.reach, self.reach, 2 * SEGMENTS + 1)), np.float64)

    @cached_property
    def entries(self) -> NDArray[np.int32]:
        """A row for the lower table and one for the upper. Both hold the centre."""
        rounded = np.rint(self._samples * self.output_factor).astype(np.int32)
        return np.stack([rounded[: SEGMENTS + 1], rounded[SEGMENTS:]])


def _softplus(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.logaddexp(x, 0))


SIGMOID = TableFunction("Sigmoid", sigmoid, 6.31, True, tail=-math.log(FULL_SCALE))
TANH = TableFunction("Tanh", np.tanh, 3.02, True)
SWISH = TableFunction("exSwish", lambda x: x * sigmoid(x), 5.8, False)
GELU = TableFunction("exGelu", lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, 2 * math.sqrt(2), False)
HARD_SWISH = TableFunction("HardSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1), 3, False)
SOFTPLUS = TableFunction("Softplus", _softplus, 8, False)
MISH = TableFunction("exMish", lambda x: x * np.tanh(_softplus(x)), 8, False)
ERF = TableFunction("Erf", erf, 3, True)
ROOT_OF_EXP = TableFunction("exRootOfExp", lambda x: np.exp(x / 2), 16, True, centre=-16)
"""For a softmax, whose largest input has been taken off. Squared, it resolves tails far below one unit of an entry."""


@cache
def hard_sigmoid(alpha: float, beta: float) -> TableFunction:
    reach = max(abs(beta), abs(1 - beta)) / abs(alpha)
    return TableFunction("HardSigmoid", lambda x: np.clip(alpha * x + beta, 0, 1), reach, True)


@cache
def elu(alpha: float) -> TableFunction:
    return TableFunction("Elu", lambda x: np.where(x > 0, x, alpha * np.expm1(x)), 8, False)
