"""The folder that Mesa's etnaviv fills under ETNA_MESA_DEBUG=dump_shaders,npu_no_batching.

The files do not say where their buffers lay. Each starts at the address that its operation's descriptor holds, which is
how the output of one operation is known to be the input of the next.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rkdiff.capture.flatbuffer import DamagedError
from rkdiff.decode.vivante_commands import (
    CHIP,
    COMMAND_ALIGNMENT,
    DESCRIPTOR_BLOCKS,
    STATE_BLOCK,
    WORD_BYTES,
    descriptor_bytes,
    entries,
    load_state,
    register_of,
)
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Buffer, Job, Origin, Patch, Relocation, Task, Trace
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes

_NAME = re.compile(r"mesa-(cmd|nn|tp|compressed|lut|input|output)-(\d{3,9})-(\d{3,9})\.bin", re.ASCII)
_STREAM_KINDS = {"cmd", "nn", "tp"}
_ROLES = {"compressed": "weights", "lut": "constant", "input": "input", "output": "output"}
_MOST_COMMAND_BYTES = limits.MIB
_NO_COMMANDS = (
    "Some operations have no mesa-cmd file, so rkdiff supplied the commands that start their descriptors. "
    "Add npu_no_batching to ETNA_MESA_DEBUG to get Mesa's."
)

Files = dict[str, list[Path]]
"""One operation's files by kind, in order."""


def recognises_folder(path: Path) -> bool:
    return any(_STREAM_KINDS & files.keys() for files in _operations(path).values())


def read_folder(path: Path, chip: str | None = None) -> Trace:
    if chip not in (None, CHIP):
        raise RkdiffError(f"this is a dump of a {CHIP} NPU, not of the {chip}")
    operations = {number: files for number, files in _operations(path).items() if _STREAM_KINDS & files.keys()}
    descriptors: list[Buffer] = []
    memory: dict[int, Buffer] = {}
    jobs = []
    for number, files in operations.items():
        block = next((block for block in DESCRIPTOR_BLOCKS if block.lower() in files), None)
        if block is None:
            raise RkdiffError(f"operation {number} has commands and no descriptor (mesa-nn-* or mesa-tp-*)")
        own = [_descriptor(file, block) for file in files[block.lower()]]
        descriptors += own
        results = _place_buffers(memory, number, files, _addresses(own, block))
        jobs.append(Job(_tasks(files, block, [buffer.name for buffer in own]), results=results))
    notes = () if all("cmd" in files for files in operations.values()) else (_NO_COMMANDS,)
    origin = Origin(chip=CHIP, kind="dump", driver="etnaviv")
    return Trace(origin, tuple(jobs), (*memory.values(), *descriptors), loaded=True, notes=notes)


def _operations(folder: Path) -> dict[int, Files]:
    names = (_NAME.fullmatch(path.name) for path in folder.iterdir())
    operations: dict[int, Files] = defaultdict(dict)
    for name in sorted(filter(None, names), key=lambda name: (int(name[2]), int(name[3]))):
        operations[int(name[2])].setdefault(name[1], []).append(folder / name[0])
    return operations


def _descriptor(path: Path, block: str) -> Buffer:
    with naming(path.name):
        content, size = read_bytes(path), descriptor_bytes(block)
        reject_failed_download(content)
        if len(content) < size:
            raise DamagedError(f"{block} descriptors have {size} bytes, and this has {len(content)}")
    return Buffer(path.stem.removeprefix("mesa-"), "descriptors", size, content[:size])


def _addresses(descriptors: list[Buffer], block: str) -> dict[str, int]:
    """Where each kind of file starts. Cores that share an operation each begin further in."""
    found = {}
    for register in schema_of(CHIP).registers:
        for field in register.fields:
            if register.block == block and "points-to" in field.notes:
                words = ((buffer.data or b"")[register.offset : register.offset + WORD_BYTES] for buffer in descriptors)
                stored = min(field.extract(int.from_bytes(word, "little")) for word in words)
                found[field.notes["points-to"]] = field.quantity(stored)
    return {kind: address for kind, address in found.items() if address}


def _place_buffers(
    memory: dict[int, Buffer], number: int, files: Files, addresses: dict[str, int]
) -> tuple[Patch, ...]:
    """Adds the buffers that an operation is the first to use, and returns what it was seen to write."""
    results: tuple[Patch, ...] = ()
    for kind, address in addresses.items():
        if address in memory and kind != "output":
            if memory[address].role == "output":
                memory[address] = replace(memory[address], role="intermediate")
            continue
        content = read_bytes(files[kind][0]) if kind in files else None
        before = None if kind == "output" else content
        new = Buffer(f"{kind}-{number:03}", _ROLES[kind], len(content or b""), before, address=address)
        name = memory.setdefault(address, new).name
        if kind == "output" and content:
            results = (Patch(name, 0, content),)
    return results


def _tasks(files: Files, block: str, descriptors: list[str]) -> tuple[Task, ...]:
    if "cmd" not in files:
        start = next(register for register in schema_of(CHIP).registers if register.notes.get("starts") == block)
        return tuple(Task(load_state(start, 0), (Relocation(WORD_BYTES, name),)) for name in descriptors)
    with naming(files["cmd"][0].name):
        stream = read_bytes(files["cmd"][0], _MOST_COMMAND_BYTES)
        reject_failed_download(stream)
        return _split(stream, block, descriptors)


def _split(stream: bytes, block: str, descriptors: list[str]) -> tuple[Task, ...]:
    """One task for each start, with the address of its descriptor made an offset. The last keeps what follows."""
    found = list(entries(stream))
    if len(stream) % COMMAND_ALIGNMENT or found[-1].end != len(stream):
        raise DamagedError("the command stream ends inside a command")
    states = ((entry, register_of(schema_of(CHIP), STATE_BLOCK, entry.state or 0)) for entry in found)
    starts = [(entry, register) for entry, register in states if register.notes.get("starts") == block]
    if len(starts) != len(descriptors):
        raise RkdiffError(f"it starts {len(starts)} {block} descriptors, and the folder holds {len(descriptors)}")
    # A command that sets several states must stay in one piece.
    boundaries = [entry.position for entry in found if entry.position != entry.value_position]
    commands, tasks, first = bytearray(stream), [], 0
    for (entry, register), name in zip(starts, descriptors, strict=True):
        offset = register.field("ADDRESS").insert(entry.value, 0)
        commands[entry.value_position : entry.value_position + WORD_BYTES] = offset.to_bytes(WORD_BYTES, "little")
        end = len(stream) if name == descriptors[-1] else boundaries[bisect_left(boundaries, entry.end)]
        tasks.append(Task(bytes(commands[first:end]), (Relocation(entry.value_position - first, name),), first))
        first = end
    return tuple(tasks)
