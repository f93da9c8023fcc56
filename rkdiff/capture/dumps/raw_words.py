"""Little-endian words, as they lie in a command buffer."""

from __future__ import annotations

import numpy as np

from rkdiff.capture.dumps.dump import Dump
from rkdiff.capture.dumps.tasks import register_writes
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_TARGET, WORD_BYTES, WRITE_FLAG, Words, words_of

_RUN = 3
"""So many register writes in a row do not happen by chance."""


def recognises(content: bytes) -> bool:
    words, schema = words_of(content), schema_of(DEFAULT_CHIP.name)
    return _has_run(words, schema) or _has_run(_flagged(words[:64], schema), schema)


def parse(content: bytes, schema: Schema) -> Dump:
    words, spare = words_of(content), len(content) % WORD_BYTES
    notes = (f"The file ends with {spare} of a word's {WORD_BYTES} bytes.",) if spare else ()
    if _has_run(words, schema):
        return Dump("raw words", words, np.arange(len(words)) * WORD_BYTES, notes=notes)
    return Dump("regdump", _flagged(words, schema), omits_closing=True, notes=notes)


def _has_run(words: Words, schema: Schema) -> bool:
    writes = np.flatnonzero(register_writes(words, schema))
    return bool((writes[_RUN - 1 :] - writes[: 1 - _RUN] == _RUN - 1).any())


def _flagged(words: Words, schema: Schema) -> Words:
    """The `regdump.bin` of the community's dump.py keeps only the block bit of each target."""
    words = words.copy()
    targets = words["target"]
    targets[np.isin(targets, list(schema.enums["target"].values()))] |= WRITE_FLAG
    if schema.has_register("PC_OPERATION_ENABLE"):
        targets[(targets == 0) & (words["offset"] == schema.register("PC_OPERATION_ENABLE").offset)] = START_TARGET
    return words
