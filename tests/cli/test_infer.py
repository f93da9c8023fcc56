import json

import pytest

import rkdiff as package

SQUARE = "c16_h9_w9_oc16_k3", "c8_h12_w12_oc24_k1", "c32_h20_w20_oc8_k3", "c24_h7_w7_oc40_k5", "c40_h30_w30_oc16_k1"


@pytest.fixture
def folder(tmp_path):
    def of(*shapes):
        for shape in shapes:
            package.save(package.load(f"open:{shape}"), tmp_path / f"{shape}.rktrace")
        return tmp_path

    return of


def test_a_register_of_another_chip_from_the_vendors_compiler(vendor, rkdiff):
    done = rkdiff("infer", "0x301c", "0x4018", "--chip", "rk3576", "--raw", "--samples", 30, "--json")
    found = [
        (f["low"], f["high"], f["kind"], f["formula"], f["held"], f["tried"]) for f in json.loads(done.out)["fields"]
    ]
    assert (done.status, found) == (
        0,
        [(0, 15, "formula", "ow - 1", 20, 20), (16, 31, "formula", "oh - 1", 20, 20), (0, 31, "address", None, 0, 0)],
    )


def test_a_doubt_names_a_shape_that_settles_it(rkdiff, folder):
    def answer(*shapes):
        return json.loads(rkdiff("infer", "DATAIN_HEIGHT", "--from", folder(*shapes), "--json").out)

    first = answer(*SQUARE)
    (field,) = first["fields"]
    assert (field["tried"], field["fitted"]) == (0, 5)
    assert "no stream is in int8" in [doubt["question"] for doubt in first["doubts"]]
    assert {field["formula"], field["doubts"][0]["question"]} == {"w", "h fits too"}
    assert answer(field["doubts"][0]["shape"])["fields"][0]["formula"] == "h"


def test_files_that_are_left_out_are_named(rkdiff, folder):
    place = folder(*SQUARE, "c128_h56_w56_oc128_k1")
    (place / "notes.txt").write_text("hello")
    out = " ".join(rkdiff("infer", "WEIGHT_KERNELS", "--from", place).out.split())
    assert "Left out notes.txt: its name is not a shape." in out
    assert "Left out c128_h56_w56_oc128_k1.rktrace: it is not one convolution task." in out
    assert "It fits all 5 samples, and none was left to test it on." in out


def test_the_fragment_decodes_what_it_describes(rkdiff, folder, tmp_path_factory):
    fragment = tmp_path_factory.mktemp("out") / "found.xml"
    assert rkdiff("infer", "0x1028", "--raw", "--from", folder(*SQUARE), "--fragment", fragment).status == 0
    assert "CNA_DATA_SIZE2  BITS_31_0=7" in rkdiff("decode", f"open:{SQUARE[0]}", "--schema", fragment).out


def test_the_page_plots_bits_without_a_formula(rkdiff, folder, tmp_path_factory, open_page):
    path = tmp_path_factory.mktemp("out") / "found.html"
    done = rkdiff("infer", "OUT_CVT_SCALE", "--from", folder(*(f"{s}_int8" for s in SQUARE)), "--html", path)
    assert (done.status, "none found" in done.out, done.out.count("*")) == (1, True, 5)
    assert open_page(path).locator("circle").count() == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["DATAIN_HIEGHT"], "the nearest are CNA_DATA_SIZE0.DATAIN_HEIGHT"),
        (["--chip", "vivante"], "not those of the vivante"),
        (["--from", "absent"], "absent: this is not a folder"),
        (["0x6024", "--from", "FOLDER"], "sets the register at 0x6024"),
    ],
)
def test_bad_input_gets_one_message(rkdiff, folder, arguments, message):
    done = rkdiff("infer", *(folder(SQUARE[0]) if each == "FOLDER" else each for each in arguments))
    assert (done.status, message in done.err) == (2, True)
