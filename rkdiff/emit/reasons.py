"""Why the generator gives a field its value."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from rkdiff.emit.chain import Schedule
from rkdiff.emit.generate import schedule
from rkdiff.emit.passes.lower import lower
from rkdiff.emit.registers.settings import Step, text_of
from rkdiff.emit.registers.words import CLOSING_REASONS, TABLE_REASONS, registers_of
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip
from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import words_of
from rkdiff.layout.quantise import Scales
from rkdiff.trace import Task
from rkdiff.util.files import naming
from rkdiff.workload.model import Workload
from rkdiff.workload.names import Name, workload_named


class Reason(NamedTuple):
    task: int
    field: str
    value: int
    """As stored."""
    text: str


def reasons(
    subject: Name | Workload,
    field: str,
    cores: int = 1,
    seed: int = 0,
    scales: Scales | None = None,
    chip: Chip = DEFAULT_CHIP,
) -> list[Reason]:
    """One for each task that uses the field, whether it writes it or, as a delta, inherits it."""
    wanted = schema_of(chip.name).field(field)
    with naming(subject):
        made = _schedule(subject, cores, seed, scales, chip)
    found = (_reason(chip, wanted, task, step) for task, step in zip(made.tasks, made.steps, strict=True))
    return [Reason(number, field, *reason) for number, reason in enumerate(found) if reason]


@lru_cache(maxsize=2)
def _schedule(subject: Name | Workload, cores: int, seed: int, scales: Scales | None, chip: Chip) -> Schedule:
    """A report asks about many fields of one stream."""
    workload = subject if isinstance(subject, Workload) else workload_named(subject, seed)
    return schedule(chip, lower(workload, chip, scales).ops, cores)


def _reason(chip: Chip, field: Field, task: Task, step: Step) -> tuple[int, str] | None:
    if field.register in CLOSING_REASONS:
        text = CLOSING_REASONS.get(field.full_name) or CLOSING_REASONS[field.register]
        return _last_written(chip, field, task), text.format(alignment=chip.task_alignment, unit=chip.link_unit_words)
    if step.table is not None and field.register in TABLE_REASONS:
        return _last_written(chip, field, task), TABLE_REASONS[field.register]
    if field.register not in registers_of(chip, step.blocks):
        return None
    for address in step.addresses:
        if address.register == field.register:
            return field.extract(address.offset), text_of(address.why)
    why = step.settings.reasons.get(field, "left at zero: this task does not use what it controls")
    return field.extract(step.settings.values.get(field.register, 0)), text_of(why)


def _last_written(chip: Chip, field: Field, task: Task) -> int:
    words = words_of(task.commands)
    values = words["value"][words["offset"] == schema_of(chip.name).register(field.register).offset]
    return field.extract(int(values[-1])) if len(values) else 0
