"""The registers of a convolution task: CNA fetches, CORE multiplies, and the DPU finishes and writes."""

from __future__ import annotations

from rkdiff.emit import cbuf, dpu
from rkdiff.emit.hardware import BANKS, BURST_BEATS, FETCH_ROWS
from rkdiff.emit.operations import Convolution
from rkdiff.emit.settings import Address, Settings, Step, largest, text_of
from rkdiff.emit.tiling import Tile
from rkdiff.layout.weights import stored_kernels
from rkdiff.util.integers import round_up
from rkdiff.util.phrases import counted

_COUNTED_CHANNELS = 64
"""DATAIN_CHANNEL_REAL counts only the channels of the last group of this many."""
_PIXEL_MODES = {1: "ONE_CHANNEL", 3: "THREE_CHANNELS", 4: "FOUR_CHANNELS"}


def convolution_steps(conv: Convolution, tiles: list[Tile], op: int) -> list[Step]:
    blocks = ("CNA", "CORE", "DPU", "DPU_RDMA") if conv.bias or conv.addend else ("CNA", "CORE", "DPU")
    common = _common_settings(conv)
    by_size: dict[object, Settings] = {}
    steps = []
    for tile in tiles:
        rows, columns = tile.rows, tile.columns
        reuse = tile.reuses_weights, tile.reuses_data
        size = len(tile.channels), rows.outputs, rows.inputs, rows.padding, columns, tile.banks, reuse
        if size not in by_size:
            by_size[size] = _tile_settings(conv, tile, common)
        steps.append(Step(op, blocks, by_size[size], _addresses(conv, tile), conv.input.packed))
    return steps


def _common_settings(conv: Convolution) -> Settings:
    settings, shape = Settings(), conv.shape
    precision = dpu.precision_of(conv.input)
    mode = "DEPTHWISE" if conv.depthwise else "DIRECT"
    why_mode = "each channel has its own kernel" if conv.depthwise else "every kernel sums over all input channels"
    settings.set("CNA_CONV_CON1", "the type of the input", IN_PRECISION=precision, PROC_PRECISION=precision)
    settings.set("CORE_MISC_CFG", "the type of the input", PROC_PRECISION=precision)
    settings.set("CNA_CONV_CON1", why_mode, CONV_MODE=mode)
    settings.set("CORE_MISC_CFG", why_mode, DW_EN=conv.depthwise)
    settings.set(
        "CNA_CONV_CON3",
        "the shape's stride, or 1 along an axis that one kernel covers",
        CONV_X_STRIDE=conv.column_stride,
        CONV_Y_STRIDE=conv.row_stride,
    )
    settings.set(
        "CNA_CONV_CON3", "the shape's dilation", ATROUS_X_DILATION=shape.dilation, ATROUS_Y_DILATION=shape.dilation
    )
    settings.set(
        "CNA_WEIGHT_SIZE2", "the kernel's size", WEIGHT_WIDTH=shape.kernel_width, WEIGHT_HEIGHT=shape.kernel_height
    )
    unconverted = "the input arrives in the working type, so its converter is bypassed and left at a scale of one"
    settings.set("CNA_CVT_CON0", unconverted, CVT_BYPASS=1, CVT_TYPE=1, DATA_SIGN=1)
    for channel in range(4):
        settings.set(f"CNA_CVT_CON{channel + 1}", unconverted, **{f"CVT_SCALE{channel}": 1})
    settings.set("CNA_DMA_CON0", "the longest burst", DATA_BURST_LEN=BURST_BEATS, WEIGHT_BURST_LEN=BURST_BEATS)
    if conv.input.quantisation:
        settings.set("CORE_MISC_CFG", "int8 weights have zero points", QD_EN=1)
        zero = conv.input.quantisation.zero_point
        settings.set(
            "CNA_PAD_CON1", "the input's zero point; depthwise takes one byte for even channels and one for odd",
            PAD_VALUE=int.from_bytes(bytes([zero % 256] * (1 + conv.depthwise)), "little", signed=True),
        )  # fmt: skip
    dpu.after_convolution(settings, conv, mode, why_mode)
    return settings


def _tile_settings(conv: Convolution, tile: Tile, common: Settings) -> Settings:
    settings = Settings(common)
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

    def why_rows() -> str:
        share = f"{rows.outputs} of the output's {conv.shape.out_height}"
        return f"{counted(rows.inputs, 'row')} for {share}: {_why_rows(tile)}"

    def why_channels() -> str:
        return f"{channels} input channels in whole atoms of {atom}; {text_of(tile.why_channels)}"

    settings.set("CNA_DATA_SIZE0", why_rows, DATAIN_HEIGHT=rows.inputs)
    settings.set("CNA_FC_DATA_SIZE0", why_rows, DMA_HEIGHT=rows.inputs)
    settings.set("CNA_DATA_SIZE0", tile.why_columns, DATAIN_WIDTH=columns.inputs)
    settings.set("CNA_FC_DATA_SIZE0", tile.why_columns, DMA_WIDTH=columns.inputs)
    settings.set("CNA_DATA_SIZE1", why_channels, DATAIN_CHANNEL=round_up(channels, atom))
    settings.set("CNA_FC_DATA_SIZE1", why_channels, DMA_CHANNEL=round_up(channels, atom))
    settings.set(
        "CNA_DATA_SIZE1", lambda: f"those of the {channels} channels that are in the last group of {_COUNTED_CHANNELS}",
        DATAIN_CHANNEL_REAL=(channels - 1) % _COUNTED_CHANNELS + 1,
    )  # fmt: skip
    settings.set(
        "CNA_PAD_CON0", "the part of the shape's padding that lies under this tile's first window",
        PAD_TOP=rows.padding, PAD_LEFT=columns.padding,
    )  # fmt: skip


def _input_strides(settings: Settings, conv: Convolution, tile: Tile) -> None:
    """SURF_STRIDE is the way from the end of a fetch to the same rows of the next plane."""
    width, plane = conv.shape.width, conv.input.plane_stride
    if conv.input.packed:
        why = f"an input of {conv.shape.in_channels} channels is packed pixels, fetched a row at a time"
        settings.set(
            "CNA_CONV_CON1", why, NONALIGN_DMA=1, GROUP_LINE_OFF=1, ARGB_IN=_PIXEL_MODES[conv.shape.in_channels]
        )
        line, fetched = width, tile.columns.inputs
    elif conv.input.rows_are_images:
        settings.set("CNA_CONV_CON1", "each row is a one-pixel image of the batch, fetched alone", GROUP_LINE_OFF=1)
        line, fetched = conv.input.planes, 1
    elif tile.columns.inputs < width:
        settings.set(
            "CNA_CONV_CON1", "the rows of a column strip are apart, so each is fetched alone", GROUP_LINE_OFF=1
        )
        line, fetched = width, tile.columns.inputs
    else:
        settings.set("CNA_CONV_CON1", f"whole planar rows are fetched {FETCH_ROWS} at a time", GROUP_LINE_OFF=0)
        line = fetched = width * FETCH_ROWS

    def why_line() -> str:
        if conv.input.rows_are_images and not conv.input.packed:
            return f"a fetch moves on to the next one-pixel image, past the {counted(line, 'plane')} of this one"
        return f"a fetch moves on by {counted(line // width, 'row')} of {width} pixels"

    settings.set("CNA_DMA_CON1", why_line, LINE_STRIDE=line)
    settings.set(
        "CNA_DMA_CON2", lambda: f"a plane of {plane} pixels less the {fetched} of one fetch; it wraps when negative",
        SURF_STRIDE=plane - fetched,
    )  # fmt: skip


def _weights(settings: Settings, conv: Convolution, tile: Tile) -> None:
    shape, channels = conv.shape, conv.input_channels(len(tile.channels))
    kernels, each = (
        1 if conv.depthwise else stored_kernels(len(tile.channels), conv.element_bytes),
        conv.kernel_bytes(channels),
    )
    settings.set(
        "CNA_WEIGHT_SIZE0", lambda: f"{counted(kernels, 'kernel')} of {each} bytes", WEIGHT_BYTES=kernels * each
    )
    settings.set(
        "CNA_WEIGHT_SIZE1",
        lambda: f"{shape.kernel_height}x{shape.kernel_width} taps of {channels} channels of {conv.element_bytes} "
        "bytes, padded to whole atoms, and from three atoms of an entry to four",
        WEIGHT_BYTES_PER_KERNEL=each,
    )  # fmt: skip
    why = "depthwise weights count as one kernel" if conv.depthwise else tile.why_channels
    settings.set("CNA_WEIGHT_SIZE2", why, WEIGHT_KERNELS=kernels)


def _buffer(settings: Settings, conv: Convolution, tile: Tile) -> None:
    height, width, channels = tile.rows.inputs, tile.columns.inputs, conv.input_channels(len(tile.channels))
    settings.set("CNA_CBUF_CON0", tile.banks.why, DATA_BANK=tile.banks.data, WEIGHT_BANK=BANKS - tile.banks.data)
    settings.set(
        "CNA_CBUF_CON0", "set when the task before, in the same strip of columns, left all these weights in the CBUF",
        WEIGHT_REUSE=tile.reuses_weights,
    )  # fmt: skip
    settings.set("CNA_CBUF_CON0", "set when the task before left these rows in the CBUF", DATA_REUSE=tile.reuses_data)
    entries, atom = cbuf.row_entries(conv, channels, width), conv.input.atom_channels
    if conv.input.packed:
        # The count for a large grey image runs on into the bits that Mesa's database calls reserved.
        high, low = divmod(height * round_up(width, atom), largest("CNA_CBUF_CON1", "DATA_ENTRIES") + 1)
        settings.set(
            "CNA_CBUF_CON1", lambda: f"all packed pixels: {height} rows of {width}, rounded up to a multiple of {atom}",
            DATA_ENTRIES=low, RESERVED_0=high,
        )  # fmt: skip
    else:
        settings.set(
            "CNA_CBUF_CON1",
            lambda: f"a row of {width} pixels in {-(-channels // atom)} planes: an entry a pixel for each four planes, "
            "and a quarter, half or whole one for the one, two or three left over",
            DATA_ENTRIES=entries,
        )  # fmt: skip
    grains, why = cbuf.feature_grains(conv, channels, tile.rows, tile.columns)
    settings.set("CNA_CONV_CON2", why, FEATURE_GRAINS=grains)


def _output_size(settings: Settings, conv: Convolution, tile: Tile) -> None:
    height, width, channels = tile.rows.outputs, tile.columns.outputs, len(tile.channels)
    cube = dpu.Cube(
        channels, round_up(channels, conv.kernel_group), height, width,
        lambda: f"{channels} channels, computed in groups of {conv.kernel_group}; {text_of(tile.why_channels)}",
        lambda: f"{height} output rows from {tile.rows.inputs} input rows: {_why_rows(tile)}",
        lambda: f"{width} output columns from {tile.columns.inputs} input columns: {text_of(tile.why_columns)}",
    )  # fmt: skip
    settings.set("CNA_DATA_SIZE2", cube.why_width, DATAOUT_WIDTH=width)
    settings.set("CNA_DATA_SIZE3", lambda: f"{height} output rows of {width} pixels", DATAOUT_ATOMICS=height * width)
    settings.set("CORE_DATAOUT_SIZE_0", cube.why_width, DATAOUT_WIDTH=width)
    settings.set("CORE_DATAOUT_SIZE_0", cube.why_height, DATAOUT_HEIGHT=height)
    settings.set("CORE_DATAOUT_SIZE_1", cube.why_channels, DATAOUT_CHANNEL=cube.padded_channels)
    dpu.write_cube(settings, cube, conv.output, conv.kernel_group // conv.output.atom_channels)
    if conv.bias or conv.addend:
        dpu.read_cube(settings, cube)
    if conv.addend and not conv.addend.is_one_pixel:
        dpu.skip_between_reads(settings, cube, conv.addend, readers=2)


def _addresses(conv: Convolution, tile: Tile) -> tuple[Address, ...]:
    first = tile.channels.start
    source = (tile.image, first if conv.depthwise else 0, tile.rows.first_input, tile.columns.first_input)
    target = (tile.image, first, tile.rows.first_output, tile.columns.first_output)
    addresses = [
        dpu.address_in("CNA_FEATURE_DATA_ADDR", conv.input, source),
        Address(
            "CNA_DCOMP_ADDR0", conv.weights.name, conv.weight_bytes(first),
            lambda: f"past the weights of {first} earlier output channels",
        ),
        dpu.address_in("DPU_DST_BASE_ADDR", conv.output, target),
    ]  # fmt: skip
    if conv.bias:
        each = conv.bias_bytes
        addresses.append(
            Address(
                "DPU_RDMA_RDMA_BS_BASE_ADDR", conv.bias.name, first * each,
                lambda: f"past {each} bytes for each of {first} earlier output channels",
            )
        )  # fmt: skip
    if conv.addend:
        addresses += dpu.addend_addresses(conv.addend, target)
    return tuple(addresses)
