"""Lint's findings on the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from rkdiff.report.console import console
from rkdiff.report.html import write_page
from rkdiff.report.prose import SEVERITY_STYLES, print_paragraph
from rkdiff.util.phrases import counted, numbered

if TYPE_CHECKING:
    from rkdiff.linter import Finding

CAVEAT = "Lint holds a stream against known rules; it does not prove that the stream runs on a board."


def print_findings(findings: Sequence[Finding], stderr: bool = False) -> None:
    """Findings in a row that have the same consequence state it once."""
    out = console(stderr=stderr)
    for (severity, rule, consequence), alike in groupby(findings, lambda f: (f.severity, f.rule, f.consequence)):
        print_paragraph(out, consequence, f"{severity} [{rule}]", SEVERITY_STYLES[severity])
        for finding in alike:
            place = numbered("task", finding.tasks) + (f", {finding.field}:" if finding.field else ":")
            print_paragraph(out, finding.problem, f"  {place}", "bold")


def tally(findings: Sequence[Finding]) -> str:
    errors = sum(finding.is_error for finding in findings)
    warnings = sum(finding.severity == "warning" for finding in findings)
    return f"{counted(errors, 'error')} and {counted(warnings, 'warning')}"


def write_findings(path: Path, label: str, findings: Sequence[Finding]) -> None:
    severities = {finding.severity for finding in findings}
    tone = "bad" if "error" in severities else "warn" if "warning" in severities else "good"
    context = {"label": label, "findings": findings, "tally": tally(findings), "tone": tone, "caveat": CAVEAT}
    write_page(path, "lint.html", numbered=numbered, **context)
