"""Finds the known messages in a log and folds their repeats."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from rkdiff.decode import overflows
from rkdiff.diagnose.logs import delegates, kernel, rockchip, submits
from rkdiff.diagnose.logs.causes import SEVERITIES, LogCause, LogReport
from rkdiff.diagnose.logs.rules import LogContext, MessageRule
from rkdiff.trace import Trace

MOST_CAUSES_A_RULE = 100
_MOST_UNEXPLAINED = 10
_LONGEST_LINE = 2000
_RULES = (*rockchip.RULES, *submits.RULES, *kernel.RULES, *delegates.RULES)
_VERSIONS = {**rockchip.VERSIONS, **kernel.VERSIONS, **delegates.VERSIONS}
_ERROR = re.compile(r"(?:\bE[ /]RKNN(?:API)?|\bERROR): (?:\[[\d:.]+\] )?(.+)")
_CONSEQUENCE = re.compile(f"{rockchip.CONSEQUENCES}|{delegates.CONSEQUENCES}")


def explain_log(text: str, model: Trace | None = None) -> LogReport:
    """The causes behind a log's messages. With the model that ran, a failed submit is traced to its task."""
    text = "\n".join(" ".join(line[:_LONGEST_LINE].split()) for line in text.split("\n"))
    versions = {name: found[1] for name, pattern in _VERSIONS.items() if (found := re.search(pattern, text))}
    context = LogContext(versions, model)
    explained: set[int] = set()
    causes = list(_overflow_causes(text, explained))
    for rule in _RULES:
        causes += _causes_of(rule, text, context, explained)
    causes.sort(key=lambda cause: (SEVERITIES.index(cause.severity), cause.line))
    unexplained = dict.fromkeys(
        match[1]
        for number, match in _numbered(_ERROR, text)
        if number not in explained and not (causes and _CONSEQUENCE.search(match[0]))
    )
    return LogReport(tuple(causes), versions, tuple(unexplained)[:_MOST_UNEXPLAINED])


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


def _causes_of(rule: MessageRule, text: str, context: LogContext, explained: set[int]) -> Iterator[LogCause]:
    seen: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for number, match in _numbered(re.compile(rule.pattern, re.MULTILINE), text):
        explained.add(number)
        seen.setdefault(tuple(match.groupdict().items()), []).append(number)
    for index, (groups, numbers) in enumerate(seen.items()):
        cause = rule.explain(dict(groups), context)
        if index == MOST_CAUSES_A_RULE:
            rest = sum(map(len, list(seen.values())[index:]))
            yield LogCause(cause.kind, cause.severity, f"More messages of the kind {cause.kind}.", (), rest, numbers[0])
            return
        yield replace(cause, count=len(numbers), line=numbers[0])
