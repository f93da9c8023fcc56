"""The `rkdiff` command. Only the module of the command that was typed is imported."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Any

import typer

from rkdiff.errors import RkdiffError
from rkdiff.util.signals import exit_on_termination, status_after

COMMANDS = (
    "diff", "capture", "virtual", "decode", "emit", "lint", "run", "blame", "sweep",
    "infer", "explain", "inspect", "layers", "reduce", "doctor", "selftest", "vendor",
)  # fmt: skip
TROUBLE, INTERRUPTED, CLOSED_PIPE = 2, status_after(signal.SIGINT), status_after(signal.SIGPIPE)
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_EXTRAS = {
    "pandas": "sweep",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "PIL": "onnx",
    "ai_edge_litert": "litert",
    "ethosu": "vela",
}


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """Each module has a function `command`, or an `app` of subcommands, and may have `SETTINGS` for typer."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in names:
        module = import_module(f"rkdiff.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            settings: dict[str, Any] = {"no_args_is_help": True, **getattr(module, "SETTINGS", {})}
            app.command(name, **settings)(module.command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rkdiff {version('rkdiff')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Capture, decode, generate, compare and execute NPU command streams.

    A source is vendor:SHAPE, open:SHAPE, or the path of a model, trace or dump. The exit status is 0 for same or fine,
    1 for a difference, an error-level finding or a wrong result, and 2 for trouble.

    \b
    Example:
      rkdiff diff b1_c3_h224_w224_oc32_k3 --html report.html
    """


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    # A large trace is many small objects without cycles. At the default threshold they are scanned again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    typed = tuple(name for name in arguments[:1] if name in COMMANDS)
    try:
        try:
            build_app(typed or COMMANDS)(arguments, prog_name="rkdiff")
        finally:
            print(end="", flush=True)
    except SystemExit as stop:
        # Typer and rich both answer a closed pipe with status 1, which here would mean "different".
        if isinstance(stop.__context__, BrokenPipeError):
            return CLOSED_PIPE
        return stop.code if isinstance(stop.code, int) else TROUBLE
    except KeyboardInterrupt:  # Typer handles those within a command; this is one during its imports.
        return INTERRUPTED
    except RkdiffError as error:
        return CLOSED_PIPE if isinstance(error.__cause__, BrokenPipeError) else _trouble(str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        return _trouble(f"this needs {error.name}: in the rkdiff checkout, run: pip install '.[{extra}]'")
    except BrokenPipeError:
        return CLOSED_PIPE
    except MemoryError:
        return _trouble("there is not enough memory for this input")
    except OSError as error:
        return _trouble(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
    return 0


def _trouble(message: str) -> int:
    from rkdiff.report.console import printable

    print(f"rkdiff: {printable(message)}", file=sys.stderr)
    return TROUBLE


def main() -> None:
    exit_on_termination()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may not be UTF-8.
    status = run(sys.argv[1:])
    if status in (CLOSED_PIPE, TROUBLE):
        # Python would try again at exit to write what could not be written, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # This skips the last collection at exit, which would visit every object.
    sys.exit(status)
