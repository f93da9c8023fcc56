"""The rule for registers that a task uses and its job never set."""

from __future__ import annotations

from collections.abc import Iterator

from rkdiff.decode.view import Mask, footprints
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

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


def check(view: Checker) -> None:
    if view.trace.omits_zeros:
        return
    for name, used in _uses(view):
        if not view.schema.has_register(name) or not (used & ~view.writes(name)).any():
            continue
        field = next(field for field in view.schema.register(name).fields if not field.reserved)
        problem = f"This job has not written {name} in the register group that the task uses; write it, even if zero."
        view.report(INHERITED, used & (view.last_writer(name) < view.chain_start), field.full_name, problem)


def _uses(view: Checker) -> Iterator[tuple[str, Mask]]:
    for block, names in _ALWAYS_USED.items():
        yield from ((f"{block}_{name}", view.runs(block)) for name in names.split())
    yield from ((access.field.partition(".")[0], access.used) for access in footprints(view))
    yield "CNA_PAD_CON1", view.convolves & (view.on("CNA_PAD_CON0.PAD_LEFT") | view.on("CNA_PAD_CON0.PAD_TOP"))
    for stage in ("BS", "BN"):
        config = f"DPU_{stage}_CFG.{stage}"
        active = view.state.in_effect(f"DPU_{stage}_CFG") & ~view.on(f"{config}_BYPASS")
        yield f"DPU_{stage}_ALU_CFG", active & ~view.on(f"{config}_ALU_BYPASS") & ~view.on(f"{config}_ALU_SRC")
        yield f"DPU_{stage}_MUL_CFG", active & ~view.on(f"{config}_MUL_BYPASS")
        yield f"DPU_{stage}_RELUX_CMP_VALUE", active & view.on(f"{config}_RELUX_EN")
