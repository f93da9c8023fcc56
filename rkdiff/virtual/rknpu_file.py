"""The simulated rknpu driver. It refuses what the real one refuses, and also arguments that can crash the real one."""

from __future__ import annotations

import errno
import os
from collections import Counter
from collections.abc import Iterable
from ctypes import sizeof

from rkdiff.execute.device import UnsupportedModeError
from rkdiff.kernel import rknpu
from rkdiff.kernel.ioctl import Request
from rkdiff.kernel.rknpu import Act, Call
from rkdiff.kernel.submission import InvalidSubmitError, Submission, rknpu_submission
from rkdiff.virtual.channel import Caller, Refusal
from rkdiff.virtual.memory import BufferObject, IommuDomain
from rkdiff.virtual.open_file import Handler, KernelState, OpenFile, descriptor_copy

_FIRST_WITH_DOMAINS = 906
_DOMAINS = 16
_FATAL = "the real driver does not check this and can crash the kernel"
_ANSWERS = {
    Act.GET_FREQ: 1_000_000_000,
    Act.GET_VOLT: 800_000,
    Act.GET_IOMMU_EN: 1,
}


class RknpuFile(OpenFile):
    """The driver as a DRM node."""

    name = rknpu.NAME

    def __init__(self, kernel: KernelState, render_node: bool = False) -> None:
        super().__init__(kernel, render_node)
        major, minor, patch = rknpu.version_numbers(rknpu.version_text(kernel.rknpu_version))
        self.version = (major, minor, patch)
        runs = (self._action, self._submit, self._create, self._map, self._destroy, self._sync)
        self._calls = {call: Handler(call.name, rknpu.ARGUMENTS[call], runs[call]) for call in Call}
        for call, handler in self._calls.items():
            self.answer(rknpu.code(call), *handler)

    def importable(self) -> Iterable[BufferObject]:
        return [item for domain in self.kernel.rknpu_domains.values() for item in domain.allocations]

    def imported(self, fd: int, flags: int = 0) -> BufferObject:
        """An import names no domain, and lands in the one that was used last."""
        self.space = self._domain(self.kernel.rknpu_domain)
        return super().imported(fd, flags)

    def _domain(self, number: int) -> IommuDomain:
        """Switches the IOMMU to that domain."""
        if self.kernel.rknpu_version < _FIRST_WITH_DOMAINS:
            number = 0
        if not 0 <= number < _DOMAINS:
            raise Refusal(errno.EINVAL, f"there is no IOMMU domain {number}")
        self.kernel.rknpu_domain = number
        return self.kernel.rknpu_domains.setdefault(number, IommuDomain(from_top=True))

    def _object(self, address: int, field: str) -> BufferObject:
        if not address:
            raise Refusal(errno.EINVAL, f"{field} is zero")
        if allocation := self.kernel.heap.by_object.get(address):
            return allocation
        raise Refusal(errno.EINVAL, f"{field} {address:#x} is not the obj_addr of a live buffer; {_FATAL}")

    def _action(self, argument: rknpu.Action, caller: Caller) -> None:
        if argument.flags not in set(Act):
            raise Refusal(errno.EINVAL)
        act = Act(argument.flags)
        if act is Act.ACT_RESET:
            self.kernel.hardware.reset()
        elif act is Act.GET_HW_VERSION:
            argument.value = self.kernel.hardware.chip.hardware_version
        elif act is Act.GET_DRV_VERSION:
            argument.value = self.kernel.rknpu_version
        elif act is Act.SET_IOMMU_DOMAIN_ID:
            self._domain(argument.value)
        elif act is Act.GET_IOMMU_DOMAIN_ID:
            argument.value = self.kernel.rknpu_domain
        elif act.name.startswith("GET_"):
            argument.value = _ANSWERS.get(act, 0)

    def _create(self, argument: rknpu.MemCreate, caller: Caller) -> None:
        # A handle going in asks about a buffer that exists, such as an imported one.
        if argument.handle not in self.handles:
            argument.handle = self.hold(self._allocate(argument, argument.iommu_domain_id))
        _describe(argument, self.handles[argument.handle])

    def _allocate(self, argument: rknpu.MemCreate, domain: int) -> BufferObject:
        cacheable = bool(argument.flags & rknpu.MEM_CACHEABLE)
        return self.kernel.heap.allocate(self._domain(domain), argument.size, argument.flags, cacheable=cacheable)

    def _map(self, argument: rknpu.MemMap, caller: Caller) -> None:
        argument.offset = self.held(argument.handle).map_offset

    def _destroy(self, argument: rknpu.MemDestroy, caller: Caller) -> None:
        self.drop(argument.handle)

    def _sync(self, argument: rknpu.MemSync, caller: Caller) -> None:
        if not self._object(argument.obj_addr, "obj_addr").flags & rknpu.MEM_CACHEABLE:
            raise Refusal(errno.EINVAL)
        self._sync_range(argument)

    def _sync_range(self, argument: rknpu.MemSync) -> None:
        allocation = self._object(argument.obj_addr, "obj_addr")
        if (end := argument.offset + argument.size) > allocation.size:
            message = f"MEM_SYNC: the range ends at byte {end:,} of a buffer of {allocation.size:,}"
            self.kernel.problems.add("warning", message)
        if allocation.cache and argument.flags & rknpu.SYNC_TO_DEVICE:
            allocation.cache.sync_to_device(argument.offset, argument.size)
        if allocation.cache and argument.flags & rknpu.SYNC_FROM_DEVICE:
            allocation.cache.sync_to_cpu(argument.offset, argument.size)

    def _submit(self, argument: rknpu.RknpuSubmit, caller: Caller) -> None:
        hardware = self.kernel.hardware
        _check_job(argument, hardware.cores)
        descriptors = self._object(argument.task_obj_addr, "task_obj_addr")
        if not descriptors.flags & rknpu.MEM_KERNEL_MAPPING:
            raise Refusal(errno.EINVAL, f"the descriptor buffer was created without KERNEL_MAPPING (8); {_FATAL}")
        try:
            # The driver reads descriptors with the CPU, so they need no sync.
            submission = rknpu_submission(argument, memoryview(descriptors.cpu_data), hardware.chip.cores)
        except InvalidSubmitError as error:
            raise Refusal(errno.EINVAL, f"{error}; {_FATAL}") from error
        if not argument.core_mask and not all(slot.task_number for slot in argument.subcore_task[1 : hardware.cores]):
            message = "SUBMIT: with core_mask 0 a busy NPU uses another core's subcore_task, and one is empty"
            self.kernel.problems.add("warning", message)
        if caller.argument == self.kernel.aborted_submit:
            message = "SUBMIT: the job that a signal aborted is submitted again, as if the call had done nothing"
            self.kernel.problems.add("warning", message, hardware.submits)
        is_old = self.version < rknpu.RESTARTS_SINCE
        interrupted = is_old and hardware.submits in self.kernel.interrupts and not argument.flags & rknpu.JOB_NONBLOCK
        self.kernel.aborted_submit = caller.argument if interrupted else b""
        abort = "a signal aborts it, as was asked for" if interrupted else self._overflow(submission) if is_old else ""
        event = hardware.run(submission, self._domain(argument.iommu_domain_id), abort)
        if interrupted:
            raise Refusal(errno.EINTR)
        argument.core_mask = argument.core_mask or 1
        if event and (self.kernel.keep_going or not event.error):
            argument.task_counter = argument.task_number
        elif event and isinstance(event.error, UnsupportedModeError):
            raise Refusal(errno.EOPNOTSUPP)
        elif not argument.flags & rknpu.JOB_NONBLOCK:
            argument.task_counter = (event.error.task if event and event.error else None) or 0
            raise Refusal(errno.ETIMEDOUT)
        if argument.flags & rknpu.JOB_FENCE_OUT:
            # The job has ended, so the fence is anything that polls as ready.
            fence = os.eventfd(1)
            try:
                argument.fence_fd = caller.give_fd(fence)
            finally:
                os.close(fence)

    def _overflow(self, submission: Submission) -> str:
        """Why a driver that starts the hardware only once cannot run the job, if so."""
        most = self.kernel.hardware.chip.max_tasks_per_start
        count = max(Counter(task.core for task in submission.tasks).values())
        if count <= most:
            return ""
        version = rknpu.version_text(self.kernel.rknpu_version)
        return f"rknpu {version} starts at most {most:,} tasks on a core, and a count of {count:,} overflows that field"


class MiscRknpuFile(RknpuFile):
    """The driver as /dev/rknpu, where a buffer's handle is a dma-buf descriptor."""

    def handler_for(self, request: Request) -> Handler:
        call = Call(request.number) if request.number < len(Call) else None
        if call is None or call is Call.MEM_MAP:
            raise Refusal(errno.EINVAL)
        if self.kernel.rknpu_version < _FIRST_WITH_DOMAINS:
            # These versions match the whole request number, size included.
            old = rknpu.OldMemCreate if call is Call.MEM_CREATE else None
            if request.code != rknpu.code(call, misc=True, argument=old):
                raise Refusal(errno.EINVAL)
        elif call is Call.MEM_CREATE and request.size > sizeof(rknpu.MemCreate):
            raise Refusal(errno.EINVAL, f"MEM_CREATE: the argument has {request.size} bytes; {_FATAL}")
        return self._calls[call]

    def mappable(self, offset: int, length: int) -> BufferObject:
        raise Refusal(errno.ENODEV, "mmap: /dev/rknpu cannot be mapped; map the handle, which is a descriptor")

    def _action(self, argument: rknpu.Action, caller: Caller) -> None:
        super()._action(argument, caller)
        if argument.flags == Act.GET_IOMMU_EN:
            # The vendor's runtime would otherwise ask for scattered memory, which this flavour refuses.
            argument.value = 0

    def _create(self, argument: rknpu.MemCreate, caller: Caller) -> None:
        if argument.flags & rknpu.MEM_NON_CONTIGUOUS:
            raise Refusal(errno.EINVAL, "/dev/rknpu has no NON_CONTIGUOUS (1) memory")
        if argument.handle:
            with descriptor_copy(caller, argument.handle) as fd:
                allocation = self.imported(fd, argument.flags)
        else:
            allocation = self._allocate(argument, 0)
        self.hold(allocation)
        argument.handle = argument.handle or caller.give_fd(allocation.fd)
        _describe(argument, allocation)

    def _destroy(self, argument: rknpu.MemDestroy, caller: Caller) -> None:
        allocation = self._object(argument.obj_addr, "obj_addr")
        for handle in [handle for handle, held in self.handles.items() if held is allocation]:
            self.drop(handle)

    def _sync(self, argument: rknpu.MemSync, caller: Caller) -> None:
        self._sync_range(argument)


def _describe(argument: rknpu.MemCreate, allocation: BufferObject) -> None:
    argument.size, argument.sram_size = allocation.size, 0
    argument.obj_addr, argument.dma_addr = allocation.obj_addr, allocation.address


def _check_job(argument: rknpu.RknpuSubmit, cores: int) -> None:
    if argument.task_number == 0:
        raise Refusal(errno.EINVAL, "task_number is zero")
    masks = [mask for mask in (0, *rknpu.CORE_MASKS) if mask < 1 << cores]
    if argument.core_mask not in masks:
        raise Refusal(errno.EINVAL, f"core_mask is {argument.core_mask:#x}, not one of {', '.join(map(str, masks))}")
    if not argument.flags & rknpu.JOB_PC:
        raise Refusal(errno.EINVAL, "the flag JOB_PC (1) is missing")
    if argument.timeout == 0 and not argument.flags & rknpu.JOB_NONBLOCK:
        raise Refusal(errno.ETIMEDOUT, "timeout is zero, so the driver gives the job up at once")
    if argument.task_base_addr:
        raise Refusal(errno.EOPNOTSUPP, "the virtual NPU has no task_base_addr; use whole addresses in the words")
