"""`rkdiff diff`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli import options
from rkdiff.cli.executor import open_executor
from rkdiff.cli.model_options import with_model_options
from rkdiff.cli.pair import SourcePair, program_of
from rkdiff.compare.diff import Diff, diff_traces
from rkdiff.compare.trial import RIGHT
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.shipped_schemas import chosen_schema
from rkdiff.report.console import print_json, tell
from rkdiff.sources import Program, SourceOptions, sources_for_diff

SETTINGS = {"cls": options.WithProgram}


@with_model_options()
def command(
    context: typer.Context,
    model_options: ModelOptions,
    first: Annotated[str, typer.Argument(metavar="SHAPE|A", help="An op's name, an ONNX model, or the first source.")],
    second: Annotated[str | None, typer.Argument(metavar="[B]", help="The second source.")] = None,
    as_json: options.Json = False,
    html: options.Html = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
    chip: options.Chip = None,
    scales: options.Scales = None,
    schema: options.SchemaFile = None,
    run: Annotated[bool, typer.Option(help="Execute both sides and rank the differences.")] = True,
    on_npu: options.OnNpu = False,
    host: options.Host = None,
    force: options.Force = False,
    job_timeout: options.JobTimeout = options.JOB_SECONDS,
    virtual: options.Virtual = None,
    timeout: options.ProgramTimeout = None,
    submit: options.Submit = None,
    or_right: Annotated[
        bool, typer.Option("--or-right", help="Exit with 0 also if B differs, but is right and has no lint error.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Compare again whenever COMMAND's files, or B, are saved.")
    ] = False,
) -> None:
    """Name the fields in which two streams differ, execute both, and say which difference matters.

    With one name or model, compares the vendor's stream with rkdiff's own. After `--`, a COMMAND takes the place of the
    second source: it is run, and what it submits is compared. $RKDIFF_OPERANDS names a folder with the data for it.

    \b
    Example:
      rkdiff diff b1_c3_h224_w224_oc32_k3 --html report.html
      rkdiff diff vendor:b1_c32_h14_w14_oc128_k3 board.gdb.log
      rkdiff diff b1_c16_h8_w8_oc16_k1 -- python my_conv.py b1_c16_h8_w8_oc16_k1
    """
    program = program_of(context.obj, second, virtual, timeout)
    if not run and (on_npu or host):
        raise RkdiffError("--no-run cannot go with --on-npu or --host")
    if not run and or_right:
        raise RkdiffError("--no-run cannot go with --or-right")
    if watch and not program and not Path(second or "").is_file():
        raise RkdiffError("--watch needs a command after --, or a file as the second source")
    other: str | Program
    first, other = (first, program) if program else sources_for_diff(first, second)
    chosen = SourceOptions(seed, cores, chip, scales, model=model_options, submits=options.submit_range(submit))
    if schema:
        # A faulty file is refused before a source is compiled.
        chosen_schema(schema, chip or DEFAULT_CHIP.name)
    pair = SourcePair(first, other, chosen, run)

    def compare() -> Diff:
        a, b, given = pair.open()
        registers = chosen_schema(schema, a.origin.chip) if schema else None
        with open_executor(on_npu, host, force, job_timeout) as executor:
            diff = diff_traces(a, b, registers, executor if run else None, seed, given=given, model_of=pair.model_of)
        _show(diff, as_json, html)
        return diff

    if watch:
        _watch(compare, context.obj, second, as_json)
        return
    diff = compare()
    if not (diff.passes or (or_right and diff.status == RIGHT and not diff.lint_errors)):
        raise typer.Exit(1)


def _show(diff: Diff, as_json: bool, html: Path | None) -> None:
    if html:
        from rkdiff.report.diff_html import write_diff

        write_diff(diff, html)
    if as_json:
        from rkdiff.report.diff_data import diff_json

        print_json(diff_json(diff))
    else:
        from rkdiff.report.diff_text import print_diff

        print_diff(diff)


def _watch(compare: Callable[[], Diff], program: list[str], source: str | None, as_json: bool) -> None:
    from rkdiff.program.watch import saves
    from rkdiff.report.diff_text import print_progress

    previous = None
    for changed in saves(program, [Path(source)] if source else [], lambda: tell("Watching for saves; Ctrl-C ends.")):
        if changed:
            tell(f"\nSaved: {', '.join(path.name for path in changed)}")
        try:
            current = compare()
        except RkdiffError as error:
            # Half-written code is normal here, and the next save may mend it.
            tell(f"rkdiff: {error}")
        else:
            if previous and not as_json:
                print_progress(previous, current)
            previous = current
