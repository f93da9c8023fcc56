"""Several streams in a given order on one device, which exposes results that depend on what ran before."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rkdiff.compare.expectation import Expectation
from rkdiff.compare.replay import holds_data, replay
from rkdiff.compare.trial import NOT_RUN, OUT_OF_RANGE, Executor, Outcome, why_not_executable
from rkdiff.errors import RkdiffError
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.chip import chip_named
from rkdiff.trace import Trace
from rkdiff.util.phrases import numbered


@dataclass(frozen=True, eq=False)
class SourceRun:
    source: str
    round: int
    """From 1."""
    outcome: Outcome
    chip: str
    digest: str
    """Of the raw outputs; empty where there are none."""

    @property
    def is_faulty(self) -> bool:
        return (
            self.outcome.is_bad
            or self.outcome.status == OUT_OF_RANGE
            or any(finding.is_error for finding in self.outcome.findings)
        )

    def title(self, rounds: int) -> str:
        return f"{self.source} (round {self.round})" if rounds > 1 else self.source


def run_in_order(
    work: Sequence[tuple[Trace, Expectation | None]], executor: Executor, rounds: int = 1
) -> Iterator[SourceRun]:
    """Each chip gets one software NPU. A trace without an expectation is replayed on its own data.

    Only the last run keeps its outputs.
    """
    for trace, expectation in work:
        if expectation is None and not holds_data(trace):
            hint = "; `rkdiff diff` or `rkdiff blame` runs a dump on another source's data" if trace.loaded else ""
            raise RkdiffError(f"{trace.origin.label}: it cannot be executed: {why_not_executable(trace)}{hint}")
    devices = {trace.origin.chip: executor.device for trace, _ in work}
    executors = {
        chip: replace(executor, device=device or SoftwareNpu(chip_named(chip))) for chip, device in devices.items()
    }
    for number in range(1, rounds + 1):
        for index, (trace, expectation) in enumerate(work, 1):
            executor = executors[trace.origin.chip]
            outcome = executor.run(trace, expectation) if expectation else replay(trace, executor)
            if outcome.status == NOT_RUN and not outcome.refused:
                raise RkdiffError(f"{trace.origin.label}: {outcome.remark}")
            content = b"".join(output.raw.tobytes() for output in (outcome.outputs or {}).values())
            if outcome.outputs and (number, index) != (rounds, len(work)):
                outcome = replace(
                    outcome, outputs={}, expectation=None, numbers=outcome.numbers and outcome.numbers.without_mask()
                )
            yield SourceRun(
                trace.origin.label,
                number,
                outcome,
                trace.origin.chip,
                hashlib.sha256(content).hexdigest() if content else "",
            )


def unrepeatable(runs: Sequence[SourceRun]) -> list[str]:
    """A sentence for each source whose result was not always the same."""
    first: dict[str, SourceRun] = {}
    odd: dict[str, list[int]] = {}
    for run in runs:
        if run.digest != first.setdefault(run.source, run).digest:
            odd.setdefault(run.source, []).append(run.round)
    return [
        f"{source} gives another result in {numbered('round', rounds)}: it depends on what ran before, or on chance."
        for source, rounds in odd.items()
    ]
