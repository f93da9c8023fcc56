"""The differences between two streams, as changes that can be made to one of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rkdiff.compare.buffers import CONSTANT_ROLES, as_first_used, constant_windows
from rkdiff.compare.fields import LINK, LINK_LENGTH
from rkdiff.compare.results import Difference
from rkdiff.compare.side import Side
from rkdiff.compare.streams import Comparison
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.trace import Buffer, Tensor, Trace


@dataclass(frozen=True, eq=False)
class Change:
    name: str
    edits: tuple[Edit, ...] = ()
    buffer: Buffer | None = None
    """Takes the place of the buffer of the same name, as `tensor` does of the tensor."""
    tensor: Tensor | None = None
    good: int | None = None
    bad: int | None = None
    tasks: tuple[int, ...] = ()
    """Of the bad stream."""
    reason: str = ""


def changes_between(comparison: Comparison, undo: bool = False) -> list[Change]:
    """What turns A into B; or, to `undo` it, B into A."""
    fields = [_field_change(difference, undo) for difference in comparison.differences if _can_be_set(difference)]
    return [*fields, *_buffer_changes(comparison, undo)]


def applied(side: Side, changes: Sequence[Change]) -> Trace:
    trace = with_edits(side.trace, [edit for change in changes for edit in change.edits], side.own_state)
    buffers = {change.buffer.name: change.buffer for change in changes if change.buffer}
    tensors = {change.tensor.name: change.tensor for change in changes if change.tensor}
    return replace(
        trace,
        buffers=tuple(buffers.get(buffer.name, buffer) for buffer in trace.buffers),
        tensors=tuple(tensors.get(tensor.name, tensor) for tensor in trace.tensors),
    )


def _can_be_set(difference: Difference) -> bool:
    """Links belong to their own stream's layout, and an address needs a buffer on both sides."""
    if difference.register is None or difference.bits is None or difference.register.name in (LINK, LINK_LENGTH):
        return False
    return "unknown" not in difference.register.notes and (difference.kind == "value" or not difference.bits.is_address)


def _field_change(difference: Difference, undo: bool) -> Change:
    assert difference.bits
    # A register that is never written holds zero on a chip fresh from reset.
    edits = tuple(
        Edit(pair[undo], difference.bits, (variant.a if undo else variant.b) or 0)
        for variant in difference.variants
        for pair in variant.pairs
    )
    tasks = tuple(sorted({task for _, task in difference.pairs}))
    reason = f"The good stream has {difference.a} for the same part of the output."
    return Change(difference.field, edits, good=difference.a, bad=difference.b, tasks=tasks, reason=reason)


def _buffer_changes(comparison: Comparison, undo: bool) -> Iterator[Change]:
    target, donor = comparison.sides[undo].trace, comparison.sides[not undo].trace
    tensors = [{tensor.buffer: tensor for tensor in trace.tensors} for trace in (target, donor)]
    contents = as_first_used(target), as_first_used(donor)
    for partner in comparison.partners_of(undo):
        ours, theirs = (buffers.get(name) for buffers, name in zip(contents, partner.names, strict=True))
        if ours is None or theirs is None:
            continue
        old, new = tensors[0].get(ours.name), tensors[1].get(theirs.name)
        if ours.role in CONSTANT_ROLES and ours.data is not None and theirs.data is not None:
            kept, taken = constant_windows(partner, (target, donor), (ours, theirs))
            if ours.data[kept].rstrip(b"\0") != theirs.data[taken].rstrip(b"\0"):
                data = bytearray(ours.data.ljust(kept.stop or 0, b"\0"))
                data[kept] = theirs.data[taken].ljust((kept.stop or 0) - kept.start, b"\0")
                buffer = replace(
                    ours, data=bytes(data), size=max(ours.size, len(data), 0 if kept.stop else theirs.size)
                )
                yield Change(ours.role, buffer=buffer, reason=f"The {ours.role} buffer differs from the good stream's.")
        elif ours.role in ("input", "output") and old and new and _layout(old) != _layout(new):
            buffer = replace(ours, size=max(ours.size, theirs.size), arena="", arena_offset=0)
            tensor = replace(new, name=old.name, buffer=old.buffer)
            yield Change(ours.role, buffer=buffer, tensor=tensor, reason=f"The {ours.role} lies differently in memory.")


def _layout(tensor: Tensor) -> Tensor:
    return replace(tensor, name="", buffer="", native_shape=tensor.native_shape[-1:])
