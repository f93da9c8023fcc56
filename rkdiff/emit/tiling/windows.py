"""Which inputs lie under a run of outputs, along one axis."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple


def cut(items: range, most: int) -> list[range]:
    return [items[first : first + most] for first in range(0, len(items), most)]


def even_parts(total: int, count: int, unit: int = 1) -> list[range]:
    """Runs of whole units that differ by at most one, the longer first. The last stops at `total`."""
    each, longer = divmod(-(-total // unit), count)
    edges = (min((number * each + min(number, longer)) * unit, total) for number in range(count + 1))
    return [range(start, stop) for start, stop in pairwise(edges)]


class Window(NamedTuple):
    first_output: int
    outputs: int
    first_input: int
    inputs: int
    padding: int
    """Before the first input. That after the last follows from the number of outputs."""


class Axis(NamedTuple):
    size: int
    padding: int
    span: int
    stride: int
    reach: int
    """How far past the start of its last kernel a window is read: the span, or more."""
    reads_to_end: bool = False
    """The last window is read to the end of the input, if it is then no wider than a full one can be."""

    def window(self, first: int, outputs: int) -> Window:
        start = first * self.stride - self.padding
        if start >= self.size:
            # A task must read something, so one that lies in the padding after the input is moved to before it.
            return Window(first, outputs, 0, 1, (outputs - 1) * self.stride + self.span)
        end = min(start + (outputs - 1) * self.stride + self.reach, self.size)
        return Window(first, outputs, max(start, 0), max(end - max(start, 0), 1), max(-start, 0))

    def split(self, outputs: int, room: int, free_end: bool = False) -> list[Window]:
        """Windows that each take as many outputs as `room` inputs give.

        Padding at the end takes room like inputs do, unless the end is free or one window holds everything.
        """
        windows: list[Window] = []
        first = 0
        while first < outputs:
            window = self.window(first, outputs - first)
            if window.inputs > room or (windows and not free_end):
                count = (room + max(self.padding - first * self.stride, 0) - self.span) // self.stride + 1
                assert count > 0, "the room must hold one kernel"
                window = self.window(first, min(count, window.outputs))
            if (first + window.outputs) * self.stride - self.padding >= self.size:
                window = window._replace(outputs=outputs - first)  # The rest see only padding, which needs no room.
            windows.append(window)
            first += window.outputs
        rest = self.size - window.first_input
        unused = (room - self.span) % self.stride if len(windows) > 1 else 0
        if self.reads_to_end and rest <= room - unused:
            windows[-1] = window._replace(inputs=rest)
        return windows
