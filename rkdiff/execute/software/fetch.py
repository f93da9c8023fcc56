"""How the CNA reads features and weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.cbuf import Bytes, ConvolutionBuffer
from rkdiff.execute.software.cubes import Cube, joined, with_channels
from rkdiff.execute.software.memory import NpuMemory
from rkdiff.execute.software.registers import RunningTask
from rkdiff.execute.software.weights import Weights
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import INT4, INT8, INT16, TF32, DType

_KERNELS = "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"
_KERNEL_BYTES = "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"
_WEIGHT_FIELDS = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", _KERNELS, _KERNEL_BYTES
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


def features(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, dtype: DType) -> tuple[Cube, int]:
    """The input, and how many of its channels count. The array may be the CBUF's own, so it must not be changed."""
    height, width = task.positive("CNA_DATA_SIZE0.DATAIN_HEIGHT"), task.positive("CNA_DATA_SIZE0.DATAIN_WIDTH")
    if task[_PIXEL_MODE] not in task.field(_PIXEL_MODE).enum:
        task.refuse(_PIXEL_MODE)
    if task.packed != task.on("CNA_CONV_CON1.NONALIGN_DMA"):
        task.refuse("CNA_CONV_CON1.NONALIGN_DMA", f"with ARGB_IN {task[_PIXEL_MODE]}")
    if task.packed and dtype is INT4:
        task.refuse(_PIXEL_MODE, "for int4")
    channels = task.pixel_channels if task.packed else task.positive("CNA_DATA_SIZE1.DATAIN_CHANNEL")
    planes, _, pixel = task.input_walk.loops
    if task["CNA_CBUF_CON0.DATA_REUSE"] and not task.places_rows:
        content = cbuf.reused(task, "DATA", height * planes.count * width * pixel.step)
    else:
        fetched = memory.view(task, task.input_walk)
        if task.converts_input:
            fetched = _converted(task, fetched, dtype)
        if task.places_rows:
            content = cbuf.window(task, _as_rows(task, fetched, height - task.kept_rows, width).swapaxes(0, 1))
        else:
            content = cbuf.keep(task, "DATA", fetched.swapaxes(0, 1))
    return _elements(content.reshape(height, planes.count, width, pixel.step), dtype).swapaxes(1, 2), channels


def pixel_of(task: RunningTask, name: str, channels: int, convert: bool = False) -> Cube:
    """The int8 pixel whose channels are the bytes of a field."""
    pixel = np.array([[[task[name].to_bytes(4, "little", signed=True)]]], "V4")
    return (_converted(task, pixel, INT8) if convert else pixel).ravel().view(np.int8)[:channels]


def _as_rows(task: RunningTask, planes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """The DMA lays its rows end to end in the CBUF, and the multipliers read rows that are DATA_ENTRIES apart."""
    count, rows, columns = planes.shape
    stored, read = task["CNA_CBUF_CON4.ROW_ENTRIES"], task["CNA_CBUF_CON1.DATA_ENTRIES"]
    pitch = columns if task.packed or not stored else columns * read // stored
    if (rows, columns, pitch) == (height, width, width):
        return planes
    if (height - 1) * pitch + width > rows * columns:
        reason = f"the task works on {height}x{width} pixels and fetches {rows}x{columns}"
        raise ExecutionError(reason, field=f"CNA_FC_DATA_SIZE0.DMA_{'HEIGHT' if columns == width else 'WIDTH'}")
    return planes.reshape(count, -1)[:, np.arange(height)[:, None] * pitch + np.arange(width)]


def _converted(task: RunningTask, planes: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The input converter, which has a scale and an offset for each of four channels."""
    if dtype not in (INT8, INT16):
        task.refuse("CNA_CVT_CON0.CVT_BYPASS", f"for {dtype} input")
    settings = [
        [task[name] for name in (f"CNA_CVT_CON{n + 1}.CVT_SCALE{n}", f"CNA_CVT_CON{n + 1}.CVT_OFFSET{n}")]
        + [task[f"CNA_CVT_CON0.CVT_TRUNCATE_{n}"]]
        for n in range(_CONVERTER_CHANNELS)
    ]
    pixels = joined(planes.transpose(1, 2, 0)[..., None].view(dtype.numpy))
    scale, offset, shift = np.array(settings, np.float64)[np.arange(pixels.shape[-1]) % _CONVERTER_CHANNELS].T.copy()
    values = Calculation(pixels if task["CNA_CVT_CON0.DATA_SIGN"] else pixels.view(f"u{dtype.size()}"))
    offset_first, ties_away = task.on("CNA_CVT_CON0.CVT_TYPE"), task.on("CNA_CVT_CON0.ROUND_TYPE")
    values.convert(scale, offset, shift, offset_first=offset_first, ties_away=ties_away)
    return values.result(dtype.numpy).view(planes.dtype).transpose(2, 0, 1)


def kernels(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, dtype: DType) -> Weights:
    height, width = task.positive("CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT"), task.positive("CNA_WEIGHT_SIZE2.WEIGHT_WIDTH")
    count = 1 if task.depthwise else task.positive(_KERNELS)
    if task.folds_columns:
        return _unfolded(_stored(task, memory, cbuf, dtype, count, height, 1), width, task.chip)
    if task.chip.paired_depthwise_weights and task.depthwise and dtype is INT8:
        return _summed(task, _stored(task, memory, cbuf, dtype, 2 if task[_KERNELS] == 2 else 1, height, width))
    return _weights(_stored(task, memory, cbuf, dtype, count, height, width), task.chip)


def _unfolded(stored: Kernels, width: int, chip: Chip) -> Weights:
    """Each row of a kernel is stored as one pixel, with four channels for each of its columns."""
    rows = with_channels(unblocked(stored, chip), width * _CONVERTER_CHANNELS)
    return Weights(rows.ravel(), stored.number, stored.height, width, _CONVERTER_CHANNELS, 1, _CONVERTER_CHANNELS)


def _summed(task: RunningTask, stored: Kernels) -> Weights:
    """Depthwise weights plus their offsets, which are in a register or in a second kernel.

    Two kernels alternate every two channels. An offset reaches from -127 to 128: the vendor's mean adds 0x80 to 127
    to make 255.
    """
    values = np.frombuffer(stored.content, np.int8)
    if stored.number == 2:
        weights, offsets = values.reshape(-1, 2, 2).swapaxes(0, 1)
    else:
        shared = np.array([task.constant(f"CNA_DW_OFFSET.DW_OFFSET_{n}", INT8) for n in range(2)], np.int8)
        weights, offsets = values, np.resize(shared, len(values))
    sums = np.subtract(weights, -offsets, dtype=np.int16)
    return _weights(stored, task.chip)._replace(values=sums.ravel(), number=1)


def _stored(
    task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, dtype: DType, count: int, height: int, width: int
) -> Kernels:
    size = task[_KERNEL_BYTES]
    channels = dtype.count(size // (height * width))
    if not channels:
        raise ExecutionError(f"{size} bytes do not hold one channel of a {height}x{width} kernel", field=_KERNEL_BYTES)
    size = dtype.size(channels) * height * width
    if task["CNA_CBUF_CON0.WEIGHT_REUSE"]:
        content = cbuf.reused(task, "WEIGHT", count * size)
    else:
        content = memory.run(task[_WEIGHT_FIELDS[0]], count, size, _WEIGHT_FIELDS)
        cbuf.keep(task, "WEIGHT", content)
    return Kernels(content, dtype, count, height, width, channels, task.depthwise)


def unblocked(stored: Kernels, chip: Chip) -> NDArray[Any]:
    """By kernel, row, column and channel."""
    return _weights(stored, chip).unblocked()


def _weights(stored: Kernels, chip: Chip) -> Weights:
    content, dtype, number, height, width, channels, depthwise = stored
    groups = chip.kernel_group(dtype), chip.channel_group(dtype, depthwise)
    return Weights(_elements(np.frombuffer(content, np.uint8), dtype), number, height, width, channels, *groups)


def _elements(content: Bytes, dtype: DType) -> NDArray[Any]:
    """Bytes as the multipliers take them. int4, whose low nibble comes first, becomes int8."""
    if dtype is INT4:
        nibbles = np.stack([content << 4, content], axis=-1).view(np.int8) >> 4
        return nibbles.reshape(*content.shape[:-1], -1)
    if dtype is TF32:
        return (content.view(np.uint32) & _TF32_BITS).view(np.float32)
    return content.view(dtype.numpy)
