"""Rules for sizes that several blocks are told."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

SIZES = Rule("sizes-disagree", "error", "The blocks count different amounts of data: expect a stall or a wrong output.")
WEIGHT_BYTES = Rule("weight-bytes", "error", "Some kernels are never read.")
_SURPLUS_WEIGHTS = WEIGHT_BYTES.as_warning("The effect of reading more than the kernels is not known.")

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
        "CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL", "DPU_DATA_CUBE_CHANNEL.CHANNEL", "DPU_WDMA_SIZE_0.CHANNEL_WDMA",
        "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL",
    ),
}  # fmt: skip


def check(view: Checker) -> None:
    plain = view.convolves & view.writes_planes
    agreed, certain = {}, {}
    for size, names in _COPIES.items():
        values = np.stack([view[name] for name in names])
        sure = np.stack([view.sure(name) for name in names])
        # The vendor leaves DPU_RDMA's sizes, the last copy, unset in some transposed convolutions.
        sure[-1] &= ~view.on("CNA_CONV_CON1.DECONV")
        votes = ((values[:, None] == values[None, :]) & sure[None, :]).sum(axis=1) * sure
        agreed[size] = np.take_along_axis(values, votes.argmax(axis=0)[None], axis=0)[0]
        certain[size] = sure.any(axis=0)
        for name, used in zip(names, sure, strict=True):
            view.expect(SIZES, plain & used, name, agreed[size], f"the other registers give the output that {size}")
    width, height = agreed["width"], agreed["height"]
    view.expect(
        SIZES, plain & certain["width"] & certain["height"], "CNA_DATA_SIZE3.DATAOUT_ATOMICS", width * height,
        lambda task: f"the output has {height[task]} rows of {width[task]}",
    )  # fmt: skip
    _check_weight_bytes(view)


def _check_weight_bytes(view: Checker) -> None:
    name = "CNA_WEIGHT_SIZE0.WEIGHT_BYTES"
    each, kernels = view["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"], view["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"]
    plain = view.sure("CNA_WEIGHT_SIZE1", "CNA_WEIGHT_SIZE2") & ~view.on("CNA_DCOMP_CTRL.DECOMP_CONTROL")
    short = view[name] < each * kernels
    for rule, where in ((WEIGHT_BYTES, short), (_SURPLUS_WEIGHTS, ~short)):
        view.expect(
            rule, plain & where, name, each * kernels, lambda task: f"{kernels[task]} kernels of {each[task]} bytes"
        )
