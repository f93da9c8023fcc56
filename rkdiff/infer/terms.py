"""Tens of thousands of small formulas, each evaluated on every sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rkdiff.infer.expressions import OPERATIONS, Columns, Formula, apply

_JOINS = "*", "+", "-", "min", "max"
_LARGEST = 2**31 - 1


def fingerprints(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """A random linear function of each column. Being linear, it also finds pairs of columns with a given sum."""
    weights = np.random.default_rng(0).integers(-(2**62), 2**62, len(values)) * 2 + 1
    return np.asarray(weights @ values.astype(np.int64), np.int64)


class Terms:
    """The simple formulas, and each one joined to each partner by one operation. They are ordered by size.

    Of formulas that agree on all of `distinguishing`, the smallest is kept.
    """

    def __init__(
        self, simple: Sequence[Formula], partners: Sequence[Formula], columns: Columns, distinguishing: Columns
    ) -> None:
        self._simple, self._partners = simple, partners
        sizes = np.array([formula.size for formula in simple])
        joined = sizes[:, None] + np.array([formula.size for formula in partners]) + 2
        sizes = np.concatenate([sizes, np.tile(joined.ravel(), len(_JOINS))])
        order = np.argsort(sizes, kind="stable")
        firsts = np.unique(fingerprints(self._evaluate(distinguishing, order)), return_index=True)[1]
        self._kept = order[np.sort(firsts)]
        self.sizes: NDArray[np.int64] = sizes[self._kept]
        self.values = self._evaluate(columns, self._kept)
        """A row for each sample and a column for each term."""

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int | np.integer) -> Formula:
        position = int(self._kept[index]) - len(self._simple)
        if position < 0:
            return self._simple[position]
        join, pair = divmod(position, len(self._simple) * len(self._partners))
        left, right = divmod(pair, len(self._partners))
        return apply(_JOINS[join], self._simple[left], self._partners[right])

    def _evaluate(self, columns: Columns, chosen: NDArray[np.int64]) -> NDArray[np.int32]:
        simple, partners = (
            np.stack([formula.evaluate(columns) for formula in formulas], axis=1)
            for formulas in (self._simple, self._partners)
        )
        values = np.empty((len(simple), len(chosen)), np.int32)
        for row, left, right in zip(values, simple, partners, strict=True):
            joined = [OPERATIONS[join](left[:, None], right).ravel() for join in _JOINS]
            row[:] = np.clip(np.concatenate([left, *joined])[chosen], -_LARGEST, _LARGEST)
        return values
