"""The folder that Mesa's rocket driver fills under `ROCKET_DEBUG=dump_bos`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from rkdiff.capture.dumps.assemble import assemble
from rkdiff.capture.dumps.dump import Dump, rockchip
from rkdiff.errors import RkdiffError
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES, Words, words_of
from rkdiff.trace import Buffer, Patch, Trace
from rkdiff.util import limits
from rkdiff.util.files import naming, read_bytes

_FILES_BY_ROLE = {"input": "input", "weights": "weights", "bias": "biases", "output": "output"}
_SURPLUS_WORDS = 4


def recognises_folder(path: Path) -> bool:
    return bool(_files(path, "regcmd"))


def read_folder(path: Path, chip: str | None = None) -> Trace:
    """Each operation overwrites the command files of the one before, so the stream is that of the last."""
    dump = Dump("Mesa rocket dump", np.concatenate(_chain(path)), versions={"driver": "rocket"})
    trace = assemble(dump, rockchip(chip))
    operations = len(_files(path, "weights"))
    if operations > 1:
        note = f"Mesa compiled {operations} operations and kept the commands of the last; its input is not in the dump."
        trace = replace(trace, notes=(*trace.notes, note))
    buffers = [_filled(buffer, path, operations) for buffer in trace.buffers]
    results = tuple(Patch(buffer.name, 0, buffer.data) for buffer in buffers if buffer.role == "output" and buffer.data)
    before = tuple(replace(buffer, data=None) if buffer.role == "output" else buffer for buffer in buffers)
    return replace(trace, buffers=before, jobs=(*trace.jobs[:-1], replace(trace.jobs[-1], results=results)))


def _files(path: Path, name: str) -> list[Path]:
    return sorted(path.glob(f"mesa-{name}-[0-9]*-[0-9]*.bin"), key=lambda file: (len(file.name), file.name))


def _chain(path: Path) -> list[Words]:
    """Files past the end of the chain are left over from an earlier operation with more tasks."""
    tasks, room = [], limits.COMMAND_BYTES
    for file in _files(path, "regcmd"):
        content = read_bytes(file, room)
        room -= len(content)
        with naming(file.name):
            if len(content) % WORD_BYTES or len(content) <= (CLOSING_WORDS + _SURPLUS_WORDS) * WORD_BYTES:
                raise RkdiffError(f"its {len(content):,} bytes are not the words of a task")
        tasks.append(words_of(content)[:-_SURPLUS_WORDS])
        if not tasks[-1]["value"][-CLOSING_WORDS]:
            break
    return tasks


def _filled(buffer: Buffer, path: Path, operations: int) -> Buffer:
    # Only the first buffer of a role has the role for its name; a second input, that of an addition, has no file.
    files = _files(path, _FILES_BY_ROLE[buffer.name]) if buffer.name in _FILES_BY_ROLE else []
    if not files or (buffer.role == "input" and operations > 1):
        return buffer
    content = read_bytes(files[-1], limits.TENSOR_BYTES)
    return replace(buffer, size=len(content), data=content)
