"""What a release promises: its public names, commands, flags and JSON keys, and that its traces keep opening.

promises.json lists them. To promise something new, add it there. Nothing may be taken out.
"""

import dataclasses
import inspect
import json
import sys
from pathlib import Path

import pytest
import typer

import rkdiff as package
from rkdiff.cli.main import build_app
from rkdiff.trace import Buffer, Failure, Job, Op, Origin, Patch, Relocation, Task, Tensor, Trace
from rkdiff.trace.storage import parse_trace
from tests.support import faults

HERE = Path(__file__).parent
PROMISES = json.loads((HERE / "promises.json").read_text())
SHAPE = "c16_h9_w9_oc16_k3"
FREE_FORM = {"details", "attributes", "versions", "fields", "state"}
"""Maps whose keys are data."""

REPORTS = {
    "diff": ["diff", SHAPE, "bad.rktrace"],
    "run": ["run", "bad.rktrace"],
    "blame": ["blame", SHAPE, "bad.rktrace"],
    "lint": ["lint", "bad.rktrace"],
    "decode": ["decode", SHAPE],
    "decode error": ["decode", "absent"],
    "explain field": ["explain", "DATA_BANK", "--shape", SHAPE],
    "explain word": ["explain", "0x02010000001b1040"],
    "explain log": ["explain", "failed.log"],
    "inspect": ["inspect", SHAPE],
    "inspect two": ["inspect", SHAPE, f"open:{SHAPE}_relu"],
    "capture": ["capture", SHAPE, "-o", "captured.rktrace"],
    "doctor": ["doctor"],
    "sweep": ["sweep", "shapes.txt", "-j", "1"],
    "layers": ["layers", "MODEL"],
    "reduce": ["reduce", "MODEL", "-o", "small.onnx"],
    "vendor list": ["vendor", "list"],
    "infer": ["infer", "CNA_DATA_SIZE0", "CNA_DATA_SIZE1", "CNA_PAD_CON0", "--samples", "10"],
}
NEED_VENDOR = {"layers", "reduce", "vendor list", "infer"}


def public_api():
    def signature(function):
        parameters = inspect.signature(function).parameters.values()
        return ", ".join(
            str(parameter.replace(annotation=parameter.empty)) + "*" * (parameter.kind is parameter.KEYWORD_ONLY)
            for parameter in parameters
        )

    for name in package.__all__:
        thing = getattr(package, name)
        yield name if inspect.isclass(thing) else f"{name}({signature(thing)})"
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing) if not field.name.startswith("_"))
    yield from (
        f"{name}.{member}"
        for name, members in DOCUMENTED.items()
        for member in members
        if hasattr(getattr(package, name), member)
    )


DOCUMENTED = {
    "DiffResult": ["as_json", "write_html"],
    "Shape": ["parse", "input_shape", "weight_shape", "output_shape"],
    "Trace": ["tasks"],
    "VirtualNpu": ["environment"],
}


def command_lines(command=None, words="rkdiff"):
    command = command or typer.main.get_command(build_app())
    yield words
    yield from (
        f"{words} {flag}" for option in command.params for flag in option.opts + option.secondary_opts if flag[0] == "-"
    )
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_lines(subcommand, f"{words} {name}")


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    if not isinstance(value, dict) or path.rpartition(".")[2] in FREE_FORM:
        return set()
    return {key for name, item in value.items() for key in (f"{path}.{name}", *keys_of(item, f"{path}.{name}"))}


def test_the_public_api():
    assert sorted(public_api()) == PROMISES["api"]


def test_two_names_are_also_at_the_paths_that_the_manual_gave():
    from rkdiff.layout.quantise import scales_of
    from rkdiff.virtual.device import VirtualNpu

    assert (scales_of, VirtualNpu) == (package.scales_of, package.VirtualNpu)
    inspect.signature(VirtualNpu).bind(
        ["rknpu"], None, None, timeouts=[2], failed_allocations=[], rknpu_version=908, keep_going=False
    )
    ((scale, zero_point),) = scales_of(package.load(f"open:{SHAPE}_int8")).tensors["input"]
    assert (scale, zero_point) == (pytest.approx(2 / 255, rel=0.01), pytest.approx(0, abs=1))


def test_the_commands_and_their_flags():
    assert sorted(command_lines()) == PROMISES["commands"]


@pytest.fixture
def report_keys(rkdiff, tmp_path, monkeypatch, request):
    def keys(name):
        monkeypatch.chdir(tmp_path)
        faults.saved(faults.changed(faults.stream(SHAPE), "CNA_DMA_CON1.LINE_STRIDE", 32), tmp_path)
        Path("shapes.txt").write_text(SHAPE)
        Path("failed.log").write_text("E RKNN: [10:02:10.002] Invalid RKNN model version 6\n")
        model = ""
        if name == "sweep":
            pytest.importorskip("pandas")
        if name in NEED_VENDOR:
            request.getfixturevalue("vendor"), pytest.importorskip("onnxruntime")
            model = request.getfixturevalue("shared") / "models/conv1d_stride50.onnx"
        return keys_of(
            json.loads(rkdiff(*(model if word == "MODEL" else word for word in REPORTS[name]), "--json").out)
        )

    return keys


@pytest.mark.parametrize("name", REPORTS)
def test_the_json_keys(report_keys, name):
    assert PROMISES["json"][name]
    assert set(PROMISES["json"][name]) - report_keys(name) == set()


def test_the_keys_of_the_virtual_npus_report(rkdiff, program, tmp_path):
    program("cc")
    broken = faults.saved(faults.changed(faults.stream(SHAPE), "CNA_CBUF_CON0.DATA_BANK", 15), tmp_path)
    report = tmp_path / "report.json"
    rkdiff("virtual", "--report", report, "--", sys.executable, "-m", "rkdiff", "run", "--on-npu", "--force", broken)
    assert PROMISES["virtual report"]
    assert set(PROMISES["virtual report"]) - keys_of(json.loads(report.read_text())) == set()


def test_a_version_1_trace_with_every_key_opens_whole():
    task = Task(bytes(range(16)), (Relocation(8, "x"),), 64, 0, 1, 0x0D, 0x300, 0x1FFFF, 2)
    patches = (Patch("x", 1, b"in"),), (Patch("x", 2, b"out"),)
    assert parse_trace((HERE / "fixtures/v1-every-key.rktrace").read_bytes()) == Trace(
        Origin("rk3568", "program", "ünï", "2.3.2", "2.3.0", "0.9.8", "board", SHAPE, 7, {"key": "value"}),
        (Job((task,), 2, 5, *patches, {"job": "detail"}),),
        (Buffer("x", "input", 32, b"data", "ab12", 0xFFFF0000, "internal", 16),),
        (Tensor("t", "input", "int8", (1, 2, 3, 4), "x", 4, "planar", (1, 1, 3, 4, 16), 8, 12, (0.5,), (-3,)),),
        (Op("conv", "Conv", "npu", ("t",), ("u",), {"strides": "[1, 1]"}),),
        True, True, ("E line",), ("a note",), Failure("SIGSEGV", ("#0 main",)),
    )  # fmt: skip


def test_a_version_1_convolution_still_gives_its_result():
    path = HERE / "fixtures/v1-convolution.rktrace"
    assert package.get_field(path, "DPU_SURFACE_ADD.SURF_ADD") == [104]
    assert package.run(path).status == "right"
