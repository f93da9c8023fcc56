"""Puts the open generator's reasons beside differences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from rkdiff.compare.plan import DiffPlan
from rkdiff.compare.results import Difference
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.layout.quantise import scales_of
from rkdiff.trace import Trace
from rkdiff.workload.model import Workload
from rkdiff.workload.names import Name, parse_name

ModelOf = Callable[[int], Workload | None]
"""Gives the graph of a side that the generator made from a model. It is called only if some field differs."""


def with_rules(differences: list[Difference], plan: DiffPlan, model_of: ModelOf | None = None) -> list[Difference]:
    """Beside each difference, the generator's reason for the value on a side whose op or model it knows."""
    subjects: dict[int, Name | Workload] = {}
    for index in plan.explained_sides if differences else ():
        name = plan.sides[index].trace.origin.shape
        try:
            subject = parse_name(name) if name else model_of(index) if model_of else None
        except RkdiffError:
            # A later release may have written a name that this one does not know.
            continue
        if subject:
            subjects[index] = subject

    def rule(difference: Difference) -> str:
        found = (_rule(difference, index, plan.sides[index].trace, subject) for index, subject in subjects.items())
        return next(filter(None, found), "")

    return [replace(difference, rule=rule(difference)) for difference in differences]


def _rule(difference: Difference, side: int, trace: Trace, subject: Name | Workload) -> str:
    from rkdiff.emit.reasons import reasons

    value, task = (difference.a, difference.b)[side], difference.variants[0].pairs[0][side]
    origin, scales = trace.origin, scales_of(trace) if isinstance(subject, Workload) else None
    try:
        given = reasons(
            subject, difference.field, trace.jobs[0].cores, origin.seed or 0, scales, chip_named(origin.chip)
        )
    except RkdiffError:
        # The field is not one of the shipped schema's, or the shape is beyond the generator.
        return ""
    return next((reason.text for reason in given if (reason.task, reason.value) == (task, value)), "")
