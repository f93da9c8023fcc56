"""Finds where the vendor's runtime put a compiled model's tasks and buffers, from the addresses that it submitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rkdiff.capture.live.roles import COMMANDS, addresses_in
from rkdiff.capture.submitted import Submitted
from rkdiff.hardware.words import words_of
from rkdiff.trace import Buffer, Task, Trace


class Location(NamedTuple):
    allocation: str
    offset: int


class ModelLayout(NamedTuple):
    model: Trace
    commands: Location
    tasks: dict[int, Task]
    """The model's tasks of all schedules, by their offsets in its commands."""
    buffers: dict[str, Location]
    """What the tasks' addresses count from."""

    def location_of(self, buffer: Buffer) -> Location | None:
        """Where a buffer's content lies, if that is known.

        A task that loads a table also copies one atom onto itself, which in the file lies in the table's tensor.
        The runtime points it at the start of the commands instead, so that address says nothing about the tensor.
        """
        if buffer.role == COMMANDS:
            return self.commands
        location = self.buffers.get(buffer.name)
        return None if location == self.commands else location

    def original_of(self, task: Task, allocation: str) -> Task | None:
        """The model's task that a submitted one is a copy of."""
        original = self.tasks.get(task.offset - self.commands.offset)
        is_copy = original and allocation == self.commands.allocation and _write_the_same_registers(original, task)
        return original if is_copy else None


def find_layout(model: Trace, jobs: Sequence[Submitted]) -> ModelLayout | None:
    """The runtime copies the commands whole, so its choice of tasks, jobs and cores does not matter here.

    None if the submitted tasks are not the model's.
    """
    submitted = [(task, job) for job in jobs for task in job.job.tasks]
    if not submitted:
        return None
    tasks = {task.offset: task for task in model.tasks}
    first, first_job = submitted[0]
    candidates = [
        ModelLayout(model, Location(first_job.commands, first.offset - offset), tasks, {})
        for offset in tasks
        if offset <= first.offset
    ]
    fitting = [each for each in candidates if all(each.original_of(task, job.commands) for task, job in submitted)]
    if not fitting:
        return None
    layout = min(fitting, key=lambda each: sum(_changed_words(each, task) for task, _ in submitted))
    for task, job in submitted:
        for name, location in _locations(tasks[task.offset - layout.commands.offset], task, job):
            layout.buffers.setdefault(name, location)
    layout.buffers.update(_rest_of_arenas(model, layout.buffers))
    return layout


def _write_the_same_registers(first: Task, second: Task) -> bool:
    return np.array_equal(words_of(first.commands)["offset"], words_of(second.commands)["offset"])


def _changed_words(layout: ModelLayout, task: Task) -> int:
    original = layout.tasks[task.offset - layout.commands.offset]
    return int(np.count_nonzero(words_of(original.commands) != words_of(task.commands)))


def _locations(original: Task, task: Task, job: Submitted) -> Iterator[tuple[str, Location]]:
    seen = {address.position: address for address in addresses_in(task, job.schema)}
    for address in addresses_in(original, job.schema):
        if (found := seen.get(address.position)) and found.offset >= address.offset:
            yield address.buffer, Location(found.buffer, found.offset - address.offset)


def _rest_of_arenas(model: Trace, known: dict[str, Location]) -> Iterator[tuple[str, Location]]:
    """Intermediate tensors that no task uses lie where the model says, if all the others do."""
    intermediates = [buffer for buffer in model.buffers if buffer.role == "intermediate"]
    starts = {
        Location(known[buffer.name].allocation, known[buffer.name].offset - buffer.arena_offset)
        for buffer in intermediates
        if buffer.name in known
    }
    if len(starts) == 1:
        ((allocation, start),) = starts
        yield from ((buffer.name, Location(allocation, start + buffer.arena_offset)) for buffer in intermediates)
