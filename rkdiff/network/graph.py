"""The nodes of a source model and the tensors between them, whatever its file format."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from rkdiff.workload.input_spec import Arrays, InputSpec


@dataclass(frozen=True)
class SourceNode:
    name: str
    type: str
    inputs: tuple[str, ...]
    """Constants are not listed."""
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class SourceGraph:
    """A part of a graph is a collection of indices into `nodes`."""

    nodes: tuple[SourceNode, ...]
    """In an order in which they can run."""
    inputs: tuple[InputSpec, ...]
    outputs: tuple[str, ...]

    @cached_property
    def producers(self) -> dict[str, int]:
        return {name: index for index, node in enumerate(self.nodes) for name in node.outputs}

    @cached_property
    def readers(self) -> dict[str, list[SourceNode]]:
        found: dict[str, list[SourceNode]] = {}
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                found.setdefault(name, []).append(node)
        return found

    def inputs_of(self, part: Collection[int]) -> tuple[str, ...]:
        """What the part reads from outside itself."""
        inside = set(part)
        read = (name for index in sorted(inside) for name in self.nodes[index].inputs)
        return tuple(dict.fromkeys(name for name in read if self.producers.get(name) not in inside))

    def outputs_of(self, part: Collection[int]) -> tuple[str, ...]:
        """What the part makes and does not use up. A tensor that it reads stays hidden, so that ops still fuse."""
        read = {name for index in part for name in self.nodes[index].inputs}
        made = (name for index in sorted(part) for name in self.nodes[index].outputs)
        return tuple(name for name in made if name not in read or name in self.outputs)

    def between(self, sources: Collection[str], results: Iterable[str]) -> tuple[int, ...]:
        """The nodes that compute `results`, going back no further than `sources`."""
        part: set[int] = set()
        waiting = list(results)
        while waiting:
            index = self.producers.get(waiting.pop())
            if index is not None and index not in part:
                part.add(index)
                waiting.extend(name for name in self.nodes[index].inputs if name not in sources)
        return tuple(sorted(part))


class Model(Protocol):
    """A source model that can be cut."""

    graph: SourceGraph
    suffix: str

    def cut(self, part: Collection[int], values: Arrays) -> bytes:
        """A model file of only these nodes. `values` holds at least the part's inputs."""


def unique_names(names: Iterable[str]) -> list[str]:
    """Repeated names get `#2`, `#3` and so on."""
    wanted = list(names)
    taken, result = set(wanted), {}
    for name in wanted:
        unique, count = name, 1
        while unique in result or (count > 1 and unique in taken):
            count += 1
            unique = f"{name}#{count}"
        result[unique] = True
    return list(result)
