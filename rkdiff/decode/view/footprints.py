"""How far into memory each address register of a task reaches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkdiff.decode.view.fields import Mask, Numbers
from rkdiff.decode.view.task import COMMON_USE, TABLE_USE
from rkdiff.decode.view.trace import TraceView

_RDMA = "DPU_RDMA_RDMA"


class Footprint(NamedTuple):
    field: str
    """The address."""
    role: str
    """What the address points at, as the schema names it."""
    used: Mask
    size: Numbers
    """Bytes from the address to the end of what is touched; 1 in a mode whose layout is not known."""
    padded_size: Numbers | None = None
    """For an output, the same with the padding channels, which may or may not be written."""


def footprints(view: TraceView) -> Iterator[Footprint]:
    def footprint(field: str, used: Mask, size: Numbers, padded_size: Numbers | None = None) -> Footprint:
        return Footprint(field, view.schema.register(field.partition(".")[0]).role, used, size, padded_size)

    yield footprint(view.input_walk.address, view.convolves, view.input_walk.size)
    weights = np.where(view.on("CNA_DCOMP_CTRL.DECOMP_CONTROL"), 1, view["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"])
    yield footprint("CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", view.convolves, weights)
    planes = view.planes(view.output_channels, view.bits("DPU_DATA_FORMAT.OUT_PRECISION"))
    sizes = _output_bytes(view, planes), _output_bytes(view, view.output_planes)
    yield footprint("DPU_DST_BASE_ADDR.DST_BASE_ADDR", view.writes_memory, *sizes)
    yield from (footprint(*operand) for operand in _operands(view))
    for block, walk in ("PPU_RDMA", view.pool_input_walk), ("PPU", view.pool_output_walk):
        yield footprint(walk.address, view.runs(block), np.where(view.on("PPU_MISC_CTRL.NONALIGN"), 1, walk.size))


def _output_bytes(view: TraceView, planes: Numbers) -> Numbers:
    height, width = view["DPU_DATA_CUBE_HEIGHT.HEIGHT"], view["DPU_DATA_CUBE_WIDTH.WIDTH"]
    groups, rest = np.divmod(planes, view.produced_group)
    stored = np.minimum(view.output_group, view.produced_group)
    planes = groups * stored + np.minimum(rest, stored)
    atoms = view.output_plane_offset(planes - 1) + (height - 1) * view.output_row(width) + width * view.output_pixel
    return np.where(view.writes_planes, atoms * view.chip.atom_bytes, 1)


def _operands(view: TraceView) -> Iterator[tuple[str, Mask, Numbers]]:
    runs = view.runs("DPU_RDMA")
    channels = np.minimum(view[f"{_RDMA}_DATA_CUBE_CHANNEL.CHANNEL"], view.output_channels)
    for stage, use in TABLE_USE.items():
        size = channels * view.table_channel_bytes(stage)
        yield f"{_RDMA}_{stage}_BASE_ADDR.{stage}_BASE_ADDR", runs & view.on(use), size
        if view.has(COMMON_USE[stage]):
            size = view.chip.table_channels * view.table_channel_bytes(stage, COMMON_USE)
            yield f"{_RDMA}_{stage}_COMMON_ADDR.{stage}_COMMON_ADDR", runs & view.on(COMMON_USE[stage]), size

    # In a shared read, the main reader takes the even planes of one tensor and the operand reader the odd ones.
    shared = view.on(f"{_RDMA}_FEATURE_MODE_CFG.COMB_USE")
    known = view.writes_planes & view.off(f"{_RDMA}_SRC_DMA_CFG.UNPOOLING_EN")
    main_bits = view.bits(f"{_RDMA}_FEATURE_MODE_CFG.IN_PRECISION")
    planes = view.planes(channels, np.where(view.convolves, view.operand_bits, main_bits))
    main = view.reader_walk("main", np.where(shared, -(-planes // 2), planes))
    enabled = view.off(f"{_RDMA}_FEATURE_MODE_CFG.MRDMA_DISABLE") & (shared | ~view.convolves)
    yield main.address, runs & enabled, np.where(known, main.size, 1)

    planes = np.where(shared, planes // 2, view.planes(channels, view.operand_bits))
    operand = view.reader_walk("operand", planes)
    per_channel = view.holds(f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_MODE", "PER_CHANNEL")
    per_pixel = known & view.holds(f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_MODE", "PER_PIXEL")
    one_a_pixel = view.holds(f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_MODE", "PER_CHANNEL_AND_PIXEL")
    sizes = [0 * planes, channels * view.operand_bits // 8, operand.size, view.pixel_operand_walk.size]
    size = np.select([planes == 0, per_channel, per_pixel, one_a_pixel], sizes, 1)
    yield operand.address, runs & view.off(f"{_RDMA}_ERDMA_CFG.ERDMA_DISABLE"), size
