"""A conversation with gdb over its machine interface."""

from __future__ import annotations

import fcntl
import os
import re
import select
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

from rkdiff.capture.live.children import Streams, guarded
from rkdiff.errors import RkdiffError

PROGRAM_STREAMS = "<&3 >&4 2>&5 3<&- 4>&- 5>&-"
"""The redirections with which a child of gdb takes over the streams that were set aside for it."""

NOT_OUR_CALL = "$_gthread != $calling"
"""A breakpoint's condition that keeps it from stopping a function that rkdiff has called."""

_ANSWER_SECONDS = 120
_RESULT = re.compile(rb"\d+\^")
_FRAME = re.compile(rb',frame=\{.*,arch="[^"]*"\}')
"""Of no use in a stop, and most of the time that it takes to parse one."""
_EVENTS = (b"*stopped", b"=thread-group-started", b"=thread-group-exited", b"=thread-created", b"=thread-exited")
_SETTINGS = (
    "auto-load off",
    "confirm off",
    "width 0",
    "height 0",
    "language c",
    "mi-async on",
    "print frame-arguments none",
    "print inferior-events off",
    # The system's detached debug files take longer to load than most programs take to run.
    "debug-file-directory /nonexistent",
)


class GdbError(RkdiffError):
    """gdb refused a command."""


class GdbLostError(RkdiffError):
    """gdb ended or stopped answering."""


class GdbEvent(NamedTuple):
    name: str
    details: dict[str, Any]


@lru_cache(256)
def _parse(line: bytes) -> dict[str, Any]:
    """Cached, because a program's loop gives the same few lines again and again."""
    from pygdbmi.gdbmiparser import parse_response

    return parse_response(line.decode(errors="replace"))


@lru_cache(64)
def quoted(text: str) -> str:
    """One argument of a machine-interface command."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(text))
    return '"' + "".join(plain) + '"'


class Gdb:
    """Sends commands and reads up to each one's result; pygdbmi's own reader waits a fixed time instead."""

    def __init__(self, commands: int, answers: int) -> None:
        self._commands, self._answers = commands, answers
        self._ready = select.poll()
        self._ready.register(answers, select.POLLIN)
        self._token = 0
        self._partial = b""
        self._lines: deque[bytes] = deque()
        self._events: deque[GdbEvent] = deque()
        self._remarks: deque[bytes] = deque(maxlen=8)

    def run(self, command: str) -> dict[str, Any]:
        self._token += 1
        try:
            os.write(self._commands, f"{self._token}{command}\n".encode())
        except BrokenPipeError:
            raise self._lost("ended") from None
        deadline = time.monotonic() + _ANSWER_SECONDS
        while (line := self._next_line(deadline)) is not None:
            if not line.startswith(b"%d^" % self._token):
                self._keep(line)
                continue
            record = _parse(line[line.index(b"^") :])
            if record["message"] == "error":
                raise GdbError(record["payload"]["msg"])
            return record["payload"] or {}
        raise self._lost(f"gave no answer in {_ANSWER_SECONDS} s")

    def console(self, command: str) -> None:
        self.run(f"-interpreter-exec console {quoted(command)}")

    def set(self, *settings: str) -> None:
        for setting in settings:
            self.run(f"-gdb-set {setting}")

    def numbers(self, thread: str, *expressions: str) -> list[int]:
        """The values of C expressions in a stopped thread, as signed 64-bit numbers."""
        array = "{" + ",".join(f"(long long)({expression})" for expression in expressions) + "}"
        value = self.run(f"-data-evaluate-expression --thread {thread} {quoted(array)}")["value"]
        return [int(number) for number in value.strip("{}").split(",")]

    def call(self, thread: str, call: str) -> int:
        """Calls a C function in a stopped thread, with or without its debug information."""
        return self.numbers(thread, "$calling = $_gthread", call, "$calling = 0")[1]

    def event(self, seconds: float) -> GdbEvent | None:
        """The next stop, start or exit, if one comes in time."""
        deadline = time.monotonic() + seconds
        while not self._events and (line := self._next_line(deadline)) is not None:
            self._keep(line)
        return self._events.popleft() if self._events else None

    def remarks(self) -> str:
        """gdb's latest warnings, which say more than its errors do."""
        records = (_parse(line) for line in self._remarks)
        return " ".join(" ".join(str(record["payload"]) for record in records).split())

    def _keep(self, line: bytes) -> None:
        if line.startswith(_EVENTS):
            record = _parse(_FRAME.sub(b"", line))
            self._events.append(GdbEvent(record["message"], record["payload"] or {}))
        elif not line.startswith((b"=", b"*", b"~", b"(gdb)")) and not _RESULT.match(line):
            self._remarks.append(line)

    def _next_line(self, deadline: float) -> bytes | None:
        while not self._lines:
            if not self._ready.poll(max(0.0, deadline - time.monotonic()) * 1000):
                return None
            data = os.read(self._answers, 1 << 16)
            if not data:
                raise self._lost("ended")
            *lines, self._partial = (self._partial + data).split(b"\n")
            self._lines.extend(lines)
        return self._lines.popleft()

    def _lost(self, how: str) -> GdbLostError:
        return GdbLostError(f"gdb {how}: {self.remarks()}".removesuffix(": "))


@contextmanager
def open_gdb(executable: str, streams: Streams, environment: Mapping[str, str]) -> Iterator[Gdb]:
    """Start gdb, with `streams` set aside for the program. When gdb is killed, the kernel kills all that it traces."""
    with ExitStack() as stack:
        with ExitStack() as gdb_ends:
            gdb_reads, commands = _pipe(gdb_ends, stack)
            answers, gdb_writes = _pipe(stack, gdb_ends)
            descriptors = {**dict(enumerate(streams, 3)), 0: gdb_reads, 1: gdb_writes, 2: gdb_writes}
            stack.enter_context(guarded([executable, "--nx", "--quiet", "--interpreter=mi3"], descriptors, environment))
        gdb = Gdb(commands, answers)
        gdb.set(*_SETTINGS, "variable $calling = 0")
        with suppress(GdbError):  # Not every build has it.
            gdb.set("debuginfod enabled off")
        yield gdb


def _pipe(closes_reader: ExitStack, closes_writer: ExitStack) -> tuple[int, int]:
    """A pipe with numbers above those that the program's streams are moved to."""
    ends = []
    for low, owner in zip(os.pipe(), (closes_reader, closes_writer), strict=True):
        ends.append(fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 10))
        os.close(low)
        owner.callback(os.close, ends[-1])
    return ends[0], ends[1]
