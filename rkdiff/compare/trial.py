"""Lints a stream, executes it and judges its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rkdiff.compare.expectation import FIRST_RESULT, Expectation, LayerVerdict
from rkdiff.compare.outputs import judge_outputs, same_outputs
from rkdiff.execute.device import BOARD, SOFTWARE, Device, ExecutionError, UnsupportedModeError
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.runner import Output, attempt_trace, prepare, read_outputs
from rkdiff.execute.session import Session
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.linter import Finding, lint
from rkdiff.numerics.numbers import Numbers
from rkdiff.numerics.tolerance import FP16_LIMIT
from rkdiff.trace import Trace

RIGHT, WRONG, FAILED, UNCHECKED, NOT_RUN = "right", "wrong", "failed", "unchecked", "not run"
OUT_OF_RANGE = "out of range"


class FoundTile(NamedTuple):
    """The place in the output that a task's values show it to have."""

    task: int
    box: tuple[int, ...]
    """Batch, first channel, channels, first row, rows, first column, columns."""
    is_right: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    device: str = SOFTWARE
    findings: list[Finding] = field(default_factory=list)
    outputs: Mapping[str, Output] | None = field(default=None, repr=False)
    numbers: Numbers | None = None
    """Of the worst output."""
    output: str = ""
    """The name of that output."""
    reference: str = ""
    error: ExecutionError | None = None
    remark: str = ""
    """Why it was not run, or what is unusual in how it was."""
    recorded: str = ""
    """What stands out in the output that came with the trace."""
    refused: bool = False
    """Lint kept it from the board."""
    expectation: Expectation | None = field(default=None, repr=False)
    caveat: str = ""
    """A clause that says what was not checked. With one, a result that matches is not called right."""
    diagnosis: str = ""
    """A clause that says what a program did wrong, or in which layer of a network the fault lies."""
    on_host: bool = False
    """The fault shows only in what the host makes of the tasks' results, so running them again cannot find it."""
    odd_layout: str = ""
    """A clause on a result that lies in memory where the host is unlikely to look for it."""
    by_layer: bool = False
    """Its outputs are further from the reference than one rounding explains, so each layer was checked instead."""
    tasks_only: bool = False
    """Each task's result was found in the reference. How the host puts them together was not seen."""
    tiles: tuple[FoundTile, ...] = field(default=(), repr=False)
    out_of_range: int = 0
    """The values that fp16 cannot hold, or whose operands it cannot. They are left out of `numbers`."""

    @property
    def matches(self) -> bool:
        """It ran to its end and gave what it was held to."""
        return bool(self.numbers and self.numbers.correct and not self.error)

    @property
    def status(self) -> str:
        if self.error:
            return FAILED
        if self.numbers and not self.numbers.correct:
            return WRONG
        if self.out_of_range:
            return OUT_OF_RANGE
        if self.numbers and not self.caveat:
            return RIGHT
        return NOT_RUN if self.outputs is None else UNCHECKED

    @property
    def is_relative(self) -> bool:
        """It was held only to the other side's result, which may itself be wrong."""
        return self.reference == FIRST_RESULT and self.status in (RIGHT, WRONG)

    @property
    def is_bad(self) -> bool:
        return self.status in (WRONG, FAILED)

    @property
    def summary(self) -> str:
        if self.status == OUT_OF_RANGE and self.numbers:
            rest = "; the others are right" if self.out_of_range < self.numbers.total else ""
            return (
                f"{self.out_of_range:,} of {self.numbers.total:,} values pass fp16's range of {FP16_LIMIT:,.0f}, "
                f"or their inputs do{rest}"
            )
        pattern = self.numbers.pattern if self.numbers and not (self.error and self.numbers.correct) else ""
        return "; ".join(filter(None, (pattern, str(self.error or "")))) or self.remark


@dataclass(frozen=True)
class Executor:
    """Where streams run. Without a device, each gets a software NPU that has run nothing else."""

    device: Device | None = None
    guarded: bool = False
    """Refuse a stream with lint errors, because a bad submit can hang a board."""

    @property
    def name(self) -> str:
        return self.device.name if self.device else SOFTWARE

    @property
    def is_board(self) -> bool:
        return self.name == BOARD

    def admit(self, trace: Trace, lints: bool = True) -> Outcome:
        """The outcome so far: lint's findings, and whether they keep the stream from running."""
        outcome = Outcome(self.name, lint(loaded_trace(trace)) if lints or self.guarded else [])
        errors = [finding.field or finding.rule for finding in outcome.findings if finding.is_error]
        if not (self.guarded and errors):
            return outcome
        remark = f"lint found an error ({errors[0]}), and a bad submit can hang the board; --force runs it anyway"
        return replace(outcome, remark=remark, refused=True)

    def run(self, trace: Trace, expectation: Expectation, like: Outcome | None = None, lints: bool = True) -> Outcome:
        """If `like` has the same expectation and the same outputs, its verdict serves again.

        Without `lints`, as for the trials of a search, the layers of a network are not checked either.
        """
        outcome = replace(self.admit(trace, lints), reference=expectation.name, expectation=expectation)
        if outcome.refused:
            return outcome
        outputs, error = attempt_trace(trace, self.device, expectation.inputs)
        if isinstance(error, UnsupportedModeError):
            return replace(outcome, remark=str(error))
        outcome = replace(outcome, error=error, remark=next((output.remark for output in outputs.values()), ""))
        if like and like.expectation is expectation and like.outputs and same_outputs(outputs, like.outputs):
            shared = ["numbers", "output", "out_of_range", "diagnosis", "by_layer"]
            if like.by_layer:
                shared += ["caveat", "remark"]
            return replace(outcome, outputs=outputs, **{name: getattr(like, name) for name in shared})
        name, numbers, beyond = judge_outputs(trace, outputs, expectation)
        outcome = replace(outcome, outputs=outputs, numbers=numbers, output=name, out_of_range=beyond)
        if lints and outcome.status == WRONG and expectation.by_layer and self._is_sum_of_ops(trace, outcome):
            return _with_layers(outcome, expectation.by_layer(trace, self.device))
        return outcome

    def _is_sum_of_ops(self, trace: Trace, outcome: Outcome) -> bool:
        """Whether the ops give the same outputs one by one. A check by layer cannot see a fault in their order."""
        assert outcome.expectation and outcome.outputs
        if not trace.ops or trace.loaded:
            return False
        with Session(trace, self.device) as session:
            prepare(session, outcome.expectation.inputs)
            try:
                for index in range(len(trace.ops)):
                    session.run_op(index)
            except (ExecutionError, UnsupportedModeError):
                return False
            return same_outputs(read_outputs(session), outcome.outputs)


def _with_layers(outcome: Outcome, found: LayerVerdict) -> Outcome:
    assert outcome.numbers
    if found.fault:
        return replace(outcome, diagnosis=found.fault)
    if found.unchecked:
        caveat = f"it is off by up to {outcome.numbers.max_error:.4g}, which may be rounding, and {found.unchecked}"
        return replace(outcome, numbers=None, caveat=caveat, by_layer=True)
    # The heat map is scaled so that it shows where the error lies without marking it as wrong.
    heat = outcome.numbers.heat / outcome.numbers.heat.max(initial=1)
    pattern = "each layer is right, and their rounding adds up"
    numbers = replace(outcome.numbers.without_mask(), correct=True, pattern=pattern, wrong=0, heat=heat)
    return replace(outcome, numbers=numbers, by_layer=True, remark=f"{outcome.remark} {found.remark}".strip())


def lint_only(trace: Trace, reason: str) -> Outcome:
    return Outcome(findings=lint(loaded_trace(trace)), remark=reason)


def why_not_executable(trace: Trace) -> str:
    """Empty if the trace has all that it takes to feed it an input and read its result."""
    if not chip_named(trace.origin.chip).modelled:
        return f"rkdiff executes only {MODELLED_CHIPS} streams"
    if not trace.tasks:
        return "it has no tasks for the NPU"
    if not trace.tensors_of("input") or not trace.tensors_of("output"):
        return "it does not say how its input and output lie in memory"
    if any(buffer.role == "weights" and buffer.data is None for buffer in trace.buffers):
        return "it does not hold its weights"
    return ""
