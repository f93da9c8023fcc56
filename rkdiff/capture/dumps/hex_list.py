"""Words written as numbers: one a line, in a C or Python array, or in JSON."""

from __future__ import annotations

import re

from rkdiff.capture.dumps.dump import Dump, without_comments, words_from
from rkdiff.hardware.schema import Schema

_LONG = r"0x(?P<prefixed>(?:[0-9a-f][_']?){13,15}[0-9a-f])|(?P<bare>[0-9a-f]{16})|(?P<decimal>[1-9]\d{16,19})"
_ZERO = r"0x0{1,13}|0(?=[ul]{0,3}[ \t]*(?:,|$))"
# A number before a colon, alone in brackets, or called an address is the place of a word and not a word.
_PLACE = r"\[\w+\]|addr(?:ess)?\s?[=:]\s?\w+"
_END = r"[ul]{0,3}\b(?![.:])"
LONG_WORD = re.compile(rf"\b(?:{_LONG}){_END}", re.IGNORECASE)
_WORD = re.compile(
    rf"{_PLACE}|(?<![\w.+])(?:{_LONG}){_END}|(?:^|(?<=[,\[{{(]))[ \t]{{0,32}}(?P<zero>{_ZERO}){_END}",
    re.IGNORECASE | re.MULTILINE,
)


def recognises(text: str) -> bool:
    return LONG_WORD.search(text) is not None


def parse(text: str, schema: Schema) -> Dump:
    return Dump("hex list", words_from(numbers_in(text)))


def numbers_in(text: str) -> list[int]:
    numbers = (
        int(decimal) if decimal else int((prefixed or bare or "0").replace("'", ""), 16)
        for prefixed, bare, decimal, zero in _WORD.findall(without_comments(text))
        if prefixed or bare or decimal or zero
    )
    return [number for number in numbers if number < 1 << 64]
