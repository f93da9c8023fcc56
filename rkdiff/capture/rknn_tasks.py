"""The task table, relocations and core schedules of a `.rknn`."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from rkdiff.capture.flatbuffer import DamagedError, Table
from rkdiff.capture.rknn_container import Slots
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES
from rkdiff.trace import Job, Relocation, Task
from rkdiff.util import limits

COMMAND_BUFFER = "regcmd"
LOOP_STATE = "DynamicCMD_StackBuf"
"""The tensor in which the loop of an LSTM keeps its counters and addresses."""
_RELOCATION_TENSOR, _RELOCATION_PLACES = 0, 1
_MOST_SHARING = 16
"""How many tasks may use one word, on average. In the vendor's files it is at most one task of each schedule."""
_DESCRIPTOR = np.dtype(
    [(name, "<u4") for name in ("flags", "op", "enable", "mask", "clear", "status", "words", "unused")]
    + [("position", "<u8")]
)
_SCHEDULE_COLUMNS = {1: (0,), 2: (1, 2), 3: (3, 4, 5)}
"""Which of an op's task counts belong to each core of each schedule."""


def read_jobs(
    graph: Table, ops: list[Table], table: bytes, commands: bytes, buffers: set[str], slots: Slots
) -> tuple[Job, ...]:
    descriptors = np.frombuffer(table, _DESCRIPTOR, len(table) // _DESCRIPTOR.itemsize)
    limits.check(len(descriptors), limits.TASKS, "the number of tasks")
    word_total = int(descriptors["words"].sum(dtype=np.uint64))
    limits.check(word_total, limits.COMMAND_BYTES // WORD_BYTES, "the number of command words")
    # The table lists the tasks of a loop once for each time step.
    if LOOP_STATE not in buffers and word_total * WORD_BYTES > _MOST_SHARING * len(commands):
        raise DamagedError("its tasks claim far more words than its register buffer holds")
    places = _relocated_places(graph, buffers, slots)
    jobs = []
    for cores, first, counts in _schedules(graph, ops, slots, len(descriptors)):
        if first < 0 or min(counts) < 0 or first + sum(counts) > len(descriptors):
            raise DamagedError(f"its {cores}-core schedule names tasks that its table lacks")
        rows = descriptors[first : first + sum(counts)].tolist()
        owners = np.repeat(np.arange(cores), counts).tolist()
        tasks = tuple(_task(row, core, commands, places, len(ops)) for row, core in zip(rows, owners, strict=True))
        if tasks:
            jobs.append(Job(tasks, cores))
    return tuple(jobs)


def loop_relocations(graph: Table, buffers: set[str], slots: Slots) -> tuple[Relocation, ...]:
    """The addresses in `LOOP_STATE`: those of tasks, and those that point where some command word points."""
    targets = dict(_relocated_places(graph, buffers, slots))
    found = [(entry.integer(0), COMMAND_BUFFER) for entry in graph.tables(slots.loop_tasks)]
    found += [
        (entry.integer(0), targets.get(entry.integer(1) * WORD_BYTES, "")) for entry in graph.tables(slots.loop_words)
    ]
    return tuple(Relocation(index * WORD_BYTES, name) for index, name in found)


def _schedules(graph: Table, ops: list[Table], slots: Slots, task_count: int) -> list[tuple[int, int, list[int]]]:
    """For each schedule: its cores, its first task, and how many tasks each core has."""
    totals: dict[int, int] = {}
    # The tasks that load an activation's table are counted apart, except on the RK3562, RK3566 and RK3568.
    counted_apart = sum(sum(op.integers(slots.task_counts)) for op in ops) != task_count
    for op in ops:
        for slot in (slots.task_counts, slots.table_load_counts) if counted_apart else (slots.task_counts,):
            for column, count in enumerate(op.integers(slot)):
                totals[column] = totals.get(column, 0) + count
    offered = [cores for cores, columns in _SCHEDULE_COLUMNS.items() if columns[-1] in totals]
    # The list begins with the one-core schedule's start on each core, and ends with the starts of the others.
    starts = graph.integers(slots.section_starts)
    firsts = [0, *starts[len(offered) :]]
    return [
        (cores, first, [totals[column] for column in _SCHEDULE_COLUMNS[cores]])
        for cores, first in zip(offered, firsts, strict=False)
    ]


def _relocated_places(graph: Table, buffers: set[str], slots: Slots) -> list[tuple[int, str]]:
    """Byte positions in the command buffer, in order, each with the buffer that it points into."""
    places: dict[int, str] = {}
    for entry in graph.tables(slots.relocations):
        # An LSTM's tasks write the words of later tasks, and the command buffer has no name here.
        name = entry.text(_RELOCATION_TENSOR) or COMMAND_BUFFER
        indices = entry.array(_RELOCATION_PLACES, "u4", 2)[:, 1].tolist()
        if indices and name not in buffers and name != COMMAND_BUFFER:
            raise DamagedError(f"a relocation names {name!r}, which is no tensor")
        places.update((index * WORD_BYTES, name) for index in indices)
    return sorted(places.items())


def _task(row: tuple[int, ...], core: int, commands: bytes, places: list[tuple[int, str]], op_count: int) -> Task:
    flags, op, enable, mask, clear, _, words, _, start = row
    end = start + (words + CLOSING_WORDS) * WORD_BYTES
    if end > len(commands) or start % WORD_BYTES:
        raise DamagedError("a task lies outside the register buffer")
    inside = places[bisect_left(places, (start,)) : bisect_left(places, (end,))]
    relocations = tuple(Relocation(position - start, name) for position, name in inside)
    return Task(
        commands[start:end], relocations, start, op if op < op_count else None, core, enable, mask, clear, flags
    )
