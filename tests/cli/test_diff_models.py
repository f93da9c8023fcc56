"""Named ops and ONNX models as the sources of `diff`, `run`, `blame` and `decode`."""

import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest

import rkdiff as api
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.compare.expectation import expectation_of, saturated
from rkdiff.compare.streams import compare_streams
from rkdiff.execute import values
from rkdiff.sources import SourceOptions, open_source
from rkdiff.workload.evaluate import evaluate
from tests.support.faults import changed, in_bands, saved


@pytest.fixture
def model(tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    from tests.support.networks import Graph

    graph = Graph(input=(1, 16, 8, 8))
    stem = graph.node("Relu", graph.conv("input", 16, 32, 3))
    proto = onnx.load_model_from_string(graph.finish(graph.conv(stem, 32, 32)))
    onnx.save(proto, tmp_path / "model.onnx")
    for entry in (proto.graph.input[0], proto.graph.output[0]):
        for side, name in zip(entry.type.tensor_type.shape.dim[2:], "HW", strict=False):
            side.dim_param = name
    del proto.graph.value_info[:]
    onnx.save(proto, tmp_path / "free.onnx")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("options", [(), ("--int8",)])
def test_a_lone_model_is_the_vendors_build_against_the_open_one(rkdiff, vendor, model, options):
    done = rkdiff("diff", model, "--json", *options)
    result = json.loads(done.out)
    assert (done.status, result["status"], result["a"]["kind"], result["b"]["kind"]) == (
        0,
        "identical",
        "vendor",
        "open",
    )
    assert {result[side]["result"]["reference"] for side in "ab"} == {"onnxruntime"}
    assert result["a"]["cost"]["cycles"] == result["b"]["cost"]["cycles"] > 0


def test_the_open_side_is_said_to_be_right_where_the_vendors_is_wrong(rkdiff, vendor, shared):
    text = " ".join(rkdiff("diff", shared / "models/conv1d_stride50.onnx").out.split())
    assert text.startswith("A is wrong.")
    assert "has 50 in its strides, but the stream holds 2. B gives the right result." in text


def test_an_open_model_needs_no_vendor_and_takes_its_sizes_from_options(rkdiff, model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    free = f"open:{model.with_name('free.onnx')}"
    np.save(tmp_path / "x.npy", np.ones((1, 16, 5, 7), np.float32))
    done = rkdiff("run", free, "--input", tmp_path / "x.npy", "--cores", 2, "-o", tmp_path / "y.npy")
    assert (done.status, np.load(tmp_path / "y.npy").shape) == (0, (1, 32, 5, 7))
    assert "11" in rkdiff("decode", free, "--shape", "input=1,16,6,11", "--field", "DATAIN_WIDTH").out.split()
    assert "--shape" in rkdiff("blame", free, free).err
    assert rkdiff("blame", free, free, "--shape", "input=1,16,6,11").status == 0


def test_a_difference_from_an_open_model_has_the_generators_rule(rkdiff, model, tmp_path):
    bad = saved(changed(api.load(f"open:{model}"), "CNA_DMA_CON1.LINE_STRIDE", 28, [0]), tmp_path)
    result = json.loads(rkdiff("diff", f"open:{model}", bad, "--json").out)
    (found,) = result["differences"]
    assert (result["status"], "4*8 = 32" in found["rule"]) == ("wrong", True)


def test_a_program_that_runs_a_model_is_held_to_onnxruntime_on_the_given_input(rkdiff, program, model, tmp_path):
    program("gdb"), program("cc")
    np.save(tmp_path / "x.npy", np.linspace(-1, 1, 1024, dtype=np.float32).reshape(1, 16, 8, 8))
    run, built = f"{shlex.quote(sys.executable)} -m rkdiff run --on-npu", saved(api.load(f"open:{model}"), tmp_path)
    files = '--input "$RKDIFF_OPERANDS/input.npy" -o "$RKDIFF_OPERANDS/output.npy"'
    line = f"{run} open:c8_h5_w5_oc8_k1 && {run} {shlex.quote(str(built))} {files}"
    options = "--input", tmp_path / "x.npy", "--submit", 1, "--virtual", "rknpu", "--json"
    done = rkdiff("diff", f"open:{model}", *options, "--", "sh", "-c", line)
    result = json.loads(done.out)["b"]["result"]
    assert (done.status, result["reference"], result["remark"]) == (
        0,
        "onnxruntime",
        "The output that it left is right too.",
    )


def test_a_network_and_a_capture_that_lacks_an_op_are_paired_in_order(model):
    from tests.support.networks import Graph

    graph = Graph(input=(1, 16, 8, 8))
    pooled = graph.node("MaxPool", graph.conv("input", 16, 32, 3), kernel_shape=[2, 2], strides=[2, 2])
    model.write_bytes(graph.finish(graph.conv(graph.conv(pooled, 32, 48), 48, 16, 3)))
    network = api.load(f"open:{model}")
    tasks = tuple(replace(task, op=None) for number, task in enumerate(network.tasks) if number != 1)
    capture = replace(network, jobs=(replace(network.jobs[0], tasks=tasks),), ops=(), tensors=(), loaded=True)
    assert compare_streams(network, capture).pairs == [(0, 0), (2, 1), (3, 2)]


def test_rounding_that_adds_up_over_a_deep_int8_network_is_no_fault(rkdiff, model, tmp_path):
    from tests.support.networks import Graph

    graph, last = Graph(input=(1, 16, 8, 8)), "input"
    for _ in range(8):
        last = graph.conv(last, 16, 16, 3)
    # The last op has a finer scale than those before it.
    doubled = graph.node("Add", last, last)
    model.write_bytes(graph.finish(graph.node("Tanh", graph.node("Add", doubled, doubled))))
    source = f"open:{model}"
    (run,) = json.loads(rkdiff("run", source, "--int8", "--json").out)["runs"]
    assert (run["status"], run["by_layer"]) == ("right", True)

    good = open_source(source, SourceOptions(model=ModelOptions(int8=True)))
    bad = saved(changed(good, "CNA_PAD_CON1.PAD_VALUE", 90, [5]), tmp_path)
    result = json.loads(rkdiff("diff", source, bad, "--int8", "--json").out)
    assert (result["status"], f"in Conv '{good.ops[good.tasks[5].op].name.partition(':')[2]}" in result["verdict"]) == (
        "wrong",
        True,
    ), result["verdict"]
    causes = json.loads(rkdiff("blame", source, bad, "--int8", "--json").out)["causes"]
    assert [cause["field"] for cause in causes] == ["CNA_PAD_CON1.PAD_VALUE"]


def test_large_channels_of_an_output_do_not_hide_a_fault_in_faint_ones(rkdiff, model, tmp_path):
    from tests.support.networks import Graph

    graph = Graph(input=(1, 16, 8, 8))
    boxes, scores = graph.conv("input", 16, 16, gain=500), graph.conv("input", 16, 16, 3, gain=0.1)
    model.write_bytes(graph.finish(graph.node("Concat", boxes, scores, axis=1)))
    good = api.load(f"open:{model}")
    task = api.get_field(good, "CNA_WEIGHT_SIZE2.WEIGHT_WIDTH").index(3)
    bad = saved(changed(good, "CNA_PAD_CON0.PAD_LEFT", 0, [task]), tmp_path)
    result = json.loads(rkdiff("diff", f"open:{model}", bad, "--json").out)
    assert [result[side]["result"]["status"] for side in "ab"] == ["right", "wrong"]


def test_a_setting_of_the_toolkit_reaches_its_build(rkdiff, vendor, model):
    done = rkdiff("decode", model, "--option", "op_target={'no such node': 'cpu'}")
    assert (done.status, "no such node" in done.err) == (2, True)


@pytest.mark.parametrize(
    "name", ["matmul_m8_k64_n32", "add_c16_h4_w4_int8", "maxpool_c16_h8_w8_k2_s2", "silu_c8_h4_w4"]
)
def test_a_named_op_runs_on_its_seeded_operands(name):
    operands = api.seeded_operands(name)
    inputs = [array for array in (operands.input, operands.input2) if array is not None]
    seeded, given = api.run(f"open:{name}"), api.run(f"open:{name}", inputs)
    assert (seeded.status, np.array_equal(seeded.outputs["output"], given.outputs["output"])) == ("right", True)


@pytest.mark.parametrize("chip", ["rk3588", "rk3568"])
def test_the_chip_reaches_the_generator_the_executor_and_every_report(rkdiff, tmp_path, chip):
    source, field = "open:c16_h9_w9_oc48_k3", "CNA_DMA_CON1.LINE_STRIDE"
    bad = saved(api.set_field(api.load(source, chip=chip), field, 32), tmp_path)
    for command, status in (("run", 0), ("diff", 1), ("blame", 1)):
        arguments = command, source, *[bad][:status], "--chip", chip
        done = rkdiff(*arguments, "--html", tmp_path / "page.html")
        assert (done.status, "right on the software NPU" in done.out, field in done.out) == (status, True, bool(status))
        texts = done.out, (tmp_path / "page.html").read_text(), rkdiff(*arguments, "--json").out
        assert [chip in text.replace(str(tmp_path), "") for text in texts] == [True] * 3


def test_slices_that_the_vendor_computes_in_fp16_are_held_to_unquantised_weights(vendor):
    trace = api.load("vendor:c968_h9_w9_oc64_k3_p1_bias_int8", chip="rk3576")
    given, operands = expectation_of(trace), api.seeded_operands(trace.origin.shape)
    (tensor,) = trace.tensors_of("input")
    image = np.where(np.arange(968)[:, None, None] < 784, given.inputs[0], 0)
    exact = evaluate(
        given.workload, [values.decode(values.encode(image, tensor), tensor)], {"weights": operands.weights}
    )
    (held,) = expectation_of(trace, inputs=[image]).outputs
    np.testing.assert_allclose(held, saturated(exact["output"], trace.tensors_of("output")[0]), atol=1e-5)


def test_tasks_that_only_reorder_the_output_are_named_apart(rkdiff, vendor):
    verdict = json.loads(rkdiff("diff", "c24_h10_w12_oc40_k3_p1", "--chip", "rk3568", "--json").out)["verdict"]
    assert "The tasks that both sides have are equal. Only A has tasks for OutputOperator:output: 16" in verdict


def test_a_right_stream_that_costs_more_is_said_to(rkdiff, tmp_path):
    name = "c32_h12_w8_oc64_k3"
    done = rkdiff("diff", f"open:{name}", saved(in_bands(name, 2), tmp_path))
    text = " ".join(done.out.split())
    assert (text.startswith("Right."), "By an estimate, B reads 4." in text, text.count("Estimate:")) == (True, True, 2)
