"""The convolution buffer: what a row costs, how the banks are shared, and how much is fetched before work starts."""

from __future__ import annotations

from typing import NamedTuple

from rkdiff.emit.hardware import BANK_BYTES, BANK_ENTRIES, BANKS, ENTRY_ATOMS, FETCH_ROWS, STRIPE_PIXELS
from rkdiff.emit.operations import Convolution
from rkdiff.emit.settings import Why, largest
from rkdiff.emit.windows import Window
from rkdiff.layout.weights import ATOM_BYTES
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.util.phrases import counted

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
    whole, rest = divmod(ceil_div(channels * conv.element_bytes, ATOM_BYTES), ENTRY_ATOMS)
    return whole * width + (ceil_div(width, ENTRY_ATOMS // rest) if rest else 0)


def row_bytes(conv: Convolution, channels: int, width: int) -> int:
    """What one input row takes in the CBUF."""
    if conv.input.packed:
        pixel = _GREY_PIXEL_ELEMENTS if channels == 1 else _COLOUR_PIXEL_ELEMENTS
        return round_up(width, conv.input.atom_channels) * pixel * conv.element_bytes
    return row_entries(conv, channels, width) * ATOM_BYTES * ENTRY_ATOMS


def resident_banks(conv: Convolution, kernels: int) -> int:
    """Banks that hold all of a task's weights."""
    return ceil_div(conv.weight_bytes(kernels), BANK_BYTES)


def streaming_banks(conv: Convolution, kernels: int) -> int:
    """The fewest banks that weights can pass through. They form a ring, so a kernel group may straddle one more."""
    if conv.depthwise or kernels <= conv.kernel_group:
        return resident_banks(conv, kernels)
    group = conv.weight_bytes(conv.kernel_group)
    latest_start = max(number * group % BANK_BYTES for number in range(ceil_div(kernels, conv.kernel_group)))
    return max(ceil_div(latest_start + group, BANK_BYTES), 2)


def double_buffered_banks(conv: Convolution) -> int:
    """Banks for two kernel groups, so that one loads while the other is used."""
    return max(ceil_div(2 * conv.weight_bytes(conv.kernel_group), BANK_BYTES), 2)


def rows_held(conv: Convolution, banks: int, channels: int, width: int) -> int:
    return min(banks * BANK_BYTES // row_bytes(conv, channels, width), largest("CNA_DATA_SIZE0", "DATAIN_HEIGHT"))


def share_banks(conv: Convolution, kernels: int, height: int, width: int) -> Banks:
    """Weights stay if a kernel's rows still fit, else they stream. But they stream if that lets the whole input in."""
    channels = conv.input_channels(kernels)
    row, needed = row_bytes(conv, channels, width), min(conv.shape.span_height, height)
    ways = [(resident_banks(conv, kernels), "the weights stay in")]
    if not conv.depthwise:
        ways.append((double_buffered_banks(conv), "the weights stream, two kernel groups at a time, through"))

    def leaving(rows: int) -> list[tuple[int, str]]:
        return [way for way in ways if (BANKS - way[0]) * BANK_BYTES >= rows * row]

    if not leaving(needed):
        ways = [(streaming_banks(conv, kernels), "the weights stream, one kernel group at a time, through")]
    if leaving(height):
        data = ceil_div(height * row, BANK_BYTES)
        return Banks(
            data, rows_held(conv, data, channels, width),
            lambda: f"the whole input, {counted(height, 'row')} of {row:,} bytes, fits {data} of the {BANKS} "
            f"banks of {BANK_BYTES:,} bytes, and the weights get the other {BANKS - data}",
        )  # fmt: skip
    banks, how = (leaving(needed) or ways)[0]
    rows = rows_held(conv, BANKS - banks, channels, width)
    return Banks(
        BANKS - banks, rows,
        lambda: f"{BANKS - banks} banks hold {counted(rows, 'row')} of {row:,} bytes, and {how} the other "
        f"{banks} ({conv.weight_bytes(kernels):,} bytes, at {BANK_BYTES:,} a bank)",
    )  # fmt: skip


def feature_grains(conv: Convolution, channels: int, rows: Window, columns: Window) -> tuple[int, Why]:
    """Rows to fetch before the first multiplication: the larger of two estimates of what a stripe of output needs."""
    kernel, stride = conv.shape.kernel_height, conv.row_stride
    window = conv.shape.span_height + (kernel * (stride - 1) if kernel < stride else 0)

    row = columns.inputs * row_entries(conv, channels, ENTRY_ATOMS) * ATOM_BYTES
    under_stripe = window + STRIPE_PIXELS // (columns.outputs + 1) * stride
    to_fill_bank = ceil_div(BANK_BYTES, row)
    by_fetches = min(round_up(under_stripe + to_fill_bank, FETCH_ROWS), rows.inputs) + kernel + rows.padding

    entries = row_entries(conv, channels, columns.inputs)
    ahead = window + (ceil_div(STRIPE_PIXELS, columns.outputs) + 1) * stride
    by_banks, banks = rows.inputs, 0
    if entries <= BANK_ENTRIES and not conv.input.packed:
        banks = ceil_div(ahead, BANK_ENTRIES // entries) + 1
        by_banks = min(banks * ceil_div(BANK_ENTRIES, entries), rows.inputs)

    def why() -> str:
        fetched = (
            f"{counted(under_stripe, 'row')} under a stripe of {STRIPE_PIXELS} outputs and {to_fill_bank} to fill a "
            f"bank, in fetches of {FETCH_ROWS}, plus {kernel} for the kernel and {rows.padding} for padding"
        )
        banked = f"the rows that fill {banks} banks, one more than the first {ahead} take"
        if not banks:
            banked = "all rows, as for packed pixels and rows longer than a bank"
        return f"the larger of {by_fetches} ({fetched}) and {by_banks} ({banked}), for a tile of {rows.inputs}"

    return min(max(by_fetches, by_banks), largest("CNA_CONV_CON2", "FEATURE_GRAINS")), why
