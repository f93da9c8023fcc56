"""What a named workload should give, worked out on the CPU from operands rounded as the chip holds them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute import values
from rkdiff.layout.quantise import KernelScales, calibrate, fit
from rkdiff.trace import Tensor
from rkdiff.util.halves import narrow, widen
from rkdiff.workload.evaluate import evaluate
from rkdiff.workload.model import Workload
from rkdiff.workload.names import Name, workload_named
from rkdiff.workload.operands import Floats


def expected_outputs(
    workload: Workload,
    inputs: Sequence[NDArray[Any]] = (),
    input_tensors: Sequence[Tensor] = (),
    weight_tensor: Tensor | None = None,
    slices: Sequence[int] = (),
    fp16_slices: Collection[int] = (),
) -> list[Floats]:
    """The real-valued results of a named workload, before they are rounded to the outputs' type.

    The inputs are the seeded ones unless given. For int8 the tensors have the operands' scales; where they are absent,
    the scales are those that the compiler fits to the seeded operands. `slices` are the input channels of the
    ops that a convolution's sum is split between, each of which has weight scales of its own. The weights
    of those whose numbers are in `fp16_slices` are not quantised.
    """
    given = [np.asarray(array, np.float32) for array in inputs] or workload.seeded_inputs()
    rounded = {}
    if workload.dtype.is_integer:
        tensors = input_tensors or [_calibrated(array) for array in workload.seeded_inputs()]
        given = [values.decode(values.encode(x, tensor), tensor) for x, tensor in zip(given, tensors, strict=True)]
        if (weights := workload.constant("weights")) is not None:
            groups = workload.input_shapes[0][1] // weights.shape[1]
            rounded["weights"] = (
                _in_slices(weights, groups, slices, fp16_slices) if slices else _in_int8(weights, weight_tensor)
            )
    elif inputs:  # Seeded operands are exact in fp16.
        given = [widen(narrow(array)) for array in given]
    results = evaluate(workload, given, rounded)
    return [results[name] for name in workload.outputs]


def reference(
    name: Name,
    seed: int = 0,
    input: NDArray[Any] | None = None,
    input_tensor: Tensor | None = None,
    weight_tensor: Tensor | None = None,
    slices: Sequence[int] = (),
) -> Floats:
    """`expected_outputs` for an op with one input."""
    inputs, tensors = [] if input is None else [input], [input_tensor] if input_tensor else []
    return expected_outputs(workload_named(name, seed), inputs, tensors, weight_tensor, slices)[0]


def _calibrated(sample: Floats) -> Tensor:
    scale, zero_point = calibrate(sample)
    return Tensor("input", "input", "int8", sample.shape, scales=(scale,), zero_points=(zero_point,))


def _in_slices(weights: Floats, count: int, slices: Sequence[int], fp16_slices: Collection[int]) -> Floats:
    """The slices cut either each group's channels or, where groups became one dense convolution, all of them."""
    channels, edges = weights.shape[1], np.cumsum(slices)
    groups = []
    for number, kernels in enumerate(np.split(weights, count)):
        cuts = edges - number * channels % edges[-1]
        pieces = np.split(kernels, cuts[(cuts > 0) & (cuts < channels)], axis=1)
        numbered = enumerate(pieces, int(np.count_nonzero(cuts <= 0)))
        rounded = [piece if index in fp16_slices else _in_int8(piece, None) for index, piece in numbered]
        groups.append(np.concatenate(rounded, axis=1))
    return np.concatenate(groups)


def _in_int8(weights: Floats, tensor: Tensor | None) -> Floats:
    if tensor and len(tensor.scales) == len(tensor.zero_points) and len(tensor.scales) in (1, len(weights)):
        kernels = KernelScales(np.array(tensor.scales, np.float32), np.array(tensor.zero_points, np.int32))
    else:
        kernels = KernelScales(*fit(weights.reshape(len(weights), -1)))
    steps = kernels.quantise(weights) - kernels.zero_points[:, None, None, None]
    return np.asarray(steps * kernels.scales[:, None, None, None], np.float32)
