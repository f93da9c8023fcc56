"""Max and average pooling on the PPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from typing import Literal

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import MapUse, Work
from rkdiff.emit.registers import ppu
from rkdiff.emit.registers.settings import Limit, Settings, Step, Why, largest
from rkdiff.emit.tiling.windows import Axis, Window, cut
from rkdiff.util.integers import ceil_div
from rkdiff.workload.geometry import ConvGeometry

LARGEST_WINDOW = 7
"""Rows or columns. The vendor's compiler goes beyond this only for a strided 8x8 maximum."""
_LINE_BUFFER_PIXELS = 128


@dataclass(frozen=True)
class Pooling(Work):
    """The result has the input's scale. A mean counts its padding, as zeros."""

    shape: ConvGeometry
    input: FeatureMap
    output: FeatureMap
    method: Literal["MAX", "AVERAGE"]

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.output, written=True)

    def steps(self) -> Iterator[Step]:
        shape, most = self.shape, largest(self.input.chip, Limit.CUBE_SIDE)
        rows = Axis(shape.height, shape.pads[0], shape.kernel_height, shape.strides[0], shape.kernel_height)
        strips, why = self._strips()
        sizes: dict[object, Settings] = {}
        pieces = cut(range(shape.in_channels), most), rows.split(shape.out_height, most), strips
        for image, channels, band, strip in product(range(shape.batch), *pieces):
            size = len(channels), band, strip.outputs, strip.inputs, strip.padding
            if size not in sizes:
                sizes[size] = ppu.pooling(self, len(channels), band, strip, why)
            source = image, channels.start, band.first_input, strip.first_input
            yield ppu.step(sizes[size], self, source, (image, channels.start, band.first_output, strip.first_output))

    def _strips(self) -> tuple[list[Window], Why]:
        """The PPU's line buffer is shared between the output rows that are under way at one time."""
        shape = self.shape
        kernel, stride, outputs = shape.kernel_width, shape.strides[1], shape.out_width
        lines = max(ceil_div(shape.kernel_height, shape.strides[0]), 2 if shape.kernel_height > 2 else 1)
        held = _LINE_BUFFER_PIXELS >> (lines - 1).bit_length()
        left = shape.pads[1]
        padding = left + max((outputs - 1) * stride + kernel - left - shape.width, 0)
        widest = max((held - 1) * stride + kernel - padding, 1)
        count = 1 if outputs <= held else ceil_div(shape.width, widest)
        starts = shape.width + padding - kernel + stride
        edges = [0, *(edge // stride for edge in accumulate((starts + n) // count for n in range(count - 1))), outputs]
        axis = Axis(shape.width, left, kernel, stride, kernel)

        def why() -> str:
            room = f"the line buffer holds {held} outputs of each of {lines} rows"
            if count == 1:
                return f"{room}, so all {outputs} columns go in one strip"
            return f"{room}, so strips = ceil(W / their inputs less padding) = ceil({shape.width} / {widest}) = {count}"

        return [axis.window(first, end - first) for first, end in pairwise(edges)], why
