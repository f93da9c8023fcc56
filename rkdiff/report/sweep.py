"""A sweep on the terminal, as JSON and as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rkdiff.compare.trial import RIGHT
from rkdiff.report.html import write_page
from rkdiff.report.sheet import Block, Grid, Paragraph, print_sheet
from rkdiff.sweep.baseline import Regression
from rkdiff.sweep.rows import ERROR, IDENTICAL, Row
from rkdiff.sweep.table import SweepSummary, is_wrong
from rkdiff.util.phrases import counted

_MOST_LINES = 12
_MOST_PAGE_ROWS = 5000


def headline(summary: SweepSummary, rows: Sequence[Row], regressions: Sequence[Regression] | None) -> str:
    """Wrong results come first: streams that are identical can both be wrong."""
    parts = []
    if summary.wrong:
        parts.append(f"A wrong result or a lint error in {summary.wrong:,} of {counted(summary.total, 'shape')}.")
    rate = _percent(summary.identical, summary.total)
    parts.append(f"{summary.identical:,} of {counted(summary.total, 'shape')} identical ({rate}).")
    if summary.errors:
        parts.append(f"{summary.errors:,} ended in an error.")
    if any(row["result_b"] for row in rows):
        right = sum(row["result_b"] == RIGHT and row["status"] != ERROR for row in rows)
        unchecked = f", and unchecked for {summary.unchecked:,}" if summary.unchecked else ""
        parts.append(f"B is right on the software NPU for {right:,}{unchecked}.")
    if regressions is not None:
        parts.append(f"{counted(len(regressions), 'regression')} against the baseline.")
    return " ".join(parts)


def print_sweep(summary: SweepSummary, rows: Sequence[Row], regressions: Sequence[Regression] | None) -> None:
    families = [
        (row["family"], str(row["shapes"]), str(row["identical"]), _percent(row["identical"], row["shapes"]))
        for row in summary.families
    ]
    blocks: list[Block] = [Paragraph(headline(summary, rows, regressions))]
    blocks.append(Grid("", ("Family", "Shapes", "Identical", "Rate"), families, ("Shapes", "Identical", "Rate")))
    lists: dict[str, Sequence[tuple[str, str]]] = {
        "Differs": [
            (row["field"], f"in {counted(row['shapes'], 'shape')}; the smallest is {row['smallest']}")
            for row in summary.fields
        ],
        "Trouble": [(row["shape"], row["message"] or "lint error") for row in rows if row["message"] or is_wrong(row)],
        "Regression": list(regressions or ()),
    }
    for kind, entries in lists.items():
        blocks += [
            Paragraph(f"{subject} {text.removeprefix(subject)}", f"{kind}:") for subject, text in entries[:_MOST_LINES]
        ]
        if len(entries) > _MOST_LINES:
            blocks.append(Paragraph(f"and {len(entries) - _MOST_LINES:,} more; --html, --csv and --json have all"))
    print_sheet(blocks)


def print_export(rows: Sequence[Row]) -> None:
    failed = [row for row in rows if row["status"] == ERROR]
    tasks, shapes = counted(sum(len(row["exported"]) for row in rows), "task"), len(rows) - len(failed)
    said = f"Exported {tasks} of the vendor's, from {counted(shapes, 'shape')}. Nothing was compared."
    print_sheet([Paragraph(said), *(Paragraph(row["message"], "Trouble:") for row in failed)])


def sweep_json(summary: SweepSummary, rows: Sequence[Row], regressions: Sequence[Regression] | None) -> dict[str, Any]:
    listed = None if regressions is None else [regression._asdict() for regression in regressions]
    return {**summary._asdict(), "regressions": listed, "rows": list(rows)}


def write_sweep(
    path: Path,
    sides: Sequence[str],
    summary: SweepSummary,
    rows: Sequence[Row],
    regressions: Sequence[Regression] | None,
) -> None:
    ordered = sorted(rows, key=lambda row: (row["status"] == IDENTICAL and not is_wrong(row), row["multiply_adds"]))
    write_page(
        path, "sweep.html", sides=sides, summary=summary, headline=headline(summary, rows, regressions),
        rows=[(row, is_wrong(row)) for row in ordered[:_MOST_PAGE_ROWS]], regressions=regressions, percent=_percent,
    )  # fmt: skip


def _percent(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * part // whole / 10:g}%"
