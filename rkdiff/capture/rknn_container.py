"""The formats of a `.rknn`: where each keeps its FlatBuffer, and which slot holds what. docs/vendor.md has them."""

from __future__ import annotations

import struct
from dataclasses import dataclass, replace

from rkdiff.capture.bounds import span
from rkdiff.capture.flatbuffer import DamagedError, Table
from rkdiff.errors import RkdiffError

MAGIC = b"RKNN"
ENCRYPTED_MAGIC = b"CYPTRKNN"
FORMAT = 6
"""Toolkits 1.6 to 2.5 write it for every chip that has the full runtime."""
COMMANDS_ROLE, TASKS_ROLE = 9, 10
_MINI_FLAG = 0x1000
"""Set in the format number of models for the small runtime of the RV1103 and RV1106."""
_MINI_FORMAT = 0x1004
_HEADER = struct.Struct("<4s4xQQ")
_PADDED_HEADER_BYTES = 64
_MINI_HEADER = struct.Struct("<IIII4xI40x")
"""The sizes of the FlatBuffer and the task table, the number of tasks, and the sizes of commands and constants."""
_TASK_BYTES = 40


@dataclass(frozen=True)
class Slots:
    """The slots whose numbers differ between formats. The names are rkdiff's own."""

    version_text: int = 7
    target: int = 8
    framework: int = 9
    inputs: int = 12
    outputs: int = 13
    blobs: int = 20

    relocations: int = 7
    section_starts: int = 10
    loop_tasks: int = 14
    loop_words: int = 15

    scales: int = 10
    zero_points: int = 11
    tensor_bytes: int = 12
    arena_offset: int = 13
    blob: int = 18
    plane_alignment: int = 19
    row_alignment: int = 20

    parameter_kind: int = 7
    parameters: int = 8
    attributes: int = 9
    task_counts: int = 10
    table_load_counts: int = 11


_MINI_SLOTS = Slots(
    version_text=5, target=6, framework=7, relocations=5,
    scales=6, zero_points=7, tensor_bytes=8, arena_offset=9, plane_alignment=11, row_alignment=12,
    parameter_kind=6, parameters=7, attributes=8, task_counts=9, table_load_counts=10,
)  # fmt: skip


@dataclass(frozen=True)
class Container:
    format: int
    root: Table
    slots: Slots = Slots()
    blobs: tuple[Table, ...] = ()
    sections: tuple[memoryview, ...] = ()
    """The small runtime's format has no blobs. Its task table, commands and constants precede the FlatBuffer."""

    @property
    def format_name(self) -> str:
        return f"{self.format:#x}" if self.format & _MINI_FLAG else str(self.format)

    @property
    def has_readable_tasks(self) -> bool:
        return self.format in (FORMAT, _MINI_FORMAT)

    def data_of(self, tensor: Table, role: int) -> bytes:
        if self.sections:
            tasks, commands, constants = self.sections
            if role in (TASKS_ROLE, COMMANDS_ROLE):
                return bytes(tasks if role == TASKS_ROLE else commands)
            start, size = (tensor.integer(slot, "u4") for slot in (self.slots.arena_offset, self.slots.tensor_bytes))
            return bytes(span(constants, start, size))
        index = tensor.integer(self.slots.blob, "u4")
        if index >= len(self.blobs):
            raise DamagedError("a tensor's data is missing")
        return bytes(self.blobs[index].blob(0))


def open_container(content: bytes) -> Container:
    if content.startswith(ENCRYPTED_MAGIC):
        raise RkdiffError("this .rknn is encrypted; use the file from before export_encrypted_rknn_model")
    if len(content) < _PADDED_HEADER_BYTES:
        raise DamagedError("it ends inside its header")
    magic, number, size = _HEADER.unpack_from(content)
    if magic != MAGIC:
        raise RkdiffError("this is not a .rknn model")
    start = _HEADER.size if number == 1 else _PADDED_HEADER_BYTES
    if size > len(content) - start:
        raise DamagedError(f"its header promises {size:,} bytes and {len(content) - start:,} follow")
    body = memoryview(content)[start : start + size]
    if _MINI_FLAG < number < 2 * _MINI_FLAG:
        return _mini(number, body)
    if not 1 <= number <= FORMAT or body[4:8] != MAGIC:
        raise RkdiffError(f"this .rknn has format {number}, and rkdiff does not know how its content is laid out")
    container = Container(number, Table.root(body))
    return replace(container, blobs=tuple(container.root.tables(container.slots.blobs)))


def _mini(number: int, body: memoryview) -> Container:
    header = bytes(body[: _MINI_HEADER.size]).ljust(_MINI_HEADER.size, b"\0")
    flatbuffer, table, tasks, commands, constants = _MINI_HEADER.unpack(header)
    if body[len(body) - flatbuffer :][4:8] != MAGIC:
        raise RkdiffError(f"this .rknn is for the RV1103 or RV1106 (format {number:#x}), in a layout that rkdiff lacks")
    rest = body[_MINI_HEADER.size :]
    sections = span(rest, 0, tasks * _TASK_BYTES), span(rest, table, commands), span(rest, table + commands, constants)
    return Container(number, Table.root(body[len(body) - flatbuffer :]), _MINI_SLOTS, sections=sections)
