"""The folder through which a program gets the seeded operands and may hand back its output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from rkdiff.compare.expectation import Expectation
from rkdiff.errors import RkdiffError
from rkdiff.trace import Buffer, Tensor, Trace
from rkdiff.util.files import naming, read_bytes

VARIABLE = "RKDIFF_OPERANDS"
Array = NDArray[Any]
_RAW_TYPES = {"f32": "<f4", "f16": "<f2"}
_LEFT = "left by the program: "
"""Starts the name of a buffer that holds an output from the folder, as float32."""


def write_operands(folder: Path, expectation: Expectation) -> None:
    """Each operand as NAME.npy, NAME.f32 and NAME.f16. A matmul's also come as the matrices `a` and `b`."""
    arrays = {_numbered("input", number): array for number, array in enumerate(expectation.inputs)}
    if workload := expectation.workload:
        arrays |= {name: array for name in ("weights", "bias") if (array := workload.constant(name)) is not None}
    if _is_matmul(expectation):
        arrays |= {"a": arrays["input"][0, :, :, 0].T, "b": arrays["weights"][:, :, 0, 0].T}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array, np.float32))
        for suffix, dtype in _RAW_TYPES.items():
            with np.errstate(over="ignore"):
                array.astype(dtype).tofile(folder / f"{name}.{suffix}")


def with_left_outputs(trace: Trace, folder: Path, expectation: Expectation, tensors: Sequence[Tensor]) -> Trace:
    """The capture with the outputs that its program left in the folder, if it left any."""
    left = []
    for number, tensor in enumerate(tensors):
        array = _read(folder, _numbered("output", number), tensor.shape)
        if array is None and _is_matmul(expectation):
            product = _read(folder, "c", (tensor.shape[2], tensor.shape[1]))
            array = None if product is None else product.T
        if array is not None:
            content = array.astype("<f4").tobytes()
            left.append(Buffer(_LEFT + tensor.name, "unknown", len(content), content))
    if left and len(left) < len(tensors):
        raise RkdiffError(
            f"the program left {len(left)} of the {len(tensors)} outputs in ${VARIABLE}; leave all or none"
        )
    return replace(trace, buffers=(*trace.buffers, *left))


def left_outputs(trace: Trace, tensors: Sequence[Tensor]) -> list[Array]:
    """What `with_left_outputs` added; empty if it added nothing."""
    held = {buffer.name: buffer.data or b"" for buffer in trace.buffers}
    contents = [(held.get(_LEFT + tensor.name, b""), tensor.shape) for tensor in tensors]
    if any(len(content) != 4 * math.prod(shape) for content, shape in contents):
        return []
    return [np.frombuffer(content, "<f4").reshape(shape) for content, shape in contents]


def _numbered(name: str, index: int) -> str:
    return f"{name}{index + 1}" if index else name


def _is_matmul(expectation: Expectation) -> bool:
    return expectation.workload is not None and expectation.workload.name.startswith("matmul_")


def _read(folder: Path, name: str, shape: tuple[int, ...]) -> Array | None:
    for suffix in ("npy", *_RAW_TYPES):
        path = folder / f"{name}.{suffix}"
        if not path.is_file():
            continue
        with naming(f"${VARIABLE}/{path.name}"):
            try:
                # Mapping the file takes no memory for a size that a damaged header claims.
                stored = (
                    open_memmap(path, "r") if suffix == "npy" else np.frombuffer(read_bytes(path), _RAW_TYPES[suffix])
                )
                array = stored.astype(np.float32, casting="same_kind", subok=False)
            except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError) as error:
                raise RkdiffError(f"this is not an array of numbers: {error}") from None
            sizes = [[size for size in each if size != 1] for each in (array.shape, shape)]
            if array.size != math.prod(shape) or (len(sizes[0]) > 1 and sizes[0] != sizes[1]):
                held, wanted = ("x".join(map(str, each)) for each in (array.shape, shape))
                raise RkdiffError(f"it holds {held} values, and {wanted} are expected")
        return array.reshape(shape)
    return None
