"""Which part of its output each Rockchip task writes, worked out from its registers."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.family import Regions
from rkdiff.decode.state import State
from rkdiff.hardware.words import ATOM_BYTES
from rkdiff.trace import Trace

_ITEM_BYTES = {"FLOAT16": 2, "BFLOAT16": 2, "INT16": 2, "FLOAT32": 4, "INT32": 4}
Column = NDArray[np.int64]


def output_regions(trace: Trace, state: State) -> Regions:
    pools = state.in_effect("PPU_DST_BASE_ADDR")

    def quantity(name: str) -> Column:
        # The schemas of the other Rockchips leave out what is not established.
        return state.quantity(name) if name in state.schema.fields else np.zeros(len(state), np.int64)

    def written(by_dpu: str, by_ppu: str) -> Column:
        return np.where(pools, quantity(by_ppu), quantity(by_dpu))

    stride_field = state.schema.fields.get("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
    atom_bytes = int(stride_field.notes.get("atom-bytes", ATOM_BYTES)) if stride_field else ATOM_BYTES
    atoms = written("DPU_DST_BASE_ADDR.DST_BASE_ADDR", "PPU_DST_BASE_ADDR.DST_BASE_ADDR") // atom_bytes
    channels = written("DPU_DATA_CUBE_CHANNEL.CHANNEL", "PPU_DATA_CUBE_OUT_CHANNEL.CUBE_OUT_CHANNEL")
    rows = written("DPU_DATA_CUBE_HEIGHT.HEIGHT", "PPU_DATA_CUBE_OUT_HEIGHT.CUBE_OUT_HEIGHT")
    columns = written("DPU_DATA_CUBE_WIDTH.WIDTH", "PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH")
    plane_stride = written("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
    width = columns + np.where(pools, 0, quantity("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"))
    per_atom = atom_bytes // _item_bytes(state)
    outputs = tuple(
        state.buffer_of("PPU_DST_BASE_ADDR" if pool else "DPU_DST_BASE_ADDR", task) or ""
        for task, pool in enumerate(pools.tolist())
    )

    # Where the tensor is known it has the last word, so that a faulty stride does not move a task's region.
    known = {
        tensor.buffer: (tensor.offset // atom_bytes, tensor.plane_stride, tensor.shape[3], tensor.shape[1], atom)
        for tensor in trace.tensors
        if tensor.layout == "planar" and len(tensor.shape) == 4 and (atom := (0, *tensor.native_shape)[-1]) > 0
        if all(0 < number < 2**31 for number in (tensor.plane_stride, atom, *tensor.shape)) and tensor.offset < 2**32
    }
    facts = np.array([known.get(name, (0,) * 5) for name in outputs], np.int64).reshape(-1, 5).T
    plane_stride, width, per_atom = (
        np.maximum(np.where(fact > 0, fact, seen), 1)
        for fact, seen in ((facts[1], plane_stride), (facts[2], width), (facts[4], per_atom))
    )
    plane, within = np.divmod(
        np.maximum(atoms - np.where(facts[1] > 0, facts[0], _lowest(atoms, outputs)), 0), plane_stride
    )
    batch, plane = np.divmod(plane, np.where(facts[3] > 0, -(-facts[3] // per_atom), 2**40))
    first_channel = plane * per_atom
    channels = np.where(facts[3] > 0, np.clip(facts[3] - first_channel, 1, channels), channels)
    boxes = np.stack([batch, first_channel, channels, within // width, rows, within % width, columns], axis=1)
    return Regions(outputs, boxes)


def _item_bytes(state: State) -> Column:
    field = state.schema.fields.get("DPU_DATA_FORMAT.OUT_PRECISION") or state.schema.fields.get(
        "DPU_DATA_FORMAT.PRECISION_0"
    )
    if field is None:
        return np.ones(len(state), np.int64)
    sizes = [_ITEM_BYTES.get(field.enum.get(value, ""), 1) for value in range(field.limit + 1)]
    return np.array(sizes, np.int64)[state.field(field)]


def _lowest(atoms: Column, outputs: tuple[str, ...]) -> Column:
    """For each task, the lowest place written in its buffer: the output's start, when no tensor says where that is."""
    lowest: dict[str, int] = {}
    for name, atom in zip(outputs, atoms.tolist(), strict=True):
        lowest[name] = min(atom, lowest.get(name, atom))
    return np.array([lowest[name] for name in outputs], np.int64)
