"""Seeded populations of convolutions and other ops, to measure a generator on shapes that it has never seen."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count as forever
from itertools import islice
from typing import TypeVar

from rkdiff.errors import RkdiffError
from rkdiff.workload.named_op import POOLS, NamedOp
from rkdiff.workload.shape import Shape

_Choice = TypeVar("_Choice")

# What keeps a layer like a real one: VGG's second layer at 640 pixels a side would just pass.
_LAYER_MULTIPLY_ADDS = 16 * 10**9
_LAYER_FEATURES = 64 * 640 * 640
_LAYER_WEIGHTS = 2**23
_LAYER_KERNELS = [(1, 1)] * 12 + [(3, 3)] * 12 + [(5, 5)] * 4 + [(7, 7)] * 3 + [(2, 2), (4, 4), (6, 6), (1, 7), (7, 1)]
_RANDOM_MULTIPLY_ADDS = 2 * 10**9
_OP_ELEMENTS = 2**20


class _Dice:
    """Uses only `random()`, the one method whose sequence Python keeps the same in every version."""

    def __init__(self, seed: str) -> None:
        self._next = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def pick(self, choices: Sequence[_Choice]) -> _Choice:
        return choices[int(self._next() * len(choices))]

    def log_uniform(self, low: int, high: int) -> int:
        return int(low * math.pow((high + 1) / low, self._next()))


def network_layers(count: int, seed: int = 0) -> list[Shape]:
    """Layers such as real networks have: sizes to 640, channels in multiples of 8 to 2048, kernels 1 to 7,
    stride 1 or 2, same padding, mostly with bias, a quarter depthwise."""
    return _draw(_network_layer, count, f"network {seed}")


def log_uniform(count: int, seed: int = 0) -> list[Shape]:
    """Log-uniform shapes: channels to 1024, sizes to 224, rectangular kernels to 7, groups, batch 1 or 2, some with
    stride, padding, dilation, bias or ReLU, all under 2 G multiply-adds."""
    return _draw(_random_shape, count, f"log-uniform {seed}")


def named_ops(kind: str, count: int, seed: int = 0, int8: bool = False) -> list[NamedOp]:
    """Log-uniform sizes. A matmul has up to 2048 of each; any other op has up to 1024 channels, sides to 224 and at
    most 2^20 elements. A pool has a window of 2 to 7 that fits the map, a stride of 1, 2 or that window, and
    half of it as padding or none."""
    return _draw(lambda dice: _random_op(dice, kind, "_int8" if int8 else ""), count, f"{kind} {seed}")


def family(shape: Shape) -> str:
    """The kind of convolution, for grouping results."""
    if shape.groups > 1:
        return "depthwise" if shape.depthwise else "grouped"
    if shape.in_channels <= 4:
        return "image input"
    if shape.kernel_height == shape.kernel_width == 1:
        return "pointwise"
    return "1-D" if shape.height == shape.kernel_height == 1 else "spatial"


def _draw(attempt: Callable[[_Dice], _Choice | None], count: int, seed: str) -> list[_Choice]:
    dice = _Dice(seed)
    return list(islice(filter(None, (attempt(dice) for _ in forever())), count))


def _network_layer(dice: _Dice) -> Shape | None:
    height = dice.log_uniform(4, 640)
    width = height if dice.chance(0.7) else dice.log_uniform(max(height // 3, 4), min(height * 3, 640))
    channels, depthwise = 8 * dice.log_uniform(1, 256), dice.chance(0.25)
    kernels = channels if depthwise else 8 * dice.log_uniform(1, 256)
    rows, columns = dice.pick([k for k in _LAYER_KERNELS if k != (1, 1)] if depthwise else _LAYER_KERNELS)
    # PyTorch pads by half the kernel; TensorFlow's "same" differs from that for even kernels and with a stride.
    half_kernel = (rows // 2, columns // 2) * 2
    shape = Shape(
        channels, height, width, kernels, rows, columns,
        groups=channels if depthwise else 1, stride=2 if dice.chance(0.25) else 1, pads=half_kernel,
        bias=dice.chance(0.8), relu=dice.chance(0.5),
    )  # fmt: skip
    if rows % 2 == 0 or dice.chance(0.25):
        shape = shape.with_same_padding()
    real = (
        shape.multiply_adds <= _LAYER_MULTIPLY_ADDS
        and max(math.prod(shape.input_shape), math.prod(shape.output_shape)) <= _LAYER_FEATURES
        and math.prod(shape.weight_shape) <= _LAYER_WEIGHTS
    )
    return shape if real else None


def _random_shape(dice: _Dice) -> Shape | None:
    channels, kernels = dice.log_uniform(1, 1024), dice.log_uniform(1, 1024)
    groups = dice.pick([1] * 7 + [channels] * 2 + [dice.log_uniform(2, 32)])
    if groups == channels > 1:
        kernels = channels
    channels, kernels = (max(number // groups, 1) * groups for number in (channels, kernels))
    height, width = dice.log_uniform(1, 224), dice.log_uniform(1, 224)
    rows, columns = dice.log_uniform(1, 7), dice.log_uniform(1, 7)
    try:
        shape = Shape(
            channels, height, width, kernels, rows, columns,
            batch=2 if dice.chance(0.15) else 1, groups=groups,
            stride=dice.pick([1] * 8 + [2, 2, 3]), dilation=2 if dice.chance(0.05) else 1,
        )  # fmt: skip
    except RkdiffError:
        return None
    shape = replace(shape, bias=dice.chance(0.25), relu=dice.chance(0.15))
    shape = shape.with_same_padding() if dice.chance(0.25) else shape
    return shape if shape.multiply_adds < _RANDOM_MULTIPLY_ADDS else None


def _random_op(dice: _Dice, kind: str, suffix: str) -> NamedOp | None:
    if kind == "matmul":
        return NamedOp.parse("matmul_m{}_k{}_n{}".format(*(dice.log_uniform(1, 2048) for _ in range(3))) + suffix)
    channels, height, width = dice.log_uniform(1, 1024), dice.log_uniform(1, 224), dice.log_uniform(1, 224)
    if kind in POOLS:
        window = dice.pick([2, 2, 2, 3, 3, 3, 4, 5, 6, 7])
        padding = dice.pick([0, window // 2])
        if min(height, width) < window:
            return None
        suffix = f"_k{window}_s{dice.pick([1, 2, window])}_p{padding}{suffix}"
    fits = channels * height * width <= _OP_ELEMENTS
    return NamedOp.parse(f"{kind}_c{channels}_h{height}_w{width}{suffix}") if fits else None
