"""The modes, strides and sizes that a task's registers imply."""

# mypy: disable-error-code="no-any-return"
from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from rkdiff.decode.view.fields import B, FieldReader, N
from rkdiff.decode.view.lazy import cached_property

_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_LINE_STRIDE, _SURF_STRIDE = "CNA_DMA_CON1.LINE_STRIDE", "CNA_DMA_CON2.SURF_STRIDE"
_IN_TYPE, _MAC_TYPE = "CNA_CONV_CON1.IN_PRECISION", "CNA_CONV_CON1.PROC_PRECISION"
_KEEP_ROWS, _WEIGHT_START = "CNA_CBUF_CON2.KEEP_ROWS", "CNA_CBUF_CON0.WEIGHT_START"
_DMA_WIDTH, _DMA_HEIGHT = "CNA_FC_DATA_SIZE0.DMA_WIDTH", "CNA_FC_DATA_SIZE0.DMA_HEIGHT"
_CORE_CHANNELS = "CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL"
_GROUP_NOTCH = "DPU_SURFACE_ADD.GROUP_NOTCH"
_FOLD = "CNA_CONV_CON1.FOLD_COLUMNS"
_DATA_END = "CNA_CBUF_CON2.DATA_END_BANK"
_RDMA = "DPU_RDMA_RDMA"
_READERS = {
    "main": ("SRC_BASE_ADDR.SRC_BASE_ADDR", "SRC_DMA_CFG.LINE_NOTCH_ADDR", "SURF_NOTCH.SURF_NOTCH_ADDR"),
    "operand": ("EW_BASE_ADDR.EW_BASE_ADDR", "DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR", "EW_SURF_NOTCH.EW_SURF_NOTCH"),
}
TABLE_COLUMNS = {"addend": 4, "weight offset": 2, "factor": 2, "shift": 2}
"""The per-channel operands of the BS and BN stages and their sizes in bytes, in the order of the bits of DATA_USE."""
TABLE_USE = {"BS": f"{_RDMA}_BRDMA_CFG.BRDMA_DATA_USE", "BN": f"{_RDMA}_NRDMA_CFG.NRDMA_DATA_USE"}
COMMON_USE = {"BS": f"{_RDMA}_BRDMA_CFG.BRDMA_COMMON_USE", "BN": f"{_RDMA}_NRDMA_CFG.NRDMA_COMMON_USE"}
"""On a chip without operand registers, the operands that all channels share are a second table."""


@dataclass(slots=True)
class Loop(Generic[N]):
    """One loop of a DMA engine."""

    count: N
    step: N | int
    """In bytes."""
    field: str
    """What to blame when this loop carries an access out of its buffer."""

    @property
    def reach(self) -> N:
        return (self.count - 1) * self.step


@dataclass(slots=True)
class Walk(Generic[N]):
    """The memory that a DMA engine visits: nested loops, outermost first, from the address in a field."""

    address: str
    loops: tuple[Loop[N], ...]

    @property
    def size(self) -> N:
        """Bytes from the address to the end of the furthest element. The innermost step is an element's size."""
        return sum((loop.reach * (loop.reach > 0) for loop in self.loops), self.loops[-1].step)  # type: ignore[return-value]


class TaskView(FieldReader[N, B]):
    """Distances are in atoms unless a name says bytes."""

    # Modes

    @cached_property
    def link_amount(self) -> N:
        """The next task's length as the link stores it: in the chip's units, less one."""
        name = "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
        return self[name] - self.field(name).minus_one

    @cached_property
    def convolves(self) -> B:
        return self.runs("CNA")

    @cached_property
    def depthwise(self) -> B:
        return self.convolves & self.holds("CNA_CONV_CON1.CONV_MODE", "DEPTHWISE")

    @cached_property
    def integer(self) -> B:
        """The task convolves integers."""
        return self.convolves & (self.by_type(_MAC_TYPE, lambda dtype: dtype.is_integer) != 0)

    @cached_property
    def packed(self) -> B:
        """The convolution's input is packed pixels, not planes."""
        return self.convolves & self.on("CNA_CONV_CON1.ARGB_IN")

    @cached_property
    def planar(self) -> B:
        return self.convolves & self.off("CNA_CONV_CON1.ARGB_IN")

    @cached_property
    def writes_memory(self) -> B:
        return self.runs("DPU") & self.holds("DPU_FEATURE_MODE_CFG.OUTPUT_MODE", "MEMORY", "PPU_AND_MEMORY")

    @cached_property
    def writes_planes(self) -> B:
        """The DPU stores its output as planes of atoms in its own shape, neither transposed nor regrouped."""
        plain = self.writes_memory & self._keeps_shape & (self.recuts_convolution == 0)
        if self.has("DPU_BS_OW_CFG.TP_MODE"):
            plain = plain & self.off("DPU_BS_OW_CFG.TP_MODE")
        for name in (
            "DPU_FEATURE_MODE_CFG.TP_EN", "DPU_FEATURE_MODE_CFG.NONALIGN", "DPU_FEATURE_MODE_CFG.RGP_TYPE",
            "DPU_DATA_FORMAT.MC_SURF_OUT", "DPU_BS_OW_CFG.TP_ORG_EN", "DPU_DATA_CUBE_HEIGHT.MINMAX_CTL",
        ):  # fmt: skip
            plain = plain & self.off(name)
        return plain

    @cached_property
    def recuts_convolution(self) -> B:
        """The DPU takes a convolution's values as a cube of another shape."""
        pixels = self["DPU_DATA_CUBE_WIDTH.WIDTH"] * self["DPU_DATA_CUBE_HEIGHT.HEIGHT"]
        sent = self["CNA_DATA_SIZE3.DATAOUT_ATOMICS"]
        same_volume = pixels * self["DPU_DATA_CUBE_CHANNEL.CHANNEL"] == sent * self[_CORE_CHANNELS]
        return self.convolves & (pixels != sent) & same_volume

    @property
    def multiplier_precision(self) -> str:
        """The field that tells the multiplier array its type. On some chips the array is a block of its own."""
        return next(filter(self.has, ("CMAC_MISC_CFG.PROC_PRECISION", "CORE_MISC_CFG.PROC_PRECISION")))

    @property
    def _keeps_shape(self) -> B:
        """False where the writer is given a shape of its own, as in the vendor's Resize."""
        width, height, channels = (self[f"DPU_DATA_CUBE_{size}.{size}"] for size in ("WIDTH", "HEIGHT", "CHANNEL"))
        columns, rows = self["DPU_WDMA_SIZE_1.WIDTH_WDMA"], self["DPU_WDMA_SIZE_1.HEIGHT_WDMA"]
        depth = self["DPU_WDMA_SIZE_0.CHANNEL_WDMA"]
        same = (width == columns) & (height == rows) & (channels == depth)
        # The sizes only say when to jump to the next row or plane, and a single plane without gaps has no jumps.
        same = same | ((self.output_planes == 1) & self.off("DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"))
        # After a convolution, sizes that differ without keeping the volume are a mistake and not a new shape.
        return same | (self.convolves & ((channels == depth) | (width * height * channels != columns * rows * depth)))

    def stage_reads_memory(self, stage: str) -> B:
        """Whether the DPU's stage BS, BN or EW waits for an operand from DPU_RDMA."""
        config = f"DPU_{stage}_CFG.{stage}"
        if stage == "EW":
            by_pixel = self.holds(f"{config}_DATA_MODE", "PER_CHANNEL_AND_PIXEL")
            reads = self.off(f"{config}_OP_BYPASS") & (self.on(f"{config}_OP_SRC") | by_pixel)
        else:
            adds = self.off(f"{config}_ALU_BYPASS") & self.on(f"{config}_ALU_SRC")
            reads = adds | (self.off(f"{config}_MUL_BYPASS") & self.on(f"DPU_{stage}_MUL_CFG.{stage}_MUL_SRC"))
        return self.runs("DPU") & self.off(f"{config}_BYPASS") & reads

    @cached_property
    def reads_by_channel(self) -> B:
        """DPU_RDMA runs, and not only for the operands that all channels share, which some chips keep in memory."""
        needed = self.on(TABLE_USE["BS"]) | self.on(TABLE_USE["BN"]) | self.stage_reads_memory("EW")
        return self.runs("DPU_RDMA") & (needed | (not self.has(COMMON_USE["BS"])))

    # The convolution's input

    @cached_property
    def pixel_channels(self) -> N:
        """The channels of a packed pixel."""
        return self["CNA_CONV_CON1.ARGB_IN"] - self.field("CNA_CONV_CON1.ARGB_IN").value_of("ONE_CHANNEL") + 1

    @cached_property
    def converts_input(self) -> B:
        has_lanes = self.on("CNA_CVT_CON5.PER_CHANNEL_CVT_EN") | (not self.chip.converter_needs_lanes)
        return self.off("CNA_CVT_CON0.CVT_BYPASS") & has_lanes

    @cached_property
    def folds_columns(self) -> B:
        """The kernel's columns count as channels of packed pixels."""
        return self.packed & (self.on(_FOLD) if self.has(_FOLD) else False)

    @cached_property
    def input_planes(self) -> N:
        return self.planes(self["CNA_DATA_SIZE1.DATAIN_CHANNEL"], self.bits(_IN_TYPE))

    @cached_property
    def real_input_channels(self) -> N:
        """The input channels that hold data. The vendor's compiler states their number modulo an entry's bytes."""
        stored = self["CNA_DATA_SIZE1.DATAIN_CHANNEL"]
        return self.most(stored - (stored - self["CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL"]) % self.chip.entry_bytes, 1)

    @cached_property
    def line_rows(self) -> N:
        """The rows that LINE_STRIDE spans."""
        return self.where(self.on("CNA_CONV_CON1.GROUP_LINE_OFF") | self.packed, 1, self.chip.fetch_rows)

    @cached_property
    def pixel_bytes(self) -> N:
        """The size of a packed pixel, or of an atom."""
        return self.where(self.packed, self.pixel_channels * self.bits(_IN_TYPE) // 8, self.chip.atom_bytes)

    @cached_property
    def line_unit_bytes(self) -> N | int:
        """What LINE_STRIDE counts."""
        return self.pixel_bytes if self.chip.line_stride_in_pixels else self.chip.atom_bytes

    @cached_property
    def input_row(self) -> N:
        """Atoms or packed pixels from one input row to the next."""
        return self.input_row_bytes // self.most(self.pixel_bytes, 1)

    @cached_property
    def input_row_bytes(self) -> N:
        return self[_LINE_STRIDE] // self.line_rows * self.line_unit_bytes

    @cached_property
    def places_rows(self) -> bool:
        """Whether the chip fetches by the DMA's own sizes, to any place in the CBUF, so that rows can stay there."""
        return self.has(_KEEP_ROWS)

    @cached_property
    def kept_rows(self) -> N:
        """The first rows of the window, which the last task left in the CBUF."""
        if not self.places_rows:
            return self[_HEIGHT] * 0
        return self[_KEEP_ROWS] * self.most(self[_HEIGHT] - self[_DMA_HEIGHT], 0)

    @cached_property
    def surf_stride_base(self) -> N:
        """What SURF_STRIDE is added to, to give the distance between input planes."""
        if not self.chip.relative_surf_stride:
            return self[_LINE_STRIDE] * 0
        ungrouped = self.on("CNA_CONV_CON1.GROUP_LINE_OFF")
        return self.where(ungrouped, self[_DMA_WIDTH], self[_LINE_STRIDE])

    @cached_property
    def input_plane(self) -> N:
        """Atoms from one input plane to the next."""
        return (self.surf_stride_base + self[_SURF_STRIDE]) & self.field(_SURF_STRIDE).limit

    @cached_property
    def input_walk(self) -> Walk[N]:
        """Planes, rows and pixels. Packed pixels are one plane."""
        atom, rows, columns = self.chip.atom_bytes, self[_HEIGHT], self[_WIDTH]
        if self.places_rows:
            rows, columns = self[_DMA_HEIGHT], self.where(self.packed, columns, self[_DMA_WIDTH])
        loops = (
            Loop(self.where(self.packed, 1, self.input_planes), self.input_plane * atom, _SURF_STRIDE),
            Loop(rows, self.input_row_bytes, _LINE_STRIDE),
            Loop(columns, self.pixel_bytes, _WIDTH),
        )
        return Walk("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", loops)

    def span(self, axis: str) -> N:
        """The input pixels under a dilated kernel, along X or Y."""
        kernel = self[f"CNA_WEIGHT_SIZE2.WEIGHT_{'WIDTH' if axis == 'X' else 'HEIGHT'}"]
        return (kernel - 1) * self[f"CNA_CONV_CON3.ATROUS_{axis}_DILATION"] + 1

    # The convolution buffer

    @cached_property
    def first_data_bank(self) -> N:
        banks = self["CNA_CBUF_CON0.DATA_BANK"]
        return self.most(self[_DATA_END] - banks, 0) if self.has(_DATA_END) else banks * 0

    @cached_property
    def weights_start_byte(self) -> N:
        """Where in the CBUF the weights lie."""
        if self.has(_WEIGHT_START):
            return self[_WEIGHT_START] * self.chip.entry_bytes
        return self["CNA_CBUF_CON0.DATA_BANK"] * self.chip.bank_bytes

    @cached_property
    def kernel_group(self) -> N:
        """The kernels that a direct convolution computes together."""
        return self.by_type(_MAC_TYPE, self.chip.kernel_group)

    @cached_property
    def kernel_group_bytes(self) -> N:
        """The weights that must be in the CBUF at one time."""
        kernels = self.least(self["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"], self.kernel_group)
        return kernels * self["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"]

    @cached_property
    def row_entries(self) -> N:
        """The CBUF entries that a planar row takes.

        An entry holds one pixel of four planes. The one or two planes that may be left over share entries between
        four or two pixels.
        """
        width, atoms = self[_WIDTH], self.chip.entry_atoms
        whole, left = self.input_planes // atoms, self.input_planes % atoms
        pixels_an_entry = atoms // self.most(left, 1)
        return whole * width + (left > 0) * -(-width // pixels_an_entry)

    @cached_property
    def packed_entries(self) -> N:
        """What DATA_ENTRIES counts for packed pixels: all of them, with each row padded to a whole atom of elements."""
        alignment = self.by_type(_MAC_TYPE, self.chip.atom_channels)
        return -(-self[_WIDTH] // alignment) * alignment * self[_HEIGHT]

    @cached_property
    def cbuf_input_bytes(self) -> N:
        """The room for the rows that the kernel reaches. The size of a packed pixel is inferred from vendor streams."""
        steps = (self["CORE_DATAOUT_SIZE_0.DATAOUT_HEIGHT"] - 1) * self["CNA_CONV_CON3.CONV_Y_STRIDE"]
        entry_rows = self.chip.entry_bytes * self.least(self[_HEIGHT], steps + self.span("Y"))
        planar = self.row_entries * entry_rows
        if not self.chip.line_stride_in_pixels:
            stated = self["CNA_CBUF_CON4.ROW_ENTRIES" if self.places_rows else "CNA_CBUF_CON1.DATA_ENTRIES"]
            return self.where(self.packed, stated * entry_rows, planar)
        pixel_bytes = self.where(self.pixel_channels > 1, 4, 1) * self.bits(_MAC_TYPE) // 2
        return self.where(self.packed, self.packed_entries * pixel_bytes, planar)

    # The DPU's operands

    def reader_walk(self, reader: str, planes: N) -> Walk[N]:
        """Planes, rows and pixels of DPU_RDMA's "main" or "operand" reader.

        A reader skips its line notch after each row but a plane's last, and its surface notch after each plane.
        """
        address, line_notch, surface_notch = (f"{_RDMA}_{name}" for name in _READERS[reader])
        height, width = self[f"{_RDMA}_DATA_CUBE_HEIGHT.HEIGHT"], self[f"{_RDMA}_DATA_CUBE_WIDTH.WIDTH"]
        pixel = self.pixel_atoms(self.bits(f"{_RDMA}_FEATURE_MODE_CFG.IN_PRECISION")) if reader == "main" else 1
        row, atom = width * pixel + self[line_notch], self.chip.atom_bytes
        plane = (height - 1) * row + width * pixel + self[surface_notch]
        if reader == "operand" and self.has(_GROUP_NOTCH):
            plane = self.where(self.operand_group > 1, self[f"{_RDMA}_EW_SURF_STRIDE.EW_SURF_STRIDE"], plane)
        loops = (
            Loop(planes, plane * atom, surface_notch),
            Loop(height, row * atom, line_notch),
            Loop(width, pixel * atom, f"{_RDMA}_DATA_CUBE_WIDTH.WIDTH"),
        )
        return Walk(address, loops)

    @cached_property
    def operand_group(self) -> N:
        """On a chip whose operand reader walks as the writer does, the planes between two of its surface notches."""
        return self.where(self.convolves & self.has(_GROUP_NOTCH), self.output_group, 1)

    @cached_property
    def operand_bits(self) -> N:
        """The size of an element of the element-wise operand in memory."""
        size = f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_SIZE"
        return 2 ** (self[size] - self.field(size).value_of("BITS_8") + 3)

    @cached_property
    def pixel_operand_walk(self) -> Walk[N]:
        """Rows and pixels of an operand that has one value for all the channels of a pixel, in a slot of 4 bytes."""
        height, width = f"{_RDMA}_DATA_CUBE_HEIGHT.HEIGHT", f"{_RDMA}_DATA_CUBE_WIDTH.WIDTH"
        loops = Loop(self[height], self[width] * 4, height), Loop(self[width], 4, width)
        return Walk(f"{_RDMA}_EW_BASE_ADDR.EW_BASE_ADDR", loops)

    def table_channel_bytes(self, stage: str, uses: Mapping[str, str] = TABLE_USE) -> N:
        """The bytes that a channel takes in the table of the BS or BN stage."""
        use = self[uses[stage]]
        return sum(((use >> bit & 1) * size for bit, size in enumerate(TABLE_COLUMNS.values())), use * 0)

    # The DPU's output

    @cached_property
    def output_channels(self) -> N:
        """The channels that hold results."""
        return self.least(self["DPU_DATA_CUBE_CHANNEL.CHANNEL"], self["DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL"])

    @cached_property
    def output_planes(self) -> N:
        """The planes that are written, with those of padding channels."""
        return self.planes(self["DPU_DATA_CUBE_CHANNEL.CHANNEL"], self.bits("DPU_DATA_FORMAT.OUT_PRECISION"))

    @cached_property
    def output_group(self) -> N:
        """The planes that are DST_SURF_STRIDE apart. Such groups are SURF_ADD apart."""
        return self["DPU_BS_OW_CFG.SIZE_E_0"]

    @cached_property
    def produced_group(self) -> N:
        """The planes that reach the writer together: those of one group of kernels, or of one atom that was read.

        The writer stores only the first `output_group` of them. No board report says what depthwise mode does.
        """
        from_memory = self.on("DPU_FEATURE_MODE_CFG.FLYING_MODE")
        atom = self.by_type(f"{_RDMA}_FEATURE_MODE_CFG.IN_PRECISION", self.chip.atom_channels)
        channels = self.where(from_memory, atom, self.where(self.depthwise, 1, self.kernel_group))
        return self.planes(channels, self.bits("DPU_DATA_FORMAT.OUT_PRECISION"))

    def output_row(self, width: N) -> N:
        """Atoms from one written row of that width to the next."""
        return width * self.output_pixel + self["DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"]

    @cached_property
    def output_pixel(self) -> N | int:
        return self.pixel_atoms(self.bits("DPU_DATA_FORMAT.OUT_PRECISION"))

    def output_plane_offset(self, plane: N) -> N:
        """Atoms from the output's address to the start of a plane."""
        group, member = plane // self.output_group, plane % self.output_group
        return group * self["DPU_SURFACE_ADD.SURF_ADD"] + member * self["DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"]

    def output_walk(self, planes: N, height: N, width: N) -> Walk[N]:
        """Groups, planes of a group, rows and pixels. A short last group is left out."""
        atom, members = self.chip.atom_bytes, self.least(self.output_group, planes)
        group_step, plane_step = "DPU_SURFACE_ADD.SURF_ADD", "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"
        loops = (
            Loop(planes // members, self[group_step] * atom, group_step),
            Loop(members, self[plane_step] * atom, plane_step),
            Loop(height, self.output_row(width) * atom, "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"),
            Loop(width, self.output_pixel * atom, "DPU_WDMA_SIZE_1.WIDTH_WDMA"),
        )
        return Walk("DPU_DST_BASE_ADDR.DST_BASE_ADDR", loops)

    # Pooling

    @cached_property
    def pool_input_walk(self) -> Walk[N]:
        row, plane = "PPU_RDMA_RDMA_SRC_LINE_STRIDE.SRC_LINE_STRIDE", "PPU_RDMA_RDMA_SRC_SURF_STRIDE.SRC_SURF_STRIDE"
        loops = self._pool_loops("PPU_RDMA_RDMA_CUBE_IN_{0}.CUBE_IN_{0}", plane, self[row], row)
        return Walk("PPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR", loops)

    @cached_property
    def pool_output_row(self) -> N:
        return self["PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH"] + self["PPU_OPERATION_MODE_CFG.NOTCH_ADDR"]

    @cached_property
    def pool_output_walk(self) -> Walk[N]:
        plane, notch = "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "PPU_OPERATION_MODE_CFG.NOTCH_ADDR"
        loops = self._pool_loops("PPU_DATA_CUBE_OUT_{0}.CUBE_OUT_{0}", plane, self.pool_output_row, notch)
        return Walk("PPU_DST_BASE_ADDR.DST_BASE_ADDR", loops)

    def _pool_loops(self, cube: str, plane_field: str, row: N, row_field: str) -> tuple[Loop[N], ...]:
        channels, height, width = (cube.format(size) for size in ("CHANNEL", "HEIGHT", "WIDTH"))
        planes, atom = self.planes(self[channels], self.bits("PPU_DATA_FORMAT.PROC_PRECISION")), self.chip.atom_bytes
        return (
            Loop(planes, self[plane_field] * atom, plane_field),
            Loop(self[height], row * atom, row_field),
            Loop(self[width], atom, width),
        )
