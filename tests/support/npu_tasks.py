"""A software NPU driven with tasks that are written out field by field."""

import numpy as np

from rkdiff.execute.device import Descriptor
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import MARKER_TARGET, START_TARGET, WORD, target_of

CONVOLUTION, WITH_OPERANDS, COPY, POOL = 0x0D, 0x1D, 0x18, 0x60
INT8, FLOAT16, INT32, FLOAT32 = 0, 2, 4, 5
ADD = 2


def words(fields, start, link=None):
    """A task that writes each named field's register. Values are what the fields stand for, not as stored."""
    schema, values = schema_of(RK3588), {}
    for name, quantity in fields.items():
        field = schema.field(name)
        stored = (int(quantity) - field.minus_one) >> field.shift
        values[field.register] = field.insert(values.get(field.register, 0), stored)
    address, count = link or (None, 1)
    values |= {"PC_BASE_ADDRESS": address, "PC_REGISTER_AMOUNTS": RK3588.link_amount(count)}
    rows = [
        (0, 0, 0) if value is None else (register.offset, value, target_of(schema, register))
        for register, value in ((schema.register(name), value) for name, value in values.items())
    ]
    start_word = schema.register("PC_OPERATION_ENABLE").offset, start, START_TARGET
    return np.array([*rows, (0, 0, MARKER_TARGET), start_word], WORD)


def plain_dpu(target, channels, height, width, precision=FLOAT16, group=1):
    """The DPU with every stage bypassed, writing dense planes."""
    bypassed = [name for name in schema_of(RK3588).fields if name.startswith("DPU_") and name.endswith("_BYPASS")]
    return dict.fromkeys((name for name in bypassed if "RDMA" not in name), 1) | {
        "DPU_FEATURE_MODE_CFG.OUTPUT_MODE": 2,
        "DPU_DATA_FORMAT.PROC_PRECISION": precision,
        "DPU_DATA_FORMAT.OUT_PRECISION": precision,
        "DPU_DST_BASE_ADDR.DST_BASE_ADDR": target,
        "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE": height * width,
        "DPU_SURFACE_ADD.SURF_ADD": height * width * group,
        "DPU_BS_OW_CFG.SIZE_E_0": group,
        "DPU_DATA_CUBE_WIDTH.WIDTH": width,
        "DPU_DATA_CUBE_HEIGHT.HEIGHT": height,
        "DPU_DATA_CUBE_CHANNEL.CHANNEL": channels,
        "DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL": channels,
        "DPU_WDMA_SIZE_1.WIDTH_WDMA": width,
        "DPU_WDMA_SIZE_1.HEIGHT_WDMA": height,
        "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE": 1,
        "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH": width,
        "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.HEIGHT": height,
        "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL": channels,
        "DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION": precision,
    }


def copy(source, target, channels, height, width, precision=FLOAT16):
    return plain_dpu(target, channels, height, width, precision) | {
        "DPU_FEATURE_MODE_CFG.FLYING_MODE": 1,
        "DPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR": source,
    }


def convolution(source, weights, target, channels, side, kernels, taps=1, precision=FLOAT16):
    """Square, with same padding. No kernels means depthwise."""
    return plain_dpu(target, kernels or channels, side, side, precision, group=2 if kernels else 4) | {
        "CNA_CONV_CON1.CONV_MODE": 0 if kernels else 3,
        "CNA_CONV_CON1.IN_PRECISION": precision,
        "CNA_CONV_CON1.PROC_PRECISION": precision,
        "CORE_MISC_CFG.PROC_PRECISION": precision,
        "CNA_CONV_CON3.CONV_X_STRIDE": 1,
        "CNA_CONV_CON3.CONV_Y_STRIDE": 1,
        "CNA_DATA_SIZE0.DATAIN_WIDTH": side,
        "CNA_DATA_SIZE0.DATAIN_HEIGHT": side,
        "CNA_DATA_SIZE1.DATAIN_CHANNEL": channels,
        "CNA_DATA_SIZE2.DATAOUT_WIDTH": side,
        "CNA_DATA_SIZE3.DATAOUT_ATOMICS": side * side,
        "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL": taps * taps * channels * (1 if precision == INT8 else 2),
        "CNA_WEIGHT_SIZE2.WEIGHT_WIDTH": taps,
        "CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT": taps,
        "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS": kernels or 1,
        "CNA_CVT_CON0.CVT_BYPASS": 1,
        "CNA_PAD_CON0.PAD_LEFT": taps // 2,
        "CNA_PAD_CON0.PAD_TOP": taps // 2,
        "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR": source,
        "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0": weights,
        "CNA_DMA_CON1.LINE_STRIDE": 4 * side,
        "CNA_DMA_CON2.SURF_STRIDE": side * (side - 4),
    }


class TaskRunner:
    def __init__(self):
        self.npu = SoftwareNpu()
        self._next = 0x10000

    def place(self, array):
        """Shows the NPU an array, which it then changes in place. Gives the address."""
        address = self.npu.map(self._next, array, f"array at {self._next:#x}").address
        self._next += (array.nbytes // 0x10000 + 2) * 0x10000
        return address

    def chain(self, *tasks):
        """Descriptors for tasks, each given as its fields and start value, linked in order."""
        descriptors, link = [], None
        for number, (fields, start) in reversed(list(enumerate(tasks))):
            content = words(fields, start, link)
            link = self.place(np.append(content, np.zeros(1, WORD))), len(content)
            descriptors.insert(0, Descriptor(*link, start, number=number))
        return descriptors

    def run(self, *tasks):
        self.npu.submit([self.chain(*tasks)])


def depthwise_recording(folder):
    """The output of Teflon's int8 depthwise 3x3 on the software NPU, and as a board recorded it.

    The recording has no stream. These are the register values that its author published with it.
    """
    runner = TaskRunner()
    source, weights, biases, recorded = (
        np.fromfile(folder / f"mesa-{name}-000-000.bin", np.int8) for name in ("input", "weights", "biases", "output")
    )
    output = np.zeros(8 * 8 * 64, np.int8)
    fields = convolution(runner.place(source), runner.place(weights), runner.place(output), 64, 8, 0, 3, INT8) | {
        "CNA_PAD_CON1.PAD_VALUE": 0x7E,
        "DPU_BS_CFG.BS_BYPASS": 0,
        "DPU_BS_CFG.BS_ALU_BYPASS": 0,
        "DPU_BS_CFG.BS_ALU_ALGO": ADD,
        "DPU_BS_CFG.BS_ALU_SRC": 1,
        "DPU_BS_OW_CFG.OD_BYPASS": 0,
        "DPU_BS_OW_OP.OW_OP": 0x80,
        "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET": 5 - 0x80,
        "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE": 17675,
        "DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT": 22,
        "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE": 1,
        "DPU_RDMA_RDMA_BS_BASE_ADDR.BS_BASE_ADDR": runner.place(biases),
    }
    runner.run((fields, WITH_OPERANDS))
    return output, recorded[: output.size]
