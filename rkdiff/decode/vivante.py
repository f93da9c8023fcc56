"""The Vivante family: commands set a few states and point at a descriptor, which holds the operation.

The words of a task's descriptor are part of its state. They keep device addresses, which are turned into offsets here.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkdiff.decode.family import Command, Regions
from rkdiff.decode.state import NO_BUFFER, State
from rkdiff.decode.vivante_commands import CHIP, STATE_BLOCK, WORD_BYTES, descriptor_bytes, entries, register_of
from rkdiff.decode.writes import last_writes
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Buffer, Task, Trace


class _Memory:
    """Finds a trace's buffers by name and by device address."""

    def __init__(self, buffers: tuple[Buffer, ...]) -> None:
        self.contents = {buffer.name: buffer.data or b"" for buffer in buffers}
        self._placed = sorted((b.address, b.size, b.name) for b in buffers if b.address is not None)
        self._starts = [start for start, _, _ in self._placed]

    def relocate(self, register: Register, value: int) -> tuple[int, str | None]:
        """The register's value with its address made an offset, and the buffer that this is in."""
        for field in register.fields:
            address = field.quantity(field.extract(value))
            if field.is_address and (after := bisect_right(self._starts, address)):
                start, size, name = self._placed[after - 1]
                if address < start + max(size, 1):
                    return field.insert(value, (address - start) >> field.shift), name
        return value, None


class _Place(NamedTuple):
    block: str
    offset: int


def raw_commands(task: Task) -> list[str]:
    """Words in the order that they lie. A command that sets several states is one string for each."""
    return [_hex(task.commands[entry.position : entry.end]) for entry in entries(task.commands)]


def commands(trace: Trace, schema: Schema) -> Iterator[list[Command]]:
    """A descriptor's words follow the command that starts it."""
    memory = _Memory(trace.buffers)
    for task in trace.tasks:
        yield [
            command._replace(register=register_of(schema, *place)) if place else command
            for place, command in _walk(task, memory)
        ]


def register_state(trace: Trace, schema: Schema) -> State:
    memory, shipped = _Memory(trace.buffers), schema_of(CHIP)
    writes = [
        (row, place, command) for row, task in enumerate(trace.tasks) for place, command in _walk(task, memory) if place
    ]
    places = sorted({place for _, place, _ in writes}, key=lambda place: (place.block != STATE_BLOCK, place))
    column = {place: number for number, place in enumerate(places)}
    notes = [register_of(shipped, *place).notes for place in places]
    lasting = [
        place.block == STATE_BLOCK and not {"starts", "closes"} & note.keys()
        for place, note in zip(places, notes, strict=True)
    ]
    written, source = last_writes(
        np.array([row for row, _, _ in writes], np.int64),
        np.array([column[place] for _, place, _ in writes], np.int64),
        [len(trace.tasks)],
        np.array(lasting, bool),
    )
    runs = {note["starts"]: written[:, number] for number, note in enumerate(notes) if "starts" in note}
    active = source >= 0
    for number, note in enumerate(notes):
        if "for" in note:
            active[:, number] = written[:, number] | runs.get(note["for"], False)

    numbers = {buffer.name: number for number, buffer in enumerate(trace.buffers)}
    buffers = [numbers.setdefault(c.buffer, len(numbers)) if c.buffer else NO_BUFFER for _, _, c in writes]
    values = np.array([*(command.value for _, _, command in writes), 0], np.uint64)
    return State(
        schema, tuple(register_of(schema, *place) for place in places), values[source], written, source >= 0,
        np.array([*buffers, NO_BUFFER], np.int32)[source], tuple(numbers), active,
    )  # fmt: skip


def regions(trace: Trace, state: State) -> Regions:
    """A tensor processor scatters its output, so its box is that of the window that it reads."""
    own = state if state.schema is schema_of(CHIP) else register_state(trace, schema_of(CHIP))
    convolves, moves = own.in_effect("NN_OUT_ADDRESS"), own.in_effect("TP_OUT_ADDRESS")
    boxes = np.zeros((len(own), 7), np.int64)
    boxes[:, 2] = np.where(convolves, own.field("NN_TILE.OUT_IMAGE_Z_SIZE"), own.field("TP_IN_SIZE.IN_IMAGE_Z_SIZE"))
    for column, axis in ((4, "X"), (6, "Y")):
        first, last = (own.quantity(f"TP_WINDOW_{end}.IN_WINDOW_{axis}_{end}") for end in ("START", "END"))
        window = np.maximum(last - first + 1, 0) * moves
        boxes[:, column] = np.where(convolves, own.field(f"NN_OUTPUT.OUT_IMAGE_{axis}_SIZE"), window)
    outputs = (
        own.buffer_of("NN_OUT_ADDRESS", task) or own.buffer_of("TP_OUT_ADDRESS", task) for task in range(len(own))
    )
    return Regions(tuple(output or "" for output in outputs), boxes, tuple(np.where(convolves, "NN", "TP").tolist()))


def _walk(task: Task, memory: _Memory) -> Iterator[tuple[_Place | None, Command]]:
    """The task's commands and descriptor words under the shipped schema, each with the place that it writes."""
    shipped, pointers = schema_of(CHIP), dict(task.relocations)
    for entry in entries(task.commands):
        raw = _hex(task.commands[entry.position : entry.end])
        if entry.state is None:
            yield None, Command(raw, None, entry.value, remark=entry.remark)
            continue
        register, buffer = register_of(shipped, STATE_BLOCK, entry.state), pointers.get(entry.value_position)
        yield _Place(STATE_BLOCK, entry.state), Command(raw, register, entry.value, buffer)
        if buffer and (block := register.notes.get("starts")):
            address = register.field("ADDRESS")
            start = address.quantity(address.extract(entry.value))
            descriptor = memory.contents.get(buffer, b"")[start : start + descriptor_bytes(block)]
            for index, word in enumerate(np.frombuffer(descriptor, "<u4", len(descriptor) // WORD_BYTES).tolist()):
                place = _Place(block, index * WORD_BYTES)
                described = register_of(shipped, *place)
                value, target = memory.relocate(described, word)
                yield place, Command(f"{value:08x}", described, value, target)


def _hex(words: bytes) -> str:
    return np.frombuffer(words, "<u4", len(words) // WORD_BYTES).byteswap().tobytes().hex()
