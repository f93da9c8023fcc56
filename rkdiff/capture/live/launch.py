"""Starts a command under gdb, which attaches to qemu's stub if the program is emulated."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rkdiff.capture.live.children import NO_STREAMS, SHELL, Streams, guarded, has_ended
from rkdiff.capture.live.gdb import PROGRAM_STREAMS, Gdb, GdbError, open_gdb
from rkdiff.capture.live.invocation import ProgramInvocation, find_tool
from rkdiff.capture.live.machines import convention_of, host_machine
from rkdiff.errors import RkdiffError
from rkdiff.util.c_compiler import CROSS_TRIPLES

_GUEST_BASES = {"arm": 1 << 36}
"""qemu is told where to put a 32-bit program, because it would otherwise choose a place itself."""
_SCRIPT = "RKDIFF_LAUNCH"
# gdb embeds Python, and with PYTHONUNBUFFERED it writes its answers a byte at a time.
_NOT_FOR_GDB = ("LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "PYTHONHOME", "PYTHONPATH", "PYTHONUNBUFFERED")
_SET_BY_GDB = ("SHELL", "LINES", "COLUMNS")
_PTRACE_HELP = (
    "gdb may not trace programs here. Run `sudo sysctl kernel.yama.ptrace_scope=1`, or start the container with "
    "`--cap-add=SYS_PTRACE --security-opt seccomp=unconfined`, and do not run rkdiff under strace or a debugger"
)


@dataclass(frozen=True)
class Launched:
    gdb: Gdb
    machine: str
    start: Callable[[], None]
    """Lets the program run, once the breakpoints are set."""
    emulator_pid: int | None = None
    guest_base: int = 0
    """Where the program's address 0 lies in qemu's memory."""


def find_gdb(program: ProgramInvocation) -> str:
    """Checks that the program can be followed, and gives the debugger for it."""
    convention_of(program.machine)
    if not program.emulator:
        return find_tool(("gdb", "gdb-multiarch"), "gdb")
    native = ("gdb",) if host_machine() == "aarch64" else ()
    return find_tool(("gdb-multiarch", f"{CROSS_TRIPLES[program.machine]}-gdb", *native), "gdb-multiarch")


@contextmanager
def launched(program: ProgramInvocation, streams: Streams, variables: Mapping[str, str]) -> Iterator[Launched]:
    """`variables` are added to the environment of the program alone. Nothing is left running afterwards."""
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_FOR_GDB}
    if program.emulator:
        with (
            open_gdb(find_gdb(program), NO_STREAMS, environment) as gdb,
            _emulator(gdb, program, streams, variables) as pid,
        ):
            yield Launched(
                gdb, program.machine, lambda: gdb.console("continue &"), pid, _GUEST_BASES.get(program.machine, 0)
            )
        return
    environment |= {"SHELL": SHELL, _SCRIPT: _script(program.command, variables)}
    with open_gdb(find_gdb(program), streams, environment) as gdb:
        gdb.set("non-stop on", "detach-on-fork off", "schedule-multiple on", "disable-randomization off")
        # The command travels in a variable, so that none of it passes through gdb's own parsing.
        gdb.run(f"-file-exec-file {SHELL}")
        gdb.console(f'set args -c "${_SCRIPT}"')
        yield Launched(gdb, program.machine, lambda: _run(gdb))


def _run(gdb: Gdb) -> None:
    try:
        gdb.run("-exec-run")
    except GdbError as error:
        remarks = gdb.remarks()
        if "ptrace" in remarks or "Could not trace" in remarks:
            raise RkdiffError(_PTRACE_HELP) from None
        raise RkdiffError(f"gdb could not start the program: {error} {remarks}".strip()) from None


def _script(command: Sequence[str], variables: Mapping[str, str]) -> str:
    """Gives the program its streams, and its environment as it was before gdb."""
    changed = (*_NOT_FOR_GDB, *_SET_BY_GDB)
    wanted = {name: os.environ[name] for name in changed if name in os.environ} | dict(variables)
    exports = [f"export {name}={shlex.quote(value)}" for name, value in wanted.items()]
    return "\n".join(
        [f"unset {_SCRIPT} {' '.join(changed)}", *exports, f"exec {shlex.join(command)} {PROGRAM_STREAMS}"]
    )


@contextmanager
def _emulator(gdb: Gdb, program: ProgramInvocation, streams: Streams, variables: Mapping[str, str]) -> Iterator[int]:
    with tempfile.TemporaryDirectory(prefix="rkdiff-") as folder:
        socket = Path(folder, "gdb")
        # The program inherits qemu's environment, but qemu itself must not load the program's libraries.
        for_guest_only = {name: value for name, value in variables.items() if name in _NOT_FOR_GDB}
        environment = os.environ | {name: value for name, value in variables.items() if name not in for_guest_only}
        placing = ("-B", hex(_GUEST_BASES[program.machine])) if program.machine in _GUEST_BASES else ()
        command = program.arguments(for_guest_only, *placing, "-g", str(socket))
        with guarded(command, dict(enumerate(streams)), environment) as qemu:
            gdb.console("file " + re.sub(r"(\W)", r"\\\1", os.path.abspath(program.command[0])))
            # qemu looks for a library under the sysroot, then at its own path. So does gdb, but from its own folder.
            gdb.console(f"set sysroot {os.path.abspath(program.sysroot)}")
            search = [os.getcwd(), *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
            gdb.console(f"set solib-search-path {':'.join(map(os.path.abspath, search))}")
            gdb.console("cd /")
            _connect(gdb, socket, qemu)
            socket.unlink()
            yield qemu


def _connect(gdb: Gdb, socket: Path, qemu: int) -> None:
    deadline = time.monotonic() + 30
    while not has_ended(qemu) and time.monotonic() < deadline:
        if socket.exists():
            try:
                gdb.console(f"target remote {socket}")
                return
            except GdbError as error:
                if "refused" not in str(error):
                    raise RkdiffError(f"gdb could not attach to qemu: {error}") from None
        time.sleep(0.005)
    raise RkdiffError("qemu did not start the program. Name the folder of its libraries in QEMU_LD_PREFIX")
