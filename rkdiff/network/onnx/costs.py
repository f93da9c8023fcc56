"""Ranks layers by what each one's error, alone, costs the outputs."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.network.onnx.harm import output_cost
from rkdiff.network.onnx.survey import Survey
from rkdiff.network.results import Layer
from rkdiff.numerics.tolerance import absolute_errors, rms

_FLOAT_BUDGET, _QUANTISED_BUDGET = 15_000_000, 150_000_000
"""Each cost takes a run of the rest of the model. These bound the values that such runs compute in all."""


def with_costs(survey: Survey, *, everything: bool = False) -> dict[str, Layer]:
    """Every defect gets its cost. So do other findings and then other layers, worst first, within a budget."""
    values, layers = survey.reference.values, dict(survey.layers)
    sources: dict[str, list[str]] = {}
    for name, layer in layers.items():
        reads = [survey.matches[read].source for read in survey.stretches[name].inputs]
        if layer.tensor not in reads:
            sources.setdefault(layer.tensor, reads)
    later, total = {}, 0
    for source in reversed(sources):
        later[source], total = total, total + values[source].size

    def priority(name: str) -> tuple[bool, bool, float]:
        layer = layers[name]
        error = rms(absolute_errors(survey.own_results[name], values[layer.tensor])) / (rms(values[layer.tensor]) or 1)
        return layer.verdict == "defect", layer.is_finding, error

    budget = _QUANTISED_BUDGET if any(layer.scale for layer in layers.values()) else _FLOAT_BUDGET
    for name in sorted(survey.own_results, key=priority, reverse=True):
        layer = layers[name]
        if budget > 0 or everything or layer.verdict == "defect":
            budget -= later.get(layer.tensor, total)
            cost = output_cost(survey.reference, {layer.tensor: survey.own_results[name]}, sources)
            layers[name] = replace(layer, cost=cost)
    return layers
