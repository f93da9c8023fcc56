"""Holds the outputs of a stream to an expectation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.expectation import CHECKED_RESULT, FIRST_RESULT, Expectation
from rkdiff.compare.side import Side
from rkdiff.execute.runner import Output
from rkdiff.numerics.numbers import Numbers, check_numbers
from rkdiff.numerics.patterns import as_nchw
from rkdiff.numerics.tolerance import FP16_LIMIT, past_fp16, rms
from rkdiff.trace import Trace

_FAINT = 16
"""A channel is faint if the whole output's rms is more than this many times its own."""
_MOST_GAIN = 1024
_FEWEST_IN_CHANNEL = 64
"""The rms of fewer values may be small by chance."""


def same_outputs(ours: Mapping[str, Output], theirs: Mapping[str, Output]) -> bool:
    def bits(array: NDArray[Any]) -> NDArray[Any]:
        return array.view(f"u{array.itemsize}")

    return len(ours) == len(theirs) and all(
        (a.tensor.scales, a.tensor.zero_points) == (b.tensor.scales, b.tensor.zero_points)
        and np.array_equal(bits(a.raw), bits(b.raw))
        for a, b in zip(ours.values(), theirs.values(), strict=True)
    )


def judge_outputs(
    trace: Trace, outputs: Mapping[str, Output], expectation: Expectation
) -> tuple[str, Numbers | None, int]:
    """The worst output's name and numbers, and how many of its values are out of range."""
    judged, beyond = {}, {}
    for (name, output), expected in zip(outputs.items(), expectation.outputs, strict=False):
        tensor = output.tensor
        step = max(tensor.scales) if tensor.scales and "int" in tensor.dtype else None
        actual, expected = output.values, expected.reshape(output.values.shape)
        beyond[name] = 0
        if (
            tensor.dtype == "float16"
            and expectation.name != FIRST_RESULT
            and not np.abs(expected).max(initial=0) <= FP16_LIMIT
        ):
            lost = past_fp16(expected) | ~np.isfinite(expected)
            actual, expected, beyond[name] = np.where(lost, 0, actual), np.where(lost, 0, expected), int(lost.sum())
        arguments = actual, expected, step, output.unwritten
        judged[name] = check_numbers(*arguments, slack=expectation.slack)
        if judged[name].correct and step is None and (expectation.by_layer or expectation.name == CHECKED_RESULT):
            judged[name] = _with_faint_channels(judged[name], actual, expected, expectation.slack)
        elif not judged[name].correct:
            regions = Side(trace).regions
            tiles = [
                box
                for box, buffer in zip(regions.boxes.tolist(), regions.outputs, strict=True)
                if buffer == tensor.buffer
            ]
            judged[name] = check_numbers(*arguments, tiles, expectation.slack)
    worst = max(judged, key=lambda name: (judged[name].wrong, beyond[name], judged[name].max_error), default="")
    return worst, judged.get(worst), beyond.get(worst, 0)


def _with_faint_channels(numbers: Numbers, actual: NDArray[Any], expected: NDArray[Any], slack: float) -> Numbers:
    """A detector's output joins boxes of hundreds of pixels and scores below 1, which its rms would never test.

    Channels that are far fainter than the whole are amplified and checked again.
    """
    actual, expected = as_nchw(actual), as_nchw(expected)
    if expected[:, 0].size < _FEWEST_IN_CHANNEL or not (whole := rms(expected)):
        return numbers
    strengths = np.sqrt(np.square(expected, dtype=np.float32).mean(axis=(0, 2, 3), keepdims=True))
    gains = (whole / np.maximum(_FAINT * strengths, whole / _MOST_GAIN)).clip(1)
    if gains.max() == 1 or (again := check_numbers(actual * gains, expected * gains, slack=slack)).correct:
        return numbers
    return replace(again, max_error=numbers.max_error, histogram=numbers.histogram)
