"""Views of a placement, and of what moved between two."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rkdiff.diagnose.placement.changes import Changes, PairedOps
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, PlacedTensor, Placement
from rkdiff.report.accuracy import accuracy_grid, accuracy_sheet, accuracy_verdict
from rkdiff.report.html import write_page
from rkdiff.report.sheet import Block, Grid, Paragraph
from rkdiff.report.timing import costliest_grid, time_text, time_verdict
from rkdiff.util.phrases import counted

_FEATURES = ("input", "output", "intermediate")
_MOST_SEGMENTS = 600


def placement_sheet(placement: Placement, constants: bool = False) -> Iterator[Block]:
    yield Paragraph(f"{placement.source} ({placement.toolchain})", "Model:")
    if placement.versions:
        yield Paragraph(_versions(placement), "Versions:")
    if placement.memory:
        yield Paragraph(_memory(placement), "Memory:")
    if placement.ops:
        yield Paragraph(verdict(placement), "Placement:")
    if placement.refused:
        yield Paragraph(_refusal(placement), "error:")
    if time := time_verdict(placement):
        yield Paragraph(time, "Time:")
    yield from _cpu_ops(placement)
    yield from _remarks(placement)
    if placement.accuracy:
        yield from accuracy_sheet(placement.accuracy)
    yield costliest_grid(placement)
    yield _tensor_grid([tensor for tensor in placement.tensors if constants or tensor.role in _FEATURES])
    yield _op_grid(placement)


def changes_sheet(changes: Changes) -> Iterator[Block]:
    yield _sides_grid(changes)
    changed = [row for row in changes.rows if row.change != "same"]
    yield Grid("What changed", ("op", "type", "A", "B", "change"), [_change_cells(row) for row in changed])
    yield Paragraph(changes_verdict(changes), "Placement:")
    for row in changed:
        if row.reason:
            yield Paragraph(f"{row.name}: {row.reason}", "On the CPU:")
    for remark, rows in groupby(sorted(changed, key=lambda row: row.remark), lambda row: row.remark):
        if remark:
            yield Paragraph(f"{', '.join(dict.fromkeys(row.type for row in rows))}: {remark}", "note:")
    yield from _remarks(changes.a, "A: ")
    yield from _remarks(changes.b, "B: ")


def write_placement(path: Path, placement: Placement, changes: Changes | None = None) -> None:
    sides = [placement, changes.b] if changes else [placement]
    write_page(
        path,
        "placement.html",
        headline=changes_verdict(changes) if changes else _headline(placement),
        tone=("warn" if changes.different else "good") if changes else _tone(placement),
        overview=_sides_grid(changes) if changes else None,
        rows=[(row, _change_cells(row), _explanation(row)) for row in changes.rows] if changes else [],
        sides=[
            {
                "placement": side,
                "verdict": verdict(side),
                "facts": list(filter(None, (side.toolchain, _versions(side), _memory(side)))),
                "segments": _segments(side),
                "ops": _op_grid(side, reasons=True),
                "tensors": _tensor_grid(side.tensors),
                "refusal": _refusal(side) if side.refused else "",
                "findings": [time_verdict(side), accuracy_verdict(side.accuracy) if side.accuracy else ""],
                "costliest": costliest_grid(side),
                "accuracy": accuracy_grid(side.accuracy, "Cosines by layer"),
            }
            for side in sides
        ],
    )


def _headline(placement: Placement) -> str:
    return verdict(placement) if placement.ops or not placement.accuracy else "where accuracy goes"


def _tone(placement: Placement) -> str:
    if placement.refused:
        return "bad"
    return "warn" if placement.count_on(CPU) or placement.accuracy else "good"


def verdict(placement: Placement) -> str:
    parts = [f"{counted(placement.count_on(NPU), 'op')} on the NPU", f"{placement.count_on(CPU):,} on the CPU"]
    if placement.crossings is not None:
        parts.append(counted(placement.crossings, "CPU/NPU crossing"))
    if placement.tasks is not None:
        parts.append(counted(placement.tasks, "task"))
    return ", ".join(parts)


def changes_verdict(changes: Changes) -> str:
    if not changes.different:
        return "nothing moved"
    counts: Counter[str] = Counter()
    for change, words in {"moved": "moved", "removed": "only in A", "added": "only in B"}.items():
        for row in changes.having(change):
            whole = change == "moved" and {row.a, row.b} == {CPU, NPU}
            counts[f"moved to the {str(row.b).upper()}" if whole else words] += row.count
    return ", ".join(f"{counted(count, 'op')} {what}" for what, count in counts.items())


def _cpu_ops(placement: Placement) -> Iterator[Paragraph]:
    """One line for each type of op on the CPU and its reason. In a model with nothing on the NPU, that is all ops."""
    groups: dict[tuple[str, str], list[PlacedOp]] = {}
    for op in placement.ops:
        if op.reason or (op.falls_back and placement.count_on(NPU)):
            groups.setdefault((op.type, op.reason), []).append(op)
    for (kind, reason), ops in groups.items():
        count = sum(op.count for op in ops)
        who = f"{ops[0].name} ({kind})" if count == 1 and ops[0].name != kind else counted(count, f"{kind} op")
        if count:
            yield Paragraph(f"{who}: {reason}" if reason else who, "On the CPU:")


def _refusal(placement: Placement) -> str:
    names = set(placement.refused)
    kinds = ", ".join(dict.fromkeys(op.type for op in placement.ops if op.name in names))
    return (
        f"The runtime of the {placement.versions['chip']} will refuse this model: it has no CPU code for {kinds}, and "
        "a newer library does not help. Make those ops fit the NPU, or cut the model before them."
    )


def _remarks(placement: Placement, side: str = "") -> Iterator[Paragraph]:
    yield from (Paragraph(f"{side}From the compiler: {warning}", "warning:") for warning in placement.warnings)
    yield from (Paragraph(f"{side}{note}", "note:") for note in placement.notes)


def _sides_grid(changes: Changes) -> Grid:
    def facts(side: Placement) -> dict[str, str]:
        counts = {"NPU ops": side.count_on(NPU), "CPU ops": side.count_on(CPU), "crossings": side.crossings}
        return {
            "model": side.source,
            "toolchain": side.toolchain,
            **side.versions,
            **{name: _number(count) for name, count in {**counts, "tasks": side.tasks}.items()},
            "time": time_text(side.microseconds),
            **{purpose: _size(size) for purpose, size in side.memory.items()},
        }

    a, b = facts(changes.a), facts(changes.b)
    rows = [(name, a.get(name, ""), b.get(name, "")) for name in {**a, **b} if a.get(name) or b.get(name)]
    return Grid("", ("", "A", "B"), rows)


def _change_cells(row: PairedOps) -> tuple[str, ...]:
    def side(device: str | None, ops: Sequence[PlacedOp]) -> str:
        counts: Counter[str] = Counter()
        for op in ops:
            counts[op.device] += op.count
        types = dict.fromkeys(op.type for op in ops)
        where = ", ".join(f"{count:,} {name}" for name, count in counts.items()) if counts.total() > 1 else device
        return (where or "-") + (f" ({', '.join(types)})" if set(types) - {row.type} else "")

    return (
        row.name,
        "" if row.type == row.name else row.type,
        side(row.a, row.a_ops),
        side(row.b, row.b_ops),
        row.change,
    )


def _explanation(row: PairedOps) -> str:
    return " ".join(filter(None, (row.reason and f"On the CPU: {row.reason}.", row.remark)))


def _op_grid(placement: Placement, reasons: bool = False) -> Grid:
    tallied = any(op.count > 1 for op in placement.ops)
    rows = [
        (
            str(index), "" if op.name == op.type else op.name, op.type, f"({op.device})" if op.plumbing else op.device,
            _number(op.count if tallied else None),
            _number(op.tasks or None), _size(op.weight_bytes), _size(op.feature_bytes),
            _number(op.cycles or None), _size(op.bytes), time_text(op.microseconds), op.reason if reasons else "",
        )
        for index, op in enumerate(placement.ops)
    ]  # fmt: skip
    headers = (
        "#",
        "op",
        "type",
        "device",
        "count",
        "tasks",
        "weights",
        "features",
        "cycles",
        "read",
        "time",
        "reason",
    )
    grid = Grid("Ops", headers, rows, ("#", *headers[4:-1]))
    # A terminal has no room for both, and what is read includes the weights and features.
    return (grid if reasons or not placement.cycles_from else grid.without("weights", "features")).filled()


def _tensor_grid(tensors: Sequence[PlacedTensor]) -> Grid:
    rows = [
        (tensor.name, tensor.role, tensor.dtype, _shape(tensor.shape), _native(tensor), _quantisation(tensor))
        for tensor in tensors
    ]
    return Grid("Tensors", ("tensor", "role", "type", "shape", "native layout", "scale, zero point"), rows).filled()


def _segments(placement: Placement) -> list[tuple[str, int, int]]:
    """Each stretch of ops on one device: the device, its first op and its length. Empty where order is unknown."""
    working = [(index, op) for index, op in enumerate(placement.ops) if not op.plumbing]
    stretches = [(device, list(ops)) for device, ops in groupby(working, lambda entry: entry[1].device)]
    if placement.crossings is None or len(stretches) > _MOST_SEGMENTS:
        return []
    return [(device, ops[0][0], sum(op.count for _, op in ops)) for device, ops in stretches]


def _native(tensor: PlacedTensor) -> str:
    if tensor.layout == "plain" and tensor.native_shape in ((), tensor.shape):
        return ""
    return f"{tensor.layout} {_shape(tensor.native_shape)}".strip()


def _quantisation(tensor: PlacedTensor) -> str:
    def spread(values: Sequence[float]) -> str:
        low, high = min(values), max(values)
        return f"{low:.6g}" if low == high else f"{low:.3g} to {high:.3g}"

    if not tensor.scales:
        return ""
    channels = f" ({len(tensor.scales)} channels)" if len(tensor.scales) > 1 else ""
    return f"{spread(tensor.scales)}, {spread(tensor.zero_points or (0,))}{channels}"


def _versions(placement: Placement) -> str:
    return ", ".join(f"{name} {value}" for name, value in placement.versions.items())


def _memory(placement: Placement) -> str:
    return ", ".join(f"{purpose} {_size(size) or '0 B'}" for purpose, size in placement.memory.items())


def _shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def _size(size: int | None) -> str:
    if not size:
        return ""
    power = min((size.bit_length() - 1) // 10, 3)
    return f"{size / 1024**power:.1f} {'KMG'[power - 1]}iB" if power and size < 2**64 else f"{size} B"
