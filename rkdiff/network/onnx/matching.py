"""Which tensors of a compiled graph are tensors of the source model, and which ops lie between them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from rkdiff.network.graph import SourceGraph
from rkdiff.numerics.deviation import measure
from rkdiff.trace import Tensor, Trace
from rkdiff.workload.inputs import Array, Arrays

# What the compiler appends to a tensor's name when it changes the shape, the order of axes or the type.
_SUFFIX = re.compile(r"(-rs|_rs|_mm|_tp|_sw|__float16|__int8|#\d+)$")
_FEATURES = ("input", "intermediate", "output")
_MOST_AXES = 6


@dataclass(frozen=True)
class Match:
    """A compiled tensor holds a source tensor, perhaps reshaped or with its axes in another order."""

    source: str
    shape: tuple[int, ...]
    """The source's."""
    tensor: Tensor
    order: tuple[int, ...] = ()
    """For each axis of the squeezed compiled tensor, the axis of the squeezed source. Empty for a plain reshape."""
    guessed: bool = False
    """Only the numbers can confirm it."""

    def to_source(self, values: Array) -> Array:
        return (values.squeeze().transpose(np.argsort(self.order)) if self.order else values).reshape(self.shape)

    def to_compiled(self, values: Array) -> Array:
        return (values.squeeze().transpose(self.order) if self.order else values).reshape(self.tensor.shape)


@dataclass(frozen=True)
class Stretch:
    """The compiled ops that make one matched tensor from other matched tensors."""

    ops: tuple[int, ...]
    inputs: tuple[str, ...]
    hidden: tuple[str, ...]
    """The tensors between its ops. These and `inputs` are names of the compiled graph."""


def candidates(trace: Trace, graph: SourceGraph, values: Arrays) -> dict[str, list[Match]]:
    """For compiled tensors whose name and size fit a source tensor, each way in which they might hold it."""
    found = {}
    for tensor in trace.tensors:
        sources, swapped = _sources_named(tensor.name, graph, values) if tensor.role in _FEATURES else ([], False)
        ways = [
            Match(source, values[source].shape, tensor, order)
            for source in sources
            if source in values and 0 < math.prod(tensor.shape) == values[source].size
            for order in _orders(values[source].shape, tensor.shape)
        ]
        if ways:
            evident = len(ways) == 1 and sorted(_sides(ways[0].shape)) == sorted(_sides(tensor.shape)) and not swapped
            if evident or tensor.role != "intermediate":
                found[tensor.name] = ways[:1]
            else:
                found[tensor.name] = [replace(way, guessed=True) for way in ways]
    return found


def likeliest(ways: Sequence[Match], held: Array, values: Arrays) -> Match:
    if len(ways) == 1:
        return ways[0]
    return max(ways, key=lambda way: measure(way.to_source(held), values[way.source], None).cosine)


def stretch_to(trace: Trace, makers: Mapping[str, int], matched: Collection[str], name: str) -> Stretch:
    """`makers` gives the index of the op that makes each compiled tensor."""
    ops, inputs, hidden = {makers[name]}, {}, {}
    waiting = [makers[name]]
    while waiting:
        for read in trace.ops[waiting.pop()].inputs:
            if read in matched:
                inputs[read] = True
            elif read in makers and read not in hidden:
                hidden[read] = True
                ops.add(makers[read])
                waiting.append(makers[read])
    return Stretch(tuple(sorted(ops)), tuple(inputs), tuple(hidden))


def _sources_named(name: str, graph: SourceGraph, values: Arrays) -> tuple[list[str], bool]:
    """`X_sw` is left when the compiler swaps a reshape with the op that reads X. It holds that op's result."""
    swaps = 0
    while name not in values and (suffix := _SUFFIX.search(name)):
        name, swaps = name[: suffix.start()], swaps + (suffix[0] == "_sw")
    sources = [name]
    for _ in range(swaps):
        sources = [output for node in graph.nodes if set(sources) & set(node.inputs) for output in node.outputs]
    return sources, swaps > 0


def _sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side != 1]


def _orders(source: tuple[int, ...], compiled: tuple[int, ...]) -> list[tuple[int, ...]]:
    ours, theirs = _sides(source), _sides(compiled)
    if source == compiled or sorted(ours) != sorted(theirs) or len(ours) > _MOST_AXES:
        return [()]
    return [order for order in permutations(range(len(ours))) if [ours[axis] for axis in order] == theirs]
