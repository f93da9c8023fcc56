"""Element-wise arithmetic as a list of steps, which is carried out when the result is asked for.

Floating-point values are computed in float32. Integers are computed in float64, which is exact up to 2**53.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software import native
from rkdiff.execute.software.lookup import LookupTable
from rkdiff.util.halves import narrow, widen

Values = NDArray[Any]

BINARY = {
    "ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply, "DIVIDE": np.divide,
    "MAX": np.maximum, "MIN": np.minimum,
}  # fmt: skip
UNARY = {"ABS": np.abs, "NEGATE": np.negative, "FLOOR": np.floor, "CEIL": np.ceil, "ROUND": np.rint}


class Step(NamedTuple):
    operation: str
    """A key of BINARY or UNARY, or ROUND_AWAY, BY_SIGN or LOOK_UP."""
    operands: tuple[Any, ...] = ()
    """Numbers, or arrays of the working type that broadcast against the values."""


class Calculation:
    """Values by row, column and channel, and the steps that are still to be applied to them."""

    def __init__(self, source: Values, integer: bool | None = None) -> None:
        """Say `integer` for integers that are held in a floating-point array."""
        self.source = source
        self.integer = source.dtype.kind in "iu" if integer is None else integer
        self.working_type = np.dtype(np.float64 if self.integer else np.float32)
        self.steps: list[Step] = []

    def apply(self, operation: str, *operands: Any) -> None:
        self.steps.append(Step(operation, operands))

    def shift_right(self, shift: int, ties_away: bool = False) -> None:
        """Divide integers by a power of two, rounding to the nearest."""
        if shift:
            self.apply("MULTIPLY", 2.0**-shift)
            self.apply("ROUND_AWAY" if ties_away else "ROUND")

    def convert(self, scale: Any, offset: Any, shift: Any, *, offset_first: bool, ties_away: bool) -> None:
        """What each of the chip's converters does to integers."""
        if offset_first:
            self.apply("ADD", offset)
        self.apply("MULTIPLY", scale * 0.5**shift)
        self.apply("ROUND_AWAY" if ties_away else "ROUND")
        if not offset_first:
            self.apply("ADD", offset)

    def multiply_by_sign(
        self, negative: Any, positive: Any, negative_addend: Any = 0, positive_addend: Any = 0
    ) -> None:
        """Multiply and then add, with one pair of operands for negative values and another for the rest."""
        self.apply("BY_SIGN", negative, positive, negative_addend, positive_addend)

    def look_up(self, table: LookupTable) -> None:
        self.apply("LOOK_UP", table)
        if self.integer:
            self.apply("ROUND")

    def result(self, dtype: np.dtype[Any] | None = None) -> Values:
        """A new array, of the working type unless another is named. Values round to the nearest; integers saturate."""
        dtype = self.working_type if dtype is None else dtype
        loops = native.loops()
        if loops and (result := loops.calculate(self.source, self.steps, self.working_type, dtype)) is not None:
            return result
        values = _as_floats(self.source, self.working_type)
        for step in self.steps:
            values = _applied(step, values)
        return _stored_as(values, dtype)


def _as_floats(values: Values, dtype: np.dtype[Any]) -> Values:
    if values.dtype == np.float16 and dtype == np.float32:
        return widen(values)
    return values.astype(dtype, order="C")


def _applied(step: Step, values: Values) -> Values:
    operation, operands = step
    if operation == "LOOK_UP":
        table: LookupTable = operands[0]
        return table.interpolate(values)
    operands = tuple(np.asarray(operand, values.dtype) for operand in operands)
    if operation == "BY_SIGN":
        negative = values < 0
        values *= np.where(negative, *operands[:2])
        values += np.where(negative, *operands[2:])
    elif operation == "ROUND_AWAY":
        values += np.copysign(0.5, values)
        np.trunc(values, out=values)
    elif operation in UNARY:
        UNARY[operation](values, out=values)
    else:
        BINARY[operation](values, operands[0], out=values)
    return values


def _stored_as(values: Values, dtype: np.dtype[Any]) -> Values:
    if dtype == np.float16:
        return narrow(values)
    if dtype.kind not in "iu":
        return values.astype(dtype, copy=False)
    if values.dtype == np.float32:
        values = np.rint(np.nan_to_num(values.astype(np.float64)))
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max, out=values).astype(dtype)
