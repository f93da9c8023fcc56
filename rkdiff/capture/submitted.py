"""A submit and the device's memory as a Job: words fetched, addresses turned into buffer and offset."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, Words, words_of
from rkdiff.kernel.submission import InvalidSubmitError, Submission, TaskSpan
from rkdiff.trace import Job, Relocation, Task
from rkdiff.util import limits

_LINK = "PC_BASE_ADDRESS.PC_SOURCE_ADDR"
_LINK_AMOUNT = "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
# Zero is a valid address on rocket, and also what an unused register holds. These say when such a register is in use.
_USED_WHEN = {
    "DPU_RDMA_RDMA_SRC_BASE_ADDR": ("DPU_RDMA_RDMA_FEATURE_MODE_CFG.MRDMA_DISABLE", False),
    "DPU_RDMA_RDMA_BS_BASE_ADDR": ("DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE", True),
    "DPU_RDMA_RDMA_BN_BASE_ADDR": ("DPU_RDMA_RDMA_NRDMA_CFG.NRDMA_DATA_USE", True),
    "DPU_RDMA_RDMA_EW_BASE_ADDR": ("DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE", False),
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


def read_job(submission: Submission, regions: Iterable[Region]) -> Submitted:
    """Reads only the words. An address outside every region stays as it is, with no relocation."""
    memory = _Regions(regions)
    fetched = _fetch(submission, memory)
    base = memory.at(min(span.address for span, _ in fetched))
    assert base is not None
    users: dict[str, set[str]] = {}
    tasks = tuple(_task(span, words, base.address, memory, users) for span, words in fetched)
    return Submitted(Job(tasks, submission.cores, submission.flags), base.name, users)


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


def _fetch(submission: Submission, memory: _Regions) -> list[tuple[TaskSpan, Words]]:
    fetched: list[tuple[TaskSpan, Words]] = []
    total = 0
    for number, span in enumerate(submission.tasks):
        words = memory.words(span)
        if words is None and span.enable_mask is not None and number and fetched[-1][0].core == span.core:
            # rknpu never reads the descriptors in the middle of a chain, so a program may leave them empty.
            previous = fetched[-1][1]
            address, pairs = _last(previous, _LINK), _last(previous, _LINK_AMOUNT)
            if address and pairs is not None:
                span = TaskSpan(address, 2 * (pairs + 1), span.core)
                words = memory.words(span)
        if words is None:
            raise InvalidSubmitError(f"task {number}: no buffer holds {span.word_count} words at {span.address:#x}")
        total += words.nbytes
        limits.check(total, limits.TENSOR_BYTES, "the size in bytes of the job's words")
        fetched.append((span, words))
    return fetched


def _last(words: Words, name: str) -> int | None:
    """The quantity that a task leaves in a field, if it writes it."""
    field = schema_of().field(name)
    values = words["value"][words["offset"] == schema_of().register(field.register).offset]
    return field.quantity(field.extract(int(values[-1]))) if len(values) else None


@cache
def _address_registers() -> tuple[Words, dict[int, str]]:
    """By offset: whether a register holds a data address, and its name."""
    names = {
        register.offset: register.name
        for register in schema_of().registers
        if register.block != "PC" and register.address_mask
    }
    table = np.zeros(1 << 16, bool)
    table[list(names)] = True
    return table, names


def _in_use(words: Words, register: str) -> bool:
    if register not in _USED_WHEN:
        return True
    field, wanted = _USED_WHEN[register]
    value = _last(words, field)
    return value is not None and bool(value) == wanted


def _task(span: TaskSpan, words: Words, base: int, memory: _Regions, users: dict[str, set[str]]) -> Task:
    is_address, names = _address_registers()
    offsets, values = words["offset"], words["value"]
    relocations = []
    for index in np.flatnonzero(is_address[offsets] & (words["target"] != 0)).tolist():
        address, register = int(values[index]), names[int(offsets[index])]
        region = memory.at(address)
        if region is not None and (address or _in_use(words, register)):
            values[index] = address - region.address
            relocations.append(Relocation(index * WORD_BYTES, region.name))
            users.setdefault(region.name, set()).add(register)
    link = schema_of().register(schema_of().field(_LINK).register)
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
