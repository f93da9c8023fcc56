"""Joins an op with the addition and the activation after it, where one task can do them all."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from rkdiff.emit.passes.simplify import WEIGHTED
from rkdiff.workload.model import Operation, Workload


def fuse(workload: Workload) -> Workload:
    """A fused op has the attributes `addend` and `activation`, and in `parts` the ops that it stands for."""
    readers = Counter([*workload.outputs, *(name for node in workload.operations for name in node.inputs)])
    nodes: dict[str, Operation] = {}
    """By their first result, in the order in which they run."""
    places: dict[str, int] = {}
    for place, node in enumerate(workload.operations):
        makers = [nodes[name] for name in node.inputs if name in nodes and readers[name] == 1]
        fused = next(filter(None, (_fused(workload, maker, node) for maker in reversed(makers))), None)
        if fused:
            del nodes[joined := fused.attributes["parts"][-2].outputs[0]]
            place = places[joined] if node.kind == "Activation" else place
        nodes[node.outputs[0]], places[node.outputs[0]] = fused or node, place
    return replace(workload, operations=tuple(sorted(nodes.values(), key=lambda node: places[node.outputs[0]])))


def _fused(workload: Workload, maker: Operation, node: Operation) -> Operation | None:
    given = maker.attributes
    if "activation" in given:
        return None
    if node.kind == "Activation":
        activation = node.attributes["activation"]
        adds = maker.kind == "Add" or "addend" in given
        fits = activation.is_relu if adds else maker.kind in WEIGHTED
        if not fits or (activation.slope_buffer and maker.kind == "Dense"):
            return None
        added = {"activation": activation}
    elif node.kind == "Add" and maker.kind in WEIGHTED and "addend" not in given:
        (addend,) = (name for name in node.inputs if name != maker.outputs[0])
        if addend in workload.constants or len({workload.shapes[name] for name in node.inputs}) > 1:
            return None
        added = {"addend": addend}
    else:
        return None
    parts = [*given.get("parts", [maker]), node]
    return maker._replace(
        outputs=node.outputs, attributes={**given, **added, "parts": parts, "unfused": parts[0].outputs[0]}
    )
