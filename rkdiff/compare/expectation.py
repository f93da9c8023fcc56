"""What a stream is fed, and what it should then give."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import Device
from rkdiff.execute.reference import expected_outputs
from rkdiff.execute.runner import Output
from rkdiff.numerics.tolerance import STEPS_ALLOWED
from rkdiff.trace import Tensor, Trace
from rkdiff.workload import operands
from rkdiff.workload.model import Workload
from rkdiff.workload.names import workload_of

Arrays = Sequence[NDArray[Any]]
CPU_REFERENCE = "the CPU reference"
FIRST_RESULT = "A's result"
CHECKED_RESULT = "A's result, whose layers were checked"
_DEEPEST_SPLIT = 4


class LayerVerdict(NamedTuple):
    """What a check of each layer of a network found. Each part is a clause, or empty."""

    fault: str = ""
    unchecked: str = ""
    remark: str = ""
    """The layer that adds more error than rounding does, although the stream is not at fault."""


@dataclass(frozen=True, eq=False)
class Expectation:
    inputs: Arrays = field(repr=False)
    """In the order of the trace's inputs."""
    outputs: Arrays = field(default=(), repr=False)
    """Empty when nothing says what is right."""
    name: str = ""
    slack: float = 1
    """How much wider than for one op the allowance for rounding is."""
    workload: Workload | None = field(default=None, repr=False)
    """The named op whose reference this is."""
    by_layer: Callable[[Trace, Device | None], LayerVerdict] | None = field(default=None, repr=False)
    """For a model. Rounding in a deep or quantised network can add up to any error, so its outputs prove no fault."""


def operands_of(trace: Trace, seed: int = 0, inputs: Arrays = ()) -> Expectation:
    """What a stream computes on, without a reference. Inputs that are not given are seeded noise."""
    seed = seed if trace.origin.seed is None else trace.origin.seed
    fed = list(inputs) or [
        operands.noise(tensor.shape, seed, stream) for stream, tensor in enumerate(trace.tensors_of("input"))
    ]
    workload = workload_of(trace.origin)
    fits = workload and ends_of(trace) == (workload.input_shapes, workload.output_shapes)
    return Expectation(fed, workload=workload if fits else None)


def expectation_of(trace: Trace, seed: int = 0, inputs: Arrays = ()) -> Expectation:
    """Only a named op with seeded weights has a reference of its own."""
    given, tensors = operands_of(trace, seed, inputs), trace.tensors_of("input")
    fed, workload = given.inputs, given.workload
    if workload is None:
        return given
    weights = next(iter(trace.tensors_of("weights")), None)
    output = trace.tensors_of("output")[0]
    slices, scales = _partial_sums(trace, output)
    scales += _rescalings(trace)
    # Each result on the way is rounded by up to half a step of its own.
    steps = sum(scales) / 2 / output.scales[0] if any(output.scales[:1]) else 0
    sizes = [max(part.shape[1], 1) for part in slices]
    in_fp16 = [number for number, part in enumerate(slices) if part.dtype == "float16"]
    (expected,) = expected_outputs(workload, inputs, tensors, weights, sizes, in_fp16)
    return Expectation(fed, [saturated(expected, output)], CPU_REFERENCE, 1 + steps / STEPS_ALLOWED, workload)


def _partial_sums(trace: Trace, output: Tensor) -> tuple[list[Tensor], list[float]]:
    """If an int8 sum is split between ops: the input of each, and the scales of the sums on the way."""
    tensors = {tensor.name: tensor for tensor in trace.tensors if len(tensor.shape) > 1}
    # The parts are added by a convolution, or on the RK3576 also by ops of their own.
    addends = [name for op in trace.ops if op.type.startswith("ConvAdd") for name in op.inputs[-1:]]
    addends += [name for op in trace.ops if op.type.startswith("Add") for name in op.inputs[:2]]
    # The RK3576's compiler converts some slices to fp16, and may then split them again.
    made_from = {op.inputs[0]: op.outputs for op in trace.ops if op.type in ("Split", "exDataConvert") and op.inputs}

    def leaves(names: Sequence[str], depth: int = _DEEPEST_SPLIT) -> list[str]:
        return [
            leaf
            for name in names
            for leaf in (leaves(made_from[name], depth - 1) if depth and name in made_from else [name])
        ]

    parts = max((leaves(op.outputs) for op in reversed(trace.ops) if op.type == "Split"), key=len, default=[])
    if not (addends and parts and any(output.scales[:1]) and {*addends, *parts} <= tensors.keys()):
        return [], []
    scales = sorted((scale for name in addends for scale in tensors[name].scales[:1]), reverse=True)
    # A fused addition rounds one of its two operands, and an op of its own rounds both.
    roundings = len(parts) - 1 + sum(op.type.startswith("Add") for op in trace.ops)
    return [tensors[name] for name in parts], scales[:roundings]


def _rescalings(trace: Trace) -> list[float]:
    """The scales of the int8 results that one convolution makes and another picks pixels from."""
    convolutions = [op for op in trace.ops if op.type.startswith("Conv")]
    passed_on = {name for op in convolutions for name in op.outputs} & {
        name for op in convolutions for name in op.inputs[:1]
    }
    unrounded = {tensor.scales for tensor in trace.tensors_of("input")}
    rounded = [tensor for tensor in trace.tensors if tensor.name in passed_on and tensor.scales not in unrounded]
    return [scale for tensor in rounded for scale in tensor.scales[:1]]


def from_outputs(expectation: Expectation, trace: Trace, outputs: Mapping[str, Output], name: str) -> Expectation:
    """Holds a stream to what another gave. Each may be off by its own rounding, in every op."""
    tensors = trace.tensors_of("output")
    expected = [saturated(output.values, tensor) for output, tensor in zip(outputs.values(), tensors, strict=True)]
    return replace(expectation, outputs=expected, name=name, slack=slack_of(trace, 2), by_layer=None)


def slack_of(trace: Trace, sides: int = 1) -> float:
    """Roundings in a row add up as a random walk does."""
    return float(np.sqrt(sides * max(sum(op.device == "npu" for op in trace.ops), 1)))


def ends_of(trace: Trace) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
    """The shapes of the inputs and of the outputs."""
    return [tensor.shape for tensor in trace.tensors_of("input")], [
        tensor.shape for tensor in trace.tensors_of("output")
    ]


def saturated(values: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """Real values held to the range of a quantised tensor."""
    if len(tensor.scales) != 1 or "int" not in tensor.dtype:
        return values
    bounds, zero = np.iinfo(tensor.dtype), tensor.zero_points[0] if tensor.zero_points else 0
    clipped: NDArray[Any] = np.clip(
        values, (bounds.min - zero) * tensor.scales[0], (bounds.max - zero) * tensor.scales[0]
    )
    return clipped
