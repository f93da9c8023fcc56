"""What happens to a job once a simulated driver has accepted it: lint, then the software NPU."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rkdiff.capture.submitted import Submitted, read_job
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor, ExecutionError, Memory, UnsupportedModeError
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.chip import Chip
from rkdiff.kernel import rocket
from rkdiff.kernel.submission import Submission
from rkdiff.linter import Finding, lint
from rkdiff.trace import Buffer, Origin, Task, Trace
from rkdiff.trace import Job as TraceJob
from rkdiff.virtual.memory import BufferObject, IommuDomain
from rkdiff.virtual.problems import Problems


@dataclass
class JobEvent:
    """One job, as the hooks see it."""

    number: int
    submission: Submission
    submitted: Submitted
    regions: Sequence[BufferObject]
    """All that the job could reach. Their memory is live: copy what has to last."""
    findings: Sequence[Finding]
    error: ExecutionError | None = None
    """Set for the `after` hook when the job did not finish."""


Hook = Callable[[JobEvent], None]


class Hardware:
    """One NPU. Its registers keep their values from job to job and from program to program, until a reset."""

    def __init__(
        self, chip: Chip, problems: Problems, before: Hook | None, after: Hook | None, timeouts: Collection[int]
    ) -> None:
        self.chip = chip
        self.submits = self.unfinished = 0
        self.seconds = 0.0
        self._problems = problems
        self._before, self._after = before, after
        self._timeouts = timeouts
        self._npu: SoftwareNpu | None = None
        self._mapped: dict[BufferObject, Memory] = {}

    def reset(self) -> None:
        self._npu = None
        self._mapped = {}

    def run(self, submission: Submission, space: IommuDomain) -> JobEvent | None:
        """None when the words cannot even be fetched. A job that does not finish resets the NPU, as drivers do."""
        number = self.submits
        self.submits += 1
        started = time.perf_counter()
        regions = tuple(space.allocations)
        try:
            submitted = read_job(submission, regions)
            buffers = tuple((item.name, item.size) for item in regions if item.name in submitted.users)
            job = submitted.job
            findings = _lint(self.chip, submission.driver, job.tasks, job.cores, job.flags, buffers)
        except RkdiffError as error:
            self._problems.add("error", str(error), number)
            self.unfinished += 1
            self.reset()
            return None
        for finding in findings:
            self._problems.add(finding.severity, finding.message, number, finding.task, finding.field, finding.rule)
        event = JobEvent(number, submission, submitted, regions, findings)
        self.seconds += time.perf_counter() - started
        if self._before:
            self._before(event)
        self._execute(event)
        if self._after:
            self._after(event)
        return event

    def _execute(self, event: JobEvent) -> None:
        started = time.perf_counter()
        try:
            if event.number in self._timeouts:
                raise ExecutionError("the job times out, as was asked for")
            _start_tasks(self._npu_with(event.regions), event.submission, self.chip)
        except RkdiffError as error:
            event.error = failure = error if isinstance(error, ExecutionError) else ExecutionError(str(error))
            outcome = "not executed" if isinstance(error, UnsupportedModeError) else "job stopped"
            self._problems.add("error", f"{outcome}: {failure.reason}", event.number, failure.task, failure.field)
            self.unfinished += 1
            self.reset()
        self.seconds += time.perf_counter() - started

    def _npu_with(self, regions: Sequence[BufferObject]) -> SoftwareNpu:
        npu = self._npu = self._npu or SoftwareNpu()
        for gone in self._mapped.keys() - regions:
            npu.free(self._mapped.pop(gone))
        for region in regions:
            if region not in self._mapped:
                self._mapped[region] = npu.map(region.address, region.data, region.name)
        return npu


def _start_tasks(npu: SoftwareNpu, submission: Submission, chip: Chip) -> None:
    """Start the hardware as the driver would; from each start it follows the links in the words."""
    step = 1 if submission.driver == rocket.NAME else chip.max_tasks_per_start
    cores: list[list[Descriptor]] = [[] for _ in range(chip.cores)]
    for number, task in enumerate(submission.tasks):
        cores[task.core].append(Descriptor(task.address, task.word_count, 0, op=task.op, number=number))
    for first in range(0, max(map(len, cores)), step):
        npu.submit([tasks[first : first + step] for tasks in cores])


@lru_cache(maxsize=64)
def _lint(
    chip: Chip,
    driver: str,
    tasks: tuple[Task, ...],
    cores: int,
    flags: int | None,
    buffers: tuple[tuple[str, int], ...],
) -> tuple[Finding, ...]:
    """Cached, because programs submit the same words again and again with new data."""
    trace = Trace(
        Origin(chip.name, kind="program", driver=driver),
        (TraceJob(tasks, cores, flags),),
        tuple(Buffer(name, "unknown", size) for name, size in buffers),
        loaded=True,
    )
    return tuple(lint(trace))
