"""Recognises a file or folder by its content and hands it to its reader."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace, storage

# Modules of this package, tried in order; those that accept the most come last.
FILE_READERS: tuple[str, ...] = (
    "ethosu_model",
    "dumps",
)  # fmt: skip
"""Each has `recognises(content) -> bool` and `read(content, chip) -> Trace`. `chip` is the user's, or None."""
FOLDER_READERS: tuple[str, ...] = (
    "ethosu_dump",
    "etnaviv_dump",
    "dumps.mesa_rocket",
)  # fmt: skip
"""Each has `recognises_folder(path) -> bool` and `read_folder(path, chip) -> Trace`."""


def read_content(content: bytes, chip: str | None = None) -> Trace:
    from rkdiff.capture import rknn

    if storage.recognises(content):
        return storage.parse_trace(content)
    if rknn.recognises(content):
        return rknn.read_rknn(content)
    for reader in _modules(FILE_READERS):
        if reader.recognises(content):
            trace: Trace = reader.read(content, chip)
            return trace
    raise RkdiffError("it holds no register stream: it is not a trace, a compiled model or a dump of command words")


def read_folder(path: Path, chip: str | None = None) -> Trace:
    for reader in _modules(FOLDER_READERS):
        if reader.recognises_folder(path):
            trace: Trace = reader.read_folder(path, chip)
            return trace
    raise RkdiffError(
        "this folder holds no Mesa dump of a command stream (mesa-regcmd-*, mesa-cmdstream-* or mesa-cmd-*)"
    )


def is_onnx(content: bytes) -> bool:
    """An ONNX model starts with its small IR version, and then one of the model's other protobuf fields."""
    return (
        len(content) > 8
        and content[0] == 0x08
        and 0 < content[1] < 0x20
        and content[2] in b"\x12\x1a\x22\x28\x32\x3a\x42"
    )


def _modules(names: tuple[str, ...]) -> Iterator[ModuleType]:
    return (import_module(f"rkdiff.capture.{name}") for name in names)
