"""Validates a Trace when it is read from a file, so that other code can rely on its names, sizes and indices."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import MAX_CORES
from rkdiff.trace import Task, Tensor, Trace
from rkdiff.util import limits

_ITEM_BYTES = {"bool": 1, "float16": 2, "float32": 4, "float64": 8} | {
    f"{kind}{8 * size}": size for kind in ("int", "uint") for size in (1, 2, 4, 8)
}
_LAYOUTS = ("", "plain", "kernels", "planar", "packed")
_LARGEST_FLOAT32 = 3.4028234663852886e38


def check_trace(trace: Trace, subject: str = "the trace") -> None:
    """Reject a trace whose description contradicts itself. Its command words are not checked: they may be wrong."""
    tasks = trace.tasks
    limits.check(len(tasks), limits.TASKS, "the number of tasks")
    limits.check(sum(len(task.commands) for task in tasks), limits.COMMAND_BYTES, "the size in bytes of the commands")
    for buffer in trace.buffers:
        for amount in (buffer.size, buffer.arena_offset):
            limits.check(amount, limits.ADDRESS_SPACE, f"the extent of buffer {buffer.name!r}")
        limits.check(buffer.address or 0, 2**64 - 1, f"the address of buffer {buffer.name!r}")
    for fault in _faults(trace):
        raise RkdiffError(f"{subject} is damaged: {fault}")
    for tensor in trace.tensors:
        limits.check(_claimed_bytes(tensor), limits.TENSOR_BYTES, f"the size in bytes of tensor {tensor.name!r}")


def _faults(trace: Trace) -> Iterator[str]:
    tasks, names = trace.tasks, {buffer.name for buffer in trace.buffers}
    patches = [patch for job in trace.jobs for patch in job.writes + job.results]
    faults = {
        "two buffers have one name": len(names) < len(trace.buffers),
        "two tensors have one name": len({tensor.name for tensor in trace.tensors}) < len(trace.tensors),
        "a patch lies in no buffer": any(patch.buffer not in names or not _is_u32(patch.offset) for patch in patches),
        "an address lies outside its buffer's data, or points into no buffer": any(
            not 0 <= position <= len(buffer.data or b"") - 4 or target not in names
            for buffer in trace.buffers
            for position, target in buffer.relocations
        ),
        "a tensor lies in no buffer": any(t.buffer not in names for t in trace.tensors if t.buffer),
        "a job has a wrong number of cores": any(not 1 <= job.cores <= MAX_CORES for job in trace.jobs),
        "a job has flags out of range": not all(_is_u32(job.flags) for job in trace.jobs),
        "a task has a value out of range": not all(_is_valid(task, len(trace.ops)) for task in tasks),
        "an op is on neither the NPU nor the CPU": any(op.device not in ("npu", "cpu") for op in trace.ops),
        "its seed is negative": (trace.origin.seed or 0) < 0,
    }
    yield from (fault for fault, found in faults.items() if found)
    for tensor in trace.tensors:
        yield from (f"tensor {tensor.name!r} {fault}" for fault in _tensor_faults(tensor))


def _tensor_faults(tensor: Tensor) -> Iterator[str]:
    if tensor.dtype not in _ITEM_BYTES:
        yield "has an unknown type"
    if tensor.layout not in _LAYOUTS:
        yield "has an unknown layout"
    if max(len(tensor.shape), len(tensor.native_shape)) > limits.DIMENSIONS:
        yield f"has more than {limits.DIMENSIONS} dimensions"
    if not all(
        map(_is_u32, (*tensor.shape, *tensor.native_shape, tensor.offset, tensor.row_pitch, tensor.plane_stride))
    ):
        yield "has a size, offset or stride out of range"
    # A failed calibration can leave a scale infinite, and such a model must still open.
    if any(_LARGEST_FLOAT32 < abs(scale) < math.inf for scale in tensor.scales) or any(
        abs(zero) > 2**31 for zero in tensor.zero_points
    ):
        yield "has a scale or zero point out of range"


def _claimed_bytes(tensor: Tensor) -> int:
    """An empty axis counts as one, or it would hide any size of the others."""
    return math.prod(max(size, 1) for size in tensor.shape) * _ITEM_BYTES[tensor.dtype]


def _is_valid(task: Task, op_count: int) -> bool:
    numbers = task.offset, task.enable_mask, task.interrupt_mask, task.interrupt_clear, task.flags
    return (
        0 <= task.core < MAX_CORES
        and (task.op is None or 0 <= task.op < op_count)
        and all(map(_is_u32, numbers))
        and all(0 <= position < len(task.commands) for position, _ in task.relocations)
    )


def _is_u32(number: int | None) -> bool:
    return number is None or 0 <= number < 2**32
