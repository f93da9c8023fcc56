"""Which allocations a stream needs, and where its buffers lie in them."""

from __future__ import annotations

from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Buffer, Trace
from rkdiff.util import limits
from rkdiff.util.integers import round_up

CONTENT_ROLES = ("weights", "bias", "constant")
_UNKNOWN_SIZE = 4 * limits.MIB
_OVERREAD_BYTES = 256
"""Vendor streams read tables and the last tensor of an arena in whole units, which the compiler does not pad."""


class PlannedMemory(NamedTuple):
    name: str
    size: int
    written_by_device: bool
    buffers: list[tuple[Buffer, int]]
    """Each with its offset."""


def plan_memory(trace: Trace) -> list[PlannedMemory]:
    """One allocation for each arena, and one for each other buffer that a task or a feature tensor uses."""
    used = {name for task in trace.tasks for _, name in task.relocations}
    used |= {name for buffer in trace.buffers for _, name in buffer.relocations}
    if missing := used - {buffer.name for buffer in trace.buffers}:
        raise RkdiffError(f"the stream points into {min(missing)!r}, which the trace does not hold")
    used |= {tensor.buffer for tensor in trace.tensors if tensor.role not in CONTENT_ROLES}
    groups: dict[tuple[bool, str], list[Buffer]] = {}
    for buffer in trace.buffers:
        if not is_command_buffer(buffer) and (buffer.name in used or buffer.arena):
            groups.setdefault((bool(buffer.arena), buffer.arena or buffer.name), []).append(buffer)
    plan, written = [], _written_buffers(trace)
    for (shared, name), buffers in groups.items():
        located = [(buffer, buffer.arena_offset if shared else 0) for buffer in buffers]
        size = max(offset + _size(buffer) for buffer, offset in located)
        if shared or buffers[0].role in ("bias", "constant"):
            size += _OVERREAD_BYTES
        elif buffers[0].role == "weights":
            size = round_up(size, chip_named(trace.origin.chip).buffer_alignment)
        is_written = any(buffer.name in written for buffer in buffers)
        plan.append(PlannedMemory(f"arena {name}" if shared else name, size, is_written, located))
    return plan


def is_command_buffer(buffer: Buffer) -> bool:
    """Whether it holds the tasks' words and nothing else. A captured one may hold the program's data too."""
    return buffer.role == "commands" and not buffer.data and not buffer.arena


def _size(buffer: Buffer) -> int:
    return max(buffer.size, len(buffer.data or b"")) or (1 if buffer.arena else _UNKNOWN_SIZE)


def _written_buffers(trace: Trace) -> set[str]:
    schema = schema_of(trace.origin.chip)
    offsets = {
        schema.register(name).offset.to_bytes(2, "little") for name, role in schema.roles.items() if role == "output"
    }
    return {name for task in trace.tasks for at, name in task.relocations if task.commands[at : at + 2] in offsets}
