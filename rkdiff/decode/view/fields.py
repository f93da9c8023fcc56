"""The operations on fields that the formulas of `TaskView` are written in."""

# mypy: disable-error-code="no-any-return"
from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view.implied import implied_fields, own_name
from rkdiff.hardware.chip import RK3588, Chip
from rkdiff.hardware.dtype import BY_PRECISION, INT32, DType
from rkdiff.hardware.schema import Field, Schema
from rkdiff.hardware.shipped_schemas import schema_of

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]

N = TypeVar("N", bound=Any)
"""A number: `int` for one task, `Numbers` for many."""
B = TypeVar("B", bound=Any)
"""A truth value: `bool` for one task, `Mask` for many. Formulas combine them with `&` and `|`, never with `~`."""


class FieldReader(ABC, Generic[N, B]):
    """Reads fields by their full names, such as `CNA_DATA_SIZE0.DATAIN_WIDTH`.

    Every name of the RK3588's can be read on every chip, as `implied` describes.
    """

    chip: Chip
    schema: Schema

    @abstractmethod
    def __getitem__(self, name: str) -> N:
        """What a field stands for, with its sign, shift and minus one undone."""

    @abstractmethod
    def runs(self, block: str) -> B:
        """Whether the task starts a block."""

    @abstractmethod
    def where(self, condition: B, then: N | int, otherwise: N | int) -> N: ...

    @abstractmethod
    def by_type(self, precision: str, measure: Callable[[DType], int]) -> N:
        """A property of the number type that a precision field selects."""

    def has(self, name: str) -> bool:
        """Whether the chip has a field, in whichever register."""
        return self.schema.has_field(name)

    def field(self, name: str) -> Field:
        """The chip's field, or the RK3588's where the chip has none."""
        return self.schema.by_any_name.get(name) or schema_of(RK3588).field(name)

    def own_name(self, name: str) -> str:
        return own_name(self.schema, name)

    def absent(self, name: str) -> Any:
        """What a field that the chip lacks stands for. It may be one number for all tasks."""
        if implied := implied_fields(self.schema).get(name):
            return implied.formula(self) if implied.formula else self[implied.source]
        field = self.field(name)
        return field.quantity(field.extract(schema_of(RK3588).register(field.register).reset))

    def type_of_code(self, precision: str, code: int) -> DType:
        """A code without a name is measured as a 32-bit type."""
        return BY_PRECISION.get(self.field(precision).enum.get(code, ""), INT32)

    def on(self, name: str) -> B:
        return self[name] != 0

    def off(self, name: str) -> B:
        return self[name] == 0

    def holds(self, name: str, label: str, *others: str) -> B:
        """Whether a field has one of these values of its enum."""
        field, value = self.field(name), self[name]
        result = value == field.value_of(label)
        for other in others:
            result = result | (value == field.value_of(other))
        return result

    def least(self, first: N, second: N | int) -> N:
        return self.where(first < second, first, second)

    def most(self, first: N, second: N | int) -> N:
        return self.where(first > second, first, second)

    def bits(self, precision: str) -> N:
        """The size of an element of the type that a precision field selects."""
        return self.by_type(precision, lambda dtype: dtype.bits)

    def planes(self, channels: N, bits: N | int) -> N:
        """The planes that hold this many channels of this size."""
        return -(-channels * bits // (8 * self.chip.atom_bytes * self.pixel_atoms(bits)))

    def pixel_atoms(self, bits: N | int) -> N | int:
        """The atoms that a pixel takes in one plane. Only wide types on a chip with small atoms take two."""
        return -(-bits * self.chip.least_atom_channels // (8 * self.chip.atom_bytes))
