"""The software NPU's inner loops in C, built on first use. Where they cannot be built, numpy does the same work."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rkdiff.errors import RkdiffError

SWITCH = "RKDIFF_NO_C"
"""An environment variable. If it is set, nothing is compiled."""
SMALL_WORK = 1 << 21
"""A process does this many multiplications in numpy before it loads the loops, so that a short command never waits
for a compiler. On so little work the two give the same bits."""
_WORK_OF_A_CALL = 1 << 14
_SOURCE = Path(__file__).with_name("c")
_FLAGS = ("-O3", "-shared", "-fPIC", "-fno-trapping-math", "-fno-math-errno", "-ffp-contract=off")
_AVX2 = ("avx2", "fma", "f16c")
_AVX512 = ("avx512f", "avx512bw", "avx512dq", "avx512vl")
_DONE, _DECLINED, _NO_MEMORY = range(3)

Loops = Callable[[Any, Any, bool, Any], int]
_work_done = 0


def calculate(source: Any, steps: list[Any], integer: bool, target: NDArray[Any]) -> bool:
    """Store the result of a `Calculation`, unless it has a rare type or step, or reads memory that it writes."""
    global _work_done
    if _work_done <= SMALL_WORK:
        _work_done += _WORK_OF_A_CALL + target.size * getattr(source, "depth", 1)
        if _work_done <= SMALL_WORK:
            return False
    function = loops()
    status = function(source, steps, integer, target) if function else _DECLINED
    if status == _NO_MEMORY:
        raise MemoryError
    return status == _DONE


@cache
def loops() -> Loops | None:
    """None without a C compiler, a writable cache, or a processor that the C files have code for."""
    try:
        flags = None if os.environ.get(SWITCH) else _processor_flags()
        return None if flags is None else built_with(flags)
    except (RkdiffError, OSError):
        return None


def built_with(processor_flags: Sequence[str]) -> Loops:
    import ctypes

    from rkdiff.util.c_compiler import build_c

    function = ctypes.PyDLL(str(build_c(_SOURCE, flags=(*processor_flags, *_FLAGS, "-lm")))).calculate
    function.argtypes = ctypes.py_object, ctypes.py_object, ctypes.c_int, ctypes.py_object
    return function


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
