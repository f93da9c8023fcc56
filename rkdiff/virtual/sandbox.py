"""Keeps the machine's own nodes from programs that bypass the preloaded library, with Linux's Landlock."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Started = TypeVar("Started")

MACHINE_NODES = (Path("/dev/dri"), Path("/dev/accel"), Path("/dev/rknpu"))

_LIBC = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
"""The same on all architectures."""
_ASK_FOR_VERSION = _PATH_BENEATH = 1
_FIRST_VERSION_WITH_RENAMES = 2
_SET_NO_NEW_PRIVILEGES = 38
_FILE_RIGHTS = 1 << 1 | 1 << 2
"""WRITE_FILE and READ_FILE."""
_FOLDER_RIGHTS = _FILE_RIGHTS | 1 << 5 | 1 << 6 | 1 << 13
"""Also REMOVE_FILE, MAKE_CHAR and REFER, which is to rename from one folder to another."""


def has_landlock() -> bool:
    return bool(_LIBC.syscall(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION) >= _FIRST_VERSION_WITH_RENAMES)


def start_confined(start: Callable[[], Started], nodes: Collection[Path] = MACHINE_NODES) -> Started:
    """Call `start` so that the processes that it starts can neither open, remove nor replace any of `nodes`.

    Nothing is restricted on a machine that has none of them, or whose kernel is older than 5.19.
    """
    if not (any(node.exists() for node in nodes) and has_landlock()):
        return start()

    def confined() -> Started:
        _restrict_this_thread(nodes)
        return start()

    # A restriction holds for one thread and its children, and cannot be lifted.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(confined).result()


def _restrict_this_thread(nodes: Collection[Path]) -> None:
    ruleset = _checked(_LIBC.syscall(_CREATE_RULESET, struct.pack("=Q", _FOLDER_RIGHTS), 8, 0))
    try:
        for path in _all_but(nodes):
            with suppress(OSError):  # What rkdiff cannot reach, the program cannot either.
                fd = os.open(path, os.O_PATH)
                rule = struct.pack("=Qi", _FOLDER_RIGHTS if os.path.isdir(path) else _FILE_RIGHTS, fd)
                _LIBC.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                os.close(fd)
        _checked(_LIBC.prctl(_SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_LIBC.syscall(_RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _all_but(nodes: Collection[Path]) -> Iterator[Path]:
    """Landlock can only allow, so everything beside the way to the nodes is listed."""
    folders = {folder for node in nodes for folder in node.parents}
    for folder in folders:
        yield from (path for path in folder.iterdir() if not (path in folders or path in nodes or path.is_symlink()))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock failed: {os.strerror(ctypes.get_errno())}")
    return result
