"""The vendor's build of an ONNX model, run from its registers, against onnxruntime."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target, compile_model
from rkdiff.decode.overflows import find_overflows
from rkdiff.execute.device import Device
from rkdiff.network.comparison import Progress, unwatched
from rkdiff.network.onnx.matching import candidates
from rkdiff.network.onnx.model import OnnxModel, parse_onnx
from rkdiff.network.onnx.reference import OnnxReference, all_tensors
from rkdiff.network.onnx.survey import Survey
from rkdiff.network.results import Layer, LayersReport
from rkdiff.numerics.verdicts import DEFAULT_TOLERANCE, Judgement
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted
from rkdiff.workload.inputs import Arrays

_FAR_WORSE = 3


@dataclass(frozen=True)
class VendorComparison:
    """The build is int8 when there are calibration samples, and otherwise fp16."""

    model: OnnxModel
    inputs: Arrays
    device: Device
    calibration: Sequence[Arrays] = ()
    target: Target = DEFAULT_TARGET
    tolerance: float = DEFAULT_TOLERANCE
    guarded: bool = False
    """Ops in which lint finds errors are not submitted: a bad job can hang a board."""
    stream: Trace | None = None
    """Runs in place of a fresh build: an edited one, say."""

    @cached_property
    def reference(self) -> OnnxReference:
        return OnnxReference(self.model, self.inputs)

    @property
    def values(self) -> Arrays:
        return self.reference.values

    @cached_property
    def trace(self) -> Trace:
        """The one-core schedule."""
        if self.stream:
            return self.stream.schedule()
        graph = self.model.graph
        # The compiler drops an input that no output depends on, and then wants no sample for it.
        used = graph.inputs_of(graph.between((), graph.outputs))
        samples = [[sample[spec.name] for spec in graph.inputs if spec.name in used] for sample in self.calibration]
        return compile_model(self.model.proto.SerializeToString(), samples, self.target).schedule()

    def restricted(self, part: Collection[int]) -> VendorComparison:
        names = self.model.graph.inputs_of(part)
        inner = all_tensors(self.model, self.calibration, names) if self.calibration else []
        return replace(
            self,
            model=parse_onnx(self.model.cut(part, self.values)),
            stream=None,
            inputs={name: self.values[name] for name in names},
            calibration=[{**sample, **tensors} for sample, tensors in zip(self.calibration, inner, strict=True)],
        )

    def layers(self, progress: Progress = unwatched) -> LayersReport:
        survey = self._survey(self.reference, progress)
        self._excuse_clipping_inside(survey)
        # A change of layout or type that did its job is not worth a row.
        layers = [each for each in survey.layers.values() if each.nodes or _unconfirmed(each)]
        outputs = [name for name in self.model.graph.outputs if name in self.model.graph.producers]
        unseen = [name for name in outputs if all(layer.tensor != name for layer in layers)]
        samples = len(self.calibration)
        precision = "int8 as quantised in the model" if any(layer.scale for layer in layers) else "fp16"
        if samples:
            precision = f"int8 from {counted(samples, 'calibration sample')}"
        return LayersReport(
            produced_by=self.device.name,
            reference="onnxruntime",
            build=f"toolkit {self.target.version}, {precision}",
            layers=tuple(layers),
            seconds=survey.seconds,
            reference_seconds=self.reference.compute(outputs, self.inputs)[1],
            notes=(
                *(f"The output {name} was not checked: the build has no tensor like it." for name in unseen),
                *self._unclaimed_overflows(layers),
            ),
        )

    def _survey(self, reference: OnnxReference, progress: Progress = unwatched) -> Survey:
        options = candidates(self.trace, self.model.graph, reference.values)
        while True:
            done, total = count(1), 2 * (len(options) - len(self.model.graph.inputs))

            def advance(done: count[int] = done, total: int = total) -> None:
                progress(next(done), total)

            survey = Survey(self.trace, reference, self.device, options, self.tolerance, self.guarded)
            survey.feed_the_reference(advance)
            # Without a match, a tensor's ops are judged together with the next layer's, so no defect is lost.
            doubtful = {
                name for name, layer in survey.layers.items() if options[name][0].guessed and _unconfirmed(layer)
            }
            if not doubtful:
                survey.leave_to_itself(advance)
                doubtful = _namesakes(survey)
            if not doubtful:
                return survey
            options = {name: ways for name, ways in options.items() if name not in doubtful}

    def _excuse_clipping_inside(self, survey: Survey) -> None:
        """A fused layer has scales inside it. Clipping there looks like a defect, except on a calibration sample."""
        suspects = {
            name: layer
            for name, layer in survey.layers.items()
            if layer.verdict == "defect" and layer.added and not layer.clues
        }
        if not suspects or not self.calibration:
            return
        inner = {node.name: node.outputs for node in self.model.graph.nodes}
        names = {name: [each for node in layer.nodes for each in inner[node]] for name, layer in suspects.items()}
        seen = all_tensors(self.model, self.calibration, [each for tensors in names.values() for each in tensors])
        excesses = {name: _excess(tensors, self.values, seen) for name, tensors in names.items()}
        if any(excesses.values()):
            in_range = self._survey(OnnxReference(self.model, self.calibration[0])).layers
            for name, excess in excesses.items():
                if excess and name in in_range and in_range[name].verdict != "defect":
                    reason = f"right on a calibration sample but not on this input, where {excess}"
                    survey.layers[name] = replace(
                        suspects[name], judgement=Judgement("poor scale", reason), listings=()
                    )

    def _unclaimed_overflows(self, layers: Sequence[Layer]) -> tuple[str, ...]:
        claimed = {clue.field for layer in layers for clue in layer.clues}
        return tuple(
            f"The compiler reported an overflow that no defect on this input accounts for: {overflow.message}."
            for overflow in find_overflows(self.trace.log)
            if overflow.name not in claimed
        )


def _excess(names: Sequence[str], values: Arrays, calibrated: Sequence[Arrays]) -> str:
    """Names the first tensor that leaves the range that calibration saw."""
    for name in names:
        if name in values and values[name].dtype.kind == "f" and values[name].size:
            low, high = min(each[name].min() for each in calibrated), max(each[name].max() for each in calibrated)
            if values[name].min() < low or values[name].max() > high:
                reach = f"[{values[name].min():.4g}, {values[name].max():.4g}]"
                return f"{name} spans {reach} against a calibrated [{low:.4g}, {high:.4g}]"
    return ""


def _unconfirmed(layer: Layer) -> bool:
    return layer.verdict not in ("exact", "rounding")


def _namesakes(survey: Survey) -> set[str]:
    """Compiled tensors that have a source tensor's name but hold something else, such as a multiple of it.

    Such a tensor looks wrong, yet the next layer is far worse off with the reference's values than with its own.
    """
    wrong = {name for name, layer in survey.layers.items() if layer.verdict == "defect" and layer.added}
    found = set()
    for name in wrong:
        added, inherited = survey.layers[name].added, survey.layers[name].inherited
        if added and inherited and added.relative > _FAR_WORSE * inherited.relative:
            found.update(wrong.intersection(survey.stretches[name].inputs))
    return found
