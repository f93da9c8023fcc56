"""The runtime's "failed to submit": how far the job got and, with the model, where it stopped."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import HEX, NUMBER, LogContext, MessageRule
from rkdiff.hardware.chip import RK3588, chip_named
from rkdiff.linter import Finding, lint
from rkdiff.trace import Trace
from rkdiff.util.phrases import numbered

NOTHING_FINISHED = (
    "Suspect the driver or the core before the op: the first task of a job is named whenever the NPU does not start.",
    "Run a model that is known to work, try each core alone (core_mask), and check the driver with `rkdiff doctor`.",
    "If other models run, suspect a stream that was made for another chip: the first task then never finishes.",
)
_OUTPUT_BUFFERS = (
    "The job was writing an output: check that the program's buffers have the type and size that rknn_query gives, "
    "as when a float model is handled as int8."
)


def _failed_submit(groups: dict[str, str], context: LogContext) -> LogCause:
    op, name = int(groups["op"]), groups["name"]
    first, count, finished = (int(groups[key]) for key in ("first", "count", "finished"))
    message = f"{finished} of {count} tasks finished in the job that starts at task {first} (op {op}, {name})."
    facts = {"op": op, "op_name": name, "first_task": first, "tasks": count, "finished": finished}
    cause = LogCause(
        "failed-submit", "error", message, facts=facts, sources=("rknpu_job.c:255", "airockchip/rknn-toolkit2#508")
    )
    if finished >= count:
        advice = "No task is left, so the closing interrupt went missing: suspect the driver, or a timeout too short."
        return replace(cause, advice=(advice,))
    if finished == 0:
        cause = replace(cause, message=f"{message} No task finished.", advice=NOTHING_FINISHED)
    else:
        outputs = (_OUTPUT_BUFFERS,) if name.startswith("OutputOperator") else ()
        cause = replace(cause, message=f"{message} Task {first + finished} stalled.", advice=outputs)
    if context.model is None:
        hint = "With `--model MODEL`, rkdiff names the op of that task and lints it."
        return replace(cause, task=first + finished, advice=(*cause.advice, hint) if finished else cause.advice)
    return _with_model(cause, first + finished, context.model, context)


def _failed_submit_without_details(_groups: dict[str, str], _context: LogContext) -> LogCause:
    advice = "The rest of the line says how far it got. Give all of it, and the driver's messages in dmesg."
    message = "A job did not finish on the NPU."
    return LogCause("failed-submit", "error", message, (advice,), sources=("airockchip/rknn-toolkit2#95",))


def _with_model(cause: LogCause, stalled: int, model: Trace, context: LogContext) -> LogCause:
    op, name = cause.facts["op"], cause.facts["op_name"]
    advice = []
    if model.ops and (op >= len(model.ops) or model.ops[op].name.strip() != name.strip()):
        advice.append(f"Op {op} of this model is not {name}: the log seems to be from another model or build.")
    located = _locate(model, stalled)
    if located is None:
        advice.append(f"This model has no task {stalled}.")
        return replace(cause, advice=(*advice, *cause.advice))
    cores, number = located
    schedule = model if cores is None else model.schedule(cores)
    owner = schedule.tasks[number].op
    stalled_op = model.ops[owner] if owner is not None else None
    where = f"Task {stalled}" if number == stalled else f"Task {stalled}, number {number} of the {cores}-core schedule,"
    if stalled_op:
        advice.append(f"{where} belongs to op {owner}, {stalled_op.name or stalled_op.type}.")
    findings = []
    if chip_named(model.origin.chip).modelled:
        if cores not in context.memo:
            context.memo[cores] = _lint(schedule)
        # A bad link is reported on the task that holds it, and stalls the next one.
        findings = [finding for finding in context.memo[cores] if {number - 1, number} & set(finding.tasks)]
        advice += [f"Lint {each.severity}, {numbered('task', each.tasks)}: {each.message}" for each in findings]
        advice += [] if findings else ["Lint finds nothing wrong with that task or the one before it."]
    facts = {
        "stalled_op": stalled_op and stalled_op.name,
        "cores": cores,
        "lint": [each.as_json() for each in findings],
    }
    return replace(cause, task=number, advice=(*advice, *cause.advice), facts={**cause.facts, **facts})


def _locate(model: Trace, stalled: int) -> tuple[int | None, int] | None:
    """The schedule and number of an entry in the runtime's task table, which holds one schedule after another."""
    if model.loaded:
        return (None, stalled) if stalled < len(model.tasks) else None
    # Other chips keep further copies of the one-core schedule in between.
    for job in model.jobs if chip_named(model.origin.chip) is RK3588 else model.jobs[:1]:
        if stalled < len(job.tasks):
            return job.cores, stalled
        stalled -= len(job.tasks)
    return None


def _lint(schedule: Trace) -> list[Finding]:
    from rkdiff.execute.loader import loaded_trace

    return lint(loaded_trace(schedule))


RULES = (
    MessageRule(
        # People retype this message from a screen, so its commas, spaces and case are not relied on.
        rf"(?i)failed to submit\W{{1,3}}op id: ?(?P<op>{NUMBER})\W{{1,3}}op name: ?(?P<name>.{{0,500}}?), ?"
        rf"(?:flags: ?{HEX}\W{{1,3}})?task start: ?(?P<first>{NUMBER})\W{{1,3}}task number: ?(?P<count>{NUMBER})"
        rf".{{1,40}}?run task counter: ?(?P<finished>{NUMBER})",
        _failed_submit,
    ),
    MessageRule(r"E RKNN.{0,24}failed to submit", _failed_submit_without_details),
)
