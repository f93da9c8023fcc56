"""`rkdiff capture`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rkdiff.cli import options
from rkdiff.cli.model_options import with_model_options
from rkdiff.errors import RkdiffError
from rkdiff.program.destination import Destination
from rkdiff.report.captures import capture_summary, print_capture
from rkdiff.report.console import print_json, tell
from rkdiff.trace import Trace

if TYPE_CHECKING:
    from rkdiff.capture.vendor.model_options import ModelOptions

_INTERRUPTED_STATUS = 130
_NO_SUBMIT_HELP = "Without a board it needs --virtual with its driver, and it must call the C library's ioctl."


class DriverName(str, Enum):
    RKNPU = "rknpu"
    ROCKET = "rocket"
    RKNPU_MISC = "rknpu-misc"


StrictSync = Annotated[
    bool, typer.Option("--strict-sync", help="The virtual NPU gives stale bytes where a cache sync is missing.")
]
SETTINGS = {"cls": options.WithProgram}


@with_model_options()
def command(
    context: typer.Context,
    model_options: "ModelOptions",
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
    strict_sync: StrictSync = False,
    live: Annotated[bool, typer.Option("--live", help="Run the model through the runtime, or fail.")] = False,
    runtime: Annotated[Path | None, typer.Option(metavar="PATH", help="The librknnrt.so to run it with.")] = None,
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
    if strict_sync and not virtual:
        raise RkdiffError("--strict-sync is for the virtual NPU; add --virtual DRIVER")
    destination = Destination(output, model or program)
    driver = virtual.value if virtual else None
    if model:
        from rkdiff.cli.capture_subject import Subject
        from rkdiff.program.model import ModelRun

        run = ModelRun(runtime, driver, strict_sync, cores, model_options, seed, timeout, hooks or ())
        trace = Subject(model[0], seed, chip, vendor, model_options).capture(run, live, tell, destination.checkpoint)
    else:
        given = {"--live": live, "--runtime": runtime, "--input": model_options.inputs, "--int8": model_options.int8,
                 "--calibration": model_options.calibration, "--shape": model_options.shapes,
                 "--outputs": model_options.outputs, "--config or --option": model_options.config,
                 "--compiler-log": model_options.log_file, "--vendor": vendor, "--cores": cores,
                 "--seed": seed}  # fmt: skip
        if misplaced := [name for name, value in given.items() if value]:
            raise RkdiffError(f"{misplaced[0]} is for a model; a program's own options go after --")
        if chip and not virtual:
            raise RkdiffError("--chip is for a model or the virtual NPU; add --virtual DRIVER")
        from rkdiff.program.capture import capture_program

        trace = capture_program(
            program, virtual=driver, chip=chip, timeout=timeout, hooks=hooks or (), keep_going=keep_going, tell=tell,
            stdout="stderr" if as_json else "pass", strict_sync=strict_sync, checkpoint=destination.checkpoint,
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
