"""Both back ends, in a child process, against the simulated kernel."""

import errno
import fcntl
import os
import signal
import time

import pytest

from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers import find_npu, open_board
from rkdiff.kernel import drm, rknpu, rocket
from rkdiff.kernel.ioctl import parse
from rkdiff.kernel.rknpu import Call
from rkdiff.virtual.device import VirtualNpu
from tests.support.back_ends import DRIVERS, start, with_board
from tests.support.virtual_npu import messages, python_on


@pytest.fixture(autouse=True)
def compiler(program):
    program("cc")


def calls_by_name(npu, driver):
    names = {rocket.CREATE_BO: "MEM_CREATE", drm.GEM_CLOSE: "MEM_DESTROY", rocket.SUBMIT: "SUBMIT"}
    names |= {rocket.FINI_BO: "FINI_BO", rocket.PREP_BO: "PREP_BO"}
    if driver != "rocket":
        names = {call.request: getattr(rknpu.call_of(call.request), "name", "") for call in npu.recent_calls}
    return [(names.get(call.request), call) for call in npu.recent_calls]


def assert_all_freed(npu, driver):
    done = [name for name, call in calls_by_name(npu, driver) if not call.error]
    assert done.count("MEM_CREATE") == done.count("MEM_DESTROY") > 0


@pytest.mark.parametrize(
    ("driver", "version", "description"),
    [
        ("rknpu", 908, "rknpu 0.9.8 on /dev/dri/renderD129"),
        ("rknpu-misc", 908, "rknpu 0.9.8 on /dev/rknpu"),
        ("rknpu-misc", 802, "rknpu 0.8.2 on /dev/rknpu"),
        ("rocket", 908, "rocket on /dev/accel/accel0"),
    ],
)
def test_results_are_right_and_the_device_says_that_it_is_virtual(driver, version, description):
    with VirtualNpu([driver], rknpu_version=version) as npu:
        printed = with_board(
            npu,
            "print(device.name, device.description, sep='|')",
            "print(agrees(device), agrees(device, 'open:b1_c3_h9_w9_oc8_k3_bias_int8'))",
            "print([agrees(device, CHAINED, cores) for cores in (1, 2, 3)])",
        )
    assert printed == [f"virtual NPU|simulated {description}", "True True", "[True, True, True]"]
    assert (npu.submits, messages(npu)) == (5, "")
    assert_all_freed(npu, driver)


def test_rknpu_calls_are_those_of_the_vendors_runtime(shared):
    log = next(shared.glob("board/*.ioctl.log")).read_text()
    with VirtualNpu(["rknpu"]) as npu:
        with_board(npu, "agrees(device)")
    calls = [
        (name, parse(rknpu.ARGUMENTS[Call[name]], call.argument)) for name, call in calls_by_name(npu, "rknpu") if name
    ]
    created = {f"flags={argument.flags:#010x} handle" for name, argument in calls if name == "MEM_CREATE"}
    assert len(created) == 2
    assert all(flags in log for flags in created)
    (at,) = (index for index, (name, _) in enumerate(calls) if name == "SUBMIT")
    assert f"flags={calls[at][1].flags:#010x} timeout=" in log
    assert (calls[at][1].timeout, calls[at][1].fence_fd) == (2000, -1)
    flushed = {call.obj_addr for name, call in calls[:at] if name == "MEM_SYNC" and call.flags == rknpu.SYNC_TO_DEVICE}
    assert flushed == {call.obj_addr for name, call in calls if name == "MEM_DESTROY"}
    assert [call.flags for name, call in calls[at:] if name == "MEM_SYNC"] == [rknpu.SYNC_FROM_DEVICE]


def test_rocket_flushes_every_buffer_before_a_job_and_waits_after_it():
    with VirtualNpu(["rocket"]) as npu:
        with_board(npu, "agrees(device)")
    names = [name for name, _ in calls_by_name(npu, "rocket")]
    at = names.index("SUBMIT")
    assert names[:at].count("FINI_BO") == names.count("MEM_CREATE")
    assert names[at + 1] == "PREP_BO"


@pytest.mark.parametrize("driver", DRIVERS)
def test_timeouts_and_failed_allocations_free_everything_and_leave_the_device_usable(driver):
    with VirtualNpu([driver], timeouts=[0], failed_allocations=[1]) as npu:
        failed, late, right = with_board(npu, *["outcome(agrees, device)"] * 3)
    assert failed.startswith("RkdiffError allocating")
    assert failed.endswith(f"bytes of NPU memory failed: {os.strerror(errno.ENOMEM)}")
    assert late.startswith("ExecutionError")
    assert ("ran for 0.5 s" if driver == "rocket" else "task 0: the job did not finish in 2 s") in late
    assert right == "True"
    assert_all_freed(npu, driver)


def test_bad_ranges_never_reach_the_driver():
    with VirtualNpu(["rknpu"]) as npu:
        printed = with_board(
            npu,
            "memory = device.allocate(1024, 'words')",
            "task = lambda offset, words: Descriptor(memory.address + offset, words, 13, number=7)",
            "outcome(device.submit, [[task(0, 129)]])",
            "outcome(device.submit, [[task(-64, 8)]])",
            "outcome(device.submit, [[task(8, 8)]])",
            "outcome(device.submit, [[task(0, 3)]])",
            "outcome(device.submit, [[task(0, 8)]] * 4)",
            "outcome(device.submit, [[], []])",
            "outcome(device.write, memory, 1023, b'12')",
        )
    wanted = [
        "task 7: no buffer holds",
        "no buffer holds",
        "not aligned",
        "3 words",
        "4 cores",
        "None",
        "outside words",
    ]
    assert [part in line for part, line in zip(wanted, printed, strict=True)] == [True] * 7
    assert "SUBMIT" not in dict(calls_by_name(npu, "rknpu"))
    assert_all_freed(npu, "rknpu")


def test_rknpu_gets_only_sets_of_cores_that_it_can_start():
    jobs = []

    def note(event):
        jobs.append([(task.core, task.op) for task in event.submission.tasks])

    with VirtualNpu(["rknpu"], before=note, keep_going=True) as npu:
        with_board(
            npu,
            "memory = device.allocate(4096)",
            "ops = lambda *numbers: [Descriptor(memory.address, 4, 13, op=op) for op in numbers]",
            "device.submit([ops(1, 1, 2), ops(1), ops(1, 2)])",
            "device.submit([ops(2), [], ops(2)])",
            "device.submit([[], ops(3, 4)])",
        )
    assert jobs == [[(0, 1), (0, 1), (0, 2), (1, 1), (2, 1), (2, 2)], [(0, 2)], [(2, 2)], [(1, 3), (1, 4)]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_job(number):
    def interrupt(event):
        child.send_signal(number)
        time.sleep(0.2)

    with VirtualNpu(["rocket"], before=interrupt) as npu:
        child = start(npu, "    import signal; signal.signal(2, signal.default_int_handler); print(agrees(device))")
        assert (child.communicate()[0], child.returncode) == ("", -number)
    names = [name for name, _ in calls_by_name(npu, "rocket")]
    assert names[names.index("SUBMIT") + 1] == "PREP_BO"
    if number == signal.SIGINT:
        assert_all_freed(npu, "rocket")


def test_a_job_waits_for_the_lock():
    with VirtualNpu(["rknpu"]) as npu:
        lock = os.open(npu.environment()["RKDIFF_VIRTUAL_NPU"] + "/dev/dri", os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        code = """    from rkdiff.execute.drivers import node
    node.LOCK_SECONDS = 0.1
    outcome(agrees, device)
    node.LOCK_SECONDS = 60
    print(flush=True)
    outcome(agrees, device)
"""
        child = start(npu, code)
        assert "the NPU is busy" in child.stdout.readline()
        time.sleep(0.2)
        assert npu.submits == 0
        os.close(lock)
        assert child.stdout.read().split() == ["True"]
        child.communicate()


def test_no_npu_is_an_error():
    code = "from rkdiff.execute.drivers import *\nprint(find_npu())\ntry: open_board()\nexcept Exception as e: print(e)"
    with VirtualNpu([]) as npu:
        assert python_on(npu, code).startswith("None\nno NPU found")


def test_a_chip_that_is_not_modelled_is_refused():
    with VirtualNpu(["rknpu"]) as npu:
        with open(npu.environment()["RKDIFF_VIRTUAL_NPU"] + "/proc/device-tree/compatible", "w") as file:
            file.write("rockchip,rk3562-evb1\0rockchip,rk3562\0")
        assert "the NPU is an RK3562's" in start(npu, "    pass").communicate()[1]


def test_a_forbidden_node_gets_its_remedy(monkeypatch):
    def forbid(path, flags):
        raise PermissionError

    monkeypatch.setattr(os, "open", forbid)
    with pytest.raises(RkdiffError, match=r"no permission to open the NPU at /dev/\S+: run "):
        find_npu()


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), 1e9])
def test_a_senseless_timeout_is_refused(timeout):
    with pytest.raises(RkdiffError, match="the timeout is"):
        open_board(timeout=timeout)
