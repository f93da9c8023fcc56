"""Finds a formula with cases: formulas that each fit some of the samples, and conditions that tell those apart."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkdiff.infer import quantities
from rkdiff.infer.expressions import Column, Columns, Formula, choice
from rkdiff.infer.fitting import Rows, fit
from rkdiff.infer.terms import Terms

_MOST_CASES = 12
_DRAWS, _DRAWN_SAMPLES = 8, 12
_PLAIN_SIZE = 13
"""A formula without cases up to this size is taken without looking for a smaller one that has cases."""
_MOST_FITS = 400
_FLAG_VALUES = 3


class Conditions:
    """Each condition, and the samples in which it holds."""

    def __init__(self, columns: Columns) -> None:
        self.formulas = quantities.conditions()
        self.holds = np.stack([formula.evaluate(columns) != 0 for formula in self.formulas])
        self.sizes = np.array([0 if formula in quantities.MODES else formula.size for formula in self.formulas])
        self.modes: Column = (1 << np.arange(3)) @ self.holds[:3]
        """For each sample, a number for its type, and for whether it is depthwise and packed."""


def formula_with_cases(
    terms: Terms, conditions: Conditions, columns: Columns, rows: Rows, values: Column
) -> Formula | None:
    """A formula that gives `values` in all of the samples `rows`. `values` has an entry for every sample."""
    return _CaseSearch(terms, conditions, columns, values).solve(rows, _MOST_CASES)


class _CaseSearch:
    def __init__(self, terms: Terms, conditions: Conditions, columns: Columns, values: Column) -> None:
        self.terms, self.conditions, self.columns, self.values = terms, conditions, columns, values
        self.right: dict[Formula, NDArray[np.bool_]] = {}
        """Each formula found so far, and the samples that it fits."""
        self.tried: set[bytes] = set()
        self.random = np.random.default_rng(0)

    def solve(self, rows: Rows, most_cases: int, below: float = np.inf) -> Formula | None:
        """Split the samples on the conditions that best sort them among the formulas, until one formula fits.

        Only a formula that is smaller than `below` is of use.
        """
        self._try(rows)
        best = self._fitting_all(rows)
        if not (best and best.size <= _PLAIN_SIZE) and most_cases > 1:
            self._draw(rows)
            best = self._fitting_all(rows)
            for condition in self._best_conditions(rows):
                best = self._split(rows, condition, most_cases, min(best.size if best else np.inf, below)) or best
        return best if best and best.size < below else None

    def _split(self, rows: Rows, index: int, most_cases: int, below: float) -> Formula | None:
        condition, holds = self.conditions.formulas[index], self.conditions.holds[index, rows]
        room = below - condition.size - 2
        if room <= 2 or len(self.tried) > _MOST_FITS:
            return None
        # The larger side goes first, as its formula is the better supported and may serve the other too.
        side = bool(holds.mean() >= 0.5)
        larger = self.solve(rows[holds == side], most_cases - 1, room - 1)
        smaller = larger and self.solve(rows[holds != side], most_cases - len(larger.cases()), room - larger.size)
        if not (larger and smaller):
            return None
        return choice(condition, larger, smaller) if side else choice(condition, smaller, larger)

    def _try(self, rows: Rows) -> None:
        if rows.tobytes() in self.tried or len(self.tried) > _MOST_FITS:
            return
        self.tried.add(rows.tobytes())
        for formula in fit(self.terms, rows, self.values[rows]):
            if formula not in self.right:
                self.right[formula] = formula.evaluate(self.columns) == self.values

    def _fitting_all(self, rows: Rows) -> Formula | None:
        """Of those that fit, the one with the best balance of size and other samples that it fits too."""
        fitting = [formula for formula, right in self.right.items() if right[rows].all()]
        return min(fitting, key=lambda formula: formula.size - 6 * np.log2(self.right[formula].sum()), default=None)

    def _draw(self, rows: Rows) -> None:
        """Fit formulas to a few samples at a time, of one mode, among those that no broad formula fits yet."""
        # Few draws hold one value alone, so a flag's values are tried outright.
        if len(values := np.unique(self.values[rows])) <= _FLAG_VALUES:
            for value in values.tolist():
                self.right.setdefault(Formula(value), self.values == value)
        modes = self.conditions.modes
        for mode in np.unique(modes[rows]):
            if not self._fitting_all(alike := rows[modes[rows] == mode]):
                self._try(alike)
        for _ in range(_DRAWS):
            broad = [right for right in self.right.values() if right.sum() > 1.5 * _DRAWN_SAMPLES]
            left = rows[~np.any(broad, axis=0)[rows]] if broad else rows
            if not len(left):
                return
            alike = left[modes[left] == modes[self.random.choice(left)]]
            self._try(np.sort(self.random.permutation(alike)[:_DRAWN_SAMPLES]))

    def _best_conditions(self, rows: Rows) -> list[int]:
        """The condition that leaves each side most nearly fitted by one formula, and the mode that does."""
        right = np.array([each[rows] for each in self.right.values()], np.float32).reshape(-1, len(rows)).T
        if right.any(axis=1).mean() < 0.5:
            return []
        holds = self.conditions.holds[:, rows].astype(np.float32)
        impurity = np.zeros(len(holds))
        for side in (holds, 1 - holds):
            count = side.sum(axis=1)
            share = (side @ right).max(axis=1) / np.maximum(count, 1)
            impurity += np.where(count > 0, count * np.sqrt(1 - share), np.inf)
        scores = impurity * (1 + 0.02 * self.conditions.sizes) + 1e-3 * self.conditions.sizes
        best = dict.fromkeys([int(np.argmin(scores)), int(np.argmin(scores[: len(quantities.MODES)]))])
        return [index for index in best if np.isfinite(scores[index])]
