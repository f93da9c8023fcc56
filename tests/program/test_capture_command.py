"""`rkdiff capture` as people run it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from rkdiff.capture.vendor.compile import build_shape
from rkdiff.execute.reference import reference
from rkdiff.execute.runner import run_trace
from rkdiff.trace.storage import parse_trace
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape
from tests.support import plans

RKDIFF = [sys.executable, "-m", "rkdiff"]
SHAPE = "b1_c16_h8_w8_oc16_wic16_k1x1_g1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my trace.rktrace"


def read(path):
    return parse_trace(path.read_bytes())


def text(output):
    return " ".join(output.split())


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def marked_processes(mark):
    """The living processes that have inherited a variable."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"CAPTURE_TEST={mark}".encode() in environment.read_bytes():
                found.append(environment.parent.name)
        except OSError:
            continue
    return found


@pytest.fixture
def hanging(path, tmp_path):
    """Starts a capture and returns once its program hangs. In the end no process of it may be left."""
    started = []

    def start(command):
        environment = {**os.environ, "CAPTURE_TEST": str(tmp_path)}
        arguments = [*RKDIFF, "capture", "--virtual", "rknpu", "--timeout", "100", "-o", path, "--", *command]
        started.append(
            subprocess.Popen(
                arguments,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env=environment,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        assert started[0].stdout.readline().startswith("hanging") and len(marked_processes(tmp_path)) >= 3
        return started[0]

    yield start
    for process in started:
        process.kill()
        process.communicate()
    wait_for(lambda: not marked_processes(tmp_path), 10)


def test_ctrl_c_keeps_the_trace(hanging, client, path):
    process = hanging(["sh", "-c", 'setsid sleep 600 & "$@"', "sh", *client("rknpu", "hang")])
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130 and "hang_here" in err
    assert read(path).failure.cause == "interrupted" and read(path).jobs[0].results


def test_a_hang_under_qemu_has_a_backtrace(hanging, client, emulation, path):
    process = hanging(client("rknpu", "hang", machine="aarch64"))
    process.terminate()
    process.communicate(timeout=60)
    assert any("hang_here" in frame for frame in read(path).failure.backtrace)


@pytest.mark.parametrize("machine", [None, "aarch64"])
def test_killing_rkdiff_loses_neither_trace(machine, hanging, client, path, request):
    if machine:
        request.getfixturevalue("emulation")
    path.write_bytes(b"an earlier trace")
    process = hanging(client("rknpu", "hang", machine=machine))
    partial = path.with_name(f"{path.name}.partial")
    wait_for(lambda: partial.exists() and read(partial).jobs[0].results)
    process.kill()
    process.wait()
    assert path.read_bytes() == b"an earlier trace" and read(partial).failure.cause == "capture killed"


def test_a_python_hang_times_out(rkdiff, tools, plan, path):
    command = [sys.executable, "-S", plans.PYTHON_CLIENT, "rocket", plan.path, os.devnull, "hang"]
    for seconds in (2, 20):  # The second is for a machine so busy that the program never got to its hang.
        done = rkdiff("capture", "--virtual", "rocket", "--timeout", seconds, "-o", path, "--", *command)
        if done.out:
            break
    trace = read(path)
    assert done.status == 1 and trace.failure.cause == "timeout" and trace.failure.backtrace and len(trace.jobs) == 1
    assert "Its last submit, number 0, had 2 tasks" in done.err
    wait_for(lambda: not Path("/proc", done.out.split()[1], "fd", "1").exists(), 10)
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_stdin_passes_through_and_json_has_stdout_to_itself(client, path):
    command = ["sh", "-c", 'cat; exec "$@"', "sh", *client("rknpu")]
    arguments = [*RKDIFF, "capture", "--virtual", "rknpu", "--json", "-o", path, "--", *command]
    done = subprocess.run(arguments, input="typed\n", capture_output=True, text=True, timeout=120)
    summary = json.loads(done.stdout)
    assert done.returncode == 0 and "typed\n" in done.stderr
    assert (summary["live"], summary["failure"], summary["jobs"][0]["tasks"]) == (True, None, 2)


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_run_on_npu_under_the_virtual_one(driver, rkdiff, tools, path, tmp_path):
    shape = "b1_c10_h9_w9_oc20_k3"
    command = [*RKDIFF, "run", "--on-npu", f"open:{shape}", "--output", tmp_path / "y.npy"]
    done = rkdiff("capture", "--virtual", driver, "-o", path, "--", *command)
    assert done.status == 0, done.err
    assert np.allclose(np.load(tmp_path / "y.npy"), reference(Shape.parse(shape)), atol=0.01, rtol=0.01)
    assert read(path).origin.driver == f"{driver} (virtual)" and read(path).jobs[0].results


def test_forbidden_ptrace_gets_the_fix(tools, program, path):
    # A process has one tracer at most, so under strace the kernel refuses gdb.
    arguments = [program("strace"), "-f", "-o", os.devnull, "-e", "trace=none", "--seccomp-bpf", *RKDIFF]
    done = subprocess.run(
        [*arguments, "capture", "-o", path, "--", "true"], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 2 and "ptrace_scope" in done.stderr and "SYS_PTRACE" in done.stderr


def test_a_full_disk_does_not_lose_the_run(rkdiff, client, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = rkdiff("capture", "--virtual", "rknpu", "-o", "/dev/full", "--", *client("rknpu"))
    (spare,) = tmp_path.glob("rkdiff-*.rktrace")
    assert done.status == 2 and f"No space left on device; the trace is in {spare}" in done.err
    assert len(read(spare).tasks) == 2


def test_a_program_that_submits_nothing_leaves_the_old_trace(rkdiff, tools, path):
    path.write_bytes(b"earlier")
    done = rkdiff("capture", "-o", path, "--", "true")
    assert done.status == 2 and "--virtual" in done.err and path.read_bytes() == b"earlier"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "either one MODEL"),
        (["python", "conv.py"], "either one MODEL"),
        ([SHAPE, "--", "true"], "either one MODEL"),
        (["--"], "there is no command after --"),
        (["--", "no-such-program"], "no-such-program: no such program"),
        (["--", __file__], "not executable"),
        (["--int8", "--", "true"], "--int8 is for a model"),
        ([sys.executable], "put -- in front"),
        (["absent.rknn"], "absent.rknn: No such file"),
        ([SHAPE, "--live"], "librknnrt.so is not installed"),
        ([SHAPE, "--runtime", __file__], "not the vendor's runtime"),
        ([SHAPE, "--calibration", "x.npy"], "--calibration is for an ONNX model"),
        (["-o", "/no/such/folder/trace", "--", "true"], "/no/such/folder/trace: No such file"),
        (["-o", __file__, "--", "python", __file__], "would take the place of"),
    ],
)
def test_mistakes_get_one_message(arguments, message, rkdiff, path):
    done = rkdiff("capture", "-o", path, *arguments)
    assert (done.status, done.out) == (2, "") and message in done.err and not path.exists()


def test_without_a_runtime_the_file_is_read(rkdiff, shared, path):
    done = rkdiff("capture", shared / "models/multiple_input_rk3588.rknn", "-o", path)
    assert done.status == 0 and "Read from the compiled file, not from a running runtime" in text(done.err)
    assert [job.cores for job in read(path).jobs] == [1, 2, 3] and not read(path).loaded


def test_an_onnx_model_in_int8(rkdiff, vendor, path, tmp_path):
    pytest.importorskip("onnx")
    from tests.support.op_models import OPS

    model = tmp_path / "model.onnx"
    model.write_bytes(next(iter(OPS.values()))())
    assert rkdiff("capture", model, "--int8", "--chip", "rk3566", "-o", path).status == 0
    assert read(path).origin.chip == "rk3566" and read(path).tensors_of("input")[0].dtype == "int8"


@pytest.mark.parametrize("machine", [None, "aarch64", "arm"])
def test_a_model_through_a_runtime(machine, rkdiff, tools, vendor, path, tmp_path, monkeypatch, request):
    if machine:
        request.getfixturevalue("emulation")
    shape, model = Shape.parse(SHAPE), tmp_path / "it's a model.rknn"
    model.write_bytes(build_shape(shape).rknn)
    monkeypatch.setenv("PLAN", str(plans.write_plan(tmp_path / "plan", SHAPE).path))
    shutil.copy(plans.stand_in_runtime(machine), tmp_path / "librknnrt.so")
    done = rkdiff("capture", model, "--live", "--virtual", "rknpu", "--runtime", tmp_path, "-o", path)
    assert (done.status, done.out) == (0, ""), done.err
    trace = read(path)
    assert trace.jobs[0].details["captured_at"] == "rknn_outputs_get" and trace.origin.runtime.startswith("9.8.7 (")
    other = operands.seeded_input(shape, 5)
    (output,) = run_trace(trace, inputs=[other]).values()
    assert np.allclose(output.values, reference(shape, input=other), atol=0.01, rtol=0.01)
    assert rkdiff("diff", model, path).status == 0


def test_a_runtime_that_rejects_the_model(rkdiff, tools, shared, path):
    options = ["--virtual", "rknpu", "--runtime", plans.stand_in_runtime(), "-o", path]
    done = rkdiff("capture", shared / "models/multiple_input_rk3588.rknn", *options)
    assert (
        done.status == 0 and "rknn_init failed with -6" in done.err and "(version 9.8.7) submitted no" in text(done.err)
    )
    assert not read(path).loaded


@pytest.mark.parametrize("last_call", ["rknn_outputs_get", "rknn_destroy"])
def test_the_hook_in_a_library_that_python_loads(last_call, rkdiff, tools, plan, path, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAN", str(plan.path))
    library = shutil.copy(plans.stand_in_runtime(), tmp_path / "librknnrt.so")
    script = f"import ctypes, sys; it = ctypes.CDLL(sys.argv[1]); it.rknn_init(); it.rknn_run(); it.{last_call}()"
    done = rkdiff("capture", "--virtual", "rknpu", "-o", path, "--", sys.executable, "-S", "-c", script, library)
    (job,) = read(path).jobs
    assert done.status == 0 and job.details["captured_at"] == last_call and job.results
    assert "runtime 9.8.7" in text(done.err)
