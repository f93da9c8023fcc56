"""`inspect` on models that the vendor's compiler builds."""

import json

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")


@pytest.fixture
def inspect(vendor, rkdiff, tmp_path):
    """Inspects a convolution that is followed by one more op."""

    def call(shape, kind, *arguments, **attributes):
        helper = onnx.helper
        weights = np.random.default_rng(0).standard_normal((32, shape[1], 1, 1)).astype(np.float32)
        nodes = [
            helper.make_node("Conv", ["x", "w"], ["a"], "conv"),
            helper.make_node(kind, ["a"], ["y"], "op", **attributes),
        ]
        ends = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)]
            for name, sizes in (("x", shape), ("y", None))
        )
        graph = helper.make_graph(nodes, "g", *ends, [onnx.numpy_helper.from_array(weights, "w")])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "model.onnx")
        done = rkdiff("inspect", tmp_path / "model.onnx", "--json", *arguments)
        assert done.err == ""
        report = json.loads(done.out)
        return done.status, report, {op["type"]: op for op in report["ops"]}

    return call


def test_an_average_pool_has_its_reason_and_the_convolution_the_compilers_cycles(inspect):
    status, report, ops = inspect((1, 32, 16, 16), "AveragePool", kernel_shape=(3, 3), pads=(1, 1, 1, 1))
    assert (status, ops["AveragePool"]["device"], ops["AveragePool"]["reason"]) == (0, "cpu", "count_include_pad=0")
    assert (report["cycles_from"], ops["Conv"]["cycles"] >= 16 * 16 * 2, ops["Conv"]["bytes"] > 0) == (
        "compiler",
        True,
        True,
    )
    assert (ops["AveragePool"]["cycles"], ops["Conv"]["microseconds"]) == (None, None)


def test_shape_fixes_open_sizes_and_option_reaches_the_toolkit(inspect):
    _, report, _ = inspect((1, 3, "h", "w"), "Relu", "--shape", "x=1,3,8,24", "--option", "mean_values=[[1,2,3]]")
    assert [tensor["shape"] for tensor in report["tensors"] if tensor["role"] == "input"] == [[1, 3, 8, 24]]
    assert "subtracts the mean 1, 2, 3" in " ".join(report["notes"])


def test_the_mini_runtime_will_refuse_a_transpose_on_the_cpu(inspect):
    status, report, ops = inspect((1, 8, 64, 2048), "Transpose", "--chip", "rv1106", perm=(0, 3, 1, 2))
    assert (status, ops["Transpose"]["device"], report["refused"]) == (1, "cpu", [ops["Transpose"]["name"]])


def test_the_rv1126b_has_the_full_runtime(inspect):
    status, report, _ = inspect((1, 32, 16, 16), "Floor", "--chip", "rv1126b")
    assert (status, report["cpu_ops"], report["refused"]) == (0, 1, [])


def test_a_missing_second_model_is_refused_before_the_first_is_compiled(rkdiff):
    done = rkdiff("inspect", "vendor@9.9.9:c8_h4_w4_oc8_k1", "absent.onnx")
    assert (done.status, "absent.onnx: No such file" in done.err) == (2, True)
