"""Rules for the convolution buffer. Most of its settings do not enter the arithmetic, so no software run tests them."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker, rounded_up, units_for
from rkdiff.linter.finding import Rule

BANKS = Rule("banks", "error", "Features and weights are likely to overwrite each other.")
_IDLE_BANKS = BANKS.as_warning("Vendor streams always share out every bank; the effect of leaving some is not known.")
WEIGHT_BANKS = Rule("weight-banks", "error", "The output is likely to be garbage.")
ENTRIES = Rule("data-entries", "warning", "The effect is not known; some streams that differ here pass on a board.")
DATA_BANKS = Rule("data-banks", "warning", "Rows that do not fit are reported to come out as garbage.")
PAST_WEIGHT_START = Rule(DATA_BANKS.name, "error", "The rows that do not fit are reported to be wrong.")
BANK_SLACK = Rule("bank-slack", "warning", "The last rows are reported to be wrong for some such sizes.")
COLUMN_BANKS = Rule(BANK_SLACK.name, "error", "The last rows are reported to be wrong.")
FC_BANKS = Rule("fc-banks", "error", "The output is reported to be garbage.")
GRAINS = Rule("feature-grains", "warning", "No vendor stream and none that passed on a board has such a value.")

_SAFE_FILL = 0.97
_FIXED_GRAINS = 80
"""The largest FEATURE_GRAINS that a program which passes on a board uses whatever the size of its input."""
_DATA, _WEIGHT = "CNA_CBUF_CON0.DATA_BANK", "CNA_CBUF_CON0.WEIGHT_BANK"
_WEIGHT_START = "CNA_CBUF_CON0.WEIGHT_START"
_ENTRIES = "CNA_CBUF_CON1.DATA_ENTRIES"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"


def check(view: Checker) -> None:
    _check_shares(view)
    _check_entries(view)
    _check_room(view)
    _check_grains(view)
    skips_zeros = view.on("CNA_FC_CON0.FC_SKIP_EN")
    view.expect(FC_BANKS, ~skips_zeros, "CNA_CBUF_CON0.FC_DATA_BANK", 0, "zero skipping is off")


def _check_shares(view: Checker) -> None:
    group_bytes, banks = view.kernel_group_bytes, view.chip.banks
    data, weight = view[_DATA], view[_WEIGHT]
    needed = np.maximum(units_for(group_bytes, view.chip.bank_bytes), 1)
    too_few = view.sure(_WEIGHT) & (weight < needed)
    view.report(
        WEIGHT_BANKS, too_few, _WEIGHT,
        lambda task: f"WEIGHT_BANK is {weight[task]} and should be at least {needed[task]}: "
        f"one group of kernels takes {group_bytes[task]:,} bytes, and a bank holds {view.chip.bank_bytes:,}.",
        needed,
    )  # fmt: skip
    if view.places_rows:
        return
    # Either count may be the wrong one. It is the weights' when the input needs all the banks that it has.
    data_fixed = (data == units_for(view.cbuf_input_bytes, view.chip.bank_bytes)) & (data + needed <= banks)
    data_fixed |= weight >= banks
    broken = (data + weight > banks) | (data == 0)
    for rule, where in ((BANKS, broken), (_IDLE_BANKS, ~broken & ~too_few)):
        why = f"DATA_BANK and WEIGHT_BANK share {banks} banks"
        view.expect(rule, where & data_fixed, _WEIGHT, np.maximum(banks - data, 1), why)
        view.expect(rule, where & ~data_fixed, _DATA, banks - weight, why)


def _check_entries(view: Checker) -> None:
    sure = view.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1")
    width, height, planes = view[_WIDTH], view[_HEIGHT], view.input_planes
    # The vendor's Expand repeats a pixel or a row with a stride of 0, and gives it no entries.
    advances = view.on("CNA_CONV_CON3.CONV_X_STRIDE") & view.on("CNA_CONV_CON3.CONV_Y_STRIDE")
    view.expect(
        ENTRIES, sure & view.planar & advances, _ENTRIES, view.row_entries,
        lambda task: f"a row of {width[task]} pixels in {planes[task]} planes takes that many entries",
    )  # fmt: skip
    if not view.chip.line_stride_in_pixels:
        return
    unpadded = (view.input_row == width) & (view[_ENTRIES] == width * height)
    high_bits, low_bits = np.divmod(view.packed_entries, view.field(_ENTRIES).limit + 1)
    view.expect(
        ENTRIES, sure & view.packed & (view[_ENTRIES] == low_bits), "CNA_CBUF_CON1.RESERVED_0", high_bits,
        "the vendor lets a large DATA_ENTRIES run on into these bits",
    )  # fmt: skip
    view.expect(
        ENTRIES, sure & view.packed & (width * height > 1) & ~unpadded, _ENTRIES, low_bits,
        lambda task: f"{height[task]}x{width[task]} packed pixels take that many, with the padding of their rows",
    )  # fmt: skip


def _check_room(view: Checker) -> None:
    sure = view.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1", _DATA)
    size, banks, height = view.cbuf_input_bytes, view[_DATA], view[_HEIGHT]
    needed = units_for(size, view.chip.bank_bytes)
    if view.places_rows:
        end = units_for(size + view.first_data_bank * view.chip.bank_bytes, view.chip.entry_bytes)
        view.report(
            PAST_WEIGHT_START, sure & (end > view[_WEIGHT_START]), _WEIGHT_START,
            lambda task: f"WEIGHT_START is {view[_WEIGHT_START][task]} and should be at least {end[task]}, or the tile "
            f"smaller: its {height[task]} rows take {size[task]:,} bytes in whole entries.",
            rounded_up(end, view.chip.bank_entries),
        )  # fmt: skip
        return

    def overflows(task: int) -> str:
        return (
            f"DATA_BANK is {banks[task]} and should be {needed[task]}, or the tile smaller: its {height[task]} rows "
            f"take {size[task]:,} bytes in whole entries, and a bank holds {view.chip.bank_bytes:,}."
        )

    # The int8 columns that were reported to fail are those whose bytes fit the banks while their entries do not.
    column = sure & view.planar & view.holds("CNA_CONV_CON1.PROC_PRECISION", "INT8") & (view[_WIDTH] == 1)
    view.report(COLUMN_BANKS, column & (banks < needed), _DATA, overflows, needed)
    view.report(DATA_BANKS, sure & ~column & (banks < needed), _DATA, overflows, needed)
    fill = size / view.chip.bank_bytes - (needed - 1)
    view.report(
        BANK_SLACK, column & (banks == needed) & (fill > _SAFE_FILL) & (fill < 1), _DATA,
        lambda task: f"DATA_BANK is {banks[task]} and {banks[task] + 1} would be safe: "
        f"an int8 input of width 1 fills {fill[task]:.1%} of its last bank.",
        banks + 1,
    )  # fmt: skip


def _check_grains(view: Checker) -> None:
    """FEATURE_GRAINS is the number of rows that are fetched before the multipliers start."""
    name = "CNA_CONV_CON2.FEATURE_GRAINS"
    if "usual" in view.field(name).notes:
        return
    # Some programs let a large value run on into the bits above the field.
    grains = view[name] + view["CNA_CONV_CON2.RESERVED_1"] * (view.field(name).limit + 1)
    height, span = view[_HEIGHT], view.span("Y")
    least, most = np.minimum(span, height), np.maximum(height + 2 * span, _FIXED_GRAINS)
    # Matrix multiplications, which are one pixel wide, use up to the even number of rows that fills two banks.
    in_two_banks = rounded_up(units_for(np.full_like(height, 2 * view.chip.bank_entries), view.row_entries), 2)
    most = np.where(view[_WIDTH] == 1, np.maximum(most, in_two_banks), most)
    view.report(
        GRAINS, view.sure(name, _HEIGHT, "CNA_WEIGHT_SIZE2") & ((grains < least) | (grains > most)), name,
        lambda task: f"FEATURE_GRAINS is {grains[task]} and should be {least[task]} to {most[task]} "
        f"for {height[task]} input rows, of which the kernel covers {span[task]}.",
    )  # fmt: skip
