"""A kernel driver as a Device. Nothing reaches the driver unchecked, because rknpu trusts what it is given."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import BOARD, AccessError, Descriptor, ExecutionError, Memory, UnsupportedModeError
from rkdiff.execute.drivers.detect import VIRTUAL
from rkdiff.execute.drivers.local import open_node
from rkdiff.execute.drivers.standalone import Expander, start_value
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, START_BITS, WORD_BYTES
from rkdiff.kernel import rocket
from rkdiff.util import limits

if TYPE_CHECKING:
    from rkdiff.execute.drivers.node import DeviceNode
    from rkdiff.execute.drivers.remote import RemoteNode

_MOST_SECONDS = 3600
_LARGEST_BUFFER = 2048 * limits.MIB


class Board:
    def __init__(self, host: str | None, timeout: float) -> None:
        if not 0 < timeout <= _MOST_SECONDS:
            raise RkdiffError(f"the timeout is {timeout:g} s; it has to be above 0 and at most {_MOST_SECONDS}")
        self._node: DeviceNode | RemoteNode
        if host is None:
            self._node = open_node(timeout)
        else:
            from rkdiff.execute.drivers import remote

            self._node = remote.RemoteNode(host, timeout)
        npu = self._node.npu
        self.chip = DEFAULT_CHIP
        self.name = VIRTUAL if npu.virtual else BOARD
        self.description = f"{'simulated ' if npu.virtual else ''}{npu}{f' at {host}' if host else ''}"
        self._memories: dict[int, Memory] = {}
        self._expanders: dict[int, Expander] = defaultdict(lambda: Expander(self.chip))
        self._closed = False

    def allocate(self, size: int, name: str = "", written_by_device: bool = False) -> Memory:
        limits.check(size, _LARGEST_BUFFER, f"the size in bytes of the buffer {name}".strip())
        memory = Memory(self._node.allocate(size, written_by_device), size, name, written_by_device)
        self._memories[memory.address] = memory
        return memory

    def free(self, memory: Memory) -> None:
        self._expanders.clear()
        self._release(memory)

    def write(self, memory: Memory, offset: int, data: bytes | memoryview) -> None:
        view = memoryview(data).cast("B") if len(data) else b""
        self._check_range(memory, offset, len(view))
        self._node.write(memory.address, offset, view)

    def read(self, memory: Memory, offset: int, size: int) -> bytes:
        self._check_range(memory, offset, size)
        return self._node.read(memory.address, offset, size)

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None = None) -> None:
        if len(cores) > self.chip.cores:
            raise ExecutionError(f"the job is for {len(cores)} cores; the NPU has {self.chip.cores}")
        homes = {task.address: self._home_of(task) for tasks in cores for task in tasks}
        if not homes:
            return
        if self._node.npu.driver == rocket.NAME:
            self._submit_alone(cores, homes)
        else:
            # A captured job, which has flags, is submitted as it was.
            for part in _op_by_op(cores) if flags is None else [cores]:
                self._node.submit(part, flags)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._memories.clear()
            self._node.close()

    def _release(self, memory: Memory) -> None:
        if self._memories.pop(memory.address, None):
            self._node.free(memory.address)

    def _check_range(self, memory: Memory, offset: int, size: int) -> None:
        if self._memories.get(memory.address) != memory:
            raise RkdiffError(f"the buffer {memory.name} at {memory.address:#x} has been freed")
        if min(offset, size) < 0 or offset + size > memory.size:
            raise AccessError(f"{size:,} bytes at {offset:,} lie outside {memory.name}, which has {memory.size:,}")

    def _home_of(self, task: Descriptor) -> Memory:
        if task.word_count < CLOSING_WORDS:
            raise ExecutionError(f"it has {task.word_count} words, fewer than the closing ones", task.number)
        if (
            self.chip.link_amount(task.word_count)
            > schema_of(self.chip).field("PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT").limit
        ):
            raise ExecutionError(f"its {task.word_count:,} words are more than the NPU can fetch", task.number)
        if task.address & ~schema_of(self.chip).field("PC_BASE_ADDRESS.PC_SOURCE_ADDR").mask:
            raise ExecutionError(f"the NPU cannot fetch words from {task.address:#x}: it is not aligned", task.number)
        for memory in self._memories.values():
            if 0 <= task.address - memory.address <= memory.size - task.word_count * WORD_BYTES:
                return memory
        raise AccessError(f"no buffer holds its {task.word_count} words at {task.address:#x}", task.number)

    def _submit_alone(self, cores: Sequence[Sequence[Descriptor]], homes: dict[int, Memory]) -> None:
        """For rocket: whole, unlinked copies of the tasks, all cores' in one sequence."""
        first = min(homes)
        end = max(task.address + task.word_count * WORD_BYTES for tasks in cores for task in tasks)
        fetched = {home: self._fetch(home, first, end) for home in set(homes.values())}
        stream, copies = bytearray(), []
        for core, task in _in_sequence(cores):
            base, content = fetched[homes[task.address]]
            commands = content[task.address - base : task.address - base + task.word_count * WORD_BYTES]
            start = start_value(commands, task.enable_mask)
            if start & START_BITS["DPU"]:
                whole = self._expanders[core].expand(commands, start)
                copies.append(replace(task, address=len(stream), word_count=len(whole) // WORD_BYTES))
                stream += whole + bytes(-len(whole) % self.chip.task_alignment)
            elif sum(map(bool, cores)) == 1:
                # In schedules for several cores such a task computes nothing, and is left out.
                raise UnsupportedModeError("rocket waits only for the DPU, which this task does not start", task.number)
        if not copies:
            raise UnsupportedModeError("rocket waits only for the DPU, which no task of this job starts")
        # Marked as written, so that there is always a buffer to wait on.
        memory = self.allocate(len(stream), "expanded tasks", written_by_device=True)
        try:
            self.write(memory, 0, bytes(stream))
            self._node.submit([[replace(task, address=memory.address + task.address) for task in copies]], None)
        finally:
            self._release(memory)

    def _fetch(self, memory: Memory, first: int, end: int) -> tuple[int, bytes]:
        """The part of a buffer between two addresses, and where it starts."""
        first, end = max(first, memory.address), min(end, memory.address + memory.size)
        return first, self.read(memory, first - memory.address, end - first)


def _op_by_op(cores: Sequence[Sequence[Descriptor]]) -> Iterator[Sequence[Sequence[Descriptor]]]:
    """Nothing in a job is known to make cores wait for each other, so each op on several cores is a job of its own."""
    if sum(map(bool, cores)) == 1:
        yield cores
        return
    for _, turns in groupby(_in_sequence(cores), key=lambda turn: turn[1].op):
        part: list[list[Descriptor]] = [[] for _ in cores]
        for core, task in turns:
            part[core].append(task)
        yield part


def _in_sequence(cores: Sequence[Sequence[Descriptor]]) -> Iterator[tuple[int, Descriptor]]:
    """Op by op, because one core may read what another wrote in the op before."""
    return heapq.merge(
        *([(core, task) for task in tasks] for core, tasks in enumerate(cores)), key=lambda turn: turn[1].op
    )
