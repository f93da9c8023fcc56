"""Rules for faults that were reported from boards and have no known cause, and for facts on which reports disagree."""

from __future__ import annotations

import numpy as np

from rkdiff.hardware.words import target_of
from rkdiff.kernel import rknpu
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

TABLE_PING_PONG = Rule(
    "table-ping-pong",
    "warning",
    "The table may be overwritten while the task before still uses it, or loaded too late.",
)
TABLE_ZERO = Rule(
    "table-zero", "note", "One report has such entries give about 4.0; the vendor's tables have them too."
)
TABLE_SIGNED = Rule("table-signed", "warning", "Inputs within about 0.0015 of 0 are reported to give a spike.")
TABLE_WIDTH = Rule("table-width", "warning", "Some elements are reported to be wrong at this width, and none at 4096.")
SMALL_POOL = Rule("small-pool", "note", "One report has such a map misread; the vendor's global pooling does it too.")
UNSETTLED = Rule("unsettled", "warning", "A board may behave otherwise than the software NPU.")

_ENTRY = "DPU_LUT_ACCESS_DATA.LUT_ACCESS_DATA"
_WIDTH, _OUTPUT = "DPU_DATA_CUBE_WIDTH.WIDTH", "DPU_DATA_FORMAT.OUT_PRECISION"
_SMALLEST_SAFE_MAP = 4


def check(view: Checker) -> None:
    _check_table_loads(view)
    _check_table_use(view)
    _check_pooling(view)
    _check_unsettled(view)


def _check_table_loads(view: Checker) -> None:
    field = view.field(_ENTRY)
    loads = view.writes(field.register) & view.on("DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE")
    if not loads.any():
        return
    jobs = view.trace.jobs
    flags = np.repeat([job.flags or 0 for job in jobs], [len(job.tasks) for job in jobs])
    view.report(
        TABLE_PING_PONG, loads & view.chained & (flags & rknpu.JOB_PINGPONG != 0), _ENTRY,
        "The task loads a table in a ping-pong job, which fetches a task's words while the one before runs. "
        "The vendor's runtime submits such tasks in a job of their own, with flags 1.",
    )  # fmt: skip

    register, words = view.schema.register(field.register), view.words
    entries = (words["offset"] == register.offset) & (words["target"] == target_of(view.schema, register))
    # The vendor also writes this register once, with 0, among a task's other settings. That write is no entry.
    entries &= np.roll(entries, 1) | np.roll(entries, -1)
    zeros = np.flatnonzero(entries & (words["value"] & field.mask == 0))
    counts = np.bincount(view.tasks_of(zeros), minlength=len(view.tasks))
    view.report(TABLE_ZERO, loads & (counts > 0), _ENTRY, lambda task: f"{counts[task]} of the table's entries are 0.")


def _check_table_use(view: Checker) -> None:
    looks_up = view.sure("DPU_EW_CFG") & view.off("DPU_EW_CFG.EW_BYPASS") & view.off("DPU_EW_CFG.EW_LUT_BYPASS")
    if not looks_up.any():
        return
    offset = "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET"
    view.report(
        TABLE_SIGNED, looks_up & view.holds(_OUTPUT, "FLOAT16") & (view[offset] < 0), offset,
        lambda task: f"The table's results are made signed by an OUT_CVT_OFFSET of {view[offset][task]}.",
    )  # fmt: skip
    view.report(
        TABLE_WIDTH, looks_up & (view[_WIDTH] >= view.field(_WIDTH).limit), _WIDTH,
        lambda task: f"A table is applied to rows of {view[_WIDTH][task]} pixels, which fill the WIDTH field.",
    )  # fmt: skip


def _check_pooling(view: Checker) -> None:
    pools = view.runs("PPU")
    if not pools.any():
        return
    source, target = view.pool_input_walk.address, view.pool_output_walk.address
    height, width = (view[f"PPU_DATA_CUBE_IN_{size}.CUBE_IN_{size}"] for size in ("HEIGHT", "WIDTH"))
    reads_last_result = np.roll(pools, 1) & (np.arange(len(pools)) > 0) & (view[source] == np.roll(view[target], 1))
    reads_last_result &= view.buffers("PPU_RDMA_RDMA_SRC_BASE_ADDR") == np.roll(view.buffers("PPU_DST_BASE_ADDR"), 1)
    view.report(
        SMALL_POOL, pools & reads_last_result & (np.minimum(height, width) < _SMALLEST_SAFE_MAP), source,
        lambda task: f"The task pools a map of {height[task]}x{width[task]} that the PPU has just written.",
    )  # fmt: skip
    view.report(
        UNSETTLED, pools & ~view.runs("DPU") & (not view.follows_links), "PC_OPERATION_ENABLE.RESERVED_0",
        "Two projects report that pooling passes on rocket, but the stock driver waits only for the DPU, "
        "which this task does not start.",
    )  # fmt: skip


def _check_unsettled(view: Checker) -> None:
    view.report(
        UNSETTLED, view.convolves & view.holds("CNA_CONV_CON1.PROC_PRECISION", "INT16") & view.holds(_OUTPUT, "INT32"),
        _OUTPUT, "An int16 convolution writes int32. One project's test passes so; another got only the first tile.",
    )  # fmt: skip
    if not view.trace.omits_zeros:
        for register in view.schema.registers:
            if register.reset and (unset := view.runs(register.block) & (view.last_writer(register.name) < 0)).any():
                view.report(
                    UNSETTLED, unset, next(field.full_name for field in register.fields if not field.reserved),
                    f"The task relies on {register.name} being {register.reset:#x} after a reset. That value is "
                    "inferred from programs that pass on a board, against the manual; write the register.",
                )  # fmt: skip
    scale = "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE"
    converts = (
        (view[scale] > 1) | view.on("DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET") | view.on("DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT")
    )
    from_float = view.by_type("DPU_DATA_FORMAT.PROC_PRECISION", lambda dtype: not dtype.is_integer) != 0
    skipped = view.sure(_OUTPUT) & view.holds(_OUTPUT, "FLOAT32") & view.off("DPU_OUT_CVT_SCALE.FP32TOFP16_EN")
    view.report(
        UNSETTLED, skipped & from_float & converts, scale,
        "The output converter is set up for float32 results. Programs that pass on a board show that a scale of 0 is "
        "ignored there, so the software NPU skips the converter; no report covers other values.",
    )  # fmt: skip
