"""A convolution on the CPU."""

from __future__ import annotations

import numpy as np

from rkdiff.util import limits
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape

_BAND_ELEMENTS = 1 << 20


def convolve(shape: Shape, input: Floats, weights: Floats, bias: Floats | None = None) -> Floats:
    """What a shape gives for these operands, its ReLU included."""
    geometry = ConvGeometry(
        shape.in_channels, shape.height, shape.width, shape.out_channels, shape.kernel_height, shape.kernel_width,
        shape.batch, shape.groups, (shape.stride, shape.stride), shape.pads, (shape.dilation, shape.dilation),
    )  # fmt: skip
    result = convolve_maps(geometry, input, weights, bias)
    return np.maximum(result, 0, out=result) if shape.relu else result


def windows_of(shape: ConvGeometry, input: Floats, padding: float = 0) -> Floats:
    """A view with the axes image, channel, output row, output column, kernel row, kernel column."""
    top, left, bottom, right = shape.pads
    if any(shape.pads):
        input = np.pad(input, ((0, 0), (0, 0), (top, bottom), (left, right)), constant_values=padding)
    windows = np.lib.stride_tricks.sliding_window_view(input, (shape.span_height, shape.span_width), axis=(2, 3))
    return windows[:, :, :: shape.strides[0], :: shape.strides[1], :: shape.dilations[0], :: shape.dilations[1]]


def convolve_maps(shape: ConvGeometry, input: Floats, weights: Floats, bias: Floats | None = None) -> Floats:
    """In float32, with the operands as they are given."""
    limits.check(4 * int(np.prod(shape.output_shape, dtype=object)), limits.TENSOR_BYTES, "the output's size in bytes")
    taps = windows_of(shape, input).transpose(0, 1, 4, 5, 2, 3)
    matrix = weights.reshape(shape.groups, shape.out_channels // shape.groups, -1)
    result = np.empty(shape.output_shape, np.float32)
    band = max(_BAND_ELEMENTS // (taps[0].size // shape.out_height), 1)
    for image, target in zip(taps, result, strict=True):
        for row in range(0, shape.out_height, band):
            columns = image[..., row : row + band, :].reshape(shape.groups, matrix.shape[-1], -1)
            target[:, row : row + band] = (matrix @ columns).reshape(shape.out_channels, -1, shape.out_width)
    if bias is not None:
        result += bias[:, None, None]
    return result
