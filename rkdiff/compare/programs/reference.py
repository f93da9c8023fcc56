"""What a program was given to compute on, and what its result is held to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from rkdiff.compare.align import OUTPUT_CONVERSION
from rkdiff.compare.expectation import Arrays, Expectation
from rkdiff.compare.programs.arrangements import BOXES, PIXEL_RUNS, TRANSPOSED, Arrangement, TensorSearch, element_runs
from rkdiff.compare.programs.folder import left_outputs
from rkdiff.compare.programs.scales import fitted_kernels, fitted_scale
from rkdiff.compare.programs.search import Array
from rkdiff.compare.programs.seeded import holds_operand
from rkdiff.compare.programs.task_data import read_operands
from rkdiff.compare.side import Side
from rkdiff.execute import values
from rkdiff.hardware.chip import Chip
from rkdiff.layout.quantise import Quantisation
from rkdiff.trace import Tensor, Trace
from rkdiff.workload.evaluate import evaluate
from rkdiff.workload.model import Workload

_SAME_SCALE = 0.005
"""Two fitted scales that are closer than this, relative to their size, are taken for one."""
_SAMPLED_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class ProgramReference:
    chip: Chip
    expectation: Expectation
    inputs: tuple[Tensor, ...]
    """The other side's, with the scales that the program uses."""
    outputs: tuple[Tensor, ...]
    """The other side's."""
    own_scales: bool = False
    """The program quantises its operands in its own way, so the scale of its output is its own too."""
    left: Arrays = field(default=(), repr=False)
    """The outputs that the program left in the operands' folder, if it did."""
    ends_on_host: bool = False
    """The other side makes an output with an op on the host, so no task need give it."""

    @property
    def workload(self) -> Workload | None:
        return self.expectation.workload

    @property
    def arrangements(self) -> list[Arrangement]:
        workload = self.workload
        if workload is None or workload.input_shapes[0] != workload.output_shapes[0] or "weights" in workload.constants:
            return [BOXES, PIXEL_RUNS, TRANSPOSED]
        return [BOXES, PIXEL_RUNS, *element_runs(self.chip.atom_bytes)]


def program_reference(
    program: Side, other: Trace, expectation: Expectation, same_weights: bool
) -> ProgramReference | None:
    """None if the program computes on data of its own. `same_weights`: its weights buffer holds the other side's."""
    inputs, outputs = other.tensors_of("input"), other.tensors_of("output")
    on_host = any(
        op.device == "cpu" and op.type != OUTPUT_CONVERSION and tensor.name in op.outputs
        for op in other.ops
        for tensor in outputs
    )
    given = ProgramReference(
        program.chip, expectation, inputs, outputs, left=left_outputs(program.trace, outputs), ends_on_host=on_host
    )
    workload, memory = expectation.workload, _first_memory(program.trace)
    if (
        workload
        and workload.dtype.is_integer
        and (quantised := _with_own_scales(program, given, workload, same_weights))
    ):
        return quantised
    # A model's weights are in every program that runs it, so only its input shows that it took what it was given.
    if given.left or (same_weights and workload):
        return given
    operands = [
        values.encode(np.asarray(array), tensor) for array, tensor in zip(expectation.inputs, inputs, strict=True)
    ]
    for name, dtype in (("weights", np.float16), ("bias", np.float32)):
        if workload and (constant := workload.constant(name)) is not None:
            operands.append(constant.astype(dtype))
    return given if any(holds_operand(memory, operand) for operand in operands) else None


def _first_memory(trace: Trace) -> list[bytes]:
    """The start of all that the host had written before its first two submits."""
    written = [patch.data for job in trace.jobs[:2] for patch in job.writes]
    return [
        data[_first_word(data) :][:_SAMPLED_BYTES]
        for data in (*(buffer.data or b"" for buffer in trace.buffers), *written)
    ]


def _first_word(data: bytes) -> int:
    return (len(data) - len(data.lstrip(b"\0"))) // 4 * 4


def _with_own_scales(
    program: Side, given: ProgramReference, workload: Workload, same_weights: bool
) -> ProgramReference | None:
    """The reference for the operands as the program quantised them, if they are the seeded ones at other scales."""
    read = read_operands(program.view, range(len(program.tasks)))
    first, weights = read[0], workload.constant("weights")
    scales = [
        _input_scale(operand.values, array, given, None if weights is None else weights.shape[1])
        for operand, array in zip(first.inputs, given.expectation.inputs, strict=False)
    ]
    own_input = any(
        scale and not _is_scale_of(tensor, scale) for scale, tensor in zip(scales, given.inputs, strict=False)
    )
    constants = {}
    if weights is not None and not same_weights:
        rounded = np.array(weights, np.float32)
        for stored in {
            operands.weights.values.tobytes(): operands.weights.values for operands in read.values() if operands.weights
        }.values():
            numbers, real = fitted_kernels(stored, weights)
            if (numbers >= 0).any():
                rounded[numbers[numbers >= 0]] = real[numbers >= 0]
                constants["weights"] = rounded
    if not own_input and not constants:
        return None
    tensors = list(given.inputs)
    for number, scale in enumerate(scales):
        if scale and own_input:
            tensors[number] = replace(tensors[number], scales=(scale.scale,), zero_points=(scale.zero_point,))
    fed = [
        values.decode(values.encode(np.asarray(array), tensor), tensor)
        for array, tensor in zip(given.expectation.inputs, tensors, strict=True)
    ]
    results = evaluate(workload, fed, constants)
    expectation = replace(given.expectation, outputs=[results[name] for name in workload.outputs])
    return replace(given, expectation=expectation, inputs=tuple(tensors), own_scales=True)


def _input_scale(stored: Array, real: Array, given: ProgramReference, channels: int | None) -> Quantisation | None:
    search = TensorSearch(real, 0.0, given.arrangements)
    scales = (fitted_scale(each.of_block(stored[:channels]), search.volume(each)) for each in search.arrangements)
    return next(filter(None, scales), None)


def _is_scale_of(tensor: Tensor, scale: Quantisation) -> bool:
    same_size = bool(tensor.scales) and abs(scale.scale / tensor.scales[0] - 1) < _SAME_SCALE
    return same_size and tensor.zero_points[:1] == (scale.zero_point,)
