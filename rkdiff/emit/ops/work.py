"""The protocol of every kind of work, and the ops of the compiled graph, which consist of work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.registers.settings import Step
from rkdiff.trace import Buffer, Tensor

Shares = list[list[Step]]
"""For each core, its steps."""
Stored = tuple[Buffer, Tensor]


class MapUse(NamedTuple):
    map: FeatureMap
    written: bool = False
    channels: int = 0
    """How many the tasks touch, where that is more than the map has."""


class Work(Protocol):
    """Something that the NPU does as it stands. Each kind inherits from this, for the defaults."""

    def maps(self) -> Iterable[MapUse]:
        """The feature maps that it reads and writes, its main input first."""

    def steps(self) -> Iterable[Step]:
        """Its tasks on one core."""

    def constants(self, with_data: bool) -> Iterable[Stored]:
        """The buffers that it brings with it. Without data, weights and biases have only their sizes."""
        return ()

    def shares(self, cores: int) -> Shares | None:
        """None where it stays on one core."""
        return None


@dataclass(frozen=True, eq=False)
class CompiledOp:
    """One without work runs on the host. Deltas build only on tasks of the same op."""

    name: str
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    work: Sequence[Work] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def steps(self) -> list[Step]:
        return translated([step for work in self.work for step in work.steps()])


def translated(steps: list[Step]) -> list[Step]:
    """With settings in the fields of their own chip."""
    dialect = dialect_of(steps[0].settings.chip) if steps else None
    return list(dialect.translated(steps)) if dialect else steps


def plain_constant(name: str, values: NDArray[Any]) -> Stored:
    tensor = Tensor(name, "constant", values.dtype.name, values.shape, name, layout="plain", native_shape=values.shape)
    return Buffer(name, "constant", values.nbytes, values.tobytes()), tensor
