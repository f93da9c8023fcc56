"""Puts the open generator's reasons beside differences."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.compare.plan import DiffPlan
from rkdiff.compare.results import Difference
from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace
from rkdiff.workload.names import parse_name


def with_rules(differences: list[Difference], plan: DiffPlan) -> list[Difference]:
    """Beside each difference, the generator's reason for the value on a side whose op it knows."""

    def rule(difference: Difference) -> str:
        return next(
            filter(None, (_rule(difference, index, plan.sides[index].trace) for index in plan.explained_sides)), ""
        )

    return [replace(difference, rule=rule(difference)) for difference in differences]


def _rule(difference: Difference, side: int, trace: Trace) -> str:
    from rkdiff.emit.reasons import reasons

    value, task = (difference.a, difference.b)[side], difference.variants[0].pairs[0][side]
    try:
        given = reasons(parse_name(trace.origin.shape), difference.field, trace.jobs[0].cores, trace.origin.seed or 0)
    except RkdiffError:
        # The field is not one of the shipped schema's, or the shape is beyond the generator.
        return ""
    return next((reason.text for reason in given if (reason.task, reason.value) == (task, value)), "")
