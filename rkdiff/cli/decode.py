"""rkdiff decode"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli.model_options import with_model_options
from rkdiff.cli.options import Chip, Cores, Html, Json, Scales, SchemaFile, Seed, Submit, submit_range
from rkdiff.decode.family import register_state
from rkdiff.decode.listing_tables import tasks_json
from rkdiff.decode.lookup import fields_named
from rkdiff.decode.state import State
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.schema import Field, Schema
from rkdiff.hardware.shipped_schemas import chosen_schema
from rkdiff.report.console import print_json, tell
from rkdiff.report.html import write_page
from rkdiff.report.listing import Listing
from rkdiff.report.state_page import StateTable, state_table
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Trace
from rkdiff.util.files import naming
from rkdiff.util.phrases import counted

_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")


@dataclass(frozen=True)
class _View:
    schema_file: Path | None
    tasks: list[range]
    fields: list[str]
    state: bool
    emit: bool
    as_json: bool
    html: bool


@with_model_options()
def command(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="vendor:SHAPE, open:SHAPE, a model, trace or dump.")
    ],
    model_options: ModelOptions,
    state: Annotated[bool, typer.Option("--state", help="Each task's effective registers, not its words.")] = False,
    field: Annotated[
        list[str] | None, typer.Option("--field", metavar="NAME", help="A field or register across tasks; repeatable.")
    ] = None,
    emit: Annotated[bool, typer.Option("--emit", help="The words as EMIT(REG_..., ...) statements.")] = False,
    task: Annotated[str | None, typer.Option("--task", metavar="LIST", help="Only these tasks, such as 0-3,7.")] = None,
    submit: Submit = None,
    schema: SchemaFile = None,
    cores: Cores = None,
    chip: Chip = None,
    seed: Seed = 0,
    scales: Scales = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """List a stream's commands, its register state, or one field across tasks.

    Values are as stored, with what they stand for in brackets; addresses read as buffer+offset. A source that fails
    does not stop the rest, and makes the exit status 2. --json prints one line a source.

    \b
    Example:
      rkdiff decode vendor:b1_c3_h224_w224_oc32_wic3_k3x3_g1 --field DATAIN_HEIGHT
    """
    if emit and (state or field or as_json):
        raise RkdiffError("--emit is a form of its own; leave out --state, --field and --json")
    names = [name for typed in field or () for name in typed.split(",")]
    if schema:
        # A faulty file is refused before a source is compiled.
        chosen_schema(schema, chip or DEFAULT_CHIP.name)
    view = _View(schema, _ranges(task), names, state, emit, as_json, bool(html))
    options = SourceOptions(
        seed=seed, cores=cores, chip=chip, scales=scales, model=model_options, submits=submit_range(submit)
    )
    tables: list[StateTable] = []
    failed = False
    for index, source in enumerate(sources):
        try:
            trace = open_source(source, options)
            with naming(source):
                decoded = _decoded(trace, view)
        except RkdiffError as error:
            failed = True
            tell(f"rkdiff: {error}")
            if as_json:
                print_json({"source": source, "error": str(error)})
            continue
        if index and not as_json:
            print()
        tables += _show(source, trace, view, *decoded)
    if html and tables:
        write_page(html, "decode.html", tables=tables)
    raise typer.Exit(2 if failed else 0)


def _ranges(typed: str | None) -> list[range]:
    ranges = []
    for part in [] if typed is None else typed.split(","):
        ends = _RANGE.fullmatch(part.strip())
        if not ends or int(ends[2] or ends[1]) < int(ends[1]):
            raise RkdiffError(f"--task takes numbers and rising ranges, such as 0-3,7, not {typed!r}")
        ranges.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return ranges


def _decoded(trace: Trace, view: _View) -> tuple[Schema, Sequence[int], State | None, list[Field]]:
    """All that can fail, so that a source prints either its listing or its error."""
    count = len(trace.tasks)
    if beyond := [chosen.start for chosen in view.tasks if chosen.start >= count]:
        raise RkdiffError(f"there is no task {beyond[0]}; it has {counted(count, 'task')}, numbered from 0")
    numbers = [number for number in range(count) if not view.tasks or any(number in chosen for chosen in view.tasks)]
    schema = chosen_schema(view.schema_file, trace.origin.chip)
    if not (view.state or view.fields or view.html):
        return schema, numbers, None, []
    state = register_state(trace, schema)
    registers = {register.name: register for register in (*state.schema.registers, *state.registers)}.values()
    fields = []
    for name in view.fields:
        found = fields_named(registers, name)
        fields += [field for field in found if field.register in state.columns] or found
    return schema, numbers, state, list(dict.fromkeys(fields))


def _show(
    source: str,
    trace: Trace,
    view: _View,
    schema: Schema,
    numbers: Sequence[int],
    state: State | None,
    fields: list[Field],
) -> list[StateTable]:
    if view.as_json:
        tasks = tasks_json(trace, numbers, state if view.state or fields else None, fields)
        print_json({"source": source, "chip": trace.origin.chip, "notes": trace.notes, "tasks": tasks})
    else:
        listing = Listing(trace, schema, numbers)
        if state is not None and (fields or view.state):
            pieces = listing.across(state, fields) if fields else listing.effective(state)
        else:
            pieces = listing.emit_form() if view.emit else listing.words()
        sys.stdout.write("" if view.emit else listing.title())
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    return [state_table(trace, state, numbers, fields)] if view.html and state is not None else []
