"""Rules for the convolution buffer. None of its settings enters the arithmetic, so no software run can test them."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.task_fields import Numbers, ceil_div
from rkdiff.linter.finding import Rule
from rkdiff.linter.stream import Stream

BANKS = Rule("banks", "error", "Features and weights are likely to overwrite each other.")
_IDLE_BANKS = BANKS.as_warning("Vendor streams always share out every bank; the effect of leaving some is not known.")
WEIGHT_BANKS = Rule("weight-banks", "error", "The output is likely to be garbage.")
ENTRIES = Rule("data-entries", "warning", "The effect is not known; some streams that differ here pass on a board.")
DATA_BANKS = Rule("data-banks", "warning", "Rows that do not fit are reported to come out as garbage.")
BANK_SLACK = Rule("bank-slack", "warning", "The last rows are reported to be wrong for some such sizes.")
COLUMN_BANKS = Rule(BANK_SLACK.name, "error", "The last rows are reported to be wrong.")
FC_BANKS = Rule("fc-banks", "error", "The output is reported to be garbage.")
STALE_WEIGHTS = Rule("stale-weights", "error", "The task computes with whatever the weight banks hold.")

_BANK_COUNT, _BANK_BYTES, _ENTRY_BYTES, _ENTRY_ATOMS = 12, 32 * 1024, 64, 4
_KERNEL_GROUP, _PACKED_ALIGNMENT, _SAFE_FILL = 16, 8, 0.97
_DATA, _WEIGHT = "CNA_CBUF_CON0.DATA_BANK", "CNA_CBUF_CON0.WEIGHT_BANK"
_ENTRIES = "CNA_CBUF_CON1.DATA_ENTRIES"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"


def check(stream: Stream) -> None:
    kernels = np.minimum(stream["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"], _KERNEL_GROUP)
    group_bytes = kernels * stream["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"]
    _check_shares(stream, group_bytes)
    _check_entries(stream)
    _check_room(stream)
    _check_reuse(stream)
    skips_zeros = stream.on("CNA_FC_CON0.FC_SKIP_EN")
    stream.expect(FC_BANKS, ~skips_zeros, "CNA_CBUF_CON0.FC_DATA_BANK", 0, "zero skipping is off")


def _check_shares(stream: Stream, group_bytes: Numbers) -> None:
    data, weight = stream[_DATA], stream[_WEIGHT]
    needed = np.maximum(ceil_div(group_bytes, _BANK_BYTES), 1)
    too_few = stream.sure(_WEIGHT) & (weight < needed)
    stream.report(
        WEIGHT_BANKS, too_few, _WEIGHT,
        lambda task: f"WEIGHT_BANK is {weight[task]} and should be at least {needed[task]}: "
        f"one group of kernels takes {group_bytes[task]:,} bytes, and a bank holds {_BANK_BYTES:,}.",
        needed,
    )  # fmt: skip
    # Either count may be the wrong one. It is the weights' when the input needs all the banks that it has.
    data_fixed = (data == ceil_div(_input_bytes(stream), _BANK_BYTES)) & (data + needed <= _BANK_COUNT)
    data_fixed |= weight >= _BANK_COUNT
    broken = (data + weight > _BANK_COUNT) | (data == 0)
    for rule, where in ((BANKS, broken), (_IDLE_BANKS, ~broken & ~too_few)):
        why = f"DATA_BANK and WEIGHT_BANK share {_BANK_COUNT} banks"
        stream.expect(rule, where & data_fixed, _WEIGHT, np.maximum(_BANK_COUNT - data, 1), why)
        stream.expect(rule, where & ~data_fixed, _DATA, _BANK_COUNT - weight, why)


def _planar_entries(stream: Stream) -> Numbers:
    """An entry holds four atoms: of four planes, or of several pixels where one or two planes are left."""
    width = stream[_WIDTH]
    whole, left = np.divmod(stream.input_planes, _ENTRY_ATOMS)
    return np.asarray(whole * width + np.choose(left, [0 * width, ceil_div(width, 4), ceil_div(width, 2), width]))


def _packed_pixels(stream: Stream) -> Numbers:
    alignment = _PACKED_ALIGNMENT * 16 // stream.bits("CNA_CONV_CON1.PROC_PRECISION")
    return ceil_div(stream[_WIDTH], alignment) * alignment * stream[_HEIGHT]


def _input_bytes(stream: Stream) -> Numbers:
    """The room for the rows that the kernel reaches. The size of a packed pixel is inferred from vendor streams."""
    steps = (stream["CORE_DATAOUT_SIZE_0.DATAOUT_HEIGHT"] - 1) * stream["CNA_CONV_CON3.CONV_Y_STRIDE"]
    rows = np.minimum(stream[_HEIGHT], steps + stream.span("Y"))
    pixel_bytes = np.where(stream.pixel_channels > 1, 4, 1) * stream.bits("CNA_CONV_CON1.PROC_PRECISION") // 2
    return np.where(stream.packed, _packed_pixels(stream) * pixel_bytes, _planar_entries(stream) * _ENTRY_BYTES * rows)


def _check_entries(stream: Stream) -> None:
    sure = stream.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1")
    width, height, planes = stream[_WIDTH], stream[_HEIGHT], stream.input_planes
    stream.expect(
        ENTRIES, sure & stream.planar, _ENTRIES, _planar_entries(stream),
        lambda task: f"a row of {width[task]} pixels in {planes[task]} planes takes that many entries of 4 atoms",
    )  # fmt: skip
    high_bits, low_bits = np.divmod(_packed_pixels(stream), stream.schema.field(_ENTRIES).limit + 1)
    stream.expect(
        ENTRIES, sure & stream.packed & (stream[_ENTRIES] == low_bits), "CNA_CBUF_CON1.RESERVED_0", high_bits,
        "the vendor lets a large DATA_ENTRIES run on into these bits",
    )  # fmt: skip
    stream.expect(
        ENTRIES, sure & stream.packed & (width * height > 1), _ENTRIES, low_bits,
        lambda task: f"{height[task]}x{width[task]} packed pixels take that many, with the padding of their rows",
    )  # fmt: skip


def _check_room(stream: Stream) -> None:
    sure = stream.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1", _DATA)
    size, banks, height = _input_bytes(stream), stream[_DATA], stream[_HEIGHT]
    needed = ceil_div(size, _BANK_BYTES)

    def overflows(task: int) -> str:
        return (
            f"DATA_BANK is {banks[task]} and should be {needed[task]}, or the tile smaller: its {height[task]} rows "
            f"take {size[task]:,} bytes in whole entries, and a bank holds {_BANK_BYTES:,}."
        )

    # The int8 columns that were reported to fail are those whose bytes fit the banks while their entries do not.
    column = sure & stream.planar & stream.holds("CNA_CONV_CON1.PROC_PRECISION", "INT8") & (stream[_WIDTH] == 1)
    stream.report(COLUMN_BANKS, column & (banks < needed), _DATA, overflows, needed)
    stream.report(DATA_BANKS, sure & ~column & (banks < needed), _DATA, overflows, needed)
    fill = size / _BANK_BYTES - (needed - 1)
    stream.report(
        BANK_SLACK, column & (banks == needed) & (fill > _SAFE_FILL) & (fill < 1), _DATA,
        lambda task: f"DATA_BANK is {banks[task]} and {banks[task] + 1} would be safe: "
        f"an int8 input of width 1 fills {fill[task]:.1%} of its last bank.",
        banks + 1,
    )  # fmt: skip


def _check_reuse(stream: Stream) -> None:
    name = "CNA_CBUF_CON0.WEIGHT_REUSE"
    rows = np.arange(len(stream.tasks))
    before = np.roll(np.maximum.accumulate(np.where(stream.convolves, rows, -1)), 1)
    job_start = np.maximum.accumulate(np.where(stream.first, rows, 0))
    opens = stream.first | (before < job_start)
    reuses = stream.sure(name) & stream.on(name)
    stream.expect(STALE_WEIGHTS, reuses & opens, name, 0, "no earlier task of this job loaded weights")

    address, size = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", stream["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"]
    column = stream.state.columns.get(address.partition(".")[0])
    buffers = np.zeros_like(rows) if column is None else stream.state.buffers[:, column]
    settings = np.stack([buffers, stream[address], size, stream[_DATA], stream[_WEIGHT]])
    changed = (settings != settings[:, before]).any(axis=0)
    stream.expect(STALE_WEIGHTS, reuses & ~opens & changed, name, 0, "the task before had other weights or banks")
    too_large = size > stream[_WEIGHT] * _BANK_BYTES
    stream.expect(STALE_WEIGHTS, reuses & ~opens & ~changed & too_large, name, 0, "the weights do not fit their banks")
