"""Makes a stream without tensors executable, with the tensors or the buffers of the stream that it is compared with."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from rkdiff.compare.align import Alignment, Partner
from rkdiff.compare.side import Side
from rkdiff.hardware.words import WORD_BYTES, words_of
from rkdiff.layout import features
from rkdiff.trace import Buffer, Job, Relocation, Task, Tensor, Trace

_READS, _WRITES = "CNA_FEATURE_DATA_ADDR", "DPU_DST_BASE_ADDR"
_LAYOUT_FIELDS = (
    "CNA_CONV_CON1.CONV_MODE", "CNA_CONV_CON1.IN_PRECISION", "CNA_CONV_CON1.ARGB_IN", "CNA_CONV_CON1.NONALIGN_DMA",
    "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL", "DPU_DATA_FORMAT.OUT_PRECISION",
    "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE", "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE",
)  # fmt: skip


def expects_other_bytes(alignment: Alignment, *more_fields: str) -> bool:
    """Whether paired tasks differ in a field that says what their buffers hold."""
    (a, b), (ours, theirs) = alignment.sides, alignment.table.T
    for name in (*_LAYOUT_FIELDS, *more_fields):
        register = name.partition(".")[0]
        first, second = (side.view[name] * side.own_state.in_effect(register) for side in (a, b))
        if (first[ours] != second[theirs]).any():
            return True
    return False


def can_use_other_buffers(alignment: Alignment, index: int, insist: bool) -> bool:
    """Unless the caller insists, the answer is yes only where that gives the stream a fair test."""
    side, partners = alignment.sides[index], alignment.partners_of(index)
    own, other = ({partner.names[end] for partner in partners} for end in (0, 1))
    if side.is_assembled or len(own) < len(partners):
        # One of its buffers would have to be several of the other side's.
        return False
    distinct = len(other) == len(own) and (alignment.same_tiling or not side.reuses_output)
    return insist or (distinct and not expects_other_bytes(alignment) and not _has_own_arrangement(side))


def with_other_tensors(alignment: Alignment, index: int) -> Trace | None:
    """Keep the stream's buffers, and take the layouts of its inputs and outputs from the other side.

    None if the stream does not address each of them as one whole tensor of the same type.
    """
    side, other = alignment.sides[index], alignment.sides[1 - index]
    if side.is_assembled or (side.reuses_output and (side.host_rewrites or not alignment.same_tiling)):
        return None
    tensors = []
    for tensor in (*other.trace.tensors_of("input"), *other.trace.tensors_of("output")):
        partners = [partner for partner in alignment.partners_of(index) if partner.names[1] == tensor.buffer]
        if len(partners) != 1 or (placed := _placed(side, tensor, partners[0])) is None:
            return None
        if tensor.role == "output" and not _writes_whole(alignment, index, placed):
            return None
        tensors.append(placed)
    return replace(side.trace, tensors=tuple(tensors))


def with_other_buffers(alignment: Alignment, index: int, free_layout: bool) -> Trace:
    """Keep the stream's words, and point them at the other side's buffers.

    With `free_layout`, the stream may keep its data anywhere in its buffers, and pad rows and planes as it likes.
    """
    side, other, partners = alignment.sides[index], alignment.sides[1 - index].trace, alignment.partners_of(index)
    names = dict(partner.names for partner in partners)
    moves = {partner.names[0]: partner.starts[1] - partner.starts[0] for partner in partners if free_layout}

    def redirected(task: Task) -> Task:
        words = words_of(task.commands).copy()
        offsets = words["value"].astype(np.int64)
        for at, name in task.relocations:
            offsets[at // WORD_BYTES] += moves.get(name, 0)
        words["value"] = offsets
        relocations = tuple(Relocation(at, names.get(name, name)) for at, name in task.relocations)
        return replace(task, commands=words.tobytes(), op=None, relocations=relocations)

    trace, tensors = side.trace, other.tensors
    jobs = tuple(Job(tuple(map(redirected, job.tasks)), job.cores, job.flags) for job in trace.jobs)
    if free_layout:
        own_names = {theirs: ours for ours, theirs in names.items()}
        tensors = tuple(_with_strides_of(side, own_names.get(each.buffer, ""), each) for each in tensors)
    grown = {new.buffer: new for new, old in zip(tensors, other.tensors, strict=True) if new != old}
    buffers = {buffer.name: _with_room(side, buffer, grown.get(buffer.name)) for buffer in other.buffers}
    buffers |= {
        buffer.name: buffer for buffer in trace.buffers if buffer.name not in names and buffer.name not in buffers
    }
    origin = replace(trace.origin, shape=other.origin.shape, seed=other.origin.seed)
    return Trace(origin, jobs, tuple(buffers.values()), tensors, loaded=trace.loaded, omits_zeros=trace.omits_zeros)


def _placed(side: Side, tensor: Tensor, partner: Partner) -> Tensor | None:
    """The other side's tensor in this side's buffer."""
    buffer, offset = partner.names[0], tensor.offset + partner.starts[0] - partner.starts[1]
    reader = _first_user(side, _READS, buffer)
    if tensor.role == "input" and reader is not None and bool(side.view.packed[reader]) != (tensor.layout == "packed"):
        if tensor.layout != "packed" or len(tensor.native_shape) != 5:
            return None
        batches, _, rows, columns, _ = tensor.native_shape
        native = batches, 1, rows, columns, side.chip.atom_bytes // np.dtype(tensor.dtype).itemsize
        tensor = replace(tensor, layout="planar", native_shape=native, row_pitch=0, plane_stride=rows * columns)
    return replace(_with_strides_of(side, buffer, tensor), buffer=buffer, offset=offset) if offset >= 0 else None


def _has_own_arrangement(side: Side) -> bool:
    """It writes the channels of a pixel side by side, not in planes."""
    view = side.view
    pixels = view["DPU_DATA_CUBE_HEIGHT.HEIGHT"] * view["DPU_DATA_CUBE_WIDTH.WIDTH"]
    return bool((view.writes_planes & (view["DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"] == 1) & (pixels > 1)).all())


def _writes_whole(alignment: Alignment, index: int, tensor: Tensor) -> bool:
    """Whether the tasks that write an output do so in the other side's type, and into planes as large as its."""
    side, other = alignment.sides[index], alignment.sides[1 - index]
    pairs = alignment.table[:, [index, 1 - index]]
    ours, theirs = pairs[[side.regions.outputs[task] == tensor.buffer for task in pairs[:, 0].tolist()]].T
    name = "DPU_DATA_FORMAT.OUT_PRECISION"
    if _has_own_arrangement(side) or (side.view.bits(name)[ours] != other.view.bits(name)[theirs]).any():
        return False
    pixels = [each.regions.boxes[tasks][:, 4::2].prod(axis=1) for each, tasks in ((side, ours), (other, theirs))]
    stride = np.where(
        side.view.runs("PPU"),
        side.view["PPU_DST_SURF_STRIDE.DST_SURF_STRIDE"],
        side.view["DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"],
    )
    same_tiles = alignment.same_tiling and Counter(pixels[0].tolist()) == Counter(pixels[1].tolist())
    return same_tiles or bool((stride[ours] >= np.prod(tensor.shape[2:])).all())


def _first_user(side: Side, register: str, buffer: str) -> int | None:
    """The first task whose register points into the buffer."""
    tasks = np.flatnonzero(side.own_state.in_effect(register)).tolist()
    return next((task for task in tasks if side.own_state.buffer_of(register, task) == buffer), None)


def _with_strides_of(side: Side, buffer: str, tensor: Tensor) -> Tensor:
    """With the padding of rows and planes that the stream's own registers ask for, if they agree among themselves."""
    task, view = _first_user(side, _READS if tensor.role == "input" else _WRITES, buffer), side.view
    if len(tensor.shape) != 4 or task is None:
        return tensor
    _, _, rows, columns = tensor.shape
    if tensor.role == "input" and tensor.layout == "packed":
        pitch = int(view.input_row[task])
        return replace(tensor, row_pitch=pitch) if columns <= pitch < 2 * columns + 16 else tensor
    if tensor.role == "output":
        stride, group_step = (
            int(view[name][task]) for name in ("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "DPU_SURFACE_ADD.SURF_ADD")
        )
        if rows * columns <= stride < 2 * rows * columns + 16 and group_step == stride * view.output_group[task]:
            return replace(tensor, plane_stride=stride)
    return tensor


def _with_room(side: Side, buffer: Buffer, tensor: Tensor | None) -> Buffer:
    if tensor is None:
        return buffer
    return replace(buffer, size=max(buffer.size, tensor.offset + features.size_of(tensor)), arena="", arena_offset=0)
