"""What the rules read a trace through and report their findings to."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rkdiff.decode.state import State
from rkdiff.decode.view import Mask, Numbers, TraceView
from rkdiff.linter.finding import Finding, Rule
from rkdiff.trace import Trace

Wording = str | Callable[[int], str]
"""Text, or what gives it for a task."""


class Checker(TraceView):
    """A view of a trace that also collects what the rules find."""

    def __init__(self, trace: Trace, state: State | None = None) -> None:
        super().__init__(trace, state)
        self.findings: list[Finding] = []

    @cached_property
    def first(self) -> Mask:
        """The tasks that the driver starts: the first of each job on each core."""
        jobs = np.repeat(np.arange(len(self.trace.jobs)), [len(job.tasks) for job in self.trace.jobs])
        return np.asarray((np.diff(jobs, prepend=-1) != 0) | (np.diff(self.cores, prepend=-1) != 0))

    @cached_property
    def last(self) -> Mask:
        return np.roll(self.first, -1)

    @cached_property
    def chain_start(self) -> Numbers:
        """For each task, the first task of its job on its core."""
        return np.maximum.accumulate(np.where(self.first, np.arange(len(self.tasks)), 0))

    @property
    def follows_links(self) -> bool:
        """The rocket driver starts every task by itself."""
        return "rocket" not in self.trace.origin.driver

    def sure(self, *names: str) -> Mask:
        """The tasks that use these fields or registers, and for which the stream settles their values."""
        result = np.ones(len(self.tasks), bool)
        for name in names:
            register = self.schema.register(name.partition(".")[0])
            known = self.state.in_effect(register.name)
            if self.trace.omits_zeros:
                # What seems to be inherited may have been overwritten by a zero that the dump left out.
                known = self.runs(register.block) & (self.writes(register.name) | ~known)
            result &= known
        return result

    def report(
        self, rule: Rule, wrong: Mask, name: str, problem: Wording, expected: Numbers | int | None = None
    ) -> None:
        """Record one finding for all the wrong tasks. `expected` is a quantity."""
        tasks = tuple(np.flatnonzero(wrong).tolist())
        if not tasks:
            return
        task, value, right = tasks[0], None, None
        if name:
            field = self.schema.field(name)
            value = int(self.state.field(field)[task]) if self.sure(name)[task] else None
            if expected is not None:
                right = (_at(expected, task) - field.minus_one) >> field.shift
                right = right & field.limit if field.signed else right
        self.findings.append(
            Finding(rule.severity, rule.name, tasks, name, _said(problem, task), rule.consequence, value, right)
        )

    def expect(self, rule: Rule, where: Mask, name: str, expected: Numbers | int, reason: Wording) -> None:
        """Report the tasks in which a field does not stand for the expected quantity."""
        field = self.schema.field(name)

        def shown(quantity: int) -> str:
            stored = quantity - field.minus_one
            meaning = field.enum.get(stored) or (f"meaning {quantity}" if field.minus_one else "")
            return f"{stored} ({meaning})" if meaning else str(stored)

        def problem(task: int) -> str:
            why = _said(reason, task)
            return f"{field.name} is {shown(int(self[name][task]))} and should be {shown(_at(expected, task))}: {why}."

        self.report(rule, where & self.sure(name) & (self[name] != expected), name, problem, expected)


def rounded_up(count: Numbers, multiple: Numbers | int) -> Numbers:
    return units_for(count, multiple) * multiple


def units_for(count: Numbers, unit: Numbers | int) -> Numbers:
    """Division that rounds up. A unit of 0, which a faulty stream can state, is taken as 1."""
    return -(-count // np.maximum(unit, 1))


def _at(numbers: Numbers | int, task: int) -> int:
    return numbers if isinstance(numbers, int) else int(numbers[task])


def _said(wording: Wording, task: int) -> str:
    return wording if isinstance(wording, str) else wording(task)
