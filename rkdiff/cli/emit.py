"""rkdiff emit"""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli.options import Cores, Scales, Seed
from rkdiff.emit import export
from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.execute.loader import loaded_trace
from rkdiff.layout.quantise import read_scales
from rkdiff.report.console import tell
from rkdiff.trace import Trace
from rkdiff.trace.storage import encode_trace
from rkdiff.util.files import write_atomically
from rkdiff.util.phrases import counted
from rkdiff.workload.shape import Shape


class Format(str, Enum):
    TRACE = "trace"
    RAW = "raw"
    HEX = "hex"
    C = "c"
    PYTHON = "python"


_BY_SUFFIX = {
    ".bin": Format.RAW, ".raw": Format.RAW, ".hex": Format.HEX, ".txt": Format.HEX,
    ".c": Format.C, ".h": Format.C, ".py": Format.PYTHON,
}  # fmt: skip
_TEXT = {Format.HEX: export.hex_lines, Format.C: export.c_arrays, Format.PYTHON: export.python_arrays}


def command(
    shape: Annotated[str, typer.Argument(metavar="SHAPE", help="Such as b1_c3_h224_w224_oc32_wic3_k3x3_g1.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: by FILE's suffix, else trace; hex on stdout."),
    ] = None,
    no_data: Annotated[bool, typer.Option("--no-data", help="Leave out the weights and bias.")] = False,
    cores: Cores = None,
    seed: Seed = 0,
    scales: Scales = None,
) -> None:
    """Write the open generator's stream for a convolution.

    A trace holds it as a compiler leaves it. Raw little-endian words (.bin), hex lines (.hex) and C (.c, .h) or Python
    (.py) arrays hold it as it is submitted, with addresses as offsets. The arrays also have the task table, the
    relocations and the packed weights.

    \b
    Example:
      rkdiff emit b1_c16_h9_w9_oc16_wic16_k3x3_g1 -o conv.h
    """
    form = form or (_BY_SUFFIX.get(output.suffix.lower(), Format.TRACE) if output else Format.HEX)
    if output is None and form not in _TEXT and sys.stdout.isatty():
        raise RkdiffError(f"the {form.value} format is binary: give -o FILE, or redirect the output")
    with_data = not no_data and form not in (Format.RAW, Format.HEX)
    given = read_scales(scales) if scales else None
    trace = generate(Shape.parse(shape.strip().removeprefix("open:")), seed, cores or 1, given, with_data)
    content = _content(trace, form)
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_atomically(output, content)
        tell(f"Wrote {counted(len(trace.tasks), 'task')} to {output}.")


def _content(trace: Trace, form: Format) -> bytes:
    if form is Format.TRACE:
        return encode_trace(trace)
    loaded = loaded_trace(trace)
    return export.raw_words(loaded) if form is Format.RAW else _TEXT[form](loaded).encode()
