"""Tells the differences that merely follow from another tiling from the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.compare.side import Side

_CHANNELS, _ROWS, _COLUMNS = (1, 2), (3, 4), (5, 6)
_EXTENTS = {
    _CHANNELS: "CHANNEL ORIG_CHANNEL CHANNEL_WDMA DATAOUT_CHANNEL WEIGHT_KERNELS WEIGHT_BYTES "
    "CUBE_IN_CHANNEL CUBE_OUT_CHANNEL",
    _ROWS: "HEIGHT HEIGHT_WDMA DATAOUT_HEIGHT DATAIN_HEIGHT DMA_HEIGHT PAD_TOP DATAOUT_ATOMICS "
    "CUBE_IN_HEIGHT CUBE_OUT_HEIGHT PAD_BOTTOM",
    _COLUMNS: "WIDTH WIDTH_WDMA DATAOUT_WIDTH DATAIN_WIDTH DMA_WIDTH PAD_LEFT DATAOUT_ATOMICS "
    "NOTCH_ADDR_0 NOTCH_ADDR_1 CUBE_IN_WIDTH CUBE_OUT_WIDTH PAD_RIGHT",
}
_BANKS = "CNA_CBUF_CON0.DATA_BANK", "CNA_CBUF_CON0.WEIGHT_BANK"


def follows_tiling(field: str, is_address: bool, same_box: NDArray[np.bool_]) -> bool:
    """Whether, in every pair where a field differs, the tiles differ along an axis that the field measures."""
    name = field.rpartition(".")[2]
    axes = [column for columns, names in _EXTENTS.items() if name in names.split() for column in columns]
    if is_address:
        axes = list(range(same_box.shape[1]))
    return bool(axes) and not same_box[:, axes].all(axis=1).any()


class BankSplit(NamedTuple):
    data: int
    weights: int
    tasks: int


def bank_splits(side: Side, tasks: Sequence[int]) -> list[BankSplit]:
    """Each split of the CBUF that these tasks use, the most common first."""
    if not side.is_rockchip or not all(map(side.view.own_name, _BANKS)):
        return []
    view = side.view
    splits = Counter((int(view[_BANKS[0]][task]), int(view[_BANKS[1]][task])) for task in tasks if view.convolves[task])
    return [BankSplit(*banks, count) for banks, count in splits.most_common()]
