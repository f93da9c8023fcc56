"""How a command is started: directly, or under qemu-user when it is built for another processor."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from rkdiff.capture.live.machines import host_machine, machine_of
from rkdiff.errors import RkdiffError
from rkdiff.util.c_compiler import CROSS_TRIPLES

_EMULATOR = re.compile(rf"qemu-({'|'.join(CROSS_TRIPLES)})(-static)?")
_EMULATOR_OPTION_WITH_VALUE = re.compile(r"--?([LsEU0rBRdDp]|cpu|dfilter|seed|trace|plugin)")


@dataclass(frozen=True)
class ProgramInvocation:
    command: tuple[str, ...]
    machine: str
    emulator: tuple[str, ...] = ()
    """qemu and its options, for a program that needs it."""

    @property
    def sysroot(self) -> str:
        """Where qemu looks for the program's libraries first."""
        given = [value for option, value in pairwise(self.emulator) if option == "-L"]
        return given[-1] if given else default_sysroot(self.machine)

    def arguments(self, variables: Mapping[str, str], *emulator_options: str) -> list[str]:
        """The whole command line. An emulator is told to give `variables`, which may hold no comma, to the program."""
        if not self.emulator:
            return list(self.command)
        settings = [part for name, value in variables.items() for part in ("-E", f"{name}={value}")]
        return [*self.emulator, *settings, "-L", self.sysroot, *emulator_options, *self.command]


def default_sysroot(machine: str) -> str:
    cross = Path("/usr", CROSS_TRIPLES[machine])
    return os.environ.get("QEMU_LD_PREFIX") or str(cross if cross.is_dir() else "/")


def find_invocation(command: Sequence[str]) -> ProgramInvocation:
    """Checks that the program is there, and qemu too if it needs that."""
    if not command:
        raise RkdiffError("there is no command to run")
    path = _executable(command[0])
    if named := _EMULATOR.fullmatch(Path(command[0]).name):
        first = 1
        while first < len(command) and command[first].startswith("-"):
            first += 2 if _EMULATOR_OPTION_WITH_VALUE.fullmatch(command[first]) else 1
        if first >= len(command):
            raise RkdiffError(f"{command[0]} is given no program to run")
        program = _executable(command[first], search=False)
        if machine_of(Path(program)) != named[1]:
            raise RkdiffError(f"{command[first]}: {named[0]} runs {named[1]} executables, and this is not one")
        return ProgramInvocation((program, *command[first + 1 :]), named[1], (path, *command[1:first]))
    machine = machine_of(Path(path)) or host_machine()
    if machine == host_machine() or (machine, host_machine()) == ("arm", "aarch64"):
        return ProgramInvocation(tuple(command), machine)
    if machine not in CROSS_TRIPLES:
        raise RkdiffError(f"{command[0]}: it is built for {machine}, and this machine is {host_machine()}")
    emulator = find_tool((f"qemu-{machine}", f"qemu-{machine}-static"), "qemu-user")
    return ProgramInvocation((path, *command[1:]), machine, (emulator,))


def find_tool(names: Sequence[str], package: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return path
    raise RkdiffError(f"this needs {names[0]}, which is not installed: run `sudo apt install {package}`")


def _executable(name: str, search: bool = True) -> str:
    if found := shutil.which(name if search else os.path.abspath(name)):
        return found
    if os.path.isdir(name):
        raise RkdiffError(f"{name}: it is a folder, not a program")
    if not os.path.exists(name):
        raise RkdiffError(f"{name}: no such program")
    if os.access(name, os.X_OK):
        raise RkdiffError(f"{name}: it is not on PATH; write ./{name}")
    raise RkdiffError(f"{name}: it is not executable; put its interpreter in front, or run chmod +x on it")
