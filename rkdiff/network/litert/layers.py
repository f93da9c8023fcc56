"""A .tflite model on a delegate, against the reference kernels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rkdiff.errors import RkdiffError
from rkdiff.network.comparison import Progress, unwatched
from rkdiff.network.litert.judge import deviation
from rkdiff.network.litert.model import LitertModel
from rkdiff.network.litert.process import DelegateLibrary
from rkdiff.network.litert.reference import LitertReference
from rkdiff.network.litert.survey import DelegateSurvey
from rkdiff.network.results import Fault, Layer, LayersReport
from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.verdicts import DEFAULT_TOLERANCE
from rkdiff.workload.input_spec import Arrays


@dataclass(frozen=True)
class DelegateComparison:
    """`reference` runs `model` itself, or the model that it was converted from; tensors are matched by name."""

    model: LitertModel
    inputs: Arrays
    reference: LitertReference
    delegate: DelegateLibrary | None
    tolerance: float = DEFAULT_TOLERANCE
    trace: None = None

    @cached_property
    def values(self) -> Arrays:
        return self.reference.everything(self.inputs)

    def with_inputs(self, inputs: Arrays) -> DelegateComparison:
        return replace(self, inputs=inputs)

    def output_errors(self) -> dict[str, Deviation] | None:
        whole = self._survey().whole
        if isinstance(whole, Fault):
            return None
        names = [name for name in self.model.graph.outputs if name in self.values and name in whole.values]
        errors = {name: deviation(self.model, name, whole.values[name], self.values[name]) for name in names}
        return {name: error for name, error in errors.items() if error} if all(errors.values()) else None

    def _survey(self) -> DelegateSurvey:
        if self.delegate is None:
            raise RkdiffError("name the delegate to check with --delegate LIB")
        return DelegateSurvey(self.model, self.reference, self.delegate, self.values, self.tolerance)

    def restricted(self, part: Collection[int]) -> DelegateComparison:
        model = LitertModel(self.model.cut(part, self.values))
        smaller = replace(self, model=model)
        vars(smaller)["values"] = self.values
        return smaller

    def layers(self, progress: Progress = unwatched) -> LayersReport:
        nodes = self.model.graph.nodes
        survey = self._survey()
        layers = []
        for index in range(len(nodes)):
            progress(index, len(nodes))
            layers.append(survey.layer(index))
        inputs = {spec.name: self.values[spec.name] for spec in self.model.graph.inputs}
        outputs = [name for name in self.model.graph.outputs if name in self.values and name not in inputs]
        return LayersReport(
            produced_by=survey.produced_by,
            reference="LiteRT's reference kernels",
            build="",
            layers=tuple(layers),
            seconds=None if isinstance(survey.whole, Fault) else survey.whole.seconds,
            reference_seconds=self.reference.compute(outputs, inputs, timed=True)[1] if outputs else None,
            notes=_notes(layers),
        )


def _notes(layers: Sequence[Layer]) -> tuple[str, ...]:
    taken = [layer for layer in layers if layer.device == "delegate"]
    if not taken:
        return ("The delegate took no op, so nothing of it was checked.",)
    if len(taken) > 1 and all(layer.stood_in and layer.verdict == "defect" for layer in taken):
        return (
            "Every op that the delegate took failed. Suspect the kernel, the firmware or the delegate's version "
            "before the model: `rkdiff doctor` lists them.",
        )
    return ()
