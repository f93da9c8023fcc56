"""Takes the QuantizeLinear and DequantizeLinear nodes out of a graph, and keeps their scales."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from rkdiff.hardware.dtype import INT8
from rkdiff.layout.quantise import LOWEST, Quantisation
from rkdiff.workload.model import Operation, Workload

_KEEP_THE_SCALE = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Identity", "MaxPool", "Resize")


def without_qdq(workload: Workload) -> tuple[Workload, dict[str, tuple[Quantisation, ...]]]:
    """A graph in which 8-bit pairs round its features becomes an int8 one."""
    makers = {node.outputs[0]: node for node in workload.operations if node.kind == "QuantizeLinear"}
    readers = Counter(name for node in workload.operations for name in node.inputs)
    scales: dict[str, tuple[Quantisation, ...]] = {}
    renamed: dict[str, str] = {}
    kept, stripped = [], False
    for node in workload.operations:
        node = node._replace(inputs=tuple(renamed.get(name, name) for name in node.inputs))
        given = _quantisations(workload, node) if node.kind == "DequantizeLinear" else ()
        if node.outputs[0] in workload.constants:
            if given and (len(given) == 1 or _runs_along_kernels(workload, node)):
                scales[node.outputs[0]] = given
        elif len(given) == 1 and node.inputs[0] in makers:
            source, result = makers[node.inputs[0]].inputs[0], node.outputs[0]
            source, stripped = renamed.get(source, source), True
            scales[result] = given
            scales.setdefault(source, given)
            readers[node.inputs[0]] -= 1
            if result in workload.outputs:
                kept.append(Operation("Identity", node.name, (source,), (result,)))
            else:
                renamed[result] = source
        else:
            kept.append(node)
    kept = [
        node
        for node in kept
        if node.outputs[0] not in makers or readers[node.outputs[0]] or node.outputs[0] in workload.outputs
    ]
    for node in reversed(kept):
        if node.kind in _KEEP_THE_SCALE and node.outputs[0] in scales:
            scales.setdefault(node.inputs[0], scales[node.outputs[0]])
    return replace(workload, operations=tuple(kept), dtype=INT8 if stripped else workload.dtype), scales


def _quantisations(workload: Workload, node: Operation) -> tuple[Quantisation, ...]:
    """Nothing unless the integers have 8 bits and the scales are constant. uint8 is moved to int8's range."""
    steps, scale, zero = (*node.inputs, "")[:3]
    kind, factors, zeros = workload.type_of(steps), workload.constant(scale), workload.constant(zero)
    if kind not in ("int8", "uint8") or factors is None or (zero and zeros is None) or factors.ndim > 1:
        return ()
    offsets = np.broadcast_to(0 if zeros is None else zeros.astype(int), factors.shape) + LOWEST * (kind == "uint8")
    return tuple(map(Quantisation, factors.ravel().tolist(), offsets.ravel().tolist()))


def _runs_along_kernels(workload: Workload, node: Operation) -> bool:
    """Whether the weights' scales are one for each output channel of all ops that read them."""
    axis = node.attributes.get("axis", 1) % len(workload.shapes[node.outputs[0]])
    readers = [reader for reader in workload.operations if node.outputs[0] in reader.inputs]
    return all(axis == (0 if reader.kind == "Conv" or reader.attributes.get("transB") else 1) for reader in readers)
