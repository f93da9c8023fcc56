"""Lets a stream that came without its data run on the buffers of another."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.compare.buffers import partner_buffers
from rkdiff.compare.side import Side
from rkdiff.compare.streams import Comparison, first_line_stride
from rkdiff.hardware.words import WORD_BYTES, words_of
from rkdiff.trace import Buffer, Job, Relocation, Task, Tensor, Trace

_READS, _WRITES = "CNA_FEATURE_DATA_ADDR", "DPU_DST_BASE_ADDR"
_LAYOUT_FIELDS = (
    "CNA_CONV_CON1.CONV_MODE", "CNA_CONV_CON1.IN_PRECISION", "CNA_CONV_CON1.ARGB_IN", "CNA_CONV_CON1.NONALIGN_DMA",
    "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL", "DPU_DATA_FORMAT.OUT_PRECISION",
    "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE", "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE",
)  # fmt: skip
"""A stream that differs in one of these expects other bytes in its buffers."""


class Loan(NamedTuple):
    trace: Trace
    remark: str
    """What was borrowed, for the reader of the result."""
    own_buffers: bool = False


def borrowed(comparison: Comparison, borrower: Side, insist: bool) -> Loan | None:
    """The borrower made executable. Unless the caller insists, only where that gives it a fair test."""
    lender = comparison.b if borrower is comparison.a else comparison.a
    partners = partner_buffers(comparison.a, comparison.b, np.array(comparison.pairs, np.int64).reshape(-1, 2))
    names = dict(pair if borrower is comparison.a else (pair[1], pair[0]) for pair in partners)
    weights = [buffer.status for buffer in comparison.buffers if buffer.role == "weights"]
    distinct = len(set(names.values())) == len(names) and (comparison.same_tiling or not borrower.reuses_output)
    if borrower.is_assembled or len(names) < len(partners):
        # One of its buffers would have to be several of the lender's.
        return None
    rewrites = any(job.writes for job in borrower.trace.jobs[1:])
    quantised = any(tensor.scales for tensor in lender.trace.tensors)
    # Between a program and another source, weights count as different only when they began as the same.
    akin = {"equal", "repacked", *["different"] * (borrower.trace.origin.kind == "program")}
    # An integer stream's bias is worked out from its weights; a float one's may be the program's own.
    own_bias = not quantised and any(buffer.status == "own_data" for buffer in comparison.buffers)
    same_weights = weights and set(weights) <= akin and not own_bias
    if same_weights and distinct and not rewrites and (trace := _with_tensors(borrower, lender, names)):
        return Loan(trace, "It ran with its own weights on the other side's input.", own_buffers=True)
    other_layout = any(found.field in _LAYOUT_FIELDS and (found.a or found.b) for found in comparison.differences)
    # An integer stream's offsets and scales belong with its own data.
    tied = "unknown" not in weights and quantised
    if insist or (distinct and not other_layout and not tied):
        remark = "Its words ran on the other side's data, which takes its own to be packed in the same way."
        return Loan(_with_buffers(borrower, lender, names), remark)
    return None


def _with_tensors(borrower: Side, lender: Side, names: dict[str, str]) -> Trace | None:
    """Its own buffers, with the lender's word for what its input and output are."""
    own_names = {theirs: ours for ours, theirs in names.items()}
    ends = [*lender.trace.tensors_of("input"), *lender.trace.tensors_of("output")]
    if len(ends) != 2 or any(tensor.buffer not in own_names or len(tensor.native_shape) != 5 for tensor in ends):
        return None
    packs = bool(_in_first_user(borrower, _READS, own_names[ends[0].buffer], "CNA_CONV_CON1.NONALIGN_DMA"))
    if packs != (ends[0].layout == "packed"):
        if packs:
            return None
        batches, _, rows, columns, _ = ends[0].native_shape
        native = batches, 1, rows, columns, borrower.chip.atom_bytes // np.dtype(ends[0].dtype).itemsize
        ends[0] = replace(ends[0], layout="planar", native_shape=native, row_pitch=0, plane_stride=rows * columns)
    starts, own = _lowest_offsets(borrower), [own_names[tensor.buffer] for tensor in ends]
    tensors = tuple(
        replace(_with_strides_of(borrower, name, tensor), buffer=name, offset=starts.get(name, 0))
        for tensor, name in zip(ends, own, strict=True)
    )
    return replace(borrower.trace, tensors=tensors)


def _with_buffers(borrower: Side, lender: Side, names: dict[str, str]) -> Trace:
    # A program may keep its data anywhere in its buffers.
    ours, theirs = _lowest_offsets(borrower), _lowest_offsets(lender)
    moves = {own: theirs[lent] - ours[own] for own, lent in names.items() if own in ours and lent in theirs}

    def renamed(task: Task) -> Task:
        words = words_of(task.commands).copy()
        offsets = words["value"].astype(np.int64)
        for at, name in task.relocations:
            offsets[at // WORD_BYTES] += moves.get(name, 0) * (borrower.trace.origin.kind == "program")
        words["value"] = offsets
        relocations = tuple(Relocation(at, names.get(name, name)) for at, name in task.relocations)
        return replace(task, commands=words.tobytes(), op=None, relocations=relocations)

    trace, tensors = borrower.trace, lender.trace.tensors
    jobs = tuple(Job(tuple(map(renamed, job.tasks)), job.cores, job.flags) for job in trace.jobs)
    if trace.origin.kind == "program":
        own_names = {theirs: ours for ours, theirs in names.items()}
        tensors = tuple(_with_strides_of(borrower, own_names.get(each.buffer, ""), each) for each in tensors)
    grown = {new.buffer: new for new, old in zip(tensors, lender.trace.tensors, strict=True) if new != old}
    buffers = {
        buffer.name: _with_room(buffer, grown.get(buffer.name), lender.chip.atom_bytes)
        for buffer in lender.trace.buffers
    }
    buffers |= {
        buffer.name: buffer for buffer in trace.buffers if buffer.name not in names and buffer.name not in buffers
    }
    origin = replace(trace.origin, shape=lender.trace.origin.shape, seed=lender.trace.origin.seed)
    # A dump of a compiler's words has yet to be loaded.
    as_compiled = (
        len(jobs) == 1
        and trace.origin.kind == "dump"
        and not lender.trace.loaded
        and first_line_stride(borrower.own_state) == first_line_stride(lender.own_state)
    )
    return Trace(
        origin,
        jobs,
        tuple(buffers.values()),
        tensors,
        loaded=trace.loaded and not as_compiled,
        omits_zeros=trace.omits_zeros,
    )


def _lowest_offsets(side: Side) -> dict[str, int]:
    lowest: dict[str, int] = {}
    for task in side.tasks:
        offsets = words_of(task.commands)["value"]
        for at, name in task.relocations:
            lowest[name] = min(int(offsets[at // WORD_BYTES]), lowest.get(name, 2**32))
    return lowest


def _in_first_user(side: Side, register: str, buffer: str, field: str) -> int:
    """A field of the first task whose register points into the buffer; 0 if none does."""
    state = side.own_state
    tasks = np.flatnonzero(state.in_effect(register)).tolist()
    return next((int(state.field(field)[task]) for task in tasks if state.buffer_of(register, task) == buffer), 0)


def _with_strides_of(borrower: Side, buffer: str, tensor: Tensor) -> Tensor:
    """A program may pad rows and planes as it likes."""
    if len(tensor.shape) != 4:
        return tensor
    _, _, rows, columns = tensor.shape
    pitch = _in_first_user(borrower, _READS, buffer, "CNA_DMA_CON1.LINE_STRIDE")
    stride = _in_first_user(borrower, _WRITES, buffer, "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE")
    if tensor.role == "input" and tensor.layout == "packed" and columns <= pitch < 2 * columns + 16:
        return replace(tensor, row_pitch=pitch)
    if tensor.role == "output" and rows * columns <= stride < 2 * rows * columns + 16:
        return replace(tensor, plane_stride=stride)
    return tensor


def _with_room(buffer: Buffer, tensor: Tensor | None, atom_bytes: int) -> Buffer:
    if tensor is None:
        return buffer
    batches, planes, rows, _, channels = tensor.native_shape
    atoms = planes * tensor.plane_stride + -(
        -rows * tensor.row_pitch * channels * np.dtype(tensor.dtype).itemsize // atom_bytes
    )
    return replace(buffer, size=max(buffer.size, batches * atoms * atom_bytes), arena="", arena_offset=0)
