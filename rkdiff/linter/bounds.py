"""Rules for accesses that leave their buffer."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.state import NO_BUFFER
from rkdiff.decode.view import Footprint, Numbers, footprints
from rkdiff.linter.checker import Checker, rounded_up
from rkdiff.linter.finding import Rule
from rkdiff.trace import Buffer, Trace

_IOMMU_PAGE_BYTES = 4096
_FAULT = "Expect an IOMMU fault, or the use of other data's memory."
PAST_BUFFER = Rule("past-buffer", "error", _FAULT)
_PADDING_PAST_BUFFER = PAST_BUFFER.as_note("They may overwrite what follows; a few vendor streams risk the same.")
_PADDING_PAST_PAGE = PAST_BUFFER.as_warning(
    "They may overwrite the next buffer or cause an IOMMU fault. One program that does this passes on a board."
)
_INTO_ALIGNMENT = PAST_BUFFER.as_note("It stays within the padding before the next buffer, as vendor streams do.")
_INTO_NEIGHBOUR = PAST_BUFFER.as_warning("It reads another tensor's memory.")
_ON_INTO_NEIGHBOUR = PAST_BUFFER.as_note("The read runs on into the next tensor, as it does in some vendor streams.")
NO_SUCH_BUFFER = Rule("no-buffer", "error", _FAULT)
PAST_ADDRESS_SPACE = Rule("past-4-gib", "error", "Addresses have 32 bits; expect an IOMMU fault.")


def check(view: Checker) -> None:
    for access in footprints(view):
        if access.field.partition(".")[0] in view.state.columns:
            _check_access(view, access)


def _check_access(view: Checker, access: Footprint) -> None:
    state, name, space = view.state, access.field, 1 << view.chip.address_bits
    by_name = {buffer.name: buffer for buffer in view.trace.buffers}
    buffers = [by_name.get(label) for label in state.buffer_names] + [None]
    index = view.buffers(name.partition(".")[0])
    sizes = np.array([buffer.size if buffer else 0 for buffer in buffers])[index]
    bases = np.array([(buffer.address or 0) % space if buffer else 0 for buffer in buffers])[index]
    used, offsets = access.used & view.sure(name) & ~view.fills_callers_buffer, view[name]
    ends = offsets + access.size
    verb = "writes" if access.role == "output" else "reads"

    def past_buffer(task: int) -> str:
        return (
            f"The task {verb} from byte {offsets[task]:,} up to {ends[task]:,} of {state.buffer_names[index[task]]}, "
            f"which has {sizes[task]:,}. Check the address, sizes and strides, or allocate {ends[task]:,} bytes."
        )

    past = used & (sizes > 0) & (access.size > 0) & (ends > sizes)
    room = _room_in_arena(view.trace, buffers)[index]
    aligned = past & (ends <= rounded_up(sizes, view.chip.buffer_alignment))
    aligned &= ((room > 0) & ~view.convolves) | (access.role in ("bias", "constant", "weights"))
    neighbour = past & ~aligned & (ends <= room) & ~view.convolves & (access.role == "input")
    view.report(PAST_BUFFER, past & ~aligned & ~neighbour, name, past_buffer)
    view.report(_INTO_NEIGHBOUR, neighbour & (offsets >= sizes), name, past_buffer)
    view.report(_ON_INTO_NEIGHBOUR, neighbour & (offsets < sizes), name, past_buffer)
    view.report(_INTO_ALIGNMENT, aligned, name, past_buffer)
    if access.padded_size is not None:
        padded = offsets + access.padded_size
        overruns = used & (ends <= sizes) & (padded > sizes)
        unmapped = (room == 0) & (padded > rounded_up(sizes, _IOMMU_PAGE_BYTES))
        for rule, where in (_PADDING_PAST_BUFFER, ~unmapped), (_PADDING_PAST_PAGE, unmapped):
            view.report(
                rule, overruns & where, name,
                lambda task: f"With its padding channels, the output needs a buffer of {padded[task]:,} bytes; "
                f"{state.buffer_names[index[task]]} has {sizes[task]:,}.",
            )  # fmt: skip
    view.report(
        PAST_ADDRESS_SPACE, used & (bases + ends > space) & ((sizes == 0) | (ends <= sizes)), name,
        lambda task: f"The task {verb} up to address {bases[task] + ends[task]:#x}; it must stay below 4 GiB.",
    )  # fmt: skip
    if any(buffer.size for buffer in view.trace.buffers):
        view.report(
            NO_SUCH_BUFFER, used & (index == NO_BUFFER), name,
            lambda task: f"The task {verb} at {offsets[task]:#x}, which lies in no buffer; it should point into one.",
        )  # fmt: skip


def _room_in_arena(trace: Trace, buffers: list[Buffer | None]) -> Numbers:
    """For each buffer, the bytes from its start to the end of its arena; 0 for one that is allocated by itself."""
    ends: dict[str, int] = {}
    for part in trace.buffers:
        ends[part.arena] = max(ends.get(part.arena, 0), part.arena_offset + part.size)
    return np.array([ends[buffer.arena] - buffer.arena_offset if buffer and buffer.arena else 0 for buffer in buffers])
