"""What is known of a chip's registers."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from rkdiff.errors import RkdiffError


class FieldOverflowError(RkdiffError):
    """A value does not fit its field."""


@dataclass(frozen=True, eq=False)
class Field:
    """A run of bits in a register. Values are as stored unless a name says otherwise."""

    register: str
    name: str
    low: int
    high: int
    doc: str = ""
    enum: Mapping[int, str] = dataclasses.field(default_factory=dict)
    is_address: bool = False
    minus_one: bool = False
    """The stored value is the count less one."""
    signed: bool = False
    shift: int = 0
    """The stored value is the quantity shifted right by this many bits."""
    notes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Further attributes from rkdiff's XML namespace."""

    @cached_property
    def full_name(self) -> str:
        return f"{self.register}.{self.name}"

    @property
    def names(self) -> list[str]:
        """Its full name, those that it had in earlier releases, and the RK3588's if that has it in another register."""
        return [self.full_name, *self.notes.get("was", "").split(), *self.notes.get("same", "").split()]

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    @cached_property
    def limit(self) -> int:
        """The largest stored value."""
        return (1 << self.width) - 1

    @property
    def mask(self) -> int:
        return self.limit << self.low

    @property
    def reserved(self) -> bool:
        return self.name.upper().startswith("RESERVED")

    def extract(self, register_value: int) -> int:
        return (register_value >> self.low) & self.limit

    def quantity(self, stored: int) -> int:
        """What a stored value stands for: sign, shift and the minus one undone."""
        if self.signed and stored > self.limit // 2:
            stored -= self.limit + 1
        return (stored << self.shift) + self.minus_one

    def pack(self, stored: int) -> int:
        """The bits of a value in their place. A signed field also takes negative values."""
        lowest = -(self.limit + 1) // 2 if self.signed else 0
        if not lowest <= stored <= self.limit:
            raise FieldOverflowError(f"{stored} does not fit {self.full_name}, which holds {lowest} to {self.limit}")
        return (stored & self.limit) << self.low

    def insert(self, register_value: int, stored: int) -> int:
        return register_value & ~self.mask | self.pack(stored)

    def value_of(self, enum_name: str) -> int:
        for value, name in self.enum.items():
            if name == enum_name:
                return value
        raise RkdiffError(f"{self.full_name} has no value named {enum_name}")


@dataclass(frozen=True, eq=False)
class Register:
    name: str
    """With its block in front, as in Mesa: CNA_CBUF_CON0."""
    block: str
    offset: int
    fields: tuple[Field, ...]
    doc: str = ""
    notes: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def role(self) -> str:
        """What an address register points at: input, weights, bias, constant or output. Empty for other registers."""
        return self.notes.get("role", "")

    @cached_property
    def reset(self) -> int:
        """What it holds after a reset."""
        text = self.notes.get("reset", "0")
        try:
            return int(text, 0) & self.described_mask
        except ValueError:
            raise RkdiffError(f"the reset value {text!r} of {self.name} is not a number") from None

    @cached_property
    def address_mask(self) -> int:
        return sum(field.mask for field in self.fields if field.is_address)

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def described_mask(self) -> int:
        """The bits that some field covers."""
        mask = 0
        for field in self.fields:
            mask |= field.mask
        return mask

    def field(self, name: str) -> Field:
        if name not in self._by_name:
            raise RkdiffError(f"the schema has no field {self.name}.{name}")
        return self._by_name[name]

    def pack(self, **stored: int) -> int:
        """The register's value with these fields set and the rest zero."""
        value = 0
        for name, number in stored.items():
            value |= self.field(name).pack(number)
        return value


class Schema:
    """Registers by name and by place, and the named constants beside them."""

    def __init__(self, registers: Iterable[Register], enums: Mapping[str, Mapping[str, int]], name: str = "") -> None:
        self.name = name
        self.registers = tuple(registers)
        self.enums = enums
        self._by_name = {register.name: register for register in self.registers}
        self._by_place = {(register.block, register.offset): register for register in self.registers}
        self._by_offset = {register.offset: register for register in self.registers}
        self.fields = {field.full_name: field for register in self.registers for field in register.fields}

    def register(self, name: str) -> Register:
        if name not in self._by_name:
            raise RkdiffError(f"the schema has no register {name}")
        return self._by_name[name]

    @cached_property
    def roles(self) -> Mapping[str, str]:
        """The role of each register that points at data, by the register's name."""
        return {register.name: register.role for register in self.registers if register.role}

    def has_register(self, name: str) -> bool:
        return name in self._by_name

    @cached_property
    def by_any_name(self) -> Mapping[str, Field]:
        """The fields by their full names and by their other names."""
        return {name: field for field in self.fields.values() for name in field.names} | self.fields

    def has_field(self, full_name: str) -> bool:
        return full_name in self.by_any_name

    def field(self, full_name: str) -> Field:
        if full_name not in self.by_any_name:
            raise RkdiffError(f"the schema has no field {full_name}")
        return self.by_any_name[full_name]

    def at(self, offset: int, block: str | None = None) -> Register | None:
        """The register at an offset. Name the block on chips whose blocks share offsets."""
        return self._by_offset.get(offset) if block is None else self._by_place.get((block, offset))


def unknown_register(block: str, offset: int, bits: int = 32) -> Register:
    """A placeholder that keeps a register visible when the schema lacks it."""
    name = f"{block}_UNKNOWN_{offset:04X}"
    return Register(name, block, offset, (Field(name, "VALUE", 0, bits - 1),), notes={"unknown": "yes"})
