"""int8 scales, and the integers that the hardware works with in their place."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace
from rkdiff.util import limits
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text
from rkdiff.workload.operands import Floats

LOWEST, HIGHEST = -128, 127
MULTIPLIER_SHIFT = 14
"""Fraction bits of a channel's multiplier."""
_SCALE_BITS = 15
_COLUMNS = {"bias": "<i4", "offset": "<i2", "multiplier": "<i2"}
_MOST_FILE_BYTES = 16 * limits.MIB
_WIDEST_SCALE = 1e12
"""Three scales within this of 1 still multiply to a normal float32."""
_EXAMPLE = '{"input": {"scale": 0.0078125, "zero_point": 0}}'


class Quantisation(NamedTuple):
    """A real value is `scale * (integer - zero_point)`."""

    scale: float
    zero_point: int

    @property
    def stored(self) -> Quantisation:
        """As a model file holds it. Registers follow from this; only the bias sees more digits."""
        return Quantisation(float(np.float32(self.scale)), self.zero_point)


@dataclass(frozen=True)
class Scales:
    """Quantisations by tensor name: one for a feature map, one or one a kernel for weights."""

    tensors: Mapping[str, tuple[Quantisation, ...]]
    file: str = ""
    """Where a user wrote them. Only then is a name that matches no tensor a mistake."""

    def __hash__(self) -> int:
        return hash(frozenset(self.tensors.items()))


def scales_of(trace: Trace) -> Scales:
    """Those that a trace records. A `.rknn` has none for weights, whose scales follow from their values."""
    return Scales({t.name: tuple(map(Quantisation, t.scales, t.zero_points)) for t in trace.tensors if t.scales})


def fit(rows: Floats) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """For each row, the scale and zero point that spread its range, widened to hold zero, over all of int8."""
    low, high = rows.min(axis=1, initial=0).astype(np.float64), rows.max(axis=1, initial=0).astype(np.float64)
    scales, blank = (high - low) / (HIGHEST - LOWEST), high == low
    scales[blank] = scales[~blank].min(initial=1)
    return scales, np.where(blank, 0, np.rint(LOWEST - low / scales)).astype(np.int32)


def calibrate(values: Floats) -> Quantisation:
    scales, zero_points = fit(values.reshape(1, -1))
    return Quantisation(float(scales[0]), int(zero_points[0]))


def covering(parts: Sequence[Quantisation | None]) -> Quantisation | None:
    """One that spans the ranges of all the others. None for fp16."""
    ends = [part.scale * (end - part.zero_point) for part in parts if part for end in (LOWEST, HIGHEST)]
    return calibrate(np.array(ends, np.float32)) if ends else None


def fixed_point(factor: float) -> tuple[int, int]:
    """The 15-bit scale and the right shift that multiply by a factor."""
    fraction, exponent = math.frexp(np.float32(factor))
    scale = round(fraction * 2**_SCALE_BITS)
    carry = abs(scale) == 2**_SCALE_BITS
    return scale >> carry, _SCALE_BITS - exponent - carry


def table_bytes(with_offsets: bool = True) -> int:
    """Of a bias table, for each channel."""
    return _table_block(1, with_offsets).itemsize


def _table_block(lanes: int, with_offsets: bool) -> np.dtype[np.void]:
    return np.dtype([(name, kind, (lanes,)) for name, kind in _COLUMNS.items() if with_offsets or name != "offset"])


@dataclass(frozen=True, eq=False)
class KernelScales:
    """The quantisation of each kernel of a convolution."""

    scales: NDArray[np.float64]
    zero_points: NDArray[np.int32]
    """This and `scales` have one entry for each kernel, or one for all."""

    @classmethod
    def exact(cls) -> KernelScales:
        """For weights that are whole numbers."""
        return cls(np.ones(1), np.zeros(1, np.int32))

    @classmethod
    def fitted(cls, weights: Floats) -> KernelScales:
        """No scale is finer than a multiplier of one unit can state. Trained networks have nearly blank kernels."""
        scales, zero_points = fit(weights.reshape(len(weights), -1))
        return cls(np.maximum(scales, scales.max() / 2**MULTIPLIER_SHIFT), zero_points)

    @property
    def differ(self) -> bool:
        return len(self.scales) > 1

    @property
    def common(self) -> float:
        """The scale that the multipliers bring all channels to."""
        return float(np.float32(self.scales.max()))

    def quantise(self, weights: Floats) -> NDArray[np.int8]:
        steps = np.rint(
            weights / self.scales.astype(np.float32)[:, None, None, None]
            + self.zero_points.astype(np.float32)[:, None, None, None]
        )
        return np.asarray(np.clip(steps, LOWEST, HIGHEST), np.int8)

    def biases(self, weights: NDArray[np.int8], bias: Floats, input: Quantisation) -> NDArray[np.int32]:
        """In units of the sum, less what the input's zero point adds to that sum."""
        sums = weights.sum(axis=(1, 2, 3), dtype=np.int64) - self.zero_points.astype(np.int64) * weights[0].size
        biases = np.rint(bias / (self.scales * input.scale).astype(np.float32)) - input.zero_point * sums
        if not np.abs(biases).max() < 2**31:
            raise RkdiffError("with these scales a bias does not fit the accumulator's 32 bits")
        return np.asarray(biases, np.int32)

    def table(self, biases: NDArray[np.int32], channels: int, lanes: int = 8, with_offsets: bool = True) -> bytes:
        """For each `lanes` channels: their biases, their weight offsets, their multipliers."""
        multipliers = np.rint(self.scales.astype(np.float32) * (2**MULTIPLIER_SHIFT / np.float32(self.common)))
        table = np.zeros(channels // lanes, _table_block(lanes, with_offsets))
        columns = {"bias": biases, "offset": -self.zero_points, "multiplier": multipliers}
        for name in table.dtype.names or ():
            table[name] = np.pad(columns[name], (0, channels - len(columns[name]))).reshape(-1, lanes)
        return table.tobytes()


def read_scales(path: Path) -> Scales:
    """JSON such as `{"input": {"scale": 0.0078125, "zero_point": 0}}`. Weights may have a list of each."""
    with naming(path):
        try:
            entries = json.loads(clean_text(read_bytes(path, _MOST_FILE_BYTES)))
        except (ValueError, RecursionError) as error:
            raise RkdiffError(f"this is not JSON: {error}") from None
        if not isinstance(entries, dict) or not entries:
            raise RkdiffError(f"expected tensor names with their scales, such as {_EXAMPLE}")
        return Scales({name: _quantisations(name, entry) for name, entry in entries.items()}, str(path))


def _quantisations(name: str, entry: object) -> tuple[Quantisation, ...]:
    if not isinstance(entry, dict) or "scale" not in entry or not set(entry) <= {"scale", "zero_point"}:
        raise RkdiffError(f"{name!r} needs a scale, may have a zero_point and has nothing else, as in {_EXAMPLE}")
    scales, zero_points = (
        value if isinstance(value, list) else [value] for value in (entry["scale"], entry.get("zero_point", 0))
    )
    zero_points = zero_points * len(scales) if len(zero_points) == 1 else zero_points
    if not scales or len(scales) != len(zero_points):
        raise RkdiffError(f"{name!r} has {len(scales)} scales and {len(zero_points)} zero points")
    if not all(type(scale) in (int, float) and 1 / _WIDEST_SCALE <= scale <= _WIDEST_SCALE for scale in scales):
        raise RkdiffError(f"a scale of {name!r} is not a number from {1 / _WIDEST_SCALE:g} to {_WIDEST_SCALE:g}")
    if not all(type(zero) in (int, float) and zero in range(LOWEST, HIGHEST + 1) for zero in zero_points):
        raise RkdiffError(f"a zero point of {name!r} is not a whole number from {LOWEST} to {HIGHEST}")
    return tuple(Quantisation(float(s), int(z)) for s, z in zip(scales, zero_points, strict=True))
