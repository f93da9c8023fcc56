"""A dense or depthwise convolution that the hardware runs as it stands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rkdiff.emit.activation import ADDITION, Activation, Joining
from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import slope_constants
from rkdiff.emit.ops.work import MapUse, Shares, Stored, Work, plain_constant
from rkdiff.emit.registers import cna
from rkdiff.emit.registers.settings import Limit, Step, largest
from rkdiff.emit.tiling.shares import share_tiles
from rkdiff.emit.tiling.tiles import plan, plan_transposed, stored_group
from rkdiff.emit.tiling.windows import even_parts
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import FLOAT16, DType
from rkdiff.layout.quantise import KernelScales, table_bytes
from rkdiff.layout.weights import KernelLayout
from rkdiff.trace import Buffer, Tensor
from rkdiff.util import limits
from rkdiff.util.integers import round_up
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant

_WIDEST_FOLD = 8
"""Columns of four lanes that make one group of channels."""


@dataclass(frozen=True)
class Convolution(Work):
    shape: ConvGeometry
    input: FeatureMap
    output: FeatureMap
    weights: Constant | FeatureMap
    """A map holds weights that earlier tasks have packed: a set for each image, or one for all. Any bias is then 0."""
    bias: Constant | None = None
    addend: FeatureMap | None = None
    """A map of the result's size, which is added to it unless `joining` says otherwise."""
    kernel_scales: KernelScales | None = None
    """Set for int8."""
    activation: Activation | None = None
    spread: tuple[int, int] = (1, 1)
    """A transposed convolution's strides: its input's rows and columns are this far apart, with zeros between.

    The padding at the end of `shape` then includes those zeros.
    """
    joining: Joining = ADDITION
    transposed: bool = False

    def maps(self) -> Iterator[MapUse]:
        yield MapUse(self.input)
        if isinstance(self.weights, FeatureMap):
            yield MapUse(self.weights)
        if self.addend:
            yield MapUse(self.addend, channels=self._touched_channels)
        yield MapUse(self.output, written=True, channels=self._touched_channels)

    def steps(self) -> Iterable[Step]:
        if dialect := dialect_of(self.chip):
            return dialect.convolution_steps(self)
        conv = self._as_run()
        return cna.convolution_steps(conv, plan_transposed(conv) if self.transposed else plan(conv))

    def shares(self, cores: int) -> Shares | None:
        conv = self._as_run()
        if self.transposed or (shared := share_tiles(conv, cores)) is None:
            return None
        # In one call, so that tiles of one size share their settings across cores.
        steps = cna.convolution_steps(conv, [tile for tiles in shared.tiles for tile in tiles])
        for settings in {step.settings for step in steps}:
            cna.mark_shared(settings, shared.way, cores)
        return [steps[run.start : run.stop] for run in even_parts(len(steps), cores)]

    def constants(self, with_data: bool) -> Iterator[Stored]:
        if isinstance(self.weights, FeatureMap):
            if self.bias:
                yield plain_constant(self.bias.name, np.zeros(self._touched_channels, "<i4"))
            return
        kernels, name = self.shape.out_channels, self.weights.name
        size = self.weight_bytes(kernels)
        limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of {name!r}")
        shape = (1, kernels, *self.shape.weight_shape[2:]) if self.depthwise else self.shape.weight_shape
        native = self.layout.native_shape(shape, stored_group(self))
        weights, bias = self._data(self.weights) if with_data else (None, None)
        yield (
            Buffer(name, "weights", size, weights),
            Tensor(name, "weights", self.dtype.name, shape, name, layout="kernels", native_shape=native),
        )
        if self.bias:
            name, size = self.bias.name, self._touched_channels * self.bias_bytes
            dtype = "int32" if self.dtype.is_integer else "float32"
            yield (
                Buffer(name, "bias", size, bias),
                Tensor(name, "bias", dtype, (kernels,), name, layout="plain", native_shape=(size // 4,)),
            )
        yield from slope_constants(self.activation, self.output, self._touched_channels)

    def _data(self, weights: Constant) -> tuple[bytes, bytes | None]:
        """The packed weights and the bias."""
        channels, real, group = self._touched_channels, weights.values(), stored_group(self)
        bias, scales = self.bias.values() if self.bias else None, self.kernel_scales
        if bias is None or scales is None or self.input.quantisation is None:
            padded = None if bias is None else bias.astype("<f4").tobytes().ljust(4 * channels, b"\0")
            return self.layout.pack(real, group), padded
        steps = scales.quantise(real)
        biases = scales.biases(steps, bias, self.input.quantisation)
        table = np.pad(biases, (0, channels - len(bias))).tobytes()
        if scales.differ:
            table = scales.table(biases, channels, self.chip.atom_channels(FLOAT16), not self.layout.paired)
        return self.layout.pack(steps, group, scales.zero_points), table

    @property
    def chip(self) -> Chip:
        return self.input.chip

    @property
    def dtype(self) -> DType:
        return self.input.dtype

    @cached_property
    def element_bytes(self) -> int:
        return self.dtype.size()

    @cached_property
    def depthwise(self) -> bool:
        return self.shape.depthwise

    @cached_property
    def layout(self) -> KernelLayout:
        scales = self.kernel_scales
        symmetric = scales is not None and not scales.differ and not scales.zero_points.any()
        return KernelLayout(self.chip, self.dtype, self.depthwise, self.input.packed, symmetric, self.folds_columns)

    @cached_property
    def folds_columns(self) -> bool:
        """Whether the kernel's columns count as channels: for int8 colour pixels, with same padding and whole atoms."""
        shape, source = self.shape, self.input
        colour = bool(self.chip.pixel_lanes) and source.packed and self.dtype.is_integer and shape.in_channels > 1
        same = shape.out_width * shape.strides[1] == shape.width and shape.out_width % source.atom_channels == 0
        return colour and same and shape.kernel_width <= _WIDEST_FOLD and shape.dilations == (1, 1)

    @cached_property
    def kernel_group(self) -> int:
        return self.chip.kernel_group(self.dtype, self.depthwise)

    @cached_property
    def _touched_channels(self) -> int:
        """Tasks write their results, and read biases and addends, in whole kernel groups."""
        stored = stored_group(self)
        return round_up(self.shape.out_channels, stored) - stored + self.kernel_group

    @cached_property
    def row_stride(self) -> int:
        """One undilated kernel that reaches the end of the input has nowhere to move, and gets a stride of 1."""
        shape = self.shape
        covered = max(shape.pads[0] + shape.height, shape.span_height) == shape.kernel_height
        return 1 if covered and shape.out_height == 1 else shape.strides[0]

    @cached_property
    def column_stride(self) -> int:
        shape = self.shape
        covered = max(shape.pads[1] + shape.width, shape.span_width) == shape.kernel_width
        return 1 if covered and shape.out_width == 1 else shape.strides[1]

    def _as_run(self) -> Convolution:
        """A batch of one-pixel images runs as one column of pixels, unless padding planes would spill between them."""
        shape, sizes = self.shape, (*self.input.shape[2:], *self.output.shape[2:], *self.shape.weight_shape[2:])
        if shape.batch == 1 or self.transposed or max(sizes) > 1 or any(shape.pads) or self.depthwise:
            return self
        spills = self.output.planes * self.output.atom_channels % self.kernel_group
        too_long = self.output.planes - 1 > largest(self.chip, Limit.ROW_GAP)
        if spills or too_long or isinstance(self.weights, FeatureMap):
            return self
        return replace(
            self, shape=replace(shape, batch=1, height=shape.batch, strides=(1, 1)), input=self.input.as_column(),
            output=self.output.as_column(), addend=self.addend and self.addend.as_column(),
        )  # fmt: skip

    def kernel_bytes(self, channels: int) -> int:
        """Of one kernel over that many input channels."""
        if self.folds_columns:
            return self.shape.kernel_height * self.layout.folded_channels(self.shape.kernel_width)
        area = self.shape.kernel_height * self.shape.kernel_width
        return self.layout.stored_channels(channels) * area * self.element_bytes

    def weight_bytes(self, out_channels: int) -> int:
        """Of the weights behind that many output channels."""
        if self.depthwise:
            return self.kernel_bytes(out_channels) * (1 + self.layout.paired)
        return self.layout.stored_kernels(out_channels) * self._dense_kernel_bytes

    @cached_property
    def _dense_kernel_bytes(self) -> int:
        return self.kernel_bytes(self.shape.in_channels)

    def weights_start(self, image: int) -> int:
        """The offset of that image's weights in their buffer."""
        weights = self.weights
        return weights.offset(image % weights.shape[0], 0, 0, 0) if isinstance(weights, FeatureMap) else 0

    @property
    def bias_bytes(self) -> int:
        """For each output channel: a table entry, or one 32-bit number."""
        return table_bytes(not self.layout.paired) if self.kernel_scales and self.kernel_scales.differ else 4

    def input_channels(self, out_channels: int) -> int:
        """Those that a task reads to make that many output channels."""
        return out_channels if self.depthwise else self.shape.in_channels
