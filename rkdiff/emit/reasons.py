"""Why the generator gives a field its value."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from rkdiff.emit.chain import Schedule, registers_of
from rkdiff.emit.generate import schedule
from rkdiff.emit.lowering import lower
from rkdiff.emit.settings import Step, text_of
from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, TASK_ALIGNMENT, words_of
from rkdiff.layout.quantise import Scales
from rkdiff.trace import Task
from rkdiff.util.files import naming
from rkdiff.workload.shape import Shape

_CLOSING = {
    "PC_BASE_ADDRESS": f"the next task, which starts on a multiple of {TASK_ALIGNMENT} bytes; the last has no link",
    "PC_REGISTER_AMOUNTS": "the next task's words, closing ones included, in pairs and less one; 0 in the last task",
    "PC_REGISTER_AMOUNTS.RESERVED_0": "in a convolution task with a link, the cores that share the op, less one",
    "PC_OPERATION_ENABLE": "a bit for each block that the task starts",
}
"""The registers of the closing words."""


class Reason(NamedTuple):
    task: int
    field: str
    value: int
    """As stored."""
    text: str


def reasons(shape: Shape, field: str, cores: int = 1, seed: int = 0, scales: Scales | None = None) -> list[Reason]:
    """One for each task that uses the field, whether it writes it or, as a delta, inherits it."""
    wanted = schema_of().field(field)
    with naming(shape):
        made = schedule(lower(shape, seed, scales), cores) if scales else _schedule(shape, cores, seed)
    pairs = zip(made.tasks, made.steps, strict=True)
    found = (_closing(wanted, task) if wanted.register in _CLOSING else _rule(wanted, step) for task, step in pairs)
    return [Reason(number, field, *reason) for number, reason in enumerate(found) if reason]


@lru_cache(maxsize=2)
def _schedule(shape: Shape, cores: int, seed: int) -> Schedule:
    """A report asks about many fields of one shape."""
    return schedule(lower(shape, seed), cores)


def _rule(field: Field, step: Step | None) -> tuple[int, str] | None:
    if step is None or field.register not in registers_of(step.blocks):
        return None
    for address in step.addresses:
        if address.register == field.register:
            return field.extract(address.offset), text_of(address.why)
    why = step.settings.reasons.get(field, "left at zero: this task does not use what it controls")
    return field.extract(step.settings.values.get(field.register, 0)), text_of(why)


def _closing(field: Field, task: Task) -> tuple[int, str]:
    words = words_of(task.commands)[-CLOSING_WORDS:]
    values = words["value"][words["offset"] == schema_of().register(field.register).offset]
    return field.extract(int(values.sum())), _CLOSING.get(field.full_name) or _CLOSING[field.register]
