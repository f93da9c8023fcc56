"""Checks the operands that a task read against the seeded ones, and says how they differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rkdiff.compare.programs.arrangements import BOXES, Found, TensorSearch
from rkdiff.compare.programs.reference import ProgramReference
from rkdiff.compare.programs.regions import FEATURES, MATRIX, is_or_are, region
from rkdiff.compare.programs.scales import fitted_kernels
from rkdiff.compare.programs.search import Array, Match, Volume
from rkdiff.compare.programs.seeded import holds_operand
from rkdiff.compare.programs.task_data import Operand
from rkdiff.execute import values
from rkdiff.trace import Tensor
from rkdiff.workload.model import Workload

_PLAIN_WEIGHTS = {"OIHW": (0, 1, 2, 3), "OHWI": (0, 2, 3, 1), "HWOI": (2, 3, 0, 1), "HWIO": (2, 3, 1, 0)}
_PLAIN_INPUTS = {"NCHW": (0, 1, 2, 3), "NHWC": (0, 2, 3, 1)}
_INPUT_STEPS = 1.01
"""The fitted scale of an int8 input may round a value the other way."""
_COARSE_SHARE = 1 / 8
"""A float that lies this close to the seeded one has lost low bits, as on its way through a narrower type."""
_COARSE = "in the right place, but rounded more coarsely than float16"


class KernelRange(NamedTuple):
    """The part of the seeded weights that a task has."""

    first: int
    first_channel: int
    channels: int


class OperandCheck:
    """For a named op. Its methods that end in `_fault` give a clause, such as `its weights are all zero`."""

    def __init__(self, reference: ProgramReference, workload: Workload) -> None:
        self._reference = reference
        self.weights = workload.constant("weights")
        self.is_matmul = workload.name.startswith("matmul_")
        self.nouns = MATRIX if self.is_matmul else FEATURES
        self._stored = [
            values.encode(np.asarray(array), tensor)
            for array, tensor in zip(reference.expectation.inputs, reference.inputs, strict=True)
        ]
        self._inputs = [self._search(stored) for stored in self._stored]

    def _search(self, stored: Array) -> TensorSearch:
        return TensorSearch(stored, 0.0 if stored.dtype.kind == "f" else _INPUT_STEPS, self._reference.arrangements)

    @cached_property
    def _weight_volume(self) -> Volume:
        assert self.weights is not None
        return Volume(_by_tap(self.weights))

    def find_input(self, number: int, cube: Array) -> Found | None:
        return self._inputs[number].find(cube)

    def find_weights(self, operand: Operand) -> KernelRange | None:
        """None unless all its kernels are consecutive seeded ones."""
        assert self.weights is not None
        stored = without_padding(operand.values)
        match = self._weights_match(stored, self.weights, self._weight_volume)
        if match is None or not match.is_whole or stored.shape[2:] != self.weights.shape[2:] or any(match.corner[2:]):
            return None
        return KernelRange(match.corner[0], match.corner[1], match.values.shape[1]) if min(match.corner) >= 0 else None

    def _weights_match(self, stored: Array, weights: Array, volume: Volume | None = None) -> Match | None:
        if stored.dtype.kind == "f":
            return (volume or Volume(_by_tap(weights))).find(_by_tap(stored))
        numbers, _ = fitted_kernels(stored, weights)
        if not (numbers >= 0).any():
            return None
        first = int((numbers - np.arange(len(numbers)))[numbers >= 0][0])
        block = _by_tap(stored[: len(weights) - first, : weights.shape[1]])
        agrees = (numbers == first + np.arange(len(numbers)))[: len(block), None, None]
        return Match((first, 0, 0), (), block, np.broadcast_to(agrees, block.shape))

    def weights_fault(self, operand: Operand, kernel_group: int, channel_group: int) -> str:
        assert self.weights is not None
        weights, stored = self.weights, without_padding(operand.values)
        if not stored.any():
            return "its weights are all zero"
        variants = {
            "has the rows and columns of each kernel swapped": weights.swapaxes(2, 3),
            "has each kernel turned by 180 degrees": weights[:, :, ::-1, ::-1],
            "has each kernel upside down": weights[:, :, ::-1],
            "has each kernel mirrored left to right": weights[:, :, :, ::-1],
            "has the matrix transposed"
            if self.is_matmul
            else "has kernels and input channels swapped": weights.swapaxes(0, 1),
        }
        for order, variant in _misread(weights, _PLAIN_WEIGHTS):
            wrong_source = f"takes their array for {order}, and it is OIHW"
            variants.setdefault(
                "has the matrix transposed, with K and N mixed up" if self.is_matmul else wrong_source, variant
            )
        for change, variant in variants.items():
            match = self._weights_match(stored, variant) if variant.shape[2:] == stored.shape[2:] else None
            if match and _covers(match, stored):
                return f"the packing of its weights {change}"
        if stored.dtype.kind == "f" and stored.shape[2:] == weights.shape[2:]:
            near = self._weights_match(stored, weights, Volume(_by_tap(weights), _near(_by_tap(weights))))
            if near and _covers(near, stored):
                return f"its weights are {_COARSE}"
        blocks = f"the chip reads them in blocks of {kernel_group} kernels by {channel_group} channels"
        seeded = weights.astype(stored.dtype) if stored.dtype.kind == "f" else None
        if seeded is not None and (order := _plain_order(operand.memory, seeded, _PLAIN_WEIGHTS)):
            return f"its weights lie in plain {order} order, but {blocks}"
        match = self._weights_match(stored, weights, self._weight_volume)
        nouns = ("column", "row", "") if self.is_matmul else ("kernel", "input channel", "tap")
        if match and (part := _partial(match, nouns)):
            zero = not match.values[~match.agrees].any()
            return f"its weights are {'zero or cut short' if zero else 'mispacked'}: {part}" + (
                "" if zero else f", and {blocks}"
            )
        if match or (seeded is not None and _holds_values(operand.memory, seeded)):
            return f"its weights are packed in the wrong order: {blocks}"
        return "its weights are not the seeded ones" + ("" if seeded is not None else f", or are mispacked: {blocks}")

    def input_fault(
        self, number: int, operand: Operand, cube: Array, found: Found | None, lanes: int, packed: bool
    ) -> str:
        """The task's registers read its input as `packed` pixels, or else in planes of `lanes` channels."""
        layout = "packed pixels (NHWC)" if packed else f"planes of {lanes} channels (NC1HWC2)"
        name, stored = "second input" if number else "input", self._stored[number]
        if not cube.any():
            return f"its {name} is all zero"
        for other in (other for other in range(len(self._stored)) if other != number):
            if (elsewhere := self.find_input(other, cube)) and elsewhere.match.is_whole:
                return (
                    f"it reads the {'second' if other else 'first'} input in place of the "
                    f"{'second' if number else 'first'}"
                )
        # One plane, like packed pixels, is in NHWC order by right.
        orders = _PLAIN_INPUTS if len(cube) > lanes else {"NCHW": _PLAIN_INPUTS["NCHW"]} if len(cube) > 1 else {}
        if stored.dtype == cube.dtype and (order := _plain_order(operand.memory, stored, orders)):
            order = {"NCHW": "column-major", "NHWC": "row-major"}[order] if self.is_matmul else order
            return f"its {name} lies in plain {order} order, but its registers read {layout}"
        variants = {
            "with rows and columns swapped": stored.swapaxes(1, 2) if self.is_matmul else stored.swapaxes(2, 3),
            "with its channels in reverse order": stored[:, ::-1],
        }
        for order, variant in _misread(stored, _PLAIN_INPUTS):
            variants[f"as if its array were {'transposed' if self.is_matmul else order}"] = variant
        for change, variant in variants.items():
            if (match := self._search(variant).find(cube)) and is_all_of(match, cube):
                return f"its {name} is packed {change}"
        if stored.dtype.kind == "f":
            near = TensorSearch(stored, _near(stored), self._reference.arrangements).find(cube)
            if near and is_all_of(near, cube):
                return f"its {name} is {_COARSE}"
        if found and found.arrangement is BOXES and (part := _partial(found.match, self.nouns[1:])):
            if not found.match.values[~found.match.agrees].any():
                return f"its {name} is not all copied in, or is read past its end: {part}, and the rest is zero"
            return f"its {name} does not lie as its strides read it: {part}"
        if found or (stored.dtype == cube.dtype and _holds_values(operand.memory, stored)):
            return f"its {name} is packed in another order than its registers read, which is {layout}"
        wide = np.asarray(self._reference.expectation.inputs[number], np.float32)
        if holds_operand([operand.memory.tobytes()], wide):
            return f"its {name} is float32, and its registers read {cube.dtype}"
        return f"its {name} is not the seeded one"

    def real(self, number: int, cube: Array) -> Array:
        tensor: Tensor = self._reference.inputs[number]
        return values.decode(cube, tensor) if cube.dtype.name == tensor.dtype else cube.astype(np.float32)


def without_padding(stored: Array) -> Array:
    """Without the last kernels or channels that are zero throughout, which only fill a group."""
    for axis in range(stored.ndim - 2):
        rows = stored.swapaxes(0, axis).reshape(stored.shape[axis], -1)
        used = np.flatnonzero(rows.any(axis=1))
        if len(used):
            stored = stored.swapaxes(0, axis)[: used[-1] + 1].swapaxes(0, axis)
    return stored


def is_all_of(found: Found, cube: Array) -> bool:
    """Whether a task's input is a part of the seeded one. Only padding may hang over the last channel."""
    channels = len(found.arrangement.of_block(without_padding(cube[None])[0] if cube.any() else cube))
    return _covers(found.match, cube) and (found.arrangement is not BOXES or len(found.match.values) >= channels)


def _covers(match: Match, block: Array) -> bool:
    """A block that overlaps an array by only a corner may agree there by its packing alone."""
    return match.is_whole and 2 * match.values.size >= int(np.count_nonzero(block))


def _near(operand: Array) -> Array:
    """The tolerance within which a value counts as the operand's, coarsely rounded."""
    magnitude = np.abs(operand, dtype=np.float32)
    return np.asarray(_COARSE_SHARE * np.maximum(magnitude, np.finfo(np.float16).smallest_normal))


def _misread(operand: Array, orders: Mapping[str, tuple[int, ...]]) -> Iterator[tuple[str, Array]]:
    """What a packer sees that takes the operand's array to have its axes in another order."""
    for name, axes in orders.items():
        variant = operand.reshape([operand.shape[axis] for axis in axes]).transpose(np.argsort(axes))
        if not np.array_equal(variant, operand):
            yield name, variant


def _holds_values(memory: Array, operand: Array) -> bool:
    """Whether the memory holds the operand's values in any order."""
    ours, theirs = (np.sort(array[array != 0]) for array in (memory, operand))
    return np.array_equal(ours, theirs) or holds_operand([memory.tobytes()], operand)


def _by_tap(weights: Array) -> Array:
    return weights.reshape(*weights.shape[:2], -1)


def _plain_order(memory: Array, operand: Array, orders: Mapping[str, tuple[int, ...]]) -> str:
    """The order of axes in which the memory holds the operand, or a slice of it, without any blocking."""
    held = memory[memory != 0][: np.count_nonzero(operand)].tobytes()
    for name, axes in orders.items():
        ordered = operand.transpose(axes).ravel()
        if held in ordered[ordered != 0].tobytes():
            return name
    return ""


def _partial(match: Match, nouns: tuple[str, ...]) -> str:
    """Which part of a block is right, or which is wrong, if either has a name."""
    starts = [max(start, 0) for start in match.corner]
    wrong = region(~match.agrees, nouns, starts)
    if wrong and match.agrees.mean() >= 0.5:
        return f"{wrong} {is_or_are(wrong)} wrong"
    # A value here and there agrees by chance, so only whole rows of the block count as right.
    for axis in range(match.agrees.ndim):
        whole = match.agrees.all(axis=tuple(other for other in range(3) if other != axis), keepdims=True)
        if whole.any() and (right := region(np.broadcast_to(whole, match.agrees.shape), nouns, starts)):
            return f"only {right} {is_or_are(right)} right"
    return ""
