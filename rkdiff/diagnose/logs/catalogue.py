"""Reads files of fixed answers: messages.toml beside this module, whose head describes the form, and a user's own."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import HEX, NUMBER, VERSION, LogContext, MessageRule
from rkdiff.diagnose.versions import NEUTRON_SDK, REPLACE_RUNTIME, UPDATE_DRIVER, VIVANTE_RELEASE
from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text

SHIPPED = Path(__file__).with_name("messages.toml")
_CAPTURES = {
    "number": f"-?{NUMBER}", "hex": HEX, "version": VERSION, "errno": r"-?\d{1,4}", "word": r"\w{1,64}",
    "text": ".{1,300}?",
}  # fmt: skip
_CAPTURE = re.compile(rf"<(\w+):({'|'.join(_CAPTURES)})>")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_DOCTORS_PHRASES = {
    "replace_runtime": REPLACE_RUNTIME, "update_driver": UPDATE_DRIVER, "neutron_sdk": NEUTRON_SDK,
    "vivante_release": VIVANTE_RELEASE,
}  # fmt: skip


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    severity: Literal["error", "warning", "note"]
    patterns: tuple[str, ...]
    cause: str
    remedy: tuple[str, ...] = ()
    needs: str = ""
    follows: bool = False
    facts: dict[str, str] = {}
    confirmed: bool = False
    source: tuple[str, ...] = ()
    example: str = ""


class AnswerFile(msgspec.Struct, forbid_unknown_fields=True):
    message: tuple[Answer, ...] = ()
    ignore: tuple[str, ...] = ()
    phrases: dict[str, str] = {}


class Catalogue(NamedTuple):
    answers: tuple[Answer, ...]
    rules: tuple[MessageRule, ...]
    ignored: tuple[re.Pattern[str], ...]


@cache
def shipped_catalogue() -> Catalogue:
    return read_catalogue(SHIPPED)


def read_catalogue(path: Path) -> Catalogue:
    with naming(path):
        return parse_catalogue(read_bytes(path, 16 * limits.MIB))


def parse_catalogue(content: bytes) -> Catalogue:
    try:
        file = msgspec.toml.decode(clean_text(content), type=AnswerFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise RkdiffError(f"this is not a file of messages in TOML: {error}") from None
    rules: list[MessageRule] = []
    for number, answer in enumerate(file.message, 1):
        with naming(f"message {number} ({answer.kind})"):
            rules += _rules_of(answer, _DOCTORS_PHRASES | file.phrases)
    return Catalogue(file.message, tuple(rules), tuple(map(_compiled, file.ignore)))


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(_CAPTURE.sub(lambda found: f"(?P<{found[1]}>{_CAPTURES[found[2]]})", pattern), re.M)
    except (re.error, OverflowError, RecursionError) as error:
        raise RkdiffError(f"{pattern!r} is not a regular expression: {error}") from None
    if compiled.search(""):
        raise RkdiffError(f"{pattern!r} matches an empty line")
    return compiled


def _rules_of(answer: Answer, phrases: Mapping[str, str]) -> Iterator[MessageRule]:
    needs = _compiled(answer.needs) if answer.needs else None
    quoted = set(_PLACEHOLDER.findall(" ".join((answer.cause, *answer.remedy))))
    for pattern in answer.patterns:
        compiled = _compiled(pattern)
        if unknown := quoted - {*compiled.groupindex, *answer.facts, *phrases}:
            raise RkdiffError(f"its text quotes {{{min(unknown)}}}, which {pattern!r} does not capture")
        errnos = {name for name, kind in _CAPTURE.findall(pattern) if kind == "errno"}
        yield MessageRule(compiled, partial(_cause, answer, phrases, errnos), needs, answer.follows)


def _cause(
    answer: Answer, phrases: Mapping[str, str], errnos: set[str], groups: dict[str, str], _: LogContext
) -> LogCause:
    facts = answer.facts | {name: " ".join((value or "").split()) for name, value in groups.items()}
    values = {**phrases, **facts, **{name: _errno(facts[name]) for name in errnos if facts[name]}}
    message, *advice = (
        _PLACEHOLDER.sub(lambda found: values[found[1]], text) for text in (answer.cause, *answer.remedy)
    )
    return LogCause(
        answer.kind,
        answer.severity,
        message,
        tuple(advice),
        facts=facts,
        confirmed=answer.confirmed,
        sources=answer.source,
    )


def _errno(digits: str) -> str:
    number = abs(int(digits))
    return f"{errno.errorcode[number]} ({os.strerror(number)})" if number in errno.errorcode else f"error {number}"
