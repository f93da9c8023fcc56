"""Features times a constant, plus a constant: Add and Mul with a constant, and a batch norm that is not folded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Block, cubes, share_block
from rkdiff.emit.ops.work import MapUse, Shares, Stored, Work, plain_constant
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import BeyondHardwareError, Step
from rkdiff.workload.model import Constant

_LARGEST_GAIN = 2**15 - 1


class StageOperands(NamedTuple):
    """As the stages take them."""

    gain: NDArray[Any] | None
    offset: NDArray[Any] | None
    step: float = 1
    """In int8, the real value of one unit of the gain."""


@dataclass(frozen=True)
class Affine(Work):
    """Each constant has one value, or one for each channel."""

    input: FeatureMap
    output: FeatureMap
    gain: Constant | None = None
    offset: Constant | None = None
    relu: bool = False

    def maps(self) -> Iterable[MapUse]:
        return MapUse(self.input), MapUse(self.output, written=True)

    def constants(self, with_data: bool) -> Iterator[Stored]:
        for _, name, values in self._in_memory():
            yield plain_constant(name, np.pad(values, (0, -len(values) % self.input.atom_channels)))

    def steps(self) -> Iterator[Step]:
        return self._steps(Block.whole(self.input))

    def shares(self, cores: int) -> Shares | None:
        return share_block(Block.whole(self.input), self.input.atom_channels, cores, self._steps)

    def _steps(self, block: Block) -> Iterator[Step]:
        source, target = self.input, self.output
        common = dpu.from_memory(source, target)
        stages.affine(common, self)
        for cube, position in cubes(block, self.offset is not None, source, target):
            further = [
                stages.channel_address(stage, name, position[1], values.itemsize)
                for stage, name, values in self._in_memory()
            ]
            yield dpu.step(dpu.moving(common, cube, source, target), source, position, target, position, *further)

    @property
    def offset_stage(self) -> str:
        return "BS" if self.operands.gain is None else "BN"

    @cached_property
    def operands(self) -> StageOperands:
        """In int8 the gain fills 16 bits, even where it is 1, so that the offset has fine steps."""
        gain, offset = (constant and constant.values().reshape(-1) for constant in (self.gain, self.offset))
        if (quantisation := self.input.quantisation) is None:
            halves = None if gain is None else _fitted(gain, "<f2")
            return StageOperands(halves, None if offset is None else _fitted(offset, "<f4"))
        real = np.ones(1, np.float32) if gain is None else gain
        step = float(np.abs(real).max()) / _LARGEST_GAIN or 1
        rounded = np.rint if self.gain and self.offset else np.trunc
        steps = _fitted(rounded(real.astype(np.float64) * _LARGEST_GAIN / (float(np.abs(real).max()) or 1)), "<i2")
        if offset is not None:
            zeros = 0 if gain is None else steps.astype(np.int64) * quantisation.zero_point
            offset = _fitted(rounded(offset / np.float32(step * quantisation.scale)) - zeros, "<i4")
        return StageOperands(steps, offset, step)

    def _in_memory(self) -> Iterator[tuple[str, str, NDArray[Any]]]:
        """The stage, the buffer and the values of each constant that has a value for each channel."""
        gain, offset, _ = self.operands
        for stage, constant, values in ("BS", self.gain, gain), (self.offset_stage, self.offset, offset):
            if constant and values is not None and len(values) > 1:
                yield stage, constant.name, values


def _fitted(values: NDArray[Any], kind: str) -> NDArray[Any]:
    bounds = np.iinfo(kind) if "i" in kind else np.finfo(kind)
    if not np.abs(values).max() <= float(bounds.max):
        raise BeyondHardwareError(f"its constant does not fit {np.dtype(kind).name}")
    return values.astype(kind)
