"""The check for someone with a board. RKDIFF_BOARD is USER@BOARD, or `local` on the board itself."""

import os
from contextlib import closing

import numpy as np
import pytest

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.execute.drivers import open_board
from rkdiff.execute.runner import run_trace
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.sources import open_source
from rkdiff.util import paths
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape

pytestmark = pytest.mark.opt_in

SHIPPED = sorted(path.stem for path in paths.shipped("traces").glob("*.rktrace"))
MODES = [
    "b1_c3_h30_w30_oc16_k3",
    "b1_c16_h15_w15_oc32_k3_s2_p1",
    "b1_c16_h15_w15_oc16_k3_d2",
    "b1_c32_h14_w14_oc48_k3_p1_bias_relu",
    "b1_c32_h14_w14_oc32_k3_g32_p1_bias",
    "b1_c32_h14_w14_oc64_k3_p1_bias_int8",
    "b1_c64_h14_w14_oc64_k3_g64_p1_int8",
]


@pytest.fixture
def host():
    board = os.environ.get("RKDIFF_BOARD") or pytest.skip("RKDIFF_BOARD is not set")
    return None if board == "local" else board


@pytest.fixture
def run(rkdiff, host):
    def on_the_board(*arguments):
        done = rkdiff("run", "--on-npu", *(["--host", host] if host else []), *arguments)
        assert done.status == 0, done.out + done.err

    return on_the_board


@pytest.mark.parametrize("shape", SHIPPED)
def test_vendor_streams_give_the_reference(run, shape):
    run(f"vendor:{shape}")


@pytest.mark.parametrize("shape", MODES)
def test_open_streams_give_the_reference(run, shape):
    run(f"open:{shape}")


def test_results_do_not_depend_on_what_ran_before(run):
    run("--repeat", 3, *(f"open:{shape}" for shape in MODES))


@pytest.mark.parametrize("cores", [2, 3])
@pytest.mark.parametrize("shape", ["b1_c32_h112_w112_oc64_wic32_k1x1_g1", "b1_c512_h14_w14_oc512_wic512_k1x1_g1"])
def test_schedules_for_several_cores(run, shape, cores):
    run("--cores", cores, f"vendor:{shape}")


@pytest.mark.parametrize("name", ["CNA_DMA_CON1.LINE_STRIDE", "DPU_SURFACE_ADD.SURF_ADD"])
def test_a_wrong_stride_does_what_the_software_npu_predicts(host, name):
    """Strides are only ever shortened here, so that every access stays inside its buffer."""
    shape = Shape.parse("b1_c16_h8_w8_oc48_k1")
    right, inputs = open_source(f"open:{shape}"), [operands.seeded_input(shape)]
    (stored,) = register_state(right).field(name)
    wrong = with_edits(right, [Edit(0, schema_of().field(name), int(stored) // 2)])
    with closing(open_board(host)) as device:
        (seen,) = run_trace(wrong, device, inputs).values()
    (predicted,), (expected,) = (run_trace(trace, None, inputs).values() for trace in (wrong, right))
    assert not np.allclose(predicted.values, expected.values, atol=0.01)
    assert np.array_equal(seen.unwritten, predicted.unwritten)
    if "LINE_STRIDE" in name:
        # Which of two planes that overlap is written last is not known.
        np.testing.assert_allclose(seen.values, predicted.values, atol=0.01)
