"""Streams from the vendor's real compiler, against the CPU reference, onnxruntime and the vendor's simulator."""

import numpy as np
import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.capture.vendor.compile import Target, compile_model, compile_shape, simulate
from rkdiff.execute.runner import run_trace
from rkdiff.execute.session import CannotExecute, Session
from rkdiff.workload.shape import Shape
from tests.support.executing import excess_error, listed_shapes

pytest.importorskip("onnxruntime")
from tests.support import networks
from tests.support.op_models import OPS, SEQUENCE_OPS, recurrent

MODES = [
    "b2_c3_h9_w13_oc5_k3x3_p1_bias_relu",
    "b1_c1_h11_w19_oc20_k5x3_s2_int8",
    "b2_c20_h9_w13_oc37_k3x3_p1_bias_relu_int8",
    "b1_c72_h9_w13_oc72_g72_k3x3_p1_int8",
    "b1_c40_h15_w15_oc40_g40_k5x5_s2_psame_bias",
    "b1_c24_h2_w30_oc48_k1x3_d2",
    "b1_c512_h6_w200_oc16_k3x3_p1",
    "b2_c472_h77_w2_oc818_k1x1_s3",
    "b1_c64_h12_w12_oc32_g4_k3x3",
]


def assert_right_on_all_cores(shape):
    trace = compile_shape(shape)
    assert [job.cores for job in trace.jobs] == [1, 2, 3]
    assert max(excess_error(trace, shape, cores) for cores in (1, 2, 3)) <= 1, shape


@pytest.mark.parametrize("name", MODES)
def test_convolutions_give_the_reference_result(vendor, name):
    assert_right_on_all_cores(Shape.parse(name))


def test_a_sample_of_the_listed_shapes_gives_the_reference_result(vendor, shared):
    core, community = (listed_shapes(shared / "shapes" / f"{name}.txt") for name in ("core", "community"))
    for shape in core[::3] + community[::20]:
        assert_right_on_all_cores(shape)


def test_the_check_fails_for_other_weights(vendor):
    for shape in map(Shape.parse, MODES[:2]):
        assert excess_error(compile_shape(shape, seed=1), shape) > 10


def compiled(model, int8, **config):
    inputs = networks.noise_for(model)
    trace = compile_model(model, [list(inputs.values())] if int8 else [], Target(config=config))
    return trace, inputs, networks.cpu_session(model).run(None, inputs)


def assert_agrees(name, share, int8, **config):
    model = (OPS | SEQUENCE_OPS)[name]()
    trace, inputs, expected = compiled(model, int8, **config)
    for cores in [job.cores for job in trace.jobs] or [None]:
        for mine, theirs in zip(networks.results(trace, model, inputs, cores), expected, strict=True):
            np.testing.assert_allclose(mine, theirs, atol=np.abs(theirs).max() * share)


@pytest.mark.parametrize("int8", [False, True], ids=["fp16", "int8"])
@pytest.mark.parametrize("name", OPS)
def test_ops_agree_with_onnxruntime(vendor, name, int8):
    assert_agrees(name, 0.025 if int8 else 0.004, int8)


@pytest.mark.parametrize("int8", [False, True], ids=["fp16", "int8"])
@pytest.mark.parametrize("name", SEQUENCE_OPS)
def test_norms_attention_recurrent_ops_and_broadcasts_agree_with_onnxruntime(vendor, name, int8):
    assert_agrees(name, 0.03 if int8 else 0.006, int8)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "w16a16i_dfp") for name in ("gemm", "depthwise add", "mul", "max pool", "sigmoid", "lstm")),
        *((name, "w16a16i") for name in ("matmul", "add", "average pool", "layer norm")),
    ],
)
def test_int16_builds_agree_with_onnxruntime(vendor, name, kind):
    assert_agrees(name, 0.002, True, quantized_dtype=kind)


def test_a_padded_lstm_whose_state_is_an_input_is_refused_and_not_guessed(vendor):
    trace, inputs, _ = compiled(recurrent("LSTM", 2, 20, 12, state=True)(), int8=False)
    with pytest.raises(CannotExecute, match="initial state"):
        run_trace(trace, inputs=inputs)


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_small_networks_in_fp16(vendor, name):
    model = networks.NETWORKS[name](small=True)
    trace, inputs, expected = compiled(model, int8=False)
    for cores in 1, 2, 3:
        assert networks.least_cosine(networks.results(trace, model, inputs, cores), expected) > 0.9999


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_small_networks_in_int8_are_as_close_as_the_vendors_simulator(vendor, name):
    model = networks.NETWORKS[name](small=True)
    trace, inputs, expected = compiled(model, int8=True)
    sample = list(inputs.values())
    theirs = networks.least_cosine(simulate(model, sample, [sample]), expected)
    assert networks.least_cosine(networks.results(trace, model, inputs), expected) > theirs - 0.001


def test_op_by_op_gives_what_one_job_gives(vendor):
    trace, inputs, _ = compiled(networks.yolo_head(small=True), int8=False)
    with Session(trace) as session:
        session.write("input", inputs["input"])
        for index in range(len(trace.ops)):
            session.run_op(index)
        for name, output in run_trace(trace, inputs=inputs).items():
            np.testing.assert_array_equal(session.read(name), output.values)


def test_a_published_model_writes_all_its_outputs(shared):
    trace = read_rknn((shared / "models" / "multiple_input_rk3588.rknn").read_bytes())
    random = np.random.default_rng(0)
    inputs = [random.random(tensor.shape) for tensor in trace.tensors_of("input")]
    alone, together = (run_trace(trace, inputs=inputs, cores=cores) for cores in (1, 3))
    for name, output in alone.items():
        assert output.values.std() > 0
        assert not output.unwritten.any()
        np.testing.assert_array_equal(together[name].raw, output.raw)
