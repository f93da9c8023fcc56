"""The load step against the vendor's runtime on the virtual NPU. RKDIFF_RUNTIME is the path of librknnrt.so."""

import os

import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.execute.loader import submitted_trace
from rkdiff.trace.storage import parse_trace

pytest.importorskip("onnx")

from tests.support import runtime_cases
from tests.support.vendor_runtime import differences, runtime_jobs

pytestmark = pytest.mark.opt_in


@pytest.fixture
def library(vendor):
    return os.environ.get("RKDIFF_RUNTIME") or pytest.skip("RKDIFF_RUNTIME is not set")


@pytest.mark.parametrize("cores", [1, 2, 3])
@pytest.mark.parametrize("name", [*map(str, runtime_cases.shapes(200, seed=1225)), *runtime_cases.NETWORKS])
def test_the_same_words_go_in_the_same_jobs(library, name, cores):
    model = runtime_cases.built(name)
    assert differences(model, cores, runtime_jobs(library, model, cores)) == []


@pytest.mark.parametrize("name", [*map(str, runtime_cases.shapes(80, seed=3568)), *runtime_cases.NETWORKS])
def test_the_same_holds_on_the_rk3568(library, name):
    model = runtime_cases.built(name, "rk3568")
    jobs = runtime_jobs(library, model, 1)
    # For some int8 outputs the runtime adds a job that converts them to the caller's layout, which rkdiff reads itself.
    if name not in runtime_cases.NETWORKS and name.endswith("int8") and len(jobs) == 2:
        assert read_rknn(model).tensors_of("output")[0].shape[3] % 8 == 0
        jobs.pop()
    assert differences(model, 1, jobs) == []


@pytest.mark.parametrize(("chip", "cores"), [("rk3588", 1), ("rk3588", 3), ("rk3568", 1)])
@pytest.mark.parametrize("name", ["c3_h9_w9_oc8_k3", "c3_h9_w9_oc8_k3_int8", *runtime_cases.NETWORKS])
def test_a_live_capture_has_every_tensor_and_is_identical_to_its_file(library, rkdiff, tmp_path, name, chip, cores):
    model, capture = tmp_path / "model.rknn", tmp_path / "capture.rktrace"
    model.write_bytes(runtime_cases.built(name, chip))
    options = "--live", "--virtual", "rknpu", "--runtime", library, "--break", "rknn_outputs_get", "--cores", cores
    assert rkdiff("capture", model, *options, "-o", capture).status == 0
    compiled = read_rknn(model.read_bytes())
    used = {name for task in submitted_trace(compiled, cores).tasks for _, name in task.relocations}
    wanted = {tensor.name for tensor in compiled.tensors if tensor.buffer in used or tensor.role in ("input", "output")}
    assert wanted <= {tensor.name for tensor in parse_trace(capture.read_bytes()).tensors}
    compared = rkdiff("diff", model, capture, "--cores", cores)
    assert (compared.status, "Identical" in compared.out) == (0, True), compared.out + compared.err
