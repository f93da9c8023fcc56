import json

import numpy as np
import pytest

from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import Quantisation, calibrate, fit, fixed_point, read_scales, scales_of
from rkdiff.workload.shape import Shape

GIVEN = {"input": {"scale": 0.5, "zero_point": -3}, "weights": {"scale": [0.25, 1]}}


@pytest.fixture
def scales_file(tmp_path):
    def write(content):
        path = tmp_path / "scales.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write


def test_a_range_is_widened_to_hold_zero():
    assert calibrate(np.array([1, 255], np.float32)) == (1, -128)
    assert calibrate(np.array([-510, -2], np.float32)) == (2, 127)


def test_a_kernel_of_zeros_does_not_set_the_common_scale():
    scales, zero_points = fit(np.array([[0, 0], [0, 2.55], [0, 25.5]], np.float32))
    assert scales == pytest.approx([0.01, 0.01, 0.1])
    assert zero_points.tolist() == [0, -128, -128]


@pytest.mark.parametrize(("factor", "pair"), [(1, (16384, 14)), (0.75, (24576, 15)), (0.99999, (16384, 14))])
def test_a_factor_keeps_fifteen_bits(factor, pair):
    assert fixed_point(factor) == pair


@pytest.mark.parametrize(
    "dress",
    [str.encode, lambda text: text.encode("utf-16"), lambda text: f"\ufeff```json\r\n{text}\r\n```\r\n".encode()],
)
def test_scales_read_as_people_save_them(scales_file, dress):
    tensors = read_scales(scales_file(dress(json.dumps(GIVEN)))).tensors
    assert tensors == {"input": ((0.5, -3),), "weights": ((0.25, 0), (1, 0))}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        ([1], "expected tensor names"),
        ({"input": 0.5}, "needs a scale"),
        ({"input": {"scale": 1, "zeropoint": 3}}, "nothing else"),
        ({"input": {"scale": 0}}, "not a number from"),
        ({"input": {"scale": float("nan")}}, "not a number from"),
        ({"input": {"scale": True}}, "not a number from"),
        ({"input": {"scale": 1, "zero_point": 128}}, "from -128 to 127"),
        ({"input": {"scale": 1, "zero_point": 0.5}}, "whole number"),
        ({"weights": {"scale": [1, 2, 3], "zero_point": [0, 0]}}, "3 scales and 2 zero points"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_faulty_file_is_named_with_its_fault(scales_file, content, cause):
    with pytest.raises(RkdiffError, match=f"scales.json: .*{cause}"):
        read_scales(scales_file(content))


def test_given_scales_replace_only_those_that_they_name(scales_file):
    shape = Shape.parse("c8_h4_w4_oc2_k1_int8")
    given, calibrated = scales_of(generate(shape, scales=read_scales(scales_file(GIVEN)))), scales_of(generate(shape))
    assert given.tensors["input"] == (Quantisation(0.5, -3),) != calibrated.tensors["input"]
    assert given.tensors["output"] == calibrated.tensors["output"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c8_h4_w4_oc2_k1", GIVEN, "the shape is not int8"),
        (
            "c8_h4_w4_oc2_k1_int8",
            {"ouptut": {"scale": 1}},
            "'ouptut', but scales can be given for input, output, weights",
        ),
        ("c8_h4_w4_oc3_k1_int8", GIVEN, "2 scales for 'weights'; it takes one, or one for each of its 3 kernels"),
        ("c8_h4_w4_oc2_k1_int8_bias", {"input": {"scale": 1e-12}}, "a bias does not fit"),
        ("c8_h4_w4_oc2_k1_int8", {"output": {"scale": 1e-12}}, "does not fit DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT"),
    ],
)
def test_scales_that_do_not_suit_the_shape_are_refused(scales_file, name, content, cause):
    with pytest.raises(RkdiffError, match=cause):
        generate(Shape.parse(name), scales=read_scales(scales_file(content)))
