"""The processors whose programs can be followed."""

from __future__ import annotations

import platform
import struct
from pathlib import Path
from typing import NamedTuple

from rkdiff.errors import RkdiffError

_ELF = struct.Struct("<4sB13xH")
_ELF_MACHINES = {(2, 62): "x86_64", (2, 183): "aarch64", (1, 3): "i386", (1, 40): "arm"}


class Convention(NamedTuple):
    """The registers of a C call, as gdb names them."""

    arguments: tuple[str, ...]
    result: str


_CONVENTIONS = {
    "x86_64": Convention(("$rdi", "$rsi", "$rdx", "$rcx", "$r8", "$r9"), "$rax"),
    "aarch64": Convention(("$x0", "$x1", "$x2", "$x3", "$x4", "$x5"), "$x0"),
    # The last argument of interest is mmap64's offset, which is aligned to 8 bytes on the stack.
    "arm": Convention(
        (*(f"(unsigned)$r{number}" for number in range(4)), "*(int*)$sp", "*(long long*)($sp+8)"), "(unsigned)$r0"
    ),
}


def host_machine() -> str:
    return platform.machine()


def convention_of(machine: str) -> Convention:
    if machine not in _CONVENTIONS:
        raise RkdiffError(f"capture follows {', '.join(_CONVENTIONS)} programs, not {machine} ones")
    return _CONVENTIONS[machine]


def machine_of(path: Path) -> str | None:
    """What an executable or library is built for; None for a script or a file that cannot be read."""
    try:
        with open(path, "rb") as file:
            magic, word_class, number = _ELF.unpack(file.read(_ELF.size))
    except (OSError, struct.error):
        return None
    return _ELF_MACHINES.get((word_class, number), f"ELF machine {number}") if magic == b"\x7fELF" else None
