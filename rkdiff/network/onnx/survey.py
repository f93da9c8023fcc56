"""Two runs of a compiled model: one fed the reference's tensors at every layer, and one left to itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import SOFTWARE, Device
from rkdiff.execute.session import Session
from rkdiff.network.onnx.clues import ClueFinder
from rkdiff.network.onnx.execution import Execution, Obstacle
from rkdiff.network.onnx.judge import Evidence, judge, scale_of
from rkdiff.network.onnx.matching import Match, Stretch, likeliest, stretch_to
from rkdiff.network.onnx.model import Rewrite
from rkdiff.network.onnx.reference import OnnxReference, fp16_constants, int8_constants
from rkdiff.network.onnx.unused import clipped_in_advance, pruned_channels
from rkdiff.network.results import Clue, Layer
from rkdiff.numerics.deviation import measure
from rkdiff.numerics.slices import Slice, concatenated
from rkdiff.numerics.verdicts import Judgement
from rkdiff.trace import Trace
from rkdiff.workload.inputs import Array, Arrays

# A fused layer is named after the first of these that it has, and otherwise after its last node.
_LEADING = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "Softmax", "MaxPool", "AveragePool", "Resize")


class Survey:
    """`layers` is keyed by compiled tensor. It has steps that only change a layout or a type, with no `nodes`."""

    def __init__(
        self,
        trace: Trace,
        reference: OnnxReference,
        device: Device,
        options: Mapping[str, list[Match]],
        tolerance: float,
        guarded: bool,
    ) -> None:
        self._trace, self._reference, self._device, self._tolerance = trace, reference, device, tolerance
        self._graph = reference.model.graph
        self._options = options
        self._matches = {name: ways[0] for name, ways in options.items()}
        self._makers = {name: index for index, op in enumerate(trace.ops) for name in op.outputs}
        self._clues = ClueFinder(trace, with_warnings=device.name != SOFTWARE)
        self._withheld = self._clues.ops_with_errors() if guarded else set()
        self._unused: dict[str, Array] = {}
        self.stretches: dict[str, Stretch] = {}
        self.layers: dict[str, Layer] = {}
        self.seconds: float | None = None

    def feed_the_reference(self, advance: Callable[[], None]) -> None:
        with Session(self._trace, self._device) as session:
            execution = Execution(self._trace, session, self._matches, self._withheld)
            stored = {name: self._store(session, name, values) for name, values in self._inputs()}
            for name, outcome in execution.stops():
                stretch = self.stretches[name] = stretch_to(self._trace, self._makers, self._matches, name)
                arriving = {self._matches[read].source: stored[read] for read in stretch.inputs}
                if not isinstance(outcome, Obstacle):
                    self._matches[name] = likeliest(self._options[name], outcome, self._reference.values)
                self.layers[name] = self._layer(name, outcome, arriving, execution)
                stored[name] = self._store(session, name, self._expected(name))
                advance()

    def leave_to_itself(self, advance: Callable[[], None]) -> None:
        with Session(self._trace, self._device) as session:
            execution = Execution(self._trace, session, self._matches, self._withheld)
            running = {name: self._store(session, name, values) for name, values in self._inputs()}
            complete = True
            for name, outcome in execution.stops():
                if isinstance(outcome, Obstacle):
                    arriving = {self._matches[read].source: running[read] for read in self.stretches[name].inputs}
                    running[name], complete = self._store(session, name, self._computed(name, arriving)[0]), False
                else:
                    running[name] = self._matches[name].to_source(outcome)
                expected = np.where(self._unused.get(name, False), running[name], self._expected(name))
                inherited = measure(running[name], expected, self.layers[name].scale)
                self.layers[name] = replace(self.layers[name], inherited=inherited)
                advance()
            self.seconds = sum(execution.seconds.values()) if complete else None

    def _inputs(self) -> Iterator[tuple[str, Array]]:
        for tensor in self._trace.tensors_of("input"):
            if tensor.name not in self._matches:
                raise RkdiffError(f"the compiled model's input {tensor.name!r} is not one of the source model's")
            yield tensor.name, self._expected(tensor.name)

    def _expected(self, name: str) -> Array:
        return self._reference.values[self._matches[name].source]

    def _store(self, session: Session, name: str, values: Array) -> Array:
        """Gives the values as the NPU now holds them."""
        session.write(name, self._matches[name].to_compiled(values))
        return self._matches[name].to_source(session.read(name))

    def _computed(self, name: str, arriving: Arrays, rewrite: Rewrite | None = None) -> tuple[Array, float]:
        source = self._matches[name].source
        if source in arriving or source not in self._graph.producers:
            return arriving.get(source, self._expected(name)), 0.0
        results, seconds = self._reference.compute([source], arriving, rewrite)
        return results[source], seconds

    def _layer(self, name: str, outcome: Array | Obstacle, arriving: Arrays, execution: Execution) -> Layer:
        match, stretch, graph = self._matches[name], self.stretches[name], self._graph
        part = () if match.source in arriving else graph.between(arriving, [match.source])
        nodes = [graph.nodes[index] for index in part]
        ops = [self._trace.ops[index] for index in stretch.ops]
        leader = next((node for node in nodes if node.type in _LEADING), nodes[-1] if nodes else None)
        on_npu = any(op.device == "npu" for op in ops)
        layer = Layer(
            name=leader.name if leader else self._neighbour(match.source),
            type=leader.type if leader else ops[-1].type,
            nodes=tuple(node.name for node in nodes),
            tensor=match.source,
            shape=match.shape,
            dtype=match.tensor.dtype,
            scale=scale_of(match.tensor),
            device="npu" if on_npu else "cpu",
            produced_by=self._device.name if on_npu else "host CPU",
            judgement=Judgement("unchecked", ""),
            is_output=match.source in graph.outputs,
            ops=tuple(op.name for op in ops),
            tasks=self._clues.tasks_of(stretch.ops),
        )
        if isinstance(outcome, Obstacle):
            layer = self._obstructed(replace(layer, stood_in=True), outcome)
        else:
            layer = replace(layer, seconds=sum(execution.seconds[index] for index in stretch.ops))
            layer = self._judged(layer, name, outcome, arriving, execution.coarseness_of(stretch.hidden))
        return self._explained(layer, stretch, part) if layer.verdict == "defect" else layer

    def _neighbour(self, source: str) -> str:
        """The node that a mere change of layout is put down to."""
        nodes = self._graph.nodes
        return next((node.name for node in nodes if source in (*node.outputs, *node.inputs)), source)

    def _obstructed(self, layer: Layer, obstacle: Obstacle) -> Layer:
        op, fault = self._trace.ops[obstacle.op].name, obstacle.fault
        if obstacle.withheld:
            reason = f"{op} was not submitted: {obstacle.reason}; --force runs it anyway"
            return replace(layer, device="stand-in", produced_by="lint", judgement=Judgement("defect", reason))
        if fault is None:
            reason = f"{op} cannot be executed ({obstacle.reason}); the reference's result stands in"
            return replace(
                layer, device="stand-in", produced_by="onnxruntime", judgement=Judgement("unchecked", reason)
            )
        clue = Clue("device", fault.field, () if fault.task is None else (fault.task,), fault.reason)
        reason = f"{op} did not finish; the reference's result stands in for the layers after it"
        return replace(layer, judgement=Judgement("defect", reason), clues=(clue,))

    def _judged(self, layer: Layer, name: str, values: Array, arriving: Arrays, coarseness: float) -> Layer:
        match = self._matches[name]
        touched = (self._matches[each].tensor for each in (name, *self.stretches[name].inputs))
        rewrite = int8_constants if coarseness or any(map(scale_of, touched)) else fp16_constants
        from_inputs, seconds = self._computed(name, arriving)
        evidence = Evidence(
            match.tensor,
            match.to_source(values),
            self._expected(name).astype(np.float32),
            from_inputs.astype(np.float32),
            self._computed(name, arriving, rewrite)[0].astype(np.float32),
            coarseness,
            self._parts(match.source),
        )
        judgement, added = judge(evidence, self._tolerance)
        find_unused = {"defect": pruned_channels, "poor scale": clipped_in_advance}.get(judgement.verdict)
        if find_unused and (unused := find_unused(self._reference, match.source, evidence.actual)) is not None:
            self._unused[name] = unused
            judgement, added = judge(evidence.ignoring(unused), self._tolerance)
            aside = f"; {unused.mean():.0%} of the values are not kept, and no output depends on them"
            judgement = replace(judgement, reason=judgement.reason + aside)
        return replace(layer, judgement=judgement, added=added, reference_seconds=seconds)

    def _parts(self, source: str) -> tuple[Slice, ...]:
        index, values = self._graph.producers.get(source), self._reference.values
        node = None if index is None else self._reference.model.node_proto(index)
        if node is None or node.op_type != "Concat" or not all(name in values for name in node.input):
            return ()
        axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
        return concatenated(axis, [(name, values[name].shape) for name in node.input])

    def _explained(self, layer: Layer, stretch: Stretch, part: Sequence[int]) -> Layer:
        nodes = [self._reference.model.node_proto(index) for index in part]
        clues = (*layer.clues, *self._clues.clues(stretch.ops, nodes))
        return replace(layer, clues=clues, listings=self._clues.listings(layer.tasks, clues))
