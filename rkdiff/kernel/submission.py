"""What the argument of a submit call asks the hardware to do, in terms that fit both drivers."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import sizeof
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.kernel import rknpu, rocket
from rkdiff.kernel.ioctl import parse
from rkdiff.util import limits

ReadProgram = Callable[[int, int], bytes]
"""Gives that many bytes at an address in the program, or raises."""

_ADDRESS_MASK = 0xFFFFFFFF
_HANDLE_BYTES = 4


class InvalidSubmitError(RkdiffError):
    """An argument describes no job that could run."""


class TaskSpan(NamedTuple):
    """Where a task's words lie in device memory. The masks and flags are None on rocket, which has no descriptors."""

    address: int
    word_count: int
    """Closing words included."""
    core: int = 0
    enable_mask: int | None = None
    interrupt_mask: int | None = None
    interrupt_clear: int | None = None
    flags: int | None = None
    op: int = 0


class Submission(NamedTuple):
    """One job."""

    driver: str
    tasks: tuple[TaskSpan, ...]
    """Ordered by core, then as they run."""
    cores: int = 1
    flags: int | None = None
    """As rknpu takes them. None where the driver starts each task by itself."""
    in_handles: tuple[int, ...] = ()
    out_handles: tuple[int, ...] = ()


def rknpu_submission(
    argument: rknpu.RknpuSubmit, descriptors: bytes | memoryview, chip_cores: int = rknpu.CORES
) -> Submission:
    """`descriptors` is the content of the buffer whose `obj_addr` is the argument's `task_obj_addr`.

    On a chip with one core the driver reads the argument's own `task_start` and `task_number`, not `subcore_task`.
    """
    slots = rknpu.range_slots(argument.core_mask) if chip_cores > 1 else {0: 0}
    tasks = []
    for core, slot in slots.items():
        name, span = (f"subcore_task[{slot}]", argument.subcore_task[slot]) if chip_cores > 1 else ("the job", argument)
        first, count = span.task_start, span.task_number
        room = len(descriptors) // sizeof(rknpu.RknpuTask)
        if count == 0:
            raise InvalidSubmitError(f"core {core} takes its tasks from {name}, which is empty")
        if first + count > room:
            raise InvalidSubmitError(f"{name} ends at descriptor {first + count - 1}, but the buffer holds {room}")
        limits.check(count, limits.TASKS, "the number of tasks")
        for task in (rknpu.RknpuTask * count).from_buffer_copy(descriptors, first * sizeof(rknpu.RknpuTask)):
            # The register that the driver copies the address to has 32 bits.
            address, words = task.regcmd_addr & _ADDRESS_MASK, task.regcfg_amount + rknpu.CLOSING_WORDS
            masks = task.enable_mask, task.int_mask, task.int_clear
            tasks.append(TaskSpan(address, words, core, *masks, task.flags, task.op_idx))
    return Submission(rknpu.NAME, tuple(tasks), len(slots), argument.flags)


def rocket_jobs(argument: rocket.RocketSubmit, read: ReadProgram) -> list[rocket.FlaggedRocketJob]:
    if argument.job_count and argument.job_struct_size < sizeof(rocket.RocketJob):
        raise InvalidSubmitError(f"job_struct_size is {argument.job_struct_size}, less than {sizeof(rocket.RocketJob)}")
    if argument.job_count and argument.reserved:
        raise InvalidSubmitError("the reserved field is not zero")
    return [
        parse(rocket.FlaggedRocketJob, job)
        for job in _array(read, argument.jobs, argument.job_count, argument.job_struct_size)
    ]


def rocket_submission(job: rocket.FlaggedRocketJob, read: ReadProgram) -> Submission:
    if job.task_count == 0:
        raise InvalidSubmitError("the job has no tasks")
    if job.task_struct_size < sizeof(rocket.RocketTask):
        raise InvalidSubmitError(f"task_struct_size is {job.task_struct_size}, less than {sizeof(rocket.RocketTask)}")
    tasks = [parse(rocket.RocketTask, task) for task in _array(read, job.tasks, job.task_count, job.task_struct_size)]
    if not all(task.regcmd_count for task in tasks):
        raise InvalidSubmitError("a task's regcmd_count is zero")
    return Submission(
        rocket.NAME,
        tuple(TaskSpan(task.regcmd, task.regcmd_count) for task in tasks),
        flags=rknpu.JOB_PC | rknpu.JOB_PINGPONG if job.flags & rocket.JOB_BATCHED else None,
        in_handles=_handles(read, job.in_bo_handles, job.in_bo_handle_count),
        out_handles=_handles(read, job.out_bo_handles, job.out_bo_handle_count),
    )


def _handles(read: ReadProgram, address: int, count: int) -> tuple[int, ...]:
    return tuple(int.from_bytes(handle, "little") for handle in _array(read, address, count, _HANDLE_BYTES))


def _array(read: ReadProgram, address: int, count: int, stride: int) -> list[bytes]:
    if count > limits.TASKS or count * stride > 64 * limits.MIB:
        raise InvalidSubmitError(f"an array of {count:,} items of {stride:,} bytes is too large")
    data = read(address, count * stride) if count else b""
    return [data[index * stride : (index + 1) * stride] for index in range(count)]
