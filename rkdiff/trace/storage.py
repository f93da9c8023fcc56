"""The trace file: a line that names the format's version, then the Trace as gzipped MessagePack."""

from __future__ import annotations

import re
import zlib
from pathlib import Path

import msgspec

from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace
from rkdiff.trace.validation import check_trace
from rkdiff.util import limits
from rkdiff.util.files import write_atomically

FORMAT_VERSION = 1
_MAGIC = b"rkdiff trace "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n")
_GZIP = 16 + zlib.MAX_WBITS
_SMALL_BYTES = 4 * limits.MIB
_SHORT_ARRAYS, _LENGTH_BYTES = range(0x90, 0xA0), {0xDC: 2, 0xDD: 4}


class _JobOutline(msgspec.Struct):
    tasks: msgspec.Raw


def recognises(content: bytes) -> bool:
    return content.startswith(_MAGIC)


def encode_trace(trace: Trace) -> bytes:
    packed = msgspec.msgpack.encode(trace)
    limits.check(len(packed), limits.UNPACKED_BYTES, "the unpacked size of the trace")
    # Large traces are mostly weights, on which more effort gains nothing.
    compressor = zlib.compressobj(9 if len(packed) < _SMALL_BYTES else 1, wbits=_GZIP)
    return b"%s%d\n%s%s" % (_MAGIC, FORMAT_VERSION, compressor.compress(packed), compressor.flush())


def save_trace(trace: Trace, path: Path | str) -> None:
    """Write a trace file. The file is replaced only once the new one is whole."""
    write_atomically(Path(path), encode_trace(trace))


def parse_trace(content: bytes) -> Trace:
    first_line = _FIRST_LINE.match(content)
    if first_line is None:
        raise RkdiffError("the trace is damaged: its first line names no format version")
    if int(first_line[1]) != FORMAT_VERSION:
        raise RkdiffError(f"the trace has format {int(first_line[1])} and this rkdiff reads {FORMAT_VERSION}: upgrade")
    try:
        packed = _unpack(memoryview(content)[first_line.end() :])
        _check_counts(packed)
        trace = msgspec.msgpack.decode(packed, type=Trace)
    except (zlib.error, msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise RkdiffError(f"the trace is damaged: {error}") from None
    check_trace(trace)
    return trace


def _unpack(packed: memoryview) -> bytes:
    # Measured first and in pieces, so that a bomb is refused without its content ever being held.
    inflater, size, pieces = zlib.decompressobj(_GZIP), 0, []
    step = 16 * 1024
    for start in range(0, len(packed), step):
        piece = inflater.decompress(packed[start : start + step])
        size += len(piece)
        limits.check(size, limits.UNPACKED_BYTES, "the unpacked size in bytes")
        if size <= _SMALL_BYTES:
            pieces.append(piece)
        if inflater.eof:
            return b"".join(pieces) if size <= _SMALL_BYTES else zlib.decompress(packed, _GZIP, size)
    raise RkdiffError("the trace is cut short")


def _check_counts(packed: bytes) -> None:
    """A few bytes describe a task, so lists are measured before their members are built.

    This pass also steps over every list, which refuses one that only claims its length.
    """
    parts = msgspec.msgpack.decode(packed, type=dict[str, msgspec.Raw])
    for name in ("jobs", "buffers", "tensors", "ops"):
        limits.check(_length(parts.get(name)), limits.TASKS, f"the number of {name}")
    jobs = msgspec.msgpack.decode(parts["jobs"], type=list[_JobOutline]) if "jobs" in parts else []
    limits.check(sum(_length(job.tasks) for job in jobs), limits.TASKS, "the number of tasks")


def _length(array: msgspec.Raw | None) -> int:
    """From the header of a MessagePack array; 0 for anything else."""
    header = memoryview(array or b"\0")
    if header[0] in _LENGTH_BYTES:
        return int.from_bytes(header[1 : 1 + _LENGTH_BYTES[header[0]]], "big")
    return _SHORT_ARRAYS.index(header[0]) if header[0] in _SHORT_ARRAYS else 0
