"""Turns steps into tasks: chooses between full tasks and deltas, places them and links them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.registers import words as encoding
from rkdiff.emit.registers.settings import Settings, Step
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES, Words
from rkdiff.trace import Buffer, Relocation, Task, Tensor
from rkdiff.util.integers import round_up


class TaskBody(NamedTuple):
    """A task that has words but no place yet."""

    words: Words
    """With room for the closing words."""
    relocations: tuple[Relocation, ...]
    op: int
    step: Step


class Schedule(NamedTuple):
    tasks: Sequence[Task]
    steps: Sequence[Step]
    """For each task, where its values came from."""
    buffers: Sequence[Buffer] = ()
    """With `tensors`, memory that only this schedule needs."""
    tensors: Sequence[Tensor] = ()


def bodies(chip: Chip, op: int, steps: Sequence[Step], shared: bool = False) -> Iterator[TaskBody]:
    """From an op's third task on, only what differs from the task two back, which used the same register group.

    There are no deltas in an op that cores share, or in one that uses the lookup tables, whose tasks reset the groups.
    """
    deltas = not shared and all(step.table is None for step in steps)
    run = ((dialect := dialect_of(chip)) and dialect.longest_delta_run) or chip.max_tasks_per_start
    templates: dict[tuple[Settings, Settings | None], tuple[Words, dict[str, int]]] = {}
    for number, step in enumerate(steps):
        follows = deltas and number % run >= chip.register_groups
        before = steps[number - chip.register_groups] if follows else None
        key = step.settings, before.settings if before else None
        if key not in templates:
            templates[key] = encoding.template(step, before, prelude=not shared)
        template, indices = templates[key]
        words = template.copy()
        values, relocations = words["value"], []
        for address in step.addresses:
            values[indices[address.register]] = address.offset
            relocations.append(Relocation(indices[address.register] * WORD_BYTES, address.buffer))
        yield TaskBody(words, tuple(sorted(relocations)), op, step)


def link(chip: Chip, tasks: Sequence[TaskBody], start: int = 0, core: int = 0, cores: int = 1) -> list[Task]:
    """Place tasks one after another from byte `start`, and close each with a link to the next. The last has none."""
    offsets = list(accumulate((round_up(task.words.nbytes, chip.task_alignment) for task in tasks), initial=start))
    linked = []
    for number, (words, relocations, op, step) in enumerate(tasks):
        following = (offsets[number + 1], len(tasks[number + 1].words)) if number + 1 < len(tasks) else None
        mask = encoding.enable_mask(step.blocks)
        words[-CLOSING_WORDS:] = encoding.closing_words(chip, mask, following, cores)
        linked.append(
            Task(
                words.tobytes(), relocations, offsets[number], op, core,
                mask, encoding.interrupt_mask(step.blocks), encoding.ALL_INTERRUPTS, flags=0,
            )
        )  # fmt: skip
    return linked


def end_of(chip: Chip, tasks: Sequence[Task]) -> int:
    """Where the next task may start."""
    return max((round_up(task.offset + len(task.commands), chip.task_alignment) for task in tasks), default=0)
