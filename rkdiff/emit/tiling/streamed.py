"""Tiling on the RK3576 and RK3568, where weights get only the banks that they must pass through."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rkdiff.emit.registers.settings import BeyondHardwareError, Why
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.tiles import Tile, channels_per_task, column_strips, held_width
from rkdiff.emit.tiling.windows import Axis, cut
from rkdiff.util import limits
from rkdiff.util.integers import round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution


class TilingRules(NamedTuple):
    strips_from_right: bool = False
    fills_weight_banks: bool = False
    """A pointwise convolution takes only as many kernels at a time as the weight banks hold, and keeps its rows."""
    deepest_depthwise: bool = False
    """A depthwise task takes the most channels whose rows all fit, and not the fewest that fill the banks."""


def plan(conv: Convolution, rules: TilingRules) -> list[Tile]:
    """By image, channels, columns and rows, in that order. Each run of channels shares the banks anew."""
    shape = conv.shape
    axis = Axis(shape.height, shape.pads[0], shape.span_height, conv.row_stride, shape.span_height)
    depth, why_channels = channels_per_task(conv, rules.deepest_depthwise)
    if (needed := cbuf.streaming_banks(conv, depth)) > (most := conv.chip.banks - conv.chip.least_data_banks):
        raise BeyondHardwareError(f"its weights need {needed} CBUF banks, and the {conv.chip} leaves them {most}")
    strips, why_columns = column_strips(conv, depth, rules.strips_from_right)
    tiles: list[Tile] = []
    for channels in cut(range(shape.out_channels), depth):
        for columns in strips:
            banks = cbuf.share_banks(conv, len(channels), shape.height, held_width(conv, columns))
            room = (conv.chip.banks - banks.data) * conv.chip.bank_bytes
            parts, why = [channels], why_channels
            if rules.fills_weight_banks:
                parts, why = _kernel_runs(conv, channels, room, why_channels)
            stay = len(parts) == 1 and conv.weight_bytes(len(channels)) <= room
            bands = axis.split(shape.out_height, banks.rows, free_end=True)
            limits.check(shape.batch * (len(tiles) + len(bands) * len(parts)), limits.TASKS, "the number of tasks")
            tiles += (
                Tile(0, part, rows, columns, banks, stay and band > 0, why, why_columns, number > 0)
                for band, rows in enumerate(bands)
                for number, part in enumerate(parts)
            )
    return tiles + [tile._replace(image=image) for image in range(1, shape.batch) for tile in tiles]


def _kernel_runs(conv: Convolution, channels: range, room: int, why_all: Why) -> tuple[list[range], Why]:
    """Pointwise kernels in runs that fit `room` bytes, where each counts in whole entries."""
    each, group = round_up(conv.kernel_bytes(conv.shape.in_channels), conv.chip.entry_bytes), conv.kernel_group
    count = max(room // each // group, 1) * group
    if conv.depthwise or conv.shape.weight_shape[2:] != (1, 1) or count >= len(channels):
        return [channels], why_all
    return cut(channels, count), (
        f"a task computes the whole groups of {group} kernels that the weight banks hold: floor({room} / {each} / "
        f"{group}) * {group} = {count}"
    )
