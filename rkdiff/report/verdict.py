"""The headline of a diff: whether the result is right, whether it is safe, and last how the streams differ."""

from __future__ import annotations

from typing import NamedTuple

from rkdiff.compare.diff import IDENTICAL, Diff
from rkdiff.compare.results import BREAKS, RISKY, Difference
from rkdiff.compare.trial import NOT_RUN, RIGHT, UNCHECKED, WRONG, Outcome
from rkdiff.cost import extra_cost
from rkdiff.execute.device import BOARD
from rkdiff.util.phrases import counted


class Headline(NamedTuple):
    title: str
    text: str
    tone: str


class FoldedFields(NamedTuple):
    """The differences by how much room they get. Each is in exactly one list."""

    causes: list[Difference]
    rows: list[Difference]
    tiled: list[Difference]
    """They only follow from another tiling."""
    unwritten: dict[str, list[Difference]]
    """By the letter of the side that never writes them. Those that the other side sets to zero come last."""


def folded(differences: list[Difference]) -> FoldedFields:
    result = FoldedFields([], [], [], {})
    for found in differences:
        if found.rank == BREAKS:
            result.causes.append(found)
        elif found.kind != "value" and not found.lint:
            result.unwritten.setdefault("B" if found.kind == "only_a" else "A", []).append(found)
        elif found.from_tiling and not found.lint:
            result.tiled.append(found)
        else:
            result.rows.append(found)
    for members in result.unwritten.values():
        members.sort(key=lambda found: not (found.a or found.b))
    return result


def verdict(diff: Diff) -> Headline:
    status, second = diff.status, diff.outcomes[1]
    if status == WRONG:
        # The vendor's stream may be the wrong one.
        right = [
            f"{letter} gives the right result."
            for letter, outcome in zip("AB", diff.outcomes, strict=True)
            if outcome.status == RIGHT and not outcome.is_relative
        ]
        only_a = diff.outcomes[0].is_bad and not second.is_bad and not diff.traces[1].failure
        title = "A is wrong" if only_a else "Wrong" if any(outcome.is_bad for outcome in diff.outcomes) else "Failed"
        return Headline(title, _joined(diff.trouble, *(right if only_a else ()), _structure(diff)), "bad")
    errors = _lint_errors(diff)
    if status == IDENTICAL:
        return Headline("Identical", _joined(_structure(diff), errors), "bad" if errors else "good")
    if status == RIGHT:
        text = _joined(
            f"B's tasks give the right result on the {second.device}; how the host assembles it was not checked."
            if second.tasks_only
            else f"B gives the right result on the {second.device}, as A does.",
            errors or _safety(diff),
            _extra_cost(diff),
            _structure(diff),
        )
        return Headline("Right, but not safe" if errors else "Right", text, "bad" if errors else "good")
    if status == UNCHECKED:
        caveats = (
            _caveat(letter, outcome) for letter, outcome in zip("AB", diff.outcomes, strict=True) if outcome.caveat
        )
        return Headline("Unchecked", _joined(*caveats, errors, _structure(diff)), "bad" if errors else "warn")
    return Headline("Different", _joined(_agreement(diff), errors, _structure(diff)), "bad" if errors else "warn")


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _caveat(letter: str, outcome: Outcome) -> str:
    if outcome.matches:
        return f"{letter}'s words give the right result on the {outcome.device}, but {outcome.caveat}."
    return f"{letter}'s result was not checked: {outcome.caveat}."


def _agreement(diff: Diff) -> str:
    second, statuses = diff.outcomes[1], [outcome.status for outcome in diff.outcomes]
    if second.is_relative:
        return f"Both give the same result on the {second.device}, and there is no reference for it."
    if statuses.count(RIGHT) == 1:
        letter, other = ("B", second) if statuses[0] == RIGHT else ("A", diff.outcomes[0])
        reason = f": {other.remark.rstrip('.')}" if other.status == NOT_RUN and other.remark else ""
        return f"{letter}'s result was not checked{reason}."
    return "" if RIGHT in statuses else "No result was checked."


def _lint_errors(diff: Diff) -> str:
    sentences = []
    for letter, outcome in zip("BA", reversed(diff.outcomes), strict=True):
        if errors := [finding for finding in outcome.findings if finding.is_error]:
            names = ", ".join(list(dict.fromkeys(finding.field or finding.rule for finding in errors))[:3])
            sentences.append(
                f"Lint finds {counted(len(errors), 'error')} in {letter} ({names}), "
                "so it may hang or go wrong on a board."
            )
    return _joined(*sentences)


def _safety(diff: Diff) -> str:
    """For a right B without lint errors."""
    second = diff.outcomes[1]
    rules = [finding.rule for finding in second.findings if finding.severity == "warning"]
    warnings = f"and {counted(len(rules), 'warning')} ({', '.join(dict.fromkeys(rules))})" if rules else "or warning"
    lint = f"Lint finds no error {warnings}"
    risky = sum(found.rank == RISKY for found in folded(diff.differences).rows)
    if second.device == BOARD or not risky:
        return f"{lint}."
    return f"{lint}; only a board can clear {counted(risky, 'field')}."


def _extra_cost(diff: Diff) -> str:
    first, second = diff.costs
    extra = extra_cost(second, first) if first and second else ""
    return f"By an estimate, B {extra} that A does." if extra else ""


def _structure(diff: Diff) -> str:
    comparison = diff.comparison
    remarks = [remark for remark in comparison.remarks if remark.kind != "address"]
    buffers = list(dict.fromkeys(buffer.role for buffer in comparison.buffers if buffer.differs))
    if comparison.same_words and not buffers:
        subject = "Nothing differs" if diff.identical else "No word differs"
        return f"{subject} but where buffers lie." if comparison.remarks else f"{subject}."
    fields = folded(diff.differences)
    count = len(fields.causes) + len(fields.rows)
    parts = [counted(count, "field")] if count else []
    retiled = any(remark.kind == "tiling" for remark in remarks)
    if fields.tiled or retiled:
        parts.append("the tiling")
    if fields.unwritten:
        letter, members = max(fields.unwritten.items(), key=lambda entry: len(entry[1]))
        registers = {found.field.partition(".")[0] for found in members}
        parts.append(f"{counted(len(registers), 'register')} that {letter} never writes")
    parts += [f"the {role} buffer" for role in buffers]
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
    sentences = [f"The streams differ in {listed}."] if parts else []
    if remarks and not count and not retiled:
        if not parts and comparison.pairs and {remark.kind for remark in remarks} == {"ops"}:
            sentences.append("The tasks that both sides have are equal.")
        sentences.append(remarks[0].message)
    if not comparison.same_work:
        sentences.append("They are streams of different ops.")
    return _joined(*sentences) or remarks[0].message
