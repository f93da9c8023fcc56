"""Which module decodes a chip's commands, and what such a module provides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.state import State
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Task, Trace


class Command(NamedTuple):
    """One line of a listing."""

    raw: str
    """In hex."""
    register: Register | None
    """None for a command that writes no register; `remark` then says what it is."""
    value: int
    buffer: str | None = None
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Regions:
    """The part of an output that each task writes."""

    outputs: tuple[str, ...]
    """For each task, the buffer that it writes; empty where that is not known."""
    boxes: NDArray[np.int64]
    """For each task: batch, first channel, channels, first row, rows, first column, columns."""
    kinds: tuple[str, ...] = ()
    """Each task's kind of operation, on chips whose streams give only sizes. Boxes then start at 0, and tasks are
    paired in order."""


class Family(Protocol):
    """What a family's module provides."""

    def raw_commands(self, task: Task) -> list[str]:
        """The task's commands in hex, one a string."""

    def commands(self, trace: Trace, schema: Schema) -> Iterator[list[Command]]:
        """For each task, its commands in order."""

    def register_state(self, trace: Trace, schema: Schema) -> State: ...

    def regions(self, trace: Trace, state: State) -> Regions: ...


def family_of(chip: str) -> Family:
    return cast(Family, import_module(f"rkdiff.decode.{chip_named(chip).family}"))


def register_state(trace: Trace, schema: Schema | None = None) -> State:
    return family_of(trace.origin.chip).register_state(trace, schema or schema_of(trace.origin.chip))
