"""Differences in how two streams are written down, as apart from the values that they set."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from rkdiff.compare.fields import LINK, LINK_LENGTH
from rkdiff.compare.results import Remark
from rkdiff.compare.side import Side
from rkdiff.hardware.words import MARKER_TARGET, WORD, WORD_BYTES, words_of
from rkdiff.util.phrases import numbered

_TABLE_PORT = "DPU_LUT_ACCESS_DATA"


def word_remarks(a: Side, b: Side, pairs: list[tuple[int, int]], unequal: set[tuple[int, int]]) -> Iterator[Remark]:
    """`unequal` are the pairs that differ in a field. A dump without its zeros says too little about its words."""
    if a.trace.omits_zeros or b.trace.omits_zeros or not pairs:
        return
    found: dict[str, list[int]] = {"word_order": [], "repeats": [], "deltas": _delta_tasks(a, b, pairs), "table": []}
    orders_a, orders_b, judged = _orders(a), _orders(b), {}
    for first, second in pairs:
        key = orders_a[first], orders_b[second]
        if key[0] != key[1]:
            if key not in judged:
                judged[key] = _judge(*(np.frombuffer(order, np.uint32).tolist() for order in key))
            found.get(judged[key], []).append(first)
    # A delta leaves out the repeats of a whole task too.
    found["repeats"] = sorted(set(found["repeats"]) - set(found["deltas"]))
    found["table"] = _table_tasks(a, b, pairs)
    messages = {
        "word_order": "The same registers are written in another order",
        "repeats": "Some registers are written more often on one side",
        "deltas": "One side writes values that the other inherits",
        "table": "The lookup tables differ",
    }
    for kind, tasks in found.items():
        if tasks:
            yield Remark(kind, f"{messages[kind]} (A's {numbered('task', tasks)}).")
    if a.is_rockchip:
        explained = {task for tasks in found.values() for task in tasks}
        others: dict[str, list[int]] = {}
        for first, second in pairs:
            if a.tasks[first].commands != b.tasks[second].commands:
                # Where only one of the two has a next task, their closing words differ by right.
                ends_differ = len(a.tasks) != len(b.tasks) and a.ends_chain[first] != b.ends_chain[second]
                is_explained = bool(first in explained or (first, second) in unequal or ends_differ)
                others.setdefault(_other_words(a, b, first, second, is_explained), []).append(first)
        for message, tasks in others.items():
            if message:
                yield Remark("words", f"{message} (A's {numbered('task', tasks)}).")


def _other_words(a: Side, b: Side, first: int, second: int, is_explained: bool) -> str:
    """What the registers' values do not show: markers, fillers, and writes that a later one replaces."""
    ours, theirs = words_of(a.tasks[first].commands), words_of(b.tasks[second].commands)
    markers = [words[words["target"] == MARKER_TARGET] for words in (ours, theirs)]
    if len(markers[0]) != len(markers[1]):
        letter = "A" if len(markers[0]) < len(markers[1]) else "B"
        return (
            f"The marker word is missing in {letter}"
            if not min(map(len, markers))
            else f"{letter} has fewer marker words"
        )
    if markers[0].tobytes() != markers[1].tobytes():
        return "The marker words have other values"
    if is_explained:
        return ""
    if len(ours) != len(theirs) or (ours["target"] != theirs["target"]).any():
        return "The filler or marker words are in other places, or differ in number"
    unequal = ours != theirs
    unequal[
        [at // WORD_BYTES for side, task in ((a, first), (b, second)) for at, _ in side.tasks[task].relocations]
    ] = False
    unequal &= (ours["target"] == 0) | ~np.isin(
        ours["offset"], [a.own_state.schema.register(name).offset for name in (LINK, LINK_LENGTH)]
    )
    if not unequal.any():
        return ""
    return (
        "A filler word has another value"
        if (ours["target"][unequal] == 0).any()
        else "A write that a later one replaces has another value"
    )


def _orders(side: Side) -> list[bytes]:
    """For each task, which register each of its commands writes."""
    if side.is_rockchip:
        words = words_of(b"".join(task.commands for task in side.tasks))
        written = np.stack([words["offset"], words["target"]], axis=1).tobytes()
        ends = (np.cumsum(side.lengths) // 2).tolist()
        return [written[start // 4 * 4 : end // 4 * 4] for start, end in zip([0, *ends], ends, strict=False)]
    listed = side.family.commands(side.trace, side.own_state.schema)
    return [
        np.array(
            [zlib.crc32((c.register.name if c.register else c.remark).encode()) for c in commands], np.uint32
        ).tobytes()
        for commands in listed
    ]


def _judge(ours: list[int], theirs: list[int]) -> str:
    # The upper half is a word's target. Fillers and markers write no register, and are compared apart.
    shared = {place for place in set(ours) & set(theirs) if place >> 16 not in (0, MARKER_TARGET)}
    ours, theirs = ([place for place in order if place in shared] for order in (ours, theirs))
    if Counter(ours) != Counter(theirs):
        return "repeats"
    return "word_order" if ours != theirs else ""


def _delta_tasks(a: Side, b: Side, pairs: list[tuple[int, int]]) -> list[int]:
    names = [name for name in a.state.columns if name in b.state.columns]
    rows = np.array(pairs).T
    cells = [
        np.ix_(tasks, [side.state.columns[name] for name in names]) for side, tasks in ((a, rows[0]), (b, rows[1]))
    ]
    both = a.present[cells[0]] & b.present[cells[1]]
    return list(rows[0][(both & (a.state.written[cells[0]] != b.state.written[cells[1]])).any(axis=1)].tolist())


def _table_tasks(a: Side, b: Side, pairs: list[tuple[int, int]]) -> list[int]:
    """A lookup table is loaded through one register, so the state alone shows only its last entry."""
    if _TABLE_PORT not in a.own_state.columns:
        return []
    port, loads = a.own_state.schema.register(_TABLE_PORT), a.own_state.written[:, a.own_state.columns[_TABLE_PORT]]

    def entries(side: Side, task: int) -> bytes:
        words = words_of(side.tasks[task].commands)
        return bytes(words["value"][words["offset"] == port.offset].tobytes())

    def differ(ours: bytes, theirs: bytes) -> bool:
        # A single write is no table, and is compared as a field.
        return ours != theirs and max(len(ours), len(theirs)) > WORD["value"].itemsize

    return [first for first, second in pairs if loads[first] and differ(entries(a, first), entries(b, second))]
