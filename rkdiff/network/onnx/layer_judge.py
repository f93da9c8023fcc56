"""The verdict on one layer, after ruling out what the compiler gives up on purpose and what calibration explains."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from rkdiff.network.onnx.fused_ops import SoftmaxLayer, saturate_gates, without_zero_point
from rkdiff.network.onnx.harm import harmless_clipping, parts_of, pruned_channels
from rkdiff.network.onnx.judge import Evidence, bounds_of, judge
from rkdiff.network.onnx.matching import TensorMatch
from rkdiff.network.onnx.model import Rewrite
from rkdiff.network.onnx.reference import OnnxReference, all_tensors, fp16_constants, int8_constants, ranges_of
from rkdiff.network.onnx.tables import activation_in
from rkdiff.numerics.deviation import Deviation
from rkdiff.numerics.tolerance import FP16_LIMIT, peak
from rkdiff.numerics.verdicts import Judgement, find_clipping
from rkdiff.trace import Op
from rkdiff.workload.input_spec import Array, Arrays

_ATTENTION, _MATMUL, _NORM = "exSDPAttention", "exMatMul", "exNorm"
_SHRINKING = (0.7, 0.4)
"""Without calibration samples, a layer is tried again on its input times these."""


@dataclass(frozen=True)
class LayerRun:
    """One layer as it was run. Arrays are in the source's shape, and are keyed by the source's names."""

    match: TensorMatch
    ops: Sequence[Op]
    part: Sequence[int]
    """The source nodes that the ops compute."""
    inputs: Mapping[str, TensorMatch]
    arriving: Arrays
    """The inputs as the NPU held them."""
    actual: Array
    coarseness: float
    again: Callable[[Arrays], tuple[Arrays, Array] | None]
    """Runs the ops on other inputs. Gives those as the NPU held them and the result, or None if the ops stop."""
    saturates_inside: bool = False
    """An int8 tensor between the ops has values at its limits."""


class JudgedLayer(NamedTuple):
    judgement: Judgement
    added: Deviation
    own_result: Array
    """The reference's tensor with only the error that this layer is to blame for."""
    unused: Array | None
    """Marks the values that no output depends on, or that the source model leaves undefined."""


@dataclass
class LayerJudge:
    reference: OnnxReference
    calibration: Sequence[Arrays]
    tolerance: float
    last_seconds: float | None = None
    """The time that the reference took for the last layer that it computed."""

    def verdict(self, run: LayerRun, clipped_before: Collection[str]) -> JudgedLayer:
        """`clipped_before` are the tensors whose own layers already answer for their clipping."""
        source, self.last_seconds = run.match.source, None
        evidence = self._evidence(run, run.arriving, run.actual, self.reference.values[source])
        if run.arriving.keys() & clipped_before:
            evidence = replace(evidence, expected=evidence.from_stored_inputs())
        judgement, added = judge(evidence, self.tolerance)
        unused, aside = self._unused(run, judgement), "are not kept, and no output depends on them"
        if unused is None and np.isnan(evidence.expected.max(initial=0)):
            unused, aside = np.isnan(evidence.expected), "are NaN in the source model too, and are left out"
        if unused is not None:
            evidence = evidence.ignoring(unused)
            judgement, added = judge(evidence, self.tolerance)
            judgement = replace(judgement, reason=f"{judgement.reason}; {unused.mean():.0%} of the values {aside}")
            if unused.all() and np.isnan(self.reference.values[source]).all():
                judgement = Judgement("unchecked", "on this input the source model itself gives only NaN here")
        if judgement.verdict in ("exact", "rounding", "approximation"):
            judgement = self._clipped_input(run, added) or judgement
        reads_the_input = any(name not in self.reference.model.graph.producers for name in run.arriving)
        own = run.actual
        if run.match.scale and not reads_the_input:
            own = self.reference.values[source] + (run.actual - evidence.from_stored_inputs())
            own = np.clip(own, *bounds_of(run.match))
        return JudgedLayer(self._with_inner_overflow(run, self._with_score_step(run, judgement)), added, own, unused)

    def clipping_inside(self, run: LayerRun) -> Judgement | None:
        """A fused op has scales inside it. Clipping there looks like a defect, except on an input that is in range."""
        if not run.match.scale and not run.coarseness and not any(match.scale for match in run.inputs.values()):
            return None
        if coarse := self._norm_of_coarse_input(run):
            return coarse
        if not self.calibration:
            for factor in _SHRINKING if len(run.part) > 1 else ():
                smaller = {
                    name: each * factor if run.inputs[name].scale else each for name, each in run.arriving.items()
                }
                # A defect shrinks with the input, so the tolerance has to shrink too.
                if self._is_right_on(run, smaller, self.tolerance * factor):
                    reason = (
                        f"right on this input times {factor} but not on the input itself: a scale inside the op clips"
                    )
                    return Judgement("clipped", reason)
        elif excess := next(self._excesses(run), None):
            sample = {name: self._first_sample[name] for name in run.arriving}
            if self._is_right_on(run, sample, self.tolerance):
                return Judgement("clipped", f"right on a calibration sample but not on this input, where {excess}")
        return None

    def _norm_of_coarse_input(self, run: LayerRun) -> Judgement | None:
        """A norm magnifies a row that is left with one or two levels, far past what calibration saw in floats."""
        match = next(iter(run.inputs.values()), None)
        if not (match and match.scale and run.saturates_inside and any(op.type == _NORM for op in run.ops)):
            return None
        random = np.random.default_rng(0)
        noise = {
            name: random.uniform(*bounds_of(each), run.arriving[name].shape).astype(np.float32)
            for name, each in run.inputs.items()
            if each.scale
        }
        if not self._is_right_on(run, {**run.arriving, **noise}, self.tolerance):
            return None
        reason = (
            f"its input's step of {match.scale:.4g} leaves some rows so few levels that their normalised values "
            "pass a scale inside the layer; it is right on an input that uses all levels"
        )
        return Judgement("poor scale", reason, ruined=True)

    def computed(self, source: str, arriving: Arrays, rewrite: Rewrite | None = None) -> Array:
        if source in arriving or source not in self.reference.model.graph.producers:
            return arriving.get(source, self.reference.values[source])
        results, self.last_seconds = self.reference.compute([source], arriving, rewrite)
        return _as_floats(results[source])

    def _evidence(self, run: LayerRun, arriving: Arrays, actual: Array, expected: Array) -> Evidence:
        source = run.match.source
        quantised = run.coarseness or any(match.scale for match in (run.match, *run.inputs.values()))
        table, attention = activation_in(run.ops), self._int8_attention(run, arriving)

        converted = {name for op in run.ops if op.type == _MATMUL for name in op.inputs[1:2]}
        rounded_again = {
            name: each for name, each in run.inputs.items() if each.scale and each.tensor.name in converted
        }

        def with_errors_inside() -> Array:
            if rounded_again:
                coarser = {
                    name: without_zero_point(arriving[name], bounds_of(each)) for name, each in rounded_again.items()
                }
                return self.computed(source, {**arriving, **coarser})
            if attention:
                return attention.with_int8_inside(attention.score_step(self._calibrated))
            return self.reference.compute_altered(source, arriving, saturate_gates)

        inside = with_errors_inside if rounded_again or attention or (table and table.recurrent) else None
        return Evidence(
            run.match,
            actual,
            _as_floats(expected),
            cache(lambda: self.computed(source, arriving)),
            cache(lambda: self.computed(source, arriving, int8_constants if quantised else fp16_constants)),
            run.coarseness,
            parts_of(self.reference, source),
            table,
            inside,
        )

    def _int8_attention(self, run: LayerRun, arriving: Arrays) -> SoftmaxLayer | None:
        fused = any(op.type == _ATTENTION for op in run.ops) and any(match.scale for match in run.inputs.values())
        return SoftmaxLayer.of(self.reference, run.part, run.match.source, arriving) if fused else None

    def _with_score_step(self, run: LayerRun, judgement: Judgement) -> Judgement:
        attention = self._int8_attention(run, run.arriving) if judgement.verdict == "poor scale" else None
        if not attention:
            return judgement
        step = attention.score_step(self._calibrated)
        fact = f"inside the attention, the scores and any mask share one int8 scale, whose step is about {step:.2g}"
        return replace(judgement, reason=f"{judgement.reason}; {fact}")

    def _unused(self, run: LayerRun, judgement: Judgement) -> Array | None:
        if judgement.verdict == "defect":
            return pruned_channels(self.reference, run.match.source, run.actual)
        if judgement.verdict in ("clipped", "poor scale"):
            return harmless_clipping(self.reference, run.match.source, run.actual, bounds_of(run.match))
        return None

    def _clipped_input(self, run: LayerRun, added: Deviation) -> Judgement | None:
        """The model's own inputs have no layer, so their first readers answer for them."""
        for name, match in run.inputs.items():
            if match.scale and name not in self.reference.model.graph.producers and added.max > self.tolerance:
                bounds, values = bounds_of(match), self.reference.values[name]
                found = find_clipping(values, bounds, match.scale, f"the values of the input {name}")
                if found and harmless_clipping(self.reference, name, run.arriving[name], bounds) is None:
                    return found
        return None

    def _with_inner_overflow(self, run: LayerRun, judgement: Judgement) -> Judgement:
        """Says whether the stream survives a tensor inside the layer that passes fp16's range in the source."""
        if run.match.scale or judgement.verdict == "poor scale" or all(op.device == "cpu" for op in run.ops):
            return judgement
        graph, values = self.reference.model.graph, self.reference.values
        inner = [graph.nodes[index] for index in run.part[:-1] if graph.nodes[index].type in ("Pow", "Mul", "Exp")]
        largest, name = max(((peak(values[node.outputs[0]]), node.name) for node in inner), default=(0, ""))
        if largest <= FP16_LIMIT or any(peak(values[each]) > FP16_LIMIT for each in run.arriving):
            return judgement
        fact = f"in the source, the node {name} reaches {largest:,.6g}, past fp16's limit of {FP16_LIMIT:,g}"
        if judgement.verdict == "defect":
            return replace(judgement, reason=f"{judgement.reason}; {fact}, and the stream does not survive that")
        return replace(judgement, remark=f"{fact}, and the stream survives that")

    def _is_right_on(self, run: LayerRun, inputs: Arrays, tolerance: float) -> bool:
        result = run.again(inputs)
        if result is None:
            return False
        arriving, actual = result
        evidence = self._evidence(run, arriving, actual, self.computed(run.match.source, arriving))
        return judge(evidence, tolerance)[0].verdict != "defect"

    def _excesses(self, run: LayerRun) -> Iterator[str]:
        """The tensors of the layer that leave the range that calibration saw."""
        values = self.reference.values
        for name in (each for index in run.part for each in self.reference.model.graph.nodes[index].outputs):
            if name in self._calibrated:
                (low, high), least, most = self._calibrated[name], values[name].min(), values[name].max()
                if least < low or most > high:
                    yield f"{name} spans [{least:.4g}, {most:.4g}] against a calibrated [{low:.4g}, {high:.4g}]"

    @cached_property
    def _calibrated(self) -> dict[str, tuple[float, float]]:
        return ranges_of(self.reference.model, self.calibration)

    @cached_property
    def _first_sample(self) -> Arrays:
        return next(all_tensors(self.reference.model, self.calibration[:1]))


def _as_floats(values: Array) -> Array:
    """Integers go to float64, which holds indices exactly."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32 if values.dtype.kind in "fb" else np.float64, copy=False)
