"""Small random changes to a stream, for the `mutations` benchmark. Each gives None where it does not apply."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from random import Random

import numpy as np

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.execute import chains
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.words import CLOSING_WORDS, MARKER_TARGET, words_of
from rkdiff.trace import Task, Trace

Mutation = Callable[[Trace, Random], Trace | None]


def flip_field(trace: Trace, random: Random) -> Trace | None:
    """One bit of one field in one task. Most registers are zero and unused, so those that are not count fourfold."""
    state = register_state(trace)
    task = random.randrange(len(state))
    registers = [register for register in state.registers if state.in_effect(register.name)[task] and register.fields]
    weights = [4 if state.values[task, state.columns[register.name]] else 1 for register in registers]
    field = random.choice(random.choices(registers, weights)[0].fields)
    value = int(state.field(field)[task])
    # A high bit of a size only makes the task fail, which is the easy case.
    bit = random.randrange(min(field.width, max(value.bit_length() + 1, 6)))
    return with_edits(trace, [Edit(task, field, value ^ 1 << bit)], state)


def change_tasks(trace: Trace, random: Random) -> Trace | None:
    tasks, first = list(trace.tasks), random.randrange(len(trace.tasks))
    change = random.choice(("drop", "repeat", "swap", "replace"))
    others = [number for number, task in enumerate(tasks) if task.core == tasks[first].core and number != first]
    if change == "repeat":
        tasks.insert(first, tasks[first])
    elif not others:
        return None
    elif change == "drop":
        del tasks[first]
    else:
        second = random.choice(others)
        tasks[first], tasks[second] = tasks[second], tasks[first if change == "swap" else second]
    return _chained(trace, tasks)


def change_ops(trace: Trace, random: Random) -> Trace | None:
    ops = [list(tasks) for _, tasks in groupby(trace.tasks, lambda task: (task.core, task.op))]
    first = random.randrange(len(ops))
    if first + 1 == len(ops) or ops[first][0].core != ops[first + 1][0].core:
        return None
    ops[first : first + 2] = [ops[first + 1], ops[first]] if random.random() < 0.7 else [ops[first + 1]]
    return _chained(trace, [task for tasks in ops for task in tasks])


def move_to_another_core(trace: Trace, random: Random) -> Trace | None:
    tasks, number = list(trace.tasks), random.randrange(len(trace.tasks))
    cores = chip_named(trace.origin.chip).cores
    tasks[number] = replace(tasks[number], core=(tasks[number].core + random.randrange(1, cores)) % cores)
    return _chained(trace, sorted(tasks, key=lambda task: task.core))


def change_closing_word(trace: Trace, random: Random) -> Trace | None:
    """The link, the length, the marker or the start word of one task is cleared, or has a bit flipped."""
    tasks, number = list(trace.tasks), random.randrange(len(trace.tasks))
    words = words_of(tasks[number].commands).copy()
    index = -random.randint(1, CLOSING_WORDS)
    if words["target"][index] and random.random() < 0.4:
        words[index] = 0
    else:
        words["value"][index] ^= 1 << random.randrange(8 if words["target"][index] != MARKER_TARGET else 32)
    tasks[number] = replace(tasks[number], commands=words.tobytes())
    return replace(trace, jobs=(replace(trace.jobs[0], tasks=tuple(tasks)),))


def _in_buffer(*roles: str) -> Mutation:
    def mutation(trace: Trace, random: Random) -> Trace | None:
        used = {name for task in trace.tasks for _, name in task.relocations}
        buffers = [buffer for buffer in trace.buffers if buffer.role in roles and buffer.data and buffer.name in used]
        if not buffers:
            return None
        chosen = random.choice(buffers)
        changed = replace(chosen, data=mispacked(chosen.data or b"", random))
        return replace(trace, buffers=tuple(changed if buffer is chosen else buffer for buffer in trace.buffers))

    return mutation


mispack_input = _in_buffer("input")


def mispacked(content: bytes, random: Random) -> bytes:
    """What a faulty packer leaves: nothing, too little, a shifted copy, another order of blocks, or one wrong value."""
    data = np.frombuffer(content, np.uint8).copy()
    change, block = (
        random.choice(("zero", "short", "shifted", "transposed", "swapped", "value")),
        random.choice((2, 4, 16)),
    )
    blocks = data[: len(data) // block * block].reshape(-1, block)
    if change in ("zero", "short"):
        data[0 if change == "zero" else random.randrange(len(data)) :] = 0
    elif change == "shifted":
        data = np.roll(data, block)
    elif change == "transposed":
        whole = len(blocks) // 8 * 8
        blocks[:whole] = blocks[:whole].reshape(-1, 8, block).swapaxes(0, 1).reshape(-1, block)
    elif change == "swapped" and len(blocks) > 1:
        pair = random.sample(range(len(blocks)), 2)
        blocks[pair] = blocks[pair[::-1]]
    else:
        data[random.randrange(len(data)) | 1 if len(data) % 2 == 0 else 0] ^= 0x80
    return data.tobytes()


def change_input_layout(trace: Trace, random: Random) -> Trace | None:
    """The host pads the input's rows or planes otherwise than the words expect, or quantises it otherwise."""
    old = trace.tensors_of("input")[0]
    if old.scales and "int" in old.dtype and random.random() < 0.4:
        new = replace(old, zero_points=(old.zero_points[0] + random.choice((-9, 9)),))
    elif old.layout == "packed":
        new = replace(old, row_pitch=max(old.row_pitch, old.shape[-1]) + random.choice((1, 8)))
    else:
        new = replace(old, plane_stride=old.plane_stride + random.choice((1, 4)))
    return replace(trace, tensors=tuple(new if tensor is old else tensor for tensor in trace.tensors))


def _chained(trace: Trace, tasks: list[Task]) -> Trace:
    """With sound links, so that nothing but the change itself gives the mutant away."""
    job = replace(trace.jobs[0], tasks=tuple(replace(task, enable_mask=None) for task in tasks))
    linked = chains.submittable(job, chip_named(trace.origin.chip)).tasks
    tasks = [replace(new, enable_mask=old.enable_mask) for new, old in zip(linked, tasks, strict=True)]
    return replace(trace, jobs=(replace(job, tasks=tuple(tasks)),))


MUTATIONS: dict[str, tuple[Mutation, int]] = {
    "field": (flip_field, 8),
    "task": (change_tasks, 2),
    "op": (change_ops, 2),
    "core": (move_to_another_core, 1),
    "closing word": (change_closing_word, 2),
    "weights": (_in_buffer("weights"), 2),
    "bias": (_in_buffer("bias", "constant"), 2),
    "input packing": (change_input_layout, 2),
}
"""Each with how often it is drawn."""
