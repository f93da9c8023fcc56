"""The RK3576's DPU and PPU. Its stages have limits in place of ReLUs, and read every operand from memory."""

from __future__ import annotations

import hashlib
import struct

import numpy as np

from rkdiff.emit.chips import shared
from rkdiff.emit.chips.dialect import Translation
from rkdiff.emit.ops.work import plain_constant
from rkdiff.emit.registers.dpu import READER_MODE
from rkdiff.emit.registers.settings import Address, Settings
from rkdiff.emit.tables import FULL_SCALE, TableFunction
from rkdiff.hardware.dtype import FLOAT16
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.layout.quantise import fixed_point
from rkdiff.util.integers import ceil_div

_NO_FLOOR, _NO_CEILING = -(2**31), 2**31 - 1
_ADDEND, _WEIGHT_OFFSET, _FACTOR, _SHIFT = 1, 2, 4, 8
"""The bits of a reader's COMMON_USE."""
_ADD = 2
_WRITER_LIMITS, _ALL_BYTES = 0x444, 0xFFFF
_BURST_AFTER_DENSE, _BURST_AFTER_DEPTHWISE = 8, 4
_LOOKING_UP, _LOADING, _TABLE_RUN = 6, 0xFF, 16
_FIXED = "the compiler's fixed choice"


def translate(task: Translation) -> None:
    if "PPU" in task.step.blocks:
        shared.translate_pooling(task)
        task.set("PPU_MISC_CTRL", _FIXED, BURST_LEN=1)
        task.set("PPU_RDMA_RDMA_DATA_FORMAT", _FIXED, BURST_EN=1)
        return
    _writer(task)
    if _is_depthwise(task) and "DPU_RDMA" not in task.step.blocks:
        _shift_only(task)
    _weight_offset(task)
    shared_operands = [_stage(task, "BS", "BRDMA"), _stage(task, "BN", "NRDMA")]
    _elementwise(task)
    _tables(task)
    _readers(task, any(shared_operands))
    task.drop(
        "DPU_DATA_FORMAT.IN_PRECISION", f"{READER_MODE}.BURST_LEN", "DPU_EW_CFG.EDATA_SIZE", "DPU_EW_CFG.EW_DATA_MODE",
        *(f"DPU_RDMA_RDMA_WEIGHT.{reader}_WEIGHT" for reader in "MBNE"),
    )  # fmt: skip


def _convolves(task: Translation) -> bool:
    return "CNA" in task.step.blocks


def _is_depthwise(task: Translation) -> bool:
    return task.label("DPU_FEATURE_MODE_CFG.CONV_MODE") == "DEPTHWISE"


def _is_half(task: Translation) -> bool:
    return task.label("DPU_DATA_FORMAT.PROC_PRECISION") == FLOAT16.precision


def _shift_only(task: Translation) -> None:
    """Every depthwise convolution runs the first stage for its shift, and so needs the reader."""
    task.step = task.step._replace(blocks=(*task.step.blocks, "DPU_RDMA"))
    task.set("DPU_BS_CFG", "a depthwise convolution always runs the stage, for its shift", BS_BYPASS=0)
    for size in "WIDTH", "HEIGHT":
        name = f"DPU_DATA_CUBE_{size}.{size}"
        task.set(f"DPU_RDMA_RDMA_DATA_CUBE_{size}", task.why(name), **{size: task.get(name)})
    modes = "CONV_MODE", "PROC_PRECISION", "IN_PRECISION"
    task.drop("DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL", *(f"{READER_MODE}.{mode}" for mode in modes))


def _readers(task: Translation, shares_operands: bool) -> None:
    has_operand, convolves = not task.get("DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE"), _convolves(task)
    computes = not all(task.get(f"DPU_{stage}_CFG.{stage}_BYPASS") for stage in ("BS", "BN", "EW"))
    why = "set with shared or element-wise operands, and without a convolution whenever a stage is in use"
    task.set("DPU_RDMA_RDMA_ERDMA_CFG", why, COMMON_EN=shares_operands or has_operand or (computes and not convolves))
    task.set("DPU_RDMA_RDMA_ERDMA_CFG", "set where a convolution has an addend", ADDEND_EN=convolves and has_operand)
    why = "set in either type, without a convolution and with an addend"
    task.set(READER_MODE, why, MRDMA_FP16TOFP32_EN=has_operand or not convolves)
    task.set(
        "DPU_OUT_CVT_SCALE", f"{why}; and always in fp16", FP32TOFP16_EN=has_operand or not convolves or _is_half(task)
    )


def _writer(task: Translation) -> None:
    convolves = _convolves(task)
    task.set("DPU_WDMA_CFG", _FIXED, WDMA_LIMITS=_WRITER_LIMITS)
    task.set("DPU_WDMA_MASK", "every byte of an atom is written", BYTE_MASK=_ALL_BYTES, WDMA_EN=1)
    real = task.take("DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL")
    planes, group_stride = task.get("DPU_BS_OW_CFG.SIZE_E_0"), task.take("DPU_SURFACE_ADD.SURF_ADD")
    height, width = task.get("DPU_DATA_CUBE_HEIGHT.HEIGHT"), task.get("DPU_DATA_CUBE_WIDTH.WIDTH")
    row = width + task.get("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0")
    notch = group_stride - (height - 1) * row - width
    why = f"planes of a group * plane - ((rows - 1) * row + columns) = {group_stride} - ({height - 1}*{row} + {width})"
    task.set("DPU_SURFACE_ADD", f"{why} = {notch}", GROUP_NOTCH=notch)
    task.drop("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_1")
    why = f"the {real} channels that the task writes, without padding"
    task.set("DPU_DATA_CUBE_CHANNEL", why, CHANNEL=real)
    task.set("DPU_WDMA_SIZE_0", why, CHANNEL_WDMA=real)
    task.set("DPU_RDMA_RDMA_DATA_CUBE_CHANNEL", why, CHANNEL=real)
    if not convolves:
        return
    whole = ceil_div(real * (2 if _is_half(task) else 1), task.chip.atom_bytes)
    last = (whole - 1) % planes + 1
    why = f"the last group has (planes - 1) mod {planes} + 1 = ({whole} - 1) mod {planes} + 1 = {last}"
    task.set("DPU_BS_OW_CFG", why, SIZE_E_LAST=last)
    why = "set after a convolution"
    task.set("DPU_WDMA_SIZE_0", why, GROUPED=1)
    task.set("DPU_WDMA_CFG", why, FROM_CORE=1)
    task.set("DPU_FEATURE_MODE_CFG", why, STRIPE_EN=1)
    task.set(READER_MODE, why, STRIPE_EN=1)
    burst = _BURST_AFTER_DEPTHWISE if _is_depthwise(task) else _BURST_AFTER_DENSE
    why = f"{_BURST_AFTER_DENSE} after a dense convolution, and {_BURST_AFTER_DEPTHWISE} after a depthwise one"
    task.set("DPU_FEATURE_MODE_CFG", why, BURST_LEN=burst)


def _weight_offset(task: Translation) -> None:
    """Depthwise weights carry their own zero points, so their table has no column of offsets."""
    name = "DPU_RDMA_RDMA_BRDMA_CFG"
    if _is_depthwise(task) and not _is_half(task):
        why = "int8 depthwise weights carry their zero points"
        task.set("DPU_BS_OW_CFG", why, OD_BYPASS=1, OW_SRC=0)
        task.drop("DPU_BS_OW_OP.OW_OP")
        task.set(name, task.why(f"{name}.BRDMA_DATA_USE"), BRDMA_DATA_USE=task.get(f"{name}.BRDMA_DATA_USE") & ~2)
    corrects, reason = not task.get("DPU_BS_OW_CFG.OD_BYPASS"), task.why("DPU_BS_OW_CFG.OD_BYPASS")
    task.set("DPU_BS_CFG", reason, OW_MUL_BYPASS=not corrects, OW_ALU_ALGO=_ADD * corrects)
    task.set("DPU_BS_OW_CFG", reason, INPUT_SUM_EN=corrects)


def _stage(task: Translation, stage: str, reader: str) -> bool:
    """Gives whether the stage reads shared operands."""
    config = f"DPU_{stage}_CFG"
    multiplies = not task.get(f"{config}.{stage}_MUL_BYPASS")
    adds = not task.get(f"{config}.{stage}_ALU_BYPASS") and not task.label(f"{config}.{stage}_ALU_SRC")
    addend = task.take(f"DPU_{stage}_ALU_CFG.{stage}_ALU_OPERAND")
    factor = task.take(f"DPU_{stage}_MUL_CFG.{stage}_MUL_OPERAND")
    shifts = (
        task.take(f"DPU_{stage}_MUL_CFG.{stage}_MUL_SHIFT_VALUE"),
        task.take(f"DPU_DATA_FORMAT.{stage}_MUL_SHIFT_VALUE_NEG"),
    )
    columns = {}
    if adds:
        if stage == "BN" and multiplies:
            addend = _before_multiplying(addend, factor, _is_half(task))
        columns[_ADDEND] = struct.pack("<I12xI12x", addend, addend)
    if stage == "BS" and "DPU_BS_OW_OP.OW_OP" in task:
        columns[_WEIGHT_OFFSET] = struct.pack("<h14x", task.take("DPU_BS_OW_OP.OW_OP"))
    if multiplies and not task.label(f"DPU_{stage}_MUL_CFG.{stage}_MUL_SRC"):
        columns[_FACTOR] = struct.pack("<H14x", factor)
    if multiplies or (stage == "BS" and _convolves(task) and (_is_depthwise(task) or not _is_half(task))):
        columns[_SHIFT] = struct.pack("<BB14x", *shifts)
    why = "the stage shifts where it multiplies, and the first one also after a depthwise or int8 convolution"
    register = "DPU_BS_MUL_CFG" if stage == "BS" else config
    task.set(register, why, **{f"{stage}_SHIFT_BYPASS": _SHIFT not in columns})
    _limits(task, stage, "ALU", "MUL")
    if columns:
        _read_shared_operands(task, stage, reader, columns)
    return bool(columns)


def _before_multiplying(addend: int, factor: int, half: bool) -> int:
    """The RK3588's second stage multiplies and then adds. This one adds first."""
    if half:
        real = np.uint32(addend).view(np.float32) / np.uint16(factor).view(np.float16)
        return int(np.float32(real).view(np.uint32))
    return int(np.uint32(addend).view(np.int32)) // int(np.uint16(factor).view(np.int16)) % 2**32


def _read_shared_operands(task: Translation, stage: str, reader: str, columns: dict[int, bytes]) -> None:
    data = b"".join(columns.values())
    name = f"shared_operands_{hashlib.sha256(data).hexdigest()[:12]}"
    task.constants.append(plain_constant(name, np.frombuffer(data, np.uint8)))
    task.addresses.append(Address(f"DPU_RDMA_RDMA_{stage}_COMMON_ADDR", name, 0, "the operands that channels share"))
    why = f"a bit for each shared operand: addend {_ADDEND}, weight offset {_WEIGHT_OFFSET}, factor {_FACTOR}, shift 8"
    task.set(f"DPU_RDMA_RDMA_{reader}_CFG", why, **{f"{reader}_COMMON_USE": sum(columns)})


def _limits(task: Translation, stage: str, *units: str) -> None:
    config = f"DPU_{stage}_CFG"
    why = task.why(f"{config}.{stage}_RELU_BYPASS")
    floor = _NO_FLOOR if task.take(f"{config}.{stage}_RELU_BYPASS") else 0
    name = f"DPU_{stage}_RELUX_CMP_VALUE.{stage}_RELUX_CMP_DAT"
    why_ceiling, ceiling = task.why(name), task.take(name)
    ceiling = ceiling if task.take(f"{config}.{stage}_RELUX_EN") else _NO_CEILING
    for unit in units:
        task.set(f"DPU_{stage}_{unit}_MIN", why, **{f"{stage}_{unit}_MIN": floor})
        task.set(f"DPU_{stage}_{unit}_MAX", why_ceiling, **{f"{stage}_{unit}_MAX": ceiling})


def _elementwise(task: Translation) -> None:
    """The adder, the multiplier and the divider each have their own bypass and source."""
    why, source = task.why("DPU_EW_CFG.EW_OP_SRC"), task.label("DPU_EW_CFG.EW_OP_SRC")
    unit = "MUL" if task.get("DPU_EW_CFG.EW_OP_TYPE") else "ALU"
    unit = "DIV" if task.label("DPU_EW_CFG.EW_ALU_ALGO") == "DIVIDE" else unit
    works = not task.take("DPU_EW_CFG.EW_OP_BYPASS") and not _looks_up(task)
    task.drop("DPU_EW_CFG.EW_OP_SRC")
    task.set("DPU_EW_CFG", why, **{f"EW_{each}_BYPASS": not works or each != unit for each in ("ALU", "MUL", "DIV")})
    if works:
        task.set("DPU_EW_CFG", why, **{f"EW_{unit}_SRC": source})
    if unit == "MUL":
        task.set("DPU_EW_CFG", "the adder is not used", EW_ALU_ALGO=0xF)
    _limits(task, "EW", "ALU", "MUL")


def _looks_up(task: Translation) -> bool:
    return "DPU_LUT_CFG.LUT_LO_LE_MUX" in task


def _tables(task: Translation) -> None:
    if task.step.table is not None:
        task.set("DPU_LUT_CFG", "the task loads the tables", LUT_LOAD=_LOADING)
    if not _looks_up(task):
        return
    why = task.why("DPU_LUT_CFG.LUT_LO_LE_MUX")
    task.drop("DPU_LUT_CFG.LUT_LO_LE_MUX", "DPU_LUT_CFG.LUT_OFLOW_PRIORITY", "DPU_LUT_CFG.LUT_HYBRID_PRIORITY")
    task.set("DPU_LUT_CFG", why, LUT_MODE=_LOOKING_UP, LUT_USE=1)
    task.set("DPU_WDMA_SIZE_3", _FIXED, RUN_LENGTH=_TABLE_RUN)
    fields = [field for field in schema_of(task.chip.name).fields.values() if field.name.startswith("LUT_")]
    originals = {field.name: field.full_name for field in fields}
    for field in fields:
        # Each lane has a copy of some settings, under the same name with the lane's number.
        if field.name[-1].isdigit() and (name := originals.get(field.name.rpartition("_")[0])):
            task.set(field.register, task.why(name), **{field.name: task.get(name)})
    if task.label("DPU_EW_CFG.EW_ALU_ALGO") == "MAX":
        task.drop("DPU_EW_CFG.EW_ALU_ALGO")
        for unit in "ALU", "MUL":
            task.set(f"DPU_EW_{unit}_MIN", "a floor of 0 ends the line below the tables", **{f"EW_{unit}_MIN": 0})


def describe_table(settings: Settings, function: TableFunction, half: bool) -> None:
    why = "the entry at that end of the tables, from which the slope beyond them starts"
    settings.set("DPU_LUT_UFLOW_VALUE", why, LUT_UFLOW_VALUE=int(function.entries[0, 0]))
    settings.set("DPU_LUT_OFLOW_VALUE", why, LUT_OFLOW_VALUE=int(function.entries[-1, -1]))
    if half:
        peak = (FULL_SCALE + 1) / function.output_factor
        scale, shift = fixed_point(peak)
        why = f"result = (entry + 1) * the function's peak / 2^15, where the peak is {peak:.6g} = {scale} / 2^{shift}"
        settings.set("DPU_OUT_CVT_OFFSET", why, OUT_CVT_OFFSET=1)
        settings.set("DPU_OUT_CVT_SCALE", why, OUT_CVT_SCALE=scale)
        settings.set("DPU_OUT_CVT_SHIFT", why, OUT_CVT_SHIFT=shift, MINUS_EXP=FULL_SCALE.bit_length())
