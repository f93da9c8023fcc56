"""`EMIT(REG_X, X_FIELD(1) | ...)` lines, as Mesa's decoder and the community's dump.py print them."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rkdiff.capture.dumps.dump import Dump, positions_from, without_comments, words_from
from rkdiff.capture.dumps.tasks import register_writes
from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.words import MARKER_TARGET, START_TARGET, WORD, Words, target_of

_FLAGS = re.IGNORECASE | re.MULTILINE
_SIGN = re.compile(r"\bEMIT\s*\(\s*REG_|\] lsb [0-9a-f]{16}\b", _FLAGS)
_RAW_LINE = re.compile(r"(?:\[0x([0-9a-f]{1,16})\][ \t]+)?\blsb[ \t]+([0-9a-f]{16})\b", _FLAGS)
_STATEMENT = re.compile(
    r"\bEMIT\s*\(\s*REG_(?P<register>\w+)(?:\s*,(?P<value>(?:[^();]|\([^();]{0,99}\)){0,4000})\))?"
    r"|\bEMIT_RAW\s*\(\s*0x(?P<raw>[0-9a-f]{1,16})u?l{0,2}\s*\)"
    # Mesa's decoder warns of an unusual target on the line before, and prints unknown registers as three numbers.
    r"|\bWARNING: target 0x(?P<target>[0-9a-f]{1,4}) "
    r"|^[ \t]*(?P<unknown>[0-9a-f]{1,3}1 [0-9a-f]{4} [0-9a-f]{1,8})[ \t]*$",
    _FLAGS,
)
_NUMBER = r"(-?(?:0x[0-9a-f]{1,16}|\d{1,18}))[ul]{0,3}"
_TERM = re.compile(rf"{_NUMBER}|([a-z]\w*)(?:\s*\(\s*{_NUMBER}\s*\))?", _FLAGS)
_VALUE_LIMIT = int(np.iinfo(WORD["value"]).max)


def recognises(text: str) -> bool:
    return _SIGN.search(text) is not None


def parse(text: str, schema: Schema) -> Dump:
    positions = None
    if lines := _RAW_LINE.findall(text):
        words = words_from(int(word, 16) for _, word in lines)
        if all(position for position, _ in lines):
            positions = positions_from(position for position, _ in lines)
    else:
        words = statement_words(text, schema)
    has_markers = bool((words["target"] == MARKER_TARGET).any())
    omits_zeros = not has_markers and bool(words["value"][register_writes(words, schema)].all())
    return Dump("EMIT listing", words, positions, omits_zeros, omits_closing=bool(lines) or not has_markers)


def statement_words(text: str, schema: Schema) -> Words:
    return np.array(list(_statements(without_comments(text), schema)), WORD)


def _statements(text: str, schema: Schema) -> Iterator[tuple[int, int, int]]:
    known: dict[str, tuple[int, int, int]] = {}
    warned = None
    for statement in _STATEMENT.finditer(text):
        if statement["target"]:
            warned = int(statement["target"], 16)
            continue
        if statement[0] not in known:
            try:
                known[statement[0]] = _word(statement, schema)
            except RkdiffError as error:
                line = text.count("\n", 0, statement.start()) + 1
                raise RkdiffError(f"line {line}: {error}") from None
        offset, value, target = known[statement[0]]
        yield offset, value, target if warned is None else warned
        warned = None


def _word(statement: re.Match[str], schema: Schema) -> tuple[int, int, int]:
    if statement["raw"]:
        offset, value, target = words_from([int(statement["raw"], 16)]).item()
    elif statement["unknown"]:
        target, offset, value = (int(digits, 16) for digits in statement["unknown"].split())
    else:
        register = schema.register(statement["register"].upper())
        if statement["value"] is None:
            raise RkdiffError(f"the EMIT of {register.name} is cut short, or its value is not made of numbers")
        if register.block not in schema.enums["target"]:
            raise RkdiffError(f"no command word can write {register.name}")
        offset, value = register.offset, 0
        for term in statement["value"].split("|"):
            value |= _bits(term.strip(), register)
        target = START_TARGET if register.name == "PC_OPERATION_ENABLE" else target_of(schema, register)
    return offset, value, target


def _bits(term: str, register: Register) -> int:
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise RkdiffError(f"{term[:60]!r} is neither a number nor FIELD(number)")
    number, macro, argument = parts.groups()
    digits = (number or argument or "1").lower()
    value = int(digits, 16 if "x" in digits else 10)
    if macro:
        field = register.field(macro.upper().removeprefix(f"{register.name}_"))
        # C's macros mask their argument, so a negative one stands for its low bits.
        return field.pack(value & field.limit if value < 0 else value)
    if not -_VALUE_LIMIT // 2 <= value <= _VALUE_LIMIT:
        raise RkdiffError(f"{term} does not fit {register.name}")
    return value & _VALUE_LIMIT
