"""The search behind `reduce` and `blame`. It knows nothing of models or streams, or of what failing means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

Part = tuple[int, ...]


def smallest_failing(count: int, fails: Callable[[Part], bool], suspects: Iterable[Sequence[int]] = ()) -> Part:
    """Of `count` nodes that fail together, a part that fails and from which no single node can be taken.

    `suspects` are parts worth trying first. No part is checked twice.
    """
    check = cache(fails)
    tried = (tuple(sorted(suspect)) for suspect in suspects if suspect)
    part = next(filter(check, tried), tuple(range(count)))
    # A run of neighbours keeps the edges between nodes, which faults of fused ops need.
    part = _shortest(part, lambda whole, length: whole[:length], check)
    part = _shortest(part, lambda whole, length: whole[-length:], check)
    return _thinned(part, check)


def _shortest(whole: Part, take: Callable[[Part, int], Part], fails: Callable[[Part], bool]) -> Part:
    passing, failing = 0, len(whole)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        if fails(take(whole, middle)):
            failing = middle
        else:
            passing = middle
    return take(whole, failing)


def _thinned(part: Part, fails: Callable[[Part], bool]) -> Part:
    """Delta debugging: take out ever shorter stretches, until not even one node can go."""
    stretch = max(len(part) // 2, 1)
    while True:
        before, start = len(part), 0
        while start < len(part):
            rest = part[:start] + part[start + stretch :]
            if rest and fails(rest):
                part = rest
            else:
                start += stretch
        if stretch == 1 and len(part) == before:
            return part
        stretch = max(stretch // 2, 1)
