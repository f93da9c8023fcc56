"""What a whole stream or one op costs, and how two costs compare."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np

from rkdiff.cost.tasks import Transfer, compute_cycles, needed_cycles, transfers
from rkdiff.decode.state import State
from rkdiff.decode.view import Numbers, TraceView
from rkdiff.hardware.chip import chip_named
from rkdiff.trace import Trace

CAVEAT = "Costs are estimates from the registers, checked against the vendor compiler's figures and not on a board."
_NOTABLE_RATIO = 1.2
"""A smaller difference is within the error of the estimates."""


@dataclass(frozen=True)
class Cost:
    cycles: int
    """The larger of the next two, taken op by op."""
    compute_cycles: int
    """Of the busiest core."""
    memory_cycles: int
    """For all reads and writes. The cores share one memory."""
    bytes_read: int
    """With rows and weights counted again each time that a task fetches them."""
    bytes_needed: int
    """What is read, with each byte counted once in an op and without the padding of weights, as in RW(KB)."""
    bytes_written: int
    cycles_needed: int = 0
    """For the convolutions alone, with each op's kernels in full groups, as in the compiler's NPU cycles."""

    def as_json(self) -> dict[str, int]:
        return asdict(self)

    def __str__(self) -> str:
        return f"about {self.cycles:,} cycles, {_size(self.bytes_read)} read and {_size(self.bytes_written)} written"


def stream_cost(trace: Trace, state: State | None = None) -> Cost | None:
    """The cost of one schedule or of a capture. None if there is no task, or the chip is only decoded."""
    parts = _part_costs(trace, state)
    return _total([cost for _, cost in parts]) if parts else None


def op_costs(trace: Trace, state: State | None = None) -> dict[int, Cost]:
    """The cost of each op that has tasks in one schedule, by its index in `trace.ops`."""
    by_op: dict[int, list[Cost]] = {}
    for op, cost in _part_costs(trace, state):
        if op is not None:
            by_op.setdefault(op, []).append(cost)
    return {op: _total(costs) for op, costs in by_op.items()}


def extra_cost(cost: Cost, baseline: Cost) -> str:
    """Such as `reads 3.2 times the bytes and takes 1.5 times the cycles`. Empty if nothing is notably higher."""
    measures = (
        ("reads {:.1f} times the bytes", cost.bytes_read, baseline.bytes_read),
        ("writes {:.1f} times the bytes", cost.bytes_written, baseline.bytes_written),
        ("takes {:.1f} times the cycles", cost.cycles, baseline.cycles),
    )
    found = [text.format(ours / theirs) for text, ours, theirs in measures if ours >= theirs * _NOTABLE_RATIO > 0]
    return " and ".join(filter(None, (", ".join(found[:-1]), *found[-1:])))


def _part_costs(trace: Trace, state: State | None) -> list[tuple[int | None, Cost]]:
    """The op and the cost of each op of each job."""
    if not (trace.tasks and chip_named(trace.origin.chip).modelled):
        return []
    view = TraceView(trace, state)
    cycles, moves = compute_cycles(view), [transfer for transfer in transfers(view) if transfer.moved.any()]
    least = needed_cycles(view)
    parts: dict[tuple[int, int | None], list[int]] = {}
    keys = ((number, task.op) for number, job in enumerate(trace.jobs) for task in job.tasks)
    for row, key in enumerate(keys):
        parts.setdefault(key, []).append(row)

    def cost(rows: Numbers) -> Cost:
        computing, convolving = (round(np.bincount(view.cores[rows], each[rows]).max()) for each in (cycles, least))
        written = round(sum(move.moved[rows].sum() for move in moves if move.is_write))
        read = round(sum(move.moved[rows].sum() for move in moves if not move.is_write))
        needed = round(sum(_needed_bytes(view, move, rows) for move in moves if not move.is_write))
        waiting = round((read + written) / view.chip.memory_bytes_per_cycle)
        return Cost(max(computing, waiting), computing, waiting, read, needed, written, convolving)

    return [(op, cost(np.array(rows))) for (_, op), rows in parts.items()]


def _needed_bytes(view: TraceView, move: Transfer, rows: Numbers) -> float:
    """What some tasks read through one register, but no more than the length of the memory that their reads cover."""
    rows = rows[move.moved[rows] > 0]
    if not len(rows):
        return 0
    name = move.footprint.field
    # Each buffer is given an address range of its own.
    starts = view[name][rows] + (view.buffers(name.partition(".")[0])[rows] << (view.chip.address_bits + 1))
    # A footprint of 1 byte stands for a layout that is not known.
    sizes = np.where(move.footprint.size[rows] > 1, move.footprint.size[rows], move.moved[rows])
    order = np.argsort(starts)
    starts, ends = starts[order], np.maximum.accumulate((starts + sizes)[order])
    covered = ends - np.maximum(starts, np.concatenate([starts[:1], ends[:-1]]))
    moved = move.moved[rows].sum()
    return float(min(covered.sum() / moved, 1) * move.payload[rows].sum())


def _total(costs: list[Cost]) -> Cost:
    return Cost(*map(sum, zip(*(cost.as_json().values() for cost in costs), strict=True)))


def _size(count: int) -> str:
    return f"{count / 1024:,.0f} KiB" if count >= 10 * 1024 else f"{count:,} bytes"
