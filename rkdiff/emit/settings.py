"""Register values, each kept with the reason for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of

Why = str | Callable[[], str]
"""A reason that holds numbers is a function, so that only those who ask pay for its wording."""


def text_of(why: Why) -> str:
    return why if isinstance(why, str) else why()


@cache
def field_named(register: str, name: str) -> Field:
    return schema_of().register(register).field(name)


def largest(register: str, name: str) -> int:
    """The largest quantity that a field can state."""
    field = field_named(register, name)
    return field.limit + field.minus_one


class Settings:
    """All registers of a task but its addresses. What is not set is zero."""

    def __init__(self, base: Settings | None = None) -> None:
        self.values: dict[str, int] = dict(base.values) if base else {}
        self.reasons: dict[Field, Why] = dict(base.reasons) if base else {}

    def set(self, register: str, why: Why, **quantities: int | str) -> None:
        """Give fields a count, a flag or the name of an enum value. One that does not fit is an error."""
        fields, mask, bits = _packed(register, **quantities)
        self.values[register] = self.values.get(register, 0) & ~mask | bits
        for field in fields:
            self.reasons[field] = why


@lru_cache(maxsize=4096)
def _packed(register: str, /, **quantities: int | str) -> tuple[tuple[Field, ...], int, int]:
    """The fields, their mask and their bits. Most settings are the same in every task of every shape."""
    fields, bits = tuple(field_named(register, name) for name in quantities), 0
    for field, quantity in zip(fields, quantities.values(), strict=True):
        bits |= field.pack(field.value_of(quantity) if isinstance(quantity, str) else quantity - field.minus_one)
    return fields, sum(field.mask for field in fields), bits


class Address(NamedTuple):
    register: str
    buffer: str
    offset: int
    why: Why


class Step(NamedTuple):
    """A task before it has words and a place in the chain."""

    op: int
    blocks: tuple[str, ...]
    """Those that it starts."""
    settings: Settings
    """Shared by all tiles of one size."""
    addresses: tuple[Address, ...]
    packed: bool = False
    """It reads packed pixels."""
