"""Collects the compiled ops, with the maps and tensors that they work on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rkdiff.emit.activation import ADDITION, Activation, Joining
from rkdiff.emit.maps import Dimensions, FeatureMap
from rkdiff.emit.ops.convolution import Convolution
from rkdiff.emit.ops.copy import Copy
from rkdiff.emit.ops.lookup import with_tables
from rkdiff.emit.ops.work import CompiledOp, Stored, Work
from rkdiff.emit.passes.placement import AxisOrder, TensorPlacement
from rkdiff.emit.passes.quantiser import Quantiser, Source
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import DType
from rkdiff.layout import features
from rkdiff.layout.quantise import HIGHEST, LOWEST, KernelScales, Quantisation
from rkdiff.trace import Buffer, Tensor
from rkdiff.util import limits
from rkdiff.workload.convolve import convolve_maps
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant, Workload
from rkdiff.workload.operands import Floats


class ConvLayer(NamedTuple):
    """A convolution with its constants, before it is tied to memory."""

    shape: ConvGeometry
    weights: Constant
    bias: Constant | None = None
    activation: Activation | None = None
    spread: tuple[int, int] | None = None
    """Set for a transposed convolution."""
    joining: Joining = ADDITION

    def apply(self, input: Source) -> Floats:
        """Without the activation."""
        values, bias = input().reshape(-1, *self.shape.input_shape[1:]), self.bias.values() if self.bias else None
        return convolve_maps(replace(self.shape, batch=len(values)), values, self.weights.values(), bias)


def filled(name: str, shape: tuple[int, ...], value: float) -> Constant:
    return Constant(name, shape, lambda: np.full(shape, value, np.float32))


class GraphBuilder:
    def __init__(self, workload: Workload, chip: Chip, quantiser: Quantiser) -> None:
        self.workload, self.chip, self.quantiser = workload, chip, quantiser
        self.ops: list[CompiledOp] = []
        self.maps: dict[str, FeatureMap] = {}
        """For each buffer of features, the map that decides its size."""
        self.tensors: dict[str, Tensor] = {}
        """Those that the host reads or writes in their logical shape. The rest are described by their maps."""
        self.constants: dict[str, Stored] = {}
        self.placements: dict[str, TensorPlacement] = {}
        """The tensors of the source graph that the NPU can read."""
        self.aliases: dict[str, str] = {}
        """For a buffer that only describes the memory of another in a second shape, that other."""
        self.notes: list[str] = []
        self._names: dict[str, None] = {}

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block raises, all that it added is taken back."""
        tables: list[dict[str, Any]] = [
            self.maps,
            self.tensors,
            self.constants,
            self.placements,
            self.aliases,
            self._names,
        ]
        counts, ops = [len(table) for table in tables], len(self.ops)
        try:
            yield
        except Exception:
            del self.ops[ops:]
            for table, count in zip(tables, counts, strict=True):
                while len(table) > count:
                    table.popitem()
            raise

    def unique(self, name: str) -> str:
        """A name for a new buffer."""
        while name in self._names:
            name += "_"
        self._names[name] = None
        return name

    def helper_name(self, name: str) -> str:
        """Like `unique`, for a buffer that must not be taken for a tensor of the source graph."""
        while name in self.workload.shapes and name not in self.workload.constants:
            name += "_"
        return self.unique(name)

    def declare(self, map: FeatureMap) -> FeatureMap:
        self.maps[map.name] = map
        return map

    def feature(self, name: str, shape: Dimensions, values: Source, fallback: Quantisation | None) -> FeatureMap:
        """A map that the source graph lacks. Without a given scale or samples, it has the fallback's."""
        scale = fallback and self.quantiser.of_tensor(name, values=values, fallback=fallback)
        return self.declare(
            FeatureMap(self.helper_name(name), shape, self.chip, self.workload.dtype, quantisation=scale)
        )

    def feature_like(self, other: FeatureMap, name: str, shape: Dimensions | None = None) -> FeatureMap:
        """One with the other's type and scale."""
        made = FeatureMap(self.helper_name(name), shape or other.shape, self.chip, other.dtype)
        return self.declare(replace(made, quantisation=other.quantisation))

    def result(
        self,
        tensor: str,
        arrangement: AxisOrder,
        *,
        like: FeatureMap | None = None,
        fallback: Quantisation | None = None,
        suffix: str = "_rs",
    ) -> FeatureMap:
        """The map for a tensor of the source graph, with a scale of its own unless it is to be like another map.

        The map has the tensor's name only if it also has its shape.
        """
        shape, scale = self.workload.shapes[tensor], like.quantisation if like else None
        dimensions = arrangement.dimensions(shape)
        same = dimensions == shape and arrangement == AxisOrder.usual(len(shape))
        name = self.unique(tensor) if same else self.helper_name(tensor + suffix)
        if self.workload.dtype.is_integer and like is None:
            scale = self.quantiser.of_tensor(name, tensor, fallback=fallback)
        role = "output" if same and tensor in self.workload.outputs else "intermediate"
        made = self.declare(FeatureMap(name, dimensions, self.chip, self.workload.dtype, role, quantisation=scale))
        self.placements[tensor] = TensorPlacement.of(made, shape, arrangement)
        return made

    def constant_map(self, name: str, values: Floats, dtype: DType, scale: Quantisation | None = None) -> FeatureMap:
        """NCHW values in planes. In int8 a symmetric scale is fitted to them, unless one is given."""
        batch, channels, height, width = values.shape
        scale = scale or (
            Quantisation(float(np.abs(values).max()) / HIGHEST or 1, 0).stored if dtype.is_integer else None
        )
        made = FeatureMap(self.helper_name(name), (batch, channels, height, width), self.chip, dtype, "constant")
        made = replace(made, quantisation=scale)
        if scale:
            values = np.clip(np.rint(values / scale.scale) + scale.zero_point, LOWEST, HIGHEST)
        else:
            values = np.clip(values, np.finfo(np.float16).min, np.finfo(np.float16).max)
        data = features.pack(values, made.tensor(), self.chip)
        self.constants[made.name] = Buffer(made.name, "constant", len(data), data), made.tensor()
        return made

    def own_copy(self, constant: Constant) -> Constant:
        """Each op packs its constants in its own way, so a second op that reads one gets another name for it."""
        return constant._replace(name=self.helper_name(constant.name))

    def add(self, type: str, name: str, *work: Work, attributes: Mapping[str, Any] | None = None) -> None:
        uses = [use for piece in work for use in piece.maps()]
        outputs = dict.fromkeys(use.map.name for use in uses if use.written)
        inputs = dict.fromkeys(use.map.name for use in uses if not use.written)
        inner = [name for name in outputs if name in inputs and len(outputs) > 1]
        self.append(
            CompiledOp(
                name and f"{type}:{name}", type, tuple(inputs), tuple(n for n in outputs if n not in inner), work,
                attributes or {},
            )
        )  # fmt: skip

    def append(self, op: CompiledOp) -> None:
        """Its steps are made now, so that an op beyond the hardware is found while the host can still take it."""
        limits.check(len(op.steps), limits.TASKS, "the number of tasks")
        self.ops.append(op)

    def convolve(
        self, name: str, layer: ConvLayer, input: FeatureMap, output: FeatureMap, addend: FeatureMap | None = None
    ) -> None:
        """One op, as the layer stands."""
        shape, weights, bias, activation, spread, joining = layer
        input, scales = self._described(input), None
        if input.quantisation:
            bias = bias or filled(f"{weights.name}_bias_0", (shape.out_channels,), 0)
            scales = self.quantiser.of_kernels(weights, shape.out_channels)
        weights, bias, activation = self.own_copy(weights), bias and self.own_copy(bias), self.own_slopes(activation)
        main = "ConvTranspose" if spread else "Conv"
        after = [
            joining.operator if addend else "",
            activation.type[0].upper() + activation.type[1:] if activation else "",
        ]
        type = main + "".join(after[::-1] if joining.activates_first else after)
        conv = Convolution(
            shape, input, output, weights, bias, addend, scales, activation, spread or (1, 1), joining, bool(spread)
        )
        work = with_tables(activation, output, lambda to: replace(conv, output=to))
        operands = [operand.name for operand in (input, weights, bias, addend) if operand]
        name = f"{main}:{name}_{type}" if addend and not joining.activates_first else f"{main}:{name}"
        self.append(CompiledOp(name, type, tuple(operands), (output.name,), work, _attributes(shape)))

    def _described(self, view: FeatureMap) -> FeatureMap:
        """The map under a name whose tensor has its rows, so that a reader of the trace can check its strides."""
        whole = self.maps.get(view.name, view)
        if view.shape == whole.shape or view.given_strides:
            return view
        if whole.starts_as_zeros:
            self.add("Reshape", view.name, Copy(view, copied := self.feature_like(view, f"{view.name}_rs")))
            return copied
        alias = self.declare(replace(view, name=self.helper_name(f"{view.name}_rs")))
        self.aliases[alias.name] = self.aliases.get(view.name, view.name)
        return alias

    def own_slopes(self, activation: Activation | None) -> Activation | None:
        if activation and activation.slopes and activation.slope_buffer:
            return replace(activation, slopes=self.own_copy(activation.slopes))
        return activation

    def rearrangement(
        self, shape: ConvGeometry, input: FeatureMap, output: FeatureMap, name: str, ones: Callable[[], Floats]
    ) -> Convolution:
        """A convolution whose weights are ones and zeros. In int8 its bias takes off the input's zero point."""
        limits.check(4 * int(np.prod(shape.weight_shape, dtype=object)), limits.TENSOR_BYTES, f"the size of {name!r}")
        weights = Constant(self.helper_name(name), shape.weight_shape, lambda: ones().reshape(shape.weight_shape))
        if not input.quantisation:
            return Convolution(shape, input, output, weights)
        bias = filled(self.helper_name(f"{name}_bias" + "_0" * name.startswith("Pre_")), (shape.out_channels,), 0)
        return Convolution(shape, input, output, weights, bias, kernel_scales=KernelScales.exact())

    def relaid(self, input: FeatureMap) -> FeatureMap:
        """The input in aligned planes, which only convolutions can do without, by way of one that changes nothing."""
        if not input.packed and input.plane_stride == input.plane_room:
            return input
        name = f"New_input_{input.name}"
        if name not in self.maps:
            whole = self.maps[input.name]
            batch, channels, height, width = whole.shape
            shape = ConvGeometry(channels, height, width, channels, batch=batch, groups=1 if input.packed else channels)
            work = self.rearrangement(
                shape, whole, self.feature_like(whole, name), f"Pre_weight{input.name}",
                lambda: np.eye(channels, dtype=np.float32) if input.packed else np.ones(channels, np.float32),
            )  # fmt: skip
            operands = tuple(operand.name for operand in (input, work.weights, work.bias) if operand)
            self.append(CompiledOp("", "Conv", operands, (name,), [work], _attributes(shape)))
        return self.maps[name].with_rows(*input.shape[2:])


def _attributes(shape: ConvGeometry) -> dict[str, Any]:
    return {
        "dilations": shape.dilations, "group": shape.groups, "kernel_shape": shape.weight_shape[2:],
        "pads": shape.pads, "strides": shape.strides,
    }  # fmt: skip
