"""Tasks as rocket needs them. It starts each one alone, and may give each job to another core."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from rkdiff.decode.rockchip import CONTROL_BLOCK
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, WORD, WRITE_FLAG, target_of, words_of

_LINK_REGISTERS = ("PC_BASE_ADDRESS", "PC_REGISTER_AMOUNTS")
_REUSE_FIELDS = ("CNA_CBUF_CON0.DATA_REUSE", "CNA_CBUF_CON0.WEIGHT_REUSE")

Word = tuple[int, int, int]
"""Offset, value and target."""


def start_value(commands: bytes, otherwise: int) -> int:
    words = words_of(commands)
    starts = words["value"][words["target"] == START_TARGET]
    return int(starts[-1]) if len(starts) else otherwise


def without_reuse(commands: bytes, chip: Chip) -> bytes:
    """The task, made to fetch its features and weights instead of taking what the task before left in the CBUF."""
    words, schema = words_of(commands).copy(), schema_of(chip)
    for field in map(schema.field, _REUSE_FIELDS):
        register = schema.register(field.register)
        writes = (words["offset"] == register.offset) & (words["target"] == target_of(schema, register))
        words["value"][writes] &= ~np.uint32(field.mask)
    return words.tobytes()


class Expander:
    """Follows one core's register groups and lookup tables from task to task, also across jobs."""

    def __init__(self, chip: Chip) -> None:
        self._chip, schema = chip, schema_of(chip)
        self._start_bits = {
            target | WRITE_FLAG: START_BITS[block]
            for block, target in schema.enums["target"].items()
            if block in START_BITS and block != CONTROL_BLOCK
        }
        self._links = {
            (register.offset, target_of(schema, register)) for register in map(schema.register, _LINK_REGISTERS)
        }
        self._table_setup = schema.register("DPU_LUT_ACCESS_CFG").offset
        self._table_write = schema.field("DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE").mask
        self._table_port = schema.register("DPU_LUT_ACCESS_DATA").offset
        self._starts = dict.fromkeys(self._start_bits, 0)
        self._groups: dict[tuple[int, int], dict[int, Word]] = defaultdict(dict)
        self._tables: dict[Word, list[Word]] = {}
        self.table_words = b""
        """Words that load the tables which the tasks so far have left in the core. They can go in front of a task."""

    def expand(self, commands: bytes, start: int) -> bytes:
        """The task with all the registers that it inherits written out, and with no link."""
        own: list[Word] = words_of(commands).tolist()
        loading = self._note_tables(own)
        for index, word in enumerate(own):
            if word[2] in self._starts and index not in loading:
                self._group(word[2])[word[0]] = word
        started = [target for target, bit in self._start_bits.items() if start & bit]
        # Groups keep the order of the first task that wrote them, so a block's S_POINTER still comes first.
        whole = [word for target in started for word in self._group(target).values()]
        for target in started:
            self._starts[target] += 1
        if not set(own).issuperset(whole):
            own = whole + [word for index, word in enumerate(own) if word[2] not in started or index in loading]
        return self._packed([(at, 0 if (at, target) in self._links else value, target) for at, value, target in own])

    def _note_tables(self, words: list[Word]) -> set[int]:
        """Remembers the tables that a task loads, and returns the indices of the words that load them."""
        loading: set[int] = set()
        table: list[Word] | None = None
        for index, word in enumerate(words):
            if word[0] == self._table_setup:
                table = [] if word[1] & self._table_write else None
                if table is not None:
                    self._tables.pop(word, None)
                    self._tables[word] = table
            if table is not None and word[0] in (self._table_setup, self._table_port):
                table.append(word)
                loading.add(index)
        if loading:
            self.table_words = self._packed([word for table in self._tables.values() for word in table])
        return loading

    def _packed(self, words: list[Word]) -> bytes:
        # The hardware fetches words in whole units, and the start word has to stay the last.
        return np.array([(0, 0, 0)] * (-len(words) % self._chip.link_unit_words) + words, WORD).tobytes()

    def _group(self, target: int) -> dict[int, Word]:
        return self._groups[target, self._starts[target] % self._chip.register_groups]
