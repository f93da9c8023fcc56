"""Compilers, Python packages and gdb."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata

from rkdiff.capture.vendor.environment import installed_versions
from rkdiff.diagnose.doctor.machine import Machine
from rkdiff.diagnose.doctor.parts import NONE, Component

_PACKAGES = ("rknn-toolkit-lite2", "ai-edge-litert", "tflite-runtime", "ethos-u-vela", "executorch", "rkdiff")
_GDB_SECONDS = 20
_ONLY_ADMINISTRATORS, _NOBODY = "2", "3"
"""Values of Yama's ptrace_scope."""


def tool_parts(machine: Machine) -> Iterator[Component]:
    toolkits = [*(installed_versions() if machine.live else ()), *_versions(machine, "rknn-toolkit2")]
    yield Component("toolkit", ", ".join(dict.fromkeys(toolkits)) or NONE)
    for package in _PACKAGES:
        if versions := _versions(machine, package):
            yield Component(package, ", ".join(versions))
    yield _gdb(machine)


def _versions(machine: Machine, package: str) -> list[str]:
    """In rkdiff's own Python, and in the system's, where a board's programs usually run."""
    homes = ("/usr/lib", "/usr/local/lib", *([os.path.expanduser("~/.local/lib")] if machine.live else ()))
    folders = [str(machine.path(name)) for home in homes for name in machine.find(home, "python3*/*-packages")]
    found = metadata.distributions(name=package, path=[*(sys.path if machine.live else ()), *folders])
    return list(dict.fromkeys(filter(None, (distribution.version for distribution in found))))


def _gdb(machine: Machine) -> Component:
    if machine.live:
        version = _gdb_version(path) if (path := shutil.which("gdb")) else ""
    else:
        version = "installed" if machine.exists("/usr/bin/gdb") else ""
    if not version:
        return Component("gdb", NONE).failing(
            "warning", "`rkdiff capture -- COMMAND` needs a working gdb.", "Install gdb."
        )
    scope = machine.text("/proc/sys/kernel/yama/ptrace_scope")
    if scope == _NOBODY or (scope == _ONLY_ADMINISTRATORS and os.geteuid() != 0):
        fix = "Set it to 1 in /etc/sysctl.d and reboot." if scope == _NOBODY else "Capture as root, or set it to 1."
        return Component("gdb", version).failing(
            "warning", f"kernel.yama.ptrace_scope is {scope}: gdb cannot trace.", fix
        )
    return Component("gdb", version).fitting()


def _gdb_version(path: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        banner = subprocess.check_output([path, "--version"], text=True, errors="replace", timeout=_GDB_SECONDS)
        if found := re.match(r"GNU gdb.* (\S+)", banner):
            return found[1]
    return ""
