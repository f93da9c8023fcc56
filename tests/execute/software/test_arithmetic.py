"""Values that can be worked out by hand, and published board results."""

import numpy as np
import pytest

from rkdiff.execute.session import Session
from rkdiff.sources import open_source
from rkdiff.workload.convolve import convolve
from rkdiff.workload.shape import Shape
from tests.support import npu_tasks
from tests.support.executing import proven_error
from tests.support.npu_tasks import (
    CONVOLUTION,
    COPY,
    FLOAT32,
    INT8,
    INT32,
    WITH_OPERANDS,
    TaskRunner,
    convolution,
    copy,
)

pytestmark = pytest.mark.usefixtures("either_loops")


def one_pixel(source, weights, result, precision=npu_tasks.FLOAT16, **changes):
    runner = TaskRunner()
    fields = convolution(*map(runner.place, (source, weights, result)), source.size, 1, 1, precision=precision)
    runner.run((fields | changes, CONVOLUTION))
    return result[0]


def test_fp16_products_are_summed_in_float32_and_rounded_once():
    operands = np.full(4096, 0.1, np.float16), np.ones(4096, np.float16)
    assert one_pixel(*operands, np.zeros(8, np.float16)) == 409.5


def test_float32_output_keeps_what_fp16_would_round_away():
    source, weights = np.zeros(8, np.float16), np.ones(8, np.float16)
    source[:2] = 2048, 1
    assert one_pixel(source, weights, np.zeros(8, np.float16)) == 2048
    assert one_pixel(source, weights, np.zeros(4, np.float32), **{"DPU_DATA_FORMAT.OUT_PRECISION": FLOAT32}) == 2049


def test_integer_sums_are_exact_beyond_float32():
    operands = np.full(4096, 127, np.int8), np.full(4096, 127, np.int8)
    operands[0][0] = 126
    total = one_pixel(*operands, np.zeros(4, np.int32), INT8, **{"DPU_DATA_FORMAT.OUT_PRECISION": INT32})
    assert total == 127 * 127 * 4096 - 127


def test_leftover_nan_under_zero_weights_does_no_harm():
    source, weights = np.ones(8, np.float16), np.ones(8, np.float16)
    source[7], weights[7] = np.nan, 0
    assert one_pixel(source, weights, np.zeros(8, np.float16)) == 7


@pytest.mark.parametrize(
    ("scale", "shift", "offset", "ties_away", "expected"),
    [
        (1, 1, 0, 0, [0, 2, 2, 0, -2, 50, -50]),
        (1, 1, 0, 1, [1, 2, 3, -1, -2, 50, -50]),
        (3, 1, 10, 0, [12, 14, 18, 8, 6, 127, -128]),
        (0xC000, 14, 0, 0, [-1, -3, -5, 1, 3, -100, 100]),
    ],
)
def test_the_output_converter_rounds_and_saturates(scale, shift, offset, ties_away, expected):
    runner, source, result = TaskRunner(), np.zeros(16, np.int8), np.zeros(16, np.int8)
    source[:7] = 1, 3, 5, -1, -3, 100, -100
    converter = {
        "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE": scale,
        "DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT": shift,
        "DPU_OUT_CVT_SHIFT.CVT_ROUND": ties_away,
        "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET": offset,
    }
    runner.run((copy(runner.place(source), runner.place(result), 16, 1, 1, INT8) | converter, COPY))
    assert result[:7].tolist() == expected


def test_packed_unsigned_pixels_pass_the_input_converter():
    runner, result = TaskRunner(), np.zeros((2, 2, 16), np.int8)
    image = np.array([[0, 100, 9, 9], [200, 255, 9, 9]], np.uint8)
    fields = convolution(
        runner.place(image), runner.place(np.ones(16, np.int8)), runner.place(result), 16, 2, 1, 1, INT8
    )
    fields |= {
        "CNA_CONV_CON1.NONALIGN_DMA": 1,
        "CNA_CONV_CON1.ARGB_IN": 8,
        "CNA_DMA_CON1.LINE_STRIDE": 4,
        "CNA_CVT_CON0.CVT_BYPASS": 0,
        "CNA_CVT_CON0.CVT_TRUNCATE_0": 14,
        "CNA_CVT_CON1.CVT_SCALE0": 2**14,
        "CNA_CVT_CON1.CVT_OFFSET0": -128,
    }
    runner.run((fields, WITH_OPERANDS))
    assert result[..., 0].tolist() == [[-128, -28], [72, 127]]


def test_open_streams_give_the_errors_that_a_board_logged(shared):
    errors = [proven_error(path) for path in sorted((shared / "proven").glob("*.npz"))]
    assert len(errors) == 40
    assert [f"{mine:.4f}" for mine, _ in errors] == [f"{logged:.4f}" for _, logged in errors]


def test_int8_depthwise_agrees_with_the_board_recording(shared):
    mine, recorded = npu_tasks.depthwise_recording(shared / "mesa" / "board-depthwise")
    assert len(np.unique(recorded)) > 50
    np.testing.assert_array_equal(mine, recorded)


def test_mesas_stream_computes_its_model_with_every_byte_taken_as_unsigned(shared):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    folder = shared / "mesa" / "rocket-conv"
    model = litert.Interpreter(str(folder / "model.tflite"))
    model.allocate_tensors()
    weights, bias = model.get_tensor(1).view(np.uint8).transpose(0, 3, 1, 2), model.get_tensor(2)
    image = np.random.default_rng(0).integers(0, 8, (1, 16, 8, 8), np.uint8)
    operands = (array.astype(np.float32) for array in (image, weights, bias))
    expected = convolve(Shape.parse("b1_c16_h8_w8_oc32_k3x3_p1_bias"), *operands) * (0.5 * 0.01 / 2)

    with Session(open_source(str(folder))) as session:
        session.write_bytes("input", 0, (image ^ 0x80).transpose(0, 2, 3, 1).tobytes())
        session.run()
        planes = np.frombuffer(session.read_bytes("output", 0, expected.size), np.uint8) ^ 0x80
    result = planes.reshape(2, 8, 8, 16).transpose(0, 3, 1, 2).reshape(expected.shape)
    assert len(np.unique(result)) > 50
    np.testing.assert_allclose(result, np.clip(expected, 0, 255), atol=0.52)


@pytest.mark.parametrize("channels", [12, 16])
def test_the_rest_of_a_copys_last_atom_holds_offset_pend(channels):
    runner, result = TaskRunner(), np.ones((2, 16), np.int8)
    fields = copy(runner.place(result), runner.place(result), channels, 1, 2, INT8)
    runner.run((fields | {"DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL": 12, "DPU_OFFSET_PEND.OFFSET_PEND": 0xFF80}, COPY))
    assert result.tolist() == [[1] * 12 + [-128] * 4] * 2
