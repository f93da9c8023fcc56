import json

import pytest

from tests.support.faults import changed, in_bands, saved, stream

HEADLINE = "conv2d_cc_b1_c3_h224_w224_oc32_wic3_k3x3_g1"


def test_the_headline_command(rkdiff, tmp_path):
    done = rkdiff("diff", HEADLINE, "--html", tmp_path / "report.html")
    assert (done.status, done.out.split(".")[0], done.out.count("right on the software NPU")) == (0, "Identical", 2)
    assert (tmp_path / "report.html").read_text().startswith("<!doctype html>")


def test_a_mismatch_fits_80_columns_without_colour_and_gives_the_generators_rule(rkdiff, tmp_path):
    bad = changed(in_bands("c128_h56_w56_oc128_k1", 4), "DPU_SURFACE_ADD.SURF_ADD", 9408)
    done = rkdiff("diff", "vendor:c128_h56_w56_oc128_k1", saved(bad, tmp_path))
    text = " ".join(done.out.split())
    assert (done.status, max(map(len, done.out.splitlines())), "\x1b" in done.out) == (1, 80, False)
    assert all(
        part in text for part in ("3 tasks against 14", "only channels 0-15 are right", "Breaks the result", "Rule:")
    )


@pytest.mark.parametrize("cores", [1, 2, 3])
@pytest.mark.parametrize("name", ["b1_c32_h14_w14_oc128_wic32_k3x3_g1", "b1_c64_h56_w56_oc128_wic64_k1x1_g1"])
def test_a_boards_gdb_log_is_identical_to_the_compilers_stream(rkdiff, vendor, shared, name, cores):
    done = rkdiff("diff", f"vendor:{name}", shared / f"board/{name}.gdb.log", "--cores", cores, "--json")
    assert (done.status, json.loads(done.out)["identical"]) == (0, True)


def test_the_boards_listing_differs_only_in_what_the_runtime_sets(rkdiff, shared):
    done = rkdiff("diff", f"vendor:{HEADLINE}", shared / "board/b1_c3_h224_w224_oc32_wic3_k3x3_g1.emit.txt", "--json")
    result = json.loads(done.out)
    assert {found["field"].split(".")[0] for found in result["differences"]} == {"CNA_CVT_CON0", "CNA_CVT_CON5"}
    assert all("runtime sets" in found["note"] for found in result["differences"])
    assert (done.status, [remark for remark in result["remarks"] if remark["kind"] != "address"]) == (1, [])


def test_decoded_words_saved_one_task_after_another_are_identical(rkdiff, tmp_path):
    tasks = json.loads(rkdiff("decode", HEADLINE, "--json").out)["tasks"]
    (tmp_path / "words.bin").write_bytes(
        b"".join(bytes.fromhex(word)[::-1] for task in tasks for word in task["words"])
    )
    assert rkdiff("diff", HEADLINE, tmp_path / "words.bin", "--no-run").status == 0


def test_mesas_schema_gives_the_same_diff(rkdiff, shared):
    sources = "vendor:c8_h5_w5_oc8_k1", "vendor:c16_h8_w8_oc16_k1", "--json", "--no-run"
    ours, mesas = (
        {found["field"]: found["rank"] for found in json.loads(rkdiff("diff", *sources, *more).out)["differences"]}
        for more in ((), ("--schema", shared / "registers/rocket.xml"))
    )
    assert (ours, len(ours) > 10) == (mesas, True)


def test_two_networks_align_by_op(rkdiff, vendor, toolkit, shared):
    toolkit("2.3.0")
    model = shared / "models/transpose_by_version.onnx"
    result = json.loads(rkdiff("diff", f"vendor@2.3.0:{model}", model, "--json", "--no-run").out)
    convolution, transpose = result["ops"]
    assert (transpose["type"], transpose["tasks_a"], transpose["tasks_b"]) == ("Transpose", 0, 256)
    # The compiler tiles this convolution in one of two ways, by chance.
    assert (convolution["type"], convolution["tasks_a"] in (31, 512), convolution["tasks_b"] in (31, 512)) == (
        "Conv",
        True,
        True,
    )
    assert bool(convolution["fields"]) == (convolution["tasks_a"] != convolution["tasks_b"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["model.rknn"], "a diff needs two"),
        (["c3_h8_w8_k3"], "lacks output channels"),
        ([HEADLINE, "absent.txt"], "absent.txt: No such file"),
        ([HEADLINE, "--html", "/absent/report.html"], "/absent/report.html: its folder does not exist"),
        ([HEADLINE, "--virtual", "rknpu"], "for a command after --"),
        ([HEADLINE, "x", "--", "true"], "not both"),
        ([HEADLINE, "--"], "no command after --"),
        ([HEADLINE, "--chip", "rk9999"], "no decoder knows the chip 'rk9999'"),
        ([HEADLINE, f"vendr:{HEADLINE}"], "'vendr' is no kind of source"),
    ],
)
def test_trouble_is_one_line(rkdiff, arguments, cause):
    done = rkdiff("diff", *arguments)
    assert (done.status, done.err.count("\n"), cause in done.err) == (2, 1, True)


def test_a_chips_name_may_be_upper_case(rkdiff):
    assert rkdiff("diff", "c8_h5_w5_oc8_k1", "--chip", "RK3588").status == 0


def test_html_without_its_file_does_not_replace_a_source(rkdiff, tmp_path):
    source = saved(stream("c8_h5_w5_oc8_k1"), tmp_path)
    before = source.read_bytes()
    done = rkdiff("diff", "--html", source, "c8_h5_w5_oc8_k1")
    assert (done.status, "not a web page" in done.err, source.read_bytes()) == (2, True, before)
    assert [rkdiff("diff", "c8_h5_w5_oc8_k1", "--html", tmp_path / "page").status for _ in range(2)] == [0, 0]


def test_two_right_streams_of_different_convolutions_clear_no_difference(rkdiff):
    result = json.loads(rkdiff("diff", "open:c8_h5_w5_oc8_k1", "open:c8_h5_w5_oc8_k1_relu", "--json").out)
    assert result["verdict"].endswith("They are streams of different ops.")
    assert {found["rank"] for found in result["differences"]} == {"not tested"}
