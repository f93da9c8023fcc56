"""What a capture holds and how it ended."""

from __future__ import annotations

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rkdiff.report.console import tell
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted

_WIDTH = 80
_SHOWN_FRAMES = 12


def capture_summary(trace: Trace, path: Path) -> dict[str, Any]:
    return {
        "trace": str(path),
        "live": trace.loaded,
        "origin": asdict(trace.origin),
        "jobs": [{"tasks": len(job.tasks), "cores": job.cores, **job.details} for job in trace.jobs],
        "buffers": [{"name": buffer.name, "role": buffer.role, "size": buffer.size} for buffer in trace.buffers],
        "notes": list(trace.notes),
        "failure": asdict(trace.failure) if trace.failure else None,
    }


def print_capture(trace: Trace, path: Path) -> None:
    """On stderr, because stdout belongs to the captured program."""
    if trace.log:
        # Heavy, and only a compiler leaves a log.
        from rkdiff.diagnose.logs import explain_log

        for cause in explain_log("\n".join(trace.log)).causes:
            _tell_wrapped(f"{cause.severity}: {cause.message}" + f" ({cause.count} times)" * (cause.count > 1))
    for line in trace.notes:
        _tell_wrapped(line)
    if failure := trace.failure:
        tell(f"The program ended with: {failure.cause}")
        for frame in failure.backtrace[:_SHOWN_FRAMES]:
            tell(f"  {frame}")
        if trace.jobs:
            last = trace.jobs[-1]
            tasks, result = counted(len(last.tasks), "task"), last.details.get("result", "")
            tell(f"Its last submit, number {len(trace.jobs) - 1}, had {tasks}: {result}.")
    _tell_wrapped(f"{path}: {_contents(trace)}")


def _contents(trace: Trace) -> str:
    origin = trace.origin
    if trace.loaded:
        facts = [f"{counted(len(trace.jobs), 'submit')}, {counted(len(trace.tasks), 'task')}"]
        facts += [f"results from the {origin.device}"] if origin.device and trace.jobs else []
    else:
        facts = [f"{counted(len(job.tasks), 'task')} on {counted(job.cores, 'core')}" for job in trace.jobs]
    versions = {"toolkit": origin.toolkit, "runtime": origin.runtime.partition(" ")[0], "driver": origin.driver}
    return "; ".join([*(facts or ["no NPU tasks"]), *(f"{name} {text}" for name, text in versions.items() if text)])


def _tell_wrapped(text: str) -> None:
    for line in textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False):
        tell(line)
