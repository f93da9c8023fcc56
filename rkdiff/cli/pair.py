"""The two sides of `diff` and `blame`: a source, and a second source or a program."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from rkdiff.compare.expectation import Expectation
from rkdiff.compare.prepare import Given
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import scales_of
from rkdiff.report.console import tell
from rkdiff.sources import (
    Program,
    SourceOptions,
    check_source,
    expectation_for,
    open_program,
    open_source,
    open_workload,
)
from rkdiff.trace import Trace
from rkdiff.workload.model import Workload


def program_of(
    command: list[str], second_source: str | None, virtual: str | None, timeout: float | None
) -> Program | None:
    if command and second_source:
        raise RkdiffError("give either a second source or a command after --, not both")
    if not command and (virtual or timeout is not None):
        raise RkdiffError("--virtual and --timeout are for a command after --")
    if not command:
        return None
    from rkdiff.capture.live.invocation import find_invocation
    from rkdiff.virtual.nodes import DRIVERS

    # These are checked now because the first source may take minutes to compile.
    find_invocation(command)
    if virtual not in (None, "auto", *DRIVERS):
        raise RkdiffError(f"--virtual takes {' or '.join(DRIVERS)}, not {virtual!r}")
    return Program(tuple(command), virtual, timeout)


class SourcePair:
    """A is opened once. B is opened anew each time, for `--watch`."""

    def __init__(self, first: str, second: str | Program, options: SourceOptions, execute: bool = True) -> None:
        self._first, self._second, self._options = first, second, options
        self._needs_reference = execute or isinstance(second, Program)
        if isinstance(second, str):
            check_source(second)

    @cached_property
    def _a(self) -> Trace:
        return open_source(self._first, replace(self._options, all_schedules=self._options.cores is None))

    @cached_property
    def _given_a(self) -> Expectation | None:
        return self._given(self._first, self._a.schedule(self._options.cores))

    @cached_property
    def _options_b(self) -> SourceOptions:
        """An open model takes the scales of an int8 A."""
        a = self._a
        is_int8 = any(tensor.dtype == "int8" and tensor.scales for tensor in a.tensors)
        return replace(self._options, other_scales=scales_of(a) if is_int8 else None)

    def model_of(self, side: int) -> Workload | None:
        """The graph of a side that is `open:MODEL`."""
        if not side:
            return open_workload(self._first, self._options)
        return open_workload(self._second, self._options_b) if isinstance(self._second, str) else None

    def _given(self, text: str, trace: Trace) -> Expectation | None:
        return expectation_for(text, trace, self._options) if self._needs_reference else None

    def open(self) -> tuple[Trace, Trace, Given]:
        a, given_a, given_b = self._a, self._given_a, None
        if isinstance(self._second, Program):
            b = open_program(self._second, a, self._options, given_a, tell)
        else:
            b = open_source(self._second, self._options_b)
            given_b = self._given(self._second, b)
        if self._options.submits and not (a.loaded or b.loaded):
            raise RkdiffError("--submit is for a capture or a command after --, and neither source is one")
        if self._options.model.inputs and self._needs_reference and not (given_a or given_b):
            raise RkdiffError("--input cannot be used: neither source says how its input lies in memory")
        # Without --cores, a compiled A takes the schedule for as many cores as B was seen to use.
        used = len({task.core for task in b.tasks})
        offered = b.loaded and not a.loaded and any(job.cores == used for job in a.jobs)
        return a.schedule(used if offered else None), b, (given_a, given_b)
