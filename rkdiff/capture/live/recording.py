"""Jobs as they are submitted, with what the host and the device changed in memory around each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from rkdiff.capture.live.allocations import Allocation
from rkdiff.capture.live.coherence import Span, written_spans
from rkdiff.capture.live.contents import Piece, Snapshot
from rkdiff.capture.live.process import UnreadableError
from rkdiff.capture.live.roles import addresses_in
from rkdiff.capture.submitted import Submitted, read_job
from rkdiff.hardware.chip import Chip
from rkdiff.kernel.ioctl import PAGE_BYTES, whole_pages
from rkdiff.kernel.submission import Submission
from rkdiff.trace import Patch
from rkdiff.util import limits

_MOST_BYTES = limits.FILE_BYTES // 2


class Waiting(Enum):
    """How the program learns that a job is done."""

    BLOCKS = "the submit returns"
    UNSEEN = "by a fence or a pause"
    PREPARES = "it asks the driver before it touches an output"


@dataclass
class Recorded:
    """One job. Relocations and patches name allocations."""

    submitted: Submitted
    waiting: Waiting
    writes: list[Patch] = field(default_factory=list)
    results: list[Patch] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)


@dataclass
class _Awaited:
    """Results that may not have been seen yet."""

    job: Recorded
    offsets: set[int]
    spans: Sequence[Span] = ()
    """What the job writes, where rkdiff syncs that itself."""


class Recording:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.jobs: list[Recorded] = []
        self.used: dict[str, Allocation] = {}
        self.initial: dict[str, bytes] = {}
        self.notes: Counter[str] = Counter()
        self.revision = 0
        """Rises with every change."""
        self._bytes = self._tasks = self._marked = 0
        self._snapshots: dict[Allocation, Snapshot] = {}
        self._awaited: dict[Allocation, _Awaited] = {}
        self._pointed_at: dict[str, list[Allocation]] = {}

    @property
    def is_full(self) -> bool:
        """Much more would make a trace that cannot be opened."""
        return self._bytes > _MOST_BYTES or self._tasks > limits.TASKS // 2

    @property
    def awaits_sync(self) -> bool:
        """Some results will not be there to see when their submit returns."""
        return any(each.cached or wait.job.waiting is not Waiting.BLOCKS for each, wait in self._awaited.items())

    def submit(self, submission: Submission, space: Sequence[Allocation], waiting: Waiting) -> Recorded:
        """Call before the device starts."""
        submitted = read_job(submission, space, self.chip)
        named = {each.name: each for each in space if each.name in submitted.users or each.name == submitted.commands}
        job = Recorded(submitted, waiting)
        direct = [named[name] for name in submitted.users]
        # A task need not write an address that an earlier job left in the register.
        self._pointed_at |= {
            register: [each for each in direct if register in submitted.users[each.name]]
            for register in set().union(*submitted.users.values())
        }
        inherited = [each for group in self._pointed_at.values() for each in group if each in self._snapshots]
        for allocation in dict.fromkeys(direct + [each for each in inherited if each not in self._awaited]):
            self._before(job, allocation)
        self.used |= named
        for task in submitted.job.tasks:
            for _, name, register, offset in addresses_in(task, submitted.schema):
                if register.role == "output":
                    self._await(job, named[name], offset)
            self._bytes += len(task.commands)
        self._prepare_syncs(job, named)
        self._tasks += len(submitted.job.tasks)
        self.jobs.append(job)
        self.revision += 1
        return job

    def _prepare_syncs(self, job: Recorded, named: dict[str, Allocation]) -> None:
        """A sync before the job leaves nothing of the CPU's that the one after it could write over the results."""
        outputs = [each for each, awaited in self._awaited.items() if awaited.job is job and each.can_sync]
        if not (outputs and self.chip.modelled):
            return
        spans = written_spans(job.submitted, {name: each.size for name, each in named.items()}, self.chip)
        for allocation in outputs:
            self._awaited[allocation].spans = spans.get(allocation.name, ())
            allocation.sync(self._awaited[allocation].spans)

    def finished(self, job: Recorded) -> None:
        """A blocking submit has returned. A cached buffer that rkdiff cannot sync is read again at its next sync."""
        for allocation in [each for each, awaited in self._awaited.items() if awaited.job is job]:
            self._sync_and_collect(allocation)
            if not allocation.cached or (allocation.can_sync and self._awaited[allocation].spans):
                del self._awaited[allocation]

    def awaits(self, allocation: Allocation, offset: int = 0, size: int | None = None) -> bool:
        return bool(self._awaited_in(allocation, offset, size))

    def synced(self, allocation: Allocation, offset: int = 0, size: int | None = None, *, to_cpu: bool) -> None:
        """From here on, changes in this range are the host's."""
        if not (offsets := self._awaited_in(allocation, offset, size)):
            return
        if to_cpu:
            self._collect(allocation, offset, size)
        self._awaited[allocation].offsets -= offsets
        if not self._awaited[allocation].offsets:
            del self._awaited[allocation]

    def mark(self, symbol: str) -> None:
        """The program has reached a function by which its jobs are done."""
        for allocation in self._awaited:
            self._sync_and_collect(allocation)
        for job in self.jobs[self._marked :]:
            job.details["captured_at"] = symbol
        self._marked = len(self.jobs)
        self.revision += 1

    def release(self, allocation: Allocation) -> None:
        """Call before the buffer goes."""
        awaited = self._awaited.get(allocation)
        if awaited and awaited.job.waiting is not Waiting.BLOCKS:
            self._sync_and_collect(allocation)
        if awaited and allocation.cached and not allocation.can_sync:
            self.notes["Results in cacheable memory that the program never synced may be stale."] += 1
        self._awaited.pop(allocation, None)
        self._snapshots.pop(allocation, None)
        allocation.contents = allocation.virtual = None

    def _before(self, job: Recorded, allocation: Allocation) -> None:
        if allocation not in self._snapshots:
            if (pieces := self._pieces(allocation, 0, allocation.size)) is not None:
                self._snapshots[allocation] = Snapshot(pieces)
                self.initial[allocation.name] = self._snapshots[allocation].trimmed()
                self._bytes += len(self.initial[allocation.name])
            return
        earlier = self._awaited[allocation].job if allocation in self._awaited else None
        if earlier and earlier.waiting is not Waiting.BLOCKS:
            allocation.sync(self._awaited[allocation].spans)
        changes = self._changes(allocation, 0, allocation.size)
        if earlier and earlier.waiting is not Waiting.BLOCKS:
            earlier.results += changes
        if not earlier or earlier.waiting is not Waiting.PREPARES:
            job.writes += changes
        if earlier and earlier.waiting is Waiting.UNSEEN:
            del self._awaited[allocation]

    def _await(self, job: Recorded, allocation: Allocation, offset: int) -> None:
        if allocation not in self._awaited or self._awaited[allocation].job is not job:
            self._awaited[allocation] = _Awaited(job, set())
        self._awaited[allocation].offsets.add(offset)

    def _awaited_in(self, allocation: Allocation, offset: int, size: int | None) -> set[int]:
        offsets = self._awaited[allocation].offsets if allocation in self._awaited else set()
        return {each for each in offsets if offset <= each and (size is None or each < offset + size)}

    def _sync_and_collect(self, allocation: Allocation) -> None:
        allocation.sync(self._awaited[allocation].spans)
        self._collect(allocation)

    def _collect(self, allocation: Allocation, offset: int = 0, size: int | None = None) -> None:
        start = offset - offset % PAGE_BYTES
        end = allocation.size if size is None else min(whole_pages(offset + size), allocation.size)
        if changes := self._changes(allocation, start, end - start):
            self._awaited[allocation].job.results += changes
            self.revision += 1

    def _changes(self, allocation: Allocation, offset: int, size: int) -> list[Patch]:
        pieces = self._pieces(allocation, offset, size) if allocation in self._snapshots else None
        if pieces is None:
            return []
        patches = [Patch(allocation.name, *run) for run in self._snapshots[allocation].update(pieces)]
        self._bytes += sum(len(patch.data) for patch in patches)
        return patches

    def _pieces(self, allocation: Allocation, offset: int, size: int) -> list[Piece] | None:
        try:
            return allocation.pieces(offset, size)
        except UnreadableError as error:
            self.notes[f"Data is missing: {error}."] += 1
            return None
