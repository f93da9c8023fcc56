"""A log's causes on the terminal."""

from __future__ import annotations

import re

from rkdiff.diagnose.logs import LogReport
from rkdiff.report.console import console
from rkdiff.report.prose import SEVERITY_STYLES, print_paragraph
from rkdiff.util.phrases import numbered

_MOST_UNEXPLAINED = 20
_ABOUT_AN_NPU = re.compile(r"npu|rknn|rkllm|rocket|ethos|neutron|galcore|etnaviv|teflon", re.IGNORECASE)


def print_causes(report: LogReport) -> None:
    out = console()
    if report.versions:
        print_paragraph(out, ", ".join(f"{name} {version}" for name, version in report.versions.items()), "Versions:")
        out.print()
    given: set[str] = set()
    for cause in report.causes:
        where = f"line {cause.line}" if cause.count == 1 else f"{cause.count} times, from line {cause.line}"
        print_paragraph(out, f"{cause.message} ({where})", f"{cause.severity}:", SEVERITY_STYLES[cause.severity])
        # What is said of a task's lint holds for that task alone, so it is never a repeat.
        new = [advice for advice in cause.advice if advice not in given or "lint" in cause.facts]
        for advice in new:
            print_paragraph(out, advice, "  -")
        if new:
            basis = "Confirmed." if cause.confirmed else "Inferred: no thread confirmed this remedy."
            print_paragraph(out, f"{basis} See {'; '.join(cause.sources)}." if cause.sources else basis, " ")
        given.update(cause.advice)
        out.print()
    if not report.causes:
        errors = "" if report.unexplained else ", and no line looks like an error"
        print_paragraph(out, f"rkdiff knows none of the messages in this log{errors}.")
    if report.consequences:
        print_paragraph(out, f"Only reporting that a step failed: {numbered('line', report.consequences)}.")
    if report.unexplained:
        out.print("Errors that rkdiff cannot explain:", style="bold")
        # In a whole dmesg, most errors are those of other devices.
        lines = sorted(report.unexplained, key=lambda line: not _ABOUT_AN_NPU.search(line))
        for line in lines[:_MOST_UNEXPLAINED]:
            print_paragraph(out, line, "  -")
        if len(lines) > _MOST_UNEXPLAINED:
            out.print(f"  and {len(lines) - _MOST_UNEXPLAINED:,} more; --json has all.")
