"""A kernel driver as a Device. Nothing reaches the driver unchecked, because rknpu trusts what it is given."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import BOARD, AccessError, Descriptor, ExecutionError, Memory
from rkdiff.execute.drivers.detect import VIRTUAL
from rkdiff.execute.drivers.local import open_node
from rkdiff.execute.drivers.rocket_jobs import FetchedTask, RocketPlanner
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, chip_of_die
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES
from rkdiff.kernel import rknpu, rocket
from rkdiff.util import limits

if TYPE_CHECKING:
    from rkdiff.execute.drivers.node import DeviceNode
    from rkdiff.execute.drivers.remote import RemoteNode

Chains = Sequence[Sequence[Descriptor]]
"""The tasks of a job, for each core."""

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
        chip = chip_of_die(npu.chip) if npu.chip else DEFAULT_CHIP
        if chip is None or not chip.modelled:
            with closing(self._node):
                raise RkdiffError(
                    f"the NPU is an {npu.chip.upper()}'s; rkdiff runs streams only on the {MODELLED_CHIPS.upper()}"
                )
        self.chip = chip
        self.driver = npu.driver
        # rocket runs the shares of all cores in turn, so it takes any schedule.
        lacks_a_core = npu.lacks_a_core and npu.driver == rknpu.NAME and rknpu.TWO_CORE_DIE in chip.dies
        self.cores = 2 if lacks_a_core else chip.cores
        self.name = VIRTUAL if npu.virtual else BOARD
        self.description = f"{'simulated ' if npu.virtual else ''}{npu}{f' at {host}' if host else ''}"
        self._memories: dict[int, Memory] = {}
        self._planner = RocketPlanner(chip)
        self._closed = False

    def allocate(self, size: int, name: str = "", written_by_device: bool = False) -> Memory:
        limits.check(size, _LARGEST_BUFFER, f"the size in bytes of the buffer {name}".strip())
        memory = Memory(self._node.allocate(size, written_by_device), size, name, written_by_device)
        self._memories[memory.address] = memory
        return memory

    def free(self, memory: Memory) -> None:
        # The registers that earlier tasks left may point into this buffer, so no later task may inherit them.
        self._planner = RocketPlanner(self.chip)
        self._release(memory)

    def write(self, memory: Memory, offset: int, data: bytes | memoryview) -> None:
        view = memoryview(data).cast("B") if len(data) else b""
        self._check_range(memory, offset, len(view))
        self._node.write(memory.address, offset, view)

    def read(self, memory: Memory, offset: int, size: int) -> bytes:
        self._check_range(memory, offset, size)
        return self._node.read(memory.address, offset, size)

    def submit(self, cores: Chains, flags: int | None = None) -> None:
        if len(cores) > self.cores:
            raise RkdiffError(f"the job is for {len(cores)} cores, and this NPU has {self.cores}: see --cores")
        homes = {task.address: self._buffer_of(task) for tasks in cores for task in tasks}
        if not homes:
            return
        if self.driver == rocket.NAME:
            for job in self._planner.jobs(self._fetched(cores, homes)):
                self._submit_copies(job)
        elif rknpu.version_numbers(self._node.npu.version) < rknpu.RESTARTS_SINCE:
            for part in _within(cores, self.chip.max_tasks_per_start):
                self._node.submit(part, flags)
        else:
            self._node.submit(cores, flags)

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

    def _buffer_of(self, task: Descriptor) -> Memory:
        """The buffer that holds a task's words. Refuses a task that the NPU could not fetch."""
        schema = schema_of(self.chip)
        if task.word_count < CLOSING_WORDS:
            raise ExecutionError(f"it has {task.word_count} words, fewer than the closing ones", task.number)
        if self.chip.link_amount(task.word_count) > schema.field("PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT").limit:
            raise ExecutionError(f"its {task.word_count:,} words are more than the NPU can fetch", task.number)
        if task.address & ~schema.field("PC_BASE_ADDRESS.PC_SOURCE_ADDR").mask:
            raise ExecutionError(f"the NPU cannot fetch words from {task.address:#x}: it is not aligned", task.number)
        for memory in reversed(self._memories.values()):
            if 0 <= task.address - memory.address <= memory.size - task.word_count * WORD_BYTES:
                return memory
        raise AccessError(f"no buffer holds its {task.word_count} words at {task.address:#x}", task.number)

    def _fetched(self, cores: Chains, homes: dict[int, Memory]) -> list[FetchedTask]:
        """The tasks with their words. Each buffer is read once, because it may be at the end of a connection."""
        first = min(homes)
        end = max(task.address + task.word_count * WORD_BYTES for tasks in cores for task in tasks)
        contents = {}
        for home in set(homes.values()):
            start, stop = max(first, home.address), min(end, home.address + home.size)
            contents[home] = start, self.read(home, start - home.address, stop - start)
        fetched = []
        for core, task in _in_sequence(cores):
            base, content = contents[homes[task.address]]
            offset = task.address - base
            fetched.append(FetchedTask(core, task, content[offset : offset + task.word_count * WORD_BYTES]))
        return fetched

    def _submit_copies(self, tasks: Sequence[FetchedTask]) -> None:
        stream, copies = bytearray(), []
        for _, descriptor, commands in tasks:
            copies.append(replace(descriptor, address=len(stream), word_count=len(commands) // WORD_BYTES))
            stream += commands + bytes(-len(commands) % self.chip.task_alignment)
        # Marked as written, so that there is always a buffer to wait on.
        memory = self.allocate(len(stream), "expanded tasks", written_by_device=True)
        try:
            self.write(memory, 0, bytes(stream))
            self._node.submit([[replace(task, address=memory.address + task.address) for task in copies]], None)
        finally:
            self._release(memory)


def _within(cores: Chains, most: int) -> Iterator[Chains]:
    """The job in parts of at most that many tasks a core.

    Parts end between ops where they can, because the tasks of an op rely on each other's registers and weights.
    """
    part: list[list[Descriptor]] = [[] for _ in cores]
    for _, turns in groupby(_in_sequence(cores), key=lambda turn: turn[1].op):
        of_op = list(turns)
        counts = Counter(core for core, _ in of_op)
        fits = all(len(part[core]) + count <= most for core, count in counts.items())
        for index, (core, task) in enumerate(of_op):
            if any(part) and (len(part[core]) == most or not (index or fits)):
                yield part
                part = [[] for _ in cores]
            part[core].append(task)
    yield part


def _in_sequence(cores: Chains) -> Iterator[tuple[int, Descriptor]]:
    """Op by op, because one core may read what another wrote in the op before."""
    return heapq.merge(
        *([(core, task) for task in tasks] for core, tasks in enumerate(cores)), key=lambda turn: turn[1].op
    )
