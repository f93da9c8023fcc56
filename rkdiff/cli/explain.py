"""rkdiff explain"""

import os
import re
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from rkdiff.capture.dumps import emit_listing, hex_list, write_list
from rkdiff.capture.dumps.dump import rockchip, words_from
from rkdiff.capture.dumps.tasks import is_command
from rkdiff.cli.options import Chip, Cores, Json, Scales, SchemaFile, Seed
from rkdiff.decode.family import family_of
from rkdiff.decode.lookup import fields_named, find_fields, find_registers, unknown_name
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import chosen_schema, schema_of
from rkdiff.report import meanings
from rkdiff.report.console import console, print_json
from rkdiff.report.prose import print_paragraph
from rkdiff.trace import Job, Origin, Task, Trace
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.phrases import numbered
from rkdiff.util.text import clean_text
from rkdiff.workload.names import Name, parse_name

_WORD = re.compile(r"(?:0x)?([0-9a-f]{9,16}|0+)(?:u?ll?)?,?", re.IGNORECASE)
_FILE_LIKE = re.compile(r"\S*/\S*|\S+\.(?:log|txt|out|err)")


def command(
    subject: Annotated[str, typer.Argument(metavar="FIELD|WORD|LOG_FILE", help="What to explain; - reads a log.")],
    shape: Annotated[
        str | None, typer.Option("--shape", metavar="SHAPE", help="Also say why the field has its value in an op.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="SOURCE", help="The model that a log is about.")
    ] = None,
    messages: Annotated[
        list[Path] | None, typer.Option("--messages", metavar="FILE", help="A TOML file with answers of your own.")
    ] = None,
    schema: SchemaFile = None,
    chip: Chip = None,
    cores: Cores = None,
    seed: Seed = 0,
    scales: Scales = None,
    as_json: Json = False,
) -> None:
    """Say what a field, a register, a command word or an error message means.

    A field may be given as REGISTER.FIELD or by its own name, a register by name or offset, and a word in hex or as an
    EMIT statement. For a log file or a quoted message, the exit status is 1 when it shows an error, explained or not.

    \b
    Example:
      rkdiff explain DATA_BANK --shape b1_c3_h224_w224_oc32_wic3_k3x3_g1
      rkdiff explain 0x02010000001b1040
    """
    chip, typed = chip or DEFAULT_CHIP.name, subject.strip()
    is_file = subject == "-" or os.path.exists(subject) or bool(_FILE_LIKE.fullmatch(subject))
    words = (
        b""
        if is_file
        else _words(typed, schema_of(chip if chip_named(chip).family == DEFAULT_CHIP.family else DEFAULT_CHIP.name))
    )
    is_log = is_file or (not words and len(typed.split()) > 1)
    if shape and (is_log or words or not chip_named(chip).modelled):
        raise RkdiffError(f"--shape goes with the name of a field or register of the {MODELLED_CHIPS}")
    if (model or messages) and not is_log:
        raise RkdiffError(f"--{'model' if model else 'messages'} goes with a log")
    if is_log:
        raise typer.Exit(_explain_log(subject, is_file, model, messages or [], as_json))
    database = chosen_schema(schema, chip)
    if words:
        _explain_words(words, rockchip(chip), database, as_json)
    else:
        parsed = parse_name(shape) if shape else None
        _explain_name(
            typed, database, parsed, _reasons(parsed, typed, chip, cores, seed, scales) if parsed else [], as_json
        )


def _words(typed: str, schema: Schema) -> bytes:
    """The Rockchip command words in what was typed; none where it is a name or a message."""
    if alone := _WORD.fullmatch(typed):
        numbers = [int(alone[1], 16)]
    elif emit_listing.recognises(typed) and not hex_list.recognises(typed):
        return emit_listing.statement_words(typed, schema).tobytes()
    elif write_list.is_one_write(typed):
        return write_list.parse(typed, schema).words.tobytes()
    else:
        # Messages hold long numbers too, so beside other text only a word with a known target counts.
        numbers = hex_list.numbers_in(typed)
        numbers = [n for n, real in zip(numbers, is_command(words_from(numbers), schema), strict=True) if real]
    return words_from(numbers).tobytes()


def _explain_words(words: bytes, chip: str, schema: Schema, as_json: bool) -> None:
    (commands,) = family_of(chip).commands(Trace(Origin(chip), (Job((Task(words),)),)), schema)
    if as_json:
        print_json({"words": [meanings.command_json(word) for word in commands]})
        return
    for word in commands:
        meanings.print_command(word)


def _explain_name(typed: str, schema: Schema, shape: Name | None, reasons: list[dict[str, Any]], as_json: bool) -> None:
    registers = find_registers(schema.registers, typed)
    named_whole = {register.name for register in registers}
    fields = [field for field in find_fields(schema.registers, typed) if field.register not in named_whole]
    block = [register for register in schema.registers if register.block.upper() == typed.upper()]
    if not (registers or fields or block):
        raise unknown_name(schema.registers, typed)
    if as_json:
        print_json({
            "fields": [meanings.field_json(field) for field in fields],
            "registers": [meanings.register_json(register) for register in registers or block],
            "reasons": reasons,
        })  # fmt: skip
        return
    meanings.print_block(block)
    for register in registers:
        meanings.print_register(register)
    for field in fields:
        meanings.print_field(schema.register(field.register), field)
    if shape:
        _print_reasons(shape, reasons)


def _reasons(
    shape: Name, typed: str, chip: str, cores: int | None, seed: int, scales: Path | None
) -> list[dict[str, Any]]:
    from rkdiff.emit.reasons import reasons
    from rkdiff.layout.quantise import read_scales

    fields = fields_named(schema_of(chip).registers, typed)
    given = read_scales(scales) if scales else None
    found = (reasons(shape, field.full_name, cores or 1, seed, given, chip_named(chip)) for field in fields)
    return [reason._asdict() for of_field in found for reason in of_field]


def _print_reasons(shape: Name, reasons: list[dict[str, Any]]) -> None:
    out = console()
    out.print()
    print_paragraph(out, f"In open:{shape}{':' if reasons else ', no task sets it.'}")
    for (field, value, text), alike in groupby(reasons, lambda r: (r["field"], r["value"], r["text"])):
        tasks = numbered("task", (reason["task"] for reason in alike))
        print_paragraph(out, text, f"  {tasks}, {field.partition('.')[2]}={value}:", "cyan")


def _is_stream_or_model(content: bytes) -> bool:
    from rkdiff.capture import formats, pte, rknn, tflite
    from rkdiff.trace import storage

    return any(
        recognises(content)
        for recognises in (storage.recognises, rknn.recognises, formats.is_onnx, tflite.is_tflite, pte.is_pte)
    )


def _explain_log(subject: str, is_file: bool, model: str | None, messages: list[Path], as_json: bool) -> int:
    from rkdiff.diagnose.logs import explain_log
    from rkdiff.diagnose.logs.catalogue import read_catalogue
    from rkdiff.report.causes import print_causes
    from rkdiff.sources import SourceOptions, open_source

    own = [read_catalogue(path) for path in messages]
    content = os.fsencode(subject)
    if is_file:
        with naming(subject):
            content = read_bytes(Path("/dev/stdin" if subject == "-" else subject), limits.TEXT_BYTES)
            reject_failed_download(content)
            if _is_stream_or_model(content):
                raise RkdiffError("this is a model or a trace, not a log; `rkdiff inspect` and `rkdiff decode` read it")
    trace = open_source(model, SourceOptions(all_schedules=True)) if model else None
    report = explain_log(clean_text(content), trace, own)
    if as_json:
        print_json(report.as_json())
    else:
        print_causes(report)
    return int(report.has_errors)
