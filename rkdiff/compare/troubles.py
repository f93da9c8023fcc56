"""What went wrong on one side of a diff, with the cause first."""

from __future__ import annotations

import re

from rkdiff.compare.results import Blame, Cause
from rkdiff.compare.trial import OUT_OF_RANGE, Outcome
from rkdiff.decode.listing import value_text
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Trace
from rkdiff.util.phrases import numbered

_MOST_CAUSES = 3
_LOG_PREFIX = re.compile(r"^E (RKNN: )?(\[[\d:.]+\] )?")


def troubles_of(letter: str, trace: Trace, outcome: Outcome, blame: Blame | None) -> str:
    """Empty unless the result is wrong or the program ended badly."""
    sentences = []
    if outcome.status == OUT_OF_RANGE:
        sentences.append(f"{letter}'s result cannot be right: {outcome.summary}.")
    elif outcome.is_bad:
        held = "differs from A's" if outcome.is_relative else "is wrong"
        verb = "job fails" if outcome.error and not outcome.numbers else f"result {held}"
        sentences.append(f"{letter}'s {verb} on the {outcome.device}: {_explanation(trace, outcome, blame)}.")
    if trace.failure:
        lead = "" if sentences else _lead_on_failure(outcome)
        sentences.append(f"{letter}'s program ended with {trace.failure.cause}{lead}.")
    return " ".join(sentences)


def _lead_on_failure(outcome: Outcome) -> str:
    """Where to look when a program fails although no wrong value was found."""
    if finding := next((finding for finding in outcome.findings if finding.is_error), None):
        return f", and lint finds an error in {finding.field or finding.rule}: {finding.message.rstrip('.')}"
    if outcome.odd_layout:
        return f", and {outcome.odd_layout}"
    if outcome.caveat:
        return f", and its result was not checked: {outcome.caveat}"
    if outcome.matches:
        return ", although its tasks compute every value, so look at what the host does with them"
    return ""


def _explanation(trace: Trace, outcome: Outcome, blame: Blame | None) -> str:
    symptom = outcome.numbers.pattern if outcome.numbers and not outcome.numbers.correct else outcome.summary
    causes = [cause for cause in blame.causes if cause.kind != "lint"] if blame else []
    if outcome.diagnosis and not (blame and blame.complete and any(cause.kind == "field" for cause in causes)):
        return outcome.diagnosis
    if not causes:
        return outcome.summary.rstrip(".") + ("" if outcome.error else _suspicion(trace, outcome))
    assert blame
    named = " and ".join(_cause_text(trace, cause) for cause in causes[:_MOST_CAUSES])
    named += f" and {len(causes) - _MOST_CAUSES} more" if len(causes) > _MOST_CAUSES else ""
    if outcome.error and symptom == outcome.summary:
        symptom = outcome.error.reason
    effect = symptom if " is " in symptom or " are " in symptom or outcome.error else f"it is {symptom}"
    return f"{named}, so {effect}" if blame.complete else f"{effect}, partly because {named}"


def _suspicion(trace: Trace, outcome: Outcome) -> str:
    """What lint or the vendor's compiler has against the stream, where no run has confirmed a cause."""
    if finding := next((finding for finding in outcome.findings if finding.is_error), None):
        return f", and lint finds an error in {finding.field or finding.rule}"
    if complaint := next((line for line in trace.log if line.startswith("E ")), None):
        return f", and its compiler logged: {_LOG_PREFIX.sub('', complaint).strip().rstrip('.')}"
    return ""


def _cause_text(trace: Trace, cause: Cause) -> str:
    if cause.kind == "buffer":
        return f"its {cause.field} buffer has other contents or another layout"
    field = schema_of(trace.origin.chip).fields.get(cause.field)
    bad, good = (
        "not written" if value is None else value_text(field, value, None) if field else str(value)
        for value in (cause.bad, cause.good)
    )
    where = f" in {numbered('task', cause.tasks)}" if cause.tasks and len(trace.tasks) > 1 else ""
    return f"{cause.field} is {bad} instead of {good}{where}"
