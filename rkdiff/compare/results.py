"""What a comparison of two streams finds."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from rkdiff.hardware.schema import Field, Register

BREAKS, RISKY, NO_EFFECT, UNTESTED = "breaks the result", "risky on hardware", "no effect seen", "not tested"
RANKS = (BREAKS, RISKY, UNTESTED, NO_EFFECT)


class Variant(NamedTuple):
    """One pair of values, as stored, and the task pairs that have it. None stands for `not written`."""

    a: int | None
    b: int | None
    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Difference:
    """One field that differs, folded over all the tasks in which it does."""

    field: str
    """REGISTER.FIELD; the register alone when it holds zero on one side and is not written on the other."""
    kind: str
    """`value`, `only_a` or `only_b`."""
    variants: tuple[Variant, ...]
    register: Register | None = None
    bits: Field | None = None
    words: tuple[int | None, int | None] = (None, None)
    """The whole register on each side in the first pair."""
    buffers: tuple[str | None, str | None] = (None, None)
    from_tiling: bool = False
    """The field describes a tile, and the paired tiles differ in that respect."""
    note: str = ""
    rank: str = UNTESTED
    why: str = ""
    """The evidence for the rank."""
    lint: str = ""
    """The severity of lint's worst finding on the field, if only one side has it."""
    rule: str = ""
    """How the open generator arrives at its value."""

    @property
    def a(self) -> int | None:
        return self.variants[0].a

    @property
    def b(self) -> int | None:
        return self.variants[0].b

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return sorted(pair for variant in self.variants for pair in variant.pairs)


class Agreement(NamedTuple):
    """A register that is the same in all pairs, with its value in the first."""

    register: Register
    value: int
    buffer: str | None


class Remark(NamedTuple):
    """A difference that is not in a field."""

    kind: str
    """`tiling`, `ops`, `cores`, `jobs`, `task_order`, `word_order`, `deltas`, `repeats`, `table`,
    `words`, `tensors` or `address`."""
    message: str


class BufferComparison(NamedTuple):
    name: str
    role: str
    status: str
    """`equal`, `repacked` (the same values in another order), `different` or `unknown`. A program's may also be
    `own_data`, or `own_layout` where it has the given data and is judged by its result."""
    message: str

    @property
    def differs(self) -> bool:
        return self.status in ("repacked", "different")


class Cause(NamedTuple):
    field: str
    """REGISTER.FIELD, or the role of a buffer whose layout or content is to blame."""
    kind: str
    """`field`, `buffer`, or `lint` for a finding that no run has confirmed."""
    good: int | None
    bad: int | None
    tasks: tuple[int, ...]
    """Of the bad stream."""
    message: str


@dataclass
class Blame:
    causes: list[Cause] = dataclasses.field(default_factory=list)
    complete: bool = False
    """Without the causes, the result is right: so the other differences were seen to have no effect."""
    untried: list[str] = dataclasses.field(default_factory=list)
    """Fields that ask for a mode which the software NPU lacks."""
    same_tiling: bool = True
    first_wrong_task: int | None = None
    has_gap: bool = False
    """The wrong values lie where no task writes."""
    runs: int = 0
    refused: int = 0
    """Mixtures that lint kept from the board, and that ran on the software NPU instead."""
    side: int = 1
    """The bad one."""
