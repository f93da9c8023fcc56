"""What gdb's `x/gx` prints, or `x/wx`, `x/hx` and `x/bx`: an address, a colon, and the memory there."""

from __future__ import annotations

import re

import numpy as np

from rkdiff.capture.dumps.dump import Dump, positions_from
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.words import WORD_BYTES, words_of

_UNIT = r"0x(?:[0-9a-f]{16}|[0-9a-f]{8}|[0-9a-f]{4}|[0-9a-f]{2})\b"
_LINE = re.compile(
    rf"^(?:\(gdb\))?[ \t]*0x([0-9a-f]{{1,16}})(?: <[^\n]{{0,400}}>)?:((?:[ \t]+{_UNIT}){{1,64}})",
    re.IGNORECASE | re.MULTILINE,
)


def recognises(text: str) -> bool:
    return _LINE.search(text) is not None


def parse(text: str, schema: Schema) -> Dump:
    lines = _LINE.findall(text)
    rows = [b"".join(bytes.fromhex(unit[2:])[::-1] for unit in units.split()) for _, units in lines]
    counts = np.array([len(row) // WORD_BYTES for row in rows])
    words = words_of(b"".join(row[: count * WORD_BYTES] for row, count in zip(rows, counts.tolist(), strict=True)))
    starts = positions_from(address for address, _ in lines) - (np.cumsum(counts) - counts) * WORD_BYTES
    return Dump("gdb memory", words, np.repeat(starts, counts) + np.arange(len(words)) * WORD_BYTES)
