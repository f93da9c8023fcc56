"""Finds registers and fields by the names that people type."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Field, Register

_OFFSET = re.compile(r"(?:0X)?([0-9A-F]{1,8})")
_SUGGESTIONS = 5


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
        if len(name) > len(field.name) and f"_{field.register}_{field.name}".upper().endswith(name)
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
