"""Brings a tensor into the arrangement that an op needs, by the cheapest way that can do it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.convolution import Convolution
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.moves import CopyLoop, moves
from rkdiff.emit.passes import host
from rkdiff.emit.passes.builder import GraphBuilder, filled
from rkdiff.emit.passes.placement import CHANNELS, IMAGES, PIXELS, Factor, TensorPlacement, atoms_of, paired
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.layout.quantise import KernelScales, Quantisation
from rkdiff.layout.weights import KernelLayout
from rkdiff.util.integers import round_up
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.operands import Floats

Pairs = list[tuple[Factor, Factor]]
"""Each factor of a tensor, as it lies in the source and as it is to lie in the target."""

_TALLEST_GATHER = 16
_MOST_PICKING_WEIGHTS = 1 << 21
_MOST_TRANSPOSED_CHANNELS = 2048
_MOST_TRANSPOSED_IMAGES = 256


def rearrange(graph: GraphBuilder, source: TensorPlacement, target: TensorPlacement) -> None:
    """Fills the target's map."""
    ways: list[Callable[[GraphBuilder, TensorPlacement, TensorPlacement], None]] = [
        _by_moves,
        _by_picking,
        _by_transposing,
    ]
    for way in ways:
        with suppress(BeyondHardwareError), graph.attempt():
            way(graph, replace(source, map=graph.relaid(source.map)), target)
            return
    host.into_map(graph, host.in_logical_order(graph, source, source.map.name), target.factors, target.map)
    graph.notes.append(f"The host reorders {source.map.name!r}: the NPU has no cheap way to bring it into that order.")


def _by_moves(graph: GraphBuilder, source: TensorPlacement, target: TensorPlacement) -> None:
    """Where the channels of an atom stay together."""
    before, after, atom = source.map, target.map, source.map.atom_channels
    pairs = paired(source.factors, target.factors)
    if pairs is not None and all(a == b for a, b in pairs if CHANNELS in (a.place, b.place)):
        loops = [CopyLoop(before.planes, before.plane_stride, after.plane_stride)]
        loops += _loops([(a, b) for a, b in pairs if a.place != CHANNELS], before, after)
    else:
        pairs = paired(source.factors, target.factors, atom)
        lanes = [(a, b) for a, b in pairs or () if any(f.place == CHANNELS and f.step < atom for f in (a, b))]
        if pairs is None or any(a != b for a, b in lanes) or prod(a.size for a, _ in lanes) != atom:
            raise BeyondHardwareError("the channels of an atom do not stay together")
        loops = _loops([pair for pair in pairs if pair not in lanes], before, after)
    graph.add("Transpose", after.name, *moves(before, after, loops))


def _loops(pairs: Pairs, source: FeatureMap, target: FeatureMap) -> list[CopyLoop]:
    return [CopyLoop(a.size, atoms_of(a, source), atoms_of(b, target)) for a, b in pairs]


def _sorted_pairs(source: TensorPlacement, target: TensorPlacement) -> tuple[Pairs, list[int], list[int], list[int]]:
    """The pairs, and the numbers of those that enter the channels, that leave them, and that stay outside them."""
    pairs = paired(source.factors, target.factors)
    if pairs is None:
        raise BeyondHardwareError("the two orders have no factors in common")
    kinds = [(a.place == CHANNELS, b.place == CHANNELS) for a, b in pairs]
    entering, leaving, outside = (
        [number for number, kind in enumerate(kinds) if kind == wanted]
        for wanted in ((False, True), (True, False), (False, False))
    )
    return pairs, entering, leaving, outside


def _dense(pairs: Pairs, numbers: Sequence[int], place: int) -> dict[int, Factor]:
    """These factors one within the other, along a part of a map."""
    sizes = [pairs[number][0].size for number in numbers]
    return {number: Factor(sizes[at], place, prod(sizes[at + 1 :])) for at, number in enumerate(numbers)}


def _regrouped(
    graph: GraphBuilder,
    source: TensorPlacement,
    pairs: Pairs,
    images: Sequence[int],
    rows: Sequence[int],
    columns: Sequence[int],
) -> FeatureMap:
    """The source with its own channels, and these factors in its images, rows and columns."""
    count, height, width = (prod(pairs[number][0].size for number in part) for part in (images, rows, columns))
    spots = _dense(pairs, images, IMAGES) | _dense(pairs, [*rows, *columns], PIXELS)
    if all(pairs[number][0] == spot for number, spot in spots.items()):
        return source.map.with_rows(height, width)
    made = graph.feature_like(source.map, f"{source.map.name}_rows", (count, source.map.shape[1], height, width))
    loops = _loops([(pairs[number][0], spot) for number, spot in spots.items()], source.map, made)
    loops.append(CopyLoop(made.planes, source.map.plane_stride, made.plane_stride))
    graph.add("Transpose", made.name, *moves(source.map, made, loops))
    return made


def _by_picking(graph: GraphBuilder, source: TensorPlacement, target: TensorPlacement) -> None:
    """A convolution of ones and zeros gathers a few rows into the channels, and gives what leaves them own planes."""
    pairs, entering, leaving, outside = _sorted_pairs(source, target)
    rows, groups = (prod(pairs[number][0].size for number in part) for part in (entering, leaving))
    channels, room = source.map.shape[1], round_up(target.map.shape[1], source.map.atom_channels)
    if rows > _TALLEST_GATHER or groups * room * channels * rows > _MOST_PICKING_WEIGHTS:
        raise BeyondHardwareError("too many elements enter or leave the channels")
    input = _regrouped(graph, source, pairs, [], entering, outside)
    shape = ConvGeometry(channels, rows, input.shape[3], groups * room, rows, 1)
    picked = graph.feature_like(input, f"{source.map.name}_picked", shape.output_shape)
    in_rows, in_groups = _dense(pairs, entering, PIXELS), _dense(pairs, leaving, CHANNELS)

    def picks() -> Floats:
        index = np.zeros(1, np.int64)
        for number, (a, b) in enumerate(pairs):
            if number not in outside:
                kernel = in_groups[number].step * room if number in in_groups else b.step
                tap = in_rows[number].step if number in in_rows else a.step * rows
                index = (index[:, None] + np.arange(a.size) * (kernel * channels * rows + tap)).ravel()
        weights = np.zeros(prod(shape.weight_shape), np.float32)
        weights[index] = 1
        return weights

    graph.add("Transpose", picked.name, graph.rearrangement(shape, input, picked, f"{picked.name}_weight", picks))
    spots = {number: spot._replace(step=spot.step * room) for number, spot in in_groups.items()}
    _scatter(graph, picked, spots | _dense(pairs, outside, PIXELS), pairs, target.map)


def _scatter(
    graph: GraphBuilder, source: FeatureMap, spots: dict[int, Factor], pairs: Pairs, target: FeatureMap
) -> None:
    """From a map that has the target's channels, and its other factors at these spots."""
    loops = _loops([(spot, pairs[number][1]) for number, spot in spots.items()], source, target)
    loops.append(CopyLoop(target.planes, source.plane_stride, target.plane_stride))
    graph.add("Transpose", target.name, *moves(source, target, loops))


def _by_transposing(graph: GraphBuilder, source: TensorPlacement, target: TensorPlacement) -> None:
    """The source's pixels become the kernels of a convolution of the identity matrix, and so its channels."""
    pairs, entering, leaving, outside = _sorted_pairs(source, target)
    channels, images = source.map.shape[1], prod(pairs[number][0].size for number in outside)
    too_large = channels > _MOST_TRANSPOSED_CHANNELS or images > _MOST_TRANSPOSED_IMAGES
    if too_large or len(entering) + len(leaving) + len(outside) < len(pairs):
        raise BeyondHardwareError("it is not a small number of plain transpositions")
    entering.sort(key=lambda number: -pairs[number][1].step)
    kernels = _regrouped(graph, source, pairs, outside, entering, [])
    raw = replace(kernels, quantisation=kernels.quantisation and Quantisation(1, 0))
    identity = np.eye(channels, dtype=np.float32)[None, :, :, None]
    ones = graph.constant_map(f"identity_{channels}", identity, raw.dtype, raw.quantisation)
    swapped = graph.feature_like(kernels, f"{source.map.name}_swapped", (images, kernels.pixels, channels, 1))
    repeated = ones.view((images, channels, channels, 1), 0, ones.strides._replace(image=0))
    multiply_maps(graph, "Transpose", repeated, raw, replace(swapped, quantisation=raw.quantisation))
    spots = {number: pairs[number][0]._replace(place=PIXELS) for number in leaving}
    _scatter(graph, swapped, spots | _dense(pairs, outside, IMAGES), pairs, target.map)


def multiply_maps(graph: GraphBuilder, type: str, input: FeatureMap, kernels: FeatureMap, output: FeatureMap) -> None:
    """A 1x1 convolution whose kernels are the pixels of a map. In int8, neither operand may have a zero point."""
    images, channels, height, width = input.shape
    layout = KernelLayout(graph.chip, kernels.dtype)
    stored = layout.stored_kernels(kernels.pixels), layout.stored_channels(channels)
    weights = graph.feature_like(kernels, f"{kernels.name}_kernels", (kernels.shape[0], prod(stored), 1, 1))
    if stored != (kernels.pixels, kernels.planes * kernels.atom_channels):
        weights = graph.declare(replace(weights, starts_as_zeros=True))
    graph.add("Transpose", weights.name, *_packing(layout, kernels, weights))
    shape, bias, scales = ConvGeometry(channels, height, width, kernels.pixels, batch=images), None, None
    if kernels.quantisation:
        bias, scales = filled(graph.helper_name(f"{weights.name}_bias"), (kernels.pixels,), 0), KernelScales.exact()
    graph.add(type, output.name, Convolution(shape, input, output, weights, bias, kernel_scales=scales))


def _packing(layout: KernelLayout, source: FeatureMap, target: FeatureMap) -> Iterator[Copy]:
    """Copies from planes into the order of weights: kernel groups, channel groups, kernels, atoms."""
    atom, plane = source.atom_channels, source.plane_stride
    kernel_runs, channel_runs = layout.runs((source.pixels, source.shape[1]))
    per_kernel = layout.stored_channels(source.shape[1]) // atom
    for kernels, channels in product(kernel_runs, channel_runs):
        first, depth = channels.first // atom, channels.size // atom
        for group, atoms in ((range(channels.groups - 1), depth), (range(channels.groups - 1, channels.groups), None)):
            start = first + group.start * depth
            loops = [
                CopyLoop(source.shape[0], source.strides.image, target.strides.image),
                CopyLoop(kernels.groups, kernels.size, kernels.size * per_kernel),
                CopyLoop(len(group), depth * plane, kernels.size * depth),
                CopyLoop(min(kernels.size, source.pixels - kernels.first), 1, depth),
                CopyLoop(atoms or min(depth, source.planes - start), plane, 1),
            ]
            if group:
                starts = start * plane + kernels.first, kernels.first * per_kernel + start * kernels.size
                yield from moves(source, target, loops, starts)
