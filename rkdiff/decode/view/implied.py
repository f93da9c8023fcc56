"""The RK3588's fields on chips that lack them.

Formulas and rules are written with the RK3588's names. Where another chip says the same thing in another way, the
field is worked out from that chip's own. Any other field that a chip lacks reads as it does after a reset.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from rkdiff.hardware.schema import Schema

if TYPE_CHECKING:
    from rkdiff.decode.view.fields import FieldReader

    Reader = FieldReader[Any, Any]

_RDMA = "DPU_RDMA_RDMA"
_WIDTH, _HEIGHT, _CHANNELS = (f"DPU_DATA_CUBE_{size}.{size}" for size in ("WIDTH", "HEIGHT", "CHANNEL"))
_OPERAND_LINE_GAP = f"{_RDMA}_DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR"
_DEAL = "DPU_FEATURE_MODE_CFG.TP_EN"


class Implied(NamedTuple):
    name: str
    """The RK3588's."""
    source: str
    """The field that stands in its place. The formula is for chips that have this one."""
    formula: Callable[[Reader], Any] | None = None
    """None where the two hold the same."""


def _whole_atoms_of_channels(view: Reader) -> Any:
    atom = view.by_type("CNA_CONV_CON1.IN_PRECISION", view.chip.atom_channels)
    return -(-view["CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL"] // atom) * atom


def _spreads_input(view: Reader) -> Any:
    return view.where(view["CNA_CONV_CON3.DECONV_X_STRIDE"] * view["CNA_CONV_CON3.DECONV_Y_STRIDE"] > 1, 1, 0)


def _weight_banks(view: Reader) -> Any:
    first = -(-view["CNA_CBUF_CON0.WEIGHT_START"] // view.chip.bank_entries)
    return view.most(view["CNA_CBUF_CON3.WEIGHT_END_BANK"] - first, 0)


def _group_stride(view: Reader) -> Any:
    """A writer that reorders takes the notch from the start of the last row, and any other from the end."""
    width = view["DPU_WDMA_SIZE_1.WIDTH_WDMA"]
    rows = (view["DPU_WDMA_SIZE_1.HEIGHT_WDMA"] - 1) * (width + view["DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0"])
    return view["DPU_SURFACE_ADD.GROUP_NOTCH"] + view.where(view.on(_DEAL), 0, rows) + width


def _reorders(label: str) -> Callable[[Reader], Any]:
    return lambda view: view.where(view.holds("DPU_BS_OW_CFG.TP_MODE", label), 1, 0)


def _takes_no_operand(view: Reader) -> Any:
    return view["DPU_EW_CFG.EW_ALU_BYPASS"] & view["DPU_EW_CFG.EW_MUL_BYPASS"] & view["DPU_EW_CFG.EW_DIV_BYPASS"]


def _operand_source(view: Reader) -> Any:
    return view["DPU_EW_CFG.EW_ALU_SRC"] | view["DPU_EW_CFG.EW_MUL_SRC"] | view["DPU_EW_CFG.EW_DIV_SRC"]


def _written_width(view: Reader) -> Any:
    """A writer that deals atoms out to its planes gives each an equal share, in one row."""
    planes = view.planes(view[_CHANNELS], view.bits("DPU_DATA_FORMAT.OUT_PRECISION"))
    share = planes * view[_HEIGHT] * view[_WIDTH] // view["DPU_BS_OW_CFG.SIZE_E_0"]
    return view.where(view.on(_DEAL), view.most(share, 1), view[_WIDTH])


def _operand_plane_gap(view: Reader) -> Any:
    width = view[f"{_RDMA}_DATA_CUBE_WIDTH.WIDTH"]
    rows = (view[f"{_RDMA}_DATA_CUBE_HEIGHT.HEIGHT"] - 1) * (width + view[_OPERAND_LINE_GAP])
    return view[f"{_RDMA}_EW_SURF_STRIDE.EW_SURF_STRIDE"] - rows - width


def _pooled_element_size(view: Reader) -> Any:
    size = view.field("PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION")
    codes = {label: code for code, label in size.enum.items()}
    return view.by_type("PPU_RDMA_RDMA_DATA_FORMAT.PROC_PRECISION", lambda dtype: codes[f"BITS_{dtype.bits}"])


_IMPLIED = (
    Implied(
        "PC_OPERATION_ENABLE.RESERVED_0", "PC_OPERATION_ENABLE.ENABLE_MASK",
        lambda view: view["PC_OPERATION_ENABLE.ENABLE_MASK"] >> 1,
    ),
    Implied("CNA_CONV_CON1.DECONV", "CNA_CONV_CON3.DECONV_X_STRIDE", _spreads_input),
    Implied(
        "CNA_CONV_CON1.NONALIGN_DMA", "CNA_CONV_CON1.ARGB_IN",
        lambda view: view.where(view.on("CNA_CONV_CON1.ARGB_IN"), 1, 0),
    ),
    Implied("CNA_DATA_SIZE1.DATAIN_CHANNEL", "CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL", _whole_atoms_of_channels),
    Implied("CNA_CBUF_CON0.WEIGHT_BANK", "CNA_CBUF_CON0.WEIGHT_START", _weight_banks),
    Implied("CNA_CVT_CON0.CVT_BYPASS", "CNA_CVT_CON0.CVT_EN", lambda view: 1 - view["CNA_CVT_CON0.CVT_EN"]),
    Implied("DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL", _CHANNELS),
    Implied("DPU_WDMA_SIZE_0.CHANNEL_WDMA", _CHANNELS),
    Implied("DPU_WDMA_SIZE_1.WIDTH_WDMA", _WIDTH, _written_width),
    Implied("DPU_WDMA_SIZE_1.HEIGHT_WDMA", _HEIGHT, lambda view: view.where(view.on(_DEAL), 1, view[_HEIGHT])),
    Implied("DPU_SURFACE_ADD.SURF_ADD", "DPU_SURFACE_ADD.GROUP_NOTCH", _group_stride),
    Implied(_DEAL, "DPU_BS_OW_CFG.TP_MODE", _reorders("DEAL")),
    Implied("DPU_BS_OW_CFG.TP_ORG_EN", "DPU_BS_OW_CFG.TP_MODE", _reorders("TRANSPOSE")),
    Implied("DPU_EW_CFG.EW_OP_BYPASS", "DPU_EW_CFG.EW_ALU_BYPASS", _takes_no_operand),
    Implied("DPU_EW_CFG.EW_OP_SRC", "DPU_EW_CFG.EW_ALU_SRC", _operand_source),
    Implied("DPU_EW_CFG.EW_RELU_BYPASS", "DPU_EW_ALU_MIN.EW_ALU_MIN", lambda _: 1),
    Implied("DPU_EW_CFG.EW_DATA_MODE", f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_MODE"),
    Implied(
        f"{_RDMA}_FEATURE_MODE_CFG.MRDMA_DISABLE", f"{_RDMA}_FEATURE_MODE_CFG.FLYING_MODE",
        lambda view: 1 - view[f"{_RDMA}_FEATURE_MODE_CFG.FLYING_MODE"],
    ),
    Implied(_OPERAND_LINE_GAP, f"{_RDMA}_SRC_DMA_CFG.LINE_NOTCH_ADDR"),
    Implied(f"{_RDMA}_EW_SURF_NOTCH.EW_SURF_NOTCH", f"{_RDMA}_EW_SURF_STRIDE.EW_SURF_STRIDE", _operand_plane_gap),
    Implied("PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION", "PPU_RDMA_RDMA_DATA_FORMAT.PROC_PRECISION", _pooled_element_size),
)  # fmt: skip


@cache
def implied_fields(schema: Schema) -> Mapping[str, Implied]:
    """Those that a schema lacks and has the source of, by the RK3588's name."""
    return {each.name: each for each in _IMPLIED if not schema.has_field(each.name) and schema.has_field(each.source)}


def own_name(schema: Schema, name: str) -> str:
    """The full name of the field that is, or stands in for, one of the RK3588's. Empty if the schema has none."""
    implied = implied_fields(schema).get(name)
    own = schema.by_any_name.get(implied.source if implied else name)
    return own.full_name if own else ""
