"""Cuts a failing model down: the search of `search.py`, with a check of `checks.py`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rkdiff.network.checks import Check, Symptom, built_in
from rkdiff.network.comparison import ModelComparison, UnrunnableModelError
from rkdiff.network.graph import SourceGraph, SourceNode
from rkdiff.util.ddmin import Part, smallest_failing
from rkdiff.workload.input_spec import Arrays


@dataclass(frozen=True)
class Reduction:
    nodes_before: int
    checks: int
    symptom: Symptom | None = None
    """How the sub-model fails. None when the model does not fail, and then the rest is empty."""
    nodes: tuple[SourceNode, ...] = ()
    model: bytes = field(default=b"", repr=False)
    inputs: Arrays = field(default_factory=dict, repr=False)

    def as_json(self) -> dict[str, Any]:
        symptom = self.symptom
        return {
            "fails": symptom is not None,
            "nodes_before": self.nodes_before,
            "nodes": [{"name": node.name, "type": node.type} for node in self.nodes],
            "checks": self.checks,
            "symptom": symptom and symptom.detail,
            "produced_by": symptom and symptom.produced_by,
            "layer": symptom and symptom.layer and symptom.layer.as_json(),
            "log": symptom.log if symptom else (),
        }


def reduce_model(
    comparison: ModelComparison, check: Check = built_in, keep: Callable[[Reduction], None] | None = None
) -> Reduction:
    """`keep` is given the smallest failing sub-model so far, each time that changes, in case the search is cut off."""
    graph = comparison.model.graph
    whole = tuple(range(len(graph.nodes)))
    first = check(comparison, whole, None)
    if first is None:
        return Reduction(len(whole), 1)
    seen: dict[Part, Symptom | None] = {whole: first}

    def reduction(part: Part) -> Reduction:
        return Reduction(
            nodes_before=len(whole),
            checks=len(seen),
            symptom=seen[part],
            nodes=tuple(graph.nodes[index] for index in part),
            model=comparison.model.cut(part, comparison.values),
            inputs={name: comparison.values[name] for name in graph.inputs_of(part)},
        )

    def fails(part: Part) -> bool:
        if part not in seen:
            try:
                symptom = check(comparison, part, first.kind)
            except UnrunnableModelError:
                symptom = None
            seen[part] = symptom if symptom and symptom.kind == first.kind else None
            if seen[part] and keep:
                keep(reduction(part))
        return seen[part] is not None

    return reduction(smallest_failing(len(whole), fails, _suspects(graph, first)))


def _suspects(graph: SourceGraph, symptom: Symptom) -> list[list[int]]:
    """The layer that `layers` blamed, alone and with the nodes that feed it."""
    names = {symptom.layer.name, *symptom.layer.nodes} if symptom.layer else set()
    blamed = [index for index, node in enumerate(graph.nodes) if node.name in names]
    feeding = {graph.producers[name] for name in graph.inputs_of(blamed) if name in graph.producers}
    return [blamed, [*feeding, *blamed]]
