"""How the DPU_RDMA block reads cubes and per-channel operands."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.memory import ATOM, AddressSpace, Axis, pixels_of
from rkdiff.execute.software.registers import Registers
from rkdiff.hardware.words import ATOM_BYTES

COMBINED = "DPU_RDMA_RDMA_FEATURE_MODE_CFG.COMB_USE"
_WIDTH = "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH"
_HEIGHT = "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.HEIGHT"
_CHANNELS = "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL"
_OPERAND = "DPU_RDMA_RDMA_EW_BASE_ADDR.EW_BASE_ADDR"
_MAIN_ENGINE = (
    "DPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR",
    "DPU_RDMA_RDMA_SRC_DMA_CFG.LINE_NOTCH_ADDR",
    "DPU_RDMA_RDMA_SURF_NOTCH.SURF_NOTCH_ADDR",
)
_OPERAND_ENGINE = (
    _OPERAND,
    "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR",
    "DPU_RDMA_RDMA_EW_SURF_NOTCH.EW_SURF_NOTCH",
)
_TABLE_FIELDS = {
    "BS": ("DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE", "DPU_RDMA_RDMA_BS_BASE_ADDR.BS_BASE_ADDR"),
    "BN": ("DPU_RDMA_RDMA_NRDMA_CFG.NRDMA_DATA_USE", "DPU_RDMA_RDMA_BN_BASE_ADDR.BN_BASE_ADDR"),
}
_TABLE_COLUMNS = ("addend", "weight offset", "factor", "shift")
"""In the order of the bits of DATA_USE, and of their places in memory."""
_TABLE_CHANNELS = 8
_OPERAND_BYTES = {"BITS_8": 1, "BITS_16": 2, "BITS_32": 4}


class Reader:
    """For one task. A DPU that waits for data which nothing reads would hang, so that is an error."""

    def __init__(self, registers: Registers, memory: AddressSpace, running: bool) -> None:
        self._registers, self._memory, self._running = registers, memory, running

    def main(self, consumer: str) -> NDArray[Any]:
        """The input of a task without a convolution, by row, column and channel."""
        self._expect(consumer, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.MRDMA_DISABLE")
        dtype = self._registers.dtype("DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION")
        return self._shared(dtype) if self._registers[COMBINED] else self._cube(_MAIN_ENGINE, dtype)

    def operand(self, consumer: str, floating: bool) -> NDArray[Any]:
        """The second input of an element-wise operation, in a shape that broadcasts."""
        registers = self._registers
        self._expect(consumer, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE")
        registers.require_zero("DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_NONALIGN", "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_SURF_MODE")
        size = _OPERAND_BYTES[registers.choice("DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_SIZE", *_OPERAND_BYTES)]
        dtype = np.dtype(f"<{'f' if floating and size > 1 else 'i'}{size}")
        if registers.choice("DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_MODE", "PER_CHANNEL", "PER_PIXEL") == "PER_CHANNEL":
            return self._memory.view(registers[_OPERAND], _OPERAND, dtype, Axis(registers[_CHANNELS], size, _CHANNELS))
        return self._shared(dtype) if registers[COMBINED] else self._cube(_OPERAND_ENGINE, dtype)

    def column(self, stage: str, column: str, consumer: str, floating: bool) -> NDArray[Any]:
        """One value a channel from the BS or BN table, which interleaves its columns every eight channels."""
        self._expect(consumer)
        use, base = _TABLE_FIELDS[stage]
        present = [name for bit, name in enumerate(_TABLE_COLUMNS) if self._registers[use] & 2**bit]
        if column not in present:
            raise ExecutionError(f"the DPU waits for a {column} a channel, which is not read", field=use)
        kind = "f" if floating else "i"
        block = np.dtype([(name, f"<{kind}{4 if name == 'addend' else 2}", _TABLE_CHANNELS) for name in present])
        blocks = Axis(-(-self._registers[_CHANNELS] // _TABLE_CHANNELS), block.itemsize, _CHANNELS)
        return self._memory.view(self._registers[base], base, block, blocks)[column].reshape(-1)

    def _expect(self, consumer: str, disable: str = "") -> None:
        if not self._running:
            raise ExecutionError("the DPU waits for data from DPU_RDMA, which the task does not start", field=consumer)
        if disable and self._registers[disable]:
            raise ExecutionError("the DPU waits for data from an engine that is disabled", field=disable)

    def _cube(self, engine: tuple[str, str, str], dtype: np.dtype[Any]) -> NDArray[Any]:
        return pixels_of(self._planes(engine, self._plane_count(dtype)), dtype)

    def _shared(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Both engines read one cube: the main engine its even planes, and the other its odd planes."""
        count = self._plane_count(dtype)
        even, odd = self._planes(_MAIN_ENGINE, -(-count // 2)), self._planes(_OPERAND_ENGINE, count // 2)
        pixels = np.empty((*even.shape[1:], count), ATOM)
        pixels[..., 0::2], pixels[..., 1::2] = even.transpose(1, 2, 0), odd.transpose(1, 2, 0)
        return pixels.view(dtype)

    def _plane_count(self, dtype: np.dtype[Any]) -> int:
        return -(-self._registers[_CHANNELS] * dtype.itemsize // ATOM_BYTES)

    def _planes(self, engine: tuple[str, str, str], count: int) -> NDArray[Any]:
        """An engine skips one notch after each row but a plane's last, and the other after each plane."""
        base, line_notch, surface_notch = engine
        registers = self._registers
        height, width = registers[_HEIGHT], registers[_WIDTH]
        row = width + registers[line_notch]
        plane = (height - 1) * row + width + registers[surface_notch]
        return self._memory.view(
            registers[base], base, ATOM, Axis(count, plane * ATOM_BYTES, surface_notch),
            Axis(height, row * ATOM_BYTES, line_notch), Axis(width, ATOM_BYTES, _WIDTH),
        )  # fmt: skip
