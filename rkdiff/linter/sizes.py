"""Rules for sizes that several blocks are told."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.finding import Rule
from rkdiff.linter.stream import Stream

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


def check(stream: Stream) -> None:
    plain = stream.convolves & stream.writes_planes
    agreed, certain = {}, {}
    for size, names in _COPIES.items():
        values = np.stack([stream[name] for name in names])
        sure = np.stack([stream.sure(name) for name in names])
        # The vendor leaves DPU_RDMA's sizes, the last copy, unset in some transposed convolutions.
        sure[-1] &= ~stream.on("CNA_CONV_CON1.DECONV")
        votes = ((values[:, None] == values[None, :]) & sure[None, :]).sum(axis=1) * sure
        agreed[size] = np.take_along_axis(values, votes.argmax(axis=0)[None], axis=0)[0]
        certain[size] = sure.any(axis=0)
        for name, used in zip(names, sure, strict=True):
            stream.expect(SIZES, plain & used, name, agreed[size], f"the other registers give the output that {size}")
    width, height = agreed["width"], agreed["height"]
    stream.expect(
        SIZES, plain & certain["width"] & certain["height"], "CNA_DATA_SIZE3.DATAOUT_ATOMICS", width * height,
        lambda task: f"the output has {height[task]} rows of {width[task]}",
    )  # fmt: skip
    _check_weight_bytes(stream)


def _check_weight_bytes(stream: Stream) -> None:
    name = "CNA_WEIGHT_SIZE0.WEIGHT_BYTES"
    each, kernels = stream["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"], stream["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"]
    plain = stream.sure("CNA_WEIGHT_SIZE1", "CNA_WEIGHT_SIZE2") & ~stream.on("CNA_DCOMP_CTRL.DECOMP_CONTROL")
    short = stream[name] < each * kernels
    for rule, where in ((WEIGHT_BYTES, short), (_SURPLUS_WEIGHTS, ~short)):
        stream.expect(
            rule, plain & where, name, each * kernels, lambda task: f"{kernels[task]} kernels of {each[task]} bytes"
        )
