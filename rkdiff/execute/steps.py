"""One run of a stream as steps: jobs for the NPU, cut as the vendor's runtime cuts them, and ops for the CPU."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from rkdiff.execute.captured_ops import output_ops
from rkdiff.execute.padded_rows import PaddedCopies, padded_copies
from rkdiff.execute.variable_weights import has_variable_weights
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, words_of
from rkdiff.kernel import rknpu
from rkdiff.trace import Job, Task, Trace

INPUT_OP, OUTPUT_OP = "InputOperator", "OutputOperator"
_WITH_PING_PONG = rknpu.JOB_PC | rknpu.JOB_PINGPONG


class NpuStep(NamedTuple):
    """One submit."""

    job: int
    positions: tuple[int, ...]
    """Which of that job's tasks it runs, in the job's order."""
    flags: int
    """As rknpu takes them."""
    packs: int | None = None
    """The op, first in this submit, whose weights the host has to pack beforehand."""
    pads: PaddedCopies | None = None
    """For an op, alone in this submit, whose input the host pads beforehand and whose outputs it unpads afterwards."""

    @property
    def needs_host(self) -> bool:
        return self.packs is not None or self.pads is not None


class HostStep(NamedTuple):
    """An op that the CPU runs."""

    op: int


Step = NpuStep | HostStep


def run_steps(trace: Trace) -> list[Step]:
    """For one schedule of a compiled stream, or for a capture, whose jobs stay as they were submitted."""
    job = trace.jobs[0] if trace.jobs else Job(())
    if len(trace.jobs) > 1 or job.flags is not None or not _in_op_order(trace, job):
        return _steps_as_submitted(trace)
    if chip_named(trace.origin.chip).cores == 1:
        return _steps_between_cpu_ops(trace)
    steps: list[Step] = []
    # What the last job has, while the next op can still join it.
    joinable: tuple[int, set[int]] | None = None
    for index, step in enumerate(op_steps(trace)):
        if isinstance(step, NpuStep):
            tasks = [job.tasks[position] for position in step.positions]
            kind = step.flags, {task.core for task in tasks}
            if kind == joinable and not step.needs_host and isinstance(last := steps[-1], NpuStep):
                steps[-1] = last._replace(positions=tuple(sorted(last.positions + step.positions)))
            else:
                steps.append(step)
            # A task that only pools is the barrier with which each core ends a run of shared ops.
            joinable = None if step.pads or (len(kind[1]) > 1 and only_pools(tasks[-1])) else kind
        elif step:
            steps.append(step)
            joinable = None
        elif joinable and (joinable[0] != _WITH_PING_PONG or _is_on_cpu(trace, index)):
            joinable = None
    return steps


def _steps_between_cpu_ops(trace: Trace) -> list[Step]:
    """On a chip with one core, a table gets no job of its own: the whole job goes without ping-pong."""
    steps: list[Step] = []
    can_join = False
    for index, step in enumerate(op_steps(trace)):
        if step is None:
            can_join &= not (
                _is_on_cpu(trace, index) or (index < len(trace.ops) and trace.ops[index].type == OUTPUT_OP)
            )
            continue
        if can_join and isinstance(step, NpuStep) and not step.needs_host and isinstance(last := steps[-1], NpuStep):
            steps[-1] = last._replace(positions=last.positions + step.positions, flags=last.flags & step.flags)
        else:
            steps.append(step)
        can_join = not (isinstance(step, NpuStep) and step.pads)
    return steps


def _steps_as_submitted(trace: Trace) -> list[Step]:
    steps: list[Step] = []
    waiting = output_ops(trace)
    for number, job in enumerate(trace.jobs):
        if job.tasks:
            while waiting and waiting[0] < (job.tasks[0].op or 0):
                steps.append(HostStep(waiting.pop(0)))
            steps.append(npu_step(trace, number, range(len(job.tasks))))
    return [*steps, *map(HostStep, waiting)]


def op_steps(trace: Trace) -> list[Step | None]:
    """For each op of a compiled schedule, the step that runs it alone. None where there is nothing to do."""
    tasks = trace.jobs[0].tasks if trace.jobs else ()
    positions: dict[int | None, list[int]] = {}
    for position, task in enumerate(tasks):
        positions.setdefault(task.op, []).append(position)
    tensors = {tensor.name: tensor for tensor in trace.tensors}
    steps: list[Step | None] = [None] * max(len(trace.ops), *(op + 1 for op in positions if op is not None), 0)
    for index in range(len(steps)):
        op = trace.ops[index] if index < len(trace.ops) else None
        if op and op.type in (INPUT_OP, OUTPUT_OP):
            # An input's task writes the zero point into the padding of the rows. The runtime does that itself.
            # An output's tasks copy it into the caller's buffer, if that is to have another layout or type.
            continue
        if index in positions:
            packs = index if op and has_variable_weights(op, tensors) else None
            pads = padded_copies(op, tensors, [tasks[position] for position in positions[index]]) if op else None
            steps[index] = npu_step(trace, 0, positions[index])._replace(packs=packs, pads=pads)
        elif op and op.device == "cpu":
            steps[index] = HostStep(index)
    return steps


def npu_step(trace: Trace, job: int, positions: Iterable[int]) -> NpuStep:
    """With a captured job's own flags. Otherwise with ping-pong, unless a task loads a table.

    With ping-pong the NPU fetches a task's words while the one before still runs, and so would overwrite its table.
    """
    chosen, flags = tuple(positions), trace.jobs[job].flags
    if flags is None:
        commands = b"".join(trace.jobs[job].tasks[position].commands for position in chosen)
        flags = rknpu.JOB_PC if loads_table(commands, schema_of(trace.origin.chip)) else _WITH_PING_PONG
    return NpuStep(job, chosen, flags)


def only_pools(task: Task) -> bool:
    return task.enable_mask is not None and not task.enable_mask & START_BITS["DPU"]


def loads_table(commands: bytes, schema: Schema) -> bool:
    """Most tasks write the registers that give access to the tables, but set them to read."""
    words, writing = words_of(commands), schema.field("DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE")
    return bool((words["value"][words["offset"] == schema.register(writing.register).offset] & writing.mask).any())


def _is_on_cpu(trace: Trace, index: int) -> bool:
    return index < len(trace.ops) and trace.ops[index].device == "cpu"


def _in_op_order(trace: Trace, job: Job) -> bool:
    """Whether running op after op runs the tasks in the stream's own order. If not, that order has to be kept."""
    if any(task.op is None for task in job.tasks):
        return False
    ordered = all(a.core != b.core or (a.op or 0) <= (b.op or 0) for a, b in pairwise(job.tasks))
    return ordered or any(isinstance(step, HostStep) for step in op_steps(trace))
