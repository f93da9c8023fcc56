"""Which write is in effect, on chips with one register file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rkdiff.util import limits


def last_writes(
    rows: NDArray[np.int64], columns: NDArray[np.int64], run_lengths: Sequence[int], lasting: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """For each task and register: whether the task writes it, and the number of the write in effect, or -1.

    `rows` and `columns` give the task and register of each write, in order. A `lasting` register keeps its value to the
    end of its run of tasks.
    """
    shape = sum(run_lengths), len(lasting)
    limits.check(shape[0] * shape[1], limits.STATE_CELLS, "the number of tasks times the registers that they write")
    source = np.full(shape, -1, np.int32)
    source[rows, columns] = np.arange(len(rows), dtype=np.int32)
    written = source >= 0
    for run in np.split(source, np.cumsum(run_lengths, dtype=np.int64)[:-1]):
        run[:, lasting] = np.maximum.accumulate(run[:, lasting], axis=0)
    return written, source
