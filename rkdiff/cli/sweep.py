"""`rkdiff sweep`."""

import os
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli import options
from rkdiff.decode.lookup import bits_named
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.report.console import print_json, progress, tell
from rkdiff.sources import SourceOptions
from rkdiff.sweep.baseline import read_baseline, regressions
from rkdiff.sweep.journal import Journal
from rkdiff.sweep.preflight import check_plan, workers_for
from rkdiff.sweep.rows import Row, SweepPlan
from rkdiff.sweep.shape_list import read_shapes
from rkdiff.util.files import write_atomically
from rkdiff.workload import random_shapes
from rkdiff.workload.named_op import KINDS
from rkdiff.workload.names import Name, looks_like_name, parse_name

SETTINGS = {"cls": options.WithProgram}
_POPULATIONS: dict[str, Callable[[int, int], Sequence[Name]]] = {
    "random": random_shapes.log_uniform,
    "network": random_shapes.network_layers,
    **{kind: partial(random_shapes.named_ops, kind) for kind in KINDS},
}


def command(
    context: typer.Context,
    shapes_file: Annotated[
        Path | None, typer.Argument(metavar="[SHAPES_FILE]", help="One shape a line, or CSV.")
    ] = None,
    count: Annotated[
        int, typer.Option("--random", min=0, max=10**6, metavar="N", help="Add N shapes drawn from --seed.")
    ] = 0,
    population: Annotated[
        str, typer.Option(metavar="KIND", help="What --random draws: random, network, or an op such as matmul.")
    ] = "random",
    int8: Annotated[bool, typer.Option("--int8", help="Make every shape int8.")] = False,
    run: Annotated[
        bool, typer.Option("--run", help="Also lint and run both streams, as is always done for a COMMAND.")
    ] = False,
    toolkits: Annotated[
        list[str] | None, typer.Option("--vendor", metavar="VERSION", help="Twice: compare two toolkits.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail only on what is worse than in this result.")
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option("--field", metavar="FIELD", help="Export this for every task: a name, 0x1098 or 0x1098[15:0]."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", callback=options.writable, help="CSV of --field against the shape's parameters."),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", callback=options.writable, help="Write the table of shapes.")
    ] = None,
    as_json: options.Json = False,
    html: options.Html = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
    chip: options.Chip = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Processes. Default: one a CPU.")] = None,
    virtual: options.Virtual = None,
    timeout: options.ProgramTimeout = None,
) -> None:
    """Diff many shapes. After an interruption, the same command carries on.

    After `--`, a COMMAND takes the place of rkdiff's generator: `{}` in it stands for the shape, which is otherwise
    put at its end.

    \b
    Example:
      rkdiff sweep shapes.txt --html sweep.html
      rkdiff sweep --random 200 --field FEATURE_GRAINS --export grains.csv
      rkdiff sweep shapes.txt --baseline last.json -- python my_conv.py {}
    """
    from rkdiff.report import sweep as views
    from rkdiff.sweep import table

    if bool(export) != bool(fields) and not (fields and as_json):
        raise RkdiffError("--field and --export go together")
    shapes = _shapes(shapes_file, count, population, seed, int8)
    schema = schema_of(chip or DEFAULT_CHIP.name)
    exported = tuple(bits for name in fields or () for bits in bits_named(schema.registers, name))
    plan = SweepPlan(
        SourceOptions(seed, cores, chip), tuple(toolkits or ()), tuple(context.obj), virtual, timeout, run, exported
    )
    check_plan(plan, shapes, compares=bool(baseline or csv or html))
    if shapes_file and shapes_file.resolve() in [path.resolve() for path in (csv, export, html) if path]:
        raise RkdiffError(f"{shapes_file}: the table would replace the list of shapes")
    earlier = read_baseline(baseline) if baseline else None
    if earlier and not earlier.keys() & set(map(str, shapes)):
        raise RkdiffError(f"{baseline}: it has none of these shapes, so nothing could regress")

    journal = Journal(shapes, plan)
    rows = _sweep(shapes, plan, journal, workers_for(plan, jobs or len(os.sched_getaffinity(0))))
    summary, worse = table.summarise(rows), None if earlier is None else list(regressions(rows, earlier))
    for path, make in ((csv, table.shape_table), (export, table.task_table)):
        if path:
            write_atomically(path, table.csv_of(make(rows)))
    if html:
        first, second = plan.sources("SHAPE")
        views.write_sweep(html, (first, shlex.join(plan.program) or second), summary, rows, worse)
    if as_json:
        print_json(views.sweep_json(summary, rows, worse))
    elif plan.has_one_side:
        views.print_export(rows)
    else:
        views.print_sweep(summary, rows, worse)
    journal.discard()
    failed = summary.errors if plan.has_one_side else summary.identical < summary.total or summary.wrong
    if failed if worse is None else worse:
        raise typer.Exit(1)


def _shapes(path: Path | None, count: int, population: str, seed: int, int8: bool) -> dict[Name, str]:
    if path is None and not count:
        raise RkdiffError("give a file of shapes, or --random N")
    if path and not path.exists() and looks_like_name(str(path)):
        raise RkdiffError(f"{path}: a sweep takes a file of shapes; for one shape, use `rkdiff diff`")
    if population not in _POPULATIONS:
        raise RkdiffError(f"--population takes one of {', '.join(_POPULATIONS)}, not {population!r}")
    shapes = read_shapes(path, tell) if path else {}
    shapes |= {shape: str(shape) for shape in _POPULATIONS[population](count, seed)}
    if not int8:
        return shapes
    names = (str(shape) if shape.int8 else f"{shape}_int8" for shape in shapes)
    return {parse_name(name): name for name in names}


def _sweep(shapes: dict[Name, str], plan: SweepPlan, journal: Journal, jobs: int) -> list[Row]:
    from rkdiff.sweep.workers import rows_of

    rows = journal.finished()
    if rows:
        tell(f"Carrying on: {len(rows):,} of {len(shapes):,} shapes are done.")
    left = {shape: name for shape, name in shapes.items() if str(shape) not in rows}
    with progress() as bar:
        task = bar.add_task("Sweeping", total=len(shapes), completed=len(rows))
        for row in rows_of(left, plan, jobs):
            journal.add(row)
            rows[row["shape"]] = row
            bar.advance(task)
    return [rows[str(shape)] for shape in shapes]
