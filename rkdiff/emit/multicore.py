"""The schedules for two and three cores: which ops are shared out, where barriers go, and where the words lie."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rkdiff.emit.chain import Schedule, bodies, end_of, link
from rkdiff.emit.ops import barrier
from rkdiff.emit.ops.work import CompiledOp, Shares
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import Chip

_SHARED_TYPES = ("Conv", "Concat", "Relu", "LeakyRelu", "PRelu", "Clip", "Add")


def schedule(chip: Chip, ops: Sequence[CompiledOp], cores: int, alone: Schedule) -> Schedule:
    """The command buffer holds the one-core chain, then the two-core chains, then the three-core chains."""
    if not 1 < cores <= chip.cores:
        raise RkdiffError(f"the NPU has {chip.cores} cores, so there is no schedule for {cores}")
    made, end = alone, end_of(chip, alone.tasks)
    for count in range(2, cores + 1):
        made = _after(chip, end, ops, count, alone)
        end = max(end, end_of(chip, made.tasks))
    return made


def _after(chip: Chip, start: int, ops: Sequence[CompiledOp], cores: int, alone: Schedule) -> Schedule:
    """Ops that are not shared out run on the first core, from the words of the one-core chain."""
    shared = dict(_shared_ops(chip, ops, cores))
    placed = []
    for core in range(cores):
        made = [body for op, shares in shared.items() for body in bodies(chip, op, shares[core], shared=True)]
        tasks = link(chip, made, start, core, cores)
        start = end_of(chip, tasks) or start
        pairs = list(zip(tasks, (body.step for body in made), strict=True))
        if core == 0:
            pairs += (pair for pair in zip(alone.tasks, alone.steps, strict=True) if pair[0].op not in shared)
        placed += sorted(pairs, key=lambda pair: pair[0].op or 0)
    return Schedule([task for task, _ in placed], [step for _, step in placed], *barrier.memory(chip))


def _shared_ops(chip: Chip, ops: Sequence[CompiledOp], cores: int) -> Iterator[tuple[int, Shares]]:
    """Each ends with a barrier on every core, unless it and the next are both shared convolutions.

    A model without any convolution has no barriers.
    """
    convolves = any("CNA" in step.blocks for op in ops for step in op.steps)
    found = {number: shares for number, op in enumerate(ops) if (shares := _share_op(op, cores))}
    for number, shares in found.items():
        runs_on = number + 1 in found and all(op.type.startswith("Conv") for op in ops[number : number + 2])
        yield number, shares if runs_on or not convolves else [[*steps, barrier.step(chip)] for steps in shares]


def _share_op(op: CompiledOp, cores: int) -> Shares | None:
    """An op is shared only if every piece of its work can be."""
    if not op.type.startswith(_SHARED_TYPES) or not op.work:
        return None
    shares: Shares = [[] for _ in range(cores)]
    for work in op.work:
        parts = work.shares(cores)
        if parts is None:
            return None
        for steps, part in zip(shares, parts, strict=True):
            steps += part
    return shares
