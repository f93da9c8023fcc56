"""What can still be said where the samples do not settle a formula."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from rkdiff.hardware.schema import Register
from rkdiff.infer import quantities
from rkdiff.infer.bits import BitRange
from rkdiff.infer.expressions import Column, Columns, Formula
from rkdiff.infer.findings import Doubt, Scatter
from rkdiff.infer.samples import ConvolutionSample
from rkdiff.infer.shapes import PARAMETERS, small_convolutions
from rkdiff.infer.solver import Solver
from rkdiff.workload.shape import Shape

DATA = "the data"
_MOST_RIVALS = 2
_CANDIDATE_SHAPES = 1500
_PLOTTED_SIZE = 9


def dependencies(samples: Sequence[ConvolutionSample], register: Register, place: BitRange) -> tuple[str, ...]:
    """The parameters in which two samples with different bits alone differ. Equal shapes differ in their data."""
    found = []
    for name, attribute in (*PARAMETERS.items(), (DATA, "")):
        groups: dict[object, dict[object, set[int]]] = defaultdict(lambda: defaultdict(set))
        for sample in samples:
            if register in sample.values:
                rest = vars(sample.shape) | {attribute: None}
                groups[tuple(rest.values())][vars(sample.shape).get(attribute)].add(
                    sample.values[register] & place.mask
                )
        if name == DATA:
            found += [name] if any(len(group[None]) > 1 for group in groups.values()) else []
        elif any(len(group) > 1 and not set.intersection(*group.values()) for group in groups.values()):
            found.append(name)
    return tuple(found)


def scatter(solver: Solver, register: Register, place: BitRange) -> Scatter:
    """Against the small term whose order is most like that of the values."""
    rows = solver.table.rows(register)
    values = place.of(solver.table.values(register))[rows]
    small = np.flatnonzero(solver.terms.sizes <= _PLOTTED_SIZE)
    columns = solver.terms.values[np.ix_(rows, small)]
    own = _ranks(values)
    likeness = np.array([abs(_ranks(column) @ own) for column in columns.T]) - 0.005 * solver.terms.sizes[small]
    best = int(np.argmax(likeness))
    return Scatter(solver.terms[small[best]], tuple(zip(columns[:, best].tolist(), values.tolist(), strict=True)))


def _ranks(values: Column) -> np.typing.NDArray[np.float64]:
    """Centred and of length 1, so that the product of two is their rank correlation."""
    ranks = np.searchsorted(np.sort(values), values).astype(np.float64)
    ranks -= ranks.mean()
    return ranks / (np.linalg.norm(ranks) or 1)


def doubts(solver: Solver, register: Register, place: BitRange, formula: Formula) -> Iterator[Doubt]:
    """Other formulas that fit the same samples, each with a small shape for which the two give different values."""
    shapes, columns = _candidates()
    own = formula.evaluate(columns)
    rivals = (rival for rival in solver.rivals(register, place) if rival.size <= formula.size + 4)
    differing = ((rival, np.flatnonzero(rival.evaluate(columns) != own)) for rival in rivals)
    for rival, rows in islice(((rival, rows) for rival, rows in differing if len(rows)), _MOST_RIVALS):
        yield Doubt(f"{rival} fits too", shapes[rows[0]])


def untried_kinds(samples: Sequence[ConvolutionSample]) -> Iterator[Doubt]:
    """Kinds of convolution of which there is no sample, so that no formula can be trusted for them."""
    shapes, columns = _candidates()
    present = quantities.columns_of([sample.shape for sample in samples])
    for kind, condition in quantities.KINDS.items():
        if not condition.evaluate(present).any():
            plain = sum(other.evaluate(columns) != 0 for other in quantities.KINDS.values())
            best = int(np.argmin(np.where(condition.evaluate(columns) != 0, plain, np.inf)))
            yield Doubt(f"no stream is {kind}", shapes[best])


@cache
def _candidates() -> tuple[list[Shape], Columns]:
    """Shapes to suggest, plainest first."""
    drawn = islice(small_convolutions(0), _CANDIDATE_SHAPES)
    shapes = sorted(
        (replace(shape, relu=False) if number % 4 else shape for number, shape in enumerate(drawn)),
        key=lambda shape: (min(shape.height, shape.width, shape.in_channels) < 5, len(str(shape))),
    )
    return shapes, quantities.columns_of(shapes)
