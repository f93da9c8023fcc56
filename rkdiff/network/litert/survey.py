"""Each op on the delegate: alone, and at the end of the prefix that leads up to it.

Cutting can itself upset a delegate: Teflon runs an ADD only after a convolution, and crashes on one that stands alone.
So what goes wrong in a sub-model is a defect only if the larger models around it do not clear the op.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.network.graph import SourceNode
from rkdiff.network.litert.judge import deviation, judge, perturbed, poor_scale
from rkdiff.network.litert.model import LitertModel
from rkdiff.network.litert.process import DelegateLibrary
from rkdiff.network.litert.reference import LitertReference
from rkdiff.network.results import Fault, Layer
from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.verdicts import Judgement
from rkdiff.workload.input_spec import Arrays

_ONLY_AFTER_OTHERS = "right on its own, but after the ops before it"


class PartResult(NamedTuple):
    values: Arrays
    delegated: set[str]
    seconds: float


class OpResults(NamedTuple):
    alone: PartResult | Fault
    after: PartResult | Fault
    """The prefix."""
    ideal: Arrays
    """The reference kernels on the tensors that the prefix gave the op."""


class DelegateSurvey:
    """Call `layer` for each node in order. One that makes the delegate fail is left out of later prefixes."""

    def __init__(
        self,
        model: LitertModel,
        reference: LitertReference,
        delegate: DelegateLibrary,
        values: Arrays,
        tolerance: float,
    ) -> None:
        self._model, self._reference, self._delegate, self._tolerance = model, reference, delegate, tolerance
        self._values = values
        self._running = dict(values)
        """Each tensor as the prefix that ends with it gave it."""
        self._prefix: list[int] = []
        self._numbers_are_sound = True
        self.whole = self._run(range(len(model.graph.nodes)), values, timed=True)
        reference.runtime.new_problems()

    @property
    def produced_by(self) -> str:
        virtual = self._reference.runtime.virtual
        device = " on the software NPU" if virtual and virtual.submits else ""
        return f"delegate {Path(self._delegate.library).name}{device}"

    def layer(self, index: int) -> Layer:
        node = self._model.graph.nodes[index]
        unknown = [name for name in node.inputs if name not in self._values]
        outputs = [name for name in node.outputs if name in self._values]
        if unknown or not outputs:
            missing = (unknown or node.outputs)[0]
            raise RkdiffError(f"the reference model has no tensor named {missing!r}, so the two cannot be matched")
        alone = self._run([index], self._values, timed=True)
        prefix = [*self._prefix, index]
        if len(prefix) == len(self._model.graph.nodes):
            after = self.whole
        else:
            after = self._run(prefix, self._running, timed=False) if self._prefix else alone
        arriving = {name: self._running[name] for name in node.inputs}
        ideal, seconds = self._reference.compute(outputs, arriving, timed=True)
        self._running.update(ideal if isinstance(after, Fault) else {name: after.values[name] for name in outputs})
        layers = [self._of_tensor(index, name, OpResults(alone, after, ideal)) for name in outputs]
        worst, clues = max(layers, key=lambda layer: layer.judgement.severity), self._reference.runtime.new_problems()
        if worst.verdict != "defect" or not worst.stood_in:
            self._prefix = prefix
            self._numbers_are_sound &= worst.verdict != "defect"
        return replace(worst, reference_seconds=seconds, clues=clues if worst.verdict == "defect" else ())

    def _of_tensor(self, index: int, name: str, runs: OpResults) -> Layer:
        model, node, expected = self._model, self._model.graph.nodes[index], self._values[name]
        delegated = any(isinstance(run, Fault) or name in run.delegated for run in (runs.alone, runs.after))
        judgement, added = self._judged(node, name, runs)
        if not delegated:
            judgement = Judgement("unchecked", "the delegate does not take this op")
        if judgement.verdict != "defect":
            judgement = poor_scale(model, index, self._values) or judgement
        sources = self._reference.model.graph
        return Layer(
            name=node.name,
            type=node.type,
            nodes=tuple(sources.nodes[source].name for source in sources.between(node.inputs, [name])),
            tensor=name,
            shape=expected.shape,
            dtype=expected.dtype.name,
            scale=model.scale(name),
            device="delegate" if delegated else "cpu",
            produced_by=self.produced_by if delegated else "reference kernels",
            judgement=judgement,
            is_output=name in model.graph.outputs,
            added=added,
            inherited=deviation(model, name, self._running[name], expected),
            seconds=None if isinstance(runs.alone, Fault) else runs.alone.seconds,
            fault=next((run for run in (runs.after, runs.alone) if isinstance(run, Fault)), None),
            stood_in=isinstance(runs.after, Fault),
        )

    def _judged(self, node: SourceNode, name: str, runs: OpResults) -> tuple[Judgement, Deviation | None]:
        alone, after, ideal = runs
        if isinstance(alone, Fault):
            own, added = Judgement("defect", f"the delegate failed: {alone}"), None
        else:
            own = judge(self._model, name, alone.values[name], self._values[name], self._tolerance)
            added = deviation(self._model, name, alone.values[name], self._values[name])
        if isinstance(after, Fault):
            return self._without_prefix(own, isinstance(alone, Fault), after), added
        # After an earlier defect the op's input may be so dead that any result looks right.
        if own.verdict == "defect" and not (isinstance(alone, Fault) or self._numbers_are_sound):
            return own, added
        in_place = self._judged_in_place(node, name, after, ideal)
        if own.verdict != "defect":
            fused = replace(in_place, reason=f"{_ONLY_AFTER_OTHERS} {in_place.reason}")
            return fused if in_place.verdict == "defect" else own, added
        if in_place.verdict == "defect" and not isinstance(alone, Fault):
            return own, added
        reason = f"{in_place.reason}; measured after the ops before it, because on its own {own.reason}"
        return replace(in_place, reason=reason), deviation(self._model, name, after.values[name], ideal[name])

    def _without_prefix(self, own: Judgement, fails_alone: bool, fault: Fault) -> Judgement:
        if isinstance(self.whole, Fault):
            context = "" if own.verdict == "defect" else f"{_ONLY_AFTER_OTHERS} "
            return Judgement("defect", f"{context}the delegate failed: {fault}")
        if fails_alone:
            return Judgement("unchecked", f"the whole model runs, but cut off here the delegate fails: {fault}")
        return own

    def _judged_in_place(self, node: SourceNode, name: str, after: PartResult, ideal: Arrays) -> Judgement:
        strict = judge(self._model, name, after.values[name], ideal[name], self._tolerance)
        if strict.verdict != "defect":
            return strict
        # A delegate that fuses two ops skips the rounding between them, which the second may magnify.
        arriving = perturbed(self._model, {source: self._running[source] for source in node.inputs})
        moved = self._reference.compute([name], arriving)[0][name]
        return judge(self._model, name, after.values[name], ideal[name], self._tolerance, moved)

    def _run(self, part: Sequence[int], values: Arrays, *, timed: bool) -> PartResult | Fault:
        graph, library = self._model.graph, self._delegate.library
        inputs, outputs = graph.inputs_of(part), graph.outputs_of(part)
        data = self._model.cut(part, values)
        run = self._reference.runtime.run(data, [values[name] for name in inputs], self._delegate, timed=timed)
        if isinstance(run, Fault):
            if (run.stage, run.cause) == ("load", "error"):
                cause = run.message.replace(f"Failed to load delegate from {library}", "").removeprefix(f"{library}:")
                said = "; ".join(filter(None, (cause.strip(), *run.log[-3:])))
                raise RkdiffError(f"the delegate {library} did not load: {said or 'it gave no reason'}")
            return run
        delegated = {name for name, taken in zip(outputs, run.delegated, strict=True) if taken}
        return PartResult(dict(zip(outputs, run.outputs, strict=True)), delegated, run.seconds)
