"""One shape of a sweep, from its two sources to a row of plain values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rkdiff.compare.side import Side
from rkdiff.compare.streams import compare_streams
from rkdiff.decode.lookup import RegisterBits
from rkdiff.errors import RkdiffError
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Trace
from rkdiff.workload.named_op import NamedOp
from rkdiff.workload.names import Name
from rkdiff.workload.random_shapes import family

Row = dict[str, Any]
IDENTICAL, DIFFERENT, ERROR = "identical", "different", "error"
PLACEHOLDER = "{}"
_PARAMETERS = (
    "batch", "in_channels", "height", "width", "out_channels", "kernel_height", "kernel_width", "groups", "stride",
    "dilation", "bias", "relu", "int8", "out_height", "out_width", "multiply_adds",
)  # fmt: skip
_PADS = "pad_top", "pad_left", "pad_bottom", "pad_right"
_BOX = "tile_batch", "first_channel", "channels", "first_row", "rows", "first_column", "columns"


@dataclass(frozen=True)
class SweepPlan:
    """What is done for each shape."""

    options: SourceOptions
    toolkits: tuple[str, ...] = ()
    """With one, the vendor's side; with two, both sides."""
    program: tuple[str, ...] = ()
    """The user's generator, as side B."""
    virtual: str | None = None
    timeout: float | None = None
    run: bool = False
    fields: tuple[RegisterBits, ...] = ()
    """What to export for every task."""

    def sources(self, name: str) -> tuple[str, str]:
        vendors = [f"vendor@{version}:{name}" for version in self.toolkits] or [f"vendor:{name}"]
        return vendors[0], vendors[1] if len(vendors) > 1 else f"open:{name}"


def parameters(named: Name) -> Row:
    """The sizes of a convolution. Those of another op are given as for the convolution that has its tensors."""
    shape = named.shape if isinstance(named, NamedOp) else named
    return {**{name: getattr(shape, name) for name in _PARAMETERS}, **dict(zip(_PADS, shape.pads, strict=True))}


def failed_row(shape: Name, message: str) -> Row:
    blank = dict.fromkeys(("match_percent", "tasks_a", "tasks_b", "result_a", "result_b", "lint_errors"))
    facts: Row = {
        "shape": str(shape),
        "family": family(shape),
        "status": ERROR,
        **blank,
        "fields": [],
        "message": message,
    }
    return {**facts, **parameters(shape), "exported": []}


def sweep_row(shape: Name, name: str, plan: SweepPlan) -> Row:
    """`name` is the shape as the user wrote it, which is what the user's program is given."""
    first, second = plan.sources(str(shape))
    try:
        a = open_source(first, plan.options)
        b = _submitted(name, plan) if plan.program else open_source(second, plan.options)
        return {**failed_row(shape, ""), **_compared(a, b, plan)}
    except RkdiffError as error:
        return failed_row(shape, str(error))


def _submitted(name: str, plan: SweepPlan) -> Trace:
    from rkdiff.program.capture import capture_program

    given = any(PLACEHOLDER in word for word in plan.program)
    command = [word.replace(PLACEHOLDER, name) for word in plan.program] if given else [*plan.program, name]
    trace = capture_program(command, virtual=plan.virtual or "auto", timeout=plan.timeout, stdout="drop")
    if trace.failure and trace.failure.cause == "interrupted":
        raise KeyboardInterrupt
    if trace.failure or not trace.tasks:
        raise RkdiffError(
            f"the program {f'ended with {trace.failure.cause}' if trace.failure else 'submitted nothing'}"
        )
    return trace


def _compared(a: Trace, b: Trace, plan: SweepPlan) -> Row:
    row: Row = {}
    if plan.run:
        from rkdiff.compare.diff import diff_traces

        diff = diff_traces(a, b, seed=plan.options.seed, explain=False)
        comparison, (ours, theirs) = diff.comparison, diff.outcomes
        row = {
            "result_a": ours.status,
            "result_b": theirs.status,
            "lint_errors": sum(f.is_error for f in theirs.findings),
        }
        row["message"] = "; ".join(
            f"{letter}: {found.summary}" for letter, found in zip("AB", diff.outcomes, strict=True) if found.is_bad
        )
    else:
        comparison = compare_streams(a, b)
    others = [f"({remark.kind})" for remark in comparison.remarks if remark.kind != "address"]
    others += [f"({buffer.role})" for buffer in comparison.buffers if buffer.differs]
    return row | {
        "status": IDENTICAL if comparison.identical else DIFFERENT,
        "match_percent": comparison.match_percent,
        "tasks_a": len(a.tasks),
        "tasks_b": len(b.tasks),
        "fields": list(dict.fromkeys([*(difference.field for difference in comparison.differences), *others])),
        "exported": [*_exported(comparison.a, "a", plan.fields), *_exported(comparison.b, "b", plan.fields)],
    }


def _exported(side: Side, letter: str, fields: tuple[RegisterBits, ...]) -> list[Row]:
    if not fields:
        return []
    columns = {bits.label: bits.values_in(side.own_state) for bits in fields}
    return [
        {"side": letter, "task": task, "core": side.tasks[task].core, **dict(zip(_BOX, box, strict=True))}
        | {name: values[task] for name, values in columns.items()}
        for task, box in enumerate(side.regions.boxes.tolist())
    ]
