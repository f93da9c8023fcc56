"""The sizes of a convolution or of a pool, with a stride and a dilation for each axis."""

from __future__ import annotations

from dataclasses import dataclass

from rkdiff.workload.model import Operation, Sizes


@dataclass(frozen=True)
class ConvGeometry:
    in_channels: int
    height: int
    width: int
    out_channels: int
    kernel_height: int = 1
    kernel_width: int = 1
    batch: int = 1
    groups: int = 1
    strides: tuple[int, int] = (1, 1)
    """Between rows, and between columns."""
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, left, bottom, right."""
    dilations: tuple[int, int] = (1, 1)

    @classmethod
    def of(cls, operation: Operation, input: Sizes, weights: Sizes | None = None) -> ConvGeometry:
        """That of a two-dimensional Conv or, without weights, of a pool, which is like a depthwise convolution."""
        (batch, channels, height, width), given = input, operation.attributes
        kernels, _, rows, columns = weights or (channels, 1, *given["kernel_shape"])
        (down, across), (top, left, bottom, right) = given.get("strides", (1, 1)), given.get("pads", (0, 0, 0, 0))
        row_gap, column_gap = given.get("dilations", (1, 1))
        return cls(
            channels, height, width, kernels, rows, columns, batch, given.get("group", 1 if weights else channels),
            (down, across), (top, left, bottom, right), (row_gap, column_gap),
        )  # fmt: skip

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
