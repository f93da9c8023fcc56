"""The number types that an NPU computes with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rkdiff.errors import RkdiffError


@dataclass(frozen=True, eq=False)
class DType:
    """One number type. Sizes that also depend on the chip, such as the channels in an atom, are methods of `Chip`."""

    name: str
    """As a trace's tensors spell it."""
    bits: int
    """In memory."""
    kind: Literal["int", "float"]
    precision: str
    """The name of its code in the schema's precision enums. The code itself differs between blocks."""

    @property
    def is_integer(self) -> bool:
        return self.kind == "int"

    def size(self, count: int = 1) -> int:
        """The bytes that this many elements take, rounded up."""
        return (count * self.bits + 7) // 8

    def count(self, size: int) -> int:
        """The elements that fit in this many bytes."""
        return size * 8 // self.bits

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The type of an array of these. An int4 array takes a byte an element, and tf32 is stored as float32."""
        if self in (BFLOAT16, INT4):
            import ml_dtypes

            extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
            return extended
        return np.dtype("float32" if self is TF32 else self.name)

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Types are compared by identity, which must hold in a worker process too.
        return dtype_named, (self.name,)


INT4 = DType("int4", 4, "int", "INT4")
INT8 = DType("int8", 8, "int", "INT8")
INT16 = DType("int16", 16, "int", "INT16")
INT32 = DType("int32", 32, "int", "INT32")
FLOAT16 = DType("float16", 16, "float", "FLOAT16")
BFLOAT16 = DType("bfloat16", 16, "float", "BFLOAT16")
FLOAT32 = DType("float32", 32, "float", "FLOAT32")
TF32 = DType("tf32", 32, "float", "TF32")

DTYPES = {dtype.name: dtype for dtype in (INT4, INT8, INT16, INT32, FLOAT16, BFLOAT16, FLOAT32, TF32)}
BY_PRECISION = {dtype.precision: dtype for dtype in DTYPES.values()}


def dtype_named(name: str) -> DType:
    if name not in DTYPES:
        raise RkdiffError(f"the NPU has no number type {name!r}; it has {', '.join(DTYPES)}")
    return DTYPES[name]
