"""How the CNA reads features and weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import Loop, Walk
from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.cbuf import Bytes, ConvolutionBuffer
from rkdiff.execute.software.memory import NpuMemory, pixels_of
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import INT4, INT8, TF32, DType

_KERNELS = "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"
_KERNEL_BYTES = "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"
_PIXEL_MODE = "CNA_CONV_CON1.ARGB_IN"
_CONVERTER_CHANNELS = 4
_TF32_BITS = np.uint32(0xFFFFE000)
"""The multipliers drop the low 13 bits of a float32."""


class Kernels(NamedTuple):
    """Weights as they lie in memory."""

    content: bytes | Bytes
    dtype: DType
    number: int
    height: int
    width: int
    channels: int
    depthwise: bool


def features(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, dtype: DType) -> NDArray[Any]:
    """By row, column and channel. The array may be the CBUF's own, so it must not be changed."""
    height, width = task.positive("CNA_DATA_SIZE0.DATAIN_HEIGHT"), task.positive("CNA_DATA_SIZE0.DATAIN_WIDTH")
    task.choice(_PIXEL_MODE, *task.schema.field(_PIXEL_MODE).enum.values())
    if task.packed != task.on("CNA_CONV_CON1.NONALIGN_DMA"):
        task.refuse("CNA_CONV_CON1.NONALIGN_DMA", f"with ARGB_IN {task[_PIXEL_MODE]}")
    if task.packed and dtype is INT4:
        task.refuse(_PIXEL_MODE, "for int4")
    channels = task.pixel_channels if task.packed else task.positive("CNA_DATA_SIZE1.DATAIN_CHANNEL")
    planes, _, pixel = task.input_walk.loops
    if task["CNA_CBUF_CON0.DATA_REUSE"]:
        content = cbuf.reused(task, "DATA", (height, width, planes.count * pixel.step))
    else:
        content = _converted(task, pixels_of(memory.view(task, task.input_walk), np.uint8), dtype)
        cbuf.keep(task, "DATA", content)
    return _elements(content, dtype)[..., :channels]


def _converted(task: RunningTask, pixels: Bytes, dtype: DType) -> Bytes:
    """The input converter, which has a scale and an offset for each of four channels."""
    if task["CNA_CVT_CON0.CVT_BYPASS"]:
        return pixels
    if dtype is not INT8:
        task.refuse("CNA_CVT_CON0.CVT_BYPASS", f"for {dtype} input")
    settings = [
        [task[name] for name in (f"CNA_CVT_CON{n + 1}.CVT_SCALE{n}", f"CNA_CVT_CON{n + 1}.CVT_OFFSET{n}")]
        + [task[f"CNA_CVT_CON0.CVT_TRUNCATE_{n}"]]
        for n in range(_CONVERTER_CHANNELS)
    ]
    scale, offset, shift = np.array(settings, np.float64)[np.arange(pixels.shape[-1]) % _CONVERTER_CHANNELS].T
    values = Calculation(pixels.view(np.int8 if task["CNA_CVT_CON0.DATA_SIGN"] else np.uint8))
    offset_first, ties_away = task.on("CNA_CVT_CON0.CVT_TYPE"), task.on("CNA_CVT_CON0.ROUND_TYPE")
    values.convert(scale, offset, shift, offset_first=offset_first, ties_away=ties_away)
    return values.result(INT8.numpy).view(np.uint8)


def kernels(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, dtype: DType) -> Kernels:
    height, width = task.positive("CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT"), task.positive("CNA_WEIGHT_SIZE2.WEIGHT_WIDTH")
    count, size = 1 if task.depthwise else task.positive(_KERNELS), task[_KERNEL_BYTES]
    channels = dtype.count(size // (height * width))
    if not channels:
        raise ExecutionError(f"{size} bytes do not hold one channel of a {height}x{width} kernel", field=_KERNEL_BYTES)
    size = dtype.size(channels) * height * width
    if task["CNA_CBUF_CON0.WEIGHT_REUSE"]:
        content = cbuf.reused(task, "WEIGHT", (count, size))
    else:
        walk = Walk("CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", (Loop(count, size, _KERNELS), Loop(size, 1, _KERNEL_BYTES)))
        content = memory.view(task, walk, np.uint8)
        cbuf.keep(task, "WEIGHT", content)
    return Kernels(content, dtype, count, height, width, channels, task.depthwise)


def unblocked(stored: Kernels, chip: Chip) -> NDArray[Any]:
    """By kernel, row, column and channel.

    Memory holds, outermost first: groups of kernels, groups of channels, rows, columns, kernels, channels. A short
    last group is stored short.
    """
    taps = stored.height * stored.width
    source = _elements(np.frombuffer(stored.content, np.uint8), stored.dtype).reshape(stored.number, -1)
    result = np.empty((stored.number, taps, stored.channels), source.dtype)
    for first, blocks, size in _groups(stored.number, chip.kernel_group(stored.dtype)):
        kept = slice(first, first + blocks * size)
        rows = source[kept].reshape(blocks, -1)
        for start, count, depth in _groups(stored.channels, chip.channel_group(stored.dtype, stored.depthwise)):
            end, run = start + count * depth, f"V{depth * source.itemsize}"
            part = rows[:, start * taps * size : end * taps * size].view(run).reshape(blocks, count, taps, size)
            result[kept, :, start:end].view(run).reshape(blocks, size, taps, count)[:] = part.transpose(0, 3, 2, 1)
    return result.reshape(stored.number, stored.height, stored.width, stored.channels)


def _groups(total: int, size: int) -> list[tuple[int, int, int]]:
    """The start, number and size of the whole groups, and of the short one."""
    whole, rest = divmod(total, size)
    return [part for part in ((0, whole, size), (whole * size, 1, rest)) if part[1] and part[2]]


def _elements(content: Bytes, dtype: DType) -> NDArray[Any]:
    """Bytes as the multipliers take them. int4, whose low nibble comes first, becomes int8."""
    if dtype is INT4:
        nibbles = np.stack([content << 4, content], axis=-1).view(np.int8) >> 4
        return nibbles.reshape(*content.shape[:-1], -1)
    if dtype is TF32:
        return (content.view(np.uint32) & _TF32_BITS).view(np.float32)
    return content.view(dtype.numpy)
