"""Counts and lists of numbers as they read in a sentence."""

from __future__ import annotations

from collections.abc import Iterable

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905


def counted(count: int, noun: str) -> str:
    """`1 task`, `1,200 tasks`."""
    return f"{count:,} {noun if count == 1 else _plural(noun)}"


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last number of each unbroken run."""
    found: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if found and found[-1][1] == number - 1:
            found[-1] = found[-1][0], number
        else:
            found.append((number, number))
    return found


def ranges(numbers: Iterable[int], most: int = 4) -> str:
    """`0-3, 7`, cut short after a few runs."""
    found = runs(numbers)
    shown = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in found[:most])
    rest = sum(last - first + 1 for first, last in found[most:])
    return f"{shown} and {rest:,} more" if rest else shown


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """`task 3`, `tasks 0-3, 7`."""
    distinct = set(numbers)
    return f"{noun if len(distinct) == 1 else _plural(noun)} {ranges(distinct)}"


def ordinal(number: int) -> str:
    if 1 <= number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _plural(noun: str) -> str:
    return noun + ("es" if noun.endswith(("s", "ch")) else "s")
