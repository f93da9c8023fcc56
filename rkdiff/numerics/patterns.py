"""Names the pattern of the wrong values in a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.numerics.slices import touched
from rkdiff.util.phrases import numbered, ordinal, runs

Mask = NDArray[np.bool_]
Box = Sequence[int]
_AXES = {1: "channel", 2: "row", 3: "column", 0: "batch"}
_MOST_RUNS = 4
"""Right slices in more runs than this are taken for chance."""
_FEWEST_FOR_RELU = 16


def describe(
    values: NDArray[Any], expected: NDArray[Any], wrong: Mask, unwritten: Mask | None, tiles: Sequence[Box]
) -> str:
    """The arrays are NCHW. `tiles` are the boxes of the tasks that write the result, in the order in which they run."""
    if unwritten is not None and unwritten.all():
        return "never written"
    if unwritten is None and (whole := whole_tensor_pattern(values, expected, wrong)):
        return whole
    if unwritten is not None and np.array_equal(unwritten, wrong) and (slices := _whole_slices(wrong)):
        return f"{slices} never written"
    # Of the ways to slice the result, the one whose right slices hold the most values explains the most.
    candidates = [*_by_tile(wrong, tiles), *_by_axis(wrong)]
    share = np.count_nonzero(wrong) / wrong.size
    fallback = "wrong throughout" if share > 0.5 else f"{np.count_nonzero(wrong):,} scattered values are wrong"
    return max(candidates, key=lambda candidate: candidate[0], default=(0, fallback))[1]


def whole_tensor_pattern(values: NDArray[Any], expected: NDArray[Any], wrong: Mask) -> str:
    """Names a fault that has no place in the tensor: a constant result, or a ReLU too many or too few."""
    if values.size > 1 and (values == values.flat[0]).all():
        return f"the output is constant ({values.flat[0]:g})"
    return _by_sign(values, expected, wrong) if np.count_nonzero(wrong) >= _FEWEST_FOR_RELU else ""


def as_nchw(array: NDArray[Any]) -> NDArray[Any]:
    """An array of any rank with four axes. The first two and the last keep their meaning."""
    if array.ndim == 4:
        return array
    leading = (*array.shape, 1, 1)[:2] if array.ndim > 1 else (1, array.size)
    return array.reshape(*leading, -1, array.shape[-1] if array.ndim > 2 else 1)


def window(box: Box) -> tuple[slice, ...]:
    """A task's box as an index into an NCHW array."""
    return slice(box[0], box[0] + 1), *(
        slice(first, first + size) for first, size in zip(box[1::2], box[2::2], strict=True)
    )


def _whole_slices(marked: Mask) -> str:
    """Such as `rows 6-8 are`, if the marked values are exactly some slices along one axis."""
    for axis, noun in _AXES.items():
        whole = np.flatnonzero(~touched(~marked, axis)).tolist()
        if len(whole) * (marked.size // marked.shape[axis]) == np.count_nonzero(marked):
            return f"{numbered(noun, whole)} {'is' if len(whole) == 1 else 'are'}"
    return ""


def _by_sign(values: NDArray[Any], expected: NDArray[Any], wrong: Mask) -> str:
    for clipped, signed, pattern in (
        (expected, values, "negative values are not clipped to 0, as if without ReLU"),
        (values, expected, "negative values are clipped to 0, as if by ReLU"),
    ):
        if not (clipped < 0).any() and not clipped[wrong].any() and (signed[wrong] < 0).all():
            return pattern
    return ""


def _by_tile(wrong: Mask, tiles: Sequence[Box]) -> Iterator[tuple[int, str]]:
    parts = [wrong[window(box)] for box in tiles]
    # Tiles say nothing of wrong values that lie outside all of them.
    if len(parts) < 2 or sum(map(np.count_nonzero, parts)) < np.count_nonzero(wrong):
        return
    right = np.array([not part.any() for part in parts])
    if right.any() and not right.all():
        held = sum(part.size for part, is_right in zip(parts, right, strict=True) if is_right)
        first_wrong = int(np.argmin(right))
        if not right[first_wrong:].any() and first_wrong < max(len(parts) - 1, 2):
            yield held, f"wrong from the {ordinal(first_wrong + 1)} tile on"
        elif right.sum() == len(parts) - 1:
            yield held, f"only the {ordinal(first_wrong + 1)} tile is wrong"
        else:
            yield held, _only("tile", right)
    tops = [part[:, :, :1] for part in parts]
    if len({box[3] for box in tiles}) > 1 and not any(top.any() for top in tops):
        yield sum(top.size for top in tops), "only the first row of each tile is right"


def _by_axis(wrong: Mask) -> Iterator[tuple[int, str]]:
    for axis, noun in _AXES.items():
        right = ~touched(wrong, axis)
        if right.any() and len(runs(np.flatnonzero(right).tolist())) <= _MOST_RUNS:
            yield int(right.sum()) * (wrong.size // len(right)), _only(noun, right)


def _only(noun: str, right: Mask) -> str:
    """Names whichever are fewer, the right slices or the wrong ones."""
    chosen, verdict = (right, "right") if 2 * right.sum() <= len(right) else (~right, "wrong")
    return f"only {numbered(noun, np.flatnonzero(chosen).tolist())} {'is' if chosen.sum() == 1 else 'are'} {verdict}"
