"""The convolution buffer (CBUF), which keeps features and weights for later tasks to reuse."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.software.cubes import with_channels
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
        self._bytes = np.zeros((chip.shared_banks or chip.banks) * chip.bank_bytes, np.uint8)
        self._streamed: Bytes | None = None
        """Weights that do not fit their banks. A core that shares the CBUF can use them as they pass through."""

    def keep(self, task: RunningTask, operand: str, fetched: NDArray[Any]) -> Bytes:
        """Store what a task fetched as its "DATA" or "WEIGHT", and give its bytes, which must not be changed.

        Banks fill in a circle, so of too much only the end stays.
        """
        banks = self._banks(task, operand)
        if fetched.nbytes <= banks.size:
            np.ndarray(fetched.shape, fetched.dtype, banks)[:] = fetched
            return banks[: fetched.nbytes]
        content = np.ascontiguousarray(fetched).reshape(-1).view(np.uint8)
        rest = content.size % banks.size
        banks[:rest] = content[content.size - rest :]
        banks[rest:] = content[content.size - banks.size : content.size - rest]
        self._streamed = content.copy() if operand == "WEIGHT" and task.chip.shared_banks else None
        return content

    def reused(self, task: RunningTask, operand: str, size: int) -> Bytes:
        """The bytes that a task finds in its banks when it skips the fetch."""
        banks = self._banks(task, operand)
        check_size(size, f"CNA_CBUF_CON0.{operand}_REUSE")
        streamed, self._streamed = self._streamed, None
        if operand == "WEIGHT" and streamed is not None and streamed.size == size:
            return streamed
        return banks[:size] if size <= banks.size else np.resize(banks, size)

    def window(self, task: RunningTask, fetched: NDArray[Any]) -> Bytes:
        """On a chip that places rows: store those that a task fetched, and give the bytes of all that it works on."""
        banks, rows = self._banks(task, "DATA"), task["CNA_DATA_SIZE0.DATAIN_HEIGHT"]
        content = np.ascontiguousarray(fetched).reshape(len(fetched), -1).view(np.uint8)
        size, entry = content.shape[1], task.chip.entry_bytes
        pitch = max(task["CNA_CBUF_CON4.ROW_ENTRIES"] * entry, size)
        check_size(rows * pitch, "CNA_CBUF_CON4.ROW_ENTRIES")

        def start(name: str) -> int:
            return (task[name] * entry - task.first_data_bank * task.chip.bank_bytes) % banks.size

        if not task["CNA_CBUF_CON0.DATA_REUSE"]:
            padded, first = with_channels(content, pitch).ravel()[: banks.size], start("CNA_CBUF_CON0.FETCH_START")
            head = min(padded.size, banks.size - first)
            banks[first : first + head], banks[: padded.size - head] = padded[:head], padded[head:]
            if not task.kept_rows:
                return content.ravel()
        circle = np.roll(banks, -start("CNA_CBUF_CON4.WINDOW_START"))
        return np.resize(circle, (rows, pitch))[:, :size].ravel()

    def _banks(self, task: RunningTask, operand: str) -> Bytes:
        """At least one bank, and none past the last. Lint reports counts that break those limits."""
        bank = task.chip.bank_bytes
        first = task.first_data_bank * bank if operand == "DATA" else max(task.weights_start_byte, bank)
        count = max(task[f"CNA_CBUF_CON0.{operand}_BANK"], 1)
        first = min(first, self._bytes.size - bank)
        return self._bytes[first : first + count * bank]
