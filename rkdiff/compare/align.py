"""Pairs the tasks of two streams by op, and then by the part of the output that they write."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.sequence import pair_in_order
from rkdiff.compare.side import Side
from rkdiff.decode.state import NO_BUFFER
from rkdiff.trace import Op

Box = Sequence[int]
Pair = tuple[int, int]
OUTPUT_CONVERSION = "OutputOperator"
"""On some chips the vendor converts the layout of a result with tasks of its own."""
_MOST_PROBES = 64


@dataclass(frozen=True)
class Group:
    """The tasks of one op on both sides, or all tasks where ops are not known."""

    op_a: Op | None
    op_b: Op | None
    tasks_a: tuple[int, ...]
    tasks_b: tuple[int, ...]
    pairs: tuple[Pair, ...]
    same_tiling: bool
    """Each task has exactly one partner."""

    @property
    def name(self) -> str:
        op = self.op_a or self.op_b
        return (op.name or op.type) if op else ""


class Partner(NamedTuple):
    """Two buffers that the same register points into in paired tasks."""

    names: tuple[str, str]
    starts: tuple[int, int]
    """The lowest offset in each that those tasks use."""


@dataclass(frozen=True, eq=False)
class Alignment:
    a: Side = field(repr=False)
    b: Side = field(repr=False)
    groups: list[Group] = field(repr=False)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.a, self.b

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for group in self.groups for pair in group.pairs]

    @cached_property
    def table(self) -> NDArray[np.int64]:
        """The pairs, one a row."""
        return np.array(self.pairs, np.int64).reshape(-1, 2)

    @property
    def same_tiling(self) -> bool:
        return all(group.same_tiling for group in self.groups)

    @cached_property
    def partners(self) -> list[Partner]:
        """In the order of their registers, then of their first use."""
        (a, b), (ours, theirs) = (self.a.own_state, self.b.own_state), self.table.T
        starts: dict[tuple[str, str], tuple[int, int]] = {}
        for name, column in a.columns.items():
            other = b.columns.get(name)
            if other is None or (a.buffers[:, column] == NO_BUFFER).all():
                continue
            used = (a.buffers[ours, column] != NO_BUFFER) & (b.buffers[theirs, other] != NO_BUFFER)
            used &= a.active[ours, column] & b.active[theirs, other]
            cells = (ours[used], column), (theirs[used], other)
            columns = a.buffers[cells[0]], b.buffers[cells[1]], a.values[cells[0]], b.values[cells[1]]
            for first, second, start_a, start_b in zip(*(each.tolist() for each in columns), strict=True):
                names = a.buffer_names[first], b.buffer_names[second]
                lowest = starts.get(names, (start_a, start_b))
                starts[names] = min(lowest[0], start_a), min(lowest[1], start_b)
        return list(map(Partner, starts, starts.values()))

    def partners_of(self, index: int) -> list[Partner]:
        """With that side's name and start first."""
        return [Partner(names[::-1], starts[::-1]) for names, starts in self.partners] if index else self.partners


def align(a: Side, b: Side) -> Alignment:
    a.assemble_like(b)
    b.assemble_like(a)
    tiles_a, tiles_b = _tiles(a), _tiles(b)
    in_order = bool(a.regions.kinds)
    if (
        not in_order
        and len(a.tasks) != len(b.tasks)
        and (_is_network_against_tasks(a, b) or _is_network_against_tasks(b, a))
    ):
        tiles_a, tiles_b, in_order = _kinds_and_sizes(a), _kinds_and_sizes(b), True
    groups = []
    for op_a, op_b, tasks_a, tasks_b in _by_op(a, b):
        ours, theirs = [tiles_a[task] for task in tasks_a], [tiles_b[task] for task in tasks_b]
        pair = pair_in_order if in_order else _pair
        pairs = pair(ours, theirs) if ours and theirs else []
        numbered = tuple((tasks_a[first], tasks_b[second]) for first, second in pairs)
        one_to_one = len(tasks_a) == len(tasks_b) == len(pairs)
        groups.append(Group(op_a, op_b, tuple(tasks_a), tuple(tasks_b), numbered, one_to_one))
    return Alignment(a, b, groups)


def _tiles(side: Side) -> list[tuple[str, tuple[int, ...]]]:
    return list(zip(side.regions.kinds or side.regions.outputs, map(tuple, side.regions.boxes.tolist()), strict=True))


def _is_network_against_tasks(network: Side, other: Side) -> bool:
    """Nothing then says which of the other side's buffers is which tensor, so only the order of tasks can pair them."""
    ops = _tasks_by_op(network).keys() - _conversions(network).keys()
    return len(ops) > 1 and not network.trace.origin.shape and not other.trace.ops and network.chip.modelled


def _kinds_and_sizes(side: Side) -> list[tuple[str, tuple[int, ...]]]:
    view = side.view
    kinds = np.select([view.depthwise, view.convolves, view.runs("PPU")], ["depthwise", "convolution", "pool"], "other")
    return list(zip(kinds.tolist(), map(tuple, side.regions.boxes[:, 2::2].tolist()), strict=True))


def _by_op(a: Side, b: Side) -> Iterator[tuple[Op | None, Op | None, list[int], list[int]]]:
    tasks_a, tasks_b = _tasks_by_op(a), _tasks_by_op(b)
    ops_a, ops_b = [a.trace.ops[op] for op in tasks_a], [b.trace.ops[op] for op in tasks_b]
    # One op against several of other names is one convolution that a compiler rewrote.
    rewritten = 1 in (len(ops_a), len(ops_b)) and not {op.name for op in ops_a} & {op.name for op in ops_b}
    if not ops_a or not ops_b or rewritten:
        yield from _as_one_op(a, b)
        return
    lists_a, lists_b = list(tasks_a.values()), list(tasks_b.values())
    for first, second in _matched_ops(ops_a, ops_b):
        yield (
            None if first is None else ops_a[first],
            None if second is None else ops_b[second],
            [] if first is None else lists_a[first],
            [] if second is None else lists_b[second],
        )


def _as_one_op(a: Side, b: Side) -> Iterator[tuple[Op | None, Op | None, list[int], list[int]]]:
    """Tasks that only convert the layout of a model's output stay apart, unless the other side has them too."""
    apart = [
        _conversions(side) if len(side.tasks) > len(other.tasks) and not other.trace.ops else {}
        for side, other in ((a, b), (b, a))
    ]
    rest = [
        sorted(set(range(len(side.tasks))).difference(*found.values()))
        for side, found in zip((a, b), apart, strict=True)
    ]
    yield _only_op(a, rest[0]), _only_op(b, rest[1]), rest[0], rest[1]
    yield from ((a.trace.ops[op], None, tasks, []) for op, tasks in apart[0].items())
    yield from ((None, b.trace.ops[op], [], tasks) for op, tasks in apart[1].items())


def _only_op(side: Side, tasks: list[int]) -> Op | None:
    ops = {side.tasks[task].op for task in tasks}
    index = ops.pop() if len(ops) == 1 and side.trace.ops else None
    return None if index is None else side.trace.ops[index]


def _conversions(side: Side) -> dict[int, list[int]]:
    return {op: tasks for op, tasks in _tasks_by_op(side).items() if side.trace.ops[op].type == OUTPUT_CONVERSION}


def _tasks_by_op(side: Side) -> dict[int, list[int]]:
    """Empty unless every task names its op."""
    found = defaultdict(list)
    for number, task in enumerate(side.tasks):
        if task.op is None or not side.trace.ops:
            return {}
        found[task.op].append(number)
    return dict(sorted(found.items()))


def _matched_ops(a: list[Op], b: list[Op], key: str = "name") -> Iterator[tuple[int | None, int | None]]:
    """By name; between the names that match, by type."""
    matcher = SequenceMatcher(None, [getattr(op, key) for op in a], [getattr(op, key) for op in b], autojunk=False)
    for verb, start_a, end_a, start_b, end_b in matcher.get_opcodes():
        if verb == "equal" or (key == "type" and end_a - start_a == end_b - start_b):
            yield from zip(range(start_a, end_a), range(start_b, end_b), strict=True)
        elif key == "name":
            for first, second in _matched_ops(a[start_a:end_a], b[start_b:end_b], "type"):
                yield None if first is None else start_a + first, None if second is None else start_b + second
        else:
            yield from ((index, None) for index in range(start_a, end_a))
            yield from ((None, index) for index in range(start_b, end_b))


def _pair(a: list[tuple[str, tuple[int, ...]]], b: list[tuple[str, tuple[int, ...]]]) -> list[Pair]:
    a, b = _with_shared_outputs(a, b)
    if len(a) == len(b):
        # Only a whole permutation counts as another order: otherwise one faulty size field could scramble the pairs.
        return _exact_pairs(a, b) if sorted(a) == sorted(b) else [(index, index) for index in range(len(a))]
    pairs = set(_exact_pairs(a, b))
    for swap, ours, theirs in sorted([(False, a, b), (True, b, a)], key=lambda way: -len(way[1])):
        paired, index = {pair[swap] for pair in pairs}, _TileIndex(theirs)
        for number, (output, box) in enumerate(ours):
            if number not in paired and (partner := index.covering(output, box)) is not None:
                pairs.add((partner, number) if swap else (number, partner))
    return sorted(pairs) or [(0, 0)]


def _with_shared_outputs(a: list[tuple[str, Any]], b: list[tuple[str, Any]]) -> tuple[list[Any], list[Any]]:
    """Renames outputs so that both sides agree: by name, else in order of first use, else all to the largest."""
    names_a, names_b = (list(dict.fromkeys(output for output, _ in tiles)) for tiles in (a, b))
    rest_a, rest_b = (
        [name for name in names_a if name not in names_b],
        [name for name in names_b if name not in names_a],
    )
    if len(rest_a) == len(rest_b):
        renamed = dict(zip(rest_b, rest_a, strict=True))
        return a, [(renamed.get(output, output), box) for output, box in b]
    shared = set(names_a) & set(names_b)
    default = max(shared, key=names_a.index, default="") if not (rest_a and rest_b) else ""
    return tuple([(output if output in shared else default, box) for output, box in tiles] for tiles in (a, b))  # type: ignore[return-value]


def _exact_pairs(a: list[Any], b: list[Any]) -> list[Pair]:
    waiting: dict[Any, deque[int]] = defaultdict(deque)
    for number, tile in enumerate(b):
        waiting[tile].append(number)
    return [(number, waiting[tile].popleft()) for number, tile in enumerate(a) if waiting[tile]]


class _TileIndex:
    """Finds the tile under a point by bisecting channels, then rows, then columns."""

    def __init__(self, tiles: list[tuple[str, tuple[int, ...]]]) -> None:
        self._boxes = [box for _, box in tiles]
        self._roots: dict[tuple[str, int], dict[int, Any]] = {}
        self._keys: dict[int, list[int]] = {}
        for number, (output, (batch, channel, _, row, _, column, _)) in enumerate(tiles):
            root = self._roots.setdefault((output, batch), {})
            root.setdefault(channel, {}).setdefault(row, {}).setdefault(column, number)

    def covering(self, output: str, box: Box) -> int | None:
        """The tile that holds the box's centre, or else its first corner."""
        root = self._roots.get((output, box[0]), {})
        corner = list(box[1::2])
        for point in ([start + size // 2 for start, size in zip(corner, box[2::2], strict=True)], corner):
            for number in islice(self._at_or_before(root, point), _MOST_PROBES):
                found = self._boxes[number]
                if all(at < start + size for at, start, size in zip(point, found[1::2], found[2::2], strict=True)):
                    return number
        return None

    def _at_or_before(self, level: dict[int, Any], point: list[int]) -> Iterator[int]:
        if id(level) not in self._keys and level:
            self._keys[id(level)] = sorted(level)
        keys = self._keys[id(level)] if level else []
        for place in reversed(range(bisect_right(keys, point[0]))):
            if len(point) == 1:
                yield level[keys[place]]
            else:
                yield from self._at_or_before(level[keys[place]], point[1:])
