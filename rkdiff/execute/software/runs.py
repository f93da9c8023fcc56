"""The writer's modes that add or remove padding, on chips that count it in bytes. Inferred from vendor streams."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import ExecutionError
from rkdiff.execute.software.cubes import atoms_of
from rkdiff.execute.software.registers import RunningTask

LAST_ATOM_BYTES = "DPU_FEATURE_MODE_CFG.LAST_ATOM_BYTES"
_COUNT, _LENGTH = "DPU_EW_CVT_OFFSET_VALUE.RUN_COUNT", "DPU_WDMA_SIZE_3.RUN_LENGTH"


def regroups(task: RunningTask) -> bool:
    return task.has(LAST_ATOM_BYTES) and task.holds("DPU_BS_OW_CFG.TP_MODE", "REGROUP")


def regrouped(task: RunningTask, pixels: NDArray[Any], reduced: bool) -> NDArray[np.uint8]:
    """The bytes to write without gaps. `reduced` says that one value is left of each pixel."""
    if reduced:
        content = pixels.reshape(1, -1).view(np.uint8)
    else:
        planes = atoms_of(pixels, task.chip).transpose(2, 0, 1)
        content = np.ascontiguousarray(planes).reshape(len(planes), -1).view(np.uint8)
        if kept := task[LAST_ATOM_BYTES]:
            content = content[:, : content.shape[1] - planes.itemsize + kept]
    return _padded_runs(task, content.ravel(), pixels.dtype) if task[_COUNT] else content.ravel()


def _padded_runs(task: RunningTask, content: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[np.uint8]:
    """Runs of equal length, each filled up to whole atoms with OFFSET_PEND."""
    count, length, atom = task[_COUNT], task.positive(_LENGTH), task.chip.atom_bytes
    if count * length > content.size or length % dtype.itemsize:
        raise ExecutionError(f"{content.size:,} bytes are not {count} runs of {length}", field=_LENGTH)
    values = content[: count * length].view(dtype).reshape(count, -1)
    fill = task["DPU_OFFSET_PEND.OFFSET_PEND"].to_bytes(4, "little")[: dtype.itemsize]
    runs = np.full((count, -(-length // atom) * atom // dtype.itemsize), np.frombuffer(fill, dtype)[0])
    runs[:, : values.shape[1]] = values
    return runs.ravel().view(np.uint8)
