"""The effective registers of every task, for any chip family."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.schema import Field, Register, Schema

NO_BUFFER = -1


@dataclass(frozen=True, eq=False)
class State:
    """A table with a row for each task and a column for each register that the stream writes."""

    schema: Schema
    registers: tuple[Register, ...]
    values: NDArray[np.uint64]
    """What the register holds when the task starts; 0 where it is not `known`."""
    written: NDArray[np.bool_]
    """The task itself writes the register."""
    known: NDArray[np.bool_]
    """The task writes the register or inherits it from an earlier task of the trace."""
    buffers: NDArray[np.int32]
    """For an address, the index of the buffer that it is an offset into; else NO_BUFFER."""
    buffer_names: tuple[str, ...]
    active: NDArray[np.bool_]
    """The task starts the block that the register belongs to, so that its value counts."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {register.name: column for column, register in enumerate(self.registers)}

    def field(self, name: str | Field) -> NDArray[np.int64]:
        """A field as stored, for every task; 0 where it was never written."""
        field = self.schema.field(name) if isinstance(name, str) else name
        column = self.columns.get(field.register)
        if column is None:
            return np.zeros(len(self), np.int64)
        return ((self.values[:, column] >> np.uint64(field.low)) & np.uint64(field.limit)).astype(np.int64)

    def quantity(self, name: str) -> NDArray[np.int64]:
        """What a field stands for, for every task: sign, shift and the minus one undone."""
        field = self.schema.field(name)
        stored = self.field(field)
        if field.signed:
            stored = np.where(stored > field.limit // 2, stored - field.limit - 1, stored)
        return (stored << field.shift) + int(field.minus_one)

    def in_effect(self, register: str) -> NDArray[np.bool_]:
        """The tasks in which a register has a value and its block runs."""
        column = self.columns.get(register)
        return np.zeros(len(self), bool) if column is None else self.known[:, column] & self.active[:, column]

    def buffer_of(self, register: str, task: int) -> str | None:
        """The name of the buffer that an address register points into."""
        column = self.columns.get(register)
        index = NO_BUFFER if column is None else int(self.buffers[task, column])
        return None if index == NO_BUFFER else self.buffer_names[index]
