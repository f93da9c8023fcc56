"""Convolutions that become several ops, each over some of the input channels."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from rkdiff.emit.maps import Dimensions, FeatureMap
from rkdiff.emit.ops.convolution import Convolution
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.passes.builder import ConvLayer, GraphBuilder
from rkdiff.emit.passes.quantiser import Source
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.emit.tiling.cbuf import streaming_banks
from rkdiff.emit.tiling.windows import cut
from rkdiff.hardware.dtype import FLOAT16, INT8
from rkdiff.layout.quantise import Quantisation
from rkdiff.util import limits
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant
from rkdiff.workload.operands import Floats

_TASKS_A_GROUP = 3
"""At least: a copy out, a convolution and a copy back."""


class Ends(NamedTuple):
    """The maps of a convolution."""

    input: FeatureMap
    values: Source
    """Of the input."""
    output: FeatureMap
    addend: FeatureMap | None
    stem: str
    """The source graph's name for the result before any activation."""


def by_slices(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    """One op, or a sum over slices of the channels: the second slice first, and each other added to the sum so far."""
    input, output, slices = ends.input, ends.output, _slices(layer.shape, ends.input)
    halves = [_halves(layer, ends, len(run)) for run in slices]
    if len(slices) == len(halves[0]) == 1:
        graph.convolve(name, layer, input, output, ends.addend)
        return
    _check_fusion(layer, ends)
    parts = [input]
    if len(slices) > 1:
        names = [f"{input.name}_split" + (f"_o{number}" if number else "") for number in range(len(slices))]
        parts = [
            graph.feature(part, _with_channels(input, len(run)), _channels(ends.values, run), input.quantisation)
            for part, run in zip(names, slices, strict=True)
        ]
        _split(graph, names[0], input, parts, slices)
    if any(len(runs) > 1 for runs in halves):
        _by_halves(graph, name, layer, ends, [_Slice(*each) for each in zip(slices, parts, halves, strict=True)])
        return
    order = [1, 0, *range(2, len(slices))]
    total: FeatureMap | None = None
    sums: Source | None = None
    for number in order:
        last, tile = number == order[-1], f"{name}_tile{number}"
        piece = _of_channels(layer, slices[number], f"{tile}_i1")
        piece = piece._replace(bias=layer.bias if number == 0 else None, activation=layer.activation if last else None)
        sums = cache(partial(_plus, sums, partial(piece.apply, _channels(ends.values, slices[number]))))
        partial_sum = f"{ends.stem}_tile{number}_conv{'_add' if total else ''}"
        result = output if last else graph.feature(partial_sum, output.shape, sums, _both_ways(output.quantisation))
        graph.convolve(tile, piece, parts[number], result, addend=total)
        total = result


class _Slice(NamedTuple):
    channels: range
    map: FeatureMap
    halves: list[range]
    """One run where the slice stays whole."""


def _halves(layer: ConvLayer, ends: Ends, channels: int) -> list[range]:
    """Where the input has several banks to itself, a slice whose weights need more than the rest is cut in two."""
    chip, shape, atom = ends.input.chip, replace(layer.shape, in_channels=channels), ends.input.atom_channels
    banks = streaming_banks(Convolution(shape, ends.input, ends.output, layer.weights), shape.out_channels)
    if chip.least_data_banks == 1 or banks <= chip.banks - chip.least_data_banks:
        return [range(channels)]
    channel_bytes = FLOAT16.size(chip.kernel_group(FLOAT16)) * shape.span_height * shape.span_width
    unit = chip.atom_channels(FLOAT16)
    first = min(
        round_up(ceil_div(channels, 2), chip.atom_channels(INT8)), chip.slice_bytes // 2 // channel_bytes // unit * unit
    )
    first = round_up(max(first, ceil_div(channels, 2)), atom)
    return cut(range(channels), first)


def _by_halves(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends, slices: list[_Slice]) -> None:
    """Every second half first. Then each first half adds its second, and an Add joins that to the sum so far."""
    from rkdiff.emit.ops.elementwise import Elementwise

    input, output = ends.input, ends.output

    def piece(run: range, label: str) -> tuple[ConvLayer, Source]:
        part = _of_channels(layer, run, f"{label}_i1")._replace(bias=layer.bias if run.start == 0 else None)
        return part, cache(partial(part.apply, _channels(ends.values, run)))

    def partial_sum(label: str, sums: Source) -> FeatureMap:
        return graph.feature(f"{ends.stem}_{label}", output.shape, sums, _both_ways(output.quantisation))

    firsts: list[tuple[range, FeatureMap, FeatureMap | None, Source | None]] = []
    for number, (channels, map, halves) in enumerate(slices):
        if len(halves) == 1:
            firsts.append((channels, map, None, None))
            continue
        maps = [
            graph.feature_like(map, f"{map.name}_branch_{n}", _with_channels(input, len(halves[n]))) for n in (0, 1)
        ]
        _split(graph, f"{name}_tile{number}", map, maps, halves)
        second, sums = piece(channels[halves[1].start :], f"{name}_tile{number}_branch1")
        graph.convolve(
            f"{name}_tile{number}_branch1", second, maps[1], made := partial_sum(f"tile{number}_branch1", sums)
        )
        firsts.append((channels[: halves[1].start], maps[0], made, sums))
    total: FeatureMap | None = None
    so_far: Source | None = None
    for number, (channels, map, other, other_sums) in enumerate(firsts):
        last, joins = number == len(firsts) - 1, bool(total and other)
        first, own = piece(channels, f"{name}_tile{number}")
        sums = cache(partial(_plus, other_sums or so_far, own))
        result = output if last and not joins else partial_sum(f"tile{number}", sums)
        first = first._replace(activation=layer.activation if result is output else None)
        graph.convolve(f"{name}_tile{number}", first, map, result, addend=other or total)
        if total and other:
            sums = cache(partial(_plus, so_far, sums))
            joined, relu = output if last else partial_sum(f"tile{number}_add", sums), last and bool(layer.activation)
            graph.add("Add" + "Relu" * relu, joined.name, Elementwise("Add", total, result, joined, relu))
            result = joined
        total, so_far = result, sums


def by_groups(graph: GraphBuilder, name: str, layer: ConvLayer, ends: Ends) -> None:
    """Split, a convolution for each group, and Concat. A ReLU is then an op of its own."""
    from rkdiff.emit.passes.pointwise import activate
    from rkdiff.emit.passes.slicing import join_channels

    _check_fusion(layer, ends)
    shape, input, output = layer.shape, ends.input, ends.output
    limits.check(_TASKS_A_GROUP * shape.groups * shape.batch, limits.TASKS, "the number of tasks")
    runs = cut(range(shape.in_channels), shape.weight_channels)
    dimensions = _with_channels(input, shape.weight_channels)
    parts = [graph.feature_like(input, f"{input.name}_branch{group}", dimensions) for group in range(shape.groups)]
    _split(graph, name, input, parts, runs)
    joined = (
        graph.declare(replace(output, name=graph.unique(ends.stem), role="intermediate"))
        if layer.activation
        else output
    )
    dimensions, branches = _with_channels(output, shape.out_channels // shape.groups), []
    for group, (part, run) in enumerate(zip(parts, runs, strict=True)):
        branches.append(branch := graph.feature_like(output, f"{joined.name}_branch{group}", dimensions))
        own_ends = Ends(part, _channels(ends.values, run), branch, None, branch.name)
        by_slices(graph, f"{name}_group_{group}", _of_group(layer, group), own_ends)
    join_channels(graph, name, branches, joined)
    if layer.activation:
        activate(graph, layer.activation, joined, output)


def _check_fusion(layer: ConvLayer, ends: Ends) -> None:
    if ends.addend or (layer.activation and not layer.activation.is_relu):
        raise BeyondHardwareError("a convolution that is split by channels can end only in a ReLU")


def _both_ways(result: Quantisation | None) -> Quantisation | None:
    """For a partial sum without samples: twice the reach of the whole sum, to each side of zero."""
    return result and Quantisation(result.scale * 2 * (1 + abs(result.zero_point) / 128), 0)


def _of_channels(layer: ConvLayer, run: range, name: str) -> ConvLayer:
    shape = replace(layer.shape, in_channels=len(run))
    return ConvLayer(shape, Constant(name, shape.weight_shape, lambda: layer.weights.values()[:, run.start : run.stop]))


def _of_group(layer: ConvLayer, group: int) -> ConvLayer:
    """Without the activation."""
    kernels = layer.shape.out_channels // layer.shape.groups
    shape = replace(layer.shape, in_channels=layer.shape.weight_channels, out_channels=kernels, groups=1)

    def share(whole: Constant) -> Constant:
        name, sizes = f"{whole.name}_branch{group}", (kernels, *whole.shape[1:])
        return Constant(name, sizes, lambda: whole.values()[group * kernels :][:kernels])

    return ConvLayer(shape, share(layer.weights), share(layer.bias) if layer.bias else None)


def _slices(shape: ConvGeometry, input: FeatureMap) -> list[range]:
    """Runs of channels whose kernel group, dilation included, leaves a bank for the input. Equal runs if they align."""
    chip, span, channels = input.chip, shape.span_height * shape.span_width, shape.in_channels
    channel_bytes = input.dtype.size(chip.kernel_group(input.dtype))
    room, alignment = chip.slice_bytes // (channel_bytes * span), chip.atom_channels(INT8)
    if room < alignment:
        # No slice passes that test. The real kernels and the pixels under one of them get half of the banks each.
        widest = max(channel_bytes * shape.kernel_height * shape.kernel_width, input.dtype.size(span))
        room = (chip.banks // 2 - 1) * chip.bank_bytes // widest
    most = max(room // alignment * alignment, input.atom_channels)
    count = ceil_div(channels, most)
    limits.check(count * shape.batch, limits.TASKS, "the number of tasks")
    return cut(range(channels), channels // count if channels % (count * alignment) == 0 else most)


def _split(graph: GraphBuilder, name: str, input: FeatureMap, parts: list[FeatureMap], runs: list[range]) -> None:
    source = graph.relaid(input)
    copies = (Copy(source, part, len(run), run.start) for part, run in zip(parts, runs, strict=True))
    graph.add("Split", name, *copies, attributes={"axis": 1})


def _with_channels(feature: FeatureMap, channels: int) -> Dimensions:
    return feature.shape[0], channels, *feature.shape[2:]


def _channels(values: Source, run: range) -> Source:
    return lambda: values()[:, run.start : run.stop]


def _plus(first: Source | None, second: Source) -> Floats:
    return first() + second() if first else second()
