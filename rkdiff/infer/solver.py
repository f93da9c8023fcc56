"""Fits formulas to the bits of registers in one set of samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rkdiff.hardware.schema import Register
from rkdiff.infer import bits, quantities
from rkdiff.infer.bits import BitRange
from rkdiff.infer.cases import Conditions, formula_with_cases
from rkdiff.infer.expressions import Column, Columns, Formula, apply, named
from rkdiff.infer.fitting import Rows, fit
from rkdiff.infer.samples import ConvolutionSample
from rkdiff.infer.shapes import small_convolutions
from rkdiff.infer.terms import Terms, fingerprints

_DISTINGUISHING_SHAPES = 150
_FIELD_COST, _UNEXPLAINED_BIT_COST = 3, 1000
_SIMPLE = *quantities.QUANTITIES, *quantities.grouped_counts()
_FEWEST_VALUES = 4
_LONG_SIZE = 60
_SIZE_OF_A_COUNT = 5
_PLAIN_SIZE = 14
"""A formula up to this size is taken as it is, without asking whether its bits are two fields."""


class SampleTable:
    """Samples as columns of numbers."""

    def __init__(self, samples: Sequence[ConvolutionSample]) -> None:
        self.samples = samples
        self.columns = quantities.columns_of([each.shape for each in samples], [each.zero_points for each in samples])
        written = {register for sample in samples for register in sample.values}
        self.registers = sorted(written, key=lambda register: (register.offset, register.name))
        self.addresses = {register for sample in samples for register in sample.addresses}

    def values(self, register: Register) -> Column:
        return np.array([sample.values.get(register, 0) for sample in self.samples], np.int64)

    def rows(self, register: Register) -> Rows:
        """The samples in which the register is in effect."""
        return np.flatnonzero([register in sample.values for sample in self.samples])


class FittedBits(NamedTuple):
    place: BitRange
    formula: Formula | None


class Solver:
    def __init__(self, table: SampleTable) -> None:
        self.table = table
        self._found: dict[tuple[Register, BitRange], Formula | None] = {}

    @cached_property
    def terms(self) -> Terms:
        # Terms are told apart on many shapes, so that rivals remain when the samples are few.
        shapes = list(islice(small_convolutions(0), _DISTINGUISHING_SHAPES))
        points = [(number * 37 % 101 - 50, number * 29 % 89 - 40) for number in range(len(shapes))]
        return Terms(_SIMPLE, quantities.QUANTITIES, self.table.columns, quantities.columns_of(shapes, points))

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions(self.table.columns)

    def formula(self, register: Register, place: BitRange) -> Formula | None:
        """In the quantities of the shape and the task or, if that gives none or a long one, in other fields too."""
        key = register, place
        if key not in self._found:
            self._found[key] = None  # A field that is being solved cannot serve in the formulas that it needs.
            plain = self._search(self.terms, self.table.columns, register, place)
            if plain is None or plain.size > _LONG_SIZE:
                found = [plain, self._formula_in_fields(register, place)]
                plain = min(filter(None, found), key=lambda formula: formula.size, default=None)
            self._found[key] = plain
        return self._found[key]

    def fields(self, register: Register, within: int) -> list[FittedBits]:
        """The division of the varying bits into fields whose formulas are together the smallest."""
        values = self.table.values(register)[self.table.rows(register)]
        groups: list[list[BitRange]] = []
        for piece in bits.pieces(values, within):
            if groups and bits.may_join(groups[-1][-1], piece):
                groups[-1].append(piece)
            else:
                groups.append([piece])
        taken = bits.varying_bits(values) | ~within
        return [self._widened(register, field, taken) for group in groups for field in self._divide(register, group)]

    def rivals(self, register: Register, place: BitRange) -> list[Formula]:
        """Formulas without cases that fit all samples."""
        rows = self.table.rows(register)
        return fit(self.terms, rows, place.of(self.table.values(register))[rows])

    def _divide(self, register: Register, pieces: list[BitRange]) -> list[FittedBits]:
        """The pieces as one field, or cut at the widest stretch of fixed bits, or else at the last rise."""
        place = BitRange(pieces[0].low, pieces[-1].high)
        if first := self._leading_quantity(register, place):
            above = [piece._replace(low=max(piece.low, first.high + 1)) for piece in pieces if piece.high > first.high]
            return [FittedBits(first, self.formula(register, first)), *self._divide(register, above)]
        whole = [FittedBits(place, formula := self.formula(register, place))]
        gap, cut = max(((pieces[n].low - pieces[n - 1].high - 1, n) for n in range(1, len(pieces))), default=(0, 0))
        stored = place.of(self.table.values(register)[self.table.rows(register)])
        may_be_flags = len(np.unique(stored)) <= _FEWEST_VALUES
        is_plain = formula and not gap and formula.size <= _PLAIN_SIZE and formula.head != "*"
        if not cut or (is_plain and not may_be_flags):
            return whole
        parts = self._divide(register, pieces[:cut]) + self._divide(register, pieces[cut:])
        # Arithmetic that happens to give a few values explains less than a condition for each bit.
        are_flags = may_be_flags and all(part.formula and is_flag(part.formula) for part in parts)
        if are_flags and formula and formula.size > _SIZE_OF_A_COUNT:
            return parts
        if is_plain:
            return whole
        if gap and (formula is None or is_flag(formula)):
            return parts
        # The top bit of a number that has no formula may well follow one, and is no field for that.
        if any(part.formula is None for part in parts) and all(map(is_flag, filter(None, dict(parts).values()))):
            return whole
        return min(whole, parts, key=_cost)

    def _leading_quantity(self, register: Register, place: BitRange) -> BitRange | None:
        """The lowest bits, if they hold one quantity exactly or less one. The bits above are then another field."""
        rows = self.table.rows(register)
        values = self.table.values(register)[rows]
        columns = np.stack([quantity.evaluate(self.table.columns)[rows] for quantity in quantities.QUANTITIES])
        for high in range(place.low + 1, place.high):
            stored = BitRange(place.low, high).of(values)
            if len(np.unique(stored)) > 2 and any((columns - less == stored).all(axis=1).any() for less in (0, 1)):
                return BitRange(place.low, high)
        return None

    def _widened(self, register: Register, field: FittedBits, taken: int) -> FittedBits:
        """With the fixed bits below it, if the formula is then no larger: `round_up(c, 8)` for `ceil_div(c, 8)`."""
        wide = bits.from_half_word(field.place, taken)
        if field.formula and not is_flag(field.formula) and wide != field.place:
            formula = self.formula(register, wide)
            if formula and formula.size <= field.formula.size:
                return FittedBits(wide, formula)
        return field

    @cached_property
    def _other_fields(self) -> dict[str, tuple[Register, BitRange]]:
        """Fields, or stretches of varying bits, whose values no single term gives. Of equal ones, the first."""
        table, found = self.table, {}
        seen = set(fingerprints(self.terms.values - self.terms.values[0]).tolist())
        for register in table.registers:
            values = table.values(register)
            for name, place in bits.named_ranges(register, values):
                column = place.of(values)
                (mark,) = fingerprints(column[:, None] - column[0]).tolist()
                whole = register not in table.addresses and len(table.rows(register)) == len(values)
                if whole and mark not in seen and len(np.unique(column)) > _FEWEST_VALUES:
                    seen.add(mark)
                    found[name] = register, place
        return found

    def _formula_in_fields(self, register: Register, place: BitRange) -> Formula | None:
        """The search takes other fields by their values, and only those that it ends up using need formulas."""
        own = place.of(self.table.values(register))
        others = {
            name: column
            for name, key in self._other_fields.items()
            if self._found.get(key, True) and not (key[0] is register and key[1].mask & place.mask)
            if not np.array_equal(column := key[1].of(self.table.values(key[0])), own)
        }
        if not others:
            return None
        columns, variables = {**self.table.columns, **others}, [*quantities.QUANTITIES, *map(Formula, others)]
        formula = self._search(
            Terms([*_SIMPLE, *map(Formula, others)], variables, columns, columns), columns, register, place
        )
        used = sorted(formula.variables() & set(others)) if formula else []
        definitions = {name: self.formula(*self._other_fields[name]) for name in used}
        if not formula or not all(definitions.values()):
            return None
        whole = formula.replaced({name: named(name, found) for name, found in definitions.items() if found})
        keys = (self._other_fields[str(part.head)] for part in whole.parts() if part.head in self._other_fields)
        return None if any(key[0] is register and key[1].mask & place.mask for key in keys) else whole

    def _search(self, terms: Terms, columns: Columns, register: Register, place: BitRange) -> Formula | None:
        rows, values = self.table.rows(register), place.of(self.table.values(register))
        span = 1 << place.width
        signed = np.where(values >= span // 2, values - span, values)
        # Values near both ends of a wide field, and none between, are small numbers of either sign.
        wraps = place.width >= 8 and bool(signed[rows].min() < 0) and bool(np.abs(signed[rows]).max() < span // 8)
        formula = formula_with_cases(terms, self._conditions, columns, rows, signed if wraps else values)
        return apply("%", formula, span) if formula and wraps else formula


def is_flag(formula: Formula) -> bool:
    """Whether it only chooses between numbers."""
    return all(isinstance(case.head, int) for case in formula.cases())


def _cost(fields: list[FittedBits]) -> int:
    return sum(
        _FIELD_COST + (formula.size if formula else _UNEXPLAINED_BIT_COST * place.width) for place, formula in fields
    )


def held_in(table: SampleTable, register: Register, place: BitRange, formula: Formula) -> tuple[Rows, Rows]:
    """The samples in which a formula gives the bits, and those in which it does not."""
    rows = table.rows(register)
    right = (formula.evaluate(table.columns) == place.of(table.values(register)))[rows]
    return rows[right], rows[~right]
