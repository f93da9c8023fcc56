"""The streams that formulas are fitted to and tested on: builds of the vendor's compiler, or a user's files."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

from rkdiff.capture.vendor.compile import Target, build_shape, trace_of
from rkdiff.capture.vendor.environment import python_of
from rkdiff.decode.family import register_state
from rkdiff.decode.state import NO_BUFFER
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.schema import Register, Schema
from rkdiff.infer.shapes import small_convolutions
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Trace
from rkdiff.util.files import naming
from rkdiff.workload.shape import Shape, looks_like_shape

_CONVERSIONS = "InputOperator", "OutputOperator"
_TRIES_A_SAMPLE = 5


@dataclass(frozen=True, eq=False)
class ConvolutionSample:
    """The registers of a convolution that runs as one task."""

    shape: Shape
    values: Mapping[Register, int]
    addresses: frozenset[Register]
    """The registers that point into a buffer."""
    zero_points: tuple[int, int]
    """Of the input and the output."""


class SampleSource(Protocol):
    def unused(self, count: int) -> list[ConvolutionSample]:
        """Up to that many samples that have not been given before."""

    def of_shapes(self, shapes: Iterable[Shape], seed: int = 0) -> list[ConvolutionSample]:
        """Samples of these shapes, as far as they can be had. The seed is that of the weights and input."""


def sample_of(shape: Shape, trace: Trace, schema: Schema) -> ConvolutionSample | None:
    """None unless the stream does the whole convolution in one task. Tasks that only convert layouts do not count."""
    tasks = [
        number
        for number, task in enumerate(trace.tasks)
        if task.op is None or trace.ops[task.op].type not in _CONVERSIONS
    ]
    if len(tasks) != 1:
        return None
    state, (task,) = register_state(trace, schema), tasks
    columns = {
        register: column
        for column, register in enumerate(state.registers)
        if state.known[task, column] and state.active[task, column] and register.block != "PC"
    }
    if not any(register.block == "CNA" for register in columns):
        return None
    source, result = (
        next((tensor.zero_points[0] for tensor in trace.tensors_of(role) if tensor.zero_points), 0)
        for role in ("input", "output")
    )
    return ConvolutionSample(
        shape,
        {register: int(state.values[task, column]) for register, column in columns.items()},
        frozenset(register for register, column in columns.items() if state.buffers[task, column] != NO_BUFFER),
        (source, result) if shape.int8 else (0, 0),
    )


class CompiledSamples:
    """Builds of seeded shapes, which the cache keeps for the next question about the same chip."""

    def __init__(self, target: Target, schema: Schema, seed: int, built: Callable[[], object] = lambda: None) -> None:
        python_of(target.version)  # It refuses an absent toolkit, before any shape is blamed.
        self._target, self._schema, self._built = target, schema, built
        self._shapes = small_convolutions(seed)
        self._last_failure = "none of its convolutions is one task"

    def unused(self, count: int) -> list[ConvolutionSample]:
        candidates = (self._sample(shape, 0) for shape in islice(self._shapes, count * _TRIES_A_SAMPLE))
        if samples := list(islice(filter(None, candidates), count)):
            return samples
        raise RkdiffError(f"the compiler gave no sample for the {self._target.chip}: {self._last_failure}")

    def of_shapes(self, shapes: Iterable[Shape], seed: int = 0) -> list[ConvolutionSample]:
        return list(filter(None, (self._sample(shape, seed) for shape in shapes)))

    def _sample(self, shape: Shape, seed: int) -> ConvolutionSample | None:
        self._built()
        # Seeded inputs are centred on 0. Their zero points would be 0 or -1, which too many formulas fit.
        offset = random.Random(f"{shape} {seed}").uniform(-1, 1) if shape.int8 else 0
        try:
            build = build_shape(shape, seed, self._target, input_offset=offset)
            return sample_of(shape, trace_of(build, self._target).schedule(), self._schema)
        except RkdiffError as error:  # The compiler crashes on a few shapes.
            self._last_failure = str(error)
            return None


class FolderSamples:
    """Streams whose file names are shapes, such as `c16_h9_w9_oc16_k3.txt`."""

    def __init__(self, folder: Path, chip: str | None, schema_for: Callable[[Chip], Schema]) -> None:
        self.left_out: list[str] = []
        """Each file that gives no sample, with the reason."""
        with naming(folder):
            if not folder.is_dir():
                raise RkdiffError("this is not a folder")
            streams = list(filter(None, (self._read(path, chip) for path in sorted(folder.iterdir()))))
            chips = sorted({trace.origin.chip for _, _, trace in streams})
            if len(chips) > 1:
                raise RkdiffError(f"its streams are for several chips: {', '.join(chips)}")
            if not chips:
                raise RkdiffError("it holds no stream that is named after its shape, such as c16_h9_w9_oc16_k3.txt")
            self.chip = chip_named(chips[0])
            self.schema = schema_for(self.chip)
            self._samples = []
            for path, shape, trace in streams:
                if sample := sample_of(shape, trace, self.schema):
                    self._samples.append(sample)
                else:
                    self.left_out.append(f"{path.name}: it is not one convolution task")
            if not self._samples:
                raise RkdiffError("none of its streams is one convolution task")

    def __len__(self) -> int:
        return len(self._samples)

    def unused(self, count: int) -> list[ConvolutionSample]:
        """Taken evenly from the whole folder, whose order follows the shapes."""
        total = len(self._samples)
        places = {total * number // min(count, total) for number in range(min(count, total))}
        taken = [self._samples[place] for place in sorted(places)]
        self._samples = [sample for place, sample in enumerate(self._samples) if place not in places]
        return taken

    def of_shapes(self, shapes: Iterable[Shape], seed: int = 0) -> list[ConvolutionSample]:
        return []

    def _read(self, path: Path, chip: str | None) -> tuple[Path, Shape, Trace] | None:
        name = path.name.partition(".")[0]
        if not looks_like_shape(name):
            self.left_out.append(f"{path.name}: its name is not a shape")
            return None
        with naming(path.name):
            return path, Shape.parse(name), open_source(str(path), SourceOptions(chip=chip))
