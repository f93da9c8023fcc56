"""A job as rocket can run it: the tasks of all cores in one sequence, in jobs that end within its time limit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rkdiff.cost import task_cycles
from rkdiff.decode.view import Mask, TraceView
from rkdiff.execute.device import Descriptor, PoolingUnsupportedError
from rkdiff.execute.drivers.standalone import Expander, start_value, without_reuse
from rkdiff.execute.steps import loads_table
from rkdiff.hardware.chip import Chip
from rkdiff.kernel import rocket
from rkdiff.trace import Job, Origin, Task, Trace

_JOB_SECONDS = rocket.JOB_SECONDS / 2
"""What a job may take by the estimate, which has not been checked against a board."""
_TASK_SECONDS = 100e-6
"""An allowance for the interrupt after each task, from which the driver starts the next."""


class FetchedTask(NamedTuple):
    core: int
    descriptor: Descriptor
    commands: bytes


class RocketPlanner:
    """Keeps the registers and tables of the stream's cores from job to job."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._expanders: dict[int, Expander] = defaultdict(lambda: Expander(chip))

    def jobs(self, tasks: Sequence[FetchedTask]) -> Iterator[list[FetchedTask]]:
        """Each job works on a core that has run nothing before it."""
        whole, tables = [], []
        for core, descriptor, commands in tasks:
            expander = self._expanders[core]
            tables.append(expander.table_words)
            whole.append(Task(expander.expand(commands, start_value(commands, descriptor.enable_mask))))
        view = TraceView(Trace(Origin(self._chip.name), (Job(tuple(whole)),), loaded=True))
        kept = np.flatnonzero(self._to_submit(tasks, view))
        looks_up = view.off("DPU_EW_CFG.EW_BYPASS") & view.off("DPU_EW_CFG.EW_LUT_BYPASS")
        seconds = task_cycles(view)[kept] / self._chip.stock_clock_hz + _TASK_SECONDS
        for part in np.split(kept, _cuts(seconds.tolist())):
            job = [tasks[index]._replace(commands=whole[index].commands) for index in part]
            first = job[0].commands if part[0] == kept[0] else without_reuse(job[0].commands, self._chip)
            if looks_up[part].any() and not loads_table(first, view.schema):
                first = tables[part[0]] + first
            yield [job[0]._replace(commands=first), *job[1:]]

    @staticmethod
    def _to_submit(tasks: Sequence[FetchedTask], view: TraceView) -> Mask:
        """All but the barriers: on several cores, each share of the work ends with a task that pools one pixel."""
        waited_for = view.runs("DPU")
        pixels = view["PPU_DATA_CUBE_IN_WIDTH.CUBE_IN_WIDTH"] * view["PPU_DATA_CUBE_IN_HEIGHT.CUBE_IN_HEIGHT"]
        last_on_core = {task.core: index for index, task in enumerate(tasks)}.values()
        for index in np.flatnonzero(~waited_for).tolist():
            if not (waited_for.any() and pixels[index] == 1 and index in last_on_core):
                reason = "rocket waits only for the DPU, which this task does not start"
                raise PoolingUnsupportedError(reason, tasks[index].descriptor.number)
        return waited_for


def _cuts(seconds: Sequence[float]) -> list[int]:
    """The tasks that begin a new job."""
    cuts, total = [], 0.0
    for index, more in enumerate(seconds):
        if total and total + more > _JOB_SECONDS:
            cuts.append(index)
            total = 0.0
        total += more
    return cuts
