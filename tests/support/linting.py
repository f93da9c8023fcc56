"""Healthy streams for lint and ways to break them, which tests and benchmarks share."""

from dataclasses import replace
from functools import cache

import numpy as np

from rkdiff.capture import dumps
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.lookup import find_fields
from rkdiff.execute.loader import loaded_trace
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import words_of
from rkdiff.linter import lint
from rkdiff.sources import SourceOptions, open_source


def errors_in(trace):
    """Of every schedule."""
    schedules = {job.cores for job in trace.jobs}
    findings = (finding for cores in schedules for finding in lint(loaded_trace(trace.schedule(cores))))
    return [finding for finding in findings if finding.is_error]


def proven_trace(path):
    """The submits of a case that passed on a board."""
    with np.load(path) as case:
        return dumps.read(case["words"].tobytes())


@cache
def healthy(source, cores=None):
    return loaded_trace(open_source(source, SourceOptions(cores=cores)))


def field(name):
    (found,) = find_fields(schema_of(RK3588).registers, name)
    return found


def edited(source, changes, task=0):
    return with_edits(healthy(source), [Edit(task, field(name), value) for name, value in changes.items()])


def with_task(trace, number, **changes):
    tasks = tuple(replace(task, **changes) if index == number else task for index, task in enumerate(trace.tasks))
    return replace(trace, jobs=(replace(trace.jobs[0], tasks=tasks),))


def without(trace, number, register):
    words = words_of(trace.tasks[number].commands).copy()
    words[words["offset"] == schema_of(RK3588).register(register).offset] = (0, 0, 0)
    return with_task(trace, number, commands=words.tobytes())


def bare(trace):
    """As a dump has it."""
    return replace(trace, tensors=(), ops=(), buffers=tuple(replace(buffer, size=0) for buffer in trace.buffers))


def only(trace, rule):
    (finding,) = (finding for finding in lint(trace, notes=True) if finding.rule == rule)
    return finding
