"""The Rockchip family: 64-bit words that write the registers of blocks with two register groups each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.family import Command, Regions
from rkdiff.decode.state import NO_BUFFER, State
from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.schema import Register, Schema, unknown_register
from rkdiff.hardware.words import MARKER_TARGET, START_BITS, START_TARGET, WORD_BYTES, WRITE_FLAG, hex_words, words_of
from rkdiff.trace import Task, Trace
from rkdiff.util import limits

CONTROL_BLOCK = "PC"
"""Fetches the words. It has one register group, and nothing in it outlasts a task."""
_OFFSETS = 1 << 16


def raw_commands(task: Task) -> list[str]:
    return hex_words(task.commands)


@lru_cache(maxsize=4096)
def register_of(schema: Schema, target: int, offset: int) -> Register | None:
    """The register that a word writes; None for an empty word or the marker."""
    if target in (0, MARKER_TARGET):
        return None
    targets = schema.enums.get("target", {})
    block = next((name for name, value in targets.items() if value | WRITE_FLAG == target), None)
    known = (
        schema.at(offset, CONTROL_BLOCK if target == START_TARGET else block)
        if block or target == START_TARGET
        else None
    )
    if known is None and not targets:
        known = schema.at(offset)
    return known or unknown_register(
        block or (CONTROL_BLOCK if target == START_TARGET else f"TARGET{target:04X}"), offset
    )


def commands(trace: Trace, schema: Schema) -> Iterator[list[Command]]:
    for task in trace.tasks:
        buffers = {position // WORD_BYTES: name for position, name in task.relocations}
        listed = []
        words = words_of(task.commands).tolist()
        for index, (raw, (offset, value, target)) in enumerate(zip(hex_words(task.commands), words, strict=True)):
            register = register_of(schema, target, offset)
            remark = "" if register else "marker" if target else "no operation"
            listed.append(Command(raw, register, value, buffers.get(index), remark))
        yield listed


def register_state(trace: Trace, schema: Schema) -> State:
    tasks = trace.tasks
    counts = np.array([len(task.commands) // WORD_BYTES for task in tasks], np.int64)
    words = words_of(b"".join(task.commands[: count * WORD_BYTES] for task, count in zip(tasks, counts, strict=True)))
    registers, columns = _columns(schema, words["target"], words["offset"])
    limits.check(
        len(tasks) * len(registers), limits.STATE_CELLS, "the number of tasks times the registers that they write"
    )

    # Words that write no register go to one more column, which is then dropped. Of repeated writes the last stands.
    width = len(registers) + 1
    rows, is_start = np.repeat(np.arange(len(tasks)), counts), words["target"] == START_TARGET
    # A link may overstate a task's length. The words after its start word come too late to affect it.
    last_start = np.full(len(tasks), len(words))
    last_start[rows[is_start]] = np.flatnonzero(is_start)
    cells = rows * width + np.where(np.arange(len(words)) > last_start[rows], len(registers), columns)
    last_word = np.full(len(tasks) * width, -1, np.int32)
    last_word[cells] = np.arange(len(words), dtype=np.int32)
    last_word = last_word.reshape(len(tasks), width)[:, :-1]
    written = last_word >= 0

    starts = np.full(len(tasks), -1, np.int64)
    starts[rows[is_start]] = words["value"][is_start]
    source, active = _inherit(last_word, registers, _enable_masks(tasks, starts, registers, written), trace)

    names, word_buffers = _word_buffers(trace, counts)
    values = np.append(words["value"], np.uint32(0)).astype(np.uint64)
    return State(schema, registers, values[source], written, source >= 0, word_buffers[source], names, active)


def regions(trace: Trace, state: State) -> Regions:
    from rkdiff.decode.rockchip_regions import output_regions

    return output_regions(trace, state)


def register_groups(chip: Chip, runs: NDArray[np.bool_], cores: NDArray[np.int64]) -> Iterator[NDArray[np.intp]]:
    """The tasks that share one register group of a block, for each group of each core.

    `runs` says which tasks start the block. Each start turns the block to its next group.
    """
    for core in set(cores.tolist()):
        on_core = np.flatnonzero(cores == core)
        group = (np.cumsum(runs[on_core]) - runs[on_core]) % chip.register_groups
        yield from (on_core[group == number] for number in range(chip.register_groups))


def _columns(
    schema: Schema, targets: NDArray[np.uint16], offsets: NDArray[np.uint16]
) -> tuple[tuple[Register, ...], NDArray[np.int64]]:
    """The registers that the words write, by offset, and each word's index among them."""
    keys = targets.astype(np.int64) * _OFFSETS + offsets
    # Not np.unique, whose first call imports numpy.ma and so takes longer than all the rest.
    ordered = np.sort(keys)
    present = ordered[np.diff(ordered, prepend=-1) != 0]
    found = [register_of(schema, *divmod(key, _OFFSETS)) for key in present.tolist()]
    distinct = {register.name: register for register in found if register}
    registers = tuple(sorted(distinct.values(), key=lambda register: (register.offset, register.name)))
    column = {register.name: index for index, register in enumerate(registers)}
    lookup = np.array([column[register.name] if register else len(registers) for register in found], np.int64)
    return registers, lookup[np.searchsorted(present, keys)]


def _enable_masks(
    tasks: tuple[Task, ...], starts: NDArray[np.int64], registers: tuple[Register, ...], written: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """The start word's value. A task without one is taken to start what its descriptor says, or what it writes."""
    bits = np.array([START_BITS.get(register.block, 0) for register in registers], np.int64)
    for index in np.flatnonzero(starts < 0).tolist():
        starts[index] = tasks[index].enable_mask or np.bitwise_or.reduce(bits[written[index]], initial=0)
    return starts


def _inherit(
    last_word: NDArray[np.int32], registers: tuple[Register, ...], masks: NDArray[np.int64], trace: Trace
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """For each task and register, the word whose value is in effect, and whether the register's block runs."""
    source, active = last_word.copy(), last_word >= 0
    chip, cores = chip_named(trace.origin.chip), np.array([task.core for task in trace.tasks], np.int64)
    # The RK3568 has a block without a name, which runs with the convolution. Noise has thousands of such blocks.
    bits = np.array([START_BITS.get(register.block, START_BITS["CNA"]) for register in registers], np.int64)
    for bit in set(bits.tolist()) - {START_BITS[CONTROL_BLOCK]}:
        columns = np.flatnonzero(bits == bit)
        runs = (masks & bit) != 0
        active[:, columns] = runs[:, None]
        for rows in register_groups(chip, runs, cores):
            # Words are numbered in order, so the latest write is the largest number.
            source[np.ix_(rows, columns)] = np.maximum.accumulate(last_word[np.ix_(rows, columns)], axis=0)
    return source, active


def _word_buffers(trace: Trace, counts: NDArray[np.int64]) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """The buffer that each word points into, with one more entry for `no word`."""
    numbers = {buffer.name: number for number, buffer in enumerate(trace.buffers)}
    listed = [task.relocations for task in trace.tasks]
    positions = np.fromiter((position for each in listed for position, _ in each), np.int64)
    indices = np.fromiter((numbers.setdefault(name, len(numbers)) for each in listed for _, name in each), np.int32)
    buffers = np.full(int(counts.sum()) + 1, NO_BUFFER, np.int32)
    buffers[np.repeat(np.cumsum(counts) - counts, list(map(len, listed))) + positions // WORD_BYTES] = indices
    return tuple(numbers), buffers
