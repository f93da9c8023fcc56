"""Building shipped C source on first use."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rkdiff.errors import RkdiffError
from rkdiff.util import paths
from rkdiff.util.files import naming, read_bytes

CROSS_TRIPLES = {"aarch64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf"}
"""The processors whose programs run under qemu, and what Debian's cross tools call them."""


def build_c(source: Path, machine: str | None = None, flags: Sequence[str] = ()) -> Path:
    """The cached result of compiling a file, or the C files of a folder. `machine` is `aarch64`, `arm` or this one."""
    machine = machine or platform.machine()
    files = sorted(source.glob("*.[ch]")) if source.is_dir() else [source]
    key = repr(([read_bytes(file) for file in files], list(flags), platform.libc_ver())).encode()
    with naming(source.name):
        folder = paths.cache_dir("built")
        built = folder / f"{source.stem}-{machine}-{hashlib.sha256(key).hexdigest()[:16]}"
        if built.exists():
            return built
        compiler = _compiler(machine)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            partial = Path(scratch) / built.name
            command = [*compiler, "-O2", "-o", str(partial), *(str(file) for file in files if file.suffix == ".c")]
            command += flags
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise RkdiffError(f"{compiler[0]} could not build it:\n{done.stderr.strip()[-2000:]}")
            with open(partial, "rb") as file:
                os.fsync(file.fileno())
            os.replace(partial, built)
    return built


def _compiler(machine: str) -> list[str]:
    if machine != platform.machine():
        triple = CROSS_TRIPLES.get(machine, f"{machine}-linux-gnu")
        cross = f"{triple}-gcc"
        if shutil.which(cross):
            return [cross]
        raise RkdiffError(f"building it for {machine} needs {cross}: apt install gcc-{triple.replace('_', '-')}")
    if chosen := shlex.split(os.environ.get("CC", "")):
        if shutil.which(chosen[0]):
            return chosen
        raise RkdiffError(f"the C compiler {chosen[0]}, named by CC, is not installed")
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise RkdiffError("building it needs a C compiler (cc, gcc or clang): apt install gcc libc6-dev")
