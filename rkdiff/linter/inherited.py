"""The rule for registers that a task uses and its job never set."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rkdiff.decode.accesses import accesses
from rkdiff.decode.rockchip import GROUPS
from rkdiff.decode.task_fields import Mask
from rkdiff.linter.finding import Rule
from rkdiff.linter.stream import Stream

INHERITED = Rule(
    "inherited", "warning", "It keeps what an earlier job or process left there, so results depend on what ran before."
)

_ALWAYS_USED = {
    "CNA": """CONV_CON1 CONV_CON2 CONV_CON3 DATA_SIZE0 DATA_SIZE1 DATA_SIZE2 DATA_SIZE3 WEIGHT_SIZE0 WEIGHT_SIZE1
        WEIGHT_SIZE2 CBUF_CON0 CBUF_CON1 CVT_CON0 FC_CON0 PAD_CON0 DMA_CON0 DMA_CON1 DMA_CON2 FC_DATA_SIZE0
        FC_DATA_SIZE1 DCOMP_CTRL""",
    "CORE": "MISC_CFG DATAOUT_SIZE_0 DATAOUT_SIZE_1 CLIP_TRUNCATE",
    "DPU": """FEATURE_MODE_CFG DATA_FORMAT DST_SURF_STRIDE DATA_CUBE_WIDTH DATA_CUBE_HEIGHT DATA_CUBE_NOTCH_ADDR
        DATA_CUBE_CHANNEL BS_CFG BS_OW_CFG WDMA_SIZE_0 WDMA_SIZE_1 BN_CFG EW_CFG OUT_CVT_OFFSET OUT_CVT_SCALE
        OUT_CVT_SHIFT SURFACE_ADD""",
    "DPU_RDMA": """RDMA_DATA_CUBE_WIDTH RDMA_DATA_CUBE_HEIGHT RDMA_DATA_CUBE_CHANNEL RDMA_BRDMA_CFG RDMA_NRDMA_CFG
        RDMA_ERDMA_CFG RDMA_FEATURE_MODE_CFG RDMA_SRC_DMA_CFG""",
    "PPU": """DATA_CUBE_IN_WIDTH DATA_CUBE_IN_HEIGHT DATA_CUBE_IN_CHANNEL DATA_CUBE_OUT_WIDTH DATA_CUBE_OUT_HEIGHT
        DATA_CUBE_OUT_CHANNEL OPERATION_MODE_CFG POOLING_KERNEL_CFG POOLING_PADDING_CFG DST_SURF_STRIDE DATA_FORMAT
        MISC_CTRL""",
    "PPU_RDMA": """RDMA_CUBE_IN_WIDTH RDMA_CUBE_IN_HEIGHT RDMA_CUBE_IN_CHANNEL RDMA_SRC_LINE_STRIDE
        RDMA_SRC_SURF_STRIDE RDMA_DATA_FORMAT""",
}


def check(stream: Stream) -> None:
    if stream.trace.omits_zeros:
        return
    rows = np.arange(len(stream.tasks))
    job_start = np.maximum.accumulate(np.where(stream.first, rows, 0))
    for name, used in _uses(stream):
        register, written = stream.schema.register(name), stream.writes(name)
        if not (used & ~written).any():
            continue
        runs = stream.runs(register.block)
        groups, latest = (np.cumsum(runs) - runs) % GROUPS, np.empty_like(rows)
        for in_group in (groups == group for group in range(GROUPS)):
            latest[in_group] = np.maximum.accumulate(np.where(written, rows, -1)[in_group])
        field = next(field for field in register.fields if not field.reserved)
        problem = f"This job has not written {name} in the register group that the task uses; write it, even if zero."
        stream.report(INHERITED, used & (latest < job_start), field.full_name, problem)


def _uses(stream: Stream) -> Iterator[tuple[str, Mask]]:
    for block, names in _ALWAYS_USED.items():
        yield from ((f"{block}_{name}", stream.runs(block)) for name in names.split())
    yield from ((access.field.partition(".")[0], access.used) for access in accesses(stream))
    yield "CNA_PAD_CON1", stream.convolves & (stream.on("CNA_PAD_CON0.PAD_LEFT") | stream.on("CNA_PAD_CON0.PAD_TOP"))
    for stage in ("BS", "BN"):
        config = f"DPU_{stage}_CFG.{stage}"
        active = stream.state.in_effect(f"DPU_{stage}_CFG") & ~stream.on(f"{config}_BYPASS")
        yield f"DPU_{stage}_ALU_CFG", active & ~stream.on(f"{config}_ALU_BYPASS") & ~stream.on(f"{config}_ALU_SRC")
        yield f"DPU_{stage}_MUL_CFG", active & ~stream.on(f"{config}_MUL_BYPASS")
        yield f"DPU_{stage}_RELUX_CMP_VALUE", active & stream.on(f"{config}_RELUX_EN")
