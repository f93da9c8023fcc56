"""What the NPU is asked to do: convolutions and copies between feature maps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from rkdiff.emit.hardware import PLANE_ALIGNMENT
from rkdiff.emit.settings import largest
from rkdiff.layout.quantise import BIAS_TABLE_BYTES, KernelScales, Quantisation
from rkdiff.layout.weights import ATOM_BYTES, kernel_group, stored_channels, stored_kernels
from rkdiff.util.integers import ceil_div, round_up
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape


class Strides(NamedTuple):
    """In atoms."""

    row: int
    plane: int


@dataclass(frozen=True)
class Feature:
    """A feature map and how it lies in its buffer."""

    name: str
    shape: tuple[int, int, int, int]
    role: str = "intermediate"
    packed: bool = False
    """Pixels with their channels side by side, not planes of atoms."""
    quantisation: Quantisation | None = None
    """Set for int8."""
    starts_as_zeros: bool = False
    """Tasks write only a part of it, and the rest is padding."""
    rows_are_images: bool = False
    """A view of a batch of one-pixel images. A planar row is all planes of an image, which are one atom apart."""

    def as_column(self) -> Feature:
        batch, channels, _, _ = self.shape
        return replace(self, shape=(1, channels, batch, 1), rows_are_images=True)

    @property
    def dtype(self) -> str:
        return "int8" if self.quantisation else "float16"

    @cached_property
    def element_bytes(self) -> int:
        return 1 if self.quantisation else 2

    @cached_property
    def atom_channels(self) -> int:
        return ATOM_BYTES // self.element_bytes

    @cached_property
    def planes(self) -> int:
        """From one image to the next. Planes of padding channels spill into the next image, which overwrites them."""
        return ceil_div(self.shape[1], self.atom_channels)

    @property
    def is_one_pixel(self) -> bool:
        return self.shape[0] == self.shape[2] == self.shape[3] == 1

    @cached_property
    def plane_room(self) -> int:
        return 1 if self.shape[2:] == (1, 1) else round_up(self.shape[2] * self.shape[3], PLANE_ALIGNMENT)

    @cached_property
    def plane_stride(self) -> int:
        """Atoms from one plane to the next. The host leaves no gap between the planes of an input."""
        if self.rows_are_images:
            return 1
        return self.shape[2] * self.shape[3] if self.role == "input" else self.plane_room

    @cached_property
    def row_pitch(self) -> int:
        """Pixels from one packed row to the next: each channel's share is whole atoms."""
        return round_up(self.shape[3], self.atom_channels)

    @cached_property
    def strides(self) -> Strides:
        """For the DPU. It takes the atoms along a packed row for planes."""
        if self.packed:
            return Strides(self.row_pitch * self.shape[1] // self.atom_channels, 1)
        return Strides(self.planes if self.rows_are_images else self.shape[3], self.plane_stride)

    def size(self, planes: int) -> int:
        """In bytes, with room for that many planes an image."""
        batch, channels, height, _ = self.shape
        if self.packed:
            return batch * height * self.row_pitch * channels * self.element_bytes
        return batch * planes * self.plane_room * ATOM_BYTES

    def offset(self, image: int, channel: int, row: int, column: int) -> int:
        _, channels, height, _ = self.shape
        if self.packed:
            return ((image * height + row) * self.row_pitch + column) * channels * self.element_bytes
        plane = image * self.planes + channel // self.atom_channels
        return (plane * self.plane_stride + row * self.strides.row + column) * ATOM_BYTES


class Constant(NamedTuple):
    name: str
    values: Callable[[], Floats]
    """Called only when the data is wanted."""


@dataclass(frozen=True)
class Convolution:
    """A dense or depthwise convolution that the hardware runs as it stands."""

    shape: Shape
    input: Feature
    output: Feature
    weights: Constant
    bias: Constant | None = None
    addend: Feature | None = None
    """Added to the result before any ReLU."""
    kernel_scales: KernelScales | None = None
    """Set for int8."""

    @cached_property
    def element_bytes(self) -> int:
        return self.input.element_bytes

    @cached_property
    def depthwise(self) -> bool:
        return self.shape.depthwise

    @cached_property
    def row_stride(self) -> int:
        """One undilated kernel that reaches the end of the input has nowhere to move, and gets a stride of 1."""
        shape = self.shape
        covered = max(shape.pads[0] + shape.height, shape.span_height) == shape.kernel_height
        return 1 if covered and shape.out_height == 1 else shape.stride

    @cached_property
    def column_stride(self) -> int:
        shape = self.shape
        covered = max(shape.pads[1] + shape.width, shape.span_width) == shape.kernel_width
        return 1 if covered and shape.out_width == 1 else shape.stride

    @cached_property
    def kernel_group(self) -> int:
        return kernel_group(self.element_bytes, self.depthwise)

    def as_run(self) -> Convolution:
        """A batch of one-pixel images runs as one column of pixels, unless padding planes would spill between them."""
        shape, sizes = self.shape, (*self.input.shape[2:], *self.output.shape[2:], *self.shape.weight_shape[2:])
        spills = self.output.planes * self.output.atom_channels % self.kernel_group
        too_long = self.output.planes - 1 > largest("DPU_DATA_CUBE_NOTCH_ADDR", "NOTCH_ADDR_0")
        if shape.batch == 1 or max(sizes) > 1 or any(shape.pads) or self.depthwise or spills or too_long:
            return self
        return replace(
            self, shape=replace(shape, batch=1, height=shape.batch, stride=1), input=self.input.as_column(),
            output=self.output.as_column(), addend=self.addend and self.addend.as_column(),
        )  # fmt: skip

    def kernel_bytes(self, channels: int) -> int:
        """Of one kernel over that many input channels."""
        area = self.shape.kernel_height * self.shape.kernel_width
        return stored_channels(channels, self.element_bytes, self.depthwise) * area * self.element_bytes

    def weight_bytes(self, out_channels: int) -> int:
        """Of the weights behind that many output channels."""
        if self.depthwise:
            return self.kernel_bytes(out_channels)
        return stored_kernels(out_channels, self.element_bytes) * self.kernel_bytes(self.shape.in_channels)

    @property
    def bias_bytes(self) -> int:
        """For each output channel: a table entry, or one 32-bit number."""
        return BIAS_TABLE_BYTES if self.kernel_scales and self.kernel_scales.differ else 4

    def input_channels(self, out_channels: int) -> int:
        """Those that a task reads to make that many output channels."""
        return out_channels if self.depthwise else self.shape.in_channels


@dataclass(frozen=True)
class Copy:
    """Whole planes from one feature map to another, through the DPU alone."""

    input: Feature
    output: Feature
    channels: int
    from_channel: int = 0
    to_channel: int = 0
    relu: bool = False
    corner: tuple[int, int] = (0, 0)
    """The row and column of the output at which the copy starts."""


@dataclass(frozen=True)
class RowClearing:
    """Zeroes, in place, the pixels that pad the rows of a packed int8 input."""

    input: Feature
    mask: str = "input_fill_stride_mask"
    fill: str = "input_fill_stride_bias"

    @property
    def output(self) -> Feature:
        return self.input

    @property
    def elements(self) -> int:
        """In the last pixels of a row, which are worked on as the channels of one pixel."""
        return self.input.atom_channels * self.input.shape[1]


Work = Convolution | Copy | RowClearing


@dataclass(frozen=True)
class Node:
    """An op of the compiled graph. Deltas build only on tasks of the same op."""

    name: str
    type: str
    work: tuple[Work, ...]
