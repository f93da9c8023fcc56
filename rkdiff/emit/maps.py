"""Feature maps, and how they lie in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import DType
from rkdiff.layout.quantise import Quantisation
from rkdiff.trace import Tensor
from rkdiff.util.integers import ceil_div, round_up

Dimensions = tuple[int, int, int, int]
"""Images, channels, rows, columns."""
Position = tuple[int, int, int, int]
"""Image, channel, row, column."""


class Strides(NamedTuple):
    """In atoms."""

    row: int
    plane: int
    image: int


@dataclass(frozen=True)
class FeatureMap:
    """Its name is that of its buffer. Several maps may describe one buffer in different ways."""

    name: str
    shape: Dimensions
    chip: Chip
    dtype: DType
    role: str = "intermediate"
    packed: bool = False
    """Pixels with their channels side by side, not planes of atoms."""
    quantisation: Quantisation | None = None
    """Set for int8."""
    starts_as_zeros: bool = False
    """Tasks write only a part of it, and the rest is padding."""
    rows_are_images: bool = False
    """A view of a batch of one-pixel images. A planar row is all planes of an image, which are one atom apart."""
    start: int = 0
    """Atoms from the start of the buffer to the first pixel."""
    given_strides: Strides | None = None
    """Those of a view of another map. Without them, rows and planes follow each other."""

    def as_column(self) -> FeatureMap:
        batch, channels, _, _ = self.shape
        strides = Strides(self.planes, 1, self.planes)
        return replace(self, shape=(1, channels, batch, 1), rows_are_images=True, given_strides=strides)

    def with_rows(self, height: int, width: int) -> FeatureMap:
        """The same planes, cut into rows of another width."""
        if (height, width) == self.shape[2:]:
            return self
        return replace(self, shape=(*self.shape[:2], height, width))

    def view(self, shape: Dimensions, start: int, strides: Strides) -> FeatureMap:
        return replace(self, shape=shape, start=self.start + start, given_strides=strides)

    @cached_property
    def atom_channels(self) -> int:
        return self.chip.atom_channels(self.dtype)

    @cached_property
    def planes(self) -> int:
        """From one image to the next. Planes of padding channels spill into the next image, which overwrites them."""
        return ceil_div(self.shape[1], self.atom_channels)

    @property
    def pixels(self) -> int:
        return self.shape[2] * self.shape[3]

    @property
    def is_one_pixel(self) -> bool:
        return self.shape[0] == self.pixels == 1

    @cached_property
    def plane_room(self) -> int:
        return 1 if self.pixels == 1 else round_up(self.pixels, self.chip.plane_alignment)

    @property
    def plane_stride(self) -> int:
        """Atoms from one plane to the next. The host leaves no gap between the planes of an input."""
        if self.given_strides:
            return self.given_strides.plane
        return self.pixels if self.role == "input" else self.plane_room

    @cached_property
    def row_pitch(self) -> int:
        """Pixels from one packed row to the next: each channel's share is whole atoms."""
        return round_up(self.shape[3], self.atom_channels)

    @cached_property
    def strides(self) -> Strides:
        """The DPU takes the atoms along a packed row for planes."""
        if self.packed:
            row = self.row_pitch * self.shape[1] // self.atom_channels
            return Strides(row, 1, row * self.shape[2])
        return self.given_strides or Strides(self.shape[3], self.plane_stride, self.planes * self.plane_stride)

    def size(self, channels: int = 0) -> int:
        """In bytes, with room for at least that many channels in each image. A view asks for no room."""
        if self.given_strides:
            return 0
        if self.packed:
            return self.shape[0] * self.strides.image * self.chip.atom_bytes
        planes = max(self.planes, ceil_div(channels, self.atom_channels))
        return self.shape[0] * planes * self.plane_room * self.dtype.size(self.atom_channels)

    def offset(self, image: int, channel: int, row: int, column: int) -> int:
        """In bytes."""
        strides = self.strides
        atoms = self.start + image * strides.image + row * strides.row
        if self.packed:
            return atoms * self.chip.atom_bytes + self.dtype.size(column * self.shape[1])
        return (atoms + channel // self.atom_channels * strides.plane + column) * self.chip.atom_bytes

    def tensor(self, planes: int = 0) -> Tensor:
        """As a trace describes it, with at least that many planes in its native shape."""
        batch, channels, height, width = self.shape
        stored = self.quantisation and self.quantisation.stored
        return Tensor(
            self.name, self.role, self.dtype.name, self.shape, self.name,
            layout="packed" if self.packed else "planar",
            native_shape=(
                batch, max(planes, self.planes), height, width, channels if self.packed else self.atom_channels
            ),
            row_pitch=self.row_pitch if self.packed else 0,
            plane_stride=0 if self.packed else self.plane_stride,
            scales=(stored.scale,) if stored else (), zero_points=(stored.zero_point,) if stored else (),
        )  # fmt: skip
