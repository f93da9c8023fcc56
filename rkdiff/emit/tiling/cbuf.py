"""The convolution buffer: what a row costs, how the banks are shared, and how much is fetched before work starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rkdiff.emit.registers.settings import Limit, Why, largest
from rkdiff.emit.tiling.windows import Window
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.util.phrases import counted

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution

_GREY_PIXEL_ELEMENTS, _COLOUR_PIXEL_ELEMENTS = 4, 16
"""What a packed pixel takes in the CBUF."""


class Banks(NamedTuple):
    data: int
    """The weights get the rest."""
    rows: int
    """Input rows that the data banks hold."""
    why: Why


def row_entries(conv: Convolution, channels: int, width: int) -> int:
    """Entries of one planar row. Four planes fill an entry; one or two left over share theirs between pixels."""
    whole, rest = divmod(ceil_div(channels * conv.element_bytes, conv.chip.atom_bytes), conv.chip.entry_atoms)
    return whole * width + (ceil_div(width, conv.chip.entry_atoms // rest) if rest else 0)


def why_row_entries(conv: Convolution, channels: int, width: int) -> str:
    planes, each = ceil_div(channels, conv.input.atom_channels), conv.chip.entry_atoms
    whole, rest = divmod(planes, each)
    formula, numbers = f"(planes div {each})*W", f"{whole}*{width}"
    if rest:
        formula += f" + ceil(W / {each // rest}) for the {counted(rest, 'plane')} left over"
        numbers += f" + {ceil_div(width, each // rest)}"
    return f"DATA_ENTRIES = {formula} = {numbers} = {row_entries(conv, channels, width)}, with {planes} planes"


def row_bytes(conv: Convolution, channels: int, width: int) -> int:
    """What one input row takes in the CBUF."""
    if conv.input.packed:
        pixel = _GREY_PIXEL_ELEMENTS if channels == 1 else _COLOUR_PIXEL_ELEMENTS
        if not conv.chip.line_stride_in_pixels:
            pixel = conv.chip.pixel_lanes or conv.input.atom_channels
        ahead = conv.chip.entry_bytes if conv.folds_columns and conv.shape.kernel_width > 1 else 0
        return round_up(width, conv.input.atom_channels) * pixel * conv.element_bytes + ahead
    return row_entries(conv, channels, width) * conv.chip.atom_bytes * conv.chip.entry_atoms


def resident_banks(conv: Convolution, kernels: int) -> int:
    """Banks that hold all of a task's weights."""
    return ceil_div(conv.weight_bytes(kernels), conv.chip.bank_bytes)


def streaming_banks(conv: Convolution, kernels: int) -> int:
    """The fewest banks that weights can pass through. They form a ring, so a kernel group may straddle one more."""
    if conv.depthwise or kernels <= conv.kernel_group or not conv.chip.weight_ring:
        together = kernels if conv.depthwise else min(kernels, conv.kernel_group)
        return max(resident_banks(conv, together), conv.chip.least_weight_banks)
    group, bank = conv.weight_bytes(conv.kernel_group), conv.chip.bank_bytes
    latest_start = max(start % bank for start in range(0, ceil_div(kernels, conv.kernel_group) * group, group))
    return max(ceil_div(latest_start + group, bank), 2)


def double_buffered_banks(conv: Convolution) -> int:
    """Banks for two kernel groups, so that one loads while the other is used."""
    return max(ceil_div(2 * conv.weight_bytes(conv.kernel_group), conv.chip.bank_bytes), 2)


def rows_held(conv: Convolution, banks: int, channels: int, width: int) -> int:
    return min(banks * conv.chip.bank_bytes // row_bytes(conv, channels, width), largest(conv.chip, Limit.INPUT_HEIGHT))


def share_banks(conv: Convolution, kernels: int, height: int, width: int) -> Banks:
    """Weights stay if a kernel's rows still fit, else they stream. But they stream if that lets the whole input in."""
    if not conv.chip.resident_weights_first:
        return _input_first(conv, kernels, height, width)
    channels = conv.input_channels(kernels)
    total, size = conv.chip.banks, conv.chip.bank_bytes
    row, needed = row_bytes(conv, channels, width), min(conv.shape.span_height, height)
    ways = [(resident_banks(conv, kernels), "the weights stay in")]
    if not conv.depthwise:
        ways.append((double_buffered_banks(conv), "the weights stream, two kernel groups at a time, through"))

    def leaving(rows: int) -> list[tuple[int, str]]:
        return [way for way in ways if (total - way[0]) * size >= rows * row]

    if not leaving(needed):
        ways = [(streaming_banks(conv, kernels), "the weights stream, one kernel group at a time, through")]
    if leaving(height) and not conv.transposed:
        data = ceil_div(height * row, size)
        return Banks(
            data, rows_held(conv, data, channels, width),
            lambda: f"the whole input fits: DATA_BANK = ceil(rows * row bytes / bank) = ceil({height}*{row} / {size}) "
            f"= {data}, and WEIGHT_BANK = {total} - {data} = {total - data}",
        )  # fmt: skip
    banks, how = (leaving(needed) or ways)[0]
    rows = rows_held(conv, total - banks, channels, width)
    return Banks(
        total - banks, rows,
        lambda: f"{how} {counted(banks, 'bank')} ({conv.weight_bytes(kernels):,} bytes in all), so DATA_BANK = "
        f"{total} - {banks} = {total - banks}; {total - banks} banks hold {counted(rows, 'row')} of {row:,} bytes: "
        f"floor({total - banks}*{size} / {row})",
    )  # fmt: skip


def _input_first(conv: Convolution, kernels: int, height: int, width: int) -> Banks:
    """The input gets what it can use of the banks that weights need not pass through."""
    chip, channels = conv.chip, conv.input_channels(kernels)
    row, weights, least = row_bytes(conv, channels, width), streaming_banks(conv, kernels), chip.least_data_banks
    data = max(min(ceil_div(height * row, chip.bank_bytes), chip.banks - weights), least)
    rows = rows_held(conv, data, channels, width)
    return Banks(
        data, rows,
        lambda: f"DATA_BANK = max(min(ceil(rows * row bytes / bank), banks - those that weights pass through), {least})"
        f" = max(min(ceil({height}*{row} / {chip.bank_bytes}), {chip.banks} - {weights}), {least}) = {data}, which "
        f"hold {counted(rows, 'row')}",
    )  # fmt: skip


def feature_grains(conv: Convolution, channels: int, rows: Window, columns: Window) -> tuple[int, Why]:
    """Rows to fetch before the first multiplication: the larger of two estimates of what a stripe of output needs."""
    kernel, stride, stripe, fetch = (
        conv.shape.kernel_height,
        conv.row_stride,
        conv.chip.stripe_pixels,
        conv.chip.fetch_rows,
    )
    window = conv.shape.span_height + (kernel * (stride - 1) if kernel < stride else 0)

    row = columns.inputs * row_entries(conv, channels, conv.chip.entry_atoms) * conv.chip.atom_bytes
    under_stripe = window + stripe // (columns.outputs + 1) * stride
    to_fill_bank = ceil_div(conv.chip.bank_bytes, row)
    by_fetches = min(round_up(under_stripe + to_fill_bank, fetch), rows.inputs) + kernel + rows.padding
    if conv.transposed:
        return (
            min(by_fetches - kernel, largest(conv.chip, Limit.GRAINS)),
            f"FEATURE_GRAINS = min(round_up(rows under {stripe} outputs + rows that fill a bank, {fetch}), tile rows)"
            f" + padding = min(round_up({under_stripe} + {to_fill_bank}, {fetch}), {rows.inputs}) + {rows.padding}",
        )

    entries = row_entries(conv, channels, columns.inputs)
    ahead = window + (ceil_div(stripe, columns.outputs) + 1) * stride
    by_banks, banks = rows.inputs, 0
    if entries <= conv.chip.bank_entries and not conv.input.packed:
        banks = ceil_div(ahead, conv.chip.bank_entries // entries) + 1
        by_banks = min(banks * ceil_div(conv.chip.bank_entries, entries), rows.inputs)

    def why() -> str:
        fetched = (
            f"A = min(round_up(rows under {stripe} outputs + rows that fill a bank, {fetch}), tile rows) + KH + padding"
            f" = min(round_up({under_stripe} + {to_fill_bank}, {fetch}), {rows.inputs}) + {kernel} + {rows.padding}"
        )
        banked = f"B = the tile's rows that fill {banks} banks, which is one more than its first {ahead} rows take"
        if not banks:
            banked = "B = all rows of the tile, as for packed pixels and rows longer than a bank"
        return f"FEATURE_GRAINS = max(A, B) = max({by_fetches}, {by_banks}), where {fetched} and {banked}"

    return min(max(by_fetches, by_banks), largest(conv.chip, Limit.GRAINS)), why
