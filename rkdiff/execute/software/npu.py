"""The software NPU as a Device: it fetches tasks, follows their links and starts the blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import CHIP, SOFTWARE, AccessError, Descriptor, DroppedWriteError, ExecutionError, Memory
from rkdiff.execute.software import dpu, pooling, writer
from rkdiff.execute.software.convolution import Convolver
from rkdiff.execute.software.memory import AddressSpace, Axis
from rkdiff.execute.software.registers import Registers
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, WORD, WORD_BYTES

CORES = 3
_LINK = "PC_BASE_ADDRESS.PC_SOURCE_ADDR"
_LENGTH = "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
_START = "PC_OPERATION_ENABLE.OP_EN"


class SoftwareNpu:
    """Registers and lookup tables keep their values from job to job, as the chip's do.

    A write outside its buffer is dropped and the job goes on, so that the rest of the output can be seen; the
    error is raised when the job ends. Every other error stops the job.
    """

    name = SOFTWARE
    description = SOFTWARE

    def __init__(self) -> None:
        self._memory = AddressSpace()
        self._cores = [Registers(schema_of(CHIP)) for _ in range(CORES)]
        self._convolver = Convolver(self._memory)

    def allocate(self, size: int, name: str = "", written_by_device: bool = False) -> Memory:
        return self._memory.allocate(size, name, written_by_device)

    def map(self, address: int, content: Any, name: str = "") -> Memory:
        """Show the NPU a writable buffer of the caller's, such as an mmap. Free it before closing that buffer."""
        array = np.frombuffer(content, np.uint8)
        return self._memory.map(Memory(address, array.size, name, True), array)

    def free(self, memory: Memory) -> None:
        self._memory.unmap(memory)

    def write(self, memory: Memory, offset: int, data: bytes | memoryview) -> None:
        content = np.frombuffer(data, np.uint8)
        self._memory.span(memory, offset, content.size)[:] = content

    def read(self, memory: Memory, offset: int, size: int) -> bytes:
        return self._memory.span(memory, offset, size).tobytes()

    def close(self) -> None:
        self._memory.clear()

    def run(self, address: int, word_count: int, task_count: int, core: int = 0, first_number: int = 0) -> None:
        """Start one core as a kernel driver does: with the first task's place and the number of tasks to follow."""
        chain = [Descriptor(address, word_count, 0, number=first_number + index) for index in range(task_count)]
        self.submit([[]] * core + [chain])

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None = None) -> None:
        if len(cores) > CORES:
            raise RkdiffError(f"the NPU has {CORES} cores, not {len(cores)}")
        places = {core: (chain[0].address, chain[0].word_count) for core, chain in enumerate(cores) if chain}
        faults: list[ExecutionError] = []
        for core, descriptor, more in _turns(cores):
            try:
                with np.errstate(all="ignore"):
                    dropped = self._execute(self._cores[core], *places[core])
                if dropped:
                    faults.append(DroppedWriteError(dropped.reason, descriptor.number, dropped.field))
                if more:
                    places[core] = self._next_task(self._cores[core])
            except ExecutionError as error:
                faults.append(type(error)(error.reason, descriptor.number, error.field))
                break
        if faults:
            raise faults[0]

    def _execute(self, registers: Registers, address: int, word_count: int) -> AccessError | None:
        started = registers.load(self._memory.view(address, _LINK, WORD, Axis(word_count, WORD_BYTES, _LENGTH)))
        if started is None:
            raise ExecutionError(f"the {word_count} words that were fetched hold no start word", field=_START)
        try:
            return self._start(registers, started)
        finally:
            registers.swap(started)

    def _start(self, registers: Registers, started: int) -> AccessError | None:
        running = {block for block, bit in START_BITS.items() if started & bit}
        if not running & {"DPU", "PPU"}:
            raise ExecutionError(f"the start value {started:#x} runs no block that writes a result", field=_START)
        dropped = None
        if "DPU" in running:
            result = dpu.process(registers, self._memory, self._convolver, running)
            dropped = writer.store(registers, self._memory, result)
        if "PPU" in running:
            pooling.pool(registers, self._memory, running)
        return dropped

    def _next_task(self, registers: Registers) -> tuple[int, int]:
        if not registers.wrote("PC_BASE_ADDRESS"):
            raise ExecutionError("the job has more tasks, but this one has no link to the next", field=_LINK)
        place = registers[_LINK], (registers[_LENGTH] + 1) * 2
        self._memory.view(place[0], _LINK, WORD, Axis(place[1], WORD_BYTES, _LENGTH))
        return place


def _turns(cores: Sequence[Sequence[Descriptor]]) -> list[tuple[int, Descriptor, bool]]:
    """The order of all tasks, and whether each has a successor. Cores take turns, and meet at the end of every op."""
    turns = []
    for core, chain in enumerate(cores):
        op = first = 0
        for index, descriptor in enumerate(chain):
            if descriptor.op > op:
                op, first = descriptor.op, index
            turns.append((op, index - first, core, index))
    return [(core, cores[core][index], index + 1 < len(cores[core])) for _, _, core, index in sorted(turns)]
