"""The registers of the PPU, which pools, and of its reader."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rkdiff.emit.maps import Position
from rkdiff.emit.registers.dpu import alternate_groups
from rkdiff.emit.registers.settings import Settings, Step, Why, address_in
from rkdiff.emit.tiling.windows import Window
from rkdiff.util.integers import round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.pooling import Pooling

_BURST_BEATS = 4
_RECIPROCAL_ONE = 2**16
_HALF_FRACTION_BITS = 10
_PAD_SIGN_BITS = 0b111


def step(settings: Settings, pool: Pooling, source: Position, target: Position) -> Step:
    addresses = (
        address_in("PPU_DST_BASE_ADDR", pool.output, target),
        address_in("PPU_RDMA_RDMA_SRC_BASE_ADDR", pool.input, source),
    )
    return Step(("PPU", "PPU_RDMA"), settings, addresses)


def pooling(pool: Pooling, channels: int, rows: Window, columns: Window, why_columns: Why) -> Settings:
    shape, source, target = pool.shape, pool.input, pool.output
    settings = Settings(source.chip)
    alternate_groups(settings, "PPU_S_POINTER", "PPU_RDMA_RDMA_S_POINTER")
    padded = round_up(channels, source.atom_channels)
    why_channels = f"round_up(C, atom) = round_up({channels}, {source.atom_channels}) = {padded}"
    why_rows = f"{rows.outputs} output rows need {rows.inputs} input rows; rows under no window are not read"
    for axis, inputs, outputs, why in (
        ("WIDTH", columns.inputs, columns.outputs, why_columns),
        ("HEIGHT", rows.inputs, rows.outputs, why_rows),
        ("CHANNEL", padded, padded, why_channels),
    ):
        settings.set(f"PPU_RDMA_RDMA_CUBE_IN_{axis}", why, **{f"CUBE_IN_{axis}": inputs})
        settings.set(f"PPU_DATA_CUBE_IN_{axis}", why, **{f"CUBE_IN_{axis}": inputs})
        settings.set(f"PPU_DATA_CUBE_OUT_{axis}", why, **{f"CUBE_OUT_{axis}": outputs})
    settings.set("PPU_OPERATION_MODE_CFG", "the kind of pool", POOLING_METHOD=pool.method)
    settings.set("PPU_OPERATION_MODE_CFG", "the PPU takes its input from memory", FLYING_MODE="MEMORY")
    row, gap = target.strides.row, target.strides.row - columns.outputs
    settings.set("PPU_OPERATION_MODE_CFG", f"OW - this strip = {row} - {columns.outputs} = {gap}", NOTCH_ADDR=gap)
    settings.set(
        "PPU_POOLING_KERNEL_CFG", "the pool's window and strides",
        KERNEL_HEIGHT=shape.kernel_height, KERNEL_WIDTH=shape.kernel_width,
        KERNEL_STRIDE_HEIGHT=shape.strides[0], KERNEL_STRIDE_WIDTH=shape.strides[1],
    )  # fmt: skip
    settings.set(
        "PPU_POOLING_PADDING_CFG", "the part of the pool's padding that lies under this task's windows",
        PAD_TOP=rows.padding, PAD_BOTTOM=_overhang(rows, shape.kernel_height, shape.strides[0]),
        PAD_LEFT=columns.padding, PAD_RIGHT=_overhang(columns, shape.kernel_width, shape.strides[1]),
    )  # fmt: skip
    settings.set("PPU_DATA_FORMAT", "the type of the features", PROC_PRECISION=source.dtype.precision)
    settings.set("PPU_RDMA_RDMA_DATA_FORMAT", "the type of the features", IN_PRECISION=f"BITS_{source.dtype.bits}")
    why = f"the atoms of an output plane of {target.pixels} pixels, with its padding: {target.plane_stride}"
    settings.set("PPU_DST_SURF_STRIDE", why, DST_SURF_STRIDE=target.plane_stride)
    settings.set("PPU_DATA_FORMAT", why, INDEX_ADD=target.plane_stride)
    settings.set("PPU_RDMA_RDMA_SRC_LINE_STRIDE", f"W = {source.strides.row}", SRC_LINE_STRIDE=source.strides.row)
    why = f"the atoms of an input plane of {source.pixels} pixels, with its padding: {source.plane_stride}"
    settings.set("PPU_RDMA_RDMA_SRC_SURF_STRIDE", why, SRC_SURF_STRIDE=source.plane_stride)
    settings.set("PPU_MISC_CTRL", "the shortest burst", BURST_LEN=_BURST_BEATS)
    if pool.method == "AVERAGE":
        _mean(settings, pool)
    return settings


def _overhang(window: Window, kernel: int, stride: int) -> int:
    return max((window.outputs - 1) * stride + kernel - window.padding - window.inputs, 0)


def _mean(settings: Settings, pool: Pooling) -> None:
    quantisation = pool.input.quantisation
    for axis, taps in ("WIDTH", pool.shape.kernel_width), ("HEIGHT", pool.shape.kernel_height):
        if quantisation:
            bits, why = _RECIPROCAL_ONE // taps, f"floor(2^16 / {taps})"
        else:
            # The same number as in fp16, but with an exponent of six bits, whose bias is 16 more.
            bits = int(np.float16(1 / taps).view(np.uint16)) + (16 << _HALF_FRACTION_BITS)
            why = f"1 / {taps} as a 17-bit float"
        settings.set(f"PPU_RECIP_KERNEL_{axis}", why, **{f"RECIP_KERNEL_{axis}": bits})
    if quantisation:
        why = f"padding counts as a real zero, which is the zero point {quantisation.zero_point}"
        settings.set("PPU_PADDING_VALUE_1_CFG", why, PAD_VALUE_0=quantisation.zero_point % 2**32)
        sign = _PAD_SIGN_BITS if quantisation.zero_point < 0 else 0
        settings.set("PPU_PADDING_VALUE_2_CFG", f"{why}; these are its sign bits", PAD_VALUE_1=sign)
