"""What `layers` finds, as plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.verdicts import RUINED, Judgement, Verdict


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

    source: Literal["known fault", "model", "compiler", "lint", "device", "log"]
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
    cost: float | None = None
    """The error over the signal (rms) that this layer's error alone causes in the output that suffers most."""
    against_one_core: Deviation | None = None
    """For a schedule on several cores: how its result differs from one core's, on the same input."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def is_finding(self) -> bool:
        """An op that a delegate leaves to the CPU is unchecked too, but there is nothing in it to check."""
        left_to_the_cpu = self.verdict == "unchecked" and self.device == "cpu"
        return self.fault is not None or not (self.verdict in ("exact", "rounding") or left_to_the_cpu)

    @property
    def differs_by_cores(self) -> bool:
        return bool(self.against_one_core and (self.against_one_core.max or self.against_one_core.non_finite))

    def as_json(self) -> dict[str, Any]:
        data = asdict(self)
        data.update(data.pop("judgement"))
        return data


@dataclass(frozen=True)
class OutputResult:
    """One output of a whole run against the reference's. Over several samples, each figure is the worst."""

    name: str
    cosine: float
    max_error: float
    non_finite: int
    passed: bool | None
    """Against the user's own tolerance. None without one, or where the reference stood in for an op."""
    complete: bool
    """False if the reference stood in for some op, so that these figures are too good."""
    worst_input: str
    failed_inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Advice:
    """The layers of an int8 build to keep in fp16, and what a build with those settings gave."""

    layers: tuple[str, ...]
    settings: dict[str, Any]
    file: str
    cosine_before: float
    cosine_after: float | None
    """The least of any output on any sample. None if the new build does not run to its end."""
    float_layers: int
    """The layers of the first build that the second computes in fp16. The toolkit may convert some neighbours."""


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
    """The sample on which the layers were checked."""
    samples: int = 1
    """The number of samples on which the outputs were checked."""
    rknn: str = ""
    """The user's own build, if that was checked."""
    chip: str = ""
    cores: int = 1
    outputs: tuple[OutputResult, ...] = ()
    advice: Advice | None = None

    def first(self, verdict: Verdict) -> Layer | None:
        return next((layer for layer in self.layers if layer.verdict == verdict), None)

    @property
    def findings(self) -> list[Layer]:
        """Worst first: layers that did not finish, then by cost to the outputs, then by verdict."""

        def harm(layer: Layer) -> tuple[bool, float, int]:
            return layer.verdict == "defect" and layer.cost is None, layer.cost or 0, layer.judgement.severity

        return sorted((layer for layer in self.layers if layer.is_finding), key=harm, reverse=True)

    @property
    def worst_defect(self) -> Layer | None:
        return next((layer for layer in self.findings if layer.verdict == "defect"), None)

    @property
    def unchecked(self) -> int:
        return sum(layer.verdict == "unchecked" for layer in self.layers)

    @property
    def ruinous_scale(self) -> Layer | None:
        """The worst layer whose scale has cost an output, or a part of one, its content."""
        ruined = (layer for layer in self.findings if layer.judgement.ruined)
        return next((layer for layer in ruined if layer.is_output or (layer.cost or 0) > RUINED), None)

    @property
    def failure(self) -> Layer | None:
        """That layer or the worst defect, whichever costs more."""
        candidates = self.worst_defect, self.ruinous_scale
        return next((layer for layer in self.findings if any(layer is each for each in candidates)), None)

    @property
    def exit_status(self) -> int:
        """The user's own tolerance decides where there is one. A run that left layers out never gives 0."""
        verdicts = {output.passed for output in self.outputs}
        # A tolerance for a whole output cannot see that a small part of it, such as the scores, is lost.
        part_lost = any(layer.is_output and layer.judgement.ruined and layer.judgement.where for layer in self.layers)
        if False in verdicts or part_lost or (self.failure and verdicts != {True}):
            return 1
        left_out = any(layer.verdict == "unchecked" and layer.is_finding and not layer.fault for layer in self.layers)
        return 2 if left_out or self.unchecked == len(self.layers) else 0

    def as_json(self) -> dict[str, Any]:
        poor = next((layer for layer in self.layers if layer.judgement.ruined), None)
        named = {"first_defect": self.first("defect"), "worst_defect": self.worst_defect, "first_poor_scale": poor}
        return {
            **vars(self),
            **{key: layer and layer.name for key, layer in named.items()},
            "unchecked": self.unchecked,
            "outputs": [asdict(output) for output in self.outputs],
            "advice": self.advice and asdict(self.advice),
            "layers": [layer.as_json() for layer in self.layers],
        }
