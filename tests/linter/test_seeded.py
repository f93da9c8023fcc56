"""Each condition, seeded into a vendor stream, is found with its field and the right value."""

from dataclasses import replace

import numpy as np
import pytest

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.hardware.words import words_of
from rkdiff.linter import lint
from rkdiff.trace import Job, Op
from tests.support.linting import bare, edited, field, healthy, only, with_task, without

PLAIN = "c10_h9_w9_oc20_k3"
PACKED = "c3_h224_w224_oc32_k3"
TILED = "c128_h56_w56_oc128_k1"
POINT = "c1024_h1_w1_oc1001_k1"
DEPTHWISE = "c1024_h7_w7_oc1024_k3_g1024"
BIASED = "open:c16_h8_w8_oc32_k1_bias"
INT8 = {"CON1.PROC_PRECISION": 0, "CON1.IN_PRECISION": 0}


@pytest.mark.parametrize(
    ("source", "task", "name", "value", "severity", "rule", "right"),
    [
        (PLAIN, 0, "PC_OPERATION_ENABLE.RESERVED_0", 0xE, "error", "start-mask", 6),
        (PLAIN, 0, "PC_OPERATION_ENABLE.OP_EN", 0, "error", "start-mask", 1),
        (TILED, 0, "PC_SOURCE_ADDR", 0x40, "error", "broken-link", 0x38),
        (TILED, 0, "PC_DATA_AMOUNT", 54, "error", "broken-link", 55),
        (PLAIN, 0, "PC_DATA_AMOUNT", 55, "note", "open-chain", 0),
        (TILED, 1, "DPU_S_POINTER.POINTER_PP_EN", 0, "error", "no-ping-pong", 1),
        (BIASED, 0, "MRDMA_DISABLE", 0, "error", "starved-reader", 1),
        (BIASED, 0, "ERDMA_DISABLE", 0, "error", "starved-reader", 1),
        (BIASED, 0, "BRDMA_DATA_USE", 0, "error", "starved-reader", None),
        (PLAIN, 0, "SURF_ADD", 156, "error", "surf-add", 104),
        (PLAIN, 0, "SURF_ADD", 52, "error", "surf-add", 104),
        ("c16_h8_w8_oc16_k1", 0, "SURF_ADD", 192, "note", "surf-add", 128),
        (PLAIN, 0, "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", 40, "error", "output-stride", 49),
        (PLAIN, 0, "CON1.LINE_STRIDE", 40, "error", "line-stride", 36),
        ("c1_h10_w10_oc32_k5", 0, "CON1.LINE_STRIDE", 10, "error", "line-stride", 16),
        (PACKED, 0, "ARGB_IN", 11, "error", "pixel-mode", 10),
        (PLAIN, 0, "ARGB_IN", 9, "error", "pixel-mode", 0),
        (PACKED, 0, "NONALIGN_DMA", 0, "error", "pixel-mode", 1),
        (POINT, 0, "CON2.SURF_STRIDE", 0, "error", "surf-stride", 0x0FFFFFFD),
        (PLAIN, 0, "CNA_DATA_SIZE2.DATAOUT_WIDTH", 8, "error", "sizes-disagree", 7),
        (PLAIN, 0, "DATAOUT_HEIGHT", 7, "error", "sizes-disagree", 6),
        (PLAIN, 0, "DATAOUT_ATOMICS", 52, "error", "sizes-disagree", 49),
        (PLAIN, 0, "CHANNEL_WDMA", 19, "error", "sizes-disagree", 31),
        (PLAIN, 0, "SIZE0.WEIGHT_BYTES", 3600, "error", "weight-bytes", 5760),
        (PLAIN, 0, "SIZE0.WEIGHT_BYTES", 9216, "warning", "weight-bytes", 5760),
        (PLAIN, 0, "CON0.DATA_BANK", 2, "error", "banks", 1),
        (PACKED, 0, "WEIGHT_BANK", 2, "error", "banks", 1),
        (PLAIN, 0, "WEIGHT_BANK", 5, "warning", "banks", 11),
        (PLAIN, 0, "WEIGHT_BANK", 0, "error", "weight-banks", 1),
        (TILED, 0, "DATA_ENTRIES", 112, "warning", "data-entries", 224),
        (PACKED, 0, "DATA_ENTRIES", 224, "warning", "data-entries", 11200),
        (PACKED, 0, "CNA_CBUF_CON1.RESERVED_0", 1, "warning", "data-entries", 0),
        (TILED, 0, "CON0.DATA_BANK", 8, "warning", "data-banks", 11),
        (PACKED, 0, "CON0.DATA_BANK", 8, "warning", "data-banks", 11),
        (PLAIN, 0, "FC_DATA_BANK", 1, "error", "fc-banks", 0),
        (PLAIN, 0, "WEIGHT_REUSE", 1, "error", "stale-weights", 0),
        (DEPTHWISE, 0, "DW_EN", 0, "error", "depthwise-mode", 1),
        (DEPTHWISE, 0, "DPU_FEATURE_MODE_CFG.CONV_MODE", 0, "error", "depthwise-mode", 3),
        (DEPTHWISE, 0, "SIZE_E_1", 1, "error", "depthwise-mode", 3),
        (PLAIN, 0, "OUT_PRECISION", 1, "error", "int16-output", None),
        (PLAIN, 0, "DPU_DST_BASE_ADDR.DST_BASE_ADDR", 0x10000, "error", "past-buffer", None),
        (PLAIN, 0, "FEATURE_BASE_ADDR", 0x1000, "error", "past-buffer", None),
        (PLAIN, 0, "DECOMPRESS_ADDR0", 0x1000, "error", "past-buffer", None),
        (BIASED, 0, "BS_BASE_ADDR", 0x40, "error", "past-buffer", None),
        (PLAIN, 0, "CONV_X_STRIDE", 0, "error", "overflow", None),
        (TILED, 0, "PC_DATA_AMOUNT", 57, "warning", "broken-link", 55),
        (PLAIN, 0, "PC_OPERATION_ENABLE.RESERVED_0", 0x2, "error", "start-mask", 6),
        (PLAIN, 0, "PC_OPERATION_ENABLE.RESERVED_0", 0x4, "error", "start-mask", 6),
        (PLAIN, 0, "CMD_FIFO_SRST", 1, "error", "halted", 0),
        (PLAIN, 0, "CSC_WO_EN", 1, "error", "halted", 0),
        (PLAIN, 0, "DPU_S_POINTER.POINTER_PP_CLEAR", 1, "warning", "pointer-reset", 0),
        (PLAIN, 0, "DMA_WIDTH", 8, "error", "dma-size", 9),
        (PLAIN, 0, "DMA_WIDTH", 10, "warning", "dma-size", 9),
        (PACKED, 0, "DMA_WIDTH", 0, "error", "dma-size", 224),
        (PLAIN, 0, "DMA_HEIGHT", 8, "error", "dma-size", 9),
        (PLAIN, 0, "DMA_CHANNEL", 8, "error", "dma-size", 16),
        (PLAIN, 0, "DMA_CHANNEL", 24, "warning", "dma-size", 16),
        (PLAIN, 0, "DATA_REUSE", 1, "error", "stale-data", 0),
        (TILED, 1, "DATA_REUSE", 1, "error", "stale-data", 0),
        (PLAIN, 0, "CORE_MISC_CFG.PROC_PRECISION", 0, "error", "precisions-disagree", 2),
        (PLAIN, 0, "CON1.IN_PRECISION", 3, "error", "precisions-disagree", 2),
        (PLAIN, 0, "DPU_DATA_FORMAT.IN_PRECISION", 0, "warning", "precisions-disagree", 2),
        (PLAIN, 0, "FEATURE_GRAINS", 2, "warning", "feature-grains", None),
        (PLAIN, 0, "FEATURE_GRAINS", 81, "warning", "feature-grains", None),
        (PLAIN, 0, "DATAOUT_CHANNEL", 32, "warning", "sizes-disagree", 31),
        (PLAIN, 0, "DATAOUT_CHANNEL", 15, "error", "sizes-disagree", 31),
        (PLAIN, 0, "SIZE_E_1", 0, "warning", "plane-group", 1),
        ("c1_h10_w10_oc32_k5", 0, "DATAIN_WIDTH", 10, "warning", "packed-width", 16),
        (PLAIN, 0, "WEIGHT_BURST_LEN", 3, "warning", "untried-value", 15),
        (PLAIN, 0, "NN_MODE", 1, "warning", "untried-value", 0),
        (PLAIN, 0, "CNA_DATA_SIZE0.RESERVED_1", 1, "warning", "reserved-bits", 0),
    ],
)
def test_one_wrong_field(source, task, name, value, severity, rule, right):
    findings = lint(edited(source, {name: value}, task), notes=True)
    found = [f for f in findings if (f.rule, f.field) == (rule, field(name).full_name)]
    assert [(f.severity, f.task, f.value, f.expected) for f in found] == [(severity, task, value, right)]


def test_the_message_has_the_right_value_and_the_consequence():
    assert only(edited(PLAIN, {"SURF_ADD": 156}), "surf-add").message.startswith("SURF_ADD is 156 and should be 104")
    assert "channels 0-15" in only(edited(PLAIN, {"SURF_ADD": 156}), "surf-add").message
    assert "overwrite" in only(edited(PLAIN, {"SURF_ADD": 52}), "surf-add").message


def test_repeats_are_folded():
    trace = with_edits(healthy(PACKED), [Edit(task, field("FC_DATA_BANK"), 1) for task in (0, 1, 4)])
    assert only(trace, "fc-banks").tasks == (0, 1, 4)


@pytest.mark.parametrize(
    ("source", "index", "rule", "severity"),
    [(PLAIN, -1, "no-start", "error"), (PLAIN, -2, "no-marker", "note"), (TILED, -2, "no-marker", "warning")],
)
def test_missing_start_word_or_marker(source, index, rule, severity):
    words = words_of(healthy(source).tasks[0].commands).copy()
    words[index] = (0, 0, 0)
    assert only(with_task(healthy(source), 0, commands=words.tobytes()), rule).severity == severity


def test_a_last_task_whose_link_is_not_cleared():
    trace = healthy(TILED)
    findings = lint(replace(trace, jobs=(Job(trace.tasks[:2]),)), notes=True)
    assert [(f.severity, f.task, f.field, f.expected) for f in findings] == [
        ("note", 1, "PC_BASE_ADDRESS.PC_SOURCE_ADDR", 0),
        ("note", 1, "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT", 0),
    ]


def test_rocket_follows_no_links():
    trace = edited(TILED, {"PC_DATA_AMOUNT": 0})
    assert lint(replace(trace, origin=replace(trace.origin, driver="rocket"))) == []


def test_a_register_that_one_group_lacks():
    finding = only(without(healthy(PACKED), 1, "DPU_SURFACE_ADD"), "inherited")
    assert (finding.severity, finding.field, finding.tasks) == ("warning", "DPU_SURFACE_ADD.SURF_ADD", (1, 3))


def test_a_register_that_only_an_earlier_job_wrote():
    whole, lacking = healthy(PLAIN), without(healthy(PLAIN), 0, "CNA_PAD_CON0")
    assert only(replace(whole, jobs=whole.jobs * 2 + lacking.jobs), "inherited").tasks == (2,)


def test_a_chained_task_without_its_pointer():
    assert only(without(healthy(TILED), 2, "DPU_S_POINTER"), "no-ping-pong").tasks == (2,)
    assert lint(without(healthy(PLAIN), 0, "DPU_S_POINTER")) == []


def test_a_bias_without_its_reader():
    trace = edited(BIASED, {"PC_OPERATION_ENABLE.RESERVED_0": 6})
    assert "DPU_RDMA" in only(with_task(trace, 0, enable_mask=0xD), "starved-reader").message


def test_strides_without_a_declared_layout():
    assert only(bare(edited(PLAIN, {"CON1.LINE_STRIDE": 9})), "line-stride").expected == 36
    assert only(bare(edited(POINT, {"CON2.SURF_STRIDE": 0})), "surf-stride").expected == 0x0FFFFFFD
    two_rows = bare(edited(POINT, {"CON2.SURF_STRIDE": 0, "DATAIN_HEIGHT": 2}))
    assert only(two_rows, "surf-stride").severity == "warning"
    assert lint(bare(edited(PLAIN, {"CON1.LINE_STRIDE": 40, "CON2.SURF_STRIDE": 50}))) == []


def test_a_group_of_kernels_that_overflows_its_banks():
    changes = {"WEIGHT_BYTES_PER_KERNEL": 4608, "SIZE0.WEIGHT_BYTES": 4608 * 20, "CON0.DATA_BANK": 10, "WEIGHT_BANK": 2}
    assert only(edited(PLAIN, changes), "weight-banks").expected == 3


def test_a_group_of_int8_kernels_has_32_of_them():
    trace = edited("open:c512_h14_w14_oc128_k3_int8", {"WEIGHT_BANK": 3, "CON0.DATA_BANK": 9})
    finding = only(trace, "weight-banks")
    assert (finding.severity, finding.value, finding.expected) == ("error", 3, 5)


@pytest.mark.parametrize(("rows", "severities"), [(180, []), (188, ["warning"]), (189, ["error"]), (193, ["error"])])
def test_an_int8_column_that_nearly_fills_its_banks(rows, severities):
    """With 1184 channels in 7 banks, 189 to 193 rows are reported to fail."""
    sizes = {"DATAIN_HEIGHT": rows, "DATAOUT_HEIGHT": rows - 1, "SIZE1.DATAIN_CHANNEL": 1184, "CON0.DATA_BANK": 7}
    found = [(f.severity, f.expected) for f in lint(edited(POINT, INT8 | sizes)) if f.rule == "bank-slack"]
    assert found == [(severity, 8) for severity in severities]


@pytest.mark.parametrize("changes", [{"DECOMPRESS_ADDR0": 64}, {"CON0.DATA_BANK": 10, "WEIGHT_BANK": 2}])
def test_reuse_after_a_change(changes):
    assert only(edited(PACKED, changes, task=1), "stale-weights").task == 1


def test_reuse_of_weights_that_do_not_fit():
    trace = with_edits(healthy(PACKED), [Edit(task, field("SIZE0.WEIGHT_BYTES"), 40000) for task in range(5)])
    assert "do not fit" in only(trace, "stale-weights").message


def test_raw_integer_output():
    found = [f for f in lint(edited(PLAIN, INT8 | {"OUT_PRECISION": 4})) if f.rule == "integer-planes"]
    assert [(finding.field[-8:], finding.expected) for finding in found] == [(f"SIZE_E_{n}", 7) for n in range(3)]


def test_chained_integer_tasks():
    edits = [Edit(task, field(name), value) for task in range(3) for name, value in INT8.items()]
    finding = only(with_edits(healthy(TILED), edits), "integer-chain")
    assert (finding.severity, finding.tasks) == ("note", (1, 2))


def test_an_access_past_4_gib():
    trace = bare(healthy(PLAIN))
    buffers = tuple(replace(b, address=0xFFFFFF00) if b.role == "output" else b for b in trace.buffers)
    assert only(replace(trace, buffers=buffers), "past-4-gib").field == "DPU_DST_BASE_ADDR.DST_BASE_ADDR"


def test_an_address_in_no_buffer():
    relocations = healthy(PLAIN).tasks[0].relocations
    trace = with_task(healthy(PLAIN), 0, relocations=tuple(r for r in relocations if r.buffer != "output"))
    assert only(trace, "no-buffer").field == "DPU_DST_BASE_ADDR.DST_BASE_ADDR"


@pytest.mark.parametrize(("size", "severities"), [(3280, []), (3279, ["note"]), (2448, ["note"]), (2447, ["error"])])
def test_the_exact_end_of_an_output(size, severities):
    """20 channels fill 3 planes and 32 fill 4; planes of 49 atoms are 52 apart."""
    trace = healthy(PLAIN)
    buffers = tuple(replace(b, size=size) if b.role == "output" else b for b in trace.buffers)
    assert [finding.severity for finding in lint(replace(trace, buffers=buffers), notes=True)] == severities


def test_a_last_task_that_raises_no_interrupt():
    assert "0x300" in only(with_task(healthy(TILED), 2, interrupt_mask=0xC00), "no-interrupt").message
    assert lint(with_task(healthy(TILED), 1, interrupt_mask=0)) == []


def test_a_core_without_tasks():
    trace = healthy(TILED, 3)
    job = replace(trace.jobs[0], tasks=tuple(task for task in trace.tasks if task.core != 1))
    assert only(replace(trace, jobs=(job,)), "core-ranges").is_error


@pytest.mark.parametrize("ops", [(), (Op("conv", "Conv", "npu", attributes={"strides": "[1, 50]"}),) * 2])
def test_a_stride_that_does_not_fit(ops):
    trace = bare(edited(PLAIN, {"DATAIN_WIDTH": 310, "CON1.LINE_STRIDE": 1240, "CONV_X_STRIDE": 50 % 8}))
    finding = only(replace(trace, ops=ops), "overflow")
    assert (finding.field, finding.value) == ("CNA_CONV_CON3.CONV_X_STRIDE", 2)
    assert "stride of 50" in finding.message


def test_the_stride_of_a_real_model(shared, vendor):
    findings = lint(healthy(str(shared / "models" / "conv1d_stride50.onnx")))
    assert [(f.field, f.value) for f in findings if f.is_error] == [("CNA_CONV_CON3.CONV_X_STRIDE", 2)]


def test_an_overflow_that_the_compiler_reported():
    line = (
        "E RKNN: REGTASK: The bit width of field value exceeds the limit, target: v2, offset: 0x4030, "
        "shift = 0, limit: 0x1fff, value: 0x2006"
    )
    assert only(replace(healthy(PLAIN), log=(line,)), "overflow").field == "DPU_DATA_CUBE_WIDTH.WIDTH"


def test_any_values_give_findings_and_no_crash():
    random = np.random.default_rng(0)
    for source in (PACKED, BIASED) * 20:
        words = words_of(healthy(source).tasks[0].commands).copy()
        words["value"] = random.integers(0, 2**32, len(words)) >> random.integers(0, 33, len(words))
        assert any(f.is_error for f in lint(with_task(healthy(source), 0, commands=words.tobytes())))


def test_unknown_registers_past_the_first_twenty_are_folded():
    noise = b"".join((0x1234 << 48 | 4 * number).to_bytes(8, "little") for number in range(500))
    commands = healthy(PLAIN).tasks[0].commands
    findings = lint(with_task(healthy(PLAIN), 0, commands=commands[:-32] + noise + commands[-32:]))
    assert [finding.rule for finding in findings] == ["unknown-register"] * 21
    assert "480 more" in findings[-1].message
