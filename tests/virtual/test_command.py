"""`rkdiff virtual` as people run it."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.hardware.shipped_schemas import schema_of
from tests.support import plans
from tests.support.virtual_npu import RKDIFF

SHAPE = "b1_c16_h8_w8_oc16_k3"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return plans.write_plan(tmp_path_factory.mktemp("plan") / "plan", SHAPE)


def client(plan, driver="rknpu", *options, machine=None):
    return [*map(str, (plans.c_client(machine), driver, plan.path, plan.path.with_name("out"), *options))]


def edited(plan, folder, field, value):
    edit = Edit(0, schema_of(plan.trace.origin.chip).field(field), value)
    return plans.write_plan(folder / "plan", SHAPE, with_edits(plan.trace, [edit]))


def hidden(command):
    """A wrapper that exits with 0 whatever happens."""
    return ["sh", "-c", f"{shlex.join(command)} 2>/dev/null; true"]


@pytest.mark.parametrize("options", [[], ["--strict-sync"]])
@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_a_sound_program_passes(driver, options, rkdiff, plan):
    done = rkdiff("virtual", *options, "--", *client(plan, driver, "submits=3"))
    assert done == (0, "", "rkdiff virtual: 3 jobs on the software NPU (rk3588), no problems.\n")
    assert plan.is_right(plan.path.with_name("out").read_bytes())


@pytest.mark.parametrize(
    ("script", "status", "ending"),
    [("exit 7", 7, "exit 7"), ("kill -KILL $$", 137, "SIGKILL"), ("kill -40 $$", 168, "signal 40")],
)
def test_the_programs_output_and_status_pass_through(script, status, ending, rkdiff):
    done = rkdiff("virtual", "--", "sh", "-c", f"echo out; echo err >&2; {script}")
    assert (done.status, done.out) == (status, "out\n")
    assert done.err == f"err\nrkdiff virtual: the program submitted no job.\nThe program ended with: {ending}\n"


@pytest.mark.parametrize("command", [["virtual"], ["capture", "-o", os.devnull, "--virtual", "rknpu"]])
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("CNA_DCOMP_CTRL.DECOMP_CONTROL", 1, "not executed"),
        ("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", 1 << 20, "job stopped"),
        ("CNA_CBUF_CON0.WEIGHT_BANK", 15, "CNA_CBUF_CON0"),
    ],
)
def test_an_error_that_the_program_hides_fails_the_run(command, field, value, message, rkdiff, program, plan, tmp_path):
    if "capture" in command:
        program("gdb")
    done = rkdiff(*command, "--", *hidden(client(edited(plan, tmp_path, field, value))))
    assert done.status == 1 and message in " ".join(done.err.split()) and "exited with 0" in done.err


def test_a_job_that_rocket_drops_in_silence_fails_the_run_and_is_reported(rkdiff, tmp_path):
    code = """
import ctypes, fcntl, os
from rkdiff.kernel import rocket
job, fd = rocket.RocketJob(), os.open("/dev/accel/accel0", os.O_RDWR)
for _ in range(30):
    fcntl.ioctl(fd, rocket.SUBMIT, rocket.RocketSubmit(ctypes.addressof(job), 1, 40))
"""
    done = rkdiff("virtual", "--report", tmp_path / "report", "--", sys.executable, "-c", code)
    assert done.status == 1 and done.err.count("no tasks") == 1 and "(30 times)" in done.err
    report = json.loads((tmp_path / "report").read_text())
    assert [report[key] for key in ("status", "program_status", "jobs", "failed_jobs")] == [1, 0, 30, 30]
    assert [(problem["severity"], problem["count"]) for problem in report["problems"]] == [("error", 30)]


def test_a_refused_probe_does_not_fail_the_run(rkdiff):
    code = "import fcntl, os; fcntl.ioctl(os.open('/dev/accel/accel0', 2), 0xC0186440, bytes(24))"
    done = rkdiff("virtual", "--", *hidden([sys.executable, "-S", "-c", code]))
    assert done.status == 0 and "warning: CREATE_BO: a buffer's size is zero" in done.err


def test_only_the_chosen_driver_is_there(rkdiff, plan):
    assert rkdiff("virtual", "--driver", "rocket", "--", *client(plan, "rknpu")).status == 9
    assert rkdiff("virtual", "--driver", "rknpu-misc", "--", *client(plan, "misc")).status == 0


def test_rocket_ends_a_job_that_takes_too_long(rkdiff, tmp_path):
    slow = plans.write_plan(tmp_path / "plan", "b1_c128_h32_w32_oc256_k3")
    done = rkdiff("virtual", "--rocket-clock", 1, "--", *client(slow, "rocket"))
    assert done.status == 1 and "rocket ends a job after 500 ms" in " ".join(done.err.split())
    assert rkdiff("virtual", "--rocket-clock", 2, "--", *client(slow, "rocket")).status == 0


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_program_for_another_processor(wrapped, rkdiff, program, plan):
    program("arm-linux-gnueabihf-gcc")
    emulator, command = program("qemu-arm"), client(plan, machine="arm")
    arguments = ["--guest", "arm", "--", "sh", "-c", shlex.join([emulator, *command])] if wrapped else ["--", *command]
    summary = "rkdiff virtual: 1 job on the software NPU (rk3588), no problems.\n"
    assert rkdiff("virtual", *arguments) == (0, "", summary)


@pytest.mark.parametrize("runner", ["ctest", "pytest"])
def test_a_suite_that_passes_fails_for_a_job_that_its_test_ignores(runner, rkdiff, program, plan, tmp_path):
    stopped = edited(plan, tmp_path, "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", 1 << 20)
    tests = [client(plan), hidden(client(stopped))]
    (tmp_path / "CTestTestfile.cmake").write_text(
        "".join(f"add_test(t{index} {' '.join(map(json.dumps, test))})\n" for index, test in enumerate(tests))
    )
    (tmp_path / "test_it.py").write_text(
        f"import subprocess\ndef test_it():\n    assert not any(map(subprocess.call, {tests}))\n"
    )
    alone = "env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"
    command = [program("ctest"), "--test-dir"] if runner == "ctest" else alone
    done = rkdiff("virtual", "--", *command, tmp_path)
    assert (done.status, "passed" in done.out) == (1, True)
    assert "2 jobs on the software NPU (rk3588), 1 refused or not finished" in done.err and "exited with 0" in done.err


def test_a_timeout(rkdiff):
    done = rkdiff("virtual", "--timeout", 0.1, "--", "sleep", 600)
    assert done.status == 124 and "ended with: timeout" in done.err


def started(*command):
    return subprocess.Popen(
        [*RKDIFF, "virtual", "--", *command],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_sigterm_leaves_no_process_and_no_folder():
    process = started("sh", "-c", 'sleep 600 & echo "$RKDIFF_VIRTUAL_NPU"; wait')
    folder = Path(process.stdout.readline().strip())
    process.terminate()
    # The pipe closes only when the grandchild has gone too.
    process.communicate(timeout=60)
    assert process.returncode == 143 and not folder.exists()


def test_the_program_handles_ctrl_c_itself_and_keeps_the_npu(plan):
    handler = shlex.quote(f"{shlex.join(client(plan))} && exit 5")
    process = started("sh", "-c", f"trap {handler} INT; sleep 0.2; echo; while sleep 0.05; do :; done")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["true"], "put -- in front"),
        (["--keep-going"], "put -- in front"),
        (["--", "no-such-program"], "no-such-program: no such program"),
        (["--rknpu-version", "new", "--", "true"], "such as 0.9.8"),
        (["--cores", 4, "--", "true"], "the rk3588 has 3 cores"),
        (["--chip", "rv1106", "--", "true"], "there is no virtual rv1106"),
        (["--report", "/no/such/folder/report", "--", "echo", "ran"], "its folder does not exist"),
        (["--report", "/dev/null", "--", "/no/such/program"], "rkdiff: /no/such/program: no such program"),
    ],
)
def test_mistakes_get_one_message(arguments, message, rkdiff):
    done = rkdiff("virtual", *arguments)
    assert (done.status, done.out) == (2, "") and message in done.err
