"""What the registers of RK3588 tasks say, as arrays over the tasks."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.family import register_state
from rkdiff.decode.state import State
from rkdiff.hardware.words import ATOM_BYTES
from rkdiff.trace import Trace

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]

GROUPED_ROWS = 4
"""Without GROUP_LINE_OFF, LINE_STRIDE spans this many rows."""
_BITS = {"INT4": 4, "INT8": 8, "INT16": 16, "FLOAT16": 16, "BFLOAT16": 16}


def ceil_div(count: Numbers, size: Numbers | int) -> Numbers:
    return -(-count // np.maximum(size, 1))


class TaskFields:
    """`fields["CNA_DATA_SIZE0.DATAIN_WIDTH"]` is the quantity in every task."""

    def __init__(self, trace: Trace, state: State | None = None) -> None:
        self.trace, self.tasks = trace, trace.tasks
        self.state = register_state(trace) if state is None else state
        self.schema = self.state.schema
        self._quantities: dict[str, Numbers] = {}
        self._block_columns = {register.block: column for column, register in enumerate(self.state.registers)}

    def __getitem__(self, name: str) -> Numbers:
        if name not in self._quantities:
            self._quantities[name] = self.state.quantity(name)
        return self._quantities[name]

    def on(self, name: str) -> Mask:
        return np.asarray(self[name] != 0)

    def holds(self, name: str, *enum_names: str) -> Mask:
        return np.isin(self[name], [self.schema.field(name).value_of(label) for label in enum_names])

    def runs(self, block: str) -> Mask:
        """The tasks that start a block, if the stream ever writes to it."""
        column = self._block_columns.get(block)
        return np.zeros(len(self.tasks), bool) if column is None else self.state.active[:, column]

    def writes(self, register: str) -> Mask:
        column = self.state.columns.get(register)
        return np.zeros(len(self.tasks), bool) if column is None else self.state.written[:, column]

    def bits(self, precision: str) -> Numbers:
        """The size of a value in the number format that a field names."""
        field = self.schema.field(precision)
        return np.array([_BITS.get(field.enum.get(code, ""), 32) for code in range(field.limit + 1)])[self[precision]]

    @cached_property
    def convolves(self) -> Mask:
        return self.runs("CNA")

    @cached_property
    def depthwise(self) -> Mask:
        return self.convolves & self.holds("CNA_CONV_CON1.CONV_MODE", "DEPTHWISE")

    @cached_property
    def integer(self) -> Mask:
        return self.convolves & self.holds("CNA_CONV_CON1.PROC_PRECISION", "INT4", "INT8", "INT16")

    @cached_property
    def packed(self) -> Mask:
        return self.convolves & self.on("CNA_CONV_CON1.ARGB_IN")

    @cached_property
    def planar(self) -> Mask:
        return self.convolves & ~self.packed

    @cached_property
    def pixel_channels(self) -> Numbers:
        """Of packed pixels."""
        return self["CNA_CONV_CON1.ARGB_IN"] - self.schema.field("CNA_CONV_CON1.ARGB_IN").value_of("ONE_CHANNEL") + 1

    @cached_property
    def input_planes(self) -> Numbers:
        return self.planes(self["CNA_DATA_SIZE1.DATAIN_CHANNEL"], "CNA_CONV_CON1.IN_PRECISION")

    @cached_property
    def line_rows(self) -> Numbers:
        """The rows that LINE_STRIDE spans."""
        return np.where(self.on("CNA_CONV_CON1.GROUP_LINE_OFF"), 1, GROUPED_ROWS)

    @cached_property
    def input_row(self) -> Numbers:
        """Atoms or packed pixels from one input row to the next."""
        return self["CNA_DMA_CON1.LINE_STRIDE"] // self.line_rows

    @cached_property
    def input_plane(self) -> Numbers:
        """Atoms from one input plane to the next."""
        ungrouped = self.on("CNA_CONV_CON1.GROUP_LINE_OFF")
        passed = np.where(ungrouped, self["CNA_FC_DATA_SIZE0.DMA_WIDTH"], self["CNA_DMA_CON1.LINE_STRIDE"])
        return (passed + self["CNA_DMA_CON2.SURF_STRIDE"]) & self.schema.field("CNA_DMA_CON2.SURF_STRIDE").limit

    @cached_property
    def writes_planes(self) -> Mask:
        """DPU stores its output in memory as planes of atoms, neither transposed nor regrouped."""
        special = (
            "DPU_FEATURE_MODE_CFG.TP_EN", "DPU_FEATURE_MODE_CFG.NONALIGN", "DPU_FEATURE_MODE_CFG.RGP_TYPE",
            "DPU_DATA_FORMAT.MC_SURF_OUT", "DPU_BS_OW_CFG.TP_ORG_EN", "DPU_DATA_CUBE_HEIGHT.MINMAX_CTL",
        )  # fmt: skip
        return self.writes_memory & ~np.array([self._reshapes, *map(self.on, special)]).any(axis=0)

    @property
    def _reshapes(self) -> Mask:
        """The writer is given a shape of its own, as in the vendor's Resize."""
        cube = np.stack([self[f"DPU_DATA_CUBE_{size}.{size}"] for size in ("WIDTH", "HEIGHT", "CHANNEL")])
        names = "DPU_WDMA_SIZE_1.WIDTH_WDMA", "DPU_WDMA_SIZE_1.HEIGHT_WDMA", "DPU_WDMA_SIZE_0.CHANNEL_WDMA"
        written = np.stack([self[name] for name in names])
        same_volume = (cube[2] != written[2]) & (cube.prod(axis=0) == written.prod(axis=0))
        return np.asarray(np.where(self.convolves, same_volume, (cube != written).any(axis=0)))

    @cached_property
    def writes_memory(self) -> Mask:
        return self.runs("DPU") & self.holds("DPU_FEATURE_MODE_CFG.OUTPUT_MODE", "MEMORY", "PPU_AND_MEMORY")

    @cached_property
    def output_channels(self) -> Numbers:
        """Those that hold results."""
        return np.minimum(self["DPU_DATA_CUBE_CHANNEL.CHANNEL"], self["DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL"])

    @cached_property
    def output_planes(self) -> Numbers:
        """Padding channels included."""
        return self.planes(self["DPU_DATA_CUBE_CHANNEL.CHANNEL"], "DPU_DATA_FORMAT.OUT_PRECISION")

    def planes(self, channels: Numbers, precision: str) -> Numbers:
        return ceil_div(channels * self.bits(precision), 8 * ATOM_BYTES)

    def span(self, axis: str) -> Numbers:
        """The input pixels under a dilated kernel, along X or Y."""
        kernel = self[f"CNA_WEIGHT_SIZE2.WEIGHT_{'WIDTH' if axis == 'X' else 'HEIGHT'}"]
        return (kernel - 1) * self[f"CNA_CONV_CON3.ATROUS_{axis}_DILATION"] + 1

    def stage_reads_memory(self, stage: str) -> Mask:
        """Whether DPU's stage BS, BN or EW waits for an operand from DPU_RDMA."""
        config = f"DPU_{stage}_CFG.{stage}"
        if stage == "EW":
            reads = ~self.on(f"{config}_OP_BYPASS") & self.on(f"{config}_OP_SRC")
        else:
            adds = ~self.on(f"{config}_ALU_BYPASS") & self.on(f"{config}_ALU_SRC")
            reads = adds | (~self.on(f"{config}_MUL_BYPASS") & self.on(f"DPU_{stage}_MUL_CFG.{stage}_MUL_SRC"))
        return self.runs("DPU") & ~self.on(f"{config}_BYPASS") & reads
