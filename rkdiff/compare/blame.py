"""Finds which of the differences between a good stream and a bad one break the result."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from rkdiff.compare.changes import Change, applied, changes_between
from rkdiff.compare.expectation import Expectation
from rkdiff.compare.repairs import first_wrong_task, repairs_for
from rkdiff.compare.streams import Comparison, compare_streams
from rkdiff.compare.trial import RIGHT, WRONG, Executor, Outcome
from rkdiff.execute.loader import loaded_trace
from rkdiff.trace import Trace
from rkdiff.util.ddmin import smallest_failing

_SHARE_LEFT_WRONG = 0.95


class Cause(NamedTuple):
    field: str
    """REGISTER.FIELD, or the role of a buffer whose layout or content is to blame."""
    kind: str
    """`field`, `buffer`, or `lint` for a finding that no run has confirmed."""
    good: int | None
    bad: int | None
    tasks: tuple[int, ...]
    """Of the bad stream."""
    message: str


@dataclass
class Blame:
    causes: list[Cause] = field(default_factory=list)
    complete: bool = False
    """Without the causes, the result is right: so the other differences were seen to have no effect."""
    untried: list[str] = field(default_factory=list)
    """Fields that ask for a mode which the software NPU lacks."""
    same_tiling: bool = True
    first_wrong_task: int | None = None
    has_gap: bool = False
    """The wrong values lie where no task writes."""
    runs: int = 0
    refused: int = 0
    """Mixtures that lint kept from the board, and that ran on the software NPU instead."""


class _Search:
    def __init__(self, executor: Executor, expectation: Expectation) -> None:
        self.executor, self.expectation, self.blame = executor, expectation, Blame()

    def run(self, trace: Trace) -> Outcome:
        self.blame.runs += 1
        outcome = self.executor.run(trace, self.expectation, lints=False)
        if outcome.refused:
            self.blame.refused += 1
            return Executor().run(trace, self.expectation, lints=False)
        return outcome

    def symptom(self, outcome: Outcome) -> object:
        """What makes two wrong results the same. On a board, whose wrong values may vary, it is their places."""
        if outcome.numbers is None or not outcome.outputs:
            return outcome.remark
        shown = outcome.numbers.wrong_mask if self.executor.is_board else outcome.outputs[outcome.output].raw
        fault = outcome.error and (outcome.error.task, outcome.error.field)
        return fault, hashlib.sha256(np.ascontiguousarray(shown).tobytes()).digest()


def blame(good: Trace, bad: Trace, bad_outcome: Outcome, executor: Executor, expectation: Expectation) -> Blame:
    """Both traces must be executable, and the good one must give the expected result."""
    comparison = compare_streams(loaded_trace(good), loaded_trace(bad))
    search = _Search(executor, expectation)
    result = search.blame
    result.first_wrong_task = first_wrong_task(comparison.b, bad_outcome)
    result.has_gap = result.first_wrong_task is None and bad_outcome.status == WRONG and bool(bad_outcome.outputs)
    result.same_tiling = comparison.same_tiling and not any(
        difference.from_tiling for difference in comparison.differences
    )
    if result.same_tiling:
        _mix(comparison, search)
    if not result.complete and bad_outcome.is_bad:
        _repair(comparison, bad_outcome, search)
    if not (result.complete and result.causes):
        named = {cause.field for cause in result.causes}
        result.causes += [
            Cause(
                finding.field or finding.rule, "lint", finding.expected, finding.value, finding.tasks, finding.message
            )
            for finding in bad_outcome.findings
            if finding.is_error and finding.field not in named
        ]
    return result


def _mix(comparison: Comparison, search: _Search) -> None:
    """Gives the good stream ever fewer of the bad one's changes, for as long as it goes wrong in the same way."""
    remaining = changes_between(comparison)

    def run(changes: list[Change]) -> Outcome:
        return search.run(applied(comparison.a, changes))

    def goes_wrong_alike(pool: list[Change], symptom: object, chosen: tuple[int, ...]) -> bool:
        return search.symptom(run([pool[index] for index in chosen])) == symptom

    # One fault can hide another, so the search goes on with what is left until that is right.
    while remaining and (whole := run(remaining)).status != RIGHT:
        pool = remaining
        part = smallest_failing(len(pool), partial(goes_wrong_alike, pool, search.symptom(whole)))
        remaining = [change for index, change in enumerate(pool) if index not in part]
        if not whole.is_bad:
            # The software NPU lacks a mode that these changes ask for, which is no proof against them.
            search.blame.untried += [pool[index].name for index in part]
            continue
        guilty = [pool[index] for index in part]
        if comparison.b.trace.origin.kind == "program":
            # The layout of a program's tensors is only what its fields say, so it is no cause beside them.
            guilty = [change for change in guilty if not change.tensor] or guilty
        together = f"together with {len(guilty) - 1} more, it" if len(guilty) > 1 else "it"
        message = f"Given to the good stream, {together} yields: {whole.summary}."
        search.blame.causes += [_cause(change, message) for change in guilty]
    search.blame.complete = bool(search.blame.causes or search.blame.untried)


def _repair(comparison: Comparison, outcome: Outcome, search: _Search) -> None:
    """Tries what would make the bad stream consistent, and keeps the repair that mends most, again and again."""
    candidates, kept = repairs_for(comparison, outcome), list[Change]()
    while outcome.status != RIGHT:
        best: tuple[Change, Outcome] | None = None
        for change in (change for change in candidates if change not in kept):
            trial = search.run(applied(comparison.b, [*kept, change]))
            if _mends(trial, outcome) and (best is None or _badness(trial) < _badness(best[1])):
                best = change, trial
            if trial.status == RIGHT:
                break
        if best is None:
            return
        change, outcome = best
        kept.append(change)
        effect = "makes the result right" if outcome.status == RIGHT else "mends part of the result"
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
