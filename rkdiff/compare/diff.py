"""The whole of a diff: prepare, compare the structure, run, blame."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from rkdiff.compare.plan import DiffPlan
from rkdiff.compare.prepare import NOTHING_GIVEN, Given, prepare
from rkdiff.compare.ranking import ranked
from rkdiff.compare.results import Blame, Difference
from rkdiff.compare.rules import ModelOf, with_rules
from rkdiff.compare.run import run_sides
from rkdiff.compare.streams import Comparison, compare_structure
from rkdiff.compare.trial import NOT_RUN, RIGHT, UNCHECKED, WRONG, Executor, Outcome, why_not_executable
from rkdiff.compare.troubles import troubles_of
from rkdiff.cost import Cost, stream_cost
from rkdiff.errors import RkdiffError
from rkdiff.execute.loader import submitted_trace
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace

SOFTWARE_EXECUTOR = Executor()
IDENTICAL, DIFFERENT = "identical", "different"


@dataclass(frozen=True, eq=False)
class Diff:
    plan: DiffPlan
    comparison: Comparison
    outcomes: tuple[Outcome, Outcome]
    blame: Blame | None
    differences: list[Difference]
    """Ranked, most serious first."""

    @property
    def traces(self) -> tuple[Trace, Trace]:
        return self.comparison.a.trace, self.comparison.b.trace

    @cached_property
    def costs(self) -> list[Cost | None]:
        """An estimate for each side; None where its chip has no model of costs."""
        if all(group.pairs for group in self.comparison.groups):
            return [stream_cost(side.trace, side.own_state) for side in self.comparison.sides]
        # The tasks that only one side has may be ones that the runtime never submits.
        return [stream_cost(submitted_trace(trace)) for trace in self.traces]

    @property
    def identical(self) -> bool:
        """Nothing differs but where buffers lie. Equal streams give equal results, so other results disprove it."""
        first, second = self.outcomes
        both_judged = all(outcome.matches or outcome.is_bad for outcome in self.outcomes) or second.is_relative
        return self.comparison.identical and not (both_judged and first.is_bad != second.is_bad)

    @property
    def trouble(self) -> str:
        """Whole sentences on each wrong result and each program that ended badly, B's first. Empty if there is none."""
        sentences = (
            troubles_of(
                "AB"[index],
                self.traces[index],
                self.outcomes[index],
                self.blame if self.blame and self.blame.side == index else None,
            )
            for index in (1, 0)
        )
        return " ".join(filter(None, sentences))

    @property
    def lint_errors(self) -> int:
        return sum(finding.is_error for outcome in self.outcomes for finding in outcome.findings)

    @property
    def status(self) -> str:
        """The first that applies of `wrong`, `unchecked` (a program's result), `identical`, `right` and `different`."""
        if self.trouble:
            return WRONG
        if any(outcome.caveat for outcome in self.outcomes):
            return UNCHECKED
        if self.identical:
            return IDENTICAL
        if all(outcome.status == RIGHT and not outcome.is_relative for outcome in self.outcomes):
            return RIGHT if self.comparison.same_work else DIFFERENT
        return DIFFERENT

    @property
    def passes(self) -> bool:
        return self.status == IDENTICAL and not self.lint_errors


def diff_traces(
    a: Trace,
    b: Trace,
    schema: Schema | None = None,
    executor: Executor | None = SOFTWARE_EXECUTOR,
    seed: int = 0,
    insist: bool = False,
    explain: bool = True,
    given: Given = NOTHING_GIVEN,
    model_of: ModelOf | None = None,
) -> Diff:
    """Without an executor nothing is executed.

    With `insist`, a side without data always runs on the other's, and blame runs however large the streams are.
    Without `explain`, the results are judged but no cause or rule is looked for.
    """
    plan = prepare(a, b, schema, seed, given, execute=executor is not None, insist=insist)
    comparison = compare_structure(plan)
    outcomes = run_sides(plan, executor)
    found = None
    if executor and explain and not all(outcome.matches for outcome in outcomes):
        from rkdiff.compare.blame import blame

        found = blame(plan, comparison, outcomes, executor, insist)
    differences = ranked(comparison, outcomes, found)
    if explain:
        differences = with_rules(differences, plan, model_of)
    return Diff(plan, comparison, outcomes, found, differences)


def blame_traces(
    good: Trace, bad: Trace, executor: Executor = SOFTWARE_EXECUTOR, seed: int = 0, given: Given = NOTHING_GIVEN
) -> Diff:
    """A diff that has its `blame` unless the bad stream gives the expected result too."""
    if reason := why_not_executable(good):
        raise RkdiffError(f"{good.origin.label}: GOOD cannot be executed: {reason}")
    diff = diff_traces(good, bad, None, executor, seed, insist=True, given=given)
    first, second = diff.outcomes
    if first.status not in (RIGHT, UNCHECKED):
        raise RkdiffError(f"{good.origin.label}: GOOD does not give the right result: {first.summary}")
    if diff.blame is None and not second.matches:
        reason = (
            second.remark
            if second.status == NOT_RUN
            else second.caveat or "it does not compute GOOD's output from GOOD's buffers"
        )
        raise RkdiffError(f"{bad.origin.label}: BAD cannot be compared: {reason}")
    if diff.blame is None and first.reference and bad.origin.shape not in ("", good.origin.shape):
        raise RkdiffError(f"{bad.origin.label}: BAD is the right stream for another op than GOOD's")
    return diff
