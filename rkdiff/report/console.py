"""The terminal. Text stays text: rich's markup is off, and control characters are shown, not obeyed."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

_BIDIRECTIONAL = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_CONTROL = re.compile(rf"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff{_BIDIRECTIONAL}]")


def printable(text: str) -> str:
    """Escape the characters that would move the cursor, change colours or reorder the text around them."""
    return _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def console(*, stderr: bool = False) -> Console:
    """Style text with `rich.text.Text` or `style=`, and pass names from input through `printable`."""
    from rich.console import Console

    # rich would keep bold under NO_COLOR.
    colours: Literal["auto"] | None = None if os.environ.get("NO_COLOR") else "auto"
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=colours)


def table(*headers: str) -> Table:
    """A plain table whose cells wrap instead of being cut."""
    from rich import box
    from rich.table import Table

    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        result.add_column(header, overflow="fold")
    return result


def progress() -> Progress:
    """A progress bar on stderr, drawn only on a terminal."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def tell(message: str) -> None:
    """A line of progress or a remark, on stderr."""
    print(printable(message), file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    """One line of strict JSON. Infinities and NaN become null."""
    try:
        text = json.dumps(data, allow_nan=False)
    except ValueError:
        text = json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None))
    print(text, flush=True)
