"""The last stage of a diff: finds which of the differences between a good stream and a bad one break the result."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rkdiff.compare.attach import expects_other_bytes
from rkdiff.compare.changes import Change, applied, changes_between
from rkdiff.compare.expectation import CHECKED_RESULT, FIRST_RESULT, Expectation, from_outputs
from rkdiff.compare.plan import DiffPlan, SidePlan
from rkdiff.compare.repairs import first_wrong_task, repairs_for
from rkdiff.compare.results import Blame, Cause
from rkdiff.compare.streams import Comparison, compare_streams
from rkdiff.compare.trial import NOT_RUN, RIGHT, UNCHECKED, WRONG, Executor, Outcome
from rkdiff.execute.loader import loaded_trace
from rkdiff.trace import Trace
from rkdiff.util.ddmin import smallest_failing

Judge = Callable[[Trace, Executor], Outcome]
_SHARE_LEFT_WRONG = 0.95
_MOST_TASKS = 2000
"""Past this, a diff leaves the search to `rkdiff blame`."""
_MOST_TASK_RUNS = 1000
_FEW_DIFFERENCES = 3


class _Search:
    def __init__(self, executor: Executor, side: int) -> None:
        self.executor, self.blame = executor, Blame(side=side)

    def run(self, trace: Trace, judge: Judge) -> Outcome:
        self.blame.runs += 1
        outcome = judge(trace, self.executor)
        if outcome.refused:
            self.blame.refused += 1
            return judge(trace, Executor())
        return outcome

    def symptom(self, outcome: Outcome) -> object:
        """What makes two wrong results the same. On a board, whose wrong values may vary, it is where they lie."""
        if outcome.numbers is None or not outcome.outputs:
            return outcome.remark
        shown = outcome.numbers.wrong_mask if self.executor.is_board else outcome.outputs[outcome.output].raw
        fault = outcome.error and (outcome.error.task, outcome.error.field)
        return fault, hashlib.sha256(np.ascontiguousarray(shown).tobytes()).digest()


def blame(
    plan: DiffPlan, comparison: Comparison, outcomes: tuple[Outcome, Outcome], executor: Executor, insist: bool
) -> Blame | None:
    """None unless one side is right, and the other is not although it was held to the same result."""
    small = len(comparison.a.tasks) + len(comparison.b.tasks) <= _MOST_TASKS and len(comparison.groups) == 1
    for good, bad in ((0, 1), (1, 0)) if insist or small else ():
        side, outcome, reference = plan.sides[bad], outcomes[bad], plan.sides[good].executable
        failed = outcome.is_bad or (insist and outcome.status == NOT_RUN and side.executable)
        expectation = side.expectation if side.seeded else outcome.expectation
        alike = (
            expectation
            and expectation.outputs
            and (expectation is outcomes[good].expectation or expectation.name in (FIRST_RESULT, CHECKED_RESULT))
        )
        if not (failed and expectation and alike and reference and outcomes[good].status in (RIGHT, UNCHECKED)):
            continue
        if outcomes[good].by_layer and (results := outcomes[good].outputs):
            expectation = from_outputs(expectation, reference, results, FIRST_RESULT)
        search = _Search(executor, bad)
        if outcome.on_host:
            return search.blame
        if side.executable:
            _in_other_layout(
                compare_streams(loaded_trace(reference), loaded_trace(side.executable)),
                side,
                outcome,
                expectation,
                search,
            )
        else:
            _by_values(comparison if bad else compare_streams(reference, side.trace), side, outcome, search)
        return _with_suspects(search.blame, outcome)
    return None


def _held_to(expectation: Expectation) -> Judge:
    return lambda trace, executor: executor.run(trace, expectation, lints=False)


def _in_other_layout(
    comparison: Comparison, side: SidePlan, outcome: Outcome, expectation: Expectation, search: _Search
) -> None:
    """Both streams have tensors, so that they can be run on the same input and mixed."""
    result, judge = search.blame, _held_to(expectation)
    result.first_wrong_task = first_wrong_task(comparison.b, outcome)
    result.has_gap = result.first_wrong_task is None and outcome.status == WRONG and bool(outcome.outputs)
    result.same_tiling = comparison.same_tiling and not any(
        difference.from_tiling for difference in comparison.differences
    )
    if side.seeded and not comparison.b.host_rewrites and search.run(comparison.b.trace, judge).matches:
        result.causes.append(
            Cause("input", "buffer", None, None, (), "With the input packed as its registers read it, it is right.")
        )
        result.complete = True
        return
    # A program's words and its packing go together, so a mixture with the other side's says little.
    own_packing = side.seeded and len(comparison.differences) > _FEW_DIFFERENCES and expects_other_bytes(comparison)
    if result.same_tiling and not own_packing:
        _mix(comparison, search, judge, side.layout_is_inferred)
    own_input = _held_to(replace(expectation, inputs=())) if side.seeded else judge
    if not result.complete and outcome.is_bad:
        _repair(comparison, repairs_for(comparison, outcome), outcome, search, own_input)
    elif side.seeded and len(result.causes) > 1:
        # A value may break the good stream and yet suit the way in which the program has packed its data.
        causes = {cause.field: cause for cause in result.causes}
        for change in (change for change in changes_between(comparison, undo=True) if change.name in causes):
            if search.run(applied(comparison.b, [change]), own_input).matches:
                result.causes = [causes[change.name]]
                break


def _by_values(comparison: Comparison, side: SidePlan, outcome: Outcome, search: _Search) -> None:
    """For a program in a layout of its own, only a change of fields that makes it wholly right counts as a cause."""
    from rkdiff.compare.programs.judge import judge_by_values, may_be_right

    reference, result = side.seeded, search.blame
    assert reference

    def judge(trace: Trace, executor: Executor) -> Outcome:
        return judge_by_values(trace, executor, reference, lints=False)

    result.same_tiling = False
    result.first_wrong_task = first_wrong_task(comparison.b, outcome) if outcome.tiles or outcome.error else None
    result.has_gap = bool(outcome.tiles) and result.first_wrong_task is None
    changes = [
        change for change in repairs_for(comparison, outcome) if change.edits and not change.edits[0].field.is_address
    ]
    for change in [] if result.has_gap else changes[: max(_MOST_TASK_RUNS // len(comparison.b.tasks), 2)]:
        repaired = applied(comparison.b, [change])
        if may_be_right(repaired, result.first_wrong_task, reference) and search.run(repaired, judge).matches:
            result.causes.append(_cause(change, f"{change.reason} Correcting it makes the result right."))
            result.complete = True
            return


def _with_suspects(result: Blame, outcome: Outcome) -> Blame:
    if result.complete and result.causes:
        return result
    named = {cause.field for cause in result.causes}
    suspects = [
        Cause(finding.field or finding.rule, "lint", finding.expected, finding.value, finding.tasks, finding.message)
        for finding in outcome.findings
        if finding.is_error and finding.field not in named
    ]
    return replace(result, causes=[*result.causes, *suspects])


def _mix(comparison: Comparison, search: _Search, judge: Judge, layout_is_inferred: bool) -> None:
    """Gives the good stream ever fewer of the bad one's changes, for as long as it goes wrong in the same way."""
    remaining = changes_between(comparison)

    def run(changes: list[Change]) -> Outcome:
        return search.run(applied(comparison.a, changes), judge)

    def goes_wrong_alike(pool: list[Change], symptom: object, chosen: tuple[int, ...]) -> bool:
        return search.symptom(run([pool[index] for index in chosen])) == symptom

    # One fault can hide another, so the search goes on with what is left until that is right.
    while remaining and not (whole := run(remaining)).matches:
        pool = remaining
        part = smallest_failing(len(pool), partial(goes_wrong_alike, pool, search.symptom(whole)))
        remaining = [change for index, change in enumerate(pool) if index not in part]
        if not whole.is_bad:
            # The software NPU lacks a mode that these changes ask for, which is no proof against them.
            search.blame.untried += [pool[index].name for index in part]
            continue
        guilty = [pool[index] for index in part]
        if layout_is_inferred:
            guilty = [change for change in guilty if not change.tensor] or guilty
        others = f"this and {len(guilty) - 1} more" if len(guilty) > 1 else "this"
        message = f"Changing only {others} in the good stream gives the same fault: {whole.summary}."
        search.blame.causes += [_cause(change, message) for change in guilty]
    search.blame.complete = bool(search.blame.causes or search.blame.untried)


def _repair(comparison: Comparison, candidates: list[Change], outcome: Outcome, search: _Search, judge: Judge) -> None:
    """Tries what would make the bad stream consistent, and keeps the repair that mends most, again and again."""
    kept = list[Change]()
    while not outcome.matches:
        best: tuple[Change, Outcome] | None = None
        for change in (change for change in candidates if change not in kept):
            trial = search.run(applied(comparison.b, [*kept, change]), judge)
            if _mends(trial, outcome) and (best is None or _badness(trial) < _badness(best[1])):
                best = change, trial
            if trial.matches:
                break
        if best is None:
            return
        change, outcome = best
        kept.append(change)
        effect = "makes the result right" if outcome.matches else "mends part of the result"
        search.blame.causes.append(_cause(change, f"{change.reason} Correcting it {effect}."))
    search.blame.complete = True


def _mends(after: Outcome, before: Outcome) -> bool:
    """A few wrong values come and go by chance."""
    ends_fault = bool(before.error and not after.error)
    return _badness(after) < _badness(before) * (1 if ends_fault else _SHARE_LEFT_WRONG)


def _badness(outcome: Outcome) -> float:
    return outcome.numbers.wrong + bool(outcome.error) / 2 if outcome.numbers else float("inf")


def _cause(change: Change, message: str) -> Cause:
    return Cause(change.name, "field" if change.edits else "buffer", change.good, change.bad, change.tasks, message)
