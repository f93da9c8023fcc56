"""The links between tasks, for streams that do not bring usable ones."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import (
    CLOSING_WORDS,
    MARKER_TARGET,
    START_TARGET,
    WORD,
    WORD_BYTES,
    target_of,
    words_of,
)
from rkdiff.trace import Job, Task
from rkdiff.util.integers import round_up


def submittable(job: Job, chip: Chip) -> Job:
    """The job as it is, or laid out and linked afresh if its tasks were started one by one or have no offsets."""
    spans = sorted({(task.offset, task.commands) for task in job.tasks})
    apart = all(offset + len(commands) <= following for (offset, commands), (following, _) in pairwise(spans))
    if apart and all(task.enable_mask is not None and task.offset >= 0 for task in job.tasks):
        return job
    tasks, offset = [], 0
    for task in job.tasks:
        tasks.append(replace(_with_closing_words(task, chip), offset=offset))
        offset += round_up(len(tasks[-1].commands), chip.task_alignment)
    return replace(job, tasks=tuple(_linked(*pair, chip) for pair in zip(tasks, successors(tuple(tasks)), strict=True)))


def successors(tasks: tuple[Task, ...]) -> list[Task | None]:
    """For each task, the next one on its core."""
    following = [second if second.core == first.core else None for first, second in pairwise(tasks)]
    return [*following, None][: len(tasks)]


def _with_closing_words(task: Task, chip: Chip) -> Task:
    words, schema = words_of(task.commands), schema_of(chip)
    control = target_of(schema, schema.register("PC_BASE_ADDRESS"))
    starts = np.flatnonzero(words["target"] == START_TARGET)
    end = int(starts[0]) if len(starts) else len(words)
    closing = np.zeros(CLOSING_WORDS, WORD)
    closing[1] = schema.register("PC_REGISTER_AMOUNTS").offset, 0, control
    closing[2] = 0, 0, MARKER_TARGET
    if len(starts):
        closing[3] = words[end]
    while end and words["target"][end - 1] in (0, MARKER_TARGET, control):
        end -= 1
    relocations = tuple(entry for entry in task.relocations if entry.position < end * WORD_BYTES)
    return replace(task, commands=words[:end].tobytes() + closing.tobytes(), relocations=relocations)


def _linked(task: Task, following: Task | None, chip: Chip) -> Task:
    words, schema = words_of(task.commands).copy(), schema_of(chip)
    if len(words) < CLOSING_WORDS:
        return task
    link, length = schema.register("PC_BASE_ADDRESS"), schema.field("PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT")
    closing = words[-CLOSING_WORDS:]
    closing[0] = (link.offset, following.offset, target_of(schema, link)) if following else (0, 0, 0)
    amount = chip.link_amount(len(following.commands) // WORD_BYTES) if following else 0
    closing["value"][1] = length.insert(int(closing["value"][1]), amount)
    return replace(task, commands=words.tobytes())
