"""What a program's calls to either driver mean for a recording."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rkdiff.capture.live.allocations import Allocation, Allocations, Client
from rkdiff.capture.live.coherence import Sync, sync_dma_buf, sync_rknpu, sync_rocket
from rkdiff.capture.live.contents import OwnMapping, ProgramMapping, VirtualBuffer
from rkdiff.capture.live.process import Process, SharedFile, UnreadableError
from rkdiff.capture.live.recording import Recorded, Recording, Waiting
from rkdiff.capture.live.runtime import Runtime, runtime_in_process
from rkdiff.errors import RkdiffError
from rkdiff.kernel import drm, rknpu, rocket
from rkdiff.kernel.ioctl import PAGE_BYTES, Request, Struct, parse, whole_pages
from rkdiff.kernel.submission import InvalidSubmitError, Submission, rknpu_submission, rocket_jobs, rocket_submission
from rkdiff.util import limits

OnReturn = Callable[[int], None]
"""Takes the call's result."""
DeviceMemory = Callable[[int], VirtualBuffer | None]
"""Finds a buffer by its mmap offset or its `obj_addr`."""
SYNCS = (rknpu.code(rknpu.Call.MEM_SYNC), rknpu.code(rknpu.Call.MEM_SYNC, misc=True), rocket.PREP_BO)
"""The requests that matter only while results are awaited."""


@dataclass(frozen=True)
class Ioctl:
    process: Process
    descriptor: int
    request: int
    pointer: int

    @property
    def client(self) -> Client:
        return Client(self.process.pid, self.descriptor)

    def argument(self, struct: type[Struct]) -> Struct:
        """As it is now: the kernel fills in its answers."""
        return parse(struct, self.process.read(self.pointer, Request.of(self.request).size))


class Calls:
    """Each method sees a call before the kernel does, and may ask to see its return."""

    def __init__(self, recording: Recording, device_memory: DeviceMemory | None = None) -> None:
        self.recording = recording
        self.needs_mappings = False
        """Some buffer can be read only through the program's own mapping, so mmap and munmap must be watched."""
        self.drivers: set[str] = set()
        self.on_device = False
        self.runtime: Runtime | None = None
        self.users: set[int] = set()
        """The processes that have submitted."""
        self._device_memory = device_memory
        self._allocations = Allocations()
        self._imports: dict[tuple[Client, int], tuple[Client, SharedFile | None]] = {}
        self.handlers: dict[int, Callable[[Ioctl], OnReturn | None]] = {
            rocket.CREATE_BO: partial(self._on_success, self._rocket_created),
            rocket.SUBMIT: self._rocket_submit,
            rocket.PREP_BO: self._rocket_prepare,
            drm.GEM_CLOSE: self._close,
            drm.PRIME_FD_TO_HANDLE: partial(self._on_success, self._shared),
        }
        if device_memory is None:
            # These only lead to a buffer's bytes.
            self.handlers[drm.PRIME_HANDLE_TO_FD] = partial(self._on_success, self._shared)
            self.handlers[rknpu.code(rknpu.Call.MEM_MAP)] = partial(self._on_success, self._rknpu_mapped)
        for misc in (False, True):
            self.handlers |= {
                rknpu.code(rknpu.Call.MEM_CREATE, misc): partial(self._on_success, self._rknpu_created),
                rknpu.code(rknpu.Call.MEM_CREATE, misc, rknpu.OldMemCreate): partial(
                    self._on_success, self._rknpu_created
                ),
                rknpu.code(rknpu.Call.MEM_DESTROY, misc): self._rknpu_destroy,
                rknpu.code(rknpu.Call.MEM_SYNC, misc): self._rknpu_sync,
                rknpu.code(rknpu.Call.SUBMIT, misc): self._rknpu_submit,
            }

    def ioctl(self, call: Ioctl) -> OnReturn | None:
        # The kernel refuses an argument that cannot be read.
        with suppress(UnreadableError):
            return self.handlers[call.request](call) if call.request in self.handlers else None
        return None

    def map_memory(self, process: Process, size: int, descriptor: int, offset: int) -> OnReturn | None:
        client = Client(process.pid, descriptor)
        allocation = self._allocations.find(
            client, lambda each: each.map_offset == offset or (each.shared_as == client and offset == 0)
        )
        if allocation is None or (isinstance(allocation.contents, OwnMapping) and not allocation.contents.is_copy):
            return None

        def mapped(address: int) -> None:
            if address % PAGE_BYTES == 0:  # MAP_FAILED is -1.
                allocation.contents = ProgramMapping(process, address, min(whole_pages(size), allocation.size))

        return mapped

    def unmap_memory(self, process: Process, address: int, size: int) -> None:
        for allocation in self._allocations:
            mapping = allocation.contents
            if (
                isinstance(mapping, ProgramMapping)
                and mapping.process is process
                and 0 <= mapping.address - address < size
            ):
                allocation.contents = None
                with suppress(UnreadableError):
                    allocation.contents = OwnMapping(bytes(mapping.view(0, mapping.size)))

    def close(self) -> None:
        for allocation in list(self._allocations):
            self._remove(allocation)

    def _on_success(self, handle: Callable[[Ioctl], None], call: Ioctl) -> OnReturn:
        def returned(result: int) -> None:
            if _succeeded(result):
                with suppress(UnreadableError):
                    handle(call)

        return returned

    def _rknpu_created(self, call: Ioctl) -> None:
        made = call.argument(rknpu.MemCreate)
        is_misc = Request.of(call.request).kind == rknpu.MISC_KIND
        imported = self._imports.pop((call.client, made.handle), None)
        allocation = self._add(call, made.handle, made.dma_addr, made.size, None if imported else made.iommu_domain_id)
        allocation.kernel_object = made.obj_addr
        if self._device_memory:
            self._hold_virtual(allocation, made.obj_addr)
            return
        # The driver is not told whether a dma-buf is cacheable.
        allocation.cached = bool(made.flags & rknpu.MEM_CACHEABLE or imported or is_misc)
        if is_misc:
            self._share(call.process, allocation, made.handle)
        elif imported:
            allocation.shared_as, file = imported
            self._hold(allocation, file, sync_dma_buf)

    def _rknpu_mapped(self, call: Ioctl) -> None:
        mapping = call.argument(rknpu.MemMap)
        if (allocation := self._allocations.by_handle(call.client, mapping.handle)) and allocation.kernel_object:
            self._map(call, allocation, mapping.offset, partial(sync_rknpu, allocation.kernel_object))

    def _rknpu_destroy(self, call: Ioctl) -> None:
        argument = call.argument(rknpu.MemDestroy)
        # On a DRM node the driver goes by the handle, and on /dev/rknpu by obj_addr.
        by_handle = (
            None
            if Request.of(call.request).kind == rknpu.MISC_KIND
            else self._allocations.own(call.client, argument.handle)
        )
        if allocation := by_handle or self._kernel_object(call, argument.obj_addr):
            self._remove(allocation)

    def _rknpu_sync(self, call: Ioctl) -> OnReturn | None:
        sync = call.argument(rknpu.MemSync)
        allocation = self._kernel_object(call, sync.obj_addr)
        if allocation is None or not self.recording.awaits(allocation, sync.offset, sync.size):
            return None
        to_cpu = bool(sync.flags & rknpu.SYNC_FROM_DEVICE)
        return lambda _: self.recording.synced(allocation, sync.offset, sync.size, to_cpu=to_cpu)

    def _rknpu_submit(self, call: Ioctl) -> OnReturn | None:
        argument = call.argument(rknpu.RknpuSubmit)

        def submission() -> Submission:
            descriptors = self._kernel_object(call, argument.task_obj_addr)
            if descriptors is None:
                raise InvalidSubmitError("task_obj_addr is no buffer's obj_addr")
            # The driver reads descriptors with the CPU.
            virtual = descriptors.virtual
            content = memoryview(virtual.cpu_data) if virtual else descriptors.view(0, descriptors.size)
            return rknpu_submission(argument, content, self.recording.chip.cores)

        waiting = Waiting.UNSEEN if argument.flags & rknpu.JOB_NONBLOCK else Waiting.BLOCKS
        job = self._submit(call, submission, waiting, argument.iommu_domain_id)
        if job is None:
            return None
        job.details |= {"core_mask": str(argument.core_mask), "timeout_ms": str(argument.timeout)}
        return partial(self._submitted, [job])

    def _rocket_created(self, call: Ioctl) -> None:
        made = call.argument(rocket.CreateBo)
        allocation = self._add(call, made.handle, made.dma_address, made.size)
        if self._device_memory:
            self._hold_virtual(allocation, made.offset)
        else:
            allocation.cached = True
            self._map(call, allocation, made.offset, partial(sync_rocket, made.handle))

    def _rocket_submit(self, call: Ioctl) -> OnReturn | None:
        try:
            asked = rocket_jobs(call.argument(rocket.RocketSubmit), call.process.read)
        except RkdiffError as error:
            self._left_out(error)
            return None
        jobs = [
            self._submit(call, partial(rocket_submission, job, call.process.read), Waiting.PREPARES) for job in asked
        ]
        return partial(self._submitted, [job for job in jobs if job])

    def _rocket_prepare(self, call: Ioctl) -> OnReturn | None:
        allocation = self._allocations.by_handle(call.client, call.argument(rocket.PrepBo).handle)
        if allocation is None or not self.recording.awaits(allocation):
            return None
        return self._on_success(lambda _: self.recording.synced(allocation, to_cpu=True), call)

    def _close(self, call: Ioctl) -> None:
        # Only the client's own: the same request closes the buffers of a GPU.
        if allocation := self._allocations.own(call.client, call.argument(drm.GemClose).handle):
            self._remove(allocation)

    def _shared(self, call: Ioctl) -> None:
        prime = call.argument(drm.PrimeHandle)
        if allocation := self._allocations.own(call.client, prime.handle):
            self._share(call.process, allocation, prime.fd)
        elif call.request == drm.PRIME_FD_TO_HANDLE:
            # MEM_CREATE comes next and gives the address; by then the program may have closed the dma-buf.
            memory = call.process.map_file(prime.fd, 0, None)
            self._imports[call.client, prime.handle] = Client(call.process.pid, prime.fd), memory

    def _submit(
        self, call: Ioctl, read: Callable[[], Submission], waiting: Waiting, domain: int = 0
    ) -> Recorded | None:
        try:
            submission = read()
            job = self.recording.submit(submission, self._allocations.address_space(call.client, domain), waiting)
        except RkdiffError as error:
            self._left_out(error)
            return None
        job.details["result"] = "did not return"
        self.drivers.add(submission.driver)
        if call.process.pid not in self.users:
            self.users.add(call.process.pid)
            self.on_device |= call.process.is_device(call.descriptor)
            self.runtime = self.runtime or runtime_in_process(call.process.pid)
        return job

    def _submitted(self, jobs: list[Recorded], result: int) -> None:
        for job in jobs:
            job.details["result"] = "accepted" if _succeeded(result) else "failed"
            if job.waiting is Waiting.BLOCKS:
                self.recording.finished(job)

    def _left_out(self, error: RkdiffError) -> None:
        self.recording.notes[f"A submit is left out: {error}."] += 1

    def _kernel_object(self, call: Ioctl, pointer: int) -> Allocation | None:
        return self._allocations.find(call.client, lambda allocation: allocation.kernel_object == pointer)

    def _add(self, call: Ioctl, handle: int, address: int, size: int, domain: int | None = 0) -> Allocation:
        size = min(whole_pages(size), limits.ADDRESS_SPACE)
        allocation = Allocation(self._allocations.next_name(), call.client, handle, address, size, domain=domain)
        for stale in self._allocations.add(allocation):
            self.recording.release(stale)
        return allocation

    def _remove(self, allocation: Allocation) -> None:
        self.recording.release(allocation)
        self._allocations.remove(allocation)

    def _map(self, call: Ioctl, allocation: Allocation, offset: int, sync: Sync) -> None:
        allocation.map_offset = offset
        if allocation.contents is None:
            self._hold(allocation, call.process.map_file(call.descriptor, offset, allocation.size), sync)

    def _share(self, process: Process, allocation: Allocation, descriptor: int) -> None:
        allocation.shared_as = Client(process.pid, descriptor)
        if allocation.contents is None:
            self._hold(allocation, process.map_file(descriptor, 0, allocation.size), sync_dma_buf)

    def _hold(self, allocation: Allocation, file: SharedFile | None, sync: Sync) -> None:
        if file is None:
            self.needs_mappings = True
        else:
            allocation.contents = OwnMapping(file.memory, file, sync)

    def _hold_virtual(self, allocation: Allocation, key: int) -> None:
        assert self._device_memory
        if buffer := self._device_memory(key):
            allocation.contents, allocation.virtual = OwnMapping(buffer.data), buffer


def _succeeded(result: int) -> bool:
    """ioctl returns an int; the rest of the register is undefined."""
    return not result & 1 << 31
