"""The summary of a program's run on the virtual NPU."""

from __future__ import annotations

import json
from dataclasses import asdict

from rkdiff.program.virtual_run import VirtualRun
from rkdiff.report.console import tell
from rkdiff.util.phrases import counted
from rkdiff.virtual.problems import folded_lines


def print_virtual_run(run: VirtualRun) -> None:
    """On stderr, because stdout belongs to the program."""
    for line in folded_lines(run.problems, "--report FILE lists them"):
        tell(line)
    ran = f"{counted(run.jobs, 'job')} on the software NPU ({run.chip})"
    facts = [ran if run.jobs else "the program submitted no job"]
    if run.failed_jobs:
        facts.append(f"{run.failed_jobs:,} refused or not finished")
    for severity in ("error", "warning"):
        if count := sum(problem.severity == severity for problem in run.problems):
            facts.append(counted(count, severity))
    if run.jobs and not run.problems:
        facts.append("no problems")
    tell(f"rkdiff virtual: {', '.join(facts)}.")
    if run.ending:
        tell(f"The program ended with: {run.ending}")
    elif run.status:
        tell("The program exited with 0, but the errors above fail the run.")


def virtual_run_json(run: VirtualRun) -> bytes:
    return json.dumps({"status": run.status, **asdict(run)}, indent=1).encode() + b"\n"
