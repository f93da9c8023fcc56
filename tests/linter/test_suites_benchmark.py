"""The benchmark of other people's suites judges a program by its own check and by the virtual NPU's problems."""

import sys
from pathlib import Path

import pytest

from benchmarks.suites import FAILED, NO_JOB, PASSED, SKIPPED, SuiteResult, _judge, run_test, summarise
from benchmarks.suites_catalogue import Suite, SuiteTest
from rkdiff.trace.storage import save_trace
from tests.support.linting import edited


@pytest.mark.parametrize(
    ("status", "printed", "jobs", "verdict"),
    [
        (0, "a PASS\n6 PASS, 0 FAIL\nFAIL=0", 1, PASSED),
        (0, "a PASS\nb FAIL (max_diff=0.3)", 1, FAILED),
        (0, "6 PASS, 10 FAIL", 1, FAILED),
        (0, "done", 1, FAILED),
        (0, "PASS", 0, NO_JOB),
        (1, "PASS", 1, FAILED),
        (2, "", 0, SKIPPED),
    ],
)
def test_verdicts(status, printed, jobs, verdict):
    test = SuiteTest("one", (), Path(), "rknpu", skip_status=2, prints_verdict=True)
    assert _judge(test, status, "", printed, jobs)[0] == verdict


def test_a_lint_error_fails_a_program_that_exits_with_0(tmp_path):
    save_trace(edited("open:c8_h5_w5_oc8_k1", {"DMA_HEIGHT": 0}), tmp_path / "short.rktrace")
    command = ("sh", "-c", '"$0" -m rkdiff run --on-npu --force short.rktrace; true', sys.executable)
    result = run_test(SuiteTest("short", command, tmp_path, "rknpu"), (), tmp_path / "short.log", 300)
    assert (result.verdict, result.cause, result.jobs) == (FAILED, "its own check passes; dma-size", 1)


def test_only_a_listed_failure_meets_the_goal():
    suite = Suite("some/suite", "", list, {"old_*": "Broken"})
    old, new = (SuiteResult(name, FAILED, "exit 1", 0, [], 0) for name in ("old_add", "new_add"))
    assert [next(summarise(suite, results)).met for results in ([old], [old, new])] == [True, False]
