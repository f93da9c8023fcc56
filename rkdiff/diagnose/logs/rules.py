"""A rule turns one kind of message into a cause."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.trace import Trace

VERSION = r"\d{1,6}(?:\.\d{1,9}){2,3}"
NUMBER = r"\d{1,12}"
HEX = r"(?:0[xX])?[0-9a-fA-F]{1,16}"


@dataclass(frozen=True)
class LogContext:
    """What a rule may know beside its own line."""

    versions: dict[str, str]
    model: Trace | None = None

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """For work that many messages share."""
        return {}


class MessageRule(NamedTuple):
    pattern: str | re.Pattern[str]
    explain: Callable[[dict[str, str], LogContext], LogCause]
    """Given the pattern's named groups. Messages with equal groups are explained once."""
    needs: re.Pattern[str] | None = None
    """The rule applies only to a log that has this."""
    follows: bool = False
    """The message only reports that a step failed, so it counts only if the log shows no other error."""
