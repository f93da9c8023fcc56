"""Register state as plain data: by task, and by field across tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rkdiff.decode.family import family_of
from rkdiff.decode.listing import parts_of, value_text
from rkdiff.decode.state import NO_BUFFER, State
from rkdiff.hardware.schema import Field
from rkdiff.trace import Trace


class Held(NamedTuple):
    """What a register holds for one task."""

    column: int
    value: int
    buffer: str | None
    inherited: bool


def held_by(state: State, task: int) -> Iterator[Held]:
    """The registers that count for a task."""
    columns = np.flatnonzero(state.known[task] & state.active[task])
    rows = (array[task, columns].tolist() for array in (state.values, state.buffers, state.written))
    for column, value, buffer, written in zip(columns.tolist(), *rows, strict=True):
        yield Held(column, value, None if buffer == NO_BUFFER else state.buffer_names[buffer], not written)


def across_tasks(state: State, field: Field, tasks: Sequence[int]) -> list[str | None]:
    """A field's value in words for each task; None where it does not count."""
    column = state.columns.get(field.register)
    if column is None:
        return [None] * len(tasks)
    rows = np.asarray(tasks, np.int64)
    stored, counts = state.field(field)[rows].tolist(), state.in_effect(field.register)[rows].tolist()
    cells = list(zip(stored, state.buffers[rows, column].tolist(), strict=True))
    names = (*state.buffer_names, None)
    texts = {cell: value_text(field, cell[0], names[cell[1]]) for cell in set(cells)}
    return [texts[cell] if counted else None for cell, counted in zip(cells, counts, strict=True)]


def tasks_json(
    trace: Trace, numbers: Sequence[int], state: State | None = None, fields: Sequence[Field] = ()
) -> list[dict[str, Any]]:
    """With a state, each task also has `fields`: those given, or else all that count for it, as stored."""
    family, tasks = family_of(trace.origin.chip), trace.tasks
    jobs = [number for number, job in enumerate(trace.jobs) for _ in job.tasks]
    entries: list[dict[str, Any]] = []
    for number in numbers:
        task = tasks[number]
        op = trace.ops[task.op].name if task.op is not None and task.op < len(trace.ops) else None
        entries.append({
            "task": number, "job": jobs[number], "core": task.core, "op": op, "offset": task.offset,
            "words": family.raw_commands(task),
            "relocations": [relocation._asdict() for relocation in task.relocations],
        })  # fmt: skip
    if state is not None:
        values = _chosen_fields(state, numbers, fields) if fields else _all_fields(state, numbers)
        for entry, own in zip(entries, values, strict=True):
            entry["fields"] = own
    return entries


def _chosen_fields(state: State, numbers: Sequence[int], fields: Sequence[Field]) -> Iterator[dict[str, int | None]]:
    columns = [(field.full_name, state.field(field).tolist(), state.in_effect(field.register)) for field in fields]
    return ({name: stored[n] if counts[n] else None for name, stored, counts in columns} for n in numbers)


def _all_fields(state: State, numbers: Sequence[int]) -> Iterator[dict[str, int | None]]:
    seen: dict[tuple[int, int], dict[str, int | None]] = {}
    for number in numbers:
        values: dict[str, int | None] = {}
        for column, value, _, _ in held_by(state, number):
            if (column, value) not in seen:
                register = state.registers[column]
                parts = parts_of(register, value, zeros=True)
                seen[column, value] = {f"{register.name}.{part.name}": part.stored for part in parts}
            values.update(seen[column, value])
        yield values
