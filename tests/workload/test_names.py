import numpy as np
import pytest

from rkdiff.errors import RkdiffError
from rkdiff.trace import Origin
from rkdiff.workload.evaluate import evaluate
from rkdiff.workload.named_op import KINDS, example_of
from rkdiff.workload.names import looks_like_name, parse_name, workload_named, workload_of
from rkdiff.workload.portable import portable_graph
from rkdiff.workload.shape import Shape


@pytest.mark.parametrize("name", [example_of(kind) + suffix for kind in KINDS for suffix in ("", "_int8")])
def test_an_example_is_its_own_canonical_name(name):
    assert looks_like_name(name)
    assert str(parse_name(f" {name.upper()} ")) == name


def test_a_convolution_with_an_op_for_a_label_stays_a_convolution():
    assert parse_name("add_c32_h8_w8_oc16_k3") == Shape(32, 8, 8, 16, 3, 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("matmul_m64_k256", "lacks n; one looks like matmul_m64_k256_n128"),
        ("matmul_m0_k1_n1", "at least 1"),
        ("add_c32_h8_w8_k3", "'k3' is not part of this op's name"),
        ("maxpool_c32_h8_w8", "lacks k"),
        ("maxpool_c32_h8_w8_k2_p2", "padding must be smaller than its kernel"),
        ("relu_c8_c9_h1_w1", "c is given twice"),
        ("relu_c0_h1_w1", "at least 1"),
    ],
)
def test_a_faulty_name_is_explained(name, cause):
    assert looks_like_name(name)
    with pytest.raises(RkdiffError, match=f"^{name}: .*{cause}"):
        parse_name(name)


def test_an_origin_gives_a_workload_only_with_a_known_name_and_a_seed():
    assert workload_of(Origin(shape="add_c8_h2_w2", seed=3)).inputs == ("input", "input2")
    assert workload_of(Origin(shape="add_c8_h2_w2")) is None
    assert workload_of(Origin(shape="an op of a later version", seed=0)) is None


@pytest.mark.parametrize("name", [*map(example_of, KINDS), "c6_h9_w8_oc4_k3x2_g2_s2_p1_d2_bias_relu"])
def test_the_reference_is_what_onnxruntime_gives_for_the_written_model(name):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    workload = workload_named(name, seed=5)
    graph, constants = portable_graph(workload)
    ends = [
        [onnx.helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, size) for end, size in graph[side].items()]
        for side in ("inputs", "outputs")
    ]
    nodes = [onnx.helper.make_node(*node, **attributes) for *node, attributes in graph["nodes"]]
    stored = [onnx.numpy_helper.from_array(array, key) for key, array in constants.items()]
    opsets = [onnx.helper.make_opsetid("", graph["opset"])]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, name, *ends, stored), opset_imports=opsets, ir_version=8
    )
    inputs = workload.seeded_inputs()
    session = onnxruntime.InferenceSession(model.SerializeToString())
    expected = session.run(None, dict(zip(workload.inputs, inputs, strict=True)))[0]
    np.testing.assert_allclose(evaluate(workload, inputs)["output"], expected, atol=1e-5)
