from dataclasses import replace

import pytest

from rkdiff.capture.shipped import shipped_shapes
from rkdiff.capture.vendor.compile import compile_shape
from rkdiff.decode.family import register_state
from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.hardware.words import CLOSING_WORDS, words_of
from rkdiff.layout.quantise import scales_of
from rkdiff.sources import open_source
from rkdiff.workload.random_shapes import log_uniform
from rkdiff.workload.shape import Shape
from tests.support.emitting import faults_of, same_weights
from tests.support.faults import changed

SHIPPED = list(map(str, shipped_shapes()))
ONE_OF_EACH_RULE = [
    "b3_c4_h9_w9_oc5_k3_s2_psame_bias_relu",
    "c3_h11_w28_oc3_k3_g3",
    "c15_h5_w5_oc35_k3_g5",
    "c32_h9_w9_oc32_k3_g2_bias_relu",
    "b2_c32_h8_w8_oc10_k3_g2_relu",
    "c410_h5_w9_oc70_k5",
    "c472_h7_w9_oc24_k5_p2_bias_relu",
    "c1280_h3_w3_oc32_k3",
    "c16_h100_w100_oc24_k3_s8_bias_relu",
    "c40_h51_w74_oc19_k7x5_s2_d2",
    "c1_h148_w118_oc2_k4x6",
    "c24_h1_w104_oc9_k1x3_s2",
    "c8_h2_w5_oc8_k3_s2_p1",
    "c512_h14_w35_oc112_k1_p2x0",
    "c20_h9_w9_oc5_k3_p1_bias_int8",
    "c2_h5_w3_oc1_k1x3_int8",
    "c5_h3_w2_oc5_k1_g5_int8",
    "b2_c3_h11_w10_oc3_k3_g3_int8",
    "c64_h8_w8_oc10_k3_g2_relu_int8",
    "c488_h7_w7_oc40_k5_p2_bias_int8",
    "b2_c32_h1_w1_oc60_k1_bias",
    "b3_c32_h1_w1_oc24_k1",
    "b400_c512_h1_w1_oc48_k1",
    "b5_c3_h1_w1_oc32_k1_int8",
    "b4_c12000_h1_w1_oc32_k1",
    "c16_h8_w6_oc16_k3x2_g2_s3",
    "c372_h6_w26_oc34_k4x7_s2",
    "c301_h4_w163_oc76_k3_s2",
    "c427_h4_w95_oc49_k3x4_s2",
    "c512_h1_w300_oc16_k1x2",
    "c512_h3_w256_oc16_k1",
    "c20_h1_w2061_oc16_k1_s2",
    "c3_h64_w64_oc8_k16_s16_relu_int8",
    "c8_h130_w130_oc8_k3_s32_relu_int8",
]
UNLIKE_THE_VENDOR = [
    "b2_c1_h20_w81_oc6_k4_s2",  # It counts rows of 80 pixels in an input whose rows have 88.
    "c3_h18_w115_oc23_k1x4_s2_p3",  # It writes a row too many.
    "c156_h20_w297_oc1_k2x1_s3_p4",  # It overfills the banks.
    "c604_h9_w257_oc20_k5x1_s2",  # It crashes.
    "c8_h3000_w4_oc8_k3",
    "c3_h8_w9000_oc8_k3_int8",
    "c16_h33_w33_oc8_k3_p18_d18",
    "c3_h33_w33_oc8_k3_p18_d18_int8",
    "c16_h33_w33_oc16_k31",
    "c9000_h2_w2_oc9000_k1_g9000",
    "c8_h200_w200_oc8_k3_s48",
    "c8_h1_w400_oc8_k1x3_s50",  # The vendor's stream for it is wrong.
    "c3_h40_w50_oc20_k3_s11_p1_relu_int8",
    "b2_c32_h1_w1_oc32_k1_p1",  # It runs the batch as a column, and pads only round that.
    "b2_c8_h1_w1_oc66000_k1",
]


def test_every_core_shape_is_shipped():
    assert len(SHIPPED) == 27


@pytest.mark.parametrize("name", SHIPPED)
def test_equals_the_shipped_vendor_trace(name):
    ours, theirs = generate(Shape.parse(name)), open_source(f"vendor:{name}")
    assert ours.tasks == theirs.tasks
    assert same_weights(ours, theirs)
    assert ours.ops == theirs.ops
    assert set(ours.tensors_of("input") + ours.tensors_of("output")) <= set(theirs.tensors)


@pytest.mark.parametrize("name", ONE_OF_EACH_RULE)
def test_equals_the_compiler(vendor, name):
    shape = Shape.parse(name)
    theirs = compile_shape(shape).schedule()
    ours = generate(shape, scales=scales_of(theirs))
    assert ours.tasks == theirs.tasks
    assert same_weights(ours, theirs)
    assert [op.type for op in ours.ops] == [op.type for op in theirs.ops]
    # The last bit of a calibrated scale depends on the order in which the CPU sums.
    calibrated = scales_of(generate(shape, with_data=False)).tensors
    assert calibrated.keys() == scales_of(theirs).tensors.keys()
    for tensor, (quantisation,) in scales_of(theirs).tensors.items():
        assert tuple(calibrated[tensor][0]) == pytest.approx(tuple(quantisation), rel=1e-5)


def test_equals_the_compiler_on_the_community_shapes_that_are_split(vendor, shared):
    shapes = dict.fromkeys(map(Shape.parse, (shared / "shapes" / "community.txt").read_text().split()))
    emitted = [(shape, generate(shape, with_data=False).tasks) for shape in shapes if str(shape) not in SHIPPED]
    split = [(shape, tasks) for shape, tasks in emitted if len(tasks) > 1]
    assert len(split) > 40
    assert [str(shape) for shape, tasks in split if tasks != compile_shape(shape).schedule().tasks] == []


@pytest.mark.parametrize("name", ONE_OF_EACH_RULE + UNLIKE_THE_VENDOR)
def test_passes_lint_and_is_right_on_the_software_npu(name):
    assert faults_of(generate(Shape.parse(name))) == ([], "")


@pytest.mark.parametrize("int8", [False, True])
def test_random_shapes_are_right(int8):
    shapes = [replace(shape, int8=int8) for shape in log_uniform(100, 7) if shape.multiply_adds < 2e7]
    assert len(shapes) > 50
    assert {str(shape): faults for shape in shapes if any(faults := faults_of(generate(shape)))} == {}


@pytest.mark.parametrize(
    "name",
    [
        "c1504_h14_w14_oc8_k7_s2_p3_bias_relu_int8",
        "c976_h7_w7_oc32_k5_g2_p2_relu_int8",
        "c500_h9_w9_oc5_k5_g5_p2_int8",
    ],
)
def test_int8_partial_sums_may_round_but_not_go_astray(name):
    trace = generate(Shape.parse(name))
    assert faults_of(trace) == ([], "")
    first_padded = int(register_state(trace).field("CNA_PAD_CON0.PAD_LEFT").argmax())
    assert faults_of(changed(trace, "CNA_PAD_CON0.PAD_LEFT", lambda _: 0, [first_padded]))[1]


def test_the_seed_changes_the_weights_and_not_the_fp16_words():
    first, second = (generate(Shape.parse("c8_h5_w5_oc8_k3"), seed) for seed in (0, 1))
    assert first.tasks == second.tasks
    assert first.buffer("weights").data != second.buffer("weights").data


def test_without_data_only_the_sizes_remain():
    shape = Shape.parse("c8_h5_w5_oc8_k3_bias")
    full, bare = generate(shape), generate(shape, with_data=False)
    assert bare.buffers == tuple(replace(buffer, data=None) for buffer in full.buffers)
    assert len(full.buffer("weights").data) == bare.buffer("weights").size


def test_deltas_start_afresh_where_a_long_chain_needs_a_second_start():
    tasks = generate(Shape.parse("b4100_c8_h1_w1_oc8_k1"), with_data=False).tasks
    full = [number for number, task in enumerate(tasks) if len(words_of(task.commands)) == 108 + CLOSING_WORDS]
    assert full == [0, 1, 4095, 4096]


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("c8_h1_w400_oc8_k1x32", "kernel width of 32 does not fit CNA_WEIGHT_SIZE2.WEIGHT_WIDTH"),
        ("c8_h99_w99_oc8_k3_d33", "dilation of 33 does not fit CNA_CONV_CON3.ATROUS_X_DILATION"),
        (
            "c32_h300_w300_oc32_k9_g32_d32",
            "257x257 pixels of 32 channels under one kernel do not fit the 11 CBUF banks",
        ),
        ("b900000_c64_h1_w1_oc64_wic16_k1", "number of tasks"),
    ],
)
def test_a_shape_beyond_the_hardware_is_refused_with_its_limit(name, limit):
    with pytest.raises(RkdiffError, match=limit) as refusal:
        generate(Shape.parse(name))
    assert str(refusal.value).startswith(f"{Shape.parse(name)}: ")
