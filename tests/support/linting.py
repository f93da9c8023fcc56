"""Healthy streams for lint, which tests and benchmarks share."""

import numpy as np

from rkdiff.capture import dumps
from rkdiff.execute.loader import loaded_trace
from rkdiff.linter import lint


def errors_in(trace):
    """Of every schedule."""
    schedules = {job.cores for job in trace.jobs}
    findings = (finding for cores in schedules for finding in lint(loaded_trace(trace.schedule(cores))))
    return [finding for finding in findings if finding.is_error]


def proven_trace(path):
    """The submits of a case that passed on a board."""
    with np.load(path) as case:
        return dumps.read(case["words"].tobytes())
