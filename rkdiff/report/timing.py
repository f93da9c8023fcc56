"""Says where a model's time goes: by a board's measurements if there are any, and otherwise by cycles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from rkdiff.diagnose.placement.model import CPU, PlacedOp, Placement
from rkdiff.report.sheet import Grid

_MOST_ROWS = 5
_SOURCES = {"compiler": "By the compiler's figures", "estimate": "By an estimate from the registers"}


def time_verdict(placement: Placement) -> str:
    """Name the type of op that costs most. Empty if the source has neither times nor cycles."""
    cost, total = _measure(placement)
    if not total:
        return ""
    by_type: Counter[tuple[str, str]] = Counter()
    for op in placement.ops:
        by_type[op.type, op.device] += round(cost(op))
    ((kind, device), amount), *_ = by_type.most_common(1)
    if not placement.microseconds:
        rest = " They leave out the CPU's ops, which often take longer." if placement.count_on(CPU) else ""
        share = f"{amount:,} of {total:,} NPU cycles ({amount / total:.0%})"
        share = f"all {total:,} NPU cycles" if amount == total else share
        return f"{_SOURCES[placement.cycles_from]}, {kind} takes {share}. Cycles are not a board's measurement.{rest}"
    verdict = f"{kind} on the {device.upper()} takes {amount:,} of {time_text(total)} ({amount / total:.0%})."
    on_cpu = sum(cost(op) for op in placement.ops if op.falls_back)
    if round(on_cpu) > (amount if device == CPU else 0):
        verdict += f" All the CPU's ops take {time_text(on_cpu)} ({on_cpu / total:.0%})."
    return verdict


def costliest_grid(placement: Placement) -> Grid:
    """Empty if the table of all ops is no longer."""
    cost, total = _measure(placement)
    ops = sorted(filter(cost, placement.ops), key=cost, reverse=True) if len(placement.ops) > _MOST_ROWS else []
    rows = [
        ("" if op.name == op.type else op.name, op.type, op.device, f"{cost(op):,.0f}", f"{cost(op) / total:.0%}")
        for op in ops[:_MOST_ROWS]
    ]
    unit = "µs" if placement.microseconds else "cycles"
    return Grid("Costliest ops", ("op", "type", "device", unit, "share"), rows, (unit, "share")).filled()


def time_text(microseconds: float | None) -> str:
    return "" if microseconds is None else f"{microseconds:,.0f} µs"


def _measure(placement: Placement) -> tuple[Callable[[PlacedOp], float], float]:
    """What an op costs, and what the whole model does."""
    if placement.microseconds:
        return lambda op: op.microseconds or 0, placement.microseconds
    return lambda op: op.cycles or 0, sum(op.cycles or 0 for op in placement.ops)
