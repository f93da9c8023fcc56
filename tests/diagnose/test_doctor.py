import json
import os
import subprocess

import pytest

from rkdiff.diagnose.doctor.machine import Machine
from rkdiff.diagnose.versions import runtime_misfit
from tests.support.boards import make_board, neutron_board, rockchip_board, rocket_board, runtime_library
from tests.support.graphs import tflite_chain

RK3588 = ["rockchip,rk3588"]


@pytest.fixture
def doctor(rkdiff):
    def examine(root, *arguments):
        finished = rkdiff("doctor", "--root", root, "--json", *arguments)
        parts = {part["name"]: part for part in json.loads(finished.out)["parts"]}
        misfits = {name: part["status"] for name, part in parts.items() if part["status"] in ("warning", "error")}
        assert finished.status == ("error" in misfits.values())
        return parts, misfits

    return examine


@pytest.fixture
def model(shared):
    return shared / "models/multiple_input_rk3588.rknn"


def neutron_model(folder, version, target="i.MX 95"):
    description = f"MLIR Converted.\nConverted with eIQ neutron-converter {version}+0X1c933f1b for NXP {target} target."
    (folder / "model.tflite").write_bytes(tflite_chain(["custom:NeutronGraph"], description=description))
    return folder / "model.tflite"


def test_a_healthy_board_lists_every_part(doctor, tmp_path, model):
    files = {
        "/proc/cmdline": "root=/dev/mmcblk0p2 androidboot.fwver=ddr-v1.16,bl31-v1.45 quiet",
        "/sys/bus/nvmem/devices/rockchip-otp0/cells/cpu-version@1c,3": b"\x01",
        "/usr/lib/python3/dist-packages/rknn_toolkit_lite2-2.3.0.dist-info/METADATA": "Name: x\nVersion: 2.3.0\n",
    }
    parts, misfits = doctor(rockchip_board(tmp_path, files=files), model)
    assert misfits == {}
    assert {name: part["value"] for name, part in parts.items()} == {
        "board": "Test board",
        "chip": "rk3588",
        "chip revision": "01",
        "kernel": "6.1.99",
        "system image": "Test Linux 1",
        "boot firmware": "ddr-v1.16,bl31-v1.45",
        "driver": "rknpu 0.9.8",
        "permissions": "/dev/dri/card1 can be opened",
        "IOMMU": "on",
        "NPU firmware": "this NPU needs none",
        "runtime": "2.3.2 (abc123@2024-01-02T03:04:05) at /usr/lib/librknnrt.so",
        "toolkit": "none",
        "rknn-toolkit-lite2": "2.3.0",
        "gdb": "installed",
        "model": "multiple_input_rk3588.rknn: RKNN 1.6.2, for rk3588, format 6",
    }


def test_an_old_runtime_is_what_to_replace(doctor, tmp_path, model):
    parts, misfits = doctor(rockchip_board(tmp_path, runtime="1.4.0"), model)
    assert misfits == {"runtime": "error"}
    assert parts["runtime"]["problem"] == "Runtime 1.4.0 is too old for model format 6."
    assert "not the Python package" in parts["runtime"]["fix"]
    assert "/usr/lib/librknnrt.so" in parts["runtime"]["fix"]


@pytest.mark.parametrize(
    ("runtime", "model_format", "toolkit", "severity"),
    [
        ("1.5.0", 6, "", "error"),
        ("1.5.2", 6, "1.5.2", None),
        ("1.5.2", 6, "1.6.0", "warning"),
        ("1.6.0", 6, "2.0.0", "error"),
        ("2.0.0b0", 6, "2.3.2", "warning"),
        ("2.10.0", 6, "2.3.2", None),
        ("1.4.0", 1, "1.3.0", None),
        ("2.3.2", 1, "1.3.0", "warning"),
        ("", 6, "2.3.2", None),
    ],
)
def test_runtimes_against_models(runtime, model_format, toolkit, severity):
    misfit = runtime_misfit(runtime, model_format, toolkit)
    assert (misfit and misfit.severity) == severity


@pytest.mark.parametrize(
    ("board", "expected"),
    [
        ({"chip": "rk3568"}, {"model": "error"}),
        ({"chip": "rk3588s"}, {}),
        ({"driver": "0.8.2"}, {"driver": "warning"}),
        ({"runtime": None}, {"runtime": "error"}),
        ({"files": {"/usr/local/lib/librknnrt.so": runtime_library("1.4.0")}}, {"other runtimes": "warning"}),
        ({"files": {"/usr/local/lib/librknnrt.so": runtime_library("2.3.2")}}, {}),
        ({"files": {"/sys/devices/platform/npu/iommu_group": None}}, {"IOMMU": "warning"}),
        ({"files": {"/dev/dri/card1": None}}, {"permissions": "error"}),
        ({"files": {"/usr/bin/gdb": None}}, {"gdb": "warning"}),
        ({"files": {"/proc/sys/kernel/yama/ptrace_scope": "3\n"}}, {"gdb": "warning"}),
        ({"files": {"/usr/lib/teflon/libteflon.so": "x"}}, {"Teflon delegate": "warning"}),
    ],
)
def test_one_fault_blames_one_part(doctor, tmp_path, model, board, expected):
    assert doctor(rockchip_board(tmp_path, **board), model)[1] == expected


def test_the_rk3568_runs_models_for_the_rk3566(doctor, tmp_path, shared):
    model = shared / "models/multiple_input_rk3566_rk3568.rknn"
    assert doctor(rockchip_board(tmp_path, "rk3568"), model)[0]["model"]["status"] == "ok"


def test_a_model_of_an_old_format_is_judged_from_its_header(doctor, tmp_path):
    (tmp_path / "old.rknn").write_bytes(b"RKNN\0\0\0\0\x01" + bytes(60) + b"compiler version: 1.3.0 (c193)")
    parts, misfits = doctor(rockchip_board(tmp_path), tmp_path / "old.rknn")
    assert (parts["model"]["value"], misfits) == ("old.rknn: RKNN 1.3.0, format 1", {"runtime": "warning"})


def test_the_mainline_driver_cannot_run_vendor_models(doctor, tmp_path, model):
    files = {"/usr/lib/librknnrt.so": runtime_library("2.3.2"), "/usr/lib/teflon/libteflon.so": "x"}
    parts, misfits = doctor(rocket_board(tmp_path, files), model)
    assert (parts["driver"]["value"], parts["permissions"]["value"]) == ("rocket", "/dev/accel/accel0 can be opened")
    assert misfits == {"runtime": "warning", "model": "error"}
    assert parts["Teflon delegate"]["status"] == "ok"


@pytest.mark.parametrize(("state", "problem"), [("disabled", "device tree disables"), ("okay", "no driver")])
def test_a_board_without_its_driver(doctor, tmp_path, state, problem):
    files = {"/sys/firmware/devicetree/base/npu@fdab0000/status": f"{state}\0"}
    parts, misfits = doctor(make_board(tmp_path, RK3588, files, "rockchip-drm", "drm/card0"))
    assert misfits == {"driver": "error"}
    assert problem in parts["driver"]["problem"]


def test_the_card_has_to_be_open_to_the_runtime_whatever_the_render_node_allows(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: "card1" not in str(path))  # Root may open anything.
    files = {"/dev/dri/renderD129": "", "/sys/devices/platform/npu/drm/renderD129/dev": "226:129\n"}
    parts, misfits = doctor(rockchip_board(tmp_path, files=files))
    assert (parts["permissions"]["value"], misfits) == ("/dev/dri/card1 cannot be opened", {"permissions": "error"})


@pytest.mark.parametrize(
    ("board", "converter", "target", "expected"),
    [
        ({}, "3.1.0", "i.MX 95", set()),
        ({}, "3.0.1", "i.MX 95", {"NPU firmware", "Neutron library"}),
        ({"firmware": "3.0.0"}, "3.1.0", "i.MX 95", {"NPU firmware", "Neutron library"}),
        ({"firmware": None}, "3.1.0", "i.MX 95", {"NPU firmware"}),
        ({}, "3.1.0", "i.MX RT700 MCU", {"model"}),
    ],
)
def test_neutrons_parts_must_agree(doctor, tmp_path, board, converter, target, expected):
    _, misfits = doctor(neutron_board(tmp_path, **board), neutron_model(tmp_path, converter, target))
    assert misfits == dict.fromkeys(expected, "error")


@pytest.mark.parametrize(
    ("library", "fits"), [("6.4.11:745085", True), ("6.4.11:608260", False), ("6.4.3:745085", False)]
)
def test_vivantes_library_must_match_its_driver(doctor, tmp_path, library, fits):
    files = {
        "/dev/galcore": "",
        "/sys/kernel/debug/gc/version": "6.4.11.p2.745085 built at host\n",
        "/usr/lib/libGAL.so": f"\0$VERSION${library}:cb782f4af5$\0",
        "/usr/lib/libvx_delegate.so": "x",
    }
    assert doctor(make_board(tmp_path, ["fsl,imx8mp"], files))[1] == ({} if fits else {"Vivante library": "error"})


def test_two_machines_are_compared(rkdiff, tmp_path):
    working = neutron_board(tmp_path / "a")
    other = {
        "/proc/sys/kernel/osrelease": "6.6.1",
        "/sys/devices/soc0/revision": "1.1",
        "/usr/lib/libneutron_delegate.so": "2",
    }
    failing = neutron_board(tmp_path / "b", firmware="3.0.0", files=other)
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    a.write_text(rkdiff("doctor", "--root", working, "--json").out)
    b.write_text(f"```json\r\n{rkdiff('doctor', '--root', failing, '--json').out}```\r\n", encoding="utf-16")
    finished = rkdiff("doctor", "--compare", a, "--compare", b, "--json")
    differences = json.loads(finished.out)["differences"]
    assert finished.status == 1
    assert [each["name"] for each in differences] == ["chip revision", "kernel", "NPU firmware", "Neutron delegate"]
    assert differences[1] == {"name": "kernel", "a": "6.1.99", "b": "6.6.1"}
    same = rkdiff("doctor", "--compare", a, "--root", working)
    assert (same.status, same.out.splitlines()[-1]) == (0, "Verdict: no part differs")


@pytest.mark.parametrize("content", ["", "[]", '{"parts": [{"name": 1}]}', '{"parts": [', '{"x":' + "[" * 100_000])
def test_other_files_are_not_taken_for_a_checkup(rkdiff, tmp_path, content):
    (path := tmp_path / "a.json").write_text(content)
    finished = rkdiff("doctor", "--compare", path, "--compare", path)
    assert (finished.status, finished.out) == (2, "")
    assert finished.err.startswith(f"rkdiff: {path}: ")


def test_text_from_the_machine_stays_text(rkdiff, tmp_path, open_page):
    name = "<script>x()</script> | [bold]a[/] `b` \x1b[2J"
    root = rockchip_board(tmp_path, driver="0.8.2", files={"/sys/firmware/devicetree/base/model": name})
    text = rkdiff("doctor", "--root", root, "--html", tmp_path / "page.html").out
    assert "[bold]a[/] `b` \\x1b[2J" in text
    assert max(map(len, text.splitlines())) <= 80
    markdown = rkdiff("doctor", "--root", root, "--markdown").out
    rendered = pytest.importorskip("markdown_it").MarkdownIt().enable("table").render(markdown)
    assert "<td>&lt;script&gt;x()&lt;/script&gt; | [bold]a[/] `b` \\x1b[2J</td>" in rendered
    page = open_page(tmp_path / "page.html")
    assert "<script>x()</script>" in page.inner_text("table")
    assert "Driver 0.8.2 is older" in page.inner_text(".verdict")


def test_links_stay_below_the_root(tmp_path):
    (tmp_path / "outside").write_text("outside")
    (root := tmp_path / "root").mkdir()
    (root / "outside").write_text("inside")
    (root / "up").symlink_to("../outside")
    (root / "loop").symlink_to("loop")
    assert [Machine(root).text(name) for name in ("/up", "/loop")] == ["inside", ""]


def test_the_copy_in_use_is_the_one_that_the_loader_picks(rkdiff, tmp_path, program, monkeypatch):
    for folder, version in ("own", "1.4.0"), ("path", "2.3.2"):
        (tmp_path / folder).mkdir()
        source = f'const char *rknn_init(void) {{ return "librknnrt version: {version} (x)"; }}'
        library = [program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / folder / "librknnrt.so"]
        subprocess.run(library, input=source, text=True, check=True)
    source = "#include <stdio.h>\nchar *rknn_init(void); int main() { puts(rknn_init()); fflush(0); getchar(); }"
    linking = [f"-L{tmp_path}/own", "-lrknnrt", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/own"]
    subprocess.run(["gcc", "-xc", "-", "-o", tmp_path / "demo", *linking], input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "path"))

    def runtime(*arguments):
        parts = json.loads(rkdiff("doctor", "--json", *arguments).out)["parts"]
        return next(part["value"] for part in parts if part["name"] == "runtime")

    own = f"1.4.0 (x) at {tmp_path}/own/librknnrt.so"
    assert runtime() == f"2.3.2 (x) at {tmp_path}/path/librknnrt.so"
    assert runtime("--program", tmp_path / "demo") == own
    with subprocess.Popen([tmp_path / "demo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert runtime("--pid", process.pid) == own
    assert "not linked to librknnrt.so" in rkdiff("doctor", "--program", "sh").err


def test_it_runs_without_arguments(rkdiff):
    assert os.uname().release in "".join(rkdiff("doctor").out.split())
