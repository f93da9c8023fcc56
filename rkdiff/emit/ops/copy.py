"""Work that goes from memory to memory through the DPU alone: copies, and activations without a convolution."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from rkdiff.emit.activation import Activation
from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap, Position
from rkdiff.emit.ops.work import MapUse, Shares, Stored, Work, plain_constant
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Address, Limit, Settings, Step, largest
from rkdiff.emit.tiling.windows import cut, even_parts
from rkdiff.util.integers import ceil_div, round_up


class Block(NamedTuple):
    """A part of each image of a map, and the reason for its size."""

    channels: range
    rows: range
    columns: range
    why: str = "all that the op covers, in whole atoms, unless that is more than a size field holds"

    @classmethod
    def whole(cls, feature: FeatureMap, channels: int = 0) -> Block:
        return cls(range(channels or feature.shape[1]), range(feature.shape[2]), range(feature.shape[3]))


def cubes(block: Block, padded: bool, *maps: FeatureMap) -> Iterator[tuple[dpu.Cube, Position]]:
    """One for each image of the first map, unless its size is more than the DPU's fields hold.

    With `padded`, the channels that only fill the last atom count as real ones.
    """
    chip, atom = maps[0].chip, max(feature.atom_channels for feature in maps)
    most = largest(chip, Limit.CUBE_SIDE)
    strips = cut(block.columns, most)
    gap = max(feature.strides.row for feature in maps) - len(strips[-1])
    bands = cut(block.rows, most if gap <= largest(chip, Limit.ROW_GAP) else 1)
    for image, channels, band, strip in product(range(maps[0].shape[0]), cut(block.channels, most), bands, strips):
        whole = round_up(len(channels), atom)
        cube = dpu.Cube(whole if padded else len(channels), whole, len(band), len(strip), *[block.why] * 3)
        yield cube, (image, channels.start, band.start, strip.start)


def share_block(block: Block, atom: int, cores: int, steps: Callable[[Block], Iterable[Step]]) -> Shares | None:
    """By rows, else planes, else columns: the first of which there is one for each core."""
    channels, height, width = len(block.channels), len(block.rows), len(block.columns)
    if height >= cores:
        why = f"{cores} cores share the {height} rows evenly"
        parts = [block._replace(rows=rows, why=why) for rows in even_parts(height, cores)]
    elif ceil_div(channels, atom) >= cores:
        why = f"with too few rows, {cores} cores share the {ceil_div(channels, atom)} planes evenly"
        parts = [block._replace(channels=run, why=why) for run in even_parts(channels, cores, atom)]
    elif width >= cores:
        why = f"with too few rows and planes, {cores} cores share {width} columns evenly"
        parts = [block._replace(columns=columns, why=why) for columns in even_parts(width, cores)]
    else:
        return None
    return [list(steps(part)) for part in parts]


def slope_constants(activation: Activation | None, output: FeatureMap, channels: int) -> Iterator[Stored]:
    """The buffer of an activation that has a slope for each channel, with room for that many."""
    if activation and activation.slope_buffer:
        slopes = activation.stored_slopes(output.dtype.is_integer)
        yield plain_constant(activation.slope_buffer, np.pad(slopes, (0, channels - len(slopes))))


def slope_addresses(activation: Activation | None, stage: str, channel: int) -> list[Address]:
    if activation and activation.slope_buffer:
        return [stages.channel_address(stage, activation.slope_buffer, channel, np.float16().itemsize)]
    return []


@dataclass(frozen=True)
class Copy(Work):
    """Whole planes from one feature map to another. In int8 it converts between their scales."""

    input: FeatureMap
    output: FeatureMap
    channels: int = 0
    """0 for all of the input's."""
    from_channel: int = 0
    to_channel: int = 0
    activation: Activation | None = None
    corner: tuple[int, int] = (0, 0)
    """The row and column of the output at which the copy starts."""

    def maps(self) -> Iterable[MapUse]:
        touched = self.channels or self.input.planes * self.input.atom_channels
        return MapUse(self.input), MapUse(self.output, written=True, channels=touched)

    def constants(self, with_data: bool) -> Iterable[Stored]:
        return slope_constants(self.activation, self.output, self.input.planes * self.input.atom_channels)

    def steps(self) -> Iterator[Step]:
        return self._steps(Block.whole(self.input, self.channels))

    def shares(self, cores: int) -> Shares | None:
        return share_block(Block.whole(self.input, self.channels), self.input.atom_channels, cores, self._steps)

    def _steps(self, block: Block) -> Iterator[Step]:
        source, target, activation = self.input, self.output, self.activation
        common = dpu.from_memory(source, target)
        stages.on_one_map(common, source, target, activation)
        sizes: dict[dpu.Cube, Settings] = {}
        dialect = dialect_of(source.chip)
        padded = activation is not None and bool(activation.table or not dialect or dialect.pads_activations)
        for cube, (image, channel, row, column) in cubes(block, padded, source, target):
            if cube not in sizes:
                sizes[cube] = dpu.moving(common, cube, source, target)
                if activation and (gap := source.shape[3] - cube.width) <= largest(source.chip, Limit.ROW_GAP) and gap:
                    why = f"W - this tile's width = {source.shape[3]} - {cube.width} = {gap}, even with one row"
                    dpu.keep_row_gaps(sizes[cube], gap, why)
            start = image, self.from_channel + channel, row, column
            to = image, self.to_channel + channel, row + self.corner[0], column + self.corner[1]
            slopes = slope_addresses(activation, stages.slope_stage(activation, source), channel) if activation else []
            yield dpu.step(sizes[cube], source, start, target, to, *slopes)
