"""One test for each rule that was learnt from programs which their authors report as passing on a board."""

import numpy as np
import pytest

from rkdiff.execute.device import DroppedWriteError
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.dtype import BFLOAT16, FLOAT32, INT4, INT8, INT16, INT32, TF32
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD, target_of
from tests.support import npu_tasks
from tests.support.npu_tasks import CONVOLUTION, COPY, TaskRunner, convolution, copy

pytestmark = pytest.mark.usefixtures("either_loops")


def without(fields, *registers):
    return {name: value for name, value in fields.items() if name.partition(".")[0] not in registers}


def ramp(pixels):
    return np.arange(-4 * pixels, 4 * pixels).astype(np.float16).reshape(pixels, 8)


def code(field, dtype):
    return {field: schema_of(RK3588).field(field).value_of(dtype.precision)}


def test_after_a_reset_the_stages_and_the_converter_change_nothing():
    runner, source, result = TaskRunner(), ramp(2), np.zeros((2, 8), np.float16)
    fields = copy(runner.place(source), runner.place(result), 8, 1, 2)
    runner.run((without(fields, "DPU_BS_CFG", "DPU_BN_CFG", "DPU_OUT_CVT_SCALE"), COPY))
    np.testing.assert_array_equal(result, source)


def test_float32_output_skips_the_converter_and_fp16_output_does_not():
    results = np.ones(4, np.float32), np.ones(8, np.float16)
    for result, precision in zip(results, (npu_tasks.FLOAT32, npu_tasks.FLOAT16), strict=True):
        runner, ones = TaskRunner(), np.ones(8, np.float16)
        fields = convolution(runner.place(ones), runner.place(ones), runner.place(result), 8, 1, 1)
        changes = {"DPU_DATA_FORMAT.OUT_PRECISION": precision, "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE": 0}
        runner.run((fields | changes, CONVOLUTION))
    assert [result[0] for result in results] == [8, 0]


def test_planes_of_padding_channels_need_no_room_but_real_ones_do():
    runner, ones, result = TaskRunner(), np.ones(8 * 16, np.float16), np.zeros(8, np.float16)
    fields = convolution(runner.place(ones), runner.place(ones), runner.place(result), 8, 1, 16)
    runner.run((fields | {"DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL": 8}, CONVOLUTION))
    assert result.tolist() == [8] * 8
    with pytest.raises(DroppedWriteError):
        runner.run((fields | {"DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL": 9}, CONVOLUTION))


@pytest.mark.parametrize(("width", "height"), [(1, 1), (56, 32)], ids=["unwritten", "stale"])
def test_a_single_plane_is_written_whole_whatever_the_writers_sizes(width, height):
    runner, source, result = TaskRunner(), ramp(5), np.zeros((5, 8), np.float16)
    sizes = {"DPU_WDMA_SIZE_1.WIDTH_WDMA": width, "DPU_WDMA_SIZE_1.HEIGHT_WDMA": height, "DPU_SURFACE_ADD.SURF_ADD": 0}
    runner.run((copy(runner.place(source), runner.place(result), 8, 1, 5) | sizes, COPY))
    np.testing.assert_array_equal(result, source)


def test_the_writer_drops_the_planes_of_a_group_that_size_e_leaves_out():
    runner, source, result = TaskRunner(), ramp(1), np.full(8, 99, np.float32)
    changes = {"DPU_DATA_FORMAT.OUT_PRECISION": npu_tasks.FLOAT32, "DPU_SURFACE_ADD.SURF_ADD": 0}
    runner.run((copy(runner.place(source), runner.place(result), 8, 1, 1) | changes, COPY))
    assert result.tolist() == [-4, -3, -2, -1, 99, 99, 99, 99]


def test_minus_exp_lowers_the_exponent_of_an_infinity_and_a_nan_too():
    runner, source, result = TaskRunner(), np.float16([0, 1, -1, 0, 0, 0, 0, 0]), np.zeros(8, np.float16)
    times_infinity = {"DPU_BS_CFG.BS_BYPASS": 0, "DPU_BS_CFG.BS_MUL_BYPASS": 0, "DPU_BS_MUL_CFG.BS_MUL_OPERAND": 0x7C00}
    fields = copy(runner.place(source), runner.place(result), 8, 1, 1) | times_infinity
    runner.run((fields | {"DPU_OUT_CVT_SHIFT.MINUS_EXP": 1}, COPY))
    assert result.view(np.uint16)[:3].tolist() == [0x7801, 0x7800, 0xF800]


def test_a_table_rounds_its_input_and_needs_no_upper_half():
    runner, source, result = (
        TaskRunner(),
        np.float16([0, 0.4, 0.9995, 1.6, 2.5, 3.5, 900.5, 4e4]),
        np.zeros(8, np.float16),
    )
    schema = schema_of(RK3588)
    setup, port = schema.register("DPU_LUT_ACCESS_CFG"), schema.register("DPU_LUT_ACCESS_DATA")
    writes = [(setup, setup.pack(LUT_ACCESS_TYPE=1)), *((port, entry * 64) for entry in range(512)), (port, 0)]
    fields = copy(runner.place(source), runner.place(result), 8, 1, 1) | {
        "DPU_EW_CFG.EW_BYPASS": 0, "DPU_EW_CFG.EW_LUT_BYPASS": 0, "DPU_LUT_CFG.LUT_LO_LE_MUX": 2,
        "DPU_LUT_INFO.LUT_LE_INDEX_SELECT": 6, "DPU_LUT_INFO.LUT_LO_INDEX_SELECT": 6,
        "DPU_LUT_LO_START.LUT_LO_START": 2**30,
    }  # fmt: skip
    table = np.array([(register.offset, value, target_of(schema, register)) for register, value in writes], WORD)
    task = np.append(table, npu_tasks.words(fields, COPY))
    runner.npu.run(runner.place(task), len(task), 1)
    np.testing.assert_array_equal(result, [0, 0, 1, 2, 2, 4, 900, np.nan])


def test_one_plane_of_fp16_reaches_the_dpu_unchanged_from_a_reader_that_is_left_at_int8():
    runner, source, result = TaskRunner(), ramp(2) / 4, np.zeros((2, 8), np.float16)
    fields = without(copy(runner.place(source), runner.place(result), 8, 1, 2), "DPU_RDMA_RDMA_FEATURE_MODE_CFG")
    runner.run((fields | {"DPU_DATA_FORMAT.IN_PRECISION": npu_tasks.FLOAT16}, COPY))
    np.testing.assert_array_equal(result, source)


def stored(values, dtype):
    if dtype is INT4:
        nibbles = values.astype(np.int8).reshape(-1, 2).view(np.uint8) & 15
        return nibbles[:, 0] | nibbles[:, 1] << 4
    return values.astype(dtype.numpy).ravel().view(np.uint8)


def matmul(left, right, dtype, output, atom, kernel_group, channel_group):
    """Four rows of `left` times the transpose of `right`, as a 2x2 map under 1x1 kernels."""
    runner, (kernels, depth) = TaskRunner(), right.shape
    features = left.reshape(4, -1, atom).transpose(1, 0, 2)
    weights = right.reshape(-1, kernel_group, depth // channel_group, channel_group).transpose(0, 2, 1, 3)
    per_atom = RK3588.atom_channels(output)
    result = np.zeros((kernels // per_atom, 4, per_atom), output.numpy)
    fields = convolution(
        *map(runner.place, (stored(features, dtype), stored(weights, dtype), result)), depth, 2, kernels
    )
    for name in "CNA_CONV_CON1.IN_PRECISION", "CNA_CONV_CON1.PROC_PRECISION", "CORE_MISC_CFG.PROC_PRECISION":
        fields |= code(name, dtype)
    fields |= code("DPU_DATA_FORMAT.PROC_PRECISION", FLOAT32 if dtype is TF32 else dtype)
    fields |= code("DPU_DATA_FORMAT.OUT_PRECISION", output) | {
        "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL": dtype.size(depth),
        "DPU_BS_OW_CFG.SIZE_E_0": kernel_group // per_atom,
        "DPU_SURFACE_ADD.SURF_ADD": 4 * kernel_group // per_atom,
    }
    runner.run((fields, CONVOLUTION))
    return result.transpose(1, 0, 2).reshape(4, kernels)


@pytest.mark.parametrize(
    ("dtype", "output", "largest", "layout"),
    [
        (INT4, INT16, 8, (32, 64, 32)),
        (INT8, INT32, 128, (16, 32, 32)),
        (INT16, INT32, 4096, (8, 16, 32)),
        (BFLOAT16, FLOAT32, 128, (8, 16, 32)),
        (TF32, FLOAT32, 256, (4, 16, 16)),
    ],
    ids=str,
)
def test_each_number_type_has_its_atom_and_its_groups_of_weights(dtype, output, largest, layout):
    random = np.random.default_rng(0)
    left, right = (random.integers(-largest, largest, (rows, 64)) for rows in (4, 128))
    np.testing.assert_array_equal(matmul(left, right, dtype, output, *layout), left @ right.T)


def test_integer_sums_saturate_at_the_output():
    left, right = np.full((4, 1024), -8), np.full((64, 1024), -8)
    assert (matmul(left, right, INT4, INT16, 32, 64, 32) == 32767).all()


def test_tf32_drops_the_low_bits_and_keeps_the_range():
    left, right = np.zeros((4, 16)), np.ones((16, 16))
    left[:, 0] = 1 + 2.0**-10, 1 + 2.0**-11 + 2.0**-12, 2.0**100, -1 - 2.0**-11 - 2.0**-12
    assert matmul(left, right, TF32, FLOAT32, 4, 16, 16)[:, 0].tolist() == [1 + 2.0**-10, 1, 2.0**100, -1]


def scaled(runner, feature, weight, kernels=16, channels=8):
    """A task whose every output is feature * weight * channels, and the array that it writes."""
    arrays = np.full(channels, feature, np.float16), np.full(kernels * channels, weight, np.float16)
    result = np.zeros(kernels, np.float16)
    banks = {"CNA_CBUF_CON0.DATA_BANK": 1, "CNA_CBUF_CON0.WEIGHT_BANK": 1}
    return convolution(*map(runner.place, (*arrays, result)), channels, 1, kernels) | banks, result


@pytest.mark.parametrize(("operand", "expected"), [("WEIGHT", 5 * 3 * 8), ("DATA", 2 * 7 * 8)])
def test_a_reuse_bit_takes_the_operand_of_the_task_before_even_from_another_job(operand, expected):
    runner = TaskRunner()
    (first, _), (second, result) = scaled(runner, 2, 3), scaled(runner, 5, 7)
    runner.run((first, CONVOLUTION))
    runner.run((second | {f"CNA_CBUF_CON0.{operand}_REUSE": 1}, CONVOLUTION))
    assert (result == expected).all()


def test_each_core_has_its_own_cbuf():
    runner = TaskRunner()
    fields, result = scaled(runner, 2, 3)
    runner.run((fields, CONVOLUTION))
    runner.npu.submit([[], runner.chain((fields | {"CNA_CBUF_CON0.WEIGHT_REUSE": 1}, CONVOLUTION))])
    assert (result == 0).all()


def test_reused_weights_are_lost_when_their_banks_move():
    runner = TaskRunner()
    fields, result = scaled(runner, 2, 3)
    moved = fields | {"CNA_CBUF_CON0.WEIGHT_REUSE": 1, "CNA_CBUF_CON0.DATA_BANK": 2}
    runner.run((fields, CONVOLUTION), (moved, CONVOLUTION))
    assert (result == 0).all()


def test_of_weights_that_do_not_fit_their_banks_only_the_last_can_be_reused():
    runner = TaskRunner()
    fields, result = scaled(runner, 1, 0, kernels=32, channels=1024)
    weights = np.repeat(np.float16([1, 2]), 16 * 1024)
    fields |= {"CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0": runner.place(weights)}
    runner.run((fields, CONVOLUTION))
    assert result[[0, 31]].tolist() == [1024, 2048]
    runner.run((fields | {"CNA_CBUF_CON0.WEIGHT_REUSE": 1}, CONVOLUTION))
    assert result[[0, 31]].tolist() == [2048, 2048]


def test_weights_stay_in_their_bank_while_later_tasks_fill_others():
    runner = TaskRunner()
    (first, result), (second, _) = scaled(runner, 2, 3), scaled(runner, 5, 7)
    reusing = first | {"CNA_CBUF_CON0.WEIGHT_REUSE": 1, "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0": 0}
    runner.run((first, CONVOLUTION), (second | {"CNA_CBUF_CON0.DATA_BANK": 2}, CONVOLUTION))
    result[:] = 0
    runner.run((reusing, CONVOLUTION))
    assert (result == 2 * 3 * 8).all()
