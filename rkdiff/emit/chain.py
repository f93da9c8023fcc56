"""Turns steps into words: the order of registers, deltas, and the links between tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby, islice
from typing import NamedTuple

import numpy as np

from rkdiff.emit.hardware import REGISTER_GROUPS, TASKS_PER_START
from rkdiff.emit.settings import Settings, Step, field_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import (
    CLOSING_WORDS,
    MARKER_TARGET,
    START_BITS,
    START_TARGET,
    TASK_ALIGNMENT,
    WORD,
    WORD_BYTES,
    Words,
    link_amount,
    target_of,
)
from rkdiff.trace import Buffer, Relocation, Task, Tensor
from rkdiff.util.integers import round_up

CNA_PRELUDE = ("CNA_CBUF_CON0", "CNA_DCOMP_REGNUM", "CNA_DCOMP_CTRL", "CNA_CONV_CON1")
"""Written ahead of the group pointers, and again in their places."""
_BODIES = {
    "CNA": ("CNA_CONV_CON1", "CNA_PAD_CON1"),
    "CORE": ("CORE_MISC_CFG", "CORE_RESERVED_3030"),
    "DPU": ("DPU_FEATURE_MODE_CFG", "DPU_LUT_LO_SLOPE_SHIFT"),
    "DPU_RDMA": ("DPU_RDMA_RDMA_DATA_CUBE_WIDTH", "DPU_RDMA_RDMA_EW_SURF_NOTCH"),
    "PPU": ("PPU_DATA_CUBE_IN_WIDTH", "PPU_MISC_CTRL"),
    "PPU_RDMA": ("PPU_RDMA_RDMA_CUBE_IN_WIDTH", "PPU_RDMA_RDMA_DATA_FORMAT"),
}
"""A full task writes each block's registers from the first to the second, by offset."""
_NEVER_WRITTEN = {"CNA_CLK_GATE"}
_POINTERS = {
    "DPU": "DPU_S_POINTER", "DPU_RDMA": "DPU_RDMA_RDMA_S_POINTER",
    "PPU": "PPU_S_POINTER", "PPU_RDMA": "PPU_RDMA_RDMA_S_POINTER",
}  # fmt: skip
_KEPT_IN_DELTAS = {"CNA_FC_DATA_SIZE0", "CNA_FC_DATA_SIZE1", "DPU_WDMA_SIZE_0", "DPU_WDMA_SIZE_1"}
"""Like the prelude, pointers and addresses, these are in every delta whether they changed or not."""
_INTERRUPT_SOURCES = 17


class Body(NamedTuple):
    """A task that has words but no place yet."""

    words: Words
    """With room for the closing words."""
    relocations: tuple[Relocation, ...]
    op: int
    enable_mask: int
    interrupt_mask: int


class Schedule(NamedTuple):
    tasks: Sequence[Task]
    steps: Sequence[Step | None]
    """For each task, where its values came from."""
    buffers: Sequence[Buffer] = ()
    """With `tensors`, memory that only this schedule needs."""
    tensors: Sequence[Tensor] = ()


def chain(steps: Sequence[Step], start: int = 0, core: int = 0) -> list[Task]:
    """One core's tasks, from byte `start` of the command buffer."""
    return link(list(bodies(steps)), start, core)


def bodies(steps: Sequence[Step], deltas: bool = True, prelude: bool = True) -> Iterator[Body]:
    """From an op's third task on, only what differs from the task two back, which used the same register group."""
    templates: dict[tuple[Settings, Settings | None], tuple[Words, dict[str, int]]] = {}
    for run in _runs(steps):
        for number, step in enumerate(run):
            before = run[number - REGISTER_GROUPS] if deltas and number >= REGISTER_GROUPS else None
            key = step.settings, before.settings if before else None
            if key not in templates:
                templates[key] = _template(step, before, prelude)
            template, places = templates[key]
            words = template.copy()
            values, relocations = words["value"], []
            for address in step.addresses:
                values[places[address.register]] = address.offset
                relocations.append(Relocation(places[address.register] * WORD_BYTES, address.buffer))
            yield Body(
                words, tuple(sorted(relocations)), step.op, _enable_mask(step.blocks), _interrupt_mask(step.blocks)
            )


def link(tasks: Sequence[Body], start: int = 0, core: int = 0, cores: int = 1) -> list[Task]:
    """Place tasks one after another and close each with a link to the next. The last has none."""
    schema = schema_of()
    address, amount = schema.register("PC_BASE_ADDRESS"), schema.register("PC_REGISTER_AMOUNTS")
    target, begin = target_of(schema, address), schema.register("PC_OPERATION_ENABLE").offset
    source = field_named(address.name, "PC_SOURCE_ADDR")
    offsets = list(accumulate((round_up(task.words.nbytes, TASK_ALIGNMENT) for task in tasks), initial=start))
    linked = []
    for number, task in enumerate(tasks):
        where, length = (0, 0, 0), 0
        if number + 1 < len(tasks):
            where = address.offset, source.pack(offsets[number + 1] >> source.shift), target
            others = cores - 1 if task.enable_mask & START_BITS["CNA"] else 0
            length = amount.pack(PC_DATA_AMOUNT=link_amount(len(tasks[number + 1].words)), RESERVED_0=others)
        task.words[-CLOSING_WORDS:] = [
            where, (amount.offset, length, target), (0, 0, MARKER_TARGET), (begin, task.enable_mask, START_TARGET),
        ]  # fmt: skip
        linked.append(
            Task(
                task.words.tobytes(), task.relocations, offsets[number], task.op, core,
                task.enable_mask, task.interrupt_mask, interrupt_clear=2**_INTERRUPT_SOURCES - 1, flags=0,
            )
        )  # fmt: skip
    return linked


def end_of(tasks: Sequence[Task]) -> int:
    """Where the next task may start."""
    return max(round_up(task.offset + len(task.commands), TASK_ALIGNMENT) for task in tasks)


def _runs(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Steps that may build on each other: those of one op that one start can run."""
    for _, of_op in groupby(steps, lambda step: step.op):
        while run := list(islice(of_op, TASKS_PER_START)):
            yield run


@cache
def registers_of(blocks: tuple[str, ...]) -> tuple[str, ...]:
    """What a full task writes after the prelude."""
    schema = schema_of()
    names = [_POINTERS[block] for block in blocks if block in _POINTERS]
    for block in blocks:
        first, last = (schema.register(name).offset for name in _BODIES[block])
        inside = [register for register in schema.registers if first <= register.offset <= last]
        names += [register.name for register in sorted(inside, key=lambda register: register.offset)]
    return tuple(name for name in names if name not in _NEVER_WRITTEN)


@cache
def _enable_mask(blocks: tuple[str, ...]) -> int:
    bits = {START_BITS[block] for block in blocks}
    return sum(bits | {START_BITS["PC"]} if "CNA" in blocks else bits)


@cache
def _interrupt_mask(blocks: tuple[str, ...]) -> int:
    """A task is done when its last block is, in either register group."""
    last = "PPU" if "PPU" in blocks else "DPU"
    return schema_of().register("PC_INTERRUPT_MASK").pack(**{f"{last}_0": 1, f"{last}_1": 1})


@cache
def _always_written() -> set[str]:
    addresses = {register.name for register in schema_of().registers if register.address_mask}
    return {*_KEPT_IN_DELTAS, *_POINTERS.values(), *addresses}


@cache
def _places() -> dict[str, tuple[int, int]]:
    schema = schema_of()
    registers = (register for register in schema.registers if register.block in _BODIES)
    return {register.name: (register.offset, target_of(schema, register)) for register in registers}


def _template(step: Step, before: Step | None, prelude: bool) -> tuple[Words, dict[str, int]]:
    """A task's words without addresses, and the index of each register's word."""
    values = step.settings.values
    head = CNA_PRELUDE if prelude and "CNA" in step.blocks else ()
    body = registers_of(step.blocks)
    if before:
        held, old = set(registers_of(before.blocks)), before.settings.values
        if step.packed:
            held -= set(registers_of(("CNA",)))
        same = {name for name in held if values.get(name, 0) == old.get(name, 0)}
        body = tuple(name for name in body if name not in same or name in _always_written())
    names, places = head + body, _places()
    rows = [(places[name][0], values.get(name, 0), places[name][1]) for name in names]
    return np.array(rows + [(0, 0, 0)] * CLOSING_WORDS, WORD), {name: index for index, name in enumerate(names)}
