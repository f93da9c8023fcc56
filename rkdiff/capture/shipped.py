"""The vendor's traces that come with rkdiff. They keep a digest of the packed weights in place of the weights."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

from rkdiff.layout.weights import packed_seeded_weights
from rkdiff.trace import Buffer, Trace
from rkdiff.trace.storage import parse_trace
from rkdiff.util import paths
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.shape import Shape

SUFFIX = ".rktrace"


def path_of(shape: Shape) -> Path:
    return paths.shipped("traces") / f"{shape}{SUFFIX}"


def shipped_shapes() -> list[Shape]:
    return [Shape.parse(path.stem) for path in sorted(paths.shipped("traces").glob(f"*{SUFFIX}"))]


def without_weights(trace: Trace) -> Trace:
    def digested(buffer: Buffer) -> Buffer:
        if buffer.role != "weights" or buffer.data is None:
            return buffer
        return replace(buffer, data=None, digest=hashlib.sha256(buffer.data).hexdigest())

    return replace(trace, buffers=tuple(map(digested, trace.buffers)))


def shipped_trace(shape: Shape, seed: int, chip: str, version: str | None) -> Trace | None:
    path = path_of(shape)
    if not path.is_file():
        return None
    with naming(path):
        trace = parse_trace(read_bytes(path))
    if chip != trace.origin.chip or version not in (None, trace.origin.toolkit):
        return None
    buffers = tuple(_with_weights(buffer, shape, trace.origin.seed or 0, seed) for buffer in trace.buffers)
    restored = all(buffer.data is not None for buffer in buffers if buffer.digest)
    return (
        replace(trace, origin=replace(trace.origin, seed=seed), buffers=buffers)
        if restored or seed == trace.origin.seed
        else None
    )


def _with_weights(buffer: Buffer, shape: Shape, recorded_seed: int, seed: int) -> Buffer:
    """rkdiff's packing stands in for the vendor's only if it gives the vendor's digest.

    Another seed changes only the weights: the words of an fp16 shape do not depend on them.
    """
    if not buffer.digest:
        return buffer
    data = packed_seeded_weights(shape, recorded_seed)
    if hashlib.sha256(data).hexdigest() != buffer.digest:
        return buffer
    return replace(buffer, digest="", data=data if seed == recorded_seed else packed_seeded_weights(shape, seed))
