"""What every toolchain's model or log is read into."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

NPU, CPU = "npu", "cpu"


@dataclass(frozen=True)
class PlacedOp:
    """What a source does not say is None or empty."""

    name: str
    type: str
    device: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    tasks: int | None = None
    weight_bytes: int | None = None
    """Of the constants that it reads, or of its compiled program."""
    feature_bytes: int | None = None
    """Of the other tensors that it reads and writes."""
    reason: str = ""
    """Why it is on the CPU, in the compiler's words."""
    count: int = 1
    """Above 1 where the source only counts ops by type."""
    opaque: bool = False
    """A compiled part, which no longer says what ops went into it."""
    plumbing: bool = False
    """It only marks an input or output, or picks from a tuple, and is left out of counts and comparisons."""
    part_of: str = ""
    """The kind of op that a converter seems to have lowered to this one."""
    cycles: int | None = None
    """NPU clock cycles, for computing or for memory, whichever takes longer. `Placement.cycles_from` says whose."""
    bytes: int | None = None
    """The bytes that it reads from memory, from the same source. The compiler calls them RW."""
    microseconds: float | None = None
    """As measured on a board."""

    @property
    def falls_back(self) -> bool:
        return self.device == CPU and not self.plumbing


@dataclass(frozen=True)
class LayerAccuracy:
    """The cosines that Rockchip's `accuracy_analysis` gives for one layer."""

    name: str
    type: str
    entire: float
    """The simulator against the source model, with the errors of earlier layers."""
    single: float
    """The same for this layer alone, given exact inputs."""
    board_entire: float | None = None
    """The board against the source model."""
    board_single: float | None = None
    """The board against the simulator, for this layer alone."""


@dataclass(frozen=True)
class PlacedTensor:
    name: str
    role: str
    dtype: str
    shape: tuple[int, ...]
    layout: str = ""
    native_shape: tuple[int, ...] = ()
    bytes: int | None = None
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()


@dataclass(frozen=True)
class Placement:
    toolchain: str
    ops: tuple[PlacedOp, ...]
    crossings: int | None
    """How often execution changes between CPU and NPU, apart from entering and leaving the model."""
    tensors: tuple[PlacedTensor, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    memory: dict[str, int] = field(default_factory=dict)
    """Bytes, by purpose."""
    tasks: int | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """The compiler's own, apart from its reasons for fallbacks."""
    source: str = ""
    microseconds: float | None = None
    """Of one inference on a board."""
    cycles_from: str = ""
    """`compiler`, or `estimate` where rkdiff worked the ops' cycles and bytes out from the registers."""
    refused: tuple[str, ...] = ()
    """The names of the CPU ops that the chip's runtime lacks, so that it will not load the model."""
    accuracy: tuple[LayerAccuracy, ...] = ()

    def count_on(self, device: str) -> int:
        return sum(op.count for op in self.ops if op.device == device and not op.plumbing)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "npu_ops": self.count_on(NPU), "cpu_ops": self.count_on(CPU)}


def crossings_of(ops: Iterable[PlacedOp]) -> int:
    """For ops that run in the order given."""
    return sum(a != b for a, b in pairwise(op.device for op in ops if not op.plumbing))
