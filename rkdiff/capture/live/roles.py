"""Names the parts of an allocation by what the registers do with them."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rkdiff.capture.submitted import shared_role
from rkdiff.hardware.schema import Register, Schema
from rkdiff.trace import Task

COMMANDS = "commands"
WORD_HEAD = struct.Struct("<HI")
"""A word's register offset and value."""


class RelocatedAddress(NamedTuple):
    position: int
    buffer: str
    register: Register
    offset: int


class AllocationPart(NamedTuple):
    start: int
    role: str


def addresses_in(task: Task, schema: Schema) -> Iterator[RelocatedAddress]:
    for position, buffer in task.relocations:
        register_offset, offset = WORD_HEAD.unpack_from(task.commands, position)
        register = schema.at(register_offset)
        assert register is not None
        yield RelocatedAddress(position, buffer, register, offset)


def parts_of(spans: Mapping[str, tuple[int, int]]) -> list[AllocationPart]:
    """From the lowest and highest offset that is used in each role. Roles whose offsets interleave share a part."""
    groups: list[tuple[int, set[str]]] = []
    reach = -1
    for role, (low, high) in sorted(spans.items(), key=lambda item: item[1]):
        if low > reach:
            groups.append((low if groups else 0, set()))
        groups[-1][1].add(role)
        reach = max(reach, high)
    return [AllocationPart(start, shared_role(roles)) for start, roles in groups]
