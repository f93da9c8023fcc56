"""Lints the jobs that reach the virtual NPU.

Lint takes about 10 ms however few tasks it is given, and test suites submit thousands of small jobs that differ only in
their values. So a job is linted at once only if no earlier one wrote the same registers. The others wait, and are
linted many at a time. What that finds is confirmed on a job alone, so that no finding depends on its neighbours.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rkdiff.capture.submitted import Submitted
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.words import words_of
from rkdiff.kernel import rknpu, rocket
from rkdiff.linter import Finding, lint
from rkdiff.trace import Buffer, Job, Origin, Relocation, Task, Trace
from rkdiff.virtual.problems import Problems

_MOST_WAITING_TASKS = 1024


class LoneJob(NamedTuple):
    """A job without its addresses. Buffers are named by their use, so the same job in new buffers is equal."""

    chip: Chip
    tasks: tuple[Task, ...]
    cores: int
    flags: int | None
    buffers: tuple[Buffer, ...]

    @classmethod
    def of(cls, submitted: Submitted, sizes: Mapping[str, int], chip: Chip) -> LoneJob:
        names, job = submitted.names_by_role(), submitted.job
        buffers = tuple(Buffer(new, "unknown", sizes[old]) for old, new in names.items())
        return cls(chip, _with_names(job.tasks, names), job.cores, job.flags, buffers)

    @property
    def registers(self) -> int:
        """Equal for jobs that write the same registers in the same order, and are started in the same way."""
        return hash((self.flags, *((task.core, words_of(task.commands)["offset"].tobytes()) for task in self.tasks)))

    def as_trace(self) -> Trace:
        # A batched job on rocket has flags, and is held to the rules for a chain.
        origin = Origin(self.chip.name, "program", driver=rocket.NAME if self.flags is None else rknpu.NAME)
        return Trace(origin, (Job(self.tasks, self.cores, self.flags),), self.buffers, loaded=True)


@lru_cache(maxsize=256)
def findings_of(job: LoneJob) -> tuple[Finding, ...]:
    return tuple(lint(job.as_trace()))


class JobLinter:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._lock = threading.RLock()
        self._waiting: dict[int, dict[LoneJob, list[int]]] = {}
        """By the registers that they write: jobs, each with the numbers of the submits that it was."""
        self._waiting_tasks = 0

    def add(self, job: LoneJob, number: int) -> None:
        with self._lock:
            if (alike := self._waiting.get(registers := job.registers)) is None:
                self._waiting[registers] = defaultdict(list)
                for finding in findings_of(job):
                    self._report(finding, number, 1)
                return
            if len(numbers := alike[job]) == 0:
                self._waiting_tasks += len(job.tasks)
            numbers.append(number)
            if self._waiting_tasks > _MOST_WAITING_TASKS:
                self.finish()

    def finish(self) -> None:
        """Lint the jobs that wait. Call this before the problems are read, from any thread."""
        with self._lock:
            for alike in self._waiting.values():
                if alike:
                    self._lint_together(list(alike), list(alike.values()))
                    alike.clear()
            self._waiting_tasks = 0

    def _lint_together(self, jobs: Sequence[LoneJob], submits: Sequence[list[int]]) -> None:
        for suspected in lint(_joined(jobs)) if len(jobs) > 1 else findings_of(jobs[0]):
            suspects = np.unique(np.array(suspected.tasks) // len(jobs[0].tasks)).tolist()
            kind = suspected.severity, suspected.rule, suspected.field
            for position, index in enumerate(suspects):
                same = (each for each in findings_of(jobs[index]) if (each.severity, each.rule, each.field) == kind)
                if finding := next(same, None):
                    self._report(finding, submits[index][0], sum(len(submits[rest]) for rest in suspects[position:]))
                    break

    def _report(self, finding: Finding, submit: int, count: int) -> None:
        self._problems.add(finding.severity, finding.message, submit, finding.task, finding.field, finding.rule, count)


def _joined(jobs: Sequence[LoneJob]) -> Trace:
    """One trace in which each job has buffers of its own."""
    parts: list[Job] = []
    buffers: list[Buffer] = []
    for number, job in enumerate(jobs):
        names = {buffer.name: f"{buffer.name} of job {number}" for buffer in job.buffers}
        parts.append(Job(_with_names(job.tasks, names), job.cores, job.flags))
        buffers += (replace(buffer, name=names[buffer.name]) for buffer in job.buffers)
    return replace(jobs[0].as_trace(), jobs=tuple(parts), buffers=tuple(buffers))


def _with_names(tasks: Sequence[Task], names: Mapping[str, str]) -> tuple[Task, ...]:
    return tuple(
        replace(task, relocations=tuple(Relocation(at, names[name]) for at, name in task.relocations)) for task in tasks
    )
