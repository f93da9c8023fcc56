"""The registers of a convolution task: CNA fetches, CORE multiplies, and the DPU finishes and writes."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from rkdiff.emit.ops.copy import slope_addresses
from rkdiff.emit.registers import dpu, stages
from rkdiff.emit.registers.settings import Address, Limit, Settings, Step, address_in, largest, text_of
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.tiles import Tile
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import DType
from rkdiff.util.integers import round_up
from rkdiff.util.phrases import counted

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution

_COUNTED_CHANNELS = 64
"""DATAIN_CHANNEL_REAL counts only the channels of the last group of this many, unless the op is transposed."""
_PIXEL_MODES = {1: "ONE_CHANNEL", 3: "THREE_CHANNELS", 4: "FOUR_CHANNELS"}
_SHARING_CODES = {("rows", 2): 0x10, ("rows", 3): 0x20, ("kernels", 2): 0x40, ("kernels", 3): 0x50}
"""With these each task tells its core what is shared, and among how many."""


def convolution_steps(conv: Convolution, tiles: list[Tile]) -> list[Step]:
    blocks = ("CNA", "CORE", "DPU", "DPU_RDMA") if _has_operands(conv) else ("CNA", "CORE", "DPU")
    common = _common_settings(conv)
    by_size: dict[object, Settings] = {}
    steps = []
    for tile in tiles:
        rows, columns = tile.rows, tile.columns
        reuse = tile.reuses_weights, tile.reuses_data
        size = len(tile.channels), rows.outputs, rows.inputs, rows.padding, columns, tile.banks, reuse
        if size not in by_size:
            by_size[size] = _tile_settings(conv, tile, common)
        steps.append(Step(blocks, by_size[size], _addresses(conv, tile), conv.input.packed))
    return steps


def mark_shared(settings: Settings, way: str, cores: int) -> None:
    why = f"the code for {cores} cores that share an op by {way}"
    settings.set("CNA_CONV_CON2", why, RESERVED_0=_SHARING_CODES[way, cores])
    if way == "kernels":
        settings.set("CNA_CBUF_CON0", "cores that share an op by kernels never keep weights", WEIGHT_REUSE=0)


def _has_operands(conv: Convolution) -> bool:
    return bool(conv.bias or conv.addend or (conv.activation and conv.activation.slope_buffer))


@cache
def _settings_of_kind(chip: Chip, dtype: DType, result: DType, depthwise: bool) -> Settings:
    settings, precision = dpu.pass_through(chip, dtype, result), dtype.precision
    settings.set("CNA_CONV_CON1", "the type of the input", IN_PRECISION=precision, PROC_PRECISION=precision)
    settings.set("CORE_MISC_CFG", "the type of the input", PROC_PRECISION=precision)
    why = "each channel has its own kernel" if depthwise else "every kernel sums over all input channels"
    for register in "CNA_CONV_CON1", "DPU_FEATURE_MODE_CFG", dpu.READER_MODE:
        settings.set(register, why, CONV_MODE="DEPTHWISE" if depthwise else "DIRECT")
    settings.set("CORE_MISC_CFG", why, DW_EN=depthwise)
    unconverted = "the input arrives in the working type, so its converter is bypassed and left at a scale of one"
    settings.set("CNA_CVT_CON0", unconverted, CVT_BYPASS=1, CVT_TYPE=1, DATA_SIGN=1)
    for channel in range(4):
        settings.set(f"CNA_CVT_CON{channel + 1}", unconverted, **{f"CVT_SCALE{channel}": 1})
    beats = chip.burst_beats
    settings.set("CNA_DMA_CON0", "the longest burst", DATA_BURST_LEN=beats, WEIGHT_BURST_LEN=beats)
    return settings


def _common_settings(conv: Convolution) -> Settings:
    settings, shape = _settings_of_kind(conv.chip, conv.dtype, conv.output.dtype, conv.depthwise).copy(), conv.shape
    settings.set(
        "CNA_CONV_CON3", "the op's stride, or 1 along an axis that one kernel covers",
        CONV_X_STRIDE=conv.column_stride, CONV_Y_STRIDE=conv.row_stride,
    )  # fmt: skip
    down, across = shape.dilations
    settings.set("CNA_CONV_CON3", "the op's dilation", ATROUS_X_DILATION=across, ATROUS_Y_DILATION=down)
    settings.set(
        "CNA_WEIGHT_SIZE2", "the kernel's size", WEIGHT_WIDTH=shape.kernel_width, WEIGHT_HEIGHT=shape.kernel_height
    )
    if conv.transposed:
        why = "a transposed convolution is an ordinary one on an input whose pixels are its strides apart"
        settings.set("CNA_CONV_CON1", why, DECONV=1)
        settings.set("CNA_CONV_CON3", why, DECONV_Y_STRIDE=conv.spread[0], DECONV_X_STRIDE=conv.spread[1])
    if conv.input.quantisation:
        settings.set("CORE_MISC_CFG", "int8 weights have zero points", QD_EN=1)
        zero = conv.input.quantisation.zero_point
        settings.set(
            "CNA_PAD_CON1", f"the input's zero point, {zero}; depthwise has a byte for even channels and one for odd",
            PAD_VALUE=int.from_bytes(bytes([zero % 256] * (1 + conv.depthwise)), "little", signed=True),
        )  # fmt: skip
    stages.after_convolution(settings, conv)
    return settings


def _tile_settings(conv: Convolution, tile: Tile, common: Settings) -> Settings:
    settings = common.copy()
    _input_size(settings, conv, tile)
    _input_strides(settings, conv, tile)
    _weights(settings, conv, tile)
    _buffer(settings, conv, tile)
    _output_size(settings, conv, tile)
    return settings


def _why_rows(tile: Tile) -> str:
    return text_of(tile.why_rows or tile.banks.why)


def _input_size(settings: Settings, conv: Convolution, tile: Tile) -> None:
    rows, columns = tile.rows, tile.columns
    channels, atom = conv.input_channels(len(tile.channels)), conv.input.atom_channels
    padded = round_up(channels, atom)
    group = padded if conv.transposed else _COUNTED_CHANNELS
    last = (channels - 1) % group

    def why_rows() -> str:
        share = f"{rows.outputs} of the output's {conv.shape.out_height}"
        return f"{counted(rows.inputs, 'input row')} for {share}: {_why_rows(tile)}"

    def why_channels() -> str:
        return f"round_up(C, atom) = round_up({channels}, {atom}) = {padded}; {text_of(tile.why_channels)}"

    settings.set("CNA_DATA_SIZE0", why_rows, DATAIN_HEIGHT=rows.inputs)
    settings.set("CNA_FC_DATA_SIZE0", why_rows, DMA_HEIGHT=rows.inputs)
    settings.set("CNA_DATA_SIZE0", tile.why_columns, DATAIN_WIDTH=columns.inputs)
    settings.set("CNA_FC_DATA_SIZE0", tile.why_columns, DMA_WIDTH=columns.inputs)
    settings.set("CNA_DATA_SIZE1", why_channels, DATAIN_CHANNEL=padded)
    settings.set("CNA_FC_DATA_SIZE1", why_channels, DMA_CHANNEL=padded)
    settings.set(
        "CNA_DATA_SIZE1",
        lambda: f"DATAIN_CHANNEL_REAL = (C - 1) mod {group} = {channels - 1} mod {group} = {last}",
        DATAIN_CHANNEL_REAL=last + 1,
    )  # fmt: skip
    settings.set(
        "CNA_PAD_CON0", "the part of the op's padding that lies under this tile's first window",
        PAD_TOP=rows.padding, PAD_LEFT=columns.padding,
    )  # fmt: skip


def _input_strides(settings: Settings, conv: Convolution, tile: Tile) -> None:
    """SURF_STRIDE is the way from the end of a fetch to the same rows of the next plane."""
    source, rows = conv.input, conv.chip.fetch_rows
    width, plane, fetched = conv.shape.width, source.plane_stride, tile.columns.inputs
    whole = "H*W" if plane == source.pixels else "plane"
    line, line_formula, plane_formula = width, "W", f"{whole} - tile width"
    if source.packed:
        why = f"an input of {conv.shape.in_channels} channels is packed pixels, fetched a row at a time"
        mode = _PIXEL_MODES[conv.shape.in_channels]
        settings.set("CNA_CONV_CON1", why, NONALIGN_DMA=1, GROUP_LINE_OFF=1, ARGB_IN=mode)
    elif source.rows_are_images:
        settings.set("CNA_CONV_CON1", "each row is a one-pixel image of the batch, fetched alone", GROUP_LINE_OFF=1)
        line, line_formula, plane_formula = source.planes, "the planes of a one-pixel image", "plane - tile width"
    elif fetched < width:
        settings.set(
            "CNA_CONV_CON1", "the rows of a column strip are apart, so each is fetched alone", GROUP_LINE_OFF=1
        )
    else:
        settings.set("CNA_CONV_CON1", f"whole planar rows are fetched {rows} at a time", GROUP_LINE_OFF=0)
        line = fetched = width * rows
        line_formula, plane_formula = f"{rows}*W = {rows}*{width}", f"{whole} - {rows}*W"

    def why_plane() -> str:
        wraps = ", which wraps round in its field" if plane < fetched else ""
        return f"SURF_STRIDE = {plane_formula} = {plane} - {fetched} = {plane - fetched}{wraps}"

    settings.set("CNA_DMA_CON1", lambda: f"LINE_STRIDE = {line_formula} = {line}", LINE_STRIDE=line)
    settings.set("CNA_DMA_CON2", why_plane, SURF_STRIDE=plane - fetched)


def _weights(settings: Settings, conv: Convolution, tile: Tile) -> None:
    shape, channels = conv.shape, conv.input_channels(len(tile.channels))
    kernels = 1 if conv.depthwise else conv.layout.stored_kernels(len(tile.channels))
    each = conv.kernel_bytes(channels)
    settings.set(
        "CNA_WEIGHT_SIZE0", lambda: f"WEIGHT_BYTES = kernels * bytes per kernel = {kernels}*{each} = {kernels * each}",
        WEIGHT_BYTES=kernels * each,
    )  # fmt: skip
    settings.set(
        "CNA_WEIGHT_SIZE1",
        lambda: f"WEIGHT_BYTES_PER_KERNEL = KH*KW * stored channels * bytes = {shape.kernel_height}*"
        f"{shape.kernel_width} * {conv.layout.stored_channels(channels)} * {conv.element_bytes} = {each}; the "
        f"{channels} channels are stored in whole atoms, and a last group of three atoms as four",
        WEIGHT_BYTES_PER_KERNEL=each,
    )  # fmt: skip
    why = "depthwise weights count as one kernel" if conv.depthwise else tile.why_channels
    settings.set("CNA_WEIGHT_SIZE2", why, WEIGHT_KERNELS=kernels)


def _buffer(settings: Settings, conv: Convolution, tile: Tile) -> None:
    height, width, channels = tile.rows.inputs, tile.columns.inputs, conv.input_channels(len(tile.channels))
    banks = tile.banks.data
    settings.set("CNA_CBUF_CON0", tile.banks.why, DATA_BANK=banks, WEIGHT_BANK=conv.chip.banks - banks)
    settings.set(
        "CNA_CBUF_CON0", "set when the task before, in the same strip of columns, left all these weights in the CBUF",
        WEIGHT_REUSE=tile.reuses_weights,
    )  # fmt: skip
    settings.set("CNA_CBUF_CON0", "set when the task before left these rows in the CBUF", DATA_REUSE=tile.reuses_data)
    if conv.input.packed:
        # The count for a large grey image runs on into the bits that Mesa's database calls reserved.
        atom = conv.input.atom_channels
        pitch = round_up(width, atom)
        high, low = divmod(height * pitch, largest(conv.chip, Limit.DATA_ENTRIES) + 1)
        settings.set(
            "CNA_CBUF_CON1", lambda: f"DATA_ENTRIES = rows * round_up(W, {atom}) = {height}*{pitch} = {height * pitch}",
            DATA_ENTRIES=low, RESERVED_0=high,
        )  # fmt: skip
    else:
        entries = cbuf.row_entries(conv, channels, width)
        settings.set("CNA_CBUF_CON1", lambda: cbuf.why_row_entries(conv, channels, width), DATA_ENTRIES=entries)
    grains, why = cbuf.feature_grains(conv, channels, tile.rows, tile.columns)
    settings.set("CNA_CONV_CON2", why, FEATURE_GRAINS=grains)


def _output_size(settings: Settings, conv: Convolution, tile: Tile) -> None:
    height, width, channels = tile.rows.outputs, tile.columns.outputs, len(tile.channels)
    group, padded = conv.kernel_group, round_up(channels, conv.kernel_group)
    cube = dpu.Cube(
        channels, padded, height, width,
        lambda: f"round_up(OC, kernel group) = round_up({channels}, {group}) = {padded}; {text_of(tile.why_channels)}",
        lambda: f"{height} output rows from {tile.rows.inputs} input rows: {_why_rows(tile)}",
        lambda: f"{width} output columns from {tile.columns.inputs} input columns: {text_of(tile.why_columns)}",
    )  # fmt: skip
    settings.set("CNA_DATA_SIZE2", cube.why_width, DATAOUT_WIDTH=width)
    settings.set(
        "CNA_DATA_SIZE3", lambda: f"DATAOUT_ATOMICS = output rows * columns = {height}*{width} = {height * width}",
        DATAOUT_ATOMICS=height * width,
    )  # fmt: skip
    settings.set("CORE_DATAOUT_SIZE_0", cube.why_width, DATAOUT_WIDTH=width)
    settings.set("CORE_DATAOUT_SIZE_0", cube.why_height, DATAOUT_HEIGHT=height)
    settings.set("CORE_DATAOUT_SIZE_1", cube.why_channels, DATAOUT_CHANNEL=padded)
    dpu.write_cube(settings, cube, conv.output, group // conv.output.atom_channels)
    if _has_operands(conv):
        dpu.read_cube(settings, cube)
    if conv.addend and not conv.addend.is_one_pixel:
        dpu.both_readers_skip(settings, cube, conv.addend)


def _addresses(conv: Convolution, tile: Tile) -> tuple[Address, ...]:
    first = tile.channels.start
    source = (tile.image, first if conv.depthwise else 0, tile.rows.first_input, tile.columns.first_input)
    target = (tile.image, first, tile.rows.first_output, tile.columns.first_output)
    weights = conv.weights_start(tile.image) + conv.weight_bytes(first)
    addresses = [
        address_in("CNA_FEATURE_DATA_ADDR", conv.input, source),
        Address(
            "CNA_DCOMP_ADDR0", conv.weights.name, weights,
            lambda: f"the weights of the {first} earlier output channels end at byte {weights}",
        ),
        address_in("DPU_DST_BASE_ADDR", conv.output, target),
        *slope_addresses(conv.activation, "BN", first),
    ]  # fmt: skip
    if conv.bias:
        addresses.append(stages.channel_address("BS", conv.bias.name, first, conv.bias_bytes))
    if conv.addend:
        addresses += dpu.addend_addresses(conv.addend, target)
    return tuple(addresses)
