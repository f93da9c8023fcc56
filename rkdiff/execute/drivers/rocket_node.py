"""Mainline Linux's rocket driver."""

from __future__ import annotations

import ctypes
import errno
import mmap
import time
from collections.abc import Sequence

from rkdiff.execute.device import Descriptor, ExecutionError
from rkdiff.execute.drivers.node import DeviceNode, MappedBuffer
from rkdiff.kernel import drm, rocket

_GIVEN_UP_AFTER = 0.9 * rocket.JOB_SECONDS
"""A little under the driver's limit, whose clock starts before ours."""


class RocketNode(DeviceNode):
    def create(self, size: int, for_driver: bool) -> MappedBuffer:
        argument = rocket.CreateBo(size)
        self.call(rocket.CREATE_BO, argument)
        return MappedBuffer(argument.handle, argument.dma_address, size, argument.offset)

    def map(self, buffer: MappedBuffer) -> mmap.mmap:
        return mmap.mmap(self.fd, buffer.size, offset=buffer.reference)

    def destroy(self, buffer: MappedBuffer) -> None:
        self.call(drm.GEM_CLOSE, drm.GemClose(buffer.handle))

    def sync(self, buffer: MappedBuffer, to_device: bool) -> None:
        if to_device:
            self.call(rocket.FINI_BO, rocket.FiniBo(buffer.handle))
        else:
            self._wait(buffer, self.timeout)

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None) -> None:
        """Each task has to stand alone, and at least one buffer has to be `written_by_device`."""
        spans = [rocket.RocketTask(task.address, task.word_count) for tasks in cores for task in tasks]
        # A buffer in both lists would make the driver drop the job.
        outputs = [buffer for buffer in self.buffers.values() if buffer.written_by_device]
        inputs = [buffer for buffer in self.buffers.values() if not buffer.written_by_device]
        tasks, read, written = (rocket.RocketTask * len(spans))(*spans), _handles(inputs), _handles(outputs)
        job = rocket.RocketJob(
            tasks=ctypes.addressof(tasks),
            in_bo_handles=ctypes.addressof(read),
            out_bo_handles=ctypes.addressof(written),
            task_count=len(tasks),
            task_struct_size=ctypes.sizeof(rocket.RocketTask),
            in_bo_handle_count=len(read),
            out_bo_handle_count=len(written),
        )
        with self.job():
            self.call(rocket.SUBMIT, rocket.RocketSubmit(ctypes.addressof(job), 1, ctypes.sizeof(job)))
            started = time.monotonic()
            try:
                self._wait(min(outputs, key=lambda buffer: buffer.size), self.timeout)
            except OSError as error:
                if error.errno not in (errno.ETIMEDOUT, errno.EBUSY):
                    raise
                raise ExecutionError(f"the job did not finish in {self.timeout:g} s") from error
            # The driver reports a job that it gave up as finished; only the time tells.
            if time.monotonic() - started >= _GIVEN_UP_AFTER:
                raise ExecutionError(f"the job ran for {rocket.JOB_SECONDS:g} s, after which rocket resets the NPU")

    def _wait(self, buffer: MappedBuffer, seconds: float) -> None:
        deadline = time.clock_gettime_ns(time.CLOCK_MONOTONIC) + int(seconds * 1e9)
        self.call(rocket.PREP_BO, rocket.PrepBo(buffer.handle, timeout_ns=deadline))


def _handles(buffers: list[MappedBuffer]) -> ctypes.Array[ctypes.c_uint32]:
    return (ctypes.c_uint32 * len(buffers))(*(buffer.handle for buffer in buffers))
