"""The registers of tasks that go from memory to memory through the DPU alone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product

from rkdiff.emit import dpu
from rkdiff.emit.operations import Copy, Feature, RowClearing
from rkdiff.emit.settings import Address, Settings, Step, largest
from rkdiff.emit.windows import cut
from rkdiff.util.integers import round_up

_BLOCKS = ("DPU", "DPU_RDMA")
_SAME_SCALE = 1e-3
"""Scales this close move no int8 value by more than a quarter of a step, so a copy does not convert between them."""


def copy_steps(copy: Copy, op: int, rows: range | None = None, columns: range | None = None) -> Iterator[Step]:
    """One task an image, unless its size is more than the DPU's fields hold."""
    source, (images, _, height, width) = copy.input, copy.input.shape
    common = _from_memory(copy.output)
    _convert(common, copy)
    most = largest("DPU_DATA_CUBE_WIDTH", "WIDTH")
    bands = cut(rows or range(height), most if copy.output.shape[3] <= most else 1)
    pieces = cut(range(copy.channels), most), bands, cut(columns or range(width), most)
    for image, channels, band, strip in product(range(images), *pieces):
        padded, why = round_up(len(channels), source.atom_channels), "what is copied, in whole atoms"
        cube = dpu.Cube(padded if copy.relu else len(channels), padded, len(band), len(strip), why, why, why)
        corner = band.start, strip.start
        to = (image, copy.to_channel + channels.start, band.start + copy.corner[0], strip.start + copy.corner[1])
        addresses = (
            dpu.address_in("DPU_DST_BASE_ADDR", copy.output, to),
            dpu.address_in("DPU_RDMA_RDMA_SRC_BASE_ADDR", source, (image, copy.from_channel + channels.start, *corner)),
        )
        yield Step(op, _BLOCKS, _moving(common, cube, source, copy.output), addresses)


def clearing_steps(clearing: RowClearing, op: int) -> Iterator[Step]:
    """The last atoms of each row are taken for the channels of one pixel, multiplied by a mask and given a bias."""
    image, settings = clearing.input, _from_memory(clearing.input)
    why = "each of a row's last elements is multiplied by 1 to keep it or by 0 to clear it"
    settings.set("DPU_BS_CFG", why, BS_BYPASS=0, BS_MUL_BYPASS=0)
    settings.set("DPU_BS_MUL_CFG", why, BS_MUL_SRC="MEMORY")
    settings.set("DPU_RDMA_RDMA_BRDMA_CFG", why, BRDMA_DATA_USE=dpu.MULTIPLIER)
    why = "what is to stand in the cleared elements is added"
    settings.set("DPU_BN_CFG", why, BN_BYPASS=0, BN_ALU_BYPASS=0, BN_ALU_SRC="MEMORY", BN_ALU_ALGO="ADD")
    settings.set("DPU_RDMA_RDMA_NRDMA_CFG", why, NRDMA_DATA_USE=dpu.BIAS)

    batch, _, height, _ = image.shape
    why = f"the last {image.atom_channels} pixels of every row, as one pixel of {clearing.elements} channels"
    for rows in cut(range(batch * height), largest("DPU_DATA_CUBE_HEIGHT", "HEIGHT")):
        cube = dpu.Cube(clearing.elements, clearing.elements, len(rows), 1, why, why, why)
        start = (0, 0, rows.start, image.row_pitch - image.atom_channels)
        addresses = (
            dpu.address_in("DPU_DST_BASE_ADDR", image, start),
            dpu.address_in("DPU_RDMA_RDMA_SRC_BASE_ADDR", image, start),
            Address("DPU_RDMA_RDMA_BS_BASE_ADDR", clearing.mask, 0, "the start of the mask"),
            Address("DPU_RDMA_RDMA_BN_BASE_ADDR", clearing.fill, 0, "the start of the values to add"),
        )
        yield Step(op, _BLOCKS, _moving(settings, cube, image, image), addresses)


def _from_memory(feature: Feature) -> Settings:
    settings, why = Settings(), "the DPU takes its input from memory, not from a convolution"
    dpu.pass_through(settings, feature)
    settings.set("DPU_FEATURE_MODE_CFG", why, FLYING_MODE="MEMORY")
    settings.set(dpu.READER_MODE, why, FLYING_MODE=1)
    settings.set(dpu.READER_MODE, "the DPU computes on floats as fp32", MRDMA_FP16TOFP32_EN=not feature.quantisation)
    return settings


def _convert(settings: Settings, copy: Copy) -> None:
    before, after = copy.input.quantisation, copy.output.quantisation
    if copy.relu:
        settings.set("DPU_BS_CFG", "the shape's ReLU runs in this stage", BS_BYPASS=0, BS_RELU_BYPASS=0)
    if before is None or after is None:
        return
    alike = before.zero_point == after.zero_point and math.isclose(before.scale, after.scale, rel_tol=_SAME_SCALE)
    if copy.relu or not alike:
        why = "the input's zero point is taken off"
        settings.set("DPU_BS_CFG", why, BS_BYPASS=0, BS_ALU_BYPASS=0, BS_ALU_ALGO="ADD")
        settings.set("DPU_BS_ALU_CFG", why, BS_ALU_OPERAND=-before.zero_point % 2**32)
        settings.set("DPU_OUT_CVT_OFFSET", "the output's zero point", OUT_CVT_OFFSET=after.zero_point)
        if not alike:
            dpu.rescale(settings, before.stored.scale, "the input's scale", copy.output)


def _moving(common: Settings, cube: dpu.Cube, source: Feature, target: Feature) -> Settings:
    settings = Settings(common)
    dpu.write_cube(settings, cube, target, planes_at_once=1)
    dpu.read_cube(settings, cube)
    dpu.skip_between_reads(settings, cube, source)
    return settings
