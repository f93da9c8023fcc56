"""Turns the names that a user types into the bits that are asked about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rkdiff.decode.lookup import bits_named
from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Register, Schema, unknown_register
from rkdiff.infer.bits import REGISTER_BITS, BitRange, known_fields
from rkdiff.infer.inference import Question

_WHOLE = BitRange(0, REGISTER_BITS - 1).mask
Asked = dict[int, int]
"""The bits that are asked about, by their register's offset."""


def bits_asked(schema: Schema, typed: Sequence[str]) -> Asked:
    """It needs no samples, so that a misspelt name is refused before anything is built."""
    asked: Asked = {}
    for name in typed:
        for found in bits_named(schema.registers, name):
            offset = found.register if isinstance(found.register, int) else schema.register(found.register).offset
            asked[offset] = asked.get(offset, 0) | BitRange(found.low, found.high).mask
    return asked


def questions_about(asked: Asked, written: Sequence[Register]) -> list[Question]:
    """With nothing asked, all bits that the schema has no field for."""
    if not asked:
        unknown = ((register, _WHOLE & ~sum(field.mask for field in known_fields(register))) for register in written)
        return [Question(register, mask) for register, mask in unknown if mask]
    if absent := sorted(set(asked) - {register.offset for register in written}):
        raise RkdiffError(f"no convolution task of the samples sets the register at {absent[0]:#06x}")
    return [Question(register, asked[register.offset]) for register in written if register.offset in asked]


def without_fields(schema: Schema) -> Schema:
    """A schema that keeps the names of registers, but knows no field apart from those that close a task."""
    blank = (
        register
        if register.block == "PC"
        else replace(
            register, fields=unknown_register(register.block, register.offset).fields, notes={"unknown": "yes"}
        )
        for register in schema.registers
    )
    return Schema(blank, schema.enums, schema.name)
