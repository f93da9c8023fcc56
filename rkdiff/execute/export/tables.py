"""All that a program needs to run a stream, as rows of plain numbers and names."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.execute import chains
from rkdiff.execute.image import descriptor_of
from rkdiff.execute.memory_plan import plan_memory
from rkdiff.execute.steps import HostStep, NpuStep, Step, run_steps
from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES, hex_words, words_of
from rkdiff.layout import features
from rkdiff.trace import Buffer, Task, Tensor, Trace
from rkdiff.util.integers import round_up

COMMANDS = "regcmd"
_WORDS_A_LINE = 4
HOW_TO_RUN = """\
To load it, allocate each of the memories and copy in each buffer's data, and the words as regcmd. Then, for each
relocation, add its buffer's device address to bits 16 to 47 of its word. Links are relocations into regcmd.
To run it, write the inputs and take the steps in order. A step is one job for rknpu, or one op for the CPU.
Element [n][c][h][w] of a tensor lies this many bytes into its buffer:
  offset + n * batch_stride + c / lanes * plane_stride + c % lanes * element_size + h * row_stride + w * pixel_stride
Fill an input with its zero point first, because the NPU reads the padding. value = (stored - zero_point) * scale.\
""".splitlines()


class TaskRow(NamedTuple):
    """Named as in the vendor driver's struct rknpu_task, where it has the member."""

    core: int
    offset: int
    regcfg_amount: int
    enable_mask: int
    int_mask: int
    int_clear: int
    op_idx: int


class BufferRow(NamedTuple):
    buffer: Buffer
    memory: int
    """-1 for a buffer that the NPU never uses."""
    offset: int


class TensorRow(NamedTuple):
    """Strides are in bytes. A tensor in plain row-major order is given as one row."""

    name: str
    role: str
    dtype: str
    buffer: str
    offset: int
    size: int
    shape: tuple[int, ...]
    extents: tuple[int, ...]
    """N, C, H and W."""
    lanes: int
    element_size: int
    batch_stride: int
    plane_stride: int
    row_stride: int
    pixel_stride: int
    scale: float
    zero_point: int


class StepRow(NamedTuple):
    """A job, or a CPU op if `cpu_op` is not empty."""

    flags: int = 0
    first: tuple[int, ...] = ()
    """For each core, the first of its tasks, and below their number."""
    number: tuple[int, ...] = ()
    cpu_op: str = ""
    name: str = ""
    attributes: str = ""
    """As a JSON object."""
    inputs: tuple[int, ...] = ()
    """Indices of tensors; -1 for an operand that is left out."""
    outputs: tuple[int, ...] = ()


class ExportTables:
    def __init__(self, trace: Trace) -> None:
        self.chip = chip_named(trace.origin.chip)
        self.trace = trace = _laid_out(trace)
        self.tasks = [_task_row(task, self.chip) for task in trace.tasks]
        self.relocations = _relocations(trace)

        # The NPU fetches words in whole units, so it may read past the last.
        commands = Buffer(COMMANDS, "commands", round_up(len(raw_words(trace)), self.chip.task_alignment))
        plan = plan_memory(trace)
        self.memories = [*(memory.size for memory in plan), commands.size]
        found = {buffer.name: (index, at) for index, memory in enumerate(plan) for buffer, at in memory.buffers}
        found[COMMANDS] = len(plan), 0
        buffers = {**{buffer.name: buffer for buffer in trace.buffers}, COMMANDS: commands}
        self.buffers = [BufferRow(buffer, *found.get(name, (-1, 0))) for name, buffer in buffers.items()]

        steps = run_steps(trace)
        if any(isinstance(step, NpuStep) and step.needs_host for step in steps):
            raise RkdiffError("the host has to pack an op's weights or pad its rows, which an export cannot express")
        if any(buffer.relocations for buffer in trace.buffers):
            raise RkdiffError("the stream has a loop that rewrites its own words, which an export cannot express")
        on_cpu = [trace.ops[step.op] for step in steps if isinstance(step, HostStep)]
        operands = {name for op in on_cpu for name in (*op.inputs, *op.outputs)}
        shared = (tensor for tensor in trace.tensors if tensor.role in ("input", "output") or tensor.name in operands)
        self.tensors = [_tensor_row(tensor, self.chip) for tensor in shared]
        self.steps = [self._step_row(step) for step in steps]

    def preamble(self) -> list[str]:
        origin = self.trace.origin
        subject = f"{origin.shape}, seed {origin.seed}" if origin.shape else ascii(origin.label)
        return [f"{self.chip.name.upper()} command stream for {subject}.", *HOW_TO_RUN]

    def word_lines(self) -> Iterator[str]:
        words = hex_words(raw_words(self.trace))
        for first in range(0, len(words), _WORDS_A_LINE):
            yield " ".join(f"0x{word}," for word in words[first : first + _WORDS_A_LINE])

    def _step_row(self, step: Step) -> StepRow:
        if isinstance(step, HostStep):
            op, index = self.trace.ops[step.op], {tensor.name: index for index, tensor in enumerate(self.tensors)}
            attributes = json.dumps({name: json.loads(text) for name, text in op.attributes.items()})
            inputs, outputs = (tuple(index.get(name, -1) for name in names) for names in (op.inputs, op.outputs))
            return StepRow(cpu_op=op.type, name=op.name, attributes=attributes, inputs=inputs, outputs=outputs)
        shares = [[at for at in step.positions if self.tasks[at].core == core] for core in range(self.chip.cores)]
        return StepRow(step.flags, tuple(min(share, default=0) for share in shares), tuple(map(len, shares)))


def raw_words(trace: Trace) -> bytes:
    """The command buffer, with zero words in the gaps between tasks."""
    tasks = _laid_out(trace).tasks
    content = bytearray(max(task.offset + len(task.commands) for task in tasks))
    for task in tasks:
        content[task.offset : task.offset + len(task.commands)] = task.commands
    return bytes(content)


def hex_lines(trace: Trace) -> str:
    """The command buffer, a word a line."""
    return "".join(f"{word}\n" for word in hex_words(raw_words(trace)))


def block(opening: str, rows: Iterable[str], closing: str) -> list[str]:
    return [opening, *(f"    {row}" for row in rows), closing, ""]


def _laid_out(trace: Trace) -> Trace:
    if not trace.tasks:
        raise RkdiffError("the stream has no task for the NPU, so there is nothing to export")
    if len(trace.jobs) > 1:
        raise RkdiffError(f"the stream has {len(trace.jobs)} submits or schedules, and only one can be exported")
    return replace(trace, jobs=(chains.submittable(trace.jobs[0], chip_named(trace.origin.chip)),))


def _task_row(task: Task, chip: Chip) -> TaskRow:
    descriptor = descriptor_of(task, chip)
    masks = descriptor.enable_mask, descriptor.interrupt_mask, descriptor.interrupt_clear
    return TaskRow(task.core, task.offset, descriptor.word_count - CLOSING_WORDS, *masks, descriptor.op)


def _relocations(trace: Trace) -> list[tuple[int, str]]:
    """The index of each word that holds an address, and the buffer that it points into."""
    link = schema_of(trace.origin.chip).register("PC_BASE_ADDRESS").offset
    found: set[tuple[int, str]] = set()
    for task in trace.tasks:
        first, words = task.offset // WORD_BYTES, words_of(task.commands)
        found.update((first + position // WORD_BYTES, name) for position, name in task.relocations)
        if len(words) >= CLOSING_WORDS and words[-CLOSING_WORDS]["offset"] == link:
            found.add((first + len(words) - CLOSING_WORDS, COMMANDS))
    return sorted(found)


def _tensor_row(tensor: Tensor, chip: Chip) -> TensorRow:
    size, element = features.size_of(tensor, chip), features.dtype_of(tensor).itemsize
    in_order = tensor.layout not in ("packed", "planar")
    extents = (1, 1, 1, math.prod(tensor.shape)) if in_order else (*tensor.shape, 1, 1, 1, 1)[:4]
    batch, channels, height, width = (max(extent, 1) for extent in extents)
    lanes = chip.atom_bytes // element if tensor.layout == "planar" else channels
    plane = size // batch // math.ceil(channels / lanes)
    row = plane // height if tensor.layout == "packed" else width * lanes * element
    return TensorRow(
        tensor.name, tensor.role, tensor.dtype, tensor.buffer, tensor.offset, size, tensor.shape, extents,
        lanes, element, size // batch, plane, row, lanes * element,
        (*tensor.scales, 1.0)[0], (*tensor.zero_points, 0)[0],
    )  # fmt: skip
