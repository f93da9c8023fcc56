"""The software NPU and lint on the RK3576 and RK3568: one small vendor build for each fact of their hardware."""

import json
from functools import cache

import numpy as np
import pytest

pytest.importorskip("onnxruntime")

from rkdiff.capture.vendor.compile import Target, compile_model, compile_shape
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.execute.loader import loaded_trace
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace.storage import save_trace
from rkdiff.workload.shape import Shape
from tests.support import networks
from tests.support.executing import excess_error
from tests.support.linting import errors_in
from tests.support.op_models import OPS, SEQUENCE_OPS, node

pytestmark = pytest.mark.usefixtures("vendor")
both_chips = pytest.mark.parametrize("chip", ["rk3576", "rk3568"])
_RDMA = "DPU_RDMA_RDMA"
_CUT_CHANNELS, _CUT_EXCESS = 900, {False: 60, True: 2.5}
"""A convolution of more channels is cut into slices, whose sums are rounded. The error then allowed, by int8."""

# The chip, the subject, and a field that is not 0 only if the build depends on the fact.
CONVOLUTIONS = {
    "rows stay in the CBUF": ("rk3576", "c64_h90_w100_oc16_k3_p1_int8", "CNA_CBUF_CON2.KEEP_ROWS"),
    "both cores use one CBUF": ("rk3576", "c64_h16_w16_oc64_k3_p1", "CNA_CBUF_CON0.FETCH_START"),
    "a depthwise weight is two bytes": ("rk3576", "c24_h10_w12_oc24_k3_g24_p1_bias_int8", "CORE_MISC_CFG.DW_INT8_EN"),
    "a stem's columns are channels": ("rk3576", "c3_h9_w32_oc24_k3_s2_p1_bias_int8", "CNA_CONV_CON1.FOLD_COLUMNS"),
    "the offset precedes the exponent": ("rk3576", "c968_h9_w9_oc64_k3_p1_bias_int8", "DPU_OUT_CVT_SHIFT.MINUS_EXP"),
    "the operand walks in groups": ("rk3576", "c1704_h4_w4_oc24_k3_p1", f"{_RDMA}_EW_SURF_NOTCH.EW_SURF_NOTCH"),
    "an fp32 pixel is two atoms": ("rk3568", "c8_h3_w5_oc6_k1", "DPU_DATA_FORMAT.OUT_PRECISION"),
    "tables have four channels": ("rk3568", "c24_h10_w12_oc22_k3_bias_int8", f"{_RDMA}_BRDMA_CFG.BRDMA_DATA_USE"),
    "one bit starts the converter": ("rk3568", "c3_h9_w32_oc24_k3_s2_p1_bias_int8", "CNA_CVT_CON0.CVT_EN"),
    "readers share a notch": ("rk3568", "c1704_h4_w4_oc24_k3_p1_bias_relu", f"{_RDMA}_SRC_DMA_CFG.LINE_NOTCH_ADDR"),
}
MODELS = {
    "shared operands are a table": ("rk3576", "add", True, f"{_RDMA}_BRDMA_CFG.BRDMA_COMMON_USE"),
    "BN adds and then multiplies": ("rk3576", "sigmoid", True, f"{_RDMA}_NRDMA_CFG.NRDMA_COMMON_USE"),
    "limits stand in for ReLU": ("rk3576", "conv relu6", False, "DPU_BN_MUL_MAX.BN_MUL_MAX"),
    "the last atom is cut by bytes": ("rk3576", "flatten", True, "DPU_FEATURE_MODE_CFG.LAST_ATOM_BYTES"),
    "atoms are dealt and transposed": ("rk3576", "transpose to nhwc", False, "DPU_BS_OW_CFG.TP_MODE"),
    "atoms fill planes in turn": ("rk3576", "attention of odd size", False, "DPU_EW_CVT_OFFSET_VALUE.RUN_COUNT"),
    "a sum is then multiplied": ("rk3576", "sqrt", False, "DPU_EW_OP_VALUE_0.EW_OPERAND_0"),
    "a register offsets depthwise weights": ("rk3576", "resize linear", True, "CNA_DW_OFFSET.DW_OFFSET_0"),
    "the DPU feeds the PPU": ("rk3568", "sigmoid", False, "PPU_DATA_FORMAT.DPU_FLYIN"),
    "only the multipliers know bfloat16": ("rk3568", "layer norm", False, "CMAC_MISC_CFG.PROC_PRECISION"),
}


def uses(trace, name):
    states = (register_state(trace.schedule(job.cores)) for job in trace.jobs)
    return any((state.field(name) * state.in_effect(name.partition(".")[0])).any() for state in states)


@cache
def built(chip, make, int8=False):
    """The trace, the model, its inputs, and what onnxruntime makes of them."""
    model = make()
    inputs = networks.noise_for(model)
    trace = compile_model(model, [list(inputs.values())] * int8, Target(chip))
    return trace, model, inputs, networks.cpu_session(model).run(None, inputs)


def with_fields(trace, changes, task=0):
    schema = schema_of(trace.origin.chip)
    return with_edits(trace.schedule(), [Edit(task, schema.field(name), value) for name, value in changes.items()])


@pytest.mark.parametrize(("chip", "name", "field"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_convolutions(chip, name, field):
    shape = Shape.parse(name)
    trace = compile_shape(shape, target=Target(chip))
    assert uses(trace, field)
    allowed = _CUT_EXCESS[shape.int8] if shape.in_channels > _CUT_CHANNELS else 1
    assert max(excess_error(trace, shape, job.cores) for job in trace.jobs) <= allowed
    assert not errors_in(trace)


@pytest.mark.parametrize(("chip", "name", "int8", "field"), MODELS.values(), ids=MODELS)
def test_other_ops(chip, name, int8, field):
    trace, model, inputs, (expected,) = built(chip, (OPS | SEQUENCE_OPS)[name], int8)
    assert uses(trace, field)
    (result,) = networks.results(trace, model, inputs)
    np.testing.assert_allclose(result, expected, atol=np.abs(expected).max() * (0.02 if int8 else 0.004))
    assert not errors_in(trace)


def _small_head():
    return networks.yolo_head(small=True)


@both_chips
def test_a_quantised_network_on_every_number_of_cores(chip):
    trace, model, inputs, expected = built(chip, _small_head, int8=True)
    for job in trace.jobs:
        assert networks.least_cosine(networks.results(trace, model, inputs, job.cores), expected) > 0.999
    assert not errors_in(trace)


# The next three follow measurements on an RK3576 board that gregordinary/rocket-userspace publishes.


def test_a_mean_can_leave_out_the_padding():
    window = {"kernel_shape": [3, 3], "pads": [1] * 4}
    trace, model, inputs, _ = built("rk3576", node("MaxPool", **window))
    expected = networks.cpu_session(node("AveragePool", count_include_pad=0, **window)()).run(None, inputs)
    method = schema_of("rk3576").field("PPU_OPERATION_MODE_CFG.POOLING_METHOD")
    changes = {method.full_name: method.value_of("AVERAGE"), "PPU_OPERATION_MODE_CFG.EXCLUDE_PADDING": 1}
    np.testing.assert_allclose(networks.results(with_fields(trace, changes), model, inputs), expected, atol=0.004)


def test_beyond_its_tables_a_lookup_gives_a_registers_value():
    trace, model, inputs, _ = built("rk3576", OPS["sigmoid"])
    beyond = {name: np.full_like(values, 100) for name, values in inputs.items()}
    halved = with_fields(trace, {"DPU_LUT_OFLOW_VALUE.LUT_OFLOW_VALUE": 2**14}, len(trace.schedule().tasks) - 1)
    results = [networks.results(each, model, beyond)[0].mean() for each in (trace, halved)]
    assert results == pytest.approx([1, 0.5], abs=0.01)


def test_the_converter_changes_only_the_lanes_that_are_named():
    shape = Shape.parse("c3_h9_w32_oc24_k3_s2_int8")
    trace = compile_shape(shape, target=Target("rk3576"))
    state = register_state(loaded_trace(trace.schedule()))
    assert (state.field("CNA_CVT_CON0.CVT_BYPASS")[0], state.field("CNA_CVT_CON5.PER_CHANNEL_CVT_EN")[0]) == (0, 0)
    assert excess_error(trace, shape) <= 1


@both_chips
def test_blame_finds_a_wrong_field(rkdiff, tmp_path, chip):
    source = "vendor:c16_h8_w8_oc16_k3_p1_bias"
    trace = compile_shape(Shape.parse(source.removeprefix("vendor:")), target=Target(chip))
    save_trace(with_fields(trace, {"CNA_PAD_CON0.PAD_LEFT": 0, "CNA_DMA_CON0.DATA_BURST_LEN": 3}), tmp_path / "a")
    finished = rkdiff("blame", source, tmp_path / "a", "--chip", chip, "--json")
    assert [cause["field"] for cause in json.loads(finished.out)["causes"]] == ["CNA_PAD_CON0.PAD_LEFT"]
