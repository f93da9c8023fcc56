"""Rules for modes on which the blocks must agree."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

STARVED = Rule("starved-reader", "error", "The job times out, and later ones may too until the driver is reloaded.")
_AS_THE_VENDOR = STARVED.as_note("That is reported to time out, but the vendor's ConvTranspose with PRelu does it too.")
_IDLE_READER = STARVED.as_note("Without a convolution in the task, this passes on a board.")
DEPTHWISE = Rule("depthwise-mode", "error", "The output is reported to be scrambled.")
PIXEL_MODE = Rule("pixel-mode", "error", "The input is read in the wrong layout.")
INTEGER_PLANES = Rule("integer-planes", "error", "Planes of the output are reported to stay unwritten.")
PLANE_GROUP = Rule("plane-group", "warning", "Planes of the output may stay unwritten, as is reported for integers.")

_RDMA_MODE = "DPU_RDMA_RDMA_FEATURE_MODE_CFG"


def check(view: Checker) -> None:
    _check_readers(view)
    _check_depthwise(view)
    _check_plane_groups(view)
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
    for rule, where in ((STARVED, view.convolves), (_IDLE_READER, ~view.convolves)):
        view.expect(rule, where & no_operand, operand, 1, "the task takes no element-wise operand from memory")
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
        field = view.field(name)
        right = depthwise * (field.value_of("DEPTHWISE") if field.enum else 1)
        where = sure & view.reads_by_channel if name.startswith(_RDMA_MODE) else sure
        view.expect(DEPTHWISE, where, name, right, "every block must be in the same mode")
    planes = view.chip.entry_atoms
    narrow = view.bits("DPU_DATA_FORMAT.OUT_PRECISION") == view.bits("CNA_CONV_CON1.PROC_PRECISION")
    for number in range(3):
        name, why = f"DPU_BS_OW_CFG.SIZE_E_{number}", f"depthwise output comes in groups of {planes} planes"
        view.expect(DEPTHWISE, sure & depthwise & narrow & view.writes_planes, name, planes, why)


def _check_plane_groups(view: Checker) -> None:
    """The writer has to be told how many planes one group of kernels fills."""
    precision, planes = "DPU_DATA_FORMAT.OUT_PRECISION", view.produced_group
    direct = view.convolves & ~view.depthwise & view.writes_planes & view.sure("CNA_CONV_CON1", precision)
    raw = view.integer & view.holds(precision, "INT16", "INT32")
    # On a chip that counts the last group apart, a program that takes only some of the planes passes on a board.
    raw &= not view.has("DPU_BS_OW_CFG.SIZE_E_LAST")

    def why(task: int) -> str:
        return (
            f"a group of {view.kernel_group[task]} kernels fills {planes[task]} planes of {view.dtype(precision, task)}"
        )

    for number in range(3):
        name = f"DPU_BS_OW_CFG.SIZE_E_{number}"
        too_few = direct & (view[name] < planes)
        view.expect(INTEGER_PLANES, too_few & raw, name, planes, why)
        view.expect(PLANE_GROUP, too_few & ~raw, name, planes, why)
