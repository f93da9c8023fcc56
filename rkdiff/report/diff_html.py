"""The HTML reports of `diff`, `blame` and `run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rkdiff.compare.align import Group
from rkdiff.compare.assembly import extent_of
from rkdiff.compare.diff import Diff
from rkdiff.compare.tiling import BankSplit, bank_splits
from rkdiff.compare.trial import FoundTile, Outcome
from rkdiff.cost import CAVEAT
from rkdiff.report import diagrams, outcomes, values
from rkdiff.report.diff_data import RANK_TONES, op_rows
from rkdiff.report.html import write_page
from rkdiff.report.verdict import folded, verdict
from rkdiff.util import phrases

_MOST_TILINGS = 6
_HELPERS: dict[str, Any] = {"diagrams": diagrams, "phrases": phrases, "results": outcomes, "values": values}


class _DrawnSide(NamedTuple):
    tasks: int
    tiles: list[diagrams.DrawnTile]
    banks: list[BankSplit]


class _Tiling(NamedTuple):
    name: str
    extent: list[int]
    sides: list[_DrawnSide]


def write_diff(diff: Diff, path: Path) -> None:
    comparison, rows = diff.comparison, op_rows(diff)
    groups, banks = comparison.groups, []
    if rows:
        banks = [
            [bank_splits(*each) for each in zip(comparison.sides, (group.tasks_a, group.tasks_b), strict=True)]
            for group in groups
        ]
        tiled = {found.field for found in diff.differences if found.from_tiling}
        groups = [
            group
            for group, row in zip(groups, rows, strict=True)
            if not group.same_tiling or tiled.intersection(row.fields)
        ]
    groups = [group for group in groups if group.pairs and comparison.a.is_rockchip]
    tilings = [_tiling(diff, group, bool(rows)) for group in groups[:_MOST_TILINGS]]
    write_page(
        path, "diff.html", diff=diff, verdict=verdict(diff), folded=folded(diff.differences), rank_tones=RANK_TONES,
        ops=list(zip(rows, banks, strict=True)), tilings=tilings,
        sides=list(zip("ab", diff.traces, diff.outcomes, diff.costs, strict=True)), cost_caveat=CAVEAT, **_HELPERS,
    )  # fmt: skip


def write_runs(runs: Sequence[tuple[str, Outcome]], remarks: Sequence[str], path: Path) -> None:
    write_page(path, "run.html", runs=runs, remarks=remarks, **_HELPERS)


def _tiling(diff: Diff, group: Group, is_network: bool) -> _Tiling:
    """A program's tiles are drawn where their values were found, if they were looked for."""
    members = list(zip(diff.comparison.sides, (group.tasks_a, group.tasks_b), diff.outcomes, strict=True))
    placed = [
        list(outcome.tiles)
        if outcome.tiles and not is_network
        else [FoundTile(task, tuple(side.regions.boxes[task].tolist()), True) for task in tasks]
        for side, tasks, outcome in members
    ]
    extent = extent_of(np.array([tile.box for tiles in placed for tile in tiles], np.int64))
    sides = [
        _DrawnSide(len(tasks), diagrams.tiles(tiles, extent), bank_splits(side, tasks))
        for (side, tasks, _), tiles in zip(members, placed, strict=True)
    ]
    return _Tiling(group.name if is_network else "", extent, sides)
