"""A setting of the C library's allocator, for a process that makes and drops arrays of many megabytes."""

import ctypes

from rkdiff.util.limits import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """By default glibc returns each large array to the kernel, and the page faults take a fifth of `layers`' time."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
        mallopt(_M_TRIM_THRESHOLD, 128 * MIB)
