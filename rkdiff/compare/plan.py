"""What `prepare` decides about two traces, for the later stages to carry out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rkdiff.compare.align import Alignment
from rkdiff.compare.expectation import Expectation
from rkdiff.compare.results import BufferComparison
from rkdiff.trace import Trace

if TYPE_CHECKING:
    from rkdiff.compare.programs.reference import ProgramReference


@dataclass(frozen=True, eq=False)
class SidePlan:
    """Without `executable` or `seeded`, a side is replayed if it holds data, and else only linted."""

    trace: Trace
    """As it was given. This is what is linted."""
    executable: Trace | None = None
    """With tensors and weights: its own, or the other side's."""
    expectation: Expectation = Expectation(())  # noqa: RUF009
    held_to_a: bool = False
    """There is no reference, so its outputs are compared with A's."""
    seeded: ProgramReference | None = None
    """For a program that was given the seeded operands. It runs on the data in its own memory."""
    layout_is_inferred: bool = False
    """The tensors of `executable` follow from its fields, so they cannot be a cause apart from those."""
    remark: str = ""
    """What is unusual in how it runs."""
    caveat: str = ""
    """What a result that matches the expectation leaves unchecked."""


@dataclass(frozen=True, eq=False)
class DiffPlan:
    alignment: Alignment = field(repr=False)
    buffers: tuple[BufferComparison, ...]
    sides: tuple[SidePlan, SidePlan]
    explained_sides: tuple[int, ...]
    """The sides whose values the open generator may explain, its own first."""
