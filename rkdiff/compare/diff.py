"""The whole of a diff: compare two streams, execute both, and rank what differs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rkdiff.compare.blame import Blame, Cause, blame
from rkdiff.compare.borrow import Loan, borrowed
from rkdiff.compare.expectation import CPU_REFERENCE, FIRST_RESULT, Expectation, ends_of, expectation_of, from_outputs
from rkdiff.compare.own_input import own_input
from rkdiff.compare.ranking import ranked
from rkdiff.compare.replay import constant_output, holds_data, replay
from rkdiff.compare.results import Difference
from rkdiff.compare.rounds import first_round
from rkdiff.compare.rules import with_rules
from rkdiff.compare.streams import Comparison, compare_streams
from rkdiff.compare.trial import (
    NOT_RUN,
    RIGHT,
    UNCHECKED,
    Executor,
    Outcome,
    lint_only,
    why_not_executable,
)
from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace

SOFTWARE_EXECUTOR = Executor()
_MOST_TASKS_TO_BLAME = 2000
"""Past this, a diff leaves the search to `rkdiff blame`."""


@dataclass(frozen=True, eq=False)
class Diff:
    comparison: Comparison
    differences: list[Difference]
    """Ranked, most serious first."""
    outcomes: tuple[Outcome, Outcome]
    blame: Blame | None = None

    @property
    def traces(self) -> tuple[Trace, Trace]:
        return self.comparison.a.trace, self.comparison.b.trace

    @property
    def passes(self) -> bool:
        """Identical, with no wrong result, no lint error, and no program that ended badly."""
        faulty = any(
            outcome.is_bad or any(finding.is_error for finding in outcome.findings) for outcome in self.outcomes
        )
        return self.comparison.identical and not faulty and not any(trace.failure for trace in self.traces)


def diff_traces(
    a: Trace,
    b: Trace,
    schema: Schema | None = None,
    executor: Executor | None = SOFTWARE_EXECUTOR,
    seed: int = 0,
    insist: bool = False,
    explain: bool = True,
) -> Diff:
    """Without an executor nothing is executed.

    With `insist`, a side without data always borrows the other's, and blame runs however large the streams are.
    Without `explain`, the results are judged but no cause or rule is looked for.
    """
    a, b = first_round(a, b), first_round(b, a)
    comparison = compare_streams(a, b, schema)
    found = None
    if executor is None:
        outcomes = lint_only(a, "execution is switched off"), lint_only(b, "execution is switched off")
    else:
        loans = _loans(comparison, insist)
        traces = _runnable((a, b), loans)
        expectations = _expectations(comparison, traces, seed)
        outcomes = _execute((a, b), loans, executor, expectations)
        small = len(a.tasks) + len(b.tasks) <= _MOST_TASKS_TO_BLAME and len(comparison.groups) == 1
        if explain and (insist or small):
            found = _blamed(traces, outcomes, expectations, executor, insist)
        if loans[1] and loans[1].own_buffers and b.origin.kind == "program" and expectations[1].name == CPU_REFERENCE:
            comparison, outcome, cause = _on_its_own_input(
                comparison, traces[1], outcomes[1], executor, expectations[1]
            )
            outcomes, found = (outcomes[0], outcome), found or cause
    first, second = (
        replace(outcome, recorded=constant_output(trace)) for outcome, trace in zip(outcomes, (a, b), strict=True)
    )
    outcomes = first, second
    differences = ranked(comparison, outcomes, found)
    return Diff(comparison, with_rules(differences, (a, b)) if explain else differences, outcomes, found)


def blame_traces(good: Trace, bad: Trace, executor: Executor = SOFTWARE_EXECUTOR, seed: int = 0) -> Diff:
    """A diff that has its `blame` unless the bad stream is right too."""
    if reason := why_not_executable(good):
        raise RkdiffError(f"{good.origin.label}: GOOD cannot be executed: {reason}")
    diff = diff_traces(good, bad, None, executor, seed, insist=True)
    first, second = diff.outcomes
    if first.status not in (RIGHT, UNCHECKED):
        raise RkdiffError(f"{good.origin.label}: GOOD does not give the right result: {first.summary}")
    if diff.blame is None and second.status != RIGHT:
        reason = second.remark if second.status == NOT_RUN else "it does not compute GOOD's output from GOOD's buffers"
        raise RkdiffError(f"{bad.origin.label}: BAD cannot be compared: {reason}")
    if diff.blame is None and first.reference and bad.origin.shape not in ("", good.origin.shape):
        raise RkdiffError(f"{bad.origin.label}: BAD is the right stream for another convolution than GOOD's")
    return diff


def _loans(comparison: Comparison, insist: bool) -> list[Loan | None]:
    sides = comparison.a, comparison.b
    lacking = [bool(why_not_executable(side.trace)) for side in sides]
    possible = sum(lacking) == 1 and comparison.pairs and all(side.chip.modelled for side in sides)
    return [
        borrowed(comparison, side, insist) if possible and lacks else None
        for side, lacks in zip(sides, lacking, strict=True)
    ]


def _execute(
    originals: tuple[Trace, Trace], loans: list[Loan | None], executor: Executor, expectations: list[Expectation]
) -> tuple[Outcome, Outcome]:
    """Where B has no reference, A's result becomes its expectation."""
    outcomes: list[Outcome] = []
    traces = _runnable(originals, loans)
    for index, (trace, loan) in enumerate(zip(traces, loans, strict=True)):
        first = outcomes[0] if outcomes else None
        if reason := why_not_executable(trace):
            outcomes.append(replay(trace, executor) if holds_data(trace) else lint_only(trace, reason))
            continue
        if (
            first
            and first.outputs
            and not first.error
            and not expectations[1].outputs
            and ends_of(traces[0]) == ends_of(trace)
        ):
            expectations[1] = from_outputs(expectations[0], trace, first.outputs, FIRST_RESULT)
        outcome = executor.run(trace, expectations[index], first if expectations[index] is expectations[0] else None)
        if loan:
            outcome = replace(
                outcome, findings=lint_only(originals[index], "").findings, remark=outcome.remark or loan.remark
            )
        outcomes.append(outcome)
    return outcomes[0], outcomes[1]


def _blamed(
    traces: Sequence[Trace],
    outcomes: Sequence[Outcome],
    expectations: list[Expectation],
    executor: Executor,
    insist: bool,
) -> Blame | None:
    """Where one side is right, and the other is not although it was held to the same result."""
    for good, bad in ((0, 1), (1, 0)):
        expected = expectations[bad]
        failed = outcomes[bad].is_bad or (insist and outcomes[bad].status == NOT_RUN)
        alike = expected.outputs and (expected is expectations[good] or expected.name == FIRST_RESULT)
        if (
            failed
            and alike
            and outcomes[good].status in (RIGHT, UNCHECKED)
            and not any(map(why_not_executable, traces))
        ):
            return blame(traces[good], traces[bad], outcomes[bad], executor, expected)
    return None


def _on_its_own_input(
    comparison: Comparison, trace: Trace, outcome: Outcome, executor: Executor, expectation: Expectation
) -> tuple[Comparison, Outcome, Blame | None]:
    """A program whose words and weights are right may still have put its input in the wrong places."""
    own = own_input(trace, expectation)
    comparison = replace(comparison, buffers=[*comparison.buffers, own.comparison])
    if outcome.status != RIGHT or own.comparison.status == "own_data":
        return comparison, outcome, None
    if own.comparison.differs:
        outcome = replace(executor.run(trace, replace(expectation, inputs=[own.as_read])), findings=outcome.findings)
    cause = Cause("input", "buffer", None, None, (), "With the input packed as its registers read it, it is right.")
    found = Blame([cause], complete=True, same_tiling=comparison.same_tiling) if outcome.is_bad else None
    return comparison, replace(outcome, remark="It ran with its own weights and input."), found


def _runnable(originals: tuple[Trace, Trace], loans: list[Loan | None]) -> tuple[Trace, Trace]:
    first, second = (loan.trace if loan else trace for trace, loan in zip(originals, loans, strict=True))
    return first, second


def _expectations(comparison: Comparison, traces: tuple[Trace, Trace], seed: int) -> list[Expectation]:
    """Two streams of one computation share a reference, even if only one of them knows its shape."""
    ready = [trace for trace in traces if not why_not_executable(trace)]
    ready.sort(key=lambda trace: trace.origin.seed is None)
    if not ready:
        return [Expectation(()), Expectation(())]
    first, last = ready[0], ready[-1]
    quantisations = [
        [(tensor.scales, tensor.zero_points) for tensor in trace.tensors if tensor.role in ("input", "output")]
        for trace in (first, last)
    ]
    if last.origin.seed is None:
        same_data = all(
            buffer.status in ("equal", "repacked") for buffer in comparison.buffers if buffer.role == "weights"
        )
    else:
        same_data = (first.origin.shape, first.origin.seed) == (last.origin.shape, last.origin.seed)
    if same_data and ends_of(first) == ends_of(last) and quantisations[0] == quantisations[1]:
        return [expectation_of(first, seed)] * 2
    return [expectation_of(trace, seed if first.origin.seed is None else first.origin.seed) for trace in traces]
