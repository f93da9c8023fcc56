"""One side of a comparison, decoded once."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare import assembly
from rkdiff.decode.family import Regions, family_of, register_state
from rkdiff.decode.state import State
from rkdiff.decode.view import TraceView
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace

_LINK = "PC_BASE_ADDRESS.PC_SOURCE_ADDR"


class Side:
    def __init__(
        self, trace: Trace, schema: Schema | None = None, *, has_all_submits: bool = False, by_runtime: bool = False
    ) -> None:
        self.has_all_submits = has_all_submits
        """Its jobs are the program's own submits, so the host cannot have acted within one."""
        self.by_runtime = by_runtime
        """The vendor's runtime may have changed its words."""
        self.trace = trace
        self.tasks = trace.tasks
        self.family = family_of(trace.origin.chip)
        self.chip = chip_named(trace.origin.chip)
        self.is_rockchip = self.chip.family == "rockchip"
        self.is_assembled = False
        """Its regions are inferred from the order of its tasks, not read from their addresses."""
        self.own_state = register_state(trace)
        """Under the shipped schema, which knows addresses and sizes whatever the user's calls them."""
        self.state = register_state(trace, schema) if schema else self.own_state

    @cached_property
    def view(self) -> TraceView:
        return TraceView(self.trace, self.own_state)

    @property
    def host_rewrites(self) -> bool:
        """The host changes memory between its submits."""
        return any(job.writes for job in self.trace.jobs[1:])

    @cached_property
    def regions(self) -> Regions:
        return self.family.regions(self.trace, self.own_state)

    @cached_property
    def reuses_output(self) -> bool:
        """Tiles start at one place, and the host has a chance to take each away before the next overwrites it."""
        if self.regions.kinds or not assembly.overlap(self.regions.boxes):
            return False
        if len(self.trace.jobs) > 1 or len(set(self.regions.outputs)) > 1:
            return True
        return not self.has_all_submits and not self.own_state.field(_LINK)[:-1].all()

    def assemble_like(self, other: Side) -> None:
        """If its tiles all start at one place, lay them out so that they fill the other side's output."""
        ours, theirs = self.regions, other.regions
        if self.trace.tensors or not self.reuses_output or len(set(theirs.outputs)) != 1:
            return
        if (
            not assembly.overlap(theirs.boxes)
            and (boxes := assembly.assembled(ours.boxes, assembly.extent_of(theirs.boxes))) is not None
        ):
            self.regions, self.is_assembled = Regions(theirs.outputs[:1] * len(boxes), boxes), True

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """The registers that count in each task: written by it, or inherited by a block that it starts."""
        return self.state.written | (self.state.known & self.state.active)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(task.commands) for task in self.tasks], np.int64)

    @cached_property
    def ends_chain(self) -> NDArray[np.bool_]:
        """The last task of each core in each job."""
        keys = [(number, task.core) for number, job in enumerate(self.trace.jobs) for task in job.tasks]
        return np.array([key != following for key, following in zip(keys, [*keys[1:], None], strict=False)], bool)


def first_line_stride(state: State) -> list[int]:
    """What the load step sets, in the first task that convolves; empty if none does."""
    return list(state.field("CNA_DMA_CON1.LINE_STRIDE")[state.in_effect("CNA_DMA_CON1")][:1].tolist())
