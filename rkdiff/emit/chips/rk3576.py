"""The registers with which the RK3576 fetches a convolution's input and weights. Its DPU is in `rk3576_dpu`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rkdiff.emit.chips import rk3576_dpu, shared
from rkdiff.emit.chips.dialect import Dialect, by_tile_size
from rkdiff.emit.registers.dpu import alternate_groups
from rkdiff.emit.registers.settings import Limit, Settings, Step, address_in, largest
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.streamed import TilingRules
from rkdiff.emit.tiling.tiles import Tile
from rkdiff.util.integers import round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution

_POINTERS = "CNA_S_POINTER", "CORE_S_POINTER"
_HALF_PIXEL_SHIFT = 14


def _complete(conv: Convolution, tiles: list[Tile], steps: list[Step]) -> Iterator[Step]:
    by_tile_size(conv, tiles, steps, _describe)
    filled = 0
    for before, tile, step in zip([None, *tiles], tiles, steps, strict=False):
        kept = _kept_rows(conv, before, tile)
        entries = cbuf.row_entries(conv, conv.input_channels(len(tile.channels)), tile.columns.inputs)
        yield _keeping_rows(conv, tile, step, kept, filled) if kept else step
        filled = (filled if kept else 0) + (tile.rows.inputs - kept) * entries


def _kept_rows(conv: Convolution, before: Tile | None, tile: Tile) -> int:
    """In int8, the rows that a tile shares with the one above it stay in the CBUF."""
    if not (before and conv.dtype.is_integer and tile.rows.first_output):
        return 0
    return max(before.rows.first_input + before.rows.inputs - tile.rows.first_input, 0)


def _keeping_rows(conv: Convolution, tile: Tile, step: Step, kept: int, filled: int) -> Step:
    """The input's banks are a ring. `filled` entries of it have been fetched since the top of the map."""
    settings, rows = step.settings.copy(), tile.rows
    ring = tile.banks.data * conv.chip.bank_entries
    entries = cbuf.row_entries(conv, conv.input_channels(len(tile.channels)), tile.columns.inputs)
    start = (filled - kept * entries) % ring
    settings.set("CNA_CBUF_CON2", f"in int8 the {kept} rows shared with the tile above stay in the CBUF", KEEP_ROWS=1)
    why = f"FETCH_START = entries fetched so far mod those of the input's banks = {filled} mod {ring} = {filled % ring}"
    settings.set("CNA_CBUF_CON0", why, FETCH_START=filled % ring)
    why = f"WINDOW_START = (fetched so far - kept rows * entries) mod ring = ({filled} - {kept}*{entries}) mod {ring}"
    settings.set("CNA_CBUF_CON4", f"{why} = {start}", WINDOW_START=start)
    _fetch(settings, conv, tile, rows.inputs - kept)
    position = tile.image, tile.channels.start * conv.depthwise, rows.first_input + kept, tile.columns.first_input
    first, *others = step.addresses
    return step._replace(settings=settings, addresses=(address_in(first.register, conv.input, position), *others))


def _describe(settings: Settings, conv: Convolution, tile: Tile) -> None:
    chip, channels = conv.chip, conv.input_channels(len(tile.channels))
    alternate_groups(settings, *_POINTERS)
    settings.set("CNA_CONV_CON1", "the type of the input", WEIGHT_PRECISION=conv.dtype.precision)
    settings.set("CNA_CONV_CON2", "always the most that the field holds", FEATURE_GRAINS=largest(chip, Limit.GRAINS))
    settings.set("CORE_MISC_CFG", "as DW_EN", DW_INT8_EN=conv.depthwise)
    settings.set("CORE_MISC_CFG", "the compiler always sets it", STRIPE_EN=1)
    why = "dense int8 weights have zero points; depthwise ones carry theirs"
    settings.set("CORE_MISC_CFG", why, QD_EN=conv.dtype.is_integer and not conv.depthwise)
    why = f"the {channels} channels of the model, without padding"
    settings.set("CNA_DATA_SIZE1", why, DATAIN_CHANNEL_REAL=channels, DATAIN_CHANNEL=0)
    settings.set("CNA_FC_DATA_SIZE1", why, DMA_CHANNEL=channels)
    why = f"the {len(tile.channels)} output channels of the tile, without padding"
    settings.set("CORE_DATAOUT_SIZE_1", why, DATAOUT_CHANNEL=len(tile.channels))
    if conv.input.quantisation:
        zero = conv.input.quantisation.zero_point
        settings.set("CNA_PAD_CON1", f"the input's zero point, {zero}", PAD_VALUE=zero)
    _banks(settings, conv, tile)
    _weights(settings, conv, tile)
    _padding(settings, conv, tile)
    (_pixel_rows if conv.input.packed else _planar_rows)(settings, conv, tile)
    _fetch(settings, conv, tile, tile.rows.inputs)


def _banks(settings: Settings, conv: Convolution, tile: Tile) -> None:
    chip, banks = conv.chip, tile.banks.data
    settings.set("CNA_CBUF_CON0", tile.banks.why, WEIGHT_BANK=0)
    settings.set("CNA_CBUF_CON2", tile.banks.why, DATA_END_BANK=banks)
    settings.set("CNA_CBUF_CON2", "the compiler always sets it", DATA_FETCH_EN=1)
    settings.set(
        "CNA_CBUF_CON3", f"the weights have all banks up to the last of {chip.banks}", WEIGHT_END_BANK=chip.banks
    )
    why = f"WEIGHT_START = DATA_BANK * entries of a bank = {banks}*{chip.bank_entries} = {banks * chip.bank_entries}"
    settings.set("CNA_CBUF_CON0", why, WEIGHT_START=banks * chip.bank_entries)


def _weights(settings: Settings, conv: Convolution, tile: Tile) -> None:
    each, atom = conv.kernel_bytes(conv.input_channels(len(tile.channels))), conv.chip.atom_bytes
    group = 1 + conv.layout.paired if conv.depthwise else conv.kernel_group
    why = f"KERNEL_GROUP_ATOMS = kernels * bytes per kernel / atom = {group}*{each} / {atom} = {group * each // atom}"
    settings.set("CNA_DATA_SIZE2", why, KERNEL_GROUP_ATOMS=group * each // atom)
    if conv.depthwise:
        why = "depthwise weights count as one kernel, and a second one holds any zero points"
        settings.set("CNA_WEIGHT_SIZE2", why, WEIGHT_KERNELS=group)
        why = f"WEIGHT_BYTES = kernels * bytes per kernel = {group}*{each} = {group * each}"
        settings.set("CNA_WEIGHT_SIZE0", why, WEIGHT_BYTES=group * each)


def _padding(settings: Settings, conv: Convolution, tile: Tile) -> None:
    shape = conv.shape
    bottom, right = (
        max((window.outputs - 1) * stride + span - window.padding - window.inputs, 0)
        for window, stride, span in (
            (tile.rows, conv.row_stride, shape.span_height),
            (tile.columns, conv.column_stride, shape.span_width),
        )
    )
    why = "the part of the op's padding that lies under this tile's last window"
    settings.set("CNA_PAD_CON0", why, PAD_BOTTOM=bottom, PAD_RIGHT=right)


def _planar_rows(settings: Settings, conv: Convolution, tile: Tile) -> None:
    width, channels, plane = tile.columns.inputs, conv.input_channels(len(tile.channels)), conv.input.plane_stride
    settings.set("CNA_CBUF_CON1", tile.why_columns, DATA_WIDTH=width)
    settings.set("CNA_DMA_CON4", tile.why_columns, LAST_ATOM_0=width, LAST_ATOM_1=width)
    settings.set(
        "CNA_CBUF_CON4", lambda: cbuf.why_row_entries(conv, channels, width),
        ROW_ENTRIES=cbuf.row_entries(conv, channels, width),
    )  # fmt: skip
    settings.set("CNA_DMA_CON2", f"the input's planes are {plane} atoms apart", SURF_STRIDE=plane)


def _pixel_rows(settings: Settings, conv: Convolution, tile: Tile) -> None:
    source, channels = conv.input, conv.shape.in_channels
    pitch, atoms, entries = source.row_pitch, source.strides.row, _row_entries(conv, tile)
    why = f"a row of {pitch} pixels, padding included, is {atoms} atoms in memory and {entries} entries in the CBUF"
    settings.set("CORE_MISC_CFG", "the input is packed pixels", ARGB_EN=1)
    settings.set("CNA_CBUF_CON1", why, DATA_WIDTH=pitch, DATA_ENTRIES=pitch, RESERVED_0=0)
    settings.set("CNA_CBUF_CON4", why, ROW_ENTRIES=entries)
    settings.set("CNA_DMA_CON4", why, LAST_ATOM_0=entries, LAST_ATOM_1=entries)
    settings.set("CNA_FC_DATA_SIZE0", why, DMA_WIDTH=atoms)
    settings.set("CNA_DMA_CON1", why, LINE_STRIDE=atoms)
    if source.quantisation:
        shared.convert_pixels(settings, channels, source.quantisation)
        settings.set("CNA_PAD_CON2", "the input's zero point", PIXEL_PAD_VALUE=source.quantisation.zero_point)
        if conv.folds_columns:
            _fold_columns(settings, conv, tile, source.quantisation.zero_point)
        return
    why = f"the bypassed converter is set to multiply pixels by 2^{_HALF_PIXEL_SHIFT} / 2^{_HALF_PIXEL_SHIFT}"
    settings.set("CNA_CVT_CON0", why, CVT_TYPE=0)
    for channel in range(channels):
        settings.set("CNA_CVT_CON0", why, **{f"CVT_TRUNCATE_{channel}": _HALF_PIXEL_SHIFT})
        settings.set(f"CNA_CVT_CON{channel + 1}", why, **{f"CVT_SCALE{channel}": 2**_HALF_PIXEL_SHIFT})


def _fold_columns(settings: Settings, conv: Convolution, tile: Tile, zero_point: int) -> None:
    entries, lanes, columns = _row_entries(conv, tile), conv.chip.pixel_lanes, conv.shape.kernel_width
    why = f"int8 colour rows without padding fold the kernel's columns into channels: {columns}*{lanes}"
    settings.set("CNA_CONV_CON1", why, FOLD_COLUMNS=1)
    settings.set("CNA_DATA_SIZE1", why, DATAIN_CHANNEL_REAL=columns * lanes)
    why = f"a folded row takes the entries that its pixels fill, and one for windows that reach past them: {entries}"
    settings.set("CNA_CBUF_CON1", why, DATA_ENTRIES=entries)
    settings.set("CNA_DMA_CON4", why, LAST_ATOM_0=entries - (columns > 1), LAST_ATOM_1=entries)
    padding = int.from_bytes(
        bytes([zero_point % 256] * conv.shape.in_channels).ljust(lanes, b"\0"), "little", signed=True
    )
    settings.set("CNA_PAD_CON1", f"the input's zero point, {zero_point}, in a byte for each channel", PAD_VALUE=padding)
    settings.set("CNA_PAD_CON2", "padding before the converter, which adds the zero point", PIXEL_PAD_VALUE=0)


def _row_entries(conv: Convolution, tile: Tile) -> int:
    channels = conv.input_channels(len(tile.channels))
    return cbuf.row_bytes(conv, channels, tile.columns.inputs) // conv.chip.entry_bytes


def _fetch(settings: Settings, conv: Convolution, tile: Tile, rows: int) -> None:
    """`rows` are those of the tile that are not in the CBUF yet."""
    entries, source = _row_entries(conv, tile), conv.input
    if rows < tile.rows.inputs:
        why = f"the tile's {tile.rows.inputs} rows less those that are kept = {rows}"
        settings.set("CNA_FC_DATA_SIZE0", why, DMA_HEIGHT=rows)
    why = f"FETCH_ENTRIES = fetched rows * entries of a row = {rows}*{entries} = {rows * entries}"
    settings.set("CNA_DATA_SIZE1", why, FETCH_ENTRIES=rows * entries)
    width = source.strides.row if source.packed else tile.columns.inputs
    unit = 1 if source.packed or rows * width == 1 else conv.chip.plane_alignment
    atoms = round_up(rows * width, unit)
    why = f"SURF_ATOMS = round_up(fetched rows * atoms of a row, {unit}) = round_up({rows}*{width}, {unit}) = {atoms}"
    settings.set("CNA_DMA_CON3", why, SURF_ATOMS=atoms)
    if source.packed:
        settings.set("CNA_DMA_CON2", why, SURF_STRIDE=atoms)


DIALECT = Dialect(
    prelude=(*_POINTERS, "CNA_CBUF_CON3"),
    kept_in_deltas=frozenset(
        {"CNA_FC_DATA_SIZE0", "CNA_FC_DATA_SIZE1", "CNA_DMA_CON4", "DPU_WDMA_SIZE_0", "DPU_WDMA_SIZE_1"}
    ),
    complete_convolution=_complete,
    translate=rk3576_dpu.translate,
    describe_table=rk3576_dpu.describe_table,
    tiling=TilingRules(deepest_depthwise=True),
    keeps_row_gaps=True,
    pads_activations=True,
    pools_half_means=False,
)
