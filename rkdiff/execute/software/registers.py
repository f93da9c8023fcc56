"""The registers of one core: two groups a block, and the lookup tables."""

from __future__ import annotations

from functools import cache
from typing import Any, NoReturn

import numpy as np

from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.hardware.schema import Field, Schema
from rkdiff.hardware.words import START_BITS, START_TARGET, WRITE_FLAG, Words

TABLE_ENTRIES = 513
_TYPES = {"INT8": "i1", "INT16": "<i2", "FLOAT16": "<f2", "INT32": "<i4", "FLOAT32": "<f4"}


@cache
def _located(schema: Schema, name: str) -> tuple[Field, str, int]:
    field = schema.field(name)
    register = schema.register(field.register)
    return field, register.block, register.offset


class Registers:
    """Fields are read by name, from the group that the next start will use."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._targets = {number | WRITE_FLAG: block for block, number in schema.enums["target"].items()}
        self._current: dict[str, dict[int, int]] = {block: {} for block in START_BITS}
        self._other: dict[str, dict[int, int]] = {block: {} for block in START_BITS}
        self._table_setup = schema.register("DPU_LUT_ACCESS_CFG").offset
        self._table_port = schema.register("DPU_LUT_ACCESS_DATA").offset
        self._table_cursor = 0
        self.tables = np.zeros((2, TABLE_ENTRIES), np.float32)
        """The lower (LE) and upper (LO) lookup tables, which have one copy for both groups."""

    def load(self, words: Words) -> int | None:
        """Apply words up to the start word, and give its value."""
        self._current["PC"].clear()
        groups = {target: self._current.get(block) for target, block in self._targets.items()}
        dpu = self._current["DPU"]
        for offset, value, target in words.tolist():
            group = groups.get(target)
            if group is not None:
                group[offset] = value
                if offset >= self._table_setup and group is dpu:
                    self._access_table(offset)
            elif target == START_TARGET:
                return int(value)
        return None

    def _access_table(self, offset: int) -> None:
        if offset == self._table_setup:
            self._table_cursor = self["DPU_LUT_ACCESS_CFG.LUT_ADDR"]
        elif offset == self._table_port and self["DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE"]:
            if self._table_cursor < TABLE_ENTRIES:
                table = self["DPU_LUT_ACCESS_CFG.LUT_TABLE_ID"]
                self.tables[table, self._table_cursor] = self["DPU_LUT_ACCESS_DATA.LUT_ACCESS_DATA"]
            self._table_cursor += 1

    def swap(self, started: int) -> None:
        """Each block that ran turns to its other group."""
        for block, bit in START_BITS.items():
            if started & bit and block != "PC":
                self._current[block], self._other[block] = self._other[block], self._current[block]

    def __getitem__(self, name: str) -> int:
        """What a field stands for, with sign, shift and the minus one undone."""
        field, block, offset = _located(self._schema, name)
        return field.quantity(field.extract(self._current[block].get(offset, 0)))

    def wrote(self, name: str) -> bool:
        register = self._schema.register(name)
        return register.offset in self._current[register.block]

    def positive(self, name: str) -> int:
        if self[name] <= 0:
            register = self._schema.fields[name].register
            raise ExecutionError("it is 0" if self.wrote(register) else "no task has written it", field=name)
        return self[name]

    def bits(self, name: str, dtype: str) -> Any:
        """The low bits of a field as a number of that numpy type."""
        return np.array([self[name]], "<i8").view(dtype)[0]

    def choice(self, name: str, *known: str) -> str:
        """The schema's name for a field's value, which must be one of those that the caller can execute."""
        label = self._schema.fields[name].enum.get(self[name], "")
        if label not in known:
            self.refuse(name)
        return label

    def dtype(self, name: str, *known: str) -> np.dtype[Any]:
        """The type that a precision field selects."""
        return np.dtype(_TYPES[self.choice(name, *(known or _TYPES))])

    def require_zero(self, *names: str) -> None:
        for name in names:
            if self[name]:
                self.refuse(name)

    def refuse(self, name: str, circumstance: str = "") -> NoReturn:
        label = self._schema.fields[name].enum.get(self[name])
        value = f"{self[name]} ({label})" if label else self[name]
        raise UnsupportedModeError(f"the software NPU has no mode {value} {circumstance}".rstrip(), field=name)
