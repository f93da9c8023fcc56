"""`layers` and `reduce` on .tflite models, with the delegate of flawed_delegate.c and with Mesa's."""

import os

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert")

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from rkdiff.network.litert.model import LitertModel
from rkdiff.workload.inputs import read_inputs
from tests.support.delegates import flawed
from tests.support.tflite_models import Builder, conv_chain

CHAIN = conv_chain(4)
FINE = {"exact", "rounding"}


@pytest.fixture(autouse=True)
def needs_a_compiler(program):
    program("cc")


def verdicts(found):
    return {layer["name"]: layer["verdict"] for layer in found["layers"]}


def defects(found):
    return [name for name, verdict in verdicts(found).items() if verdict == "defect"]


def branching():
    net = Builder((1, 8, 8, 16))
    first = net.conv(net.input, 16, relu=True, name="first")
    total = net.add(net.conv(first, 16, name="second"), first, name="sum")
    return net.finish(net.conv(net.pool(total, name="pool"), 8, stride=2, name="last"), total)


def test_one_step_a_layer_over_twenty_layers_is_rounding(report):
    """The i.MX 8M Plus report: one convolution differs from the CPU, and the gap grows."""
    found = report("layers", conv_chain(20), *flawed(floor=1))
    layers = found["layers"]
    assert (found["status"], found["first_defect"], len(layers)) == (0, None, 20)
    assert {(layer["verdict"], layer["added"]["unit"], layer["added"]["max"]) for layer in layers} == {
        ("rounding", "steps", 1)
    }
    one_low, equal = layers[0]["added"]["histogram"]["counts"][7:9]
    assert one_low + equal == 8 * 8 * 16
    assert one_low == pytest.approx(equal, rel=0.2)
    assert layers[0]["inherited"]["max"] == 1 < 5 <= layers[-1]["inherited"]["max"]
    assert all(each["seconds"] > 0 and each["reference_seconds"] > 0 for each in (found, *layers))
    assert found["produced_by"].startswith("delegate flawed")


def test_a_miscomputed_op_is_named_with_its_channels_and_the_next_is_not_blamed(report):
    found = report("layers", branching(), *flawed(wrong="second"))
    assert (found["status"], found["first_defect"], defects(found)) == (1, "second", ["second"])
    _, second, total, _, last = found["layers"]
    assert second["where"] == {"axis": 3, "start": 12, "stop": 16, "label": ""}
    assert (total["device"], total["verdict"]) == ("cpu", "unchecked")
    assert last["added"]["max"] <= 1 < 10 < last["inherited"]["max"]


def test_the_tolerance_sets_what_counts_as_rounding(report):
    assert report("layers", conv_chain(1), *flawed(floor=1), "--tolerance", 0)["first_defect"] == "conv0"


@pytest.mark.parametrize(("flaw", "cause"), [("segfault", "SIGSEGV"), ("error", "error"), ("hang", "timeout")])
def test_a_failing_delegate_is_a_finding_and_the_other_layers_are_checked(report, flaw, cause):
    found = report("layers", conv_chain(3), *flawed(**{flaw: "conv1"}), "--timeout", 2)
    before, failed, after = found["layers"]
    assert (defects(found), failed["fault"]["cause"], failed["fault"]["stage"]) == (["conv1"], cause, "invoke")
    assert max(before["added"]["max"], after["added"]["max"], after["inherited"]["max"]) <= 2
    assert failed["fault"]["log"] == ([] if flaw == "hang" else ["flawed: job for conv1 faulted"])


def test_a_segfault_shows_its_log_and_backtrace(rkdiff, tmp_path, program):
    program("addr2line")
    (tmp_path / "m.tflite").write_bytes(conv_chain(2))
    status, out, _ = rkdiff("layers", tmp_path / "m.tflite", *flawed(segfault="*"))
    assert status == 1
    assert "log:\n    flawed: job for conv0 faulted\n  backtrace:\n    poke_missing_register (flawed_delegate.c:" in out
    assert "Every op that the delegate took failed" in out


def test_a_known_message_in_the_log_is_explained(report):
    said = "\nError: component='Neutron Driver', category='internal fault', code=442"
    (clue,) = report("layers", conv_chain(1), *flawed(segfault="*", says=said))["layers"][0]["clues"]
    assert (clue["source"], "fault 442" in clue["message"], "stock model" in clue["message"]) == ("log", True, True)


@pytest.mark.parametrize("flaw", ["segfault", "constant"])
def test_reduce_finds_the_op(report, tmp_path, flaw):
    found = report("reduce", CHAIN, *flawed(**{flaw: "conv2"}))
    assert (found["status"], found["nodes"]) == (1, [{"name": "conv2", "type": "CONV_2D"}])
    again = report(
        "layers", (tmp_path / found["output"]).read_bytes(), *flawed(**{flaw: "conv2"}), "--input", found["inputs"]
    )
    assert verdicts(again) == {"conv2": "defect"}
    assert again["layers"][0]["reason"] == found["symptom"]


@pytest.mark.parametrize("flaw", ["segfault", "wrong"])
def test_a_fault_that_needs_two_ops_keeps_both(report, flaw):
    found = report("reduce", CHAIN, *flawed(after="conv1", **{flaw: "conv2"}))
    assert [node["name"] for node in found["nodes"]] == ["conv1", "conv2"]
    assert found["symptom"].startswith("right on its own")


@pytest.mark.parametrize(
    ("flaw", "name", "verdicts"),
    [("segfault", "conv1", FINE), ("wrong", "conv1", FINE), ("segfault", "conv0", {"unchecked"})],
)
def test_what_only_the_cutting_provokes_is_no_defect(report, flaw, name, verdicts):
    found = report("layers", conv_chain(3), *flawed(alone=1, **{flaw: name}))
    (layer,) = (layer for layer in found["layers"] if layer["name"] == name)
    assert (found["status"], found["first_defect"]) == (0, None)
    assert layer["verdict"] in verdicts
    assert ("SIGSEGV" if flaw == "segfault" else "on its own 256 of 1,024 values") in layer["reason"]


def test_a_healthy_model_is_not_reduced(report, tmp_path):
    found = report("reduce", conv_chain(2), *flawed())
    assert (found["status"], found["fails"], found["output"]) == (0, False, None)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_one_scale_for_boxes_and_scores_is_poor_on_any_delegate(report):
    net = Builder((1, 4, 4, 16))
    features = net.conv(net.input, 4)
    boxes = net.op("MUL", [features, net.constant(np.array([100], np.int8), [3.0])], features.sample * 300)
    found = report(
        "layers", net.finish(net.concat([boxes, net.logistic(net.conv(net.input, 2), name="scores")])), *flawed()
    )
    output = found["layers"][-1]
    assert (found["status"], found["first_defect"], output["verdict"]) == (1, None, "poor scale")
    assert output["where"] == {"axis": 3, "start": 4, "stop": 6, "label": "scores"}


def test_a_converted_model_is_held_to_its_original(report, rkdiff, tmp_path):
    def build(converted):
        net = Builder((1, 8, 8, 16), renamed={"CONV_2D": "Converted"} if converted else {})
        return net.finish(net.logistic(net.conv(net.input, 16, name="graph")))

    (tmp_path / "original").write_bytes(build(False))
    assert report("layers", build(True), *flawed(), "--reference", "original")["first_defect"] is None
    assert report("layers", build(True), *flawed(wrong="graph"), "--reference", "original")["first_defect"] == "graph"
    status, _, err = rkdiff("layers", "model", *flawed())
    assert status == 2
    assert "cannot run Converted: name the model that this one was converted from with --reference" in err


def test_a_delegate_that_takes_nothing_is_not_called_right(report):
    found = report("layers", conv_chain(1, dtype="uint8"), *flawed())
    assert (found["status"], verdicts(found)) == (2, {"conv0": "unchecked"})
    assert "took no op" in found["notes"][0]


def test_single_ops_in_a_row_give_what_the_whole_model_gives():
    def run(data, inputs):
        interpreter = Interpreter(model_content=data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        interpreter.allocate_tensors()
        for detail in interpreter.get_input_details():
            interpreter.set_tensor(detail["index"], inputs[detail["name"]])
        interpreter.invoke()
        return {detail["name"]: interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()}

    model = LitertModel(branching())
    values = read_inputs(model.graph.inputs, [])
    whole = run(branching(), values)
    for index in range(len(model.graph.nodes)):
        assert len(LitertModel(model.cut([index], values)).tensors) <= 4
        values.update(run(model.cut([index], values), values))
    assert list(whole) == ["last", "sum"]
    assert all(np.array_equal(values[name], array) for name, array in whole.items())


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (CHAIN, [], "name the delegate"),
        (CHAIN, ["--delegate", "libabsent.so"], "libabsent.so did not load: cannot open shared object file"),
        (CHAIN, ["--int8"], "--int8 is only for ONNX"),
        (CHAIN, ["--delegate-option", "fast"], "KEY=VALUE"),
        (CHAIN[:300], [], "damaged"),
        (b"RKNN" + bytes(80), [], "name the ONNX model"),
        (b"<!DOCTYPE html>", [], "saved web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trouble_is_one_message(rkdiff, tmp_path, content, arguments, cause):
    (tmp_path / "m").write_bytes(content)
    status, out, err = rkdiff("layers", tmp_path / "m", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert "AttributeError" not in err


def test_a_delegate_that_refuses_to_load_is_quoted(rkdiff, tmp_path):
    (tmp_path / "m").write_bytes(CHAIN)
    status, _, err = rkdiff("layers", tmp_path / "m", *flawed(refuse=1))
    assert (status, err.endswith("did not load: flawed: no device\n")) == (2, True)


@pytest.mark.opt_in
def test_teflon_on_the_virtual_npu_only_rounds_over_twenty_layers(report):
    teflon = os.environ.get("RKDIFF_TEFLON") or pytest.skip("set RKDIFF_TEFLON to the path of libteflon.so")
    found = report("layers", conv_chain(20, dtype="uint8"), "--delegate", teflon, "--virtual", "rocket")
    assert (found["first_defect"], found["produced_by"]) == (None, "delegate libteflon.so on the software NPU")
    assert [layer["device"] for layer in found["layers"]] == ["delegate"] * 20
    assert max(layer["added"]["max"] for layer in found["layers"]) <= 1


def test_a_folder_of_inputs_is_held_to_the_users_tolerance(report, tmp_path):
    model = conv_chain(1)
    (tmp_path / "in").mkdir()
    for seed in range(2):
        np.savez(tmp_path / "in" / f"{seed}.npz", **read_inputs(LitertModel(model).graph.inputs, [], seed))
    found = report("layers", model, *flawed(), "--input", "in", "--min-cosine", 0.99)
    assert (found["status"], found["samples"], found["outputs"][0]["passed"]) == (0, 2, True)
