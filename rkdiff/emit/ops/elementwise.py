"""Add, Sub, Mul, Div and Max on the DPU alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Block, cubes, share_block
from rkdiff.emit.ops.work import MapUse, Shares, Stored, Work, plain_constant
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Settings, Step
from rkdiff.workload.model import Constant


@dataclass(frozen=True)
class Elementwise(Work):
    """The operand has the input's size or one pixel, and the input's images or one. Div is for fp16 only."""

    operator: str
    input: FeatureMap
    operand: FeatureMap
    output: FeatureMap
    relu: bool = False

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.operand), MapUse(self.output, written=True)

    def steps(self) -> Iterator[Step]:
        return self._steps(Block.whole(self.input))

    def shares(self, cores: int) -> Shares | None:
        return share_block(Block.whole(self.input), self.input.atom_channels, cores, self._steps)

    def _steps(self, block: Block) -> Iterator[Step]:
        source, operand, target = self.input, self.operand, self.output
        common, per_pixel = dpu.from_memory(source, target), operand.pixels > 1 or operand.plane_stride > 1
        dpu.read_operand(common, operand, per_pixel)
        stages.on_two_maps(common, self.operator, source, operand, target, self.relu)
        sizes: dict[dpu.Cube, Settings] = {}
        for cube, position in cubes(block, self.operator == "Add" and not dialect_of(source.chip), source, target):
            if cube not in sizes:
                sizes[cube] = dpu.moving(common, cube, source, target)
                if per_pixel:
                    dpu.operand_reader_skips(sizes[cube], cube, operand)
            image, channel, row, column = position
            other = image % operand.shape[0], channel, *((row, column) if per_pixel else (0, 0))
            yield dpu.step(sizes[cube], source, position, target, position, dpu.operand_address(operand, other))


@dataclass(frozen=True)
class WithConstant(Work):
    """Adds to fp16 features, or multiplies them by, one number or one for each channel."""

    operator: str
    input: FeatureMap
    constant: Constant
    output: FeatureMap

    @property
    def _type(self) -> np.dtype[np.float16 | np.float32]:
        return np.dtype(np.float32) if self.operator == "Add" else np.dtype(np.float16)

    @property
    def _number(self) -> float | None:
        values = self.constant.values()
        return float(values.item()) if values.size == 1 else None

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.output, written=True)

    def constants(self, with_data: bool) -> Iterator[Stored]:
        if self._number is None:
            values = self.constant.values().reshape(-1).astype(self._type)
            yield plain_constant(self.constant.name, np.pad(values, (0, -len(values) % self.input.atom_channels)))

    def steps(self) -> Iterator[Step]:
        source, target, number = self.input, self.output, self._number
        common = dpu.from_memory(source, target)
        stages.with_constant(common, self.operator, number)
        for cube, position in cubes(Block.whole(source), True, source, target):
            table = stages.channel_address("BS", self.constant.name, position[1], self._type.itemsize)
            further = [table] if number is None else []
            yield dpu.step(dpu.moving(common, cube, source, target), source, position, target, position, *further)
