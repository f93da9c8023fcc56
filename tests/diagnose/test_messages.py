"""The file of fixed answers, whole logs as people report them, and errors that no answer covers."""

import json
import os
import re
from pathlib import Path

import pytest

from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.logs.catalogue import parse_catalogue, shipped_catalogue
from rkdiff.errors import RkdiffError
from tests.support.reports import OWN_MESSAGES, REPORTS

ANSWERS = shipped_catalogue().answers


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer.kind)
def test_each_answer_explains_its_example(answer):
    report = explain_log(answer.example)
    (cause,) = report.causes
    assert (cause.kind, cause.severity, cause.sources) == (answer.kind, answer.severity, answer.source)
    assert (report.unexplained, "{" in " ".join((cause.message, *cause.advice))) == ((), False)


def test_every_answer_names_its_source():
    assert [answer.kind for answer in ANSWERS if not answer.source or (answer.confirmed and not answer.remedy)] == []


def test_a_failed_step_does_not_hide_an_unknown_error():
    report = explain_log("E RKNN: frob fail! ret = -7\nrknn_init fail! ret=-1\nSegmentation fault")
    assert (report.unexplained, report.consequences) == (("frob fail! ret = -7",), (2,))


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gets_its_answer_first_and_leaves_nothing_unexplained(name, rkdiff, tmp_path):
    status, words, log = REPORTS[name]
    (tmp_path / "run.log").write_text(log)
    done = rkdiff("explain", tmp_path / "run.log", "--json")
    report = json.loads(done.out)
    severity = report["causes"][0]["severity"]
    said = " ".join(" ".join([c["message"], *c["advice"]]) for c in report["causes"] if c["severity"] == severity)
    assert (done.status, report["unexplained"], [word for word in words if word not in said]) == (status, [], [])


def test_running_out_of_files_is_not_also_running_out_of_memory():
    errors = [
        cause.kind for cause in explain_log(REPORTS["rkllm-too-many-files"][2]).causes if cause.severity == "error"
    ]
    assert errors == ["too-many-files"]


def test_only_the_full_runtime_is_worth_replacing():
    mini, full = (
        explain_log(f"I RKNN: {library} version: 2.3.2\nE RKNN: unsupport cpu Pow op").causes[0].advice[0]
        for library in ("librknnmrt", "librknnrt")
    )
    assert ("does not help" in mini, full.startswith("Replace librknnrt.so")) == (True, True)


def test_a_remedy_says_whether_a_thread_confirmed_it(rkdiff):
    confirmed, inferred = (" ".join(rkdiff("explain", REPORTS[name][2]).out.split()) for name in ("argb", "hw-version"))
    assert "Confirmed. See rockchip-linux/rknn-toolkit2#272." in confirmed
    assert "Inferred: no thread confirmed this remedy." in inferred


@pytest.mark.parametrize(
    ("log", "unexplained"),
    [
        ("E rkllm: something new", "E rkllm: something new"),
        ("6912 6912 F libc : Abort message", "6912 6912 F libc : Abort message"),
        ("RKNPU: failed to frobnicate", "RKNPU: failed to frobnicate"),
        ("app: a.c:3: f: Assertion `x' failed.", "app: a.c:3: f: Assertion `x' failed."),
        ("[ERROR] The model went away", "[ERROR] The model went away"),
        ("Requested size 3 doesn't match 4", "Requested size 3 doesn't match 4"),
        ("Failed to load model: the disk is on fire", "Failed to load model: the disk is on fire"),
        (
            'Traceback (most recent call last):\n File "a.py", line 1, in f\n  fail(error)\n  ^^^\nKeyError: 3',
            "KeyError: 3",
        ),
        ('web | Traceback (most recent call last):\nweb |  File "a.py", line 1\nweb | ort.Fail: no', "ort.Fail: no"),
        (
            'E build: Traceback (most recent call last):\nE build:  File "a.py", line 1\nE build: KeyError: 3',
            "KeyError: 3",
        ),
    ],
)
def test_an_unknown_error_is_listed_and_does_not_exit_0(log, unexplained, rkdiff):
    done = rkdiff("explain", f"starting up\n{log}\ndone", "--json")
    assert (done.status, json.loads(done.out)["unexplained"]) == (1, [unexplained])


def test_a_traceback_without_its_exception_is_an_error():
    (line,) = explain_log('Traceback (most recent call last):\n  File "a.py", line 1, in f').unexplained
    assert "cut short" in line


@pytest.mark.parametrize(
    "line",
    [
        "217 passed, 0 failed",
        "errors: 0, failed=0",
        "max error 0.001",
        "INFO: Vx delegate: error_during_invoke set to 0.",
        "I The error analysis results save to: ./snapshot/error_analysis.txt",
        "W load_onnx: could not simplify, carrying on",
        "[W NNPACK.cpp:61] Could not initialize NNPACK!",
        "0 mismatch, mismatch: 0",
        "user@board:~$ grep error run.log",
        "saved /tmp/error/fail.npy",
    ],
)
def test_a_harmless_line_is_no_error(line):
    assert not explain_log(line).has_errors


def test_a_failed_step_alone_is_an_error_with_its_code():
    (cause,) = explain_log("E RKNN: rknn_init, load model failed!\nrknn_init fail! ret=-6").causes
    assert (cause.severity, cause.message) == ("error", "rknn_init returned -6 (an invalid model).")


def test_errno_is_spelt_out():
    assert (
        "EINVAL (Invalid argument)" in explain_log("RKNPU: job abort, flags: 0x0, ret: -22, elapsed").causes[0].message
    )


def test_an_older_drivers_timeout_names_the_interrupt():
    (cause,) = explain_log("RKNPU: job timeout, irq status: 0x0, raw status: 0x10000, require mask: 0x300").causes
    assert (cause.kind, cause.facts["raised"]) == ("missing-interrupt", 0x10000)


def test_a_users_answers_come_first(rkdiff, tmp_path):
    (tmp_path / "mine.toml").write_bytes(OWN_MESSAGES.replace("\n", "\r\n").encode("utf-8-sig"))
    log = "camera 2 failed\nERROR: heartbeat\nrocket fdab0000.npu: NPU job timed out"
    report = json.loads(rkdiff("explain", log, "--messages", tmp_path / "mine.toml", "--json").out)
    assert [cause["message"] for cause in report["causes"]] == ["Camera 2 is unplugged.", "Our fan stopped."]
    assert report["unexplained"] == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[message]]", "[[message]", "not a file of messages"),
        ('"error"', '"bad"', "severity"),
        ("remedy", "remedies", "remedies"),
        (" failed", " (failed", "message 1 .camera.: .* is not a regular expression"),
        ("{camera}", "{lens}", "quotes {lens}"),
        ("heartbeat", "", "matches an empty line"),
    ],
)
def test_a_fault_in_a_users_file_is_named(old, new, cause):
    with pytest.raises(RkdiffError, match=cause):
        parse_catalogue(OWN_MESSAGES.replace(old, new, 1).encode())


@pytest.mark.opt_in
def test_every_error_and_warning_in_the_rknpu_drivers_source():
    """RKDIFF_RKNPU_SOURCE names a folder with the driver's C files."""
    call = re.compile(r'\b(?:LOG_(?:DEV_)?(?:ERROR|WARN)|dev_err|pr_err)\s*\([^";]*((?:"(?:[^"\\]|\\.)*"\s*)+)')
    source = "".join(path.read_text() for path in Path(os.environ["RKDIFF_RKNPU_SOURCE"]).rglob("*.c"))
    unknown = []
    for strings in call.findall(source):
        text = "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', strings)).replace("\\n", "").replace("\\t", " ")
        text = re.sub(r"%s(?=: | error)", "rknpu_gem_object_create", text)
        text = re.sub(r"%#?[lz]*(?:[dux]|pad?|p\b)", "1", re.sub(r"%s|%pd", "rknpu", text))
        report = explain_log(f"RKNPU fdab0000.npu: RKNPU: {text}")
        unknown += [] if report.causes and report.causes[0].kind != "step-failed" else [text]
    assert (len(call.findall(source)) > 50, unknown) == (True, [])
