"""Times, cycles and accuracy in `inspect`."""

import json

import pytest

from rkdiff.diagnose.placement.opening import log_placement
from tests.support import tables
from tests.support.dump_forms import saved


@pytest.fixture
def said(rkdiff, tmp_path):
    def call(text):
        done = rkdiff("inspect", saved(tmp_path, text))
        assert (done.status, done.err) == (0, "")
        return " ".join(done.out.split())

    return call


def figures(text):
    return [(op.name, op.cycles, op.bytes, op.microseconds) for op in log_placement(text.encode()).ops]


@pytest.mark.parametrize(
    ("table", "answer"),
    [
        (tables.EVAL_PERF, "Gather on the CPU takes 2,574 of 5,045 µs (51%)"),
        (tables.RANKING, "Pow on the CPU takes 6,400 of 10,000 µs (64%). All the CPU's ops take 6,500 µs"),
        (tables.OLD_RANKING, "ConvRelu on the NPU takes 750 of 1,000 µs (75%)"),
        (tables.BUILD_TABLE, "The compiler gave no reason for leaving Resize on the CPU"),
        (tables.ACCURACY, "act (exGelu) adds most error: on the board"),
        (tables.OLD_ACCURACY, "narrow (Relu) adds most error: on exact inputs"),
        (tables.ACCURACY.replace("0.95814", "rt_nan"), "act (exGelu) is the first layer without a cosine on the board"),
        (tables.OLD_ACCURACY.replace("0.981000", "0.999990"), "No layer stands out"),
    ],
)
def test_a_table_gets_its_answer(table, answer, said):
    assert answer in said(table)


def test_each_layouts_columns_are_told_apart():
    assert figures(tables.EVAL_PERF)[1::3] == [
        ("Conv:first", 9216, 12 * 1024, 1790),
        ("Sub:less", 170, 262 * 1024, 199),
    ]
    assert figures(tables.OLD_EVAL_PERF)[1] == ("Conv:first", 900, 543.75 * 1024, 375)
    assert figures(tables.BUILD_TABLE)[1:] == [
        ("Conv:first", 200, 96 * 1024, None),
        ("Resize:up", None, 512 * 1024, None),
    ]


@pytest.mark.parametrize("table", tables.TABLES)
@pytest.mark.parametrize(
    "prefix", ["D RKNN: [09:38:25.031] ", "09-14 08:45:03.277  6912  6912 D RKNN    : ", "npu-1  | ", "[INFO] [17.5] "]
)
def test_any_prefix(table, prefix):
    assert log_placement(table.replace("\n", f"\n{prefix}").encode()) == log_placement(table.encode())


@pytest.mark.parametrize("table", [tables.EVAL_PERF, tables.BUILD_TABLE])
def test_rows_without_their_header(table):
    assert figures(table.partition("FullName")[2]) == figures(table)


def test_missing_rows_are_noticed_and_the_stated_total_stands():
    placement = log_placement("\n".join(row for row in tables.EVAL_PERF.split("\n") if "Split" not in row).encode())
    assert (placement.microseconds, placement.crossings, "rows of the table are missing" in placement.notes[0]) == (
        5045,
        None,
        True,
    )


def test_of_a_build_and_a_run_the_times_are_shown():
    assert figures(tables.EVAL_PERF + tables.RANKING + tables.BUILD_TABLE) == figures(tables.EVAL_PERF)


def test_accuracy_alone_cannot_be_compared(rkdiff, tmp_path):
    path = saved(tmp_path, tables.ACCURACY)
    done = rkdiff("inspect", path, path)
    assert (done.status, "does not say where ops run" in done.err) == (2, True)


def test_a_source_without_the_compilers_table_gets_estimates(rkdiff):
    report = json.loads(rkdiff("inspect", "c16_h9_w9_oc16_k3", "--json").out)
    (conv,) = [op for op in report["ops"] if op["type"] == "Conv"]
    assert (report["cycles_from"], conv["microseconds"]) == ("estimate", None)
    assert (conv["cycles"] >= 7 * 7 * 9, conv["bytes"] >= 2 * (16 * 81 + 16 * 16 * 9)) == (True, True)


def test_the_page_has_the_times_and_the_cosines(rkdiff, open_page, tmp_path):
    rkdiff("inspect", saved(tmp_path, tables.EVAL_PERF + tables.ACCURACY), "--html", tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert page.locator("#costA0 td").all_inner_texts() == ["Gather:pick", "Gather", "cpu", "2,574", "51%"]
    assert "0.99286" in page.locator("#layerA2").inner_text()
