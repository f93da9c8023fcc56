"""Finds the vendor's runtime, librknnrt, and its version."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rkdiff.capture.live.machines import host_machine, machine_of
from rkdiff.errors import RkdiffError
from rkdiff.util.files import read_bytes

LIBRARY = "librknnrt.so"
_FOLDERS = ("/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib", "/usr/lib", "/usr/lib64", "/usr/local/lib")
_BANNER = re.compile(rb"librknnrt version: (\d[\w.]*)[ -~]{0,100}")
_MAPPED = re.compile(rb" (/.*/librknn(?:rt|_api)[^/\n]*)$", re.MULTILINE)


class Runtime(NamedTuple):
    path: Path
    version: str
    """Such as 2.3.0; empty if the file does not say."""
    banner: str
    """The version with its commit and date, as the runtime logs it."""
    machine: str

    @property
    def release(self) -> str:
        """Such as `2.3.0 (c949ad889d@2024-11-07T11:35:33)`."""
        return self.banner.partition(": ")[2]


def find_runtime(path: Path | None = None) -> Runtime | None:
    """The runtime at a path or in a folder; without one, the copy that the dynamic loader would pick here."""
    if path is not None:
        return read_runtime(path / LIBRARY if path.is_dir() else path)
    return next((runtime for runtime in runtime_copies() if runtime.machine == host_machine()), None)


def runtime_copies() -> list[Runtime]:
    """Every installed copy, in the order in which the loader looks."""
    copies: dict[Path, Runtime] = {}
    for path in _candidates():
        if os.path.isfile(path) and path.resolve() not in copies:
            with suppress(RkdiffError):
                copies[path.resolve()] = read_runtime(path)
    return list(copies.values())


def runtime_in_process(pid: int) -> Runtime | None:
    """The copy that a running program has loaded."""
    with suppress(OSError, RkdiffError):
        if found := _MAPPED.search(Path(f"/proc/{pid}/maps").read_bytes()):
            return read_runtime(Path(os.fsdecode(found[1])))
    return None


def read_runtime(path: Path) -> Runtime:
    """The version is the text that the library would print; nothing in it is run."""
    content, machine = read_bytes(path), machine_of(path)
    if machine is None or b"rknn_init" not in content:
        raise RkdiffError(f"{path}: this is not the vendor's runtime, a shared library that has rknn_init")
    found = _BANNER.search(content)
    return Runtime(path, found[1].decode() if found else "", found[0].decode() if found else "", machine)


def _candidates() -> Iterator[Path]:
    preloaded = re.split(r"[: ]", os.environ.get("LD_PRELOAD", ""))
    yield from (Path(name) for name in preloaded if Path(name).name.startswith(LIBRARY))
    if search := os.environ.get("LD_LIBRARY_PATH"):
        yield from (Path(folder, LIBRARY) for folder in re.split(r"[:;]", search))
    if ldconfig := shutil.which("ldconfig", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"):
        cache = os.fsdecode(subprocess.run([ldconfig, "-p"], capture_output=True, check=False).stdout)
        yield from map(Path, re.findall(rf"^\s*{re.escape(LIBRARY)} .* => (.*)$", cache, re.MULTILINE))
    yield from (Path(folder, LIBRARY) for folder in _FOLDERS)
