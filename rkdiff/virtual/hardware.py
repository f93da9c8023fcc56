"""What happens to a job once a simulated driver has accepted it: lint, then the software NPU."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rkdiff.capture.submitted import Submitted, read_job
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor, ExecutionError, Memory, UnsupportedModeError
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.chip import Chip
from rkdiff.kernel import rocket
from rkdiff.kernel.submission import Submission
from rkdiff.linter import Finding
from rkdiff.virtual.job_cycles import cycles_near_limit
from rkdiff.virtual.job_lint import JobLinter, LoneJob, findings_of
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
    job: LoneJob
    error: ExecutionError | None = None
    """Set for the `after` hook when the job did not finish."""

    @property
    def findings(self) -> Sequence[Finding]:
        return findings_of(self.job)


Hook = Callable[[JobEvent], None]


@dataclass
class Hardware:
    """One NPU. Its registers keep their values from job to job and from program to program, until a reset."""

    chip: Chip
    cores: int
    problems: Problems
    before: Hook | None
    after: Hook | None
    timeouts: Collection[int]
    rocket_clock_hz: float
    submits: int = 0
    unfinished: int = 0
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self.linter = JobLinter(self.problems)
        self.reset()

    def reset(self) -> None:
        self._npu: SoftwareNpu | None = None
        self._mapped: dict[BufferObject, Memory] = {}

    def run(self, submission: Submission, space: IommuDomain, abort: str = "") -> JobEvent | None:
        """None when the words cannot even be fetched. A job that does not finish resets the NPU, as drivers do.

        With `abort`, the driver gives the job up for that reason.
        """
        number = self.submits
        self.submits += 1
        started = time.perf_counter()
        regions = tuple(space.allocations)
        try:
            submitted = read_job(submission, regions, self.chip)
            job = LoneJob.of(submitted, {region.name: region.size for region in regions}, self.chip)
            self.linter.add(job, number)
            limit = rocket.JOB_SECONDS * self.rocket_clock_hz
            cycles = cycles_near_limit(job, limit) if submission.driver == rocket.NAME else 0
        except RkdiffError as error:
            self._note_unsynced(regions, number)
            self._fail(str(error), number)
            return None
        used = [region for region in regions if region.name in (*submitted.users, submitted.commands)]
        self._note_unsynced(used, number)
        event = JobEvent(number, submission, submitted, regions, job)
        self.seconds += time.perf_counter() - started
        if self.before:
            self.before(event)
        self._execute(event, abort or self._timeout(number, cycles))
        for region in used:
            if region.cache:
                region.cache.note_device_writes()
                region.cache.results_are_used |= submitted.roles(region.name) != {"output"}
        if self.after:
            self.after(event)
        return event

    def _timeout(self, number: int, cycles: int) -> str:
        """Why the driver gives the job up, if it does."""
        if number in self.timeouts:
            return "the job times out, as was asked for"
        if (seconds := cycles / self.rocket_clock_hz) > rocket.JOB_SECONDS:
            return (
                f"it needs about {seconds * 1000:,.0f} ms ({cycles:,} cycles at {self.rocket_clock_hz / 1e6:g} MHz, "
                f"by estimate), and rocket ends a job after {rocket.JOB_SECONDS * 1000:g} ms; submit smaller jobs"
            )
        return ""

    def _note_unsynced(self, regions: Sequence[BufferObject], number: int) -> None:
        for region in regions:
            if region.cache and (offsets := region.cache.unsynced_offsets()):
                message = (
                    f"the CPU wrote to {region.description} from byte {offsets[0]:,} on and did not sync it to the "
                    "device, so the job sees the old bytes"
                )
                self.problems.add("warning", message, number)

    def _execute(self, event: JobEvent, abort: str) -> None:
        started = time.perf_counter()
        try:
            if abort:
                raise ExecutionError(abort)
            self._start_tasks(self._npu_with(event.regions), event.submission)
        except RkdiffError as error:
            event.error = failure = error if isinstance(error, ExecutionError) else ExecutionError(str(error))
            outcome = "not executed" if isinstance(error, UnsupportedModeError) else "job stopped"
            self._fail(f"{outcome}: {failure.reason}", event.number, failure.task, failure.field)
        self.seconds += time.perf_counter() - started

    def _fail(self, message: str, number: int, task: int | None = None, field: str = "") -> None:
        self.problems.add("error", message, number, task, field)
        self.unfinished += 1
        self.reset()

    def _npu_with(self, regions: Sequence[BufferObject]) -> SoftwareNpu:
        npu = self._npu = self._npu or SoftwareNpu(self.chip)
        for gone in self._mapped.keys() - regions:
            npu.free(self._mapped.pop(gone))
        for region in regions:
            if region not in self._mapped:
                self._mapped[region] = npu.map(region.address, region.data, region.name)
        return npu

    def _start_tasks(self, npu: SoftwareNpu, submission: Submission) -> None:
        """Start the hardware as the driver would; from each start it follows the links in the words."""
        step = 1 if submission.flags is None else self.chip.max_tasks_per_start
        cores: list[list[Descriptor]] = [[] for _ in range(self.cores)]
        for number, task in enumerate(submission.tasks):
            cores[task.core].append(Descriptor(task.address, task.word_count, 0, op=task.op, number=number))
        for first in range(0, max(map(len, cores)), step):
            npu.submit([tasks[first : first + step] for tasks in cores])
