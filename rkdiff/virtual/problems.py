"""The problems that the virtual NPU finds in a program's calls and jobs. They take the place of the kernel log."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d,]*")
_NUMBER_OR_REGISTER = re.compile(rf"{_NUMBER.pattern}|[A-Z]+_[A-Z0-9_.]+")
_MOST_SHOWN = 12
_WIDTH = 80


@dataclass
class Problem:
    """The first of `count` that break one lint rule in one field, or differ only in their numbers."""

    severity: str
    """`error` for a lint error and for a job that is refused or does not finish, else `warning` or `note`."""
    message: str
    submit: int | None = None
    task: int | None = None
    """Counted within the submit."""
    field: str = ""
    count: int = 1
    rule: str = ""
    """Lint's name for it; empty for what the driver or the software NPU found."""

    def __str__(self) -> str:
        numbered = [f"{name} {at}" for name, at in (("submit", self.submit), ("task", self.task)) if at is not None]
        place = ", ".join([*numbered, self.field] if self.field else numbered)
        repeats = f" ({self.count:,} times)" if self.count > 1 else ""
        return ": ".join(part for part in (self.severity, place, self.message) if part) + repeats


class Problems:
    def __init__(self) -> None:
        self._by_kind: dict[tuple[str, str, str], Problem] = {}

    def add(
        self,
        severity: str,
        message: str,
        submit: int | None = None,
        task: int | None = None,
        field: str = "",
        rule: str = "",
        count: int = 1,
    ) -> None:
        kind = (severity, field, rule or _NUMBER.sub("", message))
        if kind in self._by_kind:
            self._by_kind[kind].count += count
        else:
            self._by_kind[kind] = Problem(severity, message, submit, task, field, count, rule)

    def listed(self) -> list[Problem]:
        """Errors first, then in the order in which they came."""
        return sorted(self._by_kind.values(), key=lambda problem: problem.severity != "error")


def folded_lines(problems: Sequence[Problem], where_all_are: str) -> list[str]:
    """A wrapped paragraph for each kind of problem. Those that differ only in their register share one."""
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.severity, _NUMBER_OR_REGISTER.sub("", problem.message)), []).append(problem)
    lines = []
    for first, *alike in kinds.values():
        fields = ", ".join(dict.fromkeys(problem.field for problem in alike if problem.field != first.field))
        lines.append(f"{first} Likewise {fields}." if fields else str(first))
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"And {len(lines) - _MOST_SHOWN} more; {where_all_are}."]
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [wrapper.fill(line) for line in lines]
