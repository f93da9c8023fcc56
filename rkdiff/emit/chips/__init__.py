"""What the generator does differently on chips other than the RK3588.

Shared code describes every task in the RK3588's field names. A chip's `Dialect` adds what its convolutions need, and
translates the description into the chip's own fields.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from rkdiff.hardware.chip import DEFAULT_CHIP, Chip

if TYPE_CHECKING:
    from rkdiff.emit.chips.dialect import Dialect


@cache
def dialect_of(chip: Chip) -> Dialect | None:
    """None for the RK3588, which needs no translation."""
    if chip.has_registers_of(DEFAULT_CHIP):
        return None
    dialect: Dialect = import_module(f"{__name__}.{chip.same_as or chip.name}").DIALECT
    return dialect
