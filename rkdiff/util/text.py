"""Text as people save and paste it, made to read like the clean original."""

from __future__ import annotations

import json
import re

_LINE_END = re.compile(r"\r{1,3}\n|\r")
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z])")
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d[-/.]\d\d(?:[-/.]\d{4})? |(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} [ \d]?\d )"
_TIMESTAMP = rf"(?:\[ {{0,8}}(?:{_DATE}?{_CLOCK}(?: \d{{4}})?|\d+\.\d+)\]|{_DATE}?{_CLOCK}(?=[:\s])):?"
_FENCE = r" {0,8}(?:```|~~~)[`~]*[\w +-]*(?=\n)"
# Starting at the line break, not at ^, lets the search skip from line to line.
_MARGIN = re.compile(rf"\n(?:(?:(?: {{0,3}}>|{_TIMESTAMP})[ \t]?){{1,16}}(?:{_FENCE})?|{_FENCE})")


def clean_text(data: bytes) -> str:
    """Undo encodings, line ends, colour codes, Markdown fences, `> ` quoting and timestamps. Line numbers stay."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\ufeff", "").replace("\N{ZERO WIDTH SPACE}", "")
    text = _LINE_END.sub("\n", _TERMINAL_CODE.sub("", text))
    return _MARGIN.sub("\n", f"\n{text}\n")[1:-1]
