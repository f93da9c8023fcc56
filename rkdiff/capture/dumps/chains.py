"""Recovers from the links where tasks lay, which of them run in one start, and on which cores."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from rkdiff.capture.dumps.dump import Dump
from rkdiff.capture.dumps.tasks import LENGTH, LINK, FoundTask, writes_to
from rkdiff.hardware.chip import MAX_CORES, Chip
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.words import CLOSING_WORDS, START_BITS, WORD_BYTES, target_of, words_of
from rkdiff.trace import Job, Task
from rkdiff.util.integers import round_up

_ADDRESSES = 1 << 32
_UNMARKED_CORES = {2: (2, 2), 3: (3, 3, 3), 5: (2, 2, 3, 3, 3)}
"""The cores of each chain's schedule, by the number of chains that follow the one-core chain."""
_Chain = tuple[int, list[Task]]
"""The number of cores of its schedule, and its tasks."""


class _Closing(NamedTuple):
    link_word: int
    """Its index from the task's end; 0 where there is none."""
    link: int
    length: int
    cores: int

    @property
    def continues(self) -> bool:
        return bool(self.link or self.length)


def jobs_of(found: list[FoundTask], dump: Dump, chip: Chip, schema: Schema) -> list[Job]:
    """The links become offsets in the command buffer; other addresses stay as the dump has them."""
    jobs: list[Job] = []
    for snapshot in _snapshots(found):
        closings = [_closing(task, schema) for task in snapshot]
        offsets, base = _task_offsets(snapshot, closings, dump, chip)
        tasks = [_task(*parts, base, dump) for parts in zip(snapshot, closings, offsets, strict=True)]
        ends = [index + 1 for index, closing in enumerate(closings[:-1]) if not closing.continues]
        chains = [
            (max(closing.cores for closing in closings[start:end]), tasks[start:end])
            for start, end in pairwise([0, *ends, len(tasks)])
        ]
        jobs += _schedules(_with_unmarked_cores(chains, schema))
    return jobs


def _snapshots(found: list[FoundTask]) -> list[list[FoundTask]]:
    """Split the tasks where positions start again, as the buffer was dumped again there. Drop repeated snapshots."""
    snapshots: list[list[FoundTask]] = []
    for task in found:
        if not snapshots or (task.position is not None and task.position <= (snapshots[-1][-1].position or 0)):
            snapshots.append([])
        snapshots[-1].append(task)
    return list({b"".join(task.words.tobytes() for task in snapshot): snapshot for snapshot in snapshots}.values())


def _closing(task: FoundTask, schema: Schema) -> _Closing:
    link, length = schema.register(LINK), schema.register(LENGTH)
    control, tail = target_of(schema, link), task.words[-CLOSING_WORDS:].tolist()
    written = {
        offset: (index - len(tail), value) for index, (offset, value, target) in enumerate(tail) if target == control
    }
    amounts = written.get(length.offset, (0, 0))[1]
    # The vendor's multi-core tasks keep their number of cores, less one, above the length.
    spare = max(length.fields, key=lambda field: field.low)
    others = spare.extract(amounts) if spare.low else 0
    cores = others + 1 if others < MAX_CORES else 1
    return _Closing(*written.get(link.offset, (0, 0)), amounts & ~spare.mask if spare.low else amounts, cores)


def _task_offsets(
    snapshot: list[FoundTask], closings: list[_Closing], dump: Dump, chip: Chip
) -> tuple[list[int], int | None]:
    """Find the layout that most links agree with. Return each task's offset from the first, and the first address."""
    sizes = [len(task.words) * WORD_BYTES for task in snapshot[:-1]]
    aligned = list(accumulate((round_up(size, chip.task_alignment) for size in sizes), initial=0))
    unpadded = list(accumulate(sizes, initial=0))
    layouts = [aligned, unpadded]
    if snapshot[0].position is not None:
        seen = [(task.position or 0) - snapshot[0].position for task in snapshot]
        # Tasks saved one after another have lost the padding between them.
        layouts = [seen, aligned] if seen == unpadded else [seen]
    best: tuple[int, list[int], int | None] = 0, layouts[0], None
    for offsets in layouts:
        bases = Counter(c.link - offset for c, offset in zip(closings, offsets[1:], strict=False) if c.link)
        for base, votes in bases.most_common(1):
            best = (votes, offsets, base) if votes > best[0] else best
    _, offsets, address = best
    if address is not None and dump.omits_zeros and snapshot[0].position is None:
        # The tasks' true lengths are lost, so only the links say where they lay.
        address = next(c.link - offset for c, offset in zip(closings, offsets[1:], strict=False) if c.link)
        offsets = [0]
        for closing, size in zip(closings, sizes, strict=False):
            offsets.append((closing.link - address) % _ADDRESSES if closing.link else offsets[-1] + size)
    return offsets, address


def _task(found: FoundTask, closing: _Closing, offset: int, base: int | None, dump: Dump) -> Task:
    words = found.words
    if closing.link and base is not None:
        words = words.copy()
        words["value"][closing.link_word] = (closing.link - base) % _ADDRESSES
    task = Task(words.tobytes(), offset=offset % _ADDRESSES)
    descriptor = None if base is None else dump.descriptors.get(base + offset)
    return replace(task, **descriptor._asdict()) if descriptor else task


def _with_unmarked_cores(chains: list[_Chain], schema: Schema) -> list[_Chain]:
    """Only convolutions state their number of cores. Recognise other multi-core chains by how they start and end."""
    counts = _UNMARKED_CORES.get(len(chains) - 1)
    if not counts or any(cores > 1 for cores, _ in chains):
        return chains
    firsts, lasts = ([words_of(tasks[end].commands) for _, tasks in chains] for end in (0, -1))
    pooling = START_BITS["PPU"] | START_BITS["PPU_RDMA"]
    ends_in_sync = all(
        last["value"][-1] == pooling != first["value"][-1] for first, last in zip(firsts[1:], lasts[1:], strict=True)
    )
    # Core 0 of each schedule begins at the same place in the output, and no other core does.
    starts = [first["value"][writes_to(first, schema, "DPU_DST_BASE_ADDR")].tolist() for first in firsts]
    restarts = [number for number, start in enumerate(starts) if start == starts[0]]
    if ends_in_sync or (len(set(counts)) > 1 and restarts == [0, *(1 + counts.index(n) for n in (2, MAX_CORES))]):
        return [chains[0], *((cores, tasks) for cores, (_, tasks) in zip(counts, chains[1:], strict=True))]
    return chains


def _schedules(chains: list[_Chain]) -> list[Job]:
    """A schedule for several cores is that many chains in a row."""
    jobs: list[Job] = []
    for cores, tasks in chains:
        core = jobs[-1].tasks[-1].core + 1 if jobs and jobs[-1].cores == cores else cores
        if core < cores:
            jobs[-1] = Job((*jobs[-1].tasks, *(replace(task, core=core) for task in tasks)), cores)
        else:
            jobs.append(Job(tuple(tasks), cores))
    return jobs
