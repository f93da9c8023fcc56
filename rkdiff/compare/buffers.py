"""Compares the constant data of two streams: packed weights, biases and tables."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.align import Alignment, Partner
from rkdiff.compare.expectation import Arrays
from rkdiff.compare.results import BufferComparison
from rkdiff.execute import values
from rkdiff.layout import features
from rkdiff.trace import Buffer, Trace

_HALF = 128
CONSTANT_ROLES = ("weights", "bias", "constant")
OWN_DATA = "the program has data of its own, so the packing is not compared"
OWN_LAYOUT = "the program has its own tiling, layout or scales, so this is judged by the result and not byte for byte"


def compare_buffers(alignment: Alignment) -> Iterator[BufferComparison]:
    a, b = alignment.a.trace, alignment.b.trace
    ours, theirs = as_first_used(a), as_first_used(b)
    types = {tensor.buffer: tensor.dtype for tensor in a.tensors}
    # A task that only loads a table still needs addresses, and what it writes to is no constant.
    written = set(alignment.a.regions.outputs)
    for partner in (
        partner for partner in alignment.partners if partner.names[0] not in written or not alignment.a.is_rockchip
    ):
        first, second = ours.get(partner.names[0]), theirs.get(partner.names[1])
        if (
            not first
            or not second
            or first.role not in CONSTANT_ROLES
            or not (first.data or first.digest or (first.data == b"" and second.data))
        ):
            continue
        windows = constant_windows(partner, (a, b), (first, second))
        first, second = (
            buffer if buffer.data is None else replace(buffer, data=buffer.data[window])
            for buffer, window in zip((first, second), windows, strict=True)
        )
        item_bytes = 1 if types.get(first.name, "").endswith("int8") else 2
        yield BufferComparison(first.name, first.role, *_judge(first, second, item_bytes))


def constant_windows(partner: Partner, traces: tuple[Trace, Trace], buffers: tuple[Buffer, Buffer]) -> list[slice]:
    """The bytes of two buffers that correspond.

    A program may keep many constants in one buffer, at any offsets. The compiler's buffer then says how long each is.
    """
    known = [
        any(tensor.buffer == buffer.name for tensor in trace.tensors)
        for trace, buffer in zip(traces, buffers, strict=True)
    ]
    if known[0] == known[1]:
        return [slice(0, None)] * 2
    leader = known.index(True)
    size = max(buffers[leader].size, len(buffers[leader].data or b""))
    return [slice(shift := max(start - partner.starts[leader], 0), shift + size) for start in partner.starts]


def compare_inputs(trace: Trace, inputs: Arrays) -> Iterator[BufferComparison]:
    """What a program put in its input buffers, against the arrays that it was given."""
    buffers = as_first_used(trace)
    for tensor, array in zip(trace.tensors_of("input"), inputs, strict=True):
        content = (buffers[tensor.buffer].data or b"")[tensor.offset :]
        if np.array_equal(values.encode(np.asarray(array), tensor), features.unpack(content, tensor)):
            yield BufferComparison(tensor.buffer, "input", "equal", "the given input lies where the other side has it")
        else:
            yield BufferComparison(
                tensor.buffer,
                "input",
                "own_layout",
                "it does not hold the given input in the other side's layout, so it is judged by the result",
            )


def as_first_used(trace: Trace) -> dict[str, Buffer]:
    """A captured program fills its buffers just before its first submit."""
    buffers = {buffer.name: buffer for buffer in trace.buffers}
    for patch in trace.jobs[0].writes if trace.jobs else ():
        buffer = buffers[patch.buffer]
        if buffer.role in (*CONSTANT_ROLES, "input", "intermediate") and patch.offset <= buffer.size:
            content = bytearray((buffer.data or b"").ljust(patch.offset, b"\0"))
            content[patch.offset : patch.offset + len(patch.data)] = patch.data
            buffers[patch.buffer] = replace(buffer, data=bytes(content))
    return buffers


def _items(a: bytes, b: bytes, item_bytes: int) -> list[NDArray[np.uint16]]:
    size = -(-max(len(a), len(b)) // item_bytes) * item_bytes
    return [np.frombuffer(data.ljust(size, b"\0"), f"<u{item_bytes}") for data in (a, b)]


def _judge(a: Buffer, b: Buffer, item_bytes: int) -> tuple[str, str]:
    if a.data is None or b.data is None:
        digests = [hashlib.sha256(side.data).hexdigest() if side.data is not None else side.digest for side in (a, b)]
        if not all(digests):
            return "unknown", f"not compared, since {'B' if digests[0] else 'A'} does not hold the data"
        return ("equal", "the digests are equal") if digests[0] == digests[1] else ("different", "the digests differ")
    ours, theirs = _items(a.data, b.data, item_bytes)
    unequal = ours != theirs
    if not unequal.any():
        return "equal", f"all {max(len(a.data), len(b.data)):,} bytes are equal"
    first = int(np.argmax(unequal)) * item_bytes
    tallies = [np.bincount(items, minlength=256**item_bytes)[1:] for items in (ours, theirs)]
    if np.array_equal(tallies[0], tallies[1]):
        return "repacked", f"the same values are packed in another order, from byte {first:,} on"
    # Mesa stores bytes offset by 128. Padding is zero on both sides, so neither 0 nor 128 can be counted.
    if item_bytes == 1 and np.array_equal(
        np.delete(tallies[0], _HALF - 1), np.roll(np.delete(tallies[1], _HALF - 1), _HALF - 1)
    ):
        return "repacked", "the values are the same but for an offset of 128"
    return "different", f"{int(unequal.sum()):,} of {len(ours):,} values differ, from byte {first:,} on"
