"""The exported arrays are all that examples/run_export.c needs to run a stream."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.emit.generate import generate, generate_model
from rkdiff.errors import RkdiffError
from rkdiff.execute.export import c_arrays, python_arrays
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.runner import run_trace
from rkdiff.hardware.chip import chip_named
from rkdiff.trace import Buffer
from rkdiff.virtual.device import VirtualNpu
from rkdiff.workload.shape import Shape
from tests.support.virtual_npu import ROOT


@pytest.fixture
def run_exported(program, tmp_path):
    def run(trace):
        (tmp_path / "stream.h").write_text(c_arrays(loaded_trace(trace)))
        build = [program("cc"), "-Wall", "-Wextra", "-Werror", "-I.", ROOT / "examples/run_export.c", "-o", "run"]
        subprocess.run(build, cwd=tmp_path, check=True)
        random = np.random.default_rng(0)
        inputs = [random.normal(size=tensor.shape).astype(np.float32) for tensor in trace.tensors_of("input")]
        with VirtualNpu(["rknpu"], strict_sync=True, chip=trace.origin.chip) as npu:
            given, command = b"".join(map(np.ndarray.tobytes, inputs)), [tmp_path / "run", "/dev/dri/card1"]
            done = subprocess.run(command, input=given, env=npu.environment(), capture_output=True, timeout=300)
        assert [problem for problem in npu.problems if problem.severity == "error"] == []
        return done, np.concatenate([output.values.ravel() for output in run_trace(trace, inputs=inputs).values()])

    return run


def vendor_build(name, cores):
    pytest.importorskip("onnx")
    from tests.support.runtime_cases import built

    return read_rknn(built(name)).schedule(cores)


@pytest.mark.parametrize(("shape", "cores"), [("b2_c3_h9_w11_oc5_k3_p1_bias", 1), ("c20_h15_w9_oc40_k3_int8", 2)])
def test_a_c_program_runs_a_convolution(run_exported, shape, cores):
    done, expected = run_exported(generate(Shape.parse(shape), cores=cores))
    np.testing.assert_array_equal(np.frombuffer(done.stdout, np.float32), expected)


@pytest.mark.parametrize(("name", "cores"), [("resnet", 3), ("tables int8", 1), ("two inputs", 2)])
def test_a_c_program_runs_a_network(vendor, run_exported, name, cores):
    done, expected = run_exported(vendor_build(name, cores))
    np.testing.assert_array_equal(np.frombuffer(done.stdout, np.float32), expected)


@pytest.mark.parametrize(("chip", "cores"), [("rk3588", 3), ("rk3568", 1)])
def test_a_c_program_runs_an_open_stream(run_exported, chip, cores):
    pytest.importorskip("onnx")
    from tests.support.networks import resnet18

    if chip == "rk3588":
        trace = generate_model(resnet18(small=True), cores=cores)
    else:
        trace = generate(Shape.parse("c20_h15_w9_oc40_k3"), chip=chip_named(chip))
    done, expected = run_exported(trace)
    assert done.stdout == expected.tobytes(), done.stderr


def test_cpu_ops_are_named_with_their_operands(vendor, run_exported):
    trace = vendor_build("cpu ops", 1)
    assert run_exported(trace)[0].stderr == b"run_export: add the op Sin to run_on_cpu\n"
    exec(python_arrays(loaded_trace(trace)), arrays := {})
    assert [step.get("cpu_op") or step["flags"] for step in arrays["STEPS"]] == [5, "Sin", 1, "Resize", 5]
    assert arrays["TENSORS"][arrays["STEPS"][1]["outputs"][0]]["shape"] == (1, 32, 24, 24)


def test_any_name_stays_a_name(run_exported):
    trace = generate(Shape.parse("c8_h4_w4_oc8_k1"))
    names = ["a.b", "a/b", "A_B", "Regcmd", 'x"\\\n??/é*/']
    buffers = (*trace.buffers, *(Buffer(name, "constant", 2, b"\x01a") for name in names))
    trace = replace(trace, buffers=buffers, origin=replace(trace.origin, shape="", label="a\\\n#error"))
    done, expected = run_exported(trace)
    assert done.stdout == expected.tobytes()
    exec(python_arrays(loaded_trace(trace)), arrays := {})
    assert [arrays["DATA"][name] for name in names] == [b"\x01a"] * len(names)


@pytest.mark.parametrize(("jobs", "message"), [(0, "nothing to export"), (2, "has 2 submits")])
def test_only_one_schedule_is_exported(jobs, message):
    trace = loaded_trace(generate(Shape.parse("c8_h4_w4_oc8_k1")))
    with pytest.raises(RkdiffError, match=message):
        c_arrays(replace(trace, jobs=trace.jobs * jobs))
