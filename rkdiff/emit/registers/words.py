"""The words of a task: the order of its registers, what a delta leaves out, and the words that close it."""

from __future__ import annotations

from functools import cache
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.chips import dialect_of
from rkdiff.emit.registers.settings import Step
from rkdiff.hardware.chip import DEFAULT_CHIP, Chip
from rkdiff.hardware.schema import Register
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, MARKER_TARGET, START_BITS, START_TARGET, WORD, Words, target_of

_CNA_PRELUDE = ("CNA_CBUF_CON0", "CNA_DCOMP_REGNUM", "CNA_DCOMP_CTRL", "CNA_CONV_CON1")
"""Written ahead of the group pointers, and again in their places."""
_BODIES = {
    "CNA": ("CNA_CONV_CON1", "CNA_PAD_CON1"),
    "CORE": ("CORE_MISC_CFG", "CORE_RESERVED_3030"),
    "DPU": ("DPU_FEATURE_MODE_CFG", "DPU_LUT_LO_SLOPE_SHIFT"),
    "DPU_RDMA": ("DPU_RDMA_RDMA_DATA_CUBE_WIDTH", "DPU_RDMA_RDMA_EW_SURF_NOTCH"),
    "PPU": ("PPU_DATA_CUBE_IN_WIDTH", "PPU_MISC_CTRL"),
    "PPU_RDMA": ("PPU_RDMA_RDMA_CUBE_IN_WIDTH", "PPU_RDMA_RDMA_DATA_FORMAT"),
}
"""A full task writes each block's registers from the first to the second, by offset."""
_NEVER_WRITTEN = {"CNA_CLK_GATE"}
_POINTERS = {
    "DPU": "DPU_S_POINTER", "DPU_RDMA": "DPU_RDMA_RDMA_S_POINTER",
    "PPU": "PPU_S_POINTER", "PPU_RDMA": "PPU_RDMA_RDMA_S_POINTER",
}  # fmt: skip
_KEPT_IN_DELTAS = {"CNA_FC_DATA_SIZE0", "CNA_FC_DATA_SIZE1", "DPU_WDMA_SIZE_0", "DPU_WDMA_SIZE_1"}
"""Like the prelude, pointers and addresses, these are in every delta whether they changed or not."""
_CMAC_START = 0x02
ALL_INTERRUPTS = 2**17 - 1

CLOSING_REASONS = {
    "PC_BASE_ADDRESS": "the offset of the next task, a multiple of {alignment} bytes; the last task has no link",
    "PC_REGISTER_AMOUNTS": "ceil(the next task's words, closing ones included / {unit}) - 1; 0 in the last task",
    "PC_REGISTER_AMOUNTS.RESERVED_0": "in a convolution task with a link, the cores that share the op - 1",
    "PC_OPERATION_ENABLE": "a bit for each block that the task starts",
}
"""By register, or by field where that has a reason of its own."""
TABLE_REASONS = {
    "DPU_LUT_ACCESS_CFG": "each of the two tables is opened for writing at entry 0; this is the upper one",
    "DPU_LUT_ACCESS_DATA": "written once for each entry, round(f(x) * the function's output factor); this is the last",
}


@cache
def registers_of(chip: Chip, blocks: tuple[str, ...]) -> tuple[str, ...]:
    """What a full task writes after the prelude."""
    names = [_POINTERS[block] for block in blocks if block in _POINTERS]
    for block in blocks:
        names += [register.name for register in sorted(_body(chip, block), key=lambda register: register.offset)]
    return tuple(name for name in names if name not in _NEVER_WRITTEN)


def _body(chip: Chip, block: str) -> list[Register]:
    """The schema of a chip with a dialect has only the registers that tasks write."""
    schema = schema_of(chip.name)
    if dialect_of(chip):
        return [each for each in schema.registers if each.block == block and not each.name.endswith("S_POINTER")]
    first, last = (schema.register(name).offset for name in _BODIES[block])
    return [register for register in schema.registers if first <= register.offset <= last]


@cache
def enable_mask(blocks: tuple[str, ...]) -> int:
    bits = {_CMAC_START if block == "CMAC" else START_BITS[block] for block in blocks}
    return sum(bits | {START_BITS["PC"]} if "CNA" in blocks else bits)


@cache
def interrupt_mask(blocks: tuple[str, ...]) -> int:
    """A task is done when its last block is, in either register group. The bits are the same on every chip."""
    last = "PPU" if "PPU" in blocks else "DPU"
    return schema_of(DEFAULT_CHIP.name).register("PC_INTERRUPT_MASK").pack(**{f"{last}_0": 1, f"{last}_1": 1})


def template(step: Step, before: Step | None, prelude: bool) -> tuple[Words, dict[str, int]]:
    """A task's words without addresses, and the index of each register's word. With `before`, it is a delta."""
    chip, values = step.settings.chip, step.settings.values
    dialect = dialect_of(chip)
    head = (dialect.prelude if dialect else _CNA_PRELUDE) if prelude and "CNA" in step.blocks else ()
    body = registers_of(chip, step.blocks)
    if before:
        held, old = set(registers_of(chip, before.blocks)) - _always_written(chip), before.settings.values
        if step.packed:
            held -= set(registers_of(chip, ("CNA",)))
        body = tuple(name for name in body if name not in held or values.get(name, 0) != old.get(name, 0))
    blank, indices = _blank(chip, head + body, 0 if step.table is None else step.table.size + len(step.table))
    words = blank.copy()
    words["value"][: len(head + body)] = np.fromiter(map(values.get, head + body, repeat(0)), np.uint32)
    if step.table is not None:
        words[len(head + body) : -CLOSING_WORDS] = _table_words(chip, step.table, step.first_table)
    return words, indices


def closing_words(chip: Chip, mask: int, link: tuple[int, int] | None, cores: int) -> list[tuple[int, int, int]]:
    """`link` is the offset of the next task and its number of words."""
    schema = schema_of(chip.name)
    address, amount = schema.register("PC_BASE_ADDRESS"), schema.register("PC_REGISTER_AMOUNTS")
    target, where, length = target_of(schema, address), (0, 0, 0), 0
    if link:
        source = address.field("PC_SOURCE_ADDR")
        where = address.offset, source.pack(link[0] >> source.shift), target
        others = cores - 1 if mask & START_BITS["CNA"] else 0
        length = amount.pack(PC_DATA_AMOUNT=chip.link_amount(link[1]), **{"RESERVED_0": others} if others else {})
    start = schema.register("PC_OPERATION_ENABLE").offset
    return [where, (amount.offset, length, target), (0, 0, MARKER_TARGET), (start, mask, START_TARGET)]


@cache
def _always_written(chip: Chip) -> set[str]:
    addresses = {register.name for register in schema_of(chip.name).registers if register.address_mask}
    dialect = dialect_of(chip)
    return {*(dialect.kept_in_deltas if dialect else _KEPT_IN_DELTAS), *_POINTERS.values(), *addresses}


@cache
def _word_of(chip: Chip, name: str) -> tuple[int, int, int]:
    schema = schema_of(chip.name)
    return schema.register(name).offset, 0, target_of(schema, schema.register(name))


@cache
def _blank(chip: Chip, names: tuple[str, ...], further: int) -> tuple[Words, dict[str, int]]:
    """Words that write zero to these registers, with room for further words and for the closing ones."""
    rows = [_word_of(chip, name) for name in names] + [(0, 0, 0)] * (further + CLOSING_WORDS)
    return np.array(rows, WORD), {name: index for index, name in enumerate(names)}


def _table_words(chip: Chip, tables: NDArray[np.int32], first: int) -> Words:
    """For each table, a word that opens it and one for each entry."""
    access = schema_of(chip.name).register("DPU_LUT_ACCESS_CFG")
    words = np.empty((len(tables), 1 + tables.shape[1]), WORD)
    words[:], words[:, 0] = _word_of(chip, "DPU_LUT_ACCESS_DATA"), _word_of(chip, access.name)
    words["value"][:, 0] = [access.pack(LUT_TABLE_ID=first + n, LUT_ACCESS_TYPE=1) for n in range(len(tables))]
    words["value"][:, 1:] = tables.view(np.uint32)
    return words.ravel()
