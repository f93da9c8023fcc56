"""What the kernel drivers cannot do, by their source, and how the back ends keep within it."""

import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.decode.view import TraceView
from rkdiff.execute.drivers import detect
from rkdiff.execute.steps import loads_table
from rkdiff.hardware.chip import RK3588
from rkdiff.trace import Origin, Trace
from rkdiff.trace.storage import encode_trace
from rkdiff.virtual.device import VirtualNpu
from tests.support.back_ends import DRIVERS, start, with_board
from tests.support.virtual_npu import messages, run_on

REUSES_WEIGHTS = "open:b1_c32_h112_w112_oc64_k3"


@pytest.fixture(autouse=True)
def compiler(program):
    program("cc")


def with_chip(**changes):
    """Lines for `with_board` that give the back end a chip with other limits."""
    return (
        "import dataclasses; from rkdiff.execute.drivers.rocket_jobs import RocketPlanner",
        f"device.chip = dataclasses.replace(device.chip, **{changes}); device._planner = RocketPlanner(device.chip)",
    )


@pytest.mark.parametrize(("version", "sizes"), [(803, [2, 2, 1]), (900, [2, 2, 1]), (906, [5])])
def test_long_jobs_are_cut_for_drivers_that_do_not_restart(version, sizes):
    jobs, chip = [], replace(RK3588, max_tasks_per_start=2)
    with VirtualNpu(
        ["rknpu"], before=lambda event: jobs.append(event.submission), rknpu_version=version, chip=chip
    ) as npu:
        printed = with_board(
            npu, *with_chip(max_tasks_per_start=2), "print(agrees(device, 'open:b5_c16_h8_w8_oc16_k3'))"
        )
    errors = [problem for problem in npu.problems if problem.severity == "error"]
    assert (printed, [len(job.tasks) for job in jobs], errors) == (["True"], sizes, [])


def test_such_jobs_are_cut_between_ops_on_all_cores():
    jobs = []
    with VirtualNpu(
        ["rknpu"], before=lambda event: jobs.append(event.submission), rknpu_version=803, keep_going=True
    ) as npu:
        with_board(
            npu,
            *with_chip(max_tasks_per_start=3),
            "memory = device.allocate(4096)",
            "ops = lambda *numbers: [Descriptor(memory.address, 4, 13, op=op) for op in numbers]",
            "device.submit([ops(1, 1, 2, 2, 3), ops(1, 2, 3)])",
        )
    assert [[task.op for task in job.tasks] for job in jobs] == [[1, 1, 1], [2, 2, 3, 2, 3]]


def test_a_job_that_a_signal_aborted_is_not_submitted_again():
    with VirtualNpu(["rknpu"], rknpu_version=803, interrupts=[0]) as npu:
        assert with_board(npu, "outcome(agrees, device)") == [
            "RkdiffError a signal interrupted the job, and the driver aborted it"
        ]
    assert npu.submits == 1


def test_signals_are_blocked_while_rknpu_waits():
    def look(event):
        with open(f"/proc/{child.pid}/status") as status:
            masks.extend(int(line.split()[1], 16) for line in status if line.startswith("SigBlk"))

    masks = []
    with VirtualNpu(["rknpu"], before=look) as npu:
        child = start(npu, "    agrees(device)")
        child.communicate()
    assert [mask >> (number - 1) & 1 for mask in masks for number in (signal.SIGINT, signal.SIGWINCH)] == [1, 1]


@pytest.mark.parametrize(("driver", "third"), [("rknpu", "RkdiffError the job is for 3 cores"), ("rocket", "True")])
def test_the_rk3583_has_two_cores(driver, third):
    with VirtualNpu([driver], cores=2) as npu:
        printed = with_board(npu, "outcome(agrees, device, CHAINED, 2)", "outcome(agrees, device, CHAINED, 3)")
    assert (printed[0], printed[1].startswith(third), messages(npu)) == ("True", True, "")


@pytest.mark.parametrize(("fuses", "lacks"), [("leakage\0cores\0", True), ("leakage\0", False)])
def test_a_fuse_in_the_device_tree_also_takes_the_third_core_away(monkeypatch, tmp_path, fuses, lacks):
    (tmp_path / "npu@fdab0000").mkdir()
    (tmp_path / "npu@fdab0000/nvmem-cell-names").write_text(fuses)
    monkeypatch.setattr(detect, "_DEVICE_TREE", str(tmp_path))
    assert detect._lacks_a_core() == lacks


def test_rocket_gets_jobs_that_end_in_time_and_start_without_reuse():
    jobs, clock = [], 600_000
    with VirtualNpu(["rocket"], before=lambda event: jobs.append(event.submitted.job), rocket_clock_hz=clock) as npu:
        whole = with_board(npu, f"outcome(agrees, device, {REUSES_WEIGHTS!r})", *with_chip(stock_clock_hz=clock))
    assert whole[0].startswith("ExecutionError")
    assert TraceView(Trace(Origin(), (jobs.pop(),))).on("CNA_CBUF_CON0.WEIGHT_REUSE")[1:].all()
    with VirtualNpu(["rocket"], before=lambda event: jobs.append(event.submitted.job), rocket_clock_hz=clock) as npu:
        printed = with_board(npu, *with_chip(stock_clock_hz=clock), f"print(agrees(device, {REUSES_WEIGHTS!r}))")
    assert (printed, len(jobs) > 1, messages(npu)) == (["True"], True, "")
    assert not any(TraceView(Trace(Origin(), (job,))).on("CNA_CBUF_CON0.WEIGHT_REUSE")[0] for job in jobs)


@pytest.fixture
def saved(vendor, tmp_path):
    pytest.importorskip("onnx")
    from tests.support.runtime_cases import built

    def save(name, chip="rk3588"):
        (path := tmp_path / "network.rktrace").write_bytes(encode_trace(read_rknn(built(name, chip))))
        return str(path)

    return save


def test_each_rocket_job_that_needs_a_table_loads_it(saved):
    jobs = []
    with VirtualNpu(["rocket"], before=lambda event: jobs.append(event.submitted.job)) as npu:
        printed = with_board(npu, *with_chip(stock_clock_hz=1), f"print(network_agrees(device, {saved('tables')!r}))")
    views = [TraceView(Trace(Origin(), (job,))) for job in jobs]
    users = [view for view in views if (view.off("DPU_EW_CFG.EW_BYPASS") & view.off("DPU_EW_CFG.EW_LUT_BYPASS")).any()]
    assert (printed, len(users) >= 3) == (["True"], True)
    assert all(len(view.tasks) == 1 and loads_table(view.tasks[0].commands, view.schema) for view in users)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_saved_network_runs_with_the_base_install_and_syncs_its_memory(saved, driver):
    path = saved("resnet")
    with VirtualNpu([driver], strict_sync=True) as npu:
        printed = with_board(
            npu,
            "import sys; sys.modules.update(onnx=None, onnxruntime=None, pandas=None, PIL=None)",
            f"print([network_agrees(device, {path!r}, cores) for cores in (1, 3)])",
        )
    assert (printed, [problem for problem in npu.problems if problem.severity == "error"]) == (["[True, True]"], [])


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_an_open_network_with_cpu_ops_runs_with_the_base_install(driver, tmp_path):
    pytest.importorskip("onnxruntime")
    from rkdiff.emit.generate import generate_model
    from tests.support.networks import Graph, cpu_session

    graph = Graph(input=(1, 3, 12, 13))
    x = graph.node("Sin", graph.node("MaxPool", graph.conv("input", 3, 16, 3), kernel_shape=[2, 2], strides=[2, 2]))
    model = graph.finish(graph.node("Softmax", graph.classifier(graph.swish(graph.conv(x, 16, 16, 3)), 16, 10)))
    trace, given = generate_model(model), np.random.default_rng(0).normal(size=(1, 3, 12, 13)).astype(np.float32)
    assert "Sin" in [op.type for op in trace.ops if op.device == "cpu"]
    saved, inputs, outputs = (tmp_path / name for name in ("saved.rktrace", "x.npy", "y.npy"))
    saved.write_bytes(encode_trace(trace))
    np.save(inputs, given)
    code = "import runpy, sys; sys.modules.update(onnx=None, onnxruntime=None, pandas=None, PIL=None)"
    command = sys.executable, "-c", f"{code}; runpy.run_module('rkdiff', run_name='__main__')"
    with VirtualNpu([driver], strict_sync=True) as npu:
        done = run_on(npu, *command, "run", saved, "--input", inputs, "-o", outputs, "--on-npu")
    assert done.returncode == 0, done.stdout + done.stderr
    np.testing.assert_allclose(np.load(outputs), cpu_session(model).run(None, {"input": given})[0], atol=0.003)


def test_the_verdict_says_when_pooling_ran_in_software(saved):
    with VirtualNpu(["rocket"]) as npu:
        done = run_on(npu, sys.executable, "-m", "rkdiff", "run", saved("pooling"), "--on-npu")
    assert "Pooling ran on the software NPU" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
@pytest.mark.parametrize(("chip", "cores"), [("rk3566", 1), ("rk3576", 2)])
def test_other_chips_run_their_own_streams_and_refuse_the_rk3588s(saved, chip, cores, driver):
    path = saved("tables int8", chip.replace("3566", "3568"))
    with VirtualNpu([driver], chip=chip, strict_sync=True) as npu:
        printed = with_board(npu, f"print(network_agrees(device, {path!r}, {cores}))", "outcome(agrees, device)")
    assert (printed[0], [problem for problem in npu.problems if problem.severity == "error"]) == ("True", [])
    assert printed[1].endswith(f"is for the rk3588, and the virtual NPU is an {chip}: build it with --chip {chip}")
