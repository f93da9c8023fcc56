"""Chooses the convolutions to build: small enough for one task, varied in every number, and often at an edge."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rkdiff.errors import RkdiffError
from rkdiff.workload.shape import Shape

_MOST_INPUT_BYTES = 280_000
_MOST_WEIGHTS = 150_000
PARAMETERS = {
    "c": "in_channels", "h": "height", "w": "width", "oc": "out_channels", "g": "groups", "kh": "kernel_height",
    "kw": "kernel_width", "s": "stride", "d": "dilation", "padding": "pads", "e": "int8",
    "bias": "bias", "relu": "relu",
}  # fmt: skip
"""Each parameter's name in formulas, and its attribute of Shape."""


def small_convolutions(seed: int) -> Iterator[Shape]:
    """An endless series without repeats."""
    draw, seen = random.Random(f"infer {seed}"), set()
    while True:
        with suppress(RkdiffError):
            shape = _drawn(draw)
            padded_input = max(shape.in_channels, 16) * shape.height * shape.width * (1 if shape.int8 else 2)
            if (
                padded_input <= _MOST_INPUT_BYTES
                and math.prod(shape.weight_shape) <= _MOST_WEIGHTS
                and shape not in seen
            ):
                seen.add(shape)
                yield shape


def _drawn(draw: random.Random) -> Shape:
    def size(low: int, high: int) -> int:
        return int(math.exp(draw.uniform(math.log(low), math.log(high + 1))))

    channels = draw.randint(1, 4) if draw.random() < 0.2 else size(5, 600)
    kernels, groups, kind = size(1, 600), 1, draw.random()
    if kind < 0.25:
        kernels = groups = channels
    elif kind < 0.3:
        groups = draw.randint(2, 4)
        channels, kernels = groups * size(1, 16), groups * size(1, 16)
    kernel = draw.choice([(1, 1), (3, 3), (draw.randint(1, 7), draw.randint(1, 7)), (size(1, 7), size(1, 7))])
    top, left, bottom, right = (draw.randrange(side) for side in kernel * 2) if draw.random() < 0.6 else (0,) * 4
    dilation = draw.choice([1, 1, 1, 2, 3])

    def extent(side: int, before: int, after: int) -> int:
        # An input about as small as a window takes other paths through a compiler, so such inputs are made common.
        if draw.random() < 0.25:
            window = draw.choice([side, (side - 1) * dilation + 1])
            return max(window - draw.choice([0, before, before + after]), 1)
        return size(1, 160) if draw.random() < 0.5 else size(8, 80)

    height, width = extent(kernel[0], top, bottom), extent(kernel[1], left, right)
    if draw.random() < 0.25:  # An input that fills several banks of the convolution buffer.
        height = min(draw.randrange(_MOST_INPUT_BYTES) // (2 * max(channels, 16) * width) + 1, 500)
    return Shape(
        channels, height, width, kernels, *kernel, groups=groups, stride=draw.choice([1, 1, 1, 2, 2, 3, 4, 5]),
        pads=(top, left, bottom, right), dilation=dilation, bias=draw.random() < 0.4, relu=draw.random() < 0.3,
        int8=draw.random() < 0.45,
    )  # fmt: skip


def neighbours(shape: Shape) -> Iterator[Shape]:
    """For each parameter, a shape that differs in that one alone."""
    top, left, bottom, right = shape.pads
    for attribute in PARAMETERS.values():
        value = getattr(shape, attribute)
        if attribute == "pads":
            value = top + 1, left + 1, bottom, right
        elif attribute == "groups":
            value = 1 if value > 1 else math.gcd(shape.in_channels, shape.out_channels)
        else:
            value = not value if isinstance(value, bool) else value + 1 if value < 8 else value * 3 // 2
        with suppress(RkdiffError):
            if (changed := replace(shape, **{attribute: value})) != shape:
                yield changed
