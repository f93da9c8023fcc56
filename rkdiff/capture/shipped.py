"""The vendor's traces that come with rkdiff. They keep a digest of the packed weights in place of the weights."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

from rkdiff.hardware.chip import chip_named
from rkdiff.layout.weights import KernelLayout
from rkdiff.trace import Buffer, Trace
from rkdiff.trace.storage import parse_trace
from rkdiff.util import paths
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.names import Name, parse_name, workload_named
from rkdiff.workload.shape import Shape

SUFFIX = ".rktrace"


def path_of(shape: Name) -> Path:
    return paths.shipped("traces") / f"{shape}{SUFFIX}"


def shipped_names() -> list[Name]:
    return [parse_name(path.stem) for path in sorted(paths.shipped("traces").glob(f"*{SUFFIX}"))]


def shipped_shapes() -> list[Shape]:
    """Only the convolutions."""
    return [name for name in shipped_names() if isinstance(name, Shape)]


def without_weights(trace: Trace) -> Trace:
    def digested(buffer: Buffer) -> Buffer:
        if buffer.role != "weights" or buffer.data is None:
            return buffer
        return replace(buffer, data=None, digest=hashlib.sha256(buffer.data).hexdigest())

    return replace(trace, buffers=tuple(map(digested, trace.buffers)))


def shipped_trace(shape: Name, seed: int, chip: str, version: str | None) -> Trace | None:
    path = path_of(shape)
    if not path.is_file():
        return None
    with naming(path):
        trace = parse_trace(read_bytes(path))
    if chip != trace.origin.chip or version not in (None, trace.origin.toolkit):
        return None
    buffers = tuple(_with_weights(buffer, shape, chip, trace.origin.seed or 0, seed) for buffer in trace.buffers)
    restored = all(buffer.data is not None for buffer in buffers if buffer.digest)
    return (
        replace(trace, origin=replace(trace.origin, seed=seed), buffers=buffers)
        if restored or seed == trace.origin.seed
        else None
    )


def _with_weights(buffer: Buffer, shape: Name, chip: str, recorded_seed: int, seed: int) -> Buffer:
    """rkdiff's packing stands in for the vendor's only if it gives the vendor's digest.

    Another seed changes only the weights: the words of an fp16 shape do not depend on them.
    """
    if not buffer.digest:
        return buffer
    data = _packed_weights(shape, chip, recorded_seed)
    if hashlib.sha256(data).hexdigest() != buffer.digest:
        return buffer
    return replace(buffer, digest="", data=data if seed == recorded_seed else _packed_weights(shape, chip, seed))


def _packed_weights(name: Name, chip: str, seed: int) -> bytes:
    """The weight buffer of an fp16 matmul, or of a dense or depthwise convolution, that runs as one op."""
    workload = workload_named(name, seed)
    layout = KernelLayout(chip_named(chip), workload.dtype, isinstance(name, Shape) and name.depthwise)
    return layout.pack(workload.constants["weights"].values())
