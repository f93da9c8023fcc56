"""The convolution buffer (CBUF), which keeps features and weights for later tasks to reuse."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software.memory import check_size
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.chip import Chip

Bytes = NDArray[np.uint8]


class ConvolutionBuffer:
    """Features fill the first DATA_BANK banks, and weights the WEIGHT_BANK banks after them.

    Other banks keep what they hold. The vendor's LSTM relies on that: it parks each gate's weights in a bank of their
    own by raising DATA_BANK. The order of the bytes inside the banks is not known, so a wrong reuse gives a board's
    result when the two tasks have the same sizes, and otherwise one that is wrong in another way.
    """

    def __init__(self, chip: Chip) -> None:
        self._bytes = np.zeros(chip.banks * chip.bank_bytes, np.uint8)

    def keep(self, task: RunningTask, operand: str, content: Bytes) -> None:
        """Store what a task fetched as its "DATA" or "WEIGHT". Banks fill in a circle, so of too much the end stays."""
        banks, content = self._banks(task, operand), content.reshape(-1)
        rest = content.size % banks.size
        banks[:rest] = content[content.size - rest :]
        if content.size > rest:
            banks[rest:] = content[content.size - banks.size : content.size - rest]

    def reused(self, task: RunningTask, operand: str, shape: tuple[int, ...]) -> Bytes:
        """What a task finds in its banks when it skips the fetch, as bytes of that shape."""
        banks, size = self._banks(task, operand), math.prod(shape)
        check_size(size, f"CNA_CBUF_CON0.{operand}_REUSE")
        return banks[:size].reshape(shape) if size <= banks.size else np.resize(banks, shape)

    def _banks(self, task: RunningTask, operand: str) -> Bytes:
        """At least one bank, and none past the last. Lint reports counts that break those limits."""
        first = 0 if operand == "DATA" else min(max(task["CNA_CBUF_CON0.DATA_BANK"], 1), task.chip.banks - 1)
        count = max(task[f"CNA_CBUF_CON0.{operand}_BANK"], 1)
        return self._bytes[first * task.chip.bank_bytes : (first + count) * task.chip.bank_bytes]
