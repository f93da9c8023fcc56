"""A board's NPU, reached through OpenSSH."""

from __future__ import annotations

import inspect
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple
from importlib import import_module
from typing import Any

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor, ExecutionError
from rkdiff.execute.drivers.agent import GREETING
from rkdiff.execute.drivers.detect import Npu
from rkdiff.execute.drivers.node import LOCK_SECONDS
from rkdiff.util import limits
from rkdiff.util.child_process import ChildFailed, JsonLines

AGENT_MODULES = (
    "errors",
    *(f"kernel.{name}" for name in ("ioctl", "drm", "rknpu", "rocket")),
    "execute.device",
    *(f"execute.drivers.{name}" for name in ("detect", "node", "rknpu_node", "rocket_node", "local", "agent")),
)
"""Each after those that it imports."""

# Nothing that the user typed is in the command, which the board's shell reads. Nothing is written to the board's disk.
_REMOTE_COMMAND = "python3 -I -c 'import sys; i = sys.stdin.buffer; exec(i.read(int(i.readline())))'"
_LOADER = """
import sys, types
if sys.version_info < (3, 8):
    sys.exit("python3 is older than 3.8")
for name, source in {sources!a}:
    module = sys.modules[name] = types.ModuleType(name)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
    exec(compile(source, name, "exec"), module.__dict__)
module.serve({timeout!r})
"""
# No part may start with a dash, and none may hold what a shell would act on if ssh hands it to a ProxyCommand.
_HOST = re.compile(r"(ssh://)?(\w[\w.@+-]*@)?[\w\[:][\w.:%\[\]-]*", re.ASCII)
_OPTIONS = ("-T", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=5")
_MOST_LOGIN_LINES = 10_000
_COMMAND_NOT_FOUND = 127
_SLOWEST_BYTES_A_SECOND = 50_000


def agent_program(timeout: float) -> bytes:
    packages = [(f"rkdiff{name}", "") for name in ("", ".kernel", ".execute", ".execute.drivers")]
    modules = [(f"rkdiff.{name}", inspect.getsource(import_module(f"rkdiff.{name}"))) for name in AGENT_MODULES]
    program = _LOADER.format(sources=packages + modules, timeout=float(timeout)).encode()
    return b"%d\n%s" % (len(program), program)


class RemoteNode:
    """The calls of a DeviceNode, made on another machine."""

    def __init__(self, host: str, timeout: float) -> None:
        self._host = host
        # rknpu waits up to three times its timeout.
        self._answer_seconds = 3 * timeout + LOCK_SECONDS + 30
        self._usable = True
        command = _ssh_command(host)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        self._lines = JsonLines(self._ssh)
        try:
            with self._exchange():
                self._lines.requests.write(agent_program(timeout))
                self._lines.requests.flush()
                self._await_greeting()
                answer = self._receive()
            self.npu = Npu(*self._result(answer))
        except BaseException:
            self._ssh.terminate()
            self.close()
            raise

    def allocate(self, size: int, written_by_device: bool = False) -> int:
        return int(self._call("allocate", size, written_by_device))

    def free(self, address: int) -> None:
        # After a lost connection or a Ctrl-C, the agent frees everything itself.
        if self._usable:
            self._call("free", address)

    def write(self, address: int, offset: int, data: bytes | memoryview) -> None:
        self._call("write", address, offset, data=data)

    def read(self, address: int, offset: int, size: int) -> bytes:
        return bytes(self._call("read", address, offset, size, expected=size) or b"")

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None) -> None:
        self._call("submit", [[astuple(task) for task in tasks] for tasks in cores], flags)

    def close(self) -> None:
        """Waits for a job that is still running, and for the agent to free the buffers."""
        self._usable = False
        with suppress(OSError):
            self._lines.requests.close()
        try:
            with suppress(ChildFailed), self._lines.exchange(self._answer_seconds):
                while self._lines.replies.read(limits.MIB):
                    pass
                self._ssh.wait()
        finally:
            self._ssh.kill()
            self._ssh.wait()
            self._lines.close()
            self._log.close()

    def _call(self, call: str, *arguments: object, data: bytes | memoryview = b"", expected: int = 0) -> Any:
        with self._exchange(len(data) + expected):
            self._lines.send({"call": call, "arguments": arguments, "size": len(data)}, data)
            answer = self._receive(expected)
        return self._result(answer)

    def _await_greeting(self) -> None:
        """Login scripts may print before the agent does."""
        for _ in range(_MOST_LOGIN_LINES):
            line = self._lines.replies.readline(limits.MIB)
            if line == GREETING:
                return
            if not line:
                break
        raise EOFError

    def _receive(self, expected: int = 0) -> dict[str, Any]:
        answer: dict[str, Any] = self._lines.receive()
        if answer["size"]:
            answer["result"] = self._lines.replies.read(expected)
            if len(answer["result"]) != answer["size"]:
                raise EOFError
        return answer

    def _result(self, answer: dict[str, Any]) -> Any:
        if "stopped" in answer:
            raise ExecutionError(answer["stopped"], answer["task"])
        if "error" in answer:
            raise RkdiffError(f"{self._host}: {answer['error']}")
        return answer.get("result")

    @contextmanager
    def _exchange(self, size: int = 0) -> Iterator[None]:
        """One request and its answer. If it fails half way, the connection cannot be used again."""
        if not self._usable:
            raise RkdiffError(f"{self._host}: the connection is closed")
        self._usable = False
        try:
            with self._lines.exchange(self._answer_seconds + size / _SLOWEST_BYTES_A_SECOND):
                yield
        except ChildFailed as failure:
            raise RkdiffError(f"{self._host}: {self._why_lost(failure.status)}") from failure
        self._usable = True

    def _why_lost(self, status: int | None) -> str:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 2000, 0))
        said = " ".join(self._log.read().decode(errors="replace").strip().splitlines()[-2:])
        if status == _COMMAND_NOT_FOUND:
            return f"the board needs python3 ({said})"
        if not hasattr(self, "npu"):
            return f"no connection: {said or 'it does not answer'}"
        return f"the connection was lost, so the board may have hung{said and f' ({said})'}"


def _ssh_command(host: str) -> list[str]:
    if not _HOST.fullmatch(host):
        raise RkdiffError(
            f"{host!r} is not a host: give USER@BOARD, a name from ~/.ssh/config or ssh://USER@BOARD:PORT"
        )
    try:
        ssh = shlex.split(os.environ.get("RKDIFF_SSH", "")) or ["ssh"]
    except ValueError as error:
        raise RkdiffError(f"RKDIFF_SSH: {error}") from error
    if not shutil.which(ssh[0]):
        raise RkdiffError(f"--host needs {ssh[0]}, which is not installed: apt install openssh-client")
    # Ctrl-C reaches the terminal's whole process group. ssh has to outlive it to see the running job end.
    return ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh", *ssh, *_OPTIONS, "--", host, _REMOTE_COMMAND]
