"""rkdiff emit"""

import os
import re
import sys
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli import options
from rkdiff.cli.model_options import with_model_options
from rkdiff.errors import RkdiffError
from rkdiff.execute import export
from rkdiff.execute.loader import loaded_trace
from rkdiff.report.console import tell
from rkdiff.sources import SourceOptions, model_behind, open_source
from rkdiff.trace import Buffer, Trace
from rkdiff.trace.storage import encode_trace
from rkdiff.util.files import write_atomically
from rkdiff.util.phrases import counted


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


@with_model_options()
def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="An op's name, such as c3_h224_w224_oc32_k3, an ONNX model, or any other source."
        ),
    ],
    model_options: ModelOptions,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: by FILE's suffix, else trace; hex on stdout."),
    ] = None,
    no_data: Annotated[bool, typer.Option("--no-data", help="Leave out the weights and bias.")] = False,
    cores: options.Cores = None,
    chip: options.Chip = None,
    seed: options.Seed = 0,
    scales: options.Scales = None,
) -> None:
    """Write the open generator's stream for a named op or an ONNX model, or export another source's stream.

    A trace holds it as a compiler leaves it. Raw little-endian words (.bin), hex lines (.hex) and C (.c, .h) or Python
    (.py) arrays hold it as it is submitted, with addresses as offsets. The arrays also have the task table, the
    relocations and the packed weights.

    \b
    Example:
      rkdiff emit b1_c16_h9_w9_oc16_wic16_k3x3_g1 -o conv.h
      rkdiff emit model.onnx -o model.rktrace
    """
    form = form or (_BY_SUFFIX.get(output.suffix.lower(), Format.TRACE) if output else Format.HEX)
    if output is None and form not in _TEXT and sys.stdout.isatty():
        raise RkdiffError(f"the {form.value} format is binary: give -o FILE, or redirect the output")
    trace = open_source(_as_source(source.strip()), SourceOptions(seed, cores, chip, scales, model=model_options))
    if trace.origin.kind == "open" and trace.origin.shape and not os.path.exists(source.strip()):
        trace = replace(trace, origin=replace(trace.origin, label=f"open:{trace.origin.shape}"))
    if no_data:
        trace = replace(trace, buffers=tuple(map(_without_data, trace.buffers)))
    for note in trace.notes:
        tell(note)
    content = _content(trace, form)
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_atomically(output, content)
        tell(f"Wrote {counted(len(trace.tasks), 'task')} to {output}.")


def _as_source(text: str) -> str:
    """Here a bare name or model means the open stream, not the vendor's."""
    is_file = os.path.exists(text)
    is_bare = is_file or not re.match(r"open:|vendor[:@]", text)
    compiled = model_behind(text) if is_file else not Path(text).suffix and "/" not in text
    return f"open:{text}" if is_bare and compiled else text


def _without_data(buffer: Buffer) -> Buffer:
    return replace(buffer, data=None) if buffer.role in ("weights", "bias") else buffer


def _content(trace: Trace, form: Format) -> bytes:
    if form is Format.TRACE:
        return encode_trace(trace)
    loaded = loaded_trace(trace)
    return export.raw_words(loaded) if form is Format.RAW else _TEXT[form](loaded).encode()
