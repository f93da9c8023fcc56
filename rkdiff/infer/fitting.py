"""Finds one formula, without cases, that gives a list of values exactly.

Each search works backwards from the values to what a term would have to be, and so tries far more formulas than
there are terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.infer.expressions import Column, Formula, apply
from rkdiff.infer.terms import Terms, fingerprints

Rows = NDArray[np.int64]
"""The numbers of some samples."""
_Test = Callable[[Column, Any], NDArray[np.bool_]]
_Search = Callable[[Terms, Rows, Column], Iterator[Formula]]

_RIVALS = 6
_SMALL_SIZE = 7
"""The search stops at a formula of this size, such as `h * w`, and tries nothing more elaborate."""
_FACTOR_SIZE = 9
_MOST_FACTORS = 4
_PROBES = 24
_BITS_A_SIZE = 2.5
"""Each unit of a formula's size multiplies the candidates by about 2**1.7. Values that hold too few bits to single
out one candidate would be fitted by chance."""


def fit(terms: Terms, rows: Rows, values: Column) -> list[Formula]:
    """Formulas that give `values` on the samples `rows`, smallest first."""
    counts = np.unique(values, return_counts=True)[1]
    bits = (len(counts) - 1) * math.log2(np.ptp(values) + 1) - counts @ np.log2(counts / len(values))
    largest = max(float(bits) / _BITS_A_SIZE, 3)
    products = partial(_products, factors=_MOST_FACTORS)
    searches: list[_Search] = [_linear, products, _divided, _extremes, _sums, _weighted_sums]
    return _fit(terms, rows, values, searches if largest > _SMALL_SIZE else [_linear], largest)


def _fit(terms: Terms, rows: Rows, values: Column, searches: list[_Search], largest: float = math.inf) -> list[Formula]:
    if (values == values[0]).all():
        return [Formula(int(values[0]))]
    # Samples with distinct values come first, from the largest down, as they rule out most terms.
    firsts = np.unique(values, return_index=True)[1]
    if len(firsts) == 2:  # Any term with two values could be scaled to fit. A condition says it more plainly.
        return [terms[index] for index in _passing(terms, rows, values, np.equal, np.flatnonzero(terms.sizes <= 3))]
    order = np.concatenate([firsts[::-1], np.delete(np.arange(len(rows)), firsts)])
    found: list[Formula] = []
    for search in searches:
        found += (formula for formula in search(terms, rows[order], values[order]) if formula.size <= largest)
        if found and (search is not _linear or min(formula.size for formula in found) <= _SMALL_SIZE):
            break
    return sorted(dict.fromkeys(found), key=lambda formula: formula.size)


def _passing(terms: Terms, rows: Rows, values: Column, test: _Test, among: Rows | None = None) -> Rows:
    """The terms for which `test(term, value)` holds in every sample."""
    kept = np.flatnonzero(test(terms.values[rows[0]].astype(np.int64), values[0])) if among is None else among
    for position, (row, value) in enumerate(zip(rows, values, strict=True)):
        if len(kept) * len(rows) < len(terms):
            rest = terms.values[np.ix_(rows[position:], kept)].astype(np.int64)
            return kept[np.all(test(rest, values[position:, None]), axis=0)]
        kept = kept[test(terms.values[row, kept].astype(np.int64), value)]
    return kept


def _linear(terms: Terms, rows: Rows, values: Column) -> Iterator[Formula]:
    """`term * k + m`."""
    base = terms.values[rows[0]].astype(np.int64)
    steps, rise = terms.values[rows[1]] - base, values[1] - values[0]
    kept = np.flatnonzero(steps)
    kept = kept[rise % steps[kept] == 0]
    slopes = rise // steps[kept]
    offsets = values[0] - slopes * base[kept]
    for row, value in zip(rows[2:], values[2:], strict=True):
        if not len(kept):
            return
        right = terms.values[row, kept] * slopes + offsets == value
        kept, slopes, offsets = kept[right], slopes[right], offsets[right]
    sizes = terms.sizes[kept] + 3 * (slopes != 1) + 3 * (offsets != 0)
    for index in np.argsort(sizes, kind="stable")[:_RIVALS]:
        term, slope, offset = terms[kept[index]], int(slopes[index]), int(offsets[index])
        yield term * slope + offset if slope > 0 else apply("-", offset, term * -slope)


def _products(terms: Terms, rows: Rows, values: Column, factors: int) -> Iterator[Formula]:
    """`factor * rest` and `factor * rest - 1`, where the rest is linear, a quotient or a product again."""
    small = np.flatnonzero(terms.sizes <= _FACTOR_SIZE)
    first = factors == _MOST_FACTORS
    searches: list[_Search] = [_linear, *([partial(_products, factors=factors - 1)] if factors > 1 else []), _divided]
    for less in (0, 1) if first else (0,):
        whole = values + less
        divisors = _passing(terms, rows, whole, _divides, small)
        columns = terms.values[np.ix_(rows, divisors)].astype(np.int64)
        # The factor that explains most of the variation, for its size.
        merit = np.log(columns).std(axis=0) - 0.02 * terms.sizes[divisors]
        for index in np.argsort(-merit)[: 2 if first else 1]:
            if merit[index] > 0:
                for rest in _fit(terms, rows, whole // columns[:, index], searches)[:2]:
                    yield terms[divisors[index]] * rest - less


def _divides(term: Column, value: Any) -> Any:
    return (term > 0) & (value % np.maximum(term, 1) == 0)


def _divided(terms: Terms, rows: Rows, values: Column) -> Iterator[Formula]:
    """`ceil_div(term, 2**n)` and `term // 2**n`, times a constant, and perhaps capped at the largest value."""
    unit = int(np.gcd.reduce(values))
    counts = values // unit
    top = int(counts[0])
    for probe, cap in ((0, None), (1, top)) if (counts == top).sum() > 2 else ((0, None),):
        if counts[probe] < 2:
            continue
        # One sample leaves only one power of two for each term.
        candidates = np.flatnonzero(terms.values[rows[probe]] > counts[probe])
        ratios = np.log2(terms.values[rows[probe], candidates] / counts[probe])
        for operation, rounded in (("ceil_div", np.ceil), ("//", np.floor)):
            kept, shifts = candidates, rounded(ratios).astype(np.int32)
            for row, count in zip(rows[::-1], counts[::-1], strict=True):
                term = terms.values[row, kept]
                quotient = term >> shifts if operation == "//" else -(-term >> shifts)
                right = (quotient if cap is None else np.minimum(quotient, cap)) == count
                if not len(kept := kept[right]):
                    break
                shifts = shifts[right]
            for index, shift in zip(kept[:2], shifts, strict=False):
                formula = apply(operation, terms[index], 1 << int(shift))
                if (operation, unit, cap) == ("ceil_div", 1 << shift, None):
                    yield apply("round_up", terms[index], unit)
                elif shift:
                    yield (formula if cap is None else apply("min", formula, cap)) * unit


def _extremes(terms: Terms, rows: Rows, values: Column) -> Iterator[Formula]:
    """`min(term, bound)` and `max(term, bound)`, for a bound that is a number or a plain quantity."""
    plain = np.flatnonzero(terms.sizes <= 3)
    columns = terms.values[np.ix_(rows, plain)].astype(np.int64)
    for operation, sign in (("min", 1), ("max", -1)):
        extreme = sign * int((sign * values).max())
        bounds = [(Formula(extreme), np.full(len(rows), extreme))]
        bounds += [(terms[index], column) for index, column in zip(plain, columns.T, strict=True)]
        for bound, column in bounds:
            free = column != values
            if (sign * column >= sign * values).all() and 0 < free.sum() < len(rows) - 2:
                equal = _passing(terms, rows[free], values[free], np.equal)
                beyond = np.greater_equal if sign > 0 else np.less_equal
                for index in _passing(terms, rows[~free], values[~free], beyond, equal)[:2]:
                    yield apply(operation, terms[index], bound)


def _sums(terms: Terms, rows: Rows, values: Column) -> Iterator[Formula]:
    """`term + term + m` and `term - term + m`."""
    if len(rows) < _PROBES:
        return  # Among a billion pairs, some would fit so few values by chance.
    probes = terms.values[rows[:_PROBES]]
    prints = fingerprints(probes[1:] - probes[0])
    wanted = fingerprints(values[1:_PROBES, None] - values[0])
    distinct, order = np.unique(prints, return_index=True)
    for operation, sign in (("+", 1), ("-", -1)):
        needed = (wanted - prints) * sign
        others = order[np.minimum(np.searchsorted(distinct, needed), len(order) - 1)]
        firsts = np.flatnonzero(prints[others] == needed)
        for first in firsts[np.argsort(terms.sizes[firsts] + terms.sizes[others[firsts]], kind="stable")][:_RIVALS]:
            rest = values - terms.values[rows, first] - sign * terms.values[rows, others[first]].astype(np.int64)
            if (rest == rest[0]).all():
                yield apply(operation, terms[first], terms[others[first]]) + int(rest[0])


def _weighted_sums(terms: Terms, rows: Rows, values: Column) -> Iterator[Formula]:
    """`x * j + y * k + m`, for two plain quantities."""
    if len(rows) < _PROBES:
        return
    plain = np.flatnonzero(terms.sizes <= 3)
    steps = terms.values[np.ix_(rows, plain)].astype(np.int64)
    steps, start, rises = steps - steps[0], steps[0], values - values[0]
    # Least squares for all pairs at once, by Cramer's rule.
    gram, right = steps.T.astype(float) @ steps, rises.astype(float) @ steps
    determinants = np.outer(gram.diagonal(), gram.diagonal()) - gram**2
    weights = np.rint((np.outer(right, gram.diagonal()) - gram * right) / np.maximum(determinants, 1))
    for x, y in np.argwhere((weights > 0) & (weights.T != 0) & (np.abs(weights) + np.abs(weights.T) < 2**16)):
        j, k = int(weights[x, y]), int(weights[y, x])
        if (steps[:, x] * j + steps[:, y] * k == rises).all():
            total = apply("+" if k > 0 else "-", terms[plain[x]] * j, terms[plain[y]] * abs(k))
            yield total + int(values[0] - start[x] * j - start[y] * k)
