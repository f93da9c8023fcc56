"""Rockchip's 64-bit command words."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.schema import Register, Schema

WORD = np.dtype([("offset", "<u2"), ("value", "<u4"), ("target", "<u2")])
WORD_BYTES = WORD.itemsize
CLOSING_WORDS = 4
"""Link, length of the next task, marker, start."""
MARKER_TARGET = 0x0041
START_TARGET = 0x0081
WRITE_FLAG = 0x0001
"""Set in the target of every register write, beside the bit that selects the block."""
START_BITS = {
    "PC": 0x01, "CNA": 0x04, "CMAC": 0x04, "CORE": 0x04, "DPU": 0x08, "DPU_RDMA": 0x10, "PPU": 0x20, "PPU_RDMA": 0x40,
}  # fmt: skip
"""The bit of the start word's value that runs each block."""

Words = NDArray[Any]


def words_of(commands: bytes) -> Words:
    """A read-only view with the columns `offset`, `value` and `target`."""
    return np.frombuffer(commands, WORD, len(commands) // WORD_BYTES)


def target_of(schema: Schema, register: Register) -> int:
    return schema.enums["target"][register.block] | WRITE_FLAG


def hex_words(commands: bytes) -> list[str]:
    """Each word as 16 lower-case hex digits."""
    whole = np.frombuffer(commands, "<u8", len(commands) // WORD_BYTES)
    return whole.byteswap().tobytes().hex(" ", WORD_BYTES).split()
