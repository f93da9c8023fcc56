"""Makes the CPU's cache agree with memory, so that capture reads what the NPU wrote and not stale bytes.

Each sync first writes back what the CPU has written, and only then invalidates. The cache may do the same by itself at
any time, so a correct program cannot tell.
"""

from __future__ import annotations

import fcntl
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import Structure

from rkdiff.capture.submitted import Submitted
from rkdiff.decode.state import NO_BUFFER
from rkdiff.decode.view import TraceView, footprints
from rkdiff.hardware.chip import Chip
from rkdiff.kernel import drm, rknpu, rocket
from rkdiff.trace import Buffer, Origin, Trace

Span = tuple[int, int]
"""An offset and a size."""
Sync = Callable[[int, Span], None]
"""Syncs at least that span, through a descriptor of rkdiff's own."""


def sync_rknpu(kernel_object: int, descriptor: int, span: Span) -> None:
    flags = rknpu.SYNC_TO_DEVICE | rknpu.SYNC_FROM_DEVICE
    _call(descriptor, rknpu.code(rknpu.Call.MEM_SYNC), rknpu.MemSync(flags, 0, kernel_object, *span))


def sync_rocket(handle: int, descriptor: int, _span: Span) -> None:
    """PREP_BO does not wait here: a job that still runs is looked at again later."""
    _call(descriptor, rocket.FINI_BO, rocket.FiniBo(handle))
    _call(descriptor, rocket.PREP_BO, rocket.PrepBo(handle))


def sync_dma_buf(descriptor: int, _span: Span) -> None:
    end = drm.DMA_BUF_END
    for flags in (drm.DMA_BUF_WRITE | end, drm.DMA_BUF_READ, drm.DMA_BUF_READ | end):
        _call(descriptor, drm.DMA_BUF_SYNC, drm.DmaBufSync(flags))


def _call(descriptor: int, request: int, argument: Structure) -> None:
    """A driver refuses to sync memory that is not cached or is still busy, and neither needs more."""
    with suppress(OSError):
        fcntl.ioctl(descriptor, request, bytearray(argument))


def written_spans(submitted: Submitted, sizes: dict[str, int], chip: Chip) -> dict[str, Sequence[Span]]:
    """By allocation, what a job writes. Only that is synced, because other threads may be writing to the rest."""
    buffers = tuple(Buffer(name, "unknown", sizes[name]) for name in submitted.users)
    view = TraceView(Trace(Origin(chip.name), (submitted.job,), buffers, loaded=True))
    ranges: dict[str, list[tuple[int, int]]] = {}
    for footprint in footprints(view):
        if footprint.role != "output":
            continue
        numbers = view.buffers(footprint.field.partition(".")[0])
        lengths = footprint.size if footprint.padded_size is None else footprint.padded_size
        for task in (footprint.used & (numbers != NO_BUFFER)).nonzero()[0]:
            name, start = view.state.buffer_names[numbers[task]], int(view[footprint.field][task])
            # A length of 1 stands for a layout that is not known.
            end = start + int(lengths[task]) if lengths[task] > 1 else sizes[name]
            ranges.setdefault(name, []).append((start, min(end, sizes[name])))
    return {name: _merged(found) for name, found in ranges.items()}


def _merged(ranges: list[tuple[int, int]]) -> list[Span]:
    merged: list[list[int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [(start, end - start) for start, end in merged]
