"""The third stage of a diff: executes each side as the plan says."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.compare.expectation import CHECKED_RESULT, FIRST_RESULT, from_outputs
from rkdiff.compare.plan import DiffPlan, SidePlan
from rkdiff.compare.replay import constant_output, holds_data, replay
from rkdiff.compare.trial import NOT_RUN, Executor, Outcome, lint_only, why_not_executable
from rkdiff.execute.device import BOARD
from rkdiff.trace import Trace

_ROUNDING_FACTOR = 2
"""Two right results, each as far from the reference as A's, may be this many times as far from each other."""


def run_sides(plan: DiffPlan, executor: Executor | None) -> tuple[Outcome, Outcome]:
    """Without an executor, both sides are only linted."""
    outcomes: list[Outcome] = []
    for side in plan.sides:
        if executor is None:
            outcome = lint_only(side.trace, "execution is switched off")
        elif outcomes and _lacks_layers(side, outcomes[0]):
            outcome = _run_against_checked(side, executor, plan.sides[0].trace, outcomes[0])
        else:
            outcome = _run_side(side, executor, outcomes[0] if outcomes else None)
        outcomes.append(replace(outcome, recorded=constant_output(side.trace), caveat=outcome.caveat or side.caveat))
    return outcomes[0], outcomes[1]


def _lacks_layers(side: SidePlan, first: Outcome) -> bool:
    """A was shown right only layer by layer, and this side, a capture or a dump of the same model, has no layers."""
    is_submitted = bool(side.seeded or (side.executable and (side.executable.loaded or not side.executable.ops)))
    return first.by_layer and first.matches and side.expectation is first.expectation and is_submitted


def _run_against_checked(side: SidePlan, executor: Executor, checked: Trace, first: Outcome) -> Outcome:
    """It is right if it gives A's result. A difference of the size of A's error may be rounding or a fault."""
    assert first.outputs and first.numbers
    expectation = replace(from_outputs(side.expectation, checked, first.outputs, CHECKED_RESULT), slack=1)
    seeded = side.seeded and replace(side.seeded, expectation=expectation)
    outcome = _run_side(replace(side, expectation=expectation, seeded=seeded), executor, None)
    numbers = outcome.numbers
    if outcome.error or not numbers or numbers.correct or numbers.unwritten:
        return outcome
    if numbers.max_error > _ROUNDING_FACTOR * first.numbers.max_error:
        return outcome
    caveat = f"it differs from A's by up to {numbers.max_error:.4g}, which rounding over many layers may explain"
    return replace(outcome, numbers=None, diagnosis="", caveat=caveat)


def _run_side(side: SidePlan, executor: Executor, first: Outcome | None) -> Outcome:
    if side.seeded:
        return _run_program(side, executor)
    if side.executable is None:
        return (
            replay(side.trace, executor)
            if holds_data(side.trace)
            else lint_only(side.trace, why_not_executable(side.trace))
        )
    expectation = side.expectation
    if side.held_to_a and first and first.expectation and first.outputs and not first.error:
        expectation = from_outputs(first.expectation, side.executable, first.outputs, FIRST_RESULT)
    if side.executable is side.trace:
        return executor.run(side.trace, expectation, first)
    outcome = executor.run(side.executable, expectation, first, lints=False)
    return replace(outcome, findings=lint_only(side.trace, "").findings, remark=outcome.remark or side.remark)


def _run_program(side: SidePlan, executor: Executor) -> Outcome:
    """If it addresses its output as the other side does, it is held to that layout, which checks its addresses too."""
    from rkdiff.compare.programs.judge import LEAVE_OUTPUT, judge_by_values, with_left_output

    assert side.seeded
    outcome = None
    if side.executable:
        outcome = executor.run(side.executable, replace(side.expectation, inputs=()), lints=False)
        outcome = replace(outcome, remark=outcome.remark or "It ran on the data that it submitted.")
    if outcome is None or outcome.is_bad:
        by_values = judge_by_values(side.trace, executor, side.seeded, lints=False)
        if outcome is None or (by_values.matches and (by_values.caveat or not by_values.tiles)):
            outcome = by_values
        elif by_values.matches:
            fault = "its tasks compute every value, but do not write them where one tensor has them"
            outcome = replace(outcome, diagnosis=fault, remark=f"If the program means that layout, {LEAVE_OUTPUT}.")
        else:
            outcome = replace(outcome, diagnosis=by_values.diagnosis)
    if side.seeded.left and not outcome.refused:
        lack = outcome.remark if outcome.status == NOT_RUN and side.trace.origin.device != BOARD else ""
        outcome = with_left_output(outcome, side.seeded)
        if lack:
            # Only a board can have finished such a job. A part of it may still hang there.
            outcome = replace(outcome, caveat=f"a job was not run to its end: {lack}")
    return replace(outcome, findings=lint_only(side.trace, "").findings)
