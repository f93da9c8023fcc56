"""Nearest-neighbour upsampling by whole factors, which the DPU's reader does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import MapUse, Work
from rkdiff.emit.registers import dpu
from rkdiff.emit.registers.settings import Limit, Step, check_fits, largest
from rkdiff.emit.tiling.windows import cut


@dataclass(frozen=True)
class Enlargement(Work):
    """One task for each plane. The result has the input's scale."""

    input: FeatureMap
    output: FeatureMap

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.output, written=True)

    def steps(self) -> Iterator[Step]:
        source, target, chip = self.input, self.output, self.input.chip
        images, channels, height, width = source.shape
        down, across = target.shape[2] // height, target.shape[3] // width
        check_fits(chip, "scale factor", max(down, across), Limit.ENLARGEMENT)
        check_fits(chip, "row", target.shape[3], Limit.CUBE_SIDE)
        check_fits(chip, "gap between rows", (down - 1) * target.shape[3], Limit.ROW_GAP)
        for rows in cut(range(height), largest(chip, Limit.CUBE_SIDE)):
            settings = dpu.enlarging(source, target, len(rows), (down, across))
            for image, channel in product(range(images), range(0, channels, source.atom_channels)):
                start, to = (image, channel, rows.start, 0), (image, channel, rows.start * down, 0)
                yield dpu.step(settings, source, start, target, to)
