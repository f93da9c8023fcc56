"""A diff's verdict in words, and the diff as JSON."""

from __future__ import annotations

from typing import Any, NamedTuple

from rkdiff.compare.diff import Diff
from rkdiff.compare.results import BREAKS, NO_EFFECT, RISKY, UNTESTED, Difference
from rkdiff.compare.trial import RIGHT, Outcome
from rkdiff.report.outcomes import blame_json, outcome_json
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted

RANK_TONES = {BREAKS: "bad", RISKY: "warn", NO_EFFECT: "good", UNTESTED: ""}


class Verdict(NamedTuple):
    title: str
    text: str
    tone: str


class OpRow(NamedTuple):
    name: str
    type: str
    tasks_a: int
    tasks_b: int
    fields: list[str]


def verdict(diff: Diff) -> Verdict:
    comparison = diff.comparison
    troubles = [
        trouble for letter, trace, outcome in zip("AB", diff.traces, diff.outcomes, strict=True)
        if (trouble := _trouble(letter, trace, outcome))
    ]  # fmt: skip
    if comparison.identical:
        moved = " but where buffers lie" * bool(comparison.remarks)
        opening = f"Nothing differs{moved}."
        return Verdict("Identical", " ".join([opening, *(troubles or _unchecked(diff))]), "bad" if troubles else "good")
    count = len(diff.differences)
    fields = counted(count, "field") if count else "no field"
    parts = [f"{comparison.match_percent:g}% match: {fields} differ{'s' * (count < 2)}."]
    parts += [f"The {buffer.role} buffer differs." for buffer in comparison.buffers if buffer.differs][:1]
    if len(parts) == 1 and not count:
        parts += [remark.message for remark in comparison.remarks if remark.kind != "address"][:1]
    if causes := [cause.field for cause in diff.blame.causes if cause.kind != "lint"] if diff.blame else []:
        caused = "Caused" if diff.blame and diff.blame.complete else "Partly caused"
        troubles.append(f"{caused} by {', '.join(causes[:3])}{' and more' * (len(causes) > 3)}.")
    if not comparison.same_work:
        parts.append("They are streams of different convolutions.")
    elif not troubles and diff.outcomes[1].is_relative:
        parts.append(f"Both give the same result on the {diff.outcomes[0].device}.")
    elif not troubles and all(outcome.status == RIGHT for outcome in diff.outcomes):
        parts.append(f"Both give the right result on the {diff.outcomes[0].device}.")
    return Verdict("Different", " ".join([*parts, *(troubles or _unchecked(diff))]), "bad" if troubles else "warn")


def _unchecked(diff: Diff) -> list[str]:
    """What a verdict without trouble must not be taken to vouch for."""
    statuses = [outcome.status for outcome in diff.outcomes]
    if statuses.count(RIGHT) == 1 and not diff.outcomes[1].is_relative and not diff.comparison.identical:
        return [f"{'AB'[statuses[0] == RIGHT]}'s result was not checked."]
    roles = {buffer.role for buffer in diff.comparison.buffers if buffer.status == "own_data"}
    if not roles:
        return []
    what = "data" if "weights" in roles else " and ".join(sorted(roles))
    return [f"How the program packs its {what} was not checked: that takes the arrays of rkdiff.seeded_operands."]


def _trouble(letter: str, trace: Trace, outcome: Outcome) -> str:
    if trace.failure:
        return f"{letter}'s program ended with {trace.failure.cause}."
    if outcome.is_bad:
        what = outcome.numbers.pattern if outcome.numbers and not outcome.numbers.correct else outcome.summary
        held = ", if A's is taken as right" * outcome.is_relative
        return f"{letter}'s result on the {outcome.device}{held}: {what}."
    errors = sum(finding.is_error for finding in outcome.findings)
    return f"Lint finds {counted(errors, 'error')} in {letter}." if errors else ""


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
        "identical": comparison.identical,
        "match_percent": comparison.match_percent,
        "verdict": verdict(diff).text,
        "a": _side_json(diff.traces[0], diff.outcomes[0]),
        "b": _side_json(diff.traces[1], diff.outcomes[1]),
        "same_tiling": comparison.same_tiling,
        "differences": [_difference_json(difference) for difference in diff.differences],
        "remarks": [remark._asdict() for remark in comparison.remarks],
        "buffers": [buffer._asdict() for buffer in comparison.buffers],
        "ops": [row._asdict() for row in op_rows(diff)],
        "blame": diff.blame and blame_json(diff.blame),
    }


def _side_json(trace: Trace, outcome: Outcome) -> dict[str, Any]:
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
        "result": outcome_json(outcome),
    }


def _difference_json(difference: Difference) -> dict[str, Any]:
    keys = "field", "kind", "a", "b", "rank", "why", "rule", "note", "from_tiling"
    values = [
        {"a": variant.a, "b": variant.b, "tasks": list(map(list, variant.pairs))} for variant in difference.variants
    ]
    return {**{key: getattr(difference, key) for key in keys}, "values": values}
