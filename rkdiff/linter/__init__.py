"""What in a stream would hang, fault or corrupt. docs/lint.md gives each rule's evidence."""

from __future__ import annotations

from typing import get_args

from rkdiff.decode.state import State
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.linter import (
    bounds,
    cbuf,
    chain,
    hazards,
    inherited,
    modes,
    overflow,
    precisions,
    reuse,
    sizes,
    start,
    strides,
    untried,
)
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Finding, Severity
from rkdiff.trace import Trace

__all__ = ["Finding", "lint", "require_rules"]

_RULES = (start, chain, inherited, overflow, modes, precisions, sizes, strides, cbuf, reuse, bounds, hazards, untried)


def require_rules(trace: Trace) -> None:
    """Refuse a trace of a chip without rules, for which no findings would look like a clean result."""
    if not chip_named(trace.origin.chip).modelled:
        raise RkdiffError(f"lint has rules for the {MODELLED_CHIPS} only, and this is for the {trace.origin.chip}")


def lint(trace: Trace, state: State | None = None, *, notes: bool = False) -> list[Finding]:
    """The errors of a loaded trace, then its warnings and, on request, its notes.

    A chip that is only decoded has no rules, and so no findings.
    """
    if not (chip_named(trace.origin.chip).modelled and trace.tasks):
        return []
    view = Checker(trace, state)
    for rules in _RULES:
        rules.check(view)
    findings = (finding for finding in view.findings if notes or finding.severity != "note")
    return sorted(findings, key=lambda finding: (get_args(Severity).index(finding.severity), finding.task))
