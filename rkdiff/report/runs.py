"""`rkdiff run` on the terminal and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rkdiff.compare.repeated import SourceRun
from rkdiff.report.console import console
from rkdiff.report.findings import print_findings
from rkdiff.report.outcome_text import print_heat, print_histogram, print_outcome
from rkdiff.report.outcomes import BLIND_SPOT, needs_caveat, outcome_json, shown_findings
from rkdiff.report.prose import print_paragraph
from rkdiff.util.phrases import counted


def print_runs(runs: Sequence[SourceRun], remarks: Sequence[str], rounds: int) -> None:
    """A run that only repeats an earlier one is not shown again."""
    out = console()
    distinct = {(run.source, run.digest, run.outcome.summary): run for run in reversed(runs)}
    for run in (run for run in runs if run in distinct.values()):
        print_paragraph(out, f"({run.chip})", run.title(rounds), "bold")
        print_outcome(out, run.outcome, "  Result:")
        if run.outcome.diagnosis:
            print_paragraph(out, f"{run.outcome.diagnosis}.", "  Cause:", "bold red")
        numbers = run.outcome.numbers
        if numbers and ((len(distinct) == 1 and not run.outcome.out_of_range) or not numbers.correct):
            print_histogram(out, numbers)
        if numbers and not numbers.correct and numbers.heat.size:
            print_heat(out, numbers)
        print_findings(shown_findings(run.outcome))
    for remark in remarks:
        print_paragraph(out, remark, "Not repeatable:", "bold red")
    if len(runs) > 1:
        right = sum(run.outcome.status == "right" for run in runs)
        out.print(f"{right} of {counted(len(runs), 'run')} right on the {runs[0].outcome.device}.", style="bold")
    if any(needs_caveat(run.outcome) for run in runs):
        print_paragraph(out, BLIND_SPOT)


def runs_json(runs: Sequence[SourceRun], remarks: Sequence[str]) -> dict[str, Any]:
    return {
        "ok": not remarks and not any(run.is_faulty for run in runs),
        "repeatable": not remarks,
        "runs": [
            {"source": run.source, "chip": run.chip, "round": run.round, **outcome_json(run.outcome)} for run in runs
        ],
    }
