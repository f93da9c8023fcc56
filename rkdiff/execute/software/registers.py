"""The registers of one core, and the view of them that a running task has."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import TaskView
from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import BY_PRECISION, INT32, DType
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, Words, target_of

TABLE_ENTRIES = 513
_CONTROL = "PC"
_ANY_BLOCK = sum(set(START_BITS.values()))
_WRITTEN = np.full(1, 1 << 32, np.int64)
"""Set above the value of a register that some task has written."""


class _RegisterMap:
    """Arrays with which all the words of a task are applied, and all its fields are read, in a few operations.

    Each register has a slot. One more slot takes the words that write no register.
    """

    def __init__(self, schema: Schema) -> None:
        registers = [register for register in schema.registers if register.block in schema.enums["target"]]
        self.spare = len(registers)
        self.slots = np.full(1 << 16, self.spare, np.intp)
        """By offset."""
        self.slots[[register.offset for register in registers]] = range(len(registers))
        self.targets = np.array([*(target_of(schema, register) for register in registers), 0], np.uint16)
        self.resets = np.array([*(register.reset for register in registers), 0], np.int64)
        self.control = np.flatnonzero([register.block == _CONTROL for register in registers])
        self._start_bits = np.array([*(START_BITS.get(r.block, 0) * (r.block != _CONTROL) for r in registers), 0])
        self._turns: dict[tuple[int, int], NDArray[np.intp]] = {}
        fields = [(slot, field) for slot, register in enumerate(registers) for field in register.fields]
        self.numbers = {field.full_name: number for number, (_, field) in enumerate(fields)}
        aliases = schema.by_any_name.items()
        self.numbers |= {name: self.numbers[f.full_name] for name, f in aliases if f.full_name in self.numbers}
        self.types = {
            name: {code: BY_PRECISION[label] for code, label in field.enum.items() if label in BY_PRECISION}
            for name, field in aliases
            if name in self.numbers
        }
        rows = [(slot, f.low, f.limit, (f.limit + 1) // 2 * f.signed, f.shift, f.minus_one) for slot, f in fields]
        self._columns = tuple(np.array(rows, np.int64).T.copy())

    def quantities(self, values: NDArray[np.int64]) -> list[int]:
        """What every field stands for, in the order of `numbers`."""
        slot, low, limit, sign, shift, added = self._columns
        return ((((values.take(slot) >> low & limit) ^ sign) - sign << shift) + added).tolist()  # type: ignore[no-any-return]

    def turned(self, groups: NDArray[np.int64], started: int) -> NDArray[np.int64]:
        """Values by group and slot, once the blocks that a start value runs have turned to their next group."""
        key = len(groups), started & _ANY_BLOCK
        if key not in self._turns:
            places = np.arange(groups.size).reshape(groups.shape)
            self._turns[key] = np.where(self._start_bits & started, np.roll(places, -1, axis=0), places)
        return groups.take(self._turns[key])


_register_map = cache(_RegisterMap)


@lru_cache(maxsize=64)
def _float_with_bits(bits: int, dtype: DType) -> Any:
    return np.frombuffer(bits.to_bytes(8, "little", signed=True), dtype.numpy)[0]


class RegisterFile:
    """The register groups of each block, and the lookup tables. They keep their values from job to job."""

    def __init__(self, chip: Chip) -> None:
        self.chip, self.schema = chip, schema_of(chip)
        self.map = _register_map(self.schema)
        self._groups = np.tile(self.map.resets, (chip.register_groups, 1))
        """By group and slot. The next task uses the first row."""
        self._table_setup = self.schema.register("DPU_LUT_ACCESS_CFG")
        self._table_writing = self._table_setup.field("LUT_ACCESS_TYPE").mask
        self._table_address = self._table_setup.field("LUT_ADDR")
        self._setup_slot = int(self.map.slots[self._table_setup.offset])
        self._port_slot = int(self.map.slots[self.schema.register("DPU_LUT_ACCESS_DATA").offset])
        self._table_cursor = 0
        self.tables = np.zeros((2, TABLE_ENTRIES), np.int16)

    def start(self, words: Words) -> RunningTask | None:
        """Apply words up to the start word, and turn the blocks that it starts to their next group."""
        targets, values, current = words["target"], words["value"] | _WRITTEN, self._groups[0]
        slots = self.map.slots.take(words["offset"])
        # The words that write no register are few: the start word, the marker and words of zeros.
        others = (self.map.targets.take(slots) != targets).nonzero()[0]
        slots[others] = self.map.spare
        end = next((index for index in others.tolist() if targets.item(index) == START_TARGET), len(words))
        slots = slots[:end]
        self._write_tables(slots, values, current.item(self._setup_slot))
        current[self.map.control] = 0
        current[slots] = values[:end]  # Of several words for one register, the last stays.
        if end == len(words):
            return None
        started = words["value"].item(end)
        self._groups = self.map.turned(self._groups, started)
        return RunningTask(self, current, started)

    def _write_tables(self, slots: NDArray[np.intp], values: NDArray[np.int64], setup: int) -> None:
        """Store the entries that come through the data port. Each word for the setup register begins a new run."""
        begin = 0
        for end in (*(slots == self._setup_slot).nonzero()[0].tolist(), len(slots)):
            if setup & self._table_writing:
                entries = values[begin:end][slots[begin:end] == self._port_slot]
                room = self.tables[self._table_setup.field("LUT_TABLE_ID").extract(setup), self._table_cursor :]
                room[: len(entries)] = entries[: len(room)].astype(np.int16)
                self._table_cursor += len(entries)
            if end < len(slots):
                begin, setup = end, values.item(end)
                self._table_cursor = self._table_address.extract(setup)


class RunningTask(TaskView[int, bool]):
    """One task's registers."""

    def __init__(self, file: RegisterFile, values: NDArray[np.int64], started: int) -> None:
        self.chip, self.schema = file.chip, file.schema
        self.started = started
        """The value of the start word."""
        self.tables = file.tables
        """The lower (LE) and upper (LO) lookup tables. The next task may change them."""
        self._values, self._slots, self._types = values, file.map.slots, file.map.types
        self._numbers, self._quantities = file.map.numbers, file.map.quantities(values)

    def __getitem__(self, name: str) -> int:
        try:
            return self._quantities[self._numbers[name]]
        except KeyError:
            return int(self.absent(name))

    # Shorter ways to what the base class defines, since a task asks for these dozens of times.

    def has(self, name: str) -> bool:
        return name in self._numbers

    def holds(self, name: str, label: str, *others: str) -> bool:
        return self.field(name).enum.get(self[name]) in (label, *others)

    def least(self, first: int, second: int) -> int:
        return first if first < second else second

    def most(self, first: int, second: int) -> int:
        return first if first > second else second

    def bits(self, precision: str) -> int:
        return (self._type(precision) or INT32).bits

    def _type(self, precision: str) -> DType | None:
        if precision in self._types:
            return self._types[precision].get(self._quantities[self._numbers[precision]])
        return BY_PRECISION.get(self.field(precision).enum.get(self[precision], ""))

    def runs(self, block: str) -> bool:
        return self.started & START_BITS[block] != 0

    def where(self, condition: bool, then: int, otherwise: int) -> int:
        return then if condition else otherwise

    def by_type(self, precision: str, measure: Callable[[DType], int]) -> int:
        return measure(self._type(precision) or INT32)

    def wrote(self, register: Register) -> bool:
        return self._values.item(self._slots.item(register.offset)) >> 32 != 0

    def positive(self, name: str) -> int:
        value = self[name]
        if value <= 0:
            written = self.wrote(self.schema.register(self.field(self.own_name(name)).register))
            raise ExecutionError("it is 0" if written else "no task has written it", field=name)
        return value

    def constant(self, name: str, dtype: DType) -> Any:
        """The low bits of a field as a number of that type."""
        if dtype.is_integer:
            sign = 1 << dtype.bits - 1
            return (self[name] & 2 * sign - 1 ^ sign) - sign
        return _float_with_bits(self[name], dtype)

    def choice(self, name: str, *known: str) -> str:
        """The schema's name for a field's value, which must be one of those that the caller can execute."""
        label = self.field(name).enum.get(self[name], "")
        if label not in known:
            self.refuse(name)
        return label

    def dtype(self, name: str, *known: DType) -> DType:
        """The type that a precision field selects, which must be one of those given, if any are."""
        dtype = self._type(name)
        if dtype is None or (known and dtype not in known):
            self.refuse(name)
        return dtype

    def require_zero(self, *names: str) -> None:
        for name in names:
            if self[name]:
                self.refuse(name)

    def refuse(self, name: str, circumstance: str = "") -> NoReturn:
        label = self.field(name).enum.get(self[name])
        value = f"{self[name]} ({label})" if label else self[name]
        raise UnsupportedModeError(f"the software NPU has no mode {value} {circumstance}".rstrip(), field=name)
