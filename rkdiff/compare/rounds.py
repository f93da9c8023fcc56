"""Programs often run their whole convolution several times, to warm up or to time it."""

from __future__ import annotations

import math
from dataclasses import replace

from rkdiff.compare.assembly import extent_of
from rkdiff.compare.side import Side
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted


def first_round(trace: Trace, other: Trace) -> Trace:
    """Without the submits that only repeat earlier ones, if those already do as much work as the other stream."""
    if trace.origin.kind != "program" or other.origin.kind == "program":
        return trace
    jobs = [job.tasks for job in trace.jobs]
    count = len(jobs)
    period = next((size for size in range(1, count) if not count % size and jobs[size:] == jobs[:-size]), count)
    if period == count:
        return trace
    note = f"It submits the same work {count // period:,} times; the first {counted(period, 'submit')} stood for all."
    once = replace(trace, jobs=trace.jobs[:period], notes=(*trace.notes, note))
    # Equal submits may also be equal tiles, which the program moves through one scratch buffer.
    return once if _written(once) >= math.prod(extent_of(Side(other).regions.boxes)) else trace


def _written(trace: Trace) -> int:
    return int(Side(trace).regions.boxes[:, 2::2].prod(axis=1).sum())
