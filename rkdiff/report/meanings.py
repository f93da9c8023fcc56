"""What fields, registers and words mean, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rkdiff.decode.family import Command
from rkdiff.decode.listing import UNDESCRIBED, parts_of
from rkdiff.hardware.schema import Field, Register
from rkdiff.report.console import console
from rkdiff.report.prose import print_paragraph

_NO_MEANING = "The schema gives no meaning."


def _bits(field: Field) -> str:
    return f"bit {field.low}" if field.width == 1 else f"bits {field.high}:{field.low}"


def _facts(field: Field) -> list[str]:
    values = ", ".join(f"{value} {name}" for value, name in sorted(field.enum.items()))
    facts = (
        (field.is_address, "An address."),
        (field.minus_one, f"Stored minus one, so it stands for 1 to {field.quantity(field.limit):,}."),
        (field.shift, f"Stored shifted right by {field.shift} bits."),
        (field.signed, "Signed."),
        (values, f"Values: {values}."),
        (field.notes.get("runtime") == "yes", "The vendor's runtime may set it before it submits."),
        (field.notes.get("arithmetic") == "no", "It has no part in the arithmetic, so a software run cannot test it."),
    )
    return [text for holds, text in facts if holds]


def print_field(register: Register, field: Field) -> None:
    out = console()
    place = f"{_bits(field)} of register {register.offset:#06x}, at most {field.limit:,}"
    print_paragraph(out, place, f"{field.full_name}:", "bold")
    print_paragraph(out, " ".join([field.doc or _NO_MEANING, *_facts(field)]), " ")
    if register.doc:
        print_paragraph(out, register.doc, "  Its register:")


def print_register(register: Register) -> None:
    out = console()
    print_paragraph(out, f"at {register.offset:#06x}. {register.doc}", f"{register.name}:", "bold")
    for field in register.fields:
        if field.doc or not field.reserved:
            print_paragraph(out, " ".join([field.doc, *_facts(field)]), f"  {field.name} ({_bits(field)})", "cyan")


def print_block(registers: Sequence[Register]) -> None:
    out = console()
    for register in registers:
        print_paragraph(out, register.doc, f"{register.offset:#06x} {register.name}", "cyan")


def print_command(command: Command) -> None:
    out, register = console(), command.register
    if register is None:
        print_paragraph(out, f"{command.remark}; it writes no register.", f"{command.raw}:", "bold")
        return
    meaning = "The schema lacks this register." if register.notes.get("unknown") else register.doc
    what = f"writes {command.value:#x} to {register.name} at {register.offset:#06x}. {meaning}"
    print_paragraph(out, what, f"{command.raw}:", "bold")
    for part in parts_of(register, command.value, zeros=True):
        doc = "No field covers these bits." if part.name == UNDESCRIBED else register.field(part.name).doc
        print_paragraph(out, doc, f"  {part.name}={part.text}", "cyan")


def field_json(field: Field) -> dict[str, Any]:
    return {
        "field": field.full_name, "low": field.low, "high": field.high, "meaning": field.doc,
        "address": field.is_address, "minus_one": field.minus_one, "signed": field.signed, "shift": field.shift,
        "enum": {name: value for value, name in field.enum.items()}, "notes": dict(field.notes),
    }  # fmt: skip


def register_json(register: Register) -> dict[str, Any]:
    fields = [field_json(field) for field in register.fields]
    return {"register": register.name, "offset": register.offset, "meaning": register.doc, "fields": fields}


def command_json(command: Command) -> dict[str, Any]:
    register = command.register
    entry: dict[str, Any] = {"word": command.raw, "value": command.value}
    if register is None:
        return {**entry, "register": None, "meaning": command.remark, "fields": []}
    fields = [{**field_json(field), "value": field.extract(command.value)} for field in register.fields]
    undescribed = command.value & ~register.described_mask
    return {**entry, **register_json(register), "fields": fields, "undescribed": undescribed}
