"""How the DPU writes its result.

The writer sees a stream of atoms and has sizes of its own. Its loops are, outermost first: groups, rows, columns and
the SIZE_E planes of a group. The compiler moves data about by giving it other sizes than the data had.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import Loop, Walk
from rkdiff.execute.device import AccessError, ExecutionError
from rkdiff.execute.software import runs
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.cubes import Cube, atoms_of, with_channels
from rkdiff.execute.software.memory import NpuMemory
from rkdiff.execute.software.registers import RunningTask
from rkdiff.hardware.dtype import DType

Atoms = NDArray[Any]

_HEIGHT, _WIDTH = "DPU_WDMA_SIZE_1.HEIGHT_WDMA", "DPU_WDMA_SIZE_1.WIDTH_WDMA"
_DEAL, _TRANSPOSE = "DPU_FEATURE_MODE_CFG.TP_EN", "DPU_BS_OW_CFG.TP_ORG_EN"
_EXTREME = "DPU_DATA_CUBE_HEIGHT.MINMAX_CTL"
_REGROUP = "DPU_FEATURE_MODE_CFG.RGP_TYPE"
_UNALIGNED = "DPU_FEATURE_MODE_CFG.NONALIGN"


def store(task: RunningTask, memory: NpuMemory, values: Calculation, dtype: DType) -> AccessError | None:
    """Write what lies inside the buffer. Gives the error for anything that does not."""
    task.choice("DPU_FEATURE_MODE_CFG.OUTPUT_MODE", "MEMORY")
    task.require_zero("DPU_BS_OW_CFG.RGP_CNTER", "DPU_DATA_FORMAT.MC_SURF_OUT")
    if not task["DPU_FEATURE_MODE_CFG.FLYING_MODE"]:
        task.require_zero(_DEAL, _TRANSPOSE)
    if (target := _plain_target(task, memory, values.shape, dtype)) is not None:
        values.store(target)
        return None
    pixels = values.result(dtype.numpy)
    if task[_EXTREME]:
        pixels = _largest_channel(task, pixels)
    if runs.regroups(task):
        _store_bytes(task, memory, runs.regrouped(task, pixels, task.on(_EXTREME)))
        return None
    if task[_REGROUP]:
        pixels = _atom_heads(task, pixels)
    if task[_UNALIGNED]:
        _store_run(task, memory, pixels)
        return None
    planes = _planes(task, _whole_atoms(task, pixels, dtype))
    if len(planes) < task.output_group and _cuts_afresh(task, planes):
        # Each pixel brings only a part of a group, and the writer still steps from group to group.
        whole = np.resize(planes, (task.output_group, *planes.shape[1:]))
        return _store_planes(task, memory, _rearranged(task, whole), len(planes))
    arranged = _rearranged(task, planes)
    is_plain = task.convolves and arranged.shape == planes.shape
    real = task.planes(task.output_channels, dtype.bits) if is_plain else None
    return _store_planes(task, memory, arranged, real=real)


def _plain_target(task: RunningTask, memory: NpuMemory, shape: tuple[int, ...], dtype: DType) -> Cube | None:
    """The output's memory in the usual case, which needs no copy: whole planes, evenly spaced and inside the buffer."""
    if task[_DEAL] or task[_TRANSPOSE] or task[_EXTREME] or task[_REGROUP] or task[_UNALIGNED] or runs.regroups(task):
        return None
    height, width = task[_HEIGHT], task[_WIDTH]
    count, rest = divmod(shape[2], task.chip.atom_channels(dtype))
    if rest or height * width != shape[0] * shape[1] or task.output_group < task.produced_group:
        return None
    walk = task.output_walk(count, height, width)
    groups, members, rows, pixels = walk.loops
    step = members.step if members.count > 1 else groups.step
    if count > 1 and (step < rows.reach + width * pixels.step or groups.step != step * members.count):
        return None
    try:
        return memory.cube(task, Walk(walk.address, (Loop(count, step, members.field), rows, pixels)), dtype.numpy)
    except AccessError:
        return None


def _whole_atoms(task: RunningTask, pixels: Cube, dtype: DType) -> Cube:
    """Without a convolution, the channels that only fill the last atom hold OFFSET_PEND."""
    channels = pixels.shape[-1]
    missing = -channels % task.chip.atom_channels(dtype)
    if missing and task["DPU_FEATURE_MODE_CFG.FLYING_MODE"]:
        pixels = with_channels(pixels, channels + missing)
        pixels[..., channels:] = task.constant("DPU_OFFSET_PEND.OFFSET_PEND", dtype)
    return pixels


def _planes(task: RunningTask, pixels: NDArray[Any]) -> Atoms:
    return atoms_of(pixels, task.chip).transpose(2, 0, 1)


def _cuts_afresh(task: RunningTask, planes: Atoms) -> bool:
    """Whether the writer cuts a convolution's pixels into several groups of a size of its own."""
    pixels, wanted = planes[0].size, task[_HEIGHT] * task[_WIDTH]
    same_volume = task["DPU_WDMA_SIZE_0.CHANNEL_WDMA"] * wanted == task["DPU_DATA_CUBE_CHANNEL.CHANNEL"] * pixels
    return task.convolves and pixels > wanted and pixels % wanted == 0 and same_volume


def _largest_channel(task: RunningTask, pixels: NDArray[Any]) -> NDArray[Any]:
    """The first step of a softmax."""
    task.choice(_EXTREME, "LARGEST_VALUE")
    values = Calculation(pixels[..., : task["DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL"]]).result()
    return values.max(axis=-1, keepdims=True).astype(pixels.dtype)  # type: ignore[no-any-return]


def _atom_heads(task: RunningTask, pixels: NDArray[Any]) -> NDArray[Any]:
    """The first element of every atom, with which a tensor of one channel is compacted."""
    if not task[_UNALIGNED]:
        task.refuse(_REGROUP, "without NONALIGN")
    element = np.uint8 if task.choice(_REGROUP, "BITS_8", "BITS_16") == "BITS_8" else np.uint16
    return _planes(task, pixels).reshape(-1, 1).view(element)[:, :1]


def _store_run(task: RunningTask, memory: NpuMemory, pixels: NDArray[Any]) -> None:
    """Without gaps, in the order of arrival: the input's first plane pixel by pixel, and then its next."""
    if pixels.shape[-1] > 1:
        if not task["DPU_FEATURE_MODE_CFG.FLYING_MODE"]:
            task.refuse(_UNALIGNED, "for several channels of a convolution")
        atom = task.by_type("DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION", task.chip.atom_channels)
        whole = with_channels(pixels, -(-pixels.shape[-1] // atom) * atom)
        pixels = whole.reshape(-1, whole.shape[-1] // atom, atom).swapaxes(0, 1)
    _store_bytes(task, memory, pixels.ravel())


def _store_bytes(task: RunningTask, memory: NpuMemory, run: NDArray[Any]) -> None:
    walk = Walk("DPU_DST_BASE_ADDR.DST_BASE_ADDR", (Loop(run.size, run.itemsize, _WIDTH),))
    memory.view(task, walk, run.dtype)[:] = run


def _rearranged(task: RunningTask, planes: Atoms) -> Atoms:
    """The planes as the writer counts them."""
    height, width, group = task[_HEIGHT], task[_WIDTH], task.output_group
    reordered = task[_DEAL] or task[_TRANSPOSE]
    if not reordered and group < task.produced_group:
        planes = planes[np.arange(len(planes)) % task.produced_group < group]
    count, rows, columns = planes.shape
    if not reordered and rows * columns == height * width:
        return planes.reshape(count, height, width)
    if not reordered and count == 1 and not task["DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"]:
        # The sizes only say when to jump to the next row or plane, and a single plane without gaps has no jumps.
        return planes
    if planes.size % (height * width * group) or (not reordered and count % group):
        reason = f"the writer expects planes of {height}x{width} atoms and is sent {count} of {rows}x{columns}"
        raise ExecutionError(reason, field=_HEIGHT if width == columns else _WIDTH)
    if task[_TRANSPOSE]:
        stream = _transposed(task, planes.ravel())
    else:
        stream = planes if reordered else planes.reshape(-1, group, rows * columns).transpose(0, 2, 1)
    return stream.reshape(-1, height, width, group).transpose(0, 3, 1, 2).reshape(-1, height, width)


def _transposed(task: RunningTask, stream: Atoms) -> Atoms:
    """Each square of 8 atoms of 16-bit elements, or 16 atoms of bytes, mirrored along its diagonal."""
    element = np.dtype(np.uint16 if task["DPU_WDMA_SIZE_0.TP_PRECISION"] else np.uint8)
    side = stream.itemsize // element.itemsize
    if stream.size % side:
        task.refuse(_TRANSPOSE, f"for {stream.size} atoms, which are not whole squares of {side}")
    return stream.view(element).reshape(-1, side, side).transpose(0, 2, 1).copy().view(stream.dtype)


def _store_planes(
    task: RunningTask, memory: NpuMemory, planes: Atoms, present: int = 0, real: int | None = None
) -> AccessError | None:
    """`present` is the number of planes in each group that hold something, if not all do.

    The planes after the first `real` hold only padding channels. A program whose buffer has no room for them passes
    on a board, so leaving them out is no error here. Lint warns of it.
    """
    count, height, width = planes.shape
    walk = task.output_walk(count, height, width)
    groups, members, *plane = walk.loops
    done, whole_error, dropped = groups.count * members.count, None, None
    try:
        stored = replace(members, count=present or members.count)
        whole = planes[:done].reshape(-1, members.count, height, width)
        memory.view(task, Walk(walk.address, (groups, stored, *plane)))[:] = whole[:, : stored.count]
    except AccessError as error:
        done, whole_error = 0, error
    for index in range(done, count):
        step = task.output_plane_offset(index) * task.chip.atom_bytes
        jump = Loop(2, step, members.field if index < members.count else groups.field)
        try:
            memory.view(task, Walk(walk.address, (jump, *plane)))[1] = planes[index]
        except AccessError as error:
            if real is None or index < real:
                dropped = dropped or whole_error or error
    return dropped
