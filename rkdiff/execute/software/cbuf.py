"""The convolution buffer (CBUF), which keeps a task's features and weights for the next task to reuse."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software.memory import check_size
from rkdiff.execute.software.registers import RunningTask

Bytes = NDArray[np.uint8]


class _Banks(NamedTuple):
    """A run of banks, in bytes. It is filled in a circle, so of an operand that is too large only the end stays."""

    start: int
    size: int


class ConvolutionBuffer:
    """Features fill the first DATA_BANK banks, and weights the WEIGHT_BANK banks after them.

    The order of the bytes inside the banks is not known. A wrong reuse therefore gives a board's result when the two
    tasks have the same sizes and banks, and otherwise a result that is wrong in another way than a board's.
    """

    def __init__(self) -> None:
        self._held: dict[str, tuple[_Banks, Bytes]] = {}

    def keep(self, task: RunningTask, operand: str, content: NDArray[Any]) -> None:
        """Record what a task fetched as its "DATA" or "WEIGHT". The array must not change afterwards."""
        self._held.pop(operand, None)
        self._held[operand] = _banks(task, operand), content.reshape(-1).view(np.uint8)

    def reused(self, task: RunningTask, operand: str, shape: tuple[int, ...]) -> Bytes:
        """What a task finds in its banks when it skips the fetch, as bytes of that shape."""
        wanted, size = _banks(task, operand), math.prod(shape)
        check_size(size, f"CNA_CBUF_CON0.{operand}_REUSE")
        banks, content = self._held.get(operand, (wanted, np.empty(0, np.uint8)))
        if banks.start == wanted.start and size <= content.size <= min(banks.size, wanted.size):
            return content[:size].reshape(shape)
        everything = np.zeros(max(sum(run) for run in (wanted, *(run for run, _ in self._held.values()))), np.uint8)
        for banks, content in self._held.values():
            last = np.arange(max(content.size - banks.size, 0), content.size)
            everything[banks.start + last % banks.size] = content[last]
        return np.resize(everything[wanted.start : sum(wanted)], shape)


def _banks(task: RunningTask, operand: str) -> _Banks:
    start = 0 if operand == "DATA" else task["CNA_CBUF_CON0.DATA_BANK"]
    return _Banks(start * task.chip.bank_bytes, max(task[f"CNA_CBUF_CON0.{operand}_BANK"], 1) * task.chip.bank_bytes)
