"""Finds results that lie in memory where the host is unlikely to look for them.

A result is read back as its task's registers describe it, so a wrong address or stride that overwrites nothing leaves
every value right. Only the program's own output can show whether it was meant.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rkdiff.compare.programs.task_data import TaskResult
from rkdiff.decode.view import TraceView
from rkdiff.util.integers import round_up

_ALIGNMENTS = (1, 4, 8, 16)
"""Programs pad a plane to a multiple of so many pixels."""
_FEWEST_ALIKE = 3


def odd_layout(view: TraceView, results: Sequence[TaskResult], rows: int, columns: int) -> str:
    """A clause on the first odd result, or nothing. `rows` and `columns` are those of the whole output."""
    for result in results:
        if result.values is not None and (field := _odd_stride(view, result, rows, columns)):
            return f"task {result.task} leaves gaps in its output that no usual layout has ({field})"
    for usual, count in Counter(result.address for result in results).most_common(1):
        others = [result for result in results if result.address != usual]
        if count >= _FEWEST_ALIKE and len(others) == 1 and others[0].address[0] == usual[0]:
            return f"task {others[0].task} alone writes to another output address"
    return ""


def _odd_stride(view: TraceView, result: TaskResult, rows: int, columns: int) -> str:
    """Rows and planes usually lie as close as the tile allows, or as in the whole output."""
    assert result.values is not None
    task, (channels, height, width) = result.task, result.values.shape
    planes = -(-channels * result.values.itemsize // view.chip.atom_bytes)
    if view.runs("PPU")[task]:
        notch, stride, group = "PPU_OPERATION_MODE_CFG.NOTCH_ADDR", "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE", planes
    else:
        notch, stride = "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0", "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"
        group = int(view.output_group[task])
    distance, gap = int(view[stride][task]), int(view[notch][task])
    if distance == 1 and width == 1:
        # The planes of a pixel lie side by side, as in a row-major matrix.
        return ""
    if height > 1 and gap and width + gap != columns:
        return notch
    usual = {round_up(pixels, alignment) for pixels in (height * width, rows * columns) for alignment in _ALIGNMENTS}
    if min(planes, group) > 1 and distance not in usual:
        return stride
    step = "DPU_SURFACE_ADD.SURF_ADD"
    return step if planes > group and view[step][task] not in {pixels * group for pixels in usual} else ""
