"""Fields that the RK3576 and the RK3568 have alike, and the RK3588 has not."""

from __future__ import annotations

from rkdiff.emit.chips.dialect import Translation
from rkdiff.emit.registers.settings import Settings
from rkdiff.hardware.dtype import FLOAT16
from rkdiff.layout.quantise import LOWEST, Quantisation, fixed_point

_LOWEST_HALF = 0xFBFF
_PADDING_BITS = 19
_PADDING_MULTIPLES = 2, 3, 4


def convert_pixels(settings: Settings, channels: int, scale: Quantisation) -> None:
    """A file's converter takes bytes for real values. Whoever loads the stream sets it for the input that it gives."""
    factor, shift = fixed_point(1 / scale.stored.scale)
    why = f"packed int8 pixels pass the input converter: 1 / input scale = {factor} / 2^{shift}, plus the zero point"
    settings.set("CNA_CVT_CON0", why, CVT_BYPASS=0, CVT_TYPE=0, DATA_SIGN=0)
    for channel in range(channels):
        settings.set("CNA_CVT_CON0", why, **{f"CVT_TRUNCATE_{channel}": shift})
        settings.set(
            f"CNA_CVT_CON{channel + 1}",
            why,
            **{f"CVT_SCALE{channel}": factor, f"CVT_OFFSET{channel}": scale.zero_point},
        )


def translate_pooling(task: Translation) -> None:
    """Padding is never skipped, so a maximum pads with the least value. Multiples of it spare the PPU a multiplier."""
    precision = task.label("PPU_DATA_FORMAT.PROC_PRECISION")
    task.drop("PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION", "PPU_PADDING_VALUE_2_CFG.PAD_VALUE_1")
    task.set("PPU_RDMA_RDMA_DATA_FORMAT", "the type of the features", PROC_PRECISION=precision)
    why, value = task.why("PPU_PADDING_VALUE_1_CFG.PAD_VALUE_0"), task.get("PPU_PADDING_VALUE_1_CFG.PAD_VALUE_0")
    largest = task.label("PPU_OPERATION_MODE_CFG.POOLING_METHOD") == "MAX"
    if largest:
        why = "padding counts as the least value of the type, so that it never wins"
        value = _LOWEST_HALF if precision == FLOAT16.precision else LOWEST
    task.set("PPU_PADDING_VALUE_1_CFG", why, PAD_VALUE_0=value % 2**_PADDING_BITS)
    for count in _PADDING_MULTIPLES:
        total = value * (1 if largest else count) % 2**_PADDING_BITS
        task.set(f"PPU_PADDING_VALUE_X{count}", why, **{f"PAD_VALUE_X{count}": total})
