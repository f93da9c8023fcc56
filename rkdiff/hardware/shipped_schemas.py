"""The schema that rkdiff ships for each chip."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path

from rkdiff.hardware.chip import DEFAULT_CHIP, Chip, chip_named
from rkdiff.hardware.rules_ng import read_schema
from rkdiff.hardware.schema import Field, Register, Schema
from rkdiff.util import paths


def schema_of(chip: Chip | str = DEFAULT_CHIP) -> Schema:
    """The schema of a chip, given by its record or its name. Each is read once."""
    return _read_shipped(chip if isinstance(chip, str) else chip.name)


@cache
def _read_shipped(name: str) -> Schema:
    return chosen_schema(paths.shipped("schemas") / chip_named(name).schema_file, name)


def chosen_schema(file: Path | None, chip: str) -> Schema:
    """What a user's database says of a chip, or without one, the shipped schema."""
    return for_chip(read_schema(file, chip), chip) if file else schema_of(chip)


def for_chip(schema: Schema, chip: str) -> Schema:
    """Of a schema that serves several chips, the registers and fields that `rk:chips` gives to this one."""

    def applies(part: Register | Field) -> bool:
        return "chips" not in part.notes or chip in part.notes["chips"].split()

    if all(applies(register) and all(map(applies, register.fields)) for register in schema.registers):
        return schema
    registers = (
        replace(register, fields=tuple(filter(applies, register.fields)))
        for register in filter(applies, schema.registers)
    )
    return Schema(registers, schema.enums, schema.name)
