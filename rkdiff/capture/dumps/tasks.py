"""Finds the tasks among a dump's words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.capture.dumps.dump import Dump
from rkdiff.decode.rockchip import CONTROL_BLOCK
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.words import (
    CLOSING_WORDS,
    MARKER_TARGET,
    START_TARGET,
    WORD,
    WORD_BYTES,
    WRITE_FLAG,
    Words,
    target_of,
)
from rkdiff.util import limits

LINK, LENGTH, START = "PC_BASE_ADDRESS", "PC_REGISTER_AMOUNTS", "PC_OPERATION_ENABLE"
BLOCK_BYTES = 0x1000
_NOISE_RUN = 3
"""So many words without a known target are other memory; fewer are mistakes in a task, and stay."""
_LEAST_UNCLOSED = 3
"""The register writes that make a task of words that nothing closes."""


class FoundTask(NamedTuple):
    words: Words
    position: int | None


def register_writes(words: Words, schema: Schema) -> NDArray[np.bool_]:
    """The words that write within the block that their target selects, the control block aside."""
    result = np.zeros(len(words), bool)
    for block, target in schema.enums["target"].items():
        if block != CONTROL_BLOCK:
            pages = list({register.offset // BLOCK_BYTES for register in schema.registers if register.block == block})
            rows = np.flatnonzero(words["target"] == target | WRITE_FLAG)
            offsets = words["offset"][rows]
            result[rows] = np.isin(offsets // BLOCK_BYTES, pages) & (offsets % 4 == 0)
    return result


def is_command(words: Words, schema: Schema) -> NDArray[np.bool_]:
    """The words that have a known target."""
    blocks = (target | WRITE_FLAG for target in schema.enums["target"].values())
    return np.isin(words["target"], [MARKER_TARGET, START_TARGET, *blocks])


def writes_to(words: Words, schema: Schema, name: str) -> NDArray[np.bool_]:
    register = schema.register(name)
    return np.asarray((words["offset"] == register.offset) & (words["target"] == target_of(schema, register)))


def find_tasks(dump: Dump, schema: Schema) -> tuple[list[FoundTask], int]:
    """The tasks, and the number of other words that are not zero."""
    words = dump.words
    limits.check(len(words) * WORD_BYTES, limits.COMMAND_BYTES, "the size in bytes of the words")
    positions = dump.positions
    if positions is not None and (np.diff(positions) % WORD_BYTES).any():
        positions = None  # They count words or lines.
    filled = words.view("<u8") != 0
    writes = np.flatnonzero(register_writes(words, schema))
    closes = _closes(words, schema)
    ends = np.union1d(np.flatnonzero(closes | _before_gap(dump, positions)) + 1, [*dump.task_starts, len(words)])
    floors = np.maximum(np.append(0, ends[:-1]), _noise_ends(words, filled, writes, ends, schema))
    firsts, lasts = np.searchsorted(writes, floors), np.searchsorted(writes, ends)
    closed = np.append(False, closes)[ends]
    real = lasts - firsts >= np.where(closed, 1, _LEAST_UNCLOSED)
    limits.check(int(real.sum()), limits.TASKS, "the number of tasks")

    tasks, kept = [], 0
    starts, ends = writes[firsts[real]], np.where(closed[real], ends[real], writes[lasts[real] - 1] + 1)
    for start, end, is_closed in zip(starts.tolist(), ends.tolist(), closed[real].tolist(), strict=True):
        own = words[start:end]
        own = _with_closing_words(own, schema) if dump.omits_closing and is_closed else own
        tasks.append(FoundTask(own, None if positions is None else int(positions[start])))
        kept += int(np.count_nonzero(filled[start:end]))
    return tasks, int(np.count_nonzero(filled)) - kept


def _closes(words: Words, schema: Schema) -> NDArray[np.bool_]:
    """The start words; in a task that lacks one, the last closing word that it has."""
    starts = (words["target"] == START_TARGET) & (words["offset"] == schema.register(START).offset)
    tail = writes_to(words, schema, LENGTH) | ((words["target"] == MARKER_TARGET) & (words["offset"] == 0))
    later = np.append(tail | starts, np.zeros(2, bool))
    return np.asarray(starts | (tail & ~later[1:-1] & ~later[2:]))


def _before_gap(dump: Dump, positions: NDArray[np.int64] | None) -> NDArray[np.bool_]:
    if positions is None or not len(positions):
        return np.zeros(len(dump.words), bool)
    steps = np.diff(positions, append=positions[-1] + WORD_BYTES)
    return np.asarray(steps <= 0 if dump.omits_closing else steps != WORD_BYTES)


def _noise_ends(
    words: Words, filled: NDArray[np.bool_], writes: NDArray[np.int64], ends: NDArray[np.int64], schema: Schema
) -> NDArray[np.int64]:
    """For each end, where the last run of other memory before its register writes stops."""
    rows = np.flatnonzero(filled)
    noise = np.flatnonzero(~is_command(words, schema)[rows])
    runs = noise[_NOISE_RUN - 1 :][noise[_NOISE_RUN - 1 :] - noise[: 1 - _NOISE_RUN] == _NOISE_RUN - 1]
    stops, last_writes = np.append(0, rows[runs]), np.append(0, writes)[np.searchsorted(writes, ends)]
    return np.asarray(stops[np.searchsorted(stops, last_writes, "right") - 1])


def _with_closing_words(words: Words, schema: Schema) -> Words:
    """Puts back those of the link, the length and the marker that a listing leaves out for being zero."""
    if words["target"][-1] != START_TARGET:
        return words
    length = schema.register(LENGTH)
    control = target_of(schema, length)
    closing = [(0, 0, 0), (length.offset, 0, control), (0, 0, MARKER_TARGET), words[-1].item()]
    slots = {(schema.register(LINK).offset, control): 0, (length.offset, control): 1, (0, MARKER_TARGET): 2}
    end = len(words) - 1
    for offset, value, target in reversed(words[-CLOSING_WORDS:-1].tolist()):
        if (offset, target) in slots:
            closing[slots[offset, target]] = offset, value, target
        elif offset or value:
            break
        end -= 1
    return np.concatenate([words[:end], np.array(closing, WORD)])
