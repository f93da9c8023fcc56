"""The arrays that a task reads and writes, taken from memory in the way that its registers say."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import Numbers, TraceView, Walk, footprints
from rkdiff.execute.session import Session
from rkdiff.execute.software.fetch import Kernels, unblocked
from rkdiff.hardware.dtype import DType
from rkdiff.util import limits
from rkdiff.util.integers import ceil_div

Array = NDArray[Any]
_WEIGHTS = "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0"


class Operand(NamedTuple):
    values: Array
    """As stored. Features are by channel, row and column; weights by kernel, channel, row and column."""
    memory: Array
    """The same values in the order in which they lie in memory."""


class TaskOperands(NamedTuple):
    inputs: list[Operand]
    weights: Operand | None


class TaskResult(NamedTuple):
    task: int
    job: int
    address: tuple[str, int]
    """The buffer and the offset in it."""
    values: Array | None
    """As stored, by channel, row and column. None where the task writes in a layout that rkdiff cannot read back."""


def read_operands(view: TraceView, tasks: Collection[int]) -> dict[int, TaskOperands]:
    """What the host had put in memory for each of these tasks. Nothing is executed."""
    found: dict[int, TaskOperands] = {}
    if not tasks:
        return found
    wanted = set(tasks)
    with Session(view.trace) as session:
        for job, members in enumerate(_tasks_by_job(view)):
            for task in wanted.intersection(members):
                session.run_job(job, [])
                found[task] = TaskOperands(_inputs(view, session, task), _weights(view, session, task))
    return found


def run_for_results(view: TraceView, session: Session) -> Iterator[TaskResult]:
    """Runs the jobs, and after each gives the results that no later task reads, as the host would find them."""
    final = _final_tasks(view)
    walk = view.output_walk(view.output_planes, view["DPU_DATA_CUBE_HEIGHT.HEIGHT"], view["DPU_DATA_CUBE_WIDTH.WIDTH"])
    for job, members in enumerate(_tasks_by_job(view)):
        session.run_job(job)
        for task in filter(final.__contains__, members):
            pools = view.runs("PPU")[task]
            values = _pooled(view, session, task) if pools else _stored(view, session, task, walk)
            yield TaskResult(
                task, job, _address(view, (view.pool_output_walk if pools else walk).address, task), values
            )


def _tasks_by_job(view: TraceView) -> list[range]:
    ends = np.cumsum([len(job.tasks) for job in view.trace.jobs]).tolist()
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _address(view: TraceView, field: str, task: int) -> tuple[str, int]:
    return view.state.buffer_of(field.partition(".")[0], task) or "", int(view[field][task])


def _final_tasks(view: TraceView) -> set[int]:
    """The tasks that write memory which no later task reads, unless the host has rewritten it in between."""
    accesses: list[list[tuple[bool, str, int, int]]] = [[] for _ in view.tasks]
    for footprint in footprints(view):
        for task in np.flatnonzero(footprint.used).tolist():
            buffer, start = _address(view, footprint.field, task)
            accesses[task].append((footprint.role == "output", buffer, start, start + int(footprint.size[task])))
    read = {buffer for each in accesses for writes, buffer, _, _ in each if not writes}
    final: set[int] = set()
    waiting: dict[str, list[tuple[int, int, int]]] = {}

    def take(buffer: str, start: int, end: int) -> list[int]:
        spans = waiting.get(buffer, [])
        waiting[buffer] = [span for span in spans if span[0] >= end or span[1] <= start]
        return [task for low, high, task in spans if low < end and high > start]

    for job, members in zip(view.trace.jobs, _tasks_by_job(view), strict=True):
        for patch in job.writes:
            take(patch.buffer, patch.offset, patch.offset + len(patch.data))
        for task in members:
            for writes, buffer, start, end in sorted(accesses[task]):
                if not writes:
                    final.difference_update(take(buffer, start, end))
                    continue
                final.add(task)
                if buffer in read:
                    waiting.setdefault(buffer, []).append((start, end, task))
    return final


def _pooled(view: TraceView, session: Session, task: int) -> Array | None:
    if view["PPU_MISC_CTRL.NONALIGN"][task]:
        return None
    cube = _walked(view, session, task, view.pool_output_walk, view.dtype("PPU_DATA_FORMAT.PROC_PRECISION", task))
    return cube.values[: view["PPU_DATA_CUBE_OUT_CHANNEL.CUBE_OUT_CHANNEL"][task]] if cube else None


def _stored(view: TraceView, session: Session, task: int, walk: Walk[Numbers]) -> Array | None:
    """What the DPU wrote."""
    if not view.writes_planes[task]:
        return None
    dtype, channels = view.dtype("DPU_DATA_FORMAT.OUT_PRECISION", task), int(view.output_channels[task])
    (_, group_step), (_, plane_step), rows, columns = _loops(walk, task)
    planes = np.arange(ceil_div(channels, view.chip.atom_channels(dtype)))
    groups, members = np.divmod(planes, view.output_group[task])
    starts = groups * group_step + members * plane_step
    cube = _gathered(session, _address(view, walk.address, task), starts, rows, columns, dtype)
    return cube.values[:channels] if cube else None


def _inputs(view: TraceView, session: Session, task: int) -> list[Operand]:
    if view.convolves[task]:
        walks = [(view.input_walk, view.dtype("CNA_CONV_CON1.IN_PRECISION", task))]
    elif view.runs("PPU_RDMA")[task]:
        walks = [(view.pool_input_walk, view.dtype("PPU_DATA_FORMAT.PROC_PRECISION", task))]
    else:
        dtype = view.dtype("DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION", task)
        planes = view.planes(view["DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL"], dtype.bits)
        readers = ("main", "operand") if view.stage_reads_memory("EW")[task] else ("main",)
        walks = [(view.reader_walk(reader, planes), dtype) for reader in readers]
    return [operand for walk, dtype in walks if (operand := _walked(view, session, task, walk, dtype))]


def _weights(view: TraceView, session: Session, task: int) -> Operand | None:
    dtype, (buffer, offset) = view.dtype("CNA_CONV_CON1.IN_PRECISION", task), _address(view, _WEIGHTS, task)
    if not view.convolves[task] or not buffer or dtype.bits < 8:
        return None
    count, rows, columns = (
        int(view[f"CNA_WEIGHT_SIZE2.WEIGHT_{size}"][task]) for size in ("KERNELS", "HEIGHT", "WIDTH")
    )
    depthwise = bool(view.depthwise[task])
    count = 1 if depthwise else count
    channels = int(view["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"][task]) // max(dtype.size(rows * columns), 1)
    size = dtype.size(count * channels * rows * columns)
    content = session.read_bytes(buffer, offset, size)
    if not size or len(content) < size:
        return None
    values = unblocked(Kernels(content, dtype, count, rows, columns, channels, depthwise), view.chip)
    return Operand(
        values.transpose(3, 0, 1, 2) if depthwise else values.transpose(0, 3, 1, 2), np.frombuffer(content, dtype.numpy)
    )


def _loops(walk: Walk[Numbers], task: int) -> list[tuple[int, int]]:
    """The count and the step of each loop."""
    return [
        (int(loop.count[task]), loop.step if isinstance(loop.step, int) else int(loop.step[task]))
        for loop in walk.loops
    ]


def _walked(view: TraceView, session: Session, task: int, walk: Walk[Numbers], dtype: DType) -> Operand | None:
    """For a walk over planes, rows and pixels."""
    planes, rows, columns = _loops(walk, task)
    return _gathered(
        session, _address(view, walk.address, task), np.arange(planes[0]) * planes[1], rows, columns, dtype
    )


def _gathered(
    session: Session,
    address: tuple[str, int],
    planes: Numbers,
    rows: tuple[int, int],
    columns: tuple[int, int],
    dtype: DType,
) -> Operand | None:
    """`planes` are offsets, and `rows` and `columns` a count and a step, in bytes. None if it leaves the buffer."""
    (height, row_step), (width, pixel) = rows, columns
    if not address[0] or dtype.bits < 8 or not 0 < len(planes) * height * width * pixel <= limits.TENSOR_BYTES:
        return None
    size = int(planes.max()) + (height - 1) * row_step + width * pixel
    content = session.read_bytes(*address, size)
    if len(content) < size or min(int(planes.min()), row_step, pixel - dtype.size()) < 0:
        return None
    lanes, item = dtype.count(pixel), dtype.size()
    cubes = [
        np.ndarray((lanes, height, width), dtype.numpy, content, start, (item, row_step, pixel))
        for start in planes.tolist()
    ]
    return Operand(np.concatenate(cubes), np.frombuffer(content, dtype.numpy, size // item))
