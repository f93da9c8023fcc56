"""The HTML reports of `diff`, `blame` and `run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rkdiff.compare.diff import Diff
from rkdiff.compare.tiling import bank_splits
from rkdiff.compare.trial import Outcome
from rkdiff.report import diagrams, outcomes, values
from rkdiff.report.diff_data import RANK_TONES, op_rows, verdict
from rkdiff.report.html import write_page
from rkdiff.util import phrases

_MOST_TILINGS = 6
_HELPERS: dict[str, Any] = {"diagrams": diagrams, "phrases": phrases, "results": outcomes, "values": values}


def write_diff(diff: Diff, path: Path) -> None:
    comparison = diff.comparison
    sides, rows = (comparison.a, comparison.b), op_rows(diff)
    groups = comparison.groups
    if rows:
        groups = [group for group, row in zip(groups, rows, strict=True) if row.fields or not group.same_tiling]
        groups.sort(key=lambda group: group.same_tiling)
    tilings = []
    for group in groups[:_MOST_TILINGS] if comparison.a.is_rockchip else ():
        members = list(zip(sides, (group.tasks_a, group.tasks_b), strict=True))
        extent = diagrams.output_extent(members)
        drawn = [(len(tasks), diagrams.tiles(side, tasks, extent)) for side, tasks in members]
        tilings.append({"name": group.name if rows else "", "extent": extent, "sides": drawn})
    write_page(
        path, "diff.html", diff=diff, verdict=verdict(diff), ops=rows, tilings=tilings, rank_tones=RANK_TONES,
        sides=list(zip("ab", diff.traces, diff.outcomes, map(bank_splits, sides), strict=True)), **_HELPERS,
    )  # fmt: skip


def write_runs(runs: Sequence[tuple[str, Outcome]], remarks: Sequence[str], path: Path) -> None:
    write_page(path, "run.html", runs=runs, remarks=remarks, **_HELPERS)
