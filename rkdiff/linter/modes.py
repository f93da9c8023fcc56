"""Rules for modes on which the blocks must agree."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.finding import Rule
from rkdiff.linter.stream import Stream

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


def check(stream: Stream) -> None:
    _check_readers(stream)
    _check_depthwise(stream)
    _check_integer_output(stream)
    contiguous = "packed pixels (ARGB_IN) need it"
    stream.expect(PIXEL_MODE, stream.packed, "CNA_CONV_CON1.NONALIGN_DMA", 1, contiguous)


def _check_readers(stream: Stream) -> None:
    reads = stream.runs("DPU_RDMA")
    adds = stream.stage_reads_memory("EW") & stream.sure("DPU_EW_CFG")
    no_operand = reads & stream.sure("DPU_EW_CFG") & ~adds & ~stream.on(f"{_RDMA_MODE}.COMB_USE")
    from_memory = stream.runs("DPU") & stream.on("DPU_FEATURE_MODE_CFG.FLYING_MODE")
    main, operand = f"{_RDMA_MODE}.MRDMA_DISABLE", "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE"
    transposed = stream.convolves & stream.on("CNA_CONV_CON1.DECONV")
    for rule, where in ((STARVED, ~transposed), (_AS_THE_VENDOR, transposed)):
        stream.expect(rule, where & no_operand & ~from_memory, main, 1, "the task takes no main operand from memory")
    stream.expect(STARVED, from_memory, main, 0, "DPU takes its main operand from memory")
    stream.expect(STARVED, no_operand, operand, 1, "the task takes no element-wise operand from memory")
    stream.expect(STARVED, adds, operand, 0, "DPU takes an element-wise operand from memory")

    waits = adds | from_memory
    for stage, reader in (("BS", "BRDMA"), ("BN", "NRDMA")):
        name = f"DPU_RDMA_RDMA_{reader}_CFG.{reader}_DATA_USE"
        wants = stream.stage_reads_memory(stage) & stream.sure(f"DPU_{stage}_CFG")
        problem = f"{reader}_DATA_USE is 0 and should name the operands that the {stage} stage takes from memory."
        stream.report(STARVED, wants & stream.sure(name) & ~stream.on(name), name, problem)
        waits = waits | wants
    problem = "DPU waits for an operand from memory, so the task should set up DPU_RDMA and start it (bit 4)."
    stream.report(STARVED, waits & ~reads, "PC_OPERATION_ENABLE.RESERVED_0", problem)


def _check_depthwise(stream: Stream) -> None:
    names = ("CNA_CONV_CON1.CONV_MODE", "CORE_MISC_CFG.DW_EN", "DPU_FEATURE_MODE_CFG.CONV_MODE")
    sure = stream.sure(*names)
    depthwise = np.sum([stream.on(name) for name in names], axis=0) > len(names) // 2
    for name in (*names, f"{_RDMA_MODE}.CONV_MODE"):
        field = stream.schema.field(name)
        right = depthwise * (field.value_of("DEPTHWISE") if field.enum else 1)
        stream.expect(DEPTHWISE, sure, name, right, "every block must be in the same mode")
    narrow = stream.bits("DPU_DATA_FORMAT.OUT_PRECISION") == stream.bits("CNA_CONV_CON1.PROC_PRECISION")
    for number in range(3):
        name, why = f"DPU_BS_OW_CFG.SIZE_E_{number}", "depthwise output comes in groups of 4 planes"
        stream.expect(DEPTHWISE, sure & depthwise & narrow & stream.writes_planes, name, _DEPTHWISE_PLANES, why)


def _check_integer_output(stream: Stream) -> None:
    precision = "DPU_DATA_FORMAT.OUT_PRECISION"
    direct = stream.integer & ~stream.depthwise & stream.writes_planes & stream.sure("CNA_CONV_CON1", precision)
    int16 = stream.holds(precision, "INT16")
    from_int4 = stream.holds("CNA_CONV_CON1.PROC_PRECISION", "INT4")
    raw = direct & (stream.holds(precision, "INT32") | (int16 & from_int4))
    for number in range(3):
        name, why = f"DPU_BS_OW_CFG.SIZE_E_{number}", "raw integer sums come in groups of 8 planes"
        stream.expect(INTEGER_PLANES, raw, name, _RAW_INTEGER_PLANES, why)
    problem = "A convolution writes int16, which is reported to work from int4 only; use INT8, INT32 or a float."
    stream.report(INT16_OUTPUT, stream.convolves & stream.writes_planes & int16 & ~from_int4, precision, problem)
