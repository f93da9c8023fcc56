"""One record for each chip: all that differs between chips and is not in their register schemas."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rkdiff.errors import RkdiffError
from rkdiff.hardware.dtype import DType
from rkdiff.util.integers import ceil_div


@dataclass(frozen=True, eq=False)
class Chip:
    """An NPU. The sizes are those of one Rockchip core, and are 0 for other families."""

    name: str
    family: str
    """The module in `decode/` that reads its commands."""
    schema_file: str
    """The name of a file in `schemas/`."""
    same_as: str = ""
    """Another chip with the same NPU, whose streams it runs."""
    modelled: bool = False
    """Whether the generator, lint and the software NPU support it. Other chips are only decoded and compared."""
    cores: int = 1
    dies: tuple[str, ...] = ()
    """Other names that device trees give to chips with this NPU."""
    runtime_cpu_ops: frozenset[str] | None = None
    """The only ops that its small runtime can run on the CPU. None where it has the full runtime."""
    floats: bool = True
    """Whether the vendor's compiler builds models for it that are not quantised."""
    core_addresses: tuple[int, ...] = ()
    """Where each core's registers lie. Device trees name the NPU after these."""
    hardware_version: int = 0
    """What the version registers hold, as both kernel drivers report it."""
    stock_clock_hz: int = 0
    """The clock that mainline Linux gives the NPU."""

    atom_bytes: int = 0
    """The unit of feature memory: the channels of one pixel in one plane."""
    least_atom_channels: int = 0
    """A pixel of a plane has at least this many channels, and so takes several atoms in a wide type."""
    table_channels: int = 0
    """A table of biases and scales interleaves its columns every this many channels."""
    plane_alignment: int = 0
    """The vendor's compiler puts the planes that the DPU writes a multiple of this many atoms apart."""
    pixel_channels: tuple[int, ...] = ()
    """The channel counts of inputs that can be read as packed pixels: grey, RGB and ARGB."""
    packed_row_alignment: int = 0
    """Rows of packed pixels are padded to a multiple of this many pixels."""
    fetch_rows: int = 0
    """The feature DMA reads each plane this many rows at a time."""
    relative_surf_stride: bool = False
    """Whether the CNA's SURF_STRIDE counts from the end of a plane's first fetch, and not from its start."""
    line_stride_in_pixels: bool = False
    """Whether the CNA's LINE_STRIDE counts packed pixels, and not atoms."""
    burst_beats: int = 0
    """The longest AXI burst."""
    buffer_alignment: int = 0
    address_bits: int = 32

    banks: int = 0
    """The convolution buffer (CBUF) is shared between input rows and weights, a bank at a time."""
    shared_banks: int = 0
    """Where all cores have one CBUF, its banks. `banks` is then what the vendor's compiler gives one core alone."""
    bank_bytes: int = 0
    entry_bytes: int = 0
    """The unit of the CBUF."""
    max_row_entries: int = 0
    """The longest planar row that the CBUF can index."""

    mac_channels: int = 0
    """The input channels that the multiplier array takes from each kernel at a time, for types of 8 and 16 bits."""
    mac_result_bytes: int = 0
    """The kernels that the multiplier array works on at a time, multiplied by the size of an element."""
    min_kernel_group: int = 0
    """It never works on fewer kernels than this, even for types of 32 bits."""
    stripe_pixels: int = 0
    """The output pixels that the multiplier array works through before it changes weights."""
    max_output_channels: int = 0
    """Of one task: the DPU's 13-bit count, less a group of kernels."""
    pool_line_pixels: int = 0
    """The outputs that the PPU's line buffer holds, shared between the rows that are under way."""
    pool_window: int = 0
    """The largest window that the vendor's compiler gives the PPU."""
    paired_depthwise_weights: bool = False
    """Whether an int8 depthwise weight is the sum of two bytes, which takes the place of a weight offset."""
    paired_int8_kernels: bool = False
    """Whether an fp16 multiplier works as two int8 ones, so that int8 kernels come in pairs."""
    padded_depthwise_weights: bool = False
    """Whether three atoms of depthwise weights are stored as four, as dense ones are."""
    pixel_lanes: int = 0
    """The channels that a packed pixel becomes, in the CBUF and in the weights. 0 where that is a whole atom."""
    weight_ring: bool = False
    """Whether the compiler lets kernel groups follow each other round the weight banks, and so straddle one more."""
    resident_weights_first: bool = False
    """Whether the compiler gives weights all the banks that keep them resident, before it serves the input."""
    slice_bytes: int = 0
    """The compiler cuts a convolution by its input channels when a group of its kernels is larger than this."""
    least_data_banks: int = 1
    least_weight_banks: int = 1
    paired_depthwise_padding: bool = False
    """Whether an int8 depthwise convolution pads some channels with the second byte of PAD_VALUE."""
    converter_needs_lanes: bool = False
    """Whether the input converter is known to do nothing until PER_CHANNEL_CVT_EN names some lane."""
    bn_adds_first: bool = False
    """Whether the DPU's BN stage adds and then multiplies, as the BS stage does."""

    depthwise_channels_per_cycle: int = 0
    """The channels that the multiplier array takes in a cycle of a depthwise convolution."""
    dpu_elements_per_cycle: int = 0
    """The results that the DPU or the PPU passes on in a cycle."""
    memory_bytes_per_cycle: float = 0
    """The memory bandwidth that the vendor's compiler assumes. These three are from its own estimates of cycles."""

    register_groups: int = 0
    """Each block has this many copies of its registers, and uses them in turn from task to task."""
    task_alignment: int = 0
    """The vendor's compiler starts each task at a multiple of this many bytes."""
    link_unit_words: int = 0
    """A chain link counts the next task's length in units of this many words."""
    max_tasks_per_start: int = 0
    """The most that the task counter holds. A longer chain is started in pieces."""

    def has_registers_of(self, other: Chip) -> bool:
        """Whether the streams of the two can be compared field by field."""
        same_npu = (self.same_as or self.name) == (other.same_as or other.name)
        return same_npu or self.family == other.family != "rockchip"

    @property
    def entry_atoms(self) -> int:
        return self.entry_bytes // self.atom_bytes

    @property
    def bank_entries(self) -> int:
        return self.bank_bytes // self.entry_bytes

    def atom_channels(self, dtype: DType) -> int:
        """The channels in one atom: 8 in fp16 and 16 in int8 on the RK3588."""
        return max(dtype.count(self.atom_bytes), self.least_atom_channels)

    def pixel_bytes(self, element_bytes: int) -> int:
        """What a pixel takes in one plane: an atom, or two for 32-bit types where atoms have 8 bytes."""
        return max(self.atom_bytes, self.least_atom_channels * element_bytes)

    def kernel_group(self, dtype: DType, depthwise: bool = False) -> int:
        """The output channels that are computed together: 16 in fp16 and 32 in int8, and twice that in depthwise."""
        if depthwise:
            return dtype.count(self.entry_bytes)
        return max(dtype.count(self.mac_result_bytes), self.min_kernel_group)

    def channel_group(self, dtype: DType, depthwise: bool = False) -> int:
        """The input channels that are taken together, and so are stored together in the weights."""
        in_entry = dtype.count(self.entry_bytes)
        return in_entry if depthwise else min(self.mac_channels, in_entry)

    def link_amount(self, word_count: int) -> int:
        """The length that a chain link states for a task of that many words, closing words included."""
        return ceil_div(word_count, self.link_unit_words) - 1

    def __str__(self) -> str:
        return self.name


RK3588 = Chip(
    "rk3588",
    "rockchip",
    "registers.xml",
    modelled=True,
    cores=3,
    dies=("rk3588s", "rk3582", "rk3583"),
    core_addresses=(0xFDAB0000, 0xFDAC0000, 0xFDAD0000),
    hardware_version=0x46495245,
    stock_clock_hz=200_000_000,
    atom_bytes=16,
    least_atom_channels=4,
    table_channels=8,
    plane_alignment=4,
    pixel_channels=(1, 3, 4),
    packed_row_alignment=8,
    fetch_rows=4,
    relative_surf_stride=True,
    paired_int8_kernels=True,
    padded_depthwise_weights=True,
    weight_ring=True,
    slice_bytes=11 * 32 * 1024,
    resident_weights_first=True,
    line_stride_in_pixels=True,
    paired_depthwise_padding=True,
    burst_beats=16,
    buffer_alignment=64,
    banks=12,
    bank_bytes=32 * 1024,
    entry_bytes=64,
    max_row_entries=2048,
    mac_channels=32,
    mac_result_bytes=32,
    min_kernel_group=16,
    stripe_pixels=16,
    max_output_channels=8160,
    pool_line_pixels=128,
    pool_window=7,
    depthwise_channels_per_cycle=64,
    dpu_elements_per_cycle=8,
    memory_bytes_per_cycle=23.65,
    register_groups=2,
    task_alignment=64,
    link_unit_words=2,
    max_tasks_per_start=4095,
)
RK3576 = replace(
    RK3588,
    name="rk3576",
    cores=2,
    dies=(),
    core_addresses=(0x27700000, 0x27708000),
    hardware_version=0x46495247,
    relative_surf_stride=False,
    line_stride_in_pixels=False,
    paired_depthwise_padding=False,
    paired_depthwise_weights=True,
    padded_depthwise_weights=False,
    pixel_lanes=4,
    resident_weights_first=False,
    slice_bytes=7 * 32 * 1024,
    least_data_banks=4,
    least_weight_banks=2,
    converter_needs_lanes=True,
    bn_adds_first=True,
    banks=7,
    shared_banks=16,
    bank_bytes=64 * 1024,
    max_row_entries=6144,
    memory_bytes_per_cycle=7.4,
    max_tasks_per_start=65535,
)
RK3568 = replace(
    RK3588,
    name="rk3568",
    cores=1,
    dies=(),
    core_addresses=(0xFDE40000,),
    hardware_version=0,
    paired_int8_kernels=False,
    weight_ring=False,
    slice_bytes=7 * 32 * 1024,
    resident_weights_first=False,
    atom_bytes=8,
    table_channels=4,
    fetch_rows=1,
    relative_surf_stride=False,
    line_stride_in_pixels=False,
    paired_depthwise_padding=False,
    burst_beats=8,
    banks=8,
    entry_bytes=32,
    mac_result_bytes=16,
    min_kernel_group=8,
    depthwise_channels_per_cycle=32,
    dpu_elements_per_cycle=4,
    memory_bytes_per_cycle=6.57,
    link_unit_words=1,
)
DEFAULT_CHIP = RK3588
"""The chip that is meant where neither the user nor the file names one."""


def _decoded_only(name: str) -> Chip:
    """A Rockchip NPU whose own sizes have not been measured. Its streams are read with those of the RK3588."""
    return replace(
        RK3588, name=name, modelled=False, cores=1, dies=(), core_addresses=(), hardware_version=0,
        max_tasks_per_start=65535,
    )  # fmt: skip


# From section 4.1 of Rockchip's list of supported operators for toolkit 2.3.2, with the compiler's spellings.
_SMALL_RUNTIME_OPS = frozenset({
    "Concat", "DataConvert", "exDataConvert", "Div", "exLayerNorm", "Exp", "Gather", "ReduceL2", "ReduceMax", "Reshape",
    "ScatterND", "Softmax", "exSoftmax13",
})  # fmt: skip
CHIPS = {
    chip.name: chip
    for chip in (
        RK3588,
        _decoded_only("rk3562"),
        replace(RK3568, name="rk3566", same_as="rk3568"),
        RK3568,
        RK3576,
        *(
            replace(_decoded_only(name), runtime_cpu_ops=_SMALL_RUNTIME_OPS, floats=False)
            for name in ("rv1103", "rv1106", "rv1103b", "rv1106b")
        ),
        _decoded_only("rv1126b"),
        Chip("ethos-u55", "ethosu", "ethosu.xml"),
        Chip("ethos-u65", "ethosu", "ethosu.xml"),
        Chip("ethos-u85", "ethosu", "ethosu.xml"),
        Chip("vivante", "vivante", "vivante.xml"),
    )
}
MAX_CORES = max(chip.cores for chip in CHIPS.values())
*_OTHERS, _LAST = (chip.name for chip in CHIPS.values() if chip.modelled)
MODELLED_CHIPS = f"{', '.join(_OTHERS)} and {_LAST}"
"""Their names, for messages."""
NEUTRON_REFUSAL = (
    "Neutron's microcode is undocumented, so rkdiff does not decode it; "
    "`rkdiff inspect`, `rkdiff layers --delegate` and `rkdiff doctor` do work with its models"
)


def chip_named(name: str) -> Chip:
    if name == "neutron":
        raise RkdiffError(NEUTRON_REFUSAL)
    if name not in CHIPS:
        raise RkdiffError(f"no decoder knows the chip {name!r}; there are decoders for {', '.join(CHIPS)}")
    return CHIPS[name]


def chip_of_die(name: str) -> Chip | None:
    """The record for a name in a device tree."""
    return next((chip for chip in CHIPS.values() if name in (chip.name, *chip.dies)), None)
