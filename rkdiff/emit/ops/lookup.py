"""The work before and after a task that uses the lookup tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rkdiff.emit.activation import Activation
from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.ops.copy import Block, cubes
from rkdiff.emit.ops.work import MapUse, Stored, Work, translated
from rkdiff.emit.registers import dpu, stages, words
from rkdiff.emit.registers.settings import Step
from rkdiff.emit.tables import TableFunction
from rkdiff.hardware.chip import Chip
from rkdiff.hardware.dtype import FLOAT32, INT8
from rkdiff.hardware.words import CLOSING_WORDS
from rkdiff.trace import Buffer, Tensor

_LISTED_WRITE = np.dtype([("unused", "<u2"), ("offset", "<u2"), ("value", "<u4")])


def with_tables(
    activation: Activation | None, output: FeatureMap, make: Callable[[FeatureMap], Work], padded: bool = False
) -> list[Work]:
    """The work that `make` gives for a map to write into, with all that a table activation needs round it."""
    if activation is None or activation.table is None:
        return [make(output)]
    load = TableLoad(output.chip, activation.table)
    dialect = dialect_of(output.chip)
    if output.dtype.is_integer or not (dialect.widens_tables if dialect else not activation.table.bounded):
        return [load, make(output)]
    wide = replace(output, dtype=FLOAT32)
    return [load, make(wide), Narrowing(activation.table, wide, output, padded)]


@dataclass(frozen=True)
class TableLoad(Work):
    """Entries are register writes, and need a task to carry them: one that copies an atom onto itself."""

    chip: Chip
    function: TableFunction

    def maps(self) -> Iterable[MapUse]:
        return ()

    def steps(self) -> Iterable[Step]:
        return [_loading(self.chip, self.function)]

    def constants(self, with_data: bool) -> Iterable[Stored]:
        return [_carrier(self.chip, self.function)]


@cache
def _carrier(chip: Chip, function: TableFunction) -> Stored:
    """Nothing needs what the buffer of that atom holds. The vendor lists the task's own writes in it."""
    name, steps = function.name, translated([_loading(chip, function)])
    written = np.concatenate([words.template(step, None, prelude=False)[0][:-CLOSING_WORDS] for step in steps])
    listed = np.zeros(len(written), _LISTED_WRITE)
    listed["offset"], listed["value"] = written["offset"], written["value"]
    tensor = Tensor(name, "constant", "uint64", (), name, layout="plain")
    return Buffer(name, "constant", listed.nbytes, listed.tobytes()), tensor


@cache
def _loading(chip: Chip, function: TableFunction) -> Step:
    channels = chip.atom_channels(INT8)
    atom = FeatureMap(function.name, (1, channels, 1, 1), chip, INT8, "constant")
    why = f"the task that loads the tables of {function.name} copies one atom onto itself"
    settings = dpu.moving(dpu.from_memory(atom, atom), dpu.Cube(channels, channels, 1, 1, why, why, why), atom, atom)
    return dpu.step(settings, atom, (0, 0, 0, 0), atom, (0, 0, 0, 0))._replace(table=function.entries)


@dataclass(frozen=True)
class Narrowing(Work):
    """An unbounded function leaves the tables scaled past fp16's range, as fp32. This scales it back, in place."""

    function: TableFunction
    input: FeatureMap
    output: FeatureMap
    padded: bool
    """The channels that only fill the last atom count as real ones, as they did in the task before."""

    def maps(self) -> Iterable[MapUse]:
        return [MapUse(self.output, written=True)]

    def steps(self) -> Iterator[Step]:
        source, target = self.input, self.output
        common = dpu.from_memory(source, target)
        dpu.read_wide(common, source)
        stages.multiply_in_halves(common, 1 / self.function.output_factor, "the unit of a table entry")
        for cube, position in cubes(Block.whole(target), self.padded, source, target):
            yield dpu.wide_step(common, cube, source, target, position)
