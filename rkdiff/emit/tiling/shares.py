"""Shares a convolution between cores, by kernels or by rows."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from rkdiff.emit.registers.settings import BeyondHardwareError, Limit, Why, largest, text_of
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.cbuf import Banks
from rkdiff.emit.tiling.tiles import Tile, column_strips, held_width, plan, row_axis, stored_group
from rkdiff.emit.tiling.windows import Window, cut, even_parts
from rkdiff.util import limits
from rkdiff.util.integers import ceil_div, round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution


class SharedTiles(NamedTuple):
    way: str
    tiles: list[list[Tile]]
    """Of each core. All have the same number."""


class _Channels(NamedTuple):
    """The output channels of successive tasks, or of the cores."""

    runs: list[range]
    why: Why


def share_tiles(conv: Convolution, cores: int) -> SharedTiles | None:
    """None where the op stays on one core."""
    alone = plan(conv)
    return _share_depthwise(conv, alone, cores) if conv.depthwise else _share_dense(conv, alone, cores)


def _share_depthwise(conv: Convolution, alone: list[Tile], cores: int) -> SharedTiles | None:
    """By rows, with all channels in every task, unless the pixels under one kernel would then not fit."""
    channels = conv.shape.out_channels
    if channels <= conv.chip.max_output_channels and _fits_in_strips(conv, channels):
        why = f"cores share a depthwise op by rows, and each task takes all {channels} channels"
        return _by_rows(conv, cores, channels, _Channels([range(channels)], why))
    return _by_rows(conv, cores, len(alone[0].channels), _as_on_one_core(conv, alone))


def _share_dense(conv: Convolution, alone: list[Tile], cores: int) -> SharedTiles | None:
    """By kernels if their groups divide among the cores, or the weights overflow, or rows are too few. Else by rows."""
    kernels, group = conv.shape.out_channels, conv.kernel_group
    groups, enough = ceil_div(kernels, group), kernels >= cores * group
    divides = enough and groups % cores == 0
    depth = len(alone[0].channels)
    if depth < kernels or stored_group(conv) < group:
        return None if divides else _by_rows(conv, cores, depth, _as_on_one_core(conv, alone))
    if divides:
        return _by_kernels(alone, _equal_shares(kernels, group, cores))

    banks = conv.chip.banks - max(tile.banks.data for tile in alone)
    held = banks * conv.chip.bank_bytes // _unpadded_kernel_bytes(conv)
    overflow = f"{banks} weight banks hold only {held} of the {kernels} kernels" if held < kernels else ""
    if enough and (overflow or not _even_bands(conv, cores)):
        why = (
            f"{overflow or 'there are too few rows to share'}, so {cores} cores share the {groups} groups of {group} "
            "kernels, and the first cores take any left over"
        )
        return _by_kernels(alone, _Channels(even_parts(kernels, cores, group), why))
    size = max(held // group, 1) * group if overflow else kernels
    why = f"{kernels} kernels do not divide among {cores} cores in groups of {group}, so the cores share rows; " + (
        f"{overflow}, so a task takes up to {size}" if overflow else "each task computes all kernels"
    )
    return _by_rows(conv, cores, kernels, _Channels(cut(range(kernels), size), why))


def _fits_in_strips(conv: Convolution, depth: int) -> bool:
    try:
        column_strips(conv, depth)
    except BeyondHardwareError:
        return False
    return True


def _as_on_one_core(conv: Convolution, alone: list[Tile]) -> _Channels:
    return _Channels(cut(range(conv.shape.out_channels), len(alone[0].channels)), alone[0].why_channels)


def _unpadded_kernel_bytes(conv: Convolution) -> int:
    """In whole atoms, but without the padding of three atoms to four that stored weights have."""
    shape = conv.shape
    channels = round_up(shape.in_channels, conv.input.atom_channels)
    return channels * shape.kernel_height * shape.kernel_width * conv.element_bytes


def _equal_shares(kernels: int, group: int, cores: int) -> _Channels:
    each = kernels // cores // group * group
    edges = [*range(0, cores * each, each), kernels]
    return _Channels(
        [range(start, stop) for start, stop in pairwise(edges)],
        f"the {ceil_div(kernels, group)} groups of {group} kernels divide among {cores} cores, so each takes {each} of "
        f"the {kernels} (its share, rounded down to whole groups) and the last also what is left",
    )


def _by_kernels(alone: list[Tile], shares: _Channels) -> SharedTiles:
    """Every core repeats the one-core tiles, banks and all."""
    limits.check(len(alone) * len(shares.runs), limits.TASKS, "the number of tasks")
    tiles = [[tile._replace(channels=run, why_channels=shares.why) for tile in alone] for run in shares.runs]
    return SharedTiles("kernels", tiles)


def _by_rows(conv: Convolution, cores: int, depth: int, slices: _Channels) -> SharedTiles | None:
    """Strips and banks are one core's for `depth` channels. Each strip's bands of rows are dealt out in turn."""
    shape = conv.shape
    if shape.height < shape.span_height:
        return None
    strips, why_columns = column_strips(conv, depth)
    of_image: list[list[Tile]] = [[] for _ in range(cores)]
    for columns in strips:
        banks = cbuf.share_banks(conv, depth, shape.height, held_width(conv, columns))
        bands, why_rows = _bands(conv, banks, cores)
        if not bands:
            return None
        count = sum(map(len, of_image)) + len(bands) * len(slices.runs)
        limits.check(shape.batch * count, limits.TASKS, "the number of tasks")
        stay = len(slices.runs) == 1 and cbuf.resident_banks(conv, depth) + banks.data <= conv.chip.banks
        for number, rows in enumerate(bands):
            first = Tile(0, slices.runs[0], rows, columns, banks, stay and number >= cores, slices.why, why_columns)
            of_image[number % cores] += (
                first._replace(channels=run, reuses_data=run.start > 0 and not conv.depthwise, why_rows=why_rows)
                for run in slices.runs
            )
    tiles = [[tile._replace(image=image) for image in range(shape.batch) for tile in of_core] for of_core in of_image]
    return SharedTiles("rows", tiles)


def _bands(conv: Convolution, banks: Banks, cores: int) -> tuple[list[Window], Why]:
    """The fewest that fit the data banks and give every core the same number."""
    axis, outputs, limit = row_axis(conv), conv.shape.out_height, banks.why
    most = outputs if banks.rows >= axis.size else (banks.rows - axis.span) // axis.stride + 1
    if conv.shape.out_width > (widest := largest(conv.chip, Limit.CUBE_SIDE)):
        most, limit = 1, f"the DPU cannot step from one row to the next in an output over {widest} pixels wide"
    count = round_up(ceil_div(outputs, most), cores)
    return (
        _even_bands(conv, count),
        lambda: (
            f"the {outputs} output rows go in {count} even bands, dealt to {cores} cores in turn; a band may have "
            f"{most}, since {text_of(limit)}"
        ),
    )


def _even_bands(conv: Convolution, count: int) -> list[Window]:
    """That many, or none if one would have no output row or lie wholly in the padding."""
    axis, outputs = row_axis(conv), conv.shape.out_height
    if count > outputs:
        return []
    runs = even_parts(outputs, count)
    if runs[0][-1] * axis.stride + axis.span <= axis.padding or runs[-1][0] * axis.stride >= axis.padding + axis.size:
        return []
    return [axis.window(run.start, len(run)) for run in runs]
