"""Turns what a user types for a stream into a Trace: a name, a model, a file or a program."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rkdiff.capture import formats
from rkdiff.capture.vendor.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, chip_named
from rkdiff.layout.quantise import Scales, read_scales, scales_of
from rkdiff.trace import Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.input_spec import InputSpec
from rkdiff.workload.inputs import read_inputs
from rkdiff.workload.names import Name, looks_like_name, parse_name, workload_named

if TYPE_CHECKING:
    from rkdiff.capture.vendor.compile import Sample, Target
    from rkdiff.capture.vendor.source_model import SourceModel
    from rkdiff.compare.expectation import Expectation
    from rkdiff.workload.model import Workload

_MADE = re.compile(r"(?:(vendor)(?:@([^:]*))?|open):(.*)", re.DOTALL)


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
    model: ModelOptions = DEFAULT_MODEL_OPTIONS
    submits: range | None = None
    """Of a capture, keep only these. Other sources have no submits to choose from."""
    other_scales: Scales | None = None
    """Those of the int8 build that an open model is compared with. Without them, the words of the two cannot agree."""


@dataclass(frozen=True)
class Program:
    """A command of the user's, whose submits are a source."""

    command: tuple[str, ...]
    virtual: str | None = None
    """The driver that the virtual NPU offers it. By default it gets the machine's NPU, or else both drivers."""
    timeout: float | None = None
    quiet: bool = False
    """Drop what it prints."""


DEFAULTS = SourceOptions()


def open_source(text: str, options: SourceOptions = DEFAULTS) -> Trace:
    """`vendor:`, `vendor@VERSION:` or `open:` with a name or a model; a path; or a bare name, which is the vendor's."""
    with naming(text):
        trace = _read(text, options)
        trace = trace if options.all_schedules else trace.schedule(options.cores)
        trace = _chosen_submits(trace, options)
    label = os.fsencode(text).decode(errors="replace")
    return replace(trace, origin=replace(trace.origin, label=label))


def open_program(
    program: Program,
    other: Trace,
    options: SourceOptions = DEFAULTS,
    given: Expectation | None = None,
    tell: Callable[[str], None] | None = None,
) -> Trace:
    """Runs a program on the operands of the stream that it is compared with, and gives what it submitted.

    `given` is what `expectation_for` gave for that stream. A program that ends badly gives a trace with a `failure`.
    """
    from tempfile import TemporaryDirectory

    from rkdiff.compare.expectation import operands_of
    from rkdiff.compare.programs.folder import VARIABLE, with_left_outputs, write_operands
    from rkdiff.program.capture import capture_program

    typed, operands = shlex.join(program.command), given or operands_of(other, options.seed)
    with TemporaryDirectory(prefix="rkdiff-operands-") as folder:
        write_operands(Path(folder), operands)
        trace = capture_program(
            program.command, virtual=program.virtual or "auto", timeout=program.timeout,
            stdout="drop" if program.quiet else "stderr", tell=tell, variables={VARIABLE: folder},
            chip=other.origin.chip if chip_named(other.origin.chip).modelled else None,
        )  # fmt: skip
        if trace.failure and trace.failure.cause == "interrupted":
            raise KeyboardInterrupt
        with naming(typed):
            if not trace.tasks:
                ending = f" and ended with {trace.failure.cause}" if trace.failure else ""
                raise RkdiffError(f"it submitted nothing to the NPU{ending}")
            trace = _chosen_submits(
                with_left_outputs(trace, Path(folder), operands, other.tensors_of("output")), options
            )
    return replace(trace, origin=replace(trace.origin, label=trace.origin.label or typed))


def expectation_for(text: str, trace: Trace, options: SourceOptions = DEFAULTS) -> Expectation | None:
    """What the source is to be run on and held to, where that comes from a model's file or from `--input`."""
    from rkdiff.compare.expectation import expectation_of
    from rkdiff.compare.trial import why_not_executable

    if why_not_executable(trace):
        return None
    with naming(text):
        model = model_behind(text)
        if model and find_spec("onnx") and find_spec("onnxruntime"):
            from rkdiff.network.expectation import model_expectation

            return model_expectation(model, trace, options.model, options.seed)
        if not options.model.inputs:
            return None
        specs = [InputSpec(tensor.name, tensor.shape) for tensor in trace.tensors_of("input")]
        arrays = read_inputs(specs, options.model.inputs, options.seed, options.model.pixels)
        return expectation_of(trace, options.seed, [arrays[spec.name] for spec in specs])


def _chosen_submits(trace: Trace, options: SourceOptions) -> Trace:
    if options.submits is None or not trace.loaded:
        return trace
    from rkdiff.capture.submit_range import only_submits

    return only_submits(trace, options.submits)


def sources_for_diff(first: str, second: str | None) -> tuple[str, str]:
    """A lone name or model stands for the vendor's stream and the open one."""
    if second is not None:
        return first, second
    with naming(first):
        is_bare = not _MADE.fullmatch(first)
        if not is_bare or ((os.path.exists(first) or Path(first).suffix or "/" in first) and not model_behind(first)):
            raise RkdiffError("this is one source and a diff needs two; or give just an op's name or an ONNX model")
        if not os.path.exists(first):
            _shape(first)
    return f"vendor:{first}", f"open:{first}"


class _Parsed(NamedTuple):
    maker: str
    """`vendor`, `open`, or empty for a bare path."""
    version: str | None
    subject: Name | Path


def _parse(text: str) -> _Parsed:
    if os.path.exists(text):
        return _Parsed("", None, Path(text))
    if made := _MADE.fullmatch(text):
        vendor, version, subject = made.groups()
        is_path = os.path.exists(subject) or Path(subject).suffix or "/" in subject
        return _Parsed("vendor" if vendor else "open", version, Path(subject) if is_path else _shape(subject))
    if looks_like_name(text):
        return _Parsed("vendor", None, _shape(text))
    prefix, colon, rest = text.partition(":")
    if colon and (looks_like_name(rest) or os.path.exists(rest)):
        raise RkdiffError(f"{prefix!r} is no kind of source; there are vendor:, vendor@VERSION: and open:")
    return _Parsed("", None, Path(text))


def check_source(text: str) -> None:
    """Refuses a faulty name or a missing file without reading or compiling anything."""
    with naming(text):
        subject = _parse(text).subject
        if isinstance(subject, Path):
            subject.stat()


def model_behind(text: str) -> Path | None:
    """The ONNX file that a source is compiled from, if it is."""
    path = _parse(text).subject
    if not isinstance(path, Path) or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return path if formats.is_onnx(file.read(16)) else None


def open_workload(text: str, options: SourceOptions = DEFAULTS) -> Workload | None:
    """The graph that the generator is given for `open:MODEL`. None for any other source."""
    maker, _, subject = _parse(text)
    if maker != "open" or not isinstance(subject, Path):
        return None
    return _workload_of(_source_model(subject, options), subject, options)


def _read(text: str, options: SourceOptions) -> Trace:
    maker, version, subject = _parse(text)
    if not isinstance(subject, Path):
        _check_options_apply(subject, options)
        return _generated(subject, options) if maker == "open" else _vendor_shape(subject, version, options)
    if maker == "open":
        return _generated_model(subject, options)
    return _from_path(subject, version, options, for_vendor=bool(maker))


def _shape(name: str) -> Name:
    try:
        return parse_name(name)
    except RkdiffError as error:
        raise RkdiffError(str(error).removeprefix(f"{name}: ")) from None


def _check_options_apply(shape: Name, options: SourceOptions) -> None:
    if options.scales and not shape.int8:
        raise RkdiffError("--scales is for int8 shapes, whose names end in _int8")
    if options.model.shapes or options.model.outputs or options.model.calibration:
        raise RkdiffError("--shape, --outputs and --calibration are for an ONNX model")
    if options.model.int8 and not shape.int8:
        raise RkdiffError("--int8 is for an ONNX model; end the name in _int8 instead")


def _generated(shape: Name, options: SourceOptions) -> Trace:
    from rkdiff.emit.generate import generate

    scales = read_scales(options.scales) if options.scales else None
    chip = chip_named(options.chip or DEFAULT_CHIP.name)
    return _with_weight_scales(generate(shape, options.seed, options.cores or 1, scales, chip=chip), scales)


def _generated_model(path: Path, options: SourceOptions) -> Trace:
    from rkdiff.emit.generate import generate

    source = _source_model(path, options)
    workload, scales = _workload_of(source, path, options), options.other_scales
    notes = ["Its int8 scales are taken from the other side."] if scales else []
    if options.scales:
        written = read_scales(options.scales)
        scales = replace(written, tensors={**scales.tensors, **written.tensors}, file="") if scales else written
    if options.model.config:
        notes.append("The toolkit's settings do not apply to the open generator.")
    samples = options.calibration or [
        [sample[name] for name in workload.inputs]
        for sample in source.calibration or (source.samples.values() if scales else ())
    ]
    chip = chip_named(options.chip or DEFAULT_CHIP.name)
    trace = generate(workload, cores=options.cores or 1, scales=scales, chip=chip, calibration=samples)
    return replace(trace, notes=(*trace.notes, *notes))


def _source_model(path: Path, options: SourceOptions) -> SourceModel:
    content = read_bytes(path)
    reject_failed_download(content)
    if not formats.is_onnx(content):
        raise RkdiffError("the open generator takes the name of an op or an ONNX model; this is neither")
    if not find_spec("onnx"):
        raise RkdiffError("compiling a model needs onnx: in the rkdiff checkout, run: pip install '.[onnx]'")
    from rkdiff.capture.vendor.source_model import open_model

    return open_model(content, path.parent, options.model, options.seed)


def _workload_of(source: SourceModel, path: Path, options: SourceOptions) -> Workload:
    from rkdiff.emit.generate import model_workload

    int8 = options.model.quantised or options.calibration or options.scales or options.other_scales
    return model_workload(source.content, path.name, bool(int8))


def _vendor_shape(shape: Name, version: str | None, options: SourceOptions) -> Trace:
    from rkdiff.capture.shipped import shipped_trace

    chip = options.chip or DEFAULT_CHIP.name
    if not options.model.config and (shipped := shipped_trace(shape, options.seed, chip, version)):
        return shipped
    from rkdiff.capture.vendor.compile import compile_shape
    from rkdiff.capture.vendor.environment import NotInstalledError

    scales = None
    if options.scales:
        # The compiler takes all scales or none, so those left out are calibrated as for the open side.
        given = read_scales(options.scales)
        complete = scales_of(_generated(shape, replace(options, chip=None, cores=1)))
        workload = workload_named(shape)
        scales = Scales(
            {**{name: complete.tensors[name] for name in (*workload.inputs, *workload.outputs)}, **given.tensors}
        )
    try:
        trace = compile_shape(shape, options.seed, _target(version, options).with_options(options.model), scales)
    except NotInstalledError as error:
        if version or not chip_named(chip).modelled:
            raise
        raise RkdiffError(f"without open: before the name, which uses rkdiff's own generator, {error}") from None
    return _with_weight_scales(trace, scales)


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
        from rkdiff.capture.vendor.compile import compile_model, compile_onnx

        model, target = path if path.is_file() else content, _target(version, options)
        if options.calibration:
            return compile_model(model, options.calibration, target)
        trace = compile_onnx(model, options.model, target, options.seed)
        unused = ("--scales does not apply to the vendor's build of a model.",) if options.scales else ()
        return replace(trace, notes=(*trace.notes, *unused))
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
