"""The CNA and CORE blocks: the windows of a convolution, its padding and its sums."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software import fetch
from rkdiff.execute.software.cbuf import ConvolutionBuffer
from rkdiff.execute.software.cubes import Cube, joined, shape_of
from rkdiff.execute.software.mac import KernelWalk, PendingSums
from rkdiff.execute.software.memory import NpuMemory, check_size
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import INT8, DType

_PIXELS = "CNA_DATA_SIZE3.DATAOUT_ATOMICS"
_PAD_VALUE = "CNA_PAD_CON1.PAD_VALUE"


def convolve(task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, weight_offsets: Cube | None) -> PendingSums:
    """Fetch the operands. The sums are computed when the result is stored."""
    task.require_zero("CNA_DCOMP_CTRL.DECOMP_CONTROL", "CNA_FC_CON0.FC_SKIP_EN")
    dtype = task.dtype("CNA_CONV_CON1.PROC_PRECISION")
    for name in "CNA_CONV_CON1.IN_PRECISION", task.multiplier_precision:
        if task.dtype(name) is not dtype:
            task.refuse(name, f"in a convolution of {dtype}")
    task.choice("CNA_CONV_CON1.CONV_MODE", "DIRECT", "DEPTHWISE")
    pixels, channels = fetch.features(task, memory, cbuf, dtype)
    weights, outputs = fetch.kernels(task, memory, cbuf, dtype), task["DPU_DATA_CUBE_CHANNEL.CHANNEL"]
    channels = min(channels, shape_of(pixels)[-1], weights.channels)
    channels = min(channels, outputs) if task.depthwise else channels
    rows, columns = _windows(task, weights.height, weights.width)
    check_size(max(rows.outputs * columns.outputs * outputs * 8, rows.extent * columns.extent * channels * 4), _PIXELS)
    fill = _pad_values(task, dtype, channels)
    if task.folds_columns and dtype is INT8:
        pixels, columns = _with_padded_rows(task, joined(pixels)[..., :channels], columns), columns._replace(padding=0)
    if task["CNA_CONV_CON1.DECONV"]:
        pixels = _spread(task, joined(pixels)[..., :channels], fill)
    offsets = weight_offsets if dtype.is_integer and weight_offsets is not None else 0
    return PendingSums(pixels, fill, offsets, weights, rows, columns, channels, task.depthwise)


def _windows(task: RunningTask, kernel_height: int, kernel_width: int) -> tuple[KernelWalk, KernelWalk]:
    width, pixels = task.positive("CNA_DATA_SIZE2.DATAOUT_WIDTH"), task.positive(_PIXELS)
    if pixels % width:
        raise ExecutionError(f"{pixels} pixels are not whole rows of DATAOUT_WIDTH {width}", field=_PIXELS)

    def window(outputs: int, taps: int, axis: str, side: str) -> KernelWalk:
        stride = task[f"CNA_CONV_CON3.CONV_{axis}_STRIDE"]  # The compiler broadcasts with a stride of 0.
        dilation = task[f"CNA_CONV_CON3.ATROUS_{axis}_DILATION"]
        return KernelWalk(outputs, taps, stride, dilation, task[f"CNA_PAD_CON0.PAD_{side}"])

    return window(pixels // width, kernel_height, "Y", "TOP"), window(width, kernel_width, "X", "LEFT")


def _pad_values(task: RunningTask, dtype: DType, channels: int) -> Cube | float:
    """One value for all channels, or one for each."""
    if task.folds_columns and dtype is INT8:
        return fetch.pixel_of(task, _PAD_VALUE, channels)
    if task.chip.paired_depthwise_padding and task.depthwise and dtype is INT8:
        return _depthwise_padding(task[_PAD_VALUE] & 0xFFFF, task.chip.channel_group(dtype, depthwise=True), channels)
    return float(task.constant(_PAD_VALUE, dtype))


@lru_cache(maxsize=16)
def _depthwise_padding(two_bytes: int, group: int, channels: int) -> Cube:
    """Fitted to the one board recording: in the first half of each group, odd channels take the second byte."""
    index = np.arange(channels)
    return (two_bytes >> 8 * (index % 2 & (index % group < group // 2))).astype(np.int8)


def _with_padded_rows(task: RunningTask, pixels: Cube, columns: KernelWalk) -> Cube:
    """Rows that are folded get their padding from another register, and before the input converter."""
    height, width, channels = pixels.shape
    fill = fetch.pixel_of(task, "CNA_PAD_CON2.PIXEL_PAD_VALUE", channels, task.converts_input)
    padded = np.full((height, max(columns.extent, columns.padding + width), channels), fill)
    padded[:, columns.padding : columns.padding + width] = pixels
    return padded


def _spread(task: RunningTask, pixels: Cube, fill: Cube | float) -> Cube:
    """A transposed convolution is an ordinary one on an input with padding between its pixels."""
    down, across = task["CNA_CONV_CON3.DECONV_Y_STRIDE"], task["CNA_CONV_CON3.DECONV_X_STRIDE"]
    check_size(pixels.size * down * across * 4, "CNA_CONV_CON1.DECONV")
    spread = np.full((pixels.shape[0] * down, pixels.shape[1] * across, pixels.shape[2]), fill, pixels.dtype)
    spread[::down, ::across] = pixels
    return spread
