"""Tasks as rocket needs them: it starts each alone, on any core, and waits only for the DPU."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from rkdiff.decode.rockchip import CONTROL_BLOCK
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_BITS, START_TARGET, WORD, WRITE_FLAG, target_of, words_of

_LINK_REGISTERS = ("PC_BASE_ADDRESS", "PC_REGISTER_AMOUNTS")

Word = tuple[int, int, int]
"""Offset, value and target."""


def start_value(commands: bytes, otherwise: int) -> int:
    words = words_of(commands)
    starts = words["value"][words["target"] == START_TARGET]
    return int(starts[-1]) if len(starts) else otherwise


class Expander:
    """Follows one core's register groups from task to task, also across jobs."""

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
        self._starts = dict.fromkeys(self._start_bits, 0)
        self._groups: dict[tuple[int, int], dict[int, Word]] = defaultdict(dict)

    def expand(self, commands: bytes, start: int) -> bytes:
        """The task with all that it inherits written out, and with no link."""
        own: list[Word] = words_of(commands).tolist()
        for word in own:
            if word[2] in self._starts:
                self._group(word[2])[word[0]] = word
        started = [target for target, bit in self._start_bits.items() if start & bit]
        # Groups keep the order of the first task that wrote them, so a block's S_POINTER still comes first.
        whole = [word for target in started for word in self._group(target).values()]
        for target in started:
            self._starts[target] += 1
        if not set(own).issuperset(whole):
            own = whole + [word for word in own if word[2] not in started]
        unlinked = [(offset, 0 if (offset, target) in self._links else value, target) for offset, value, target in own]
        # The hardware fetches words in whole units, and the start word has to stay the last.
        return np.array([(0, 0, 0)] * (-len(unlinked) % self._chip.link_unit_words) + unlinked, WORD).tobytes()

    def _group(self, target: int) -> dict[int, Word]:
        return self._groups[target, self._starts[target] % self._chip.register_groups]
