"""What a model wants for each of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError

Array = NDArray[Any]
Arrays = dict[str, Array]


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


def listing(specs: Sequence[InputSpec]) -> str:
    return ", ".join(repr(spec.name) for spec in specs) or "none"
