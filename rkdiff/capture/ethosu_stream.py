"""An Ethos-U command stream, bare or behind the header that Vela writes for the driver."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

from rkdiff.capture.bounds import span
from rkdiff.capture.flatbuffer import DamagedError
from rkdiff.decode.ethosu_commands import WORD_BYTES, register_of, split_commands, starts_operation
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Task
from rkdiff.util import limits

MAGICS = (b"COP1", b"COP2")
CHIPS = ("ethos-u55", "ethos-u65", "ethos-u85")
"""In the order of their product numbers."""
STREAM_BYTES = 16 * limits.MIB
"""The longest stream that the hardware takes."""
_ACTION = struct.Struct("<BBH")
_CONFIGURATION, _STREAM, _READ_REGISTERS, _DUMP_MEMORY, _NOTHING = range(1, 6)
_MOST_ACTIONS = 4096
_COP2_HEADER, _COP2_ENTRY, _COP2_METADATA = struct.Struct("<8xQ"), struct.Struct("<II"), struct.Struct("<I4s8x4s")
_COP2_STREAM = 1


class Stream(NamedTuple):
    commands: bytes
    chip: str
    accelerator: str
    """As Vela names it, such as `ethos-u55-128`."""


def unwrap(payload: bytes | memoryview) -> Stream:
    """The stream in a driver payload, and the chip that it was compiled for."""
    magic = bytes(payload[:WORD_BYTES])
    if magic not in MAGICS:
        raise DamagedError("its Ethos-U command stream has no COP1 or COP2 header")
    configuration, commands = _from_actions(payload) if magic == MAGICS[0] else _from_entries(payload)
    # The NPU's own CONFIG register: the product in the highest hex digit, log2 of its MACs in the lowest.
    digits = configuration[::-1].hex()
    product, macs = int(digits[0], 16), 2 ** int(digits[-1], 16)
    if product >= len(CHIPS):
        raise RkdiffError(f"it was compiled for Ethos-U product {product}; rkdiff knows {', '.join(CHIPS)}")
    return Stream(commands, CHIPS[product], f"{CHIPS[product]}-{macs}")


def split_tasks(stream: bytes, chip: str, op: int | None = None) -> tuple[Task, ...]:
    """One task for each operation or copy. What follows the last, such as the stop, stays with it."""
    limits.check(len(stream), STREAM_BYTES, "the size in bytes of the command stream")
    found = split_commands(stream)
    if len(stream) % WORD_BYTES or (len(stream) and found.ends[-1] != len(stream)):
        raise DamagedError("the command stream ends inside a command")
    schema = schema_of(chip)
    starting = [code for code in np.unique(found.codes).tolist() if starts_operation(register_of(schema, code))]
    ends = found.ends[np.isin(found.codes, starting)]
    if not len(ends):
        raise RkdiffError(f"the command stream starts no operation of an {chip}")
    limits.check(len(ends), limits.TASKS, "the number of tasks")
    starts = [0, *ends[:-1].tolist()]
    return tuple(
        Task(stream[start:end], offset=start, op=op)
        for start, end in zip(starts, [*starts[1:], len(stream)], strict=True)
    )


def check_chip(chip: str | None, possible: tuple[str, ...]) -> None:
    if chip is not None and chip not in possible:
        raise RkdiffError(f"this stream is for the {' or '.join(possible)}, not the {chip}")


def _from_actions(payload: bytes | memoryview) -> tuple[bytes, bytes]:
    position, configuration = WORD_BYTES, b""
    for _ in range(_MOST_ACTIONS):
        action, high, low = _ACTION.unpack(span(payload, position, _ACTION.size))
        position += _ACTION.size
        if action == _CONFIGURATION:
            configuration = bytes(span(payload, position, WORD_BYTES))
            position += 2 * WORD_BYTES
        elif action == _STREAM and configuration:
            return configuration, bytes(span(payload, position, (high * 0x10000 + low) * WORD_BYTES))
        elif action not in (_READ_REGISTERS, _DUMP_MEMORY, _NOTHING):
            break
    raise DamagedError("its COP1 header does not give a configuration and then a command stream")


def _from_entries(payload: bytes | memoryview) -> tuple[bytes, bytes]:
    (size,) = _COP2_HEADER.unpack(span(payload, 0, _COP2_HEADER.size))
    entries, position = span(payload, _COP2_HEADER.size, size), 0
    for _ in range(_MOST_ACTIONS):
        kind, length = _COP2_ENTRY.unpack(span(entries, position, _COP2_ENTRY.size))
        entry = span(entries, position + _COP2_ENTRY.size, length)
        position += _COP2_ENTRY.size + length
        if kind == _COP2_STREAM:
            metadata_bytes, magic, configuration = _COP2_METADATA.unpack(span(entry, 0, _COP2_METADATA.size))
            if magic == b"VEUM":
                return configuration, bytes(entry[WORD_BYTES + metadata_bytes :])
    raise DamagedError("its COP2 header does not give a configuration and a command stream")
