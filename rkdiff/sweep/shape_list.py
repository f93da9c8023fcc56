"""Reads a list of shapes: one a line, or a table saved from a spreadsheet."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text
from rkdiff.workload.shape import EXAMPLE, Shape, looks_like_shape

_MOST_BYTES = 16 * limits.MIB
_COMMENT = re.compile(r'("[^"]*")|(?:#|//).*')
_TABLE_COMMENT = re.compile(r'("[^"]*")|(?<!\S)(?:#(?!N/A|[A-Z/0]+[!?])|//).*')
"""Under headings, `conv#1` and a spreadsheet's `#N/A` are cells."""
_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"(?:[^"]|"")*"(?![^,;\t\n])')
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,.' \u202f]\d{3})+")
_NUMBER = re.compile(r"\+?\d{1,12}(?:[.,]\d{1,12})?(?:e[+-]?\d\d?)?")
_DECORATION = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+(?=\D)|`")
"""List bullets and code marks of Markdown."""
_HEADINGS = {
    "b": "b n batch", "c": "c ic in_c in_channels channels", "h": "h in_h height", "w": "w in_w width",
    "oc": "oc out_c out_channels", "wic": "wic weight_in_c", "k": "k kernel", "kh": "kh kernel_height",
    "kw": "kw kernel_width", "g": "g groups", "s": "s stride", "p": "p pad padding", "d": "d dilation",
    "bias": "bias", "relu": "relu", "int8": "int8",
}  # fmt: skip
_KEYS = {heading: key for key, headings in _HEADINGS.items() for heading in headings.split()}
_NEEDED = {"c", "h", "w", "oc"}
TOTALS = ("total", "sum")
"""The first cell of a row that a spreadsheet adds."""
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_shapes(path: Path) -> dict[Shape, str]:
    """Each distinct shape in order, with the name that the file gives it."""
    with naming(path):
        content = read_bytes(path, _MOST_BYTES)
        reject_failed_download(content)
        return parse_shapes(content)


def parse_shapes(content: bytes) -> dict[Shape, str]:
    shapes: dict[Shape, str] = {}
    columns: list[str] = []
    for number, line in _records(clean_text(content)):
        with naming(f"line {number}"):
            cells = _cells((_TABLE_COMMENT if columns else _COMMENT).sub(r"\1", line))
            if cells and cells[0].lower() in TOTALS and not any(map(looks_like_shape, cells)):
                continue
            names = [cell for cell in cells if looks_like_shape(cell)] or _from_numbers(cells, columns)
            headings = [_KEYS.get(cell.lower().replace(" ", "_"), "") for cell in cells]
            if not names and sum(map(bool, headings)) > 2:
                columns = headings
            elif not names and re.search(r"\w", "".join(cells)) and (shapes or _is_meant_as_shape(cells)):
                raise RkdiffError(f"{line.strip()[:60]!r} is not a shape; one looks like {EXAMPLE}")
            for name in names:
                shapes.setdefault(Shape.parse(name), name)
    if not shapes:
        raise RkdiffError(f"it holds no shape; one looks like {EXAMPLE}")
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


def _from_numbers(cells: list[str], columns: list[str]) -> list[str]:
    if not any(_NUMBER.fullmatch(cell.lower()) for cell in cells):
        return []
    if not columns:
        filled = list(filter(None, cells))
        if not all(_NUMBER.fullmatch(cell.lower()) for cell in filled):
            return []
        row = " ".join(_count(cell, "a cell") for cell in filled)
        return [row] * looks_like_shape(row)
    if not set(columns) >= _NEEDED:
        raise RkdiffError("the headings above do not name the columns in_c, in_h, in_w and out_c")
    row_of = {key: _value(key, cell.lower()) for key, cell in zip(columns, cells, strict=False) if key and cell}
    if "kh" in row_of:
        row_of["k"] = f"{row_of['kh']}x{row_of.get('kw', row_of['kh'])}"
    parts = [
        f"{key}{row_of[key]}" for key in ("b", "c", "h", "w", "oc", "wic", "k", "g", "s", "p", "d") if key in row_of
    ]
    for flag in ("bias", "relu", "int8"):
        if row_of.get(flag, "0") not in _FLAGS:
            raise RkdiffError(f"{flag} is {row_of[flag]!r}, which is neither true nor false")
        parts += [flag] * _FLAGS[row_of.get(flag, "0")]
    return ["_".join(parts)]


def _value(key: str, cell: str) -> str:
    """Flags, `3x1` and `same` go into the name as they are."""
    is_word = key in ("bias", "relu", "int8") and not _NUMBER.fullmatch(cell)
    return (
        cell if is_word or (key in ("k", "p") and re.fullmatch(r"same|valid|\d+x[\dx]+", cell)) else _count(cell, key)
    )


def _count(cell: str, column: str) -> str:
    """A whole number as spreadsheets write one: 8.0, 1,024 or 1.024E+03."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", cell):
        raise RkdiffError(f"{column} is {cell!r}, which may mean thousands or decimals; write it in plain digits")
    if _THOUSANDS.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    if _NUMBER.fullmatch(cell.lower()) and (number := float(cell.replace(",", "."))).is_integer():
        return str(int(number))
    raise RkdiffError(f"{column} is {cell!r}, which is not a whole number")
