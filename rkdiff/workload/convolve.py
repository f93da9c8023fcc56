"""A convolution on the CPU."""

from __future__ import annotations

import numpy as np

from rkdiff.util import limits
from rkdiff.workload.operands import Floats
from rkdiff.workload.shape import Shape

_BAND_ELEMENTS = 1 << 20


def convolve(shape: Shape, input: Floats, weights: Floats, bias: Floats | None = None) -> Floats:
    """In float32, with the operands as they are given."""
    limits.check(4 * int(np.prod(shape.output_shape, dtype=object)), limits.TENSOR_BYTES, "the output's size in bytes")
    top, left, bottom, right = shape.pads
    padded = np.pad(input, ((0, 0), (0, 0), (top, bottom), (left, right))) if any(shape.pads) else input
    windows = np.lib.stride_tricks.sliding_window_view(padded, (shape.span_height, shape.span_width), axis=(2, 3))
    windows = windows[:, :, :: shape.stride, :: shape.stride, :: shape.dilation, :: shape.dilation]
    taps = windows.transpose(0, 1, 4, 5, 2, 3)
    matrix = weights.reshape(shape.groups, shape.out_channels // shape.groups, -1)
    result = np.empty(shape.output_shape, np.float32)
    band = max(_BAND_ELEMENTS // (taps[0].size // shape.out_height), 1)
    for image, target in zip(taps, result, strict=True):
        for row in range(0, shape.out_height, band):
            columns = image[..., row : row + band, :].reshape(shape.groups, matrix.shape[-1], -1)
            target[:, row : row + band] = (matrix @ columns).reshape(shape.out_channels, -1, shape.out_width)
    if bias is not None:
        result += bias[:, None, None]
    return np.maximum(result, 0, out=result) if shape.relu else result
