"""The commands of Vivante's front end: a header, its values, and padding to 8 bytes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkdiff.hardware.schema import Register, Schema, unknown_register
from rkdiff.hardware.shipped_schemas import schema_of

CHIP = "vivante"
WORD_BYTES = 4
COMMAND_ALIGNMENT = 8
DESCRIPTOR_BLOCKS = ("NN", "TP")
STATE_BLOCK = "STATE"
"""Stands for the blocks of all states, which share one space of offsets."""


class Entry(NamedTuple):
    """One state that a command sets, or a whole command that sets none."""

    position: int
    end: int
    """Lies past the stream if that stops inside the command."""
    state: int | None
    """The state's offset."""
    value: int
    value_position: int = 0
    remark: str = ""


def entries(stream: bytes) -> Iterator[Entry]:
    schema = schema_of(CHIP)
    opcode, count, offset = (schema.field(f"FE_HEADER.{name}") for name in ("OP", "COUNT", "OFFSET"))
    words = np.frombuffer(stream, "<u4", len(stream) // WORD_BYTES).tolist()
    position = 0
    while position + WORD_BYTES <= len(stream):
        header = words[position // WORD_BYTES]
        name = opcode.enum.get(opcode.extract(header), "unknown command" if header else "padding")
        if name == "LOAD_STATE":
            amount, first = count.extract(header) or count.limit + 1, offset.quantity(offset.extract(header))
            size = WORD_BYTES * (1 + amount)
            end = position + size + -size % COMMAND_ALIGNMENT
            values = words[position // WORD_BYTES + 1 : (position + size) // WORD_BYTES]
            for index, value in enumerate(values or [0]):
                place = position + WORD_BYTES * (1 + index)
                stop = end if index + 1 >= len(values) else place + WORD_BYTES
                yield Entry(place if index else position, stop, first + WORD_BYTES * index, value, place)
        else:
            end = position + schema.enums["command_bytes"].get(name, COMMAND_ALIGNMENT)
            yield Entry(position, end, None, header, remark=name)
        position = end


def load_state(register: Register, value: int) -> bytes:
    header = schema_of(CHIP).register("FE_HEADER")
    opcode, offset = header.field("OP").value_of("LOAD_STATE"), register.offset >> header.field("OFFSET").shift
    return np.array([header.pack(OP=opcode, COUNT=1, OFFSET=offset), value], "<u4").tobytes()


def register_of(schema: Schema, block: str, offset: int) -> Register:
    if block != STATE_BLOCK:
        return schema.at(offset, block) or unknown_register(block, offset)
    known = schema.at(offset)
    return known if known and known.block not in (*DESCRIPTOR_BLOCKS, "FE") else unknown_register(block, offset)


def descriptor_bytes(block: str) -> int:
    return WORD_BYTES * sum(register.block == block for register in schema_of(CHIP).registers)
