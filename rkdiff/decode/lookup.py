"""Finds registers and fields by the names that people type."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import NamedTuple

from rkdiff.decode.state import State
from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Field, Register

_OFFSET = re.compile(r"(?:0X|(?:\w+_)?UNKNOWN_)?([0-9A-F]{1,8})(?:\.VALUE)?")
"""An offset, or the name that a register has until the schema describes it."""
_BIT_RANGE = re.compile(r"(.+?)\[ *(\d{1,3})(?: *(?::|-|\.\.) *(\d{1,3}))? *\]")
_REGISTER_BITS = 32
_SUGGESTIONS = 5


class RegisterBits(NamedTuple):
    """A field, or any other run of bits in a register. The schema need not know the register."""

    label: str
    register: str | int
    """Its name, or its offset."""
    low: int
    high: int

    def values_in(self, state: State) -> list[int | None]:
        """The stored bits for each task, or None where the register has no value or its block does not run."""
        for register in state.registers:
            if self.register in (register.name, register.offset):
                values = state.field(Field(register.name, self.label, self.low, self.high)).tolist()
                counts = state.in_effect(register.name).tolist()
                return [value if counted else None for value, counted in zip(values, counts, strict=True)]
        return [None] * len(state)


def bits_named(registers: Iterable[Register], typed: str) -> list[RegisterBits]:
    """What `fields_named` finds, and also raw bits: `0x1098`, `0x1098[15:0]` or `CNA_CBUF_CON0[3]`."""
    registers, ranged = tuple(registers), _BIT_RANGE.fullmatch(typed.strip())
    name = ranged[1].strip() if ranged else typed.strip()
    known = find_registers(registers, name)
    offset = int(name, 16) if re.fullmatch(r"0x[0-9a-f]{1,8}|\d[0-9a-f]{3}", name, re.IGNORECASE) else None
    if offset is not None and not known and offset % 4:
        raise RkdiffError(f"{typed}: a register's offset is a multiple of 4")
    if ranged:
        low, high = sorted((int(ranged[2]), int(ranged[3] or ranged[2])))
        if high >= _REGISTER_BITS:
            raise RkdiffError(f"{typed}: a register has bits 0 to {_REGISTER_BITS - 1}")
        if offset is not None:
            return [RegisterBits(f"{offset:#06x}[{high}:{low}]", offset, low, high)]
        if not known:
            raise unknown_name(registers, name)
        return [RegisterBits(f"{each.name}[{high}:{low}]", each.name, low, high) for each in known]
    whole = [] if offset is None else [RegisterBits(f"{offset:#06x}", offset, 0, _REGISTER_BITS - 1)]
    fields = (
        [field for each in known for field in each.fields if not field.reserved]
        if whole
        else fields_named(registers, name)
    )
    return whole + [RegisterBits(field.full_name, field.register, field.low, field.high) for field in fields]


def find_registers(registers: Iterable[Register], typed: str) -> list[Register]:
    """By full name, with or without `REG_`, by the name within the block, or by offset in hex."""
    name = _normal(typed)
    offset = int(digits[1], 16) if (digits := _OFFSET.fullmatch(name)) else None
    return [
        register
        for register in registers
        if name in (register.name.upper(), register.name.upper().removeprefix(f"{register.block.upper()}_"))
        or register.offset == offset
    ]


def find_fields(registers: Iterable[Register], typed: str) -> list[Field]:
    """As `REGISTER.FIELD`, as Mesa's macro `REGISTER_FIELD`, or by any ending of those that holds the field's name."""
    name = f"_{_normal(typed).replace('.', '_')}"
    return [
        field
        for register in registers
        for field in register.fields
        if any(
            len(name) > len(known.partition(".")[2]) and f"_{known.replace('.', '_')}".upper().endswith(name)
            for known in field.names
        )
    ]


def fields_named(registers: Iterable[Register], typed: str) -> list[Field]:
    """The fields of that name, or else those of the register of that name."""
    registers = tuple(registers)
    whole = (field for register in find_registers(registers, typed) for field in register.fields if not field.reserved)
    if found := find_fields(registers, typed) or list(whole):
        return found
    raise unknown_name(registers, typed)


def unknown_name(registers: Iterable[Register], typed: str) -> RkdiffError:
    name = _normal(typed)[:200]
    spellings: dict[str, str] = {}
    for register in registers:
        spellings[register.name.upper()] = register.name
        for field in register.fields:
            if not field.reserved:
                spellings.setdefault(field.name.upper(), field.full_name)
                spellings[field.full_name.upper()] = field.full_name
    containing = sorted((spelling for spelling in spellings if len(name) > 2 and name in spelling), key=len)
    close = difflib.get_close_matches(name, spellings, _SUGGESTIONS, 0.7)
    near = list(dict.fromkeys(spellings[spelling] for spelling in (*containing, *close)))[:_SUGGESTIONS]
    return RkdiffError(
        f"no field or register is named {typed!r}" + (f"; the nearest are {', '.join(near)}" if near else "")
    )


def _normal(typed: str) -> str:
    return typed.strip().upper().removeprefix("REG_")
