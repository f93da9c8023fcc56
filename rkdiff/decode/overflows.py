"""The vendor compiler's REGTASK messages: values that it cut down to fit a register field."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rkdiff.hardware.chip import CHIPS
from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of

_HEX = r"0x([0-9a-f]{1,16})"
MESSAGE = re.compile(
    rf"REGTASK: The bit width of field value exceeds the limit, target: (\w{{1,16}}), offset: {_HEX}, "
    rf"shift = (\d{{1,2}}), limit: {_HEX}, value: {_HEX}",
    re.IGNORECASE,
)
_CHIPS_BY_TARGET = {"v2": "rk3588", "lite": "rk3568", "f2": "rk3576", "t4": "rk3562"}


@dataclass(frozen=True)
class Overflow:
    """All the messages about one field. `limit` and `values` are as stored."""

    target: str
    """The compiler's name for the NPU, such as `v2`."""
    offset: int
    shift: int
    limit: int
    values: tuple[int, ...]
    """Each once, in rising order."""
    count: int
    field: Field | None
    """None where the chip's schema has no field with that place and width."""

    @property
    def name(self) -> str:
        return self.field.full_name if self.field else f"register {self.offset:#06x}, from bit {self.shift}"

    @property
    def wanted(self) -> int:
        """The largest quantity asked for."""
        return self._quantity(self.values[-1])

    @property
    def most(self) -> int:
        """The largest quantity that fits."""
        return self._quantity(self.limit)

    @property
    def kept(self) -> int:
        """What the field's bits make of `wanted`."""
        return self._quantity(self.values[-1] & self.limit)

    @property
    def message(self) -> str:
        stored = " is stored minus one, so it" if self.field and self.field.minus_one else ""
        needs = "needs" if len(self.values) == 1 else "needs up to"
        return (
            f"{self.name}{stored} {needs} {self.wanted} against a limit of {self.most}; cut to fit, that is {self.kept}"
        )

    def _quantity(self, stored: int) -> int:
        return (stored << self.field.shift) + self.field.minus_one if self.field else stored


def find_overflows(lines: Iterable[str]) -> list[Overflow]:
    """One for each field, in the order of their first messages. `Trace.log` holds such lines."""
    seen: dict[tuple[str, int, int, int], list[int]] = {}
    for line in lines:
        for match in MESSAGE.finditer(line):
            seen.setdefault(place_of(match), []).append(int(match[5], 16))
    return [Overflow(*place, tuple(sorted(set(values))), len(values), _field(*place)) for place, values in seen.items()]


def place_of(message: re.Match[str]) -> tuple[str, int, int, int]:
    """The target, offset, shift and limit in a match of MESSAGE."""
    return message[1].lower(), int(message[2], 16), int(message[3]), int(message[4], 16)


def _field(target: str, offset: int, shift: int, limit: int) -> Field | None:
    # The same offset means other things on other chips, so only the target's own schema may name it.
    chip = _CHIPS_BY_TARGET.get(target, "")
    register = schema_of(chip).at(offset) if chip in CHIPS else None
    fields = register.fields if register else ()
    return next((field for field in fields if (field.low, field.limit) == (shift, limit) and not field.reserved), None)
