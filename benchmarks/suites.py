"""Runs other people's self-checking tests under `rkdiff virtual`, and counts those that pass.

Their authors publish them as passing on a board. Build them as their own instructions say, and give the paths:

    python -m benchmarks suites --peer allbilly=rk3588 --peer rocket-userspace=rocket-userspace/build

`python -m benchmarks.suites` takes the same NAME=PATH pairs, shows each test's result, and can keep their output.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.harness import Figure, Options, Unavailable
from benchmarks.suites_catalogue import SUITES, Suite, SuiteTest
from rkdiff.util.files import atomic_writer

PASSED, NO_JOB, SKIPPED, FAILED = "passed", "passed without a job", "skipped itself", "failed"
_TIMEOUT_SECONDS = 3600
_QUICK_TESTS = 2
_FAILURE = re.compile(r"(?<!\b0 )\bFAIL(?:ED)?\b(?![=:] ?0\b)")
"""Not in a summary such as `0 FAIL` or `FAIL=0`."""


@dataclass(frozen=True)
class SuiteResult:
    test: str
    verdict: str
    cause: str
    jobs: int
    warnings: list[str]
    """The lint rules that warned."""
    cpu_seconds: float


def run_test(test: SuiteTest, options: Sequence[str], log: Path, timeout: float) -> SuiteResult:
    """The program's output and rkdiff's summary go to `log`."""
    report, before = log.with_suffix(".report"), _children_seconds()
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "rkdiff", "virtual", "--driver", test.driver, *options]
    command += ["--timeout", str(timeout), "--report", str(report), "--", *test.command]
    with log.open("wb") as output:
        environment = {**os.environ, **test.environment}
        subprocess.run(
            command,
            cwd=test.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
    seconds, printed = round(_children_seconds() - before, 1), log.read_text(errors="replace")
    if not report.exists():
        return SuiteResult(test.name, FAILED, f"not started: {' '.join(printed.split())[-200:]}", 0, [], seconds)
    run = json.loads(report.read_text())
    errors = [problem["rule"] or problem["message"] for problem in run["problems"] if problem["severity"] == "error"]
    warnings = {problem["rule"] for problem in run["problems"] if problem["severity"] == "warning"} - {""}
    verdict, cause = _judge(test, run["program_status"], run["ending"], printed, run["jobs"])
    if errors:
        verdict, cause = FAILED, "; ".join(dict.fromkeys([cause or "its own check passes", *errors]))
    return SuiteResult(test.name, verdict, cause, run["jobs"], sorted(warnings), seconds)


def _judge(test: SuiteTest, status: int, ending: str, printed: str, jobs: int) -> tuple[str, str]:
    if status == test.skip_status:
        return SKIPPED, ""
    if status:
        return FAILED, ending
    if test.prints_verdict and _FAILURE.search(printed):
        return FAILED, "it prints FAIL"
    if test.prints_verdict and jobs and "PASS" not in printed:
        return FAILED, "it does not print PASS"
    return (PASSED if jobs else NO_JOB), ""


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_suite(
    suite: Suite, tests: Sequence[SuiteTest], logs: Path, timeout: float = _TIMEOUT_SECONDS, resume: bool = False
) -> Iterator[SuiteResult]:
    """With `resume`, a test that has a result in `logs` is run again only if it failed."""
    logs.mkdir(parents=True, exist_ok=True)
    for test in tests:
        stored = logs.resolve() / (re.sub(r"\W+", "_", test.name) + ".json")
        result = SuiteResult(**json.loads(stored.read_text())) if resume and stored.exists() else None
        if result is None or result.verdict == FAILED:
            result = run_test(test, suite.options, stored.with_suffix(".log"), timeout)
            with atomic_writer(stored) as file:
                file.write(json.dumps(asdict(result)).encode())
        yield result


def summarise(suite: Suite, results: Sequence[SuiteResult]) -> Iterator[Figure]:
    """One row for the suite, and one for each reason why tests of it failed."""
    failures: dict[tuple[str, bool], list[str]] = {}
    for result in results:
        if result.verdict == FAILED:
            reason = next((why for names, why in suite.exceptions.items() if fnmatchcase(result.test, names)), None)
            failures.setdefault((reason or result.cause, reason is not None), []).append(result.test)
    counts = Counter(result.verdict for result in results)
    yield Figure(
        f"{suite.repository}: {len(results)} tests under `rkdiff virtual`",
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in (PASSED, NO_JOB, SKIPPED, FAILED) if counts[verdict]),
        goal="no failure without a known reason",
        met=all(known for _, known in failures),
    )
    for (reason, known), names in failures.items():
        yield Figure(", ".join(f"`{name}`" for name in names), reason if known else f"UNEXPLAINED: {reason}")


def _find(paths: Mapping[str, Path]) -> Iterator[tuple[str, list[SuiteTest]]]:
    """The path named `python` is the interpreter for suites that are written in Python."""
    if not paths.keys() & SUITES.keys():
        raise Unavailable(f"give the path of a built suite as NAME=PATH, where NAME is any of {', '.join(SUITES)}")
    python = str(paths["python"].absolute()) if "python" in paths else sys.executable
    for name in (name for name in paths if name in SUITES):
        try:
            tests = list(SUITES[name].find_tests(paths[name].resolve(), python))
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable(f"{paths[name]} should be {SUITES[name].path_is} of {name}: {error}") from error
        if not tests:
            raise Unavailable(f"{paths[name]} has no tests; it should be {SUITES[name].path_is} of {name}")
        yield name, tests


def measure(options: Options) -> Iterator[Figure]:
    for name, tests in _find(options.peers):
        with tempfile.TemporaryDirectory() as logs:
            chosen = tests[:_QUICK_TESTS] if options.quick else tests
            yield from summarise(SUITES[name], list(run_suite(SUITES[name], chosen, Path(logs))))


def main() -> int:
    known = "; ".join(f"{name}: {suite.path_is}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suites", description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="+", metavar="NAME=PATH", help=f"{known}; python: their interpreter")
    parser.add_argument("--only", action="append", metavar="PATTERN", help="run only the tests with such names")
    parser.add_argument("--skip", action="append", default=[], metavar="PATTERN", help="leave out such tests")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep each test's output and result here")
    parser.add_argument("--resume", action="store_true", help="run only what failed or has no result in --logs")
    parser.add_argument("--timeout", type=float, default=_TIMEOUT_SECONDS, metavar="SECONDS", help="for each test")
    arguments = parser.parse_args()
    paths = {name: Path(path) for name, _, path in (pair.partition("=") for pair in arguments.paths)}
    if unknown := paths.keys() - SUITES.keys() - {"python"}:
        parser.error(f"no suite is named {', '.join(sorted(unknown))}")
    try:
        found = list(_find(paths))
    except Unavailable as reason:
        parser.error(str(reason))
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as temporary:
        for name, tests in found:
            chosen = [test for test in tests if any(fnmatchcase(test.name, each) for each in arguments.only or "*")]
            chosen = [test for test in chosen if not any(fnmatchcase(test.name, each) for each in arguments.skip)]
            logs, results = (arguments.logs or Path(temporary)) / name, []
            for result in run_suite(SUITES[name], chosen, logs, arguments.timeout, arguments.resume):
                details = [f"{result.jobs} jobs", f"{result.cpu_seconds} s of CPU", result.cause, *result.warnings]
                print(f"{result.test}: {result.verdict} ({', '.join(filter(None, details))})", flush=True)
                results.append(result)
            figures += summarise(SUITES[name], results) if results else ()
    if not figures:
        parser.error("no test has such a name")
    print("\n| Tests | Result |\n|---|---|", *(f"| {figure.name} | {figure.value} |" for figure in figures), sep="\n")
    return int(any(figure.met is False for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
