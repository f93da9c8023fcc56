"""Compares the effective registers of paired tasks, and folds what repeats."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.align import Alignment
from rkdiff.compare.assembly import CORNER
from rkdiff.compare.results import Agreement, Difference, Variant
from rkdiff.compare.side import Side
from rkdiff.compare.tiling import follows_tiling
from rkdiff.decode.state import NO_BUFFER
from rkdiff.hardware.schema import Field, Register

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Shifts = dict[tuple[str, str], int]
"""For two buffers that correspond, how much further into B's the data lies."""
LINK, LINK_LENGTH = "PC_BASE_ADDRESS", "PC_REGISTER_AMOUNTS"
_PLANE_STRIDES = ("SURF_STRIDE", "DST_SURF_STRIDE", "SURF_ADD")
"""In scratch memory, a plane is as large as its tile."""
_DESCRIPTOR_FIELDS = ("enable_mask", "interrupt_mask", "interrupt_clear", "flags")
_RUNTIME_NOTE = "The vendor's runtime sets this before it submits, so a board's dump differs from the compiler's file."


@dataclass
class FieldComparison:
    differences: list[Difference]
    agreements: list[Agreement]
    moved: list[str]
    """Address registers that differ only by where their buffers lie."""
    compared: int = 0
    """Fields times the pairs that have them."""


@dataclass(frozen=True)
class _Column:
    """One register of one side, for each pair."""

    side: Side
    tasks: Numbers
    values: NDArray[np.uint64]
    present: Mask
    known: Mask
    written: Mask
    buffers: NDArray[np.int32]

    @classmethod
    def of(cls, side: Side, name: str, tasks: Numbers) -> _Column:
        state, column = side.state, side.state.columns.get(name)
        if column is None:
            never = np.zeros(len(tasks), bool)
            return cls(
                side, tasks, never.astype(np.uint64), never, never, never, np.full(len(tasks), NO_BUFFER, np.int32)
            )
        tables = state.values, side.present, state.known, state.written, state.buffers
        return cls(side, tasks, *(table[tasks, column] for table in tables))

    def buffer(self, pair: int) -> str | None:
        return None if self.buffers[pair] == NO_BUFFER else self.side.state.buffer_names[self.buffers[pair]]

    def stored(self, field: Field) -> Numbers:
        return ((self.values >> np.uint64(field.low)) & np.uint64(field.limit)).astype(np.int64)


def compare_fields(alignment: Alignment) -> FieldComparison:
    a, b, pairs = alignment.a, alignment.b, alignment.table
    result = FieldComparison([], [], [])
    same_box = a.regions.boxes[pairs[:, 0]] == b.regions.boxes[pairs[:, 1]]
    # Where all tiles agree in their positions, or in their sizes, what differs is a fault and not another tiling.
    agree = same_box[:, CORNER].all() or same_box[:, 2::2].all()
    same_box |= bool(a.regions.kinds) or (len(a.tasks) == len(b.tasks) and agree)
    alike = _alike_throughout(a, b, pairs)
    # With the same tiles, a buffer that has moved has moved as a whole, for every register that points into it.
    shifts = (
        {names: starts[1] - starts[0] for names, starts in alignment.partners}
        if a.is_rockchip and alignment.same_tiling
        else {}
    )
    for register in {register.name: register for register in a.state.registers + b.state.registers}.values():
        if register.name in alike:
            count, agreement = alike[register.name]
            result.compared += count * _field_count(register)
            result.agreements += [agreement] * bool(count)
            continue
        ours, theirs = _Column.of(a, register.name, pairs[:, 0]), _Column.of(b, register.name, pairs[:, 1])
        _compare_register(register, ours, theirs, same_box, shifts, result)
    result.differences += _descriptor_differences(a, b, pairs)
    return result


def _alike_throughout(a: Side, b: Side, pairs: Numbers) -> dict[str, tuple[int, Agreement]]:
    """Plain registers that no pair differs in, with how many pairs have them. Most are, so one pass finds them all."""
    if not len(pairs) or a.state is not a.own_state or a.trace.omits_zeros or b.trace.omits_zeros:
        return {}
    plain = [
        register
        for register in a.state.registers
        if register.name in b.state.columns and not register.address_mask and register.name not in (LINK, LINK_LENGTH)
    ]
    ours, theirs = (
        np.ix_(tasks, np.array([side.state.columns[register.name] for register in plain], np.int64))
        for side, tasks in ((a, pairs[:, 0]), (b, pairs[:, 1]))
    )
    present, values = a.present[ours], a.state.values[ours]
    alike = (present == b.present[theirs]) & (~present | (values == b.state.values[theirs]))
    alike &= a.state.buffers[ours] == NO_BUFFER
    firsts = values[present.argmax(axis=0), np.arange(len(plain))]
    columns = zip(plain, alike.all(axis=0).tolist(), present.sum(axis=0).tolist(), firsts.tolist(), strict=True)
    return {
        register.name: (count, Agreement(register, first, None)) for register, same, count, first in columns if same
    }


def _field_count(register: Register) -> int:
    return max(sum(not field.reserved for field in register.fields), 1)


def _compare_register(
    register: Register, a: _Column, b: _Column, same_box: Mask, shifts: Shifts, result: FieldComparison
) -> None:
    own = a.side.own_state.schema.at(register.offset, register.block) or a.side.own_state.schema.at(register.offset)
    own = register if a.side.state is a.side.own_state else own or register
    counts = (a.present | b.present) & _comparable(own.name, a, b)
    if not counts.any():
        return
    result.compared += int(counts.sum()) * _field_count(register)
    equal = a.values == b.values
    has_a, has_b = _has(a, b, equal), _has(b, a, equal)
    both = counts & has_a & has_b
    address_bits = own.address_mask
    same_place = _same_place(own.name, a, b, both, address_bits, shifts) if address_bits else equal
    if (both & same_place & ~equal).any() and own.name != LINK:
        result.moved.append(register.name)

    found = _lone_writes(register, "only_a", a, b, counts & has_a & ~has_b)
    found += _lone_writes(register, "only_b", a, b, counts & has_b & ~has_a)
    if (both & ~(equal & same_place)).any():
        for field in _parts(register):
            differs = both & (~same_place if field.mask & address_bits else a.stored(field) != b.stored(field))
            if differs.any():
                tiled = follows_tiling(field.full_name, bool(field.mask & address_bits), same_box[differs])
                places_tile = bool(field.mask & address_bits) or field.name in _PLANE_STRIDES
                tiled |= places_tile and (a.side.is_assembled or b.side.is_assembled)
                found.append(replace(_folded(register, field, "value", a, b, differs), from_tiling=tiled))
    if a.side.by_runtime != b.side.by_runtime and any("runtime" in field.notes for field in own.fields):
        found = [replace(difference, note=_RUNTIME_NOTE) for difference in found]
    result.differences += found
    if not found:
        first = int(np.argmax(counts))
        shown = a if a.present[first] else b
        result.agreements.append(Agreement(register, int(shown.values[first]), shown.buffer(first)))


def _has(ours: _Column, theirs: _Column, equal: Mask) -> Mask:
    """Where a side has a value to compare. A stale value that happens to agree is no difference."""
    return ours.present | (ours.known & equal)


def _comparable(register: str, a: _Column, b: _Column) -> Mask:
    keep = np.ones(len(a.tasks), bool)
    for ours, theirs in ((a, b), (b, a)):
        if ours.side.trace.omits_zeros:
            keep &= ours.written | (theirs.values != 0)
    if register in (LINK, LINK_LENGTH) and a.side.is_rockchip:
        # A link says where the next task lies and how long it is, which follows from the tiling and the encoding.
        ends_a, ends_b = a.side.ends_chain[a.tasks], b.side.ends_chain[b.tasks]
        alike = _following(a.side.lengths, a.tasks) == _following(b.side.lengths, b.tasks)
        omits = a.side.trace.omits_zeros or b.side.trace.omits_zeros
        keep &= (ends_a & ends_b) | (~ends_a & ~ends_b & (alike | omits | (register == LINK)))
    return keep


def _following(values: Numbers, tasks: Numbers) -> Numbers:
    return np.append(values, 0)[tasks + 1]


def _same_place(register: str, a: _Column, b: _Column, both: Mask, address_bits: int, shifts: Shifts) -> Mask:
    """Where two addresses mean the same but for where their buffers lie."""
    ours, theirs = ((side.values & np.uint64(address_bits)).astype(np.int64) for side in (a, b))
    if register == LINK:
        ours, theirs = (
            np.where(side.side.ends_chain[side.tasks], value != 0, value - _next_offsets(side))
            for side, value in ((a, ours), (b, theirs))
        )
        return np.asarray(ours == theirs)
    same = np.asarray(ours == theirs)
    tensors_a, tensors_b = ({tensor.buffer: tensor for tensor in side.side.trace.tensors} for side in (a, b))
    members = defaultdict(list)
    for pair in np.flatnonzero(both).tolist():
        members[a.buffer(pair), b.buffer(pair)].append(pair)
    for (name_a, name_b), pairs in members.items():
        tensor_a, tensor_b = tensors_a.get(name_a or ""), tensors_b.get(name_b or "")
        if tensor_a and tensor_b:
            swapped = name_a != name_b and (
                tensor_a.role != tensor_b.role or (name_a in tensors_b and name_b in tensors_a)
            )
            same[pairs] = (ours[pairs] - tensor_a.offset == theirs[pairs] - tensor_b.offset) & (not swapped)
        elif (name_a, name_b) in shifts:
            same[pairs] = theirs[pairs] - ours[pairs] == shifts[name_a or "", name_b or ""]
        else:
            # Without tensors, only the distances between the addresses in one buffer mean anything.
            same[pairs] |= ours[pairs] - ours[pairs].min() == theirs[pairs] - theirs[pairs].min()
    return same


def _next_offsets(column: _Column) -> Numbers:
    return _following(np.array([task.offset for task in column.side.tasks], np.int64), column.tasks)


def _parts(register: Register) -> Iterator[Field]:
    """The register's fields, then each run of bits that none of them covers."""
    yield from register.fields
    rest = ~register.described_mask & (2**64 - 1 if register.described_mask >> 32 else 2**32 - 1)
    while rest:
        low = (rest & -rest).bit_length() - 1
        high = ((rest + (1 << low)) & ~rest).bit_length() - 2
        yield Field(register.name, f"BITS_{high}_{low}", low, high, "The schema does not describe these bits.")
        rest &= rest + (1 << low)


def _lone_writes(register: Register, kind: str, a: _Column, b: _Column, where: Mask) -> list[Difference]:
    if not where.any():
        return []
    writer = a if kind == "only_a" else b
    named = [field for field in register.fields if not field.reserved]
    shown = [field for field in _parts(register) if writer.stored(field)[where].any()] or named[: len(named) == 1]
    if not shown:
        return [_folded(register, None, kind, a, b, where)]
    return [_folded(register, field, kind, a, b, where) for field in shown]


def _folded(register: Register, field: Field | None, kind: str, a: _Column, b: _Column, where: Mask) -> Difference:
    first = int(np.argmax(where))

    def seen(column: _Column, has: bool) -> tuple[list[int | None], int | None]:
        if not has:
            return [None] * int(where.sum()), None
        return (column.stored(field) if field else column.values)[where].tolist(), int(column.values[first])

    (ours, word_a), (theirs, word_b) = seen(a, kind != "only_b"), seen(b, kind != "only_a")
    variants = _variants(ours, theirs, np.stack([a.tasks[where], b.tasks[where]], axis=1))
    name = field.full_name if field else register.name
    return Difference(name, kind, variants, register, field, (word_a, word_b), (a.buffer(first), b.buffer(first)))


def _variants(ours: list[int | None], theirs: list[int | None], pairs: Numbers) -> tuple[Variant, ...]:
    found = defaultdict(list)
    for value_a, value_b, (task_a, task_b) in zip(ours, theirs, pairs.tolist(), strict=True):
        found[value_a, value_b].append((task_a, task_b))
    return tuple(Variant(*values, tuple(members)) for values, members in found.items())


def _descriptor_differences(a: Side, b: Side, pairs: Numbers) -> Iterator[Difference]:
    for name in _DESCRIPTOR_FIELDS:
        ours, theirs = (
            np.array([-1 if (value := getattr(task, name)) is None else value for task in side.tasks], np.int64)[tasks]
            for side, tasks in ((a, pairs[:, 0]), (b, pairs[:, 1]))
        )
        where = (ours != theirs) & (ours >= 0) & (theirs >= 0)
        if where.any():
            variants = _variants(ours[where].tolist(), theirs[where].tolist(), pairs[where])
            yield Difference(
                f"TASK.{name.upper()}", "value", variants, note="In the task's descriptor, not in its words."
            )
