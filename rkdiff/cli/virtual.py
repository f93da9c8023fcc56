"""`rkdiff virtual`."""

from __future__ import annotations

import re
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli import options
from rkdiff.cli.capture import DriverName, StrictSync
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.util.files import write_atomically


class GuestMachine(str, Enum):
    AARCH64 = "aarch64"
    ARM = "arm"


SETTINGS = {"cls": options.WithProgram}


def command(
    context: typer.Context,
    stray: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="A program and its arguments.")
    ] = None,
    drivers: Annotated[
        list[DriverName] | None, typer.Option("--driver", help="The driver to offer. Default: rknpu and rocket.")
    ] = None,
    chip: Annotated[str, typer.Option("--chip", metavar="CHIP", help="The chip to behave as.")] = DEFAULT_CHIP.name,
    strict_sync: StrictSync = False,
    rknpu_version: Annotated[str, typer.Option(metavar="X.Y.Z", help="The version of rknpu to behave as.")] = "0.9.8",
    rocket_clock: Annotated[
        float | None, typer.Option(min=1, metavar="MHZ", help="The clock for rocket's time limit. Default: 200.")
    ] = None,
    rocket_batches: Annotated[
        bool, typer.Option("--rocket-batches", help="rocket takes batched jobs, as the patched driver does.")
    ] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="The NPU's cores: 2 for an RK3583. Default: all.")] = None,
    guest: Annotated[
        GuestMachine | None, typer.Option(help="Also serve the programs that COMMAND starts under this qemu.")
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
    from rkdiff.report.virtual_run import print_virtual_run, virtual_run_json
    from rkdiff.virtual.device import DEFAULT_DRIVERS, VirtualNpu

    if stray or not context.obj:
        raise RkdiffError("put -- in front of the program and its arguments")
    if not (version := re.fullmatch(r"v?(\d)\.(\d\d?)\.(\d\d?)", rknpu_version)):
        raise RkdiffError(f"--rknpu-version takes a version such as 0.9.8, not {rknpu_version!r}")
    npu = VirtualNpu(
        [driver.value for driver in drivers or ()] or DEFAULT_DRIVERS,
        rknpu_version=int("".join(part.zfill(2) for part in version.groups())),
        keep_going=keep_going,
        chip=chip.lower(),
        cores=cores,
        strict_sync=strict_sync,
        rocket_clock_hz=rocket_clock and rocket_clock * 1e6,
        rocket_batches=rocket_batches,
    )
    options.writable(report)
    run = run_on_virtual_npu(context.obj, npu, timeout, guest.value if guest else None)
    print_virtual_run(run)
    if report:
        write_atomically(report, virtual_run_json(run))
    raise typer.Exit(run.status)
