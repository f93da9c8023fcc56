"""The schema that rkdiff ships for each chip."""

from __future__ import annotations

import os
import pickle
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip, chip_named
from rkdiff.hardware.schema import Field, Register, Schema
from rkdiff.util import paths
from rkdiff.util.files import write_atomically


def schema_of(chip: Chip | str = DEFAULT_CHIP) -> Schema:
    """The schema of a chip, given by its record or its name. Each is read once."""
    return _read_shipped(chip if isinstance(chip, str) else chip.name)


@cache
def _read_shipped(name: str) -> Schema:
    """Parsing takes a tenth of a short command's time, so the result is kept. A cache that fails costs only that."""
    folder = paths.shipped("schemas")
    file = folder / chip_named(name).schema_file
    made_from = sorted([*folder.rglob("*.xml"), *Path(__file__).parent.glob("*.py")])
    key = [(str(path), status.st_size, status.st_mtime_ns) for path in made_from for status in [path.stat()]]
    # Each installation has a file of its own, which an upgrade replaces.
    kept = f"{name}-{zlib.crc32(os.fsencode(folder)):08x}.pickle"
    with suppress(Exception):
        # zlib's checksum shows a damaged file.
        stored_key, content = pickle.loads(zlib.decompress((paths.cache_dir("schemas") / kept).read_bytes()))
        if stored_key == key:
            return cast("Schema", pickle.loads(content))
    schema = chosen_schema(file, name)
    with suppress(OSError, RkdiffError):
        write_atomically(paths.cache_dir("schemas") / kept, zlib.compress(pickle.dumps((key, pickle.dumps(schema))), 0))
    return schema


def chosen_schema(file: Path | None, chip: str) -> Schema:
    """What a user's database says of a chip, or without one, the shipped schema."""
    if file is None:
        return schema_of(chip)
    from rkdiff.hardware.rules_ng import read_schema

    return for_chip(read_schema(file, chip), chip)


def for_chip(schema: Schema, chip: str) -> Schema:
    """Of a schema that serves several chips, the registers and fields that `rk:chips` gives to this one."""

    def applies(part: Register | Field) -> bool:
        return "chips" not in part.notes or chip in part.notes["chips"].split()

    if all(applies(register) and all(map(applies, register.fields)) for register in schema.registers):
        return schema
    registers = (
        replace(register, fields=tuple(filter(applies, register.fields)))
        for register in filter(applies, schema.registers)
    )
    return Schema(registers, schema.enums, schema.name)
