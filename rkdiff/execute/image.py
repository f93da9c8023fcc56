"""A loaded stream in the memory of a device."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.execute import chains
from rkdiff.execute.device import Descriptor, Device, Memory
from rkdiff.execute.memory_plan import CONTENT_ROLES, is_command_buffer, plan_memory
from rkdiff.execute.software import SoftwareNpu
from rkdiff.execute.steps import NpuStep
from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, WORD_BYTES, target_of, words_of
from rkdiff.trace import Task, Trace
from rkdiff.util import limits


class BufferLocation(NamedTuple):
    memory: Memory
    offset: int


class DeviceImage:
    """Holds the stream's buffers and commands until it is closed."""

    def __init__(self, trace: Trace, device: Device) -> None:
        self._device, self._chip = device, chip_named(trace.origin.chip)
        if (self._chip.same_as or self._chip.name) != (device.chip.same_as or device.chip.name):
            raise RkdiffError(
                f"the stream is for the {self._chip}, and the {device.name} is an {device.chip}: "
                f"build it with --chip {device.chip}"
            )
        self._allocations: list[Memory] = []
        self._jobs = [chains.submittable(job, self._chip) for job in trace.jobs]
        self._first_numbers = list(accumulate((len(job.tasks) for job in self._jobs), initial=0))
        self._resident: int | None = None
        self.locations: dict[str, BufferLocation] = {}
        commands = {buffer.name for buffer in trace.buffers if is_command_buffer(buffer)}
        self._rewrites_itself = any(name in commands for task in trace.tasks for _, name in task.relocations)
        try:
            self._load_buffers(trace)
            size = max((task.offset + len(task.commands) for job in self._jobs for task in job.tasks), default=0)
            self._commands = self._allocate(size + self._chip.task_alignment, "commands", self._rewrites_itself)
            self.locations |= dict.fromkeys(commands, BufferLocation(self._commands, 0))
            self._relocate_data(trace)
            if self._jobs:
                self._make_resident(0)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._allocations:
            self._device.free(self._allocations.pop())

    def submit(self, step: NpuStep) -> None:
        self._make_resident(step.job)
        if step.positions:
            if self._rewrites_itself:
                self._resident = None  # The next submit needs the words as they were compiled.
            self._device.submit(self._descriptors(step.job, step.positions), step.flags)

    def run_in_software(self, job: int, positions: Iterable[int]) -> None:
        """Run tasks that the device cannot, one by one, on a copy of the memory that they use."""
        self._make_resident(job)
        chosen, tasks = list(positions), self._jobs[job].tasks
        used = {self.locations[name].memory for position in chosen for _, name in tasks[position].relocations}
        copies = {memory: bytearray(self._device.read(memory, 0, memory.size)) for memory in (*used, self._commands)}
        npu = SoftwareNpu(self._chip)
        for memory, content in copies.items():
            npu.map(memory.address, content, memory.name)
        for position in chosen:
            npu.submit(self._descriptors(job, [position]))
        for memory in used:
            if memory.written_by_device:
                self._device.write(memory, 0, memoryview(copies[memory]))

    def _allocate(self, size: int, name: str, written: bool) -> Memory:
        limits.check(size, limits.FILE_BYTES, f"the size in bytes of buffer {name!r}")
        self._allocations.append(self._device.allocate(size, name, written))
        return self._allocations[-1]

    def _load_buffers(self, trace: Trace) -> None:
        for planned in plan_memory(trace):
            memory = self._allocate(planned.size, planned.name, planned.written_by_device)
            for buffer, offset in planned.buffers:
                self.locations[buffer.name] = BufferLocation(memory, offset)
                if buffer.data:
                    self._device.write(memory, offset, buffer.data)
                elif buffer.data is None and buffer.digest and buffer.role in CONTENT_ROLES:
                    raise RkdiffError(f"the trace holds only a digest of {buffer.name!r}, so it cannot be executed")

    def _relocate_data(self, trace: Trace) -> None:
        """Turn the offsets that a loop keeps in a buffer into device addresses."""
        for buffer in trace.buffers:
            for position, name in buffer.relocations if buffer.name in self.locations else ():
                (memory, start), (target, offset) = self.locations[buffer.name], self.locations[name]
                address = (
                    int.from_bytes((buffer.data or b"")[position : position + 4], "little") + target.address + offset
                )
                self._device.write(memory, start + position, (address % 2**32).to_bytes(4, "little"))

    def _make_resident(self, job: int) -> None:
        """Captured jobs may lie at the same offsets, so the command buffer holds one job at a time."""
        if self._resident != job and (tasks := self._jobs[job].tasks):
            first = min(task.offset for task in tasks)
            self._device.write(self._commands, first, self._relocated(tasks, first))
            self._resident = job

    def _relocated(self, tasks: tuple[Task, ...], first: int) -> memoryview:
        """The command buffer from offset `first` on, with device addresses in the relocations and links."""
        words = words_of(
            b"".join(task.commands[: len(task.commands) // WORD_BYTES * WORD_BYTES] for task in tasks)
        ).copy()
        bounds = list(accumulate((len(task.commands) // WORD_BYTES for task in tasks), initial=0))
        schema = schema_of(self._chip)
        link = schema.register("PC_BASE_ADDRESS")
        values = words["value"].astype(np.int64)
        # A link of 0 ends the chain, unless the next task really lies at offset 0.
        leads_to_zero = [following is not None and not following.offset for following in chains.successors(tasks)]
        links = (words["offset"] == link.offset) & (words["target"] == target_of(schema, link))
        values[links & ((values != 0) | np.repeat(leads_to_zero, np.diff(bounds)))] += self._commands.address
        for task, start in zip(tasks, bounds, strict=False):
            for position, name in task.relocations:
                if not 0 <= position < len(task.commands) // WORD_BYTES * WORD_BYTES:
                    raise RkdiffError(f"a relocation into {name!r} lies outside its task")
                memory, offset = self.locations[name]
                values[start + position // WORD_BYTES] += memory.address + offset
        words["value"] = values
        source = words.view(np.uint8)
        content = np.zeros(max(task.offset + len(task.commands) for task in tasks) - first, np.uint8)
        for task, start, end in zip(tasks, bounds, bounds[1:], strict=False):
            content[task.offset - first :][: (end - start) * WORD_BYTES] = source[start * WORD_BYTES : end * WORD_BYTES]
        return content.data

    def _descriptors(self, job: int, positions: Iterable[int]) -> list[list[Descriptor]]:
        """For each core up to the highest that has a task."""
        cores: dict[int, list[Descriptor]] = {}
        for position in positions:
            task, number = self._jobs[job].tasks[position], self._first_numbers[job] + position
            cores.setdefault(task.core, []).append(descriptor_of(task, self._chip, self._commands.address, number))
        limits.check(max(cores), self._chip.cores - 1, "the highest core")
        return [cores.get(core, []) for core in range(max(cores) + 1)]


def descriptor_of(task: Task, chip: Chip, commands_address: int = 0, number: int = 0) -> Descriptor:
    """The task's own descriptor, or one that suits its start word if it came without."""
    started = task.enable_mask
    if started is None:
        words = words_of(task.commands)
        started = int(words["value"][words["target"] == START_TARGET].max(initial=0))
    done, everything = _interrupts(started, chip)
    return Descriptor(
        commands_address + task.offset, len(task.commands) // WORD_BYTES, started,
        done if task.interrupt_mask is None else task.interrupt_mask,
        everything if task.interrupt_clear is None else task.interrupt_clear,
        task.flags or 0, task.op or 0, number,
    )  # fmt: skip


@cache
def _interrupts(started: int, chip: Chip) -> tuple[int, int]:
    """The interrupts that say that a task is done, and those to clear before it."""
    register = schema_of(chip).register("PC_INTERRUPT_MASK")
    block = "PPU" if started & START_BITS["PPU"] else "DPU"
    return register.pack(**{f"{block}_0": 1, f"{block}_1": 1}), sum(f.mask for f in register.fields if not f.reserved)
