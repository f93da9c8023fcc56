"""Offline HTML pages from the templates beside this file. Everything is escaped unless a template says otherwise."""

from __future__ import annotations

import contextlib
import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rkdiff.report.console import printable
from rkdiff.util import paths
from rkdiff.util.files import write_atomically

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> Environment:
    import jinja2

    class ForgivingCache(jinja2.FileSystemBytecodeCache):
        """Compiling templates takes longer than the rest of a report. A cache that fails only costs that time."""

        def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with contextlib.suppress(Exception):
                super().load_bytecode(bucket)

        def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with contextlib.suppress(OSError):
                super().dump_bytecode(bucket)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters.update(log_share=_log_share, brief_count=_brief_count, bit_text=_bit_text)
    with contextlib.suppress(OSError):
        environment.bytecode_cache = ForgivingCache(str(paths.cache_dir("templates")))
    return environment


def _visible(value: object) -> object:
    """Control characters in a name are shown as escapes, so that they cannot reorder the page's text."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value


def _log_share(count: float, largest: float) -> float:
    return math.log1p(count) / math.log1p(largest)


def _bit_text(word: int | None, bits: int) -> str:
    return f"{word or 0:0{bits}b}"[-bits:]


def _brief_count(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 10**6 else f"{count // 1000}k" if count >= 10**4 else str(count)


def render_page(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def write_page(path: Path, template: str, **context: Any) -> None:
    write_atomically(path, render_page(template, **context))
