"""Reads and writes .npy and .npz files, and fits an array to a model's input."""

from __future__ import annotations

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.files import atomic_writer
from rkdiff.workload.input_spec import Array, Arrays, InputSpec, listing

_HEADER_BYTES = 64 * 1024


def write_arrays(path: Path, arrays: Arrays) -> None:
    """An .npz. Unlike `numpy.savez`, any name will do."""
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def quantise(values: Array, scale: float, zero_point: int, dtype: str) -> Array:
    bounds = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(values / scale) + zero_point, bounds.min, bounds.max), dtype)


def parse_npy(file: IO[bytes], spec: InputSpec | None = None) -> Array:
    """With `spec`, an array of another size is refused before it is unpacked."""
    npy, header = np.lib.format, io.BytesIO(file.read(_HEADER_BYTES))
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(header)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError):
        raise RkdiffError("this is not a .npy array") from None
    if dtype.kind not in "biuf" or any(side < 0 for side in shape):
        raise RkdiffError(f"it is not an array of plain numbers ({dtype}, shape {shape})")
    limits.check(len(shape), limits.DIMENSIONS, "the number of axes")
    claimed = math.prod(side or 1 for side in shape) * dtype.itemsize
    limits.check(claimed, limits.TENSOR_BYTES, "the array's size in bytes")
    if spec and not spec.is_free and math.prod(shape) != math.prod(spec.shape):
        raise _misfit(shape, spec)
    size = math.prod(shape) * dtype.itemsize
    file.seek(header.tell())
    content = file.read(size)
    if len(content) < size:
        raise RkdiffError(f"the array is cut short: {len(content):,} of {size:,} bytes")
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran_order else "C")


def from_archive(data: bytes, specs: dict[str, InputSpec], next_input: str) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if len(members) == 1 and not members.keys() & specs.keys():
                members = {next_input: archive.namelist()[0]}
            if not members or not members.keys() <= specs.keys():
                held = ", ".join(map(repr, members)) or "nothing"
                raise RkdiffError(f"it holds {held}, but the inputs are {listing(list(specs.values()))}")
            # zipfile unpacks its other methods without bound.
            if {each.compress_type for each in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise RkdiffError("the .npz is compressed in a way that numpy does not write")
            return {
                name: fitted(parse_npy(archive.open(member), specs[name]), specs[name])
                for name, member in members.items()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise RkdiffError(f"the .npz is damaged: {error}") from None


def _misfit(shape: tuple[int, ...], spec: InputSpec) -> RkdiffError:
    return RkdiffError(
        f"its shape is {shape}, but the input {spec.name!r} is {tuple(side or 'free' for side in spec.shape)}"
    )


def fitted(array: Array, spec: InputSpec) -> Array:
    """Axes of length 1 may be left out, and channels may be at either end."""
    candidates = [array]
    if array.ndim >= 3 and len(spec.shape) == 4:
        candidates.append(np.moveaxis(array, -3, -1) if spec.channels_last else np.moveaxis(array, -1, -3))
    if spec.is_free:
        spec = replace(spec, shape=_filled(spec, candidates))
    sides = tuple(side for side in spec.shape if side != 1)
    fitting = next((candidate for candidate in candidates if candidate.squeeze().shape == sides), None)
    if fitting is None:
        raise _misfit(array.shape, spec)
    if not np.isfinite(fitting).all():
        raise RkdiffError("it holds NaN or infinity")
    fitting = fitting.reshape(spec.shape)
    if spec.scale and fitting.dtype.kind == "f":
        return quantise(fitting, spec.scale, spec.zero_point, spec.dtype)
    with np.errstate(all="ignore"):
        result = fitting.astype(spec.dtype, order="C")
    if not (np.isfinite(result).all() if result.dtype.kind == "f" else np.array_equal(result, fitting)):
        raise RkdiffError(f"its values do not fit the {spec.dtype} input {spec.name!r}")
    return result


def _filled(spec: InputSpec, candidates: Sequence[Array]) -> tuple[int, ...]:
    """The input's shape, with its free sizes taken from the first of the arrays that fits the fixed ones."""
    for array in candidates:
        shape = (1,) * (len(spec.shape) - array.ndim) + array.shape
        if spec.any_rank or (
            len(shape) == len(spec.shape) and all(a in (0, b) for a, b in zip(spec.shape, shape, strict=True))
        ):
            return shape
    raise _misfit(candidates[0].shape, spec)
