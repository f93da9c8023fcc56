"""Names parts of tensors in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rkdiff.compare.programs.search import Mask
from rkdiff.numerics.slices import touched
from rkdiff.util.phrases import numbered, runs

FEATURES = ("batch", "channel", "row", "column")
MATRIX = ("batch", "column", "row", "column")
"""A matmul's operand and result lie as NCHW tensors whose channels are the matrix's columns."""
_MOST_RUNS = 64


def region(marked: Mask, nouns: Sequence[str], starts: Sequence[int] = (0, 0, 0, 0)) -> str:
    """Such as `rows 6-8 of channels 0-31`. An axis that is marked throughout is left out; if all are, it is empty."""
    indices = [np.flatnonzero(touched(marked, axis)) for axis in range(marked.ndim)]
    parts = [
        numbered(noun, (found + start).tolist())
        for noun, found, size, start in zip(nouns, indices, marked.shape, starts, strict=False)
        if len(found) < size and len(runs(found.tolist())) <= _MOST_RUNS
    ]
    text = " of ".join(reversed(parts))
    is_whole = np.count_nonzero(marked) >= 0.8 * np.prod([len(found) for found in indices])
    return text if is_whole or not text else f"parts of {text}"


def is_or_are(subject: str) -> str:
    """The verb for a phrase that `region` gave."""
    return "are" if subject.partition(" ")[0].endswith("s") else "is"
