"""The causes that `explain` finds in a log."""

from __future__ import annotations

import dataclasses
from dataclasses import asdict, dataclass
from typing import Any

SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class LogCause:
    """One thing that a log says, however often it says it."""

    kind: str
    """A name for scripts, such as `field-overflow`."""
    severity: str
    message: str
    advice: tuple[str, ...] = ()
    count: int = 1
    line: int = 0
    """Of the first message, from 1."""
    field: str | None = None
    task: int | None = None
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The numbers and names in the message."""
    confirmed: bool = False
    """A thread, or the maker's documentation, confirms the advice. Otherwise it is inferred."""
    sources: tuple[str, ...] = ()
    """The threads and source lines behind the answer."""


@dataclass(frozen=True)
class LogReport:
    causes: tuple[LogCause, ...]
    """Gravest first, then in the order of the log."""
    versions: dict[str, str]
    unexplained: tuple[str, ...] = ()
    """Error lines that no rule knows, each once."""
    consequences: tuple[int, ...] = ()
    """The numbers of the lines that only report that a step failed."""

    @property
    def has_errors(self) -> bool:
        return bool(self.unexplained) or any(cause.severity == "error" for cause in self.causes)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
