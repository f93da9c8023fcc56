"""Which part of its output each Rockchip task writes, worked out from its registers."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.family import Regions
from rkdiff.decode.state import State
from rkdiff.decode.view import Numbers, TraceView
from rkdiff.trace import Trace


def output_regions(trace: Trace, state: State) -> Regions:
    view, pools = TraceView(trace, state), state.in_effect("PPU_DST_BASE_ADDR")

    def written(by_dpu: str, by_ppu: str) -> Numbers:
        return np.where(pools, view[by_ppu], view[by_dpu])

    atom_bytes = view.chip.atom_bytes
    atoms = written("DPU_DST_BASE_ADDR.DST_BASE_ADDR", "PPU_DST_BASE_ADDR.DST_BASE_ADDR") // atom_bytes
    channels = written("DPU_DATA_CUBE_CHANNEL.CHANNEL", "PPU_DATA_CUBE_OUT_CHANNEL.CUBE_OUT_CHANNEL")
    rows = written("DPU_DATA_CUBE_HEIGHT.HEIGHT", "PPU_DATA_CUBE_OUT_HEIGHT.CUBE_OUT_HEIGHT")
    columns = written("DPU_DATA_CUBE_WIDTH.WIDTH", "PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH")
    plane_stride = written("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
    width = np.where(pools, view.pool_output_row, view.output_row(columns))
    per_atom = atom_bytes * 8 // view.bits("DPU_DATA_FORMAT.OUT_PRECISION")
    outputs = tuple(
        state.buffer_of("PPU_DST_BASE_ADDR" if pool else "DPU_DST_BASE_ADDR", task) or ""
        for task, pool in enumerate(pools.tolist())
    )

    # A declared tensor overrides the registers, so that a faulty stride does not move a task's region.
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


def _lowest(atoms: Numbers, outputs: tuple[str, ...]) -> Numbers:
    """For each task, the lowest atom written in its buffer: the output's start, when no tensor says where that is."""
    lowest: dict[str, int] = {}
    for name, atom in zip(outputs, atoms.tolist(), strict=True):
        lowest[name] = min(atom, lowest.get(name, atom))
    return np.array([lowest[name] for name in outputs], np.int64)
