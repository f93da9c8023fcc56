"""The buffers and tensors of a compiled graph. Features share one arena, each for as long as it is needed."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rkdiff.emit.ops.work import Stored
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.layout import features
from rkdiff.trace import Buffer
from rkdiff.util import limits
from rkdiff.util.integers import round_up

_ARENA = "internal"


class Lifetime(NamedTuple):
    size: int
    first: int
    last: int
    """With `first`, the ops that use the buffer."""


def allocate(graph: GraphBuilder, with_data: bool) -> list[Stored]:
    """Constants, then features. The maps of a named op share no memory, so each can still be read after a run."""
    stored = {pair[0].name: pair for op in graph.ops for work in op.work for pair in work.constants(with_data)}
    stored |= {pair[0].name: pair for op in graph.ops for step in op.steps for pair in step.constants}
    stored |= graph.constants
    lifetimes = _lifetimes(graph)
    for name, lifetime in lifetimes.items():
        limits.check(lifetime.size, limits.TENSOR_BYTES, f"the size in bytes of {name!r}")
    shared = {
        name: life._replace(size=round_up(life.size, graph.chip.buffer_alignment))
        for name, life in lifetimes.items()
        if name not in graph.aliases and (name not in graph.maps or not graph.maps[name].starts_as_zeros)
    }
    offsets = _by_lifetime(shared) if graph.workload.seed is None else _one_after_another(shared)
    total, most = max(offsets[name] + life.size for name, life in shared.items()), 2**graph.chip.address_bits
    if total > most:
        raise BeyondHardwareError(f"its feature maps take {total:,} bytes, and the NPU addresses {most:,}")
    offsets |= {alias: offsets[name] for alias, name in graph.aliases.items()}
    return [*stored.values(), *_features(graph, lifetimes, offsets)]


def _lifetimes(graph: GraphBuilder) -> dict[str, Lifetime]:
    """Inputs last for ever, so that a stream can run twice, and outputs from their op on."""
    sizes = {name: map.size() for name, map in graph.maps.items()}
    sizes |= {name: features.size_of(tensor, graph.chip) for name, tensor in graph.tensors.items() if name not in sizes}
    users: dict[str, list[int]] = {}
    for number, op in enumerate(graph.ops):
        uses = [use for work in op.work for use in work.maps() if use.map.name in sizes]
        for use in uses:
            sizes[use.map.name] = max(sizes[use.map.name], use.map.size(use.channels))
        for name in (*op.inputs, *op.outputs, *(use.map.name for use in uses)):
            if name in sizes:
                users.setdefault(name, []).append(number)
                users.setdefault(graph.aliases.get(name, name), []).append(number)
    workload, end = graph.workload, len(graph.ops)
    kept = {*workload.inputs, *workload.outputs}
    return {
        name: Lifetime(sizes[name], 0 if name in workload.inputs else ops[0], end if name in kept else ops[-1])
        for name, ops in users.items()
    }


def _one_after_another(lifetimes: Mapping[str, Lifetime]) -> dict[str, int]:
    return dict(zip(lifetimes, accumulate((life.size for life in lifetimes.values()), initial=0), strict=False))


def _by_lifetime(lifetimes: Mapping[str, Lifetime]) -> dict[str, int]:
    """The largest first, each in the lowest gap that no buffer takes during its lifetime."""
    offsets: dict[str, int] = {}
    taken: list[tuple[int, Lifetime]] = []
    for name, life in sorted(lifetimes.items(), key=lambda entry: -entry[1].size):
        offset = 0
        for start, other in taken:
            if other.first <= life.last and life.first <= other.last:
                if offset + life.size <= start:
                    break
                offset = max(offset, start + other.size)
        offsets[name] = offset
        insort(taken, (offset, life))
    return offsets


def _features(graph: GraphBuilder, lifetimes: Mapping[str, Lifetime], offsets: Mapping[str, int]) -> Iterator[Stored]:
    for name, (size, _, _) in lifetimes.items():
        map, tensor = graph.maps.get(name), graph.tensors.get(name)
        if tensor is None:
            assert map
            whole = map.role == "output" and not map.packed
            tensor = map.tensor(_written_planes(graph, name) if whole else 0)
            tensor = replace(tensor, role="intermediate") if name in graph.aliases else tensor
        if name in offsets:
            yield Buffer(name, tensor.role, size, arena=_ARENA, arena_offset=offsets[name]), tensor
        else:
            zeros = np.full(size, tensor.zero_points[0], np.int8).tobytes() if tensor.zero_points else b""
            yield Buffer(name, tensor.role, size, zeros), tensor


def _written_planes(graph: GraphBuilder, name: str) -> int:
    """Convolutions write whole kernel groups, and the vendor counts those planes in an output's native shape."""
    uses = (use for op in graph.ops if name in op.outputs for work in op.work for use in work.maps())
    channels = max((use.channels for use in uses if use.map.name == name and not use.map.given_strides), default=0)
    return channels // graph.maps[name].atom_channels
