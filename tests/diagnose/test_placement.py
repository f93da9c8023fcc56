import json
import os
import threading

import pytest

from rkdiff.diagnose.placement.changes import compare_placements
from rkdiff.diagnose.placement.from_trace import with_fallback_reasons
from rkdiff.diagnose.placement.kinds import kind_of
from rkdiff.diagnose.placement.model import PlacedOp, Placement
from rkdiff.diagnose.placement.opening import log_placement
from rkdiff.diagnose.placement.vela import reasons_in
from rkdiff.errors import RkdiffError
from tests.support.graphs import tflite_chain
from tests.support.logs import LAYER_TABLE, TEFLON


@pytest.fixture
def inspect(rkdiff):
    def call(*arguments, status=0):
        finished = rkdiff("inspect", *arguments, "--json")
        assert (finished.status, finished.err) == (status, "")
        return json.loads(finished.out)

    return call


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.tflite"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def vela():
    pytest.importorskip("ethosu.vela")


def devices(report):
    return [(op["type"], op["device"]) for op in report["ops"] if not op["plumbing"]]


def moves(report):
    return [(row["type"], row["a"], row["b"]) for row in report["moved"]]


@pytest.mark.parametrize(
    ("name", "chip", "tasks"), [("rk3588", "rk3588", 2), ("rk3576", "rk3576", 2), ("rk3566_rk3568", "rk3566", 10)]
)
def test_published_models_of_three_chips(inspect, shared, name, chip, tasks):
    report = inspect(shared / f"models/multiple_input_{name}.rknn")
    assert (report["versions"]["chip"], report["versions"]["toolkit"]) == (chip, "1.6.2")
    assert devices(report)[:2] == [("Conv", "npu"), ("ConvAdd", "npu")]
    assert (report["crossings"], report["tasks"], sum(op["tasks"] for op in report["ops"])) == (0, tasks, tasks)
    image = next(tensor for tensor in report["tensors"] if tensor["name"] == "input")
    assert (image["shape"], image["layout"], image["zero_points"]) == ([1, 3, 128, 128], "packed", [-128])


def test_another_core_count(inspect, shared):
    assert inspect(shared / "models/multiple_input_rk3588.rknn", "--cores", 3)["tasks"] == 9


def test_a_transpose_falls_to_the_cpu(inspect, shared, vendor):
    report = inspect(shared / "models/transpose_fallback.onnx")
    (fallen,) = [op for op in report["ops"] if op["device"] == "cpu" and not op["plumbing"]]
    assert (fallen["type"], fallen["tasks"], report["crossings"]) == ("Transpose", 0, 2)
    assert "height(16) * width(8400)" in fallen["reason"]


def test_what_moved_between_two_toolkits(toolkit, inspect, shared, vendor):
    toolkit("2.3.0")

    model = shared / "models/transpose_by_version.onnx"
    report = inspect(f"vendor@2.3.0:{model}", model, status=1)
    assert moves(report) == [("Transpose", "cpu", "npu")]
    assert "no larger than 8192" in report["moved"][0]["reason"]
    assert (report["crossings"], report["other"]["crossings"]) == (1, 0)


def test_an_overflow_during_the_build_is_shown(inspect, shared, vendor):
    assert "CONV_X_STRIDE needs 50" in inspect(shared / "models/conv1d_stride50.onnx")["warnings"][0]


def test_a_shape(inspect):
    report = inspect("open:c16_h8_w8_oc16_k3")
    assert (report["npu_ops"], report["cpu_ops"], report["tasks"]) == (1, 0, 1)


def test_a_reason_goes_only_to_the_op_with_its_sizes():
    ops = [PlacedOp(name, "Transpose", device, (name,)) for name, device in (("a", "cpu"), ("b", "cpu"), ("c", "npu"))]
    log = ["W RKNN: Transpose will fallback to CPU, because height(16) * width(8400) is too much!"]
    shapes = {"a": (1, 4, 16, 8400), "b": (1, 4, 16, 20), "c": (1, 4, 16, 8400)}
    reasons = [op.reason for op in with_fallback_reasons(ops, log, shapes)]
    assert reasons == ["height(16) * width(8400) is too much", "", ""]


def test_the_vendors_layer_table():
    placement = log_placement(LAYER_TABLE)
    found = [(op.name, op.device, bool(op.reason)) for op in placement.ops]
    assert found == [("InputOperator:x", "cpu", False), ("op 1", "npu", False), ("Transpose:t", "cpu", True)]
    assert placement.crossings == 1


def test_an_executorch_program(inspect, shared):
    report = inspect(shared / "models/mobilenet_v2_ethosu.pte")
    assert (report["npu_ops"], report["crossings"], report["versions"]["chip"]) == (11, 22, "ethos-u55-128")
    assert devices(report).count(("aten::add.out", "cpu")) == 10
    first = report["ops"][1]
    assert (first["inputs"], first["outputs"]) == (["value1"], ["value7", "value8"])
    assert all((op["tasks"] > 0) == (op["device"] == "npu") for op in report["ops"])


def test_a_plain_tflite(inspect, shared):
    report = inspect(shared / "mesa/rocket-two-convs/model.tflite")
    assert devices(report) == [("CONV_2D", "cpu")] * 2
    assert (report["ops"][0]["weight_bytes"], report["ops"][0]["feature_bytes"]) == (32 * 144 + 32 * 4, 64 * 48)


def test_a_model_converted_for_neutron(inspect, saved):
    description = "MLIR Converted.\nConverted with eIQ neutron-converter 1.2.0+0X1c933f1b for NXP i.MX 95 target."
    report = inspect(saved(tflite_chain(["QUANTIZE", "custom:NeutronGraph", "SOFTMAX"], description=description)))
    assert devices(report) == [("QUANTIZE", "cpu"), ("NeutronGraph", "npu"), ("SOFTMAX", "cpu")]
    assert (report["toolchain"], report["crossings"], report["versions"]["chip"]) == ("Neutron", 2, "i.MX 95")
    assert report["versions"]["neutron-converter"] == "1.2.0+0X1c933f1b"


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u85-256"])
def test_vela_places_the_models_own_ops(inspect, saved, vela, accelerator):
    report = inspect(saved(tflite_chain(["MUL", ("SIN", "it's 'sin'"), "ADD"])), "--vela", accelerator)
    assert devices(report) == [("MUL", "npu"), ("SIN", "cpu"), ("ADD", "npu")]
    assert ([op["reason"] for op in report["ops"]], report["crossings"]) == (["", "Unsupported opType", ""], 2)


def test_vela_on_a_model_without_names(inspect, saved, vela):
    report = inspect(f"vela:{saved(tflite_chain([('MUL', ''), ('ADD', ''), ('SIN', ''), ('ADD', '')]))}")
    assert devices(report) == [("MUL", "npu"), ("ADD", "npu"), ("SIN", "cpu"), ("ADD", "npu")]


def test_vela_says_why_floats_stay_on_the_cpu(inspect, saved, vela):
    (op,) = inspect(f"vela:{saved(tflite_chain(['ADD'], dtype='FLOAT32'))}")["ops"]
    assert "unsupported DataType Float32" in op["reason"]


def test_the_reasons_of_velas_older_core():
    log = (
        "Info: SIN 't2' is a CPU only op\n"
        "Warning: ADD 'a' is not supported on the NPU. Placing on CPU instead\n - Too wide\n   Op has 9\n"
        "Warning: Unsupported TensorFlow Lite semantics for MUL 'b'. Placing on CPU instead\n - No scale\nNetwork"
    )
    assert reasons_in(log) == {"t2": "a CPU only op", "a": "Too wide. Op has 9", "b": "No scale"}


def test_velas_failure_is_one_message(rkdiff, saved, vela):
    finished = rkdiff("inspect", saved(tflite_chain(["ADD"])), "--vela", "ethos-u1")
    assert (finished.status, finished.err.count("\n")) == (2, 1)
    assert "ethos-u55-128" in finished.err


def test_batch_norm_stays_on_the_cpu_in_executorch_but_not_with_vela(inspect, shared, saved, vela, tmp_path):
    from rkdiff.diagnose.placement.vela import compile_with_vela

    table, lowered = shared / "logs/executorch-delegation.txt", tflite_chain(["MUL", "ADD"])
    expected = [("aten__native_batch_norm_legit_no_training_default", "cpu", "npu")]
    report = inspect(table, saved(lowered), "--vela", "ethos-u55-128", status=1)
    assert (moves(report), report["added"], report["removed"]) == (expected, [], [])
    assert [op["type"] for op in report["moved"][0]["b_ops"]] == ["MUL", "ADD"]
    report = inspect(table, saved(compile_with_vela(lowered, "ethos-u55-128")[0]), status=1)
    assert (moves(report), report["other"]["versions"]["chip"]) == (expected, "ethos-u55-128")
    assert "inside a compiled NPU part" in report["moved"][0]["remark"]


@pytest.mark.parametrize(
    "table",
    [
        "| | op_type | {} | {} |\n|---|---|\n| 0 | aten_add_tensor | 3 | 1 |\n| 1 | Total | 3 | 1 |",
        "  op_type  {}  {}\n0  aten_add_tensor  3  1\n1  Total  3  1",
        '"op_type","{}","{}"\n"aten_add_tensor","3","1"\n"Total","3","1"',
    ],
)
def test_delegation_tables_in_other_styles(table):
    text = table.format("occurrences_in_delegated_graphs", "occurrences_in_non_delegated_graphs")
    placement = log_placement(text.encode())
    assert (placement.count_on("npu"), placement.count_on("cpu"), placement.crossings) == (3, 1, None)
    with pytest.raises(RkdiffError, match="some of it is missing"):
        log_placement(text.replace("aten_add_tensor", "...").encode())


def test_teflons_log(inspect, shared):
    report = inspect(shared / "logs/teflon-verbose.log")
    assert (devices(report), report["versions"]) == ([("CONV", "npu")] * 2, {"driver": "rocket"})
    assert [tensor["shape"] for tensor in report["tensors"]][:2] == [[1, 8, 8, 16], [32, 3, 3, 16]]


def test_teflons_crossings_follow_the_graph_not_the_listing():
    placement = log_placement(TEFLON * 2)
    assert ([op.device for op in placement.ops], placement.crossings) == (["npu", "cpu", "npu", "cpu"], 1)
    assert (placement.ops[0].inputs, placement.tensors[0].zero_points) == (("tensor 0", "tensor 1"), (-128,))


def test_teflon_against_the_model_it_ran(inspect, shared):
    report = inspect(shared / "mesa/rocket-two-convs/model.tflite", shared / "logs/teflon-verbose.log", status=1)
    assert (moves(report), report["added"], report["removed"]) == ([("CONV_2D", "cpu", "npu")], [], [])


@pytest.mark.parametrize("name", ["logs/executorch-delegation.txt", "logs/teflon-verbose.log"])
def test_a_pasted_log_reads_like_a_clean_one(shared, name):
    text = (shared / name).read_text()
    pasted = "My log\r\n```\r\n" + "".join(f"> [12:00:01] {line}\r\n\r\n" for line in text.splitlines()) + "```"
    assert log_placement(pasted.encode("utf-16")) == log_placement(text.encode())


@pytest.mark.parametrize(
    "name",
    ["logs/executorch-delegation.txt", "logs/teflon-verbose.log", "models/mobilenet_v2_ethosu.pte", "mesa/rocket-conv",
     "models/multiple_input_rk3588.rknn", "mesa/ethosu-conv/model.tflite"],
)  # fmt: skip
def test_nothing_moves_between_a_source_and_itself(inspect, shared, name):
    assert inspect(shared / name, shared / name)["same"]


@pytest.mark.parametrize(
    "spellings",
    [
        ("Conv", "CONV_2D", "DWCONV", "aten::convolution.out", "aten_convolution_default"),
        ("Add", "ADD", "aten::add.out", "aten_add_tensor"),
        ("RESHAPE", "aten::view_copy.out", "aten_view_copy_default"),
        ("BatchNormalization", "aten::_native_batch_norm_legit_no_training.out"),
        ("QUANT", "cortex_m::quantize_per_tensor.out", "quantized_decomposed_quantize_per_tensor_default"),
    ],
)
def test_toolchains_spell_one_op_differently(spellings):
    assert len({kind_of(spelling, "") for spelling in spellings}) == 1


@pytest.mark.parametrize(
    ("a", "b", "change"),
    [("nn", "nc", "moved"), ("nnc", "ncc", "moved"), ("nc", "cn", "moved"), ("n", "nn", "added"), ("c", "", "removed"),
     ("nc", "nc", "same")],
)  # fmt: skip
def test_ops_without_names_are_compared_by_kind(a, b, change):
    def placement(letters):
        ops = [PlacedOp(f"op {n}", "ADD", {"n": "npu", "c": "cpu"}[letter]) for n, letter in enumerate(letters)]
        return Placement("Teflon", tuple(ops), 0)

    rows = compare_placements(placement(a), placement(b)).rows
    assert {row.change for row in rows} - {"same"} == {change} - {"same"}


def test_a_pipe(inspect, shared, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = (shared / "models/multiple_input_rk3588.rknn").read_bytes()
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert inspect(pipe)["npu_ops"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello\n", "no table of ops"),
        (b"Teflon delegate: loaded rocket driver\n", "no table of ops"),
        (b"\xff\xff\0\0TFL3" + bytes(40), "damaged"),
        (b"\x20\0\0\0ET13" + bytes(40), "ET13"),
        (b"CYPTRKNN" + bytes(80), "encrypted"),
    ],
)
def test_bad_input_is_named(rkdiff, saved, content, cause):
    finished = rkdiff("inspect", path := saved(content))
    assert (finished.status, finished.out) == (2, "")
    assert finished.err.startswith(f"rkdiff: {path}: ")
    assert cause in finished.err.removeprefix(f"rkdiff: {path}: ")


def test_names_stay_text_in_every_view(rkdiff, saved, tmp_path, open_page):
    name = "<img src=x onerror=y()>|[red]"
    a = saved(tflite_chain(["ADD", ("SIN", name), "custom:NeutronGraph"]), "a.tflite")
    b = saved(tflite_chain(["ADD", "custom:NeutronGraph"]), "b.tflite")
    text = rkdiff("inspect", a).out
    assert name in text
    assert max(map(len, text.splitlines())) <= 80
    assert r"\<img src=x onerror=y()\>\|\[red\]" in rkdiff("inspect", a, "--markdown").out
    assert rkdiff("inspect", a, b, "--html", tmp_path / "page.html").status == 1
    page = open_page(tmp_path / "page.html")
    assert page.inner_text("h1") == "1 op moved to the NPU"
    assert page.locator("#changes tr:visible td:first-child").all_inner_texts() == [name]
    page.uncheck("#only")
    assert page.locator("#changes .searchable:visible").count() == 3
    assert page.locator(".strip").first.locator("a").all_inner_texts() == ["CPU", "NPU"]
    page.fill("#search", "onerror")
    assert page.locator(".searchable:visible").count() == 3
