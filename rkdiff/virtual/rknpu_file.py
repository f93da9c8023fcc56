"""The simulated rknpu driver. It refuses what the real one refuses, and also what the real one trusts and dies of."""

from __future__ import annotations

import errno
import os
from ctypes import sizeof

from rkdiff.execute.device import UnsupportedModeError
from rkdiff.kernel import rknpu
from rkdiff.kernel.ioctl import Request
from rkdiff.kernel.rknpu import Act, Call
from rkdiff.kernel.submission import InvalidSubmitError, rknpu_submission
from rkdiff.virtual.channel import Caller, Refusal
from rkdiff.virtual.memory import BufferObject, IommuDomain
from rkdiff.virtual.open_file import Handler, KernelState, OpenFile, descriptor_copy

_FIRST_WITH_DOMAINS = 906
_DOMAINS = 16
_FATAL = "the real driver does not check this and can crash the kernel"
_ANSWERS = {
    Act.GET_HW_VERSION: rknpu.RK3588_HARDWARE_VERSION,
    Act.GET_FREQ: 1_000_000_000,
    Act.GET_VOLT: 800_000,
    Act.GET_IOMMU_EN: 1,
}


class RknpuFile(OpenFile):
    """The driver as a DRM node."""

    name = rknpu.NAME

    def __init__(self, kernel: KernelState, render_node: bool = False) -> None:
        super().__init__(kernel, render_node)
        major, minor, patch = map(int, rknpu.version_text(kernel.rknpu_version).split("."))
        self.version = (major, minor, patch)
        self.space = self._domain(0)
        runs = (self._action, self._submit, self._create, self._map, self._destroy, self._sync)
        self._calls = {call: Handler(call.name, rknpu.ARGUMENTS[call], runs[call]) for call in Call}
        for call, handler in self._calls.items():
            self.answer(rknpu.code(call), *handler)

    def _domain(self, number: int) -> IommuDomain:
        if self.kernel.rknpu_version < _FIRST_WITH_DOMAINS:
            number = 0
        if not 0 <= number < _DOMAINS:
            raise Refusal(errno.EINVAL, f"there is no IOMMU domain {number}")
        return self.kernel.rknpu_domains.setdefault(number, IommuDomain(from_top=True))

    def _object(self, address: int, field: str) -> BufferObject:
        if not address:
            raise Refusal(errno.EINVAL, f"{field} is zero")
        for allocation in self.kernel.heap.by_offset.values():
            if allocation.obj_addr == address:
                return allocation
        raise Refusal(errno.EINVAL, f"{field} {address:#x} is not the obj_addr of a live buffer; {_FATAL}")

    def _action(self, argument: rknpu.Action, caller: Caller) -> None:
        if argument.flags not in set(Act):
            raise Refusal(errno.EINVAL)
        act = Act(argument.flags)
        if act is Act.ACT_RESET:
            self.kernel.hardware.reset()
        elif act is Act.GET_DRV_VERSION:
            argument.value = self.kernel.rknpu_version
        elif act.name.startswith("GET_"):
            argument.value = _ANSWERS.get(act, 0)

    def _create(self, argument: rknpu.MemCreate, caller: Caller) -> None:
        # A handle going in asks about a buffer that exists, such as an imported one.
        if argument.handle not in self.handles:
            space = self._domain(argument.iommu_domain_id)
            argument.handle = self.hold(self.kernel.heap.allocate(space, argument.size, argument.flags))
        _describe(argument, self.handles[argument.handle])

    def _map(self, argument: rknpu.MemMap, caller: Caller) -> None:
        argument.offset = self.held(argument.handle).map_offset

    def _destroy(self, argument: rknpu.MemDestroy, caller: Caller) -> None:
        self.drop(argument.handle)

    def _sync(self, argument: rknpu.MemSync, caller: Caller) -> None:
        if not self._synced(argument).flags & rknpu.MEM_CACHEABLE:
            raise Refusal(errno.EINVAL)

    def _synced(self, argument: rknpu.MemSync) -> BufferObject:
        allocation = self._object(argument.obj_addr, "obj_addr")
        if (end := argument.offset + argument.size) > allocation.size:
            message = f"MEM_SYNC: the range ends at byte {end:,} of a buffer of {allocation.size:,}"
            self.kernel.problems.add("warning", message)
        return allocation

    def _submit(self, argument: rknpu.RknpuSubmit, caller: Caller) -> None:
        _check_job(argument)
        descriptors = self._object(argument.task_obj_addr, "task_obj_addr")
        if not descriptors.flags & rknpu.MEM_KERNEL_MAPPING:
            raise Refusal(errno.EINVAL, f"the descriptor buffer was created without KERNEL_MAPPING (8); {_FATAL}")
        try:
            submission = rknpu_submission(argument, memoryview(descriptors.data))
        except InvalidSubmitError as error:
            raise Refusal(errno.EINVAL, f"{error}; {_FATAL}") from error
        if not argument.core_mask and not all(slot.task_number for slot in argument.subcore_task[: rknpu.CORES]):
            message = "SUBMIT: with core_mask 0 a busy NPU uses subcore_task[1] or [2], and one is empty"
            self.kernel.problems.add("warning", message)
        event = self.kernel.hardware.run(submission, self._domain(argument.iommu_domain_id))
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
                allocation = self.kernel.heap.allocate(self.space, os.fstat(fd).st_size, argument.flags, imported=fd)
        else:
            allocation = self.kernel.heap.allocate(self.space, argument.size, argument.flags)
        self.hold(allocation)
        argument.handle = argument.handle or caller.give_fd(allocation.fd)
        _describe(argument, allocation)

    def _destroy(self, argument: rknpu.MemDestroy, caller: Caller) -> None:
        allocation = self._object(argument.obj_addr, "obj_addr")
        for handle in [handle for handle, held in self.handles.items() if held is allocation]:
            self.drop(handle)

    def _sync(self, argument: rknpu.MemSync, caller: Caller) -> None:
        self._synced(argument)


def _describe(argument: rknpu.MemCreate, allocation: BufferObject) -> None:
    argument.size, argument.sram_size = allocation.size, 0
    argument.obj_addr, argument.dma_addr = allocation.obj_addr, allocation.address


def _check_job(argument: rknpu.RknpuSubmit) -> None:
    if argument.task_number == 0:
        raise Refusal(errno.EINVAL, "task_number is zero")
    if argument.core_mask not in (0, *rknpu.CORE_MASKS):
        raise Refusal(errno.EINVAL, f"core_mask is {argument.core_mask:#x}, not one of 0, 1, 2, 4, 3 and 7")
    if not argument.flags & rknpu.JOB_PC:
        raise Refusal(errno.EINVAL, "the flag JOB_PC (1) is missing")
    if argument.timeout == 0 and not argument.flags & rknpu.JOB_NONBLOCK:
        raise Refusal(errno.ETIMEDOUT, "timeout is zero, so the driver gives the job up at once")
    if argument.task_base_addr:
        raise Refusal(errno.EOPNOTSUPP, "the virtual NPU has no task_base_addr; use whole addresses in the words")
