"""What the fuzzers found, each as the smallest input of its kind."""

import json
import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from fuzz.commands import fuzzing
from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.execute import values
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.runner import run_trace
from rkdiff.hardware.rules_ng import parse_schema
from rkdiff.sources import open_source
from rkdiff.trace import Job, Origin, Patch, Tensor
from rkdiff.trace.storage import save_trace
from rkdiff.util import limits
from rkdiff.workload.shape import Shape
from tests.support.dump_forms import COMMANDS_AT, command_buffer, gdb_log, saved

SHAPE = "c8_h4_w4_oc8_k1"


@pytest.fixture
def changed(tmp_path):
    """The file of a trace in which the input, or the first op or job, has other values."""

    def save(part, **changes):
        trace = generate(Shape.parse(SHAPE))
        first, *rest = sorted(getattr(trace, part), key=lambda member: getattr(member, "role", "") != "input")
        save_trace(replace(trace, **{part: (replace(first, **changes), *rest)}), tmp_path / "input")
        return tmp_path / "input"

    return save


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("tensors", {"plane_stride": 2**63}, "tensor 'input' has a size, offset or stride out of range"),
        ("tensors", {"offset": 2**64 - 1}, "tensor 'input' has a size, offset or stride out of range"),
        ("tensors", {"shape": (1, -8, 4, 4)}, "tensor 'input' has a size, offset or stride out of range"),
        ("tensors", {"shape": (1,) * 65}, "tensor 'input' has more than 32 dimensions"),
        ("tensors", {"dtype": "int"}, "tensor 'input' has an unknown type"),
        ("tensors", {"layout": "tiled"}, "tensor 'input' has an unknown layout"),
        ("tensors", {"scales": (1e300,)}, "tensor 'input' has a scale or zero point out of range"),
        ("tensors", {"name": "output"}, "two tensors have one name"),
        ("ops", {"device": '"'}, "an op is on neither the NPU nor the CPU"),
        ("jobs", {"flags": -1}, "a job has flags out of range"),
    ],
)
def test_a_trace_that_does_not_hold_together_is_refused(rkdiff, changed, part, changes, cause):
    path = changed(part, **changes)
    assert rkdiff("inspect", path) == (2, "", f"rkdiff: {path}: the trace is damaged: {cause}\n")


def test_lint_takes_a_tensor_whose_atoms_have_no_channels(rkdiff, changed):
    status, out, _ = rkdiff("lint", changed("tensors", native_shape=(1, 1, 4, 4, 0)))
    assert status == 0 and "0 errors" in out


def test_a_capture_with_wrong_results_can_be_compared(rkdiff, tmp_path):
    trace = loaded_trace(generate(Shape.parse("c16_h12_w8_oc32_k1"), cores=3))
    job = replace(trace.jobs[0], results=(Patch("output", 0, b"\0\x3c" * 32),))
    save_trace(replace(trace, origin=Origin(device="board"), jobs=(job, job), tensors=()), tmp_path / "capture")
    finished = rkdiff("diff", "open:c16_h5_w5_oc16_k3", tmp_path / "capture")
    assert finished.status == 1
    assert "values differ" in " ".join(finished.out.split())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [math.inf, 1e38])
def test_a_scale_that_overflows_gives_no_warning(scale):
    tensor = Tensor("output", "output", "int8", (2,), scales=(scale,))
    assert values.decode(np.array([0, 100], np.int8), tensor)[1] == math.inf


def test_noise_in_a_task_gives_a_short_report(rkdiff, tmp_path):
    trace = generate(Shape.parse(SHAPE))
    (task,) = trace.tasks
    noisy = replace(task, commands=task.commands[:-32] + Random(0).randbytes(8 * 3000) + task.commands[-32:])
    save_trace(replace(trace, jobs=(Job((noisy,)),)), tmp_path / "noise")
    findings = json.loads(rkdiff("lint", tmp_path / "noise", "--json").out)["findings"]
    assert len(findings) < 50
    assert any("may not be commands" in finding["message"] for finding in findings)


def test_a_descriptor_too_wide_for_its_32_bits_is_not_taken(rkdiff, tmp_path):
    words = command_buffer(generate(Shape.parse(f"b2_{SHAPE}")))[:-1]
    second = COMMANDS_AT + 8 * (len(words) + 1) // 2
    lines = (
        f"flags=0x0 op_idx=1 enable_mask={2**64 - 1:#x} int_mask=0x300 int_clear=0x1ffff addr={address:#x}\n"
        for address in range(COMMANDS_AT, second + 64, 64)
    )
    path = saved(tmp_path, "".join(lines) + gdb_log(words))
    assert [task.enable_mask for task in open_source(str(path)).tasks] == [None, None]


def test_windows_that_would_not_fit_in_memory_are_refused(monkeypatch):
    trace = generate(Shape.parse("c64_h7_w100_oc16_k7"))
    monkeypatch.setattr(limits, "TENSOR_BYTES", limits.MIB)
    monkeypatch.setattr("rkdiff.execute.software.native.loops", lambda: None)  # Compiled loops copy no windows.
    # One row of 94 windows, each of 7 x 7 x 64 floats, is far larger than any of the tensors.
    with pytest.raises(RkdiffError, match="needs an array of 1,179,136 bytes"):
        run_trace(trace)


def test_an_array_that_is_merely_long_work_is_no_finding():
    domain = '<domain name="CNA"><reg32 name="A" offset="0" length="65536"/></domain>'
    with fuzzing(), pytest.raises(RkdiffError, match="number of registers and fields"):
        parse_schema(f'<database xmlns="http://nouveau.freedesktop.org/">{domain}</database>'.encode())


def test_a_batch_that_is_merely_long_work_is_no_finding():
    with fuzzing(), pytest.raises(RkdiffError, match="a task for each image"):
        generate(Shape.parse("b32768_c2_h4_w4_oc2_k1"), cores=3)
