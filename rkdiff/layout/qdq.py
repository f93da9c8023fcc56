"""A named workload as a graph that was quantised in training, which makes a compiler take its scales as they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.layout.quantise import KernelScales, Scales
from rkdiff.workload.model import Constant, Operation, Workload


def with_scales(workload: Workload, scales: Scales) -> Workload:
    """`scales` has those of every input and output, and may have those of `weights`."""
    constants, renamed = dict(workload.constants), {}
    before: list[Operation] = []
    after: list[Operation] = []
    for name in workload.inputs:
        renamed[name] = f"{name}_rounded" if len(workload.inputs) > 1 else "rounded"
        before += _rounding(name, renamed[name], name, scales, constants)
    if "weights" in constants:
        before.append(_integer_weights(scales, constants))
    for name in workload.outputs:
        renamed[name] = f"{name}_result" if len(workload.outputs) > 1 else "result"
        after += _rounding(renamed[name], name, name, scales, constants)
    operations = [
        operation._replace(
            inputs=tuple(renamed.get(name, name) for name in operation.inputs),
            outputs=tuple(renamed.get(name, name) for name in operation.outputs),
        )
        for operation in workload.operations
    ]
    return replace(workload, operations=(*before, *operations, *after), constants=constants)


def _rounding(source: str, result: str, tensor: str, scales: Scales, constants: dict[str, Constant]) -> list[Operation]:
    scale, zero_point = scales.tensors[tensor][0]
    given: dict[str, NDArray[Any]] = {
        f"{tensor}_scale": np.array(scale, np.float32),
        f"{tensor}_zero": np.array(zero_point, np.int8),
    }
    constants |= {name: Constant.of(name, array) for name, array in given.items()}
    return [
        Operation("QuantizeLinear", f"quantise_{tensor}", (source, *given), (f"{tensor}_steps",)),
        Operation("DequantizeLinear", f"dequantise_{tensor}", (f"{tensor}_steps", *given), (result,)),
    ]


def _integer_weights(scales: Scales, constants: dict[str, Constant]) -> Operation:
    weights = constants.pop("weights").values()
    if "weights" in scales.tensors:
        factors, zero_points = zip(*scales.tensors["weights"], strict=True)
        kernels = KernelScales(np.array(factors, np.float64), np.array(zero_points, np.int32))
    else:
        kernels = KernelScales.fitted(weights)
    stored: dict[str, NDArray[Any]] = {
        "weight_steps": kernels.quantise(weights),
        "weight_scale": kernels.scales.astype(np.float32).squeeze(),
        "weight_zero": kernels.zero_points.astype(np.int8).squeeze(),
    }
    constants |= {name: Constant.of(name, array) for name, array in stored.items()}
    return Operation("DequantizeLinear", "dequantise_weights", tuple(stored), ("weights",), {"axis": 0})
