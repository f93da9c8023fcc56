"""Names the parts of an allocation by what the registers do with them."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Task

COMMANDS = "commands"
ROLES = {
    "CNA_FEATURE_DATA_ADDR": "input",
    "DPU_RDMA_RDMA_SRC_BASE_ADDR": "input",
    "DPU_RDMA_RDMA_EW_BASE_ADDR": "input",
    "PPU_RDMA_RDMA_SRC_BASE_ADDR": "input",
    "CNA_DCOMP_ADDR0": "weights",
    "DPU_RDMA_RDMA_BS_BASE_ADDR": "bias",
    "DPU_RDMA_RDMA_BN_BASE_ADDR": "constant",
    "DPU_DST_BASE_ADDR": "output",
    "PPU_DST_BASE_ADDR": "output",
}
OUTPUT_REGISTERS = frozenset(register for register, role in ROLES.items() if role == "output")
WORD_HEAD = struct.Struct("<HI")
"""A word's register offset and value."""


class RelocatedAddress(NamedTuple):
    position: int
    buffer: str
    register: str
    offset: int


class AllocationPart(NamedTuple):
    start: int
    role: str


@cache
def _register_names() -> dict[int, str]:
    return {register.offset: register.name for register in schema_of().registers}


def addresses_in(task: Task) -> Iterator[RelocatedAddress]:
    for position, buffer in task.relocations:
        register, offset = WORD_HEAD.unpack_from(task.commands, position)
        yield RelocatedAddress(position, buffer, _register_names()[register], offset)


def parts_of(spans: Mapping[str, tuple[int, int]]) -> list[AllocationPart]:
    """From the lowest and highest offset that is used in each role. Roles whose offsets interleave share a part."""
    groups: list[tuple[int, set[str]]] = []
    reach = -1
    for role, (low, high) in sorted(spans.items(), key=lambda item: item[1]):
        if low > reach:
            groups.append((low if groups else 0, set()))
        groups[-1][1].add(role)
        reach = max(reach, high)
    return [AllocationPart(start, _role_of(roles)) for start, roles in groups]


def _role_of(roles: set[str]) -> str:
    if len(roles) == 1:
        return next(iter(roles))
    return "intermediate" if "output" in roles else "weights" if "weights" in roles else "constant"
