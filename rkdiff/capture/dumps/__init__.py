"""The dumps of Rockchip command words that people already have, recognised by content."""

from __future__ import annotations

from types import ModuleType

from rkdiff.capture.dumps import emit_listing, gdb_log, hex_list, memory_view, raw_words, write_list
from rkdiff.capture.dumps.assemble import assemble
from rkdiff.capture.dumps.dump import rockchip
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Trace
from rkdiff.util import limits
from rkdiff.util.text import clean_text

TEXT_FORMATS: tuple[ModuleType, ...] = (gdb_log, emit_listing, write_list, memory_view, hex_list)
"""Tried in order. Each has `recognises(text) -> bool` and `parse(text, schema) -> Dump`."""
_HEAD_BYTES = 256 * 1024
_MOST_BINARY = 0.1
"""Logs from a serial console hold some bytes that are not text."""


def recognises(content: bytes) -> bool:
    if raw_words.recognises(content):
        return True
    head = clean_text(content[:_HEAD_BYTES])
    if head.count("\ufffd") + head.count("\0") > len(head) * _MOST_BINARY:
        return False
    return _shows_words(head) or (len(content) > _HEAD_BYTES and _shows_words(_text(content)))


def read(content: bytes, chip: str | None = None) -> Trace:
    chip = rockchip(chip)
    if raw_words.recognises(content):
        return assemble(raw_words.parse(content, schema_of(chip)), chip)
    text = _text(content)
    for form in TEXT_FORMATS:
        if form.recognises(text):
            return assemble(form.parse(text, schema_of(chip)), chip)
    raise RkdiffError("it holds no register stream")


def _shows_words(text: str) -> bool:
    return any(form.recognises(text) for form in TEXT_FORMATS)


def _text(content: bytes) -> str:
    limits.check(len(content), limits.TEXT_BYTES, "the size in bytes of a text dump")
    return clean_text(content)
