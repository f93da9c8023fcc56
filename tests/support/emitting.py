"""Checks of the open generator that tests and benchmarks share."""

from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from rkdiff.compare.expectation import expectation_of
from rkdiff.compare.trial import RIGHT, Executor
from rkdiff.decode.family import register_state
from rkdiff.emit.generate import generate
from rkdiff.execute.loader import loaded_trace
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES
from rkdiff.linter import lint
from rkdiff.workload.shape import Shape


class Match(NamedTuple):
    words: bool
    """Every task is the same in all its words, links included, and runs on the same core."""
    constants: bool
    """The words are the same, and so is every constant that they point at, apart from zeros at its end."""
    same_tasks: int
    """Those that are the same but for their links, in the same order."""
    tasks: int
    """Of the longer stream."""


def match(ours, theirs):
    """Of two schedules for the same number of cores."""
    unlinked = ([task.commands[: -CLOSING_WORDS * WORD_BYTES] for task in trace.tasks] for trace in (ours, theirs))
    same = sum(block.size for block in SequenceMatcher(None, *unlinked, autojunk=False).get_matching_blocks())
    words = [(task.commands, task.core) for task in ours.tasks] == [(task.commands, task.core) for task in theirs.tasks]
    return Match(words, words and _same_constants(ours, theirs), same, max(len(ours.tasks), len(theirs.tasks)))


def _same_constants(ours, theirs):
    targets = [[place.buffer for task in trace.tasks for place in task.relocations] for trace in (ours, theirs)]
    data = [{buffer.name: (buffer.data or b"").rstrip(b"\0") for buffer in trace.buffers} for trace in (ours, theirs)]
    return len(targets[0]) == len(targets[1]) and all(
        data[0][a] == data[1][b] for a, b in set(zip(*targets, strict=True))
    )


def lint_errors(trace):
    return [finding.message for finding in lint(loaded_trace(trace)) if finding.is_error]


def relative_error(results, expected, floor=0.0):
    """Of the worst output: the root mean square of the error over that of the result plus `floor`."""
    pairs = ((np.ravel(a).astype(float), np.ravel(b).astype(float)) for a, b in zip(results, expected, strict=True))
    return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) + floor * b.size**0.5) for a, b in pairs]))


def feature_bytes(trace):
    """The shared arena, and any map that has memory of its own."""
    maps = [buffer for buffer in trace.buffers if buffer.role in ("input", "intermediate", "output")]
    shared = max(buffer.arena_offset + buffer.size for buffer in maps if buffer.arena)
    return shared + sum(buffer.size for buffer in maps if not buffer.arena)


def fields_of(name, *fields):
    """For each field, its stored value in every task of the open stream."""
    state = register_state(generate(Shape.parse(name), with_data=False))
    columns = [state.field(field).tolist() for field in fields]
    return columns if len(fields) > 1 else columns[0]


def same_weights(ours, theirs):
    vendor = {buffer.name: buffer.data for buffer in theirs.buffers}
    return all(buffer.data == vendor.get(buffer.name) for buffer in ours.buffers if buffer.role == "weights")


def faults_of(trace, expectation=None):
    """Lint's errors, and what is wrong with the result on the software NPU."""
    outcome = Executor().run(trace, expectation or expectation_of(trace))
    wrong = "" if outcome.status == RIGHT else f"{outcome.status}: {outcome.summary}"
    return [finding.message for finding in outcome.findings if finding.is_error], wrong
