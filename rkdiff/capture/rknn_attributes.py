"""The attributes of a `.rknn`'s ops, and the normalisation of its inputs."""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping
from typing import Any

from rkdiff.capture import bson
from rkdiff.capture.flatbuffer import Table
from rkdiff.capture.rknn_container import Slots
from rkdiff.trace import Origin

UNREAD = "unread_attributes"
"""An op has this attribute if the file holds its real ones only in a form that rkdiff cannot read."""
_NORMALISATION = "normalisation"
_AXIS = {"axis": 0}
_EXTREME = {"axis": 0, "keepdims": 1, "select_last_index": 0}
_TABLES: dict[int, Mapping[str, object]] = {
    19: _AXIS,  # Concat
    25: {"perm": ()},  # Transpose
    26: {  # Resize. It has no slot for `antialias` or `axes`, so the runtime cannot know of them.
        "coordinate_transformation_mode": "half_pixel",
        "cubic_coeff_a": -0.75,
        "exclude_outside": 0,
        "extrapolation_value": 0.0,
        "mode": "nearest",
        "nearest_mode": "round_prefer_floor",
    },
    30: {"mode": "constant"},  # Pad
    33: {"blocksize": 0},  # SpaceToDepth
    50: _AXIS,  # Gather
    51: _EXTREME,  # ArgMax
    52: _EXTREME,  # ArgMin
    61: _AXIS,  # exSoftmax13
    64: _AXIS,  # LogSoftmax
    83: {"fmod": 0},  # Mod
    89: {"axis": 0, "largest": 0, "sorted": 0},  # TopK
    90: _AXIS,  # Hardmax
    93: _AXIS,  # OneHot
}
"""For each kind of table: its attributes in the order of their slots, each with the value of an absent one."""
_MOST_PARAMETERS = 16
_MOST_DESCRIPTION_CHARACTERS = 4 * 1024 * 1024


def attributes_of(op: Table, slots: Slots, *, on_cpu: bool) -> dict[str, str]:
    """Each value is JSON. Most ops have their attributes twice: as BSON, and in a table for their kind of op."""
    document = bson.read_document(bytes(op.blob(slots.attributes)))
    found = {name: value.get("value") if isinstance(value, dict) else value for name, value in document.items()}
    kind = op.integer(slots.parameter_kind, "u1")
    if kind and not found and (table := op.table(slots.parameters)):
        found = {
            name: _value(table, slot, default) for slot, (name, default) in enumerate(_TABLES.get(kind, {}).items())
        }
        if on_cpu and any(map(table.has, range(len(found), _MOST_PARAMETERS))):
            found[UNREAD] = True
    return {name: json.dumps(value) for name, value in found.items()}


def _value(table: Table, slot: int, default: object) -> Any:
    if not table.has(slot):
        return default
    if isinstance(default, str):
        return table.text(slot)
    if isinstance(default, tuple):
        return table.integers(slot)
    return table.real(slot) if isinstance(default, float) else table.integer(slot)


def normalisation_details(description: str) -> dict[str, str]:
    """For `Origin.details`, from the Python dictionary in which the toolkit describes the model's inputs."""
    try:
        inputs = ast.literal_eval(_first_member(description[:_MOST_DESCRIPTION_CHARACTERS]))["attrs"]
        found = {
            str(name): [list(map(float, entry["mean"])), list(map(float, entry["std"])), bool(entry.get("rgb2bgr"))]
            for name, entry in inputs.items()
            if any(entry.get("mean", ())) or any(std != 1 for std in entry.get("std", ())) or entry.get("rgb2bgr")
        }
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, MemoryError):
        return {}
    return {_NORMALISATION: json.dumps(found)} if found else {}


def normalisation_of(origin: Origin) -> dict[str, tuple[tuple[float, ...], tuple[float, ...], bool]]:
    """The mean, the std and whether images are BGR, for each input that the runtime does not take as it is."""
    stored = json.loads(origin.details.get(_NORMALISATION, "{}"))
    return {name: (tuple(mean), tuple(std), bgr) for name, (mean, std, bgr) in stored.items()}


def _first_member(description: str) -> str:
    """The ranges that follow may hold `inf` or `nan`, which are not Python literals."""
    first, found, _ = description.partition(", 'quant_tab': ")
    return first + "}" if found else first
