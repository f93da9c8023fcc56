"""Runs a compiled model twice: fed the reference's tensors at every layer, and then as it runs when deployed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Device
from rkdiff.execute.session import Session
from rkdiff.network.onnx.clues import ClueFinder
from rkdiff.network.onnx.execution import Execution, Obstacle
from rkdiff.network.onnx.known_faults import known_causes
from rkdiff.network.onnx.layer_judge import LayerJudge, LayerRun
from rkdiff.network.onnx.matching import Stretch, TensorMatch, by_name, by_value, nearby_tensors, stretch_to
from rkdiff.network.onnx.reference import OnnxReference
from rkdiff.network.results import Clue, Layer
from rkdiff.numerics.deviation import measure
from rkdiff.numerics.tolerance import rms
from rkdiff.numerics.verdicts import Judgement
from rkdiff.trace import Trace
from rkdiff.workload.input_spec import Array, Arrays

# A fused layer is named after the first of these that it has, and otherwise after its last node.
_LEADING = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "Softmax", "MaxPool", "AveragePool", "Resize")
_MOST_COARSENESS = 0.08
"""A bound, because a defect that empties a tensor between two ops must not excuse itself."""


def matched_ends(trace: Trace, role: str, reference: OnnxReference) -> dict[str, TensorMatch]:
    """The inputs or outputs of a compiled model. Every input has to be a tensor of the source."""
    matches = {}
    for tensor in trace.tensors_of(role):
        if ways := by_name(tensor, reference.model.graph, reference.values):
            matches[tensor.name] = ways[0]
        elif role == "input" and 0 not in tensor.shape:
            sides = "x".join(map(str, tensor.shape))
            raise RkdiffError(
                f"the build has an input {tensor.name!r} of {sides}, and the source model has none like it"
            )
    return matches


@dataclass
class Survey:
    """Everything is keyed by compiled tensor. `layers` includes steps that only change a layout, with no `nodes`."""

    trace: Trace
    device: Device
    judge: LayerJudge
    clues: ClueFinder
    withheld: Collection[int] = ()
    one_core: Trace | None = None
    """Where `trace` is a schedule for several cores: the schedule for one, to compare it with."""
    rejected: Collection[str] = ()
    """Tensors that are to be matched with nothing, so that their ops are judged with the next layer's."""
    trusted: Collection[str] = ()
    """Tensors whose guessed match stands even though their values are wrong."""

    matches: dict[str, TensorMatch] = field(default_factory=dict)
    stretches: dict[str, Stretch] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)
    own_results: Arrays = field(default_factory=dict)
    """For quantised layers and those with a finding: the reference's tensor with only that layer's error."""
    doubted: set[str] = field(default_factory=set)
    """Tensors whose best guess was dropped because their values are wrong for it."""
    seconds: float | None = None
    _stored: Arrays = field(default_factory=dict)
    _unused: Arrays = field(default_factory=dict)
    _coarseness: dict[str, float] = field(default_factory=dict)
    _saturated: set[str] = field(default_factory=set)
    _closing: ExitStack = field(default_factory=ExitStack)

    @property
    def reference(self) -> OnnxReference:
        return self.judge.reference

    def judge_each_layer(self, advance: Callable[[], None]) -> None:
        """After each layer its tensor is replaced by the reference's, so that no layer inherits an error."""
        with self._closing:
            schedules = [self.trace, *([self.one_core] if self.one_core else [])]
            executions = [self._execution(schedule) for schedule in schedules]
            for name, given in matched_ends(self.trace, "input", self.reference).items():
                self._supply_reference(name, given, executions)
            for (name, obstacle), *others in zip(*(each.tensors() for each in executions), strict=True):
                stored = None if obstacle else executions[0].session.read_raw(name)
                if match := self._add_layer(name, obstacle or stored, executions[0]):
                    if others and stored is not None and not others[0][1]:
                        alone = match.decoded(executions[1].session.read_raw(name))
                        difference = measure(match.decoded(stored), alone, match.scale)
                        self.layers[name] = replace(self.layers[name], against_one_core=difference)
                    self._supply_reference(name, match, executions)
                elif stored is not None:
                    self._note_coarseness(name, executions[0].session)
                advance()

    def run_as_deployed(self, advance: Callable[[], None]) -> None:
        """Gives each layer its inherited error. The reference stands in only for ops that do not run."""
        with self._closing:
            execution, complete = self._execution(self.trace), True
            running = {name: self._stored[name] for name in self.matches if name not in self.layers}
            for name, stored in running.items():
                execution.supply(name, stored)
            for name, obstacle in execution.tensors():
                advance()
                if name not in self.layers:
                    continue
                match = self.matches[name]
                if obstacle:
                    arriving = self._arriving(self.stretches[name], running)
                    running[name], complete = match.encoded(self.judge.computed(match.source, arriving)), False
                    execution.supply(name, running[name])
                else:
                    running[name] = execution.session.read_raw(name)
                actual, expected = match.decoded(running[name]), self.reference.values[match.source]
                if name in self._unused:
                    expected = np.where(self._unused[name], actual, expected)
                added = self.layers[name].added
                step = added.step if added and added.unit == "steps" else match.scale
                self.layers[name] = replace(self.layers[name], inherited=measure(actual, expected, step))
            self.seconds = sum(execution.seconds.values()) if complete else None

    def _execution(self, trace: Trace) -> Execution:
        return Execution(self._closing.enter_context(Session(trace, self.device)), self.withheld)

    def _supply_reference(self, name: str, match: TensorMatch, executions: Sequence[Execution]) -> None:
        self.matches[name], self._stored[name] = match, match.encoded(self.reference.values[match.source])
        self.reference.boundaries.add(match.source)
        for execution in executions:
            execution.supply(name, self._stored[name])

    def _arriving(self, stretch: Stretch, stored: Mapping[str, Array]) -> Arrays:
        return {self.matches[read].source: self.matches[read].decoded(stored[read]) for read in stretch.inputs}

    def _note_coarseness(self, name: str, session: Session) -> None:
        tensor = session.tensor(name)
        if tensor.dtype == "int8" and tensor.scales:
            self._coarseness[name] = 1 / max(rms(session.read(name)) / tensor.scales[0], 1)
            stored, limits = session.read_raw(name), np.iinfo(np.int8)
            # Calibration itself puts the least and the largest value at the limits.
            if np.count_nonzero((stored == limits.min) | (stored == limits.max)) > 2:
                self._saturated.add(name)

    def _add_layer(self, name: str, outcome: Array | Obstacle | None, execution: Execution) -> TensorMatch | None:
        """Makes a layer that ends at this tensor, if the source model has the tensor too."""
        assert outcome is not None
        stretch = stretch_to(self.trace, self._makers, self.matches, name)
        match = None if name in self.rejected else self._match(name, outcome, stretch, execution.session)
        if match is None:
            return None
        sources = {self.matches[read].source: self.matches[read] for read in stretch.inputs}
        part = () if match.source in sources else self.reference.part(sources, [match.source])
        layer = self._described(match, stretch, part)
        if isinstance(outcome, Obstacle):
            self.layers[name] = self._obstructed(replace(layer, stood_in=True), outcome, stretch, part)
        else:
            coarseness = math.hypot(*(self._coarseness.get(each, 0) for each in stretch.hidden))
            run = LayerRun(
                match, [self.trace.ops[index] for index in stretch.ops], part, sources,
                self._arriving(stretch, self._stored), match.decoded(outcome), min(coarseness, _MOST_COARSENESS),
                partial(self._run_again, name, match, stretch), not self._saturated.isdisjoint(stretch.hidden),
            )  # fmt: skip
            layer = replace(layer, seconds=sum(execution.seconds.get(index, 0) for index in stretch.ops))
            if not self._judge(name, layer, stretch, run):
                self.doubted.add(name)
                return None
        self.stretches[name] = stretch
        return match

    def _match(self, name: str, outcome: Array | Obstacle, stretch: Stretch, session: Session) -> TensorMatch | None:
        tensor, graph, values = session.tensor(name), self.reference.model.graph, self.reference.values
        named = by_name(tensor, graph, values)
        if tensor.role == "output" or (named and not named[0].guessed):
            return next(iter(named), None)
        inputs = [self.matches[read] for read in stretch.inputs]
        if isinstance(outcome, Obstacle):
            # There are no values to go by. Most ops keep the order of their input's axes.
            return min(named, key=lambda way: all(way.order != each.order for each in inputs), default=None)
        return by_value(tensor, outcome, named, nearby_tensors(graph, [each.source for each in inputs]), values)

    def _judge(self, name: str, layer: Layer, stretch: Stretch, run: LayerRun) -> bool:
        """False if the values are wrong for a match that was only a guess."""
        clipped = {each.tensor for each in self.layers.values() if each.verdict == "clipped"}
        judgement, added, own, unused = self.judge.verdict(run, clipped)
        layer = replace(layer, judgement=judgement, added=added, reference_seconds=self.judge.last_seconds)
        if layer.verdict == "defect":
            inside = self.judge.clipping_inside(run)
            if not inside and run.match.guessed and name not in self.trusted:
                return False
            causes = known_causes(self.trace, run.ops, run.part, self.reference, run)
            explained = self.clues.explained(layer, stretch.ops, run.part, causes)
            layer = replace(layer, judgement=inside) if inside and not explained.clues else explained
        self.layers[name] = layer
        if unused is not None:
            self._unused[name] = unused
        if layer.scale or layer.verdict not in ("exact", "rounding"):
            self.own_results[name] = own
        return True

    def _run_again(
        self, name: str, match: TensorMatch, stretch: Stretch, inputs: Arrays
    ) -> tuple[Arrays, Array] | None:
        stored = {read: self.matches[read].encoded(inputs[self.matches[read].source]) for read in stretch.inputs}
        execution = Execution(self._spare_session, self.withheld)
        for index in stretch.ops:
            # Tensors share memory, so each input is written only just before the op that reads it.
            for read in stored.keys() & self.trace.ops[index].inputs:
                execution.supply(read, stored[read])
            if any(obstacle for _, obstacle in execution.tensors([index])):
                return None
        return self._arriving(stretch, stored), match.decoded(execution.session.read_raw(name))

    @cached_property
    def _spare_session(self) -> Session:
        return self._closing.enter_context(Session(self.trace, self.device))

    @cached_property
    def _makers(self) -> dict[str, int]:
        return {name: index for index, op in enumerate(self.trace.ops) for name in op.outputs}

    def _described(self, match: TensorMatch, stretch: Stretch, part: Sequence[int]) -> Layer:
        graph = self.reference.model.graph
        nodes = [graph.nodes[index] for index in part]
        ops = [self.trace.ops[index] for index in stretch.ops]
        leader = next((node for node in nodes if node.type in _LEADING), nodes[-1] if nodes else None)
        # A mere change of layout is put down to a node beside it.
        neighbours = (node.name for node in graph.nodes if match.source in (*node.outputs, *node.inputs))
        on_npu = any(op.device == "npu" for op in ops)
        return Layer(
            name=leader.name if leader else next(neighbours, match.source),
            type=leader.type if leader else ops[-1].type,
            nodes=tuple(node.name for node in nodes),
            tensor=match.source,
            shape=match.shape,
            dtype=match.tensor.dtype,
            scale=match.scale,
            device="npu" if on_npu else "cpu",
            produced_by=self.device.name if on_npu else "host CPU",
            judgement=Judgement("unchecked", ""),
            is_output=match.tensor.role == "output",
            ops=tuple(op.name for op in ops),
            tasks=self.clues.tasks_of(stretch.ops),
        )

    def _obstructed(self, layer: Layer, obstacle: Obstacle, stretch: Stretch, part: Sequence[int]) -> Layer:
        op, fault = self.trace.ops[obstacle.op], obstacle.fault
        causes = known_causes(self.trace, [self.trace.ops[index] for index in stretch.ops], part, self.reference)
        if obstacle.withheld:
            reason = f"{op.name} was not submitted: {obstacle.reason}; --force runs it anyway"
            layer = replace(layer, device="stand-in", produced_by="lint")
        elif fault:
            reason = f"{op.name} did not finish; the reference's result stands in for the layers after it"
            tasks = () if fault.task is None else (fault.task,)
            layer = replace(layer, clues=(Clue("device", fault.field, tasks, fault.reason),))
        elif causes and op.device == "cpu":
            reason = f"{op.name} cannot be computed from what the file holds; the reference's result stands in"
        else:
            reason = f"{op.name} cannot be executed ({obstacle.reason}); the reference's result stands in"
            return replace(
                layer, device="stand-in", produced_by="onnxruntime", judgement=Judgement("unchecked", reason)
            )
        return self.clues.explained(replace(layer, judgement=Judgement("defect", reason)), stretch.ops, part, causes)
