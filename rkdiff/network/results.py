"""What `layers` finds, as plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.verdicts import Judgement, Verdict


@dataclass(frozen=True)
class Fault:
    """How foreign code or a device failed."""

    cause: str
    """Such as `SIGSEGV`, `timeout`, `exit 1` or `error`."""
    stage: str
    """`load`, `prepare`, `invoke` or `release`."""
    message: str = ""
    log: tuple[str, ...] = ()
    backtrace: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.cause} in {self.stage}" + (f": {self.message}" if self.message else "")


@dataclass(frozen=True)
class Clue:
    """Something that may explain a defect."""

    source: Literal["model", "compiler", "lint", "device", "log"]
    field: str
    tasks: tuple[int, ...]
    message: str


@dataclass(frozen=True)
class TaskListing:
    """The fields of one task, as stored."""

    task: int
    fields: dict[str, int]


@dataclass(frozen=True)
class Layer:
    """One tensor of the source model, and the work since the last such tensors."""

    name: str
    """The source node that does most of the work."""
    type: str
    nodes: tuple[str, ...]
    """Every source node that was fused or rewritten into this layer."""
    tensor: str
    shape: tuple[int, ...]
    dtype: str
    scale: float | None
    device: str
    """`npu`, `delegate`, `cpu`, or `stand-in` where the reference's result took the place of an op."""
    produced_by: str
    judgement: Judgement
    is_output: bool = False
    added: Deviation | None = None
    """The error of this layer alone, fed the reference's input."""
    inherited: Deviation | None = None
    """The error at this point of a whole run."""
    seconds: float | None = None
    reference_seconds: float | None = None
    ops: tuple[str, ...] = ()
    """The compiled ops."""
    tasks: tuple[int, ...] = ()
    clues: tuple[Clue, ...] = ()
    listings: tuple[TaskListing, ...] = ()
    fault: Fault | None = None
    stood_in: bool = False
    """In the whole run, the reference's result took this layer's place."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    def as_json(self) -> dict[str, Any]:
        data = asdict(self)
        data.update(data.pop("judgement"))
        return data


@dataclass(frozen=True)
class LayersReport:
    produced_by: str
    """Such as `software NPU`, a board or a delegate."""
    reference: str
    build: str
    """How the model was compiled; empty for a delegate."""
    layers: tuple[Layer, ...]
    seconds: float | None = None
    """Of the whole model."""
    reference_seconds: float | None = None
    notes: tuple[str, ...] = ()
    model: str = ""
    inputs: str = ""
    """These two say what the user gave."""

    def first(self, verdict: Verdict) -> Layer | None:
        return next((layer for layer in self.layers if layer.verdict == verdict), None)

    @property
    def failure(self) -> Layer | None:
        """The first defect, or else an output that its scale has ruined."""
        ruined = (layer for layer in self.layers if layer.is_output and layer.verdict == "poor scale")
        return self.first("defect") or next(ruined, None)

    def as_json(self) -> dict[str, Any]:
        defect, poor = self.first("defect"), self.first("poor scale")
        return {
            **vars(self),
            "first_defect": defect and defect.name,
            "first_poor_scale": poor and poor.name,
            "layers": [layer.as_json() for layer in self.layers],
        }
