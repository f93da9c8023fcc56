"""The PPU and PPU_RDMA blocks."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.arithmetic import stored_as, working
from rkdiff.execute.software.memory import ATOM, AddressSpace, Axis, check_size, pixels_of, planes_of
from rkdiff.execute.software.registers import Registers
from rkdiff.hardware.words import ATOM_BYTES

_SOURCE = "PPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR"
_TARGET = "PPU_DST_BASE_ADDR.DST_BASE_ADDR"
_FROM_MEMORY = "PPU_OPERATION_MODE_CFG.FLYING_MODE"
_METHODS = {"MAX": (np.maximum, -np.inf), "MIN": (np.minimum, np.inf), "AVERAGE": (np.add, 0.0)}
_RECIPROCAL_ONE = 2**16


def pool(registers: Registers, memory: AddressSpace, running: set[str]) -> None:
    if not registers[_FROM_MEMORY]:
        registers.refuse(_FROM_MEMORY)
    if "PPU_RDMA" not in running:
        raise ExecutionError("the PPU waits for data from PPU_RDMA, which the task does not start", field=_FROM_MEMORY)
    registers.require_zero(
        "PPU_OPERATION_MODE_CFG.INDEX_EN", "PPU_DATA_FORMAT.DPU_FLYIN", "PPU_MISC_CTRL.NONALIGN",
        "PPU_MISC_CTRL.MC_SURF_OUT",
    )  # fmt: skip
    dtype = registers.dtype("PPU_DATA_FORMAT.PROC_PRECISION", "INT8", "FLOAT16")
    registers.choice("PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION", f"BITS_{8 * dtype.itemsize}")
    method = registers.choice("PPU_OPERATION_MODE_CFG.POOLING_METHOD", *_METHODS)
    values = working(_read(registers, memory, dtype))
    # A mean counts its padding, which the register gives; for the others no padding ever wins.
    fill = _METHODS[method][1] or float(registers.bits("PPU_PADDING_VALUE_1_CFG.PAD_VALUE_0", dtype.str))
    values = _along(registers, values, method, fill, "HEIGHT", "TOP")
    fill *= registers["PPU_POOLING_KERNEL_CFG.KERNEL_HEIGHT"]
    values = _along(registers, values.swapaxes(0, 1), method, fill, "WIDTH", "LEFT").swapaxes(0, 1)
    if method == "AVERAGE":
        values = values * _reciprocal(registers, "HEIGHT", dtype) * _reciprocal(registers, "WIDTH", dtype)
        values = values if dtype.kind == "f" else np.rint(values)
    _write(registers, memory, planes_of(stored_as(values, dtype)))


def _read(registers: Registers, memory: AddressSpace, dtype: np.dtype[Any]) -> NDArray[Any]:
    channels, height, width = (
        f"PPU_RDMA_RDMA_CUBE_IN_{name}.CUBE_IN_{name}" for name in ("CHANNEL", "HEIGHT", "WIDTH")
    )
    plane, row = "PPU_RDMA_RDMA_SRC_SURF_STRIDE.SRC_SURF_STRIDE", "PPU_RDMA_RDMA_SRC_LINE_STRIDE.SRC_LINE_STRIDE"
    planes = memory.view(
        registers[_SOURCE], _SOURCE, ATOM,
        Axis(-(-registers[channels] * dtype.itemsize // ATOM_BYTES), registers[plane] * ATOM_BYTES, plane),
        Axis(registers[height], registers[row] * ATOM_BYTES, row),
        Axis(registers[width], ATOM_BYTES, width),
    )  # fmt: skip
    return pixels_of(planes, dtype)


def _along(registers: Registers, values: NDArray[Any], method: str, fill: float, axis: str, side: str) -> NDArray[Any]:
    """Pool the first axis."""
    size = f"PPU_DATA_CUBE_OUT_{axis}.CUBE_OUT_{axis}"
    taps, stride = (registers[f"PPU_POOLING_KERNEL_CFG.KERNEL_{kind}{axis}"] for kind in ("", "STRIDE_"))
    before, reach = registers[f"PPU_POOLING_PADDING_CFG.PAD_{side}"], (registers[size] - 1) * stride + 1
    check_size((reach + taps - 1) * values[0].nbytes, size)
    padded = np.full((reach + taps - 1, *values.shape[1:]), fill, values.dtype)
    inside = values[: max(len(padded) - before, 0)]
    padded[before : before + len(inside)] = inside
    result = padded[:reach:stride].copy()
    for tap in range(1, taps):
        _METHODS[method][0](result, padded[tap : tap + reach : stride], out=result)
    return result


def _reciprocal(registers: Registers, axis: str, dtype: np.dtype[Any]) -> float:
    name = f"PPU_RECIP_KERNEL_{axis}.RECIP_KERNEL_{axis}"
    return (float(registers.bits(name, "<f2")) if dtype.kind == "f" else registers[name]) / _RECIPROCAL_ONE


def _write(registers: Registers, memory: AddressSpace, planes: NDArray[Any]) -> None:
    count, height, width = planes.shape
    plane, notch = "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "PPU_OPERATION_MODE_CFG.NOTCH_ADDR"
    memory.view(
        registers[_TARGET], _TARGET, ATOM, Axis(count, registers[plane] * ATOM_BYTES, plane),
        Axis(height, (width + registers[notch]) * ATOM_BYTES, notch), Axis(width, ATOM_BYTES, notch),
    )[:] = planes  # fmt: skip
