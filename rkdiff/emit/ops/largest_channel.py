"""The largest channel of each pixel, which is the first step of a softmax."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import MapUse, Work
from rkdiff.emit.registers import dpu
from rkdiff.emit.registers.settings import Limit, Step, check_fits
from rkdiff.emit.tiling.windows import cut


@dataclass(frozen=True)
class LargestChannel(Work):
    """For fp16. The output is packed pixels of one channel, in the input's order but in rows of its own width."""

    input: FeatureMap
    output: FeatureMap

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.output, written=True)

    def steps(self) -> Iterator[Step]:
        source, target = self.input, self.output
        images, channels, _, _ = source.shape
        check_fits(source.chip, "channel count", channels, Limit.CUBE_SIDE)
        for image, (row, run) in product(range(images), enumerate(cut(range(source.pixels), target.shape[3]))):
            part = source.view((images, channels, 1, len(run)), run.start, source.strides)
            yield dpu.step(dpu.largest_channel(part, target), part, (image, 0, 0, 0), target, (image, 0, row, 0))
