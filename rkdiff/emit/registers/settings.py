"""Register values, each kept with the reason for it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from enum import Enum
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap, Position
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Buffer, Tensor

Why = str | Callable[[], str]
"""A reason that holds numbers is a function, so that only those who ask pay for its wording."""


class BeyondHardwareError(RkdiffError):
    """An op that no stream can compute. The message names the limit."""


def text_of(why: Why) -> str:
    return why if isinstance(why, str) else why()


class Limit(Enum):
    """The fields whose widths limit a task."""

    KERNEL_HEIGHT = "CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT"
    KERNEL_WIDTH = "CNA_WEIGHT_SIZE2.WEIGHT_WIDTH"
    DILATION = "CNA_CONV_CON3.ATROUS_X_DILATION"
    STRIDE = "CNA_CONV_CON3.CONV_X_STRIDE"
    SPREAD = "CNA_CONV_CON3.DECONV_X_STRIDE"
    PADDING = "CNA_PAD_CON0.PAD_TOP"
    INPUT_HEIGHT = "CNA_DATA_SIZE0.DATAIN_HEIGHT"
    INPUT_WIDTH = "CNA_DATA_SIZE0.DATAIN_WIDTH"
    GRAINS = "CNA_CONV_CON2.FEATURE_GRAINS"
    DATA_ENTRIES = "CNA_CBUF_CON1.DATA_ENTRIES"
    CUBE_SIDE = "DPU_DATA_CUBE_WIDTH.WIDTH"
    ROW_GAP = "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"
    ENLARGEMENT = "DPU_RDMA_RDMA_SRC_DMA_CFG.KERNEL_WIDTH"
    POOL_PADDING = "PPU_POOLING_PADDING_CFG.PAD_TOP"


@cache
def largest(chip: Chip, limit: Limit) -> int:
    """The largest quantity that the field can state."""
    field = schema_of(chip.name).field(limit.value)
    return field.limit + field.minus_one


def check_fits(chip: Chip, what: str, amount: int, limit: Limit) -> None:
    if amount > (most := largest(chip, limit)):
        raise BeyondHardwareError(f"a {what} of {amount} does not fit {limit.value}, which holds at most {most}")


class Settings:
    """All registers of a task but its addresses. What is not set is zero."""

    def __init__(self, chip: Chip, final: bool = False) -> None:
        self.chip = chip
        self.values: dict[str, int] = {}
        self.reasons: dict[Field, Why] = {}
        self.described: dict[str, tuple[int | str, Why]] | None = None if final or not dialect_of(chip) else {}
        """On a chip with a dialect, fields are only noted by name, and get their places when it translates them."""

    def copy(self) -> Settings:
        other = copy(self)
        other.values, other.reasons, other.described = self.values.copy(), self.reasons.copy(), copy(self.described)
        return other

    def set(self, register: str, why: Why, **quantities: int | str) -> None:
        """Give fields a count, a flag or the name of an enum value. One that does not fit is an error."""
        if self.described is not None:
            self.described |= {f"{register}.{name}": (quantity, why) for name, quantity in quantities.items()}
            return
        fields, mask, bits = _packed(self.chip, register, **quantities)
        self.values[register] = self.values.get(register, 0) & ~mask | bits
        for field in fields:
            self.reasons[field] = why


@lru_cache(maxsize=4096)
def _packed(chip: Chip, register: str, /, **quantities: int | str) -> tuple[tuple[Field, ...], int, int]:
    """The fields, their mask and their bits. Most settings are the same in every task of every shape."""
    fields, bits = tuple(map(schema_of(chip.name).register(register).field, quantities)), 0
    for field, quantity in zip(fields, quantities.values(), strict=True):
        bits |= field.pack(field.value_of(quantity) if isinstance(quantity, str) else quantity - field.minus_one)
    return fields, sum(field.mask for field in fields), bits


class Address(NamedTuple):
    register: str
    buffer: str
    offset: int
    why: Why


def address_in(register: str, feature: FeatureMap, position: Position) -> Address:
    offset = feature.offset(*position)

    def why() -> str:
        image, channel, row, column = position
        (rows, planes, images), atom = feature.strides, feature.chip.atom_bytes
        place = f"image {image}, channel {channel}, row {row}, column {column} of {feature.name}"
        if feature.packed:
            pixel = feature.dtype.size(feature.shape[1])
            return f"{place}: ({image}*{images} + {row}*{rows}) atoms * {atom} + {column} pixels * {pixel} = {offset}"
        start = f"{feature.start} + " if feature.start else ""
        plane = channel // feature.atom_channels
        return f"{place}: ({start}{image}*{images} + {plane}*{planes} + {row}*{rows} + {column}) * {atom} = {offset}"

    return Address(register, feature.name, offset, why)


class Step(NamedTuple):
    """A task before it has words and a place in the chain."""

    blocks: tuple[str, ...]
    """Those that it starts."""
    settings: Settings
    """Shared by all tiles of one size."""
    addresses: tuple[Address, ...]
    packed: bool = False
    """It reads packed pixels."""
    table: NDArray[np.int32] | None = None
    """The entries that it loads into the lookup tables, a row for each table from `first_table` on."""
    first_table: int = 0
    constants: tuple[tuple[Buffer, Tensor], ...] = ()
    """Operands that this chip reads from memory, where the RK3588 has registers."""
