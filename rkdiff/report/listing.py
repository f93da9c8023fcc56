"""Listings on the terminal. They can run to millions of lines, so each distinct line is laid out once, without rich."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Generic, TypeVar

from rkdiff.decode.family import Command, family_of
from rkdiff.decode.listing import emit_statement, parts_of
from rkdiff.decode.listing_tables import Held, across_tasks, held_by
from rkdiff.decode.state import State
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Field, Register, Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WRITE_FLAG
from rkdiff.report.console import printable
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted, ranges

_Key = TypeVar("_Key")
_BOLD, _DIM, _CYAN = "1", "2", "36"
_MOST_LINES_KEPT = 50_000
_INHERITED = "^"


class _Lines(dict[_Key, str], Generic[_Key]):
    def __init__(self, lay_out: Callable[[_Key], str]) -> None:
        self.lay_out = lay_out

    def __missing__(self, key: _Key) -> str:
        if len(self) > _MOST_LINES_KEPT:
            self.clear()
        line = self[key] = self.lay_out(key)
        return line

    def joined(self, keys: Iterable[_Key]) -> str:
        return "".join(map(self.__getitem__, keys))


class Listing:
    """Each view gives pieces of text, to be written as they come."""

    def __init__(self, trace: Trace, schema: Schema, numbers: Sequence[int]) -> None:
        self.trace, self.tasks, self.schema, self.numbers = trace, trace.tasks, schema, numbers
        self.width = max(shutil.get_terminal_size().columns, 40)
        self.coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._jobs = [number for number, job in enumerate(trace.jobs) for _ in job.tasks]

    def title(self) -> str:
        origin = self.trace.origin
        facts = f"{origin.chip}, {counted(len(self.tasks), 'task')}"
        notes = (self._filled("", note.split()) for note in self.trace.notes)
        return f"{self._styled(_one_line(origin.label), _BOLD)}\n{facts}\n{''.join(notes)}"

    def words(self) -> Iterator[str]:
        def lay_out(command: Command) -> str:
            if command.register is None:
                return self._filled(f"  {command.raw}", command.remark.split(), _DIM)
            return self._register_line(command.raw, command.register, command.value, command.buffer, command.remark)

        lines = _Lines(lay_out)
        for number, commands in self._commands():
            yield self._heading(number) + lines.joined(commands)

    def emit_form(self) -> Iterator[str]:
        chip = self.trace.origin.chip
        targets = schema_of(chip).enums["target"] if chip_named(chip).family == "rockchip" else {}

        def lay_out(command: Command) -> str:
            target = targets.get(command.register.block) if command.register else None
            statement = emit_statement(command, None if target is None else target | WRITE_FLAG)
            place = "" if command.buffer is None else f" /* in {_in_comment(command.buffer)} */"
            return f"{printable(statement)}{place}\n"

        lines = _Lines(lay_out)
        yield f"/* {_in_comment(self.trace.origin.label)} */\n"
        for number, commands in self._commands():
            yield f"\n/* {_in_comment(self._description(number))} */\n{lines.joined(commands)}"

    def effective(self, state: State) -> Iterator[str]:
        def lay_out(held: Held) -> str:
            front = f"{_INHERITED if held.inherited else ' '} {held.value:08x}"
            return self._register_line(front, state.registers[held.column], held.value, held.buffer)

        lines = _Lines(lay_out)
        yield f"{_INHERITED} marks a value that the task inherits from an earlier one.\n"
        for number in self.numbers:
            yield self._heading(number) + lines.joined(held_by(state, number))

    def across(self, state: State, fields: Sequence[Field]) -> Iterator[str]:
        """Neighbouring tasks with the same value share a line."""
        for field in fields:
            values = zip(self.numbers, across_tasks(state, field, self.numbers), strict=True)
            rows = [(ranges(n for n, _ in run), text) for text, run in groupby(values, lambda pair: pair[1])]
            width = max((len(tasks) for tasks, _ in rows), default=0)
            yield f"\n{self._styled(_one_line(field.full_name), _CYAN)}\n"
            yield "".join(f"  task {tasks:<{width}}  {_one_line(text or 'not set')}\n" for tasks, text in rows)

    def _commands(self) -> Iterator[tuple[int, list[Command]]]:
        wanted, last = set(self.numbers), max(self.numbers, default=-1)
        listed = family_of(self.trace.origin.chip).commands(self.trace, self.schema)
        return (
            (number, commands) for number, commands in zip(range(last + 1), listed, strict=False) if number in wanted
        )

    def _description(self, number: int) -> str:
        task, job = self.tasks[number], self._jobs[number]
        facts = [f"task {number}", f"at {task.offset:#x}"]
        facts += [f"job {job}"] * (len(self.trace.jobs) > 1) + [f"core {task.core}"] * (self.trace.jobs[job].cores > 1)
        if task.op is not None and task.op < len(self.trace.ops):
            facts.append(self.trace.ops[task.op].name or self.trace.ops[task.op].type)
        return ", ".join(facts)

    def _heading(self, number: int) -> str:
        return f"\n{self._styled(_one_line(self._description(number)), _BOLD)}\n"

    def _register_line(self, front: str, register: Register, value: int, buffer: str | None, remark: str = "") -> str:
        name = _one_line(register.name)
        pieces = [f"{part.name}={part.text}" for part in parts_of(register, value, buffer)] or ["0"]
        line = self._filled(f"  {front}  {name}", pieces + remark.split())
        if self.coloured:
            return f"  {self._styled(front, _DIM)}  {self._styled(name, _CYAN)}{line[len(front) + len(name) + 4 :]}"
        return line

    def _filled(self, front: str, pieces: Iterable[str], style: str = "") -> str:
        """The pieces after `front`, going on under the register's name when the line is full."""
        indent = " " * min(front.rfind("  ") + 3, self.width // 3) if front else ""
        lines = [f"{front} " if front else ""]
        for piece in map(_one_line, pieces):
            if len(lines[-1]) + 1 + len(piece) > self.width:
                lines.append(indent)
            lines[-1] += f" {piece}" if lines[-1] else piece
        return self._styled("\n".join(line.rstrip() for line in lines), style) + "\n"

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.coloured and style else text


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def _in_comment(text: str) -> str:
    return _one_line(text).replace("*/", "* /").replace("/*", "/ *")
