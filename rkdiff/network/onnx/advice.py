"""Chooses the layers of a quantised build to keep in fp16, builds the model so, and measures the gain."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rkdiff.capture.vendor.log import skipped_tensors
from rkdiff.capture.vendor.settings import FLOAT_TENSORS, SKIP_UNKNOWN
from rkdiff.errors import RkdiffError
from rkdiff.network.comparison import ModelComparison, Progress, unwatched
from rkdiff.network.onnx.costs import with_costs
from rkdiff.network.onnx.layers import VendorComparison
from rkdiff.network.onnx.matching import source_name
from rkdiff.network.onnx.survey import Survey
from rkdiff.network.outputs import OutputLimits, every_output, with_outputs, worst_sample
from rkdiff.network.results import Advice, Layer, LayersReport
from rkdiff.numerics.tolerance import absolute_errors, rms
from rkdiff.trace import Trace
from rkdiff.util.files import write_atomically
from rkdiff.workload.input_spec import Arrays

FLOAT_SHARE = 0.2
"""The most of the quantised layers that the advice moves to fp16."""
_WORTHWHILE = 0.005
"""A choice has to remove this share of the squared error for each layer that it moves."""
_ADDS_NOTHING = 0.3
"""A layer whose own error is below this share of its tensor's rounding only passes its input's steps on."""


@dataclass(frozen=True)
class Remedy:
    """Squared error at the outputs that goes away once all of these layers are in fp16."""

    gain: float
    layers: frozenset[str]


def check_and_advise(
    comparison: ModelComparison,
    samples: Mapping[str, Arrays],
    limits: OutputLimits,
    file: Path,
    progress: Progress = unwatched,
) -> LayersReport:
    """As `check_model`, and writes the toolkit's settings for the better build to `file`."""
    assert isinstance(comparison, VendorComparison)
    if not comparison.calibration:
        raise RkdiffError("--advise quantises the model again, so it needs --calibration or --int8")
    worst = worst_sample(comparison, samples, limits, progress)
    checked = comparison.with_inputs(samples[worst.label]) if len(samples) > 1 else comparison
    survey = checked.survey(progress)
    layers = with_costs(survey, everything=True)
    report = with_outputs(checked.report(survey, layers), comparison.model.graph.outputs, worst, limits)
    quantised = [name for name, layer in layers.items() if layer.scale and layer.nodes]
    chosen = _best(_remedies(survey, layers), set(quantised), max(int(FLOAT_SHARE * len(quantised)), 1))
    if not chosen:
        raise RkdiffError("no quantised layer costs the outputs anything, so there is nothing to advise")

    config = comparison.target.config
    kept = [tensor for name in layers if name in chosen for tensor in _tensors_of(survey, name)]
    floats = {**(config.get(FLOAT_TENSORS) or {}), **dict.fromkeys(kept, "float16")}
    target = replace(comparison.target, config={**config, FLOAT_TENSORS: floats, SKIP_UNKNOWN: True}, log_file=None)
    rebuilt = replace(comparison, stream=None, target=target)
    skipped = skipped_tensors(rebuilt.build.log)
    settings = {**config, FLOAT_TENSORS: {name: kind for name, kind in floats.items() if name not in skipped}}
    write_atomically(file, json.dumps(settings, indent=2) + "\n")

    errors, _ = every_output(rebuilt, samples, limits, progress)
    cosines = [error.cosine for each in errors.values() for error in each.values()]
    in_float = _computed_in_float(rebuilt.build, survey) - _computed_in_float(comparison.build, survey)
    advice = Advice(
        layers=tuple(layers[name].name for name in quantised if name in chosen),
        settings=settings,
        file=str(file),
        cosine_before=min(output.cosine for output in report.outputs),
        cosine_after=min(cosines) if len(errors) == len(samples) else None,
        float_layers=sum(name in chosen or layers[name].tensor in in_float for name in quantised),
    )
    return replace(report, advice=advice)


def _remedies(survey: Survey, layers: Mapping[str, Layer]) -> list[Remedy]:
    """A layer in fp16 is rid of its weights' error. Its result is still rounded, unless its readers are in fp16 too."""
    readers: dict[str, list[str]] = {name: [] for name in survey.matches}
    for name, stretch in survey.stretches.items():
        for read in stretch.inputs:
            readers[read].append(name)
    remedies: list[Remedy] = []
    passing_on: dict[str, frozenset[str]] = {}
    for name, layer in reversed(list(layers.items())):
        if not layer.scale or name not in survey.own_results:
            continue
        match, expected = survey.matches[name], survey.reference.values[layer.tensor]
        own, rounding = (
            rms(absolute_errors(each, expected))
            for each in (survey.own_results[name], match.decoded(match.encoded(expected)))
        )
        together = frozenset({name}).union(*(passing_on.get(reader, {reader}) for reader in readers[name]))
        if own < _ADDS_NOTHING * rounding:
            passing_on[name] = together
        if layer.cost and own:
            share = min(rounding / own, 1) ** 2
            remedies += Remedy(layer.cost**2 * share, together), Remedy(layer.cost**2 * (1 - share), frozenset({name}))
    return remedies


def _best(remedies: Sequence[Remedy], counted: set[str], most: int) -> frozenset[str]:
    """Takes the remedy with the most gain for each further layer, again and again, up to `most` of `counted`."""
    chosen: frozenset[str] = frozenset()
    least = _WORTHWHILE * sum(remedy.gain for remedy in remedies)
    while True:
        left = [remedy for remedy in remedies if not remedy.layers <= chosen]
        options = [option for remedy in left if len((option := chosen | remedy.layers) & counted) <= most]
        rates = [
            sum(remedy.gain for remedy in left if remedy.layers <= option) / max(len((option - chosen) & counted), 1)
            for option in options
        ]
        if max(rates, default=0) <= (least if chosen else 0):
            return chosen
        chosen = options[rates.index(max(rates))]


def _tensors_of(survey: Survey, name: str) -> list[str]:
    """The toolkit keeps the op that makes a named tensor in fp16 before it fuses ops, so each has to be named."""
    nodes = set(survey.layers[name].nodes)
    made = [tensor for node in survey.reference.model.graph.nodes if node.name in nodes for tensor in node.outputs]
    return [*made, *survey.stretches[name].hidden, name]


def _computed_in_float(trace: Trace, survey: Survey) -> set[str]:
    """By the source's names."""
    floats = {tensor.name for tensor in trace.tensors if tensor.dtype == "float16"}
    computed = {name for op in trace.ops if op.type != "exDataConvert" for name in op.outputs}
    return {source_name(name, survey.reference.values) for name in floats & computed}
