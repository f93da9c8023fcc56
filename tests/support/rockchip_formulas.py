"""What each field of the RK3568, RK3576 and RK3562 holds for a convolution that is one task.

These are written apart from the generator, whose formulas also cover tiles: see `rkdiff explain FIELD --shape`.
"""

import math

SAME_AS_RK3588 = (
    "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET", "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE", "DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT",
    "DPU_BS_MUL_CFG.BS_MUL_SHIFT_VALUE", "DPU_DATA_FORMAT.BS_MUL_SHIFT_VALUE_NEG",
)  # fmt: skip
"""These depend on more than the shape, and hold what the same build holds on the RK3588."""
_NO_LIMIT = -(2**31)


def up(count, multiple):
    return -(-count // multiple) * multiple


def is_packed(shape):
    return shape.in_channels in (1, 3, 4) and not shape.depthwise


def quantities(chip, shape, zero_point, scale=1.0):
    """By field name, with the minus one undone. It has more names than any one schema.

    `zero_point` and `scale` are the input's.
    """
    registers = _common(chip, shape, zero_point)
    own = {"rk3568": (_rk3568, _rk3568_pixels), "rk3576": (_rk3576, _rk3576_pixels)}.get(chip, ())
    for formulas in own[: 1 + is_packed(shape)]:
        for name, fields in formulas(shape, registers, zero_point, scale).items():
            registers[name] = registers.get(name, {}) | fields
    return {f"{name}.{field}": int(value) for name, fields in registers.items() for field, value in fields.items()}


def _common(chip, s, zero_point):
    narrow = chip == "rk3568"
    item, atom = 1 if s.int8 else 2, 8 if narrow else 16
    top, left, _, _ = s.pads
    reach_down = (s.out_height - 1) * s.stride + s.span_height - top
    reach_right = (s.out_width - 1) * s.stride + s.span_width - left
    rows, pixels = min(s.height, reach_down), s.out_height * s.out_width
    planes = up(s.in_channels * item, atom) // atom
    fetched = planes * atom // item if narrow else s.in_channels
    written = s.out_channels if chip == "rk3576" else up(s.out_channels * item, 32 if s.depthwise else 16) // item
    kernels = up(1 if s.depthwise else s.out_channels, 2 if s.int8 and not narrow else 1)
    fills_entry = planes % 4 == 3 and (narrow or not (s.int8 or s.depthwise))
    stored_planes = up(planes, 2 if fills_entry or (s.depthwise and chip == "rk3562") else 1)
    kernel_bytes = stored_planes * atom * s.kernel_height * s.kernel_width
    entries = planes // 4 * s.width + (0, up(s.width, 4) // 4, up(s.width, 2) // 2, s.width)[planes % 4]
    plane_stride, group = up(pixels, 4) if pixels > 1 else 1, 4 if s.depthwise else 2
    precision, mode, plain = 0 if s.int8 else 2, (3 if narrow else 1) * s.depthwise, not (s.bias or s.int8)
    types = dict.fromkeys(("IN_PRECISION", "PROC_PRECISION", "OUT_PRECISION", "WEIGHT_PRECISION"), precision)
    return {
        "CNA_CONV_CON1": {"CONV_MODE": mode, "ARGB_IN": (s.in_channels + 7) * is_packed(s), **types},
        "CNA_CONV_CON3": {
            "CONV_X_STRIDE": s.stride, "CONV_Y_STRIDE": s.stride,
            "ATROUS_X_DILATION": s.dilation, "ATROUS_Y_DILATION": s.dilation,
        },
        "CNA_DATA_SIZE0": {"DATAIN_HEIGHT": rows, "DATAIN_WIDTH": s.width},
        "CNA_DATA_SIZE1": {"DATAIN_CHANNEL": fetched, "DATAIN_CHANNEL_REAL": s.in_channels},
        "CNA_DATA_SIZE2": {"DATAOUT_WIDTH": s.out_width},
        "CNA_DATA_SIZE3": {"DATAOUT_ATOMICS": pixels},
        "CNA_WEIGHT_SIZE0": {"WEIGHT_BYTES": kernel_bytes * kernels},
        "CNA_WEIGHT_SIZE1": {"WEIGHT_BYTES_PER_KERNEL": kernel_bytes},
        "CNA_WEIGHT_SIZE2": {
            "WEIGHT_KERNELS": kernels, "WEIGHT_HEIGHT": s.kernel_height, "WEIGHT_WIDTH": s.kernel_width,
        },
        "CNA_CBUF_CON1": {"DATA_ENTRIES": entries, "DATA_WIDTH": s.width},
        "CNA_PAD_CON0": {
            "PAD_TOP": top, "PAD_LEFT": left, "PAD_VALUE": zero_point,
            "PAD_BOTTOM": max(reach_down - s.height, 0), "PAD_RIGHT": max(reach_right - s.width, 0),
        },
        "CNA_PAD_CON1": {"PAD_VALUE": zero_point},
        "CNA_DMA_CON1": {"LINE_STRIDE": s.width * (1 if narrow else 4)},
        "CNA_DMA_CON2": {"SURF_STRIDE": s.height * s.width},
        "CNA_FC_DATA_SIZE0": {"DMA_HEIGHT": rows, "DMA_WIDTH": s.width},
        "CNA_FC_DATA_SIZE1": {"DMA_CHANNEL": fetched},
        "CORE_MISC_CFG": {"DW_EN": s.depthwise, **types},
        "CORE_DATAOUT_SIZE_0": {"DATAOUT_WIDTH": s.out_width, "DATAOUT_HEIGHT": s.out_height},
        "CORE_DATAOUT_SIZE_1": {"DATAOUT_CHANNEL": written},
        "DPU_FEATURE_MODE_CFG": {"CONV_MODE": mode},
        "DPU_DATA_FORMAT": types,
        "DPU_DST_SURF_STRIDE": {"DST_SURF_STRIDE": plane_stride},
        "DPU_SURFACE_ADD": {"SURF_ADD": plane_stride * group, "GROUP_NOTCH": plane_stride * group - pixels},
        "DPU_DATA_CUBE_WIDTH": {"WIDTH": s.out_width},
        "DPU_DATA_CUBE_HEIGHT": {"HEIGHT": s.out_height},
        "DPU_DATA_CUBE_CHANNEL": {"CHANNEL": written if narrow else s.out_channels, "ORIG_CHANNEL": s.out_channels},
        "DPU_WDMA_SIZE_0": {"CHANNEL_WDMA": s.out_channels},
        "DPU_WDMA_SIZE_1": {"WIDTH_WDMA": s.out_width, "HEIGHT_WDMA": s.out_height},
        "DPU_BS_CFG": {"BS_BYPASS": plain, "BS_ALU_BYPASS": plain, "BS_MUL_BYPASS": not s.int8},
        "DPU_BS_OW_CFG": {f"SIZE_E_{number}": group for number in range(3)},
        "DPU_BN_CFG": {"BN_BYPASS": not s.relu, "BN_RELU_BYPASS": not s.relu},
        "DPU_RDMA_RDMA_DATA_CUBE_WIDTH": {"WIDTH": s.out_width},
        "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT": {"HEIGHT": s.out_height},
        "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL": {"CHANNEL": 1 if plain else written},
    }  # fmt: skip


def _converter(s, zero_point, scale):
    """For uint8 pixels: stored = (pixel * SCALE >> TRUNCATE) + OFFSET, with a SCALE of 15 bits. A triple a lane."""
    fraction, exponent = math.frexp(1 / scale)
    used = (round(fraction * 2**15), 15 - exponent, zero_point) if s.int8 else (2**14, 14, 0)
    return [used if is_packed(s) and lane < s.in_channels else (1, 0, 0) for lane in range(4)]


def _rk3568(s, common, zero_point, scale):
    plain, entries = not (s.bias or s.int8), common["CNA_CBUF_CON1"]["DATA_ENTRIES"]
    banks = min(up(entries * s.height * 32, 32768) // 32768, 7)
    lanes = _converter(s, zero_point, scale) if s.int8 else [(1, 0, 0)] * 4
    converts = s.int8 and is_packed(s)
    grains = min(s.span_height + (16 // s.out_width + 1) * s.stride, common["CNA_DATA_SIZE0"]["DATAIN_HEIGHT"])
    return {
        "CNA_CONV_CON2": {"FEATURE_GRAINS": grains},
        "CNA_CONV_CON4": {"RGB_BYTELENGTH": 0},
        "CNA_CBUF_CON0": {"DATA_BANK": banks, "WEIGHT_BANK": 8 - banks},
        "CNA_CVT_CON0": {
            "CVT_EN": converts, "CVT_TYPE": not converts, "DATA_SIGN": not converts,
            **{f"CVT_TRUNCATE_{n}": lanes[n][1] for n in range(4)},
        },
        **{f"CNA_CVT_CON{n + 1}": {f"CVT_SCALE{n}": lanes[n][0], f"CVT_OFFSET{n}": lanes[n][2]} for n in range(4)},
        "CMAC_MISC_CFG": {"CONV_MODE": 3 if s.depthwise else 1, "PROC_PRECISION": 0 if s.int8 else 2},
        "DPU_BS_CFG": {"BS_ALU_ALGO": 0 if plain else 2, "BS_ALU_SRC": not plain},
        "DPU_BS_MUL_CFG": {"BS_MUL_SRC": s.int8},
        "DPU_BS_OW_CFG": {"OW_SRC": s.int8, "OD_BYPASS": not s.int8},
        "DPU_RDMA_RDMA_BRDMA_CFG": {"BRDMA_DATA_USE": 7 if s.int8 else 1},
        "DPU_RDMA_RDMA_BS_LENGTH": {"BS_ATOMS": common["DPU_DATA_CUBE_CHANNEL"]["CHANNEL"] // (1 if s.int8 else 2)},
        "DPU_RDMA_RDMA_FEATURE_MODE_CFG": {
            "CONV_MODE": 3 * s.depthwise, "PROC_PRECISION": 0 if s.int8 else 2, "IN_PRECISION": 0 if s.int8 else 5,
        },
    }  # fmt: skip


def _rk3568_pixels(s, common, zero_point, scale):
    item = 1 if s.int8 else 2
    width, rows = up(s.width, 8 // item), common["CNA_DATA_SIZE0"]["DATAIN_HEIGHT"]
    banks = min(up(width * s.height * 8, 32768) // 32768, 7)
    return {
        # Four fp16 channels are one atom, and so the same as one plane.
        "CNA_CONV_CON1": {"ARGB_IN": (s.in_channels + 7) * (s.in_channels * item < 8)},
        "CNA_CONV_CON4": {"RGB_BYTELENGTH": 9 * s.width * rows * (s.in_channels == 3)},
        "CNA_CBUF_CON0": {"DATA_BANK": banks, "WEIGHT_BANK": 8 - banks},
        "CNA_CBUF_CON1": {"DATA_ENTRIES": width // 4, "DATA_WIDTH": width},
        "CNA_DMA_CON1": {"LINE_STRIDE": up(s.width * s.in_channels * item, 8) // 8},
        "CNA_FC_DATA_SIZE0": {"DMA_WIDTH": width},
    }


def _rk3576(s, common, zero_point, scale):
    plain, dense_int8 = not (s.bias or s.int8), s.int8 and not s.depthwise
    entries, rows = common["CNA_CBUF_CON1"]["DATA_ENTRIES"], common["CNA_DATA_SIZE0"]["DATAIN_HEIGHT"]
    group, precision = common["DPU_BS_OW_CFG"]["SIZE_E_0"], 0 if s.int8 else 2
    kernels_together = (1 if s.depthwise else 16) * (2 if s.int8 else 1)
    planes = up(s.out_channels * (1 if s.int8 else 2), 16) // 16
    lanes, packed, least = _converter(s, zero_point, scale), is_packed(s), 0 if s.relu else _NO_LIMIT
    shifts = s.int8 or s.depthwise
    banks = 4 if entries * s.height <= 4096 else 5
    return {
        "CNA_CONV_CON1": {"NONALIGN_DMA": packed, "GROUP_LINE_OFF": packed, "FOLD_COLUMNS": 0},
        "CNA_DATA_SIZE1": {"FETCH_ENTRIES": entries * rows},
        "CNA_DATA_SIZE2": {
            "KERNEL_GROUP_ATOMS": kernels_together * common["CNA_WEIGHT_SIZE1"]["WEIGHT_BYTES_PER_KERNEL"] // 16,
        },
        "CNA_CBUF_CON0": {"WEIGHT_START": banks * 1024},
        "CNA_CBUF_CON2": {"DATA_BANK": banks, "DATA_END_BANK": banks},
        "CNA_CBUF_CON4": {"ROW_ENTRIES": entries},
        "CNA_CVT_CON0": {
            "CVT_BYPASS": not (packed and s.int8), "CVT_TYPE": not packed, "DATA_SIGN": not (packed and s.int8),
            **{f"CVT_TRUNCATE_{n}": lanes[n][1] for n in range(4)},
        },
        **{f"CNA_CVT_CON{n + 1}": {f"CVT_SCALE{k}": lanes[k][0] for k in (2 * n, 2 * n + 1)} for n in range(2)},
        **{f"CNA_CVT_OFFSET{n}": {f"CVT_OFFSET{n}": lanes[n][2]} for n in range(4)},
        "CNA_PAD_CON2": {"PIXEL_PAD_VALUE": zero_point * packed},
        "CNA_DMA_CON3": {"SURF_ATOMS": up(rows * s.width, 4) if rows * s.width > 1 else 1},
        "CNA_DMA_CON4": {"LAST_ATOM_0": s.width, "LAST_ATOM_1": s.width},
        "CORE_MISC_CFG": {"QD_EN": dense_int8, "DW_INT8_EN": s.depthwise, "ARGB_EN": packed},
        "DPU_WDMA_SIZE_0": {"BURST_LEN": 16 // group},
        "DPU_BS_CFG": {
            "BS_BYPASS": plain and not shifts, "OD_BYPASS": not dense_int8, "OW_MUL_BYPASS": not dense_int8,
            "BS_ALU_SRC": not plain, "BS_ALU_ALGO": 0 if plain else 2, "OW_ALU_ALGO": 2 * dense_int8,
        },
        "DPU_BS_MUL_CFG": {"OW_SRC": dense_int8, "BS_SHIFT_BYPASS": not shifts},
        "DPU_BS_OW_CFG": {
            "SIZE_E_LAST": (planes - 1) % group + 1, "BS_MUL_SRC": s.int8, "BS_MUL_BYPASS": not s.int8,
            "INPUT_SUM_EN": dense_int8,
        },
        "DPU_BN_ALU_MIN": {"BN_ALU_MIN": least},
        "DPU_BN_MUL_MIN": {"BN_MUL_MIN": least},
        "DPU_OUT_CVT_SCALE": {"FP32TOFP16_EN": not s.int8},
        "DPU_RDMA_RDMA_BRDMA_CFG": {
            "BRDMA_COMMON_USE": 8 * shifts, "BRDMA_DATA_USE": (not plain) + 2 * dense_int8 + 4 * s.int8,
        },
        "DPU_RDMA_RDMA_ERDMA_CFG": {"COMMON_EN": shifts},
        "DPU_RDMA_RDMA_FEATURE_MODE_CFG": {
            "CONV_MODE": s.depthwise and not plain,
            **dict.fromkeys(("PROC_PRECISION", "IN_PRECISION"), 0 if plain else precision),
        },
    }  # fmt: skip


def _rk3576_pixels(s, common, zero_point, scale):
    item, rows = 1 if s.int8 else 2, common["CNA_DATA_SIZE0"]["DATAIN_HEIGHT"]
    width = up(s.width, 16 // item)
    atoms, entries = width * s.in_channels * item // 16, width * 4 * item // 64
    folds = folds_columns(s)
    ahead = folds and s.kernel_width > 1
    kernel_bytes = s.kernel_height * (up(4 * s.kernel_width, 16) if folds else 4 * s.kernel_width * item)
    kernels = up(s.out_channels, 16 // item)
    in_bytes = sum(zero_point % 256 << 8 * lane for lane in range(s.in_channels))
    return {
        "CNA_CONV_CON1": {"FOLD_COLUMNS": folds},
        "CNA_WEIGHT_SIZE0": {"WEIGHT_BYTES": kernel_bytes * kernels},
        "CNA_WEIGHT_SIZE1": {"WEIGHT_BYTES_PER_KERNEL": kernel_bytes},
        "CNA_WEIGHT_SIZE2": {"WEIGHT_KERNELS": kernels},
        "CNA_DATA_SIZE1": {
            "DATAIN_CHANNEL_REAL": 4 * s.kernel_width if folds else s.in_channels,
            "FETCH_ENTRIES": (entries + ahead) * rows,
        },
        "CNA_DATA_SIZE2": {"KERNEL_GROUP_ATOMS": kernel_bytes * 2 // item},
        "CNA_CBUF_CON1": {"DATA_ENTRIES": entries + ahead if folds else width, "DATA_WIDTH": width},
        "CNA_CBUF_CON4": {"ROW_ENTRIES": entries + ahead},
        "CNA_PAD_CON1": {"PAD_VALUE": (in_bytes + 2**31) % 2**32 - 2**31 if folds else zero_point},
        "CNA_PAD_CON2": {"PIXEL_PAD_VALUE": 0 if folds else zero_point},
        "CNA_FC_DATA_SIZE0": {"DMA_WIDTH": atoms},
        "CNA_DMA_CON1": {"LINE_STRIDE": atoms},
        "CNA_DMA_CON2": {"SURF_STRIDE": atoms * rows},
        "CNA_DMA_CON3": {"SURF_ATOMS": atoms * rows},
        "CNA_DMA_CON4": {"LAST_ATOM_0": entries, "LAST_ATOM_1": entries + ahead},
    }  # fmt: skip


def folds_columns(s):
    """The RK3576's compiler folds an int8 kernel's columns into channels where rows are whole atoms in and out."""
    whole_rows = s.width % 16 == 0 and s.out_width % 16 == 0 and s.out_width * s.stride == s.width
    return s.int8 and s.in_channels > 1 and whole_rows and s.dilation == 1 and (s.pads[1] > 0 or s.kernel_width == 1)
