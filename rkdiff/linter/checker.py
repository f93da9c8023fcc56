"""What the rules read a trace through and report their findings to."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rkdiff.decode.state import State
from rkdiff.decode.view import Mask, Numbers, TraceView
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_TARGET, WORD_BYTES, Words, words_of
from rkdiff.linter.finding import Finding, Rule
from rkdiff.trace import Trace

Wording = str | Callable[[int], str]
"""Text, or what gives it for a task."""


class Checker(TraceView):
    """A view of a trace that also collects what the rules find."""

    def __init__(self, trace: Trace, state: State | None = None) -> None:
        super().__init__(trace, state)
        self.findings: list[Finding] = []
        self._settled: dict[str, Mask] = {}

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

    @cached_property
    def chained(self) -> Mask:
        """The tasks that share one start of the hardware with others."""
        return ~(self.first & self.last) & self.follows_links

    @cached_property
    def word_counts(self) -> Numbers:
        return np.array([len(task.commands) // WORD_BYTES for task in self.tasks], np.int64)

    @cached_property
    def words(self) -> Words:
        """The words of all tasks, and then an empty one, so that index -1 stands for no word."""
        whole = (task.commands[: count * WORD_BYTES] for task, count in zip(self.tasks, self.word_counts, strict=True))
        return words_of(b"".join((*whole, bytes(WORD_BYTES))))

    def tasks_of(self, words: Numbers) -> Numbers:
        """The tasks that hold the words at these indices."""
        return np.searchsorted(np.cumsum(self.word_counts), words, side="right")

    @cached_property
    def start_words(self) -> Numbers:
        """For each task, the index of its start word in `words`, or -1. Other words may follow it."""
        offset = self.schema.register("PC_OPERATION_ENABLE").offset
        found = np.flatnonzero((self.words["target"] == START_TARGET) & (self.words["offset"] == offset))
        indices = np.full(len(self.tasks), -1)
        indices[self.tasks_of(found)] = found
        return indices

    @cached_property
    def fills_callers_buffer(self) -> Mask:
        """Some chips' compiler ends with tasks that convert the output, which the runtime completes if it uses them."""
        ops = {number for number, op in enumerate(self.trace.ops) if op.type == "OutputOperator"}
        return np.array([task.op in ops for task in self.tasks], bool)

    @cached_property
    def writes_commands(self) -> Mask:
        """The tasks whose output is words of other tasks. The vendor's LSTM loops in this way."""
        names = {buffer.name for buffer in self.trace.buffers if buffer.role == "commands"}
        is_commands = np.array([*(name in names for name in self.state.buffer_names), False])
        return np.asarray(self.writes_memory & is_commands[self.buffers("DPU_DST_BASE_ADDR")])

    @cached_property
    def rewritten(self) -> Mask:
        """The tasks into whose words another task writes, so that they do not run as they are stored."""
        targets = np.sort(self["DPU_DST_BASE_ADDR.DST_BASE_ADDR"][self.writes_commands])
        starts = np.array([task.offset for task in self.tasks], np.int64)
        ends = starts + self.word_counts * WORD_BYTES
        return np.asarray(np.searchsorted(targets, starts) < np.searchsorted(targets, ends))

    @property
    def started(self) -> Mask:
        return self.start_words >= 0

    @property
    def follows_links(self) -> bool:
        """The rocket driver starts every task by itself."""
        return "rocket" not in self.trace.origin.driver

    def sure(self, *names: str) -> Mask:
        """The tasks that use these fields or registers, and for which the stream settles their values."""
        result = self._settles(self._register_of(names[0]))
        for name in names[1:]:
            result = result & self._settles(self._register_of(name))
        return result

    def _register_of(self, name: str) -> str:
        return (self.own_name(name) or name).partition(".")[0]

    def _settles(self, register: str) -> Mask:
        if register not in self._settled:
            known = self.state.in_effect(register)
            if not self.schema.has_register(register):
                known = self.runs(schema_of(RK3588).register(register).block)
            elif self.trace.omits_zeros:
                # What seems to be inherited may have been overwritten by a zero that the dump left out.
                known = self.runs(self.schema.register(register).block) & (self.writes(register) | ~known)
            self._settled[register] = known
        return self._settled[register]

    def report(
        self, rule: Rule, wrong: Mask, name: str, problem: Wording, expected: Numbers | int | None = None
    ) -> None:
        """Record one finding for all the wrong tasks. `expected` is a quantity.

        Where the chip lacks the field, the finding names the one that stands in for it, or there is none.
        """
        if not np.count_nonzero(wrong) or (name and not self.own_name(name)):
            return
        if name:
            name, expected = self.own_name(name), expected if self.has(name) else None
        tasks = tuple(np.flatnonzero(wrong).tolist())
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
        """Report the tasks in which a field does not stand for the expected quantity, if the chip has that field."""
        if not np.count_nonzero(where) or not self.has(name):
            return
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
