import pytest
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.errors import RkdiffError
from rkdiff.workload.shape import Shape, looks_like_shape

PLAIN = "b1_c3_h224_w224_oc32_wic3_k3x3_g1"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (f"conv2d_cc_{PLAIN}", PLAIN),
        (f"b7_try2_{PLAIN}_s1_pvalid".upper(), PLAIN),
        (" c3_h224_w224_oc32_k3\r\n", PLAIN),
        ("1 3 224 224 32 3 3 3", PLAIN),
        ("2 8 5 6 8 1 3 1 8", "b2_c8_h5_w6_oc8_wic1_k3x1_g8"),
        ("c8_h5_w6_oc8_wic2_k1", "b1_c8_h5_w6_oc8_wic2_k1x1_g4"),
        ("c8_h9_w9_oc8_k3_psame", "b1_c8_h9_w9_oc8_wic8_k3x3_g1_p1"),
        ("c8_h9_w9_oc8_k1x5_psame", "b1_c8_h9_w9_oc8_wic8_k1x5_g1_p0x2"),
        ("c8_h8_w8_oc8_k3_int8_relu_psame_s2_bias", "b1_c8_h8_w8_oc8_wic8_k3x3_g1_s2_psame_bias_relu_int8"),
    ],
)
def test_names_as_people_type_them(typed, name):
    assert looks_like_shape(typed)
    assert str(Shape.parse(typed)) == name


def test_same_padding_puts_the_odd_pixel_last():
    shape = Shape.parse("c8_h8_w7_oc8_k3_s2_psame")
    assert (shape.pads, shape.output_shape) == ((0, 1, 1, 1), (1, 8, 4, 4))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("hello", "not a shape"),
        ("c3_h8_w8_k3", "lacks output channels"),
        ("c3_h8_w8_oc4_k9", "kernel spans 9x9"),
        ("c4_h8_w8_oc4_wic3_k1_g1", "wic3 times g1"),
        ("c4_h8_w8_oc6_k1_g4", "4 groups do not divide"),
        ("c4_h8_w8_oc4_k1_s0", "at least 1"),
        ("c0_h8_w8_oc4_k1", "in channels must be at least 1"),
        ("c4_h8_w8_oc4_k1_sigmoid", "'sigmoid' is not part"),
        ("c4_h8_w8_oc4_k1_s1_s2", "s is given twice"),
    ],
)
def test_a_faulty_name_is_told_its_fault(typed, cause):
    with pytest.raises(RkdiffError, match=f"^{typed}: .*{cause}"):
        Shape.parse(typed)


@given(st.lists(st.integers(1, 4), min_size=7, max_size=7), st.tuples(*[st.integers(0, 3)] * 4), st.booleans())
def test_a_shape_is_read_back_from_its_name(counts, pads, flag):
    groups, channels, kernels, rows, columns, stride, dilation = counts
    shape = Shape(groups * channels, 14, 15, groups * kernels, rows, columns, 2, groups, stride, pads, dilation, flag)
    assert Shape.parse(str(shape)) == shape
