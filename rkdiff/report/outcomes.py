"""The result of executing a stream, in words and as JSON."""

from __future__ import annotations

from typing import Any

from rkdiff.compare.results import Blame
from rkdiff.compare.trial import FAILED, NOT_RUN, OUT_OF_RANGE, RIGHT, UNCHECKED, WRONG, Outcome
from rkdiff.execute.device import BOARD
from rkdiff.linter import Finding
from rkdiff.numerics.numbers import Numbers

TONES = {RIGHT: "good", WRONG: "bad", FAILED: "bad", OUT_OF_RANGE: "bad", UNCHECKED: "warn", NOT_RUN: "warn"}
STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow", "": "bold"}
BLIND_SPOT = (
    "The software NPU is blind to most mistakes in banks, entries and grains: "
    "a right result here does not show that they are harmless on a board."
)


def headline(outcome: Outcome) -> str:
    """Always says what produced the result."""
    if outcome.status == NOT_RUN:
        return f"not run: {outcome.remark}"
    if outcome.status == UNCHECKED:
        return (
            f"unchecked on the {outcome.device}: {outcome.caveat}"
            if outcome.caveat
            else f"ran on the {outcome.device}, unchecked"
        )
    return f"{status_text(outcome)} on the {outcome.device}: {outcome.summary}"


def status_text(outcome: Outcome) -> str:
    if outcome.is_relative:
        return "the same as A's" if outcome.status == RIGHT else "not the same as A's"
    return outcome.status


def particulars(outcome: Outcome) -> str:
    parts, numbers = [], outcome.numbers
    if numbers and numbers.unwritten + outcome.out_of_range < numbers.total:
        parts.append(f"Against {outcome.reference}, the largest error is {error_text(numbers)}")
        parts[0] += f" and {numbers.wrong:,} of {numbers.total:,} values are wrong." if numbers.wrong else "."
        parts += ["Nothing says that A's is right."] * outcome.is_relative
        parts += [f"{numbers.unwritten:,} were never written."] * bool(numbers.unwritten)
    if outcome.status != NOT_RUN:
        parts.append(
            outcome.remark
            or ("There is no reference for it." if outcome.status == UNCHECKED and not outcome.caveat else "")
        )
    return " ".join(filter(None, (*parts, outcome.recorded)))


def error_text(numbers: Numbers) -> str:
    in_steps = f" ({numbers.max_error / numbers.step:.2f} steps)" if numbers.step else ""
    return f"{numbers.max_error:.4g}{in_steps}"


def shown_findings(outcome: Outcome) -> list[Finding]:
    """Errors first, and without lint's notes, which are for `rkdiff lint`."""
    return sorted((each for each in outcome.findings if each.severity != "note"), key=lambda each: not each.is_error)


def needs_caveat(outcome: Outcome) -> bool:
    return outcome.status == RIGHT and outcome.device != BOARD


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    numbers, error = outcome.numbers, outcome.error
    return {
        "status": outcome.status,
        "device": None if outcome.status == NOT_RUN else outcome.device,
        "reference": outcome.reference if numbers else None,
        "pattern": numbers and numbers.pattern,
        "max_error": numbers and numbers.max_error,
        "step": numbers and numbers.step,
        "values": numbers and numbers.total,
        "wrong_values": numbers and numbers.wrong,
        "unwritten_values": numbers and numbers.unwritten,
        "histogram": numbers and [{"error": label, "count": count} for label, count in numbers.histogram.items()],
        "fault": error and {"task": error.task, "field": error.field, "message": error.reason},
        "remark": outcome.remark,
        "not_checked": outcome.caveat or None,
        "tasks_only": outcome.tasks_only,
        "by_layer": outcome.by_layer,
        "diagnosis": outcome.diagnosis or None,
        "out_of_range_values": outcome.out_of_range,
        "tiles": [{"task": task, "box": list(box), "right": right} for task, box, right in outcome.tiles],
        "recorded": outcome.recorded,
        "findings": [finding.as_json() for finding in outcome.findings],
    }


def blame_json(blame: Blame) -> dict[str, Any]:
    return {
        "causes": [{**cause._asdict(), "tasks": list(cause.tasks)} for cause in blame.causes],
        "complete": blame.complete,
        "same_tiling": blame.same_tiling,
        "first_wrong_task": blame.first_wrong_task,
        "runs": blame.runs,
        "refused": blame.refused,
    }
