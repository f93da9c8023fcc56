"""A shape, ONNX model or `.rknn` as the file that the vendor's runtime takes, or as that file's stream."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rkdiff.capture import formats, rknn
from rkdiff.capture.live.machines import machine_of
from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Sample, Target, build_model, build_shape, compile_model
from rkdiff.errors import RkdiffError
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.inputs import InputSpec, read_calibration, read_inputs
from rkdiff.workload.shape import Shape, looks_like_shape


def input_specs(model: Trace) -> list[InputSpec]:
    return [InputSpec(tensor.name, tensor.shape) for tensor in model.tensors_of("input")]


@dataclass(frozen=True)
class Subject:
    text: str
    seed: int = 0
    chip: str | None = None
    toolkit: str | None = None
    int8: bool = False
    calibration: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.calibration and not self._is_onnx:
            raise RkdiffError(f"{self.text}: --calibration is for an ONNX model; a shape's comes from --seed")
        if (self.int8 or self.toolkit) and not (self._shape or self._is_onnx):
            raise RkdiffError(f"{self.text}: --int8 and --vendor are for a shape or an ONNX model, which get compiled")
        if os.path.isfile(self.text) and (self._content.startswith(b"#!") or machine_of(Path(self.text))):
            raise RkdiffError(f"{self.text}: this is a program: put -- in front of it")

    def read(self) -> Trace:
        """With all schedules."""
        subject = str(self._shape or self.text)
        options = SourceOptions(self.seed, chip=self.chip, calibration=self._samples, all_schedules=True)
        return self.name_in(open_source(f"vendor@{self.toolkit}:{subject}" if self.toolkit else subject, options))

    def compiled(self) -> bytes:
        if self._shape:
            return build_shape(self._shape, self.seed, self._target).rknn
        if self._is_onnx:
            return build_model(Path(self.text), self._samples, self._target).rknn
        if not rknn.recognises(self._content):
            raise RkdiffError(f"{self.text} is not a shape, an ONNX model or a .rknn")
        return self._content

    def name_in(self, trace: Trace) -> Trace:
        origin = replace(trace.origin, label=os.fsencode(self.text).decode(errors="replace"))
        return replace(trace, origin=replace(origin, shape=str(self._shape), seed=self.seed) if self._shape else origin)

    @cached_property
    def _shape(self) -> Shape | None:
        name = self.text.removeprefix("vendor:")
        if os.path.exists(self.text) or not looks_like_shape(name):
            return None
        shape = Shape.parse(name)
        return replace(shape, int8=True) if self.int8 else shape

    @cached_property
    def _content(self) -> bytes:
        """Empty for what is not a plain file, which only `read` can take."""
        if not os.path.isfile(self.text):
            return b""
        with naming(self.text):
            reject_failed_download(content := read_bytes(Path(self.text)))
        return content

    @property
    def _is_onnx(self) -> bool:
        return formats.is_onnx(self._content)

    @property
    def _target(self) -> Target:
        return Target(self.chip or DEFAULT_TARGET.chip, self.toolkit or DEFAULT_TARGET.version)

    @cached_property
    def _samples(self) -> Sequence[Sample]:
        if not self._is_onnx or not (self.int8 or self.calibration):
            return ()
        with naming(self.text):
            # The fp16 build names the inputs, so that no ONNX library is needed here.
            specs = input_specs(compile_model(Path(self.text), (), self._target))
        samples = read_calibration(self.calibration, specs) if self.calibration else [read_inputs(specs, (), self.seed)]
        return [[sample[spec.name] for spec in specs] for sample in samples]
