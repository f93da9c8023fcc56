"""A model's samples, from files, folders, lists of files or seeded noise."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.input_arrays import fitted, from_archive, parse_npy
from rkdiff.workload.input_images import BRIGHTEST, from_image
from rkdiff.workload.input_spec import PLAIN_PIXELS, Array, Arrays, InputSpec, Pixels, listing
from rkdiff.workload.operands import noise

_NPY, _NPZ = b"\x93NUMPY", b"PK\x03\x04"
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", ".tif", ".tiff", ".gif")
# Streams 1 and 2 are a shape's weights and bias.
_FURTHER_INPUT_STREAMS = 2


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
                raise RkdiffError(f"there is no such file, and the inputs are {listing(specs)}")
            data = read_bytes(path)
            reject_failed_download(data)
            wanted = named or next((name for name in by_name if name not in found), None)
            if wanted is None:
                raise RkdiffError(f"there is no input left for it: the inputs are {listing(specs)}")
            if data.startswith(_NPZ):
                found.update(from_archive(data, by_name, wanted))
            elif data.startswith(_NPY):
                found[wanted] = fitted(parse_npy(io.BytesIO(data)), by_name[wanted])
            else:
                found[wanted] = from_image(data, by_name[wanted], pixels) if pixels else np.empty(0)
    return {name: by_name[name].normalised(values) for name, values in found.items()}


def _noise(spec: InputSpec, seed: int, number: int) -> Array:
    values = noise(spec.shape, seed, number and number + _FURTHER_INPUT_STREAMS)
    if np.dtype(spec.dtype).kind == "f":
        if spec.noise_range:
            return np.asarray(np.interp(values, (-1, 1), spec.noise_range), spec.dtype)
        if spec.normalisation.changes_values:
            return spec.normalised(np.rint((values + 1) * (BRIGHTEST / 2)).astype(spec.dtype))
        return values.astype(spec.dtype)
    if spec.scale or spec.dtype in ("int8", "uint8"):
        bounds = np.iinfo(spec.dtype)
        return np.asarray(np.floor((values + 1.0) / 2 * (bounds.max - bounds.min + 1)) + bounds.min, spec.dtype)
    # Other integers are usually indices or masks, for which 0 and 1 are safe.
    return np.asarray(values > 0, spec.dtype)
