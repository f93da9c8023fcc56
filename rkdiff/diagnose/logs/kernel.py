"""Messages of the NPUs' kernel drivers, as dmesg shows them, where the answer needs code."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import HEX, NUMBER, LogContext, MessageRule
from rkdiff.diagnose.logs.submits import NOTHING_FINISHED

VERSIONS = {"kernel": r"Linux version (\S{1,80})", "galcore": r"Galcore version (\d[\w.]{1,40})"}
_INTERRUPTED = "-512"
"""ERESTARTSYS."""
_LINT = "`rkdiff lint` on the model or on a capture finds the streams that hang or leave their buffers."


def _failed_wait(groups: dict[str, str], _: LogContext) -> LogCause:
    finished = int(groups["finished"])
    facts = {"finished": finished}
    if groups["status"] == _INTERRUPTED:
        message = f"A signal reached the program while it waited for the NPU, after {finished} tasks."
        advice = "This follows from the program being stopped or crashing. It is no fault of the NPU."
        return LogCause("job-interrupted", "note", message, (advice,), facts=facts)
    if finished == 0:
        return LogCause("job-timeout", "error", "A job timed out with no task finished.", NOTHING_FINISHED, facts=facts)
    return LogCause("job-timeout", "error", f"A job timed out after {finished} of its tasks.", (_LINT,), facts=facts)


def _core_status(groups: dict[str, str], _: LogContext) -> LogCause:
    raised, wanted, core = int(groups["raised"], 16), int(groups["wanted"], 16), groups["core"]
    facts = {"core": int(core) if core else None, "raised": raised, "wanted": wanted}
    if raised & wanted:
        outcome = "its raw status has such a bit, so the interrupt may not have reached the driver"
    else:
        outcome = f"it raised only {raised:#x}, so the last block did not finish" if raised else "it raised none"
    message = (
        f"The driver waited for an interrupt in {wanted:#x} from {f'core {core}' if core else 'the NPU'}; {outcome}."
    )
    return LogCause("missing-interrupt", "error", message, facts=facts, sources=("rknpu_job.c:591",))


RULES = (
    MessageRule(
        rf"failed to wait job, task counter: (?P<finished>{NUMBER}), flags: {HEX}, ret = (?P<status>-?{NUMBER})",
        lambda groups, context: replace(_failed_wait(groups, context), sources=("rknpu_job.c:255",)),
    ),
    # Older drivers print this on the line of the timeout, without the core.
    MessageRule(
        rf"(?:core (?P<core>\d)|job timeout,(?: flags: {HEX},)?) irq status: {HEX}, "
        rf"raw(?: status)?: (?P<raised>{HEX}), (?:require )?mask: (?P<wanted>{HEX})",
        _core_status,
    ),
)
