"""A recording as the jobs and buffers of a trace."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rkdiff.capture.live.model_layout import Location, ModelLayout, find_layout
from rkdiff.capture.live.recording import Recorded, Recording
from rkdiff.capture.live.roles import COMMANDS, WORD_HEAD, addresses_in, parts_of
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD
from rkdiff.trace import Buffer, Job, Origin, Patch, Relocation, Task, Trace

_LINK = "PC_BASE_ADDRESS"
_FEATURE_ROLES = ("input", "output", "intermediate")
_BARRIER_SCRATCH = "tempMC"
"""The file holds only leftover bytes for these tensors, so they stay empty, as when they are read from it."""


def trace_of(recording: Recording, origin: Origin, model: Trace | None = None) -> Trace:
    """With the compiled `model` that the program ran, the trace has that model's buffers, tensors and ops."""
    layout = find_layout(model, [job.submitted for job in recording.jobs]) if model else None
    buffers = _NamedBuffers(recording, layout)
    notes = tuple(note if count == 1 else f"{note} ({count} times)" for note, count in recording.notes.items())
    trace = Trace(origin, tuple(map(buffers.job, recording.jobs)), buffers.listed(), loaded=True, notes=notes)
    if layout:
        return _with_tensors(trace, layout)
    if model and recording.jobs:
        return replace(trace, notes=(*notes, "The submitted tasks are not the model's, so its tensors are not placed."))
    return trace


def _with_tensors(trace: Trace, layout: ModelLayout) -> Trace:
    """A capture cannot see where a buffer lies that no task uses.

    Such constants are taken from the model, and the results of CPU ops get memory of their own. Such inputs, and what
    the CPU makes from them alone, are left out.
    """
    model = layout.model
    rest = [buffer for buffer in model.buffers if not layout.location_of(buffer)]
    unseen = {buffer.name for buffer in rest if buffer.role in _FEATURE_ROLES}
    buffer_of = {tensor.name: tensor.buffer for tensor in model.tensors}
    for op in model.ops:
        if op.device == "cpu" and op.inputs and unseen.isdisjoint(map(buffer_of.get, op.inputs)):
            unseen.difference_update(map(buffer_of.get, op.outputs))
    kept = (replace(buffer, arena="", arena_offset=0) for buffer in rest if buffer.name not in unseen)
    note = f"No task uses {', '.join(sorted(unseen))}: only the CPU does, so the trace does not hold that."
    return replace(
        trace,
        buffers=(*trace.buffers, *kept),
        tensors=tuple(tensor for tensor in model.tensors if tensor.buffer not in unseen),
        ops=model.ops,
        notes=(*trace.notes, note) if unseen else trace.notes,
    )


class _NamedBuffers:
    """An allocation that holds several things, as the vendor's runtime makes them, becomes an arena of buffers."""

    def __init__(self, recording: Recording, layout: ModelLayout | None) -> None:
        self._recording, self._layout, self._schema = recording, layout, schema_of(recording.chip)
        self._names = {buffer.name for buffer in layout.model.buffers} if layout else set()
        self._taken: Counter[str] = Counter()
        of_model = _model_buffers(layout) if layout else {}
        self._buffers = {
            name: self._filled(name, of_model.get(name) or list(self._by_role(name, spans)))
            for name, spans in _spans(recording).items()
        }

    def listed(self) -> tuple[Buffer, ...]:
        return tuple(buffer for buffers in self._buffers.values() for buffer in buffers)

    def job(self, recorded: Recorded) -> Job:
        job, commands = recorded.submitted.job, recorded.submitted.commands
        base = self._at(commands, min(task.offset for task in job.tasks)).arena_offset
        return replace(
            job,
            tasks=tuple(self._task(task, commands, base) for task in job.tasks),
            writes=tuple(self._patches(recorded.writes)),
            results=tuple(self._patches(recorded.results)),
            details=dict(recorded.details),
        )

    def _by_role(self, name: str, spans: dict[str, tuple[int, int]]) -> Iterator[Buffer]:
        parts = parts_of(spans)
        ends = [part.start for part in parts[1:]] + [self._recording.used[name].size]
        for (start, role), end in zip(parts, ends, strict=True):
            yield Buffer(self._new_name(role), role, end - start, arena_offset=start)

    def _new_name(self, role: str) -> str:
        self._taken[role] += 1
        name = role if self._taken[role] == 1 else f"{role}_{self._taken[role]}"
        return self._new_name(role) if name in self._names else name

    def _filled(self, name: str, buffers: list[Buffer]) -> list[Buffer]:
        """With their addresses and first contents, in the order in which they lie."""
        allocation, initial = self._recording.used[name], self._recording.initial.get(name)
        buffers = sorted(buffers, key=lambda buffer: (buffer.arena_offset, buffer.size))
        if buffers[-1].role in _FEATURE_ROLES:
            # The runtime pads inputs, and tasks may read past the last tensor.
            buffers[-1] = replace(buffers[-1], size=max(buffers[-1].size, allocation.size - buffers[-1].arena_offset))
        return [
            replace(
                buffer,
                data=None if initial is None or buffer.role == COMMANDS else _content(buffer, initial),
                address=allocation.address + buffer.arena_offset,
                arena=name if len(buffers) > 1 or buffer.arena_offset else "",
            )
            for buffer in buffers
        ]

    def _at(self, allocation: str, offset: int) -> Buffer:
        buffers = self._buffers[allocation]
        return buffers[max(0, bisect_right(buffers, offset, key=lambda buffer: buffer.arena_offset) - 1)]

    def _task(self, task: Task, allocation: str, base: int) -> Task:
        original = self._layout.original_of(task, allocation) if self._layout else None
        named, known = dict(original.relocations if original else ()), self._layout.buffers if self._layout else {}
        commands, relocations = bytearray(task.commands), []
        for position, target, register, offset in addresses_in(task, self._schema):
            name = named.get(position, "")
            location = known.get(name)
            if not (location and location.allocation == target and location.offset <= offset):
                buffer = self._at(target, offset)
                name, location = buffer.name, Location(target, buffer.arena_offset)
            WORD_HEAD.pack_into(commands, position, register.offset, (offset - location.offset) % 2**32)
            relocations.append(Relocation(position, name))
        if base:
            words = np.frombuffer(commands, WORD)
            values = words["value"]
            values[(words["offset"] == self._schema.register(_LINK).offset) & (values >= base)] -= np.uint32(base)
        op = original.op if original else None
        return replace(task, commands=bytes(commands), relocations=tuple(relocations), offset=task.offset - base, op=op)

    def _patches(self, patches: Iterable[Patch]) -> Iterator[Patch]:
        """Each byte goes to the last buffer that starts at or before it."""
        for patch in patches:
            buffers = self._buffers[patch.buffer]
            ends = [buffer.arena_offset - patch.offset for buffer in buffers[1:]] + [len(patch.data)]
            for buffer, end in zip(buffers, ends, strict=True):
                start = buffer.arena_offset - patch.offset
                data = patch.data[max(0, start) : max(0, end)]
                if data and buffer.role != COMMANDS:
                    yield Patch(buffer.name, max(0, -start), data)


def _content(buffer: Buffer, initial: bytes) -> bytes:
    """A model's constant has the length that it has in the file, even where its tensor states a larger size."""
    if buffer.name.startswith(_BARRIER_SCRATCH):
        return b""
    length = len(buffer.data or b"")
    return initial[buffer.arena_offset : buffer.arena_offset + (length or buffer.size)].ljust(length, b"\0")


def _model_buffers(layout: ModelLayout) -> dict[str, list[Buffer]]:
    """By allocation."""
    buffers = defaultdict(list)
    for buffer in layout.model.buffers:
        if location := layout.location_of(buffer):
            buffers[location.allocation].append(replace(buffer, arena_offset=location.offset))
    return buffers


def _spans(recording: Recording) -> dict[str, dict[str, tuple[int, int]]]:
    """For each allocation and role, the lowest and highest offset in use."""
    offsets: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for recorded in recording.jobs:
        for task in recorded.submitted.job.tasks:
            for address in addresses_in(task, recorded.submitted.schema):
                offsets[address.buffer][address.register.role].add(address.offset)
            offsets[recorded.submitted.commands][COMMANDS].add(task.offset)
    return {name: {role: (min(seen), max(seen)) for role, seen in roles.items()} for name, roles in offsets.items()}
