"""The software NPU's inner loops in C, built on first use. Where they cannot be built, numpy does the same work."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute.software.lookup import LookupTable

Array = NDArray[Any]

SWITCH = "RKDIFF_NO_C"
"""An environment variable. If it is set, nothing is compiled."""
_SOURCE = Path(__file__).with_name("kernels.c")
_FLAGS = ("-O3", "-shared", "-fPIC", "-fno-trapping-math", "-fno-math-errno", "-ffp-contract=fast", "-lm")
_AVX2 = ("avx2", "fma", "f16c")
_AVX512 = ("avx512f", "avx512bw", "avx512dq", "avx512vl")
# These two follow the enums of kernels.c.
_TYPES = {np.dtype(name): code for code, name in enumerate(("i1", "u1", "i2", "i4", "f2", "f4", "f8"))}
_OPERATIONS = {
    name: code
    for code, name in enumerate(
        ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "MAX", "MIN", "ROUND", "ROUND_AWAY", "BY_SIGN", "LOOK_UP"), 1
    )
}
_RECORD = struct.Struct("=qqdQ")
_GEOMETRY = struct.Struct("=10q")
_TABLE = -1
"""The length that marks an array as a lookup table, which does not line up with the values."""


class NativeLoops:
    def __init__(self, path: Path) -> None:
        self._library = library = ctypes.CDLL(str(path))
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        for function in library.calculate_float, library.calculate_double:
            function.argtypes = pointer, count, pointer, count, count, count, pointer, count
        library.depthwise.argtypes, library.depthwise.restype = (pointer,) * 4, None
        library.direct.argtypes = pointer, pointer, pointer, count, pointer, count, count, pointer, count

    def calculate(
        self, source: Array, steps: Sequence[tuple[str, tuple[Any, ...]]], working: np.dtype[Any], dtype: np.dtype[Any]
    ) -> Array | None:
        """The result of `Calculation`'s steps, or None for the rare types and steps that only numpy has."""
        single = working.itemsize == 4
        ends = source.dtype, dtype
        if not source.size or not all(end in _TYPES for end in ends) or not all(n in _OPERATIONS for n, _ in steps):
            return None
        if dtype == np.int32 if single else np.float16 in ends:
            return None
        if single and dtype.kind == "i":
            steps = [*steps, ("ROUND", ())]
        arrays: list[Array] = []  # Keeps the operands alive during the call.
        records = [record for step in steps for record in _records(*step, working, source.shape, arrays)]
        source, result = np.ascontiguousarray(source), np.empty(source.shape, dtype)
        function = self._library.calculate_float if single else self._library.calculate_double
        failed = function(
            _address(source), _TYPES[source.dtype], _address(result), _TYPES[dtype], source.size, source.shape[-1],
            b"".join(records), len(records),
        )  # fmt: skip
        if failed:
            raise MemoryError
        return result

    def depthwise(self, padded: Array, weights: Array, rows: Sequence[int], columns: Sequence[int]) -> Array:
        """Both arrays are contiguous float32. A window starts with its outputs, taps, stride and dilation."""
        sums = np.empty((rows[0], columns[0], padded.shape[-1]), np.float32)
        geometry = _GEOMETRY.pack(*rows[:4], *columns[:4], *padded.shape[1:])
        self._library.depthwise(_address(padded), geometry, _address(weights), _address(sums))
        return sums

    def direct(
        self, padded: Array, weights: Array, offsets: Array | None, rows: Sequence[int], columns: Sequence[int],
        outputs: int, run: int,
    ) -> Array:  # fmt: skip
        """float32 sums; or, with `run`, int32 sums that are added up from float32 sums of that many products."""
        weights = np.ascontiguousarray(weights, weights.dtype if weights.dtype in _TYPES else np.float32)
        sums = np.empty((rows[0], columns[0], outputs), np.int32 if run else np.float32)
        failed = self._library.direct(
            _address(padded), _GEOMETRY.pack(*rows[:4], *columns[:4], *padded.shape[1:]), _address(weights),
            _TYPES[weights.dtype], None if offsets is None else _address(offsets), len(weights), run, _address(sums),
            outputs,
        )  # fmt: skip
        if failed:
            raise MemoryError
        return sums


def _records(
    operation: str, operands: tuple[Any, ...], working: np.dtype[Any], shape: tuple[int, ...], arrays: list[Array]
) -> Iterator[bytes]:
    code = _OPERATIONS[operation]
    if operation == "LOOK_UP":
        table: LookupTable = operands[0]
        yield _RECORD.pack(code, _TABLE, 0, _address(table.entries))
        yield _RECORD.pack(0, _TABLE, 0, _address(table.rises))
        code, operands = 0, (table.start, table.end, table.step, table.slope_below, table.slope_above)
    for operand in operands or (0,):
        if isinstance(operand, np.ndarray):
            whole = operand if operand.shape in (shape, shape[-1:]) else np.broadcast_to(operand, shape)
            arrays.append(np.ascontiguousarray(whole, working))
            yield _RECORD.pack(code, whole.size, 0, _address(arrays[-1]))
        else:
            yield _RECORD.pack(code, 0, operand, 0)
        code = 0


def _address(array: Array) -> int:
    return array.ctypes.data


@cache
def loops() -> NativeLoops | None:
    """None without a C compiler, a writable cache, or a processor that the C file has code for."""
    from rkdiff.util.c_compiler import build_c

    try:
        flags = None if os.environ.get(SWITCH) else _processor_flags()
        return None if flags is None else NativeLoops(build_c(_SOURCE, flags=(*flags, *_FLAGS)))
    except (RkdiffError, OSError):
        return None


def _processor_flags() -> list[str] | None:
    """Named one by one, not as -march=native, so that machines which share a cache get their own builds."""
    machine = os.uname().machine
    if machine != "x86_64":
        return [] if machine == "aarch64" else None
    with open("/proc/cpuinfo") as lines:
        features = set(next((line for line in lines if line.startswith("flags")), "").split())
    if not features.issuperset(_AVX2):
        return None
    wide = (*_AVX512, "prefer-vector-width=512") if features.issuperset(_AVX512) else ()
    return [f"-m{feature}" for feature in (*_AVX2, *wide)]
