"""`TaskView` over all the tasks of a trace."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rkdiff.decode.family import register_state
from rkdiff.decode.rockchip import register_groups
from rkdiff.decode.state import NO_BUFFER, State
from rkdiff.decode.view.fields import Mask, Numbers
from rkdiff.decode.view.task import TaskView
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.dtype import DType
from rkdiff.trace import Trace


class TraceView(TaskView[Numbers, Mask]):
    """Every field and every property is an array with an element for each task, computed when it is first used."""

    def __init__(self, trace: Trace, state: State | None = None) -> None:
        self.trace, self.tasks = trace, trace.tasks
        self.chip = chip_named(trace.origin.chip)
        self.state = register_state(trace) if state is None else state
        self.schema = self.state.schema
        self._quantities: dict[str, Numbers] = {}
        self._block_columns = {register.block: column for column, register in enumerate(self.state.registers)}

    def __getitem__(self, name: str) -> Numbers:
        if name not in self._quantities:
            self._quantities[name] = (
                self._quantity(name) if self.has(name) else np.full(len(self.tasks), self.absent(name), np.int64)
            )
        return self._quantities[name]

    def _quantity(self, name: str) -> Numbers:
        """A register that no task has written holds its reset value, unless the trace leaves out writes of zero."""
        field = self.schema.field(name)
        reset = self.schema.register(field.register).reset
        if not reset or self.trace.omits_zeros:
            return self.state.quantity(name)
        written = self.last_writer(field.register) >= 0
        return np.where(written, self.state.quantity(name), field.quantity(field.extract(reset)))

    def runs(self, block: str) -> Mask:
        """The tasks that start a block, if the stream ever writes to it."""
        column = self._block_columns.get(block)
        return np.zeros(len(self.tasks), bool) if column is None else self.state.active[:, column]

    def where(self, condition: Mask, then: Numbers | int, otherwise: Numbers | int) -> Numbers:
        return np.where(condition, then, otherwise)

    def by_type(self, precision: str, measure: Callable[[DType], int]) -> Numbers:
        codes = range(self.field(precision).limit + 1)
        return np.array([measure(self.type_of_code(precision, code)) for code in codes], np.int64)[self[precision]]

    def dtype(self, precision: str, task: int) -> DType:
        """The number type that a precision field selects in one task."""
        return self.type_of_code(precision, int(self[precision][task]))

    def writes(self, register: str) -> Mask:
        """The tasks that write a register themselves."""
        column = self.state.columns.get(register)
        return np.zeros(len(self.tasks), bool) if column is None else self.state.written[:, column]

    def buffers(self, register: str) -> Numbers:
        """For an address register, the index of its buffer in `state.buffer_names`, or NO_BUFFER."""
        column = self.state.columns.get(register)
        return np.full(len(self.tasks), NO_BUFFER) if column is None else self.state.buffers[:, column].astype(np.int64)

    @cached_property
    def cores(self) -> Numbers:
        return np.array([task.core for task in self.tasks], np.int64)

    def last_writer(self, register: str) -> Numbers:
        """For each task, the task whose value of a register it uses; -1 if there is none in the trace."""
        writers = np.where(self.writes(register), np.arange(len(self.tasks)), -1)
        for rows in register_groups(self.chip, self.runs(self.schema.register(register).block), self.cores):
            writers[rows] = np.maximum.accumulate(writers[rows])
        return writers
