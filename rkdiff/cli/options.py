"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import MAX_CORES, chip_named

JOB_SECONDS = 6.0
_PAGE_START = b"<!doctype html"


def writable(path: Path | None) -> Path | None:
    """Work can take long, so a destination that would fail at its end is refused first."""
    if path and path.is_dir():
        raise RkdiffError(f"{path}: this is a folder")
    if path and not path.resolve().parent.is_dir():
        raise RkdiffError(f"{path}: its folder does not exist")
    return path


def _page(path: Path | None) -> Path | None:
    """`--html` without its FILE takes the next argument, which may be the only copy of a model or capture."""
    if writable(path) and path and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        with open(path, "rb") as file:
            if not _PAGE_START.startswith(file.read(len(_PAGE_START)).lower()):
                raise RkdiffError(f"{path}: --html would replace this file, which is not a web page")
    return path


def _chip(name: str | None) -> str | None:
    if name is not None:
        chip_named(name := name.lower())
    return name


Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", callback=_page, help="Also write an offline HTML report.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seed of weights, input and int8 calibration.")]
Cores = Annotated[
    int | None, typer.Option("--cores", min=1, max=MAX_CORES, help="Take the schedule for this many cores.")
]
Chip = Annotated[
    str | None, typer.Option("--chip", callback=_chip, help="The chip to compile for, and of dumps. Default: rk3588.")
]
Scales = Annotated[Path | None, typer.Option("--scales", metavar="FILE", help="JSON file of int8 scales.")]
SchemaFile = Annotated[
    Path | None, typer.Option("--schema", metavar="FILE", help="A rules-ng-ng register database to decode with.")
]
OnNpu = Annotated[bool, typer.Option("--on-npu", help="Execute on this machine's NPU, not on the software NPU.")]
Host = Annotated[str | None, typer.Option("--host", metavar="USER@BOARD", help="Execute on a board over OpenSSH.")]
Force = Annotated[bool, typer.Option("--force", help="Submit to a board even what lint finds errors in.")]
JobTimeout = Annotated[
    float, typer.Option("--job-timeout", min=0.001, metavar="SECONDS", help="For each job on a board.")
]
Virtual = Annotated[
    str | None,
    typer.Option("--virtual", metavar="DRIVER", help="Give COMMAND a virtual NPU: rknpu, rknpu-misc or rocket."),
]
ProgramTimeout = Annotated[
    float | None, typer.Option("--timeout", min=0, metavar="SECONDS", help="Stop COMMAND after this.")
]
Submit = Annotated[
    str | None, typer.Option("--submit", metavar="N[-M]", help="Of a capture, only these submits, from 0.")
]


def submit_range(typed: str | None) -> range | None:
    if typed is None:
        return None
    ends = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", typed.strip())
    if not ends or int(ends[2] or ends[1]) < int(ends[1]):
        raise RkdiffError(f"--submit takes a number or a rising range, such as 4 or 4-7, not {typed!r}")
    return range(int(ends[1]), int(ends[2] or ends[1]) + 1)


class WithProgram(TyperCommand):
    """Keeps what follows `--` apart, as `context.obj`: the parser would mix it with the arguments."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.obj = args[cut + 1 :]
        if cut < len(args) and not ctx.obj and not ctx.resilient_parsing:
            # An empty $COMMAND in a script must not pass as rkdiff's own generator.
            raise RkdiffError("there is no command after --")
        self.no_args_is_help = self.no_args_is_help and not args
        return super().parse_args(ctx, args[:cut])
