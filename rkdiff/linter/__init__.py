"""What in an RK3588 stream would hang, fault or corrupt."""

from __future__ import annotations

from rkdiff.decode.state import State
from rkdiff.linter import bounds, cbuf, chain, inherited, modes, overflow, sizes, strides
from rkdiff.linter.finding import Finding
from rkdiff.linter.stream import Stream
from rkdiff.trace import Trace

__all__ = ["LINTED_CHIP", "Finding", "lint"]

LINTED_CHIP = "rk3588"


def lint(trace: Trace, state: State | None = None) -> list[Finding]:
    """The findings for a loaded trace, errors first. There are rules for the RK3588 only; other chips have none."""
    if trace.origin.chip != LINTED_CHIP:
        return []
    stream = Stream(trace, state)
    for rules in (chain, inherited, overflow, modes, sizes, strides, cbuf, bounds):
        rules.check(stream)
    return sorted(stream.findings, key=lambda finding: (not finding.is_error, finding.task))
