"""Copies that put atoms in another order."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from math import prod
from typing import NamedTuple

from rkdiff.emit.maps import FeatureMap, Strides
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.registers.settings import Limit, largest
from rkdiff.util import limits


class CopyLoop(NamedTuple):
    """A number of repeats, and the atoms by which each moves on in the source and in the target."""

    repeats: int
    source: int
    target: int


_ONCE = CopyLoop(1, 1, 1)


def moves(
    source: FeatureMap, target: FeatureMap, loops: Iterable[CopyLoop], starts: tuple[int, int] = (0, 0)
) -> list[Copy]:
    """Copies that move one atom for each turn of all the loops.

    A task has three loops of its own: over columns, which are side by side, over rows, and over planes.
    """
    left = _joined(loops)
    columns = _take(left, [loop for loop in left if loop.source == loop.target == 1])
    gaps = range(columns.repeats, columns.repeats + largest(source.chip, Limit.ROW_GAP) + 1)
    rows = _take(left, [loop for loop in left if loop.source in gaps and loop.target in gaps])
    rows = rows if rows.repeats > 1 else CopyLoop(1, columns.repeats, columns.repeats)
    planes, images = _take(left, left), _take(left, left)
    limits.check(images.repeats * prod(loop.repeats for loop in left), limits.TASKS, "the number of tasks")
    shape = images.repeats, planes.repeats * source.atom_channels, rows.repeats, columns.repeats
    copies = []
    for turns in product(*(range(loop.repeats) for loop in left)):
        read = starts[0] + sum(turn * loop.source for turn, loop in zip(turns, left, strict=True))
        write = starts[1] + sum(turn * loop.target for turn, loop in zip(turns, left, strict=True))
        copies.append(
            Copy(
                source.view(shape, read, Strides(rows.source, planes.source, images.source)),
                target.view(shape, write, Strides(rows.target, planes.target, images.target)),
            )
        )
    return copies


def _joined(loops: Iterable[CopyLoop]) -> list[CopyLoop]:
    """A loop that carries on where another ends, on both sides, is one loop with it."""
    joined: list[CopyLoop] = []
    for loop in sorted((loop for loop in loops if loop.repeats > 1), key=lambda loop: loop.target):
        inner = joined[-1] if joined else None
        if inner and (loop.source, loop.target) == (inner.source * inner.repeats, inner.target * inner.repeats):
            joined[-1] = inner._replace(repeats=inner.repeats * loop.repeats)
        else:
            joined.append(loop)
    return joined


def _take(left: list[CopyLoop], candidates: list[CopyLoop]) -> CopyLoop:
    """The longest candidate, which is removed from those left."""
    if not candidates:
        return _ONCE
    left.remove(chosen := max(candidates))
    return chosen
