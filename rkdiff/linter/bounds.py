"""Rules for accesses that leave their buffer."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.accesses import Access, accesses
from rkdiff.decode.state import NO_BUFFER
from rkdiff.decode.task_fields import ceil_div
from rkdiff.linter.finding import Rule
from rkdiff.linter.stream import Stream

_FAULT = "Expect an IOMMU fault, or the use of other data's memory."
PAST_BUFFER = Rule("past-buffer", "error", _FAULT)
_PADDING_PAST_BUFFER = PAST_BUFFER.as_warning("They may overwrite what follows; a few vendor streams risk the same.")
_READ_FOR_PADDING = PAST_BUFFER.as_warning("Vendor streams do this too, for padding channels only.")
NO_SUCH_BUFFER = Rule("no-buffer", "error", _FAULT)
PAST_ADDRESS_SPACE = Rule("past-4-gib", "error", "Addresses have 32 bits; expect an IOMMU fault.")
_ADDRESS_SPACE = 1 << 32
_CONSTANT_ALIGNMENT = 64


def check(stream: Stream) -> None:
    for access in accesses(stream):
        if access.field.partition(".")[0] in stream.state.columns:
            _check_access(stream, access)


def _check_access(stream: Stream, access: Access) -> None:
    state, name = stream.state, access.field
    by_name = {buffer.name: buffer for buffer in stream.trace.buffers}
    buffers = [by_name.get(label) for label in state.buffer_names] + [None]
    index = state.buffers[:, state.columns[name.partition(".")[0]]]
    sizes = np.array([buffer.size if buffer else 0 for buffer in buffers])[index]
    bases = np.array([(buffer.address or 0) % _ADDRESS_SPACE if buffer else 0 for buffer in buffers])[index]
    used, offsets = access.used & stream.sure(name), stream[name]
    ends = offsets + access.size
    verb = "writes" if access.role == "output" else "reads"

    def past_buffer(task: int) -> str:
        return (
            f"The task {verb} from byte {offsets[task]:,} up to {ends[task]:,} of {state.buffer_names[index[task]]}, "
            f"which has {sizes[task]:,}. Check the address, sizes and strides, or allocate {ends[task]:,} bytes."
        )

    past = used & (sizes > 0) & (access.size > 0) & (ends > sizes)
    in_arena = np.array([bool(buffer and buffer.arena) for buffer in buffers])[index]
    excused = in_arena & ~stream.convolves & (access.role == "input")
    if access.role in ("bias", "constant"):
        excused = ends <= ceil_div(sizes, _CONSTANT_ALIGNMENT) * _CONSTANT_ALIGNMENT
    stream.report(PAST_BUFFER, past & ~excused, name, past_buffer)
    stream.report(_READ_FOR_PADDING, past & excused, name, past_buffer)
    if access.padded_size is not None:
        padded = offsets + access.padded_size
        stream.report(
            _PADDING_PAST_BUFFER, used & (ends <= sizes) & (padded > sizes), name,
            lambda task: f"With its padding channels, the output needs a buffer of {padded[task]:,} bytes; "
            f"{state.buffer_names[index[task]]} has {sizes[task]:,}.",
        )  # fmt: skip
    stream.report(
        PAST_ADDRESS_SPACE, used & (bases + ends > _ADDRESS_SPACE) & ((sizes == 0) | (ends <= sizes)), name,
        lambda task: f"The task {verb} up to address {bases[task] + ends[task]:#x}; it must stay below 4 GiB.",
    )  # fmt: skip
    if any(buffer.size for buffer in stream.trace.buffers):
        stream.report(
            NO_SUCH_BUFFER, used & (index == NO_BUFFER), name,
            lambda task: f"The task {verb} at {offsets[task]:#x}, which lies in no buffer; it should point into one.",
        )  # fmt: skip
