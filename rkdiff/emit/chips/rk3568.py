"""The registers of the RK3566 and RK3568, where they differ from the RK3588's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rkdiff.emit.chips import shared
from rkdiff.emit.chips.dialect import Dialect, Translation, by_tile_size
from rkdiff.emit.registers.dpu import READER_MODE, alternate_groups
from rkdiff.emit.registers.settings import BeyondHardwareError, Limit, Settings, Step, largest
from rkdiff.emit.tables import TableFunction
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.streamed import TilingRules
from rkdiff.emit.tiling.tiles import Tile
from rkdiff.hardware.dtype import FLOAT16, FLOAT32
from rkdiff.util.integers import ceil_div, round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution

_POINTERS = "CNA_S_POINTER", "CMAC_S_POINTER", "CORE_S_POINTER"
_DPU_BURST = 4
_FETCH_PIXELS = 28
_MAIN_ADDRESS, _OPERAND_ADDRESS = "DPU_RDMA_RDMA_SRC_BASE_ADDR", "DPU_RDMA_RDMA_EW_BASE_ADDR"
_NO_OPERAND = "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE"
_OPERAND_BYTES = {1: 4, 2: 2, 4: 2}
"""For each bit of a reader's DATA_USE: of a bias, a weight offset and a multiplier."""


def _complete(conv: Convolution, tiles: list[Tile], steps: list[Step]) -> list[Step]:
    by_tile_size(conv, tiles, steps, _describe)
    return steps


def _describe(settings: Settings, conv: Convolution, tile: Tile) -> None:
    shape, source, channels = conv.shape, conv.input, conv.input_channels(len(tile.channels))
    alternate_groups(settings, *_POINTERS)
    why, mode = "1 for a dense convolution and 3 for a depthwise one, with the input's type", 1 + 2 * conv.depthwise
    settings.set("CMAC_MISC_CFG", why, CONV_MODE=mode, PROC_PRECISION=conv.dtype.precision)
    settings.set("CNA_DMA_CON0", "the compiler's fixed choice", FETCH_PIXEL_LEN=_FETCH_PIXELS, FETCH_EN=1)
    settings.set("CNA_DATA_SIZE1", f"the {channels} channels of the model", DATAIN_CHANNEL_REAL=channels)
    width = tile.columns.inputs
    if source.role == "input" and shape.in_channels in conv.chip.pixel_channels:
        width = round_up(width, source.atom_channels)
    why = f"the {tile.columns.inputs} columns of the tile, rounded up to whole atoms if they are an image's"
    settings.set("CNA_CBUF_CON1", why, DATA_WIDTH=width)
    settings.set("CNA_FC_DATA_SIZE0", why, DMA_WIDTH=width)
    settings.set(
        "CNA_CBUF_CON1", lambda: cbuf.why_row_entries(conv, channels, width),
        DATA_ENTRIES=cbuf.row_entries(conv, channels, width), RESERVED_0=0,
    )  # fmt: skip
    settings.set("CNA_DMA_CON1", f"LINE_STRIDE = W = {shape.width}", LINE_STRIDE=shape.width)
    why = f"the input's planes are {source.plane_stride} atoms apart"
    settings.set("CNA_DMA_CON2", why, SURF_STRIDE=source.plane_stride)
    if source.quantisation:
        zero = source.quantisation.zero_point
        settings.set("CNA_PAD_CON1", f"the input's zero point, {zero}", PAD_VALUE=zero)
    if conv.addend and not conv.addend.is_one_pixel:
        row, plane, _ = conv.addend.strides
        gap = plane - (tile.rows.outputs - 1) * row - tile.columns.outputs
        why = (
            f"plane - ((rows - 1) * row + columns) = {plane} - ({tile.rows.outputs - 1}*{row} + {tile.columns.outputs})"
        )
        settings.set("DPU_RDMA_RDMA_SURF_NOTCH", f"{why} = {gap}", SURF_NOTCH_ADDR=gap)
        settings.set("DPU_RDMA_RDMA_EW_SURF_NOTCH", f"{why} = {gap}", EW_SURF_NOTCH=gap)
    if source.packed:
        _describe_pixels(settings, conv, tile)
    _grains(settings, conv, tile)


def _describe_pixels(settings: Settings, conv: Convolution, tile: Tile) -> None:
    channels, width, atom = conv.shape.in_channels, conv.shape.width, conv.chip.atom_bytes
    line = ceil_div(width * channels * conv.element_bytes, atom)
    why = f"LINE_STRIDE = ceil(W*C * bytes / atom) = ceil({width}*{channels} * {conv.element_bytes} / {atom}) = {line}"
    settings.set("CNA_DMA_CON1", why, LINE_STRIDE=line)
    if channels == 3:
        length = tile.rows.inputs * width * channels**2
        why = f"RGB_BYTELENGTH = rows * W * C * C = {tile.rows.inputs}*{width} * 3 * 3 = {length}, in either type"
        settings.set("CNA_CONV_CON4", why, RGB_BYTELENGTH=length)
    if conv.input.quantisation:
        shared.convert_pixels(settings, channels, conv.input.quantisation)


def _grains(settings: Settings, conv: Convolution, tile: Tile) -> None:
    span, stride, stripe = conv.shape.span_height, conv.row_stride, conv.chip.stripe_pixels
    width, rows = tile.columns.outputs, tile.rows.inputs
    grains = min(span + (stripe // width + 1) * stride, rows, largest(conv.chip, Limit.GRAINS))
    settings.set(
        "CNA_CONV_CON2",
        f"FEATURE_GRAINS = min(kernel rows + ({stripe} div OW + 1) * stride, tile rows) = "
        f"min({span} + ({stripe} div {width} + 1) * {stride}, {rows}) = {grains}",
        FEATURE_GRAINS=grains,
    )


def _translate(task: Translation) -> None:
    if "PPU" in task.step.blocks:
        shared.translate_pooling(task)
        task.set("PPU_RDMA_RDMA_FLYING_MODE", "the PPU takes its input from memory", FLYING_MODE=1)
        return
    if "CNA" in task.step.blocks:
        _translate_convolution(task)
    for register in "DPU_FEATURE_MODE_CFG", READER_MODE:
        task.set(register, "the compiler's fixed choice", BURST_LEN=_DPU_BURST)
    # The writer takes its sizes from the cube, floats are converted by their types, and rows of operands have no gaps.
    task.drop(
        "DPU_WDMA_SIZE_0.CHANNEL_WDMA", "DPU_WDMA_SIZE_1.WIDTH_WDMA", "DPU_WDMA_SIZE_1.HEIGHT_WDMA",
        "DPU_OUT_CVT_SCALE.FP32TOFP16_EN", f"{READER_MODE}.MRDMA_FP16TOFP32_EN", "DPU_EW_CFG.EDATA_SIZE",
    )  # fmt: skip
    _translate_floats(task)
    if task.label("DPU_EW_CFG.EW_ALU_ALGO") == "SUBTRACT":
        _subtract(task)
    for stage, reader in ("BS", "BRDMA"), ("BN", "NRDMA"):
        _translate_reader(task, stage, reader)
    _translate_operand(task)


def _translate_convolution(task: Translation) -> None:
    task.step = task.step._replace(blocks=("CNA", "CMAC", *task.step.blocks[1:]))
    converts = not task.take("CNA_CVT_CON0.CVT_BYPASS")
    task.set("CNA_CVT_CON0", task.why("CNA_CVT_CON0.CVT_TYPE"), CVT_EN=converts)
    task.drop(
        "CNA_CONV_CON1.GROUP_LINE_OFF",
        "CNA_CONV_CON1.NONALIGN_DMA",
        "CORE_MISC_CFG.QD_EN",
        f"{READER_MODE}.MRDMA_DISABLE",
    )
    if task.label(f"{READER_MODE}.IN_PRECISION") == FLOAT16.precision and task.get(_NO_OPERAND):
        task.set(
            READER_MODE, "without an addend, the reader is left at the type of the sums", IN_PRECISION=FLOAT32.precision
        )


def _describe_table(settings: Settings, function: TableFunction, half: bool) -> None:
    if half:
        why = "the output converter cannot scale floats, so a second task does"
        settings.set("DPU_OUT_CVT_OFFSET", why, OUT_CVT_OFFSET=0)
        settings.set("DPU_OUT_CVT_SHIFT", why, MINUS_EXP=0)


def _translate_floats(task: Translation) -> None:
    """An fp32 pixel keeps the channels of an fp16 one, and so takes two atoms. One reader fetches it."""
    wide_out = task.label("DPU_DATA_FORMAT.OUT_PRECISION") == FLOAT32.precision
    wide_in = task.label("DPU_DATA_FORMAT.IN_PRECISION") == FLOAT32.precision
    if (wide_out or wide_in) and ("CNA" in task.step.blocks or _is_partial(task)):
        raise BeyondHardwareError(f"on the {task.chip} an fp16 table takes only a whole map, and no convolution")
    if wide_out:
        stride = 2 * task.get("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
        why = f"an fp32 pixel takes two atoms, so planes are {stride} apart"
        task.set("DPU_DST_SURF_STRIDE", why, DST_SURF_STRIDE=stride)
        task.set("DPU_SURFACE_ADD", why, SURF_ADD=stride)
        task.set("DPU_BS_OW_CFG", why, SIZE_E_0=1, SIZE_E_1=1, SIZE_E_2=1)
    if wide_in:
        gap = task.take("DPU_RDMA_RDMA_EW_SURF_NOTCH.EW_SURF_NOTCH") - task.get("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
        why = "the main reader fetches fp32 alone, for an fp16 datapath"
        task.drop(
            "DPU_FEATURE_MODE_CFG.COMB_USE", f"{READER_MODE}.COMB_USE", "DPU_RDMA_RDMA_EW_SURF_STRIDE.EW_SURF_STRIDE"
        )
        task.set("DPU_RDMA_RDMA_ERDMA_CFG", why, ERDMA_DISABLE=1, ERDMA_DATA_SIZE=0, ERDMA_DATA_MODE=0)
        task.set(
            "DPU_RDMA_RDMA_SURF_NOTCH",
            f"two atoms for each of the {gap} pixels that pad a plane",
            SURF_NOTCH_ADDR=2 * gap,
        )
        for register in "DPU_DATA_FORMAT", READER_MODE:
            task.set(register, why, PROC_PRECISION=FLOAT16.precision)
        task.moved[_OPERAND_ADDRESS] = ""
    if task.get("DPU_EW_CFG.EW_OP_TYPE"):
        task.set("DPU_EW_CFG", "a product's operand passes the converter in either type", EW_OP_CVT_BYPASS=0)


def _is_partial(task: Translation) -> bool:
    return any(address.offset for address in task.step.addresses if address.register != _OPERAND_ADDRESS)


def _subtract(task: Translation) -> None:
    if task.label("DPU_EW_CFG.EW_DATA_MODE") != "PER_PIXEL":
        raise BeyondHardwareError(f"the {task.chip} subtracts only maps of one size")
    why = "there is no subtraction: the operands change places, and the first stage negates the second"
    task.set("DPU_EW_CFG", why, EW_ALU_ALGO="ADD")
    task.set("DPU_BS_CFG", why, BS_BYPASS=0, BS_MUL_BYPASS=0)
    task.set("DPU_BS_MUL_CFG", why, BS_MUL_OPERAND=int(np.float16(-1).view(np.uint16)))
    task.moved = {_MAIN_ADDRESS: _OPERAND_ADDRESS, _OPERAND_ADDRESS: _MAIN_ADDRESS}


def _translate_reader(task: Translation, stage: str, reader: str) -> None:
    used, channels = (
        task.get(f"DPU_RDMA_RDMA_{reader}_CFG.{reader}_DATA_USE"),
        task.get("DPU_DATA_CUBE_CHANNEL.CHANNEL"),
    )
    task.set(f"DPU_RDMA_RDMA_{reader}_CFG", "set where the stage reads nothing", **{f"{reader}_DISABLE": not used})
    if used:
        each, atom = sum(size for bit, size in _OPERAND_BYTES.items() if used & bit), task.chip.atom_bytes
        atoms = ceil_div(channels * each, atom)
        why = f"{stage}_ATOMS = channels * bytes for each / atom = {channels}*{each} / {atom} = {atoms}"
        task.set(f"DPU_RDMA_RDMA_{stage}_LENGTH", why, **{f"{stage}_ATOMS": atoms})


def _translate_operand(task: Translation) -> None:
    """Both readers step by the main one's gaps, so an operand's own gaps can be dropped only if they are the same."""
    for own, main in (
        ("DPU_RDMA_RDMA_EW_SURF_NOTCH.EW_SURF_NOTCH", "DPU_RDMA_RDMA_SURF_NOTCH.SURF_NOTCH_ADDR"),
        ("DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR", "DPU_RDMA_RDMA_SRC_DMA_CFG.LINE_NOTCH_ADDR"),
    ):
        if task.get(own) == task.get(main):
            task.drop(own)
    if not task.get(_NO_OPERAND):
        name = "DPU_RDMA_RDMA_EW_SURF_STRIDE.EW_SURF_STRIDE"
        length, why = task.get(name), task.why(name)
        if task.get("DPU_EW_CFG.EW_OP_TYPE") and task.label("DPU_EW_CFG.EW_DATA_MODE") == "PER_PIXEL":
            length = task.get("DPU_DATA_CUBE_HEIGHT.HEIGHT") * task.get("DPU_DATA_CUBE_WIDTH.WIDTH")
            why = f"for a product, the {length} pixels of the task's part of a plane"
        task.set("DPU_RDMA_RDMA_EW_SURF_LEN", why, EW_SURF_LEN=length)


DIALECT = Dialect(
    prelude=(*_POINTERS, "CNA_CBUF_CON0"),
    kept_in_deltas=frozenset(
        {"CNA_FC_DATA_SIZE0", "CNA_FC_DATA_SIZE1", *(f"CNA_RESERVED_{offset:X}" for offset in range(0x1114, 0x1130, 4))}
    ),
    complete_convolution=_complete,
    translate=_translate,
    describe_table=_describe_table,
    tiling=TilingRules(strips_from_right=True, fills_weight_banks=True),
    widens_tables=True,
    turns_columns=True,
    loads_tables_apart=True,
    longest_delta_run=1023,
)
