"""The DPU's two lookup tables, which lie end to end."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software.registers import TABLE_ENTRIES, RunningTask
from rkdiff.hardware.dtype import INT16

_MODE = "DPU_LUT_CFG.LUT_MODE"
_END_TO_END, _MEET_AT_ZERO = 2, 6


class LookupTable(NamedTuple):
    """A function that is linear between its entries, and follows a slope of its own beyond each end.

    c/steps.h reads these members by position.
    """

    entries: NDArray[np.float32]
    rises: NDArray[np.float32]
    """From each entry to the next one of the same table."""
    start: float
    step: float
    slope_below: float
    slope_above: float

    @property
    def end(self) -> float:
        return self.start + (len(self.entries) - 1) * self.step

    def interpolate(self, values: NDArray[Any]) -> NDArray[Any]:
        inside = np.clip(values, self.start, self.end)
        position = (inside - self.start) / self.step
        whole = np.floor(position)
        index = whole.astype(np.intp)
        result: NDArray[Any] = self.rises.take(index, mode="clip") * (position - whole)
        result += self.entries.take(index, mode="clip")
        if self.slope_below:
            result += np.clip(values - inside, -np.inf, 0) * self.slope_below
        if self.slope_above:
            result += np.where(values > inside, (values - inside) * self.slope_above, 0)
        return result


def table_of(task: RunningTask) -> LookupTable:
    task.require_zero("DPU_LUT_CFG.LUT_EXPAND_EN", "DPU_LUT_CFG.LUT_ROAD_SEL")
    start, power = task["DPU_LUT_LE_START.LUT_LE_START"], task["DPU_LUT_INFO.LUT_LE_INDEX_SELECT"]
    if task["DPU_LUT_INFO.LUT_LO_INDEX_SELECT"] != power:
        task.refuse("DPU_LUT_INFO.LUT_LO_INDEX_SELECT", "unless both tables have one step")
    tables, slopes = task.tables.astype(np.float32), (_slope(task, "LE", "UFLOW"), _slope(task, "LO", "OFLOW"))
    if task.has(_MODE):
        return _table_with_own_ends(task, tables, start, 1 << power, *slopes)
    if task["DPU_LUT_CFG.LUT_LO_LE_MUX"] != _END_TO_END:
        task.refuse("DPU_LUT_CFG.LUT_LO_LE_MUX")
    gap = task["DPU_LUT_LO_START.LUT_LO_START"] - start - (TABLE_ENTRIES - 1 << power)
    if gap > 0 and not task.dtype("DPU_DATA_FORMAT.OUT_PRECISION").is_integer:
        # Only the lower table is used. What a value above it gives is not known, and shows as a NaN.
        rises = np.diff(tables[0], append=tables[0, -1:])
        return LookupTable(tables[0], rises, float(start), 2.0**power, slopes[0], np.nan)
    if gap:
        task.refuse("DPU_LUT_LO_START.LUT_LO_START", "unless the tables lie end to end")
    entries = np.concatenate([tables[0, :-1], tables[1]])
    rises = np.append(tables[:, 1:] - tables[:, :-1], np.float32(0))
    return LookupTable(entries, rises, float(start), 2.0**power, *slopes)


def _table_with_own_ends(
    task: RunningTask, tables: NDArray[np.float32], start: int, step: int, below: float, above: float
) -> LookupTable:
    """The tables meet at 0, and registers give the values from which the two slopes start."""
    if task[_MODE] != _MEET_AT_ZERO:
        task.refuse(_MODE)
    counts = []
    for name, sign in ("DPU_LUT_LE_START.LUT_LE_START", -1), ("DPU_LUT_LO_END.LUT_LO_END", 1):
        count, rest = divmod(sign * task[name], step)
        if rest or not 0 <= count < TABLE_ENTRIES:
            task.refuse(name, "unless it is a whole number of steps from 0, within its table")
        counts.append(count)
    lower, upper = (table[: count + 1] for table, count in zip(tables, counts, strict=True))
    first, last = task["DPU_LUT_UFLOW_VALUE.LUT_UFLOW_VALUE"], task["DPU_LUT_OFLOW_VALUE.LUT_OFLOW_VALUE"]
    entries = np.concatenate([[first - below * step], lower[:-1], upper[:-1], [last]]).astype(np.float32)
    rises = np.concatenate([[below * step], np.diff(lower), np.diff(upper), [0]]).astype(np.float32)
    return LookupTable(entries, rises, float(start - step), float(step), below, above)


def _slope(task: RunningTask, table: str, side: str) -> float:
    scale: int = task.constant(f"DPU_LUT_{table}_SLOPE_SCALE.LUT_{table}_SLOPE_{side}_SCALE", INT16)
    return scale * 0.5 ** task[f"DPU_LUT_{table}_SLOPE_SHIFT.LUT_{table}_SLOPE_{side}_SHIFT"]
