"""`layers` on the user's own build, with the toolkit's settings, on several inputs and cores, and its advice."""

import json
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from PIL import Image

from rkdiff.capture.vendor.compile import Target, build_model
from tests.support.networks import Graph
from tests.support.small_models import normal, one_node

pytestmark = pytest.mark.usefixtures("vendor")
NORMALISING = {"mean_values": [[120, 110, 100]], "std_values": [[60, 50, 70]], "quant_img_RGB2BGR": True}


def image_model(seed=0, sides=(16, 16)):
    graph = Graph(seed, input=(1, 3, *sides))
    return graph.finish(graph.conv(graph.node("Relu", graph.conv("input", 3, 16, 3)), 16, 16, 3))


@pytest.mark.parametrize("int8", [False, True], ids=["fp16", "int8"])
def test_their_build_is_checked_with_its_own_normalisation_and_no_toolkit(report, monkeypatch, tmp_path, int8):
    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("photo.png")
    calibration = [[pixels[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32)]] if int8 else ()
    Path("m.rknn").write_bytes(build_model(image_model(), calibration, Target(config=NORMALISING)).rknn)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "no toolkit"))
    found = report("layers", image_model(), "--rknn", "m.rknn", "--input", "photo.png")
    assert (found["status"], found["rknn"], found["build"][-4:]) == (0, "m.rknn", "int8" if int8 else "fp16")
    assert {layer["verdict"] for layer in found["layers"]} == {"rounding"}
    assert found["outputs"][0]["cosine"] > 0.999
    assert "mean [120.0, 110.0, 100.0] and std [60.0, 50.0, 70.0], in BGR order" in found["notes"][0]


def test_a_build_of_other_weights_is_wrong_and_one_of_another_model_is_refused(report, rkdiff):
    Path("m.rknn").write_bytes(build_model(image_model(seed=1)).rknn)
    found = report("layers", image_model(), "--rknn", "m.rknn")
    assert (found["status"], found["first_defect"]) == (1, "conv0")
    Path("other.onnx").write_bytes(one_node("Relu", (1, 3, 16, 16)))
    assert "it was built from another model" in rkdiff("layers", "other.onnx", "--rknn", "m.rknn").err
    assert "--int8 is for compiling" in rkdiff("layers", "model", "--rknn", "m.rknn", "--int8").err


def test_free_sizes_come_from_the_array_or_from_the_build(report):
    model = image_model(sides=("h", "w"))
    np.save("x.npy", normal(1, 3, 12, 20))
    assert report("layers", model, "--input", "x.npy")["layers"][-1]["shape"] == [1, 16, 12, 20]
    Path("m.rknn").write_bytes(build_model(image_model()).rknn)
    assert report("layers", model, "--rknn", "m.rknn")["layers"][-1]["shape"] == [1, 16, 16, 16]


def test_a_model_is_cut_at_named_outputs(report):
    found = report("layers", image_model(), "--outputs", "relu1")
    assert ([output["name"] for output in found["outputs"]], len(found["layers"])) == (["relu1_out"], 1)


def test_the_toolkits_settings_reach_it(report, rkdiff):
    Path("c.yaml").write_text("quantized_algorithm: kl_divergence\nop_target: {relu1_out: cpu}\n")
    found = report("layers", image_model(), "--int8", "--config", "c.yaml", "--compiler-log", "log.txt")
    assert (found["first_defect"], "cpu" in [layer["device"] for layer in found["layers"]]) == (None, True)
    assert "Network Layer Information Table" in Path("log.txt").read_text()
    assert "did you mean optimization_level?" in rkdiff("layers", "model", "--option", "optimisation_level=2").err


def test_a_failed_build_names_the_node_the_rule_and_a_hint_that_works(report, rkdiff):
    model = one_node("LayerNormalization", (1, 40, 120), normal(120), normal(120))
    Path("m.onnx").write_bytes(model)
    status, _, err = rkdiff("layers", "m.onnx")
    assert (status, "rule convert_layernorm_to_exnorm at the node node (LayerNormalization)" in err) == (2, True)
    assert report("layers", model, *err.split()[-2:])["status"] == 0


def test_three_cores_are_compared_with_one_by_tensor(report):
    layers = report("layers", image_model(sides=(60, 80)), "--cores", 3)["layers"]
    assert [layer["against_one_core"]["max"] for layer in layers] == [0, 0]


def test_a_folder_is_judged_by_the_users_tolerance_and_its_worst_input_by_layer(report):
    Path("in").mkdir()
    for name, gain in (("a", 1), ("b", 4), ("c", 0.9)):
        np.save(f"in/{name}.npy", gain * normal(1, 3, 16, 16))
    arguments = image_model(), "--calibration", "in/a.npy", "--input", "in"
    found = report("layers", *arguments, "--min-cosine", 0.999)
    (output,) = found["outputs"]
    assert (found["status"], found["samples"], found["inputs"], output["failed_inputs"]) == (
        1,
        3,
        "in/b.npy",
        ["in/b.npy"],
    )
    assert report("layers", *arguments, "--min-cosine", 0.5)["status"] == 0
    assert report("layers", *arguments, "--max-error", output["max_error"] / 2)["status"] == 1


def test_a_few_values_past_the_calibration_are_clipped_and_not_rounding(report):
    values = normal(1, 8, 16, 16)
    np.save("calibration.npy", values)
    values[0, :, 5, 5] = 3 * np.sign(normal(8, 8, 1, 1)[0].ravel())
    np.save("x.npy", values)
    model = one_node("Conv", values.shape, normal(8, 8, 1, 1))
    (layer,) = report("layers", model, "--calibration", "calibration.npy", "--input", "x.npy")["layers"]
    assert layer["verdict"] == "clipped"
    assert "the calibration gave a scale that holds only" in layer["reason"]


def test_logits_that_are_clipped_before_a_sigmoid_do_no_harm(report):
    graph = Graph(input=(1, 16, 16, 16))
    wide = graph.node("ConvTranspose", "input", graph.constant(graph.weights(16, 1, 2, 2, gain=16)), strides=[2, 2])
    found = report("layers", graph.finish(graph.node("Sigmoid", wide)), "--int8")
    assert (found["status"], {layer["verdict"] for layer in found["layers"]}) == (0, {"rounding"})


def two_defects():
    """The first is scaled down to almost nothing."""
    graph = Graph(input=(1, 16, 8, 8))
    faint = graph.conv(graph.node("Elu", "input", alpha=2.0), 16, 16, gain=0.01)
    return graph.finish(graph.node("ThresholdedRelu", graph.node("Add", faint, "input"), alpha=0.5))


def test_the_defect_that_costs_most_comes_first_and_reduce_can_aim_at_the_other(report, rkdiff):
    found = report("layers", two_defects())
    assert (found["first_defect"], found["worst_defect"]) == ("elu0", "thresholdedrelu3")
    assert rkdiff("layers", "model").out.splitlines()[-1].startswith("Worst of 2 defects: thresholdedrelu3")
    assert report("reduce", two_defects())["nodes"] == [{"name": "thresholdedrelu3", "type": "ThresholdedRelu"}]
    assert report("reduce", two_defects(), "--layer", "elu0")["nodes"] == [{"name": "elu0", "type": "Elu"}]
    assert "did you mean elu0?" in rkdiff("reduce", "model", "--layer", "elu").err


def test_a_cosine_that_passes_does_not_excuse_scores_that_are_all_zero(report, rkdiff):
    graph = Graph(input=(1, 16, 8, 8))
    boxes, scores = (graph.node("Sigmoid", graph.reshape(graph.conv("input", 16, n), 1, n, 64)) for n in (4, 20))
    model = graph.finish(graph.node("Concat", graph.node("Mul", boxes, graph.constant(640)), scores, axis=1))
    found = report("layers", model, "--int8", "--min-cosine", 0.99)
    assert (found["status"], found["outputs"][0]["passed"]) == (1, True)
    assert "pass, but a part is lost" in rkdiff("layers", "model", "--int8", "--min-cosine", 0.99).out


def test_following_the_advice_recovers_what_one_wide_tensor_loses(report):
    graph, x = Graph(input=(1, 16, 8, 8)), "input"
    gains = np.r_[40, np.ones(15)]
    for number in range(10):
        weights = graph.weights(16, 16, 3, 3, gain=1.4)
        weights *= {4: gains.reshape(16, 1, 1, 1), 5: 1 / gains.reshape(1, 16, 1, 1)}.get(number, 1)
        x = graph.node("Relu", graph.conv(x, 16, 16, 3, learned=(weights, np.zeros(16))))
    found = report("layers", model := graph.finish(x), "--int8", "--advise", "hybrid.json")
    advice = found["advice"]
    assert (advice["layers"], advice["float_layers"]) == (["conv8", "conv10"], 2)
    assert 1 - advice["cosine_after"] < (1 - advice["cosine_before"]) / 4
    assert json.loads(Path("hybrid.json").read_text()) == advice["settings"]
    followed = report("layers", model, "--config", "hybrid.json")
    assert (followed["status"], followed["outputs"][0]["cosine"]) == (0, pytest.approx(advice["cosine_after"]))


@pytest.mark.parametrize("chip", ["rk3576", "rk3568"])
def test_a_model_with_its_own_scales_gets_a_verdict_on_another_chip(report, chip):
    graph = Graph(input=(1, 3, 32, 32))
    zero = graph.constant(0, np.int8)

    def rounded(x, step):
        scale = graph.constant(step)
        return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, scale, zero), scale, zero)

    codes = graph.constant(graph.random.integers(-127, 128, (16, 3, 3, 3)), np.int8)
    weights = graph.node("DequantizeLinear", codes, graph.constant(0.002), zero)
    model = graph.finish(rounded(graph.node("Conv", rounded("input", 0.01), weights, pads=[1] * 4), 0.02))
    found = report("layers", model, "--chip", chip)
    assert (found["status"], found["unchecked"], chip.upper() in found["build"]) == (0, 0, True)
    assert found["outputs"][0]["cosine"] > 0.9999
