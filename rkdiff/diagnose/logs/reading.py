"""Finds the known messages in a log, folds their repeats, and lists the errors that are left."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rkdiff.decode import overflows
from rkdiff.diagnose.logs import delegates, kernel, rockchip, submits
from rkdiff.diagnose.logs.catalogue import Catalogue, shipped_catalogue
from rkdiff.diagnose.logs.causes import SEVERITIES, LogCause, LogReport
from rkdiff.diagnose.logs.error_lines import error_lines
from rkdiff.diagnose.logs.rules import LogContext, MessageRule
from rkdiff.trace import Trace

MOST_CAUSES_A_RULE = 100
_LONGEST_LINE = 2000
_COMPUTED_RULES = (*rockchip.RULES, *submits.RULES, *kernel.RULES, *delegates.RULES)
_VERSIONS = {**rockchip.VERSIONS, **kernel.VERSIONS, **delegates.VERSIONS}


def explain_log(text: str, model: Trace | None = None, own: Sequence[Catalogue] = ()) -> LogReport:
    """Find the causes behind a log's messages.

    With the model that ran, a failed submit is traced to its task. The user's `own` answers come before rkdiff's.
    """
    lines = [" ".join(line[:_LONGEST_LINE].strip().strip("`").split()) for line in text.split("\n")]
    text = "\n".join(lines)
    versions = {name: found[1] for name, pattern in _VERSIONS.items() if (found := re.search(pattern, text))}
    context, shipped = LogContext(versions, model), shipped_catalogue()
    explained: set[int] = set()
    causes = list(_overflow_causes(text, explained))
    followers: list[LogCause] = []
    following: set[int] = set()
    for rule in (*(rule for catalogue in own for rule in catalogue.rules), *_COMPUTED_RULES, *shipped.rules):
        if rule.needs is None or rule.needs.search(text):
            seen = _matches_of(rule, text, explained)
            (followers if rule.follows else causes).extend(_causes_of(rule, seen, context))
            following.update(number for numbers in seen.values() if rule.follows for number in numbers)

    ignored = [pattern for catalogue in (*own, shipped) for pattern in catalogue.ignored]
    unexplained = dict.fromkeys(
        error
        for number, error in error_lines(lines)
        if number not in explained and not any(pattern.search(lines[number - 1]) for pattern in ignored)
    )
    if followers and not any(cause.severity == "error" for cause in causes):
        # The rules are in order, from those that say most.
        causes.append(followers[0])
        following.discard(followers[0].line)
    causes = sorted(_folded(causes), key=lambda cause: (SEVERITIES.index(cause.severity), cause.line))
    return LogReport(tuple(causes), versions, tuple(unexplained), tuple(sorted(following)))


def _numbered(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    number, position = 1, 0
    for match in pattern.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        yield number, match


def _overflow_causes(text: str, explained: set[int]) -> Iterator[LogCause]:
    first_lines: dict[tuple[str, int, int, int], int] = {}
    messages = []
    for number, match in _numbered(overflows.MESSAGE, text):
        explained.add(number)
        messages.append(match[0])
        first_lines.setdefault(overflows.place_of(match), number)
    for overflow, number in zip(overflows.find_overflows(messages), first_lines.values(), strict=True):
        yield rockchip.overflow_cause(overflow, number)


def _matches_of(rule: MessageRule, text: str, explained: set[int]) -> dict[tuple[tuple[str, str], ...], list[int]]:
    """The first lines of a rule's messages, by their groups. Lines that an earlier rule explained are passed over."""
    seen: dict[tuple[tuple[str, str], ...], list[int]] = {}
    own: set[int] = set()
    for number, match in _numbered(re.compile(rule.pattern), text):
        last = number + match[0].count("\n")
        if number not in explained and last not in explained:
            own.update(range(number, last + 1))
            seen.setdefault(tuple(match.groupdict().items()), []).append(number)
    explained |= own
    return seen


def _causes_of(
    rule: MessageRule, seen: dict[tuple[tuple[str, str], ...], list[int]], context: LogContext
) -> Iterator[LogCause]:
    for index, (groups, numbers) in enumerate(seen.items()):
        cause = rule.explain(dict(groups), context)
        if index == MOST_CAUSES_A_RULE:
            rest = sum(map(len, list(seen.values())[index:]))
            yield LogCause(cause.kind, cause.severity, f"More messages of the kind {cause.kind}.", (), rest, numbers[0])
            return
        yield replace(cause, count=len(numbers), line=numbers[0])


def _folded(causes: list[LogCause]) -> list[LogCause]:
    """Join the causes that different messages gave in the same words."""
    folded: dict[tuple[str, str, tuple[str, ...]], LogCause] = {}
    for cause in causes:
        key = cause.kind, cause.message, cause.advice
        if earlier := folded.get(key):
            cause = replace(earlier, count=earlier.count + cause.count, line=min(earlier.line, cause.line))
        folded[key] = cause
    return list(folded.values())
