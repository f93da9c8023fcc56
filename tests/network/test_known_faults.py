"""Each known fault is a defect with its cause, and the stream computes just what that cause says."""

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from onnx import helper

from rkdiff.capture.vendor.compile import simulate
from rkdiff.execute.runner import run_trace
from rkdiff.execute.software import SoftwareNpu
from rkdiff.linter import lint
from rkdiff.network.onnx.layers import VendorComparison
from rkdiff.network.onnx.model import parse_onnx
from rkdiff.workload.inputs import read_inputs
from tests.support.networks import Graph, cpu_session
from tests.support.op_models import recurrent
from tests.support.small_models import floats, normal, one_node

pytestmark = pytest.mark.usefixtures("vendor")
MAP = (1, 16, 4, 4)
CROPPING = {"axes": [2, 3], "mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}


def checked(model, inputs=None, int8=False):
    source = parse_onnx(model)
    inputs = inputs or read_inputs(source.graph.inputs, [])
    comparison = VendorComparison(source, inputs, SoftwareNpu(), [inputs] if int8 else ())
    return comparison, comparison.layers().worst_defect


def cause_of(defect):
    (cause,) = (clue.message for clue in defect.clues if clue.source == "known fault")
    return cause


def as_onnx(*arguments, **attributes):
    return lambda x: cpu_session(one_node(*arguments, **attributes)).run(None, {"x": x})[0]


def resize(sizes=None, scales=None, **attributes):
    return "Resize", MAP, None, scales and floats(1, 1, *scales), sizes and np.array([1, 16, *sizes]), attributes


def built(*arguments):
    return one_node(*arguments[:-1], **arguments[-1])


FAULTS = {
    "ignores the dilations [2, 2]": (
        ("MaxPool", MAP, {"kernel_shape": [2, 2], "dilations": [2, 2]}),
        lambda x: as_onnx("MaxPool", MAP, kernel_shape=[2, 2])(x)[..., :2, :2],
    ),
    "global pooling": (
        ("MaxPool", MAP, {"kernel_shape": [5, 5], "pads": [2] * 4}),
        lambda x: np.broadcast_to(x.max((2, 3), keepdims=True), MAP),
    ),
    "adds 3.4e38": (("Clip", MAP, None, np.float32(0.5), {}), np.zeros_like),
    "2 * exp(x) - 1": (("Elu", MAP, {"alpha": 2.0}), lambda x: np.where(x < 0, np.minimum(2 * np.exp(x) - 1, 0), x)),
    "first of the exponents, 1": (("Pow", (2, 3), floats(1, 2, 3), {}), lambda x: x),
    "clips to [0, 0.5]": (("ThresholdedRelu", MAP, {"alpha": 0.5}), lambda x: x.clip(0, 0.5)),
    "one over the width": (
        ("Softmax", (1, 16, 1, 8), {"axis": 2}),
        lambda x: as_onnx("Softmax", (1, 16, 1, 8), axis=3)(x),
    ),
    "antialias": (
        resize((3, 3), mode="linear", antialias=1),
        lambda x: as_onnx(*resize((3, 3))[:-1], mode="linear")(x),
    ),
    "only repeats pixels": (resize((8, 8), nearest_mode="ceil"), lambda x: x.repeat(2, 2).repeat(2, 3)),
    "ratio of the rounded sizes": (
        resize(scales=(0.6, 0.6), mode="linear"),
        lambda x: as_onnx(*resize((2, 2))[:-1], mode="linear")(x),
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_the_stream_computes_what_the_cause_says(cause):
    node, computed = FAULTS[cause]
    comparison, defect = checked(built(*node))
    assert cause in cause_of(defect)
    result = run_trace(comparison.trace, inputs=comparison.inputs)["y"].values
    assert np.abs(result - computed(comparison.inputs["x"])).max() < 0.01


def test_a_wide_softmax_comes_out_too_low():
    """Rockchip publishes a confidence of 0.709 for PP-OCR's recogniser, whose softmax has 6,625 classes."""
    scores = normal(1, 4, 6625)
    scores[..., 7] = 25
    comparison, defect = checked(one_node("Softmax", scores.shape, axis=2), {"x": scores})
    assert "each of the softmax's 6,625 values adds that to the sum" in cause_of(defect)
    result = run_trace(comparison.trace, inputs=comparison.inputs)["y"].values
    assert result[..., 7] == pytest.approx(1 / (1 + 6624 * 2.0**-14), abs=0.002)


def test_the_vendors_own_simulator_has_the_wrong_cumulative_sum_too():
    model = one_node("CumSum", (2, 3), np.array(-1))
    comparison, defect = checked(model)
    assert "negative axis" in cause_of(defect)
    result = run_trace(comparison.trace, inputs=comparison.inputs)["y"].values
    assert result == pytest.approx(simulate(model, list(comparison.inputs.values()))[0], abs=0.01)
    assert checked(one_node("CumSum", (2, 3), np.array(1)))[1] is None


def box_decoder(bins, height, width):
    graph = Graph(input=(1, 16, height, width))
    rows = graph.node("Transpose", graph.reshape(graph.conv("input", 16, 4 * bins), 1, -1, bins, 4), perm=[0, 2, 3, 1])
    return graph.finish(graph.conv(graph.node("Softmax", rows, axis=1), bins, 1))


def test_an_int8_softmax_of_17_channels_reads_past_its_memory_and_lint_sees_it():
    comparison, defect = checked(box_decoder(17, 80, 80), int8=True)
    assert "conversion of 17 channels" in cause_of(defect)
    assert "past-buffer" in [finding.rule for finding in lint(comparison.trace) if finding.is_error]


def test_an_int8_softmax_on_a_very_wide_map_is_wrong_in_every_second_plane():
    _, defect = checked(box_decoder(16, 84, 100), int8=True)
    assert "8,400 wide" in cause_of(defect)
    assert (defect.judgement.where.axis, defect.judgement.where.start) == (1, 8)


def test_attention_over_129_tokens_is_wrong_for_the_last():
    graph = Graph(q=(1, 1, 129, 64), k=(1, 1, 64, 129), v=(1, 1, 129, 64))
    scores = graph.node("Mul", graph.node("MatMul", "q", "k"), graph.constant(0.125))
    model = graph.finish(graph.node("MatMul", graph.node("Softmax", scores, axis=3), "v"))
    tokens = normal(1, 1, 129, 64)
    _, defect = checked(model, {"q": tokens, "k": tokens.swapaxes(2, 3).copy(), "v": normal(1, 1, 129, 64, seed=1)})
    assert "the last of 129" in cause_of(defect)
    assert (defect.judgement.where.start, defect.judgement.where.stop) == (128, 129)


def test_the_result_of_a_cpu_op_that_is_broadcast_over_the_batch_is_misread():
    graph = Graph(input=(3, 4, 5))
    _, defect = checked(graph.finish(graph.node("Sub", "input", graph.node("ReduceMax", "input", axes=[0]))))
    assert "leaves one operand as a plain array" in cause_of(defect)


def test_an_int8_linear_resize_is_wrong_in_its_65th_channel():
    _, defect = checked(one_node("Resize", (1, 65, 4, 4), None, floats(1, 1, 3, 3), mode="linear"), int8=True)
    assert "last of the 65 channels" in cause_of(defect)


def summing_scan():
    ends = [[helper.make_tensor_value_info(name, 1, [2]) for name in names] for names in ("ab", "cd")]
    body = helper.make_graph([helper.make_node("Add", "ab", "c"), helper.make_node("Identity", "c", "d")], "sum", *ends)
    return "Scan", (2,), normal(3, 2), {"body": body, "num_scan_inputs": 1, "outputs": ("y", "z")}


@pytest.mark.parametrize(
    ("cause", "node"),
    [
        ("negative notch", ("ConvTranspose", (1, 1, 3, 3), normal(1, 2, 3, 3), {})),
        ("wrong slopes", ("PRelu", (3, 4, 5), normal(5), {})),
        ("drops this output", ("Dropout", (3, 4, 5), {"outputs": ("y", "mask")})),
        ("drops the ellipsis", ("Einsum", (3, 5, 5), {"equation": "...ii ->...i"})),
        ("leaves uint8 constants out", ("BitShift", (np.uint8, (3,)), np.uint8([1, 2, 3]), {"direction": "LEFT"})),
        ("does not hold the body", summing_scan()),
        ("no place for axes", ("Resize", MAP, floats(0.4, 0.6, 0.6, 0.8), None, np.array([3, 3]), CROPPING)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_build_that_cannot_give_the_result_is_a_defect(cause, node):
    assert cause in cause_of(checked(built(*node))[1])


@pytest.mark.parametrize(
    ("cause", "build"),
    [
        ("only the first of the GRU's 4", recurrent("GRU", 3, 16, 16, batch=4, linear_before_reset=1)),
        ("unpadded offsets", recurrent("GRU", 3, 16, 24, linear_before_reset=1)),
        ("past the end of the initial state", recurrent("GRU", 3, 16, 32)),
        ("batch of 2 is padded", recurrent("LSTM", 3, 16, 16, batch=2)),
    ],
    ids=["gru batch", "gru size", "gru reset", "lstm batch"],
)
def test_a_faulty_recurrent_op_gets_its_cause(cause, build):
    assert cause in cause_of(checked(build())[1])


@pytest.mark.parametrize(("cause", "activation"), [("no task loads one", Graph.swish), ("as a float", Graph.relu6)])
def test_a_fused_activation_in_int16_gets_its_cause(report, cause, activation):
    graph = Graph(input=MAP)
    model = graph.finish(activation(graph, graph.conv("input", 16, 16, gain=8)))
    (layer,) = report("layers", model, "--int8", "--option", "quantized_dtype=w16a16i_dfp")["layers"]
    assert cause in layer["clues"][0]["message"]
