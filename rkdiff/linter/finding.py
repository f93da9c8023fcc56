"""What lint reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "note"]
"""An error means that the stream fails on a board, so no stream that is published as passing raises one.
A warning means that it may fail. A note is for what the vendor's own streams do, or what is known to do no harm."""


class Rule(NamedTuple):
    name: str
    severity: Severity
    consequence: str

    def as_warning(self, consequence: str) -> Rule:
        """The same rule, for where breaking it is not known to do harm."""
        return Rule(self.name, "warning", consequence)

    def as_note(self, consequence: str) -> Rule:
        """The same rule, for where the vendor breaks it too, or breaking it is known to do no harm."""
        return Rule(self.name, "note", consequence)


@dataclass(frozen=True)
class Finding:
    """One rule that one field breaks, in one task or many."""

    severity: Severity
    rule: str
    tasks: tuple[int, ...]
    field: str
    """A full field name; empty for what concerns no register."""
    problem: str
    """What is wrong in the first of the tasks, and what would be right."""
    consequence: str
    value: int | None = None
    """This and `expected` are as stored in the first of the tasks."""
    expected: int | None = None

    @property
    def task(self) -> int:
        return self.tasks[0]

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def message(self) -> str:
        return f"{self.problem} {self.consequence}"

    def as_json(self) -> dict[str, Any]:
        keys = ("severity", "rule", "task", "field", "message", "consequence", "value", "expected")
        return {**{key: getattr(self, key) for key in keys}, "tasks": list(self.tasks)}
