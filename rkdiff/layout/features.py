"""Feature tensors to and from the chip's memory layouts. Bytes start at the tensor's own offset."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip
from rkdiff.trace import Tensor
from rkdiff.util import limits


def dtype_of(tensor: Tensor) -> np.dtype[Any]:
    try:
        dtype = np.dtype(tensor.dtype)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "biuf":
        raise RkdiffError(f"tensor {tensor.name!r} has the type {tensor.dtype!r}, which is no number")
    return dtype


def size_of(tensor: Tensor, chip: Chip = DEFAULT_CHIP) -> int:
    """The bytes that `pack` gives and `unpack` reads."""
    size = math.prod(_stored_shape(tensor, chip)) * dtype_of(tensor).itemsize
    limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of tensor {tensor.name!r}")
    return size


def pack(array: NDArray[Any], tensor: Tensor, chip: Chip = DEFAULT_CHIP) -> bytes:
    """A logical array, cast to the tensor's type, as it lies in memory.

    Padding is zero, except that rows of packed pixels are padded with the zero point.
    """
    if array.shape != tensor.shape:
        raise RkdiffError(f"tensor {tensor.name!r} is {_text(tensor.shape)}, not {_text(array.shape)}")
    stored = np.zeros(size_of(tensor, chip), np.uint8).view(dtype_of(tensor)).reshape(_stored_shape(tensor, chip))
    if tensor.layout == "packed":
        stored[...] = tensor.zero_points[0] if tensor.zero_points else 0
        stored[:, :, : _axes(tensor)[3]] = array.reshape(_axes(tensor)).transpose(0, 2, 3, 1)
    elif tensor.layout == "planar":
        batch, channels, height, width = _axes(tensor)
        maps, lanes = array.reshape(batch, channels, height * width), stored.shape[-1]
        for lane in range(min(lanes, channels)):
            part = maps[:, lane::lanes]
            stored[:, : part.shape[1], : height * width, lane] = part
    else:
        stored[...] = array
    return stored.tobytes()


def unpack(data: bytes | memoryview, tensor: Tensor, chip: Chip = DEFAULT_CHIP) -> NDArray[Any]:
    """The logical array, in the tensor's own type. Bytes past the end of `data` are zero."""
    size = size_of(tensor, chip)
    whole = data if len(data) >= size else bytes(data).ljust(size, b"\0")
    stored = np.frombuffer(whole, np.uint8, size).view(dtype_of(tensor)).reshape(_stored_shape(tensor, chip))
    if tensor.layout == "packed":
        stored = stored[:, :, : _axes(tensor)[3]].transpose(0, 3, 1, 2)
    elif tensor.layout == "planar":
        batch, channels, height, width = _axes(tensor)
        _, planes, _, lanes = stored.shape
        maps = stored[:, :, : height * width].transpose(0, 1, 3, 2).copy()
        return maps.reshape(batch, planes * lanes, height, width)[:, :channels].reshape(tensor.shape)
    return stored.copy().reshape(tensor.shape)


def _axes(tensor: Tensor) -> tuple[int, int, int, int]:
    """Batch, channels, rows and columns."""
    if len(tensor.shape) > 4:
        raise RkdiffError(f"tensor {tensor.name!r} is {_text(tensor.shape)}; a {tensor.layout} one has four axes")
    batch, channels, height, width = (*tensor.shape, 1, 1, 1, 1)[:4]
    return batch, channels, height, width


def _stored_shape(tensor: Tensor, chip: Chip) -> tuple[int, ...]:
    if min(tensor.shape, default=0) < 0:
        raise RkdiffError(f"tensor {tensor.name!r} has the size {_text(tensor.shape)}")
    if tensor.layout in ("plain", ""):
        return tensor.shape
    batch, channels, height, width = _axes(tensor)
    if tensor.layout == "packed":
        return batch, height, max(tensor.row_pitch, width), channels
    if tensor.layout != "planar":
        raise RkdiffError(f"tensor {tensor.name!r} has the layout {tensor.layout!r}, which is not one of features")
    # A tensor that states its planes has its own chip's atom, whichever chip the caller names.
    stated = tensor.native_shape[-1] if len(tensor.native_shape) == 5 else 0
    lanes = stated if 0 < stated <= chip.atom_bytes else chip.atom_bytes // dtype_of(tensor).itemsize
    return batch, -(-channels // lanes), max(tensor.plane_stride, height * width), lanes


def _text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "a scalar"
