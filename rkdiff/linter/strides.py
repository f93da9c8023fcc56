"""Rules for the distances between rows and planes in memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rkdiff.decode.task_fields import GROUPED_ROWS, Mask, Numbers, ceil_div
from rkdiff.linter.finding import Rule
from rkdiff.linter.modes import PIXEL_MODE
from rkdiff.linter.stream import Stream
from rkdiff.trace import Tensor

LINE_STRIDE = Rule("line-stride", "error", "Only row 0 of the input is read from the right place.")
SURF_STRIDE = Rule("surf-stride", "error", "Only the input's first plane is read from the right place.")
_UNLESS_PADDED = SURF_STRIDE.as_warning(
    "This is right only if the planes are padded to 4 atoms, as the NPU writes them."
)
SURF_ADD = Rule("surf-add", "error", "Only the first group of planes is right: channels 0-15 in direct fp16.")
_OVERLAP = Rule(SURF_ADD.name, "error", "Planes overwrite each other, in an order that is not known.")
_UNUSED_SURF_ADD = SURF_ADD.as_warning("The task writes only one group of planes, so no effect is expected.")
OUTPUT_STRIDE = Rule("output-stride", "error", _OVERLAP.consequence)

_LINE, _SURFACE = "CNA_DMA_CON1.LINE_STRIDE", "CNA_DMA_CON2.SURF_STRIDE"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_OUTPUT_STRIDE = "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"


def check(stream: Stream) -> None:
    sure = stream.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", _LINE, _SURFACE)
    declared, plane = _check_declared_layout(stream, sure)
    _check_undeclared_layout(stream, sure & ~declared, plane)
    _check_output(stream)


def _check_declared_layout(stream: Stream, sure: Mask) -> tuple[Mask, Numbers]:
    """Hold tasks against the layout of the tensor that they read.

    Gives the tasks that have one, and for each task the atoms in a plane of that tensor.
    """
    state = stream.state
    column = state.columns.get("CNA_FEATURE_DATA_ADDR")
    if column is None:
        return np.zeros_like(sure), np.zeros(len(sure), np.int64)
    features = (tensor for tensor in stream.trace.tensors if tensor.layout in ("planar", "packed"))
    tensors = {tensor.buffer: tensor for tensor in features if len(tensor.shape) == 4}

    def of_tensor(read: Callable[[Tensor], int]) -> Numbers:
        found = [read(tensors[name]) if name in tensors else 0 for name in state.buffer_names]
        return np.array([*found, 0], np.int64)[state.buffers[:, column]]

    # Other ops view their tensors in shapes of their own, and so do the nameless ones that the compiler adds.
    viewed = {number for number, op in enumerate(stream.trace.ops) if not (op.name and op.type.startswith("Conv"))}
    channels = of_tensor(lambda tensor: tensor.shape[1])
    height, width = of_tensor(lambda tensor: tensor.shape[2]), of_tensor(lambda tensor: tensor.shape[3])
    declared: Mask = sure & (width > 0) & np.array([task.op not in viewed for task in stream.tasks], bool)
    # Long packed rows are copied in pieces to spare room in the output, and read from there.
    if (target := state.columns.get("DPU_DST_BASE_ADDR")) is not None:
        declared &= state.buffers[:, column] != state.buffers[:, target]
    packed = of_tensor(lambda tensor: tensor.layout == "packed") != 0
    mode = np.where(packed, stream["CNA_CONV_CON1.ARGB_IN"] - stream.pixel_channels + channels, 0)
    stream.expect(
        PIXEL_MODE, declared, "CNA_CONV_CON1.ARGB_IN", mode,
        lambda task: f"the input is stored as {'packed pixels' if packed[task] else 'planes'}",
    )  # fmt: skip

    row = np.where(packed, np.maximum(of_tensor(lambda tensor: tensor.row_pitch), width), width)
    # Several rows of a one-pixel tensor are the images of its batch.
    atom = of_tensor(lambda tensor: tensor.native_shape[-1] if tensor.native_shape else 1)
    row = np.where(~packed & (height * width == 1), ceil_div(channels, atom), row)
    laid_out = declared & (packed == stream.packed)
    stream.expect(
        LINE_STRIDE, laid_out & (stream[_HEIGHT] > 1), _LINE, row * stream.line_rows,
        lambda task: f"the input's rows are {row[task]} pixels apart",
    )  # fmt: skip
    plane = np.maximum(of_tensor(lambda tensor: tensor.plane_stride), height * width)
    right_rows = (stream[_LINE] == row * stream.line_rows) | (stream[_HEIGHT] == 1)
    _expect_plane(stream, SURF_STRIDE, laid_out & right_rows & ~packed, plane)
    return declared, plane


def _check_undeclared_layout(stream: Stream, where: Mask, stored_plane: Numbers) -> None:
    """Without a tensor, only strides that no layout could have are wrong."""
    width, height = stream[_WIDTH], stream[_HEIGHT]
    crooked = (stream.input_row < width) | (stream[_LINE] % stream.line_rows != 0)
    stream.expect(
        LINE_STRIDE, where & (height > 1) & crooked, _LINE, width * stream.line_rows,
        lambda task: f"rows of {width[task]} pixels need that, or more if they have gaps",
    )  # fmt: skip
    area = height * stream.input_row
    planes_within_rows = (stream.input_plane >= width) & (stream.input_plane * stream.input_planes <= stream.input_row)
    overlap = stream.input_plane < area - stream.input_row + width
    outputs = stream["CNA_DATA_SIZE3.DATAOUT_ATOMICS"]
    whole = (stream[_OUTPUT_STRIDE] < outputs + GROUPED_ROWS) & (stream["CNA_CONV_CON3.CONV_Y_STRIDE"] == 1)
    clamped = whole & (stream.line_rows > height) & (stream[_SURFACE] == 0)
    clamped &= stream.input_plane != stored_plane
    padded = (area > 1) & (stream.input_plane == ceil_div(area, GROUPED_ROWS) * GROUPED_ROWS)
    where = where & stream.planar & ~crooked & ~planes_within_rows
    _expect_plane(stream, SURF_STRIDE, where & (overlap | (clamped & ~padded)), area)
    _expect_plane(stream, _UNLESS_PADDED, where & clamped & padded, area)


def _expect_plane(stream: Stream, rule: Rule, where: Mask, plane: Numbers) -> None:
    def reason(task: int) -> str:
        wraps = "; below four rows it wraps round to a negative number" if right[task] < 0 else ""
        return f"the input's planes are {plane[task]} atoms apart{wraps}"

    ungrouped = stream.on("CNA_CONV_CON1.GROUP_LINE_OFF")
    right = plane - np.where(ungrouped, stream["CNA_FC_DATA_SIZE0.DMA_WIDTH"], stream[_LINE])
    stream.expect(rule, where & (stream.input_planes > 1), _SURFACE, right, reason)


def _check_output(stream: Stream) -> None:
    name = "DPU_SURFACE_ADD.SURF_ADD"
    stride, group = stream[_OUTPUT_STRIDE], stream["DPU_BS_OW_CFG.SIZE_E_0"]
    plain = stream.convolves & stream.writes_planes & stream.sure(_OUTPUT_STRIDE, "DPU_BS_OW_CFG")
    area = stream["DPU_DATA_CUBE_WIDTH.WIDTH"] * stream["DPU_DATA_CUBE_HEIGHT.HEIGHT"]
    outputs = stream["CNA_DATA_SIZE3.DATAOUT_ATOMICS"]
    gapless = (area == outputs) & ~stream.on("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0")
    cramped = plain & gapless & (stream.output_planes > 1) & (stride < area)
    stream.expect(OUTPUT_STRIDE, cramped, _OUTPUT_STRIDE, area, "a plane takes that many atoms, or more when tiled")
    several, small = stream.output_planes > group, stream[name] < stride * group
    for rule, where in ((SURF_ADD, several & ~small), (_OVERLAP, several & small), (_UNUSED_SURF_ADD, ~several)):
        stream.expect(
            rule, plain & ~cramped & where, name, stride * group,
            lambda task: f"a group has {group[task]} planes (SIZE_E_0 + 1) of {stride[task]} atoms (DST_SURF_STRIDE)",
        )  # fmt: skip
