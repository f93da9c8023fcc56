"""Register writes spelt out, such as `[3] tgt=0201 reg=100c val=00000120` or `CNA 0x100c = 0x00000120`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from rkdiff.capture.dumps.dump import Dump, without_comments
from rkdiff.capture.dumps.hex_list import LONG_WORD
from rkdiff.capture.dumps.tasks import BLOCK_BYTES, START
from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Register, Schema
from rkdiff.hardware.words import MARKER_TARGET, START_TARGET, WORD, Words, target_of
from rkdiff.util.phrases import numbered

_FLAGS = re.IGNORECASE | re.MULTILINE
_KEYS = {
    "target": "tgt|target|targ|op|block|unit|t",
    "register": "reg_?(?:addr|off(?:set)?)?|register|off(?:set)?|addr(?:ess)?|r",
    "value": "(?:reg_?)?val(?:ue)?|data|v",
}
_GAP = r"[ \t]{0,40}"
_REMARK = rf"(?:{_GAP}\([\w ?.-]{{0,60}}\))?"
_HEX = r"(?:0x)?[0-9a-f]{1,16}"
_NAME = r"[a-z]\w{1,60}"
_ITEM = "|".join(
    rf"(?:{keys})[\"']?(?:{_GAP}[=:]{_GAP}|[ \t]{{1,8}})(?P<{name}>[\"']?(?:{_HEX}|{_NAME}))\b[\"']?"
    for name, keys in _KEYS.items()
)
_LABELLED = re.compile(rf"(?<![\w.])(?:(?:{_ITEM}){_REMARK}[ \t,;|\"']{{0,40}}){{2,3}}", _FLAGS)
_ASSIGNED = re.compile(
    rf"(?:(?:^|[\]:]){_GAP}(?P<target>(?:0x)?[0-9a-f]{{2}}[08]1|[a-z_]{{2,8}})[ \t]{{1,8}}|\b)\[?"
    rf"(?P<register>0x[0-9a-f]{{4}})\]?{_REMARK}{_GAP}(?:=|:=|<-|<=|:){_GAP}(?P<value>0x[0-9a-f]{{1,8}})\b(?![ \t]+0x)",
    _FLAGS,
)
_HEADINGS = re.compile(
    rf"^(?=.{{0,200}}$)(?=.*\b(?:{_KEYS['register']})\b)(?=.*\b(?:{_KEYS['value']})\b)(?!.*[=:]|.*\d{{4}}).*", _FLAGS
)
_PART_OF_A_WRITE = re.compile(r"\b(?:tgt|target|reg|register|val|value) ?[=:] ?[\"']?\d", _FLAGS)
_RECORD = re.compile(r"\{(?:\s{1,80}[\"']\w{1,20}[\"']: [^\n{}]{1,60}(?=\n)){2,8}\s{1,80}\}")
_INDEX = re.compile(r"\[ *(\d{1,9}) *\][ \t:]*$")
_LEAST_WRITES = 3
_WORDS_TO_COUNT = 64
_HEADINGS_TO_TRY = 20
_MOST_DAMAGED = 100
_OPENING_WRITES = 3
"""A task that nothing closes ends where the registers of the dump's first writes come again."""


def recognises(text: str) -> bool:
    """A list of whole words may have a few writes among its remarks, so writes must outnumber the words."""
    words = list(islice(LONG_WORD.finditer(text), _WORDS_TO_COUNT))
    needed = max(len(words), _LEAST_WRITES)
    end = text.find("\n", words[-1].end()) if len(words) == _WORDS_TO_COUNT else -1
    return len(_writes(text if end < 0 else text[:end], needed)) == needed


def parse(text: str, schema: Schema) -> Dump:
    writes = _writes(text)
    words = _words(writes, schema)
    notes = []
    if not all(map(_has_target, writes)):
        notes.append("The dump gives no target numbers, so each write is taken to go to its register's own block.")
    if damaged := _damaged_lines(writes):
        notes.append(f"Left out, as no register and value can be read there: {numbered('line', damaged)}.")
    return Dump("register writes", words, task_starts=_task_starts(writes, words), notes=tuple(notes))


def is_one_write(text: str) -> bool:
    """Whether a text is a single `reg=… val=…`, with at most an index or a log's prefix in front."""
    found = _LABELLED.search(text) if "\n" not in text and not LONG_WORD.search(text) else None
    return bool(found and _is_write(found) and found.end() == len(text))


def _writes(text: str, most: int | None = None) -> list[re.Match[str]]:
    """The matches of the first spelling that the text uses."""
    text = _RECORD.sub(_on_one_line, without_comments(text))
    for pattern, searched in (_LABELLED, text), (_LABELLED, _labelled_rows(text)), (_ASSIGNED, text):
        if found := list(islice(filter(_is_write, pattern.finditer(searched)), most)):
            return found
    return []


def _on_one_line(record: re.Match[str]) -> str:
    """Indented JSON gives each member a line. The line breaks move behind the record, so that line numbers stay."""
    return " ".join(record[0].split()) + "\n" * record[0].count("\n")


def _labelled_rows(text: str) -> str:
    """Rewrite the rows of a table as `register=… value=…`, each on its own line number. Empty if there is no table."""
    for headings in islice(_HEADINGS.finditer(text), _HEADINGS_TO_TRY):
        delimiter = max(",;\t|", key=headings[0].count)

        def cells(line: str, delimiter: str = delimiter) -> list[str]:
            return [cell.strip(" \"'") for cell in (line.split(delimiter) if delimiter in line else line.split())]

        columns = {
            index: name
            for index, heading in enumerate(cells(headings[0]))
            for name, keys in _KEYS.items()
            if re.fullmatch(keys, heading, _FLAGS)
        }
        if {"register", "value"} <= set(columns.values()):
            rows = (cells(line) for line in text[headings.end() :].split("\n"))
            labelled = (" ".join(f"{name}={row[at]}" for at, name in columns.items() if at < len(row)) for row in rows)
            return "\n" * text.count("\n", 0, headings.start()) + "\n".join(labelled)
    return ""


def _damaged_lines(writes: list[re.Match[str]]) -> list[int]:
    """The numbers of the lines between the writes that look like them and could not be read."""
    text = writes[0].string
    numbers: list[int] = []
    for before, after in pairwise(writes):
        gap = text.find("\n", before.end(), after.start()), text.rfind("\n", before.end(), after.start())
        if gap[0] < gap[1] and (found := _PART_OF_A_WRITE.search(text, *gap)) and len(numbers) < _MOST_DAMAGED:
            numbers.append(text.count("\n", 0, found.start()) + 1)
    return numbers


def _is_write(match: re.Match[str]) -> bool:
    return bool(match["register"] and match["value"] and re.fullmatch(rf"[\"']?{_HEX}", match["value"], _FLAGS))


def _has_target(write: re.Match[str]) -> bool:
    return bool(re.fullmatch(rf"[\"']?{_HEX}", write.groupdict().get("target") or "", _FLAGS))


def _words(writes: list[re.Match[str]], schema: Schema) -> Words:
    targets = {register.offset // BLOCK_BYTES: target_of(schema, register) for register in _writable(schema)}
    bases = {name: _base(writes, name) for name in _KEYS}
    rows = []
    for write in writes:
        try:
            rows.append(_word(write, bases, targets, schema))
        except RkdiffError as error:
            line = write.string.count("\n", 0, write.end("value")) + 1
            raise RkdiffError(f"line {line}: {error}") from None
    words = np.array(rows, WORD)
    # Without its target, the marker is a word of zeros just before the start word.
    for index in np.flatnonzero(words["target"][1:] == START_TARGET).tolist():
        if not _has_target(writes[index]) and words[index].item() == (0, 0, 0):
            words["target"][index] = MARKER_TARGET
    return words


def _writable(schema: Schema) -> Iterator[Register]:
    return (register for register in schema.registers if register.block in schema.enums["target"])


def _base(writes: list[re.Match[str]], column: str) -> int:
    """Digits without `0x` are hex if the column has a letter or a leading zero, or all the offsets are such digits."""

    def bare(name: str) -> list[str]:
        cells = ((write.groupdict().get(name) or "").lstrip("\"'") for write in writes)
        return [cell for cell in cells if re.fullmatch("[0-9a-f]+", cell, _FLAGS)]

    if any(not cell.isdecimal() or (cell[0] == "0" and len(cell) > 1) for cell in bare(column)):
        return 16
    offsets = bare("register")
    # Offsets are multiples of 4. Decimal ones, read as hex, are not: 0x4112 is unaligned, and 0x16388 too large.
    looks_hex = bool(offsets) and all(int(cell, 16) % 4 == 0 and len(cell) <= 4 for cell in offsets)
    return 16 if looks_hex else 10


def _word(write: re.Match[str], bases: dict[str, int], targets: dict[int, int], schema: Schema) -> tuple[int, int, int]:
    def number(name: str, column: str) -> int | None:
        text = (write.groupdict().get(name) or "").lstrip("\"'").lower()
        if not re.fullmatch(_HEX, text):
            return None
        value = int(text, 16 if text.startswith("0x") else bases[name])
        if value > np.iinfo(WORD[column]).max:
            raise RkdiffError(f"the {name} {text} does not fit a command word")
        return value

    offset, value, target = number("register", "offset"), number("value", "value") or 0, number("target", "target")
    if offset is None:
        offset = schema.register(write["register"].lstrip("\"'").upper().removeprefix("REG_")).offset
    if target is None and (offset or value):
        target = START_TARGET if offset == schema.register(START).offset else targets.get(offset // BLOCK_BYTES)
        if target is None:
            raise RkdiffError(f"no block of the NPU has a register at {offset:#06x}")
    return offset, value, target or 0


def _task_starts(writes: list[re.Match[str]], words: Words) -> tuple[int, ...]:
    """Dumps that go by a descriptor's length have no closing words, so their tasks must be told apart otherwise."""
    if (words["target"] == START_TARGET).any():
        return ()
    found = [_INDEX.search(write.string, max(write.start() - 24, 0), write.start()) for write in writes]
    if all(found):
        numbers = [int(index[1]) for index in found if index]
        if restarts := tuple(at for at in range(1, len(numbers)) if numbers[at] <= numbers[at - 1]):
            return restarts
    offsets = words["offset"].tolist()
    return tuple(at for at in range(1, len(offsets)) if offsets[at : at + _OPENING_WRITES] == offsets[:_OPENING_WRITES])
