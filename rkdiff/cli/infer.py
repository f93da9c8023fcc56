"""rkdiff infer"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.capture.vendor.compile import Target
from rkdiff.cli import options
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip, chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import chosen_schema
from rkdiff.infer.clues import untried_kinds
from rkdiff.infer.fragment import schema_fragment
from rkdiff.infer.inference import Inference, SampleCounts
from rkdiff.infer.questions import bits_asked, questions_about, without_fields
from rkdiff.infer.samples import CompiledSamples, FolderSamples
from rkdiff.report.console import print_json, progress
from rkdiff.report.inference import InferenceReport, print_inference, write_inference
from rkdiff.util.files import write_atomically

SETTINGS = {"no_args_is_help": False}
_FEWEST_TO_HOLD_BACK = 12


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[REGISTER|FIELD]...", help="A name, an offset such as 0x1098, or 0x1098[15:0]."),
    ] = None,
    chip: options.Chip = None,
    folder: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER", help="Streams named after their shapes, not the compiler."),
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Ignore the schema's fields, and find their places too.")] = False,
    schema_file: options.SchemaFile = None,
    samples: Annotated[
        int, typer.Option("--samples", min=10, help="Shapes to fit to. Two thirds as many test the result.")
    ] = SampleCounts.fitted,
    seed: Annotated[int, typer.Option("--seed", min=0, help="Seed of the shapes.")] = 0,
    fragment: Annotated[
        Path | None,
        typer.Option(
            "--fragment", metavar="FILE", callback=options.writable, help="Also write the fields as a schema."
        ),
    ] = None,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Find where a register's fields lie, and the formula that each follows.

    It builds convolutions with the vendor's compiler, fits the simplest integer formula, and tests it on shapes that it
    has not used. With no name it takes all bits that the chip's schema does not describe. The exit status is 1 if it
    finds no formula for some bits that vary.

    \b
    Example:
      rkdiff infer 0x1094 --chip rk3576 --raw
    """
    schema_for, decoding = partial(_schema, schema_file, False), partial(_schema, schema_file, raw)
    with progress() as bar:
        if folder:
            files = FolderSamples(folder, chip, decoding)
            record, origin, left_out = files.chip, f"from {folder}", files.left_out
            asked = bits_asked(schema_for(record), names or ())
            held_back = len(files) // 4 if len(files) >= _FEWEST_TO_HOLD_BACK else 0
            inference = Inference(files, SampleCounts(len(files) - held_back, held_back))
        else:
            record = chip_named(chip or DEFAULT_CHIP.name)
            target = Target(record.name)
            origin, left_out = f"built by toolkit {target.version}", []
            asked = bits_asked(schema_for(record), names or ())
            built = partial(bar.advance, bar.add_task("Building shapes", total=None))
            inference = Inference(
                CompiledSamples(target, decoding(record), seed, built), SampleCounts(samples, samples * 2 // 3)
            )
        fields = inference.answer(questions_about(asked, inference.registers))
    doubts = list(untried_kinds(inference.samples))
    report = InferenceReport(record, origin, len(inference.samples), fields, doubts, left_out, not names)
    if fragment:
        write_atomically(fragment, schema_fragment(fields, record))
    if html:
        write_inference(html, report)
    if as_json:
        print_json(report.as_json())
    else:
        print_inference(report)
    raise typer.Exit(int(any(field.kind == "none found" for field in fields)))


def _schema(file: Path | None, raw: bool, chip: Chip) -> Schema:
    if chip.family != DEFAULT_CHIP.family:
        raise RkdiffError(f"infer reads Rockchip's streams, and not those of the {chip}")
    schema = chosen_schema(file, chip.name)
    return without_fields(schema) if raw else schema
