"""Makes a model's input of an image."""

from __future__ import annotations

import io
import warnings
from typing import Any

import numpy as np

from rkdiff.errors import RkdiffError
from rkdiff.workload.input_arrays import fitted
from rkdiff.workload.input_spec import PLAIN_PIXELS, Array, InputSpec, Pixels

BRIGHTEST = 255
_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def from_image(data: bytes, spec: InputSpec, pixels: Pixels) -> Array:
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
    return fitted(np.broadcast_to(values if last else np.moveaxis(values, -1, 0), spec.shape), spec)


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
    return Image.fromarray(np.rint(values * (BRIGHTEST / brightest)).astype(np.uint8))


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
        return values / BRIGHTEST
    channels = values.shape[-1]
    if {len(pixels.mean), len(pixels.std)} - {0, 1, channels} or 0 in pixels.std:
        raise RkdiffError(f"mean and std need one number, or one for each of {channels} channels, and std cannot be 0")
    return np.asarray((values - np.array(pixels.mean or 0)) / np.array(pixels.std or 1))
