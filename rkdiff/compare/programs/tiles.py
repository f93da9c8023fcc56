"""Runs a program's submits, and puts each task's result in its place in the reference, which it finds by the values."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rkdiff.compare.programs.arrangements import BOXES, PIXEL_RUNS, Found, TensorSearch
from rkdiff.compare.programs.operands import KernelRange, OperandCheck, without_padding
from rkdiff.compare.programs.reference import ProgramReference
from rkdiff.compare.programs.search import Array
from rkdiff.compare.programs.task_data import TaskOperands, TaskResult, read_operands
from rkdiff.decode.view import TraceView
from rkdiff.layout.quantise import Quantisation
from rkdiff.numerics.patterns import as_nchw
from rkdiff.numerics.tolerance import result_allowance

NO_TASK = -1
_MOST_CORNERS = 16


class PlacedTile(NamedTuple):
    """A task's result at its place in an output."""

    task: int
    found: Found


class Misfit(NamedTuple):
    """A result that is no part of the reference, with what is known of the operands that it came from."""

    result: TaskResult
    cube: Array
    operands: TaskOperands
    kernels: KernelRange | None
    input_cubes: list[Array]
    inputs: list[Found | None]
    partly: Found | None
    """Where some of its values agree with the reference."""


@dataclass(eq=False)
class Mosaic:
    """One output, as the tasks' results fill it. The arrays are flat."""

    expected: Array
    """NCHW."""
    coding: Quantisation | None
    """How stored values stand for real ones; None where they are real."""
    step: float | None
    search: TensorSearch
    values: Array = field(init=False)
    owners: Array = field(init=False)
    """The first task that gave each value rightly, or else the one that should have."""
    right: list[PlacedTile] = field(default_factory=list)
    wrong: list[PlacedTile] = field(default_factory=list)
    repeats: list[tuple[PlacedTile, int]] = field(default_factory=list)
    """Right tiles that overlap an earlier one, each with that one's task."""

    @classmethod
    def of(
        cls, expected: Array, coding: Quantisation | None, step: float | None, reference: ProgramReference
    ) -> Mosaic:
        expected = as_nchw(expected)
        tolerance = result_allowance(expected, step, reference.expectation.slack).largest
        return cls(expected, coding, step, TensorSearch(expected, tolerance, reference.arrangements))

    def __post_init__(self) -> None:
        self.values = np.zeros(self.expected.size, np.float32)
        self.owners = np.full(self.expected.size, NO_TASK, np.int32)

    def decode(self, stored: Array) -> Array:
        real = stored.astype(np.float32)
        return (real - np.float32(self.coding.zero_point)) * np.float32(self.coding.scale) if self.coding else real

    def add(self, tile: PlacedTile) -> None:
        match, indices = tile.found.match, tile.found.indices
        owners = self.owners[indices]
        free = owners == NO_TASK
        self.values[indices[free]], self.owners[indices[free]] = match.values[free], tile.task
        self.search.take(tile.found)
        (self.right if match.is_whole else self.wrong).append(tile)
        if match.is_whole and not free.all():
            self.repeats.append((tile, int(owners.max())))

    def add_uniform(self, task: int, cube: Array) -> bool:
        """Puts a result at the first corner of an empty part where it is right. Its last channels may be padding."""
        empty = BOXES.of_tensor((self.owners == NO_TASK).reshape(self.expected.shape))
        corners = empty.copy()
        for axis in range(empty.ndim):
            corners.swapaxes(0, axis)[1:] &= ~empty.swapaxes(0, axis)[:-1]
        for corner in map(tuple, np.argwhere(corners)[:_MOST_CORNERS].tolist()):
            match = self.search.at(BOXES, corner, self.decode(cube)).match
            fits = np.asarray((match.agrees & empty[match.window]).all(axis=(1, 2)))
            if fits[0] and match.values.shape[1:] == cube.shape[1:]:
                channels = int(np.append(fits, False).argmin())
                self.add(PlacedTile(task, self.search.at(BOXES, corner, self.decode(cube[:channels]))))
                return True
        return False


class Assembly:
    """The outputs of a program, put together from its tasks' results."""

    def __init__(
        self, view: TraceView, results: list[TaskResult], mosaics: list[Mosaic], reference: ProgramReference
    ) -> None:
        self.view, self.mosaics, self.results = view, mosaics, results
        self.workload = reference.workload
        self.check = OperandCheck(reference, self.workload) if self.workload else None
        self.unreadable = [result.task for result in results if result.values is None]
        self.zero_kernels: set[int] = set()
        """The tasks whose last channels were left out, because their kernels are zero."""
        self.misfits: dict[int, Misfit] = {}
        self.strays: list[int] = []
        """The tasks for whose results the outputs have no room left."""

        cubes = self._cubes()
        unplaced = {}
        # A result that is one value throughout, as after a ReLU, fits anywhere. It takes a place that is left over.
        uniform = {task for task, cube in cubes.items() if cube.size > 1 and (cube == cube.flat[0]).all()}
        for result in sorted((each for each in results if each.task in cubes), key=lambda each: each.task in uniform):
            if result.task in uniform and any(
                mosaic.add_uniform(result.task, cubes[result.task]) for mosaic in mosaics
            ):
                continue
            found = None
            for mosaic in mosaics:
                found = mosaic.search.find(cubes[result.task], mosaic.decode)
                if found and found.match.is_whole:
                    mosaic.add(PlacedTile(result.task, found))
                    break
            else:
                unplaced[result.task] = result, found if len(mosaics) == 1 else None
        operands = read_operands(view, unplaced if self.check else ())
        for task, (result, partly) in unplaced.items():
            self.misfits[task] = self._misfit(result, cubes[task], operands.get(task, TaskOperands([], None)), partly)
        self._add_partial_sums()
        for misfit in self.misfits.values():
            self._add_wrong(misfit)

    def _cubes(self) -> dict[int, Array]:
        """Each result without its padding channels: the last ones, if their kernels are zero."""
        cubes = {result.task: result.values for result in self.results if result.values is not None}
        padded = [
            task for task, cube in cubes.items() if self.view.convolves[task] and (cube[-1] == cube[-1].flat[0]).all()
        ]
        for task, operands in read_operands(self.view, padded).items():
            if operands.weights and (kernels := len(without_padding(operands.weights.values))) < len(cubes[task]):
                cubes[task] = cubes[task][:kernels]
                self.zero_kernels.add(task)
        return cubes

    def _misfit(self, result: TaskResult, cube: Array, operands: TaskOperands, partly: Found | None) -> Misfit:
        check = self.check
        if check is None:
            return Misfit(result, cube, operands, None, [], [], partly)
        kernels, channels = None, len(cube)
        if check.weights is not None and operands.weights:
            kernels = check.find_weights(operands.weights)
            if not self.view.depthwise[result.task]:
                channels = kernels.channels if kernels else check.weights.shape[1]
        assert self.workload
        cubes = [operand.values[:channels] for operand in operands.inputs[: len(self.workload.inputs)]]
        return Misfit(
            result, cube, operands, kernels, cubes, [check.find_input(*each) for each in enumerate(cubes)], partly
        )

    def _add_partial_sums(self) -> None:
        """Tasks that each take some of the input channels give parts of a sum, which the host adds up."""
        parts = defaultdict(list)
        weights = self.check.weights if self.check else None
        for misfit in self.misfits.values():
            if weights is not None and misfit.kernels and misfit.kernels.channels < weights.shape[1]:
                parts[misfit.kernels.first, self._pixel(misfit), misfit.cube.shape].append(misfit)
        for misfits in parts.values():
            total = np.sum([self.mosaics[0].decode(misfit.cube) for misfit in misfits], axis=0)
            found = self.mosaics[0].search.find(total)
            if found and found.match.is_whole:
                self.mosaics[0].add(PlacedTile(misfits[0].result.task, found))
                for misfit in misfits:
                    del self.misfits[misfit.result.task]

    def _pixel(self, misfit: Misfit) -> tuple[int, int] | None:
        """The stacked row and the column of the output at which a task starts, by where its input lies."""
        found = misfit.inputs[0] if misfit.inputs else None
        if found is None or self.workload is None or found.arrangement not in (BOXES, PIXEL_RUNS):
            return None
        (*_, height, width), (*_, rows, _) = self.workload.input_shapes[0], self.workload.output_shapes[0]
        _, row, column = found.match.corner
        if found.arrangement is PIXEL_RUNS:
            row, column = divmod(column, width)
        attributes, task = self.workload.operations[0].attributes, misfit.result.task
        (down, across), pads = attributes.get("strides", (1, 1)), attributes.get("pads", (0, 0))
        top, left = (int(self.view[f"CNA_PAD_CON0.PAD_{side}"][task]) for side in ("TOP", "LEFT"))
        batch = max(row, 0) // height
        row -= batch * height
        return batch * rows + (max(row - top + pads[0], 0) // down if row else 0), max(
            column - left + pads[1], 0
        ) // across if column else 0

    def _add_wrong(self, misfit: Misfit) -> None:
        """Its place is the first that is still empty and agrees with what its operands or its right values show."""
        mosaic, cube = self.mosaics[0], misfit.cube
        if misfit.partly and (mosaic.owners[misfit.partly.indices] == NO_TASK).any():
            mosaic.add(PlacedTile(misfit.result.task, misfit.partly))
            return
        empty = BOXES.of_tensor((mosaic.owners == NO_TASK).reshape(mosaic.expected.shape))
        if self.check is None or not empty.any():
            self.strays.append(misfit.result.task)
            return
        channel, pixel = misfit.kernels.first if misfit.kernels else None, self._pixel(misfit)
        for known_channel, known_pixel in ((channel, pixel), (None, pixel), (channel, None), (None, None)):
            starts = known_channel, *(known_pixel or (None, None))
            part = empty[tuple(slice(start, None if start is None else start + 1) for start in starts)]
            if part.any():
                offsets = np.unravel_index(part.argmax(), part.shape)
                channel, row, column = (
                    int(offset) + (start or 0) for offset, start in zip(offsets, starts, strict=True)
                )
                break
        assert channel is not None
        arrangement, real = mosaic.search.arrangements[0], mosaic.decode(cube)
        if arrangement is BOXES and cube.shape[1] <= empty.shape[1] and cube.shape[2] <= 2 * empty.shape[2]:
            found = mosaic.search.at(BOXES, (channel, row, column), real)
        else:
            found = mosaic.search.at(PIXEL_RUNS, (channel, 0, row * empty.shape[2] + column), real)
        mosaic.add(PlacedTile(misfit.result.task, found))
