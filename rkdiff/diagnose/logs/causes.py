"""What a log comes to."""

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


@dataclass(frozen=True)
class LogReport:
    causes: tuple[LogCause, ...]
    """Gravest first, then in the order of the log."""
    versions: dict[str, str]
    unexplained: tuple[str, ...] = ()
    """Error lines that no rule knows."""

    @property
    def has_errors(self) -> bool:
        return any(cause.severity == "error" for cause in self.causes)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
