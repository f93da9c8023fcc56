"""Reads a list of shapes: one a line, or a table saved from a spreadsheet."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from rkdiff.errors import RkdiffError
from rkdiff.sweep.shape_columns import LABEL, NUMBER, key_of, name_of_row, whole_number
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text
from rkdiff.workload.names import Name, looks_like_name, parse_name
from rkdiff.workload.shape import EXAMPLE

_MOST_BYTES = 16 * limits.MIB
_COMMENT = re.compile(r'("[^"]*")|(?:#|//).*')
_TABLE_COMMENT = re.compile(r'("[^"]*")|(?<!\S)(?:#(?!N/A|[A-Z/0]+[!?])|//).*')
"""Under headings, `conv#1` and a spreadsheet's `#N/A` are cells."""
_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"(?:[^"]|"")*"(?![^,;\t\n])')
_DECORATION = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+(?=\D)|`")
"""List bullets and code marks of Markdown."""
TOTALS = ("total", "sum")
"""The first cell of a row that a spreadsheet adds."""


def read_shapes(path: Path, warn: Callable[[str], None]) -> dict[Name, str]:
    """Each distinct shape in order, with the name that the file gives it."""
    with naming(path):
        content = read_bytes(path, _MOST_BYTES)
        reject_failed_download(content)
        return parse_shapes(content, lambda message: warn(f"{path}: {message}"))


def parse_shapes(content: bytes, warn: Callable[[str], None] = warnings.warn) -> dict[Name, str]:
    shapes: dict[Name, str] = {}
    headings: list[str] = []
    unread: dict[str, None] = {}
    for number, line in _records(clean_text(content)):
        with naming(f"line {number}"):
            cells = _cells((_TABLE_COMMENT if headings else _COMMENT).sub(r"\1", line))
            names = list(filter(looks_like_name, cells))
            if not names and cells and cells[0].lower() in TOTALS:
                continue
            names = names or _from_numbers(cells, headings)
            if names:
                unread |= dict.fromkeys(_unread_columns(cells, headings) if headings else ())
            elif _is_header(cells):
                headings = cells
            elif re.search(r"\w", "".join(cells)) and (shapes or _is_meant_as_shape(cells)):
                raise RkdiffError(f"{line.strip()[:60]!r} is not a shape; one looks like {EXAMPLE}")
            for name in names:
                shapes.setdefault(parse_name(name), name)
    if not shapes:
        raise RkdiffError(f"it holds no shape; one looks like {EXAMPLE}")
    if unread:
        warn(f"these columns have no part in the shapes: {', '.join(unread)}")
    return shapes


def _records(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers. A quoted cell may go on over several."""
    number = 1
    for line in _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), text).split("\n"):
        yield number, line.replace("\r", " ")
        number += 1 + line.count("\r")


def _cells(line: str) -> list[str]:
    line = _DECORATION.sub("", line).strip(" |").replace("\0", "")
    delimiter = max(",;\t|", key=line.count)
    try:
        cells = [
            cell.strip().strip("'\"")
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise RkdiffError(str(error)) from None
    return cells[0].split() if len(cells) == 1 else cells


def _is_meant_as_shape(cells: list[str]) -> bool:
    """Before the first shape a line may be a title, but not a row of numbers or a mistyped name."""
    return all(cell.isdecimal() for cell in cells if cell) or any(
        len(re.findall(r"_[a-zA-Z]+\d", cell)) > 2 for cell in cells
    )


def _is_header(cells: list[str]) -> bool:
    keys = [key for key in map(key_of, cells) if key]
    return len(keys) > 2 or (len(keys) == 2 and LABEL in keys)


def _from_numbers(cells: list[str], headings: list[str]) -> list[str]:
    if not any(map(NUMBER.fullmatch, cells)):
        return []
    if headings:
        return [name_of_row(headings, cells)]
    filled = list(filter(None, cells))
    if not all(map(NUMBER.fullmatch, filled)):
        return []
    row = " ".join(whole_number(cell, "a cell") for cell in filled)
    return [row] if looks_like_name(row) else []


def _unread_columns(cells: list[str], headings: list[str]) -> Iterator[str]:
    """The columns whose cells in this row have no part in its shapes. Beside a name, that is every other column."""
    has_name = any(map(looks_like_name, cells))
    for number, (cell, heading) in enumerate(zip_longest(cells, headings, fillvalue=""), 1):
        key = key_of(heading)
        if cell and not looks_like_name(cell) and key != LABEL and (has_name or not key):
            yield heading or f"column {number}"
