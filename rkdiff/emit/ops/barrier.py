"""The task with which every core closes its share of the work: the PPU pools one pixel of scratch memory."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.pooling import Pooling
from rkdiff.emit.registers.settings import Step
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import INT8
from rkdiff.trace import Buffer, Tensor
from rkdiff.workload.geometry import ConvGeometry

_PLANES = 2
_SCRATCH_BYTES = 1024


def _scratch(chip: Chip) -> tuple[FeatureMap, FeatureMap]:
    """What the task writes and what it reads. All cores share them."""
    target = FeatureMap("tempMC11_output", (1, _PLANES * chip.atom_channels(INT8), 1, 1), chip, INT8, "constant")
    return target, replace(target, name="tempMC11_input")


def memory(chip: Chip) -> tuple[list[Buffer], list[Tensor]]:
    maps = _scratch(chip)
    return [Buffer(map.name, "constant", _SCRATCH_BYTES, b"") for map in maps], [map.tensor() for map in maps]


@cache
def step(chip: Chip) -> Step:
    target, source = _scratch(chip)
    channels = source.shape[1]
    (made,) = Pooling(ConvGeometry(channels, 1, 1, channels, groups=channels), source, target, "MAX").steps()
    why = f"a barrier task pools one pixel of {channels} int8 channels, from scratch memory to scratch memory"
    made.settings.reasons.update(dict.fromkeys(made.settings.reasons, why))
    return made
