"""The folder that Mesa's ethosu driver fills under ETHOSU_DEBUG=dump_bos."""

from __future__ import annotations

from pathlib import Path

from rkdiff.capture.ethosu_stream import CHIPS, STREAM_BYTES, check_chip, split_tasks
from rkdiff.decode.ethosu import region_name
from rkdiff.decode.ethosu_commands import split_commands
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Buffer, Job, Origin, Patch, Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes

_CONSTANTS, _FEATURES = region_name(0, 0), region_name(0, 1)
_, _U65, _U85 = CHIPS


def recognises_folder(path: Path) -> bool:
    return _file(path, "cmdstream").is_file()


def read_folder(path: Path, chip: str | None = None) -> Trace:
    check_chip(chip, CHIPS)
    with naming(_file(path, "cmdstream").name):
        stream = read_bytes(_file(path, "cmdstream"), STREAM_BYTES)
        reject_failed_download(stream)
        found = chip or _chip_of(stream)
        tasks = split_tasks(stream, found)
    constants, before, after = (_optional(_file(path, name)) for name in ("coefs", "io-before", "io-after"))
    buffers = (
        Buffer(_CONSTANTS, "weights", len(constants or b""), constants),
        Buffer(_FEATURES, "intermediate", len(before or after or b""), before),
    )
    job = Job(tasks, results=(Patch(_FEATURES, 0, after),) if after else ())
    notes = () if chip else (f"The dump does not name its chip; its commands are those that Mesa gives an {found}.",)
    return Trace(Origin(chip=found, kind="dump", driver="ethosu"), (job,), buffers, loaded=True, notes=notes)


def _chip_of(stream: bytes) -> str:
    """Mesa drives the U65 and the U85, and sets the parallel mode on the U65 alone."""
    return _U65 if schema_of(_U65).register("NPU_SET_PARALLEL_MODE").offset in split_commands(stream).codes else _U85


def _file(folder: Path, name: str) -> Path:
    return folder / f"mesa-{name}-000-000.bin"


def _optional(path: Path) -> bytes | None:
    return read_bytes(path) if path.is_file() else None
