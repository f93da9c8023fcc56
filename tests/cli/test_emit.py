import runpy
import subprocess
import sys

import numpy as np
import pytest

from rkdiff.emit.generate import generate
from rkdiff.execute.reference import reference
from rkdiff.execute.software import SoftwareNpu
from rkdiff.layout.features import pack, unpack
from rkdiff.trace.storage import parse_trace
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape
from tests.support.networks import Graph

NAME = "b3_c3_h9_w11_oc5_k3_bias"  # Its rows of 11 pixels are padded to 16, which only the loaded stream knows.
PRINTER = """
#include <stdio.h>
#include "conv.h"
int main(void) {
    fwrite(npu_words, 1, sizeof npu_words, stdout);
    fwrite(npu_buffers[NPU_WEIGHTS].data, 1, npu_buffers[NPU_WEIGHTS].data_size, stdout);
    return npu_tasks[0].regcfg_amount != 126 || npu_relocations[0].buffer != NPU_INPUT;
}
"""


@pytest.fixture
def emit(rkdiff, tmp_path):
    def write(file, *options):
        finished = rkdiff("emit", NAME, "-o", tmp_path / file, *options)
        assert (finished.status, finished.out) == (0, "")
        return tmp_path / file

    return write


def test_a_trace_is_the_default_for_a_file(emit):
    assert parse_trace(emit("conv.rktrace", "--seed", 3).read_bytes()) == generate(Shape.parse(NAME), 3)


def test_hex_on_stdout_has_the_raw_words(rkdiff, emit):
    lines = rkdiff("emit", NAME).out.split()
    assert [int(line, 16) for line in lines] == np.fromfile(emit("conv.bin"), "<u8").tolist()


@pytest.mark.parametrize("file", ["conv.rktrace", "conv.bin", "conv.hex"])
def test_what_is_written_reads_back_as_the_same_stream(rkdiff, emit, file):
    assert rkdiff("diff", f"open:{NAME}", emit(file)).status == 0


def test_the_python_arrays_are_enough_to_run_the_convolution(emit):
    arrays, shape = runpy.run_path(emit("conv.py")), Shape.parse(NAME)
    (input,), (output,) = (generate(shape).tensors_of(role) for role in ("input", "output"))
    addresses = {name: number << 20 for number, name in enumerate(arrays["SIZES"], 1)}
    words = np.array(arrays["WORDS"], np.uint64)
    for index, name in arrays["RELOCATIONS"]:
        words[index] += np.uint64(addresses[name] << 16)
    data = {**arrays["DATA"], "regcmd": words.tobytes()}
    data["input"] = bytes(pack(operands.seeded_input(shape).astype(np.float16), input))
    memory = {name: bytearray(data.get(name, b"").ljust(size, b"\0")) for name, size in arrays["SIZES"].items()}
    npu = SoftwareNpu()
    for name, content in memory.items():
        npu.map(addresses[name], content)
    _, offset, amount, *_ = arrays["TASKS"][0]
    npu.run(addresses["regcmd"] + offset, amount + 4, len(arrays["TASKS"]))
    np.testing.assert_allclose(unpack(bytes(memory["output"]), output), reference(shape), rtol=1e-3, atol=1e-4)


def test_the_c_arrays_compile_and_hold_the_words_and_weights(emit, program, tmp_path):
    emit("conv.h")
    (tmp_path / "main.c").write_text(PRINTER)
    subprocess.run([program("cc"), "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout
    assert printed == emit("conv.bin").read_bytes() + generate(Shape.parse(NAME)).buffer("weights").data


def test_data_can_be_left_out(emit):
    arrays = runpy.run_path(emit("conv.txt", "--format", "python", "--no-data"))
    assert (arrays["DATA"], arrays["SIZES"]["weights"]) == ({}, 720)


def test_binary_is_not_sent_to_a_terminal(rkdiff, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    finished = rkdiff("emit", NAME, "--format", "raw")
    assert (finished.status, finished.out) == (2, "")
    assert "give -o FILE" in finished.err


def test_a_refused_shape_leaves_no_file(rkdiff, tmp_path):
    finished = rkdiff("emit", "c8_h1_w400_oc8_k1x32", "-o", tmp_path / "conv.h")
    assert (finished.status, list(tmp_path.iterdir())) == (2, [])
    assert "WEIGHT_WIDTH" in finished.err


def test_a_model_is_compiled_and_its_host_ops_are_named(rkdiff, tmp_path):
    graph = Graph(input=(1, 8, 6, 6))
    (tmp_path / "model.onnx").write_bytes(graph.finish(graph.conv(graph.node("Sin", graph.conv("input", 8, 8)), 8, 4)))
    finished = rkdiff("emit", tmp_path / "model.onnx", "-o", tmp_path / "model.rktrace")
    assert finished.status == 0 and "The Sin 'sin1' runs on the host" in finished.err
    trace = parse_trace((tmp_path / "model.rktrace").read_bytes())
    assert [(op.type, op.device) for op in trace.ops if op.type in ("Conv", "Sin")] == [
        ("Conv", "npu"), ("Sin", "cpu"), ("Conv", "npu"),
    ]  # fmt: skip
