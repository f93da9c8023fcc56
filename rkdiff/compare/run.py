"""The third stage of a diff: executes each side as the plan says."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.compare.expectation import FIRST_RESULT, from_outputs
from rkdiff.compare.plan import DiffPlan, SidePlan
from rkdiff.compare.replay import constant_output, holds_data, replay
from rkdiff.compare.trial import Executor, Outcome, lint_only, why_not_executable


def run_sides(plan: DiffPlan, executor: Executor | None) -> tuple[Outcome, Outcome]:
    """Without an executor, both sides are only linted."""
    outcomes: list[Outcome] = []
    for side in plan.sides:
        if executor is None:
            outcome = lint_only(side.trace, "execution is switched off")
        else:
            outcome = _run_side(side, executor, outcomes[0] if outcomes else None)
        outcomes.append(replace(outcome, recorded=constant_output(side.trace), caveat=outcome.caveat or side.caveat))
    return outcomes[0], outcomes[1]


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
        outcome = replace(outcome, remark=outcome.remark or "It ran on its own data.")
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
        outcome = with_left_output(outcome, side.seeded)
    return replace(outcome, findings=lint_only(side.trace, "").findings)
