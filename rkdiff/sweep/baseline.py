"""Finds what got worse since an earlier sweep."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rkdiff.compare.trial import RIGHT
from rkdiff.errors import RkdiffError
from rkdiff.sweep.rows import DIFFERENT, STATUSES, Row
from rkdiff.sweep.shape_list import TOTALS
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text
from rkdiff.workload.names import parse_name

_EXPECTED = "a baseline is what `rkdiff sweep` wrote with --json or --csv"


class BaselineRow(NamedTuple):
    status: str
    fields: frozenset[str]
    result: str
    lint_clean: bool


class Regression(NamedTuple):
    shape: str
    message: str


def read_baseline(path: Path) -> dict[str, BaselineRow]:
    with naming(path):
        content = read_bytes(path, limits.TEXT_BYTES)
        reject_failed_download(content)
        return parse_baseline(content)


def parse_baseline(content: bytes) -> dict[str, BaselineRow]:
    text = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", clean_text(content))
    try:
        rows = json.loads(text)["rows"] if text.lstrip().startswith("{") else _csv_rows(text)
        found = {str(parse_name(row["shape"])): _earlier(row) for row in rows if row["shape"]}
    except json.JSONDecodeError as error:
        raise RkdiffError(f"this is not JSON: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, csv.Error):
        raise RkdiffError(f"it cannot be read: {_EXPECTED}") from None
    if not found or any(earlier.status not in STATUSES for earlier in found.values()):
        raise RkdiffError(f"it lacks shapes with their status: {_EXPECTED}")
    return found


def regressions(rows: Sequence[Row], baseline: dict[str, BaselineRow]) -> Iterator[Regression]:
    """Shapes that the baseline lacks are no regression."""
    for row in rows:
        if (earlier := baseline.get(row["shape"])) and (message := _worse(row, earlier)):
            yield Regression(row["shape"], message)


def _csv_rows(text: str) -> Iterator[dict[str, Any]]:
    lines = text.split("\n")
    start = next(
        (number for number, line in enumerate(lines) if "shape" in line.lower() and "status" in line.lower()), 0
    )
    for row in csv.DictReader(lines[start:], delimiter=max(",;\t", key=lines[start].count), restkey="", restval=""):
        cells = {re.sub(r"[\s-]+", "_", key.strip().lower()): value.strip() for key, value in row.items() if key}
        if cells["shape"].lower() not in TOTALS:
            yield cells


def _earlier(row: dict[str, Any]) -> BaselineRow:
    fields = row["fields"].split() if isinstance(row["fields"], str) else row["fields"]
    lint_clean = bool(re.fullmatch(r"0+(?:[.,]0+)?(?:[eE]\+?0+)?", str(row.get("lint_errors"))))
    return BaselineRow(row["status"].lower(), frozenset(fields), (row.get("result_b") or "").lower(), lint_clean)


def _worse(row: Row, earlier: BaselineRow) -> str:
    added = [field for field in row["fields"] if field not in earlier.fields]
    if STATUSES.index(row["status"]) > STATUSES.index(earlier.status):
        return f"was {earlier.status}, is now {row['status']}: {row['message'] or ', '.join(added)}"
    if earlier.result == RIGHT and row["result_b"] not in (RIGHT, None):
        return f"the result was right, and is now {row['result_b']}"
    if earlier.lint_clean and row["lint_errors"]:
        return "lint now finds errors"
    return f"now also differs in {', '.join(added)}" if added and earlier.status == DIFFERENT else ""
