"""Rules for accesses that leave their buffer."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.state import NO_BUFFER
from rkdiff.decode.view import Footprint, footprints
from rkdiff.linter.checker import Checker, rounded_up
from rkdiff.linter.finding import Rule

_FAULT = "Expect an IOMMU fault, or the use of other data's memory."
PAST_BUFFER = Rule("past-buffer", "error", _FAULT)
_PADDING_PAST_BUFFER = PAST_BUFFER.as_warning("They may overwrite what follows; a few vendor streams risk the same.")
_READ_FOR_PADDING = PAST_BUFFER.as_warning("Vendor streams do this too, for padding channels only.")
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
    index = state.buffers[:, state.columns[name.partition(".")[0]]]
    sizes = np.array([buffer.size if buffer else 0 for buffer in buffers])[index]
    bases = np.array([(buffer.address or 0) % space if buffer else 0 for buffer in buffers])[index]
    used, offsets = access.used & view.sure(name), view[name]
    ends = offsets + access.size
    verb = "writes" if access.role == "output" else "reads"

    def past_buffer(task: int) -> str:
        return (
            f"The task {verb} from byte {offsets[task]:,} up to {ends[task]:,} of {state.buffer_names[index[task]]}, "
            f"which has {sizes[task]:,}. Check the address, sizes and strides, or allocate {ends[task]:,} bytes."
        )

    past = used & (sizes > 0) & (access.size > 0) & (ends > sizes)
    in_arena = np.array([bool(buffer and buffer.arena) for buffer in buffers])[index]
    excused = in_arena & ~view.convolves & (access.role == "input")
    if access.role in ("bias", "constant"):
        excused = ends <= rounded_up(sizes, view.chip.buffer_alignment)
    view.report(PAST_BUFFER, past & ~excused, name, past_buffer)
    view.report(_READ_FOR_PADDING, past & excused, name, past_buffer)
    if access.padded_size is not None:
        padded = offsets + access.padded_size
        view.report(
            _PADDING_PAST_BUFFER, used & (ends <= sizes) & (padded > sizes), name,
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
