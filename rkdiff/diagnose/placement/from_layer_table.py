"""The tables of ops that Rockchip's compiler, its runtime and `eval_perf` print, behind any log prefix."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, Placement, crossings_of
from rkdiff.diagnose.placement.reasons import unexplained_fallbacks, with_fallback_reasons

TOOLCHAIN = "RKNN"
PLUMBING = ("InputOperator", "OutputOperator")
_HEADER = re.compile(r"\bID OpType DataType Target .*")
_ROW = re.compile(
    r"(?<![\w.:/])(\d{1,9}) (\w{1,64}) [A-Z]\w{2,12} (NPU|CPU|GPU) (?:\\\S*|\(([\d,]{0,200})\)\S*) \S+ ?(.*)"
)
_NAME = re.compile(r"(?:^| )(?!Up:)([A-Za-z]\w{0,63}:.*)")
_CYCLES = re.compile(r"\d{1,15}[/ ]\d{1,15}[/ ](\d{1,15})(?: |$)")
_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_TOTAL = re.compile(rf"Total Operator Elapsed (?:Per Frame )?Time\(us\): ({_NUMBER})")
_RANKING_HEADER = re.compile(r"\bOpType Call ?Number CPU ?Time\(us\).*")
_RANKING_ROW = re.compile(
    rf"(?<!\S)([A-Za-z]\w{{0,63}}) (\d{{1,9}}) ({_NUMBER}) (?:({_NUMBER}) )?({_NUMBER}) ({_NUMBER}) ({_NUMBER}) ?%?$",
    re.MULTILINE,
)
_TOOLKIT = re.compile(r"rknn-toolkit2 version: (\d[\w.]{0,20})")
_WHOLE = 0.98
"""Rows that add up to less than this share of a table's total are not all of its rows."""


class LayerTable(NamedTuple):
    ops: list[PlacedOp]
    input_shapes: dict[str, tuple[int, ...]]
    """Of each op's first input, by a made-up name."""
    ids: list[int]
    end: int
    """The position in the text of the last row's end."""


def without_borders(text: str) -> str:
    """A table with single spaces between its cells, also if it was turned into Markdown."""
    text = re.sub(r"(?<=\d), (?=\d)", ",", text.replace("|", " "))
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def read_layer_tables(text: str) -> list[LayerTable]:
    """Each table in a text that has been through `without_borders`. A new one begins where the IDs start again."""
    rows = list(_ROW.finditer(text))
    starts = [at for at in range(len(rows)) if at == 0 or int(rows[at][1]) <= int(rows[at - 1][1])]
    tables, header = [], ""
    for first, end in pairwise([*starts, len(rows)]):
        header = [header, *_HEADER.findall(text, rows[first - 1].end() if first else 0, rows[first].start())][-1]
        tables.append(_table(rows[first:end], header))
    return tables


def layer_table_placement(text: str) -> Placement | None:
    """The last table with times, or else the last one; without either, the ranking by type of op."""
    text = without_borders(text)
    tables = read_layer_tables(text)
    timed = [table for table in tables if any(op.microseconds for op in table.ops)]
    versions = {"toolkit": toolkit[1]} if (toolkit := _TOOLKIT.search(text)) else {}
    ranking = _ranking_placement(text)
    if not tables:
        return ranking and replace(ranking, versions=versions)
    table = (timed or tables)[-1]
    ops = with_fallback_reasons(table.ops, text.split("\n"), table.input_shapes)
    notes = (
        [f"The log has {len(tables)} tables; this is the last{' with times' if timed else ''}."] if tables[1:] else []
    )
    stated = _TOTAL.search(text, table.end) if timed else None
    listed = sum(op.microseconds or 0 for op in ops)
    total = max(_number(stated[1]), listed) if stated else listed
    whole = listed >= _WHOLE * total and table.ids[0] <= 1 and table.ids[-1] - table.ids[0] < len(table.ids)
    if not whole:
        if ranking:
            return replace(ranking, versions=versions)
        notes.append("Some rows of the table are missing.")
    if not timed:
        notes += unexplained_fallbacks(ops)
    elif any(op.falls_back and not op.reason for op in ops):
        notes.append("A table of times does not say why an op is on the CPU: inspect the .onnx for the reasons.")
    return Placement(
        TOOLCHAIN, tuple(ops), crossings_of(ops) if whole else None, versions=versions, notes=tuple(notes),
        microseconds=total if timed else None, cycles_from="compiler" if any(op.cycles for op in ops) else "",
    )  # fmt: skip


def _table(rows: list[re.Match[str]], header: str) -> LayerTable:
    ops, shapes = [], {}
    for row in rows:
        number, kind, target, shape, rest = row.groups()
        name = _NAME.search(rest)
        operand = f"input of op {number}"
        shapes[operand] = tuple(int(size[:18]) for size in (shape or "").split(",") if size)
        device = NPU if target == "NPU" else CPU
        cycles, microseconds, size = _figures(rest[: name.start()] if name else rest, header)
        plumbing = kind in PLUMBING and device == CPU
        op = PlacedOp(name[1] if name else f"op {number}", kind, device, (operand,), plumbing=plumbing)
        ops.append(replace(op, cycles=cycles if device == NPU else None, bytes=size, microseconds=microseconds))
    if not any(op.microseconds for op in ops):
        # Some compilers print the runtime's columns, filled with zeros.
        ops = [replace(op, microseconds=None) for op in ops]
    return LayerTable(ops, shapes, [int(row[1]) for row in rows], rows[-1].end())


def _figures(cells: str, header: str) -> tuple[int | None, float | None, int | None]:
    """An op's cycles, time and bytes. Cells between them may be blank, so they are counted from both ends."""
    cycles = _CYCLES.match(cells)
    rest = cells[cycles.end() if cycles else 0 :].split()
    numbers = [_number(cell) if re.fullmatch(_NUMBER, cell) else None for cell in rest]
    has_time = "Time(us)" in header if header else len(numbers) > 1
    microseconds = numbers.pop(0) if has_time and numbers else None
    kilobytes = numbers[-1] if numbers and ("RW(KB)" in header or not header) else None
    return int(cycles[1]) if cycles else None, microseconds, None if kilobytes is None else round(kilobytes * 1024)


def _ranking_placement(text: str) -> Placement | None:
    headers = list(_RANKING_HEADER.finditer(text))
    rows = [row for row in _RANKING_ROW.findall(text, headers[-1].end()) if row[0] != "Total"] if headers else []
    if not rows:
        return None
    ops, notes = [], ["The ranking adds up ops by type and does not give their order."]
    for kind, calls, cpu, gpu, npu, _, _ in rows:
        times = {CPU: _number(cpu) + _number(gpu or "0"), NPU: _number(npu)}
        main, other = sorted(times, key=lambda device: -times[device])
        ops.append(PlacedOp(kind, kind, main, count=int(calls), plumbing=kind in PLUMBING, microseconds=times[main]))
        if times[other]:
            ops.append(PlacedOp(kind, kind, other, count=0, microseconds=times[other]))
            notes.append(
                f"{kind} ran on both devices. All its ops are counted on the {main.upper()}, which took longer."
            )
    total: float = sum(op.microseconds or 0 for op in ops)
    time, percent = max((_number(row[5]), _number(row[6])) for row in rows)
    if 0 < percent <= 100 and total < _WHOLE * time * 100 / percent:
        total = round(time * 100 / percent)
        notes.append("Some rows of the ranking are missing; the total time follows from its percentages.")
    return Placement(TOOLCHAIN, tuple(ops), None, notes=tuple(notes), microseconds=total)


def _number(digits: str) -> float:
    return float(digits) if "." in digits else int(digits)
