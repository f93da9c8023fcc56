import csv
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from rkdiff.sources import SourceOptions, open_source
from rkdiff.sweep.baseline import parse_baseline, regressions
from rkdiff.sweep.journal import Journal
from rkdiff.sweep.rows import SweepPlan, failed_row
from rkdiff.sweep.workers import _pool
from rkdiff.trace.storage import save_trace
from rkdiff.workload.shape import Shape

pytest.importorskip("pandas")
from rkdiff.report.sweep import headline, write_sweep
from rkdiff.sweep import table

SHIPPED = ["b1_c8_h5_w5_oc8_wic8_k1x1_g1", "b1_c16_h9_w9_oc16_wic16_k3x3_g1", "b1_c128_h56_w56_oc128_wic128_k1x1_g1"]
PLAN = SweepPlan(SourceOptions())


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "shapes.txt").write_text("\n".join(SHIPPED))
    return tmp_path / "shapes.txt"


def row(name, status="identical", fields=(), **more):
    counts = {"match_percent": 90.0, "tasks_a": 1, "tasks_b": 1}
    return {**failed_row(Shape.parse(name), ""), "status": status, "fields": list(fields), **counts, **more}


def test_streams_are_executed_only_on_request_and_fields_are_exported(rkdiff, listed, tmp_path):
    done = rkdiff("sweep", listed, "--json", "--field", "DATAIN_HEIGHT", "--export", tmp_path / "fields.csv")
    result = json.loads(done.out)
    assert (done.status, result["identical"], [row["result_b"] for row in result["rows"]]) == (0, 3, [None] * 3)
    tasks = [task for task in csv.DictReader((tmp_path / "fields.csv").read_text().splitlines()) if task["side"] == "a"]
    found = [(task["height"], task["first_row"], task["CNA_DATA_SIZE0.DATAIN_HEIGHT"]) for task in tasks[2:]]
    assert found == [("56", "0", "25"), ("56", "25", "25"), ("56", "50", "6")]
    assert "B is right on the software NPU for 3" in " ".join(rkdiff("sweep", listed, "--run", "-j", 1).out.split())


def test_named_ops_are_grouped_by_kind(rkdiff, tmp_path):
    (tmp_path / "ops.txt").write_text("matmul_m64_k256_n128\nadd_c32_h8_w8")
    done = rkdiff("sweep", tmp_path / "ops.txt", "--run", "--json", "-j", 1)
    rows = json.loads(done.out)["rows"]
    assert [(row["family"], row["status"], row["result_b"]) for row in rows] == [
        ("matmul", "identical", "right"),
        ("add", "identical", "right"),
    ]


def test_random_sizes_of_a_named_op(vendor, rkdiff):
    result = json.loads(rkdiff("sweep", "--random", 2, "--population", "add", "--int8", "--json", "-j", 1).out)
    assert [(row["family"], row["int8"], row["tasks_a"] > 0) for row in result["rows"]] == [("add", True, True)] * 2
    assert rkdiff("sweep", "--random", 2, "--population", "plus").status == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--chip rk3568 --cores 3 --vendor 1 --vendor 2", "the rk3568 has 1 core"),
        ("--chip rv1106 --vendor 1 --vendor 2", "give --int8"),
    ],
)
def test_what_would_fail_for_every_shape_is_refused_at_once(options, cause, rkdiff, listed):
    done = rkdiff("sweep", listed, *options.split())
    assert (done.status, cause in done.err) == (2, True)


def test_another_chips_streams_are_compared(vendor, rkdiff, tmp_path):
    (tmp_path / "shapes.txt").write_text("c16_h9_w9_oc16_k3")
    done = rkdiff("sweep", tmp_path / "shapes.txt", "--chip", "rk3568", "--field", "0x1040", "--json")
    (found,) = json.loads(done.out)["rows"]
    first = {task["side"]: task["0x1040"] for task in found["exported"] if task["task"] == 0}
    # The banks for weights and for data are all 8 of this chip's; the RK3588 has 12.
    assert [(banks >> 4 & 15) + (banks & 15) for banks in first.values()] == [8, 8]


def test_raw_bits_are_exported_for_a_chip_without_a_generator(vendor, rkdiff, tmp_path):
    (tmp_path / "shapes.txt").write_text("c16_h9_w11_oc16_k3")
    line = "sweep", tmp_path / "shapes.txt", "--chip", "rk3562", "--field", "0x102c[26:16]", "--export", tmp_path / "f"
    done = rkdiff(*line)
    tasks = list(csv.DictReader((tmp_path / "f").read_text().splitlines()))
    assert (done.status, "Nothing was compared" in done.out, {task["side"] for task in tasks}) == (0, True, {"a"})
    assert "11" in [task["0x102c[26:16]"] for task in tasks]
    assert rkdiff(*line, "--run").status == 2


def test_a_worker_that_is_still_starting_when_the_sweep_ends_says_nothing(monkeypatch, capfd):
    # Each worker gets the time to start, and to find the pool closed, before it is stopped.
    monkeypatch.setattr("pebble.pool.process.stop_process", lambda worker: (worker.join(5), worker.kill()))
    with _pool(1) as pool:
        assert pool.active
    assert capfd.readouterr().err == ""


def test_an_interrupted_sweep_carries_on_from_its_whole_lines(rkdiff, listed):
    journal = Journal(map(Shape.parse, SHIPPED), PLAN)
    journal.add(row(SHIPPED[1], message="from before"))
    with open(journal._path, "ab") as file:
        file.write(b'\n{"shape": "b1_c8_h5')
    done = rkdiff("sweep", listed, "--json")
    assert [row["message"] for row in json.loads(done.out)["rows"]] == ["", "from before", ""]
    assert ("1 of 3 shapes are done" in done.err, journal.finished()) == (True, {})


def test_a_killed_sweep_keeps_its_finished_shapes(vendor, rkdiff, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = [f"c8_h{rows}_w5_oc8_k1" for rows in range(5, 45)]
    (tmp_path / "shapes.txt").write_text("\n".join(names))
    journal = Journal(map(Shape.parse, names), PLAN)
    arguments = ["sweep", str(tmp_path / "shapes.txt"), "--json", "-j", "1"]
    with subprocess.Popen([sys.executable, "-m", "rkdiff", *arguments], start_new_session=True) as sweep:
        while not journal.finished():
            with pytest.raises(subprocess.TimeoutExpired):
                sweep.wait(0.01)
        os.killpg(sweep.pid, signal.SIGKILL)
    done = rkdiff(*arguments)
    assert ("Carrying on" in done.err, json.loads(done.out)["identical"]) == (True, 40)


def test_a_compiler_crash_costs_one_shape(vendor, rkdiff, tmp_path, monkeypatch):
    from rkdiff.capture.vendor.environment import folder_of, python_of

    real = python_of("2.3.2")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    python = folder_of("2.3.2") / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(
        f'#!/bin/sh\n[ -e "$0.crashed" ] && exec "{real}" "$@"\ntouch "$0.crashed"; read _; kill -SEGV $$\n'
    )
    python.chmod(0o755)
    (folder_of("2.3.2") / "installed").touch()
    (tmp_path / "shapes.txt").write_text("c8_h6_w5_oc8_k1\nc8_h7_w5_oc8_k1")
    done = rkdiff("sweep", tmp_path / "shapes.txt", "--json", "-j", 1)
    first, second = json.loads(done.out)["rows"]
    assert (done.status, "SIGSEGV" in first["message"], second["status"]) == (1, True, "identical")


def test_two_toolkits_are_compared_on_random_shapes(toolkit, rkdiff):
    toolkit("2.3.0"), toolkit("2.3.2")
    result = json.loads(rkdiff("sweep", "--random", 3, "--vendor", "2.3.0", "--vendor", "2.3.2", "--json", "-j", 1).out)
    assert (result["total"], result["identical"]) == (3, 3)


def test_a_users_program_is_the_open_side(rkdiff, program, tmp_path):
    program("gdb"), program("cc")
    (tmp_path / "shapes.txt").write_text(SHIPPED[0])
    mine = sys.executable, "-m", "rkdiff", "run", "--on-npu", "open:{}"
    done = rkdiff("sweep", tmp_path / "shapes.txt", "--run", "--json", "--virtual", "rknpu", "--", *mine)
    (found,) = json.loads(done.out)["rows"]
    assert (found["status"], found["result_b"]) == ("identical", "right")


def test_a_baseline_fails_only_on_what_got_worse(rkdiff, listed, tmp_path):
    before = [
        row(SHIPPED[0]),
        row(SHIPPED[1], "different", ["A.X"]),
        row(SHIPPED[2], "different", ["A.X"], result_b="right"),
    ]
    text = table.csv_of(table.shape_table(before))
    for saved in (json.dumps({"rows": before}), text, text.replace(",", ";")):
        baseline = parse_baseline(saved.encode("utf-8-sig"))
        assert list(regressions([row(SHIPPED[1]), before[2], row("c9_h9_w9_oc9_k1", "error")], baseline)) == []
        after = [
            row(SHIPPED[0], "different", ["A.Y"]),
            row(SHIPPED[1], "different", ["A.Y"]),
            {**before[2], "result_b": "wrong"},
        ]
        assert [found.message for found in regressions(after, baseline)] == [
            "was identical, is now different: A.Y",
            "now also differs in A.Y",
            "the result was right, and is now wrong",
        ]
    (tmp_path / "before.csv").write_text(text)
    assert rkdiff("sweep", listed, "--baseline", tmp_path / "before.csv").status == 0
    assert rkdiff("sweep", listed, "--baseline", listed).status == 2


def test_a_message_like_a_formula_stays_text():
    text = table.csv_of(table.shape_table([row(SHIPPED[0], message="=HYPERLINK(1)")]))
    assert next(csv.DictReader(text.splitlines()))["message"] == "'=HYPERLINK(1)"


def test_the_page_has_rates_and_the_smallest_shape_for_each_field(open_page, tmp_path):
    rows = [
        row(SHIPPED[2], "different", ["A.X", "A.Y"]),
        row(SHIPPED[1], "different", ["A.X"], message="<b>"),
        row(SHIPPED[0]),
    ]
    write_sweep(tmp_path / "sweep.html", ("vendor", "open"), table.summarise(rows), rows, None)
    page = open_page(tmp_path / "sweep.html")
    assert page.locator("#fields td").all_inner_texts() == ["A.X", "2", SHIPPED[1], "A.Y", "1", SHIPPED[2]]
    assert sorted(text for text in page.locator("#families td").all_inner_texts() if "%" in text) == ["0%", "50%"]
    assert (page.locator("#shapes .searchable:visible").count(), page.locator("main b").count()) == (2, 0)


def test_raw_registers_and_bit_ranges_are_exported(rkdiff, tmp_path):
    (tmp_path / "shapes.txt").write_text(SHIPPED[0])
    asked = [word for name in ("0x1040", "0x1040[7:4]", "cna_cbuf_con0[0]", "0x1ffc") for word in ("--field", name)]
    (found,) = json.loads(rkdiff("sweep", tmp_path / "shapes.txt", "--json", *asked).out)["rows"]
    expected = {
        "0x1040": 0xB1,
        "0x1040[7:4]": 11,
        "CNA_CBUF_CON0[0:0]": 1,
        "CNA_CBUF_CON0.DATA_BANK": 1,
        "0x1ffc": None,
    }
    assert {name: found["exported"][0][name] for name in expected} == expected
    assert "bits 0 to 31" in rkdiff("sweep", tmp_path / "shapes.txt", "--json", "--field", "0x1040[32:0]").err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_sweep_that_is_stopped_leaves_no_process_or_folder(number, vendor, tmp_path):
    (tmp_path / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp"), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "rkdiff", "sweep", "--random", "200", "-j", "1"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as sweep:
        while not list(tmp_path.glob("rkdiff/builds/*")):
            with pytest.raises(subprocess.TimeoutExpired):
                sweep.wait(0.05)
        sweep.send_signal(number)
        # The workers and the compiler inherit the pipe, so it ends only when they all have.
        assert b"Traceback" not in sweep.communicate(timeout=120)[1]
    assert (sweep.returncode, list((tmp_path / "tmp").iterdir())) == ({signal.SIGTERM: 143}.get(number, -number), [])


@pytest.fixture
def swept(rkdiff, program, tmp_path):
    """Sweeps one shape against a shell command, and gives the exit status, the totals and the row."""
    program("gdb"), program("cc")

    def call(name, script):
        (tmp_path / "shapes.txt").write_text(name)
        done = rkdiff("sweep", tmp_path / "shapes.txt", "--json", "--virtual", "rknpu", "--", "sh", "-c", script)
        result = json.loads(done.out)
        return done.status, result, result["rows"][0]

    return call


def test_a_program_with_a_bias_of_zeros_is_wrong(vendor, swept, tmp_path):
    name = "c16_h9_w9_oc48_k3_p1_bias_relu"
    good = open_source(f"open:{name}")
    buffers = tuple(replace(each, data=bytes(each.size)) if each.role == "bias" else each for each in good.buffers)
    save_trace(replace(good, buffers=buffers), tmp_path / "bad.rktrace")
    status, result, found = swept(name, f"{sys.executable} -m rkdiff run --on-npu {tmp_path}/bad.rktrace; true")
    assert (status, result["identical"], result["wrong"], found["result_b"]) == (1, 0, 1, "wrong")


def test_a_programs_own_failure_is_not_identical(swept):
    status, result, found = swept(SHIPPED[0], f"{sys.executable} -m rkdiff run --on-npu open:$0; exit 3")
    assert (status, result["identical"], found["status"], "3" in found["message"]) == (1, 0, "error", True)


def test_a_program_with_data_of_its_own_is_unchecked(swept):
    status, result, found = swept(SHIPPED[0], f"{sys.executable} -m rkdiff run --on-npu open:$0 --seed 5")
    assert (status, result["identical"], result["unchecked"], found["status"]) == (1, 0, 1, "unchecked")


def test_a_wrong_result_leads_the_headline():
    rows = [row(SHIPPED[0], result_a="wrong", result_b="wrong")]
    assert headline(table.summarise(rows), rows, None).startswith("A wrong result or a lint error in 1 of 1")
