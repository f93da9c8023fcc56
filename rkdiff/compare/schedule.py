"""Differences in how two streams divide their work between ops, tiles, cores and submits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rkdiff.compare.align import OUTPUT_CONVERSION, Alignment
from rkdiff.compare.results import Remark
from rkdiff.compare.side import Side
from rkdiff.trace import Tensor
from rkdiff.util.phrases import counted, numbered


def schedule_remarks(alignment: Alignment) -> Iterator[Remark]:
    a, b, groups = alignment.a, alignment.b, alignment.groups
    for group in groups:
        if not group.tasks_a or not group.tasks_b:
            letter, count = "A" if group.tasks_a else "B", len(group.tasks_a or group.tasks_b)
            purpose = f": {counted(count, 'task')} to reorder the output" if OUTPUT_CONVERSION in group.name else ""
            yield Remark("ops", f"Only {letter} has tasks for {group.name or 'the NPU'}{purpose}.")
    retiled = [group for group in groups if not group.same_tiling and group.tasks_a and group.tasks_b]
    if retiled:
        where = f" of {counted(len(retiled), 'op')}" if len(groups) > 1 else ""
        sizes = [sum(len(group.tasks_a) for group in retiled), sum(len(group.tasks_b) for group in retiled)]
        yield Remark("tiling", f"The tilings{where} differ: {counted(sizes[0], 'task')} against {sizes[1]}.")
    for letter in (letter for letter, side in (("A", a), ("B", b)) if side.is_assembled):
        yield Remark(
            "tiling", f"{letter} computes its tiles in scratch memory; their partners are inferred from their order."
        )
    yield from _order(alignment)
    yield from _cores(alignment)
    yield from _jobs(alignment)
    yield from _ends(a, b)


def _order(alignment: Alignment) -> Iterator[Remark]:
    """Only tasks of one core have an order."""
    a, b = alignment.sides
    pairs = sorted(
        (*pair, number) for number, group in enumerate(alignment.groups) if group.same_tiling for pair in group.pairs
    )
    latest: dict[tuple[int, int], tuple[int, int]] = {}
    swapped = []
    for first, second, group in pairs:
        cores = a.tasks[first].core, b.tasks[second].core
        before, earlier_group = latest.get(cores, (-1, group))
        if second < before:
            swapped.append((earlier_group, group))
        latest[cores] = second, group
    if ops := next((each for each in swapped if each[0] != each[1]), None):
        earlier, later = (alignment.groups[number].name for number in ops)
        yield Remark(
            "task_order", f"Two ops run in another order: {later} runs before {earlier} in B, and after it in A."
        )
    elif swapped:
        yield Remark("task_order", "The same tiles run in another order.")


def _cores(alignment: Alignment) -> Iterator[Remark]:
    a, b = alignment.sides
    counts = [len({task.core for task in side.tasks}) for side in (a, b)]
    pairs = (pair for group in alignment.groups if group.same_tiling for pair in group.pairs)
    moved = [(first, second) for first, second in pairs if a.tasks[first].core != b.tasks[second].core]
    if moved:
        cores = a.tasks[moved[0][0]].core, b.tasks[moved[0][1]].core
        tasks = numbered("task", [first for first, _ in moved])
        yield Remark(
            "cores",
            f"A's {tasks} run{'s' if len(moved) == 1 else ''} on another core in B: "
            f"core {cores[1]} instead of {cores[0]}.",
        )
    if counts[0] != counts[1]:
        yield Remark("cores", f"A runs on {counted(counts[0], 'core')} and B on {counts[1]}.")


def _jobs(alignment: Alignment) -> Iterator[Remark]:
    ours, theirs = (side.trace.jobs for side in alignment.sides)
    if len(ours) != len(theirs):
        yield Remark("jobs", f"A takes {counted(len(ours), 'submit')} and B {len(theirs)}.")
    elif alignment.same_tiling and [len(job.tasks) for job in ours] != [len(job.tasks) for job in theirs]:
        yield Remark("jobs", "The tasks are divided differently between the submits.")
    elif other := [
        number
        for number, flags in enumerate(zip(ours, theirs, strict=True))
        if len({job.flags for job in flags} - {None}) > 1
    ]:
        flags = ours[other[0]].flags, theirs[other[0]].flags
        yield Remark("jobs", f"The flags of {numbered('submit', other)} differ: {flags[0]:#x} against {flags[1]:#x}.")


def _ends(a: Side, b: Side) -> Iterator[Remark]:
    """What the host does: how it packs the inputs, how it reads the outputs, and the ops that it runs itself."""
    for role in ("input", "output"):
        for ours, theirs in zip(a.trace.tensors_of(role), b.trace.tensors_of(role), strict=False):
            first, second = _storage(ours), _storage(theirs)
            if keys := [key for key in first if not _agree(first[key], second[key])]:
                values = "; ".join(f"{key.replace('_', ' ')} {first[key]} against {second[key]}" for key in keys)
                yield Remark("tensors", f"The {role} {ours.name!r} is stored differently: {values}.")
    on_host = [
        [
            replace(op, name="", inputs=(), outputs=())
            for op in side.trace.ops
            if op.device == "cpu" and not op.type.endswith("putOperator")
        ]
        for side in (a, b)
    ]
    if a.trace.ops and b.trace.ops and on_host[0] != on_host[1]:
        yield Remark("ops", "The ops that run on the host differ.")


def _storage(tensor: Tensor) -> dict[str, object]:
    pixels = int(np.prod(tensor.shape[2:]))
    return {
        "type": tensor.dtype,
        "layout": tensor.layout,
        "row_pitch": max(tensor.row_pitch, *tensor.shape[-1:], 0) if tensor.layout == "packed" else None,
        "plane_stride": max(tensor.plane_stride, pixels) if tensor.layout == "planar" else None,
        "scale": tensor.scales[0] if tensor.scales and "int" in tensor.dtype else None,
        "zero_point": tensor.zero_points[0] if tensor.zero_points and "int" in tensor.dtype else None,
    }


def _agree(first: object, second: object) -> bool:
    """A file holds a scale in float32."""
    if isinstance(first, float) and isinstance(second, float):
        return bool(np.float32(first) == np.float32(second))
    return first is None or second is None or first == second
