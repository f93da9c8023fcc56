"""How the DPU_RDMA block reads cubes and per-channel operands.

A DPU that waits for data which nothing reads would hang, so that is an error here.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from rkdiff.decode.view import Loop, Walk
from rkdiff.decode.view.task import COMMON_USE, TABLE_COLUMNS, TABLE_USE
from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.cubes import Cube
from rkdiff.execute.software.memory import NpuMemory
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import DType

_SHARED = "DPU_RDMA_RDMA_FEATURE_MODE_CFG.COMB_USE"
_CHANNELS = "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL"
_OPERAND = "DPU_RDMA_RDMA_EW_BASE_ADDR.EW_BASE_ADDR"
_OPERAND_SETUP = "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA"


def main_input(task: RunningTask, memory: NpuMemory, consumer: str, dtype: DType) -> Cube:
    """The input of a task without a convolution. `consumer` is the field that asks."""
    _expect(task, consumer, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.MRDMA_DISABLE")
    return _cube(task, memory, "main", dtype)


def operand(task: RunningTask, memory: NpuMemory, consumer: str, dtype: DType) -> Cube:
    """The second input of an element-wise operation: by channel, by row and column, or by all three."""
    _expect(task, consumer, f"{_OPERAND_SETUP}_DISABLE")
    task.require_zero(f"{_OPERAND_SETUP}_NONALIGN", f"{_OPERAND_SETUP}_SURF_MODE")
    mode = task.choice(f"{_OPERAND_SETUP}_DATA_MODE", "PER_CHANNEL", "PER_PIXEL", "PER_CHANNEL_AND_PIXEL")
    if mode == "PER_CHANNEL":
        return memory.view(task, Walk(_OPERAND, (Loop(task[_CHANNELS], dtype.size(), _CHANNELS),)), dtype.numpy)
    if mode == "PER_CHANNEL_AND_PIXEL":
        return memory.view(task, task.pixel_operand_walk, dtype.numpy)[..., None]
    return _cube(task, memory, "operand", dtype)


def column(task: RunningTask, memory: NpuMemory, stage: str, name: str, consumer: str, dtype: DType) -> Cube:
    """One value for each channel from the table of the BS or BN stage."""
    _expect(task, consumer)
    address = f"DPU_RDMA_RDMA_{stage}_BASE_ADDR.{stage}_BASE_ADDR"
    blocks = -(-task[_CHANNELS] // task.chip.table_channels)
    return _table(task, memory, address, blocks, TABLE_USE[stage], name, "each channel's").view(dtype.numpy)


def common(task: RunningTask, memory: NpuMemory, stage: str, name: str, consumer: str, dtype: DType) -> Cube:
    """The operand that all channels share, on a chip without operand registers. It is the first of the values."""
    _expect(task, consumer)
    address = f"DPU_RDMA_RDMA_{stage}_COMMON_ADDR.{stage}_COMMON_ADDR"
    return _table(task, memory, address, 1, COMMON_USE[stage], name, "the shared").ravel().view(dtype.numpy)


def _table(task: RunningTask, memory: NpuMemory, address: str, blocks: int, use: str, name: str, whose: str) -> Cube:
    columns, size = _table_columns(task[use], task.chip.table_channels)
    if name not in columns:
        raise ExecutionError(f"the DPU waits for {whose} {name}, which is not read", field=use)
    content = memory.run(task[address], blocks, size, (address, _CHANNELS, _CHANNELS))
    return content.reshape(blocks, size)[:, columns[name]]


@cache
def _table_columns(use: int, channels: int) -> tuple[dict[str, slice], int]:
    """A table interleaves its columns every few channels. Gives each column's bytes in such a block, and its size."""
    columns, end = {}, 0
    for bit, (name, size) in enumerate(TABLE_COLUMNS.items()):
        if use >> bit & 1:
            columns[name] = slice(end, end := end + size * channels)
    return columns, end


def _expect(task: RunningTask, consumer: str, disable: str = "") -> None:
    if not task.runs("DPU_RDMA"):
        raise ExecutionError("the DPU waits for data from DPU_RDMA, which the task does not start", field=consumer)
    if disable and task[disable]:
        raise ExecutionError("the DPU waits for data from a reader that is disabled", field=disable)


def _cube(task: RunningTask, memory: NpuMemory, reader: str, dtype: DType) -> Cube:
    count = task.planes(task[_CHANNELS], dtype.bits)
    if reader == "operand" and count > task.operand_group > 1:
        return _grouped_operand(task, memory, count, dtype)
    if not task[_SHARED]:
        return memory.cube(task, task.reader_walk(reader, count), dtype.numpy)
    # Both readers share one cube: the main reader takes its even planes, and the other its odd planes.
    even = memory.view(task, task.reader_walk("main", -(-count // 2)))
    odd = memory.view(task, task.reader_walk("operand", count // 2))
    planes = np.empty((count, *even.shape[1:]), even.dtype)
    planes[0::2], planes[1::2] = even, odd
    return planes[..., None].view(dtype.numpy).transpose(1, 2, 0, 3)


def _grouped_operand(task: RunningTask, memory: NpuMemory, count: int, dtype: DType) -> Cube:
    walk, group = task.reader_walk("operand", count), task.operand_group
    planes, rows, pixels = walk.loops
    step = rows.reach + pixels.count * pixels.step + task[planes.field] * task.chip.atom_bytes
    if step == group * planes.step:
        return memory.cube(task, walk, dtype.numpy)
    jumps = (Loop(2, index // group * step + index % group * planes.step, planes.field) for index in range(count))
    found = np.stack([memory.view(task, Walk(walk.address, (jump, rows, pixels)))[1] for jump in jumps])
    return found[..., None].view(dtype.numpy).transpose(1, 2, 0, 3)
