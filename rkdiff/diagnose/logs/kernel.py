"""Messages of the NPUs' kernel drivers, as dmesg shows them."""

from __future__ import annotations

from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import HEX, NUMBER, LogContext, MessageRule, says
from rkdiff.diagnose.logs.submits import NOTHING_FINISHED

VERSIONS = {"kernel": r"Linux version (\S{1,80})", "galcore": r"Galcore version (\d[\w.]{1,40})"}
_INTERRUPTED = "-512"
"""ERESTARTSYS."""
_NPU_IOMMUS = "fdab9000|fdaca000|fdada000|fde4b000|27702000|2770a000"
"""Of the RK3588, RK3566/RK3568 and RK3576. Video and display blocks have IOMMUs with the same messages."""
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
    raised, wanted = int(groups["raised"], 16), int(groups["wanted"], 16)
    facts = {"core": int(groups["core"]), "raised": raised, "wanted": wanted}
    if raised & wanted:
        outcome = "its raw status has such a bit, so the interrupt may not have reached the driver"
    else:
        outcome = f"it raised only {raised:#x}, so the last block did not finish" if raised else "it raised none"
    message = f"The driver waited for an interrupt in {wanted:#x} from core {groups['core']}; {outcome}."
    return LogCause("missing-interrupt", "error", message, facts=facts)


RULES = (
    MessageRule(
        rf"failed to wait job, task counter: (?P<finished>{NUMBER}), flags: {HEX}, ret = (?P<status>-?{NUMBER})",
        _failed_wait,
    ),
    MessageRule(
        rf"core (?P<core>\d) irq status: {HEX}, raw status: (?P<raised>{HEX}), require mask: (?P<wanted>{HEX})",
        _core_status,
    ),
    says(
        r"RKNPU: job commit failed", "job-not-started", "error", "A job timed out before it was given to the NPU.",
        "An earlier job, perhaps of another process, still held the core. Look at the messages before this one.",
    ),
    says(r"RKNPU: soft reset", "npu-reset", "note", "The driver reset the NPU. If later jobs fail too, reboot."),
    says(
        rf"(?:{_NPU_IOMMUS})\.iommu: Page fault at (?P<address>{HEX}) of type (?P<access>read|write)",
        "iommu-fault", "error", "The NPU tried to {access} address {address}, where no buffer is mapped.",
        "A buffer is too small for its tensor or was freed early, or a task holds a wrong address or stride.", _LINT,
    ),
    says(
        r"rknpu iommu (?:is disabled|device-tree entry not found).{0,3} using non-iommu mode", "no-iommu", "warning",
        "The NPU runs without its IOMMU, so every buffer must be contiguous and large models fail to load.",
        "Enable the NPU's IOMMU in the device tree, or reserve more CMA memory.",
    ),
    says(
        r"RKNPU \S{1,32} .{0,20}can't request region for resource", "shared-region", "note",
        "The driver could not claim its registers for itself. It carries on, and working boards print this too.",
    ),
    says(
        r"NPU job timed out", "job-timeout", "error", "A job on the mainline driver did not finish in time.",
        "rocket does not tell the program, which reads back an output that was not written.", _LINT,
    ),
    says(
        r"\[galcore\].{0,40} hang|etnaviv.{0,60}recover hung GPU", "job-timeout", "error",
        "The Vivante core hung and its driver gave the job up.",
        "`rkdiff layers MODEL.tflite --delegate LIB` runs each op alone and finds the one that hangs.",
    ),
)  # fmt: skip
