"""The CNA and CORE blocks: the windows of a convolution, its padding and its sums."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software import fetch, mac
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.cbuf import ConvolutionBuffer
from rkdiff.execute.software.mac import Window
from rkdiff.execute.software.memory import NpuMemory, check_size, with_channels
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import INT8, DType

Pixels = NDArray[Any]

_PIXELS = "CNA_DATA_SIZE3.DATAOUT_ATOMICS"
_PAD_VALUE = "CNA_PAD_CON1.PAD_VALUE"


def convolve(
    task: RunningTask, memory: NpuMemory, cbuf: ConvolutionBuffer, weight_offsets: NDArray[Any] | None
) -> Calculation:
    """The sums by row, column and kernel, with as many channels as the DPU expects."""
    task.require_zero("CNA_DCOMP_CTRL.DECOMP_CONTROL", "CNA_FC_CON0.FC_SKIP_EN")
    dtype = task.dtype("CNA_CONV_CON1.PROC_PRECISION")
    for name in "CNA_CONV_CON1.IN_PRECISION", "CORE_MISC_CFG.PROC_PRECISION":
        if task.dtype(name) is not dtype:
            task.refuse(name, f"in a convolution of {dtype}")
    task.choice("CNA_CONV_CON1.CONV_MODE", "DIRECT", "DEPTHWISE")
    pixels = fetch.features(task, memory, cbuf, dtype)
    weights = fetch.unblocked(fetch.kernels(task, memory, cbuf, dtype), task.chip)
    channels, outputs = min(pixels.shape[-1], weights.shape[-1]), task["DPU_DATA_CUBE_CHANNEL.CHANNEL"]
    channels = min(channels, outputs) if task.depthwise else channels
    pixels, weights = pixels[..., :channels], weights[:outputs, ..., :channels]
    rows, columns = _windows(task, weights)
    check_size(rows.outputs * columns.outputs * outputs * 8, _PIXELS)
    fill = _pad_values(task, dtype, pixels)
    padded = _padded(_spread(task, pixels, fill), rows, columns, fill)
    offsets = None
    if dtype.is_integer and weight_offsets is not None and weight_offsets.any():
        offsets = with_channels(weight_offsets, channels if task.depthwise else len(weights)).astype(np.float32)
    if task.depthwise:
        sums = with_channels(mac.depthwise(padded, weights[0], offsets, rows, columns), outputs)
    else:
        sums = mac.direct(padded, weights, offsets, rows, columns, outputs)
        if not dtype.is_integer and np.isnan(sums[..., 0]).any():
            # The vendor's streams read leftover memory, which may spell NaN, and give it weights of zero.
            used = np.where((weights != 0).any(axis=(0, 1, 2)), padded, np.zeros((), padded.dtype))
            sums = mac.direct(used, weights, offsets, rows, columns, outputs)
    values = Calculation(sums, dtype.is_integer)
    if dtype.is_integer:
        values.shift_right(task["CORE_CLIP_TRUNCATE.CLIP_TRUNCATE"], task.on("CORE_CLIP_TRUNCATE.ROUND_TYPE"))
    return values


def _windows(task: RunningTask, weights: NDArray[Any]) -> tuple[Window, Window]:
    width, pixels = task.positive("CNA_DATA_SIZE2.DATAOUT_WIDTH"), task.positive(_PIXELS)
    if pixels % width:
        raise ExecutionError(f"{pixels} pixels are not whole rows of DATAOUT_WIDTH {width}", field=_PIXELS)

    def window(outputs: int, taps: int, axis: str, side: str) -> Window:
        stride = task[f"CNA_CONV_CON3.CONV_{axis}_STRIDE"]  # The compiler broadcasts with a stride of 0.
        dilation = task[f"CNA_CONV_CON3.ATROUS_{axis}_DILATION"]
        return Window(outputs, taps, stride, dilation, task[f"CNA_PAD_CON0.PAD_{side}"])

    return window(pixels // width, weights.shape[1], "Y", "TOP"), window(width, weights.shape[2], "X", "LEFT")


def _pad_values(task: RunningTask, dtype: DType, pixels: Pixels) -> Pixels:
    """One padding pixel."""
    values = np.full(pixels.shape[-1], task.constant(_PAD_VALUE, dtype), pixels.dtype)
    if task.depthwise and dtype is INT8:
        # Fitted to the one board recording: in the first half of each group, odd channels take the second byte.
        index, group = np.arange(len(values)), task.chip.channel_group(dtype, depthwise=True)
        values.view(np.uint8)[(index % 2 == 1) & (index % group < group // 2)] = task[_PAD_VALUE] >> 8 & 0xFF
    return values


def _spread(task: RunningTask, pixels: Pixels, fill: Pixels) -> Pixels:
    """A transposed convolution is an ordinary one on an input with padding between its pixels."""
    if not task["CNA_CONV_CON1.DECONV"]:
        return pixels
    down, across = task["CNA_CONV_CON3.DECONV_Y_STRIDE"], task["CNA_CONV_CON3.DECONV_X_STRIDE"]
    check_size(pixels.size * down * across * 4, "CNA_CONV_CON1.DECONV")
    spread = np.full((pixels.shape[0] * down, pixels.shape[1] * across, len(fill)), fill, pixels.dtype)
    spread[::down, ::across] = pixels
    return spread


def _padded(pixels: Pixels, rows: Window, columns: Window, fill: Pixels) -> Pixels:
    """Exactly the pixels that the windows cover. Padding below and to the right follows from the output's size."""
    height, width = rows.extent, columns.extent
    inside = pixels[: max(height - rows.padding, 0), : max(width - columns.padding, 0)]
    if inside.shape[:2] == (height, width):
        return np.ascontiguousarray(inside)
    check_size(height * width * fill.size * 4, _PIXELS)
    padded = np.empty((height, width, len(fill)), pixels.dtype)
    bottom, right = rows.padding + inside.shape[0], columns.padding + inside.shape[1]
    padded[rows.padding : bottom, columns.padding : right] = inside
    padded[: rows.padding] = padded[bottom:] = padded[:, : columns.padding] = padded[:, right:] = fill
    return padded
