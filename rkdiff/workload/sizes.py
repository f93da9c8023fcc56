"""The sizes that follow from a convolution's own, for a named shape and for a node of a graph alike."""

from __future__ import annotations

from typing import TYPE_CHECKING


class ConvSizes:
    """A subclass has these attributes."""

    in_channels: int
    height: int
    width: int
    out_channels: int
    kernel_height: int
    kernel_width: int
    batch: int
    groups: int
    pads: tuple[int, int, int, int]

    if TYPE_CHECKING:

        @property
        def strides(self) -> tuple[int, int]: ...

        @property
        def dilations(self) -> tuple[int, int]: ...

    @property
    def weight_channels(self) -> int:
        return self.in_channels // self.groups

    @property
    def depthwise(self) -> bool:
        return 1 < self.groups == self.in_channels == self.out_channels

    @property
    def span_height(self) -> int:
        """Input rows under one dilated kernel."""
        return (self.kernel_height - 1) * self.dilations[0] + 1

    @property
    def span_width(self) -> int:
        return (self.kernel_width - 1) * self.dilations[1] + 1

    @property
    def out_height(self) -> int:
        return (self.height + self.pads[0] + self.pads[2] - self.span_height) // self.strides[0] + 1

    @property
    def out_width(self) -> int:
        return (self.width + self.pads[1] + self.pads[3] - self.span_width) // self.strides[1] + 1

    @property
    def input_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.in_channels, self.height, self.width

    @property
    def weight_shape(self) -> tuple[int, int, int, int]:
        return self.out_channels, self.weight_channels, self.kernel_height, self.kernel_width

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.out_channels, self.out_height, self.out_width
