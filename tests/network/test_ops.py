"""Sound models of many kinds get no defect and leave no layer unchecked."""

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from rkdiff.capture.rknn_attributes import UNREAD
from rkdiff.capture.vendor.compile import compile_model
from rkdiff.execute import host
from rkdiff.execute.session import CannotExecute, Session
from rkdiff.network.onnx.execution import Execution
from rkdiff.trace import Op
from tests.support.networks import Graph, resnet18
from tests.support.op_models import recurrent
from tests.support.small_models import dense, floats, gelu, norm, normal, one_node, transformer_block

pytestmark = pytest.mark.usefixtures("vendor")


def verdicts(found):
    return {layer["verdict"] for layer in found["layers"]}


def two_readers_of_a_norm():
    graph = Graph(input=(1, 40, 64))
    normed = norm(graph, "input")
    return graph.finish(graph.node("Add", dense(graph, normed, 64, 64), normed), dense(graph, normed, 64, 64))


SOUND = {
    "bilinear resize on the CPU": lambda: one_node(
        "Resize", (1, 16, 16, 16), None, None, np.array([1, 16, 23, 29]),
        mode="linear", coordinate_transformation_mode="align_corners",
    ),
    "clip with no ceiling": lambda: one_node("Clip", (1, 8, 5, 5), np.float32(-0.25)),
    "average pool of a row": lambda: one_node("AveragePool", (1, 16, 32), kernel_shape=[2], strides=[2]),
    "quantise to uint8": lambda: one_node("QuantizeLinear", (1, 8, 4, 4), np.float32(0.01), np.uint8(128), opset=13),
    "layer norm": lambda: one_node("LayerNormalization", (1, 40, 64), normal(64), normal(64), axis=-1, epsilon=1e-5),
    "a norm with two readers": two_readers_of_a_norm,
    "broadcast": lambda: one_node("Mul", (3, 4, 5), (5,)),
    "weights that are an input": lambda: one_node("Conv", (1, 32, 20, 20), (16, 32, 1, 1), kernel_shape=[1, 1]),
    "booleans": lambda: one_node("Xor", (np.bool_, (3, 4, 5)), (np.bool_, (5,))),
    "integers with a constant": lambda: one_node("BitwiseOr", (np.int32, (3, 4)), np.full((3, 4), 6, np.int32)),
    "padding of a transposed convolution": lambda: one_node(
        "ConvTranspose", (1, 1, 3, 3), normal(1, 2, 3, 3), strides=[3, 2], pads=[1, 2, 1, 2]
    ),
    "argmax": lambda: one_node("ArgMax", (2, 5, 7), axis=2, keepdims=0),
    "top k": lambda: one_node("TopK", (3, 9), np.array([4]), largest=0, outputs=("y", "z")),
    "reflecting pad": lambda: one_node("Pad", (1, 3, 4, 5), np.array([0, 0, 1, 2, 0, 0, 2, 1]), mode="reflect"),
}  # fmt: skip


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_op_is_checked_and_right(report, name):
    found = report("layers", SOUND[name]())
    assert (found["status"], found["unchecked"]) == (0, 0)
    assert verdicts(found) <= {"exact", "rounding"}
    assert min(output["cosine"] for output in found["outputs"]) > 0.9999


def test_a_square_root_is_checked_on_the_values_that_have_one(report):
    (layer,) = report("layers", one_node("Sqrt", (3, 4, 5)))["layers"]
    assert layer["verdict"] == "rounding"
    assert "are NaN in the source model too" in layer["reason"]


def test_an_output_that_a_later_op_reads_is_checked(report):
    graph = Graph(input=(3, 5))
    first = graph.node("LogSoftmax", "input", axis=1)
    found = report("layers", graph.finish(graph.node("Sin", first), first))
    assert (found["status"], len(found["outputs"])) == (0, 2)


def test_a_cpu_op_whose_attributes_cannot_be_read_is_not_guessed():
    with pytest.raises(host.UnknownOpError, match="attributes that rkdiff cannot read"):
        host.evaluate(Op("op", "Softmax", "cpu", ("x",), ("y",), {UNREAD: "true"}), [floats(1, 2)], [(2,)])


@pytest.mark.parametrize(("kind", "most_nodes"), [("exNorm", 7), ("exSDPAttention", 4)])
def test_an_op_that_cannot_run_takes_no_neighbour_with_it(report, monkeypatch, kind, most_nodes):
    def run_op(session, index, real=Session.run_op):
        if session.trace.ops[index].type == kind:
            raise CannotExecute(session.trace.ops[index], "no code for it")
        real(session, index)

    monkeypatch.setattr(Session, "run_op", run_op)
    found = report("layers", vision_transformer())
    left_out = [layer for layer in found["layers"] if layer["verdict"] == "unchecked"]
    assert (found["status"], found["worst_defect"], found["outputs"][0]["complete"]) == (2, None, False)
    assert {op.partition(":")[0] for layer in left_out for op in layer["ops"]} == {kind}
    assert max(len(layer["nodes"]) for layer in left_out) == most_nodes


def test_feeding_a_layer_the_reference_keeps_what_its_op_wrote_in_unused_channels():
    """An int8 MatMul sums over those channels too, as in Whisper's attention over 1,500 tokens."""
    graph = Graph(input=(1, 16, 4, 4))
    model = graph.finish(graph.conv(graph.conv("input", 16, 12), 12, 16))
    with Session(compile_model(model, [[normal(1, 16, 4, 4)]])) as session:
        execution = Execution(session)
        name, _ = next(execution.tensors())
        session.write_bytes(name, 0, bytes([7]) * 256)
        execution.supply(name, np.ones((1, 12, 4, 4), np.int8))
        assert list(session.read_bytes(name, 0, 256)) == ([1] * 12 + [7] * 4) * 16


def text_recogniser():
    graph = Graph(input=(1, 3, 8, 32))
    stem = graph.conv("input", 3, 32, 3, 2)
    gate = graph.node("HardSigmoid", graph.conv(graph.node("GlobalAveragePool", stem), 32, 32), alpha=0.2, beta=0.5)
    row = graph.node("AveragePool", graph.node("Mul", stem, gate), kernel_shape=[4, 1], strides=[4, 1])
    tokens = transformer_block(graph, graph.node("Transpose", graph.reshape(row, 1, 32, 16), perm=[0, 2, 1]), 16)
    return graph.finish(graph.node("Softmax", dense(graph, tokens, 32, 40), axis=2))


def text_detector():
    graph = Graph(input=(1, 3, 16, 16))
    fine = graph.node("Relu", graph.conv("input", 3, 16, 3, 2))
    merged = graph.node("Add", fine, graph.resize(graph.conv(fine, 16, 16, 3, 2), 2))
    weights = graph.constant(graph.weights(16, 1, 2, 2, gain=4))
    return graph.finish(graph.node("Sigmoid", graph.node("ConvTranspose", merged, weights, strides=[2, 2])))


def vision_transformer():
    graph = Graph(input=(1, 3, 16, 16))
    patches = graph.node("Conv", "input", graph.constant(graph.weights(32, 3, 4, 4)), strides=[4, 4])
    tokens = graph.node("Transpose", graph.reshape(patches, 1, 32, 16), perm=[0, 2, 1])
    return graph.finish(
        transformer_block(graph, graph.node("Concat", graph.constant(normal(1, 1, 32)), tokens, axis=1), 17)
    )


def speech_encoder():
    graph = Graph(input=(1, 20, 48))
    sound = graph.node(
        "Conv", "input", graph.constant(graph.weights(32, 20, 3)), kernel_shape=[3], strides=[2], pads=[1, 1]
    )
    return graph.finish(
        transformer_block(graph, graph.node("Transpose", gelu(graph, sound), perm=[0, 2, 1]), 24, gain=2)
    )


def masked_encoder():
    graph = Graph(input=(1, 16, 32), mask=(1, 1, 1, 16))
    np.save("mask.npy", np.arange(16) >= 12)
    return graph.finish(
        transformer_block(graph, "input", 16, mask=graph.node("Mul", "mask", graph.constant(-1e4)), gain=2)
    )


KINDS = [text_recogniser, text_detector, vision_transformer, speech_encoder, recurrent("LSTM", 12, 24, 16)]


@pytest.mark.parametrize("precision", [[], ["--int8"]], ids=["fp16", "int8"])
@pytest.mark.parametrize("build", KINDS, ids=["recogniser", "detector", "vit", "speech", "lstm"])
def test_a_small_model_of_each_published_kind_is_checked_whole(report, build, precision):
    found = report("layers", build(), *precision)
    assert verdicts(found) <= {"exact", "rounding", "approximation"}
    assert (found["status"], found["unchecked"]) == (0, 0)
    assert found["outputs"][0]["cosine"] > (0.98 if precision else 0.9999)


def test_a_mask_ruins_the_scale_of_an_int8_attention_and_that_is_no_defect(report):
    assert report("layers", masked_encoder(), "--input", "mask=mask.npy")["status"] == 0
    found = report("layers", masked_encoder(), "--input", "mask=mask.npy", "--int8")
    (attention,) = (layer for layer in found["layers"] if layer["ops"][0].startswith("exSDPAttention"))
    assert (found["first_defect"], attention["verdict"]) == (None, "poor scale")
    assert "the scores and any mask share one int8 scale, whose step is about 39" in attention["reason"]


def test_a_tables_error_in_scores_near_zero_is_not_said_to_ruin_them(rkdiff, tmp_path):
    graph = Graph(input=(1, 16, 8, 8))
    model = tmp_path / "scores.onnx"
    model.write_bytes(graph.finish(graph.node("Sigmoid", graph.node("Add", "input", graph.constant(-9)))))
    done = rkdiff("layers", model)
    words = " ".join(done.out.split())
    assert done.status == 0 and "approximation:" in words
    assert "its error is larger than the signal" in words and "ruins" not in words


def test_small_probabilities_that_an_int8_matmul_rounds_again_are_no_defect(report):
    odds = np.exp(normal(1, 1, 512, 40))
    odds /= odds.sum(axis=2, keepdims=True)
    odds[0, 0, 0, 0] = 1
    np.savez("x.npz", x=normal(1, 1, 32, 512) + 2, x1=odds)
    found = report("layers", one_node("MatMul", (1, 1, 32, 512), odds.shape), "--input", "x.npz", "--int8")
    assert (found["first_defect"], found["layers"][-1]["verdict"]) == (None, "poor scale")


def test_the_tables_of_an_lstm_whose_gates_saturate_are_an_approximation(report):
    np.save("loud.npy", np.tile(8 * normal(1, 1, 24), (24, 1, 1)))
    (layer,) = report("layers", recurrent("LSTM", 24, 24, 32)(), "--input", "loud.npy")["layers"]
    assert layer["verdict"] == "approximation"
    assert "LSTM's Sigmoid and Tanh" in layer["reason"]


def test_a_norm_survives_squares_past_fp16_and_the_report_says_so(report):
    graph = Graph(input=(1, 6, 8, 8))
    found = report("layers", graph.finish(norm(graph, graph.conv("input", 6, 96, gain=300), axis=1)))
    assert verdicts(found) == {"rounding"}
    assert "past fp16's limit of 65,504, and the stream survives that" in found["layers"][-1]["remark"]


def test_a_cast_from_integers_does_not_make_the_build_int8(report):
    import onnx

    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 13]> g (int32[1, 8, 2] x) => (float[1, 8, 2] y)
        <int32[2] k = {1, 0}, float[2, 2] w = {1, 2, 3, 4}> { e = Equal(x, k) c = Cast<to = 1>(e) y = MatMul(c, w) }"""
    )
    found = report("layers", model.SerializeToString())
    assert (found["status"], found["build"].rpartition(", ")[2]) == (0, "fp16")


def test_an_int16_build_is_checked(report):
    found = report("layers", resnet18(small=True), "--int8", "--option", "quantized_dtype=w16a16i_dfp")
    assert (found["status"], "int16" in found["build"]) == (0, True)
