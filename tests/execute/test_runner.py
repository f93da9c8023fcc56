"""Loading and running traces."""

from dataclasses import replace

import numpy as np
import pytest

from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import AccessError
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.runner import attempt_trace, run_trace
from rkdiff.execute.session import CannotExecute, Session
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES
from rkdiff.trace import Buffer, Job, Op, Origin, Patch, Relocation, Task, Tensor, Trace
from tests.support.npu_tasks import COPY, copy, words

SHAPE = (1, 16, 2, 2)
VALUES = np.arange(64, dtype=np.float32).reshape(SHAPE)
SIZE = 128


def task(source="x", target="y", changes=None, **details):
    """A copy without a descriptor or a place, as a dump gives it."""
    content = words(copy(0, 0, 16, 2, 2) | (changes or {}), COPY)
    names = {"DPU_RDMA_RDMA_SRC_BASE_ADDR": source, "DPU_DST_BASE_ADDR": target, "CNA_FEATURE_DATA_ADDR": source}
    found = [(np.flatnonzero(content["offset"] == schema_of().register(key).offset), names[key]) for key in names]
    relocations = tuple(Relocation(int(index[0]) * WORD_BYTES, name) for index, name in found if len(index))
    return Task(content.tobytes(), relocations, **details)


def trace(*tasks, **changes):
    roles = {"x": "input", "a": "intermediate", "b": "intermediate", "y": "output"}
    buffers = tuple(Buffer(name, role, SIZE) for name, role in roles.items())
    tensors = tuple(Tensor(name, role, "float16", SHAPE, name, layout="planar") for name, role in roles.items())
    return replace(Trace(Origin(), (Job(tasks),), buffers, tensors), **changes)


class CountingNpu(SoftwareNpu):
    def __init__(self, allocations=100):
        super().__init__()
        self.left, self.jobs = allocations, 0

    def allocate(self, *arguments):
        if not self.left:
            raise RkdiffError("out of memory")
        self.left -= 1
        return super().allocate(*arguments)

    def free(self, memory):
        self.left += 1
        super().free(memory)

    def submit(self, cores, flags=None):
        self.jobs += 1
        super().submit(cores, flags)


def test_tasks_without_places_are_linked_afresh():
    output = run_trace(trace(task("x", "a"), task("a", "b"), task("b", "y")), inputs=[VALUES])["y"]
    np.testing.assert_array_equal(output.values, VALUES)
    assert not output.unwritten.any()


def test_a_missing_link_in_a_submitted_job_is_not_repaired():
    tasks = task("x", "a", enable_mask=COPY), task("a", "y", enable_mask=COPY, offset=1024)
    outputs, error = attempt_trace(trace(*tasks, loaded=True), inputs=[VALUES])
    assert (error.task, error.field) == (0, "PC_BASE_ADDRESS.PC_SOURCE_ADDR")
    assert outputs["y"].unwritten.all()


def test_a_write_out_of_bounds_comes_with_what_was_and_was_not_written():
    faulty = trace(task(changes={"DPU_SURFACE_ADD.SURF_ADD": 8}))
    outputs, error = attempt_trace(faulty, inputs={"x": VALUES})
    assert error.field == "DPU_SURFACE_ADD.SURF_ADD"
    assert outputs["y"].unwritten.all(axis=(0, 2, 3)).tolist() == [False] * 8 + [True] * 8
    np.testing.assert_array_equal(outputs["y"].values[:, :8], VALUES[:, :8])
    with pytest.raises(AccessError):
        run_trace(faulty)


def test_a_dropped_write_does_not_stop_later_jobs():
    jobs = Job((task("x", "a", {"DPU_SURFACE_ADD.SURF_ADD": 8}),)), Job((task("x", "y"),))
    outputs, error = attempt_trace(trace(jobs=jobs, loaded=True), inputs=[VALUES])
    assert error.task == 0
    np.testing.assert_array_equal(outputs["y"].values, VALUES)


def test_captured_jobs_run_in_order_after_their_writes():
    ones, twos = (np.full(SIZE // 4, value, np.float16).tobytes() for value in (1, 2))
    jobs = (
        Job((task("x", "a"),), writes=(Patch("x", 0, ones * 2),)),
        Job((task("a", "y"),), writes=(Patch("a", SIZE // 2, twos),)),
    )
    output = run_trace(trace(jobs=jobs, loaded=True))["y"]
    assert output.values.mean(axis=(0, 2, 3)).tolist() == [1] * 8 + [2] * 8


def test_buffers_of_an_arena_share_memory_and_the_sentinel_spares_an_input():
    content = np.full(SIZE // 2, 3, np.float16).tobytes()
    shared = Buffer("x", "input", SIZE, content, arena="all"), Buffer("y", "output", SIZE, arena="all")
    tensors = tuple(tensor for tensor in trace().tensors if tensor.name in "xy")
    assert run_trace(trace(buffers=shared, tensors=tensors))["y"].values.mean() == 3


@pytest.mark.parametrize(("written", "loaded"), [(5, 8), (6, 6)])
def test_loading_gives_packed_pixels_their_pitch_and_leaves_a_wrong_stride(written, loaded):
    image = Tensor("x", "input", "float16", (1, 3, 2, 5), "x", layout="packed", row_pitch=8)
    fields = {"CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR": 0, "CNA_DMA_CON1.LINE_STRIDE": written}
    compiled = trace(task(changes=fields), tensors=(image,))
    assert register_state(loaded_trace(compiled)).field("CNA_DMA_CON1.LINE_STRIDE").tolist() == [loaded]
    captured = replace(compiled, loaded=True)
    assert loaded_trace(captured) is captured


@pytest.mark.parametrize("allocations", range(6))
def test_memory_is_freed_on_every_path(allocations):
    npu = CountingNpu(allocations)
    with pytest.raises(RkdiffError):
        run_trace(trace(task(changes={"DPU_DATA_FORMAT.OUT_PRECISION": 6})), npu)
    assert npu.left == allocations


@pytest.mark.parametrize(
    ("changes", "inputs", "message"),
    [
        ({"origin": Origin(chip="rk3562")}, (), "can be executed, and this one is for the rk3562"),
        ({"buffers": ()}, (), "does not hold"),
        ({"buffers": (Buffer("x", "weights", 8, digest="00"), Buffer("y", "output", 8))}, (), "only a digest"),
        ({"buffers": (Buffer("x", "input", 1 << 40), Buffer("y", "output", 8))}, (), "the limit is"),
        ({}, [VALUES, VALUES], "2 inputs were given"),
        ({}, {"z": VALUES}, "no tensor named 'z'"),
        ({}, [VALUES[0]], "is 1x16x2x2, not 16x2x2"),
    ],
)
def test_what_cannot_be_loaded_is_refused(changes, inputs, message):
    with pytest.raises(RkdiffError, match=message):
        run_trace(trace(task(), **changes), inputs=inputs)


def with_cpu_op(kind, **attributes):
    ops = (
        Op("first", "Copy", "npu", ("x",), ("a",)),
        Op("middle", kind, "cpu", ("a",), ("b",), attributes),
        Op("last", "Copy", "npu", ("b",), ("y",)),
    )
    return trace(task("x", "a", op=0), task("b", "y", op=2), ops=ops)


def test_cpu_ops_run_between_the_stretches_of_the_npu():
    pytest.importorskip("onnxruntime")
    npu = CountingNpu()
    output = run_trace(with_cpu_op("LeakyRelu", alpha="2"), npu, [-VALUES])["y"]
    np.testing.assert_array_equal(output.values, -2 * VALUES)
    assert npu.jobs == 2


@pytest.mark.parametrize(("kind", "attributes"), [("exMystery", {}), ("Relu", {"mystery": "1"}), ("Shape", {})])
def test_an_op_that_cannot_run_is_named_and_a_result_can_stand_in(kind, attributes):
    with Session(with_cpu_op(kind, **attributes)) as session:
        session.run_op(0)
        with pytest.raises(CannotExecute, match=f"{kind} 'middle' cannot be executed"):
            session.run_op(1)
        session.write("b", VALUES)
        session.run_op(2)
        np.testing.assert_array_equal(session.read("y"), VALUES)
