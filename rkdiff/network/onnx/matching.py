"""Which tensors of a compiled graph are tensors of the source model, and which ops lie between them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from rkdiff.execute import values as coding
from rkdiff.network.graph import SourceGraph
from rkdiff.numerics.tolerance import absolute_errors, rms
from rkdiff.trace import Tensor, Trace
from rkdiff.workload.input_spec import Array, Arrays

# What the compiler appends to a tensor's name when it changes the shape, the order of axes or the type.
_SUFFIX = re.compile(r"(-rs|_rs[IO]?|_mm|_tp|_sw|_sdpa|__float16|__int8|__int16|#\d+)$")
_NORM_SUFFIX = "_2ln"
_MOST_AXES = 6
_NODES_AHEAD = 48
"""How far past its inputs the source of a compiled tensor is looked for."""
_SAMPLED = 1024
_CLOSE = 0.3
"""The relative error of the sampled values up to which a source tensor is worth judging in full."""


@dataclass(frozen=True)
class TensorMatch:
    """A compiled tensor holds a source tensor, perhaps reshaped or with its axes in another order."""

    source: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    """The shape and type are the source's."""
    tensor: Tensor
    order: tuple[int, ...] = ()
    """For each axis of the squeezed compiled tensor, the axis of the squeezed source. Empty for a plain reshape."""
    guessed: bool = False
    """The name does not settle it, so only the numbers can confirm it."""

    @property
    def holds_codes(self) -> bool:
        """Whether the source tensor is itself the stored integers, as after QuantizeLinear."""
        stored = np.dtype(self.tensor.dtype)
        alike = stored.itemsize == self.dtype.itemsize or not self.tensor.scales
        return self.dtype.kind in "iu" and stored.kind in "iu" and alike

    @property
    def scale(self) -> float | None:
        """The step of a quantised tensor, in the source's units."""
        if not self.tensor.scales or np.dtype(self.tensor.dtype).kind not in "iu":
            return None
        return None if self.dtype.kind != "f" else self.tensor.scales[0]

    def decoded(self, stored: Array) -> Array:
        """From the compiled tensor's own values to the source's, as floats."""
        real = stored + np.float64(self._code_offset) if self.holds_codes else coding.decode(stored, self.tensor)
        ordered = real.squeeze().transpose(np.argsort(self.order)) if self.order else real
        return np.ascontiguousarray(ordered).reshape(self.shape)

    def encoded(self, values: Array) -> Array:
        arranged = self._arranged(values).reshape(self.tensor.shape)
        if self.holds_codes:
            return (arranged.astype(np.int64) - self._code_offset).astype(self.tensor.dtype)
        return coding.encode(arranged if arranged.dtype.kind == "f" else arranged.astype(np.float32), self.tensor)

    def sampled(self, values: Array, places: Array) -> Array:
        """The source's values at some flat indices of the compiled tensor."""
        arranged = np.atleast_1d(self._arranged(values))
        return np.asarray(arranged[np.unravel_index(places, arranged.shape)], np.float32)

    def _arranged(self, values: Array) -> Array:
        return values.squeeze().transpose(self.order) if self.order else values

    @property
    def _code_offset(self) -> int:
        """The compiler keeps quantised uint8 as int8, with the zero point moved by 128."""
        return 128 if (self.dtype.name, self.tensor.dtype) == ("uint8", "int8") and self.tensor.scales else 0


@dataclass(frozen=True)
class Stretch:
    """The compiled ops that make one tensor from matched tensors."""

    ops: tuple[int, ...]
    inputs: tuple[str, ...]
    hidden: tuple[str, ...]
    """The tensors between its ops. These and `inputs` are names of the compiled graph."""


def by_name(tensor: Tensor, graph: SourceGraph, values: Arrays) -> list[TensorMatch]:
    """Each way in which a compiled tensor might hold the source tensor that its name points to."""
    sources, indirect = _sources_named(tensor.name, graph, values)
    ways = _ways(tensor, sources, values)
    if ways and tensor.role != "intermediate":
        return ways[:1]
    same_shape = [way for way in ways if way.shape == tensor.shape and way.source == tensor.name]
    reordered = [way for way in ways if way.order]
    evident = [] if indirect else same_shape[:1] or (reordered if len(reordered) == 1 else [])
    return evident or [replace(way, guessed=True) for way in ways]


def by_value(
    tensor: Tensor, stored: Array, named: Sequence[TensorMatch], nearby: Iterable[str], values: Arrays
) -> TensorMatch | None:
    """The closest source tensor in any order of its axes. A tie goes to the named ones, and then to the earliest."""
    ways = [*named, *(replace(way, guessed=True) for way in _ways(tensor, nearby, values) if way.dtype.kind == "f")]
    if len(ways) < 2 or len(tensor.scales) > 1:
        return next(iter(ways), None)
    few = stored.size <= _SAMPLED
    places = np.arange(stored.size) if few else np.random.default_rng(0).integers(stored.size, size=_SAMPLED)
    held = coding.decode(stored[np.unravel_index(places, stored.shape)] if stored.ndim else stored.ravel(), tensor)

    def distance(way: TensorMatch) -> float:
        rounded = coding.decode(coding.encode(way.sampled(values[way.source], places), tensor), tensor)
        return rms(absolute_errors(held, rounded))

    distances = list(map(distance, ways))
    best = int(np.argmin(distances))
    if distances[best] <= _CLOSE * rms(np.nan_to_num(held, posinf=0, neginf=0)):
        return ways[best]
    return ways[int(np.argmin(distances[: len(named)]))] if named else None


def nearby_tensors(graph: SourceGraph, sources: Collection[str]) -> list[str]:
    """These tensors, and the first ones that the source model computes from them alone."""
    known, count = dict.fromkeys(sources), 0
    for node in graph.nodes[min((graph.producers.get(name, 0) for name in sources), default=0) :]:
        if all(name in known for name in node.inputs):
            known |= dict.fromkeys(node.outputs)
            if (count := count + 1) == _NODES_AHEAD:
                break
    return list(known)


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


def source_name(name: str, known: Collection[str]) -> str:
    """A compiled tensor's name without the compiler's suffixes, up to the first form that is known."""
    while name not in known and (suffix := _SUFFIX.search(name)):
        name = name[: suffix.start()]
    return name


def _ways(tensor: Tensor, sources: Iterable[str], values: Arrays) -> list[TensorMatch]:
    return [
        TensorMatch(source, values[source].shape, values[source].dtype, tensor, order)
        for source in sources
        if source in values and 0 < math.prod(tensor.shape) == values[source].size
        for order in _orders(values[source].shape, tensor.shape)
    ]


def _sources_named(name: str, graph: SourceGraph, values: Arrays) -> tuple[list[str], bool]:
    """The source tensors that a name points to, and whether it does so only through their neighbours.

    `X_sw` is left when the compiler swaps a reshape with the op that reads X, and holds that op's result.
    `N_2ln` is the result of the layer normalisation that begins at the node N.
    """
    stem = source_name(name, values)
    name, swaps = stem, name.removeprefix(stem).count("_sw")
    if name not in values and name.endswith(_NORM_SUFFIX):
        return _end_of_norm(name.removesuffix(_NORM_SUFFIX), graph), True
    sources = [name]
    for _ in range(swaps):
        sources = [output for node in graph.nodes if set(sources) & set(node.inputs) for output in node.outputs]
    return sources, swaps > 0


def _end_of_norm(first: str, graph: SourceGraph) -> list[str]:
    """The tensor after the division, and after the constant scale and bias that may follow it."""
    inputs = next((node.inputs for node in graph.nodes if node.name == first), ())
    made = (graph.nodes[graph.producers[name]] for name in nearby_tensors(graph, inputs) if name not in inputs)
    last = next((node.outputs for node in made if node.type in ("Div", "LayerNormalization")), ())
    for kind in ("Mul", "Add"):
        last = next((node.outputs for node in graph.nodes if (node.type, node.inputs) == (kind, last)), last)
    return list(last)


def _sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side != 1]


def _orders(source: tuple[int, ...], compiled: tuple[int, ...]) -> list[tuple[int, ...]]:
    ours, theirs = _sides(source), _sides(compiled)
    if sorted(ours) != sorted(theirs) or len(ours) > _MOST_AXES:
        return [()]
    orders = [order for order in permutations(range(len(ours))) if [ours[axis] for axis in order] == theirs]
    return orders if ours == theirs else [*orders, ()]
