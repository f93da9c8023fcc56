"""What the parser of a dump format hands over."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, chip_named
from rkdiff.hardware.words import WORD, WORD_BYTES, Words

_COMMENT = re.compile(
    r"/\*(?:(?!/\*).)*?\*/|(?://|#(?!\d+:?[ \t]+(?:0x|tgt|reg)| ?[|,;]))[^\n]*", re.DOTALL | re.IGNORECASE
)


class LoggedDescriptor(NamedTuple):
    enable_mask: int
    interrupt_mask: int
    interrupt_clear: int
    flags: int


@dataclass(frozen=True, eq=False)
class Dump:
    format: str
    words: Words
    """In the dump's order, with whatever lay round the tasks."""
    positions: NDArray[np.int64] | None = None
    """The byte position of each word, counted from anywhere, if the dump shows them."""
    omits_zeros: bool = False
    """Words that write a zero are left out."""
    omits_closing: bool = False
    """Some of a task's closing words may be left out."""
    task_starts: tuple[int, ...] = ()
    """The words at which a task begins although no closing words come before."""
    descriptors: Mapping[int, LoggedDescriptor] = field(default_factory=dict)
    """By the device address of their words."""
    allocations: Mapping[int, int] = field(default_factory=dict)
    """Sizes by device address."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Any of `toolkit`, `runtime` and `driver`."""
    notes: tuple[str, ...] = ()


def rockchip(chip: str | None) -> str:
    """The chip that the user named for a dump, which must be one that uses these words."""
    chip = chip or DEFAULT_CHIP.name
    if chip_named(chip).family != DEFAULT_CHIP.family:
        raise RkdiffError(f"these are Rockchip command words, which the {chip} does not use")
    return chip


def words_from(numbers: Iterable[int]) -> Words:
    return np.fromiter(numbers, f"<u{WORD_BYTES}").view(WORD)


def positions_from(digits: Iterable[str]) -> NDArray[np.int64]:
    """Of hex addresses. Kernel addresses wrap round to negative numbers, which keeps their distances."""
    return np.fromiter((int(text, 16) for text in digits), np.uint64).astype(np.int64)


def without_comments(text: str) -> str:
    """Blanks C and Python comments, but not a `#` that numbers a word or heads a column. Line numbers stay."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n") or " ", text)
