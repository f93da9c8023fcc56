"""Register values in words: by field, and in the community's EMIT form."""

from __future__ import annotations

from typing import NamedTuple

from rkdiff.decode.family import Command
from rkdiff.hardware.schema import Field, Register
from rkdiff.hardware.words import START_TARGET

UNDESCRIBED = "UNDESCRIBED"
_LARGEST_DECIMAL = 1 << 24
"""Larger values are bit patterns far more often than counts."""


class Part(NamedTuple):
    """A field's share of a register's value."""

    name: str
    stored: int
    text: str


def value_text(field: Field, stored: int, buffer: str | None = None) -> str:
    """The stored value, with what it stands for in brackets where that is something else."""
    if buffer is not None and (field.is_address or field.width > 16):
        return f"{buffer}+{stored << (field.shift or field.low):#x}"
    quantity = field.quantity(stored)
    if field.is_address:
        return f"{quantity:#x}"
    number = f"{stored:#x}" if stored >= _LARGEST_DECIMAL else str(stored)
    if stored in field.enum:
        return f"{number}({field.enum[stored]})"
    return number if quantity == stored else f"{number}({quantity})"


def parts_of(register: Register, value: int, buffer: str | None = None, zeros: bool = False) -> list[Part]:
    """The fields that are set, then any bits that no field covers. With `zeros`, all but empty reserved ones."""
    parts = []
    for field in register.fields:
        stored = (value >> field.low) & field.limit
        if stored or ((zeros or (buffer is not None and field.width > 16)) and not field.reserved):
            parts.append(Part(field.name, stored, value_text(field, stored, buffer)))
    if stray := value & ~register.described_mask:
        parts.append(Part(UNDESCRIBED, stray, f"{stray:#x}"))
    return parts


def emit_statement(command: Command, plain_target: int | None) -> str:
    """As Mesa writes it. A word that this form cannot say is given whole; `plain_target` is the one it implies."""
    register, value = command.register, command.value
    implied = START_TARGET if register and register.name == "PC_OPERATION_ENABLE" else plain_target
    odd_target = implied is not None and not command.raw.startswith(f"{implied:04x}")
    if register is None or odd_target or register.notes.get("unknown"):
        return f"EMIT_RAW(0x{command.raw});" + (f" /* {command.remark} */" if command.remark else "")
    if not value or register.fields[0].width >= 32:
        terms = [f"0x{value:08x}"]
    else:
        terms = [
            part.text if part.name == UNDESCRIBED else f"{register.name}_{part.name}({part.stored})"
            for part in sorted(parts_of(register, value), key=lambda part: -_low(register, part.name))
        ]
    return f"EMIT(REG_{register.name}, {' | '.join(terms)});"


def _low(register: Register, name: str) -> int:
    return -1 if name == UNDESCRIBED else register.field(name).low
