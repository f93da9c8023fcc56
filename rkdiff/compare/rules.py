"""Puts the open generator's reasons beside differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rkdiff.compare.results import Difference
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.trace import Trace
from rkdiff.workload.names import parse_name


def with_rules(differences: list[Difference], traces: Sequence[Trace]) -> list[Difference]:
    """Beside each difference, the generator's reason for the value on a side whose shape it knows."""
    known = [
        index
        for index, trace in enumerate(traces)
        if trace.origin.shape and chip_named(trace.origin.chip).modelled and trace.jobs
    ]
    known.sort(key=lambda index: traces[index].origin.kind != "open")
    return [
        replace(difference, rule=next(filter(None, (_rule(difference, index, traces[index]) for index in known)), ""))
        for difference in differences
    ]


def _rule(difference: Difference, side: int, trace: Trace) -> str:
    from rkdiff.emit.reasons import reasons

    value, task = (difference.a, difference.b)[side], difference.variants[0].pairs[0][side]
    try:
        given = reasons(parse_name(trace.origin.shape), difference.field, trace.jobs[0].cores, trace.origin.seed or 0)
    except RkdiffError:
        # The field is not one of the shipped schema's, or the shape is beyond the generator.
        return ""
    return next((reason.text for reason in given if (reason.task, reason.value) == (task, value)), "")
