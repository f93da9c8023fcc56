"""Geometry for the pictures of the HTML reports: bit fields, tilings and heat maps."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.trial import FoundTile
from rkdiff.hardware.schema import Register

MOST_TILES = 600
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Right values run from pale to full green as they use up their allowance; wrong ones from orange to dark red.
_HEAT_STOPS = (
    (0, (223, 243, 229)),
    (1, (64, 168, 104)),
    (1.0001, (247, 168, 70)),
    (30, (214, 48, 49)),
    (1000, (110, 10, 30)),
)


class Span(NamedTuple):
    """Bits that belong together in a diagram."""

    name: str
    width: int


class DrawnTile(NamedTuple):
    """In percent of the picture."""

    task: int
    x: float
    y: float
    width: float
    height: float
    label: str
    title: str
    is_right: bool


def bit_count(register: Register) -> int:
    return 64 if register.described_mask >> 32 else 32


def bit_spans(register: Register) -> list[Span]:
    """From the highest bit down, with reserved and undescribed bits unnamed."""
    spans, top = [], bit_count(register)
    for field in sorted(register.fields, key=lambda field: -field.low):
        if field.high < top:
            spans += [Span("", top - field.high - 1)] * (field.high < top - 1)
            spans.append(Span("" if field.reserved else field.name, field.width))
            top = field.low
    return spans + [Span("", top)] * (top > 0)


def tiles(placed: Sequence[FoundTile], extent: Sequence[int]) -> list[DrawnTile]:
    """Rows, batch after batch, run down. Channels run across, and columns across within their channels."""
    batches, all_channels, all_rows, all_columns = extent
    found = []
    for task, (batch, channel, channels, row, rows, column, columns), is_right in placed[:MOST_TILES]:
        parts = {"rows": (row, rows, all_rows), "channels": (channel, channels, all_channels)}
        parts["columns"] = column, columns, all_columns
        named = {noun: f"{noun} {first}-{first + size - 1}" for noun, (first, size, _) in parts.items()}
        split = [named[noun] for noun, (_, size, whole) in parts.items() if size < whole]
        across = channel + channels * column / all_columns, channels * columns / all_columns
        x, width = (round(100 * part / all_channels, 3) for part in across)
        y, height = (round(100 * part / (batches * all_rows), 3) for part in (batch * all_rows + row, rows))
        label = f"{task}: {', '.join(split) or 'everything'}"
        label = "" if height < 5.5 or width < 4 else label if len(label) * 1.5 < width else str(task)
        title = f"task {task}: {f'batch {batch}, ' * (batches > 1)}{', '.join(named.values())}"
        found.append(DrawnTile(task, x, y, width, height, label, title, is_right))
    return found


def heat_image(heat: NDArray[np.float32]) -> str:
    """A PNG as a data address, one pixel a cell, with channels across and rows down as in the tiling."""
    levels = np.log1p(np.nan_to_num(heat.T if heat.size else np.zeros((1, 1)), posinf=1e9))
    stops = np.log1p([stop for stop, _ in _HEAT_STOPS])
    planes = [np.interp(levels, stops, [colour[plane] for _, colour in _HEAT_STOPS]) for plane in range(3)]
    rows = np.stack(planes, axis=2).astype(np.uint8).reshape(len(levels), -1)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes()),
        b"IEND": b"",
    }
    framed = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    return "data:image/png;base64," + base64.b64encode(_PNG_SIGNATURE + b"".join(framed)).decode()
