"""A child process that answers lines of JSON, and that does not outlive its parent."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from rkdiff.errors import RkdiffError

_LINE_BYTES = 1024 * 1024
# The shell's input ends when rkdiff does, even after SIGKILL, which no handler in rkdiff could see.
_CLEAN_UP = 'while read -r line; do group=$line; done; [ -z "$group" ] || kill -s KILL -- "-$group"; rm -rf -- "$1"'
_open_pipes: set[int] = set()


class ChildFailed(RkdiffError):
    """The child gave no reply."""

    def __init__(self, status: int | None) -> None:
        super().__init__("it gave no answer in time" if status is None else f"it ended with {ending(status)}")
        self.status = status
        """Its return code, or None if it was killed for taking too long."""


def ending(status: int) -> str:
    """`SIGSEGV` or `exit 1`, for a return code."""
    return signal.Signals(-status).name if -status in set(signal.Signals) else f"exit {status}"


class Workspace:
    """A temporary folder, and one process at a time that works in it. Both go when rkdiff ends, however it ends."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rkdiff-"))
        self._process: subprocess.Popen[bytes] | None = None
        source, self._pipe = os.pipe()
        self._cleaner = subprocess.Popen(
            ["/bin/sh", "-c", _CLEAN_UP, "rkdiff-clean-up", self.folder],
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(source)
        _open_pipes.add(self._pipe)

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """Takes the options of `Popen`. The process leads a group of its own, so that its children end with it."""
        self.stop()
        self._process = subprocess.Popen(command, start_new_session=True, **options)
        os.write(self._pipe, b"%d\n" % self._process.pid)
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError):
                os.write(self._pipe, b"\n")
            process.wait()

    def close(self) -> None:
        if self._pipe in _open_pipes:
            self.stop()
            shutil.rmtree(self.folder, ignore_errors=True)
            _open_pipes.remove(self._pipe)
            os.close(self._pipe)
            self._cleaner.wait()


def _close_inherited_pipes() -> None:
    """A forked worker must not keep its parent's children alive, nor end them when it exits."""
    while _open_pipes:
        os.close(_open_pipes.pop())


os.register_at_fork(after_in_child=_close_inherited_pipes)


class JsonLines:
    """The parent's end of the pipes of a process that was started with both `stdin` and `stdout` as pipes."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.process = process
        self.requests: IO[bytes] = process.stdin
        self.replies: IO[bytes] = process.stdout

    def ask(self, request: object, seconds: float | None = None) -> Any:
        with self.exchange(seconds):
            self.send(request)
            return self.receive()

    def send(self, request: object, data: bytes | memoryview = b"") -> None:
        """`data` follows the line as it is."""
        self.requests.write(json.dumps(request).encode() + b"\n")
        self.requests.write(data)
        self.requests.flush()

    def receive(self) -> Any:
        line = self.replies.readline(_LINE_BYTES)
        if not line:
            raise EOFError
        return json.loads(line)

    @contextlib.contextmanager
    def exchange(self, seconds: float | None) -> Iterator[None]:
        """Kills the process when the time is up. That, its end and an unreadable reply all raise `ChildFailed`."""
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.process.kill()

        timer = threading.Timer(threading.TIMEOUT_MAX if seconds is None else seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (OSError, EOFError, ValueError) as error:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            self.process.kill()
            raise ChildFailed(None if late.is_set() else self.process.wait()) from error
        finally:
            timer.cancel()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.requests.close()
        self.replies.close()


class ChildProcess:
    """A local worker in a `Workspace`. It starts at the first request, and again at the next one after it has died."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._command, self._environment = command, environment
        self._workspace = Workspace()
        self.lines: JsonLines | None = None

    @contextlib.contextmanager
    def job_folder(self) -> Iterator[Path]:
        """A folder for the files of one request."""
        with tempfile.TemporaryDirectory(dir=self._workspace.folder, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def ask(self, request: object, seconds: float | None = None) -> Any:
        if self.lines is None or self.lines.process.poll() is not None:
            self._stop()
            variables = {**self._environment, "TMPDIR": str(self._workspace.folder)}
            pipe = subprocess.PIPE
            self.lines = JsonLines(self._workspace.start(self._command, stdin=pipe, stdout=pipe, env=variables))
        try:
            return self.lines.ask(request, seconds)
        except BaseException:
            # After an interrupt, the next reply would answer the wrong request.
            self._stop()
            raise

    def close(self) -> None:
        self._stop()
        self._workspace.close()

    def _stop(self) -> None:
        self._workspace.stop()
        if self.lines:
            self.lines.close()
        self.lines = None
