import json

import numpy as np

from rkdiff.workload import operands
from rkdiff.workload.shape import Shape
from tests.support.faults import changed, saved, stream, without_register

NAME = "c8_h5_w6_oc16_k1"


def test_arrays_go_in_and_come_out_as_logical_floats(rkdiff, tmp_path):
    given = np.arange(240, dtype=np.float32).reshape(1, 8, 5, 6) / 64
    np.save(tmp_path / "x.npy", given)
    done = rkdiff("run", f"open:{NAME}", "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy")
    weights = operands.seeded_weights(Shape.parse(NAME))[:, :, 0, 0]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.einsum("oc,nchw->nohw", weights, given), atol=0.01)
    assert (done.status, "right on the software NPU" in done.out, "blind" in done.out) == (0, True, True)


def test_a_wrong_result_has_its_pattern_histogram_and_map(rkdiff, tmp_path):
    done = rkdiff("run", saved(changed(stream(NAME), "CNA_DMA_CON1.LINE_STRIDE", 20), tmp_path))
    assert done.status == 1
    assert all(part in done.out for part in ("only row 0 is right", "<=1e-3", "." * 16, "X" * 16))


def test_a_result_that_depends_on_what_ran_before_is_exposed(rkdiff, tmp_path):
    careless = saved(without_register(stream(NAME), "CNA_PAD_CON0"), tmp_path)
    assert rkdiff("run", careless, "--repeat", 3).status == 0
    padded = "open:c8_h5_w6_oc16_k3_p1"
    done = rkdiff("run", careless, padded, padded, "--repeat", 2, "--json")
    result = json.loads(done.out)
    statuses = [run["status"] for run in result["runs"] if run["source"] == str(careless)]
    assert (done.status, result["repeatable"], statuses) == (1, False, ["right", "wrong"])


def test_a_mode_that_the_software_npu_lacks_is_trouble_and_is_named(rkdiff, tmp_path):
    done = rkdiff("run", saved(changed(stream(NAME), "CNA_CONV_CON1.CONV_MODE", 1), tmp_path))
    assert (done.status, "task 0" in done.err, "CONV_MODE" in done.err) == (2, True, True)


def test_a_dump_without_data_cannot_run_alone(rkdiff, shared):
    done = rkdiff("run", shared / "board/b1_c32_h14_w14_oc128_wic32_k3x3_g1.gdb.log")
    assert (done.status, "rkdiff diff" in done.err) == (2, True)


def test_an_onnx_model_is_checked_against_onnxruntime(rkdiff, vendor, shared):
    done = rkdiff("run", shared / "models/conv1d_stride50.onnx", "--json")
    (run,) = json.loads(done.out)["runs"]
    assert (done.status, run["reference"], run["pattern"]) == (1, "onnxruntime", "only column 0 is right")
