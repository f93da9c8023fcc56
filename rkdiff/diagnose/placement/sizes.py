"""Sizes of tensors in files that state only a type and a shape."""

import re
from math import prod

from rkdiff.util import limits


def tensor_bytes(dtype: str, shape: tuple[int, ...]) -> int:
    """0 for types without a fixed width. A dimension that is left open counts as 1."""
    limits.check(len(shape), limits.DIMENSIONS, "the number of a tensor's dimensions")
    width = re.match(r"[a-z]+(\d+)", dtype)
    bits = 8 if dtype == "bool" else int(width[1]) if width else 0
    return -(-prod(map(abs, shape)) * bits // 8)
