"""Collects ops, and gives their tensors a type and, for int8, scales."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.emit.operations import Constant, Convolution, Feature, Node, Work
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import KernelScales, Quantisation, Scales, calibrate, fit
from rkdiff.workload.convolve import convolve
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape

Source = Callable[[], Floats]
"""The real values of a tensor. Called only when a scale has to be calibrated."""
Dimensions = tuple[int, int, int, int]


class Layer(NamedTuple):
    """A convolution with its constants, before it is tied to memory."""

    shape: Shape
    weights: Constant
    bias: Constant | None

    def apply(self, input: Source) -> Floats:
        return convolve(self.shape, input(), self.weights.values(), self.bias.values() if self.bias else None)

    def of_channels(self, run: range, name: str, bias: bool, relu: bool) -> Layer:
        """The part that reads some of the input channels. Only one part may keep the bias, and one the ReLU."""
        shape = replace(self.shape, in_channels=len(run), relu=relu and self.shape.relu)
        weights = Constant(name, lambda: self.weights.values()[:, run.start : run.stop])
        return Layer(shape, weights, self.bias if bias else None)

    def of_group(self, group: int) -> Layer:
        """Without the ReLU."""
        kernels = self.shape.out_channels // self.shape.groups
        shape = replace(self.shape, in_channels=self.shape.weight_channels, out_channels=kernels, groups=1, relu=False)

        def share(whole: Constant) -> Constant:
            return Constant(f"{whole.name}_branch{group}", lambda: whole.values()[group * kernels :][:kernels])

        return Layer(shape, share(self.weights), share(self.bias) if self.bias else None)


class Graph:
    def __init__(self, int8: bool, scales: Scales | None) -> None:
        self._int8 = int8
        self._scales = scales or Scales({})
        self._scalable: list[str] = []
        self._nodes: list[Node] = []

    def feature(
        self, name: str, shape: Dimensions, values: Source, role: str = "intermediate", packed: bool = False
    ) -> Feature:
        if not self._int8:
            return Feature(name, shape, role, packed)
        given = self._given(name, 1)
        return Feature(name, shape, role, packed, given[0] if given else calibrate(values()))

    def feature_like(self, other: Feature, name: str, shape: Dimensions) -> Feature:
        """One whose values reach the other, or come from it, unchanged."""
        return Feature(name, shape, quantisation=other.quantisation)

    def add(self, type: str, name: str, *work: Work) -> None:
        self._nodes.append(Node(name and f"{type}:{name}", type, work))

    def convolve(self, name: str, layer: Layer, input: Feature, output: Feature, addend: Feature | None = None) -> None:
        shape, weights, bias = layer
        scales = None
        if self._int8:
            bias, scales = bias or _zeros(f"{weights.name}_bias_0", shape), self._kernel_scales(layer)
        type = "Conv" + "Add" * bool(addend) + "Relu" * shape.relu
        work = Convolution(shape, input, output, weights, bias, addend, scales)
        self._nodes.append(Node(f"Conv:{name}_{type}" if addend else f"Conv:{name}", type, (work,)))

    def rearrangement(self, shape: Shape, input: Feature, output: Feature, weights: Constant, bias: str) -> Convolution:
        """A convolution whose weights are ones and zeros. In int8 its bias takes off the input's zero point."""
        if not self._int8:
            return Convolution(shape, input, output, weights)
        exact = KernelScales(np.ones(1), np.zeros(1, np.int32))
        return Convolution(shape, input, output, weights, _zeros(bias, shape), kernel_scales=exact)

    def relaid(self, input: Feature) -> Feature:
        """The input in aligned planes, which copies need, by way of a convolution that changes nothing."""
        if not input.packed and input.plane_stride == input.plane_room:
            return input
        batch, channels, height, width = input.shape
        shape = Shape(channels, height, width, channels, batch=batch, groups=1 if input.packed else channels)

        def identity() -> Floats:
            ones = np.eye(channels) if input.packed else np.ones(channels)
            return ones.astype(np.float32).reshape(shape.weight_shape)

        relaid, weights = (
            self.feature_like(input, "New_input_input", input.shape),
            Constant("Pre_weightinput", identity),
        )
        self.add("Conv", "", self.rearrangement(shape, input, relaid, weights, f"{weights.name}_bias_0"))
        return relaid

    def finish(self) -> list[Node]:
        unknown = [name for name in self._scales.tensors if name not in self._scalable]
        if unknown and self._scales.file:
            known = f"scales can be given for {', '.join(self._scalable)}" if self._int8 else "the shape is not int8"
            raise RkdiffError(f"{self._scales.file} has a scale for {unknown[0]!r}, but {known}")
        return self._nodes

    def _given(self, name: str, count: int) -> tuple[Quantisation, ...]:
        self._scalable.append(name)
        given = self._scales.tensors.get(name, ())
        if len(given) not in (0, 1, count):
            wanted = "one" if count == 1 else f"one, or one for each of its {count} kernels"
            raise RkdiffError(
                f"{self._scales.file or 'the trace'} has {len(given)} scales for {name!r}; it takes {wanted}"
            )
        return given

    def _kernel_scales(self, layer: Layer) -> KernelScales:
        kernels = layer.shape.out_channels
        if given := self._given(layer.weights.name, kernels):
            scales, zero_points = zip(*given, strict=True)
            return KernelScales(np.array(scales), np.array(zero_points, np.int32))
        return KernelScales(*fit(layer.weights.values().reshape(kernels, -1)))


def _zeros(name: str, shape: Shape) -> Constant:
    return Constant(name, lambda: np.zeros(shape.out_channels, np.float32))
