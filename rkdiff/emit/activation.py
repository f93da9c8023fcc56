"""What the DPU can do to each result before it writes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.tables import TableFunction
from rkdiff.workload.model import Constant

_SLOPE_BITS = 15


class Joining(NamedTuple):
    """How a convolution's task joins its sums with a second feature map."""

    operator: str = "Add"
    """Or "Mul"."""
    activates_first: bool = False
    """The activation comes before the operator. After it, there can only be a ReLU."""


ADDITION = Joining()


@dataclass(frozen=True, eq=False)
class Activation:
    """Exactly one of `bounds`, `slopes` and `table` is set."""

    type: str
    """The vendor's name for the op."""
    name: str = ""
    """That of the node that it came from."""
    bounds: tuple[float, float] | None = None
    slopes: Constant | None = None
    """Negative values are multiplied by one number, or by one for each channel."""
    table: TableFunction | None = None

    @property
    def is_relu(self) -> bool:
        return self.bounds == (0, math.inf)

    @property
    def slope_shift(self) -> int:
        """The fraction bits of the slopes as 16-bit integers."""
        assert self.slopes
        return _SLOPE_BITS - max(math.frexp(float(np.abs(self.slopes.values()).max()))[1], 1)

    def stored_slopes(self, integer: bool) -> NDArray[Any]:
        assert self.slopes
        slopes = self.slopes.values().reshape(-1)
        if integer:
            steps = (np.trunc if self.slope_buffer else np.rint)(slopes * 2.0**self.slope_shift)
            return np.asarray(np.clip(steps, -(2**15), 2**15 - 1), "<i2")
        return slopes.astype("<f2")

    @property
    def slope_buffer(self) -> str:
        """Where the slopes lie, if there is one for each channel."""
        return self.slopes.name if self.slopes and math.prod(self.slopes.shape) > 1 else ""

    def apply(self, values: NDArray[Any]) -> NDArray[Any]:
        """To real NCHW values."""
        if self.table:
            return self.table.curve(values)
        if self.slopes:
            return np.where(values < 0, values * self.slopes.values().reshape(-1, 1, 1), values)
        assert self.bounds
        return np.asarray(np.clip(values, *self.bounds))
