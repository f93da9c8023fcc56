"""Conversions between float16 and float32 that give numpy's results several times sooner.

numpy converts one element at a time; whole-array integer operations run on the vector unit.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALL = 4096
_CHUNK = 1 << 15  # Elements whose temporaries stay in the cache.
_DROPPED_BITS = 13
_REBIAS = np.float32(2.0**112)
_HALF_INFINITY = 0x7C00
_HALF_SIGN = 0x8000
_EXPONENT = np.uint32(0x7F800000)
_MAGNITUDE = np.uint32(0x7FFFFFFF)
_SMALLEST_NORMAL, _OVERFLOW = np.array([2.0**-14, 2.0**16], np.float32).view(np.uint32)
_ROUNDER = np.uint32((_DROPPED_BITS << 23) + 0x0800)
"""The low part takes the exponent from float32's bias to float16's, modulo 2**16."""


def widen(halves: NDArray[Any]) -> NDArray[np.float32]:
    """float16 to float32."""
    if halves.size < _SMALL:
        return halves.astype(np.float32, order="C")
    signed = np.ascontiguousarray(halves).reshape(-1).view(np.int16)
    if signed.max() >= _HALF_INFINITY or signed.view(np.uint16).max() >= _HALF_SIGN | _HALF_INFINITY:
        return halves.astype(np.float32, order="C")
    result = np.empty(signed.size, np.float32)
    for start in range(0, signed.size, _CHUNK):
        part = result[start : start + _CHUNK]
        bits = part.view(np.int32)
        bits[:] = signed[start : start + _CHUNK]
        bits <<= _DROPPED_BITS
        bits &= ~0x70000000  # The copies of the sign that widening left in the exponent.
        part *= _REBIAS
    return result.reshape(halves.shape)


def narrow(values: NDArray[Any]) -> NDArray[np.float16]:
    """To float16, ties to even."""
    if values.size < _SMALL or values.dtype != np.float32:
        return _narrow_slowly(values)
    flat = np.ascontiguousarray(values).reshape(-1)
    result = np.empty(flat.size, np.uint16)
    scratch = np.empty((3, min(flat.size, _CHUNK)), np.uint32)
    scratch[0] = _SMALLEST_NORMAL  # numpy's maximum is far quicker with an array than with a scalar.
    for start in range(0, flat.size, _CHUNK):
        bits = flat[start : start + _CHUNK].view(np.uint32)
        smallest, size, power = scratch[:, : len(bits)]
        np.bitwise_and(bits, _EXPONENT, out=power)
        if power.max() >= _OVERFLOW:
            return _narrow_slowly(values)
        # Adding a power of two 13 bits above a value makes the adder round it, and leaves the mantissa in the low bits.
        np.maximum(power, smallest, out=power)
        power += _ROUNDER
        np.bitwise_and(bits, _MAGNITUDE, out=size)
        np.add(size.view(np.float32), power.view(np.float32), out=size.view(np.float32))
        power >>= _DROPPED_BITS
        power += size
        np.right_shift(bits, 16, out=size)
        size &= _HALF_SIGN
        power += size
        result[start : start + _CHUNK] = power
    return result.view(np.float16).reshape(values.shape)


def _narrow_slowly(values: NDArray[Any]) -> NDArray[np.float16]:
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float16, order="C")
