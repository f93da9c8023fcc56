"""The public Python API. Its results are small types of their own, so that the internal ones are free to change."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.diff import SOFTWARE_EXECUTOR, Diff, diff_traces
from rkdiff.compare.expectation import Expectation, expectation_of
from rkdiff.compare.prepare import NOTHING_GIVEN
from rkdiff.compare.repeated import run_in_order
from rkdiff.compare.trial import lint_only, why_not_executable
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.linter import require_rules
from rkdiff.report.diff_data import diff_json
from rkdiff.report.diff_html import write_diff
from rkdiff.sources import SourceOptions, expectation_for, open_source
from rkdiff.trace import Trace, storage
from rkdiff.workload.names import workload_named
from rkdiff.workload.shape import Shape

__all__ = ["RkdiffError", "Shape", "Trace"]

Source = Trace | str | os.PathLike[str]


@dataclass(frozen=True)
class FieldDifference:
    field: str
    a: int | None
    """As stored, in the first pair of tasks that differ. None where the field is not written."""
    b: int | None
    rank: str


@dataclass(frozen=True)
class LintFinding:
    severity: str
    task: int
    field: str
    message: str


@dataclass(frozen=True, eq=False)
class DiffResult:
    identical: bool
    match_percent: float
    differences: tuple[FieldDifference, ...]
    _whole: Diff = field(repr=False)

    @property
    def status(self) -> str:
        """`identical`, `right` (though different), `wrong`, `unchecked` or `different`."""
        return self._whole.status

    def as_json(self) -> dict[str, Any]:
        """What `rkdiff diff --json` prints."""
        return diff_json(self._whole)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        write_diff(self._whole, Path(path))


@dataclass(frozen=True, eq=False)
class RunResult:
    status: str
    """`right`, `wrong`, `failed`, `out of range`, or `unchecked` where there is no reference."""
    summary: str
    max_error: float | None
    outputs: dict[str, NDArray[np.float32]] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Operands:
    input: NDArray[np.float32] = field(repr=False)
    """NCHW."""
    weights: NDArray[np.float32] | None = field(repr=False)
    """OIHW. Only convolutions and matmul have them."""
    bias: NDArray[np.float32] | None = field(repr=False)
    input2: NDArray[np.float32] | None = field(default=None, repr=False)
    """The second input of `add`, `sub` and `mul`."""


def seeded_operands(shape: Shape | str, *, seed: int = 0) -> Operands:
    """The arrays that a named op computes on. A program that packs these has its result checked by `diff`."""
    workload = workload_named(shape, seed)
    first, *others = workload.seeded_inputs()
    return Operands(first, workload.constant("weights"), workload.constant("bias"), *others)


def load(
    source: Source,
    *,
    seed: int = 0,
    cores: int | None = None,
    chip: str | None = None,
    scales: str | os.PathLike[str] | None = None,
) -> Trace:
    """Any source that the commands take: `vendor:SHAPE`, `open:SHAPE`, or a path."""
    if isinstance(source, Trace):
        return source.schedule(cores)
    return open_source(os.fspath(source), SourceOptions(seed, cores, chip, Path(scales) if scales else None))


def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    """Write a trace file, atomically."""
    storage.save_trace(trace, Path(path))


def diff(a: Source, b: Source, *, execute: bool = True) -> DiffResult:
    """Compare two streams and, unless told not to, rank the differences by running both on the software NPU."""
    first, second = load(a), load(b)
    given = (_given(a, first), _given(b, second)) if execute else NOTHING_GIVEN
    whole = diff_traces(first, second, executor=SOFTWARE_EXECUTOR if execute else None, given=given)
    found = tuple(FieldDifference(each.field, each.a, each.b, each.rank) for each in whole.differences)
    return DiffResult(whole.identical, whole.comparison.match_percent, found, whole)


def _given(source: Source, trace: Trace) -> Expectation | None:
    return None if isinstance(source, Trace) else expectation_for(os.fspath(source), trace)


def lint(source: Source) -> list[LintFinding]:
    """What in a stream would hang, fault or corrupt."""
    trace = load(source)
    require_rules(trace)
    return [LintFinding(each.severity, each.task, each.field, each.message) for each in lint_only(trace, "").findings]


def run(source: Source, inputs: Sequence[NDArray[Any]] = ()) -> RunResult:
    """Execute on the software NPU. Arrays are logical float NCHW; without inputs, seeded noise is used."""
    trace = load(source)
    shapes, wanted = [np.shape(array) for array in inputs], [tensor.shape for tensor in trace.tensors_of("input")]
    if shapes and shapes != wanted:
        raise RkdiffError(f"the stream takes a list of arrays of the shapes {wanted}, not {shapes}")
    expectation = None if why_not_executable(trace) else expectation_of(trace, inputs=inputs)
    (outcome,) = (done.outcome for done in run_in_order([(trace, expectation)], SOFTWARE_EXECUTOR))
    outputs = {name: output.values for name, output in (outcome.outputs or {}).items()}
    return RunResult(outcome.status, outcome.summary, outcome.numbers.max_error if outcome.numbers else None, outputs)


def get_field(source: Source, name: str) -> list[int | None]:
    """The stored value of `REGISTER.FIELD` that is in effect in each task; None where there is none."""
    state = register_state(load(source))
    counts = state.in_effect(state.schema.field(name).register).tolist()
    return [value if count else None for value, count in zip(state.field(name).tolist(), counts, strict=True)]


def set_field(source: Source, name: str, value: int, tasks: Iterable[int] | None = None) -> Trace:
    """A copy of a Rockchip stream with another stored value in a field, by default in every task that has it."""
    trace = load(source)
    if chip_named(trace.origin.chip).family != "rockchip":
        raise RkdiffError(f"only Rockchip streams can be edited, and this one is for the {trace.origin.chip}")
    current = get_field(trace, name)
    chosen = [task for task, old in enumerate(current) if old is not None] if tasks is None else list(tasks)
    if not chosen or not all(0 <= task < len(current) for task in chosen):
        raise RkdiffError(f"name tasks from 0 to {len(current) - 1} in which to set {name}")
    return with_edits(trace, [Edit(task, schema_of(trace.origin.chip).field(name), value) for task in chosen])
