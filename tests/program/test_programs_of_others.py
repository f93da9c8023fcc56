"""Programs that nobody here wrote, unmodified. Run with `pytest -m opt_in` and these variables:

RKDIFF_CONV_PY   conv_grok/conv.py of allbilly/rk3588
RKDIFF_RKNNRT    librknnrt.so 1.4.0 for aarch64, from rockchip-linux/rknpu2 at ef74caf
RKDIFF_RKNN_DEMO that commit's RK3588 multiple_input_demo.rknn
"""

import os
import sys

import pytest

from rkdiff.execute.session import Session
from rkdiff.trace.storage import parse_trace
from tests.support.plans import recorded

pytestmark = pytest.mark.opt_in


def given(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def replays_as_recorded(trace):
    written = {patch.buffer for job in trace.jobs for patch in job.results}
    with Session(trace) as session:
        session.run()
        return written and all(session.read_bytes(name) == recorded(trace, name) for name in written)


def test_the_community_generator_passes_its_own_check_under_capture(rkdiff, tools, shared, tmp_path):
    script, path = given("RKDIFF_CONV_PY"), tmp_path / "trace"
    for shape in (shared / "shapes/core.txt").read_text().split():
        done = rkdiff(
            "capture", "--virtual", "rknpu", "--timeout", 300, "-o", path, "--", sys.executable, script, shape
        )
        trace = parse_trace(path.read_bytes())
        assert done.status == 0 and f" tasks={len(trace.jobs)} PASS " in done.out, shape
        assert replays_as_recorded(trace), shape


def test_the_vendors_runtime_is_captured_at_outputs_get(rkdiff, emulation, tmp_path):
    # Despite its folder the model is an RK3566 build, so its results on the software NPU mean nothing.
    options = ["--live", "--virtual", "rknpu", "--runtime", given("RKDIFF_RKNNRT"), "--timeout", 300]
    done = rkdiff("capture", given("RKDIFF_RKNN_DEMO"), *options, "-o", tmp_path / "trace")
    assert done.status == 0, done.err
    trace = parse_trace((tmp_path / "trace").read_bytes())
    assert trace.origin.runtime.startswith("1.4.0 ") and len(trace.tasks) >= 3
    assert {job.details["captured_at"] for job in trace.jobs} == {"rknn_outputs_get"}
    assert {"input", "weights", "commands"} <= {buffer.role for buffer in trace.buffers if buffer.data != b""}
