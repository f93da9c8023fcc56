"""Add, Sub, Mul, Div and Max on the DPU alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Block, cubes, share_block
from rkdiff.emit.ops.work import MapUse, Shares, Work
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Settings, Step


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
