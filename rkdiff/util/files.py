"""Reading files within limits and writing them atomically."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rkdiff.errors import RkdiffError
from rkdiff.util import limits


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or source in front of any trouble raised inside, once."""
    try:
        yield
    except OSError as error:
        raise RkdiffError(f"{source}: {_cause(error, source)}") from error
    except RkdiffError as error:
        # `vendor:model.onnx` stands in for the `model.onnx` that an inner step named.
        first, _, rest = str(error).partition(": ")
        if str(error).startswith(f"{source}: "):
            raise
        named_within = rest and str(source).endswith((f":{first}", f"/{first}"))
        error.args = (f"{source}: {rest if named_within else error}",)
        raise


def _cause(error: OSError, source: object) -> str:
    """Also name the file that may not be written when it lies elsewhere, as a cache in a read-only home does."""
    refused = error.filename if error.errno in (errno.EACCES, errno.EROFS) else None
    if isinstance(refused, str) and Path(refused).resolve().parent != Path(str(source)).resolve().parent:
        return f"{refused}: {error.strerror}"
    return error.strerror or str(error)


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    """The content of a file or pipe."""
    with naming(path), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            limits.check(status.st_size, limit, "the size in bytes")
            return file.read()
        chunks, total = [], 0
        while chunk := file.read(limits.MIB):
            total += len(chunk)
            limits.check(total, min(limit, limits.TEXT_BYTES), "the size in bytes")
            chunks.append(chunk)
        return b"".join(chunks)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    with naming(path):
        if path.exists() and not path.is_file():
            # Renaming over /dev/stdout or a pipe would replace the device.
            with open(path, "wb") as device:
                yield device
            return
        target = path.resolve()
        partial = target.with_name(f".rkdiff-{os.urandom(8).hex()}.partial")
        try:
            with open(partial, "xb") as file:
                if target.exists():
                    os.chmod(partial, stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_writer(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
