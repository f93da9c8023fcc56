"""Resize by whole factors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.ops.enlarge import Enlargement
from rkdiff.emit.passes.builder import ConvLayer, GraphBuilder
from rkdiff.emit.passes.operands import map_of
from rkdiff.emit.passes.placement import AxisOrder
from rkdiff.emit.passes.pools import scale_pixels
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant, Operation

_ROUNDINGS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


def lower_resize(graph: GraphBuilder, operation: Operation) -> None:
    """Linear interpolation between pixel centres is repeating each pixel and then averaging over a box of that size."""
    workload, given, name = graph.workload, operation.attributes, operation.name
    before, after = workload.shapes[operation.inputs[0]], workload.shapes[operation.outputs[0]]
    scales = workload.constant((*operation.inputs, "", "")[2])
    fractional = scales is not None and bool((scales % 1).any())
    if len(before) != 4 or before[:2] != after[:2] or after[2] % before[2] or after[3] % before[3] or fractional:
        raise BeyondHardwareError("the NPU enlarges only rows and columns, and only by whole factors")
    factors, mode = (after[2] // before[2], after[3] // before[3]), given.get("mode", "nearest")
    coordinates = given.get("coordinate_transformation_mode", "half_pixel").removeprefix("pytorch_")
    rounding = _ROUNDINGS.get(given.get("nearest_mode", "round_prefer_floor"))
    repeats = rounding and all(_repeats(coordinates, rounding, factor) for factor in factors)
    if not (repeats if mode == "nearest" else (mode, coordinates) == ("linear", "half_pixel")):
        raise BeyondHardwareError(f"the NPU has no {mode} mode with {coordinates} coordinates")
    usual = AxisOrder.usual(4)
    input = graph.relaid(map_of(graph, operation.inputs[0], usual))
    output = graph.result(operation.outputs[0], usual, like=input)
    if mode == "nearest":
        graph.add("Resize", name, Enlargement(input, output))
        return
    repeated, averaged = (graph.feature_like(output, f"{output.name}_{step}") for step in ("nearest", "box"))
    graph.add("Resize", name, Enlargement(input, repeated))
    rows, columns = map(_box, factors)
    batch, channels, height, width = output.shape
    pads = (len(rows) // 2, len(columns) // 2) * 2
    shape = ConvGeometry(channels, height, width, channels, len(rows), len(columns), batch, channels, pads=pads)
    weights = np.broadcast_to(np.outer(rows, columns).astype(np.float32), shape.weight_shape)
    graph.convolve(f"{name}_box", ConvLayer(shape, Constant.of(f"{name}_box_i1", weights)), repeated, averaged)
    inside = np.outer(
        *(np.convolve(np.ones(size), box)[len(box) // 2 :][:size] for size, box in ((height, rows), (width, columns)))
    )
    scale_pixels(graph, name, averaged, (1 / inside).astype(np.float32), output)


def _repeats(coordinates: str, rounding: Callable[[NDArray[Any]], NDArray[Any]], factor: int) -> bool:
    """Whether the nearest pixel of each output is the one that it is a repeat of."""
    shift = {"asymmetric": 0, "half_pixel": 0.5}.get(coordinates)
    return shift is not None and not rounding((np.arange(factor) + shift) / factor - shift).any()


def _box(factor: int) -> NDArray[np.float64]:
    """Centred, so an even one has half a tap at each end."""
    taps = np.ones(factor) if factor % 2 else np.convolve(np.ones(factor), [0.5, 0.5])
    return taps / factor
