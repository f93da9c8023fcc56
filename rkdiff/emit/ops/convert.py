"""Conversions between int8 and fp16, round the ops that only work in fp16."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Block, cubes
from rkdiff.emit.ops.work import MapUse, Work
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Step


@dataclass(frozen=True)
class Dequantising(Work):
    """One task turns the integers into floats, less their zero point. A second multiplies by the scale, in place."""

    input: FeatureMap
    output: FeatureMap

    def maps(self) -> Iterable[MapUse]:
        touched = self.input.planes * self.input.atom_channels
        return MapUse(self.input), MapUse(self.output, written=True, channels=touched)

    def steps(self) -> Iterator[Step]:
        quantisation, target = self.input.quantisation, self.output
        assert quantisation
        centring, scaling = dpu.from_memory(self.input, target), dpu.from_memory(target, target)
        stages.centre_input(centring, quantisation)
        stages.multiply_in_halves(scaling, quantisation.stored.scale, "the input's scale")
        for common, source in (centring, self.input), (scaling, target):
            for cube, position in cubes(Block.whole(source), False, source, target):
                yield dpu.step(dpu.moving(common, cube, source, target), source, position, target, position)


@dataclass(frozen=True)
class Quantising(Work):
    input: FeatureMap
    output: FeatureMap

    def maps(self) -> Iterable[MapUse]:
        touched = self.output.planes * self.output.atom_channels
        return MapUse(self.input, channels=touched), MapUse(self.output, written=True)

    def steps(self) -> Iterator[Step]:
        source, target = self.input, self.output
        assert target.quantisation
        common = dpu.from_memory(source, target)
        dpu.read_wide(common, source)
        stages.quantise(common, target.quantisation)
        for cube, position in cubes(Block.whole(target), False, source, target):
            yield dpu.wide_step(common, cube, source, target, position)
