"""Cuts a convolution into tiles that fit the CBUF: by image, columns, rows and channels, in that order."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, NamedTuple

from rkdiff.emit.registers.settings import BeyondHardwareError, Limit, Why, largest
from rkdiff.emit.tiling import cbuf
from rkdiff.emit.tiling.cbuf import Banks
from rkdiff.emit.tiling.windows import Axis, Window, cut
from rkdiff.util import limits
from rkdiff.util.integers import ceil_div, round_up

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution


class Tile(NamedTuple):
    """What one task computes."""

    image: int
    channels: range
    """Of the output."""
    rows: Window
    columns: Window
    banks: Banks
    reuses_weights: bool
    why_channels: Why
    why_columns: Why
    reuses_data: bool = False
    why_rows: Why | None = None
    """Where the banks are not the reason."""


def row_axis(conv: Convolution) -> Axis:
    """A model's input is read in whole strides, even where the kernel is shorter; other maps only as far as needed."""
    shape = conv.shape
    reach = max(shape.span_height, conv.row_stride) if conv.input.role == "input" else shape.span_height
    return Axis(shape.height, shape.pads[0], shape.span_height, conv.row_stride, reach)


def _column_axis(conv: Convolution) -> Axis:
    shape = conv.shape
    reach = max(shape.span_width, conv.column_stride) if conv.input.role == "input" else shape.span_width
    to_end = reach >= conv.column_stride or shape.kernel_width > 1
    return Axis(shape.width, shape.pads[1], shape.span_width, conv.column_stride, reach, to_end)


def stored_group(conv: Convolution) -> int:
    """Kernels that are stored together: half a group where whole ones would leave no bank for the input."""
    crowded = not conv.depthwise and cbuf.streaming_banks(conv, conv.shape.out_channels) >= conv.chip.banks
    return conv.kernel_group // 2 if crowded else conv.kernel_group


def plan(conv: Convolution) -> list[Tile]:
    """The tiles as they run on one core."""
    shape, axis = conv.shape, row_axis(conv)
    depth, why_channels = channels_per_task(conv)
    slices = cut(range(shape.out_channels), depth)
    strips, why_columns = column_strips(conv, depth)
    tiles: list[Tile] = []
    for columns in strips:
        banks = cbuf.share_banks(conv, depth, shape.height, held_width(conv, columns))
        bands, why_rows = axis.split(shape.out_height, banks.rows), None
        if shape.out_width > (most := largest(conv.chip, Limit.CUBE_SIDE)):
            bands = [axis.window(row, 1) for row in range(shape.out_height)]
            why_rows = f"the DPU cannot step from one row to the next in an output over {most} pixels wide"
        limits.check(shape.batch * (len(tiles) + len(bands) * len(slices)), limits.TASKS, "the number of tasks")
        stay = len(slices) == 1 and not why_rows and cbuf.resident_banks(conv, depth) + banks.data <= conv.chip.banks
        tiles += (
            Tile(0, channels, rows, columns, banks, stay and number > 0, why_channels, why_columns, why_rows=why_rows)
            for number, rows in enumerate(bands)
            for channels in slices
        )
    return tiles + [tile._replace(image=image) for image in range(1, shape.batch) for tile in tiles]


def plan_transposed(conv: Convolution) -> list[Tile]:
    """Bands of whole rows. Each makes all outputs whose kernels end before the first input row that it lacks."""
    shape, apart = conv.shape, conv.spread[0]
    depth, why_channels = channels_per_task(conv)
    banks = cbuf.share_banks(conv, depth, shape.height, shape.width)
    under_kernel = min(ceil_div(shape.span_height, apart) + 1, shape.height)
    too_wide = shape.out_width > largest(conv.chip, Limit.INPUT_WIDTH)
    if banks.rows < under_kernel or too_wide or shape.width > _longest_row(conv, conv.input_channels(depth)):
        raise BeyondHardwareError(f"the rows of {shape.width} pixels under its kernel do not fit the CBUF")
    bands, first = [], 0
    while first < shape.out_height:
        start = first - shape.pads[0]
        row = min(ceil_div(max(start, 0), apart), shape.height - 1)
        inputs = min(banks.rows, shape.height - row)
        outputs = shape.out_height - first
        if row + inputs < shape.height:
            outputs = min(outputs, (row + inputs) * apart - shape.span_height + 1 - start)
        bands.append(Window(first, outputs, row, inputs, row * apart - start))
        first += outputs
    stay = depth == shape.out_channels and cbuf.resident_banks(conv, depth) + banks.data <= conv.chip.banks
    columns, why = (
        Window(0, shape.out_width, 0, shape.width, shape.pads[1]),
        "a transposed convolution takes whole rows",
    )
    return [
        Tile(image, channels, rows, columns, banks, stay and number > 0, why_channels, why)
        for image in range(shape.batch)
        for number, rows in enumerate(bands)
        for channels in cut(range(shape.out_channels), depth)
    ]


def held_width(conv: Convolution, columns: Window) -> int:
    """Banks are counted for whole packed rows, even where a stride leaves their end unread."""
    return conv.shape.width if conv.input.packed and columns.outputs == conv.shape.out_width else columns.inputs


def channels_per_task(conv: Convolution, deepest: bool = False) -> tuple[int, Why]:
    channels, group = conv.shape.out_channels, stored_group(conv)
    if group < conv.kernel_group:
        return min(group, channels), lambda: f"a task computes {group} kernels, since whole groups would fill the CBUF"
    depth, why = channels, f"a task computes all {channels} output channels"
    if channels > (most := conv.chip.max_output_channels):
        depth = (most - 1) // group * group
        why = f"a task computes up to {depth} output channels, the most groups below the DPU's {most}"
    if conv.depthwise and not conv.transposed and (fitting := _depthwise_channels(conv, depth, deepest)) < depth:
        depth = fitting
        why = (
            f"depthwise tasks take up to {depth} of the {channels} channels: groups of {group} are added while the "
            f"CBUF holds more than all {conv.shape.height} rows of them, and one that leaves it fewer is taken back"
        )
    return depth, why


def _depthwise_channels(conv: Convolution, channels: int, deepest: bool) -> int:
    """Depthwise channels are independent, so they are split before rows are. `deepest` goes on past an exact fit."""
    group, height = conv.kernel_group, conv.shape.height
    for count in range(group, channels + group, group):
        banks = conv.chip.banks - cbuf.streaming_banks(conv, count)
        held = cbuf.rows_held(conv, banks, count, conv.shape.width) if banks >= conv.chip.least_data_banks else 0
        if held < height or (held == height and not deepest):
            return count if held == height else max(count - group, group)
    return channels


def keeps_rows_whole(conv: Convolution, depth: int) -> bool:
    """Whether the rows under one kernel fit the CBUF at their full width."""
    shape, whole = conv.shape, _whole_row(conv)
    rows = cbuf.share_banks(conv, depth, shape.height, held_width(conv, whole)).rows
    return rows >= min(shape.span_height, shape.height) and whole.inputs <= _longest_row(
        conv, conv.input_channels(depth)
    )


def column_strips(conv: Convolution, depth: int, from_right: bool = True) -> tuple[list[Window], Why]:
    """Whole rows if they fit. Else the fewest strips, each as tall as that number allows."""
    if keeps_rows_whole(conv, depth):
        whole = _whole_row(conv)
        return [whole], lambda: f"rows of {whole.inputs} pixels fit the CBUF, so columns are not split"
    banks = conv.chip.banks - cbuf.streaming_banks(conv, depth)
    strips, rows = _tallest_strips(conv, conv.input_channels(depth), banks)

    def why() -> str:
        width, longest = conv.shape.width, _longest_row(conv, conv.input_channels(depth))
        cause = f"the rows under a kernel do not fit the CBUF at {width} pixels"
        if width > longest:
            cause = f"the CBUF takes rows of at most {longest} of these pixels, not {width}"
        side, widest = "right" if from_right else "left", max(strip.inputs for strip in strips)
        return (
            f"{cause}, so columns go in {len(strips)} strips of up to {widest}, from the {side}: the {banks} banks "
            f"beside streamed weights hold {rows} such rows, and more would need more strips"
        )

    return strips[::-1] if from_right else strips, why


def _whole_row(conv: Convolution) -> Window:
    """Packed pixels are read as far as the last atom that is used, and the NPU's own maps as far as a last kernel."""
    axis, outputs = _column_axis(conv), conv.shape.out_width
    whole = axis.split(outputs, axis.size)[0]
    used = max((outputs - 1) * axis.stride + axis.span - axis.padding, 1)
    if conv.input.packed:
        read = round_up(used, conv.input.atom_channels) if conv.chip.line_stride_in_pixels else axis.size
        return whole._replace(inputs=min(axis.size, read))
    if conv.input.role != "input":
        unpadded = (axis.size - 1) // axis.stride * axis.stride + axis.span
        return whole._replace(inputs=min(axis.size, max(unpadded, used)))
    return whole


def _tallest_strips(conv: Convolution, channels: int, banks: int) -> tuple[list[Window], int]:
    """The strips, and the rows of them that the banks hold."""
    shape, axis, longest = conv.shape, _column_axis(conv), _longest_row(conv, channels)
    step = conv.input.atom_channels if conv.input.packed else 1
    most, fewest_rows = largest(conv.chip, Limit.INPUT_WIDTH), min(shape.span_height, shape.height)

    def too_wide(strips: list[Window]) -> bool:
        """A strip that is read in whole strides can be wider than planned."""
        widest = max(strip.inputs for strip in strips)
        return widest > most or cbuf.rows_held(conv, banks, channels, widest) < fewest_rows

    def widest_strips(rows: int, longest: int) -> list[Window]:
        room, widths = ceil_div(banks * conv.chip.bank_bytes, rows), range(step, longest + 1, step)
        width = step * bisect_left(widths, room, key=lambda width: cbuf.row_bytes(conv, channels, width))
        if width < min(axis.span, axis.size):
            return []
        strips = axis.split(shape.out_width, width, free_end=True)
        return [strip._replace(inputs=min(strip.inputs, width)) for strip in strips] if too_wide(strips) else strips

    if longest < most:
        longest -= longest % 2
    if cbuf.row_entries(conv, channels, round_up(longest, 2)) == conv.chip.max_row_entries:
        below = round_up(longest, 2) - 2
        only_halves = len(widest_strips(fewest_rows, longest)) == 2 != len(widest_strips(fewest_rows, below))
        longest = longest if only_halves else below
    rows, count = fewest_rows, len(widest_strips(fewest_rows, longest))
    if not count:
        raise BeyondHardwareError(
            f"the {fewest_rows}x{min(axis.span, axis.size)} pixels of {channels} channels under one kernel do not fit "
            f"the {max(banks, 0)} CBUF banks of {conv.chip.bank_bytes:,} bytes that its weights leave, "
            f"in rows of at most {conv.chip.max_row_entries} entries"
        )
    while rows < shape.height and 0 < len(widest_strips(rows + conv.row_stride, longest)) <= count:
        rows += conv.row_stride
    rows = min(rows, shape.height)
    return widest_strips(rows, longest), rows


def _longest_row(conv: Convolution, channels: int) -> int:
    widths = range(1, largest(conv.chip, Limit.INPUT_WIDTH) + 1)
    return bisect_right(widths, conv.chip.max_row_entries, key=lambda width: cbuf.row_entries(conv, channels, width))
