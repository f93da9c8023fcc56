"""Where a capture is kept, so that neither a kill nor a full disk loses it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace
from rkdiff.trace.storage import encode_trace, save_trace
from rkdiff.util.files import naming, write_atomically

_SPARE_FOLDERS = ("/var/tmp", "/dev/shm")


class Destination:
    def __init__(self, path: Path, sources: Iterable[str] = ()) -> None:
        """Fails now, and not after a long run, if the file cannot be written or is one of the capture's `sources`."""
        self.path = path
        with naming(path):
            if path.is_dir():
                raise RkdiffError("it is a folder; name a file for the trace")
            self._is_stream = path.exists() and not path.is_file()
            if path.is_file() and any(os.path.isfile(source) and path.samefile(source) for source in sources):
                raise RkdiffError("the trace would take the place of what is being captured")
            if not self._is_stream:
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
        self._partial = path.with_name(f"{path.name}.partial")

    def checkpoint(self, trace: Trace) -> None:
        """Keeps the trace so far beside the file, which may hold an earlier, finished one."""
        if not self._is_stream:
            with suppress(RkdiffError):
                save_trace(trace, self._partial)

    def save(self, trace: Trace) -> None:
        content = encode_trace(trace)
        try:
            write_atomically(self.path, content)
        except RkdiffError as error:
            # A run on a board may not be repeatable.
            spare = _save_elsewhere(content) if trace.loaded else None
            raise RkdiffError(f"{error}; the trace is in {spare} instead" if spare else str(error)) from None
        with suppress(OSError):
            self._partial.unlink()


def _save_elsewhere(content: bytes) -> Path | None:
    for folder in (os.environ.get("TMPDIR") or "/tmp", *_SPARE_FOLDERS):
        path = Path(folder, f"rkdiff-{os.urandom(4).hex()}.rktrace")
        with suppress(RkdiffError):
            write_atomically(path, content)
            return path
    return None
