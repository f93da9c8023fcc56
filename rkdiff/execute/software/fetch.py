"""How the CNA reads features and weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.arithmetic import shift_right
from rkdiff.execute.software.memory import ATOM, AddressSpace, Axis, pixels_of
from rkdiff.execute.software.registers import Registers
from rkdiff.hardware.words import ATOM_BYTES

_FEATURES = "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR"
_LINE_STRIDE = "CNA_DMA_CON1.LINE_STRIDE"
_SURFACE_STRIDE = "CNA_DMA_CON2.SURF_STRIDE"
_WIDTH = "CNA_DATA_SIZE0.DATAIN_WIDTH"
_KERNELS = "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"
_KERNEL_BYTES = "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"
_PACKED_MODES = ("PLANAR", "ONE_CHANNEL", "TWO_CHANNELS", "THREE_CHANNELS", "FOUR_CHANNELS")
_LINE_GROUP = 4
_BLOCK_CHANNELS = 32
_BLOCK_BYTES = 32
"""A block of weights has as many kernels as this many bytes hold, and twice that many channels in depthwise mode."""


class Kernels(NamedTuple):
    """Weights as they lie in memory."""

    content: bytes
    dtype: np.dtype[Any]
    number: int
    height: int
    width: int
    channels: int
    depthwise: bool


def features(registers: Registers, memory: AddressSpace, dtype: np.dtype[Any]) -> NDArray[Any]:
    """By row, column and channel."""
    height, width = registers.positive("CNA_DATA_SIZE0.DATAIN_HEIGHT"), registers.positive(_WIDTH)
    line = registers[_LINE_STRIDE]
    packed = _PACKED_MODES.index(registers.choice("CNA_CONV_CON1.ARGB_IN", *_PACKED_MODES))
    if bool(packed) != bool(registers["CNA_CONV_CON1.NONALIGN_DMA"]):
        registers.refuse("CNA_CONV_CON1.NONALIGN_DMA", f"with ARGB_IN {registers['CNA_CONV_CON1.ARGB_IN']}")
    if packed:
        pixel = packed * dtype.itemsize
        axes = Axis(height, line * pixel, _LINE_STRIDE), Axis(width * packed, dtype.itemsize, _WIDTH)
        rows = memory.view(registers[_FEATURES], _FEATURES, dtype, *axes)
        return _converted(registers, rows.reshape(height, width, packed))
    channels = registers.positive("CNA_DATA_SIZE1.DATAIN_CHANNEL")
    if registers["CNA_CONV_CON1.GROUP_LINE_OFF"]:
        row, plane = line, registers["CNA_FC_DATA_SIZE0.DMA_WIDTH"] + registers[_SURFACE_STRIDE]
    else:
        row, plane = line // _LINE_GROUP, line + registers[_SURFACE_STRIDE]
    planes = memory.view(
        registers[_FEATURES], _FEATURES, ATOM,
        Axis(-(-channels * dtype.itemsize // ATOM_BYTES), plane * ATOM_BYTES, _SURFACE_STRIDE),
        Axis(height, row * ATOM_BYTES, _LINE_STRIDE),
        Axis(width, ATOM_BYTES, _WIDTH),
    )  # fmt: skip
    return _converted(registers, pixels_of(planes, dtype)[..., :channels])


def _converted(registers: Registers, pixels: NDArray[Any]) -> NDArray[Any]:
    """The input converter, which has a scale and an offset for each of four channels."""
    if registers["CNA_CVT_CON0.CVT_BYPASS"]:
        return pixels
    if pixels.dtype != np.int8:
        registers.refuse("CNA_CVT_CON0.CVT_BYPASS", "for floating-point input")
    settings = [
        [registers[name] for name in (f"CNA_CVT_CON{n + 1}.CVT_SCALE{n}", f"CNA_CVT_CON{n + 1}.CVT_OFFSET{n}")]
        + [registers[f"CNA_CVT_CON0.CVT_TRUNCATE_{n}"]]
        for n in range(4)
    ]
    scale, offset, shift = np.array(settings, np.float64)[np.arange(pixels.shape[-1]) % 4].T
    values = pixels.view(np.int8 if registers["CNA_CVT_CON0.DATA_SIGN"] else np.uint8).astype(np.float64)
    ties_away = bool(registers["CNA_CVT_CON0.ROUND_TYPE"])
    if registers["CNA_CVT_CON0.CVT_TYPE"]:
        values = shift_right((values + offset) * scale, shift, ties_away)
    else:
        values = shift_right(values * scale, shift, ties_away) + offset
    return np.clip(values, -128, 127).astype(np.int8)


def kernels(registers: Registers, memory: AddressSpace, dtype: np.dtype[Any], depthwise: bool) -> Kernels:
    height = registers.positive("CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT")
    width = registers.positive("CNA_WEIGHT_SIZE2.WEIGHT_WIDTH")
    count, size = 1 if depthwise else registers.positive(_KERNELS), registers[_KERNEL_BYTES]
    channels = size // (height * width * dtype.itemsize)
    if not channels:
        raise ExecutionError(f"{size} bytes do not hold one channel of a {height}x{width} kernel", field=_KERNEL_BYTES)
    size = channels * height * width * dtype.itemsize
    field = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0"
    content = memory.view(registers[field], field, np.uint8, Axis(count, size, _KERNELS), Axis(size, 1, _KERNEL_BYTES))
    return Kernels(content.tobytes(), dtype, count, height, width, channels, depthwise)


def unblocked(stored: Kernels) -> NDArray[Any]:
    """By kernel, row, column and channel.

    Memory holds, outermost first: blocks of kernels, blocks of channels, rows, columns, kernels, channels. A short
    last block is stored short.
    """
    per_block = _BLOCK_BYTES // stored.dtype.itemsize
    channel_block = 2 * per_block if stored.depthwise else _BLOCK_CHANNELS
    taps = stored.height * stored.width
    source = np.frombuffer(stored.content, stored.dtype).reshape(stored.number, taps * stored.channels)
    result = np.empty((stored.number, taps, stored.channels), stored.dtype)
    for first, blocks, size in _blocks(stored.number, per_block):
        kept = slice(first, first + blocks * size)
        rows = source[kept].reshape(blocks, -1)
        for start, count, depth in _blocks(stored.channels, channel_block):
            end, run = start + count * depth, f"V{depth * stored.dtype.itemsize}"
            part = rows[:, start * taps * size : end * taps * size].view(run).reshape(blocks, count, taps, size)
            result[kept, :, start:end].view(run).reshape(blocks, size, taps, count)[:] = part.transpose(0, 3, 2, 1)
    return result.reshape(stored.number, stored.height, stored.width, stored.channels)


def _blocks(total: int, size: int) -> list[tuple[int, int, int]]:
    """The start, number and size of the whole blocks, and of the short one."""
    whole, rest = divmod(total, size)
    return [part for part in ((0, whole, size), (whole * size, 1, rest)) if part[1] and part[2]]
