import json
from dataclasses import replace

import pytest

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.sources import open_source
from rkdiff.trace.storage import save_trace
from tests.support.dump_forms import command_buffer, hex_lines, saved
from tests.support.linting import edited, healthy


def dump_with(folder, name, value):
    trace = with_edits(open_source("c10_h9_w9_oc20_k3"), [Edit(0, schema_of().field(name), value)])
    return saved(folder, hex_lines(command_buffer(trace)), "<b>mine.txt")


@pytest.mark.parametrize("side", ["vendor", "open"])
def test_a_packed_input_is_loaded_first(side, rkdiff):
    status, out, _ = rkdiff("lint", f"{side}:c1_h10_w10_oc32_k5")
    assert (status, out.splitlines()[0]) == (0, "0 errors and 0 warnings in 1 task.")
    assert "does not prove" in out


def test_an_error(rkdiff, tmp_path):
    path = dump_with(tmp_path, "DPU_SURFACE_ADD.SURF_ADD", 156)
    status, out, _ = rkdiff("lint", path)
    assert status == 1
    assert "task 0, DPU_SURFACE_ADD.SURF_ADD: SURF_ADD is 156 and should be 104" in out
    assert max(map(len, out.splitlines())) <= 80
    (finding,) = json.loads(rkdiff("lint", path, "--json").out)["findings"]
    expected = {"severity": "error", "task": 0, "field": "DPU_SURFACE_ADD.SURF_ADD", "value": 156, "expected": 104}
    assert expected.items() <= finding.items()
    assert "channels 0-15" in finding["message"]


def test_a_warning_fails_only_when_strict(rkdiff, tmp_path):
    path = dump_with(tmp_path, "CNA_CBUF_CON1.DATA_ENTRIES", 99)
    assert (rkdiff("lint", path).status, rkdiff("lint", path, "--strict").status) == (0, 1)


def test_html(rkdiff, tmp_path, open_page):
    rkdiff("lint", dump_with(tmp_path, "DPU_SURFACE_ADD.SURF_ADD", 156), "--html", tmp_path / "lint.html")
    text = open_page(tmp_path / "lint.html").inner_text("main")
    assert all(part in text for part in ("1 error and 0 warnings", "should be 104", "<b>mine.txt"))


def test_another_chip_is_not_called_clean(rkdiff, shared):
    status, _, err = rkdiff("lint", shared / "mesa" / "ethosu-conv")
    assert (status, "only, and this is for the ethos-u65" in err) == (2, True)


@pytest.mark.parametrize(
    ("name", "value", "status", "heading"),
    [
        ("CNA_FC_DATA_SIZE0.DMA_HEIGHT", 0, 1, "error [dma-size]"),
        ("CNA_CBUF_CON0.DATA_REUSE", 1, 1, "error [stale-data]"),
        ("CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL", 32, 0, "warning [sizes-disagree]"),
    ],
)
def test_findings_in_a_dump(name, value, status, heading, rkdiff, tmp_path):
    done = rkdiff("lint", dump_with(tmp_path, name, value))
    assert (done.status, done.out.startswith(heading)) == (status, True)


def test_a_note_is_shown_but_never_fails(rkdiff, tmp_path):
    path = dump_with(tmp_path, "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT", 55)
    done = rkdiff("lint", path, "--strict", "--json")
    report = json.loads(done.out)
    assert (done.status, report["warnings"], [f["severity"] for f in report["findings"]]) == (0, 0, ["note"])


def test_one_submit_of_a_capture(rkdiff, tmp_path):
    trace = healthy("c10_h9_w9_oc20_k3")
    faulty = edited("c10_h9_w9_oc20_k3", {"SURF_ADD": 156})
    save_trace(replace(trace, jobs=(*trace.jobs, *faulty.jobs)), tmp_path / "two.rktrace")
    assert [rkdiff("lint", tmp_path / "two.rktrace", "--submit", number).status for number in (0, 1, 2)] == [0, 1, 2]


def test_another_rockchip_chip_is_named(rkdiff, vendor):
    done = rkdiff("lint", "vendor:c4_h9_w11_oc8_k3", "--chip", "rk3568")
    assert (done.status, done.out.splitlines()[0]) == (0, "0 errors and 0 warnings in 10 tasks for the rk3568.")
