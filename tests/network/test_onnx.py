"""`layers` and `reduce` on ONNX models, with the vendor's real compiler and the software NPU."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.execute import drivers, host
from rkdiff.execute.software import SoftwareNpu
from rkdiff.network.opening import Choices, open_comparison
from rkdiff.trace.storage import parse_trace
from rkdiff.virtual.device import VirtualNpu
from tests.support.networks import NETWORKS, Graph

STRIDE = "CNA_CONV_CON3.CONV_X_STRIDE"
pytestmark = pytest.mark.usefixtures("vendor")


def by_name(found):
    return {layer["name"]: layer for layer in found["layers"]}


def three_convolutions():
    graph = Graph(input=(1, 16, 8, 8))
    return graph.finish(graph.conv(graph.node("Relu", graph.conv(graph.conv("input", 16, 32, 3), 32, 32, 3)), 32, 16))


def buried_stride():
    graph, x = Graph(input=(1, 8, 2000)), "input"
    for layer in range(20):
        size, stride, pad = (10, 50, 0) if layer == 12 else (3, 1, 1)
        weights = graph.constant(graph.weights(8, 8, size))
        x = graph.node("Conv", x, weights, kernel_shape=[size], strides=[stride], pads=[pad, pad])
    return graph.finish(x)


def test_a_stride_of_50_is_put_down_to_its_node_and_field(report, shared, tmp_path):
    """rknn-toolkit2 315. The node has no name, so it goes by that of its output."""
    found = report("layers", (shared / "models" / "conv1d_stride50.onnx").read_bytes(), "--trace", "t.rktrace")
    (layer,) = found["layers"]
    assert (found["status"], found["first_defect"], layer["produced_by"]) == (1, "y", "software NPU")
    clues = {clue["source"]: clue for clue in layer["clues"] if clue["field"] == STRIDE}
    assert clues["model"]["message"] == "the node y has 50 in its strides, but the stream holds 2"
    assert "50 against a limit of 7" in clues["compiler"]["message"]
    state = register_state(parse_trace((tmp_path / "t.rktrace").read_bytes()))
    assert state.field(STRIDE)[clues["model"]["tasks"]].tolist() == [2]


def test_the_terminal_names_the_node_and_field_within_80_columns(rkdiff, shared):
    status, out, _ = rkdiff("layers", shared / "models" / "conv1d_stride50.onnx")
    assert (status, out.splitlines()[-1]) == (1, "First defect: y (Conv) [software NPU]")
    assert f"\n  {STRIDE}, task 1\n" in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize("precision", [[], ["--int8"]], ids=["fp16", "int8"])
def test_reduce_digs_the_stride_out_of_twenty_layers(report, tmp_path, precision):
    layers = report("layers", buried_stride(), *precision)["layers"]
    assert len(layers) == 20
    assert [layer["name"] for layer in layers if layer["verdict"] == "defect"] == ["conv12"]
    found = report("reduce", buried_stride(), *precision, "-o", "small.onnx")
    assert (found["status"], found["nodes"]) == (1, [{"name": "conv12", "type": "Conv"}])
    assert STRIDE in [clue["field"] for clue in found["layer"]["clues"]]
    small = onnx.load(tmp_path / "small.onnx")
    onnx.checker.check_model(small, full_check=True)
    assert (len(small.graph.node), len(small.graph.initializer)) == (1, 1)


@pytest.mark.parametrize("precision", [[], ["--int8"]], ids=["fp16", "int8"])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_healthy_network_has_no_defect(report, network, precision):
    model = NETWORKS[network](small=True)
    found = report("layers", model, *precision)
    assert (found["status"], found["first_defect"], found["first_poor_scale"]) == (0, None, None)
    assert {layer["verdict"] for layer in found["layers"]} <= {"exact", "rounding"}
    covered = {node for layer in found["layers"] for node in layer["nodes"]}
    assert covered == {node.name for node in onnx.load_from_string(model).graph.node}


def test_409_5_is_exact_once_the_operands_are_fp16(report):
    """rknn-toolkit2 471: 4096 products of 0.1 and 1.0."""
    graph = Graph(input=(1, 4096))
    np.save("tenths.npy", np.full((1, 4096), 0.1, np.float32))
    model = graph.finish(graph.node("MatMul", "input", graph.constant(np.ones((4096, 32)))))
    found = report("layers", model, "--input", "tenths.npy")
    (layer,) = found["layers"]
    assert (found["status"], found["first_defect"], layer["verdict"]) == (0, None, "rounding")
    assert layer["reason"] == "no defect: exact once the operands are rounded to fp16"
    assert layer["added"]["bias"] * layer["added"]["step"] == pytest.approx(409.5 - 409.6, abs=0.02)


def test_one_scale_for_boxes_and_scores_wipes_out_the_scores(report):
    """ultralytics 25524."""
    graph = Graph(input=(1, 16, 8, 8))
    boxes, scores = (graph.node("Sigmoid", graph.reshape(graph.conv("input", 16, n), 1, n, 64)) for n in (4, 20))
    model = graph.finish(graph.node("Concat", graph.node("Mul", boxes, graph.constant(640)), scores, axis=1))
    found = report("layers", model, "--int8")
    output = found["layers"][-1]
    assert (found["status"], found["first_defect"], found["first_poor_scale"]) == (1, None, output["name"])
    assert output["inherited"]["cosine"] > 0.999
    assert output["where"] == {"axis": 1, "start": 4, "stop": 24, "label": scores}
    assert "all become 0; the same scale serves values up to" in output["reason"]
    assert report("layers", model)["status"] == 0


def test_an_input_beyond_the_calibration_is_a_poor_scale(report):
    np.save("faint.npy", np.random.default_rng(0).uniform(-0.1, 0.1, (1, 16, 8, 8)))
    found = report("layers", three_convolutions(), "--calibration", "faint.npy")
    assert (found["status"], found["first_defect"], found["first_poor_scale"]) == (1, None, "conv0")
    assert "are clipped" in found["layers"][0]["reason"]


def test_clipping_that_a_later_relu_repeats_is_not_a_poor_scale(report):
    graph = Graph(input=(1, 16, 8, 8))
    pooled = graph.node("MaxPool", graph.conv("input", 16, 16), kernel_shape=[2, 2], strides=[2, 2])
    found = report("layers", graph.finish(graph.conv(graph.node("Relu", pooled), 16, 16)), "--int8")
    assert found["first_poor_scale"] is None
    assert "no output depends on them" in found["layers"][0]["reason"]


def test_clipping_inside_a_fused_op_is_not_a_defect(report):
    graph = Graph(input=(1, 16, 32))
    query, key, value = (graph.node("MatMul", "input", graph.constant(graph.weights(32, 32))) for _ in range(3))
    odds = graph.node("Softmax", graph.node("MatMul", query, graph.node("Transpose", key, perm=[0, 2, 1])), axis=-1)
    np.save("sample.npy", np.random.default_rng(0).uniform(-0.7, 0.7, (1, 16, 32)))
    found = report("layers", graph.finish(graph.node("MatMul", odds, value)), "--calibration", "sample.npy")
    assert found["first_defect"] is None
    assert by_name(found)["matmul4"]["reason"].startswith("right on a calibration sample but not on this input")


def test_a_norm_of_rows_that_quantisation_flattens_is_a_poor_scale(report):
    """One outlier sets the input's step, as in a ViT, so that the other rows keep a single value that is not zero."""
    graph, values = Graph(input=(1, 24, 256)), np.random.default_rng(0).uniform(-1, 1, (1, 24, 256))
    values[0, 0] *= 400
    values[0, 1:, 5] = 2
    np.save("x.npy", values)
    gain, bias = (graph.constant(graph.random.uniform(0.5, 1.5, 256)) for _ in range(2))
    normal = graph.node("LayerNormalization", graph.node("Add", "input", "input"), gain, bias, axis=-1, epsilon=1e-5)
    product = graph.node("MatMul", normal, graph.constant(graph.weights(256, 32)))
    model = graph.finish(graph.node("Add", product, graph.constant(np.ones(32))), opset=17)
    found = report("layers", model, "--int8", "--input", "x.npy")
    assert found["first_defect"] is None
    assert "right on an input that uses all levels" in found["layers"][-1]["reason"]


def test_values_past_fp16_are_not_a_defect(report):
    graph = Graph(input=(1, 16, 4, 4))
    found = report("layers", graph.finish(graph.conv(graph.conv("input", 16, 16, gain=900), 16, 32, 3, 2, gain=900)))
    assert (found["status"], found["first_defect"]) == (1, None)
    assert "pass fp16's limit" in found["layers"][-1]["reason"]


def test_a_wrong_rewrite_of_the_graph_is_a_defect_without_a_field(report):
    """Toolkit 2.3.2 takes this for a global pooling, but a window in a corner covers only 3x3."""
    graph = Graph(input=(1, 16, 4, 4))
    found = report("layers", graph.finish(graph.node("MaxPool", "input", kernel_shape=[5, 5], pads=[2] * 4)))
    (layer,) = found["layers"]
    assert found["first_defect"] == "maxpool0"
    assert [op.partition(":")[0] for op in layer["ops"]] == ["MaxPool", "Expand"]


def test_the_reference_stands_in_for_an_op_that_cannot_be_executed(report, monkeypatch):
    def refuse(*_):
        raise host.UnknownOpError("no code for it")

    monkeypatch.setattr(host, "evaluate", refuse)
    monkeypatch.setattr("rkdiff.execute.session.evaluate_with_numpy", lambda *_: None)
    graph = Graph(input=(1, 16, 8, 8))
    found = report("layers", graph.finish(graph.conv(graph.node("Sin", graph.conv("input", 16, 16)), 16, 16)))
    _, sine, after = found["layers"]
    assert (sine["device"], sine["verdict"], sine["produced_by"]) == ("stand-in", "unchecked", "onnxruntime")
    assert "Sin:sin1 cannot be executed (no code for it)" in sine["reason"]
    assert (found["status"], found["unchecked"], after["verdict"]) == (2, 1, "rounding")
    assert after["inherited"]["cosine"] > 0.9999


@pytest.mark.parametrize("int8", [False, True], ids=["fp16", "int8"])
@pytest.mark.parametrize(
    ("field", "stored", "source"),
    [
        ("CNA_CONV_CON3.ATROUS_X_DILATION", 1, "model"),
        ("CNA_PAD_CON0.PAD_LEFT", 0, "model"),
        ("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", 1 << 24, "lint"),
    ],
)
def test_one_spoilt_field_is_put_down_to_its_layer_alone(tmp_path, int8, field, stored, source):
    (tmp_path / "m.onnx").write_bytes(three_convolutions())
    with open_comparison(tmp_path / "m.onnx", Choices(ModelOptions(int8=int8))) as comparison:
        (task,) = comparison.layers().layers[1].tasks
        state = register_state(comparison.trace)
        edited = with_edits(comparison.trace, [Edit(task, state.schema.field(field), stored)])
        first, spoilt, last = replace(comparison, stream=edited).layers().layers
    assert [layer.verdict for layer in (first, spoilt, last)] == ["rounding", "defect", "rounding"]
    assert (spoilt.name, spoilt.nodes) == ("conv1", ("conv1", "relu2"))
    assert (source, field, (task,)) in [(clue.source, clue.field, clue.tasks) for clue in spoilt.clues]


@pytest.mark.parametrize(("force", "judge", "submits"), [([], "lint", 2), (["--force"], "virtual NPU", 4)])
def test_on_npu_goes_through_the_driver_but_holds_back_what_lint_rejects(tmp_path, program, force, judge, submits):
    program("cc")
    graph = Graph(input=(1, 16, 1, 200))
    wide = graph.node("Conv", "input", graph.constant(graph.weights(16, 16, 1, 10)), strides=[1, 50])
    (tmp_path / "m.onnx").write_bytes(graph.finish(graph.conv(wide, 16, 16)))
    with VirtualNpu(["rknpu"]) as npu:
        command = [sys.executable, "-m", "rkdiff", "layers", tmp_path / "m.onnx", "--on-npu", "--json", *force]
        done = subprocess.run(command, env={**os.environ, **npu.environment()}, capture_output=True, text=True)
    found = [(layer["verdict"], layer["produced_by"]) for layer in json.loads(done.stdout)["layers"]]
    assert (found, npu.submits) == ([("defect", judge), ("rounding", "virtual NPU")], submits)


def test_host_opens_that_board(report, monkeypatch):
    asked = []
    monkeypatch.setattr(drivers, "open_board", lambda *arguments: asked.append(arguments) or SoftwareNpu())
    assert report("layers", three_convolutions(), "--host", "me@board.invalid", "--job-timeout", 2)["status"] == 0
    assert asked == [("me@board.invalid", 2)]
