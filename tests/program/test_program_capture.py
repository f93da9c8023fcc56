"""The real gdb on programs of our own, with the virtual NPU in place of the kernel."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from rkdiff.capture.live.process import Process
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.errors import RkdiffError
from rkdiff.execute.session import Session
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.program.capture import capture_program
from rkdiff.trace.storage import parse_trace
from rkdiff.virtual.device import VirtualNpu
from tests.support import plans
from tests.support.plans import recorded
from tests.support.virtual_npu import RKDIFF, run_on

LIMIT = 120


def capture(command, **options):
    return capture_program(command, **{"timeout": LIMIT, **options})


def replayed(trace):
    with Session(trace) as session:
        session.run()
        return session.read_bytes("output")


def check(trace, plan, tmp_path):
    assert trace.failure is None and trace.notes == ()
    assert [(task.commands, task.offset) for task in trace.tasks] == [(t.commands, t.offset) for t in plan.trace.tasks]
    assert [task.relocations for task in trace.tasks] == [task.relocations for task in plan.trace.tasks]
    assert plan.is_right((tmp_path / "out").read_bytes())
    assert plan.is_right(recorded(trace)) and replayed(trace) == recorded(trace)


@pytest.fixture
def as_on_a_board(monkeypatch, tools):
    """A device that capture knows nothing of, so that buffers have to be read through the program."""
    with VirtualNpu(["rknpu", "rknpu-misc", "rocket"]) as npu:
        for name, value in npu.environment().items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_c_program(driver, client, plan, tmp_path):
    trace = capture(client(driver), virtual=driver)
    check(trace, plan, tmp_path)
    assert (trace.loaded, trace.origin.kind, trace.origin.device) == (True, "program", "software NPU")
    assert trace.origin.driver == f"{driver} (virtual)"
    roles = {buffer.name: buffer.role for buffer in trace.buffers}
    assert roles == {role: role for role in ("input", "weights", "bias", "output", "commands")}
    assert trace.buffer("weights").data == plan.trace.buffer("weights").data


def test_with_a_python_that_was_built_against_an_old_glibc(client, plan, tmp_path, monkeypatch):
    def spawn(*arguments, setsid=False, spawn=os.posix_spawnp, **options):
        if setsid:
            raise NotImplementedError
        return spawn(*arguments, **options)

    monkeypatch.setattr(os, "posix_spawnp", spawn)
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    check(capture(client("rknpu"), virtual="rknpu"), plan, tmp_path)


@pytest.mark.parametrize("driver, options", [("rknpu", ["nonblock", "fork"]), ("rocket", [])])
def test_python_program_gets_whichever_driver_it_asks_for(driver, options, tools, plan, tmp_path):
    told = []
    command = [sys.executable, "-S", str(plans.PYTHON_CLIENT), driver, str(plan.path), str(tmp_path / "out"), *options]
    check(capture(command, tell=told.append), plan, tmp_path)
    assert told == ["There is no NPU here: running on the virtual NPU (rknpu or rocket)."]


@pytest.mark.parametrize("driver, options", [("rknpu", ["unmap"]), ("rocket", []), ("misc", [])])
def test_buffers_are_read_without_help_from_the_device(driver, options, client, plan, tmp_path, as_on_a_board):
    trace = capture(client(driver, *options), virtual=None)
    check(trace, plan, tmp_path)
    assert trace.origin.device != "board"


def test_a_borrowed_descriptor_needs_no_read_of_the_programs_mappings(
    client, plan, tmp_path, as_on_a_board, monkeypatch
):
    sizes, read_into = [], Process.read_into
    monkeypatch.setattr(Process, "read_into", lambda *call: sizes.append(len(call[2])) or read_into(*call))
    with open(plan.path, "rb") as file:
        if Process(os.getpid(), None).map_file(file.fileno(), 0, 8) is None:
            pytest.skip("pidfd_getfd is not allowed here")
    check(capture(client("misc"), virtual=None), plan, tmp_path)
    assert 0 < max(sizes) <= 104


def test_cached_memory_that_gdb_cannot_read(emulation, client, plan, tmp_path, monkeypatch):
    """The program is a board's, since gdb before 14 cannot call a function on an x86 processor with AMX."""
    refused, read_directly = [], Process._read_directly

    def read_as_on_a_board(process, address, target):
        with open(f"/proc/{process.pid}/maps") as maps:
            spans = [line.split()[0].split("-") for line in maps if "memfd:cached" in line]
        if any(int(low, 16) <= address < int(high, 16) for low, high in spans):
            refused.append(address)
            return False
        return read_directly(process, address, target)

    monkeypatch.setattr(Process, "_read_directly", read_as_on_a_board)
    with VirtualNpu(["rknpu"]) as npu:
        variables = npu.environment("aarch64")
        variables["LD_PRELOAD"] = f"{plans.board_memory('aarch64')}:{variables['LD_PRELOAD']}"
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
        emulator += [word for name, value in variables.items() for word in ("-E", f"{name}={value}")]
        trace = capture([*emulator, *client("rknpu", machine="aarch64")], virtual=None)
    check(trace, plan, tmp_path)
    assert refused


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_many_submits_keep_only_what_changed(driver, client, tmp_path):
    trace = capture(client(driver, "submits=20"), virtual=driver)
    assert len(trace.jobs) == 20 and trace.jobs[0].writes == ()
    for job in trace.jobs[1:]:
        assert [(patch.buffer, patch.offset, len(patch.data)) for patch in job.writes] == [("input", 0, 8)]
        assert 0 < sum(len(patch.data) for patch in job.results) < 1024
    assert recorded(trace).startswith((tmp_path / "out").read_bytes()) and replayed(trace) == recorded(trace)


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_threads(driver, client, plan):
    trace = capture(client(driver, "threads=4", "submits=3"), virtual=driver)
    outputs = [buffer.name for buffer in trace.buffers if buffer.role == "output"]
    assert trace.failure is None and len(trace.jobs) == 12 and len(outputs) == 4
    assert all(plan.is_right(recorded(trace, name)) for name in outputs)


@pytest.mark.parametrize("domain", [0, 1])
def test_a_buffer_at_the_same_address_in_another_iommu_domain(domain, client, plan, tmp_path):
    check(capture(client("rknpu", f"domain={domain}"), virtual="rknpu"), plan, tmp_path)


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_new_buffers_for_each_submit(driver, client, plan):
    trace = capture(client(driver, "fresh", "submits=3"), virtual=driver)
    assert all(plan.is_right(recorded(trace, name)) for name in ("output", "output_2", "output_3"))


UNSYNCED = [("rknpu", "unsynced"), ("rknpu", "import"), ("rocket", "unsynced"), ("misc", "unsynced")]


@pytest.mark.parametrize("driver, option", UNSYNCED)
def test_the_virtual_npus_memory_is_read_past_the_cache(driver, option, client, plan, tmp_path):
    """The program's own view stays as stale as it is without capture."""
    trace = capture(client(driver, option), virtual=driver.replace("misc", "rknpu-misc"), strict_sync=True)
    assert plan.is_right(recorded(trace)) and not plan.is_right((tmp_path / "out").read_bytes())


@pytest.mark.parametrize("driver, option", [*UNSYNCED, ("rknpu", "submits=3")])
def test_on_a_board_capture_syncs_what_the_program_does_not(driver, option, client, plan, tmp_path):
    """rkdiff runs on the virtual NPU itself here, so it has only the calls that a kernel offers."""
    path = tmp_path / "trace"
    with VirtualNpu([driver.replace("misc", "rknpu-misc")], strict_sync=True) as npu:
        done = run_on(npu, *RKDIFF, "capture", "-o", path, "--", *client(driver, option))
    trace = parse_trace(path.read_bytes())
    assert (done.returncode, trace.notes) == (0, ()), done.stderr
    assert plan.is_right(recorded(trace)) and replayed(trace) == recorded(trace)
    assert option != "submits=3" or (plan.is_right((tmp_path / "out").read_bytes()) and not npu.problems)


def test_results_that_nobody_can_sync_are_said_to_be_in_doubt(client, as_on_a_board):
    trace = capture(client("rknpu", "unsynced"), virtual=None)
    assert trace.notes == ("Results in cacheable memory that the program never synced may be stale.",)


def test_a_wrapper_with_two_children_at_once(client, plan):
    script = f"{shlex.join(client('rknpu'))} & {shlex.join(client('rocket'))} | cat; wait"
    trace = capture(["sh", "-c", script])
    assert trace.failure is None and trace.origin.driver == "rknpu and rocket (virtual)"
    assert plan.is_right(recorded(trace)) and plan.is_right(recorded(trace, "output_2"))


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_segfault_keeps_the_trace(wrapper, client, plan):
    trace = capture([*wrapper, *client("rknpu", "segfault")], virtual="rknpu")
    assert trace.failure.cause == "SIGSEGV" and trace.failure.backtrace[0].startswith("#0 crash_here at npu_client.c:")
    assert plan.is_right(recorded(trace))


def test_a_python_segfault(tools, plan, tmp_path):
    command = [sys.executable, "-S", str(plans.PYTHON_CLIENT), "rknpu", str(plan.path), str(tmp_path / "out")]
    trace = capture([*command, "segfault"], virtual="rknpu")
    assert trace.failure.cause == "SIGSEGV" and trace.failure.backtrace and plan.is_right(recorded(trace))


def test_an_exit_status_is_a_failure(client):
    assert capture(client("rknpu", "fail=10"), virtual="rknpu").failure.cause == "exit 10"


def test_another_hook(client):
    trace = capture(client("rknpu"), virtual="rknpu", hooks=["results_are_ready", 'no such "symbol'])
    assert trace.jobs[0].details["captured_at"] == "results_are_ready"
    assert trace.notes == ('The program never called no such "symbol.',)


def test_names_arguments_and_environment_stay_text(tools, tmp_path, capfd, monkeypatch):
    script = tmp_path / 'it\'s a "dir" $(touch pwned)' / "print = args.sh"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\nprintf "<%s>" "$@" "$SHELL" "${LINES-unset}" "${RKDIFF_LAUNCH-unset}"; echo oops >&2')
    script.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELL", "/bin/false")
    monkeypatch.delenv("LINES", raising=False)
    arguments = ["two words", "'", '"', "", "a\nb", "$HOME", "`id`", "*", "\\", "> x", "é"]
    assert capture([str(script), *arguments], virtual="rknpu").failure is None
    assert capfd.readouterr() == (
        "".join(f"<{text}>" for text in [*arguments, "/bin/false", "unset", "unset"]),
        "oops\n",
    )
    assert os.listdir() == [script.parent.name]


def test_variables_reach_the_program(tools, capfd):
    capture(["printenv", "EXTRA"], variables={"EXTRA": "a, 'b'"})
    assert capfd.readouterr().out == "a, 'b'\n"


@pytest.mark.parametrize("stdout, expected", [("stderr", ("", "hello\n")), ("drop", ("", ""))])
def test_stdout_can_be_kept_clear(stdout, expected, tools, capfd):
    assert capture(["echo", "hello"], stdout=stdout).jobs == ()
    assert capfd.readouterr() == expected


def test_the_program_has_the_descriptors_that_it_would_have_alone(tools, capfd):
    command = ["ls", "/proc/self/fd"]
    with open(os.devnull) as file:
        inherited = fcntl.fcntl(file, fcntl.F_DUPFD, 63)
    subprocess.run(command, close_fds=False)
    alone = capfd.readouterr().out
    capture(command, virtual=None)
    os.close(inherited)
    assert capfd.readouterr().out == alone and str(inherited) in alone.split()


def test_lint_findings_are_told_once(tools, plan, tmp_path):
    edits = [Edit(task, schema_of().field("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"), 1) for task in range(2)]
    faulty = plans.write_plan(tmp_path / "plan", str(plan.shape), with_edits(plan.trace, edits))
    told = []
    command = [str(plans.c_client()), "rknpu", str(faulty.path), os.devnull, "submits=5"]
    capture(command, virtual="rknpu", tell=told.append)
    (finding,) = [line for line in told if "DST_SURF_STRIDE" in line]
    assert "times)" in finding and max(map(len, finding.splitlines())) <= 80


def test_a_submit_that_cannot_be_read_is_noted(tools, plan, tmp_path):
    script = (
        f"import os, sys; sys.path[0] = {str(plans.FOLDER)!r}; from npu_client import call\n"
        "call(os.open('/dev/dri/card1', os.O_RDWR), 1, '<I100x', 5)"
    )
    trace = capture([sys.executable, "-BS", "-c", script], virtual="rknpu")
    assert trace.jobs == () and trace.failure.cause == "exit 1"
    assert trace.notes == ("A submit is left out: task_obj_addr is no buffer's obj_addr.",)


@pytest.mark.parametrize("driver, named", [("rknpu", False), ("rocket", True)])
def test_aarch64_under_qemu(driver, named, emulation, client, plan, tmp_path):
    command = client(driver, machine="aarch64")
    command[0] = shutil.copy(command[0], tmp_path / 'it\'s "my" client')
    emulator = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", "/usr/aarch64-linux-gnu"] if named else []
    check(capture([*emulator, *map(str, command)], virtual=driver), plan, tmp_path)


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_32_bit_arm_under_qemu(driver, emulation, client, plan, tmp_path):
    check(capture(client(driver, machine="arm"), virtual=driver), plan, tmp_path)


def test_threads_under_qemu(emulation, client, plan):
    trace = capture(client("rknpu", "threads=3", "submits=3", machine="aarch64"), virtual="rknpu")
    assert trace.failure is None and len(trace.jobs) == 9
    assert all(plan.is_right(recorded(trace, name)) for name in ("output", "output_2", "output_3"))


def test_a_segfault_under_qemu(emulation, client, plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trace = capture(client("rknpu", "segfault", machine="aarch64"), virtual="rknpu")
    assert trace.failure.cause == "SIGSEGV" and "crash_here" in trace.failure.backtrace[0]
    assert plan.is_right(recorded(trace))


def test_missing_gdb_gets_the_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RkdiffError, match="sudo apt install gdb"):
        capture([sys.executable])


def test_checkpoints_are_whole_traces(client, plan):
    class Enough(Exception):
        pass

    def keep(trace):
        if trace.jobs[0].results:
            raise Enough(trace)

    with pytest.raises(Enough) as caught:
        capture(client("rknpu", "hang"), virtual="rknpu", checkpoint=keep)
    (trace,) = caught.value.args
    assert trace.failure.cause == "capture killed" and plan.is_right(replayed(replace(trace, failure=None)))
