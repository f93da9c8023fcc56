"""The simulated rocket driver. Like the real one, SUBMIT says nothing of a job that is dropped or hangs."""

from __future__ import annotations

import errno
import time

from rkdiff.kernel import rocket
from rkdiff.kernel.submission import InvalidSubmitError, rocket_jobs, rocket_submission
from rkdiff.virtual.channel import Caller, Refusal
from rkdiff.virtual.memory import BufferObject
from rkdiff.virtual.open_file import KernelState, OpenFile


class RocketFile(OpenFile):
    name = rocket.NAME

    def __init__(self, kernel: KernelState, render_node: bool = False) -> None:
        super().__init__(kernel, render_node)
        self.version = rocket.BATCHES_SINCE if kernel.rocket_batches else (0, 0, 0)
        self.answer(rocket.CREATE_BO, "CREATE_BO", rocket.CreateBo, self._create)
        self.answer(rocket.SUBMIT, "SUBMIT", rocket.RocketSubmit, self._submit)
        self.answer(rocket.PREP_BO, "PREP_BO", rocket.PrepBo, self._prepare)
        self.answer(rocket.FINI_BO, "FINI_BO", rocket.FiniBo, lambda argument, _: self._finish(argument))

    def _create(self, argument: rocket.CreateBo, caller: Caller) -> None:
        allocation = self.kernel.heap.allocate(self.space, argument.size, cacheable=True)
        argument.handle = self.hold(allocation)
        argument.dma_address, argument.offset = allocation.address, allocation.map_offset

    def _prepare(self, argument: rocket.PrepBo, caller: Caller) -> None:
        allocation, now, deadline = self._named_by(argument), time.monotonic(), argument.timeout_ns / 1e9
        if allocation.busy_until > now:
            time.sleep(max(min(allocation.busy_until, deadline) - now, 0))
            if deadline < allocation.busy_until:
                raise Refusal(errno.ETIMEDOUT if deadline > now else errno.EBUSY)
        if allocation.cache:
            allocation.cache.sync_to_cpu()

    def _finish(self, argument: rocket.FiniBo) -> None:
        if cache := self._named_by(argument).cache:
            cache.sync_to_device()

    def _named_by(self, argument: rocket.PrepBo | rocket.FiniBo) -> BufferObject:
        if argument.reserved:
            raise Refusal(errno.EINVAL, "the reserved field is not zero")
        return self.held(argument.handle)

    def _submit(self, argument: rocket.RocketSubmit, caller: Caller) -> None:
        try:
            jobs = rocket_jobs(argument, caller.read)
        except InvalidSubmitError as error:
            raise Refusal(errno.EINVAL, str(error)) from error
        for job in jobs:
            try:
                self._run(job, caller)
            except (InvalidSubmitError, Refusal) as error:
                self.kernel.refused_jobs += 1
                self.kernel.problems.add("error", f"SUBMIT: {error}, so the job is dropped; the call still succeeds")

    def _run(self, job: rocket.FlaggedRocketJob, caller: Caller) -> None:
        if not self.kernel.rocket_batches:
            job.flags = 0
        submission = rocket_submission(job, caller.read)
        listed = [self.held(handle) for handle in (*submission.in_handles, *submission.out_handles)]
        if len(set(listed)) < len(listed):
            raise InvalidSubmitError("a buffer is listed twice among the inputs and outputs")
        outputs = listed[len(submission.in_handles) :]
        event = self.kernel.hardware.run(submission, self.space)
        if event is None or (event.error and not self.kernel.keep_going):
            for output in outputs:
                output.busy_until = time.monotonic() + rocket.JOB_SECONDS
            return
        written = {name for name in event.submitted.users if "output" in event.submitted.roles(name)}
        for name in sorted(written - {output.name for output in outputs}):
            message = f"the job writes {name}, which is not in out_bo_handles, so PREP_BO would not wait for it"
            self.kernel.problems.add("warning", message, event.number)
