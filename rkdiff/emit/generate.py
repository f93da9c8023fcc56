"""The open generator: shape -> ops -> tiles -> registers -> chain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rkdiff.emit import memory
from rkdiff.emit.chain import Schedule, chain, end_of
from rkdiff.emit.convolution_registers import convolution_steps
from rkdiff.emit.copy_registers import clearing_steps, copy_steps
from rkdiff.emit.lowering import lower
from rkdiff.emit.operations import Convolution, Copy, Node
from rkdiff.emit.settings import Step
from rkdiff.emit.tiling import plan
from rkdiff.layout.quantise import Scales
from rkdiff.trace import Buffer, Job, Origin, Trace
from rkdiff.util import limits
from rkdiff.util.files import naming
from rkdiff.workload.shape import Shape


def generate(
    shape: Shape, seed: int = 0, cores: int = 1, scales: Scales | None = None, with_data: bool = True
) -> Trace:
    """The stream as a compiler leaves it. Without data, weights and bias have only their sizes."""
    with naming(shape):
        nodes = lower(shape, seed, scales)
        made = schedule(nodes, cores)
        buffers, tensors = memory.describe(nodes, with_data)
    return Trace(
        Origin(kind="open", label=f"open:{shape}", shape=str(shape), seed=seed),
        (Job(tuple(made.tasks), cores),),
        (*buffers, *made.buffers, Buffer("regcmd", "commands", end_of(made.tasks))),
        (*tensors, *made.tensors),
        tuple(map(memory.op_of, nodes)),
    )


def schedule(nodes: Sequence[Node], cores: int) -> Schedule:
    steps: list[Step] = []
    for op, node in enumerate(nodes):
        steps += steps_of(node, op)
        limits.check(len(steps), limits.TASKS, "the number of tasks")
    alone = Schedule(chain(steps), steps)
    if cores == 1:
        return alone
    from rkdiff.emit import multicore

    return multicore.schedule(nodes, cores, alone)


def steps_of(node: Node, op: int) -> Iterator[Step]:
    """An op's steps on one core."""
    for work in node.work:
        if isinstance(work, Convolution):
            conv = work.as_run()
            yield from convolution_steps(conv, plan(conv), op)
        elif isinstance(work, Copy):
            yield from copy_steps(work, op)
        else:
            yield from clearing_steps(work, op)
