"""A submit and the device's memory as a Job: words fetched, addresses turned into buffer and offset."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, Words, words_of
from rkdiff.kernel.submission import InvalidSubmitError, Submission, TaskSpan
from rkdiff.trace import Job, Relocation, Task
from rkdiff.util import limits

_LINK = "PC_BASE_ADDRESS.PC_SOURCE_ADDR"
_LINK_AMOUNT = "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
# Zero is a valid address on rocket, and also what an unused register holds. These say when such a register is in use.
# Of several fields, a chip has one or the other.
_USED_WHEN = {
    "DPU_RDMA_RDMA_SRC_BASE_ADDR": {
        "DPU_RDMA_RDMA_FEATURE_MODE_CFG.MRDMA_DISABLE": False,
        "DPU_RDMA_RDMA_FEATURE_MODE_CFG.FLYING_MODE": True,
    },
    "DPU_RDMA_RDMA_BS_BASE_ADDR": {"DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE": True},
    "DPU_RDMA_RDMA_BN_BASE_ADDR": {"DPU_RDMA_RDMA_NRDMA_CFG.NRDMA_DATA_USE": True},
    "DPU_RDMA_RDMA_EW_BASE_ADDR": {"DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE": False},
}


class Region(Protocol):
    """One allocation as the device sees it."""

    @property
    def name(self) -> str:
        """What relocations call it."""

    @property
    def address(self) -> int: ...

    @property
    def size(self) -> int: ...

    def read(self, offset: int, size: int) -> bytes: ...


class Submitted(NamedTuple):
    job: Job
    commands: str
    """The name of the region that the tasks' offsets and links count from."""
    users: dict[str, set[str]]
    """For each region that the words point into, the names of the registers that do."""
    schema: Schema

    def roles(self, region: str) -> set[str]:
        """What the job uses a region for, such as `input` and `output`."""
        return {self.schema.roles.get(register, "unknown") for register in self.users.get(region, ())}

    def names_by_role(self) -> dict[str, str]:
        """For each region in `users`, a name such as `weights` or `input_2`."""
        names, taken = {}, Counter[str]()
        for region in self.users:
            role = shared_role(self.roles(region))
            taken[role] += 1
            names[region] = role if taken[role] == 1 else f"{role}_{taken[role]}"
        return names


def shared_role(roles: set[str]) -> str:
    """The role of memory that is used in all of these."""
    if len(roles) == 1:
        return next(iter(roles))
    return "intermediate" if "output" in roles else "weights" if "weights" in roles else "constant"


def read_job(submission: Submission, regions: Iterable[Region], chip: Chip) -> Submitted:
    """Reads only the words. An address outside every region stays as it is, with no relocation."""
    memory, schema = _Regions(regions), schema_of(chip)
    fetched = _fetch(submission, memory, chip)
    base = memory.at(min(span.address for span, _ in fetched))
    assert base is not None
    users: dict[str, set[str]] = {}
    tasks = tuple(_task(span, words, base.address, memory, users, schema) for span, words in fetched)
    return Submitted(Job(tasks, submission.cores, submission.flags), base.name, users, schema)


class _Regions:
    def __init__(self, regions: Iterable[Region]) -> None:
        self._regions = sorted(regions, key=lambda region: region.address)
        self._starts = [region.address for region in self._regions]

    def at(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        return (
            self._regions[index] if index >= 0 and address < self._starts[index] + self._regions[index].size else None
        )

    def words(self, span: TaskSpan) -> Words | None:
        region, size = self.at(span.address), span.word_count * WORD_BYTES
        if region is None or span.address + size > region.address + region.size:
            return None
        return words_of(region.read(span.address - region.address, size)).copy()


def _fetch(submission: Submission, memory: _Regions, chip: Chip) -> list[tuple[TaskSpan, Words]]:
    fetched: list[tuple[TaskSpan, Words]] = []
    total = 0
    for number, span in enumerate(submission.tasks):
        words = memory.words(span)
        if words is None and span.enable_mask is not None and number and fetched[-1][0].core == span.core:
            # rknpu never reads the descriptors in the middle of a chain, so a program may leave them empty.
            previous = fetched[-1][1]
            address, units = (_last(previous, name, schema_of(chip)) for name in (_LINK, _LINK_AMOUNT))
            if address and units is not None:
                span = TaskSpan(address, chip.link_unit_words * (units + 1), span.core)
                words = memory.words(span)
        if words is None:
            raise InvalidSubmitError(f"task {number}: no buffer holds {span.word_count} words at {span.address:#x}")
        total += words.nbytes
        limits.check(total, limits.TENSOR_BYTES, "the size in bytes of the job's words")
        fetched.append((span, words))
    return fetched


def _last(words: Words, name: str, schema: Schema) -> int | None:
    """The quantity that a task leaves in a field, if it writes it."""
    field = schema.field(name)
    values = words["value"][words["offset"] == schema.register(field.register).offset]
    return field.quantity(field.extract(int(values[-1]))) if len(values) else None


@cache
def _address_registers(schema: Schema) -> tuple[Words, dict[int, str]]:
    """By offset: whether a register holds a data address, and its name."""
    names = {schema.register(name).offset: name for name in schema.roles}
    table = np.zeros(1 << 16, bool)
    table[list(names)] = True
    return table, names


def _in_use(words: Words, register: str, schema: Schema) -> bool:
    for field, wanted in _USED_WHEN.get(register, {}).items():
        if schema.has_field(field):
            value = _last(words, field, schema)
            return value is not None and bool(value) == wanted
    return True


def _task(
    span: TaskSpan, words: Words, base: int, memory: _Regions, users: dict[str, set[str]], schema: Schema
) -> Task:
    is_address, names = _address_registers(schema)
    offsets, values = words["offset"], words["value"]
    relocations = []
    for index in np.flatnonzero(is_address[offsets] & (words["target"] != 0)).tolist():
        address, register = int(values[index]), names[int(offsets[index])]
        region = memory.at(address)
        if region is not None and (address or _in_use(words, register, schema)):
            values[index] = address - region.address
            relocations.append(Relocation(index * WORD_BYTES, region.name))
            users.setdefault(region.name, set()).add(register)
    link = schema.register(schema.field(_LINK).register)
    values[(offsets == link.offset) & (values >= max(base, 1))] -= np.uint32(base)
    return Task(
        words.tobytes(),
        tuple(relocations),
        span.address - base,
        core=span.core,
        enable_mask=span.enable_mask,
        interrupt_mask=span.interrupt_mask,
        interrupt_clear=span.interrupt_clear,
        flags=span.flags,
    )
