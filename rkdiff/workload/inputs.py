"""The inputs of a model, from arrays, images or seeded noise, and lists of calibration samples."""

from __future__ import annotations

import io
import math
import os
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import atomic_writer, naming, read_bytes
from rkdiff.workload.operands import noise

Array = NDArray[Any]
Arrays = dict[str, Array]

_NPY, _NPZ = b"\x93NUMPY", b"PK\x03\x04"
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", ".tif", ".tiff", ".gif")
_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BRIGHTEST = 255
_HEADER_BYTES = 64 * 1024
# Streams 1 and 2 are a shape's weights and bias.
_FURTHER_INPUT_STREAMS = 2


@dataclass(frozen=True)
class Normalisation:
    """What a build does itself: its runtime takes values such as raw pixels, and computes (value - mean) / std."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    bgr: bool = False
    """The build expects images with blue first."""

    @property
    def changes_values(self) -> bool:
        return any(self.mean) or any(each != 1 for each in self.std)

    def checked_for(self, spec: InputSpec) -> Normalisation:
        channels = spec.shape[1] if len(spec.shape) > 1 else 1
        if self.changes_values and ({len(self.mean), len(self.std)} - {0, 1, channels} or 0 in self.std):
            raise RkdiffError(
                f"mean_values and std_values need a number for each of the {channels} channels of {spec.name!r}, "
                "and no std can be 0"
            )
        return self

    def terms(self, rank: int) -> tuple[Array, Array]:
        """The mean and std, shaped for an array of that rank whose second axis is the channels."""
        shape = (-1, *[1] * (rank - 2))
        return np.reshape(self.mean or 0, shape).astype(np.float32), np.reshape(self.std or 1, shape).astype(np.float32)


@dataclass(frozen=True)
class InputSpec:
    """What a model wants for one input."""

    name: str
    shape: tuple[int, ...]
    """A size of 0 is free."""
    dtype: str = "float32"
    channels_last: bool = False
    scale: float = 0.0
    """Of an integer input that stands for real numbers; floats given for it are quantised."""
    zero_point: int = 0
    any_rank: bool = False
    """The model does not even state the number of axes."""
    normalisation: Normalisation = Normalisation()
    noise_range: tuple[float, float] | None = None
    """The range that seeded noise should fill, where a build was calibrated for one."""

    @property
    def is_free(self) -> bool:
        return self.any_rank or 0 in self.shape

    def normalised(self, values: Array) -> Array:
        """From the values that the build's runtime takes to those that the source model takes."""
        if not self.normalisation.changes_values:
            return values
        mean, std = self.normalisation.terms(values.ndim)
        return np.asarray((values - mean) / std, values.dtype)

    def before_normalising(self, values: Array) -> Array:
        if not self.normalisation.changes_values:
            return values
        mean, std = self.normalisation.terms(values.ndim)
        return np.asarray(values * std + mean, values.dtype)


@dataclass(frozen=True)
class Pixels:
    """An image becomes (pixel - mean) / std. Without either it fills [0, 1], or the range of an integer input."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


PLAIN_PIXELS = Pixels()


def read_inputs(
    specs: Sequence[InputSpec], given: Sequence[str], seed: int = 0, pixels: Pixels = PLAIN_PIXELS
) -> Arrays:
    """Each of `given` is `FILE`, for the next input, or `NAME=FILE`, or an .npz. The rest are seeded noise."""
    found = _read_sample(specs, given, pixels, Path())
    return {
        spec.name: found[spec.name] if spec.name in found else _noise(spec, seed, number)
        for number, spec in enumerate(specs)
    }


def read_samples(
    specs: Sequence[InputSpec], given: Sequence[str], seed: int = 0, pixels: Pixels = PLAIN_PIXELS
) -> dict[str, Arrays]:
    """As `read_inputs`, but a folder or a .txt list among `given` makes one sample of each of its entries."""
    return {label: read_inputs(specs, files, seed, pixels) for label, files in _expanded(given, seed).items()}


def given_shapes(
    specs: Sequence[InputSpec], given: Sequence[str], calibration: Sequence[Path] = ()
) -> dict[str, tuple[int, ...]]:
    """The sizes of the arrays in the first sample. Images are left out, since they are resized to fit."""
    files = next(iter(_expanded(given or [str(path) for path in calibration[:1]], 0).values()))
    return {name: array.shape for name, array in _read_sample(specs, files, None, Path()).items() if array.size}


def _expanded(given: Sequence[str], seed: int) -> dict[str, list[str]]:
    """The files of each sample, under a name for it."""
    lists = [text for text in given if os.path.isdir(text) or (text.endswith(".txt") and os.path.isfile(text))]
    if not lists:
        return {", ".join(given) or f"noise of seed {seed}": list(given)}
    samples: dict[str, list[str]] = {}
    for text in lists:
        with naming(text):
            found = [[str(folder / file) for file in files] for folder, files in _listed_samples(Path(text))]
            if not found:
                raise RkdiffError("it holds no .npy array, .npz or image")
        samples |= {" ".join(files): [*files, *(other for other in given if other not in lists)] for files in found}
    return samples


def read_calibration(paths: Sequence[Path], specs: Sequence[InputSpec], pixels: Pixels = PLAIN_PIXELS) -> list[Arrays]:
    """Samples from arrays, images, folders of them, and lists with the files of one sample on each line."""
    samples: list[Arrays] = []
    for path in paths:
        with naming(path):
            before = len(samples)
            for folder, files in _listed_samples(path):
                sample = _read_sample(specs, files, pixels, folder)
                if missing := [spec.name for spec in specs if spec.name not in sample]:
                    raise RkdiffError(f"a sample needs a file for each input, and {missing[0]!r} has none")
                samples.append(sample)
            if len(samples) == before:
                raise RkdiffError("it holds no calibration sample")
    return samples


def write_arrays(path: Path, arrays: Arrays) -> None:
    """An .npz. Unlike `numpy.savez`, any name will do."""
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def quantise(values: Array, scale: float, zero_point: int, dtype: str) -> Array:
    bounds = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(values / scale) + zero_point, bounds.min, bounds.max), dtype)


def _listed_samples(path: Path) -> Iterator[tuple[Path, list[str]]]:
    from rkdiff.util.text import clean_text

    suffixes = (".npy", ".npz", *_IMAGE_SUFFIXES)
    if path.is_dir():
        yield from ((path, [file.name]) for file in sorted(path.iterdir()) if file.suffix.lower() in suffixes)
    elif path.suffix.lower() in suffixes:
        yield Path(), [str(path)]
    else:
        for line in map(str.strip, clean_text(read_bytes(path, limits.TEXT_BYTES)).splitlines()):
            if line and not line.startswith("#"):
                yield path.parent, [line] if _is_file(path.parent / line) else line.split()


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):
        return False


def _read_sample(specs: Sequence[InputSpec], given: Sequence[str], pixels: Pixels | None, folder: Path) -> Arrays:
    """Without `pixels`, images are not read, and an empty array takes the place of each."""
    by_name = {spec.name: spec for spec in specs}
    found: Arrays = {}
    for text in sorted(given, key=lambda text: not any(text.startswith(f"{name}=") for name in by_name)):
        named = next((name for name in by_name if text.startswith(f"{name}=")), None)
        if "\0" in text:
            raise RkdiffError("this is not a list of files")
        path = folder / (text if named is None else text[len(named) + 1 :])
        with naming(path):
            if named is None and "=" in text and not path.exists():
                raise RkdiffError(f"there is no such file, and the inputs are {_listing(specs)}")
            data = read_bytes(path)
            reject_failed_download(data)
            wanted = named or next((name for name in by_name if name not in found), None)
            if wanted is None:
                raise RkdiffError(f"there is no input left for it: the inputs are {_listing(specs)}")
            if data.startswith(_NPZ):
                found.update(_from_archive(data, by_name, wanted))
            elif data.startswith(_NPY):
                found[wanted] = _fitted(_parse_npy(io.BytesIO(data)), by_name[wanted])
            else:
                found[wanted] = _from_image(data, by_name[wanted], pixels) if pixels else np.empty(0)
    return {name: by_name[name].normalised(values) for name, values in found.items()}


def _listing(specs: Sequence[InputSpec]) -> str:
    return ", ".join(repr(spec.name) for spec in specs) or "none"


def _parse_npy(file: IO[bytes], spec: InputSpec | None = None) -> Array:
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


def _from_archive(data: bytes, specs: dict[str, InputSpec], next_input: str) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if len(members) == 1 and not members.keys() & specs.keys():
                members = {next_input: archive.namelist()[0]}
            if not members or not members.keys() <= specs.keys():
                held = ", ".join(map(repr, members)) or "nothing"
                raise RkdiffError(f"it holds {held}, but the inputs are {_listing(list(specs.values()))}")
            # zipfile unpacks its other methods without bound.
            if {each.compress_type for each in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise RkdiffError("the .npz is compressed in a way that numpy does not write")
            return {
                name: _fitted(_parse_npy(archive.open(member), specs[name]), specs[name])
                for name, member in members.items()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise RkdiffError(f"the .npz is damaged: {error}") from None


def _misfit(shape: tuple[int, ...], spec: InputSpec) -> RkdiffError:
    return RkdiffError(
        f"its shape is {shape}, but the input {spec.name!r} is {tuple(side or 'free' for side in spec.shape)}"
    )


def _fitted(array: Array, spec: InputSpec) -> Array:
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


def _from_image(data: bytes, spec: InputSpec, pixels: Pixels) -> Array:
    from PIL import Image, ImageOps, UnidentifiedImageError

    sides = spec.shape[-3:] if len(spec.shape) in (3, 4) else (0, 0, 0)
    last = sides[0] not in _IMAGE_MODES or (spec.channels_last and sides[2] in _IMAGE_MODES)
    height, width, channels = sides if last else (*sides[1:], sides[0])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            picture = Image.open(io.BytesIO(data))
        if channels not in _IMAGE_MODES:
            raise RkdiffError(f"it is an image, but the input {spec.name!r} is {spec.shape}")
        upright = _in_eight_bits(ImageOps.exif_transpose(picture)).convert(_IMAGE_MODES[channels])
    except UnidentifiedImageError:
        raise RkdiffError("this is not a .npy array, an .npz or an image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise RkdiffError(f"the image cannot be read: {error}") from None
    values = np.atleast_3d(np.asarray(upright.resize((width, height), Image.Resampling.BILINEAR), np.float32))
    if spec.normalisation.bgr and channels >= 3:
        values = values[..., [2, 1, 0, 3][:channels]]
    values = _normalised(values, spec, pixels)
    return _fitted(np.broadcast_to(values if last else np.moveaxis(values, -1, 0), spec.shape), spec)


def _in_eight_bits(picture: Any) -> Any:
    """Pillow's own conversion clips 16-bit and float pixels to 255 instead of scaling them."""
    from PIL import Image

    if picture.mode != "F" and not picture.mode.startswith("I"):
        return picture
    values, brightest = np.asarray(picture), 1 if picture.mode == "F" else np.iinfo(np.uint16).max
    if not (values.min() >= 0 and values.max() <= brightest):
        kind = "float" if picture.mode == "F" else "integer"
        raise RkdiffError(
            f"its {kind} pixels span [{values.min():g}, {values.max():g}], not [0, {brightest}], "
            "so white is not known; give the values as a .npy array"
        )
    return Image.fromarray(np.rint(values * (_BRIGHTEST / brightest)).astype(np.uint8))


def _normalised(values: Array, spec: InputSpec, pixels: Pixels) -> Array:
    if spec.normalisation.changes_values:
        if pixels != PLAIN_PIXELS:
            built = spec.normalisation
            raise RkdiffError(
                f"the build normalises {spec.name!r} itself, with mean {list(built.mean)} and std {list(built.std)}, "
                "so leave out --mean and --std"
            )
        return values
    if pixels == PLAIN_PIXELS and spec.dtype in ("int8", "uint8"):
        return np.asarray(values + np.iinfo(spec.dtype).min, spec.dtype)
    if pixels == PLAIN_PIXELS:
        return values / _BRIGHTEST
    channels = values.shape[-1]
    if {len(pixels.mean), len(pixels.std)} - {0, 1, channels} or 0 in pixels.std:
        raise RkdiffError(f"mean and std need one number, or one for each of {channels} channels, and std cannot be 0")
    return np.asarray((values - np.array(pixels.mean or 0)) / np.array(pixels.std or 1))


def _noise(spec: InputSpec, seed: int, number: int) -> Array:
    values = noise(spec.shape, seed, number and number + _FURTHER_INPUT_STREAMS)
    if np.dtype(spec.dtype).kind == "f":
        if spec.noise_range:
            return np.asarray(np.interp(values, (-1, 1), spec.noise_range), spec.dtype)
        if spec.normalisation.changes_values:
            return spec.normalised(np.rint((values + 1) * (_BRIGHTEST / 2)).astype(spec.dtype))
        return values.astype(spec.dtype)
    if spec.scale or spec.dtype in ("int8", "uint8"):
        bounds = np.iinfo(spec.dtype)
        return np.asarray(np.floor((values + 1.0) / 2 * (bounds.max - bounds.min + 1)) + bounds.min, spec.dtype)
    # Other integers are usually indices or masks, for which 0 and 1 are safe.
    return np.asarray(values > 0, spec.dtype)
