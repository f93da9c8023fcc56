"""The registers of one core, and the view of them that a running task has."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import TaskView
from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import BY_PRECISION, DType
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, WRITE_FLAG, Words

TABLE_ENTRIES = 513
_CONTROL = "PC"
Group = dict[int, int]
"""The registers of a block that have been written, by offset."""


@cache
def _field_places(schema: Schema) -> dict[str, tuple[str, int, int, int, int, int, int, int]]:
    """For each field, all that is needed to read it quickly: a task reads about a hundred."""
    return {
        field.full_name: (
            register.block, register.offset, register.reset, field.low, field.limit,
            (field.limit + 1) // 2 * field.signed, field.shift, int(field.minus_one),
        )
        for register in schema.registers
        for field in register.fields
    }  # fmt: skip


class RegisterFile:
    """The register groups of each block, and the lookup tables. They keep their values from job to job."""

    def __init__(self, chip: Chip) -> None:
        self.chip, self.schema = chip, schema_of(chip)
        self._blocks = {number | WRITE_FLAG: block for block, number in self.schema.enums["target"].items()}
        self._groups = {block: deque[Group]({} for _ in range(chip.register_groups)) for block in START_BITS}
        self._table_setup = self.schema.register("DPU_LUT_ACCESS_CFG")
        self._table_port = self.schema.register("DPU_LUT_ACCESS_DATA")
        self._table_cursor = 0
        self._tables = np.zeros((2, TABLE_ENTRIES), np.int16)

    def start(self, words: Words) -> RunningTask | None:
        """Apply words up to the start word, and turn the blocks that it starts to their next group."""
        current = {block: groups[0] for block, groups in self._groups.items()}
        current[_CONTROL].clear()
        by_target = {target: current.get(block) for target, block in self._blocks.items()}
        dpu, setup, port = current["DPU"], self._table_setup.offset, self._table_port.offset
        entries: list[int] = []
        task = None
        for offset, value, target in words.tolist():
            group = by_target.get(target)
            if group is not None:
                if group is dpu and offset == port:
                    entries.append(value)
                elif group is dpu and offset == setup:
                    self._write_table(dpu.get(setup, 0), entries)
                    self._table_cursor = self._table_setup.field("LUT_ADDR").extract(value)
                group[offset] = value
            elif target == START_TARGET:
                task = RunningTask(self, current, value, self._tables)
                break
        self._write_table(dpu.get(setup, 0), entries)
        for block, groups in self._groups.items():
            if task and block != _CONTROL and task.runs(block):
                groups.rotate()
        return task

    def _write_table(self, setup: int, entries: list[int]) -> None:
        """Store the entries that came through the data port since the last setup word, and empty the list."""
        if entries and self._table_setup.field("LUT_ACCESS_TYPE").extract(setup):
            room = self._tables[self._table_setup.field("LUT_TABLE_ID").extract(setup), self._table_cursor :]
            room[: len(entries)] = np.array(entries[: len(room)], np.uint32).astype(np.int16)
            self._table_cursor += len(entries)
        entries.clear()


class RunningTask(TaskView[int, bool]):
    """One task's registers. It is valid until the next task is loaded."""

    def __init__(self, file: RegisterFile, groups: dict[str, Group], started: int, tables: NDArray[np.int16]) -> None:
        self.chip, self.schema = file.chip, file.schema
        self.started = started
        """The value of the start word."""
        self.tables = tables
        """The lower (LE) and upper (LO) lookup tables."""
        self._groups, self._places = groups, _field_places(file.schema)

    def __getitem__(self, name: str) -> int:
        block, offset, reset, low, limit, sign, shift, added = self._places[name]
        stored = self._groups[block].get(offset, reset) >> low & limit
        return ((stored ^ sign) - sign << shift) + added

    def runs(self, block: str) -> bool:
        return self.started & START_BITS[block] != 0

    def where(self, condition: bool, then: int, otherwise: int) -> int:
        return then if condition else otherwise

    def by_type(self, precision: str, measure: Callable[[DType], int]) -> int:
        return measure(self.type_of_code(precision, self[precision]))

    def wrote(self, register: Register) -> bool:
        return register.offset in self._groups[register.block]

    def positive(self, name: str) -> int:
        value = self[name]
        if value <= 0:
            written = self.wrote(self.schema.register(self.schema.fields[name].register))
            raise ExecutionError("it is 0" if written else "no task has written it", field=name)
        return value

    def constant(self, name: str, dtype: DType) -> Any:
        """The low bits of a field as a number of that type."""
        if dtype.is_integer:
            sign = 1 << dtype.bits - 1
            return (self[name] & 2 * sign - 1 ^ sign) - sign
        return np.frombuffer(self[name].to_bytes(8, "little", signed=True), dtype.numpy)[0]

    def choice(self, name: str, *known: str) -> str:
        """The schema's name for a field's value, which must be one of those that the caller can execute."""
        label = self.schema.fields[name].enum.get(self[name], "")
        if label not in known:
            self.refuse(name)
        return label

    def dtype(self, name: str, *known: DType) -> DType:
        """The type that a precision field selects, which must be one of those given, if any are."""
        dtype = BY_PRECISION.get(self.schema.fields[name].enum.get(self[name], ""))
        if dtype is None or (known and dtype not in known):
            self.refuse(name)
        return dtype

    def require_zero(self, *names: str) -> None:
        for name in names:
            if self[name]:
                self.refuse(name)

    def refuse(self, name: str, circumstance: str = "") -> NoReturn:
        label = self.schema.fields[name].enum.get(self[name])
        value = f"{self[name]} ({label})" if label else self[name]
        raise UnsupportedModeError(f"the software NPU has no mode {value} {circumstance}".rstrip(), field=name)
