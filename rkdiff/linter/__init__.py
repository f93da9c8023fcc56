"""What in a stream would hang, fault or corrupt."""

from __future__ import annotations

from rkdiff.decode.state import State
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.linter import bounds, cbuf, chain, inherited, modes, overflow, sizes, strides
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Finding
from rkdiff.trace import Trace

__all__ = ["Finding", "lint", "require_rules"]


def require_rules(trace: Trace) -> None:
    """Refuse a trace of a chip without rules, for which no findings would look like a clean result."""
    if not chip_named(trace.origin.chip).modelled:
        raise RkdiffError(f"lint has rules for the {MODELLED_CHIPS} only, and this is for the {trace.origin.chip}")


def lint(trace: Trace, state: State | None = None) -> list[Finding]:
    """The findings for a loaded trace, errors first. A chip that is only decoded has no rules, so none."""
    if not chip_named(trace.origin.chip).modelled:
        return []
    view = Checker(trace, state)
    for rules in (chain, inherited, overflow, modes, sizes, strides, cbuf, bounds):
        rules.check(view)
    return sorted(view.findings, key=lambda finding: (not finding.is_error, finding.task))
