"""What programs that pass on a board do is no error, and the hazards that boards have shown are named."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rkdiff
from rkdiff import linter
from rkdiff.capture.vendor.compile import Target, compile_model
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.view import TraceView
from rkdiff.execute.loader import loaded_trace, submitted_trace
from rkdiff.hardware.words import words_of
from rkdiff.linter import lint
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule
from rkdiff.trace import Buffer, Job
from tests.support.linting import bare, edited, errors_in, field, healthy, only, with_task, without

PLAIN = "c10_h9_w9_oc20_k3"
INT16 = dict.fromkeys(
    ["CON1.IN_PRECISION", "CON1.PROC_PRECISION", "MISC_CFG.PROC_PRECISION", "DPU_DATA_FORMAT.IN_PRECISION",
     "DPU_DATA_FORMAT.PROC_PRECISION"], 1,
)  # fmt: skip


def found(trace):
    return {(finding.severity, finding.rule) for finding in lint(trace, notes=True)}


def changed(trace, task, changes):
    return with_edits(trace, [Edit(task, field(name), value) for name, value in changes.items()])


@pytest.fixture
def compiled(vendor):
    pytest.importorskip("onnx")
    from tests.support import op_models

    return lambda name: compile_model(op_models.OPS[name]())


def first_task_with(trace, name):
    return int(np.flatnonzero(TraceView(trace).on(name))[0])


def test_words_after_the_start_word():
    trace = healthy(PLAIN)
    assert found(with_task(trace, 0, commands=trace.tasks[0].commands + bytes(32))) == set()


def test_a_filler_word_with_only_the_write_flag():
    words = words_of(healthy(PLAIN).tasks[0].commands).copy()
    words[-4] = (0, 0, 1)
    assert found(with_task(healthy(PLAIN), 0, commands=words.tobytes())) == set()


def test_a_descriptor_that_names_other_blocks():
    assert found(with_task(healthy(PLAIN), 0, enable_mask=0x18)) == {("note", "start-mask")}


def test_an_idle_operand_reader_without_a_convolution(compiled):
    trace = changed(loaded_trace(compiled("relu").schedule()), 0, {"ERDMA_DISABLE": 0})
    assert only(trace, "starved-reader").severity == "note"


def test_gaps_between_groups_of_planes_within_a_row():
    row = {"NOTCH_ADDR_0": 7, "NOTCH_ADDR_1": 7, "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE": 7, "SURF_ADD": 28}
    assert found(bare(edited(PLAIN, row))) == {("note", "surf-add")}


def test_a_wrong_stride_to_a_plane_of_padding_channels():
    trace = bare(edited(PLAIN, {"CON2.SURF_STRIDE": 0, "DATAIN_CHANNEL_REAL": 2}))
    assert found(trace) == {("note", "surf-stride")}


def test_the_dma_need_not_fetch_a_column_that_no_window_reaches():
    assert found(bare(edited(PLAIN, {"DATAIN_WIDTH": 10, "CON1.LINE_STRIDE": 40, "CON2.SURF_STRIDE": 50}))) == set()


@pytest.mark.parametrize(("rows", "findings"), [(9, set()), (8, {("error", "dma-size")})])
def test_the_dma_need_not_fetch_a_row_that_no_window_reaches(rows, findings):
    assert found(bare(edited(PLAIN, {"DATAIN_HEIGHT": 12, "CON2.SURF_STRIDE": 72, "DMA_HEIGHT": rows}))) == findings


@pytest.mark.parametrize("name", ["c4_h9_w2_oc4_k1_int8", "c1_h9_w4_oc8_k3_int8", "c3_h5_w3_oc8_k1_s2_int8"])
def test_the_padding_of_a_narrow_packed_row_is_not_taken_for_a_long_stride(name):
    assert found(healthy(f"open:{name}")) == set()


def test_padding_channels_that_leave_the_outputs_pages():
    trace = healthy("open:c16_h34_w34_oc16_k3_g16")
    (output,) = (buffer for buffer in trace.buffers if buffer.role == "output")
    tight = replace(output, size=16 * 32 * 32 * 2, arena="")
    trace = replace(trace, buffers=tuple(tight if buffer is output else buffer for buffer in trace.buffers))
    assert (found(trace), rkdiff.run(trace).status) == ({("warning", "past-buffer")}, "right")


def test_int16_sums_come_in_groups_of_four_planes():
    sizes = {"OUT_PRECISION": 4, "SURF_ADD": 208, "SIZE_E_0": 3, "SIZE_E_1": 3, "SIZE_E_2": 3}
    assert found(bare(edited(PLAIN, INT16 | sizes))) == {("warning", "unsettled")}


@pytest.mark.parametrize("grains", [3, 52, 80])
def test_grains_that_pass_on_a_board(grains):
    assert found(edited(PLAIN, {"FEATURE_GRAINS": grains})) == set()


def test_grains_of_a_column_that_run_on_past_their_field():
    assert found(edited("open:c32_h2_w1_oc16_k1", {"FEATURE_GRAINS": 0, "CNA_CONV_CON2.RESERVED_1": 1})) == set()


def in_one_rocket_job(*tasks):
    trace = bare(healthy(PLAIN))
    return replace(trace, jobs=(Job(tasks),), origin=replace(trace.origin, driver="rocket"))


def variant(weights_at, data_banks, **reuse):
    banks = {"CON0.DATA_BANK": data_banks, "WEIGHT_BANK": 12 - data_banks}
    return edited(PLAIN, {"DECOMPRESS_ADDR0": weights_at, **banks, **reuse}).tasks[0]


def test_weights_stay_in_banks_that_later_tasks_leave_alone():
    again = variant(0, 1, WEIGHT_REUSE=1)
    assert found(in_one_rocket_job(variant(0, 1), variant(8192, 2, DATA_REUSE=1), again)) == set()
    assert only(in_one_rocket_job(variant(0, 1), variant(8192, 1), again), "stale-weights").tasks == (2,)


def test_a_reset_value_is_unsettled():
    assert "0x53" in only(without(healthy(PLAIN), 0, "DPU_BS_CFG"), "unsettled").problem


@pytest.mark.parametrize(("scale", "rules"), [(0, []), (1, []), (3, ["unsettled"])])
def test_the_converter_with_float32_output(scale, rules):
    changes = {"OUT_PRECISION": 5, "FP32TOFP16_EN": 0, "OUT_CVT_SCALE.OUT_CVT_SCALE": scale}
    assert [f.rule for f in lint(edited(PLAIN, changes)) if f.rule == "unsettled"] == rules


def test_a_table_load_under_ping_pong(compiled):
    trace = submitted_trace(compiled("conv sigmoid"), 1)
    assert lint(trace) == []
    trace = replace(trace, jobs=(Job(loaded_trace(compiled("conv sigmoid").schedule()).tasks, flags=5),))
    assert only(trace, "table-ping-pong").task == first_task_with(trace, "DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE")


def test_zero_entries_of_a_table_are_counted(compiled):
    assert found(loaded_trace(compiled("sigmoid").schedule())) == set()
    finding = only(loaded_trace(compiled("tanh").schedule()), "table-zero")
    assert (finding.severity, finding.problem) == ("note", "2 of the table's entries are 0.")


@pytest.mark.parametrize(
    ("changes", "rule"),
    [({"OUT_CVT_OFFSET.OUT_CVT_OFFSET": -512}, "table-signed"), ({"DPU_DATA_CUBE_WIDTH.WIDTH": 8190}, "table-width")],
)
def test_hazards_of_a_lookup(changes, rule, compiled):
    trace = loaded_trace(compiled("sigmoid").schedule())
    assert only(changed(trace, len(trace.tasks) - 1, changes), rule).severity == "warning"


def test_a_small_map_between_two_poolings(compiled):
    assert found(loaded_trace(compiled("global max pool").schedule())) == {("note", "small-pool")}


def test_pooling_on_rocket_is_unsettled(compiled):
    trace = loaded_trace(compiled("max pool").schedule())
    assert found(replace(trace, origin=replace(trace.origin, driver="rocket"))) == {("warning", "unsettled")}


def test_the_pooling_reader_is_given_another_size(compiled):
    trace = changed(loaded_trace(compiled("max pool").schedule()), 0, {"RDMA_CUBE_IN_WIDTH.CUBE_IN_WIDTH": 9})
    assert only(trace, "sizes-disagree").expected == 11


@pytest.mark.parametrize(("neighbour", "severity"), [(0, "error"), (1 << 20, "warning")])
def test_a_read_past_a_tensor_is_an_error_if_it_leaves_the_arena(neighbour, severity, compiled):
    trace = changed(
        loaded_trace(compiled("relu").schedule()), 0, {"DPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR": 1 << 16}
    )
    extra = Buffer("next", "intermediate", neighbour, arena=trace.buffer("input").arena)
    assert only(replace(trace, buffers=(*trace.buffers, extra)), "past-buffer").severity == severity


def test_the_vendors_int8_softmax_over_bins_reads_past_its_memory(vendor):
    pytest.importorskip("onnx")
    from tests.support import op_models

    def head(graph, x):
        bins = graph.reshape(graph.node("Conv", x, graph.constant(graph.weights(68, 64, 1, 1))), 1, 4, 17, 6400)
        shares = graph.node("Softmax", graph.node("Transpose", bins, perm=[0, 2, 3, 1]), axis=1)
        return graph.node("Conv", shares, graph.constant(graph.weights(1, 17, 1, 1)))

    sample = np.random.default_rng(0).standard_normal((1, 64, 80, 80), np.float32)
    errors = errors_in(compile_model(op_models.model(head, sample.shape)(), [[sample]]).schedule())
    assert [(f.rule, f.field) for f in errors] == [("past-buffer", "DPU_RDMA_RDMA_EW_BASE_ADDR.EW_BASE_ADDR")]


@pytest.mark.parametrize("name", ["expand", "gemm", "softmax of channels", "add odd map"])
def test_the_vendors_ops_raise_no_warning(name, compiled):
    for cores in (1, 3):
        assert lint(submitted_trace(compiled(name), cores)) == []


@pytest.mark.parametrize(
    ("source", "changes", "expected"),
    [
        (PLAIN, {"WIDTH_WDMA": 0}, ("warning", "sizes-disagree")),
        ("open:c8_h2_w3_oc8_k1", {"WIDTH_WDMA": 1, "HEIGHT_WDMA": 2}, ("note", "sizes-disagree")),
        (PLAIN, {"DATAIN_CHANNEL_REAL": 16}, ("warning", "sizes-disagree")),
        (PLAIN, {"NOTCH_ADDR_1": 3}, ("warning", "untried-value")),
        (PLAIN, {"SIZE_E_2": 3}, ("warning", "untried-value")),
        (PLAIN, {"WT_DEC_BYPASS": 1}, ("warning", "untried-value")),
        (f"open:{PLAIN}_bias", {"RDMA_FEATURE_MODE_CFG.PROC_PRECISION": 0}, ("warning", "precisions-disagree")),
    ],
)
def test_copies_of_a_setting_that_differ(source, changes, expected):
    assert found(edited(source, changes)) == {expected}


def test_a_row_that_is_repeated_with_a_stride_of_0_needs_no_entries():
    assert "data-entries" in {finding.rule for finding in lint(edited(PLAIN, {"DATA_ENTRIES": 0}))}
    repeated = edited(PLAIN, {"DATA_ENTRIES": 0, "CONV_Y_STRIDE": 0})
    assert "data-entries" not in {finding.rule for finding in lint(repeated)}


@pytest.mark.parametrize("chip", ["rk3588", "rk3576"])
def test_the_vendors_lstm_writes_its_own_links_and_keeps_four_sets_of_weights(chip, vendor):
    onnx = pytest.importorskip("onnx")
    weights = [onnx.numpy_helper.from_array(np.full((1, 64, 16), 0.1, np.float32), name) for name in "WR"]
    ends = [[onnx.helper.make_tensor_value_info(*end)] for end in (("x", 1, (4, 1, 16)), ("y", 1, (4, 1, 1, 16)))]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("LSTM", ["x", *"WR"], ["y"], hidden_size=16)], "g", *ends, weights
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    trace = submitted_trace(compile_model(model.SerializeToString(), target=Target(chip)), 1)
    assert lint(trace) == []
    assert Checker(trace).rewritten.sum() < len(trace.tasks) // 4


def test_every_rule_has_its_evidence_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "lint.md").read_text()
    rows = re.findall(r"^\| (`[^|]+) \|[^|]+\| \S[^|]+\|$", page, re.MULTILINE)
    rules = {item.name for module in linter._RULES for item in vars(module).values() if isinstance(item, Rule)}
    assert rules == set(re.findall(r"`([a-z0-9-]+)`", " ".join(rows)))
