"""Turns what a user types for a stream into a Trace."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rkdiff.capture import formats
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.layout.quantise import Scales, read_scales, scales_of
from rkdiff.trace import Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.names import Name, looks_like_name, parse_name, workload_named

if TYPE_CHECKING:
    from rkdiff.capture.vendor.compile import Sample, Target

_VENDOR = re.compile(r"vendor(?:@([^:]*))?:(.*)", re.DOTALL)
_OPEN = "open:"


@dataclass(frozen=True)
class SourceOptions:
    seed: int = 0
    cores: int | None = None
    chip: str | None = None
    scales: Path | None = None
    calibration: Sequence[Sample] = ()
    """With samples, a model is compiled to int8."""
    all_schedules: bool = False
    """Keep the jobs for every core count instead of choosing one."""


DEFAULTS = SourceOptions()


def open_source(text: str, options: SourceOptions = DEFAULTS) -> Trace:
    """`vendor:SHAPE`, `vendor@VERSION:MODEL`, `open:SHAPE`, a path, or a bare shape, which means the vendor's."""
    with naming(text):
        trace = _read(text, options)
        trace = trace if options.all_schedules else trace.schedule(options.cores)
    label = os.fsencode(text).decode(errors="replace")
    return replace(trace, origin=replace(trace.origin, label=label))


def sources_for_diff(first: str, second: str | None) -> tuple[str, str]:
    """A lone shape stands for the vendor's stream and the open one."""
    if second is not None:
        return first, second
    if (
        os.path.exists(first)
        or _VENDOR.fullmatch(first)
        or first.startswith(_OPEN)
        or Path(first).suffix
        or "/" in first
    ):
        raise RkdiffError(f"{first}: this is one source and a diff needs two; or give just a shape")
    parse_name(first)
    return f"vendor:{first}", f"{_OPEN}{first}"


def model_behind(text: str) -> Path | None:
    """The ONNX file that a source is compiled from, if it is."""
    vendor = None if os.path.exists(text) else _VENDOR.fullmatch(text)
    path = Path(vendor[2] if vendor else text)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return path if formats.is_onnx(file.read(16)) else None


def _read(text: str, options: SourceOptions) -> Trace:
    if not os.path.exists(text):
        if text.startswith(_OPEN):
            return _generated(_shape(text.removeprefix(_OPEN)), options)
        if vendor := _VENDOR.fullmatch(text):
            version, subject = vendor.groups()
            if os.path.exists(subject) or Path(subject).suffix or "/" in subject:
                return _from_path(Path(subject), version, options, for_vendor=True)
            return _vendor_shape(_shape(subject), version, options)
        if looks_like_name(text):
            return _vendor_shape(_shape(text), None, options)
        prefix, colon, rest = text.partition(":")
        if colon and (looks_like_name(rest) or os.path.exists(rest)):
            raise RkdiffError(f"{prefix!r} is no kind of source; there are vendor:, vendor@VERSION: and open:")
    return _from_path(Path(text), None, options)


def _shape(name: str) -> Name:
    try:
        return parse_name(name)
    except RkdiffError as error:
        raise RkdiffError(str(error).removeprefix(f"{name}: ")) from None


def _check_scales_apply(shape: Name, options: SourceOptions) -> None:
    if options.scales and not shape.int8:
        raise RkdiffError("--scales is for int8 shapes, whose names end in _int8")


def _generated(shape: Name, options: SourceOptions) -> Trace:
    from rkdiff.emit.generate import generate

    if options.chip not in (None, DEFAULT_CHIP.name):
        raise RkdiffError(f"the open generator is for the {DEFAULT_CHIP.name}, not the {options.chip}")
    _check_scales_apply(shape, options)
    scales = read_scales(options.scales) if options.scales else None
    return _with_weight_scales(generate(shape, options.seed, options.cores or 1, scales), scales)


def _vendor_shape(shape: Name, version: str | None, options: SourceOptions) -> Trace:
    from rkdiff.capture.shipped import shipped_trace

    _check_scales_apply(shape, options)
    if shipped := shipped_trace(shape, options.seed, options.chip or DEFAULT_CHIP.name, version):
        return shipped
    from rkdiff.capture.vendor.compile import compile_shape

    scales = None
    if options.scales:
        # The compiler takes all scales or none, so those left out are calibrated as for the open side.
        given, complete = (
            read_scales(options.scales),
            scales_of(_generated(shape, replace(options, chip=None, cores=1))),
        )
        workload = workload_named(shape)
        scales = Scales(
            {**{name: complete.tensors[name] for name in (*workload.inputs, *workload.outputs)}, **given.tensors}
        )
    return _with_weight_scales(compile_shape(shape, options.seed, _target(version, options), scales), scales)


def _with_weight_scales(trace: Trace, scales: Scales | None) -> Trace:
    """A compiled model does not keep them, and the CPU reference needs them."""
    if scales is None or "weights" not in scales.tensors:
        return trace
    factors, zero_points = zip(*scales.tensors["weights"], strict=True)
    tensors = (replace(t, scales=factors, zero_points=zero_points) if t.role == "weights" else t for t in trace.tensors)
    return replace(trace, tensors=tuple(tensors))


def _from_path(path: Path, version: str | None, options: SourceOptions, for_vendor: bool = False) -> Trace:
    if path.is_dir():
        return formats.read_folder(path, options.chip)
    content = read_bytes(path)
    reject_failed_download(content)
    if formats.is_onnx(content):
        from rkdiff.capture.vendor.compile import compile_model

        return compile_model(path if path.is_file() else content, options.calibration, _target(version, options))
    if for_vendor:
        return _compiled_tflite(content, _target(version, options))
    return formats.read_content(content, options.chip)


def _compiled_tflite(content: bytes, target: Target) -> Trace:
    from rkdiff.capture.tflite import is_tflite

    if not is_tflite(content):
        raise RkdiffError(
            "the vendor's compiler takes a shape, an ONNX model or a .tflite of convolutions; this is none"
        )
    from rkdiff.capture.tflite_conv import onnx_of_tflite
    from rkdiff.capture.vendor.compile import compile_model

    return compile_model(onnx_of_tflite(content), (), target)


def _target(version: str | None, options: SourceOptions) -> Target:
    from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target

    return Target(options.chip or DEFAULT_CHIP.name, DEFAULT_TARGET.version if version is None else version)
