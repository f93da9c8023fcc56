"""From a defective layer to the tasks and fields that may be behind it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import onnx

from rkdiff.decode.family import register_state
from rkdiff.decode.overflows import Overflow, find_overflows
from rkdiff.decode.state import State
from rkdiff.execute.loader import loaded_trace
from rkdiff.linter import Finding, lint
from rkdiff.network.onnx.demands import demands
from rkdiff.network.onnx.model import OnnxModel
from rkdiff.network.results import Clue, Layer, TaskListing
from rkdiff.trace import Trace

_LISTED_TASKS = 3


class ClueFinder:
    """A compiled model's registers. Nothing is decoded until a defect asks for it."""

    def __init__(self, trace: Trace, model: OnnxModel, *, with_warnings: bool) -> None:
        """Lint's warnings are about what silicon may do, so they cannot explain a result of the software NPU."""
        self._trace, self._model, self._with_warnings = trace, model, with_warnings
        self._op_of_task = np.array([-1 if task.op is None else task.op for task in trace.tasks], np.intp)

    def tasks_of(self, ops: Sequence[int]) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.isin(self._op_of_task, ops)).tolist())

    def ops_with_errors(self) -> set[int]:
        return {int(self._op_of_task[task]) for each in self._findings if each.is_error for task in each.tasks}

    def is_in_stream(self, overflow: Overflow) -> bool:
        """The compiler also reports overflows in tasks that it tries and then drops."""
        return not overflow.field or bool(self._holding(overflow, range(len(self._op_of_task))))

    def explained(self, layer: Layer, ops: Sequence[int], part: Sequence[int], causes: Sequence[str]) -> Layer:
        """A defective layer with its known causes and other clues, and the fields of the tasks that they name."""
        nodes = [self._model.node_proto(index) for index in part]
        clues = (*(Clue("known fault", "", (), cause) for cause in causes), *layer.clues, *self._clues(ops, nodes))
        return replace(layer, clues=clues, listings=self._listings(layer.tasks, clues))

    def _clues(self, ops: Sequence[int], nodes: Sequence[onnx.NodeProto]) -> tuple[Clue, ...]:
        tasks = self.tasks_of(ops)
        if not tasks:
            return ()
        merged: dict[Clue, tuple[int, ...]] = {}
        for clue in (*self._contradictions(ops, nodes), *self._overflows(tasks), *self._lint(tasks)):
            key = replace(clue, tasks=())
            merged[key] = merged.get(key, ()) + clue.tasks
        return tuple(replace(clue, tasks=found) for clue, found in merged.items())

    def _listings(self, tasks: Sequence[int], clues: Sequence[Clue]) -> tuple[TaskListing, ...]:
        """The first task of each clue, or failing that the layer's first tasks: every field that is not zero."""
        chosen = sorted({clue.tasks[0] for clue in clues if clue.tasks}) or tasks
        named = {clue.field for clue in clues}
        return tuple(TaskListing(task, dict(self._fields(task, named))) for task in chosen[:_LISTED_TASKS])

    @cached_property
    def _loaded(self) -> Trace:
        return loaded_trace(self._trace)

    @cached_property
    def _state(self) -> State:
        return register_state(self._loaded)

    @cached_property
    def _findings(self) -> list[Finding]:
        return [finding for finding in lint(self._loaded) if finding.is_error or self._with_warnings]

    def _fields(self, task: int, named: set[str]) -> Iterator[tuple[str, int]]:
        state = self._state
        for column in np.flatnonzero(state.known[task] & state.active[task]):
            for field in state.registers[column].fields:
                stored = field.extract(int(state.values[task, column]))
                if stored or field.full_name in named:
                    yield field.full_name, stored

    def _using(self, field: str, tasks: Sequence[int]) -> list[int]:
        in_effect = self._state.in_effect(self._state.schema.field(field).register)
        return [task for task in tasks if in_effect[task]]

    def _contradictions(self, ops: Sequence[int], nodes: Sequence[onnx.NodeProto]) -> Iterator[Clue]:
        for demand in demands(self._trace, ops, nodes):
            tasks, held = self._using(demand.field, self.tasks_of([demand.op])), self._state.quantity(demand.field)
            # Tiles in the middle have no padding, so it is enough that one task agrees.
            if tasks and demand.value not in held[tasks]:
                yield Clue("model", demand.field, tuple(tasks), f"{demand.text}, but the stream holds {held[tasks[0]]}")

    def _overflows(self, tasks: Sequence[int]) -> Iterator[Clue]:
        for overflow in find_overflows(self._trace.log):
            if found := self._holding(overflow, tasks):
                yield Clue("compiler", overflow.name, found, overflow.message)

    def _holding(self, overflow: Overflow, tasks: Sequence[int]) -> tuple[int, ...]:
        """The compiler's messages name no op, so they go to the tasks that hold what was left of the value."""
        if not overflow.field:
            return ()
        left, held = {value & overflow.limit for value in overflow.values}, self._state.field(overflow.field)
        return tuple(task for task in self._using(overflow.name, tasks) if held[task] in left)

    def _lint(self, tasks: Sequence[int]) -> Iterator[Clue]:
        for finding in self._findings:
            if found := tuple(sorted(set(finding.tasks) & set(tasks))):
                yield Clue("lint", finding.field, found, finding.message)
