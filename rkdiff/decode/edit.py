"""Changes the effective value of fields in a Rockchip stream, keeping the rest of its state and its chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.decode.family import register_state
from rkdiff.decode.state import State
from rkdiff.hardware import words as word_format
from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.schema import Field, Register, Schema
from rkdiff.hardware.words import CLOSING_WORDS, WORD, WORD_BYTES, words_of
from rkdiff.trace import Job, Relocation, Task, Trace
from rkdiff.util.integers import round_up

_LINK, _LINK_LENGTH = "PC_BASE_ADDRESS.PC_SOURCE_ADDR", "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"


class Edit(NamedTuple):
    task: int
    field: Field
    stored: int


def with_edits(trace: Trace, edits: Iterable[Edit], state: State | None = None) -> Trace:
    """A task that only inherited an edited register gets a word for it, and so do those that would inherit the edit."""
    state = state or register_state(trace)
    wanted: dict[str, dict[int, int]] = defaultdict(dict)
    for task, field, stored in edits:
        column = state.columns.get(field.register)
        current = wanted[field.register].get(task, 0 if column is None else int(state.values[task, column]))
        wanted[field.register][task] = field.insert(current, stored)

    writes: dict[int, list[tuple[Register, int, str | None]]] = defaultdict(list)
    for name, values in wanted.items():
        column = state.columns.get(name)
        register = state.schema.register(name) if column is None else state.registers[column]
        if column is not None:
            heirs = np.flatnonzero(state.in_effect(name) & ~state.written[:, column]).tolist()
            values = {task: int(state.values[task, column]) for task in heirs if task > min(values)} | values
        for task, value in values.items():
            writes[task].append((register, value, state.buffer_of(name, task)))

    tasks = iter([_with_writes(task, writes.get(number, []), state.schema) for number, task in enumerate(trace.tasks)])
    chip = chip_named(trace.origin.chip)
    jobs = tuple(_relinked(job, [next(tasks) for _ in job.tasks], state.schema, chip) for job in trace.jobs)
    return replace(trace, jobs=jobs)


def _with_writes(task: Task, writes: list[tuple[Register, int, str | None]], schema: Schema) -> Task:
    if not writes:
        return task
    words, relocations = words_of(task.commands).copy(), list(task.relocations)
    for register, value, buffer in writes:
        places = (words["offset"] == register.offset) & ~np.isin(words["target"], (0, word_format.MARKER_TARGET))
        if places.any():
            words["value"][places] = value
            continue
        end = max(len(words) - CLOSING_WORDS, 0)
        added = np.array([(register.offset, value, word_format.target_of(schema, register))], WORD)
        words = np.concatenate([words[:end], added, words[end:]])
        relocations += [Relocation(end * WORD_BYTES, buffer)] if buffer else []
    return replace(task, commands=words.tobytes(), relocations=tuple(relocations))


def _relinked(job: Job, tasks: list[Task], schema: Schema, chip: Chip) -> Job:
    """Lays the tasks out again if one grew, moving each link by as much as its target moved."""
    if all(len(new.commands) == len(old.commands) for new, old in zip(tasks, job.tasks, strict=True)):
        return replace(job, tasks=tuple(tasks))
    placed, offset = [], min(task.offset for task in tasks)
    for task in tasks:
        placed.append(replace(task, offset=offset))
        offset += round_up(len(task.commands), chip.task_alignment)
    link, length = schema.field(_LINK), schema.field(_LINK_LENGTH)
    for index, (old, new) in enumerate(zip(job.tasks[1:], placed[1:], strict=True)):
        words = words_of(placed[index].commands).copy()
        closing = words[-CLOSING_WORDS:]
        links, lengths = (closing["offset"] == schema.register(field.register).offset for field in (link, length))
        if new.core == placed[index].core and links.any():
            amounts = [chip.link_amount(len(task.commands) // WORD_BYTES) for task in (old, new)]
            for places, growth in ((links, new.offset - old.offset), (lengths, amounts[1] - amounts[0])):
                closing["value"][places] = closing["value"][places].astype(np.int64) + growth
            placed[index] = replace(placed[index], commands=words.tobytes())
    return replace(job, tasks=tuple(placed))
