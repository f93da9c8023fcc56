"""What `rkdiff capture MODEL` is given: a shape, an ONNX model or a `.rknn`."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rkdiff.capture import formats, rknn
from rkdiff.capture.live.machines import machine_of
from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target, build_onnx, build_shape, compile_onnx, compile_shape
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.errors import RkdiffError
from rkdiff.program.model import ModelRun, NotLiveError, capture_model
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.names import Name, looks_like_name, parse_name


@dataclass(frozen=True)
class Subject:
    text: str
    seed: int
    chip: str | None
    toolkit: str | None
    options: ModelOptions

    def __post_init__(self) -> None:
        options = self.options
        for_onnx = {"--calibration": options.calibration, "--shape": options.shapes, "--outputs": options.outputs}
        if (misplaced := [name for name, value in for_onnx.items() if value]) and not self._is_onnx:
            raise RkdiffError(f"{self.text}: {misplaced[0]} is for an ONNX model")
        if (options.int8 or options.config or self.toolkit) and not (self._shape or self._is_onnx):
            raise RkdiffError(
                f"{self.text}: --int8, --vendor, --config and --option are for a shape or an ONNX model, "
                "which get compiled"
            )
        if os.path.isfile(self.text) and (self._content.startswith(b"#!") or machine_of(Path(self.text))):
            raise RkdiffError(f"{self.text}: this is a program: put -- in front of it")

    def capture(
        self, run: ModelRun, insist: bool, tell: Callable[[str], None], checkpoint: Callable[[Trace], None]
    ) -> Trace:
        """What the runtime submits or, where it cannot be run and `insist` is not set, the compiled file's stream."""
        try:
            return self._named(capture_model(self._compiled, run, tell, checkpoint))
        except NotLiveError as error:
            if insist:
                raise RkdiffError(f"--live cannot be met: {error}") from None
            note = f"Read from the compiled file, not from a running runtime: {error}."
        with naming(self.text):
            trace = self._named(self._read())
            trace = trace.schedule(run.cores) if run.cores else trace
        return replace(trace, notes=(*trace.notes, note))

    def _read(self) -> Trace:
        """With all schedules."""
        if self._is_onnx:
            return compile_onnx(Path(self.text), self.options, self._target, self.seed)
        if self._shape and (self.options.config or self.options.log_file):
            return compile_shape(self._shape, self.seed, self._target.with_options(self.options))
        subject = str(self._shape or self.text)
        options = SourceOptions(self.seed, chip=self.chip, all_schedules=True)
        return open_source(f"vendor@{self.toolkit}:{subject}" if self.toolkit else subject, options)

    def _compiled(self) -> bytes:
        if self._shape:
            return build_shape(self._shape, self.seed, self._target.with_options(self.options)).rknn
        if self._is_onnx:
            return build_onnx(Path(self.text), self.options, self._target, self.seed).rknn
        if not rknn.recognises(self._content):
            raise RkdiffError(f"{self.text} is not a shape, an ONNX model or a .rknn")
        return self._content

    def _named(self, trace: Trace) -> Trace:
        origin = replace(trace.origin, label=os.fsencode(self.text).decode(errors="replace"))
        return replace(trace, origin=replace(origin, shape=str(self._shape), seed=self.seed) if self._shape else origin)

    @cached_property
    def _shape(self) -> Name | None:
        name = self.text.removeprefix("vendor:")
        if os.path.exists(self.text) or not looks_like_name(name):
            return None
        shape = parse_name(name)
        return parse_name(f"{shape}_int8") if self.options.int8 and not shape.int8 else shape

    @cached_property
    def _content(self) -> bytes:
        """Empty for what is not a plain file, which only `_read` can take."""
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
