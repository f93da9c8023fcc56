"""Rules for the number types that the blocks are told."""

from __future__ import annotations

import numpy as np

from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

PRECISIONS = Rule("precisions-disagree", "error", "One block takes the other's numbers for another type.")
_IN_THE_DPU = PRECISIONS.as_warning("No vendor stream and none that passed on a board does this.")
INT16_OUTPUT = Rule("int16-output", "error", "The job is reported to time out.")

_INPUT, _OUTPUT = "CNA_CONV_CON1.IN_PRECISION", "DPU_DATA_FORMAT.OUT_PRECISION"
_PROCESSING, _WEIGHTS = "CNA_CONV_CON1.PROC_PRECISION", "CNA_CONV_CON1.WEIGHT_PRECISION"
_DPU = ("DPU_DATA_FORMAT.IN_PRECISION", "DPU_DATA_FORMAT.PROC_PRECISION")


def check(view: Checker) -> None:
    _check_convolution(view)
    reads_operand = view.stage_reads_memory("EW") & view.sure("DPU_EW_CFG") & view.on("DPU_EW_CFG.EDATA_SIZE")
    view.expect(
        _IN_THE_DPU, reads_operand, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_SIZE", view["DPU_EW_CFG.EDATA_SIZE"],
        "EDATA_SIZE gives the element-wise operand that size",
    )  # fmt: skip
    name, original = "DPU_RDMA_RDMA_FEATURE_MODE_CFG.PROC_PRECISION", _DPU[1]
    if view.has(name) and view.has(original) and not any(finding.field == original for finding in view.findings):
        reads = view.stage_reads_memory("BS") | view.stage_reads_memory("BN") | view.stage_reads_memory("EW")
        view.expect(_IN_THE_DPU, view.convolves & reads, name, view[original], "the DPU computes in that type")
    unproven = ~view.holds(_PROCESSING, "INT4", "INT16")
    view.report(
        INT16_OUTPUT, view.convolves & view.writes_planes & view.holds(_OUTPUT, "INT16") & unproven, _OUTPUT,
        "A convolution writes int16, which is known to work only from int4 and int16; use INT8, INT32 or a float.",
    )  # fmt: skip


def _check_convolution(view: Checker) -> None:
    """The type that most of the fields name is taken to be the right one."""
    names = tuple(filter(view.has, (_PROCESSING, view.multiplier_precision, _INPUT, *_DPU, _WEIGHTS)))
    sure = view.sure(*names)
    # A type's code differs between blocks, so types are compared by their names.
    labels = sorted({label for name in names for label in view.field(name).enum.values()})
    types = np.stack([view.by_type(name, lambda dtype: labels.index(dtype.precision)) for name in names])
    if not (sure & (types != types[0])).any():
        return
    votes = (types[:, None] == types[None, :]).sum(axis=1)
    agreed = np.take_along_axis(types, votes.argmax(axis=0)[None], axis=0)[0]
    for name in names:
        codes = {label: code for code, label in view.field(name).enum.items()}
        right = np.array([codes.get(label, -1) for label in labels])[agreed]
        where = sure & (right >= 0)
        if name == _INPUT:
            where &= view.on("CNA_CVT_CON0.CVT_BYPASS") | view.planar
        view.expect(_IN_THE_DPU if name in _DPU else PRECISIONS, where, name, right, "the other blocks use that type")
