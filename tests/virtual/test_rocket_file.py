import errno
import time

import pytest

from rkdiff.cost import task_cycles
from rkdiff.decode.view import TraceView
from rkdiff.hardware.chip import RK3588
from rkdiff.kernel import drm, rocket
from rkdiff.sources import open_source
from rkdiff.virtual.job_cycles import cycles_near_limit
from rkdiff.virtual.job_lint import LoneJob
from rkdiff.workload.random_shapes import log_uniform
from tests.support.submits import RocketConvolution
from tests.support.virtual_npu import messages, program_on


@pytest.fixture
def client():
    with program_on("rocket") as program:
        yield program


def test_a_job_is_executed_with_a_buffer_at_address_zero(client):
    convolution = RocketConvolution(client)
    assert min(address for _, address, _ in convolution.buffers.values()) == 0
    assert (convolution.submit(), convolution.is_right(), client.npu.problems) == (0, True, [])


def test_addresses_belong_to_one_open_device(client):
    first, second = RocketConvolution(client), RocketConvolution(client)
    assert first.address == second.address
    second.submit()
    assert (first.is_right(), second.is_right()) == (False, True)
    first.submit()
    assert first.is_right()


@pytest.mark.parametrize(
    ("changes", "error"),
    [({"reserved": 1}, errno.EINVAL), ({"job_struct_size": 32}, errno.EINVAL), ({"jobs": 8}, errno.EFAULT)],
)
def test_a_bad_submit_is_refused(client, changes, error):
    assert RocketConvolution(client).submit(**changes) == error
    assert "SUBMIT: " in messages(client.npu)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": 0}, "regcmd_count is zero"),
        ({"read": (99,)}, "no handle 99"),
        ({"read": (1,), "written": (1,)}, "listed twice"),
        ({"job": {"task_count": 0}}, "no tasks"),
        ({"job": {"task_count": 2**32 - 1}}, "too large"),
        ({"job": {"task_struct_size": 4}}, "task_struct_size is 4"),
        ({"job": {"tasks": 0}}, "cannot be read"),
    ],
)
def test_a_bad_job_is_dropped_though_the_call_succeeds(client, changes, message):
    convolution = RocketConvolution(client)
    assert (convolution.submit(**changes), convolution.is_right()) == (0, False)
    assert message in messages(client.npu)


def test_an_output_that_is_not_listed_is_a_warning(client):
    RocketConvolution(client).submit(written=())
    assert "not in out_bo_handles" in messages(client.npu)


def test_buffer_calls_check_their_arguments(client):
    fd = client.open("/dev/accel/accel0")
    handle = client.call(fd, rocket.CREATE_BO, rocket.CreateBo(1)).handle
    for request, struct in ((rocket.PREP_BO, rocket.PrepBo), (rocket.FINI_BO, rocket.FiniBo)):
        errors = [client.attempt(fd, request, struct(*given)) for given in ((handle,), (handle, 1), (9,))]
        assert errors == [0, errno.EINVAL, errno.ENOENT]
    assert [client.attempt(fd, drm.GEM_CLOSE, drm.GemClose(handle)) for _ in range(2)] == [0, errno.EINVAL]


def test_a_job_that_hangs_keeps_its_outputs_busy_and_then_passes_for_done(monkeypatch):
    with program_on("rocket", timeouts=[0]) as client:
        convolution = RocketConvolution(client)

        def wait(deadline):
            return client.attempt(convolution.fd, rocket.PREP_BO, rocket.PrepBo(convolution.written, 0, deadline))

        monkeypatch.setattr(rocket, "JOB_SECONDS", 1.5)
        assert convolution.submit() == 0
        assert [wait(0), wait(time.monotonic_ns() + 400_000_000), wait(2**63 - 1)] == [errno.EBUSY, errno.ETIMEDOUT, 0]
        assert not convolution.is_right()


@pytest.mark.parametrize(("batches", "size", "stops"), [(False, 48, False), (True, 40, False), (True, 48, True)])
def test_only_the_patched_driver_follows_links_and_only_in_a_batched_job(batches, size, stops):
    """The task is listed twice and has no link."""
    with program_on("rocket", rocket_batches=batches) as client:
        convolution = RocketConvolution(client)
        assert convolution.submit(tasks=2, job={"flags": rocket.JOB_BATCHED}, job_struct_size=size) == 0
        assert client.call(convolution.fd, drm.VERSION, drm.Version()).version_major == batches
    assert ("has no link to the next" in messages(client.npu)) == stops


def test_no_job_that_is_over_the_limit_is_spared_the_estimate():
    names = [*map(str, log_uniform(40, seed=5)), "c1_h200_w200_oc1_k1", "add_c1_h90_w90", "maxpool_c1_h90_w90_k3_s2"]
    for trace in (open_source(f"open:{name}") for name in names):
        job, cycles = LoneJob(RK3588, trace.tasks, 1, None, trace.buffers), task_cycles(TraceView(trace)).sum()
        assert cycles_near_limit(job, cycles * 0.7) > 0, trace.origin.shape
