"""Differences in how two streams are written down, as apart from the values that they set."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from rkdiff.compare.align import Group
from rkdiff.compare.results import Remark
from rkdiff.compare.side import Side
from rkdiff.hardware.words import WORD, words_of
from rkdiff.util.phrases import counted, numbered

_TABLE_PORT = "DPU_LUT_ACCESS_DATA"


def structure_remarks(a: Side, b: Side, groups: list[Group]) -> Iterator[Remark]:
    for group in groups:
        if not group.tasks_a or not group.tasks_b:
            yield Remark("ops", f"Only {'A' if group.tasks_a else 'B'} has tasks for {group.name or 'the NPU'}.")
    retiled = [group for group in groups if not group.same_tiling and group.tasks_a and group.tasks_b]
    if retiled:
        where = f" of {counted(len(retiled), 'op')}" if len(groups) > 1 else ""
        sizes = [sum(len(group.tasks_a) for group in retiled), sum(len(group.tasks_b) for group in retiled)]
        yield Remark("tiling", f"The tilings{where} differ: {counted(sizes[0], 'task')} against {sizes[1]}.")
    if any(list(group.pairs) != sorted(group.pairs, key=lambda pair: pair[1]) for group in groups if group.same_tiling):
        yield Remark("task_order", "The same tiles run in another order.")
    for letter in (letter for letter, side in (("A", a), ("B", b)) if side.is_assembled):
        yield Remark(
            "tiling", f"{letter} computes its tiles in scratch memory; their places are inferred from their order."
        )
    cores = [len({task.core for task in side.tasks}) for side in (a, b)]
    if cores[0] != cores[1]:
        yield Remark("cores", f"A runs on {counted(cores[0], 'core')} and B on {cores[1]}.")
    jobs = [len(side.trace.jobs) for side in (a, b)]
    if jobs[0] != jobs[1]:
        yield Remark("jobs", f"A takes {counted(jobs[0], 'submit')} and B {jobs[1]}.")


def word_remarks(a: Side, b: Side, pairs: list[tuple[int, int]]) -> Iterator[Remark]:
    """Order, repeats and deltas. A dump without its zeros says too little about them."""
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


def _orders(side: Side) -> list[bytes]:
    """For each task, which register each of its commands writes."""
    if side.is_rockchip:
        words = words_of(b"".join(task.commands for task in side.tasks))
        places = np.stack([words["offset"], words["target"]], axis=1).tobytes()
        ends = (np.cumsum(side.lengths) // 2).tolist()
        return [places[start // 4 * 4 : end // 4 * 4] for start, end in zip([0, *ends], ends, strict=False)]
    listed = side.family.commands(side.trace, side.own_state.schema)
    return [
        np.array(
            [zlib.crc32((c.register.name if c.register else c.remark).encode()) for c in commands], np.uint32
        ).tobytes()
        for commands in listed
    ]


def _judge(ours: list[int], theirs: list[int]) -> str:
    shared = set(ours) & set(theirs)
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
