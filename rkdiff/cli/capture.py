"""`rkdiff capture`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli import options
from rkdiff.errors import RkdiffError
from rkdiff.program.destination import Destination
from rkdiff.report.captures import capture_summary, print_capture
from rkdiff.report.console import print_json, tell
from rkdiff.trace import Trace

_INTERRUPTED_STATUS = 130
_NO_SUBMIT_HELP = "Without a board it needs --virtual with its driver, and it must call the C library's ioctl."


class DriverName(str, Enum):
    RKNPU = "rknpu"
    ROCKET = "rocket"
    RKNPU_MISC = "rknpu-misc"


SETTINGS = {"cls": options.WithProgram}


def command(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="TRACE", help="The trace file to write.")],
    model: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL | -- COMMAND...", help="A shape, .onnx or .rknn; or a program and its arguments."
        ),
    ] = None,
    virtual: Annotated[DriverName | None, typer.Option(help="Run on the virtual NPU, with this driver.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="End the program after this long.")
    ] = None,
    hooks: Annotated[
        list[str] | None,
        typer.Option("--break", metavar="SYMBOL", help="Collect results here instead of at rknn_outputs_get."),
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Hide from the program that the virtual NPU could not finish a job.")
    ] = False,
    live: Annotated[bool, typer.Option("--live", help="Run the model through the runtime, or fail.")] = False,
    runtime: Annotated[Path | None, typer.Option(metavar="PATH", help="The librknnrt.so to run it with.")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="[NAME=]FILE", help="For the runtime: .npy, .npz or image.")
    ] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise; on noise, without --calibration.")] = False,
    calibration: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Samples to quantise with: a file, folder or list.")
    ] = None,
    vendor: Annotated[str | None, typer.Option(metavar="VERSION", help="The toolkit to compile with.")] = None,
    chip: options.Chip = None,
    cores: options.Cores = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Record the vendor's stream for a model, or what any program submits.

    A model is run through librknnrt where there is one and an NPU, and is otherwise read from the compiled file.
    A program runs under gdb. If it crashes, hangs or is interrupted, the trace so far is kept.

    \b
    Example:
      rkdiff capture b1_c16_h8_w8_oc16_k3 -o vendor.rktrace
      rkdiff capture --virtual rknpu -o mine.rktrace -- python my_conv.py
    """
    program: list[str] = context.obj
    if len(model or ()) + bool(program) != 1:
        raise RkdiffError("give either one MODEL, or -- and then a program with its arguments")
    destination = Destination(output, model or program)
    driver = virtual.value if virtual else None
    if model:
        from rkdiff.program.model import ModelRun, capture_model
        from rkdiff.program.subject import Subject

        subject = Subject(model[0], seed, chip, vendor, int8, calibration or ())
        run = ModelRun(runtime, live, driver, cores, inputs or (), timeout, hooks or ())
        trace = capture_model(subject, run, tell, destination.checkpoint)
    else:
        given = {"--live": live, "--runtime": runtime, "--input": inputs, "--int8": int8, "--calibration": calibration,
                 "--vendor": vendor, "--cores": cores, "--seed": seed, "--chip": chip}  # fmt: skip
        if misplaced := [name for name, value in given.items() if value]:
            raise RkdiffError(f"{misplaced[0]} is for a model; a program's own options go after --")
        from rkdiff.program.capture import capture_program

        trace = capture_program(
            program, virtual=driver, timeout=timeout, hooks=hooks or (), stdout="stderr" if as_json else "pass",
            keep_going=keep_going, tell=tell, checkpoint=destination.checkpoint,
        )  # fmt: skip
    _finish(trace, destination, as_json)


def _finish(trace: Trace, destination: Destination, as_json: bool) -> None:
    from rkdiff.capture.live.session import INTERRUPTED
    from rkdiff.program.capture import VIRTUAL_ERRORS

    failure = trace.failure
    # An empty trace must not take the place of an earlier one.
    if trace.loaded and not trace.jobs and not (failure and failure.backtrace):
        for note in trace.notes:
            tell(note)
        ending = f"ended with {failure.cause} and " if failure else ""
        raise RkdiffError(f"the program {ending}submitted no job, so no trace was written. {_NO_SUBMIT_HELP}")
    destination.save(trace)
    print_capture(trace, destination.path)
    if as_json:
        print_json(capture_summary(trace, destination.path))
    if failure:
        raise typer.Exit(_INTERRUPTED_STATUS if failure.cause == INTERRUPTED else 1)
    if VIRTUAL_ERRORS in trace.origin.details:
        tell("The program exited with 0, but the virtual NPU found the errors above.")
        raise typer.Exit(1)
