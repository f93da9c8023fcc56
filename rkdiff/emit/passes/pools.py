"""Max, average and global pooling."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial

import numpy as np

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.elementwise import Elementwise
from rkdiff.emit.ops.pooling import LARGEST_WINDOW, Pooling
from rkdiff.emit.ops.work import Work
from rkdiff.emit.passes.builder import ConvLayer, GraphBuilder, filled
from rkdiff.emit.passes.channel_splits import Ends
from rkdiff.emit.passes.convolutions import convolve, spatial_ends
from rkdiff.emit.passes.operands import map_of
from rkdiff.emit.passes.placement import AxisOrder
from rkdiff.emit.passes.slicing import select_pixels
from rkdiff.emit.registers.settings import BeyondHardwareError, Limit, largest
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant, Operation
from rkdiff.workload.operands import Floats

_LARGEST_STRIDED_WINDOW = LARGEST_WINDOW + 1
_LARGEST_HALF = 4


def lower_max_pool(graph: GraphBuilder, operation: Operation) -> None:
    shape, name = _geometry(graph, operation), operation.name
    shape = _within_map(shape)
    selects = _fits_window(shape, _LARGEST_STRIDED_WINDOW) and _skips_pixels(shape)
    input, output = _pool_ends(graph, operation, shape, own_scale=selects)
    if operation.kind == "GlobalMaxPool" or (_covers_map(shape) and not _fits_window(shape)):
        for stage in _global_stages(shape):
            last = stage.out_height == stage.out_width == 1
            source, input = input, output if last else graph.feature_like(input, f"{name}_stage", stage.output_shape)
            stage = replace(stage, strides=(stage.kernel_height, stage.kernel_width))
            graph.add("MaxPool", name if last else input.name, Pooling(stage, source, input, "MAX"))
    elif _in_halves(shape):
        stages = _halved(shape)
        for stage in stages:
            last = stage is stages[-1]
            source, input = input, output if last else graph.feature_like(input, f"{name}_stage", stage.output_shape)
            graph.add("MaxPool", name if last else input.name, Pooling(stage, source, input, "MAX"))
    elif not _fits_window(shape, _LARGEST_STRIDED_WINDOW):
        _by_shifts(graph, name, shape, input, output)
    elif selects:
        _pool_then_select(graph, name, shape, input, output)
    else:
        graph.add("MaxPool", name, Pooling(shape, input, output, "MAX"))


def lower_average_pool(graph: GraphBuilder, operation: Operation) -> None:
    shape, name = _geometry(graph, operation), operation.name
    if _covers_map(shape):
        _global_mean(graph, operation, shape)
        return
    correction = _share_of_window(operation, shape, graph.workload.shapes[operation.inputs[0]])
    on_ppu = _fits_window(shape) and max(shape.strides) <= LARGEST_WINDOW
    if (dialect := dialect_of(graph.chip)) and not graph.workload.dtype.is_integer:
        on_ppu = on_ppu and dialect.pools_half_means
    if on_ppu:
        input, output = _pool_ends(graph, operation, shape)
    else:
        ends = spatial_ends(graph, operation, shape)
        input, output = ends.input, ends.output
    mean = output if correction is None else graph.feature_like(output, f"{output.name}_mean")
    if on_ppu:
        graph.add("AveragePool", name, Pooling(shape, input, mean, "AVERAGE"))
    else:
        taps = shape.kernel_height * shape.kernel_width
        layer = ConvLayer(shape, filled(f"{name}_2conv_i1", shape.weight_shape, 1 / taps))
        convolve(graph, f"{name}_2conv", layer, ends._replace(output=mean))
    if correction is not None:
        scale_pixels(graph, name, mean, correction, output)


def scale_pixels(graph: GraphBuilder, name: str, input: FeatureMap, factors: Floats, output: FeatureMap) -> None:
    """Multiplies every channel by a constant for each row and column."""
    operand = graph.constant_map(f"{name}_factors", np.broadcast_to(factors, (1, *input.shape[1:])), input.dtype)
    graph.add("Mul", f"{name}_edges", Elementwise("Mul", input, operand, output))


def _geometry(graph: GraphBuilder, operation: Operation) -> ConvGeometry:
    shapes = graph.workload.shapes
    if len(shapes[operation.inputs[0]]) > 4 or any(operation.outputs[1:]):
        raise BeyondHardwareError("the NPU pools two axes at most, and gives no indices")
    shape = ConvGeometry.of(operation, shapes[operation.inputs[0]])
    if (shape.out_height, shape.out_width) != (1, 1, *shapes[operation.outputs[0]][2:])[-2:]:
        raise BeyondHardwareError("its last window lies wholly in the padding")
    return shape


def _pool_ends(
    graph: GraphBuilder, operation: Operation, shape: ConvGeometry, own_scale: bool = False
) -> tuple[FeatureMap, FeatureMap]:
    source, result = operation.inputs[0], operation.outputs[0]
    before, after = (AxisOrder.usual(len(graph.workload.shapes[name])) for name in (source, result))
    input = graph.relaid(map_of(graph, source, before)).with_rows(shape.height, shape.width)
    output = graph.result(result, after, like=None if own_scale else input, fallback=input.quantisation)
    return input, output.with_rows(shape.out_height, shape.out_width)


def _covers_map(shape: ConvGeometry) -> bool:
    return (
        (shape.kernel_height, shape.kernel_width) == (shape.height, shape.width)
        and shape.dilations == (1, 1)
        and not any(shape.pads)
    )


def _fits_window(shape: ConvGeometry, most: int = LARGEST_WINDOW) -> bool:
    return max(shape.kernel_height, shape.kernel_width) <= most and shape.dilations == (1, 1)


def _in_halves(shape: ConvGeometry) -> bool:
    """A large square window that moves one pixel at a time, as in spatial pyramid pooling."""
    side, padding = shape.kernel_height, shape.pads[0]
    plain = shape.strides == shape.dilations == (1, 1) and shape.pads == (padding,) * 4
    return plain and side == shape.kernel_width > LARGEST_WINDOW and padding <= side // 2


def _halved(shape: ConvGeometry) -> list[ConvGeometry]:
    """A maximum over a + b - 1 pixels is one over a, then one over b. The first gets the larger half of everything."""
    side, padding = shape.kernel_height, shape.pads[0]
    if side <= _LARGEST_HALF:
        return [shape]
    stages: list[ConvGeometry] = []
    for size, pad in (side // 2 + 1, padding - padding // 2), (side - side // 2, padding // 2):
        height, width = stages[-1].output_shape[2:] if stages else (shape.height, shape.width)
        part = replace(shape, height=height, width=width, kernel_height=size, kernel_width=size, pads=(pad,) * 4)
        stages += _halved(part)
    return stages


def _skips_pixels(shape: ConvGeometry) -> bool:
    """The vendor's compiler leaves no gaps between the windows of a maximum."""
    return shape.strides[0] > shape.kernel_height or shape.strides[1] > shape.kernel_width


def _within_map(shape: ConvGeometry) -> ConvGeometry:
    """Along an axis whose one window reaches past both ends, a maximum needs neither that size nor padding."""
    top, left, bottom, right = shape.pads
    if shape.dilations != (1, 1):
        return shape
    if shape.out_height == 1 and shape.height < shape.kernel_height >= top + shape.height:
        shape = replace(shape, kernel_height=shape.height, pads=(0, left, 0, right))
        top = bottom = 0
    if shape.out_width == 1 and shape.width < shape.kernel_width >= left + shape.width:
        shape = replace(shape, kernel_width=shape.width, pads=(top, 0, bottom, 0))
    return shape


def _pool_then_select(
    graph: GraphBuilder, name: str, shape: ConvGeometry, input: FeatureMap, output: FeatureMap
) -> None:
    """The pool takes each stride's largest divisor within its window, and a depthwise 1x1 convolution the rest."""
    down, across = (
        max(divisor for divisor in range(1, window + 1) if stride % divisor == 0)
        for stride, window in zip(shape.strides, shape.weight_shape[2:], strict=True)
    )
    dense = replace(shape, strides=(down, across))
    if dense.kernel_height * dense.kernel_width > 1:
        source, input = input, graph.feature_like(input, f"{output.name}_mp", dense.output_shape)
        graph.add("MaxPool", f"{name}#2", Pooling(dense, source, input, "MAX"))
    steps, (batch, channels, height, width) = (shape.strides[0] // down, shape.strides[1] // across), input.shape
    if max(steps) > largest(graph.chip, Limit.STRIDE):
        select_pixels(graph, f"{name}_select", input, output, steps)
        return
    picks = ConvGeometry(channels, height, width, channels, batch=batch, groups=channels, strides=steps)
    ones = filled(f"{input.name}_conv_i1", picks.weight_shape, 1)
    graph.convolve(f"{input.name}_conv", ConvLayer(picks, ones), input, output)


def _global_stages(shape: ConvGeometry) -> list[ConvGeometry]:
    """Windows of up to 7x7, side by side and with the padding split evenly, until one pixel is left."""
    stages: list[ConvGeometry] = []
    height, width = shape.height, shape.width
    while not stages or height * width > 1:
        rows, columns = (-size % LARGEST_WINDOW if size > LARGEST_WINDOW else 0 for size in (height, width))
        stages.append(
            replace(
                shape, height=height, width=width, strides=(LARGEST_WINDOW, LARGEST_WINDOW),
                kernel_height=min(height, LARGEST_WINDOW), kernel_width=min(width, LARGEST_WINDOW),
                pads=(rows // 2, columns // 2, rows - rows // 2, columns - columns // 2),
            )
        )  # fmt: skip
        height, width = stages[-1].out_height, stages[-1].out_width
    return stages


def _global_mean(graph: GraphBuilder, operation: Operation, shape: ConvGeometry) -> None:
    """Depthwise convolutions, each of which takes the same root of the divisor as its weights."""
    name, ends = operation.name, spatial_ends(graph, operation, shape)
    stages, input, values = _global_stages(shape), ends.input, ends.values
    weight = (shape.height * shape.width) ** (-1 / len(stages))
    for number, stage in enumerate(stages):
        stem, output = f"{name}_2conv{number}", ends.output
        weights = np.full(stage.weight_shape, weight, np.float32)
        weights[operation.attributes.get("blank", [])] = 0
        layer = ConvLayer(stage, Constant.of(f"{stem}_i1", weights), filled(f"{stem}_i2", (stage.out_channels,), 0))
        sums = cache(partial(layer.apply, values))
        if number + 1 < len(stages):
            gain = weight * stage.kernel_height * stage.kernel_width
            widest = input.quantisation and input.quantisation._replace(scale=input.quantisation.scale * gain)
            output = graph.feature(stem, stage.output_shape, sums, widest)
        convolve(graph, stem, layer, Ends(input, values, output, None, output.name))
        input, values = output, sums


def _share_of_window(operation: Operation, shape: ConvGeometry, input: tuple[int, ...]) -> Floats | None:
    """What turns a mean over whole windows into one over the pixels that ONNX counts, unless they are the same."""
    stated = ConvGeometry.of(operation._replace(attributes={**operation.attributes, "ceil_mode": 0}), input).pads
    counted = stated if operation.attributes.get("count_include_pad") else (0, 0, 0, 0)
    shares = []
    for axis, (size, outputs, taps) in enumerate(
        ((shape.height, shape.out_height, shape.kernel_height), (shape.width, shape.out_width, shape.kernel_width))
    ):
        places = np.arange(outputs)[:, None] * shape.strides[axis] + np.arange(taps) * shape.dilations[axis]
        places -= shape.pads[axis]
        shares.append(((places >= -counted[axis]) & (places < size + counted[axis + 2])).mean(axis=1))
    share = np.outer(*shares)
    if not share.all():
        raise BeyondHardwareError("a window lies wholly in the padding")
    return None if (share == 1).all() else (1 / share).astype(np.float32)


def _by_shifts(graph: GraphBuilder, name: str, shape: ConvGeometry, input: FeatureMap, output: FeatureMap) -> None:
    """A window that is dilated or too large for the PPU: along each axis, the maximum of shifted copies."""
    dense = replace(shape, strides=(1, 1))
    rows = graph.feature_like(input, f"{output.name}_rows", (*input.shape[:2], dense.out_height, shape.width))
    both = output if shape.strides == (1, 1) else graph.feature_like(input, f"{output.name}_dense", dense.output_shape)
    for axis, source, target, taps in (2, input, rows, shape.kernel_height), (3, rows, both, shape.kernel_width):
        offsets = [tap * shape.dilations[axis - 2] - shape.pads[axis - 2] for tap in range(taps)]
        graph.add("MaxPool", target.name, *_running_maximum(source, target, axis, offsets))
    if both is not output:
        select_pixels(graph, f"{name}_select", both, output, shape.strides)


def _running_maximum(source: FeatureMap, target: FeatureMap, axis: int, offsets: list[int]) -> list[Work]:
    """Each output takes its first tap that lies within the input by a copy, and each later one by a maximum."""

    def part(map: FeatureMap, start: int, count: int) -> FeatureMap:
        height, width = (count, map.shape[3]) if axis == 2 else (map.shape[2], count)
        first = start * (map.strides.row if axis == 2 else 1)
        return replace(map, quantisation=None).view((*map.shape[:2], height, width), first, map.strides)

    work: list[Work] = []
    filled_from = target.shape[axis]
    for offset in offsets:
        start, end = max(-offset, 0), min(source.shape[axis] - offset, target.shape[axis])
        if start >= end:
            continue
        if end < filled_from:
            raise BeyondHardwareError("a window lies wholly in the padding")
        if count := end - filled_from:
            done = part(target, filled_from, count)
            work.append(Elementwise("Max", done, part(source, filled_from + offset, count), done))
        if count := filled_from - start:
            work.append(Copy(part(source, start + offset, count), part(target, start, count)))
        filled_from = start
    return work
