"""The registers with which the DPU reads and writes memory. Those of its arithmetic are in `stages`."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from rkdiff.emit.maps import FeatureMap, Position
from rkdiff.emit.registers.settings import Address, Settings, Step, Why, address_in
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import FLOAT16, DType

READER_MODE = "DPU_RDMA_RDMA_FEATURE_MODE_CFG"
POINTERS = ("DPU_S_POINTER", "DPU_RDMA_RDMA_S_POINTER")
_ALONE = ("DPU", "DPU_RDMA")
_BOTH_READERS_FEED_MAIN, _BOTH_READERS_FEED_ELEMENTWISE = 3, 5
"""COMB_USE: the main and the element-wise reader fetch alternate planes of one operand."""
_LARGEST_VALUE = 7
"""MINMAX_CTL: on, the maximum, and its value instead of its index."""
_LOWEST_HALF = 0xFBFF


class Cube(NamedTuple):
    """The size of what a task writes."""

    channels: int
    padded_channels: int
    height: int
    width: int
    why_channels: Why
    why_height: Why
    why_width: Why


def alternate_groups(settings: Settings, *pointers: str) -> None:
    for register in pointers:
        why = "the two register groups alternate with every task"
        settings.set(register, why, POINTER_PP_EN=1, EXECUTER_PP_EN=1, POINTER_PP_MODE=1)


def pass_through(chip: Chip, dtype: DType, result: DType) -> Settings:
    """Every stage bypassed, and results written to memory."""
    return _pass_through(chip, dtype, result).copy()


@cache
def _pass_through(chip: Chip, dtype: DType, result: DType) -> Settings:
    settings, precision = Settings(chip), dtype.precision
    alternate_groups(settings, *POINTERS)
    settings.set("DPU_FEATURE_MODE_CFG", "results go to memory", OUTPUT_MODE="MEMORY")
    settings.set("DPU_FEATURE_MODE_CFG", "the longest burst", BURST_LEN=chip.burst_beats)
    settings.set(READER_MODE, "the longest burst", BURST_LEN=chip.burst_beats)
    settings.set(READER_MODE, "the type of the features", IN_PRECISION=precision, PROC_PRECISION=precision)
    settings.set("DPU_DATA_FORMAT", "the type of the features", IN_PRECISION=precision, PROC_PRECISION=precision)
    settings.set("DPU_DATA_FORMAT", "the type of the results", OUT_PRECISION=result.precision)
    unused = "this task has no use for the stage"
    settings.set("DPU_BS_CFG", unused, BS_BYPASS=1, BS_ALU_BYPASS=1, BS_MUL_BYPASS=1, BS_RELU_BYPASS=1)
    settings.set("DPU_BN_CFG", unused, BN_BYPASS=1, BN_ALU_BYPASS=1, BN_MUL_BYPASS=1, BN_RELU_BYPASS=1)
    settings.set(
        "DPU_EW_CFG", unused, EW_BYPASS=1, EW_OP_BYPASS=1, EW_LUT_BYPASS=1, EW_OP_CVT_BYPASS=1, EW_RELU_BYPASS=1
    )
    settings.set("DPU_BS_OW_CFG", "there are no weight zero points to correct for", OD_BYPASS=1)
    settings.set("DPU_EW_CVT_SCALE_VALUE", "no scaling", EW_OP_CVT_SCALE=1)
    settings.set("DPU_OUT_CVT_SCALE", "no scaling", OUT_CVT_SCALE=1)
    settings.set("DPU_OUT_CVT_SCALE", "set in every task with float results", FP32TOFP16_EN=not result.is_integer)
    settings.set("DPU_RDMA_RDMA_ERDMA_CFG", "there is no element-wise operand", ERDMA_DISABLE=1)
    settings.set(
        "DPU_RDMA_RDMA_WEIGHT", "the four readers share the bus equally", M_WEIGHT=1, B_WEIGHT=1, N_WEIGHT=1, E_WEIGHT=1
    )
    return settings


def from_memory(source: FeatureMap, target: FeatureMap) -> Settings:
    """The start of a task without a convolution."""
    settings = pass_through(source.chip, source.dtype, target.dtype)
    why = "the DPU takes its input from memory, not from a convolution"
    settings.set("DPU_FEATURE_MODE_CFG", why, FLYING_MODE="MEMORY")
    settings.set(READER_MODE, why, FLYING_MODE=1)
    settings.set(READER_MODE, "the DPU computes on floats as fp32", MRDMA_FP16TOFP32_EN=not source.dtype.is_integer)
    return settings


def moving(common: Settings, cube: Cube, source: FeatureMap, target: FeatureMap) -> Settings:
    """Completes `from_memory` for a cube of one size."""
    settings = common.copy()
    write_cube(settings, cube, target, planes_at_once=max(source.atom_channels // target.atom_channels, 1))
    read_cube(settings, cube)
    _main_reader_skips(settings, cube, source, readers=1)
    return settings


def step(
    settings: Settings, source: FeatureMap, start: Position, target: FeatureMap, to: Position, *further: Address
) -> Step:
    """A task without a convolution."""
    ends = address_in("DPU_DST_BASE_ADDR", target, to), address_in("DPU_RDMA_RDMA_SRC_BASE_ADDR", source, start)
    return Step(_ALONE, settings, (*ends, *further))


def write_cube(settings: Settings, cube: Cube, output: FeatureMap, planes_at_once: int) -> None:
    (width, stride, _), notch = output.strides, _row_gap(cube, output)
    settings.set("DPU_DATA_CUBE_WIDTH", cube.why_width, WIDTH=cube.width)
    settings.set("DPU_DATA_CUBE_HEIGHT", cube.why_height, HEIGHT=cube.height)
    settings.set("DPU_DATA_CUBE_CHANNEL", cube.why_channels, CHANNEL=cube.padded_channels, ORIG_CHANNEL=cube.channels)
    settings.set("DPU_WDMA_SIZE_0", cube.why_channels, CHANNEL_WDMA=cube.padded_channels)
    settings.set("DPU_WDMA_SIZE_1", cube.why_width, WIDTH_WDMA=cube.width)
    settings.set("DPU_WDMA_SIZE_1", cube.why_height, HEIGHT_WDMA=cube.height)

    def why_notch() -> str:
        if output.rows_are_images:
            return f"each row is a one-pixel image of the batch: its planes - 1 = {width} - 1 = {notch}"
        return _why_gap(cube, output)

    def why_stride() -> str:
        if output.given_strides or output.packed or output.pixels == 1:
            return f"the output's planes are {stride} atoms apart"
        alignment = output.chip.plane_alignment
        return f"DST_SURF_STRIDE = round_up(OH*OW, {alignment}) = round_up({output.pixels}, {alignment}) = {stride}"

    settings.set("DPU_DATA_CUBE_NOTCH_ADDR", why_notch, NOTCH_ADDR_0=notch, NOTCH_ADDR_1=notch)
    settings.set("DPU_DST_SURF_STRIDE", why_stride, DST_SURF_STRIDE=stride)
    settings.set(
        "DPU_BS_OW_CFG",
        lambda: f"results come {planes_at_once * output.atom_channels} channels at a time, and a plane has "
        f"{output.atom_channels}: SIZE_E = {planes_at_once} - 1",
        SIZE_E_0=planes_at_once, SIZE_E_1=planes_at_once, SIZE_E_2=planes_at_once,
    )  # fmt: skip
    settings.set(
        "DPU_SURFACE_ADD",
        lambda: f"SURF_ADD = DST_SURF_STRIDE * planes written together = {stride}*{planes_at_once} = "
        f"{stride * planes_at_once}",
        SURF_ADD=stride * planes_at_once,
    )  # fmt: skip


def read_cube(settings: Settings, cube: Cube) -> None:
    settings.set("DPU_RDMA_RDMA_DATA_CUBE_WIDTH", cube.why_width, WIDTH=cube.width)
    settings.set("DPU_RDMA_RDMA_DATA_CUBE_HEIGHT", cube.why_height, HEIGHT=cube.height)
    settings.set("DPU_RDMA_RDMA_DATA_CUBE_CHANNEL", cube.why_channels, CHANNEL=cube.padded_channels)


def keep_row_gaps(settings: Settings, gap: int, why: Why) -> None:
    """States the gap after a row even where the cube has only one."""
    settings.set("DPU_DATA_CUBE_NOTCH_ADDR", why, NOTCH_ADDR_0=gap, NOTCH_ADDR_1=gap)
    settings.set("DPU_RDMA_RDMA_SRC_DMA_CFG", why, LINE_NOTCH_ADDR=gap)


def _row_gap(cube: Cube, feature: FeatureMap) -> int:
    return feature.strides.row - cube.width if cube.height > 1 or feature.packed or feature.rows_are_images else 0


def _why_gap(cube: Cube, feature: FeatureMap) -> str:
    if gap := _row_gap(cube, feature):
        return f"the atoms of a row - this tile's width = {feature.strides.row} - {cube.width} = {gap}"
    return "0, as the tile has only one row" if cube.height == 1 else f"0, as the tile has all {cube.width} columns"


def _plane_gap(cube: Cube, source: FeatureMap, readers: int) -> tuple[int, Why]:
    """What lies between the end of a tile and its start in the reader's next plane."""
    row, plane, _ = source.strides
    gap = readers * plane - (cube.height - 1) * row - cube.width
    return (
        gap,
        lambda: (
            f"readers * plane - ((rows - 1) * row + columns) = {readers}*{plane} - ({cube.height - 1}*{row} + "
            f"{cube.width}) = {gap}"
        ),
    )


def _main_reader_skips(settings: Settings, cube: Cube, source: FeatureMap, readers: int) -> None:
    gap, why = _plane_gap(cube, source, readers)
    settings.set("DPU_RDMA_RDMA_SURF_NOTCH", why, SURF_NOTCH_ADDR=gap)
    settings.set("DPU_RDMA_RDMA_SRC_DMA_CFG", lambda: _why_gap(cube, source), LINE_NOTCH_ADDR=_row_gap(cube, source))


def operand_reader_skips(settings: Settings, cube: Cube, source: FeatureMap, readers: int = 1) -> None:
    gap, why = _plane_gap(cube, source, readers)
    settings.set("DPU_RDMA_RDMA_EW_SURF_NOTCH", why, EW_SURF_NOTCH=gap)
    settings.set(
        "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT", lambda: _why_gap(cube, source), EW_LINE_NOTCH_ADDR=_row_gap(cube, source)
    )


def both_readers_skip(settings: Settings, cube: Cube, source: FeatureMap) -> None:
    _main_reader_skips(settings, cube, source, readers=2)
    operand_reader_skips(settings, cube, source, readers=2)


def read_operand(settings: Settings, operand: FeatureMap, per_pixel: bool) -> None:
    """The element-wise reader fetches a second map."""
    why = "the second operand is read from memory: " + ("a value for each pixel" if per_pixel else "one a channel")
    size, mode = f"BITS_{operand.dtype.bits}", "PER_PIXEL" if per_pixel else "PER_CHANNEL"
    settings.set("DPU_EW_CFG", why, EW_BYPASS=0, EW_OP_BYPASS=0, EW_OP_SRC="MEMORY", EDATA_SIZE=size, EW_DATA_MODE=mode)
    settings.set("DPU_RDMA_RDMA_ERDMA_CFG", why, ERDMA_DISABLE=0, ERDMA_DATA_SIZE=size, ERDMA_DATA_MODE=mode)
    why = f"the second operand's planes are {operand.plane_stride} atoms apart"
    settings.set("DPU_RDMA_RDMA_EW_SURF_STRIDE", why, EW_SURF_STRIDE=operand.plane_stride)


def operand_address(operand: FeatureMap, position: Position) -> Address:
    return address_in("DPU_RDMA_RDMA_EW_BASE_ADDR", operand, position)


def read_addend(settings: Settings, addend: FeatureMap) -> None:
    """In a convolution task the main reader is free, so it helps."""
    read_operand(settings, addend, per_pixel=not addend.is_one_pixel)
    if not addend.is_one_pixel:
        why = "an addend of several pixels is fetched by two readers, which take every other plane"
        settings.set(READER_MODE, why, MRDMA_DISABLE=0, COMB_USE=_BOTH_READERS_FEED_ELEMENTWISE)


def addend_addresses(addend: FeatureMap, position: Position) -> list[Address]:
    if addend.is_one_pixel:
        return [operand_address(addend, position)]
    return [address_in("DPU_RDMA_RDMA_SRC_BASE_ADDR", addend, position), second_plane_address(addend, position)]


def second_plane_address(source: FeatureMap, position: Position) -> Address:
    image, channel, row, column = position
    return operand_address(source, (image, channel + source.atom_channels, row, column))


def read_wide(settings: Settings, source: FeatureMap) -> None:
    """An input of twice the result's size has half the channels in an atom, so both readers fetch it."""
    why = f"a {source.dtype} input for a narrower result is fetched by two readers, which take every other plane"
    settings.set("DPU_FEATURE_MODE_CFG", why, COMB_USE=1)
    settings.set(READER_MODE, why, COMB_USE=_BOTH_READERS_FEED_MAIN)
    size = f"BITS_{source.dtype.bits}"
    settings.set("DPU_RDMA_RDMA_ERDMA_CFG", why, ERDMA_DISABLE=0, ERDMA_DATA_SIZE=size, ERDMA_DATA_MODE="PER_PIXEL")
    why = f"readers * plane = 2*{source.plane_stride} = {2 * source.plane_stride}"
    settings.set("DPU_RDMA_RDMA_EW_SURF_STRIDE", why, EW_SURF_STRIDE=2 * source.plane_stride)


def wide_step(common: Settings, cube: Cube, source: FeatureMap, target: FeatureMap, position: Position) -> Step:
    """Completes `read_wide` for one cube."""
    settings = moving(common, cube, source, target)
    both_readers_skip(settings, cube, source)
    return step(settings, source, position, target, position, second_plane_address(source, position))


def stay_in_halves(settings: Settings, why: Why) -> None:
    """The task neither widens its fp16 input nor narrows its result."""
    settings.set(READER_MODE, why, MRDMA_FP16TOFP32_EN=0)
    settings.set("DPU_OUT_CVT_SCALE", why, FP32TOFP16_EN=0)


def enlarging(source: FeatureMap, target: FeatureMap, height: int, factors: tuple[int, int]) -> Settings:
    """For `height` rows of one plane. The copies of a row leave the DPU as if they were planes."""
    (down, across), width, atom = factors, source.shape[3], source.atom_channels
    settings = from_memory(source, target)
    stay_in_halves(settings, "the values are only moved")
    why = "an enlarged atom is moved as 16-bit elements, whatever its type"
    settings.set("DPU_DATA_FORMAT", why, IN_PRECISION="INT16")
    settings.set(READER_MODE, why, IN_PRECISION="INT16")
    why = f"each pixel is repeated {across} times along its row, and each row {down} times"
    settings.set(
        "DPU_RDMA_RDMA_SRC_DMA_CFG", why, UNPOOLING_EN=1,
        KERNEL_HEIGHT=down, KERNEL_WIDTH=across, KERNEL_STRIDE_HEIGHT=down, KERNEL_STRIDE_WIDTH=across,
    )  # fmt: skip
    why, row = f"one plane of {height}x{width} pixels, each row of which becomes {across}*{width} wide", across * width
    write_cube(settings, Cube(atom, atom, height, row, why, why, why), target, planes_at_once=down)
    read_cube(settings, Cube(0, source.chip.atom_channels(FLOAT16), height, width, why, why, why))
    padding, why_padding = _plane_gap(Cube(atom, atom, height, width, why, why, why), source, 1)
    settings.set("DPU_RDMA_RDMA_SURF_NOTCH", why_padding, SURF_NOTCH_ADDR=padding)
    settings.set("DPU_DST_SURF_STRIDE", f"the copies of a row are OW = {row} atoms apart", DST_SURF_STRIDE=row)
    gap = (down - 1) * row
    why = f"past the other copies of a row: ({down} - 1)*OW = {gap}"
    settings.set("DPU_DATA_CUBE_NOTCH_ADDR", why, NOTCH_ADDR_0=gap, NOTCH_ADDR_1=gap)
    settings.set("DPU_SURFACE_ADD", f"an output plane of {target.plane_stride} atoms", SURF_ADD=target.plane_stride)
    return settings


def largest_channel(source: FeatureMap, target: FeatureMap) -> Settings:
    """For one row of fp16 pixels: the largest channel of each, written side by side."""
    _, channels, _, width = source.shape
    why = f"one row of {width} pixels of {channels} channels"
    cube = Cube(channels, source.planes * source.atom_channels, 1, width, why, why, why)
    settings = moving(from_memory(source, target), cube, source, source)
    why = "the largest channel of each pixel is written, and these lie side by side instead of in planes"
    stay_in_halves(settings, why)
    settings.set("DPU_DATA_CUBE_HEIGHT", why, MINMAX_CTL=_LARGEST_VALUE)
    settings.set("DPU_FEATURE_MODE_CFG", why, NONALIGN=1)
    settings.set("DPU_DST_SURF_STRIDE", why, DST_SURF_STRIDE=0)
    settings.set("DPU_SURFACE_ADD", why, SURF_ADD=0)
    settings.set("DPU_OUT_CVT_SHIFT", why, CVT_ROUND=1)
    settings.set("DPU_RDMA_RDMA_ERDMA_CFG", why, OV4K_BYPASS=1)
    atoms = target.row_pitch // target.atom_channels
    settings.set("DPU_FEATURE_MODE_CFG", f"ceil({width} / {target.atom_channels}) = {atoms} atoms", SURF_LEN=atoms)
    settings.set("DPU_OFFSET_PEND", "padding channels count as -65504, so they never win", OFFSET_PEND=_LOWEST_HALF)
    return settings
