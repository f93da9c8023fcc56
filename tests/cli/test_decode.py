import json
from dataclasses import replace

import pytest

from rkdiff.sources import open_source
from rkdiff.trace.storage import save_trace
from tests.support.dump_forms import saved

SHAPE = "vendor:b1_c3_h224_w224_oc32_wic3_k3x3_g1"
OWN_SCHEMA = """<database><domain name="CONV"><reg32 name="BANKS" offset="0x1040">
<bitfield name="input" low="0" high="3" brief="Mine."/></reg32></domain></database>"""


def test_listing(rkdiff):
    status, out, _ = rkdiff("decode", SHAPE)
    assert status == 0
    assert "  02010000001b1040  CNA_CBUF_CON0  DATA_BANK=11 WEIGHT_BANK=1\n" in out
    for text in ("task 4", "FEATURE_BASE_ADDR=input+0xfc00", "WIDTH=221(222)", "IN_PRECISION=2(FLOAT16)", "marker"):
        assert text in out
    assert max(map(len, out.splitlines())) <= 80
    assert "\x1b" not in out


def test_json_has_a_line_for_each_source_even_a_failing_one(rkdiff):
    status, out, _ = rkdiff("decode", "absent.rknn", SHAPE, "--json")
    failed, decoded = map(json.loads, out.splitlines())
    assert (status, failed["source"], decoded["source"]) == (2, "absent.rknn", SHAPE)
    assert "No such file" in failed["error"]
    words = [task["words"] for task in decoded["tasks"]]
    assert [len(own) for own in words] == [112, 112, 60, 60, 62]
    assert words[0][-4:] == ["0101000003800010", "0101000000370014", "0041000000000000", "00810000000d0008"]
    assert "02010000fc001070" in words[1]


def test_state_marks_what_is_inherited(rkdiff):
    out = rkdiff("decode", SHAPE, "--state", "--task", "3").out
    assert "^ 00181080  DPU_SURFACE_ADD  SURF_ADD=98568" in out
    assert out.count("\ntask ") == 1
    (task,) = json.loads(rkdiff("decode", SHAPE, "--state", "--task", "3", "--json").out)["tasks"]
    assert (task["task"], task["fields"]["DPU_SURFACE_ADD.SURF_ADD"]) == (3, 98568)


@pytest.mark.parametrize("name", ["datain_height", "CNA_DATA_SIZE0.DATAIN_HEIGHT", "REG_CNA_DATA_SIZE0", "0x1020"])
def test_one_field_across_tasks(name, rkdiff):
    assert (
        "CNA_DATA_SIZE0.DATAIN_HEIGHT\n  task 0-3  50\n  task 4    32\n" in rkdiff("decode", SHAPE, "--field", name).out
    )
    tasks = json.loads(rkdiff("decode", SHAPE, "--field", name, "--json").out)["tasks"]
    assert [task["fields"]["CNA_DATA_SIZE0.DATAIN_HEIGHT"] for task in tasks] == [50, 50, 50, 50, 32]


def test_emit_form_is_the_communitys(rkdiff, shared):
    listing = shared / "board" / "b1_c3_h224_w224_oc32_wic3_k3x3_g1.emit.txt"
    theirs = {line[line.index("EMIT") :] for line in listing.read_text().splitlines()[13:60] if "ADDR" not in line}
    assert len(theirs) > 30
    assert theirs <= set(rkdiff("decode", listing, "--emit").out.splitlines())


@pytest.mark.parametrize("view", [(), ("--json",), ("--emit",)])
def test_its_own_output_is_a_source(view, rkdiff, tmp_path):
    path = saved(tmp_path, rkdiff("decode", SHAPE, *view).out)
    assert [task.commands for task in open_source(str(path)).tasks] == [t.commands for t in open_source(SHAPE).tasks]


def test_mesas_schema(rkdiff, shared):
    out = rkdiff("decode", SHAPE, "--schema", shared / "registers" / "rocket.xml").out
    assert "FEATURE_BASE_ADDR=input+0xfc00" in out
    assert "CORE_UNKNOWN_3030" in out


def test_a_users_own_schema(rkdiff, tmp_path):
    schema = saved(tmp_path, OWN_SCHEMA)
    assert "CONV_BANKS  input=11 UNDESCRIBED=0x10\n" in rkdiff("decode", SHAPE, "--schema", schema).out
    assert "task 0" in rkdiff("decode", SHAPE, "--schema", schema, "--field", "input").out
    assert "CONV_BANKS_input(11) | 0x10)" in rkdiff("decode", SHAPE, "--schema", schema, "--emit").out
    assert "Mine." in rkdiff("explain", "02010000001b1040", "--schema", schema).out


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_a_published_model_has_no_unknown_register(cores, rkdiff, shared):
    status, out, _ = rkdiff("decode", shared / "models" / "multiple_input_rk3588.rknn", "--cores", cores)
    assert (status, "UNKNOWN" in out, "UNDESCRIBED" in out) == (0, False, False)


@pytest.mark.parametrize("folder", ["ethosu-conv", "etnaviv-conv", "rocket-conv"])
@pytest.mark.parametrize("view", [(), ("--state",), ("--emit",), ("--state", "--json")])
def test_every_family(folder, view, rkdiff, shared):
    status, out, _ = rkdiff("decode", shared / "mesa" / folder, *view)
    assert (status, "KERNEL" in out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--task", "9"), "no task 9"),
        (("--task", "3-1"), "rising ranges"),
        (("--field", "DATA_BNK"), "CNA_CBUF_CON0.DATA_BANK"),
        (("--emit", "--state"), "--emit"),
    ],
)
def test_bad_options(arguments, cause, rkdiff):
    status, out, err = rkdiff("decode", SHAPE, *arguments)
    assert (status, out, cause in err) == (2, "", True)


def test_names_stay_text(rkdiff, tmp_path, open_page):
    name = "*/<script>alert(1)</script>\x1b[31m\n"
    trace = open_source(SHAPE)
    path, report = tmp_path / "odd.rktrace", tmp_path / "state.html"
    save_trace(replace(trace, ops=tuple(replace(op, name=name) for op in trace.ops)), path)
    assert "\x1b" not in rkdiff("decode", path, "--html", report).out
    assert "*/<" not in rkdiff("decode", path, "--emit").out
    page = open_page(report)
    page.check("#only")
    page.fill("#search", "datain_")
    assert page.locator("tr.searchable:visible td.number").all_inner_texts() == ["50", "50", "50", "50", "32"]
