"""Which fields the software NPU models."""

from __future__ import annotations

import re

from rkdiff.hardware.schema import Field

_UNMODELLED = re.compile(
    r"""
      .*(S_STATUS|S_POINTER|CLK_GATE|MAC_GATING|RESERVED_\w+)\..*
    | (CNA|CORE|DPU|PPU|GLOBAL)_.*OPERATION_ENABLE\..*
    | PC_(?!BASE_ADDRESS\.PC_SOURCE_ADDR|REGISTER_AMOUNTS\.|OPERATION_ENABLE\.).*
    | CNA_(CONV_CON2|FC_CON[12]|FC_DATA_SIZE[01]|DCOMP_(REGNUM|AMOUNT\d+)|CVT_CON5|WEIGHT_SIZE0)\..*
    | CNA_.*\.(NN_MODE|DATAIN_CHANNEL_REAL|SURF_MODE|FC_SKIP_DATA|WT_DEC_BYPASS)
    | CORE_(MISC_CFG\.(QD_EN|DW_EN)|DATAOUT_SIZE_[01]\..*)
    | DPU_FEATURE_MODE_CFG\.(CONV_MODE|SURF_LEN|COMB_USE)
    | DPU_DATA_FORMAT\.IN_PRECISION
    | DPU_.*\.(NOTCH_ADDR_1|SIZE_E_[12]|CHANNEL_WDMA|SIZE_C_WDMA|EDATA_SIZE|EW_DATA_MODE|FP32TOFP16_EN)
    | DPU_LUT_.*\.LUT_(\w+_PRIORITY|CAL_SEL|L[EO]_END|LE_SLOPE_OFLOW_\w+|LO_SLOPE_UFLOW_\w+)
    | DPU_RDMA_RDMA_FEATURE_MODE_CFG\.(FLYING_MODE|CONV_MODE|MRDMA_FP16TOFP32_EN|PROC_PRECISION)
    | DPU_RDMA_.*\.(EW_SURF_STRIDE|POOLING_METHOD|PAD_VALUE)
    | PPU_(DATA_CUBE_IN_\w+\..*|.*\.(USE_CNT|PAD_RIGHT|PAD_BOTTOM|PAD_VALUE_1|INDEX_ADD|SURF_LEN))
    # Fields that the RK3588 lacks.
    | CNA_.*\.(WEIGHT_PRECISION|(DATA_)?FETCH_EN) | CNA_PAD_CON0\.PAD_(BOTTOM|RIGHT)
    | CMAC_MISC_CFG\.CONV_MODE | CORE_MISC_CFG\.(DW_INT8_EN|ARGB_EN)
    | DPU_.*\.(OW_MUL_BYPASS|OW_ALU_ALGO|SIZE_E_LAST|INPUT_SUM_EN|BYTE_MASK|SURF_LEN|LUT_LOAD|LUT_USE)
    | DPU_LUT_\w+\.LUT_\w+_[123] | DPU_RDMA_.*\.B[SN]_ATOMS | PPU_PADDING_VALUE_X\d\..*
    """,
    re.VERBOSE,
)


def is_modelled(field: Field) -> bool:
    """Whether an unchanged result on the software NPU is evidence that a change to this field has no effect.

    It is false for a field that the software NPU ignores, or uses for only a part of what the chip does with it.
    """
    known = not field.reserved and field.doc != "" and field.notes.get("arithmetic") != "no"
    return known and not _UNMODELLED.fullmatch(field.full_name)
