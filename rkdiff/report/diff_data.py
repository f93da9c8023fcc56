"""A diff as JSON, and its rows by op."""

from __future__ import annotations

from typing import Any, NamedTuple

from rkdiff.compare.diff import Diff
from rkdiff.compare.results import BREAKS, NO_EFFECT, RISKY, UNTESTED, Difference
from rkdiff.compare.trial import Outcome
from rkdiff.cost import Cost
from rkdiff.report.outcomes import blame_json, outcome_json
from rkdiff.report.verdict import verdict
from rkdiff.trace import Trace

RANK_TONES = {BREAKS: "bad", RISKY: "warn", NO_EFFECT: "good", UNTESTED: ""}


class OpRow(NamedTuple):
    name: str
    type: str
    tasks_a: int
    tasks_b: int
    fields: list[str]


def op_rows(diff: Diff) -> list[OpRow]:
    """One row an op, for networks; none for a single op."""
    groups = diff.comparison.groups
    if len(groups) < 2:
        return []
    group_of = {task: number for number, group in enumerate(groups) for task in group.tasks_a}
    fields: list[list[str]] = [[] for _ in groups]
    for difference in diff.differences:
        for number in {group_of[task] for variant in difference.variants for task, _ in variant.pairs}:
            fields[number].append(difference.field)
    return [
        OpRow(
            group.name,
            op.type if (op := group.op_a or group.op_b) else "",
            len(group.tasks_a),
            len(group.tasks_b),
            names,
        )
        for group, names in zip(groups, fields, strict=True)
    ]


def diff_json(diff: Diff) -> dict[str, Any]:
    comparison = diff.comparison
    return {
        "status": diff.status,
        "identical": diff.identical,
        "same_words": comparison.same_words,
        "match_percent": comparison.match_percent,
        "verdict": verdict(diff).text,
        "a": _side_json(diff.traces[0], diff.outcomes[0], diff.costs[0]),
        "b": _side_json(diff.traces[1], diff.outcomes[1], diff.costs[1]),
        "same_tiling": comparison.same_tiling,
        "differences": [_difference_json(difference) for difference in diff.differences],
        "remarks": [remark._asdict() for remark in comparison.remarks],
        "buffers": [buffer._asdict() for buffer in comparison.buffers],
        "ops": [row._asdict() for row in op_rows(diff)],
        "blame": diff.blame and blame_json(diff.blame),
    }


def _side_json(trace: Trace, outcome: Outcome, cost: Cost | None) -> dict[str, Any]:
    origin, failure = trace.origin, trace.failure
    return {
        "source": origin.label,
        **{key: getattr(origin, key) for key in ("chip", "kind", "toolkit", "runtime", "driver")},
        "recorded_on": origin.device or None,
        "tasks": len(trace.tasks),
        "jobs": len(trace.jobs),
        "notes": list(trace.notes),
        "log": list(trace.log),
        "failure": failure and {"cause": failure.cause, "backtrace": list(failure.backtrace)},
        "cost": cost and cost.as_json(),
        "result": outcome_json(outcome),
    }


def _difference_json(difference: Difference) -> dict[str, Any]:
    keys = "field", "kind", "a", "b", "rank", "why", "rule", "note", "from_tiling"
    values = [
        {"a": variant.a, "b": variant.b, "tasks": list(map(list, variant.pairs))} for variant in difference.variants
    ]
    return {**{key: getattr(difference, key) for key in keys}, "values": values}
