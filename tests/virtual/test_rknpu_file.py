import ctypes
import errno
import mmap
import os
import re
import select
from dataclasses import replace

import pytest

from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.kernel import drm, rknpu
from rkdiff.kernel.ioctl import Request, request_code
from rkdiff.kernel.rknpu import Call
from tests.support.submits import RknpuConvolution
from tests.support.virtual_npu import messages, program_on, run_on

CREATE, MAP, SYNC, DESTROY = map(rknpu.code, (Call.MEM_CREATE, Call.MEM_MAP, Call.MEM_SYNC, Call.MEM_DESTROY))


@pytest.fixture
def client():
    with program_on("rknpu", "rknpu-misc") as program:
        yield program


def set_register(convolution, name, value):
    convolution.words["value"][convolution.words["offset"] == schema_of().register(name).offset] = value


def test_a_job_is_executed(client):
    convolution = RknpuConvolution(client)
    assert not convolution.is_right()
    assert convolution.submit() == 0
    assert convolution.is_right()
    assert (convolution.argument.task_counter, client.npu.submits, client.npu.problems) == (1, 1, [])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"task_number": 0}, errno.EINVAL, "task_number is zero"),
        ({"core_mask": 8}, errno.EINVAL, "core_mask is 0x8"),
        ({"core_mask": 5}, errno.EINVAL, "core_mask is 0x5"),
        ({"flags": 4}, errno.EINVAL, "JOB_PC"),
        ({"timeout": 0}, errno.ETIMEDOUT, "timeout is zero"),
        ({"task_obj_addr": 0}, errno.EINVAL, "task_obj_addr is zero"),
        ({"task_obj_addr": 0x1234}, errno.EINVAL, "not the obj_addr of a live buffer; the real driver"),
        ({"core_mask": 2}, errno.EINVAL, "core 1 takes its tasks from subcore_task[1], which is empty"),
        ({"core_mask": 7, "ranges": ((0, 1),) * 3}, errno.EINVAL, "subcore_task[3], which is empty"),
        ({"ranges": ((100, 3),)}, errno.EINVAL, "ends at descriptor 102, but the buffer holds 102"),
        ({"ranges": ((1, 1),)}, errno.ETIMEDOUT, "no buffer holds 4 words at 0x0"),
        ({"iommu_domain_id": 1}, errno.ETIMEDOUT, "no buffer holds"),
        ({"iommu_domain_id": 16}, errno.EINVAL, "no IOMMU domain 16"),
        ({"task_base_addr": 4096}, errno.EOPNOTSUPP, "task_base_addr"),
    ],
)
def test_a_bad_submit_is_refused_and_explained(client, changes, error, message):
    convolution = RknpuConvolution(client)
    assert convolution.submit(**changes) == error
    assert message in messages(client.npu)
    assert not convolution.is_right()


def test_descriptors_need_a_kernel_mapping(client):
    assert RknpuConvolution(client, descriptor_flags=0).submit() == errno.EINVAL
    assert "without KERNEL_MAPPING" in messages(client.npu)


def test_a_chip_with_one_core_takes_its_range_from_the_job_itself():
    with program_on("rknpu", chip=replace(RK3588, cores=1)) as client:
        convolution = RknpuConvolution(client)
        assert convolution.submit(core_mask=2) == errno.EINVAL
        assert convolution.submit(task_start=102) == errno.EINVAL
        assert (convolution.submit(ranges=((7, 7),), core_mask=0), convolution.is_right()) == (0, True)
    assert [problem.severity for problem in client.npu.problems] == ["error", "error"]


def test_an_automatic_core_needs_every_range(client):
    assert RknpuConvolution(client).submit(core_mask=0) == 0
    assert "warning: SUBMIT: with core_mask 0" in messages(client.npu)


def test_an_address_outside_every_buffer_times_out(client):
    convolution = RknpuConvolution(client)
    set_register(convolution, "DPU_DST_BASE_ADDR", 0x1000)
    assert convolution.submit() == errno.ETIMEDOUT
    assert "submit 0, task 0, DPU_DST_BASE_ADDR.DST_BASE_ADDR: job stopped" in messages(client.npu)


@pytest.mark.parametrize(("keep_going", "error"), [(False, errno.EOPNOTSUPP), (True, 0)])
def test_a_mode_that_the_software_npu_lacks_is_named(keep_going, error):
    with program_on("rknpu", keep_going=keep_going) as client:
        convolution = RknpuConvolution(client)
        set_register(convolution, "CNA_DCOMP_CTRL", 1)
        assert (convolution.submit(), convolution.is_right()) == (error, False)
        assert "CNA_DCOMP_CTRL.DECOMP_CONTROL: not executed" in messages(client.npu)


def test_repeated_lint_findings_are_counted(client):
    convolution = RknpuConvolution(client)
    set_register(convolution, "CNA_CBUF_CON0", schema_of().register("CNA_CBUF_CON0").pack(DATA_BANK=9, WEIGHT_BANK=9))
    assert [convolution.submit() for _ in range(3)] == [0, 0, 0]
    (problem,) = client.npu.problems
    assert (problem.field.split(".")[0], problem.submit, problem.count) == ("CNA_CBUF_CON0", 0, 3)


def test_an_injected_timeout_hits_one_job():
    with program_on("rknpu", timeouts=[0]) as client:
        convolution = RknpuConvolution(client)
        assert (convolution.submit(), convolution.is_right()) == (errno.ETIMEDOUT, False)
        assert (convolution.submit(), convolution.is_right()) == (0, True)


def test_a_fence_is_ready_when_the_job_is_done(client):
    convolution = RknpuConvolution(client)
    assert convolution.submit(flags=rknpu.JOB_PC | rknpu.JOB_NONBLOCK | rknpu.JOB_FENCE_OUT) == 0
    client.opened.append(convolution.argument.fence_fd)
    assert select.select([convolution.argument.fence_fd], [], [], 0)[0]
    assert convolution.is_right()


def test_hooks_see_memory_before_and_after():
    seen = []

    def look(event):
        (name,) = (name for name, users in event.submitted.users.items() if "DPU_DST_BASE_ADDR" in users)
        seen.append(any(next(region for region in event.regions if region.name == name).read(0, 64)))

    with program_on("rknpu", before=look, after=look) as client:
        RknpuConvolution(client).submit()
    assert seen == [False, True]


def test_what_a_hook_raises_comes_out_at_the_end():
    with pytest.raises(ZeroDivisionError), program_on("rknpu", before=lambda event: 1 / 0) as client:
        assert RknpuConvolution(client).submit() == errno.EIO


def test_memory_calls_check_their_arguments(client):
    fd = client.open("/dev/dri/card1")
    uncached = client.call(fd, CREATE, rknpu.MemCreate(size=1))
    offset = client.call(fd, MAP, rknpu.MemMap(uncached.handle)).offset
    assert uncached.size == 4096
    assert client.attempt(fd, CREATE, rknpu.MemCreate(size=0)) == errno.EINVAL
    assert client.attempt(fd, CREATE, rknpu.MemCreate(size=1 << 63)) == errno.ENOMEM
    assert client.attempt(fd, CREATE, 8) == errno.EFAULT
    assert client.attempt(fd, MAP, rknpu.MemMap(9)) == errno.ENOENT
    assert client.attempt(fd, SYNC, rknpu.MemSync(1, obj_addr=uncached.obj_addr)) == errno.EINVAL
    for other, at, size, error in [
        (fd, offset, 4097, errno.EINVAL),
        (fd, 0, 1, errno.EINVAL),
        (client.open("/dev/dri/card1"), offset, 1, errno.EACCES),
    ]:
        with pytest.raises(OSError, match=rf"Errno {error}\]"):
            client.map(other, at, size)
    assert [client.attempt(fd, DESTROY, rknpu.MemDestroy(uncached.handle)) for _ in range(2)] == [0, errno.EINVAL]


def test_the_old_struct_is_not_overrun(client):
    argument = rknpu.MemCreate(size=1, iommu_domain_id=77, core_mask=77)
    client.call(client.open("/dev/dri/card1"), rknpu.code(Call.MEM_CREATE, argument=rknpu.OldMemCreate), argument)
    assert (argument.handle, argument.iommu_domain_id, argument.core_mask) == (1, 77, 77)


def test_a_buffer_is_shared_by_name_and_by_descriptor(client):
    first, second, render = map(client.open, ("/dev/dri/card1", "/dev/dri/card1", "/dev/dri/renderD129"))
    made = client.call(first, CREATE, rknpu.MemCreate(size=4096))
    client.map(first, client.call(first, MAP, rknpu.MemMap(made.handle)).offset, 4)[:] = b"same"
    name = client.call(first, drm.GEM_FLINK, drm.GemFlink(made.handle)).name
    exported = client.call(first, drm.PRIME_HANDLE_TO_FD, drm.PrimeHandle(made.handle, os.O_RDWR)).fd
    client.opened.append(exported)
    assert mmap.mmap(exported, 4)[:] == b"same"
    assert client.attempt(render, drm.GEM_OPEN, drm.GemOpen(name)) == errno.EACCES
    by_name = client.call(second, drm.GEM_OPEN, drm.GemOpen(name)).handle
    by_fd = client.call(render, drm.PRIME_FD_TO_HANDLE, drm.PrimeHandle(fd=exported)).handle
    client.close(first)
    for fd, handle in ((second, by_name), (render, by_fd)):
        assert client.call(fd, CREATE, rknpu.MemCreate(handle)).dma_addr == made.dma_addr
        assert client.map(fd, client.call(fd, MAP, rknpu.MemMap(handle)).offset, 4) == b"same"
    assert client.attempt(render, drm.PRIME_FD_TO_HANDLE, drm.PrimeHandle(fd=-1)) == errno.EBADF


def test_the_misc_node_hands_out_descriptors(client):
    fd, create = client.open("/dev/rknpu"), rknpu.code(Call.MEM_CREATE, misc=True)
    made = client.call(fd, create, rknpu.MemCreate(size=5000))
    client.opened.append(made.handle)
    assert os.fstat(made.handle).st_size == made.size == 8192
    assert client.call(fd, create, rknpu.MemCreate(made.handle)).size == 8192
    assert client.call(fd, rknpu.code(Call.ACTION, misc=True), rknpu.Action(rknpu.Act.GET_IOMMU_EN, 1)).value == 0
    assert client.attempt(fd, create, rknpu.MemCreate(flags=0x403, size=1)) == errno.EINVAL
    assert client.attempt(fd, rknpu.code(Call.MEM_MAP, misc=True), rknpu.MemMap(made.handle)) == errno.EINVAL


def test_a_boards_recorded_calls_get_the_recorded_answers(client, shared):
    fd, objects, made, compared = client.open("/dev/dri/card1"), {}, None, 0
    for line in next(shared.glob("board/*.ioctl.log")).read_text().splitlines():
        given = {name: int(value, 0) for name, value in re.findall(r"(\w+)=(-?\d\w*)", line)}
        if line.startswith("ACTION"):
            error = client.attempt(fd, rknpu.code(Call.ACTION), rknpu.Action(given["flags"], given["value"]))
        elif line.startswith("MEM_CREATE #"):
            error = client.attempt(fd, CREATE, made := rknpu.MemCreate(flags=given["flags"], size=given["size"]))
        elif line.startswith("MEM_CREATE_RET"):
            objects[given["obj"]] = made.obj_addr
            assert made.handle == given["handle"]
        elif line.startswith("MEM_MAP #"):
            error = client.attempt(fd, MAP, mapped := rknpu.MemMap(given["handle"]))
        elif line.startswith("MMAP #"):
            assert mapped.offset == given["offset"]
            client.map(fd, given["offset"], given["length"])
        elif "MEM_SYNC flags" in line and "obj" in given:
            argument = rknpu.MemSync(given["flags"], 0, objects[given["obj"]], given["offset"], given["size"])
            error = client.attempt(fd, SYNC, argument)
        elif line.startswith("IOCTL_RET") and "SUBMIT" not in line:
            assert -bool(error) == given["ret"], line
            compared += 1
    assert (compared, client.npu.problems) == (37, [])


def test_a_32_bit_program_keeps_its_pointer_when_it_asks_for_the_bus_id(client):
    request = request_code(drm.KIND, Request.of(drm.GET_UNIQUE).number, drm.Unique32)
    answer = client.call(client.open("/dev/dri/card1"), request, drm.Unique32(9, 0x1234))
    assert (answer.unique_len, answer.unique) == (0, 0x1234)


@pytest.mark.parametrize(("version", "overflows"), [(803, True), (900, True), (906, False)])
def test_old_drivers_cannot_start_more_than_4095_tasks(version, overflows):
    with program_on("rknpu", rknpu_version=version, chip=replace(RK3588, max_tasks_per_start=1)) as client:
        convolution = RknpuConvolution(client)
        assert convolution.submit() == 0
        ctypes.memmove(ctypes.addressof(convolution.descriptor) + 40, bytes(convolution.descriptor), 40)
        assert convolution.submit(ranges=((0, 2),), task_number=2) == (errno.ETIMEDOUT if overflows else 0)
    assert ("a count of 2 overflows" in messages(client.npu)) == overflows
    assert RK3588.max_tasks_per_start == 4095


def test_a_signal_aborts_a_job_only_on_old_drivers():
    with program_on("rknpu", rknpu_version=803, interrupts=[0]) as client:
        convolution = RknpuConvolution(client)
        assert (convolution.submit(), convolution.is_right()) == (errno.EINTR, False)
        assert convolution.submit() == 0 and "is submitted again" in messages(client.npu)
    with program_on("rknpu", interrupts=[0]) as client:
        assert RknpuConvolution(client).submit() == 0 and not client.npu.problems


def test_the_rk3583_has_no_third_core():
    with program_on("rknpu", cores=2) as client:
        convolution = RknpuConvolution(client)
        errors = [convolution.submit(core_mask=mask, ranges=((0, 1),) * 5) for mask in (0, 2, 3, 4, 7)]
        assert errors == [0, 0, 0, errno.EINVAL, errno.EINVAL]
        assert "rockchip,rk3583" in run_on(client.npu, "cat", "/proc/device-tree/compatible").stdout


def test_an_import_lands_in_the_domain_that_was_used_last(client):
    fd, dma_buf = client.open("/dev/dri/card1"), ctypes.CDLL(None).memfd_create(b"frame", 0)
    client.opened.append(dma_buf)
    os.ftruncate(dma_buf, 4096)
    first, second = (client.call(fd, CREATE, rknpu.MemCreate(size=8192, iommu_domain_id=n)) for n in (0, 1))
    client.call(fd, DESTROY, rknpu.MemDestroy(first.handle))
    handle = client.call(fd, drm.PRIME_FD_TO_HANDLE, drm.PrimeHandle(fd=dma_buf)).handle
    assert client.call(fd, CREATE, rknpu.MemCreate(handle)).dma_addr < second.dma_addr == first.dma_addr


def test_jobs_that_are_linted_together_get_the_findings_that_each_has_alone(client):
    convolution = RknpuConvolution(client)
    banks = convolution.words["offset"] == schema_of().register("CNA_CBUF_CON0").offset
    sound = int(convolution.words["value"][banks][-1])
    for number, value in enumerate([sound, sound, sound | 0xFF, sound, sound | 0xFF, sound | 0xFE]):
        convolution.words["value"][banks] = value
        set_register(convolution, "CNA_PAD_CON1", number % 2)
        convolution.submit()
    found = [(problem.submit, problem.count) for problem in client.npu.problems if problem.rule]
    assert found and set(found) == {(2, 3)}, messages(client.npu)
