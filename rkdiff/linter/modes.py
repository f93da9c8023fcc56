"""Rules for modes on which the blocks must agree."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

STARVED = Rule("starved-reader", "error", "The job times out, and later ones may too until the driver is reloaded.")
_AS_THE_VENDOR = STARVED.as_warning(
    "That is reported to time out, but the vendor's ConvTranspose with PRelu does it too."
)
DEPTHWISE = Rule("depthwise-mode", "error", "The output is reported to be scrambled.")
PIXEL_MODE = Rule("pixel-mode", "error", "The input is read in the wrong layout.")
INTEGER_PLANES = Rule("integer-planes", "error", "Planes of the output are reported to stay unwritten.")
INT16_OUTPUT = Rule("int16-output", "error", "The job is reported to time out.")

_DEPTHWISE_PLANES, _RAW_INTEGER_PLANES = 4, 8
_RDMA_MODE = "DPU_RDMA_RDMA_FEATURE_MODE_CFG"


def check(view: Checker) -> None:
    _check_readers(view)
    _check_depthwise(view)
    _check_integer_output(view)
    contiguous = "packed pixels (ARGB_IN) need it"
    view.expect(PIXEL_MODE, view.packed, "CNA_CONV_CON1.NONALIGN_DMA", 1, contiguous)


def _check_readers(view: Checker) -> None:
    reads = view.runs("DPU_RDMA")
    adds = view.stage_reads_memory("EW") & view.sure("DPU_EW_CFG")
    no_operand = reads & view.sure("DPU_EW_CFG") & ~adds & ~view.on(f"{_RDMA_MODE}.COMB_USE")
    from_memory = view.runs("DPU") & view.on("DPU_FEATURE_MODE_CFG.FLYING_MODE")
    main, operand = f"{_RDMA_MODE}.MRDMA_DISABLE", "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE"
    transposed = view.convolves & view.on("CNA_CONV_CON1.DECONV")
    for rule, where in ((STARVED, ~transposed), (_AS_THE_VENDOR, transposed)):
        view.expect(rule, where & no_operand & ~from_memory, main, 1, "the task takes no main operand from memory")
    view.expect(STARVED, from_memory, main, 0, "DPU takes its main operand from memory")
    view.expect(STARVED, no_operand, operand, 1, "the task takes no element-wise operand from memory")
    view.expect(STARVED, adds, operand, 0, "DPU takes an element-wise operand from memory")

    waits = adds | from_memory
    for stage, reader in (("BS", "BRDMA"), ("BN", "NRDMA")):
        name = f"DPU_RDMA_RDMA_{reader}_CFG.{reader}_DATA_USE"
        wants = view.stage_reads_memory(stage) & view.sure(f"DPU_{stage}_CFG")
        problem = f"{reader}_DATA_USE is 0 and should name the operands that the {stage} stage takes from memory."
        view.report(STARVED, wants & view.sure(name) & ~view.on(name), name, problem)
        waits = waits | wants
    problem = "DPU waits for an operand from memory, so the task should set up DPU_RDMA and start it (bit 4)."
    view.report(STARVED, waits & ~reads, "PC_OPERATION_ENABLE.RESERVED_0", problem)


def _check_depthwise(view: Checker) -> None:
    names = ("CNA_CONV_CON1.CONV_MODE", "CORE_MISC_CFG.DW_EN", "DPU_FEATURE_MODE_CFG.CONV_MODE")
    sure = view.sure(*names)
    depthwise = np.sum([view.on(name) for name in names], axis=0) > len(names) // 2
    for name in (*names, f"{_RDMA_MODE}.CONV_MODE"):
        field = view.schema.field(name)
        right = depthwise * (field.value_of("DEPTHWISE") if field.enum else 1)
        view.expect(DEPTHWISE, sure, name, right, "every block must be in the same mode")
    narrow = view.bits("DPU_DATA_FORMAT.OUT_PRECISION") == view.bits("CNA_CONV_CON1.PROC_PRECISION")
    for number in range(3):
        name, why = f"DPU_BS_OW_CFG.SIZE_E_{number}", "depthwise output comes in groups of 4 planes"
        view.expect(DEPTHWISE, sure & depthwise & narrow & view.writes_planes, name, _DEPTHWISE_PLANES, why)


def _check_integer_output(view: Checker) -> None:
    precision = "DPU_DATA_FORMAT.OUT_PRECISION"
    direct = view.integer & ~view.depthwise & view.writes_planes & view.sure("CNA_CONV_CON1", precision)
    int16 = view.holds(precision, "INT16")
    from_int4 = view.holds("CNA_CONV_CON1.PROC_PRECISION", "INT4")
    raw = direct & (view.holds(precision, "INT32") | (int16 & from_int4))
    for number in range(3):
        name, why = f"DPU_BS_OW_CFG.SIZE_E_{number}", "raw integer sums come in groups of 8 planes"
        view.expect(INTEGER_PLANES, raw, name, _RAW_INTEGER_PLANES, why)
    problem = "A convolution writes int16, which is reported to work from int4 only; use INT8, INT32 or a float."
    view.report(INT16_OUTPUT, view.convolves & view.writes_planes & int16 & ~from_int4, precision, problem)
