"""Finds the lines of a log that look like errors, whether or not a rule knows them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_TAG = re.compile(r"(?:\bE[ /]RKNN(?:API)?(?:\(\d+\))? ?|\bERROR): (?:\[[\d:.]+\] ?)?")
_LEVEL = r"(?:^|^\d+[ -]\d+ |[\]|] |^\S{1,40}: )"
"""What may stand before the letter that gives a line's level: logcat's process numbers, or another log's prefix."""
_MARKED_AS_ERROR = re.compile(
    rf"{_LEVEL}[EF](?:[ /:]|\d{{4}} |\(\d+\) )|\bE[ /](?:RKNN|rkllm)|\[E[:\] ]|<err>|\b(?:ERROR|FATAL|CRITICAL)\b"
)
_MARKED_AS_HARMLESS = re.compile(
    rf"{_LEVEL}[WIDV][ /:]|\b[WID][ /](?:RKNN|rkllm)|\[[WID][:\] ]|\b(?:INFO|DEBUG|WARN(?:ING)?)\b|Warning:|Info:"
    r"|^(?:\(\S+\) )?(?:\S+@\S+ ?\S*)?[$#] "
)
_WORDED_AS_ERROR = re.compile(
    r"\w(?:Error|Exception)(?::|$)|\bException:|\bwhat\(\):|^Killed|\bOops:|\bBUG:|_ASSERT\b|HardFault|错误|失败"
    r"|(?<![\w/=.-])(?<!\b0 )(?<!\bno )(?<!max )(?<!mean )(?<!abs )"
    r"(?i:error|fail(?:s|ed|ure)?|fatal|panic|cannot|can ?not|can't|could ?not|couldn't|unable to|invalid|timed out"
    r"|illegal instruction|core dumped|out of memory|permission denied|no such file|not found|assertion"
    r"|(?:does|do) ?n[o']t match|mismatch|has no attribute|abort(?:ed|ing)?)"
    r"(?![\w/-]|\.\w|s? ?[:=] ?0\b(?![.x]))"
)
_TRACEBACK = "Traceback (most recent call last)"
_FRAME = re.compile(r'\bFile "[^"]*", line \d+')
_EXCEPTION = re.compile(r"(?:[A-Z]|\w+\.)[\w.]*(?::(?: |$)|(?<=Error)$|(?<=Exception)$|(?<=Interrupt)$)")
"""A capital or a module's name tells it from a line of source such as `else: raise`."""
_LINES_A_FRAME = 6
"""The most lines of source that Python shows under a frame."""


def error_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield each error's line number, from 1, and its text. A Python traceback is one error: its exception."""
    index = 0
    while index < len(lines):
        line = lines[index]
        if _TRACEBACK in line:
            index, text = _exception_after(lines, index)
            yield index + 1, text
        elif _looks_like_error(line):
            tag = _TAG.search(line)
            if text := line[tag.end() :] if tag else line:
                yield index + 1, text
        index += 1


def _looks_like_error(line: str) -> bool:
    error, harmless = _MARKED_AS_ERROR.search(line), _MARKED_AS_HARMLESS.search(line)
    if error or harmless:
        is_error = error is not None and (harmless is None or error.start() <= harmless.start())
    else:
        is_error = _WORDED_AS_ERROR.search(line) is not None
    return is_error and not _FRAME.search(line)


def _exception_after(lines: Sequence[str], start: int) -> tuple[int, str]:
    """The index and text of the line that ends a traceback. Each line may carry the first one's prefix."""
    # Rockchip's toolkit raises an exception whose message is a whole traceback. Its name is no prefix.
    prefix, last_frame = re.sub(r"\w*(?:Error|Exception): $", "", lines[start].partition(_TRACEBACK)[0]), start
    for index in range(start + 1, len(lines)):
        text = lines[index].removeprefix(prefix)
        if _FRAME.search(text):
            last_frame = index
        elif _EXCEPTION.match(text):
            return index, text
        elif index - last_frame > _LINES_A_FRAME or _TRACEBACK in text:
            break
    return last_frame, f"A Python traceback that is cut short after: {lines[last_frame]}"
