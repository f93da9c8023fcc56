"""A capture gets a model's tensors whichever of its tasks are run, and in however many jobs."""

from dataclasses import replace

import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.program.capture import capture_program
from rkdiff.trace.storage import save_trace
from tests.support.virtual_npu import RKDIFF


def test_a_skipped_task_several_jobs_and_leftovers_in_scratch_memory(vendor, tools, rkdiff, tmp_path):
    """rkdiff's own back end stands in for the runtime: it skips the same task and cuts the same jobs."""
    pytest.importorskip("onnx")
    from tests.support.runtime_cases import built

    model, run, captured = (tmp_path / name for name in ("model.rknn", "run.rktrace", "captured.rktrace"))
    model.write_bytes(built("tables int8"))
    compiled = read_rknn(model.read_bytes())
    buffers = [replace(each, data=b"\1" * 32) if "tempMC" in each.name else each for each in compiled.buffers]
    save_trace(replace(compiled.schedule(3), buffers=tuple(buffers)), run)
    trace = capture_program([*RKDIFF, "run", "--on-npu", str(run)], virtual="rknpu", model=compiled, stdout="drop")
    assert {job.cores for job in trace.jobs} == {1, 3} and len(trace.tasks) < len(compiled.schedule(3).tasks)
    assert trace.tensors == compiled.tensors
    save_trace(trace, captured)
    for options in [], ["--cores", 3]:
        done = rkdiff("diff", model, captured, *options)
        assert (done.status, done.out.startswith("Identical")) == (0, True), done.out
