"""The load step, which does for a compiled stream what the vendor's runtime does before it submits one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute import chains
from rkdiff.execute.device import Descriptor, Device, Memory
from rkdiff.hardware.chip import MODELLED_CHIPS, Chip, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, WORD_BYTES, Words, target_of, words_of
from rkdiff.trace import Buffer, Task, Tensor, Trace
from rkdiff.util import limits

_UNKNOWN_SIZE = 4 * limits.MIB
_OVERREAD_BYTES = 256
"""Vendor streams read tables and the last tensor of an arena in whole units, which the compiler does not pad."""
_DESTINATIONS = ("DPU_DST_BASE_ADDR", "PPU_DST_BASE_ADDR")
_CONTENT_ROLES = ("weights", "bias", "constant")


class Location(NamedTuple):
    """Where a buffer lies on a device."""

    memory: Memory
    offset: int


def loaded_trace(trace: Trace) -> Trace:
    """The stream as it is submitted, with addresses still as offsets. A captured one is returned as it is.

    The compiler lays packed pixels out in padded rows but writes the bare width into LINE_STRIDE; loading puts the
    row pitch there. Any other value is the stream's own doing, and stays.
    Loading also joins the ops of multi-core schedules.
    """
    chip = chip_named(trace.origin.chip)
    if trace.loaded or not chip.modelled:
        return trace
    padded = {
        tensor.buffer: tensor
        for tensor in trace.tensors
        if tensor.layout == "packed" and tensor.shape and tensor.row_pitch > tensor.shape[-1]
    }
    jobs = (replace(job, tasks=tuple(_with_row_pitch(task, padded, chip) for task in job.tasks)) for job in trace.jobs)
    return replace(trace, jobs=tuple(chains.with_ops_joined(job, chip) for job in jobs), loaded=True)


def _with_row_pitch(task: Task, padded: Mapping[str, Tensor], chip: Chip) -> Task:
    for position, name in task.relocations:
        if (
            name in padded
            and _writes(words_of(task.commands[position:][:WORD_BYTES]), "CNA_FEATURE_DATA_ADDR", chip).any()
        ):
            words, field = words_of(task.commands).copy(), schema_of(chip).field("CNA_DMA_CON1.LINE_STRIDE")
            for index in np.flatnonzero(_writes(words, field.register, chip)):
                if field.extract(int(words["value"][index])) == padded[name].shape[-1]:
                    words["value"][index] = field.insert(int(words["value"][index]), padded[name].row_pitch)
            return replace(task, commands=words.tobytes())
    return task


def _writes(words: Words, name: str, chip: Chip) -> NDArray[np.bool_]:
    schema = schema_of(chip)
    register = schema.register(name)
    found: NDArray[np.bool_] = (words["offset"] == register.offset) & (words["target"] == target_of(schema, register))
    return found


class DeviceImage:
    """A trace's buffers and commands in the memory of a device, until it is closed."""

    def __init__(self, trace: Trace, device: Device) -> None:
        self._chip = chip_named(trace.origin.chip)
        if not self._chip.modelled:
            raise RkdiffError(f"only {MODELLED_CHIPS} streams can be executed, and this one is for the {self._chip}")
        self._device = device
        self._allocations: list[Memory] = []
        self._jobs = [chains.submittable(job, self._chip) for job in loaded_trace(trace).jobs]
        self._first_numbers = list(accumulate((len(job.tasks) for job in self._jobs), initial=0))
        self._resident: int | None = None
        self.locations: dict[str, Location] = {}
        try:
            self._place(trace)
            size = max((task.offset + len(task.commands) for job in self._jobs for task in job.tasks), default=0)
            self._commands = self._allocate(size + self._chip.task_alignment, "commands", False)
            if self._jobs:
                self._make_resident(0)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._allocations:
            self._device.free(self._allocations.pop())

    def submit(self, job: int, chosen: Iterable[int] | None = None) -> None:
        """Run a job, or those of its tasks that have these positions in it."""
        tasks = self._jobs[job].tasks
        self._make_resident(job)
        first = self._first_numbers[job]
        cores: dict[int, list[Descriptor]] = {}
        for index in range(len(tasks)) if chosen is None else chosen:
            cores.setdefault(tasks[index].core, []).append(self._descriptor(tasks[index], first + index))
        if cores:
            limits.check(max(cores), self._chip.cores - 1, "the highest core")
            self._device.submit([cores.get(core, []) for core in range(max(cores) + 1)], self._jobs[job].flags)

    def _make_resident(self, job: int) -> None:
        """Captured jobs may use the same places in the command buffer."""
        if self._resident != job:
            self._device.write(self._commands, 0, self._linked(self._jobs[job].tasks))
            self._resident = job

    def _allocate(self, size: int, name: str, written: bool) -> Memory:
        limits.check(size, limits.FILE_BYTES, f"the size in bytes of buffer {name!r}")
        self._allocations.append(self._device.allocate(size, name, written))
        return self._allocations[-1]

    def _place(self, trace: Trace) -> None:
        written = _written_buffers(trace.tasks, self._chip)
        used = {name for task in trace.tasks for _, name in task.relocations}
        if missing := used - {buffer.name for buffer in trace.buffers}:
            raise RkdiffError(f"the stream points into {min(missing)!r}, which the trace does not hold")
        used |= {tensor.buffer for tensor in trace.tensors if tensor.role not in _CONTENT_ROLES}
        groups: dict[tuple[bool, str], list[Buffer]] = {}
        for buffer in trace.buffers:
            if buffer.name in used or buffer.arena:
                groups.setdefault((bool(buffer.arena), buffer.arena or buffer.name), []).append(buffer)
        for (shared, name), buffers in groups.items():
            offsets = [buffer.arena_offset if shared else 0 for buffer in buffers]
            size = max(offset + _size(buffer) for offset, buffer in zip(offsets, buffers, strict=True))
            if shared or buffers[0].role in ("bias", "constant"):
                size += _OVERREAD_BYTES
            label = f"arena {name}" if shared else name
            memory = self._allocate(size, label, any(buffer.name in written for buffer in buffers))
            for offset, buffer in zip(offsets, buffers, strict=True):
                self.locations[buffer.name] = Location(memory, offset)
                if buffer.data:
                    self._device.write(memory, offset, buffer.data)
                elif buffer.data is None and buffer.digest and buffer.role in _CONTENT_ROLES:
                    raise RkdiffError(f"the trace holds only a digest of {buffer.name!r}, so it cannot be executed")

    def _linked(self, tasks: tuple[Task, ...]) -> memoryview:
        """The command buffer with device addresses in its relocations and links."""
        content = np.zeros(self._commands.size, np.uint8)
        for task, following in zip(tasks, chains.successors(tasks), strict=True):
            words = words_of(task.commands).copy()
            values = words["value"].astype(np.int64)
            links = _writes(words, "PC_BASE_ADDRESS", self._chip)
            if following is None or following.offset:
                links &= values != 0
            values[links] += self._commands.address
            for position, name in task.relocations:
                if not 0 <= position < words.nbytes:
                    raise RkdiffError(f"a relocation into {name!r} lies outside its task")
                values[position // WORD_BYTES] += self.locations[name].memory.address + self.locations[name].offset
            words["value"] = values
            content[task.offset : task.offset + words.nbytes] = words.view(np.uint8)
        return content.data

    def _descriptor(self, task: Task, number: int) -> Descriptor:
        words = words_of(task.commands)
        started = task.enable_mask
        if started is None:
            started = int(words["value"][words["target"] == START_TARGET].max(initial=0))
        done, everything = _interrupts(started, self._chip)
        return Descriptor(
            self._commands.address + task.offset, len(words), started,
            done if task.interrupt_mask is None else task.interrupt_mask,
            everything if task.interrupt_clear is None else task.interrupt_clear,
            task.flags or 0, task.op or 0, number,
        )  # fmt: skip


@cache
def _interrupts(started: int, chip: Chip) -> tuple[int, int]:
    """For a task without a descriptor: the interrupts that say it is done, and those to clear before it."""
    register = schema_of(chip).register("PC_INTERRUPT_MASK")
    block = "PPU" if started & START_BITS["PPU"] else "DPU"
    return register.pack(**{f"{block}_0": 1, f"{block}_1": 1}), sum(f.mask for f in register.fields if not f.reserved)


def _size(buffer: Buffer) -> int:
    return max(buffer.size, len(buffer.data or b"")) or (1 if buffer.arena else _UNKNOWN_SIZE)


def _written_buffers(tasks: tuple[Task, ...], chip: Chip) -> set[str]:
    offsets = {schema_of(chip).register(name).offset.to_bytes(2, "little") for name in _DESTINATIONS}
    return {name for task in tasks for at, name in task.relocations if task.commands[at : at + 2] in offsets}
