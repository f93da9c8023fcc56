"""The vendor's rknpu driver, as a DRM node or as /dev/rknpu."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import signal
from collections.abc import Iterable, Mapping, Sequence

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor, ExecutionError
from rkdiff.execute.drivers.detect import Npu, ioctl_once
from rkdiff.execute.drivers.node import DeviceNode, MappedBuffer
from rkdiff.kernel import rknpu
from rkdiff.kernel.rknpu import Call

_DEFAULT_JOB_FLAGS = rknpu.JOB_PC | rknpu.JOB_PINGPONG
_RECORDED_VERSION = (0, 9, 8)
"""The driver with which the vendor's runtime was seen to ask for LIMIT_IOVA_ALIGNMENT."""


class RknpuNode(DeviceNode):
    def __init__(self, npu: Npu, timeout: float) -> None:
        super().__init__(npu, timeout)
        self._misc = npu.node == rknpu.MISC_NODE
        self._memory_flags = rknpu.MEM_CACHEABLE
        if not self._misc:
            self._memory_flags |= rknpu.MEM_NON_CONTIGUOUS
            if rknpu.version_numbers(npu.version) >= _RECORDED_VERSION:
                self._memory_flags |= rknpu.MEM_LIMIT_IOVA_ALIGNMENT

    def _call(self, call: Call, argument: ctypes.Structure) -> None:
        self.call(rknpu.code(call, self._misc, type(argument)), argument)

    def create(self, size: int, for_driver: bool) -> MappedBuffer:
        flags = self._memory_flags | (rknpu.MEM_KERNEL_MAPPING if for_driver else 0)
        argument: ctypes.Structure = rknpu.MemCreate(flags=flags, size=size)
        try:
            self._call(Call.MEM_CREATE, argument)
        except OSError as error:
            # DRM takes any size, but an older /dev/rknpu knows only its own request number.
            if error.errno != errno.EINVAL or not self._misc:
                raise
            argument = rknpu.OldMemCreate(flags=flags, size=size)
            self._call(Call.MEM_CREATE, argument)
        return MappedBuffer(argument.handle, argument.dma_addr, size, argument.obj_addr)

    def map(self, buffer: MappedBuffer) -> mmap.mmap:
        if self._misc:
            return mmap.mmap(buffer.handle, buffer.size)
        argument = rknpu.MemMap(buffer.handle)
        self._call(Call.MEM_MAP, argument)
        return mmap.mmap(self.fd, buffer.size, offset=argument.offset)

    def destroy(self, buffer: MappedBuffer) -> None:
        try:
            self._call(Call.MEM_DESTROY, rknpu.MemDestroy(buffer.handle, obj_addr=buffer.reference))
        finally:
            if self._misc:
                os.close(buffer.handle)

    def sync(self, buffer: MappedBuffer, to_device: bool) -> None:
        flags = rknpu.SYNC_TO_DEVICE if to_device else rknpu.SYNC_FROM_DEVICE
        self._call(Call.MEM_SYNC, rknpu.MemSync(flags, obj_addr=buffer.reference, size=buffer.size))

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None) -> None:
        """A core without tasks stays out of the mask: an empty range sends the driver to the descriptor before it."""
        chains = {core: tasks for core, tasks in enumerate(cores) if tasks}
        together = _core_mask(chains) in rknpu.CORE_MASKS
        for part in [chains] if together else [{core: tasks} for core, tasks in chains.items()]:
            self._run(part, _DEFAULT_JOB_FLAGS if flags is None else flags & _DEFAULT_JOB_FLAGS | rknpu.JOB_PC)

    def _run(self, chains: Mapping[int, Sequence[Descriptor]], flags: int) -> None:
        """Always blocking, without fences, and on fixed cores, so that a run meets the state that the last one left."""
        timeout = max(round(self.timeout * 1000), 1)
        argument = rknpu.RknpuSubmit(flags=flags, timeout=timeout, core_mask=_core_mask(chains), fence_fd=-1)
        tasks: list[Descriptor] = []
        for core, slot in rknpu.range_slots(argument.core_mask).items():
            argument.subcore_task[slot] = rknpu.SubcoreTask(len(tasks), len(chains[core]))
            tasks += chains[core]
        table = b"".join(bytes(_descriptor(task)) for task in tasks)
        address = self.allocate(len(table), for_driver=True)
        try:
            self.write(address, 0, table)
            argument.task_number, argument.task_obj_addr = len(tasks), self.buffers[address].reference
            with self.job():
                try:
                    self._submit_once(argument)
                except TimeoutError as error:
                    # The counter is that of one core, since its latest start.
                    known = len(chains) == 1 and argument.task_counter < len(tasks) <= rknpu.TASKS_A_START
                    reason = f"the job did not finish in {self.timeout:g} s, and the driver reset the NPU"
                    raise ExecutionError(reason, tasks[argument.task_counter].number if known else None) from error
        finally:
            self.free(address)

    def _submit_once(self, argument: rknpu.RknpuSubmit) -> None:
        """A signal makes older drivers abort the job. It may have overwritten its inputs, so it is never repeated."""
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            ioctl_once(self.fd, rknpu.code(Call.SUBMIT, self._misc), argument)
        except InterruptedError as error:
            raise RkdiffError("a signal interrupted the job, and the driver aborted it") from error
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _core_mask(cores: Iterable[int]) -> int:
    return sum(2**core for core in cores)


def _descriptor(task: Descriptor) -> rknpu.RknpuTask:
    return rknpu.RknpuTask(
        flags=task.flags,
        op_idx=task.op,
        enable_mask=task.enable_mask,
        int_mask=task.interrupt_mask,
        int_clear=task.interrupt_clear,
        regcfg_amount=task.word_count - rknpu.CLOSING_WORDS,
        regcmd_addr=task.address,
    )
