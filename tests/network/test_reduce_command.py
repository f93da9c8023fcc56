"""`reduce` with a command as its check, and the cutting of ONNX models. Neither needs the vendor's compiler."""

import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from tests.support.networks import Graph, cpu_session


def residual():
    graph = Graph(input=("batch", 4, 6, 6))
    first = graph.node("Tanh", graph.conv("input", 4, 4, 3))
    second = graph.node("Softplus", graph.node("Relu", graph.conv(first, 4, 4)))
    total = graph.node("Add", second, first)
    rows = graph.node("Slice", graph.node("Shape", first), graph.integers(0), graph.integers(2))
    return graph.finish(graph.node("Reshape", total, graph.node("Concat", rows, graph.integers(-1), axis=0)))


def shell(script):
    return ["--", "sh", "-c", script, "sh"]


def types(found):
    return [node["type"] for node in found["nodes"]]


def test_two_ops_far_apart_are_both_kept(report):
    found = report("reduce", residual(), *shell('! { grep -q Tanh "$1" && grep -q Softplus "$1"; }'))
    assert (found["status"], types(found), found["produced_by"]) == (1, ["Tanh", "Softplus"], "your command")


def test_the_sub_model_runs_on_the_inputs_beside_it(report, tmp_path):
    np.save("x.npy", np.ones((1, 4, 6, 6)))
    found = report("reduce", residual(), "--input", "x.npy", *shell('! grep -q Reshape "$1"'))
    small, inputs = (tmp_path / found["output"]).read_bytes(), dict(np.load(found["inputs"]))
    assert (types(found), list(inputs)) == (["Reshape"], ["add5_out"])
    whole = cpu_session(residual()).run(None, {"input": np.ones((1, 4, 6, 6), np.float32)})
    assert np.allclose(cpu_session(small).run(None, inputs), whole, atol=1e-6)


def test_another_way_of_failing_does_not_lead_the_search_astray(report):
    found = report("reduce", residual(), *shell('grep -q Relu "$1" && kill -SEGV $$; exit 1'))
    assert (types(found), found["symptom"]) == (["Relu"], "it ends with SIGSEGV")


def test_match_looks_at_the_output_and_both_placeholders_are_filled(report):
    command = ["--", "sh", "-c", "test -s {inputs} && grep -q Add {} && echo failed to submit >&2; exit 0"]
    found = report("reduce", residual(), "--match", "failed to s.bmit", *command)
    assert (types(found), found["log"]) == (["Add"], ["failed to submit"])


def test_a_hang_is_a_way_of_failing(report):
    graph = Graph(input=(1, 4))
    model = graph.finish(graph.node("Relu", "input"))
    assert report("reduce", model, "--timeout", 0.2, *shell("sleep 60"))["symptom"] == "it ends with timeout"


@pytest.mark.parametrize("status", [0, 125])
def test_a_model_that_passes_is_left_alone(report, status):
    found = report("reduce", residual(), *shell(f"exit {status}"))
    assert (found["status"], found["fails"], found["checks"]) == (0, False, 1)


def test_weights_in_a_file_of_their_own_go_into_the_sub_model(rkdiff, tmp_path):
    model = onnx.load_from_string(residual())
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=200)
    status, out, _ = rkdiff("reduce", tmp_path / "m.onnx", "-o", tmp_path / "s.onnx", *shell('! grep -q conv0 "$1"'))
    assert (status, out.splitlines()[0][:23]) == (1, "Reduced to 1 of 7 nodes")
    (tmp_path / "m.data").unlink()
    cpu_session((tmp_path / "s.onnx").read_bytes())
    assert rkdiff("reduce", tmp_path / "m.onnx", "-o", tmp_path / "s.onnx", "--", "false").status == 2


def test_free_sizes_are_asked_for(rkdiff, report, tmp_path):
    graph = Graph(input=(1, 4, "height", "width"))
    model = graph.finish(graph.node("Relu", "input"))
    found = report("reduce", model, "--shape", "input=1,4,2,3", "--", "false")
    assert np.load(found["inputs"])["input"].shape == (1, 4, 2, 3)
    assert "set them with --shape input=1,4,N,N" in rkdiff("layers", "model").err
    assert "not (1, 5, 2, 3)" in rkdiff("layers", "model", "--shape", "1x5x2x3").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-check"], "no-such-check: No such file"),
        (["--match", "x"], "needs a command"),
        (["--match", "(", "--", sys.executable], "not a regular expression"),
        (["-o", "m.onnx", "--", "false"], "would replace the model"),
        (["-o", "absent/s.onnx", "--", "false"], "folder does not exist"),
        (["--delegate", "x.so"], "only for .tflite"),
        (["--vendor", "0.0.1"], "rkdiff vendor install 0.0.1"),
        (["--input", "wrong=x.npy"], "the inputs are 'input'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trouble_is_one_message(rkdiff, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(residual())
    status, out, err = rkdiff("reduce", "m.onnx", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_search_that_is_stopped_leaves_the_smallest_model_so_far(tmp_path):
    (tmp_path / "m.onnx").write_bytes(residual())
    check = shell('test -e s.onnx && kill -KILL $PPID; ! grep -q Tanh "$1"')
    done = subprocess.run([sys.executable, "-m", "rkdiff", "reduce", "m.onnx", "-o", "s.onnx", *check], cwd=tmp_path)
    kinds = [node.op_type for node in onnx.load(tmp_path / "s.onnx").graph.node]
    assert (done.returncode, kinds) == (-9, ["Conv", "Tanh", "Conv"])
    cpu_session((tmp_path / "s.onnx").read_bytes()).run(None, dict(np.load(tmp_path / "s.inputs.npz")))
