"""The software NPU as a Device: it fetches tasks, follows their links and starts the blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rkdiff.decode.view import own_name
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import SOFTWARE, AccessError, Descriptor, DroppedWriteError, ExecutionError, Memory
from rkdiff.execute.software import dpu, pooling, writer
from rkdiff.execute.software.cbuf import ConvolutionBuffer
from rkdiff.execute.software.memory import NpuMemory
from rkdiff.execute.software.registers import RegisterFile, RunningTask
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, Chip
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD, WORD_BYTES, Words

_LINK = "PC_BASE_ADDRESS.PC_SOURCE_ADDR"
_LENGTH = "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
_START = "PC_OPERATION_ENABLE.OP_EN"


class SoftwareNpu:
    """Registers, lookup tables and the CBUF keep their values from job to job, as the chip's do.

    A write outside its buffer is dropped and the job goes on, so that the rest of the output can be seen; the
    error is raised when the job ends. Every other error stops the job.
    """

    name = SOFTWARE
    description = SOFTWARE

    def __init__(self, chip: Chip = DEFAULT_CHIP) -> None:
        if not chip.modelled:
            raise RkdiffError(f"the software NPU executes {MODELLED_CHIPS} streams, not those of the {chip}")
        self.chip = chip
        self._memory = NpuMemory()
        shared = ConvolutionBuffer(chip) if chip.shared_banks else None
        self._cores = [(RegisterFile(chip), shared or ConvolutionBuffer(chip)) for _ in range(chip.cores)]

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
        """Start one core as a kernel driver does: with the first task's address and the number of tasks to follow."""
        chain = [Descriptor(address, word_count, 0, number=first_number + index) for index in range(task_count)]
        self.submit([[]] * core + [chain])

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None = None) -> None:
        if len(cores) > self.chip.cores:
            raise RkdiffError(f"the NPU has {self.chip.cores} cores, not {len(cores)}")
        upcoming = {core: (chain[0].address, chain[0].word_count) for core, chain in enumerate(cores) if chain}
        faults: list[ExecutionError] = []
        with np.errstate(all="ignore"):
            for core, descriptor, more in _turns(cores):
                registers, cbuf = self._cores[core]
                try:
                    words = self._words(*upcoming[core])
                    task = registers.start(words)
                    if task is None:
                        reason = f"the {len(words)} words that were fetched hold no start word"
                        raise ExecutionError(reason, field=_START)
                    if dropped := self._execute(task, cbuf):
                        faults.append(DroppedWriteError(dropped.reason, descriptor.number, self._own(dropped.field)))
                    if more:
                        upcoming[core] = self._next_task(task)
                except ExecutionError as error:
                    faults.append(type(error)(error.reason, descriptor.number, self._own(error.field)))
                    break
        if faults:
            raise faults[0]

    def _own(self, field: str) -> str:
        return own_name(schema_of(self.chip), field) or field

    def _words(self, address: int, count: int) -> Words:
        return self._memory.run(address, count, WORD_BYTES, (_LINK, _LENGTH, _LENGTH)).view(WORD)

    def _execute(self, task: RunningTask, cbuf: ConvolutionBuffer) -> AccessError | None:
        if not task.runs("DPU") and not task.runs("PPU"):
            raise ExecutionError(f"the start value {task.started:#x} runs no block that writes a result", field=_START)
        dropped = passed_on = None
        if task.runs("DPU"):
            values, dtype = dpu.process(task, self._memory, cbuf)
            if task.runs("PPU") and task.holds("DPU_FEATURE_MODE_CFG.OUTPUT_MODE", "PPU"):
                passed_on = values.result(dtype.numpy)
            else:
                dropped = writer.store(task, self._memory, values, dtype)
        if task.runs("PPU"):
            pooling.pool(task, self._memory, passed_on)
        return dropped

    def _next_task(self, task: RunningTask) -> tuple[int, int]:
        """The address and the length in words that a task's link gives. A bad link is this task's error."""
        if not task.wrote(task.schema.register("PC_BASE_ADDRESS")):
            raise ExecutionError("the job has more tasks, but this one has no link to the next", field=_LINK)
        link = task[_LINK], (task.link_amount + 1) * self.chip.link_unit_words
        self._words(*link)
        return link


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
