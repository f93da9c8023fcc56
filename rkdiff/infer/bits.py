"""Where fields may begin and end, judged from how a register's bits vary."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rkdiff.hardware.schema import Field, Register
from rkdiff.infer.expressions import Column

REGISTER_BITS = 32
_RARE, _RISE = 0.4, 0.15
_FEW_VALUES = 4
_LONGEST_GAP = 2
_MOST_FIXED_BITS = 6
"""A count that is always a multiple of 64 or less still begins at its own bit 0."""


class BitRange(NamedTuple):
    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.low

    def of(self, values: Column) -> Column:
        return (values & self.mask) >> self.low


def varying_bits(values: Column) -> int:
    return int(np.bitwise_or.reduce(values ^ values[0]))


def runs(mask: int) -> list[BitRange]:
    """The stretches of set bits, from the lowest up."""
    lows = [bit for bit in range(REGISTER_BITS) if mask >> bit & 1 and not mask << 1 >> bit & 1]
    highs = [bit for bit in range(REGISTER_BITS) if mask >> bit & 3 == 1]
    return list(map(BitRange, lows, highs))


def pieces(values: Column, within: int) -> list[BitRange]:
    """The varying bits, cut wherever a field may begin: after fixed bits, and where a rare bit meets a common one.

    The high bits of a number are seldom set, and the low bit of the next field often is. Bits that take few values
    may be flags, and are cut wherever two neighbours differ.
    """
    shares = [float((values >> bit & 1).mean()) for bit in range(REGISTER_BITS)]
    found = []
    for low, high in runs(varying_bits(values) & within):
        cuts = [bit for bit in range(low + 1, high + 1) if shares[bit - 1] < min(_RARE, shares[bit] - _RISE)]
        if len(np.unique(BitRange(low, high).of(values))) <= _FEW_VALUES:
            cuts = [bit for bit in range(low + 1, high + 1) if ((values >> bit ^ values >> bit - 1) & 1).any()]
        found += [BitRange(start, end - 1) for start, end in zip([low, *cuts], [*cuts, high + 1], strict=True)]
    return found


def may_join(first: BitRange, second: BitRange) -> bool:
    """Whether two pieces can be one field. None that is cut by fixed bits has been seen to cross a half word."""
    gap = second.low - first.high - 1
    return gap == 0 or (gap <= _LONGEST_GAP and second.low != REGISTER_BITS // 2)


def from_half_word(bits: BitRange, varying: int) -> BitRange:
    """The range from the start of its half word, if only a few fixed bits lie between."""
    start = bits.low // 16 * 16
    free = bits.low - start <= _MOST_FIXED_BITS and not varying >> start & (1 << bits.low - start) - 1
    return BitRange(start, bits.high) if free else bits


def free_above(bits: BitRange, taken: int) -> int:
    """The last bit before the next one that is ever set."""
    return next((bit for bit in range(bits.high + 1, REGISTER_BITS) if taken >> bit & 1), REGISTER_BITS) - 1


def named_ranges(register: Register, values: Column) -> list[tuple[str, BitRange]]:
    """The register's known fields, and each stretch of varying bits outside them, named `REGISTER[HIGH:LOW]`."""
    known = [(field.full_name, BitRange(field.low, field.high)) for field in known_fields(register)]
    rest = ~sum(place.mask for _, place in known)
    raw = dict.fromkeys([*runs(varying_bits(values) & rest), *pieces(values, rest)])
    return known + [(f"{register.name}[{place.high}:{place.low}]", place) for place in raw]


def known_fields(register: Register) -> list[Field]:
    return [] if "unknown" in register.notes else [field for field in register.fields if not field.reserved]
