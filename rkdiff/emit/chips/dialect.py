"""The protocol of a chip's own register code, and the means to translate a task's description."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.registers import cna
from rkdiff.emit.registers.dpu import READER_MODE, operand_address
from rkdiff.emit.registers.settings import Address, BeyondHardwareError, Settings, Step, Why
from rkdiff.emit.tables import TableFunction
from rkdiff.emit.tiling.streamed import TilingRules, plan
from rkdiff.emit.tiling.tiles import Tile
from rkdiff.hardware.shipped_schemas import schema_of

if TYPE_CHECKING:
    from rkdiff.emit.ops.convolution import Convolution
    from rkdiff.emit.ops.work import Stored


class Translation:
    """One task's description, from which a dialect takes the fields that its chip has in another form."""

    def __init__(self, step: Step) -> None:
        assert step.settings.described is not None
        self.step, self.chip = step, step.settings.chip
        self.addresses: list[Address] = []
        """With `constants`, what the task reads on this chip alone."""
        self.constants: list[Stored] = []
        self.moved: dict[str, str] = {}
        """Addresses that go to another register on this chip, or to none."""
        self._fields = dict(step.settings.described)

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def label(self, name: str) -> int | str:
        return self._fields.get(name, (0, ""))[0]

    def get(self, name: str) -> int:
        return int(self.label(name))

    def why(self, name: str) -> Why:
        return self._fields.get(name, (0, "this task has no use for it"))[1]

    def take(self, name: str) -> int:
        quantity = self.get(name)
        self.drop(name)
        return quantity

    def drop(self, *names: str) -> None:
        for name in names:
            self._fields.pop(name, None)

    def set(self, register: str, why: Why, **quantities: int | str) -> None:
        self._fields |= {f"{register}.{name}": (quantity, why) for name, quantity in quantities.items()}

    def finish(self) -> Settings:
        """A field that is left, is not zero and has no place on this chip means that the task cannot be translated."""
        settings, schema = Settings(self.chip, final=True), schema_of(self.chip.name)
        for name, (quantity, why) in self._fields.items():
            if schema.has_field(name):
                field = schema.field(name)
                settings.set(field.register, why, **{field.name: quantity})
            elif quantity:
                raise BeyondHardwareError(f"it needs {name}, whose counterpart on the {self.chip} is not known")
        return settings


@dataclass(frozen=True)
class Dialect:
    prelude: tuple[str, ...]
    """What a convolution task writes first."""
    kept_in_deltas: frozenset[str]
    """Beside the prelude, the pointers and the addresses."""
    complete_convolution: Callable[[Convolution, list[Tile], list[Step]], Iterable[Step]]
    """Adds the chip's own fields to the description of each tile."""
    translate: Callable[[Translation], None]
    describe_table: Callable[[Settings, TableFunction, bool], None]
    """Adds to the description of a task that looks values up. The flag says that they are fp16."""
    tiling: TilingRules
    keeps_row_gaps: bool = False
    """A tile of one row states the gap to the next row. Otherwise only one with an addend does."""
    widens_tables: bool = False
    """Every fp16 table gives fp32, which a second task scales. Otherwise none does."""
    pads_activations: bool = False
    """In an activation without a table too, the channels that only fill the last atom count as real ones."""
    pools_half_means: bool = True
    """Otherwise an fp16 mean is a depthwise convolution."""
    turns_columns: bool = False
    """A map of one column runs as one row."""
    loads_tables_apart: bool = False
    """Each table has a task of its own, which ends by writing the second entry once more, past the table's end."""
    longest_delta_run: int = 0
    """Where set, the compiler writes full tasks again after this many, though the task counter holds more."""

    def convolution_steps(self, conv: Convolution) -> Iterable[Step]:
        if conv.spread != (1, 1) or conv.input.rows_are_images:
            raise BeyondHardwareError(f"the generator has no rules for such a convolution on the {conv.chip}")
        if self.turns_columns:
            conv = _as_row(conv)
        tiles = plan(conv, self.tiling)
        steps = cna.convolution_steps(conv, tiles)
        if self.keeps_row_gaps or conv.addend:
            by_tile_size(conv, tiles, steps, _keep_row_gap)
        if conv.addend:
            steps = [_with_one_addend_reader(conv.addend, *pair) for pair in zip(tiles, steps, strict=True)]
        return self.complete_convolution(conv, tiles, steps)

    def translated(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Steps that shared a description share its translation."""
        done: dict[Settings, tuple[Translation, Settings]] = {}
        for step in steps:
            if step.settings not in done:
                self.translate(task := Translation(step))
                done[step.settings] = task, task.finish()
            task, settings = done[step.settings]
            moved = ((task.moved.get(address.register, address.register), address) for address in step.addresses)
            addresses = (address._replace(register=register) for register, address in moved if register)
            made = step._replace(
                blocks=task.step.blocks, settings=settings, addresses=(*addresses, *task.addresses),
                constants=tuple(task.constants),
            )  # fmt: skip
            if step.table is None or not self.loads_tables_apart:
                yield made
            else:
                for number, table in enumerate(step.table):
                    entries = np.append(table, table[1])[None]
                    yield made._replace(settings=settings.copy(), table=entries, first_table=number)


def _as_row(conv: Convolution) -> Convolution:
    shape = conv.shape
    if shape.width > 1 or shape.out_width > 1 or shape.kernel_width > 1 or conv.input.packed:
        return conv
    top, left, bottom, right = shape.pads
    turned = replace(
        shape, height=1, width=shape.height, kernel_height=1, kernel_width=shape.kernel_height,
        strides=shape.strides[::-1], dilations=shape.dilations[::-1], pads=(left, top, right, bottom),
    )  # fmt: skip
    output, addend = conv.output.with_rows(1, shape.out_height), conv.addend
    return replace(
        conv, shape=turned, input=conv.input.with_rows(1, shape.height), output=output,
        addend=addend and addend.with_rows(1, shape.out_height),
    )  # fmt: skip


def _keep_row_gap(settings: Settings, conv: Convolution, tile: Tile) -> None:
    row, width = conv.output.strides.row, tile.columns.outputs
    why = f"the atoms of a row - this tile's width = {row} - {width} = {row - width}, even with one row"
    settings.set("DPU_DATA_CUBE_NOTCH_ADDR", why, NOTCH_ADDR_0=row - width, NOTCH_ADDR_1=row - width)


def _with_one_addend_reader(addend: FeatureMap, tile: Tile, step: Step) -> Step:
    step.settings.set(READER_MODE, "the element-wise reader fetches the addend alone", MRDMA_DISABLE=1, COMB_USE=0)
    address = operand_address(
        addend, (tile.image, tile.channels.start, tile.rows.first_output, tile.columns.first_output)
    )
    others = (each for each in step.addresses if each.buffer != addend.name or each.register.startswith("CNA"))
    return step._replace(addresses=(*others, address))


def by_tile_size(
    conv: Convolution, tiles: list[Tile], steps: list[Step], describe: Callable[[Settings, Convolution, Tile], None]
) -> None:
    """Tiles of one size share their settings, so each size is described once."""
    for settings, tile in {step.settings: tile for step, tile in zip(steps, tiles, strict=True)}.items():
        describe(settings, conv, tile)
