"""Models from ONNX, held to onnxruntime. Their words are held to the vendor's in test_vendor_networks.py."""

import numpy as np
import pytest

from rkdiff.emit.generate import generate, generate_model, model_workload
from rkdiff.emit.reasons import reasons
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace.storage import encode_trace, parse_trace
from tests.support import networks
from tests.support.emitting import feature_bytes, lint_errors, relative_error
from tests.support.networks import Graph
from tests.support.random_graphs import random_graph, transformer_block

MODELS = {name: lambda build=build: build(small=True) for name, build in networks.NETWORKS.items()}
MODELS["transformer block"] = transformer_block


def checked(model, int8=False, cores=1, floor=0.0):
    """The trace, and its error against onnxruntime. It must pass lint."""
    inputs = networks.noise_for(model)
    trace = generate_model(model, calibration=[list(inputs.values())] if int8 else (), cores=cores)
    assert lint_errors(trace) == []
    results = networks.results(parse_trace(encode_trace(trace)), model, inputs)
    return trace, relative_error(results, networks.cpu_session(model).run(None, inputs), floor)


def one(shape, build):
    graph = Graph(input=shape)
    return graph.finish(build(graph, "input"))


def host_ops(trace):
    return [op.type for op in trace.ops if op.device == "cpu" and not op.type.endswith(("Operator", "Reshape"))]


@pytest.mark.parametrize(("int8", "cores", "allowed"), [(False, 1, 0.005), (False, 3, 0.005), (True, 2, 0.06)])
@pytest.mark.parametrize("name", MODELS)
def test_a_network_runs_wholly_on_the_npu_and_gives_onnxruntimes_result(name, int8, cores, allowed):
    trace, error = checked(MODELS[name](), int8, cores)
    assert error < allowed and host_ops(trace) == []


@pytest.mark.parametrize(("int8", "allowed"), [(False, 0.01), (True, 0.1)])
@pytest.mark.parametrize("first", range(0, 180, 30))
def test_random_graphs_of_every_op_give_onnxruntimes_result(first, int8, allowed):
    errors = {seed: checked(random_graph(seed), int8, 1 + seed % 3, 0.05)[1] for seed in range(first, first + 30)}
    assert {seed: error for seed, error in errors.items() if not error < allowed} == {}


def gram(graph, x):
    shifted = graph.node("Add", x, graph.constant(1))
    return graph.node("MatMul", shifted, graph.node("Transpose", shifted, perm=[1, 0]))


@pytest.mark.parametrize(
    ("shape", "build"),
    [
        pytest.param((1, 20), lambda g, x: g.node("Softmax", x), id="a softmax of one pixel"),
        pytest.param((1, 6625, 3), lambda g, x: g.node("Softmax", x, axis=1), id="a wide softmax"),
        pytest.param((1, 16, 3, 700), lambda g, x: g.node("Softmax", x, axis=1), id="a softmax of many pixels"),
        pytest.param(
            (1, 8, 5, 5), lambda g, x: g.node("Pad", x, g.integers(0, 0, 1, 2, 0, 0, 1, 0)), id="padding last"
        ),
        pytest.param((3, 12), gram, id="a product whose padding channels are not zero"),
        pytest.param((1, 8, 48), lambda g, x: g.conv(g.reshape(g.node("Tanh", x), 1, 8, 6, 8), 8, 8, 3), id="new rows"),
        pytest.param(
            (1, 8, 400),
            lambda g, x: g.node("Conv", x, g.constant(g.weights(8, 8, 3)), strides=[50]),
            id="a stride of 50",
        ),
        pytest.param(
            (1, 8, 9, 9), lambda g, x: g.node("MaxPool", x, kernel_shape=[2, 3], dilations=[2, 2]), id="a dilated pool"
        ),
    ],
)
def test_awkward_cases_are_right(shape, build):
    trace, error = checked(one(shape, build))
    assert error < 0.003 and trace.tasks


def test_an_op_that_the_npu_lacks_runs_on_the_host_and_is_named():
    trace, error = checked(one((1, 8, 6, 6), lambda g, x: g.conv(g.node("Sin", g.conv(x, 8, 8, 3)), 8, 4)))
    assert error < 0.003 and host_ops(trace) == ["Sin"]
    assert trace.notes == ("The Sin 'sin1' runs on the host: the NPU has no such op.",)


def test_a_qdq_model_is_int8_with_its_own_scales():
    def rounded(graph, x, scale, zero):
        given = graph.constant(scale), graph.constant(zero, np.uint8)
        return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *given), *given)

    model = one((1, 16, 8, 8), lambda g, x: rounded(g, g.conv(rounded(g, x, 1 / 64, 100), 16, 16, 3), 1 / 16, 128))
    trace, error = checked(model)
    ends = (*trace.tensors_of("input"), *trace.tensors_of("output"))
    assert [(end.dtype, *end.scales, *end.zero_points) for end in ends] == [("int8", 1 / 64, -28), ("int8", 1 / 16, 0)]
    assert error < 0.02 and len(trace.tasks) == 1


def test_a_nearly_blank_kernel_does_not_overflow_its_int8_bias():
    weights = np.random.default_rng(0).normal(0, 0.3, (8, 8, 1, 1))
    weights[3] *= 1e-12
    assert checked(one((1, 8, 6, 6), lambda g, x: g.conv(x, 8, 8, learned=(weights, np.ones(8)))), int8=True)[1] < 0.03


def test_features_share_memory_by_lifetime():
    def chain(graph, x):
        for _ in range(10):
            x = graph.conv(x, 16, 16, 3)
        return x

    assert feature_bytes(generate_model(one((1, 16, 8, 8), chain))) == 3 * 16 * 8 * 8 * 2


@pytest.mark.parametrize("name", ["YOLO-style head", "transformer block"])
def test_every_value_of_a_network_has_a_reason(name):
    workload = model_workload(MODELS[name](), name)
    tasks = len(generate(workload).tasks)
    given = [reason for field in schema_of().fields for reason in reasons(workload, field)]
    assert {reason.task for reason in given} == set(range(tasks))
    assert {r.field for r in given if not r.text or (r.value and "left at zero" in r.text)} == set()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g, x: g.conv(x, 5, 8), r"weights of \(8, 5, 1, 1\) in 1 groups do not suit"),
        (lambda g, x: g.node("Conv", x, g.constant(np.ones((8, 8, 1, 1))), group=0), "in 0 groups"),
        (lambda g, x: g.conv(x, 8, 8, learned=(np.ones((8, 8, 1, 1)), np.ones(3))), r"its bias is \(3,\)"),
        (lambda g, x: g.reshape(x, 1, 7), r"cannot turn \(1, 8, 6, 6\) into \(1, 7\)"),
    ],
)
def test_a_model_whose_sizes_do_not_fit_is_refused_with_the_cause(build, cause):
    with pytest.raises(RkdiffError, match=f"^broken.onnx: the node .* is not valid: .*{cause}"):
        generate_model(one((1, 8, 6, 6), build), "broken.onnx")
