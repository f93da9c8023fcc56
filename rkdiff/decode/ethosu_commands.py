"""Ethos-U's commands: a 16-bit code and a 16-bit parameter, then for some codes a 32-bit payload."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.schema import Field, Register, Schema, unknown_register
from rkdiff.hardware.shipped_schemas import for_chip, schema_of

WORD_BYTES = 4
BLOCK = "NPU"
_HEADER = np.dtype([("code", "<u2"), ("parameter", "<u2")])
_HAS_PAYLOAD = 0x4000
_PARAMETER_BITS, _PAYLOAD_BITS = 16, 32
_MESA_BLOCKS = {"CMD0": 0, "CMD1": _HAS_PAYLOAD}


@dataclass(frozen=True, eq=False)
class Commands:
    """A column for each part of the commands of one stream."""

    positions: NDArray[np.int64]
    """In bytes."""
    ends: NDArray[np.int64]
    """The last lies past the stream if that stops before a payload."""
    codes: NDArray[np.int64]
    values: NDArray[np.uint64]
    """The parameter; where there is a payload, the payload with the parameter above it."""


def split_commands(stream: bytes) -> Commands:
    count = len(stream) // WORD_BYTES
    headers = np.frombuffer(stream, _HEADER, count)
    words = np.append(np.frombuffer(stream, "<u4", count), np.uint32(0)).astype(np.uint64)
    flagged = (headers["code"] & _HAS_PAYLOAD) != 0
    # A word without the flag ends a command, be it a header or a payload. After it, headers and payloads alternate.
    index = np.arange(count)
    run_starts = np.maximum.accumulate(np.where(np.append(True, ~flagged)[:count], index, 0))
    firsts = index[(index - run_starts) % 2 == 0]
    long, parameters = flagged[firsts], headers["parameter"][firsts].astype(np.uint64)
    values = np.where(long, parameters << np.uint64(_PAYLOAD_BITS) | words[firsts + 1], parameters)
    codes = headers["code"][firsts].astype(np.int64)
    return Commands(firsts * WORD_BYTES, (firsts + 1 + long) * WORD_BYTES, codes, values)


def register_of(schema: Schema, code: int) -> Register:
    bits = _PARAMETER_BITS + (_PAYLOAD_BITS if code & _HAS_PAYLOAD else 0)
    return schema.at(code) or unknown_register(BLOCK, code, bits)


def starts_operation(register: Register) -> bool:
    return register.notes.get("action", "control") != "control"


def fitted(schema: Schema, chip: str) -> Schema:
    """A schema for this chip with commands at their codes, from ours or from Mesa's."""
    if not any(register.block in _MESA_BLOCKS for register in schema.registers):
        return for_chip(schema, chip)
    return Schema((_from_mesa(register, schema_of(chip)) for register in schema.registers), schema.enums, schema.name)


def _from_mesa(register: Register, shipped: Schema) -> Register:
    """Mesa numbers the two lengths of command apart, and describes only the parameter of the long ones."""
    name = register.name.removeprefix(f"{register.block}_")
    code = register.offset | _MESA_BLOCKS.get(register.block, 0)
    fields = [replace(field, register=name) for field in register.fields]
    if code & _HAS_PAYLOAD:
        # Beside payload_size stand positions in the header that no encoder uses.
        fields = [] if any(field.name == "payload_size" for field in fields) else fields
        fields = [
            replace(field, low=field.low + _PAYLOAD_BITS, high=field.high + _PAYLOAD_BITS)
            for field in fields
            if field.high < _PARAMETER_BITS
        ]
        is_address = "region" in register_of(shipped, code).notes
        fields.insert(0, Field(name, "payload", 0, _PAYLOAD_BITS - 1, is_address=is_address))
    return replace(register, name=name, block=BLOCK, offset=code, fields=tuple(fields))
