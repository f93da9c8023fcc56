"""Rules for sizes that several blocks are told."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.view import Mask, Numbers
from rkdiff.linter.checker import Checker, rounded_up, units_for
from rkdiff.linter.finding import Rule

SIZES = Rule("sizes-disagree", "error", "The blocks count different amounts of data: expect a stall or a wrong output.")
_SURPLUS_CHANNELS = SIZES.as_warning("A stream with one channel too many here passes on a board.")
_SURPLUS_REAL_CHANNELS = SIZES.as_warning("No vendor stream and none that passed on a board does this.")
_WRITER_SIZE = SIZES.as_warning("Programs that never set the writer's size pass on a board, so it may have no effect.")
_WRITER_SHAPE = SIZES.as_note("The number of pixels is right, and the vendor's Resize does this too.")
DMA_SIZE = Rule("dma-size", "error", "Part of the input is never fetched: expect a stall or a wrong output.")
_OTHER_DMA_SIZE = DMA_SIZE.as_warning("No vendor stream and none that passed on a board does this.")
WEIGHT_BYTES = Rule("weight-bytes", "error", "Some kernels are never read.")
_SURPLUS_WEIGHTS = WEIGHT_BYTES.as_warning("The effect of reading more than the kernels is not known.")

_CORE_CHANNELS = "CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_WRITER_SIZES = ("DPU_WDMA_SIZE_1.WIDTH_WDMA", "DPU_WDMA_SIZE_1.HEIGHT_WDMA")
_STORED_WIDTH = "CNA_CBUF_CON1.DATA_WIDTH"
_COPIES = {
    "width": (
        "CNA_DATA_SIZE2.DATAOUT_WIDTH", "CORE_DATAOUT_SIZE_0.DATAOUT_WIDTH", "DPU_DATA_CUBE_WIDTH.WIDTH",
        "DPU_WDMA_SIZE_1.WIDTH_WDMA", "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH",
    ),
    "height": (
        "CORE_DATAOUT_SIZE_0.DATAOUT_HEIGHT", "DPU_DATA_CUBE_HEIGHT.HEIGHT", "DPU_WDMA_SIZE_1.HEIGHT_WDMA",
        "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.HEIGHT",
    ),
    "number of channels": (
        _CORE_CHANNELS, "DPU_DATA_CUBE_CHANNEL.CHANNEL", "DPU_WDMA_SIZE_0.CHANNEL_WDMA",
        "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL",
    ),
}  # fmt: skip


def check(view: Checker) -> None:
    _check_output(view)
    _check_dma(view)
    _check_weight_bytes(view)
    name, stored = "CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL", view["CNA_DATA_SIZE1.DATAIN_CHANNEL"]
    view.report(
        _SURPLUS_REAL_CHANNELS, view.sure(name) & (view[name] > stored), name,
        lambda task: f"DATAIN_CHANNEL_REAL gives the input {view[name][task]} channels, and DATAIN_CHANNEL, "
        f"which includes padding, only {stored[task]}.",
    )  # fmt: skip
    for size in ("WIDTH", "HEIGHT", "CHANNEL"):
        pooled = f"PPU_DATA_CUBE_IN_{size}.CUBE_IN_{size}"
        read = f"PPU_RDMA_RDMA_CUBE_IN_{size}.CUBE_IN_{size}"
        view.expect(SIZES, view.sure(pooled), read, view[pooled], f"the PPU expects that {size.lower()}")


def _check_output(view: Checker) -> None:
    plain = view.convolves & view.writes_planes & ~view.fills_callers_buffer
    agreed, certain = {}, {}
    for size, copies in _COPIES.items():
        names = list(filter(view.has, copies))
        values = np.stack([view[name] for name in names])
        sure = np.stack([view.sure(name) for name in names])
        # The vendor leaves DPU_RDMA's sizes, the last copy, unset in some transposed convolutions.
        sure[-1] &= ~view.on("CNA_CONV_CON1.DECONV")
        sure[-1] &= view.reads_by_channel
        votes = ((values[:, None] == values[None, :]) & sure[None, :]).sum(axis=1) * sure
        agreed[size] = np.take_along_axis(values, votes.argmax(axis=0)[None], axis=0)[0]
        certain[size] = sure.any(axis=0)
        for name, used in zip(names, sure, strict=True):
            why = f"the other registers give the output that {size}"
            for rule, where in _rules_for_copy(view, name, agreed[size]):
                view.expect(rule, plain & used & where, name, agreed[size], why)
    width, height = agreed["width"], agreed["height"]
    view.expect(
        SIZES, plain & certain["width"] & certain["height"], "CNA_DATA_SIZE3.DATAOUT_ATOMICS", width * height,
        lambda task: f"the output has {height[task]} rows of {width[task]}",
    )  # fmt: skip


def _rules_for_copy(view: Checker, name: str, agreed: Numbers) -> list[tuple[Rule, Mask | bool]]:
    """The rule that a wrong copy of an output size breaks, in each task."""
    if name == _CORE_CHANNELS:
        return [(SIZES, view[name] < agreed), (_SURPLUS_CHANNELS, view[name] > agreed)]
    if name in _WRITER_SIZES:
        width, height = (view[each] for each in _WRITER_SIZES)
        same_area = width * height == view["DPU_DATA_CUBE_WIDTH.WIDTH"] * view["DPU_DATA_CUBE_HEIGHT.HEIGHT"]
        return [(_WRITER_SIZE, ~same_area), (_WRITER_SHAPE, same_area)]
    return [(SIZES, True)]


def _check_dma(view: Checker) -> None:
    """The feature DMA is told the input's size separately from the block that computes with it."""
    width, height = _WIDTH, _HEIGHT
    channels = "CNA_DATA_SIZE1.DATAIN_CHANNEL"
    sure = view.sure(width, channels, "CNA_CONV_CON1")

    def compare(name: str, other: str, short: Mask, excused: Mask | bool = False) -> None:
        why = f"{other.partition('.')[2]} gives the input that size"
        view.expect(DMA_SIZE, sure & short, name, view[other], why)
        view.expect(_OTHER_DMA_SIZE, sure & ~(short | excused), name, view[other], why)

    name = "CNA_FC_DATA_SIZE1.DMA_CHANNEL"
    bits = view.bits("CNA_CONV_CON1.IN_PRECISION")
    short = view.planes(view[name], bits) < view.planes(view.real_input_channels, bits)
    if view.places_rows:
        compare(name, "CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL", short & view.planar, view.packed)
        _check_fetched_pixels(view, sure)
        return
    compare(name, channels, short)
    name = "CNA_FC_DATA_SIZE0.DMA_WIDTH"
    # DATAIN_WIDTH and DATAIN_HEIGHT may count pixels that no window reaches, which the DMA need not fetch.
    steps = (view["CNA_DATA_SIZE2.DATAOUT_WIDTH"] - 1) * view["CNA_CONV_CON3.CONV_X_STRIDE"]
    enough = view[name] >= steps + view.span("X") - view["CNA_PAD_CON0.PAD_LEFT"]
    enough |= view.packed & (view[name] > 0) & (rounded_up(view[name], view.chip.atom_bytes) >= view[width])
    narrower = view[name] < view[width]
    padded = view[name] == view[_STORED_WIDTH] if view.has(_STORED_WIDTH) else False
    compare(name, width, narrower & ~enough, (narrower & enough) | padded)
    name = "CNA_FC_DATA_SIZE0.DMA_HEIGHT"
    steps = (view["CORE_DATAOUT_SIZE_0.DATAOUT_HEIGHT"] - 1) * view["CNA_CONV_CON3.CONV_Y_STRIDE"]
    enough = (view[name] >= steps + view.span("Y") - view["CNA_PAD_CON0.PAD_TOP"]) & view.off("CNA_CONV_CON1.DECONV")
    shorter = view[name] < view[height]
    compare(name, height, shorter & ~enough, shorter & enough)


def _check_fetched_pixels(view: Checker, sure: Mask) -> None:
    """Such a chip may fetch rows of another length than it computes with, and counts packed rows in atoms."""
    columns, rows = "CNA_FC_DATA_SIZE0.DMA_WIDTH", "CNA_FC_DATA_SIZE0.DMA_HEIGHT"
    width = np.where(view.packed, units_for(view[_WIDTH] * view.pixel_bytes, view.chip.atom_bytes), view[_WIDTH])
    height = view[_HEIGHT] - view.kept_rows
    short = sure & (view[columns] * view[rows] < width * height)
    view.expect(DMA_SIZE, short & (view[columns] < width), columns, width, "a row of the input has that many atoms")
    view.expect(DMA_SIZE, short & (view[columns] >= width), rows, height, "DATAIN_HEIGHT gives the input that size")


def _check_weight_bytes(view: Checker) -> None:
    name = "CNA_WEIGHT_SIZE0.WEIGHT_BYTES"
    each, kernels = view["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"], view["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"]
    plain = view.sure("CNA_WEIGHT_SIZE1", "CNA_WEIGHT_SIZE2") & ~view.on("CNA_DCOMP_CTRL.DECOMP_CONTROL")
    short = view[name] < each * kernels
    for rule, where in ((WEIGHT_BYTES, short), (_SURPLUS_WEIGHTS, ~short)):
        view.expect(
            rule, plain & where, name, each * kernels, lambda task: f"{kernels[task]} kernels of {each[task]} bytes"
        )
