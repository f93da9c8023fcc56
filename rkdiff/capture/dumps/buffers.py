"""Recovers buffers from the addresses in a dump, and turns the addresses into offsets."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.capture.dumps.tasks import writes_to
from rkdiff.decode.family import register_state
from rkdiff.decode.rockchip import CONTROL_BLOCK
from rkdiff.decode.view import TraceView, footprints
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, Words, words_of
from rkdiff.trace import Buffer, Relocation, Trace

_SAME_TENSOR = {"DPU_RDMA_RDMA_EW_BASE_ADDR": "DPU_RDMA_RDMA_SRC_BASE_ADDR"}
"""In an addition to a convolution, both registers point into the added tensor."""


class _Use(NamedTuple):
    word: int
    task: int
    kind: str
    """The register, or the one that it shares a tensor with."""
    address: int
    role: str


def with_buffers(trace: Trace, allocations: Mapping[int, int]) -> Trace:
    """A buffer starts at the lowest address that one register holds during one layer."""
    tasks = trace.tasks
    words = words_of(b"".join(task.commands for task in tasks)).copy()
    firsts = np.cumsum([0] + [len(task.commands) // WORD_BYTES for task in tasks]).tolist()
    uses = sorted(_uses(trace, words, firsts))
    at_zero = {use.role for use in uses if use.address == 0}
    # Two buffers cannot both lie at address 0, so then the dump holds offsets already.
    holds_offsets = len(at_zero) > 1
    bases = [0] * len(uses) if holds_offsets else _bases(uses, trace)
    keys = [(base, use.kind if holds_offsets else "") for use, base in zip(uses, bases, strict=True)]

    roles: dict[tuple[int, str], list[str]] = defaultdict(list)
    for key, use in zip(keys, uses, strict=True):
        roles[key].append(use.role)
    buffers, counts = {}, Counter[str]()
    for key, used_as in roles.items():
        role = "intermediate" if used_as[0] == "output" and "input" in used_as else used_as[0]
        counts[role] += 1
        name = role if counts[role] == 1 else f"{role}{counts[role]}"
        buffers[key] = Buffer(name, role, _room(key[0], allocations), address=None if holds_offsets else key[0])

    relocations: list[list[Relocation]] = [[] for _ in tasks]
    for key, use in zip(keys, uses, strict=True):
        relocations[use.task].append(Relocation((use.word - firsts[use.task]) * WORD_BYTES, buffers[key].name))
    words["value"][[use.word for use in uses]] -= np.array(bases, np.uint32)
    moved = (
        replace(task, commands=words[firsts[n] : firsts[n + 1]].tobytes(), relocations=tuple(relocations[n]))
        for n, task in enumerate(tasks)
    )
    jobs = tuple(replace(job, tasks=tuple(next(moved) for _ in job.tasks)) for job in trace.jobs)
    return replace(trace, jobs=jobs, buffers=tuple(buffers.values()))


def _uses(trace: Trace, words: Words, firsts: list[int]) -> Iterator[_Use]:
    """Every address in the words. A register that holds 0 counts only if the task reads or writes through it."""
    schema, state = schema_of(trace.origin.chip), register_state(trace)
    used, shared = {}, np.zeros(len(state), bool)
    if chip_named(trace.origin.chip).modelled:
        view = TraceView(trace, state)
        used = {footprint.field.partition(".")[0]: footprint.used for footprint in footprints(view)}
        shared = view.convolves
    for register in state.registers:
        if register.block != CONTROL_BLOCK and register.address_mask:
            rows = np.flatnonzero(writes_to(words, schema, register.name))
            owners, addresses = np.searchsorted(firsts, rows, "right") - 1, words["value"][rows]
            goes = used.get(register.name, np.full(len(state), register.block in ("CNA", "DPU")))
            real = (addresses != 0) | goes[owners]
            for row, task, address in zip(
                *(column[real].tolist() for column in (rows, owners, addresses)), strict=True
            ):
                kind = _SAME_TENSOR.get(register.name, register.name) if shared[task] else register.name
                yield _Use(row, task, kind, address, schema.roles.get(kind, "unknown"))


def _bases(uses: list[_Use], trace: Trace) -> list[int]:
    """The start of each use's buffer. Only addresses decide it, so a wrong size or stride moves no buffer."""
    fewest = min(job.cores for job in trace.jobs)
    leads = [job.cores == fewest for job in trace.jobs for _ in job.tasks]
    layers = _layers([use for use in uses if leads[use.task]])
    lowest: dict[tuple[int | None, str], int] = {}
    for use in uses:
        key = layers.get(use.task), use.kind
        lowest[key] = min(lowest.get(key, use.address), use.address)
    known: dict[str, list[int]] = defaultdict(list)
    for (layer, kind), base in sorted(lowest.items(), key=lambda item: item[1]):
        if layer is not None:
            known[kind].append(base)

    written: dict[int, int] = {}

    def base_of(use: _Use) -> int:
        # The schedules for more cores work on the same buffers, but a core may begin in the middle of one.
        below = 0 if leads[use.task] else bisect_right(known[use.kind], use.address)
        base = known[use.kind][below - 1] if below else lowest[layers.get(use.task), use.kind]
        if use.role == "output":
            written[use.address] = base
        return written.get(use.address, base) if use.role == "input" else base

    return [base_of(use) for use in uses]


def _layers(uses: list[_Use]) -> dict[int, int]:
    """For each task, its layer. The next one begins when a task reads what a task of this one wrote."""
    by_task: dict[int, list[_Use]] = defaultdict(list)
    for use in uses:
        by_task[use.task].append(use)
    layers, layer, written = {}, 0, set[int]()
    for task, own in by_task.items():
        if any(use.role == "input" and use.address in written for use in own):
            layer, written = layer + 1, set()
        written.update(use.address for use in own if use.role == "output")
        layers[task] = layer
    return layers


def _room(address: int, allocations: Mapping[int, int]) -> int:
    """The bytes from an address to the end of the logged allocation that holds it, or 0."""
    return max(
        (start + size - address for start, size in allocations.items() if 0 <= address - start < size), default=0
    )
