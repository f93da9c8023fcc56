import json

import pytest

from tests.support.dump_forms import saved


def explained(rkdiff, *arguments):
    status, out, _ = rkdiff("explain", *arguments, "--json")
    assert status == 0
    return json.loads(out)


@pytest.mark.parametrize("name", ["DATA_BANK", "cna_cbuf_con0.data_bank", "CNA_CBUF_CON0_DATA_BANK"])
def test_a_field(name, rkdiff):
    (field,) = explained(rkdiff, name)["fields"]
    assert (field["field"], field["low"], field["high"]) == ("CNA_CBUF_CON0.DATA_BANK", 0, 3)
    assert "Banks that hold input rows." in rkdiff("explain", name).out


def test_a_name_that_several_fields_have(rkdiff):
    out = rkdiff("explain", "WIDTH").out
    assert "DPU_DATA_CUBE_WIDTH.WIDTH" in out
    assert "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH" in out
    assert "minus one" in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize("name", ["CNA_CBUF_CON0", "REG_CNA_CBUF_CON0", "cbuf_con0", "0x1040", "1040"])
def test_a_register(name, rkdiff):
    assert [register["register"] for register in explained(rkdiff, name)["registers"]] == ["CNA_CBUF_CON0"]


def test_a_field_in_a_named_op(rkdiff):
    (reason,) = explained(rkdiff, "KERNEL_WIDTH", "--shape", "maxpool_c32_h16_w16_k3_s2_p1")["reasons"]
    assert (reason["task"], reason["value"], "window" in reason["text"]) == (0, 2, True)


def test_a_field_in_a_shape_for_another_chip(rkdiff):
    def weight_banks(chip):
        (reason, *_) = explained(rkdiff, "WEIGHT_BANK", "--shape", "c16_h9_w9_oc16_k3", "--chip", chip)["reasons"]
        return reason["value"]

    assert (weight_banks("rk3588"), weight_banks("rk3568")) == (11, 7)


def test_a_shape_for_a_chip_without_a_generator_is_refused(rkdiff):
    done = rkdiff("explain", "DATA_BANK", "--shape", "c8_h5_w5_oc8_k1", "--chip", "ethos-u55")
    assert (done.status, "rk3588" in done.err) == (2, True)


def test_a_block(rkdiff):
    assert "0x3030 CORE_RESERVED_3030" in rkdiff("explain", "core").out


@pytest.mark.parametrize(
    "word",
    [
        "0x02010000001b1040",
        "02010000001B1040",
        "0x2010000001b1040ULL,",
        "0x0201_0000_001b_1040",
        "regcmd_qword[0] off=0x4800 value=0x02010000001b1040",
        "EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_WEIGHT_BANK(1) | CNA_CBUF_CON0_DATA_BANK(11));",
    ],
)
def test_a_word(word, rkdiff):
    (found,) = explained(rkdiff, word)["words"]
    values = {field["field"]: field["value"] for field in found["fields"] if field["value"]}
    assert values == {"CNA_CBUF_CON0.DATA_BANK": 11, "CNA_CBUF_CON0.WEIGHT_BANK": 1}
    assert "DATA_BANK=11" in rkdiff("explain", word).out


@pytest.mark.parametrize(
    ("word", "meaning"), [("0041000000000000", "marker"), ("0201000000051ffc", "lacks this register"), ("0x0", "no op")]
)
def test_words_without_a_known_register(word, meaning, rkdiff):
    assert meaning in " ".join(rkdiff("explain", word).out.split())


def test_a_misspelt_name_gets_near_ones(rkdiff):
    status, _, err = rkdiff("explain", "FEATURE_GRAIN")
    assert (status, "CNA_CONV_CON2.FEATURE_GRAINS" in err) == (2, True)


def test_another_chip(rkdiff):
    assert explained(rkdiff, "KERNEL_XY_SIZE", "--chip", "vivante")["fields"][0]["field"].startswith("NN_LAYER")


def test_mesas_schema(rkdiff, shared):
    assert "no meaning" in rkdiff("explain", "DATA_BANK", "--schema", shared / "registers" / "rocket.xml").out


def test_why_a_field_has_its_value(rkdiff):
    arguments = "DATAIN_HEIGHT", "--shape", "b1_c3_h224_w224_oc32_wic3_k3x3_g1"
    assert [reason["value"] for reason in explained(rkdiff, *arguments)["reasons"]] == [50, 50, 50, 50, 32]
    assert "task 4, DATAIN_HEIGHT=32" in rkdiff("explain", *arguments).out


def test_a_log_however_it_is_saved_or_quoted(rkdiff, shared, tmp_path):
    log = shared / "logs" / "submit-failed.log"
    plain = rkdiff("explain", log)
    assert (plain.status, "6 of 18 tasks" in plain.out) == (1, True)
    assert rkdiff("explain", saved(tmp_path, log.read_text().replace("\n", "\r\n").encode("utf-16"))) == plain
    assert rkdiff("explain", log.read_text()) == plain


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("absent.log",), "No such file"), (("0x0201000000001040", "--shape", "c8_h4_w4_oc8_k1"), "--shape goes with")],
)
def test_trouble(arguments, cause, rkdiff):
    status, _, err = rkdiff("explain", *arguments)
    assert (status, cause in err) == (2, True)


def test_a_trace_is_not_taken_for_a_log_without_errors(rkdiff, tmp_path):
    rkdiff("emit", "c8_h5_w5_oc8_k1", "-o", tmp_path / "a.rktrace")
    done = rkdiff("explain", tmp_path / "a.rktrace")
    assert (done.status, "not a log" in done.err) == (2, True)
