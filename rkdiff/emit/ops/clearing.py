"""Zeroes, in place, the pixels that pad the rows of a packed int8 input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.work import MapUse, Stored, Work, plain_constant
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Limit, Step, largest
from rkdiff.emit.tiling.windows import cut


@dataclass(frozen=True)
class RowClearing(Work):
    """The last atoms of each row are taken for the channels of one pixel, multiplied by a mask and given a bias."""

    image: FeatureMap

    @property
    def _elements(self) -> int:
        return self.image.atom_channels * self.image.shape[1]

    @property
    def _names(self) -> tuple[str, str]:
        return f"{self.image.name}_fill_stride_mask", f"{self.image.name}_fill_stride_bias"

    def maps(self) -> Iterable[MapUse]:
        return [MapUse(self.image, written=True)]

    def constants(self, with_data: bool) -> Iterable[Stored]:
        _, channels, _, width = self.image.shape
        kept = np.arange(self._elements) < width % self.image.atom_channels * channels
        return map(plain_constant, self._names, (kept.astype("<i2"), np.zeros(self._elements, "<i4")))

    def steps(self) -> Iterator[Step]:
        image, (mask, fill) = self.image, self._names
        settings = dpu.from_memory(image, image)
        why = "each of a row's last elements is multiplied by 1 to keep it or by 0 to clear it"
        stages.multiply_from_memory(settings, "BS", why)
        stages.add_from_memory(settings, "BN", "what is to stand in the cleared elements is added")
        operands = stages.channel_address("BS", mask, 0, 2), stages.channel_address("BN", fill, 0, 4)
        why = f"the last {image.atom_channels} pixels of every row, as one pixel of {self._elements} channels"
        for rows in cut(range(image.shape[0] * image.shape[2]), largest(image.chip, Limit.CUBE_SIDE)):
            cube = dpu.Cube(self._elements, self._elements, len(rows), 1, why, why, why)
            start = (0, 0, rows.start, image.row_pitch - image.atom_channels)
            yield dpu.step(dpu.moving(settings, cube, image, image), image, start, image, start, *operands)
