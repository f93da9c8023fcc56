"""The rule for settings that neither the vendor nor a program that passed on a board has been seen to use.

The software NPU does not model these fields, so a right result on it says nothing about them.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.schema import Field, Schema
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

UNTRIED = Rule("untried-value", "warning", "The effect of another value is not known.")
RESERVED_BITS = Rule("reserved-bits", "warning", "A value may have overflowed its field; the effect is not known.")

_ALWAYS_ZERO = """
    CNA_CONV_CON2.KERNEL_GROUP CNA_CONV_CON3.NN_MODE CNA_DATA_SIZE3.SURF_MODE CNA_FC_CON0.FC_SKIP_EN
    CNA_FC_CON1.DATA_OFFSET CNA_FC_CON2.WEIGHT_OFFSET CNA_DMA_CON0.OV4K_BYPASS CORE_MISC_CFG.SOFT_GATING
    DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_NONALIGN DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_SURF_MODE
    DPU_S_POINTER.POINTER DPU_RDMA_RDMA_S_POINTER.POINTER CORE_RESERVED_3030.VALUE DPU_RESERVED_40C4.VALUE
    CNA_DCOMP_CTRL.WT_DEC_BYPASS
"""
_LONGEST_BURST = """
    CNA_DMA_CON0.DATA_BURST_LEN CNA_DMA_CON0.WEIGHT_BURST_LEN DPU_FEATURE_MODE_CFG.BURST_LEN
    DPU_RDMA_RDMA_FEATURE_MODE_CFG.BURST_LEN
"""
_USED_RESERVED_BITS = """
    CNA_CBUF_CON1.RESERVED_0 CNA_CONV_CON2.RESERVED_0 CNA_CONV_CON2.RESERVED_1 CNA_DMA_CON2.RESERVED_0
    DPU_LUT_ACCESS_DATA.RESERVED_0
"""
"""Working streams set these: to join cores, or because a large or negative value runs on into them."""
_ALWAYS_EQUAL = {
    "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_1": "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0",
    "DPU_BS_OW_CFG.SIZE_E_1": "DPU_BS_OW_CFG.SIZE_E_0",
    "DPU_BS_OW_CFG.SIZE_E_2": "DPU_BS_OW_CFG.SIZE_E_0",
    "DPU_RDMA_RDMA_FEATURE_MODE_CFG.FLYING_MODE": "DPU_FEATURE_MODE_CFG.FLYING_MODE",
}


def check(view: Checker) -> None:
    _check_constants(view)
    # For the writer that counts its last group apart, the vendor's compiler gives these fields values of their own.
    if not view.has("DPU_BS_OW_CFG.SIZE_E_LAST"):
        _check_copies(view)


def _check_copies(view: Checker) -> None:
    reported = {finding.field for finding in view.findings}
    for name, original in _ALWAYS_EQUAL.items():
        # The difference is no news where another rule has found which of the two is wrong.
        if view.has(original) and not reported & {name, original}:
            why = f"every vendor stream and every stream that passed on a board gives it the value of {original}"
            view.expect(UNTRIED, view.writes(name.partition(".")[0]) & view.sure(original), name, view[original], why)


def _check_constants(view: Checker) -> None:
    state = view.state
    masks = _expected_bits(view.schema, view.chip)
    checked, usual = (
        np.array([masks.get(register.name, (0, 0)) for register in state.registers], np.uint64).reshape(-1, 2).T
    )
    # One pass over all registers picks out the few whose fields are worth a look.
    odd = (state.values & checked != usual) & state.known & state.active
    for column in np.flatnonzero(odd.any(axis=0)).tolist():
        for field in state.registers[column].fields:
            if (value := _usual_value(field, view.chip)) is None:
                continue
            if field.reserved:
                why = f"bits {field.low} to {field.high} of {field.register} are reserved"
                view.expect(RESERVED_BITS, odd[:, column], field.full_name, value, why)
            else:
                why = "every vendor stream and every stream that passed on a board has that"
                view.expect(UNTRIED, odd[:, column], field.full_name, field.quantity(value), why)


def _usual_value(field: Field, chip: Chip) -> int | None:
    """As stored. None for a field that this rule leaves alone."""
    if "usual" in field.notes:
        return int(field.notes["usual"], 0)
    if field.full_name in _LONGEST_BURST.split():
        return chip.burst_beats - field.minus_one
    if field.full_name in _ALWAYS_ZERO.split() or (
        field.reserved and field.full_name not in _USED_RESERVED_BITS.split()
    ):
        return 0
    return None


@cache
def _expected_bits(schema: Schema, chip: Chip) -> dict[str, tuple[int, int]]:
    """For each register, the bits that are checked and their usual value."""
    masks = {}
    for register in schema.registers:
        # An address is written whole, over the low bits that the manual reserves. The start word has rules of its own.
        if not register.address_mask and register.block != "PC":
            usual = {field: value for field in register.fields if (value := _usual_value(field, chip)) is not None}
            masks[register.name] = sum(field.mask for field in usual), sum(f.pack(value) for f, value in usual.items())
    return masks
