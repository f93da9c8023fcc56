"""The memory that each address register of an RK3588 task reaches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkdiff.decode.task_fields import Mask, Numbers, TaskFields
from rkdiff.hardware.words import ATOM_BYTES

_OPERAND_BYTES = (4, 2, 2, 2)
"""For each bit of BRDMA_DATA_USE and NRDMA_DATA_USE, the bytes that a channel takes."""


class Access(NamedTuple):
    field: str
    """The address."""
    role: str
    """Of the buffer."""
    used: Mask
    size: Numbers
    """Bytes from the address to the end of what is touched; 1 in a mode whose layout is not known."""
    padded_size: Numbers | None = None
    """The same with the padding channels, which may or may not be written."""


def accesses(fields: TaskFields) -> Iterator[Access]:
    yield Access("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "input", fields.convolves, _input_bytes(fields))
    weights = np.where(fields.on("CNA_DCOMP_CTRL.DECOMP_CONTROL"), 1, fields["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"])
    yield Access("CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", "weights", fields.convolves, weights)
    planes = fields.planes(fields.output_channels, "DPU_DATA_FORMAT.OUT_PRECISION")
    sizes = _output_bytes(fields, planes), _output_bytes(fields, fields.output_planes)
    yield Access("DPU_DST_BASE_ADDR.DST_BASE_ADDR", "output", fields.writes_memory, *sizes)
    yield from _operands(fields)
    yield from _pooling(fields)


def _input_bytes(fields: TaskFields) -> Numbers:
    plane = (fields["CNA_DATA_SIZE0.DATAIN_HEIGHT"] - 1) * fields.input_row + fields["CNA_DATA_SIZE0.DATAIN_WIDTH"]
    packed = plane * fields.pixel_channels * fields.bits("CNA_CONV_CON1.IN_PRECISION") // 8
    planes = np.maximum(fields.planes(fields["CNA_FC_DATA_SIZE1.DMA_CHANNEL"], "CNA_CONV_CON1.IN_PRECISION"), 1)
    return np.where(fields.packed, packed, ((planes - 1) * fields.input_plane + plane) * ATOM_BYTES)


def _output_bytes(fields: TaskFields, planes: Numbers) -> Numbers:
    width, stride = fields["DPU_DATA_CUBE_WIDTH.WIDTH"], fields["DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"]
    plane = (fields["DPU_DATA_CUBE_HEIGHT.HEIGHT"] - 1) * (width + fields["DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"])
    group, within = np.divmod(planes - 1, fields["DPU_BS_OW_CFG.SIZE_E_0"])
    atoms = group * fields["DPU_SURFACE_ADD.SURF_ADD"] + within * stride + plane + width
    return np.where(fields.writes_planes, atoms * ATOM_BYTES, 1)


def _operands(fields: TaskFields) -> Iterator[Access]:
    def named(name: str) -> Numbers:
        return fields[f"DPU_RDMA_RDMA_{name}"]

    runs, channels = fields.runs("DPU_RDMA"), np.minimum(named("DATA_CUBE_CHANNEL.CHANNEL"), fields.output_channels)
    for stage, reader, role in (("BS", "BRDMA", "bias"), ("BN", "NRDMA", "constant")):
        use = named(f"{reader}_CFG.{reader}_DATA_USE")
        size = channels * np.sum([(use >> bit & 1) * count for bit, count in enumerate(_OPERAND_BYTES)], axis=0)
        yield Access(f"DPU_RDMA_RDMA_{stage}_BASE_ADDR.{stage}_BASE_ADDR", role, runs & (use != 0), size)

    width, height = named("DATA_CUBE_WIDTH.WIDTH"), named("DATA_CUBE_HEIGHT.HEIGHT")
    planes = fields.planes(channels, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION")
    plane = (height - 1) * (width + named("SRC_DMA_CFG.LINE_NOTCH_ADDR")) + width
    # In a task without convolution, the planes' distance is not a register of its own; the first plane is certain.
    atoms = np.where(fields.convolves, (planes - 1) * named("EW_SURF_STRIDE.EW_SURF_STRIDE"), 0) + plane
    size = np.where(fields.writes_planes & (named("SRC_DMA_CFG.UNPOOLING_EN") == 0), atoms * ATOM_BYTES, 1)
    shared = named("FEATURE_MODE_CFG.COMB_USE") != 0
    main = (named("FEATURE_MODE_CFG.MRDMA_DISABLE") == 0) & (shared | ~fields.convolves)
    operand = named("ERDMA_CFG.ERDMA_DISABLE") == 0
    yield Access("DPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR", "input", runs & main, size)
    # In a shared read, the second address is that of the second plane.
    yield Access("DPU_RDMA_RDMA_EW_BASE_ADDR.EW_BASE_ADDR", "input", runs & operand, np.where(shared, 0, 1))


def _pooling(fields: TaskFields) -> Iterator[Access]:
    def size(cube: str, row: Numbers, plane: Numbers) -> Numbers:
        width, height, channels = (fields[cube.format(part)] for part in ("WIDTH", "HEIGHT", "CHANNEL"))
        planes = fields.planes(channels, "PPU_DATA_FORMAT.PROC_PRECISION")
        atoms = (planes - 1) * plane + (height - 1) * row + width
        return np.where(fields.on("PPU_MISC_CTRL.NONALIGN"), 1, atoms * ATOM_BYTES)

    row, plane = (fields[f"PPU_RDMA_RDMA_SRC_{part}_STRIDE.SRC_{part}_STRIDE"] for part in ("LINE", "SURF"))
    read = size("PPU_RDMA_RDMA_CUBE_IN_{0}.CUBE_IN_{0}", row, plane)
    yield Access("PPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR", "input", fields.runs("PPU_RDMA"), read)
    row = fields["PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH"] + fields["PPU_OPERATION_MODE_CFG.NOTCH_ADDR"]
    written = size("PPU_DATA_CUBE_OUT_{0}.CUBE_OUT_{0}", row, fields["PPU_DST_SURF_STRIDE.DST_SURF_STRIDE"])
    yield Access("PPU_DST_BASE_ADDR.DST_BASE_ADDR", "output", fields.runs("PPU"), written)
