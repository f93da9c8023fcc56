"""Shares a copy between cores."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.emit.copy_registers import copy_steps
from rkdiff.emit.multicore.parts import even_parts
from rkdiff.emit.operations import Copy
from rkdiff.emit.settings import Step
from rkdiff.util.integers import ceil_div


def share_copy(copy: Copy, op: int, cores: int) -> list[list[Step]] | None:
    """By rows, else planes, else columns: the first of which there is one for each core."""
    (_, _, height, width), atom = copy.input.shape, copy.input.atom_channels
    planes = ceil_div(copy.channels, atom)
    if height >= cores:
        shares = [list(copy_steps(copy, op, rows=rows)) for rows in even_parts(height, cores)]
        return _explained(shares, "HEIGHT", f"{cores} cores share the copy's {height} rows evenly")
    if planes >= cores:
        shares = [list(copy_steps(_of_channels(copy, run), op)) for run in even_parts(copy.channels, cores, atom)]
        return _explained(shares, "CHANNEL", f"with too few rows, {cores} cores share the {planes} planes evenly")
    if width >= cores:
        shares = [_of_columns(copy, op, columns) for columns in even_parts(width, cores)]
        return _explained(shares, "WIDTH", f"with too few rows and planes, {cores} cores share {width} columns evenly")
    return None


def _explained(shares: list[list[Step]], dimension: str, why: str) -> list[list[Step]]:
    """Gives the reason to every field that holds that dimension of the cube."""
    for steps in shares:
        for reasons in (step.settings.reasons for step in steps):
            reasons.update({field: why for field in reasons if dimension in field.name.split("_")})
    return shares


def _of_columns(copy: Copy, op: int, columns: range) -> list[Step]:
    steps = list(copy_steps(copy, op, columns=columns))
    if copy.relu:
        width = copy.input.shape[3]
        gap, why = width - len(columns), f"a row of {width} pixels less this core's {len(columns)}, even with one row"
        for step in steps:
            step.settings.set("DPU_DATA_CUBE_NOTCH_ADDR", why, NOTCH_ADDR_0=gap, NOTCH_ADDR_1=gap)
            step.settings.set("DPU_RDMA_RDMA_SRC_DMA_CFG", why, LINE_NOTCH_ADDR=gap)
    return steps


def _of_channels(copy: Copy, run: range) -> Copy:
    return replace(
        copy, channels=len(run), from_channel=copy.from_channel + run.start, to_channel=copy.to_channel + run.start
    )
