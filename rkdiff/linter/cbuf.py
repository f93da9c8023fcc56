"""Rules for the convolution buffer. None of its settings enters the arithmetic, so no software run can test them."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker, units_for
from rkdiff.linter.finding import Rule

BANKS = Rule("banks", "error", "Features and weights are likely to overwrite each other.")
_IDLE_BANKS = BANKS.as_warning("Vendor streams always share out every bank; the effect of leaving some is not known.")
WEIGHT_BANKS = Rule("weight-banks", "error", "The output is likely to be garbage.")
ENTRIES = Rule("data-entries", "warning", "The effect is not known; some streams that differ here pass on a board.")
DATA_BANKS = Rule("data-banks", "warning", "Rows that do not fit are reported to come out as garbage.")
BANK_SLACK = Rule("bank-slack", "warning", "The last rows are reported to be wrong for some such sizes.")
COLUMN_BANKS = Rule(BANK_SLACK.name, "error", "The last rows are reported to be wrong.")
FC_BANKS = Rule("fc-banks", "error", "The output is reported to be garbage.")
STALE_WEIGHTS = Rule("stale-weights", "error", "The task computes with whatever the weight banks hold.")

_SAFE_FILL = 0.97
_DATA, _WEIGHT = "CNA_CBUF_CON0.DATA_BANK", "CNA_CBUF_CON0.WEIGHT_BANK"
_ENTRIES = "CNA_CBUF_CON1.DATA_ENTRIES"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"


def check(view: Checker) -> None:
    _check_shares(view)
    _check_entries(view)
    _check_room(view)
    _check_reuse(view)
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
    view.expect(
        ENTRIES, sure & view.planar, _ENTRIES, view.row_entries,
        lambda task: f"a row of {width[task]} pixels in {planes[task]} planes takes that many entries",
    )  # fmt: skip
    high_bits, low_bits = np.divmod(view.packed_entries, view.schema.field(_ENTRIES).limit + 1)
    view.expect(
        ENTRIES, sure & view.packed & (view[_ENTRIES] == low_bits), "CNA_CBUF_CON1.RESERVED_0", high_bits,
        "the vendor lets a large DATA_ENTRIES run on into these bits",
    )  # fmt: skip
    view.expect(
        ENTRIES, sure & view.packed & (width * height > 1), _ENTRIES, low_bits,
        lambda task: f"{height[task]}x{width[task]} packed pixels take that many, with the padding of their rows",
    )  # fmt: skip


def _check_room(view: Checker) -> None:
    sure = view.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1", _DATA)
    size, banks, height = view.cbuf_input_bytes, view[_DATA], view[_HEIGHT]
    needed = units_for(size, view.chip.bank_bytes)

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


def _check_reuse(view: Checker) -> None:
    name = "CNA_CBUF_CON0.WEIGHT_REUSE"
    rows = np.arange(len(view.tasks))
    before = np.roll(np.maximum.accumulate(np.where(view.convolves, rows, -1)), 1)
    opens = view.first | (before < view.chain_start)
    reuses = view.sure(name) & view.on(name)
    view.expect(STALE_WEIGHTS, reuses & opens, name, 0, "no earlier task of this job loaded weights")

    address, size = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", view["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"]
    column = view.state.columns.get(address.partition(".")[0])
    buffers = np.zeros_like(rows) if column is None else view.state.buffers[:, column]
    settings = np.stack([buffers, view[address], size, view[_DATA], view[_WEIGHT]])
    changed = (settings != settings[:, before]).any(axis=0)
    view.expect(STALE_WEIGHTS, reuses & ~opens & changed, name, 0, "the task before had other weights or banks")
    too_large = size > view[_WEIGHT] * view.chip.bank_bytes
    view.expect(STALE_WEIGHTS, reuses & ~opens & ~changed & too_large, name, 0, "the weights do not fit their banks")
