"""Turns what a user types for a model into its placement."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from rkdiff.capture import formats, rknn
from rkdiff.capture.pte import is_pte, read_pte
from rkdiff.capture.tflite import is_tflite, read_tflite
from rkdiff.diagnose.placement.ethosu import with_ethosu_streams
from rkdiff.diagnose.placement.from_accuracy import read_accuracy
from rkdiff.diagnose.placement.from_delegation_table import delegation_placement
from rkdiff.diagnose.placement.from_layer_table import TOOLCHAIN, layer_table_placement, without_borders
from rkdiff.diagnose.placement.from_pte import pte_placement
from rkdiff.diagnose.placement.from_teflon import teflon_placement
from rkdiff.diagnose.placement.from_tflite import PLAIN, tflite_placement
from rkdiff.diagnose.placement.from_trace import trace_placement
from rkdiff.diagnose.placement.model import Placement
from rkdiff.diagnose.placement.vela import DEFAULT_ACCELERATOR, vela_placement
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, chip_named
from rkdiff.sources import DEFAULTS, SourceOptions, check_source, model_behind, open_source
from rkdiff.trace import storage
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text

_VELA = re.compile(r"vela(?:@([^:]+))?:(.+)", re.DOTALL)


def open_placement(text: str, options: SourceOptions = DEFAULTS, vela: str | None = None) -> Placement:
    """Any source, a .tflite, a .pte, a placement log or `vela@ACCELERATOR:MODEL`. `vela` is for plain .tflite files."""
    with naming(text):
        placement = _read(text, options, vela) or _source_placement(text, options)
    return replace(placement, source=os.fsencode(text).decode(errors="replace"))


def check_placement_source(text: str) -> None:
    """Refuse a faulty name or a missing file without reading or compiling anything."""
    asked = None if os.path.exists(text) else _VELA.fullmatch(text)
    check_source(asked[2] if asked else text)


def log_placement(content: bytes) -> Placement | None:
    limits.check(len(content), limits.TEXT_BYTES, "the size in bytes")
    text = "\n".join(" ".join(line.split()) for line in clean_text(content).split("\n"))
    placement = delegation_placement(text) or teflon_placement(text) or layer_table_placement(text)
    if accuracy := read_accuracy(without_borders(text)):
        return replace(placement or Placement(TOOLCHAIN, (), None), accuracy=accuracy)
    return placement


def _source_placement(text: str, options: SourceOptions) -> Placement:
    chip = chip_named(options.chip or DEFAULT_CHIP.name)
    if chip.floats or options.model.quantised or not model_behind(text):
        return trace_placement(open_source(text, options))
    placement = trace_placement(open_source(text, replace(options, model=replace(options.model, int8=True))))
    return replace(placement, notes=(*placement.notes, f"The {chip} runs no fp16 models, so this is an int8 build."))


def _read(text: str, options: SourceOptions, vela: str | None) -> Placement | None:
    """None for what only `open_source` can read."""
    path = Path(text)
    if not os.path.exists(text):
        asked = _VELA.fullmatch(text)
        return vela_placement(_content(Path(asked[2])), asked[1] or DEFAULT_ACCELERATOR) if asked else None
    if path.is_dir():
        return None
    content = _content(path)
    if is_tflite(content):
        placement = tflite_placement(read_tflite(content))
        if vela and placement.toolchain == PLAIN:
            return vela_placement(content, vela)
        return with_ethosu_streams(placement, content)
    if is_pte(content):
        return with_ethosu_streams(pte_placement(read_pte(content)), content)
    if formats.is_onnx(content):
        return None
    if not (rknn.recognises(content) or storage.recognises(content)) and (from_log := log_placement(content)):
        return from_log
    try:
        # Read from the content, since a pipe cannot be opened again.
        trace = formats.read_content(content, options.chip)
    except rknn.OlderFormatError as error:
        placement = trace_placement(error.trace)
        ops = tuple(replace(op, tasks=None) for op in placement.ops)
        return replace(placement, ops=ops)
    except RkdiffError as error:
        if b"\0" in content:
            raise
        raise RkdiffError(
            f"it has no table of ops from ExecuTorch, Teflon or Rockchip's toolkit, and {error}. "
            "`rkdiff explain` reads a log of errors"
        ) from None
    return trace_placement(trace.schedule(options.cores))


def _content(path: Path) -> bytes:
    content = read_bytes(path)
    reject_failed_download(content)
    return content
