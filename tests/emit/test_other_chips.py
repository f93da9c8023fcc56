"""The generator for the RK3576 and the RK3566 and RK3568."""

from dataclasses import replace

import pytest

from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.emit.chips.dialect import Translation
from rkdiff.emit.generate import generate
from rkdiff.emit.reasons import reasons
from rkdiff.emit.registers.settings import BeyondHardwareError, Settings, Step
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import RK3568, RK3576, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.layout.quantise import scales_of
from rkdiff.workload.names import parse_name, workload_named
from tests.support.emitting import faults_of
from tests.support.other_chips import same_words

both_chips = pytest.mark.parametrize("chip", [RK3576, RK3568], ids=str)
both_types = pytest.mark.parametrize("suffix", ["", "_int8"], ids=["fp16", "int8"])
CONVOLUTIONS = {
    "one task": "c24_h10_w12_oc40_k3_p1_bias_relu",
    "bands of rows": "c64_h90_w72_oc16_k3_p1_bias",
    "runs of pointwise kernels": "c376_h9_w75_oc112_k1",
    "strips of columns": "c288_h5_w290_oc8_k3_p1",
    "runs of depthwise channels": "c104_h60_w100_oc104_k3_g104_s2_p1",
    "slices of channels": "c1600_h4_w4_oc8_k3_p1_bias",
    "a stem": "c3_h9_w32_oc24_k3_s2_p1_bias",
    "packed pixels": "c3_h20_w21_oc10_k3_s2_bias",
}
OPS = [
    "matmul_m20_k70_n24", "add_c20_h6_w6", "sub_c20_h6_w6", "mul_c20_h6_w6", "maxpool_c20_h8_w10_k3_s2_p1",
    "avgpool_c20_h8_w10_k3_s2_p1", "relu_c20_h6_w6", "sigmoid_c20_h6_w6", "silu_c20_h6_w6",
]  # fmt: skip
NAMES = pytest.mark.parametrize("name", [*CONVOLUTIONS.values(), *OPS], ids=[*CONVOLUTIONS, *OPS])
HALVED = "c408_h6_w6_oc24_k5_p2_bias_relu"


@both_chips
@both_types
@NAMES
def test_streams_are_right_and_pass_lint(chip, name, suffix):
    assert faults_of(generate(parse_name(name + suffix), chip=chip)) == ([], "")


@both_chips
@both_types
@NAMES
def test_words_and_weights_equal_the_vendors(vendor, chip, name, suffix):
    subject = parse_name(name + suffix)
    theirs = compile_shape(subject, target=Target(chip.name)).schedule()
    ours = generate(subject, scales=scales_of(theirs), chip=chip)
    # The vendor scales an fp16 sigmoid for the RK3568 on the PPU, and the generator in a second task of the DPU.
    assert same_words(ours, theirs) != (chip is RK3568 and name + suffix == "sigmoid_c20_h6_w6")
    if name in CONVOLUTIONS.values() and "weights" in (weights := {b.name: b.data for b in ours.buffers}):
        assert next(b.data for b in theirs.buffers if b.name == "weights").startswith(weights["weights"])


def test_slices_that_need_four_weight_banks_are_halved_as_the_vendor_does(vendor):
    theirs = compile_shape(parse_name(HALVED), target=Target("rk3576")).schedule()
    assert same_words(generate(parse_name(HALVED), chip=RK3576), theirs)


@pytest.mark.parametrize("name", [HALVED, "c1100_h4_w4_oc96_k3_p1_bias_relu_int8"])
def test_halved_slices_are_right(name):
    trace = generate(parse_name(name), chip=RK3576)
    assert [op.type for op in trace.ops].count("Split") > 1
    assert faults_of(trace) == ([], "")


@pytest.mark.parametrize("maker", ["open", "vendor"])
def test_an_int8_sum_whose_parts_are_added_by_an_op_may_be_off_by_their_rounding(request, maker):
    name = parse_name("c456_h10_w10_oc80_k5_s2_p2_bias_relu_int8")
    if maker == "vendor":
        request.getfixturevalue("vendor")
    trace = (
        compile_shape(name, target=Target("rk3576")).schedule() if maker == "vendor" else generate(name, chip=RK3576)
    )
    assert "AddRelu" in [op.type for op in trace.ops]
    assert faults_of(trace) == ([], "")


def test_the_rk3566_has_the_words_of_the_rk3568():
    first, second = (generate(parse_name(OPS[0]), chip=chip_named(name)) for name in ("rk3566", "rk3568"))
    assert (first.origin.chip, first.tasks) == ("rk3566", second.tasks)


def test_kept_rows_are_explained_with_their_numbers():
    second = reasons(parse_name("c160_h106_w106_oc16_k3_s2_p1_int8"), "CNA_CBUF_CON4.WINDOW_START", chip=RK3576)[1]
    assert second.value == 0x1199
    assert second.text.endswith("(4770 - 1*265) mod 5120 = 4505")


@both_chips
def test_every_field_that_is_set_has_a_reason(chip):
    subject = parse_name("c24_h10_w12_oc40_k3_p1_bias_relu_int8")
    found = [reason for name in schema_of(chip.name).fields for reason in reasons(subject, name, chip=chip)]
    assert len(found) > 100
    assert [reason.field for reason in found if reason.value and reason.text.startswith("left at zero")] == []


def test_a_field_without_a_counterpart_is_refused():
    settings = Settings(RK3568)
    settings.set("DPU_DATA_CUBE_HEIGHT", "a softmax's maximum", MINMAX_CTL=7)
    with pytest.raises(BeyondHardwareError, match="MINMAX_CTL, whose counterpart on the rk3568 is not known"):
        Translation(Step(("DPU",), settings, ())).finish()


def test_networks_and_two_cores_are_refused():
    workload = workload_named(OPS[1])
    for subject, cores in (replace(workload, seed=None), 1), (workload, 2):
        with pytest.raises(RkdiffError, match="for the rk3576 the open generator takes only convolutions and named"):
            generate(subject, cores=cores, chip=RK3576)
