"""Element-wise arithmetic as a list of steps, which is carried out when the result is asked for.

Floating-point values are computed in float32. Integers are computed in float64, which is exact up to 2**53.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rkdiff.execute.software import native
from rkdiff.execute.software.cubes import Cube, as_floats, joined, raw, shape_of, with_channels
from rkdiff.execute.software.lookup import LookupTable
from rkdiff.execute.software.mac import PendingSums
from rkdiff.util.halves import narrow

BINARY = {
    "ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply, "DIVIDE": np.divide,
    "MAX": np.maximum, "MIN": np.minimum,
}  # fmt: skip
UNARY = {"ABS": np.abs, "NEGATE": np.negative, "FLOOR": np.floor, "CEIL": np.ceil, "ROUND": np.rint}
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Calculation:
    """Values for each pixel and channel, and the steps that are still to be applied to them."""

    def __init__(
        self, source: Cube | PendingSums, shape: tuple[int, ...] | None = None, integer: bool | None = None
    ) -> None:
        """`shape` may cut the source's pixels into other rows, and drop channels or add some that hold zeros.

        Say `integer` for integers that are held in a floating-point array.
        """
        self.source = source
        pixels = source.pixels if isinstance(source, PendingSums) else source
        self.shape = shape or shape_of(pixels)
        """The result's rows, columns and channels."""
        self.integer = pixels.dtype.kind in "iu" if integer is None else integer
        self.working_type = _FLOAT64 if self.integer else _FLOAT32
        self.steps: list[tuple[str, tuple[Any, ...]]] = []

    def apply(self, operation: str, *operands: Cube | float) -> None:
        """`operation` is a key of BINARY or UNARY, ROUND_AWAY or AS_FINITE. Channels that an operand lacks are 0."""
        self.steps.append((operation, operands))

    def fitted(self, operand: Cube | float) -> Any:
        """An operand in the working type, shaped to broadcast against the result."""
        if not isinstance(operand, np.ndarray):
            return self.working_type.type(operand)
        values = as_floats(operand, self.shape[-1], self.working_type)
        return values if values.ndim == 1 else values.reshape(self.shape)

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
        """A table's input is an integer. Programs that pass on a board round with a table that changes nothing else."""
        if not self.integer:
            self.apply("ROUND")
        self.steps.append(("LOOK_UP", table))
        if self.integer:
            self.apply("ROUND")

    def result(self, dtype: np.dtype[Any] | None = None) -> Cube:
        """A new array, of the working type unless another is named. Values round to the nearest; integers saturate."""
        target = np.empty(self.shape, self.working_type if dtype is None else dtype)
        return (
            target if native.calculate(self.source, self.steps, self.integer, target) else self._in_numpy(target.dtype)
        )

    def store(self, target: Cube) -> None:
        """Put the result into an array by row, column, plane and lane, which may be memory that the source lies in."""
        if not native.calculate(self.source, self.steps, self.integer, target):
            atom = raw(target.shape[-1] * target.itemsize)
            target.view(atom)[..., 0] = self.result(target.dtype).view(atom).reshape(target.shape[:-1])

    def _in_numpy(self, dtype: np.dtype[Any]) -> Cube:
        source, channels = self.source, self.shape[-1]
        if isinstance(source, PendingSums):
            source = source.sums(channels)
        elif not self.steps and source.dtype == dtype:  # A plain copy keeps every bit, even of a NaN.
            return with_channels(joined(source), channels).reshape(self.shape).copy()
        values = self.fitted(source)
        for operation, operands in self.steps:
            if isinstance(operands, LookupTable):
                values = operands.interpolate(values)
            else:
                _apply(operation, [self.fitted(operand) for operand in operands], values)
        return _stored_as(values, dtype)


def _apply(operation: str, operands: list[Any], values: Cube) -> None:
    if operation == "BY_SIGN":
        negative = values < 0
        values *= np.where(negative, *operands[:2])
        values += np.where(negative, *operands[2:])
    elif operation == "ROUND_AWAY":
        values += np.copysign(0.5, values)
        np.trunc(values, out=values)
    elif operation == "AS_FINITE":  # What the bits of fp16's infinities and of the chip's NaN would be as numbers.
        np.nan_to_num(values, copy=False, nan=2.0**16 + 2.0**6, posinf=2.0**16, neginf=-(2.0**16))
    elif operation in UNARY:
        UNARY[operation](values, out=values)
    else:
        BINARY[operation](values, operands[0], out=values)


def _stored_as(values: Cube, dtype: np.dtype[Any]) -> Cube:
    if dtype == np.float16:
        return narrow(values)
    if dtype.kind not in "iu":
        return values.astype(dtype, copy=False)
    if values.dtype == np.float32:
        values = np.nan_to_num(values.astype(np.float64))
    return np.clip(np.rint(values, out=values), np.iinfo(dtype).min, np.iinfo(dtype).max, out=values).astype(dtype)
