"""Child processes that never outlive rkdiff, however it ends."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import NamedTuple

SHELL = "/bin/sh"
_GUARD = 'read -r _; kill -s KILL -- "-$1"'
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Streams(NamedTuple):
    """The descriptors that a program gets; by default, rkdiff's own."""

    stdin: int = 0
    stdout: int = 1
    stderr: int = 2


NO_STREAMS = Streams(DEVNULL, DEVNULL, DEVNULL)


@contextmanager
def guarded(command: Sequence[str], descriptors: Mapping[int, int], environment: Mapping[str, str]) -> Iterator[int]:
    """Run a command in a session of its own, so that Ctrl-C reaches only rkdiff, and kill its group at the end.

    `descriptors` says, in order, which of ours goes to each number. A shell waits on a pipe from this process; the
    pipe closes even on SIGKILL, and the shell then kills the group.
    """
    actions = [
        (os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0)
        if ours == DEVNULL
        else (os.POSIX_SPAWN_DUP2, ours, number)
        for number, ours in descriptors.items()
    ]
    try:
        pid = os.posix_spawnp(
            command[0], list(command), environment, file_actions=actions, setsid=True, setsigdef=_IGNORED_BY_PYTHON
        )
    except NotImplementedError:
        # Pythons built against an old glibc, such as conda's, lack the flag.
        pid = os.posix_spawnp(
            "setsid", ["setsid", *command], environment, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON
        )
    try:
        guard = [SHELL, "-c", _GUARD, "rkdiff-guard", str(pid)]
        with Popen(guard, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True):
            yield pid
    finally:
        for kill in (os.kill, os.killpg):  # The first is for a child that has no group of its own yet.
            with suppress(ProcessLookupError):
                kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


@contextmanager
def received_signals() -> Iterator[list[int]]:
    """Collects SIGINT, SIGTERM and SIGHUP, so that the caller can end its children between two steps of its work."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda arrived, _: received.append(arrived))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if threading.current_thread() is threading.main_thread() and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
