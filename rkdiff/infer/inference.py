"""Fits formulas, looks for counterexamples on unused shapes, and fits again with those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from rkdiff.hardware.schema import Register
from rkdiff.infer import bits, clues
from rkdiff.infer.bits import BitRange
from rkdiff.infer.expressions import Columns, Formula
from rkdiff.infer.findings import InferredField
from rkdiff.infer.fitting import Rows
from rkdiff.infer.samples import ConvolutionSample, SampleSource
from rkdiff.infer.shapes import neighbours
from rkdiff.infer.solver import SampleTable, Solver, held_in, is_flag

_WHOLE = (1 << bits.REGISTER_BITS) - 1
_ROUNDS = 3
_THIN_CASE = 8
"""More shapes are built around the samples of a case that has fewer than this."""
_LEAST_CASE = 3
"""A formula with a case of fewer samples only lists them, and is not reported."""
_EXPLORED_SAMPLES = 3
_VARIED_SAMPLES = 5


class Question(NamedTuple):
    register: Register
    mask: int
    """The bits that are asked about."""


@dataclass(frozen=True)
class SampleCounts:
    fitted: int = 300
    tried: int = 200


class Inference:
    """Draws its first samples at once, so that `registers` says what there is to ask about."""

    def __init__(self, source: SampleSource, counts: SampleCounts) -> None:
        self._source, self._tried = source, counts.tried
        self.samples = source.unused(counts.fitted)
        self.registers = SampleTable(self.samples).registers

    def answer(self, questions: Sequence[Question]) -> list[InferredField]:
        answers: dict[Question, list[InferredField]] = {}
        pending = list(questions)
        for round_number in range(_ROUNDS):
            self._fit(pending, answers)
            unseen = SampleTable(self._source.unused(self._tried))
            wrong = {question: _test(question, answers[question], unseen) for question in pending}
            # Bits without a formula get one more search, on the samples that have been added since.
            again = [q for q in pending if wrong[q] or (not round_number and any(map(_is_unsolved, answers[q])))]
            self.samples += unseen.samples
            if not again or not unseen.samples or round_number == _ROUNDS - 1:
                break
            self._explore([sample for question in again for sample in wrong[question][:_EXPLORED_SAMPLES]])
            pending = again
        return self._with_clues([field for question in questions for field in answers[question]])

    def _fit(self, questions: Sequence[Question], answers: dict[Question, list[InferredField]]) -> None:
        """Fit, and if some case of a formula rests on few samples, build shapes like those and fit again."""
        for may_explore in (True, False):
            solver = Solver(SampleTable(list(self.samples)))
            thin = {}
            for question in questions:
                answers[question] = fields = sorted(_fields(solver, question), key=lambda field: field.place)
                cases = [
                    rows for field in fields for rows in _rows_by_case(field, solver.table) if len(rows) < _THIN_CASE
                ]
                if cases:
                    thin[question] = [
                        solver.table.samples[row] for rows in cases[:_EXPLORED_SAMPLES] for row in rows[:2]
                    ]
            if not (may_explore and self._explore(list(chain(*thin.values())))):
                break
            questions = list(thin)

    def _explore(self, samples: Sequence[ConvolutionSample]) -> bool:
        """Adds the shapes that differ from these in one parameter, and says whether there were any."""
        known = {sample.shape for sample in self.samples}
        shapes = dict.fromkeys(shape for sample in samples for shape in neighbours(sample.shape) if shape not in known)
        added = self._source.of_shapes(shapes)
        self.samples += added
        return bool(added)

    def _with_clues(self, fields: list[InferredField]) -> list[InferredField]:
        solver = Solver(SampleTable(list(self.samples)))
        fields = [
            replace(field, kind="none found", formula=None, held=0, tried=0)
            if field.held < field.tried or any(len(rows) < _LEAST_CASE for rows in _rows_by_case(field, solver.table))
            else field
            for field in fields
        ]
        reseeded = []
        for field in filter(_is_unsolved, fields):
            # Samples with rare values lie where the bits change.
            rows = solver.table.rows(field.register)
            firsts = np.unique(field.place.of(solver.table.values(field.register))[rows], return_index=True)[1]
            chosen = [solver.table.samples[row] for row in rows[firsts[:: -(-len(firsts) // _VARIED_SAMPLES)]]]
            self._explore(chosen)
            reseeded += self._source.of_shapes([sample.shape for sample in chosen], seed=1)
        return [self._with_own_clues(field, solver, reseeded) for field in fields]

    def _with_own_clues(self, field: InferredField, solver: Solver, reseeded: list[ConvolutionSample]) -> InferredField:
        if _is_unsolved(field):
            depends_on = clues.dependencies([*self.samples, *reseeded], field.register, field.place)
            return replace(field, depends_on=depends_on, scatter=clues.scatter(solver, field.register, field.place))
        if field.formula and field.kind == "formula" and len(self.samples) < SampleCounts.fitted:
            return replace(field, doubts=tuple(clues.doubts(solver, field.register, field.place, field.formula)))
        return field


def _is_unsolved(field: InferredField) -> bool:
    return field.kind == "none found"


def _fields(solver: Solver, question: Question) -> Iterator[InferredField]:
    """The schema's fields keep their places. The other bits are divided by the search."""
    register, mask = question
    table = solver.table
    values = table.values(register)[table.rows(register)]
    varying = bits.varying_bits(values)

    def described(place: BitRange, name: str = "") -> InferredField:
        field = InferredField(register, place, "constant", name, Formula(int(place.of(values)[0])), len(values))
        if register in table.addresses:
            return replace(field, kind="address", formula=None)
        if not varying & place.mask:
            return field
        formula = solver.formula(register, place)
        return replace(field, kind="formula" if formula else "none found", formula=formula)

    for known in bits.known_fields(register):
        if known.mask & mask == known.mask:
            yield described(BitRange(known.low, known.high), known.name)
            mask &= ~known.mask
    rest = mask
    found = [] if register in table.addresses else solver.fields(register, mask)
    taken = ~mask | int(np.bitwise_or.reduce(values)) | sum(place.mask for place, _ in found)
    for place, formula in found:
        field = described(place)
        # A number may grow into the zeros above it, on shapes that are larger than any sample.
        if formula and not is_flag(formula) and formula.head != "%" and place.width > 1:
            field = replace(field, place=BitRange(place.low, bits.free_above(place, taken)))
        rest &= ~field.place.mask
        yield field
    for place in bits.runs(rest & _WHOLE):
        if values[0] & place.mask or rest == question.mask:
            yield described(place)


def _test(question: Question, fields: list[InferredField], unseen: SampleTable) -> list[ConvolutionSample]:
    """Enters in `fields` how often each formula holds on the unseen samples, and gives the counterexamples."""
    register, wrong = question.register, list[int]()
    if not unseen.samples:
        return []
    for index, field in enumerate(fields):
        if field.formula:
            held, failed = held_in(unseen, register, field.place, field.formula)
            fields[index] = replace(field, held=len(held), tried=len(held) + len(failed))
            wrong += failed.tolist()
    zeros = question.mask & ~sum(field.place.mask for field in fields)
    wrong += np.flatnonzero(unseen.values(register) & zeros).tolist()
    return [unseen.samples[row] for row in wrong]


def _rows_by_case(field: InferredField, table: SampleTable) -> list[Rows]:
    """For a formula with cases, the samples that fall under each."""

    def split(formula: Formula, rows: Rows, columns: Columns) -> list[Rows]:
        if formula.head == "%":
            return split(formula.arguments[0], rows, columns)
        if formula.head != "if":
            return [rows]
        holds = formula.arguments[0].evaluate(columns)[rows] != 0
        return split(formula.arguments[1], rows[holds], columns) + split(formula.arguments[2], rows[~holds], columns)

    cases = split(field.formula, table.rows(field.register), table.columns) if field.formula else []
    return cases if len(cases) > 1 else []
