"""A report made of paragraphs and tables, which reads the same on the terminal and in Markdown."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rkdiff.report.console import console, printable, table
from rkdiff.report.prose import SEVERITY_STYLES, print_paragraph

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~#$!]|(?<![0-9A-Za-z])[_@]|_(?![0-9A-Za-z])|:(?=//)|(?<=www)\.")
_WORD_STYLES = {**SEVERITY_STYLES, "cpu": "yellow", "npu": "green", "moved": "bold yellow", "differs": "bold yellow"}


class Paragraph(NamedTuple):
    text: str
    label: str = ""


class Grid(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[str] = ()
    """The headers of columns that are set to the right."""

    def filled(self) -> Grid:
        """Without the columns that have nothing in them."""
        return self._keeping([column for column in range(len(self.headers)) if any(row[column] for row in self.rows)])

    def without(self, *headers: str) -> Grid:
        return self._keeping([column for column, header in enumerate(self.headers) if header not in headers])

    def _keeping(self, kept: Sequence[int]) -> Grid:
        rows = [[row[column] for column in kept] for row in self.rows]
        return self._replace(headers=[self.headers[column] for column in kept], rows=rows)


Block = Paragraph | Grid


def print_sheet(blocks: Iterable[Block]) -> None:
    from rich.text import Text

    out = console()
    previous: Block | None = None
    for block in blocks:
        if isinstance(block, Grid) and not block.rows:
            continue
        if previous and (isinstance(block, Grid) or isinstance(previous, Grid)):
            out.print()
        previous = block
        if isinstance(block, Paragraph):
            print_paragraph(out, block.text, block.label, SEVERITY_STYLES.get(block.label.rstrip(":"), "bold"))
            continue
        if block.title:
            out.print(block.title, style="bold")
        drawn = table(*block.headers)
        for column, header in zip(drawn.columns, block.headers, strict=True):
            column.justify = "right" if header in block.numbers else "left"
        for row in block.rows:
            drawn.add_row(*(Text(printable(cell), _WORD_STYLES.get(cell, "")) for cell in row))
        out.print(drawn)


def markdown_of(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Paragraph):
            parts.append((f"**{_escaped(block.label)}** " if block.label else "") + _escaped(block.text))
        elif block.rows:
            rule = ["---:" if header in block.numbers else "---" for header in block.headers]
            lines = [map(_escaped, block.headers), rule, *(map(_escaped, row) for row in block.rows)]
            parts += [f"### {_escaped(block.title)}"] if block.title else []
            parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join(parts)


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(" ".join(text.split())))
