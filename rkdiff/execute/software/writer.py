"""How the DPU writes its result.

The writer sees a stream of atoms and has sizes of its own. Its loops are, outermost first: groups, rows, columns and
the SIZE_E planes of a group. The compiler moves data about by giving it other sizes than the data had.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.execute.device import AccessError, ExecutionError
from rkdiff.execute.software.arithmetic import stored_as, working
from rkdiff.execute.software.memory import ATOM, AddressSpace, Axis, planes_of
from rkdiff.execute.software.registers import Registers
from rkdiff.hardware.words import ATOM_BYTES

Atoms = NDArray[Any]

_BASE = "DPU_DST_BASE_ADDR.DST_BASE_ADDR"
_GROUP = "DPU_BS_OW_CFG.SIZE_E_0"
_GROUP_STEP = "DPU_SURFACE_ADD.SURF_ADD"
_PLANE_STEP = "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"
_NOTCH = "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"
_HEIGHT, _WIDTH = "DPU_WDMA_SIZE_1.HEIGHT_WDMA", "DPU_WDMA_SIZE_1.WIDTH_WDMA"
_DEAL, _TRANSPOSE = "DPU_FEATURE_MODE_CFG.TP_EN", "DPU_BS_OW_CFG.TP_ORG_EN"
_EXTREME = "DPU_DATA_CUBE_HEIGHT.MINMAX_CTL"
_REGROUP = "DPU_FEATURE_MODE_CFG.RGP_TYPE"
_TO_MEMORY = 2
_LARGEST_VALUE = 7


def store(registers: Registers, memory: AddressSpace, pixels: NDArray[Any]) -> AccessError | None:
    """Write what lies inside the buffer. Gives the error for anything that does not."""
    if registers["DPU_FEATURE_MODE_CFG.OUTPUT_MODE"] != _TO_MEMORY:
        registers.refuse("DPU_FEATURE_MODE_CFG.OUTPUT_MODE")
    registers.require_zero("DPU_BS_OW_CFG.RGP_CNTER", "DPU_DATA_FORMAT.MC_SURF_OUT")
    if not registers["DPU_FEATURE_MODE_CFG.FLYING_MODE"]:
        registers.require_zero(_DEAL, _TRANSPOSE)
    if registers[_EXTREME]:
        pixels = _largest_channel(registers, pixels)
    if registers[_REGROUP]:
        pixels = _atom_heads(registers, pixels)
    if registers["DPU_FEATURE_MODE_CFG.NONALIGN"]:
        _store_run(registers, memory, pixels)
        return None
    return _store_planes(registers, memory, _rearranged(registers, planes_of(pixels)))


def _largest_channel(registers: Registers, pixels: NDArray[Any]) -> NDArray[Any]:
    """The first step of a softmax."""
    if registers[_EXTREME] != _LARGEST_VALUE:
        registers.refuse(_EXTREME)
    largest = working(pixels[..., : registers["DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL"]]).max(axis=-1, keepdims=True)
    return stored_as(largest, pixels.dtype)


def _atom_heads(registers: Registers, pixels: NDArray[Any]) -> NDArray[Any]:
    """The first element of every atom, with which a tensor of one channel is compacted."""
    if not registers["DPU_FEATURE_MODE_CFG.NONALIGN"]:
        registers.refuse(_REGROUP, "without NONALIGN")
    element = np.uint8 if registers.choice(_REGROUP, "BITS_8", "BITS_16") == "BITS_8" else np.uint16
    return planes_of(pixels).reshape(-1, 1).view(element)[:, :1]


def _store_run(registers: Registers, memory: AddressSpace, pixels: NDArray[Any]) -> None:
    """Values side by side, not in atoms."""
    if pixels.shape[-1] != 1:
        registers.refuse("DPU_FEATURE_MODE_CFG.NONALIGN", "for several channels")
    memory.view(registers[_BASE], _BASE, pixels.dtype, Axis(pixels.size, pixels.itemsize, _WIDTH))[:] = pixels.ravel()


def _rearranged(registers: Registers, planes: Atoms) -> Atoms:
    """The planes as the writer counts them."""
    count, rows, columns = planes.shape
    height, width, group = registers[_HEIGHT], registers[_WIDTH], registers[_GROUP]
    reordered = registers[_DEAL] or registers[_TRANSPOSE]
    if not reordered and rows * columns == height * width:
        return planes.reshape(count, height, width)
    if planes.size % (height * width * group) or (not reordered and count % group):
        reason = f"the writer expects planes of {height}x{width} atoms and is sent {count} of {rows}x{columns}"
        raise ExecutionError(reason, field=_HEIGHT if width == columns else _WIDTH)
    if registers[_TRANSPOSE]:
        stream = _transposed(registers, planes.ravel())
    else:
        stream = planes if reordered else planes.reshape(-1, group, rows * columns).transpose(0, 2, 1)
    return stream.reshape(-1, height, width, group).transpose(0, 3, 1, 2).reshape(-1, height, width)


def _transposed(registers: Registers, stream: Atoms) -> Atoms:
    """Each square of 8 atoms of 16-bit elements, or 16 atoms of bytes, mirrored along its diagonal."""
    element = np.dtype(np.uint16 if registers["DPU_WDMA_SIZE_0.TP_PRECISION"] else np.uint8)
    side = ATOM_BYTES // element.itemsize
    if stream.size % side:
        registers.refuse(_TRANSPOSE, f"for {stream.size} atoms, which are not whole squares of {side}")
    return stream.view(element).reshape(-1, side, side).transpose(0, 2, 1).copy().view(ATOM)


def _store_planes(registers: Registers, memory: AddressSpace, planes: Atoms) -> AccessError | None:
    count, height, width = planes.shape
    address, size = registers[_BASE], min(registers[_GROUP], count)
    groups = Axis(count // size, registers[_GROUP_STEP] * ATOM_BYTES, _GROUP_STEP)
    members = Axis(size, registers[_PLANE_STEP] * ATOM_BYTES, _PLANE_STEP)
    plane = Axis(height, (width + registers[_NOTCH]) * ATOM_BYTES, _NOTCH), Axis(width, ATOM_BYTES, _WIDTH)
    done, dropped = groups.size * size, None
    try:
        memory.view(address, _BASE, ATOM, groups, members, *plane)[:] = planes[:done].reshape(-1, size, height, width)
    except AccessError as error:
        done, dropped = 0, error
    for index in range(done, count):
        group, member = divmod(index, size)
        reach = Axis(2, group * groups.step + member * members.step, _GROUP_STEP if group else _PLANE_STEP)
        try:
            memory.view(address, _BASE, ATOM, reach, *plane)[1] = planes[index]
        except AccessError as error:
            dropped = dropped or error
    return dropped
