"""Max and average pooling on the PPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import MapUse, Work
from rkdiff.emit.registers import ppu
from rkdiff.emit.registers.settings import Limit, Settings, Step, Why, largest
from rkdiff.emit.tiling.windows import Axis, Window, cut
from rkdiff.util.integers import ceil_div
from rkdiff.workload.geometry import ConvGeometry

LARGEST_WINDOW = 7
"""Rows or columns. The fields hold more, but the vendor's compiler never goes beyond this."""
_LINE_BUFFER_PIXELS = 128
_WIDEST_STRIP = 256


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
        overlapping = ceil_div(shape.kernel_height, shape.strides[0])
        held = _LINE_BUFFER_PIXELS >> (overlapping - 1).bit_length()
        widest = min((held - 1) * stride + kernel, _WIDEST_STRIP)
        count = min(ceil_div(shape.width + shape.pads[1] + shape.pads[3], widest), outputs)
        axis = Axis(shape.width, shape.pads[1], kernel, stride, kernel)
        edges = [number * outputs // count for number in range(count + 1)]
        return (
            [axis.window(first, end - first) for first, end in pairwise(edges)],
            lambda: (
                f"{overlapping} output rows overlap, so the line buffer holds {held} outputs of each, over {widest} "
                f"inputs; the {outputs} output columns go evenly into {count} strips"
            ),
        )
