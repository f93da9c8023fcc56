"""The PPU and PPU_RDMA blocks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.cubes import Cube, atoms_of, with_channels
from rkdiff.execute.software.memory import NpuMemory, check_size
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import FLOAT16, INT8, INT16, DType

_FROM_MEMORY = "PPU_OPERATION_MODE_CFG.FLYING_MODE"
_EXCLUDE = "PPU_OPERATION_MODE_CFG.EXCLUDE_PADDING"
_METHODS = {"MAX": (np.maximum, -np.inf), "MIN": (np.minimum, np.inf), "AVERAGE": (np.add, 0.0)}


def pool(task: RunningTask, memory: NpuMemory, from_dpu: Cube | None = None) -> None:
    """`from_dpu` is the result that the same task's DPU passes on."""
    task.require_zero("PPU_OPERATION_MODE_CFG.INDEX_EN", "PPU_MISC_CTRL.NONALIGN", "PPU_MISC_CTRL.MC_SURF_OUT")
    dtype = task.dtype("PPU_DATA_FORMAT.PROC_PRECISION", INT8, INT16, FLOAT16)
    method = task.choice("PPU_OPERATION_MODE_CFG.POOLING_METHOD", *_METHODS)
    source = _read(task, memory, dtype) if task[_FROM_MEMORY] else _received(task, from_dpu, dtype)
    # The sum of the largest window of int16 values is still exact in float32.
    values = Calculation(source, integer=False).result()
    # A mean counts its padding, which the register gives; for the others no padding ever wins.
    fill = _METHODS[method][1] or float(task.constant("PPU_PADDING_VALUE_1_CFG.PAD_VALUE_0", dtype))
    excludes = method == "AVERAGE" and task.has(_EXCLUDE) and task.on(_EXCLUDE)
    fill = 0.0 if excludes else fill
    sizes = values.shape[:2]
    values = _along(task, values, method, fill, "HEIGHT", "TOP")
    fill *= task["PPU_POOLING_KERNEL_CFG.KERNEL_HEIGHT"]
    values = _along(task, values.swapaxes(0, 1), method, fill, "WIDTH", "LEFT").swapaxes(0, 1)
    pooled = Calculation(values, integer=dtype.is_integer)
    if method == "AVERAGE":
        if excludes:
            pooled.apply("MULTIPLY", np.broadcast_to(_shares(task, sizes[0], sizes[1], dtype), values.shape).copy())
        for axis in () if excludes else ("HEIGHT", "WIDTH"):
            pooled.apply("MULTIPLY", _reciprocal(task[f"PPU_RECIP_KERNEL_{axis}.RECIP_KERNEL_{axis}"], dtype))
        if dtype.is_integer:
            pooled.apply("ROUND")
    target = memory.view(task, task.pool_output_walk)
    result = with_channels(pooled.result(dtype.numpy), len(target) * task.chip.atom_channels(dtype))
    target[:] = atoms_of(result, task.chip).transpose(2, 0, 1)


def _read(task: RunningTask, memory: NpuMemory, dtype: DType) -> Cube:
    if not task.runs("PPU_RDMA"):
        raise ExecutionError("the PPU waits for data from PPU_RDMA, which the task does not start", field=_FROM_MEMORY)
    task.require_zero("PPU_DATA_FORMAT.DPU_FLYIN")
    task.choice("PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION", f"BITS_{dtype.bits}")
    return memory.cube(task, task.pool_input_walk, dtype.numpy)


def _received(task: RunningTask, pixels: Cube | None, dtype: DType) -> Cube:
    """The DPU's atoms arrive plane by plane, and the PPU cuts them into planes of its own size."""
    if pixels is None:
        task.refuse(_FROM_MEMORY)
    if pixels.dtype != dtype.numpy:
        task.refuse("PPU_DATA_FORMAT.PROC_PRECISION", f"for {pixels.dtype} values from the DPU")
    height, width = (f"PPU_DATA_CUBE_IN_{size}.CUBE_IN_{size}" for size in ("HEIGHT", "WIDTH"))
    atoms = atoms_of(pixels, task.chip).transpose(2, 0, 1)
    if atoms.size % (task[height] * task[width]):
        reason = f"the PPU expects planes of {task[height]}x{task[width]} atoms and is sent {atoms.size}"
        raise ExecutionError(reason, field=width)
    return atoms.reshape(-1, task[height], task[width]).transpose(1, 2, 0).copy().view(dtype.numpy)


def _along(task: RunningTask, values: NDArray[Any], method: str, fill: float, axis: str, side: str) -> NDArray[Any]:
    """Pool the first axis."""
    size = f"PPU_DATA_CUBE_OUT_{axis}.CUBE_OUT_{axis}"
    taps, stride = (task[f"PPU_POOLING_KERNEL_CFG.KERNEL_{kind}{axis}"] for kind in ("", "STRIDE_"))
    before, reach = task[f"PPU_POOLING_PADDING_CFG.PAD_{side}"], (task[size] - 1) * stride + 1
    check_size((reach + taps - 1) * values[0].nbytes, size)
    padded = np.full((reach + taps - 1, *values.shape[1:]), fill, values.dtype)
    inside = values[: max(len(padded) - before, 0)]
    padded[before : before + len(inside)] = inside
    result = padded[:reach:stride].copy()
    for tap in range(1, taps):
        _METHODS[method][0](result, padded[tap : tap + reach : stride], out=result)
    return result


def _shares(task: RunningTask, height: int, width: int, dtype: DType) -> Cube:
    """For each window, one over its pixels that are not padding. For integers each axis is cut to 65536ths."""
    down = _along(task, np.ones((height, 1, 1)), "AVERAGE", 0.0, "HEIGHT", "TOP")
    across = _along(task, np.ones((width, 1, 1)), "AVERAGE", 0.0, "WIDTH", "LEFT").swapaxes(0, 1)
    first, second = (2**16 // count / 2**16 if dtype.is_integer else 1 / count for count in (down, across))
    shares: Cube = np.nan_to_num(first * second, posinf=0)
    return shares.astype(np.float64 if dtype.is_integer else np.float32)


def _reciprocal(stored: int, dtype: DType) -> float:
    """For integers the field counts 65536ths. Otherwise it is fp17: a sign, 6 bits of exponent and 10 of fraction."""
    if dtype.is_integer:
        return stored / 2**16
    sign, exponent, fraction = stored >> 16, stored >> 10 & 0x3F, (stored & 0x3FF) / 2**10
    return math.ldexp((1 - 2 * sign) * (fraction + (exponent > 0)), max(exponent, 1) - 31)
