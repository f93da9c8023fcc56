"""The sizes of a convolution or of a pool, with a stride and a dilation for each axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rkdiff.workload.model import Operation, Sizes
from rkdiff.workload.sizes import ConvSizes


@dataclass(frozen=True)
class ConvGeometry(ConvSizes):
    in_channels: int
    height: int
    width: int
    out_channels: int
    kernel_height: int = 1
    kernel_width: int = 1
    batch: int = 1
    groups: int = 1
    strides: tuple[int, int] = (1, 1)
    """Between rows, and between columns."""
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, left, bottom, right."""
    dilations: tuple[int, int] = (1, 1)

    @classmethod
    def of(cls, operation: Operation, input: Sizes, weights: Sizes | None = None) -> ConvGeometry:
        """That of a Conv or, without weights, of a pool, which is like a depthwise convolution.

        An op with one spatial axis has one row. With `ceil_mode`, the padding at the end covers the last window.
        """
        given, rank = operation.attributes, len(input) - 2

        def pair(values: Sequence[int], missing: int) -> tuple[int, int]:
            return (values[0], values[1]) if len(values) == 2 else (missing, values[0] if values else missing)

        sizes, kernel = pair(input[2:], 1), pair(weights[2:] if weights else given.get("kernel_shape", input[2:]), 1)
        strides, dilations = pair(given.get("strides", ()), 1), pair(given.get("dilations", ()), 1)
        before, after = list(pair(given.get("pads", ())[:rank], 0)), list(pair(given.get("pads", ())[rank:], 0))
        for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
            span = (kernel[axis] - 1) * dilations[axis] + 1
            if given.get("auto_pad", "").startswith("SAME"):
                total = max(span - 1 - (size - 1) % stride, 0)
                before[axis] = (total + (given["auto_pad"] == "SAME_LOWER")) // 2
                after[axis] = total - before[axis]
            elif given.get("ceil_mode"):
                extra = (span - size - before[axis] - after[axis]) % stride
                after[axis] += extra if after[axis] + extra < span else 0
        return cls(
            input[1], *sizes, weights[0] if weights else input[1], *kernel, input[0],
            given.get("group", 1 if weights else input[1]),
            strides, (before[0], before[1], after[0], after[1]), dilations,
        )  # fmt: skip
