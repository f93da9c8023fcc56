"""A sweep's rows as pandas tables, and what they add up to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from rkdiff.compare.trial import FAILED, UNCHECKED, WRONG
from rkdiff.sweep.rows import ERROR, IDENTICAL, Row

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_RESULT_COLUMNS = [
    "status",
    "match_percent",
    "tasks_a",
    "tasks_b",
    "result_a",
    "result_b",
    "lint_errors",
    "fields",
    "message",
]


class SweepSummary(NamedTuple):
    total: int
    identical: int
    errors: int
    wrong: int
    """Shapes with a wrong result on either side, or a lint error on B."""
    unchecked: int
    """Shapes for which B was run and its result could not be judged."""
    families: list[dict[str, Any]]
    fields: list[dict[str, Any]]
    """Most frequent first, each with the smallest shape that shows it."""


def shape_table(rows: Sequence[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows).drop(columns="exported")
    return table.astype(dict.fromkeys(("tasks_a", "tasks_b", "lint_errors"), "Int64"))


def task_table(rows: Sequence[Row]) -> pd.DataFrame:
    """A row for each task of each side: the shape's parameters, the task's tile, and the exported fields."""
    tasks = pd.DataFrame([{"shape": row["shape"], **task} for row in rows for task in row["exported"]], dtype=object)
    shapes = shape_table(rows).drop(columns=_RESULT_COLUMNS)
    return shapes.merge(tasks, on="shape") if len(tasks) else shapes.head(0)


def summarise(rows: Sequence[Row]) -> SweepSummary:
    table = shape_table(rows).assign(identical=lambda rows: rows["status"] == IDENTICAL)
    families = table.groupby("family").agg(shapes=("shape", "size"), identical=("identical", "sum")).reset_index()
    fields = (
        table.sort_values("multiply_adds", kind="stable")
        .explode("fields")
        .groupby("fields")
        .agg(shapes=("shape", "size"), smallest=("shape", "first"))
        .sort_values("shapes", ascending=False, kind="stable")
        .reset_index(names="field")
    )
    errors, wrong = int((table["status"] == ERROR).sum()), sum(map(is_wrong, rows))
    unchecked = sum(row["result_b"] == UNCHECKED for row in rows)
    return SweepSummary(
        len(table), int(table["identical"].sum()), errors, wrong, unchecked, _records(families), _records(fields)
    )


def is_wrong(row: Row) -> bool:
    return bool({row["result_a"], row["result_b"]} & {WRONG, FAILED} or row["lint_errors"])


def csv_of(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        value = " ".join(value) if isinstance(value, list) else value
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

    texts = {name: table[name].map(cell) for name in ("fields", "message") if name in table}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{str(key): value for key, value in record.items()} for record in table.to_dict("records")]
