"""A recording as the jobs and buffers of a trace."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rkdiff.capture.live.recording import Recorded, Recording
from rkdiff.capture.live.roles import COMMANDS, WORD_HEAD, addresses_in, parts_of
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD
from rkdiff.trace import Buffer, Job, Origin, Patch, Relocation, Task, Trace

_LINK = "PC_BASE_ADDRESS"


def trace_of(recording: Recording, origin: Origin) -> Trace:
    parts = _Parts(recording)
    notes = tuple(note if count == 1 else f"{note} ({count} times)" for note, count in recording.notes.items())
    return Trace(origin, tuple(map(parts.job, recording.jobs)), parts.buffers(), loaded=True, notes=notes)


class _Parts:
    """An allocation that holds several things, as the vendor's runtime makes them, becomes an arena of buffers."""

    def __init__(self, recording: Recording) -> None:
        self._schema = schema_of(recording.chip)
        self._buffers: dict[str, list[Buffer]] = {}
        taken: Counter[str] = Counter()
        for name, spans in _spans(recording).items():
            allocation, initial, parts = recording.used[name], recording.initial.get(name), parts_of(spans)
            self._buffers[name] = []
            for (start, role), end in zip(parts, [part.start for part in parts[1:]] + [allocation.size], strict=True):
                taken[role] += 1
                buffer = Buffer(
                    role if taken[role] == 1 else f"{role}_{taken[role]}",
                    role,
                    end - start,
                    None if initial is None or role == COMMANDS else initial[start:end],
                    address=allocation.address + start,
                    arena=name if len(parts) > 1 else "",
                    arena_offset=start,
                )
                self._buffers[name].append(buffer)

    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(buffer for buffers in self._buffers.values() for buffer in buffers)

    def job(self, recorded: Recorded) -> Job:
        job = recorded.submitted.job
        base = self._at(recorded.submitted.commands, min(task.offset for task in job.tasks)).arena_offset
        return replace(
            job,
            tasks=tuple(self._task(task, base) for task in job.tasks),
            writes=tuple(self._patches(recorded.writes)),
            results=tuple(self._patches(recorded.results)),
            details=dict(recorded.details),
        )

    def _at(self, allocation: str, offset: int) -> Buffer:
        buffers = self._buffers[allocation]
        return buffers[bisect_right(buffers, offset, key=lambda buffer: buffer.arena_offset) - 1]

    def _task(self, task: Task, base: int) -> Task:
        commands, relocations = bytearray(task.commands), []
        for position, allocation, register, offset in addresses_in(task, self._schema):
            buffer = self._at(allocation, offset)
            WORD_HEAD.pack_into(commands, position, register.offset, offset - buffer.arena_offset)
            relocations.append(Relocation(position, buffer.name))
        if base:
            words = np.frombuffer(commands, WORD)
            values = words["value"]
            values[(words["offset"] == self._schema.register(_LINK).offset) & (values >= base)] -= np.uint32(base)
        return replace(task, commands=bytes(commands), relocations=tuple(relocations), offset=task.offset - base)

    def _patches(self, patches: Iterable[Patch]) -> Iterator[Patch]:
        for patch in patches:
            for buffer in self._buffers[patch.buffer]:
                start = buffer.arena_offset - patch.offset
                data = patch.data[max(0, start) : max(0, start + buffer.size)]
                if data and buffer.role != COMMANDS:
                    yield Patch(buffer.name, max(0, -start), data)


def _spans(recording: Recording) -> dict[str, dict[str, tuple[int, int]]]:
    """For each allocation and role, the lowest and highest offset in use."""
    offsets: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for recorded in recording.jobs:
        for task in recorded.submitted.job.tasks:
            for address in addresses_in(task, recorded.submitted.schema):
                offsets[address.buffer][address.register.role].add(address.offset)
            offsets[recorded.submitted.commands][COMMANDS].add(task.offset)
    return {name: {role: (min(seen), max(seen)) for role, seen in roles.items()} for name, roles in offsets.items()}
