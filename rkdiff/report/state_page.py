"""Register state as an HTML table of fields by tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rkdiff.decode.listing_tables import across_tasks
from rkdiff.decode.state import State
from rkdiff.hardware.schema import Field
from rkdiff.trace import Trace

MOST_TASKS = 64


class Row(NamedTuple):
    field: Field
    cells: list[str | None]
    same: bool


class StateTable(NamedTuple):
    trace: Trace
    tasks: Sequence[int]
    left_out: int
    rows: list[Row]


def state_table(trace: Trace, state: State, numbers: Sequence[int], fields: Sequence[Field] = ()) -> StateTable:
    """Of the given fields, or else of all but empty reserved ones."""
    shown, rows = numbers[:MOST_TASKS], []
    for field in fields or [field for register in state.registers for field in register.fields]:
        cells = across_tasks(state, field, shown)
        values = set(cells) - {None}
        if fields or values - ({"0"} if field.reserved else set()):
            rows.append(Row(field, cells, len(values) <= 1))
    return StateTable(trace, shown, len(numbers) - len(shown), rows)
