"""Costs follow the registers, and agree with the figures of the vendor's compiler."""

from dataclasses import replace

import pytest

from benchmarks.cost import shape_figures
from rkdiff.cost import Cost, extra_cost, stream_cost, task_cycles
from rkdiff.decode.view import TraceView
from rkdiff.trace import Origin, Trace
from rkdiff.workload.shape import Shape
from tests.support.linting import edited, healthy

PLAIN = "open:c64_h10_w10_oc48_k3"
TILED = "open:c64_h112_w112_oc32_k3"


def test_a_convolution_of_one_task():
    cost = stream_cost(healthy(PLAIN))
    assert cost.compute_cycles == 8 * 8 * 3 * 3 * (64 // 32) * (48 // 16)
    assert cost.bytes_read == cost.bytes_needed == (10 * 10 * 64 + 48 * 3 * 3 * 64) * 2
    assert cost.bytes_written == 8 * 8 * 48 * 2
    assert cost.cycles == max(cost.compute_cycles, cost.memory_cycles)


def test_reused_weights_are_not_read_again():
    reusing, fetching = stream_cost(healthy(TILED)), stream_cost(edited(TILED, {"WEIGHT_REUSE": 0}, task=1))
    assert fetching.bytes_read - reusing.bytes_read == 32 * 3 * 3 * 64 * 2
    assert fetching.bytes_needed == reusing.bytes_needed == (112 * 112 * 64 + 32 * 3 * 3 * 64) * 2


def test_half_groups_of_kernels_take_twice_the_cycles_that_are_needed():
    cost = stream_cost(healthy("open:c1232_h6_w6_oc32_k3_p1"))
    assert cost.cycles_needed == 48 * 3 * 3 * 39 * 2
    assert cost.compute_cycles == 2 * cost.cycles_needed


def test_three_cores_share_the_computing():
    one, three = (stream_cost(healthy(TILED, cores)).compute_cycles for cores in (1, 3))
    assert three == pytest.approx(one / 3, rel=0.05)


def test_sizes_that_fill_their_fields_do_not_overflow():
    huge = {"DATAOUT_ATOMICS": 2**22 - 1, "DATA_SIZE1.DATAIN_CHANNEL": 2**16 - 1, "WEIGHT_KERNELS": 2**14 - 1}
    assert task_cycles(TraceView(edited(PLAIN, huge | {"WEIGHT_WIDTH": 31, "WEIGHT_HEIGHT": 31})))[0] == 2**48


def test_a_trace_without_tasks_has_no_cost():
    assert stream_cost(Trace(Origin(), ())) is None


def test_only_a_notably_higher_cost_is_named():
    base = Cost(100, 100, 50, 1000, 1000, 500)
    assert extra_cost(replace(base, bytes_read=1100, cycles=50), base) == ""
    assert extra_cost(replace(base, bytes_read=3200), base) == "reads 3.2 times the bytes"
    assert extra_cost(replace(base, bytes_written=1000, cycles=150), base) == (
        "writes 2.0 times the bytes and takes 1.5 times the cycles"
    )


def test_the_compilers_own_figures(vendor):
    names = [
        "c40_h13_w9_oc24_k3_s2",
        "c96_h14_w14_oc96_k3_g96_p1",
        "c64_h20_w20_oc80_k1_bias_int8",
        "c3_h32_w32_oc16_k3",
    ]
    ops = [op for op in shape_figures([Shape.parse(name) for name in names]) if op.is_convolution]
    assert [(op.npu_cycles_agree, op.bytes_agree) for op in ops] == [(True, True)] * len(names)
