import pytest

from rkdiff.capture.shipped import shipped_trace
from rkdiff.capture.vendor.compile import compile_shape
from rkdiff.emit.generate import generate
from rkdiff.emit.reasons import reasons
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import scales_of
from rkdiff.workload.named_op import KINDS, example_of
from rkdiff.workload.names import parse_name
from rkdiff.workload.random_shapes import named_ops
from tests.support.emitting import faults_of, match

ONE_OF_EACH_RULE = [
    "add_c1_h7_w1_int8",  # The second input has the larger scale.
    "sub_c5_h26_w4",
    "maxpool_c8_h8_w153_k3_p1",
    "maxpool_c8_h8_w222_k5_s2",
    "maxpool_c8_h8_w257_k2_s2",
    "avgpool_c8_h8_w195_k3_s3",
    "avgpool_c9_h6_w10_k6_s6_p3_int8",
    "avgpool_c8_h20_w20_k2_s3",
    "maxpool_c8_h20_w20_k3_s6_p1_int8",
    "maxpool_c19_h31_w1_k6_s2_p3",
    "maxpool_c8_h20_w20_k13_p6",
    "maxpool_c8_h16_w16_k8_s8",
]
UNLIKE_THE_VENDOR = [
    "maxpool_c23_h37_w4_k6_s6_p3",  # It pools a column that lies under no window.
    "maxpool_c8_h4_w4_k5_p2",  # It takes the maximum of the whole map.
    "maxpool_c8_h20_w20_k9_s2_p4",  # It runs this one and the next on the CPU.
    "avgpool_c16_h2_w19_k4_p2",
]


@pytest.mark.parametrize("kind", KINDS)
def test_each_op_equals_its_shipped_trace_on_any_number_of_cores(kind):
    name = parse_name(example_of(kind))
    shipped = shipped_trace(name, 0, "rk3588", None)
    for cores in 1, 2, 3:
        assert match(generate(name, cores=cores), shipped.schedule(cores)).constants


@pytest.mark.parametrize("name", [example_of(kind) + suffix for kind in KINDS for suffix in ("", "_int8")])
def test_each_op_is_right_on_the_software_npu(name):
    assert faults_of(generate(parse_name(name))) == ([], "")


@pytest.mark.parametrize("name", ONE_OF_EACH_RULE + UNLIKE_THE_VENDOR)
def test_unusual_sizes_are_right_on_the_software_npu(name):
    assert faults_of(generate(parse_name(name))) == ([], "")


def equals_the_vendor(name):
    theirs = compile_shape(name).schedule(1)
    return match(generate(name, scales=scales_of(theirs)), theirs).constants


@pytest.mark.parametrize("kind", KINDS)
def test_random_sizes_equal_the_vendor(vendor, kind):
    names = named_ops(kind, 3) + named_ops(kind, 3, seed=1, int8=True)
    assert [str(name) for name in names if not equals_the_vendor(name)] == []


@pytest.mark.parametrize("name", ONE_OF_EACH_RULE)
def test_each_rule_equals_the_vendor(vendor, name):
    assert equals_the_vendor(parse_name(name))


def test_a_pool_explains_its_strips():
    given = reasons(parse_name("maxpool_c8_h8_w98_k3_p1"), "PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH")
    assert [reason.value + 1 for reason in given] == [24, 24, 25, 25]
    assert "ceil(98 / 32) = 4" in given[0].text


def test_a_long_faulty_name_is_refused_at_once():
    with pytest.raises(RkdiffError):
        parse_name("add_c8" + "_h8" * 60 + "!")
