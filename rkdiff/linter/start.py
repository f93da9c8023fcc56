"""Rules for the word that starts a task, and for the blocks that it starts."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.view import Mask
from rkdiff.hardware.words import MARKER_TARGET, START_BITS, START_TARGET
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

NO_START = Rule("no-start", "error", "The task never starts, and the job times out.")
NO_MARKER = Rule("no-marker", "warning", "Only tasks that are started one by one are known to pass without it.")
_ALONE_WITHOUT_MARKER = NO_MARKER.as_note("Tasks that are started one by one pass on a board without it.")
START_MASK = Rule("start-mask", "error", "A block that is needed does not start, or one starts with nothing to do.")
_OTHER_DESCRIPTOR = START_MASK.as_note("The kernel does not read enable_mask; such streams pass on a board.")
HALTED = Rule("halted", "error", "The multipliers get no data, and the job times out.")
POINTER_RESET = Rule("pointer-reset", "warning", "It is not known which register group the task then uses.")

_FIRST_BIT, _OTHER_BITS = "PC_OPERATION_ENABLE.OP_EN", "PC_OPERATION_ENABLE.RESERVED_0"
_HALTS = {
    "CMD_FIFO_SRST": "it holds CNA's command queue in reset",
    "CSC_DO_EN": "despite its name, it stops features from reaching the multipliers",
    "CSC_WO_EN": "despite its name, it stops weights from reaching the multipliers",
}


def check(view: Checker) -> None:
    problem = f"The task has no start word, which has the target {START_TARGET:#06x}."
    view.report(NO_START, ~view.started, _FIRST_BIT, problem)
    _check_marker(view)
    _check_blocks(view)
    for name, why in _HALTS.items():
        view.expect(HALTED, view.convolves, f"CNA_CONV_CON2.{name}", 0, why)
    for register in ("DPU_S_POINTER", "DPU_RDMA_RDMA_S_POINTER"):
        for part in ("POINTER", "EXECUTER"):
            alternates = view.writes(register) & view.on(f"{register}.{part}_PP_EN")
            why = f"it resets the pointer that {part}_PP_EN tells to alternate"
            view.expect(POINTER_RESET, alternates, f"{register}.{part}_PP_CLEAR", 0, why)


def _check_marker(view: Checker) -> None:
    lacking = view.started & (view.words["target"][view.start_words - 1] != MARKER_TARGET)
    problem = f"The word before the start word is not the marker, which has the target {MARKER_TARGET:#06x}."
    view.report(NO_MARKER, lacking & view.chained, _FIRST_BIT, problem)
    view.report(_ALONE_WITHOUT_MARKER, lacking & ~view.chained, _FIRST_BIT, problem)


def _check_blocks(view: Checker) -> None:
    """Work out the start value that the task's own settings call for."""
    values = view.words["value"][view.start_words].astype(np.int64)
    masks = np.array([-1 if task.enable_mask is None else task.enable_mask for task in view.tasks], np.int64)

    def starts(bits: int) -> Mask:
        return np.asarray(values & bits != 0)

    convolution = START_BITS["PC"] | START_BITS["CNA"] | START_BITS["DPU"]
    dpu_source, ppu_source = "DPU_FEATURE_MODE_CFG.FLYING_MODE", "PPU_OPERATION_MODE_CFG.FLYING_MODE"
    convolves = starts(START_BITS["CNA"]) | (view.sure(dpu_source) & view.off(dpu_source))
    right = values | convolves * convolution
    right |= starts(START_BITS["DPU_RDMA"]) * START_BITS["DPU"] | starts(START_BITS["PPU_RDMA"]) * START_BITS["PPU"]
    right |= (view.sure(ppu_source) & view.on(ppu_source)) * START_BITS["PPU_RDMA"]
    # A block may keep its settings from a job that the trace does not hold, so the descriptor must also omit it.
    for block in ("DPU_RDMA", "PPU", "PPU_RDMA"):
        right &= ~((~view.runs(block) & (masks & START_BITS[block] == 0)) * START_BITS[block])
    right = np.where(starts(sum(set(START_BITS.values())) - START_BITS["PC"]) | (masks < 0), right, masks)

    for field in dict.fromkeys(view.field(view.own_name(name)) for name in (_FIRST_BIT, _OTHER_BITS)):
        view.report(
            START_MASK, view.started & ((values ^ right) & field.mask != 0), field.full_name,
            lambda task: f"The start value is {values[task]:#x}; the task's settings call for {right[task]:#x}.",
            (right & field.mask) >> field.low,
        )  # fmt: skip
    view.report(
        _OTHER_DESCRIPTOR, view.started & (values == right) & (masks >= 0) & (values != masks), _OTHER_BITS,
        lambda task: f"The start value is {values[task]:#x}, and the descriptor's enable_mask is {masks[task]:#x}.",
    )  # fmt: skip
