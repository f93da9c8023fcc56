"""The DPU: three stages of arithmetic (BS, BN, EW), a lookup table and the output converter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rkdiff.decode.view.task import COMMON_USE
from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software import lookup, rdma, runs
from rkdiff.execute.software.arithmetic import BINARY, UNARY, Calculation
from rkdiff.execute.software.cbuf import ConvolutionBuffer
from rkdiff.execute.software.convolution import convolve
from rkdiff.execute.software.cubes import Cube, atoms_of, joined
from rkdiff.execute.software.memory import NpuMemory, check_size
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import BFLOAT16, FLOAT16, FLOAT32, INT8, INT16, INT32, DType

_FROM_MEMORY = "DPU_FEATURE_MODE_CFG.FLYING_MODE"
_UNPOOLING = "DPU_RDMA_RDMA_SRC_DMA_CFG.UNPOOLING_EN"
_CHANNELS = "DPU_DATA_CUBE_CHANNEL.CHANNEL"
_REAL_CHANNELS = "DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL"
_CORE_CHANNELS = "CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL"
_OPERAND_SIZE = "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_SIZE"
_EW_MUL_BYPASS = "DPU_EW_CFG.EW_MUL_BYPASS"
_STORED_TYPES = (INT8, INT16, INT32, FLOAT16, BFLOAT16, FLOAT32)
_OPERAND_LANES = 8
_SHIFT_BYPASS = {"BS": "DPU_BS_MUL_CFG.BS_SHIFT_BYPASS", "BN": "DPU_BN_CFG.BN_SHIFT_BYPASS"}
_SHIFT_MASK = 0x3F


def process(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer) -> tuple[Calculation, DType]:
    """The task's result, which is still to be computed, and the type to store it in."""
    output = task.dtype("DPU_DATA_FORMAT.OUT_PRECISION", *_STORED_TYPES)
    processing = task.dtype("DPU_DATA_FORMAT.PROC_PRECISION")
    if not task[_FROM_MEMORY]:
        if not task.convolves:
            raise ExecutionError("the DPU waits for a convolution, which the task does not start", field=_FROM_MEMORY)
        sums = convolve(task, memory, cbuf, _weight_offsets(task, memory) if processing.is_integer else None)
        cube = task["DPU_DATA_CUBE_HEIGHT.HEIGHT"], task["DPU_DATA_CUBE_WIDTH.WIDTH"], task[_CHANNELS]
        sent = sums.rows.outputs, sums.columns.outputs
        if not task.recuts_convolution:
            _check_pixels(*cube[:2], *sent)
        values = Calculation(sums, (*sent, task[_CORE_CHANNELS]) if task.recuts_convolution else cube)
        if values.integer:
            values.shift_right(task["CORE_CLIP_TRUNCATE.CLIP_TRUNCATE"], task.on("CORE_CLIP_TRUNCATE.ROUND_TYPE"))
        _Stages(task, memory, values, processing).apply(output)
        # On a chip whose writer has no sizes of its own, the writer does the cutting.
        if runs.regroups(task) or (task.recuts_convolution and task.has("DPU_WDMA_SIZE_1.WIDTH_WDMA")):
            values = Calculation(_recut(task, values.result(output.numpy), *cube[:2]))
        return values, output

    stored = task.dtype("DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION", *_STORED_TYPES)
    if stored is INT16 and processing is FLOAT16:
        # Nothing converts int16 on the way in, nor back on the way out. The vendor's Sqrt divides fp16 values so.
        stored, output = FLOAT16, FLOAT16 if output is INT16 else output
    elif stored is INT8 and processing is FLOAT16 and task.holds("DPU_DATA_FORMAT.IN_PRECISION", "FLOAT16"):
        # Nor does anything convert int8. tinygrad divides one plane of fp16 values with the reader left at int8.
        if task[_CHANNELS] > task.chip.atom_channels(FLOAT16):
            task.refuse("DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION", "for several planes of float16")
        stored = FLOAT16
    source = rdma.main_input(task, memory, _FROM_MEMORY, stored)
    values = Calculation(source, None if task[_UNPOOLING] else (*source.shape[:2], task[_CHANNELS]))
    _Stages(task, memory, values, processing).apply(output)
    if task[_UNPOOLING]:
        return Calculation(_enlarged(task, values, joined(source)).view(output.numpy)), output
    if task[_REAL_CHANNELS] < task[_CHANNELS]:
        # The channels that only fill the last atom get a value of their own, such as the zero point.
        result = values.result(output.numpy)
        result[..., task[_REAL_CHANNELS] :] = task.constant("DPU_OFFSET_PEND.OFFSET_PEND", output)
        values = Calculation(result)
    return values, output


def _recut(task: RunningTask, pixels: Cube, height: int, width: int) -> Cube:
    """Atoms arrive pixel by pixel, and fill the DPU's cube plane by plane."""
    planes = atoms_of(pixels, task.chip).reshape(-1, height, width)
    return np.ascontiguousarray(planes.transpose(1, 2, 0)).view(pixels.dtype)


def _enlarged(task: RunningTask, values: Calculation, pixels: Cube) -> Cube:
    """Each pixel repeated along its row, and each plane once for every row of the kernel."""
    setup = "DPU_RDMA_RDMA_SRC_DMA_CFG"
    height, width = task[f"{setup}.KERNEL_HEIGHT"], task[f"{setup}.KERNEL_WIDTH"]
    if (height, width) != (task[f"{setup}.KERNEL_STRIDE_HEIGHT"], task[f"{setup}.KERNEL_STRIDE_WIDTH"]):
        task.refuse(_UNPOOLING, "with a stride other than the kernel")
    if values.steps:
        task.refuse(_UNPOOLING, "with arithmetic")
    task.require_zero("DPU_RDMA_RDMA_PAD_CFG.PAD_TOP", "DPU_RDMA_RDMA_PAD_CFG.PAD_LEFT")
    check_size(pixels.nbytes * height * width, _UNPOOLING)
    return atoms_of(pixels, task.chip).repeat(width, axis=1).repeat(height, axis=2)


def _check_pixels(height: int, width: int, rows: int, columns: int) -> None:
    """Pixels arrive one after another, and the DPU cuts them into rows of its own width."""
    if height * width != rows * columns:
        field = "DPU_DATA_CUBE_HEIGHT.HEIGHT" if width == columns else "DPU_DATA_CUBE_WIDTH.WIDTH"
        raise ExecutionError(f"the DPU expects {height}x{width} pixels and is sent {rows}x{columns}", field=field)


def _weight_offsets(task: RunningTask, memory: NpuMemory) -> Cube | None:
    if task["DPU_BS_OW_CFG.OD_BYPASS"]:
        return None
    if task["DPU_BS_OW_CFG.OW_SRC"]:
        return rdma.column(task, memory, "BS", "weight offset", "DPU_BS_OW_CFG.OW_SRC", INT16)
    if task.has(COMMON_USE["BS"]):
        shared = rdma.common(task, memory, "BS", "weight offset", "DPU_BS_OW_CFG.OD_BYPASS", INT16)
        return np.full(task[_CHANNELS], shared[0], np.int32)
    return np.full(task[_CHANNELS], task["DPU_BS_OW_OP.OW_OP"], np.int32)


class _Stages:
    """Adds the steps of a task's stages to a calculation."""

    def __init__(self, task: RunningTask, memory: NpuMemory, values: Calculation, processing: DType) -> None:
        self._task, self._memory, self._values = task, memory, values
        self._wide = INT32 if values.integer else FLOAT32
        """The type of addends, ceilings and 32-bit operands."""
        self._narrow = INT16 if values.integer else BFLOAT16 if processing is BFLOAT16 else FLOAT16
        """The type of factors and 16-bit operands."""
        self._has_limits = task.has("DPU_BS_ALU_MIN.BS_ALU_MIN")

    def apply(self, output: DType) -> None:
        for stage in "BS", "BN":
            if not self._task[f"DPU_{stage}_CFG.{stage}_BYPASS"]:
                self._scale(stage)
                self._rectify(stage)
        if not self._task["DPU_EW_CFG.EW_BYPASS"]:
            self._task.require_zero("DPU_EW_CFG.EW_BINARY_EN", "DPU_EW_CFG.EW_EQUAL_EN")
            if not self._task["DPU_EW_CFG.EW_LUT_BYPASS"]:
                self._values.look_up(lookup.table_of(self._task))
            if not self._task["DPU_EW_CFG.EW_OP_BYPASS"]:
                self._combine()
            self._limit("EW", "ALU")
            self._multiply_after_alu()
            self._limit("EW", "MUL")
            self._rectify("EW")
        self._convert(output)

    def _scale(self, stage: str) -> None:
        """BS adds, multiplies and shifts. BN multiplies, adds and shifts, unless the chip has it do as BS does."""
        task, setup, multiplier = self._task, f"DPU_{stage}_CFG.{stage}", f"DPU_{stage}_MUL_CFG.{stage}"
        addend = None
        if not task[f"{setup}_ALU_BYPASS"]:
            constant = f"DPU_{stage}_ALU_CFG.{stage}_ALU_OPERAND"
            addend = self._per_channel(stage, "addend", f"{setup}_ALU_SRC", constant, self._wide)
            if task.choice(f"{setup}_ALU_ALGO", "ADD", "SUBTRACT") == "SUBTRACT":
                addend = -self._values.fitted(addend)
        multiplies = not task[f"{setup}_MUL_BYPASS"]
        if addend is not None and (stage == "BS" or task.chip.bn_adds_first or not multiplies):
            self._values.apply("ADD", addend)
            addend = None
        self._limit(stage, "ALU")
        if multiplies:
            task.require_zero(f"{multiplier}_TRUNCATE_SRC")
            factor = self._per_channel(
                stage, "factor", f"{multiplier}_MUL_SRC", f"{multiplier}_MUL_OPERAND", self._narrow
            )
            self._multiply(factor, addend, self._shifts(stage), task.on(f"{setup}_MUL_PRELU"))
        self._limit(stage, "MUL")

    def _shifts(self, stage: str) -> tuple[int, int]:
        """Of negative products, and of the rest."""
        task = self._task
        if not task.has(COMMON_USE[stage]):
            negative = task[f"DPU_DATA_FORMAT.{stage}_MUL_SHIFT_VALUE_NEG"]
            return negative, task[f"DPU_{stage}_MUL_CFG.{stage}_MUL_SHIFT_VALUE"]
        if task[_SHIFT_BYPASS[stage]] or not self._values.integer:
            return 0, 0
        shifts = rdma.common(task, self._memory, stage, "shift", _SHIFT_BYPASS[stage], INT8) & _SHIFT_MASK
        return int(shifts[1]), int(shifts[0])

    def _limit(self, stage: str, after: str) -> None:
        """The least and the greatest value, which some chips have in place of a ReLU."""
        if not self._has_limits:
            return
        for end, operation, unlimited in ("MIN", "MAX", -(2**31)), ("MAX", "MIN", 2**31 - 1):
            name = f"DPU_{stage}_{after}_{end}.{stage}_{after}_{end}"
            if (bits := self._task[name]) == unlimited:
                continue
            if self._values.integer or after == "MUL":
                self._values.apply(operation, float(self._task.constant(name, self._wide)))
            else:
                self._values.apply(operation, math.copysign(np.uint32(abs(bits)).view(np.float32), bits))

    def _per_channel(self, stage: str, column: str, source: str, constant: str, dtype: DType) -> Any:
        if self._task[source]:
            return rdma.column(self._task, self._memory, stage, column, source, dtype)
        if self._task.has(COMMON_USE[stage]):
            return float(rdma.common(self._task, self._memory, stage, column, source, dtype)[0])
        return float(self._task.constant(constant, dtype))

    def _multiply(self, factor: Any, addend: Any, shifts: tuple[int, int], only_negatives: bool) -> None:
        """Integers are then shifted right, by the first shift if they were negative and by the second if not."""
        values = self._values
        negative, positive = (0.5 ** shifts[0], 0.5 ** shifts[1]) if values.integer else (1, 1)
        if only_negatives or negative != positive:
            factor = values.fitted(factor)
            addends = () if addend is None else (values.fitted(addend) * negative, values.fitted(addend) * positive)
            values.multiply_by_sign(factor * negative, positive if only_negatives else factor * positive, *addends)
        else:
            values.apply("MULTIPLY", factor)
            if addend is not None:
                values.apply("ADD", addend)
            if positive != 1:
                values.apply("MULTIPLY", positive)
        if min(negative, positive) < 1:
            values.apply("ROUND")

    def _rectify(self, stage: str) -> None:
        if self._task[f"DPU_{stage}_CFG.{stage}_RELU_BYPASS"]:
            return
        self._values.apply("MAX", 0.0)
        if self._task[f"DPU_{stage}_CFG.{stage}_RELUX_EN"]:
            ceiling = float(self._task.constant(f"DPU_{stage}_RELUX_CMP_VALUE.{stage}_RELUX_CMP_DAT", self._wide))
            # For a Clip without a maximum the vendor writes 0x7fffffff, a NaN, which no value exceeds.
            if not math.isnan(ceiling):
                self._values.apply("MIN", ceiling)

    def _combine(self) -> None:
        task = self._task
        unit = task.choice("DPU_EW_CFG.EW_OP_TYPE", "ALU", "MULTIPLY", "DIVIDE")
        if unit == "MULTIPLY":
            shifts = task["DPU_DATA_FORMAT.EW_TRUNCATE_NEG"], task["DPU_EW_CVT_SCALE_VALUE.EW_TRUNCATE"]
            self._multiply(self._second_operand(), None, shifts, task.on("DPU_EW_CFG.EW_MUL_PRELU"))
            return
        name = unit if unit == "DIVIDE" else task.choice("DPU_EW_CFG.EW_ALU_ALGO", *BINARY, *UNARY)
        if name == "DIVIDE" and self._values.integer:
            task.refuse("DPU_EW_CFG.EW_ALU_ALGO", "for integers")
        self._values.apply(name, *(() if name in UNARY else (self._second_operand(),)))

    def _multiply_after_alu(self) -> None:
        """Where the ALU and the multiplier each have a bypass, both can work. The vendor's Sqrt halves a sum so."""
        task = self._task
        if not task.has(_EW_MUL_BYPASS) or task[_EW_MUL_BYPASS] or task["DPU_EW_CFG.EW_ALU_BYPASS"]:
            return
        if self._values.integer or task["DPU_EW_CFG.EW_MUL_SRC"] or not task.holds("DPU_EW_CFG.EW_OP_TYPE", "ALU"):
            task.refuse(_EW_MUL_BYPASS, "with the ALU, unless it multiplies floats by a constant")
        self._values.apply("MULTIPLY", float(task.constant("DPU_EW_OP_VALUE_0.EW_OPERAND_0", self._narrow)))

    def _second_operand(self) -> Cube:
        task, (height, width, channels) = self._task, self._values.shape
        if task.stage_reads_memory("EW"):
            types = {"BITS_8": INT8, "BITS_16": self._narrow, "BITS_32": self._wide}
            stored = rdma.operand(task, self._memory, "DPU_EW_CFG.EW_OP_SRC", types[task.choice(_OPERAND_SIZE, *types)])
            if stored.ndim > 1:
                _check_pixels(height, width, *stored.shape[:2])
            if stored.shape[2:] == (1,):
                stored = stored.repeat(channels, axis=2)
        else:
            lanes = [task.constant(f"DPU_EW_OP_VALUE_{n}.EW_OPERAND_{n}", self._wide) for n in range(_OPERAND_LANES)]
            stored = np.resize(np.array(lanes, self._wide.numpy), channels)
        if not self._values.integer or task["DPU_EW_CFG.EW_OP_CVT_BYPASS"]:
            return stored
        shared = stored.ndim == 1
        operand = (
            Calculation(stored[None, None], (1, 1, channels)) if shared else Calculation(stored, self._values.shape)
        )
        operand.convert(
            task.constant("DPU_EW_CVT_SCALE_VALUE.EW_OP_CVT_SCALE", INT16),
            task["DPU_EW_CVT_OFFSET_VALUE.EW_OP_CVT_OFFSET"],
            task["DPU_EW_CVT_SCALE_VALUE.EW_OP_CVT_SHIFT"],
            offset_first=task.on("DPU_EW_CFG.EW_CVT_TYPE"),
            ties_away=task.on("DPU_EW_CFG.EW_CVT_ROUND"),
        )
        return operand.result()[0, 0] if shared else operand.result()

    def _convert(self, output: DType) -> None:
        task, values = self._task, self._values
        scale = task.constant("DPU_OUT_CVT_SCALE.OUT_CVT_SCALE", INT16)
        offset, shift = task["DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET"], task["DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT"]
        if values.integer:
            if (scale, offset, shift) != (1, 0, 0):
                offset_first, ties_away = task.on("DPU_OUT_CVT_SHIFT.CVT_TYPE"), task.on("DPU_OUT_CVT_SHIFT.CVT_ROUND")
                values.convert(scale, offset, shift, offset_first=offset_first, ties_away=ties_away)
            if not output.is_integer and (exponent := task["DPU_OUT_CVT_SHIFT.MINUS_EXP"]):
                values.apply("MULTIPLY", 0.5**exponent)
            return
        # Programs that pass on a board leave the scale at 0 for float32 output, with FP32TOFP16_EN off.
        if output is FLOAT32 and not task["DPU_OUT_CVT_SCALE.FP32TOFP16_EN"]:
            return
        factor = scale * 0.5 ** (shift + task["DPU_OUT_CVT_SHIFT.MINUS_EXP"])
        if offset:
            values.apply("ADD", offset)
        interpolates = not task["DPU_EW_CFG.EW_BYPASS"] and not task["DPU_EW_CFG.EW_LUT_BYPASS"]
        if output is FLOAT16 and task["DPU_OUT_CVT_SHIFT.MINUS_EXP"] and not interpolates:
            # MINUS_EXP lowers even the exponent of an infinity or a NaN. tinygrad's comparisons rely on that.
            values.apply("AS_FINITE")
        if factor != 1:
            values.apply("MULTIPLY", factor)
