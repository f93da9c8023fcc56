"""The protocol of a chip's own register code, and the means to translate a task's description."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.registers import cna
from rkdiff.emit.registers.dpu import READER_MODE, operand_address
from rkdiff.emit.registers.settings import Address, BeyondHardwareError, Settings, Step, Why
from rkdiff.emit.tiling.streamed import plan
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
    strips_from_right: bool
    fills_weight_banks: bool = False
    """A pointwise convolution takes only as many kernels at a time as the weight banks hold, and keeps its rows."""
    tables_a_task: int = 2
    longest_delta_run: int = 0
    """Where set, the compiler writes full tasks again after this many, though the task counter holds more."""

    def convolution_steps(self, conv: Convolution) -> Iterable[Step]:
        if conv.spread != (1, 1) or conv.input.rows_are_images:
            raise BeyondHardwareError(f"the generator has no rules for such a convolution on the {conv.chip}")
        tiles = plan(conv, self.strips_from_right, self.fills_weight_banks)
        steps = cna.convolution_steps(conv, tiles)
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
            made = step._replace(
                blocks=task.step.blocks, settings=settings, addresses=(*step.addresses, *task.addresses),
                constants=tuple(task.constants),
            )  # fmt: skip
            if step.table is None or self.tables_a_task == len(step.table):
                yield made
            else:
                yield from (made._replace(table=table[None], first_table=n) for n, table in enumerate(step.table))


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
