"""The vendor's build of an ONNX model, run from its registers, against onnxruntime."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target, compile_model
from rkdiff.capture.vendor.source_model import SourceModel
from rkdiff.decode.overflows import find_overflows
from rkdiff.execute.device import SOFTWARE, Device, ExecutionError
from rkdiff.execute.session import Session
from rkdiff.network.comparison import Progress, unwatched
from rkdiff.network.onnx.clues import ClueFinder
from rkdiff.network.onnx.costs import with_costs
from rkdiff.network.onnx.layer_judge import LayerJudge
from rkdiff.network.onnx.matching import source_name
from rkdiff.network.onnx.model import OnnxModel, parse_onnx
from rkdiff.network.onnx.reference import OnnxReference, all_tensors
from rkdiff.network.onnx.survey import Survey, matched_ends
from rkdiff.network.results import Clue, Layer, LayersReport
from rkdiff.numerics.deviation import Deviation, measure
from rkdiff.numerics.verdicts import DEFAULT_TOLERANCE, Judgement
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted
from rkdiff.workload.input_spec import Arrays

_FAR_WORSE = 3
_PER_INPUT_SETTINGS = ("mean_values", "std_values", "quant_img_RGB2BGR", "dynamic_input", "inputs_yuv_fmt")
_PER_TENSOR_SETTINGS = ("op_target", "custom_quantize_layers")


@dataclass(frozen=True)
class VendorComparison:
    """Unless `stream` is given, the model is compiled: to int8 when there are calibration samples, else to fp16."""

    model: OnnxModel
    inputs: Arrays
    device: Device
    calibration: Sequence[Arrays] = ()
    target: Target = DEFAULT_TARGET
    tolerance: float = DEFAULT_TOLERANCE
    guarded: bool = False
    """Ops in which lint finds errors are not submitted: a bad job can hang a board."""
    stream: Trace | None = None
    """A build to check in place of a fresh one."""
    cores: int | None = None

    @cached_property
    def reference(self) -> OnnxReference:
        return OnnxReference(self.model, self.inputs)

    @property
    def values(self) -> Arrays:
        return self.reference.values

    @cached_property
    def build(self) -> Trace:
        """With all of its schedules."""
        if self.stream:
            return self.stream
        source = SourceModel(self.model.proto, self.model.graph.inputs)
        return compile_model(source.content, [source.for_runtime(each) for each in self.calibration], self.target)

    @cached_property
    def trace(self) -> Trace:
        """The schedule that is checked."""
        return self.build.schedule(self.cores)

    def with_inputs(self, inputs: Arrays) -> VendorComparison:
        other = replace(self, inputs=inputs)
        vars(other).update(build=self.build, _clues=self._clues)
        return other

    def restricted(self, part: Collection[int]) -> VendorComparison:
        names = self.model.graph.inputs_of(part)
        model = parse_onnx(self.model.cut(part, self.values))
        # The sub-model's inputs are already normalised, and the toolkit refuses names that a model lacks.
        config = {key: value for key, value in self.target.config.items() if key not in _PER_INPUT_SETTINGS}
        for key in config.keys() & _PER_TENSOR_SETTINGS:
            config[key] = {name: value for name, value in (config[key] or {}).items() if name in model.graph.producers}
        return replace(
            self,
            model=model,
            stream=None,
            target=replace(self.target, config=config, log_file=None),
            inputs={name: self.values[name] for name in names},
            calibration=[{name: each[name] for name in names} for each in all_tensors(self.model, self.calibration)],
        )

    def output_errors(self) -> dict[str, Deviation] | None:
        if self.guarded and self._clues.ops_with_errors():
            return None
        with Session(self.trace, self.device) as session:
            for name, match in matched_ends(self.trace, "input", self.reference).items():
                session.write_raw(name, match.encoded(self.values[match.source]))
            try:
                session.run()
            except ExecutionError:
                return None
            return {
                match.source: measure(match.decoded(session.read_raw(name)), self.values[match.source], match.scale)
                for name, match in matched_ends(self.trace, "output", self.reference).items()
            }

    def layers(self, progress: Progress = unwatched) -> LayersReport:
        survey = self.survey(progress)
        return self.report(survey, with_costs(survey))

    def report(self, survey: Survey, costed: Mapping[str, Layer]) -> LayersReport:
        layers = _rows(costed.values())
        layers += self._missing_outputs(layers)
        return LayersReport(
            produced_by=self.device.name,
            reference="onnxruntime",
            build=f"toolkit {self.trace.origin.toolkit} for the {self.trace.origin.chip.upper()}, {self._precision()}",
            layers=tuple(layers),
            seconds=survey.seconds,
            reference_seconds=self.reference.whole_seconds,
            notes=(*self.trace.notes, *self._normalisations(), *self._unclaimed_overflows(layers)),
            chip=self.trace.origin.chip,
            cores=self.cores or 1,
        )

    def survey(self, progress: Progress = unwatched) -> Survey:
        """Runs again, with other matches between tensors, for as long as a defect may be due to a wrong match."""
        judge = LayerJudge(self.reference, self.calibration, self.tolerance)
        withheld = self._clues.ops_with_errors() if self.guarded else set()
        one_core = self.build.schedule() if (self.cores or 1) > 1 else None
        rejected: set[str] = set()
        trusted: set[str] = set()
        total = 2 * sum(len(op.outputs) for op in self.trace.ops if op.type != "InputOperator")
        while True:
            done = count(1)

            def advance(done: count[int] = done) -> None:
                progress(next(done), total)

            self.reference.boundaries.clear()
            survey = Survey(self.trace, self.device, judge, self._clues, withheld, one_core, rejected, trusted)
            survey.judge_each_layer(advance)
            wrong_guesses, suspects = _wrong_guesses(survey), _suspects(survey) - trusted
            if not wrong_guesses and not suspects:
                survey.run_as_deployed(advance)
                wrong_guesses = _namesakes(survey)
                if not wrong_guesses:
                    return survey
            rejected, trusted = rejected | wrong_guesses, trusted | suspects

    @cached_property
    def _clues(self) -> ClueFinder:
        return ClueFinder(self.trace, self.model, with_warnings=self.device.name != SOFTWARE)

    def _precision(self) -> str:
        types = {tensor.name: tensor.dtype for tensor in self.trace.tensors if tensor.scales}
        computing = [op for op in self.trace.ops if op.device == "npu" and op.outputs] or self.trace.ops
        used = {types.get(name) for op in computing for name in op.outputs}
        kind = "int16" if "int16" in used else "int8" if "int8" in used else "fp16"
        if kind != "fp16" and self.target.config.get("custom_quantize_layers"):
            kind += " with some layers in fp16"
        if self.calibration and not self.stream:
            return f"{kind} from {counted(len(self.calibration), 'calibration sample')}"
        return kind if kind == "fp16" or self.stream else f"{kind} as quantised in the model"

    def _normalisations(self) -> Iterator[str]:
        """Both sides get the same normalised values, so only the user can tell whether these numbers are right."""
        for spec in self.model.graph.inputs:
            if (built := spec.normalisation).changes_values or built.bgr:
                numbers = f"mean {list(built.mean or [0])} and std {list(built.std or [1])}"
                order = ", in BGR order" if built.bgr else ""
                yield f"The build takes {spec.name} with {numbers}{order}. The model has to be trained with the same."

    def _missing_outputs(self, layers: Sequence[Layer]) -> Iterator[Layer]:
        graph, seen = self.model.graph, {layer.tensor for layer in layers if layer.is_output}
        built = {source_name(tensor.name, graph.outputs) for tensor in self.trace.tensors_of("output")}
        for name in graph.outputs:
            if name not in graph.producers or name in seen or (name in self.values and not self.values[name].size):
                continue
            node = graph.nodes[graph.producers[name]]
            layer = Layer(
                node.name, node.type, (node.name,), name, (), "", None, "stand-in", "onnxruntime",
                Judgement("unchecked", "the build has no output of this name and size"), is_output=True,
            )  # fmt: skip
            if len(built) < len(graph.outputs) and name not in built:
                cause = f"the compiler drops this output of a {node.type}"
                judgement = Judgement("defect", f"the build lacks the output {name}")
                clues = (Clue("known fault", "", (), cause),)
                layer = replace(layer, produced_by="vendor's compiler", judgement=judgement, clues=clues)
            yield layer

    def _unclaimed_overflows(self, layers: Sequence[Layer]) -> tuple[str, ...]:
        claimed = {clue.field for layer in layers for clue in layer.clues}
        return tuple(
            f"The compiler reported an overflow that no defect on this input accounts for: {overflow.message}."
            for overflow in find_overflows(self.trace.log)
            if overflow.name not in claimed and self._clues.is_in_stream(overflow)
        )


def _rows(layers: Iterable[Layer]) -> list[Layer]:
    """A change of layout or type that did its job gets no row. If it makes an output, the row before says so."""
    rows: list[Layer] = []
    for layer in layers:
        before = next((index for index, row in enumerate(rows) if row.tensor == layer.tensor), None)
        repeats = before is not None and layer.verdict == rows[before].verdict in ("poor scale", "clipped")
        if (
            layer.nodes
            or (layer.is_finding and not repeats)
            or layer.differs_by_cores
            or (layer.is_output and before is None)
        ):
            rows.append(layer)
        elif layer.is_output and before is not None:
            rows[before] = replace(rows[before], is_output=True, inherited=layer.inherited)
    return rows


def _defects(survey: Survey) -> set[str]:
    return {name for name, layer in survey.layers.items() if layer.verdict == "defect" and layer.added}


def _suspects(survey: Survey) -> set[str]:
    """The first tensor inside each defective layer that was wrong for its guess: the defect may lie in its op."""
    order = {name: index for index, op in enumerate(survey.trace.ops) for name in op.outputs}
    doubted = (survey.doubted.intersection(survey.stretches[name].hidden) for name in _defects(survey))
    return {min(names, key=order.__getitem__) for names in doubted if names}


def _wrong_guesses(survey: Survey) -> set[str]:
    """Guesses that no values confirm, and after which the next layer is wrong too. Then both are judged as one."""
    unconfirmed = {
        name
        for name, layer in survey.layers.items()
        if survey.matches[name].guessed and layer.verdict in ("defect", "unchecked")
    }
    return {read for name in _defects(survey) for read in survey.stretches[name].inputs if read in unconfirmed}


def _namesakes(survey: Survey) -> set[str]:
    """Compiled tensors that have a source tensor's name but hold something else, such as a multiple of it.

    Such a tensor looks wrong, yet the next layer is far worse off with the reference's values than with its own.
    """
    wrong, found = _defects(survey), set()
    for name in wrong:
        added, inherited = survey.layers[name].added, survey.layers[name].inherited
        if added and inherited and added.relative > _FAR_WORSE * inherited.relative:
            found.update(wrong.intersection(survey.stretches[name].inputs))
    return found
