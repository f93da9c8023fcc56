from dataclasses import replace

import pytest

from rkdiff.capture.vendor.compile import compile_shape
from rkdiff.emit.generate import generate
from rkdiff.emit.reasons import reasons
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, words_of
from rkdiff.layout.quantise import scales_of
from rkdiff.workload.random_shapes import log_uniform, network_layers
from rkdiff.workload.shape import Shape
from tests.support.emitting import faults_of

ONE_OF_EACH_RULE = {
    "rows": "c16_h10_w10_oc8_k3_p1_bias",
    "several bands a core, with weight reuse": "c144_h60_w100_oc8_k3_s2_p1",
    "bands in strips": "c704_h12_w120_oc8_k3_p1",
    "lopsided kernels": "c16_h6_w6_oc88_k1_bias_relu",
    "kernels, because the weights overflow": "c256_h6_w6_oc112_k3_p1",
    "rows, because unpadded weights fit": "c24_h5_w8_oc704_k3_p1",
    "kernels, for want of rows": "c16_h1_w9_oc80_k1",
    "kernels, because a band would be padding": "c16_h1_w5_oc80_k1_p1x0",
    "rows with data reuse": "c224_h7_w7_oc40_k5_p2_bias",
    "an input shorter than the kernel": "c8_h4_w4_oc8_k5_p2",
    "more bands than rows": "c8_h4_w4_oc8_k3_s2_psame",
    "depthwise with all channels": "c40_h64_w64_oc40_k3_g40_p1",
    "depthwise in slices": "c2048_h8_w8_oc2048_k7_g2048_p3",
    "half groups, between unshared ops": "c1440_h9_w6_oc56_k5_p2_bias_relu",
    "packed images": "b2_c3_h11_w28_oc3_k3_g3",
    "copies by rows, and a closing convolution": "c16_h7_w16_oc30_k4_g2_relu",
    "copies by planes": "c16_h1_w22_oc64_k1_g2_relu",
    "copies by columns": "c64_h1_w9_oc16_k1_g2_relu",
    "a ReLU by columns": "c64_h1_w9_oc2_k1_g2_relu",
    "a batch of pixels, by rows": "b2_c32_h1_w1_oc60_k1_g4",
    "int8 kernels": "c32_h6_w6_oc192_k3_bias_int8",
    "int8 rows after clearing": "c3_h11_w10_oc8_k3_int8",
}
UNLIKE_THE_VENDOR = [
    "c3_h4_w17_oc202_k1_s3",
    "c8200_h4_w4_oc8200_k3_g8200",
    "c8_h1_w1_oc9000_k1",
    "c16_h3_w5_oc112_k2x1_s3_p4x0",
    "c8_h6_w9000_oc8_k1",
    "b6_c3_h1_w1_oc32_k1",
]
each_rule = pytest.mark.parametrize("name", ONE_OF_EACH_RULE.values(), ids=ONE_OF_EACH_RULE)
each_count = pytest.mark.parametrize("cores", [2, 3])
BARRIER = 0x60


def by_core(name, field, cores):
    """The field's stored values in each core's tasks."""
    shape = Shape.parse(name)
    tasks = generate(shape, cores=cores, with_data=False).tasks
    found = reasons(shape, field, cores)
    return [[reason.value for reason in found if tasks[reason.task].core == core] for core in range(cores)]


def assert_equals_the_vendor(shape):
    theirs = compile_shape(shape)
    for cores in (2, 3):
        ours = generate(shape, cores=cores, scales=scales_of(theirs) if shape.int8 else None, with_data=False)
        assert ours.tasks == theirs.schedule(cores).tasks, (str(shape), cores)
        for name in ("tempMC11_input", "tempMC11_output"):
            assert ours.buffer(name) == theirs.buffer(name)
            assert next(tensor for tensor in ours.tensors if tensor.name == name) in theirs.tensors


@each_rule
def test_each_rule_gives_the_vendors_words(vendor, name):
    assert_equals_the_vendor(Shape.parse(name))


def test_network_layers_give_the_vendors_words(vendor):
    small = [shape for shape in network_layers(60, seed=5) if shape.multiply_adds < 10**8][:20]
    assert len(small) == 20
    for number, shape in enumerate(small):
        assert_equals_the_vendor(replace(shape, int8=number % 5 == 0))


@each_count
@pytest.mark.parametrize("name", [*ONE_OF_EACH_RULE.values(), *UNLIKE_THE_VENDOR])
def test_passes_lint_and_is_right(name, cores):
    assert faults_of(generate(Shape.parse(name), cores=cores)) == ([], "")


@each_count
def test_random_shapes_are_right_and_keep_all_cores_in_step(cores):
    for shape in [shape for shape in log_uniform(60, seed=cores) if shape.multiply_adds < 10**7]:
        trace = generate(shape, cores=cores)
        assert faults_of(trace) == ([], ""), str(shape)
        ops = [[task.op for task in trace.tasks if task.core == core] for core in range(cores)]
        assert [op for op in ops[0] if op in ops[1]] == ops[1] == ops[-1], str(shape)


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("c16_h6_w6_oc88_k1", [[16], [16], [56]]),
        ("c256_h6_w6_oc112_k3_p1", [[48], [32], [32]]),
        ("c16_h6_w6_oc112_k3_p1", [[112]] * 3),
        ("c224_h7_w7_oc40_k5_p2", [[32, 8]] * 3),
        ("c8_h4_w4_oc8_k5_p2", [[8], [], []]),
    ],
)
def test_kernels_of_three_cores(name, kernels):
    assert by_core(name, "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS", 3) == kernels


def test_bands_are_dealt_in_turn_and_reuse_weights_from_the_second_round():
    name, row_bytes = "c32_h156_w74_oc32_k3_g32_s2_p1", 37 * 16
    assert by_core(name, "DPU_DST_BASE_ADDR.DST_BASE_ADDR", 2) == [
        [0, 40 * row_bytes],
        [20 * row_bytes, 59 * row_bytes],
    ]
    assert by_core(name, "CNA_CBUF_CON0.WEIGHT_REUSE", 2) == [[0, 1], [0, 1]]


def test_barriers_end_each_run_of_shared_convolutions_and_unshared_ops_keep_their_words():
    shape = Shape.parse("c32_h9_w9_oc32_k1_g2")
    trace, alone = generate(shape, cores=2), generate(shape)
    assert [op.type for op in trace.ops[1:-1]] == ["Conv", "Split", "Conv", "Conv", "Concat"]
    assert [task.op for task in trace.tasks if task.enable_mask == BARRIER] == [1, 4, 5] * 2
    assert [task for task in trace.tasks if task.op == 2] == [task for task in alone.tasks if task.op == 2]


def test_the_three_schedules_follow_each_other_in_the_command_buffer():
    shape = Shape.parse("c16_h10_w10_oc8_k3_p1_bias")
    offsets = [[task.offset for task in generate(shape, cores=cores).tasks] for cores in (1, 2, 3)]
    assert offsets == [[0], [1088, 2112, 2368, 3392], [3648, 4672, 4928, 5952, 6208, 7232]]


@pytest.mark.parametrize("name", ["c16_h6_w6_oc96_k1_bias", "c64_h1_w9_oc2_k1_g2_relu", "c224_h7_w7_oc40_k5_p2"])
def test_every_written_value_is_the_one_that_its_reason_gives(name):
    shape, schema = Shape.parse(name), schema_of()
    written = {}
    for number, task in enumerate(generate(shape, cores=3).tasks):
        for offset, value, _ in words_of(task.commands)[:-CLOSING_WORDS].tolist():
            for field in schema.at(offset).fields:
                written.setdefault(field.full_name, {})[number] = field.extract(value)
    for field, values in written.items():
        found = {reason.task: reason for reason in reasons(shape, field, 3)}
        assert {number: found[number].value for number in values} == values
        assert not any(reason.value and reason.text.startswith("left at zero") for reason in found.values())


@pytest.mark.parametrize(
    ("name", "field", "words"),
    [
        ("c64_h56_w56_oc80_k3_p1", "DATAIN_HEIGHT", "56 output rows go in 2 even bands"),
        ("c16_h6_w6_oc88_k1", "WEIGHT_KERNELS", "each takes 32 of the 88"),
        ("c256_h6_w6_oc112_k3_p1", "WEIGHT_KERNELS", "11 weight banks hold only 78 of the 112 kernels"),
        ("c16_h6_w6_oc88_k1", "WEIGHT_REUSE", "by kernels never keep weights"),
        ("c32_h8_w8_oc32_k1_g2", "HEIGHT_WDMA", "2 cores share the 8 rows"),
        ("c16_h6_w6_oc88_k1", "CUBE_OUT_CHANNEL", "a barrier task"),
    ],
)
def test_explain_gives_the_rule_for_two_cores(rkdiff, name, field, words):
    finished = rkdiff("explain", field, "--shape", name, "--cores", 2)
    assert finished.status == 0
    assert words in " ".join(finished.out.split())


@pytest.mark.parametrize("cores", [0, 4])
def test_other_core_counts_are_refused(cores):
    with pytest.raises(RkdiffError, match=f"has 3 cores, so there is no schedule for {cores}"):
        generate(Shape.parse("c8_h8_w8_oc8_k1"), cores=cores)
