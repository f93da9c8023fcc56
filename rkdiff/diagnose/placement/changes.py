"""What moved between two placements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rkdiff.diagnose.placement.kinds import kind_of
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, Placement


@dataclass(frozen=True)
class PairedOps:
    """One op, or all remaining ops of a kind, on both sides."""

    name: str
    type: str
    a: str | None
    """`npu`, `cpu`, `both`, or None where that side has no such op."""
    b: str | None
    a_ops: tuple[PlacedOp, ...]
    b_ops: tuple[PlacedOp, ...]
    change: str
    """`moved`, `removed`, `added` or `same`."""
    remark: str = ""

    @property
    def count(self) -> int:
        """How many ops the change concerns."""
        on_cpu, on_npu = (abs(_count(self.a_ops, device) - _count(self.b_ops, device)) for device in (CPU, NPU))
        return on_cpu if self.change == "moved" else on_cpu + on_npu

    @property
    def reason(self) -> str:
        return "; ".join(dict.fromkeys(op.reason for op in (*self.a_ops, *self.b_ops) if op.reason))


@dataclass(frozen=True)
class Changes:
    a: Placement
    b: Placement
    rows: tuple[PairedOps, ...]

    @property
    def different(self) -> bool:
        return any(row.change != "same" for row in self.rows)

    def having(self, change: str) -> list[PairedOps]:
        return [row for row in self.rows if row.change == change]

    def as_json(self) -> dict[str, Any]:
        """`ops` and the other keys of a single model describe the first."""
        changes = {
            change: [{**asdict(row), "count": row.count, "reason": row.reason} for row in self.having(change)]
            for change in ("moved", "removed", "added")
        }
        return {**self.a.as_json(), "other": self.b.as_json(), "same": not self.different, **changes}


def compare_placements(a: Placement, b: Placement) -> Changes:
    """Ops are paired by name, and those that are left by kind, which also works across toolchains."""
    if _outline(a) == _outline(b):
        # The same graph: even ops that have only a number can be told apart.
        pairs = [(first, second) for first, second in zip(a.ops, b.ops, strict=True) if not first.plumbing]
        return Changes(a, b, tuple(_row(first.name, first.type, [first], [second]) for first, second in pairs))
    named_a, named_b = _uniquely_named(a), _uniquely_named(b)
    paired = {name: (op, named_b[name]) for name, op in named_a.items() if name in named_b}
    rows = [_row(name, first.type, [first], [second]) for name, (first, second) in paired.items()]
    rest_a, rest_b = ([op for op in side.ops if not op.plumbing and op.name not in paired] for side in (a, b))
    kinds_a, kinds_b = _by_kind(rest_a, a, rest_b, b), _by_kind(rest_b, b, rest_a, a)
    hiding = [any(op.opaque and op.device == NPU for op in side.ops) for side in (a, b)]
    for kind in {**kinds_a, **kinds_b}:
        first, second = kinds_a.get(kind, []), kinds_b.get(kind, [])
        ops = first + second
        name = ops[0].name if len(ops) == 1 or len({op.name for op in ops}) == 1 else kind
        rows.append(_row(name, ops[0].type, first, second, *hiding))
    return Changes(a, b, tuple(rows))


def _outline(side: Placement) -> list[tuple[str, str, int, bool]]:
    return [(op.name, op.type, op.count, op.plumbing) for op in side.ops]


def _uniquely_named(side: Placement) -> dict[str, PlacedOp]:
    """Compiled parts are named after their last op, and some sources only number their ops."""
    names = Counter(op.name for op in side.ops)
    return {
        op.name: op
        for op in side.ops
        if names[op.name] == op.count == 1 and not (op.plumbing or op.opaque or op.name.startswith(("call ", "op ")))
    }


def _by_kind(
    ops: list[PlacedOp], side: Placement, other_ops: list[PlacedOp], other: Placement
) -> dict[str, list[PlacedOp]]:
    other_kinds = {kind_of(op.type, other.toolchain) for op in other_ops}
    groups: dict[str, list[PlacedOp]] = {}
    for op in ops:
        lowered = op.part_of and op.part_of in other_kinds
        kind = "compiled part" if op.opaque else op.part_of if lowered else kind_of(op.type, side.toolchain)
        groups.setdefault(kind, []).append(op)
    return groups


def _row(
    name: str, op_type: str, first: list[PlacedOp], second: list[PlacedOp], a_hides: bool = False, b_hides: bool = False
) -> PairedOps:
    a, b = _device(first), _device(second)
    remark = ""
    if any(op.opaque for op in first + second):
        # How many parts there are follows from what is on the CPU, which has its own rows.
        return PairedOps(name, op_type, a, b, tuple(first), tuple(second), "moved" if a and b and a != b else "same")
    if (a is None and a_hides) or (b is None and b_hides):
        remark = f"Not on the CPU in {'B' if a else 'A'}: inside a compiled NPU part, unless that model lacks it."
        a, b = a or NPU, b or NPU
    if a is None or b is None:
        change = "added" if a is None else "removed"
    else:
        on_cpu_differs = _count(first, CPU) != _count(second, CPU)
        change = "moved" if a != b or (on_cpu_differs and (a == "both" or a_hides or b_hides)) else "same"
    if change == "same" and not remark and len({op.type for op in first + second}) == 1:
        surplus = _count(second, CPU) + _count(second, NPU) - _count(first, CPU) - _count(first, NPU)
        change = "added" if surplus > 0 else "removed" if surplus < 0 else "same"
    return PairedOps(name, op_type, a, b, tuple(first), tuple(second), change, remark)


def _count(ops: Sequence[PlacedOp], device: str) -> int:
    return sum(op.count for op in ops if op.device == device)


def _device(ops: list[PlacedOp]) -> str | None:
    devices = {op.device for op in ops}
    return "both" if len(devices) > 1 else next(iter(devices), None)
