"""A stream as a Python module of lists and dictionaries."""

from __future__ import annotations

from rkdiff.execute.export.tables import ExportTables, StepRow, TaskRow, block
from rkdiff.trace import Trace

_BYTES_A_LINE = 16


def python_arrays(trace: Trace) -> str:
    tables = ExportTables(trace)
    lines = [*(f"# {line}" for line in tables.preamble()), ""]
    lines += block("WORDS = [", tables.word_lines(), "]")
    tasks = ("({}, {}, {}, {:#x}, {:#x}, {:#x}),".format(*task[:-1]) for task in tables.tasks)
    lines += block(f"TASKS = [  # {', '.join(TaskRow._fields[:-1])}", tasks, "]")
    lines += [f"TASK_OPS = {[task.op_idx for task in tables.tasks]}", ""]
    lines += block("RELOCATIONS = [  # word, buffer", (f"{entry!r}," for entry in tables.relocations), "]")
    lines += block("SIZES = {", (f"{row.buffer.name!r}: {row.buffer.size}," for row in tables.buffers), "}")
    lines += [f"MEMORIES = {tables.memories}  # sizes", ""]
    located = (f"{row.buffer.name!r}: {(row.memory, row.offset)}," for row in tables.buffers if row.memory >= 0)
    lines += block("LOCATIONS = {  # memory, offset", located, "}")
    lines += block("TENSORS = [", (f"{tensor._asdict()}," for tensor in tables.tensors), "]")
    lines += block("STEPS = [", (f"{_given(step)}," for step in tables.steps), "]")
    lines.append("DATA = {}")
    for buffer, *_ in tables.buffers:
        if data := buffer.data:
            rows = (f'"{data[first : first + _BYTES_A_LINE].hex(" ")}"' for first in range(0, len(data), _BYTES_A_LINE))
            lines += block(f"DATA[{buffer.name!r}] = bytes.fromhex(", rows, ")")
    return "\n".join(lines).rstrip() + "\n"


def _given(step: StepRow) -> dict[str, object]:
    return {name: value for name, value in step._asdict().items() if value}
