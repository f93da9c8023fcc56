"""Lint raises no error on streams that are known to be good."""

from dataclasses import replace

import numpy as np
import pytest

from rkdiff.capture.shipped import shipped_shapes
from rkdiff.capture.vendor.compile import compile_model, compile_shape
from rkdiff.execute.loader import loaded_trace
from rkdiff.linter import lint
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace import Origin, Trace
from rkdiff.workload.random_shapes import log_uniform
from rkdiff.workload.shape import Shape
from tests.support.linting import errors_in, proven_trace

ALL = SourceOptions(all_schedules=True)


def test_the_shipped_streams_have_no_finding_at_all():
    for shape in shipped_shapes():
        for cores in (1, 2, 3):
            assert lint(loaded_trace(open_source(str(shape), SourceOptions(cores=cores)))) == [], (shape, cores)


def test_random_and_deep_convolutions(vendor):
    deep = Shape.parse("b1_c2040_h9_w9_oc48_wic2040_k3x3_g1_p1")
    drawn = [replace(shape, int8=number % 2 == 1) for number, shape in enumerate(log_uniform(30, seed=3))]
    for shape in [deep, *(shape for shape in drawn if shape.multiply_adds < 1e8)]:
        assert errors_in(compile_shape(shape)) == [], shape


@pytest.mark.parametrize("name", ["b2_c32_h1_w1_oc32_k1", "b2_c32_h2_w2_oc60_k2_g4"])
def test_a_batch_of_pixels_that_runs_as_a_column(name, vendor):
    trace = compile_shape(Shape.parse(name))
    assert errors_in(trace) == []
    assert errors_in(replace(trace.schedule(), tensors=(), loaded=True)) == []


def test_a_long_packed_row_that_is_read_from_spare_room_in_the_output(vendor):
    assert errors_in(compile_shape(Shape.parse("c1_h1_w5662_oc8_k1x6_psame"))) == []


@pytest.mark.parametrize("name", ["resnet18", "yolo_head"])
def test_networks(name, vendor):
    pytest.importorskip("onnx")
    from tests.support import networks

    assert errors_in(compile_model(getattr(networks, name)(small=True))) == []


def test_an_int8_prelu_whose_constant_lacks_padding_channels(vendor):
    pytest.importorskip("onnx")
    from tests.support import op_models

    sample = np.random.default_rng(0).standard_normal(op_models.MAP, np.float32)
    assert errors_in(compile_model(op_models.OPS["prelu"](), [[sample]])) == []


def test_streams_that_passed_on_a_board(shared):
    traces = [proven_trace(path) for path in sorted((shared / "proven").glob("*.npz"))]
    assert (len(traces), sum(len(trace.tasks) for trace in traces)) == (40, 487)
    rules = [{(finding.severity, finding.rule) for finding in lint(trace)} for trace in traces]
    assert set().union(*rules) == {("warning", "inherited"), ("warning", "data-entries")}
    assert sum(("warning", "data-entries") in found for found in rules) == 4


@pytest.mark.parametrize(
    "name",
    [
        "board/b1_c32_h14_w14_oc128_wic32_k3x3_g1.gdb.log",
        "board/b1_c64_h56_w56_oc128_wic64_k1x1_g1.gdb.log",
        "board/b1_c3_h224_w224_oc32_wic3_k3x3_g1.emit.txt",
        "mesa/rocket-conv",
        "mesa/rocket-two-convs",
        "mesa/rocket-add.emit.txt",
        "models/multiple_input_rk3588.rknn",
    ],
)
def test_recordings(name, shared):
    assert errors_in(open_source(str(shared / name), ALL)) == []


def test_a_trace_without_tasks():
    assert lint(Trace(Origin(), ())) == []


@pytest.mark.parametrize("shape", ["c64_h2_w1_oc2_k1x1_g2", "b3_c128_h2_w1_oc80_k1x1_g4"])
def test_one_pixel_of_a_padded_plane_is_no_clamped_stride(rkdiff, shape):
    assert rkdiff("lint", f"open:{shape}", "--cores", 2).status == 0
