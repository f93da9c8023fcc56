"""`rkdiff virtual`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli import options
from rkdiff.cli.capture import DriverName
from rkdiff.errors import RkdiffError

SETTINGS = {"cls": options.WithProgram}


def command(
    context: typer.Context,
    stray: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="A program and its arguments.")
    ] = None,
    drivers: Annotated[
        list[DriverName] | None, typer.Option("--driver", help="The driver to offer. Default: rknpu and rocket.")
    ] = None,
    timeout: options.ProgramTimeout = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Hide from the program that a job could not be finished.")
    ] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the summary as JSON.")] = None,
) -> None:
    """Run a program or a test suite on the virtual NPU, with no gdb and no trace.

    Its output passes through. The exit status is the program's, or 1 if that is 0 and a job was refused, hung or had
    a lint error.

    \b
    Example:
      rkdiff virtual -- ctest --test-dir build
      rkdiff virtual --driver rocket -- python my_conv.py
    """
    from rkdiff.program.virtual_run import run_on_virtual_npu
    from rkdiff.report.virtual_run import print_virtual_run, save_virtual_run
    from rkdiff.virtual.device import DEFAULT_DRIVERS, VirtualNpu

    if stray or not context.obj:
        raise RkdiffError("put -- in front of the program and its arguments")
    npu = VirtualNpu([driver.value for driver in drivers or ()] or DEFAULT_DRIVERS, keep_going=keep_going)
    run = run_on_virtual_npu(context.obj, npu, timeout)
    print_virtual_run(run)
    if report:
        save_virtual_run(run, report)
    raise typer.Exit(run.status)
