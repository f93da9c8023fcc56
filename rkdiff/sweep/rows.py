"""One shape of a sweep, from its two sources to a row of plain values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rkdiff.compare.side import Side
from rkdiff.compare.streams import Comparison, compare_streams
from rkdiff.decode.lookup import RegisterBits
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, chip_named
from rkdiff.sources import Program, SourceOptions, open_program, open_source
from rkdiff.trace import Trace
from rkdiff.workload.named_op import NamedOp
from rkdiff.workload.names import Name
from rkdiff.workload.random_shapes import family

if TYPE_CHECKING:
    from rkdiff.compare.diff import Diff

Row = dict[str, Any]
IDENTICAL, UNCHECKED, DIFFERENT, ERROR = STATUSES = "identical", "unchecked", "different", "error"
"""From best to worst. `unchecked` is a program with the same words and data of its own, or a lone side."""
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

    @property
    def has_one_side(self) -> bool:
        """There is nothing to compare the vendor's streams with, so their fields can only be exported."""
        modelled = chip_named(self.options.chip or DEFAULT_CHIP.name).modelled
        return not (modelled or self.program or len(self.toolkits) > 1)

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
        "family": shape.kind if isinstance(shape, NamedOp) else family(shape),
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
        if plan.has_one_side:
            exported = _exported(compare_streams(a, a).a, "a", plan.fields)
            return {**failed_row(shape, ""), "status": UNCHECKED, "tasks_a": len(a.tasks), "exported": exported}
        b = _submitted(name, a, plan) if plan.program else open_source(second, plan.options)
        return {**failed_row(shape, ""), **_compared(a, b, plan)}
    except RkdiffError as error:
        return failed_row(shape, str(error))


def _submitted(name: str, vendors: Trace, plan: SweepPlan) -> Trace:
    given = any(PLACEHOLDER in word for word in plan.program)
    command = tuple(word.replace(PLACEHOLDER, name) for word in plan.program) if given else (*plan.program, name)
    return open_program(Program(command, plan.virtual, plan.timeout, quiet=True), vendors, plan.options)


def _compared(a: Trace, b: Trace, plan: SweepPlan) -> Row:
    # Only running a program's stream shows whether its data are right.
    if plan.run or plan.program:
        from rkdiff.compare.diff import diff_traces

        diff = diff_traces(a, b, seed=plan.options.seed, explain=False)
        comparison, row = diff.comparison, _results(diff)
    else:
        comparison = compare_streams(a, b)
        row = {"status": IDENTICAL if comparison.identical else DIFFERENT}
    buffers = [f"({buffer.role})" for buffer in comparison.buffers if buffer.differs]
    return row | {
        "match_percent": comparison.match_percent,
        "tasks_a": len(a.tasks),
        "tasks_b": len(b.tasks),
        "fields": list(dict.fromkeys([*_stream_differences(comparison), *buffers])),
        "exported": [*_exported(comparison.a, "a", plan.fields), *_exported(comparison.b, "b", plan.fields)],
    }


def _stream_differences(comparison: Comparison) -> list[str]:
    remarks = [f"({remark.kind})" for remark in comparison.remarks if remark.kind != "address"]
    return [*(difference.field for difference in comparison.differences), *remarks]


def _results(diff: Diff) -> Row:
    first, second = diff.outcomes
    status = IDENTICAL if diff.identical else DIFFERENT
    if diff.traces[1].failure:
        status = ERROR
    elif second.caveat and not diff.trouble and not _stream_differences(diff.comparison):
        status = UNCHECKED
    return {
        "status": status,
        "result_a": first.status,
        "result_b": second.status,
        "lint_errors": sum(finding.is_error for finding in second.findings),
        "message": diff.trouble or (second.caveat and f"B is unchecked: {second.caveat}."),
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
