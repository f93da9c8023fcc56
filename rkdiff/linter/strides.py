"""Rules for the distances between rows and planes in memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rkdiff.decode.view import Mask, Numbers
from rkdiff.linter.checker import Checker, rounded_up, units_for
from rkdiff.linter.finding import Rule
from rkdiff.linter.modes import PIXEL_MODE
from rkdiff.trace import Tensor

LINE_STRIDE = Rule("line-stride", "error", "Only row 0 of the input is read from the right place.")
SURF_STRIDE = Rule("surf-stride", "error", "Only the input's first plane is read from the right place.")
_UNLESS_PADDED = SURF_STRIDE.as_warning(
    "This is right only if the planes are padded to 4 atoms, as the NPU writes them."
)
SURF_ADD = Rule("surf-add", "error", "Only the first group of planes is right: channels 0-15 in direct fp16.")
_OVERLAP = Rule(SURF_ADD.name, "error", "Planes overwrite each other, in an order that is not known.")
_UNUSED_SURF_ADD = SURF_ADD.as_note("The task writes only one group of planes, so no effect is expected.")
_SPARSE_ROWS = SURF_ADD.as_note("That leaves gaps within each output row, which passes on a board.")
_PADDING_PLANES = SURF_STRIDE.as_note("Only planes of padding channels are misplaced, which passes on a board.")
PACKED_WIDTH = Rule("packed-width", "warning", "No stream that is known to have run on a board does this.")
OUTPUT_STRIDE = Rule("output-stride", "error", _OVERLAP.consequence)

_LINE, _SURFACE = "CNA_DMA_CON1.LINE_STRIDE", "CNA_DMA_CON2.SURF_STRIDE"
_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_OUTPUT_STRIDE = "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"


def check(view: Checker) -> None:
    sure = view.sure("CNA_CONV_CON1", "CNA_DATA_SIZE0", _LINE, _SURFACE)
    declared, plane = _check_declared_layout(view, sure)
    _check_undeclared_layout(view, sure & ~declared, plane)
    _check_output(view)
    whole_rows = rounded_up(view[_WIDTH], view.chip.packed_row_alignment) == view[_LINE]
    why = "the vendor's runtime pads the width of packed pixels together with LINE_STRIDE"
    view.expect(
        PACKED_WIDTH, sure & view.packed & whole_rows & view.chip.line_stride_in_pixels, _WIDTH, view[_LINE], why
    )


def _line_stride(view: Checker, pixels: Numbers) -> Numbers:
    """The LINE_STRIDE of rows that are this many pixels apart."""
    return units_for(pixels * view.pixel_bytes, view.line_unit_bytes) * view.line_rows


def _check_declared_layout(view: Checker, sure: Mask) -> tuple[Mask, Numbers]:
    """Hold tasks against the layout of the tensor that they read.

    Gives the tasks that have one, and for each task the atoms in a plane of that tensor.
    """
    sources = view.buffers("CNA_FEATURE_DATA_ADDR")
    features = (tensor for tensor in view.trace.tensors if tensor.layout in ("planar", "packed"))
    tensors = {tensor.buffer: tensor for tensor in features if len(tensor.shape) == 4}

    def of_tensor(read: Callable[[Tensor], int]) -> Numbers:
        found = [read(tensors[name]) if name in tensors else 0 for name in view.state.buffer_names]
        return np.array([*found, 0], np.int64)[sources]

    # Other ops view their tensors in shapes of their own, and so do the nameless ones that the compiler adds.
    viewed = {number for number, op in enumerate(view.trace.ops) if not (op.name and op.type.startswith("Conv"))}
    channels = of_tensor(lambda tensor: tensor.shape[1])
    height, width = of_tensor(lambda tensor: tensor.shape[2]), of_tensor(lambda tensor: tensor.shape[3])
    declared: Mask = sure & (width > 0) & np.array([task.op not in viewed for task in view.tasks], bool)
    # Long packed rows are copied in pieces to spare room in the output, and read from there.
    declared &= sources != view.buffers("DPU_DST_BASE_ADDR")
    packed = of_tensor(lambda tensor: tensor.layout == "packed") != 0
    # Packed pixels that fill an atom are also one plane.
    fills_atom = channels * view.bits("CNA_CONV_CON1.IN_PRECISION") == 8 * view.chip.atom_bytes
    as_pixels = packed & (view.packed | ~fills_atom)
    mode = np.where(as_pixels, view["CNA_CONV_CON1.ARGB_IN"] - view.pixel_channels + channels, 0)
    view.expect(
        PIXEL_MODE, declared, "CNA_CONV_CON1.ARGB_IN", mode,
        lambda task: f"the input is stored as {'packed pixels' if packed[task] else 'planes'}",
    )  # fmt: skip

    row = np.where(packed, np.maximum(of_tensor(lambda tensor: tensor.row_pitch), width), width)
    # Several rows of a one-pixel tensor are the images of its batch.
    atom = of_tensor(lambda tensor: tensor.native_shape[-1] if tensor.native_shape else 1)
    row = np.where(~packed & (height * width == 1), units_for(channels, atom), row)
    laid_out = declared & (as_pixels == view.packed)
    view.expect(
        LINE_STRIDE, laid_out & (view[_HEIGHT] > 1), _LINE, _line_stride(view, row),
        lambda task: f"the input's rows are {row[task]} pixels apart",
    )  # fmt: skip
    plane = np.maximum(of_tensor(lambda tensor: tensor.plane_stride), height * width)
    right_rows = (view[_LINE] == _line_stride(view, row)) | (view[_HEIGHT] == 1)
    _expect_plane(view, SURF_STRIDE, laid_out & right_rows & ~packed, plane)
    return declared, plane


def _check_undeclared_layout(view: Checker, where: Mask, stored_plane: Numbers) -> None:
    """Without a tensor, only strides that no layout could have are wrong."""
    width, height = view[_WIDTH], view[_HEIGHT]
    crooked = (view.input_row < width) | (view[_LINE] % view.line_rows != 0)
    view.expect(
        LINE_STRIDE, where & (height > 1) & crooked, _LINE, _line_stride(view, width),
        lambda task: f"rows of {width[task]} pixels need that, or more if they have gaps",
    )  # fmt: skip
    area = height * view.input_row
    planes_within_rows = (view.input_plane >= width) & (view.input_plane * view.input_planes <= view.input_row)
    overlap = view.input_plane < area - view.input_row + width
    outputs = view["CNA_DATA_SIZE3.DATAOUT_ATOMICS"]
    whole = (view[_OUTPUT_STRIDE] < outputs + view.chip.plane_alignment) & (view["CNA_CONV_CON3.CONV_Y_STRIDE"] == 1)
    clamped = whole & (view.line_rows > height) & (view[_SURFACE] == 0)
    clamped &= view.input_plane != stored_plane
    padded = (area > 1) & (view.input_plane == rounded_up(area, view.chip.plane_alignment))
    where = where & view.planar & ~crooked & ~planes_within_rows
    _expect_plane(view, SURF_STRIDE, where & (overlap | (clamped & ~padded)), area)
    _expect_plane(view, _UNLESS_PADDED, where & clamped & padded, area)


def _expect_plane(view: Checker, rule: Rule, where: Mask, plane: Numbers) -> None:
    def reason(task: int) -> str:
        wraps = "; below four rows it wraps round to a negative number" if right[task] < 0 else ""
        return f"the input's planes are {plane[task]} atoms apart{wraps}"

    right = plane - view.surf_stride_base
    real_planes = view.planes(view.real_input_channels, view.bits("CNA_CONV_CON1.IN_PRECISION"))
    view.expect(rule, where & (real_planes > 1), _SURFACE, right, reason)
    view.expect(_PADDING_PLANES, where & (real_planes == 1) & (view.input_planes > 1), _SURFACE, right, reason)


def _check_output(view: Checker) -> None:
    name = "DPU_SURFACE_ADD.SURF_ADD"
    stride, group = view[_OUTPUT_STRIDE], view.output_group
    plain = view.convolves & view.writes_planes & view.sure(_OUTPUT_STRIDE, "DPU_BS_OW_CFG")
    # To write one atom of commands, the vendor lays both planes of a group of kernels on each other.
    plain &= ~view.writes_commands
    area = view["DPU_DATA_CUBE_WIDTH.WIDTH"] * view["DPU_DATA_CUBE_HEIGHT.HEIGHT"]
    outputs = view["CNA_DATA_SIZE3.DATAOUT_ATOMICS"]
    gapless = (area == outputs) & ~view.on("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0")
    cramped = plain & gapless & (view.output_planes > 1) & (stride < area)
    view.expect(OUTPUT_STRIDE, cramped, _OUTPUT_STRIDE, area, "a plane takes that many atoms, or more when tiled")
    several, small = view.output_planes > group, view[name] < stride * group
    # With a notch, the planes can lie side by side within each row. That is a layout for the CPU, which may have gaps.
    within_rows = view.on("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0") & (stride < area)
    gaps = several & ~small
    cases = {SURF_ADD: gaps & ~within_rows, _SPARSE_ROWS: gaps & within_rows}
    # A chip may store the distance less what the task writes of a plane.
    own = view.own_name(name)
    for rule, where in (cases | {_OVERLAP: several & small, _UNUSED_SURF_ADD: ~several}).items():
        view.expect(
            rule, plain & ~cramped & where, own, stride * group - view[name] + view[own],
            lambda task: f"a group has {group[task]} planes (SIZE_E_0 + 1) of {stride[task]} atoms (DST_SURF_STRIDE)",
        )  # fmt: skip
