"""`rkdiff selftest`, with the virtual NPU for a board."""

import json
import sys
import zipfile

import pytest

from rkdiff.virtual.device import VirtualNpu
from tests.support.virtual_npu import run_on


@pytest.fixture
def selftest(program, tmp_path):
    program("cc")

    def run(npu):
        done = run_on(npu, sys.executable, "-m", "rkdiff", "selftest", "--json", "-o", tmp_path / "report.zip")
        assert done.stdout, done.stderr
        checks = {check["name"]: (check["status"], check["detail"]) for check in json.loads(done.stdout)["checks"]}
        return done.returncode, {name: found for name, found in checks.items() if found[0] != "passed"}

    return run


def test_every_check_passes_and_one_file_has_it_all(selftest, program, tmp_path):
    program("gdb")
    with VirtualNpu(["rknpu"]) as npu:
        assert selftest(npu) == (0, {"capture of the runtime": ("skipped", "no .rknn was given")})
    with zipfile.ZipFile(tmp_path / "report.zip") as report:
        assert {"commands.txt", "doctor.json", "program.rktrace"} <= set(report.namelist())
        summary = report.read("summary.txt").decode()
    assert "on the virtual NPU: simulated rknpu" in summary
    for name in ("packed inputs", "tables", "3 cores", "capture of a program"):
        assert f"passed   {name}: " in summary


def test_a_hang_fails_its_check_and_is_on_disk_before_it_happens(selftest, tmp_path):
    def read_report(event):
        if not summaries:
            with zipfile.ZipFile(tmp_path / "report.zip") as report:
                summaries.append(report.read("summary.txt").decode())

    summaries = []
    with VirtualNpu(["rknpu"], before=read_report, timeouts=range(1000), cores=2) as npu:
        status, others = selftest(npu)
    assert summaries[0].endswith("started  vendor's convolutions: it never ended\n")
    assert (status, others.pop("3 cores")) == (1, ("skipped", "this NPU has 2 cores"))
    assert all(others[name][0] == "failed" for name in ("packed inputs", "tables", "2 cores", "wrong SURF_ADD"))


def test_without_an_npu_nothing_is_written(tmp_path, program):
    program("cc")
    with VirtualNpu([]) as npu:
        done = run_on(npu, sys.executable, "-m", "rkdiff", "selftest", "-o", tmp_path / "report.zip")
    assert (done.returncode, "no NPU found" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])
